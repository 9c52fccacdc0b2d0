"""Climb to a mode by Fisher scoring, damped as in Levenberg-Marquardt, within bounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgewalk.compile.kernel import kernel
from ridgewalk.linalg import cholesky, copy, dot, solve
from ridgewalk.posterior.evaluator import LIKELIHOOD, PRIOR, Evaluator, evaluate, read_gradient, read_metric


@dataclass(frozen=True)
class Mode:
    position: np.ndarray
    log_density: float
    metric: np.ndarray

    @cached_property
    def log_mass(self) -> float:
        """Laplace's estimate of the mass about the mode."""
        if self.log_density == -np.inf:
            return -np.inf
        return float(self.log_density - np.linalg.slogdet(self.metric / (2 * np.pi))[1] / 2)

    def is_near(self, other: "Mode") -> bool:
        gap = other.position - self.position
        return bool(gap @ self.metric @ gap < 1)


def climb(evaluator: Evaluator, start: np.ndarray, bounds: np.ndarray, gain: float, iterations: int) -> Mode:
    """Stop when a step would raise the log density by less than `gain`. A failed start has density 0."""
    size = len(start)
    position, matrices = start.copy(), np.zeros((3, size, size))
    log_density = _climb(evaluator, position, bounds, gain, iterations, np.empty((4, size)), matrices)
    return Mode(position, log_density, matrices[0] + matrices[1])


@kernel
def _climb(
    evaluator: Evaluator,
    position: np.ndarray,
    bounds: np.ndarray,
    gain: float,
    iterations: int,
    vectors: np.ndarray,
    matrices: np.ndarray,
) -> float:
    gradient, free_gradient, move, trial = vectors[0], vectors[1], vectors[2], vectors[3]
    fim, prior, factor, sums = matrices[0], matrices[1], matrices[2], evaluator.sums
    best, damping, promised = -np.inf, 30.0, 0.0
    copy(position, trial)
    for _ in range(iterations):
        height = sums[LIKELIHOOD, 0, 0] + sums[PRIOR, 0, 0] if evaluate(evaluator, trial, 1) else -np.inf
        damping *= 1 / 3 if height - best > 0.6 * promised else 1.0 if height - best > 0.2 * promised else 4.0
        damping = max(damping, 0.01)
        if height > best:
            best = height
            copy(trial, position)
            read_gradient(sums, 1.0, 1.0, gradient)
            read_metric(sums, 1.0, 0.0, fim)
            read_metric(sums, 0.0, 1.0, prior)
        elif best == -np.inf:
            break

        copy(fim, factor)
        copy(gradient, free_gradient)
        for a in range(len(position)):
            factor[a, a] += damping * prior[a, a]
            if position[a] == bounds[0 if gradient[a] < 0 else 1, a]:  # pressed against a bound
                factor[a], factor[:, a], free_gradient[a] = 0, 0, 0
                factor[a, a] = 1
        if not np.isfinite(cholesky(factor)):
            break
        solve(factor, free_gradient, move)
        promised = dot(move, free_gradient) / 2
        # Under heavy damping a small promise says little.
        if not promised > (gain if damping <= 1 else 1e-4 * gain):
            break
        for a in range(len(position)):
            trial[a] = min(max(position[a] + move[a], bounds[0, a]), bounds[1, a])
    return best
