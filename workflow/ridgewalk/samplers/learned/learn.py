"""Grow a mixture along the ridge, from the modes outwards.

Each round draws from the mixture. Where a draw's weight is high the mixture is too thin, and a component
is added there, with the inverse of the local Fisher metric as its shape. The whole is then refitted.
"""

import numpy as np

from ridgewalk.geometry.climb import Mode
from ridgewalk.posterior.evaluator import Evaluator, evaluate, read_metric
from ridgewalk.posterior.target import Target
from ridgewalk.samplers.budget import Budget
from ridgewalk.samplers.learned.fit import refit
from ridgewalk.samplers.learned.importance import Proposals, Weights, propose
from ridgewalk.samplers.learned.mixture import Mixture
from ridgewalk.samplers.metrics.covariance import invert_definite
from ridgewalk.workers import Workers

MOST_ROUNDS, PATIENCE, ROUNDS_POOLED = 30, 5, 3
GOOD_EFFICIENCY = 0.3
NEW_A_ROUND, HIGH_WEIGHT = 8, 4.0  # against the weights' mean under the posterior
DAMPING = 4.0  # a new component should be shorter than the stretch over which the ridge bends
FLATTENING = 0.3
SHARE_OF_BUDGET = 0.2


def from_modes(modes: list[Mode]) -> Mixture:
    """Laplace's approximation, with light modes raised until the draws can weigh them."""
    masses = np.exp([mode.log_mass - modes[0].log_mass for mode in modes])
    shapes = invert_definite(np.array([mode.metric for mode in modes]))
    return Mixture(
        masses / masses.sum() + 0.3 / len(modes), np.array([mode.position for mode in modes]), shapes
    )


def learn(
    budget: Budget,
    target: Target,
    mixture: Mixture,
    generator: np.random.Generator,
    earlier: Proposals | None = None,
    rounds: int = MOST_ROUNDS,
) -> tuple[Mixture, Proposals]:
    """The best mixture found, and draws from it. `earlier` are draws from `mixture` to learn from first."""
    workers, size, limit = budget.workers, target.size, budget.spent + SHARE_OF_BUDGET
    workers.announce("learning the ridge")
    most = len(mixture.weights) + int(np.clip(7000 / size**2, 2, 40))
    if earlier is not None:
        mixture = _improve(workers, target, mixture, earlier, most, generator)
    history: list[tuple[Mixture, Proposals]] = []
    while True:
        count = 1024 + 8 * size * max(len(mixture.weights), size // 2)
        history.append((mixture, propose(workers, target, mixture, generator, count)))
        scores = np.array([drawn.weights.efficiency for _, drawn in history])
        # One round can miss a tail by luck, so a good mixture must be good three times running.
        if len(history) >= 3 and scores[-3:].min() > GOOD_EFFICIENCY:
            return history[-1]
        steady = np.minimum(scores, np.append(0, scores[:-1]))
        stalled = len(history) > 2 * PATIENCE and steady[-PATIENCE:].max() < 1.2 * steady[:-PATIENCE].max()
        if stalled or len(history) == rounds or budget.spent > limit:
            return max(history[-3:], key=lambda pair: pair[1].weights.efficiency)
        pooled = Proposals.joined([drawn for _, drawn in history[-ROUNDS_POOLED:]])
        mixture = _improve(workers, target, mixture, pooled, most, generator)


def _improve(
    workers: Workers,
    target: Target,
    mixture: Mixture,
    drawn: Proposals,
    most: int,
    generator: np.random.Generator,
) -> Mixture:
    if drawn.weights.effective_size == 0:
        return Mixture(mixture.weights, mixture.centres, mixture.shapes / 4)
    # Fitting a flatter power of the posterior covers its tails, whatever their shape, at a small cost.
    power = 1 - min(0.3, np.sqrt(FLATTENING / target.size))
    heights = power * (drawn.log_likelihoods + drawn.log_priors)
    weights = _clipped(Weights(heights - drawn.log_proposals))
    # Dropping light draws at random, and raising the survivors, leaves the fit unbiased and far cheaper.
    threshold = weights @ weights / weights.sum() / 2
    kept = generator.random(len(weights)) * threshold < weights
    points, weights = drawn.positions[kept], np.maximum(weights[kept], threshold)

    excess = heights[kept] - mixture.log_density(points)
    typical = np.quantile(excess, 0.5, weights=weights, method="inverted_cdf")
    thin = np.argsort(-excess)[: min(4 * NEW_A_ROUND, int((excess > typical + np.log(HIGH_WEIGHT)).sum()))]
    new = _local_components(workers, target, points[thin], min(NEW_A_ROUND, most // 2))
    if new is not None:
        mixture = mixture.part(np.argsort(-mixture.weights)[: most - len(new.weights)]).joined(new)
    return refit(mixture, points, weights, iterations=2)


def _clipped(weights: Weights) -> np.ndarray:
    """With the largest few made equal, so that no single draw decides the fit."""
    ordered = np.sort(weights.logarithms[np.isfinite(weights.logarithms)])
    ceiling = ordered[-min(len(ordered), int(np.sqrt(len(weights.logarithms)) / 2))]
    return np.asarray(np.exp(np.minimum(weights.logarithms - ceiling, 0)))


def _local_components(workers: Workers, target: Target, points: np.ndarray, most: int) -> Mixture | None:
    """Components at the first of `points` that lie apart from each other."""
    centres: list[np.ndarray] = []
    metrics: list[np.ndarray] = []
    for point, metric in zip(points, workers.map(_damped_metric, target.of_order(1), points), strict=True):
        apart = all(
            (point - c) @ g @ (point - c) > 3 * target.size for c, g in zip(centres, metrics, strict=True)
        )
        if metric is not None and apart and len(centres) < most:
            centres.append(point)
            metrics.append(metric)
    if not centres:
        return None
    return Mixture(np.full(len(centres), 0.03), np.array(centres), invert_definite(np.array(metrics)))


def _damped_metric(evaluator: Evaluator, position: np.ndarray) -> np.ndarray | None:
    if not evaluate(evaluator, position, 1):
        return None
    metric = np.empty((len(position), len(position)))
    read_metric(evaluator.sums, 1.0, DAMPING, metric)
    return metric
