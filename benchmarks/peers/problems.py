"""The one definition of a problem that every peer reads. Needs NumPy alone, which every peer has."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import ModuleType

import numpy as np

MAX_STEPS = 2000
# Short, since every peer starts at the mode with the Laplace covariance.
NUTS_WARM_UP = {"jakstat": 300, "lynx_hare": 200, "fitzhugh_nagumo": 200}
# Raised where NUTS sticks at its default of 0.8, as the manuals advise.
NUTS_ACCEPTANCE = {"jakstat": 0.95, "lynx_hare": 0.8, "fitzhugh_nagumo": 0.95}
METROPOLIS_WARM_UP = 3000


@dataclass
class Problem:
    """An ODE model with normal noise. Peers move in z = log(parameters)."""

    name: str
    parameters: list[str]
    log_prior: str  # of z, up to a constant, written in the parameters
    states: list[str]
    initials: list[str]
    rates: list[str]
    dynamic: list[str]  # the parameters in the rates
    inputs: dict[str, list[float]]  # linear between the knots
    knots: list[float]
    formulas: list[str]
    sds: list[str]
    log_transform: bool
    times: list[float]
    observed: list[list[float]]  # times by observables
    prior_draws: list[list[float]]  # of z: where every peer's search begins

    def rate_function(self, xp: ModuleType = np) -> Callable:
        """f(time, states, dynamic parameters), in a form that numba and JAX can compile."""
        variables = _items(self.states, "y") | _items(self.dynamic, "p")
        for name in self.inputs:
            # JAX cannot branch on the time, and numba's interp is slow.
            branches = self.input(name, "{} if {} else ")
            variables[name] = branches if xp is np else f"interp(time, knots, tables['{name}'])"
        tables = {name: np.array(values) for name, values in self.inputs.items()}
        names = {"interp": xp.interp, "knots": np.array(self.knots), "tables": tables}
        return _function("time, y, p", variables, self.rates, names)

    def input(self, name: str, pattern: str) -> str:
        """An input as text: `pattern` filled with each piece and its condition, then the last value."""
        values = self.inputs[name]
        pieces = zip(values, np.diff(values) / np.diff(self.knots), self.knots, self.knots[1:], strict=False)
        cases = (pattern.format(f"{y} + ({slope})*(time - {a})", f"time < {b}") for y, slope, a, b in pieces)
        return "".join(cases) + str(values[-1])

    def parameter_function(self, expressions: list[str], xp: ModuleType = np) -> Callable:
        return _function("p", _items(self.parameters, "p"), expressions, {"log": xp.log})

    def log_posterior(self, solve: Callable, xp: ModuleType = np) -> Callable:
        """The log density of z, given solve(initial states, dynamic parameters) -> states by times."""
        initials, dynamic, sds, log_prior = (
            self.parameter_function(expressions, xp)
            for expressions in (self.initials, self.dynamic, self.sds, [self.log_prior])
        )
        means = _function("y, p", _items(self.states, "y") | _items(self.parameters, "p"), self.formulas, {})
        transform = xp.log if self.log_transform else xp.asarray
        observed = transform(np.transpose(self.observed))

        def log_density(z):
            p = xp.exp(z)
            states = solve(xp.array(initials(p), dtype=float), xp.array(dynamic(p)))
            total = log_prior(p)[0]
            for data, mean, sd in zip(observed, means(states, p), sds(p), strict=True):
                total -= ((data - transform(mean)) ** 2).sum(-1) / (2 * sd**2) + len(data) * xp.log(sd)
            return xp.where(xp.isfinite(total), total, -xp.inf)

        return log_density


def _items(names: Iterable[str], array: str) -> dict[str, str]:
    return {name: f"{array}[{index}]" for index, name in enumerate(names)}


def _function(arguments: str, variables: dict[str, str], results: list[str], names: dict) -> Callable:
    lines = [f"def function({arguments}):", *(f"{name} = {value}" for name, value in variables.items())]
    exec("\n    ".join([*lines, f"return ({', '.join(results)},)"]).replace("^", "**"), names)
    return names["function"]
