"""Short local chains from where a bent mixture is thinnest.

Beyond its points a bend loses the ridge, so its draws miss the ridge there and it never learns better.
A chain keeps to the ridge, and brings back the points that the fit lacks.
"""

from functools import partial

import numpy as np

from ridgewalk.posterior.evaluator import Evaluator
from ridgewalk.posterior.target import Target
from ridgewalk.samplers.chains import advance
from ridgewalk.samplers.learned.bend import BentMixture
from ridgewalk.samplers.learned.importance import Proposals
from ridgewalk.samplers.state import Sampler, make_space
from ridgewalk.samplers.step import stand_at
from ridgewalk.samplers.warmup import ACCEPTANCE, initial_chains
from ridgewalk.settings import SamplerOptions
from ridgewalk.workers import Workers

KERNEL = SamplerOptions(metric="fisher", dynamics="langevin", damping=3.0, step_size=0.1)
SCOUTS = 24  # from the new draws, and as many from the earlier scouts' points
POINTS, THINNING, MOST_KEPT = 8, 15, 4000


def scout(
    workers: Workers, target: Target, mixture: BentMixture, drawn: Proposals, generator: np.random.Generator
) -> np.ndarray:
    """The mixture's scouted points and some new ones. A row is a position and its log density."""
    earlier = mixture.scouted
    heaviest = np.argsort(-drawn.weights.logarithms)[:SCOUTS]
    excess = earlier[:, -1] - mixture.log_density(earlier[:, :-1])
    thinnest = generator.permutation(np.argsort(-excess)[: len(earlier) // 10])[:SCOUTS]
    starts = np.concatenate([drawn.positions[heaviest], earlier[thinnest, :-1]])
    sampler, posterior = initial_chains(KERNEL, starts[:1], generator).sampler, target.of_order(1)
    starts = starts[workers.map(partial(_can_start, sampler), posterior, starts)]
    if not len(starts):
        return earlier
    chains = initial_chains(KERNEL, starts, generator)
    trace = advance(workers, posterior, chains, POINTS, THINNING, ACCEPTANCE[sampler.dynamics]).trace
    return np.concatenate([earlier, np.column_stack([trace.pooled, trace.log_densities.ravel()])])[
        -MOST_KEPT:
    ]


def _can_start(sampler: Sampler, evaluator: Evaluator, position: np.ndarray) -> bool:
    return bool(stand_at(sampler, make_space(evaluator, 1), position))
