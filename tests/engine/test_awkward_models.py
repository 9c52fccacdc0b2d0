"""Models on which a careless solver is silently wrong, against their closed forms."""

import numpy as np
import pytest
from scipy import integrate, stats

from helpers import (
    DEFAULT,
    TIGHT,
    assert_close,
    assert_derivatives_agree,
    differences,
    linear,
    logarithmic,
    prediction_of,
    problem_of,
    study_from,
)
from ridgewalk.posterior.posterior import Posterior
from ridgewalk.posterior.target import Target


def model(folder, parameters, states, times, observable="formula: x, sd: 0.1", more="", **tables):
    """`parameters` are values on the linear scale, and `states` pairs of initial value and rate."""
    parameters = ", ".join(f"{name}: {linear(value)}" for name, value in parameters.items())
    states = ", ".join(f'{name}: {{initial: "{x}", rate: "{rate}"}}' for name, (x, rate) in states.items())
    text = f"parameters: {{{parameters}}}\nstates: {{{states}}}\nobservables: {{y: {{{observable}}}}}\n"
    return study_from(folder, f"{text}simulate: {{times: {times}}}\n{more}", **tables)


def assert_follows(study, exact, tolerance=2e-5):
    """The mean and its sensitivities, then the likelihood in batches, which carry none to guide the steps."""
    point, predicted = study.points["generative"], prediction_of(study)
    assert_close(predicted.mean, exact(point), tolerance)
    assert_close(predicted.sensitivity, differences(exact, point).T, tolerance)

    problem = problem_of(study)
    values, logged = problem.experiment.measurements["value"], problem.model.observables[0].transform == "log"
    densities = stats.norm.logpdf(np.log(values) if logged else values, exact(point), predicted.sd)
    expected = densities.sum() - (np.log(values).sum() if logged else 0)
    assert Target(problem, DEFAULT).batches.densities(point[None])[0, 0] == pytest.approx(expected, abs=3e-3)


def assert_second_order(study):
    assert_derivatives_agree(Posterior(problem_of(study), TIGHT, order=2), study.points["generative"])


@pytest.mark.parametrize(
    ("pulse", "interpolation", "area"),
    [
        ("u", "linear", 1),
        ("u", "step", 1),
        ("piecewise(1000, 37 < time < 37.001, 0)", None, 1),
        ("1000*(abs(time - 37) < 0.001)", None, 2),
        ("max(0, 1000 - 1e6*abs(time - 37))", None, 1),
        ("1000*exp(-((time - 37)/0.001)^2)", None, np.sqrt(np.pi)),
        ("1000*exp(-(time - 37)^2/1e-6)", None, np.sqrt(np.pi)),
        ("1000*exp(-(log(1 + time) - log(38))^2/1e-6)", None, 38 * np.sqrt(np.pi)),
        ("100*exp(1e6*(cos(time/4 - 1) - 1))", None, 1.6 * np.sqrt(2 * np.pi)),
        ("100*exp(-(sin(time/10 - 1)/0.001)^2)", None, 3 * np.sqrt(np.pi)),
    ],
)
def test_a_short_pulse_is_never_stepped_over(tmp_path, pulse, interpolation, area):
    inputs = f"inputs: {{u: {{file: u.csv, interpolation: {interpolation}}}}}" if interpolation else ""
    table = "time,u\n0,0\n37,0\n37.001,1000\n37.002,0\n100,0\n"
    study = model(tmp_path, {"a": 2}, {"x": (1, f"a*{pulse}")}, [100], more=inputs, u=table)
    assert_follows(study, lambda p: 1 + area * p)


def test_a_narrow_pulse_at_an_estimated_time(tmp_path):
    rate = "1000*exp(-((time - centre)/0.001)^2) - k*x"
    study = model(tmp_path, {"centre": 37, "k": 0.02}, {"x": (0, rate)}, [100])
    assert_follows(study, lambda p: np.sqrt(np.pi) * np.exp([-p[1] * (100 - p[0])]))


def test_a_constant_state_keeps_its_sensitivity(tmp_path):
    times = np.array([0, 1, 3])
    study = model(tmp_path, {"c0": 0.7, "x0": 2}, {"c": ("c0", 0), "x": ("x0", "-c*x")}, times.tolist())
    assert_follows(study, lambda p: p[1] * np.exp(-p[0] * times))
    assert_second_order(study)


@pytest.mark.parametrize("exponent", [2.5, 1, 0.5, 0.2])
def test_a_cascade_from_zero_under_an_estimated_exponent(tmp_path, exponent):
    times = np.array([0, 0.5, 2])
    states = {"v": (0, "k"), "w": (0, "v^n"), "x": (0, "w^n")}
    study = model(tmp_path, {"k": 1.3, "n": exponent}, states, times.tolist())

    def exact(point):
        k, n = point
        power = n * (n + 1) + 1
        return (k**n / (n + 1)) ** n * times**power / power

    assert_follows(study, exact)
    assert_second_order(study)


@pytest.mark.parametrize("hill", ["v^n/(K^n + v^n)", "1 - 1/(1 + (v/K)^n)", "1/(1 + (K/v)^n)"])
def test_each_way_to_write_a_hill_function_from_zero(tmp_path, hill):
    study = model(tmp_path, {"k": 1.3, "K": 0.8, "n": 2.5}, {"v": (0, "k"), "x": (0, hill)}, [2])

    def exact(p):
        return np.array(
            integrate.quad(lambda t: 1 / (1 + (p[1] / (p[0] * t)) ** p[2]), 0, 2, epsabs=1e-13)[:1]
        )

    assert_follows(study, exact)
    assert_second_order(study)


def test_a_logistic_switch_whose_exponential_overflows(tmp_path):
    times = np.array([5, 20.01, 30])
    states = {"x": (0, "a/(1 + exp(-50*(time - onset)))")}
    study = model(tmp_path, {"a": 1.3, "onset": 20}, states, times.tolist())
    assert_follows(study, lambda p: p[0] * np.logaddexp(0, 50 * (times - p[1])) / 50)
    assert_second_order(study)


@pytest.mark.parametrize("power", ["v^2.0", "v^n", "v^(n/2 + 1)", "v^(0.5*4)"])
def test_a_whole_power_of_a_negative_state(tmp_path, power):
    text = f"""
        parameters: {{a: {linear(2)}, n: 2.0}}
        states: {{v: {{initial: -a, rate: 0}}, x: {{initial: 0, rate: {power}}}}}
        observables: {{y: {{formula: x, sd: 0.1}}}}
        simulate: {{times: [1]}}
        """
    assert_follows(study_from(tmp_path, text), lambda p: p**2)


SWITCH_TIMES = np.array([1, 2, 3, 5])


def infusion(folder, end):
    states = {"x": (0, "piecewise(a, time < end, 0) - k*x")}
    return model(folder, {"a": 2, "k": 0.6, "end": end}, states, SWITCH_TIMES.tolist())


def infused(point, after=None):
    """`after` marks the times taken to follow the end, which picks a side where they tie."""
    a, k, end = point
    until = np.where(end < SWITCH_TIMES if after is None else after, end, SWITCH_TIMES)
    return a / k * -np.expm1(-k * until) * np.exp(-k * (SWITCH_TIMES - until))


@pytest.mark.parametrize("end", [0.4, 2.5, 7])
def test_an_estimated_switch_time(tmp_path, end):
    study = infusion(tmp_path, end)
    assert_follows(study, infused)
    assert_second_order(study)


def test_a_switch_tied_with_a_measurement_takes_one_side(tmp_path):
    study = infusion(tmp_path, 2)

    def mean(point):
        return infused(point, after=SWITCH_TIMES > 2)

    def information(point):
        slopes = np.array([mean(point + h).imag / 1e-30 for h in 1e-30j * np.eye(3)])
        return slopes @ slopes.T / 0.1**2

    assert_follows(study, mean)
    point = study.points["generative"]
    here = Posterior(problem_of(study), TIGHT, order=2).at(point)
    assert_close(here.metric_derivative, differences(information, point), 1e-7)


def test_each_lane_of_a_batch_has_its_own_switch(tmp_path):
    problem = problem_of(infusion(tmp_path, 2.5))
    points = np.array([[2, 0.6, end] for end in [0, 1, 2, 5, *np.linspace(0.1, 6, 17)]])
    values = problem.experiment.measurements["value"].to_numpy()
    expected = [stats.norm.logpdf(values, infused(point), 0.1).sum() for point in points]
    np.testing.assert_allclose(Target(problem, TIGHT).batches.densities(points)[:, 0], expected, rtol=1e-8)


def test_two_switches_share_a_stretch(tmp_path):
    states = {"x": (1, "piecewise(-a*x, start < time < start + length, 0)")}
    study = model(tmp_path, {"a": 800, "start": 3, "length": 0.01}, states, [10])
    assert prediction_of(study).mean == pytest.approx(np.exp(-8), rel=1e-5)
    slopes = prediction_of(study).sensitivity[0] / np.exp(-8)
    np.testing.assert_allclose(slopes, [-0.01, 0, -800], rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize(("amount", "second"), [(1e-12, 1), (1e12, 1), (1, 1e-9), (1e-12, 1e9)])
def test_units_do_not_matter(tmp_path, amount, second):
    times = np.array([0.1, 1, 10])
    text = f"""
        parameters: {{a: {logarithmic(2 * amount / second)}, k: {logarithmic(0.5 / amount / second)}}}
        states: {{x: {{initial: 0, rate: a - k*x^2}}}}
        observables: {{y: {{formula: x, sd: {0.1 * amount}}}}}
        simulate: {{times: {(times * second).tolist()}}}
        """

    def exact(logs):
        return np.exp((logs[0] - logs[1]) / 2) * np.tanh(np.exp(logs.sum() / 2) * times)

    predicted, point = prediction_of(study_from(tmp_path, text)), np.log([2, 0.5])
    np.testing.assert_allclose(predicted.mean / amount, exact(point), rtol=1e-5)
    assert_close(predicted.sensitivity / amount, differences(exact, point).T, 1e-5)


@pytest.mark.parametrize(
    "observable", ["formula: x, transform: log", "formula: log(x)", "formula: x/volume, transform: log"]
)
def test_deep_decay_on_a_log_scale(tmp_path, observable):
    times, states = np.array([1, 30, 100]), {"x": ("x0", "-k*x"), "volume": (1, 0)}
    study = model(tmp_path, {"k": 1.5, "x0": 2}, states, times.tolist(), f"{observable}, sd: 0.1")
    assert_follows(study, lambda p: np.log(p[1]) - p[0] * times)


def test_deep_decay_downstream_of_a_state_that_is_not_observed(tmp_path):
    times, states = np.array([1, 30, 100]), {"gut": (1, "-ka*gut"), "x": (0, "ka*gut - k*x")}
    study = model(tmp_path, {"ka": 1, "k": 30}, states, times.tolist(), "formula: x, transform: log, sd: 0.1")
    assert_follows(
        study, lambda p: np.log(p[0] / (p[1] - p[0]) * (np.exp(-p[0] * times) - np.exp(-p[1] * times)))
    )


def test_a_population_returns_from_a_deep_trough(tmp_path):
    times = np.array([40, 79])
    study = model(tmp_path, {"k": 0.05}, {"x": (1, "k*(time - 40)*x")}, times.tolist())
    assert_follows(study, lambda p: np.exp(p[0] * times * (times / 2 - 40)), 1e-4)


def test_sensitivities_across_a_kink_in_a_rate(tmp_path):
    study = model(tmp_path, {"k": 1.3, "K": 0.8}, {"v": (0, "k"), "x": (0, "max(v - K, 0)")}, [3])
    assert_follows(study, lambda p: np.array([(3 * p[0] - p[1]) ** 2 / (2 * p[0])]), 1e-4)


@pytest.mark.parametrize(
    "rate", ["max(v - K, 0)", "abs(sin(time) - K)", "max(time - K, 0) + k*abs(sin(2*time)) + min(k, K)"]
)
def test_kinks_keep_their_second_order(tmp_path, rate):
    assert_second_order(model(tmp_path, {"k": 1.3, "K": 0.8}, {"v": (0, "k"), "x": (0, rate)}, [3]))
