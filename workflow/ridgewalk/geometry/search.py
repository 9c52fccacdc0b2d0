"""Find the posterior's modes by climbing from many draws of the prior."""

from collections.abc import Sequence
from functools import partial
from typing import NoReturn

import numpy as np

from ridgewalk.errors import SolveError
from ridgewalk.geometry.climb import Mode, climb
from ridgewalk.posterior.evaluator import OUT_OF_STEPS
from ridgewalk.posterior.posterior import Posterior
from ridgewalk.posterior.target import Target
from ridgewalk.workers import Workers

STARTS, MOST_STARTS, DRAWS_A_START = 48, 1536, 32
# A mode matters if it is this close to the best, in nats of height or of mass.
NEGLIGIBLE = 8.0
ENOUGH_VISITS = 4
MOST_WORK = 60 * 10**9


def find_modes(
    workers: Workers, target: Target, generator: np.random.Generator, guesses: Sequence[np.ndarray] = ()
) -> list[Mode]:
    """The distinct modes that matter, the heaviest first. `guesses` are more starts, on the natural scale.

    The search doubles while modes that matter have been reached only rarely, as that suggests others
    not yet reached.
    """
    workers.announce("searching for modes")
    max_steps = _affordable_steps(workers, target, generator)
    batches, posterior = (each.with_max_steps(max_steps) for each in (target.batches, target.of_order(1)))
    found = _climb_all(workers, target.of_order(1), [start_near(target, guess) for guess in guesses], 1e-3)
    tried, limit = 0, workers.work + MOST_WORK
    while True:
        count = max(STARTS, tried)
        tried += count
        found += _climb_all(workers, posterior, _choose_starts(workers, batches, generator, count), 1e-3)
        modes, visits = _distinct(found)
        rare = sum(count for count in visits if count < ENOUGH_VISITS)
        settled = modes and visits[0] >= ENOUGH_VISITS and rare <= 0.1 * sum(visits)
        if settled or tried >= MOST_STARTS or workers.work > limit:
            break
    if not modes:
        refuse_unsolvable(target, generator)
    return _distinct(_climb_all(workers, target.of_order(1), [mode.position for mode in modes], 1e-6))[0]


def find_map(
    workers: Workers, target: Target, generator: np.random.Generator, guesses: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """The highest mode of the density in the declared coordinates, on the natural scale."""
    declared = Target(target.problem, target.options, "declared")
    # Just inside the prior's bounds, where its density is still finite.
    limits = np.array([parameter.prior.bounds for parameter in target.problem.model.parameters]).T
    margins = np.where(np.isfinite(limits), 1e-12 * np.abs(limits) + 1e-100, 0)
    bounds = declared.coordinates.position(limits + margins * [[1], [-1]])
    naturals = [
        target.coordinates.natural(mode.position) for mode in find_modes(workers, target, generator, guesses)
    ]
    starts = np.clip(declared.coordinates.position(np.array(naturals)), *bounds)
    task = partial(climb, bounds=bounds, gain=1e-13, iterations=3000)
    best = max(workers.map(task, declared.of_order(1), starts), key=lambda mode: mode.log_density)
    return declared.coordinates.natural(best.position)


def refuse_unsolvable(target: Target, generator: np.random.Generator) -> NoReturn:
    try:
        target.of_order(1).at(target.coordinates.draw_prior(generator, 1)[0])
    except SolveError as example:
        raise SolveError(f"{example} It fails at nearly every draw from the prior.") from None
    raise SolveError(f"{target.problem.name}: the model fails at nearly every draw from the prior.")


def start_near(target: Target, natural: np.ndarray) -> np.ndarray:
    """The position of a point that a user gave. One on a bound is moved just inside."""
    position = target.coordinates.position(natural)
    inside = target.coordinates.prior_quantile(np.where(position < 0, 1e-6, 1 - 1e-6))
    return np.where(np.isfinite(position), position, inside)


def _affordable_steps(workers: Workers, target: Target, generator: np.random.Generator) -> int:
    """A limit that most of the prior meets, so that its stiff corners do not take all the time."""
    draws, limit = target.coordinates.draw_prior(generator, 64), 1000
    while limit < target.options.max_steps:
        before = workers.counts[OUT_OF_STEPS]
        workers.densities(target.batches.with_max_steps(limit), draws)
        if workers.counts[OUT_OF_STEPS] - before <= len(draws) / 3:
            return limit
        limit *= 4
    return target.options.max_steps


def _choose_starts(
    workers: Workers, batches: Posterior, generator: np.random.Generator, count: int
) -> np.ndarray:
    """Half are the best of many draws. The rest are unselected, as the best may all share a broad basin."""
    draws = batches.coordinates.draw_prior(generator, count * DRAWS_A_START)
    heights = workers.densities(batches, draws).sum(axis=1)
    usable = np.flatnonzero(np.isfinite(heights))
    best = usable[np.argsort(-heights[usable], kind="stable")[: count // 2]]
    return draws[np.concatenate([best, np.setdiff1d(usable, best)[: count // 2]])]


def _climb_all(
    workers: Workers, posterior: Posterior, starts: Sequence[np.ndarray] | np.ndarray, gain: float
) -> list[Mode]:
    unbounded = np.array([[-np.inf], [np.inf]]).repeat(posterior.size, axis=1)
    task = partial(climb, bounds=unbounded, gain=gain, iterations=200 + 10 * posterior.size)
    return [mode for mode in workers.map(task, posterior, starts) if np.isfinite(mode.log_mass)]


def _distinct(found: list[Mode]) -> tuple[list[Mode], list[int]]:
    """The modes that matter, and how many climbs ended at each."""
    height = max((mode.log_density for mode in found), default=0.0)
    mass = max((mode.log_mass for mode in found), default=0.0)
    visits: dict[int, int] = {}
    for index in sorted(range(len(found)), key=lambda index: -found[index].log_density):
        mode = found[index]
        if max(mode.log_density - height, mode.log_mass - mass) > -NEGLIGIBLE:
            twin = next((other for other in visits if found[other].is_near(mode)), index)
            visits[twin] = visits.get(twin, 0) + 1
    order = sorted(visits, key=lambda index: -found[index].log_mass)
    return [found[index] for index in order], [visits[index] for index in order]
