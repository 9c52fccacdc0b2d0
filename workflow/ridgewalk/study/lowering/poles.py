"""Make each pole a zero of a denominator, and tell it from one that is no pole, as in x/(exp(x) - 1)."""

from dataclasses import replace
from functools import cache

import numpy as np
from symengine import Add, Basic, Integer, Piecewise

from ridgewalk.compile.program import branches, is_reciprocal
from ridgewalk.problem import Model
from ridgewalk.study.symbolic import as_function, bisect, parts, terms_of

TRIALS = 32
MAGNITUDES = np.geomspace(1e-30, 1e30, 241) * 1.0123  # off the round numbers that roots have
FAR, NEAR = 1e-3, 1e-6  # distances from a root, relative to it
LEAST_GROWTH = 3  # of a pole, from far to near


def without_nested_fractions(model: Model) -> Model:
    """1/(1 + K/x) becomes x/(x + K), whose denominator is 0 at the pole and finite at x = 0."""
    moving = model.moving

    @cache
    def cleared(part: Basic) -> Basic:
        if not part.args or moving.isdisjoint(part.free_symbols):
            return part
        if isinstance(part, Piecewise):
            return Piecewise(*((cleared(value), test) for value, test in branches(part)))
        operands = [cleared(operand) for operand in part.args]
        if not (is_reciprocal(part) and part.args[1].is_Integer and operands[0].is_Add):
            return part if tuple(operands) == part.args else part.func(*operands)
        terms, common = operands[0].args, Integer(1)
        for term in terms:
            for factor in (term * common).args if (term * common).is_Mul else [term * common]:
                if is_reciprocal(factor) and factor.args[1].is_Integer and factor.free_symbols & moving:
                    common /= factor
        return (Add(*(term * common for term in terms)) / common) ** operands[1]

    return replace(model, states=tuple(replace(state, rate=cleared(state.rate)) for state in model.states))


def is_removable(rate: Basic, denominator: Basic, model: Model) -> bool:
    """Whether a seeded search finds roots of the denominator, and the rate stays finite at them all."""
    # The other terms are left out, lest a large one hide a weak pole.
    quotient = Add(*(term for term in terms_of(rate) if _divides_by(term, denominator)))
    gap, value = as_function(denominator), as_function(quotient)
    symbols = sorted(quotient.free_symbols, key=str)
    random, flags = np.random.default_rng(0), {*model.flags}
    trials = {
        s: random.choice([-1, 1], TRIALS) if s in flags else random.uniform(0.3, 1.7, TRIALS) for s in symbols
    }
    scanned = min(denominator.free_symbols & model.moving, key=str)
    scan = np.concatenate([-MAGNITUDES[::-1], [0], MAGNITUDES])

    gaps = gap(
        {symbol: values[:, None] for symbol, values in trials.items()} | {scanned: np.tile(scan, (TRIALS, 1))}
    )
    signs = np.sign(gaps)
    # Where rounding makes a stretch of zeros, as exp(x) - 1 has, the root is taken at 0.
    at_zero = np.flatnonzero(gaps[:, len(MAGNITUDES)] == 0)
    trial, cell = np.nonzero(signs[:, 1:] * signs[:, :-1] < 0)
    points = {symbol: values[trial] for symbol, values in trials.items()}
    roots = bisect(lambda x: np.sign(gap(points | {scanned: x})), scan[cell], scan[cell + 1])
    trial, roots = np.append(trial, at_zero), np.append(roots, np.zeros(len(at_zero)))

    points = {symbol: values[trial] for symbol, values in trials.items()}
    reach = np.where(roots == 0, 1, np.abs(roots))
    far, near = (
        np.fmax(*(np.abs(value(points | {scanned: roots + side * distance * reach})) for side in (-1, 1)))
        for distance in (FAR, NEAR)
    )
    return bool(np.any(far > 0)) and not np.any(near > LEAST_GROWTH * far)


def _divides_by(term: Basic, denominator: Basic) -> bool:
    return any(part.is_Pow and part.args[0] == denominator for part in parts(term))
