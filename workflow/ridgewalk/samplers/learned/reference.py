"""Reference quantiles by importance sampling, which shares no kernel with the samplers that it judges."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from ridgewalk.posterior.target import Target
from ridgewalk.samplers.budget import Budget
from ridgewalk.samplers.learned.importance import Proposals, propose
from ridgewalk.samplers.learned.learn import from_modes, learn
from ridgewalk.samplers.survey import survey
from ridgewalk.workers import Workers

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
DRAWS, ATTEMPTS = 200_000, 4
MOST_WORK = 60 * 10**9  # an attempt


def reference_quantiles(
    workers: Workers, target: Target, generator: np.random.Generator, guesses: Sequence[np.ndarray] = ()
) -> xr.Dataset:
    target, modes = survey(workers, target, generator, guesses)
    budget, mixture = Budget(workers, None), from_modes(modes)
    drawn: Proposals | None = None
    for _ in range(ATTEMPTS):
        mixture, trial = learn(budget, target, mixture, generator, drawn)
        drawn = propose(workers, target, mixture, generator, int(min(DRAWS, MOST_WORK / trial.work.mean())))
        if drawn.weights.reliable or trial.weights.effective_size < 30:
            break
    assert drawn is not None
    weights = drawn.weights
    quantiles = np.full((len(LEVELS), target.size), np.nan)
    if weights.reliable:
        positions = np.quantile(
            drawn.positions, LEVELS, axis=0, weights=weights.shares, method="inverted_cdf"
        )
        quantiles = target.coordinates.natural(positions)
    return xr.Dataset(
        {"quantile": (("level", "parameter"), quantiles)},
        {"level": LEVELS, "parameter": target.problem.parameter_names},
        weights.findings() | {"effective_size": weights.effective_size, "reliable": int(weights.reliable)},
    )
