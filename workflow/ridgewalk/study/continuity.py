"""Find the rates that jump at a moment which moves with the parameters and is not a Switch.

Forward sensitivities hold across a kink, but miss the term that such a jump adds.
"""

from collections.abc import Collection, Iterator

import numpy as np
from symengine import Add, Basic, Piecewise, Symbol

from ridgewalk.problem import MIDPOINT, TIME, Experiment, Model, State
from ridgewalk.study.symbolic import absolute, as_function, bisect, is_comparison, maximum, minimum, parts

TRIALS = 128
MAGNITUDES = np.geomspace(1e-30, 1e30, 241) * 1.0123  # off the round numbers that thresholds have


def find_jumps(
    model: Model, experiment: Experiment, comparisons: Collection[Basic]
) -> Iterator[tuple[State, Basic]]:
    """Cross each of the comparisons at many seeded random points, and compare the rate on its two sides."""
    trials: dict[Symbol, np.ndarray] = {}
    # A state without a rate changes at events alone, where the solver stops.
    movers = {TIME, *model.inputs, *(state.symbol for state in model.states if state.rate != 0)}
    for state in model.states if comparisons else ():
        terms = state.rate.args if state.rate.is_Add else [state.rate]
        # Smooth terms are left out, lest a large one hide a small jump.
        rate = Add(*(term for term in terms if any(map(is_comparison, parts(term)))))
        for comparison in _suspects(rate):
            if comparison not in comparisons:
                continue
            trials = trials or _trial_points(model, experiment)
            symbols = sorted(comparison.free_symbols & movers, key=str)[:4]
            if any(_jumps(rate, comparison, s, trials, _scan(s, model, experiment)) for s in symbols):
                yield state, comparison


def _suspects(rate: Basic) -> list[Basic]:
    """The comparisons of each Piecewise, save min, max and an abs that does not divide, as in x/abs(x)."""
    pieces = parts(rate)
    divisors = {p.args[0] for p in pieces if p.is_Pow and p.args[1].is_Number and p.args[1].is_negative}
    found: dict[Basic, None] = {}
    for part in pieces:
        if not isinstance(part, Piecewise):
            continue
        values = part.args[::2]
        if part == absolute(values[-1]) and part not in divisors:
            continue
        if len(values) <= 100 and part in (minimum(*values), maximum(*values)):
            continue
        for condition in part.args[1::2]:
            found |= dict.fromkeys(filter(is_comparison, parts(condition, stop=is_comparison)))
    return list(found)


def _trial_points(model: Model, experiment: Experiment) -> dict[Symbol, np.ndarray]:
    random = np.random.default_rng(0)
    edges = np.array([0, *experiment.stops, experiment.end or 1])
    stretch = random.integers(len(edges) - 1, size=TRIALS)
    times = random.uniform(edges[stretch], edges[stretch + 1])
    points = {TIME: times, MIDPOINT: times}
    points |= {p.symbol: p.prior.quantile(random.uniform(0.01, 0.99, TRIALS)) for p in model.parameters}
    points |= {switch.passed: random.integers(2, size=TRIALS).astype(float) for switch in model.switches}
    points |= {each.holds: random.integers(2, size=TRIALS).astype(float) for each in model.thresholds}
    for symbol in model.inputs:
        points[symbol] = random.choice(_input_values(symbol, model, experiment), TRIALS)
    periods = [period for condition in experiment.conditions for period in condition.all_periods]
    for symbol in model.settings:
        values = [periods[trial % len(periods)].settings[symbol] for trial in range(TRIALS)]
        worked_out = {value: as_function(value)(points) for value in set(values)}
        points[symbol] = np.array([worked_out[value][trial] for trial, value in enumerate(values)])
    spread = np.resize([1, 1, 3, 9], TRIALS)  # decades: a state's unit is unknown
    for state in model.states:
        sign = np.where((np.arange(TRIALS) >= TRIALS * 3 / 4) & (random.random(TRIALS) < 0.5), -1, 1)
        points[state.symbol] = sign * 10 ** random.uniform(-spread, spread)
    return points


def _input_values(symbol: Symbol, model: Model, experiment: Experiment) -> np.ndarray:
    index = model.inputs.index(symbol)
    return np.concatenate(
        [experiment.inputs_of(condition)[index].values for condition in experiment.conditions]
    )


def _scan(symbol: Symbol, model: Model, experiment: Experiment) -> np.ndarray:
    """The values through which a symbol is moved to find where a comparison changes."""
    if symbol == TIME:
        return np.linspace(0, experiment.end or 1, 1009)
    if symbol in model.inputs:
        values = _input_values(symbol, model, experiment)
        return np.linspace(values.min(), values.max(), 1009)
    return np.concatenate([-MAGNITUDES[::-1], MAGNITUDES])


def _jumps(
    rate: Basic, comparison: Basic, symbol: Symbol, trials: dict[Symbol, np.ndarray], scan: np.ndarray
) -> bool:
    left, right = comparison.args
    gap, rate_at = as_function(left - right), as_function(rate)
    trials = {key: trials[key] for key in rate.free_symbols}
    everywhere = {key: values[:, None] for key, values in trials.items()}
    # A narrow window, such as abs(x - K) < w, is centred where an inner sum is 0.
    grid = np.tile(scan, (TRIALS, 1))
    for part in parts(left - right):
        if part.is_Add and symbol in part.free_symbols and part != left - right:
            slope = part.diff(symbol)
            if symbol not in slope.free_symbols:
                root = as_function(symbol - part / slope)(everywhere | {symbol: np.zeros((TRIALS, 1))})
                grid = np.hstack([grid, np.clip(np.nan_to_num(root), scan[0], scan[-1])])
    grid.sort()
    gaps = gap(everywhere | {symbol: grid})
    trial, cell = np.nonzero(
        (np.sign(gaps[:, 1:]) != np.sign(gaps[:, :-1])) & ~np.isnan(gaps[:, 1:]) & ~np.isnan(gaps[:, :-1])
    )
    trial, cell = (index[:: len(index) // 2000 + 1] for index in (trial, cell))
    points = {key: values[trial] for key, values in trials.items()}
    root = bisect(lambda x: np.sign(gap(points | {symbol: x})), grid[trial, cell], grid[trial, cell + 1])
    reach = np.where(np.abs(root) > MAGNITUDES[0], np.abs(root), 1e-6)
    wide, near, nearest = (
        np.array([rate_at(points | {symbol: root + side * step * reach}) for side in (-1, 1)])
        for step in (1e-2, 1e-6, 1e-11)
    )
    # A jump is a difference that does not shrink with the step, and is more than rounding.
    with np.errstate(invalid="ignore", over="ignore"):
        difference = np.abs(nearest[1] - nearest[0])
        floor = 1e-9 * np.fmax.reduce(np.abs([*wide, *nearest]))
        return bool(np.any((difference > 0.5 * np.abs(near[1] - near[0])) & (difference > floor)))
