"""Chains that mix two exact kernels: independent proposals from a mixture, and local steps.

The proposals do not depend on where a chain stands, so they are solved beforehand, in batches.

A chain sticks where its importance weight is high, for about as many proposals as that weight. So before each
iteration it may take one more local step, with a chance in proportion to the weight.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ridgewalk.compile.kernel import kernel
from ridgewalk.linalg import copy
from ridgewalk.posterior.evaluator import Evaluator
from ridgewalk.posterior.target import Target
from ridgewalk.samplers.chains import Chains, Trace
from ridgewalk.samplers.learned.bend import Density, Proposal, density_of, log_density_at
from ridgewalk.samplers.learned.importance import Proposals, Weights, propose
from ridgewalk.samplers.learned.mixture import SPARE_ROWS
from ridgewalk.samplers.state import LOG_DENSITY, Outcome, Sampler, Space, make_space, order_needed
from ridgewalk.samplers.step import Block, empty_block, record, stand_at, step
from ridgewalk.workers import Workers

NUMBERS_A_SLICE, WORK_A_SLICE = 10**5, 10**9  # for each chain
MOST_WEIGHTS, MOST_NUMBERS_KEPT = 4 * 10**6, 2 * 10**6

type _State = tuple[Block, np.random.Generator]
type _Kept = tuple[np.ndarray, Proposals]  # of a slice's proposals: log weights, and all or the heaviest


class Slice(NamedTuple):
    """One chain's next iterations: which are local, and the proposals for the others."""

    first: int
    is_local: np.ndarray
    positions: np.ndarray
    log_densities: np.ndarray
    log_weights: np.ndarray
    solved: np.ndarray
    column: np.ndarray  # this and the next are scratch, for weighing one point
    rows: np.ndarray


class MixedChains:
    def __init__(
        self,
        workers: Workers,
        target: Target,
        chains: Chains,
        mixture: Proposal,
        generator: np.random.Generator,
        local_chance: float,
        local_cost: float,
        stuck: float = np.inf,
    ) -> None:
        """From the log weight `stuck` upwards, the extra local step is certain."""
        self.workers, self.target, self.chains, self.mixture = workers, target, chains, mixture
        self.generator, self.local_chance, self.stuck = generator, local_chance, stuck
        self.posterior = target.of_order(order_needed(chains.sampler))
        self._slice = int(
            max(1, min(NUMBERS_A_SLICE / target.size, WORK_A_SLICE / (local_chance * local_cost)))
        )
        self._log_weights = [np.empty(0)]
        self.proposals: Proposals | None = None  # to learn from, should the mixture prove too thin

    @property
    def weights(self) -> Weights:
        """Of the proposals so far, which are an importance sample."""
        return Weights(np.concatenate(self._log_weights))

    def draw(self, count: int, thinning: int) -> Trace:
        states, kept = self.workers.stage(self._run_slices, self.chains, self.generator, count, thinning)
        self._log_weights += [log_weights for log_weights, _ in kept]
        new = [drawn for _, drawn in kept]
        self.proposals = Proposals.joined([self.proposals, *new] if self.proposals else new)
        blocks, generators = zip(*states, strict=True)
        stacked = Block(*map(np.stack, zip(*blocks, strict=True)))
        self.chains = replace(self.chains, positions=stacked.position, generators=generators)
        return Trace(stacked.draws, stacked.log_densities, stacked.outcomes, thinning)

    def _run_slices(
        self, chains: Chains, generator: np.random.Generator, count: int, thinning: int
    ) -> tuple[list[_State], list[_Kept]]:
        blocks = [empty_block(position, chains.step_size, count) for position in chains.positions]
        states, kept = list(zip(blocks, chains.generators, strict=True)), []
        weighed = sum(map(len, self._log_weights))
        for first in range(0, count * thinning, self._slice):
            length = min(self._slice, count * thinning - first)
            states, new = self.workers.stage(
                self._run_slice, states, generator, first, length, thinning, weighed
            )
            kept.append(new)
            weighed += len(new[0])
        return states, kept

    def _run_slice(
        self,
        states: list[_State],
        generator: np.random.Generator,
        first: int,
        length: int,
        thinning: int,
        weighed: int,
    ) -> tuple[list[_State], _Kept]:
        chains, (blocks, generators) = self.chains, zip(*states, strict=True)
        kernels = (chains.sampler, density_of(self.mixture), chains.step_size, self.stuck)
        task = partial(_run, *kernels, self.posterior.order, thinning)
        slices, drawn = self._plan(generator, first, length)
        heights = self.workers.densities(self.target.batches, np.array([b.position for b in blocks]))
        starts = zip(blocks, generators, slices, heights.sum(axis=1), strict=True)
        heaviest = np.argsort(drawn.weights.logarithms)[-1:]
        return self.workers.map(task, self.posterior, starts), (
            drawn.weights.logarithms if weighed < MOST_WEIGHTS else np.empty(0),
            drawn if weighed * self.target.size < MOST_NUMBERS_KEPT else drawn.part(heaviest),
        )

    def _plan(self, generator: np.random.Generator, first: int, length: int) -> tuple[list[Slice], Proposals]:
        is_local = generator.random((len(self.chains.positions), length)) < self.local_chance
        needed = (~is_local).sum(axis=1)
        drawn = propose(self.workers, self.target, self.mixture, generator, int(needed.sum()))
        solved = np.isfinite(drawn.log_likelihoods) | ~np.isfinite(drawn.log_priors)
        columns = (
            drawn.positions,
            drawn.log_likelihoods + drawn.log_priors,
            drawn.weights.logarithms,
            solved,
        )
        shares = (np.split(column, np.cumsum(needed)[:-1]) for column in columns)
        heights = (self.target.size, self.mixture.components + SPARE_ROWS)
        scratch = (np.zeros((len(is_local), height, 1)) for height in heights)
        return [Slice(first, *parts) for parts in zip(is_local, *shares, *scratch, strict=True)], drawn


def _run(
    sampler: Sampler,
    density: Density,
    step_size: float,
    stuck: float,
    order: int,
    thinning: int,
    evaluator: Evaluator,
    state: tuple[Block, np.random.Generator, Slice, float],
) -> _State:
    block, generator, plan, height = state
    space = make_space(evaluator, order)
    space.current.scalars[LOG_DENSITY] = height  # for a point where the local kernel's derivatives fail
    run_slice(sampler, space, density, step_size, stuck, block, generator, plan, thinning)
    return block, generator


@kernel
def run_slice(
    sampler: Sampler,
    space: Space,
    density: Density,
    step_size: float,
    stuck: float,
    block: Block,
    generator: np.random.Generator,
    plan: Slice,
    thinning: int,
) -> None:
    here = space.current
    # Each kernel needs its own facts about the current point, and gets them only when it is next used.
    located, weighed = stand_at(sampler, space, block.position), False
    log_weight, used = 0.0, 0
    for index in range(len(plan.is_local)):
        if not weighed and (stuck < np.inf or not plan.is_local[index]):
            log_weight, weighed = _log_weight(density, space, plan), True
        if stuck < np.inf and -generator.standard_exponential() < log_weight - stuck:
            located = located or stand_at(sampler, space, block.position)
            height = here.scalars[LOG_DENSITY]
            if located and step(sampler, space, step_size, generator)[0] == Outcome.ACCEPTED:
                # The step back would be tried with another chance, so their ratio must accept it too.
                reached = _log_weight(density, space, plan)
                if -generator.standard_exponential() < min(reached, stuck) - min(log_weight, stuck):
                    log_weight = reached
                else:
                    copy(block.position, here.position)
                    here.scalars[LOG_DENSITY], located = height, False

        outcome = Outcome.REJECTED
        if plan.is_local[index]:
            located = located or stand_at(sampler, space, block.position)
            if located:
                outcome = step(sampler, space, step_size, generator)[0]
            weighed &= outcome != Outcome.ACCEPTED
        else:
            if not plan.solved[used]:
                outcome = Outcome.FAILED_SOLVE
            elif -generator.standard_exponential() < plan.log_weights[used] - log_weight:
                outcome, located, log_weight = Outcome.ACCEPTED, False, plan.log_weights[used]
                copy(plan.positions[used], here.position)
                here.scalars[LOG_DENSITY] = plan.log_densities[used]
            used += 1
        record(block, (plan.first + index) // thinning, here, outcome)


@kernel
def _log_weight(density: Density, space: Space, plan: Slice) -> float:
    here = space.current
    proposed = log_density_at(density, here.position, plan.column, plan.rows, space.vectors[0])
    return here.scalars[LOG_DENSITY] - proposed
