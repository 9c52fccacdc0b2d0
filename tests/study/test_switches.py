import numpy as np
import pytest
from symengine import Piecewise, Symbol, symbols

from ridgewalk.problem import MIDPOINT, TIME
from ridgewalk.study.symbolic import as_function

x, k, t0, u = symbols("x k t0 u")
RAMP = "time,u\n0,0\n4,1\n8,0\n10,0\n"


def rate_along(problem, times, parameters):
    """The rate as the engine sees it: with each stretch's midpoint and the switches passed."""
    values = {symbol: np.array(value) for symbol, value in parameters.items()}
    switches = {s.passed: float(as_function(s.time)(values)) for s in problem.model.switches}
    edges = np.unique(np.clip([0, 10, *problem.experiment.stops, *switches.values()], 0, 10))
    stretch = np.searchsorted(edges, times)
    values |= {TIME: times, MIDPOINT: (edges[stretch - 1] + edges[stretch]) / 2}
    values |= {passed: 1.0 * (times > time) for passed, time in switches.items()}
    return as_function(problem.model.states[0].rate)(values)


@pytest.mark.parametrize(
    ("rate", "stops"),
    [
        ("piecewise(1, 2 <= time < 2*c + 0.5, 0)", [2, 4.5]),
        ("piecewise(1, abs(time - 5) < 0.001, 0)", [4.999, 5, 5.001]),
        ("piecewise(1, abs(time - 5) < 1e-9, 0)", [5 - 1e-9, 5, 5 + 1e-9]),
        ("piecewise(1, time < 0 or time >= 10 or time > 20, 0)", []),
        ("piecewise(1, time > 0, 0)", []),
        ("piecewise(1, 3*time > 0.9, 0) + (time > 0.3)", [0.3]),
        ("piecewise(1, min(time, 8 - time) > 3, 0)", [3, 4, 5, 8]),
        ("exp(-((time - 5)/0.01)^2)", [5]),
        ("exp(-(100*time - 250)^2*k)", [2.5]),
        ("max(0, time - 7)", [7]),
        ("piecewise(1, k*(time - 5) > 0, 0)", [5]),
    ],
)
def test_piecewise_linear_stops_are_exact(load, rate, stops):
    assert list(load(rate).problem.experiment.stops) == stops


@pytest.mark.parametrize(("speed", "level"), [(1, 0.99), (1, 1 - 1e-11), (700, 0.5)])
def test_every_window_of_a_sine_is_found(load, speed, level):
    turns = 2 * np.pi * np.arange(2000)
    expected = np.sort([*(turns + np.arcsin(level)), *(turns + np.pi - np.arcsin(level))]) / speed
    stops = load(f"piecewise(1, sin({speed}*time) > {level!r}, 0)").problem.experiment.stops
    np.testing.assert_allclose(stops, expected[expected < 10], rtol=0, atol=1e-10)


def test_only_the_condition_reads_the_midpoint(load):
    rate = load("piecewise(time, time < 5, 0)").problem.model.states[0].rate
    assert rate == Piecewise((TIME, MIDPOINT < 5), (0, True))


def test_inputs_stop_at_their_crossings(load):
    problem = load("piecewise(1, u > 0.25, 0)", u=RAMP).problem
    assert problem.experiment.stops == (1, 7)
    assert problem.model.states[0].rate.free_symbols == {u}
    problem = load("piecewise(1, u > time/8, 0)", u=RAMP).problem
    assert problem.experiment.stops == pytest.approx([16 / 3])
    assert problem.model.states[0].rate.free_symbols == {u, TIME}
    assert load("piecewise(1, u > time/5, 0)", u=RAMP, interpolation="step").problem.experiment.stops == (
        4,
        5,
    )


@pytest.mark.parametrize(
    ("rate", "truth", "count"),
    [
        ("piecewise(1, time > t0, 0)", lambda t, k: t > 3, 1),
        ("piecewise(1, time <= t0, 0) + 2*(t0 < time)", lambda t, k: 1 + (t > 3), 1),
        ("piecewise(1, t0 < time < t0 + k, 0)", lambda t, k: (t > 3) & (t < 3 + k), 2),
        ("piecewise(1, (k - 1)*(time - 6) > t0 - 4, 0)", lambda t, k: (k - 1) * (t - 6) > -1, 1),
        ("piecewise(1, abs(time - t0) < k, 0)", lambda t, k: abs(t - 3) < k, 3),
        ("piecewise(1, max(time, 5) > t0*k, 0)", lambda t, k: np.maximum(t, 5) > 3 * k, 1),
        ("piecewise(1, max(k - 1, 0)*time < t0, 0)", lambda t, k: max(k - 1, 0) * t < 3, 1),
        ("piecewise(1, time < max(t0*k, 2), 0)", lambda t, k: t < max(3 * k, 2), 1),
        ("piecewise(1, (time - t0)/k < 1, 0)", lambda t, k: t < 3 + k, 1),
        ("max(time - t0 - k, 0)", lambda t, k: np.maximum(t - 3 - k, 0), 1),
        ("exp(-(time - t0)^2)", lambda t, k: np.exp(-((t - 3) ** 2)), 1),
    ],
)
@pytest.mark.parametrize("value", [0.5, 2.0])
def test_estimated_times_become_switches(load, rate, truth, count, value):
    problem = load(rate).problem
    times = np.linspace(0.013, 9.99, 200)
    np.testing.assert_allclose(rate_along(problem, times, {k: value, t0: 3.0}), 1.0 * truth(times, value))
    assert len(problem.model.switches) == count


def test_a_switch_replaces_the_time(load):
    model = load("piecewise(k, time > 2*t0, 0)").problem.model
    (switch,) = model.switches
    assert switch.time == 2 * t0
    assert model.states[0].rate.free_symbols == {k, switch.passed}


@pytest.mark.parametrize(
    "rate",
    [
        "-min(x, k, u) + abs(x - t0) + max(0, sin(time) - k)",
        "piecewise(k*x, x < t0, k*t0)",
        "piecewise(x - k, x > k, 0, x < k, 0)",
        "piecewise(sqrt(x), x > 0, 0)",
        "piecewise(1 - cos(x - k), x > k, 0)",
        "piecewise(0, x == 0, x*log(x))",
        "(x - k)*(x > k)",
        "x^2/abs(x) + x/max(x + k, 1e-12)",
        "piecewise(u - k, u > k, 0)",
        "piecewise(0, x < 1, (x - 1)/2, x < 3, 1)",
        "piecewise(x, x < 1, 1)*piecewise(2, time > t0, 1, time > 1, 0)",
        "piecewise(1, k > t0, 0)",
    ],
)
def test_continuous_rates_keep_their_comparisons(load, rate):
    assert load(rate, u=RAMP).problem.model.states[0].rate.atoms(Piecewise)


@pytest.mark.parametrize(
    "rate",
    [
        "piecewise(1, x > 0.5, 0)",
        "piecewise(-k, x > 0, 0)",
        "piecewise(1e-15, x > 1e-9, 0)",
        "1e9*x + piecewise(1e-3, x > 1e6, 0)",
        "piecewise(k*x, x < t0, 1.001*k*t0)",
        "piecewise(1, x > k and 5 < time < 5.0001, 0)",
        "piecewise(1, x > 1 and t0 < time < t0 + 1e-6, 0)",
        "piecewise(1, abs(x - 3) < 1e-4, 0)",
        "piecewise(1, 3 < x < 3.0001, 0)",
        "piecewise(1, u > k, 0)",
        "-k*x/abs(x)",
        "piecewise(1, sin(k*time) > 0.9, 0)",
        "piecewise(1, (time - t0)^2 < 1e-8, 0)",
        "max(0, piecewise(2, x > time, 1))",
        "piecewise(1, x > piecewise(1, time < 5, 2), 0)",
    ],
)
def test_jumps_at_moving_times_are_refused(refusal, rate):
    message = refusal(rate, u=RAMP)
    assert "states.x.rate: the rate jumps" in message
    assert "tanh" in message


def test_an_instant_and_endless_switching_are_refused(refusal):
    assert "an instant only" in refusal("piecewise(1, time == 5, 0)")
    assert "limit" in refusal("piecewise(1, sin(1e7*time) > 0, 0)")


def test_a_branch_that_divides_by_zero_is_refused(refusal):
    assert "no real value" in refusal("piecewise(1, k/(time < 2) > 1, 0)")
    assert "no real value" in refusal("abs((k == t0)^abs(time))")


def test_observables_keep_their_comparisons(load):
    problem = load(observables={"y": {"formula": "piecewise(1, x > k and time > 5, 0)", "sd": 1}}).problem
    assert problem.model.observables[0].formula.free_symbols == {Symbol("x"), k, TIME}
    assert problem.experiment.stops == ()
