"""Make the branches in a model's rates safe to integrate: find when each is taken, or refuse it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from symengine import (
    Add,
    And,
    Basic,
    Eq,
    Lt,
    Mul,
    Not,
    Or,
    Piecewise,
    Rational,
    RealDouble,
    Symbol,
    cos,
    log,
    sin,
)
from symengine.lib.symengine_wrapper import Equality, StrictLessThan, Unequality

from ridgewalk.problem import MIDPOINT, TIME, Experiment, Input, Model, Switch, Threshold
from ridgewalk.study import limits
from ridgewalk.study.continuity import find_jumps
from ridgewalk.study.faults import Fault, at, quote
from ridgewalk.study.symbolic import as_function, bisect, is_comparison, parts

MOST_NESTED = 4  # branches inside one comparison that are spelt out, each doubling it
SCAN_POINTS = (2**12, 2**16, 2**20)
TOO_OFTEN = f"it switches more often than the limit of {limits.STOPS:,} times; use a smooth function"


def resolve_switches(model: Model, experiment: Experiment, tracked: bool = False) -> tuple[Model, Experiment]:
    """The model with its rates' and triggers' comparisons rewritten, and the experiment with their stops.

    If `tracked`, there are no stops: each time is a Switch, and a rate that jumps elsewhere gets a Threshold.
    Otherwise such a jump is a Fault, as a state that slides along it would stall the solver.
    """
    resolver = _Resolver(model, experiment, tracked)
    states, events = [], []
    for state in model.states:
        with at("states", state.name, "rate"):
            resolver.mark_roots(state.rate)
            resolver.mark_peaks(state.rate)
            states.append(replace(state, rate=resolver.rewrite(state.rate)))
    for event in model.events:
        with at("events", event.name, "when"):
            events.append(replace(event, trigger=resolver.trigger(event.trigger)))
    model = replace(
        model, states=tuple(states), switches=tuple(resolver.switches.values()), events=tuple(events)
    )
    experiment = replace(experiment, stops=tuple(sorted(resolver.stops)))
    held = {}
    for state, comparison in find_jumps(model, experiment, resolver.moving):
        if not tracked:
            raise Fault(
                f"the rate jumps where {quote(comparison)} changes, at a moment that moves with the "
                "parameters, and its sensitivities would be wrong. Make it continuous there: use min "
                "or max, or a steep switch such as x^20/(K^20 + x^20) or (1 + tanh((x - K)/width))/2. "
                "Or let `events` set a state that has rate 0, and use that",
                ("states", state.name, "rate"),
            )
        held[comparison] = resolver.holds(comparison)
    states = [replace(state, rate=state.rate.xreplace(held)) for state in states]
    return replace(model, states=tuple(states), thresholds=tuple(resolver.thresholds.values())), experiment


def _terms(expression: Basic) -> list[Basic]:
    """The terms of a sum, with factors multiplied into the brackets that hold time."""
    if expression.is_Add:
        return [term for part in expression.args for term in _terms(part)]
    if expression.is_Mul:
        varying = [part for part in expression.args if TIME in part.free_symbols]
        varying = varying or [part for part in expression.args if not part.is_Number]
        if len(varying) == 1 and varying[0].is_Add:
            factor = Mul(*(part for part in expression.args if part != varying[0]))
            return [factor * term for term in _terms(varying[0])]
    return [expression]


def _line(expression: Basic) -> tuple[Basic, Basic] | None:
    """The slope and the root of an expression that is linear in time, with no branch in its slope."""
    terms = _terms(expression)
    slope = Add(*(term / TIME for term in terms if TIME in term.free_symbols))
    if TIME in slope.free_symbols or (slope.is_Number and float(slope) == 0) or slope.atoms(Piecewise):
        return None
    # Term by term, so that time - a - b and a + b - time have the very same root.
    return slope, Add(*(-term / slope for term in terms if TIME not in term.free_symbols))


class _Resolver:
    def __init__(self, model: Model, experiment: Experiment, tracked: bool) -> None:
        self.parameters = {*(parameter.symbol for parameter in model.parameters), *model.settings}
        self.resting = {state.symbol for state in model.states if state.rate == 0}
        sets = dict.fromkeys(map(experiment.inputs_of, experiment.conditions))
        self.input_sets: list[dict[Symbol, Input]] = [
            dict(zip(model.inputs, own, strict=True)) for own in sets
        ]
        self.inputs, self.tracked, self.end = self.input_sets[0], tracked, experiment.end
        self.endless = bool(np.isinf(experiment.measurements.time).any())
        self.stops = set(experiment.stops)
        self.switches = {(switch.time, switch.early): switch for switch in model.switches}
        self.thresholds: dict[Basic, Threshold] = {}
        self.moving: set[Basic] = set()  # comparisons whose times of change are not known beforehand
        self._rewritten: dict[Basic, Basic] = {}

    def mark_roots(self, expression: Basic, inside: bool = False) -> None:
        """A narrow pulse is centred on the root of some a*time + b, so stop at each."""
        for part in parts(expression, stop=lambda part: is_comparison(part) and not inside):
            symbols = part.free_symbols if part.is_Add else set()
            if TIME in symbols and symbols <= {TIME, *self.parameters} and (line := _line(part)):
                slope, root = line
                if not root.free_symbols and not self.tracked:
                    self._stop_at(np.array([float(root)]))
                elif slope.is_Number and not inside:
                    self._passed(root)

    def mark_peaks(self, expression: Basic) -> None:
        """A power or exp can make a pulse of a curve, as in sin(time)^200. Stop at its roots and turns."""
        powers = [part for part in parts(expression, stop=is_comparison) if part.is_Pow]
        for curve in {inner for power in powers for inner in parts(power, stop=is_comparison)}:
            bends = curve.is_Add or isinstance(curve, sin | cos | log)
            if bends and curve.free_symbols == {TIME} and not (_line(curve) or curve.atoms(Piecewise)):
                self._stop_at(
                    np.concatenate([self._crossings({}, each) for each in (curve, curve.diff(TIME))])
                )

    def rewrite(self, expression: Basic) -> Basic:
        comparisons = [part for part in parts(expression, stop=is_comparison) if is_comparison(part)]
        for comparison in comparisons:
            if comparison not in self._rewritten:
                self._rewritten[comparison] = self._comparison(comparison)
        return expression.xreplace({comparison: self._rewritten[comparison] for comparison in comparisons})

    def trigger(self, expression: Basic) -> Basic:
        comparisons = [part for part in parts(expression, stop=is_comparison) if is_comparison(part)]
        return expression.xreplace({comparison: self._watch(comparison) for comparison in comparisons})

    def holds(self, comparison: Basic) -> Basic:
        fresh = Threshold(comparison, Symbol(f"threshold.{len(self.thresholds)}"))
        return Lt(Rational(1, 2), self.thresholds.setdefault(comparison, fresh).holds)

    def _watch(self, comparison: Basic) -> Basic:
        """A comparison in a trigger. Unlike in a rate, it matters whether it holds at the very instant."""
        symbols, (left, right) = comparison.free_symbols, comparison.args
        if symbols <= self.parameters | self.resting:
            return comparison
        line = _line(left - right) if symbols <= {TIME, *self.parameters} else None
        equation = isinstance(comparison, Equality | Unequality)
        if not line and equation:
            raise Fault(f"the solver would step over {quote(Eq(left, right))}; compare with >= or <=")
        if not line:
            self.mark_roots(left - right, inside=True)
            return self.holds(self._rewrite_sides(comparison))
        slope, root = line

        def passed(early: bool) -> Basic:
            return Lt(Rational(1, 2), self._passed(root, early))

        if equation:
            instant = And(passed(True), Not(passed(False)))
            return instant if isinstance(comparison, Equality) else Not(instant)
        strict = isinstance(comparison, StrictLessThan)
        if slope.is_Number:
            return Not(passed(strict)) if float(slope) > 0 else passed(not strict)
        return Or(And(Lt(0, slope), Not(passed(strict))), And(Lt(slope, 0), passed(not strict)))

    def _comparison(self, comparison: Basic) -> Basic:
        symbols = comparison.free_symbols
        if symbols <= self.parameters:
            return comparison
        left, right = comparison.args
        gap = left - right
        line = _line(gap) if symbols <= {TIME, *self.parameters} else None
        if line and isinstance(comparison, Equality | Unequality):
            raise Fault(
                f"{quote(Eq(left, right))} holds for an instant only, which has no effect on a state; "
                "use a stretch of time, such as 5 <= time < 5.1"
            )
        self.mark_roots(gap, inside=True)
        if symbols <= {TIME, *self.inputs} and not self.tracked:
            if self.endless and TIME in symbols and not line:
                raise Fault(f"{quote(comparison)} is not linear in time, which a measured steady state needs")
            for inputs in self.input_sets[: None if symbols - {TIME} else 1]:
                self._stop_at(
                    np.array([float(line[1])]) if line else self._crossings(inputs, gap, left, right)
                )
            # Against an input that moves within a stretch, time must move too.
            ramps = any(self.inputs[symbol].interpolation == "linear" for symbol in symbols - {TIME})
            return self._rewrite_sides(comparison) if ramps else comparison.xreplace({TIME: MIDPOINT})
        if line:
            slope, root = line
            if root.free_symbols or self.tracked:
                passed = Lt(Rational(1, 2), self._passed(root))
            else:
                self._stop_at(np.array([float(root)]))
                passed = Lt(root, MIDPOINT)
            # SymEngine writes every inequality as left < right or left <= right.
            return Or(And(Lt(0, slope), Not(passed)), And(Lt(slope, 0), passed))
        branching = [part for part in parts(gap) if isinstance(part, Piecewise)]
        if symbols <= {TIME, *self.parameters} and 0 < len(branching) <= MOST_NESTED:
            return self.rewrite(_spell_out(comparison, branching[-1]))
        comparison = self._rewrite_sides(comparison)
        self.moving.add(comparison)
        return comparison

    def _rewrite_sides(self, comparison: Basic) -> Basic:
        return comparison.xreplace({side: self.rewrite(side) for side in comparison.args if side.args})

    def _passed(self, time: Basic, early: bool = False) -> Symbol:
        fresh = Switch(time, Symbol(f"switch.{len(self.switches)}"), early)
        return self.switches.setdefault((time, early), fresh).passed

    def _stop_at(self, times: np.ndarray) -> None:
        # Rounding merges one time found in two ways, such as 0.3 and 3*0.1.
        rounded = (float(f"{time:.15g}") for time in times)
        self.stops.update(time for time in rounded if 0 < time < (np.inf if self.endless else self.end))
        if len(self.stops) > limits.STOPS:
            raise Fault(TOO_OFTEN)

    def _crossings(self, inputs: dict[Symbol, Input], gap: Basic, *sides: Basic) -> np.ndarray:
        """When `gap` changes sign. The scan holds its kinks and turning points, to find narrow windows."""
        for side in sides:
            self.rewrite(side)  # for the stops at the kinks
        used = {symbol: entry for symbol, entry in inputs.items() if symbol in gap.free_symbols}
        kinks = np.concatenate([list(self.stops), *(entry.times for entry in used.values())])
        kinks = np.concatenate([kinks, kinks * (1 - 1e-14), kinks * (1 + 1e-14), [0, self.end]])

        def changes(expression: Basic, grid: np.ndarray) -> np.ndarray:
            function = as_function(expression)

            def sign(times: np.ndarray) -> np.ndarray:
                values = function(
                    {TIME: times} | {s: _interpolate(entry, times) for s, entry in used.items()}
                )
                return np.nan_to_num(np.sign(values), nan=2)

            signs = sign(grid)
            before = np.flatnonzero(signs[1:] != signs[:-1])
            if len(before) > 2 * limits.STOPS:
                raise Fault(TOO_OFTEN)
            return bisect(sign, grid[before], grid[before + 1])

        for count in SCAN_POINTS:
            # Uneven spacing, so that no period can hide between the points.
            scan = (np.arange(count) + np.random.default_rng(0).random(count)) * (self.end / count)
            grid = np.unique(np.concatenate([scan, kinks[kinks <= self.end]]))
            turns = changes(gap.diff(TIME), grid)
            crossings = changes(gap, np.union1d(grid, turns))
            if max(len(turns), len(crossings)) < count / 16:
                return crossings[crossings > 1e-14 * self.end]
        raise Fault(TOO_OFTEN)


def _spell_out(comparison: Basic, branching: Basic) -> Basic:
    """abs(time - t0) < w as two comparisons that are linear in time, each under its branch's condition."""
    cases: list[Basic] = []
    earlier: list[Basic] = []
    for value, condition in zip(branching.args[::2], branching.args[1::2], strict=True):
        cases.append(And(*earlier, condition, _in_branch(comparison, branching, value)))
        earlier.append(Not(condition))
    return Or(*cases)


def _in_branch(comparison: Basic, branching: Basic, value: Basic) -> Basic:
    with suppress(RuntimeError):  # SymEngine's answer to comparing with 1/0 or a complex number
        case = comparison.xreplace({branching: value})
        if all(isinstance(part, Rational | RealDouble) for part in parts(case) if part.is_Number):
            return case
    raise Fault(f"{quote(comparison)} has no real value where a branch in it gives {quote(value)}; mend that")


def _interpolate(entry: Input, times: np.ndarray) -> np.ndarray:
    if entry.interpolation == "linear":
        return np.interp(times, entry.times, entry.values)
    return entry.values[np.searchsorted(entry.times, times, side="right") - 1]
