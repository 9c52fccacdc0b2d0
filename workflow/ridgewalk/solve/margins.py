"""Which side of a threshold a point lies on, and how far from leaving it, with due regard for rounding."""

from collections.abc import Mapping, Sequence
from functools import cache

import symengine as se
from symengine import Add, And, Basic, Mul, Piecewise, Symbol

from ridgewalk.compile.program import TINY, branches, is_fractional_power
from ridgewalk.problem import Threshold

TOLERANCE = Symbol("solver.tolerance")
ROUNDING = 4e-15  # of a gap, relative to its terms
DEEPEST_BASE = 100  # below 0, in tolerances, that still counts as the solver's error


def side(threshold: Threshold, sizes: Mapping[Symbol, Basic]) -> Basic:
    """`sizes` are the largest that the states have had. A point that slides stays on the threshold."""
    gap = threshold.gap
    arrived = And(threshold.attracts, threshold.side * gap <= 0)
    band = Piecewise((_drift(gap, sizes), arrived), (_rounding(gap), True))
    return Piecewise((1, gap > band), (-1, gap < -band), (0, True))


def margin(threshold: Threshold, sizes: Mapping[Symbol, Basic]) -> Basic:
    """It falls below 0 once the side has surely changed."""
    gap, rounding = threshold.gap, _rounding(threshold.gap)
    band = Piecewise((_drift(gap, sizes), threshold.attracts), (rounding, True))
    on_it = 2 * band - _absolute(gap)
    return Piecewise((on_it, se.Eq(threshold.side, 0)), (threshold.side * gap + 2 * rounding, True))


def is_negative(base: Basic, sizes: Mapping[Symbol, Basic]) -> Basic:
    return base < -DEEPEST_BASE * _drift(base, sizes)


def is_finite(expression: Basic) -> Basic:
    return _absolute(expression) < 1e308


@cache
def with_clipped_bases(expression: Basic, states: frozenset[Symbol]) -> Basic:
    """Read a negative base of a fractional power as 0. Its guard fails the solve if it is far below.

    A state that rises from 0 dips below it within a Runge-Kutta step, however short the step.
    """
    if states.isdisjoint(expression.free_symbols) or not expression.args:
        return expression
    if isinstance(expression, Piecewise):
        return Piecewise(*((with_clipped_bases(value, states), test) for value, test in branches(expression)))
    operands = [with_clipped_bases(operand, states) for operand in expression.args]
    if is_fractional_power(expression) and not states.isdisjoint(operands[0].free_symbols):
        base, exponent = operands
        is_fractional = se.Ne(se.floor(exponent), exponent) if exponent.free_symbols else se.true
        operands[0] = Piecewise((0, And(base < 0, is_fractional)), (base, True))
    return expression.func(*operands)


def defined_beyond(rate: Basic, thresholds: Sequence[Threshold]) -> Basic:
    """A step reaches a little past a threshold. If its branch has no value there, the next stands in."""
    signs = {
        each.side: Piecewise((1, each.gap > 0), (-1, each.gap < 0), (0, True))
        for each in thresholds
        if each.side in rate.free_symbols
    }
    powers = rate.atoms(se.Pow) if signs else ()
    if not signs or not (rate.atoms(se.log, se.asin, se.acos) or any(map(_can_be_undefined, powers))):
        return rate
    return Piecewise((rate, is_finite(rate)), (rate.xreplace(signs), True))


def _can_be_undefined(power: Basic) -> bool:
    return is_fractional_power(power) or (power.args[0] == se.E and bool(power.args[1].atoms(se.Pow)))


def _rounding(gap: Basic) -> Basic:
    return ROUNDING * _magnitude(gap) + TINY


def _drift(expression: Basic, sizes: Mapping[Symbol, Basic]) -> Basic:
    """About what the solver's errors in the states may change it by."""
    return TOLERANCE * _magnitude(expression, sizes)


def _magnitude(expression: Basic, sizes: Mapping[Symbol, Basic] | None = None) -> Basic:
    """The size that it would have if none of its terms cancelled, which sets the size of its errors."""
    known = sizes or {}

    @cache
    def of(part: Basic) -> Basic:
        if part.is_Add or part.is_Mul:
            return (Add if part.is_Add else Mul)(*map(of, part.args))
        if isinstance(part, Piecewise):
            return Piecewise(*((of(value), test) for value, test in branches(part)))
        if isinstance(part, se.sin | se.cos):
            return 1 + of(part.args[0])
        if not part.free_symbols:
            return se.RealDouble(abs(float(part)))
        return _absolute(part) + known.get(part, int(isinstance(part, se.log)))

    return of(expression)


def _absolute(expression: Basic) -> Basic:
    return Piecewise((-expression, expression < 0), (expression, True))
