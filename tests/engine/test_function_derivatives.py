"""Every function of the expression language: its value, and its first and second derivatives."""

import numpy as np
import pytest
from scipy import stats

from helpers import TIGHT, assert_close, assert_derivatives_agree, differences, linear, study_from
from ridgewalk.posterior.posterior import Posterior
from ridgewalk.posterior.target import Target

SAME_NAME = ["exp", "log", "log10", "log2", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
SAME_NAME += ["asin", "acos", "atan", "arcsin", "arccos", "arctan", "asinh", "atanh"]
FORMULAS = {f"{name}(a*b)": lambda a, b, name=name: getattr(np, name)(a * b) for name in SAME_NAME} | {
    "ln(a + b)": lambda a, b: np.log(a + b),
    "acosh(a + b)": lambda a, b: np.arccosh(a + b),
    "asinh(-1e8*a*b)": lambda a, b: np.arcsinh(-1e8 * a * b),
    "a*0^b + b*0^(a > 1)": lambda a, b: b * (a <= 1),
    "a^b + 2^a": lambda a, b: a**b + 2**a,
    "a^a * b^-3": lambda a, b: a**a * b**-3,
    "(a + b)^1.5 / (a*b)^(1/3)": lambda a, b: (a + b) ** 1.5 / (a * b) ** (1 / 3),
    "tan(a*b + pi/2)": lambda a, b: np.tan(a * b + np.pi / 2),
    "abs(a - b)^3 + abs(a*b)": lambda a, b: abs(a - b) ** 3 + abs(a * b),
    "min(a*b, b^2, 1) + max(a^2, b^3)": lambda a, b: min(a * b, b**2, 1) + max(a**2, b**3),
    "piecewise(log(a - b), a > b, a*b^2)": lambda a, b: np.log(a - b) if a > b else a * b**2,
    "a*b*(a < b and not b > 2)": lambda a, b: a * b * (a < b),
}


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    """One model holds them all, to be compiled once. Each is measured as 0, with an sd of 1."""
    names = [f"y{index}" for index in range(len(FORMULAS))]
    observables = ", ".join(f'{n}: {{formula: "{f}", sd: 1}}' for n, f in zip(names, FORMULAS, strict=True))
    text = f"parameters: {{a: {linear(1)}, b: {linear(1)}}}\nobservables: {{{observables}}}\ndata: data.csv"
    data = f"{','.join(names)}\n{','.join('0' for _ in names)}\n"
    return study_from(tmp_path_factory.mktemp("functions"), text, data=data).problem


def means(point):
    return np.array([formula(*point) for formula in FORMULAS.values()])


@pytest.mark.parametrize("point", np.array([[0.6, 0.9], [1.2, 0.5]]))
def test_values_and_derivatives(problem, point):
    posterior, slopes = Posterior(problem, TIGHT, order=2), differences(means, point)
    here, expected = posterior.at(point), stats.norm.logpdf(means(point)).sum()
    assert here.log_likelihood == pytest.approx(expected, rel=1e-12)
    assert Target(problem, TIGHT).batches.densities(point[None])[0, 0] == pytest.approx(expected, rel=1e-12)
    assert_close(here.score, -slopes @ means(point), 1e-9)
    assert_close(here.fim, slopes @ slopes.T, 1e-9)
    assert_derivatives_agree(posterior, point, 1e-9)
