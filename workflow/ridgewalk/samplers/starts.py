"""Where chains begin."""

import numpy as np

from ridgewalk.geometry.climb import Mode
from ridgewalk.posterior.evaluator import Evaluator, evaluate
from ridgewalk.posterior.target import Target
from ridgewalk.samplers.metrics.covariance import invert_definite
from ridgewalk.workers import Workers

LEAST_SHARE = 0.01  # of the heaviest mode's mass


def scatter(
    workers: Workers, target: Target, modes: list[Mode], chains: int, generator: np.random.Generator
) -> np.ndarray:
    """Spread the chains over the modes and about each, so that R-hat sees a mode that they cannot leave."""
    heavy = [mode for mode in modes if mode.log_mass >= modes[0].log_mass + np.log(LEAST_SHARE)]
    chosen = [heavy[chain % len(heavy)] for chain in range(chains)]
    offsets = [
        np.linalg.cholesky(invert_definite(m.metric)) @ generator.standard_normal(target.size) for m in chosen
    ]
    return np.array(workers.map(_step_aside, target.of_order(1), zip(chosen, offsets, strict=True)))


def _step_aside(evaluator: Evaluator, plan: tuple[Mode, np.ndarray]) -> np.ndarray:
    """Shorten the offset until it stays on a ridge that curves away from it."""
    mode, offset = plan
    for position in mode.position + offset * 0.5 ** np.arange(20)[:, None]:
        if (
            evaluate(evaluator, position, 1)
            and evaluator.sums[:, 0, 0].sum() > mode.log_density - len(offset) - 3
        ):
            return np.asarray(position)
    return mode.position
