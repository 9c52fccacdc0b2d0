"""How far the prior carries each estimate."""

from contextlib import suppress

import numpy as np

from ridgewalk.errors import SolveError
from ridgewalk.posterior.posterior import Evaluation, Posterior

STEP = 0.01  # of the posterior's local sd


def prior_share(
    posterior: Posterior, mode: np.ndarray, here: Evaluation, structural: np.ndarray
) -> np.ndarray:
    """With information D from the data and P from the prior, the variance C = (D + P)^-1 is C D C + C P C.

    This is the second term's share of each diagonal entry. `posterior` is in the declared coordinates,
    and `here` is its evaluation at `mode`.
    """
    information = np.diag(here.fim)
    prior = np.maximum(np.diag(here.metric) - information, 1e-14 * information + 1e-300)
    # Against a bound the posterior falls off exponentially, with its slope squared as its precision.
    bounds = np.array([parameter.prior.bounds for parameter in posterior.problem.model.parameters]).T
    prior += np.where(np.isclose(mode, bounds, rtol=1e-9, atol=1e-90).any(axis=0), here.gradient**2, 0)

    scale = np.sqrt(information + prior)
    values, vectors = np.linalg.eigh((here.fim + np.diag(prior)) / np.outer(scale, scale))
    axes = vectors / np.sqrt(np.maximum(values, 1e-15)) / scale[:, None]  # columns, each one sd long
    whitened = np.eye(len(mode))
    if all(observable.noise != "laplace" for observable in posterior.problem.model.observables):
        whitened += _missing_curvature(posterior, mode, here, axes * ~structural[:, None])
    covariance = axes @ np.linalg.solve(whitened, axes.T)
    return np.asarray(np.clip(covariance**2 @ prior / np.diag(covariance), 0, 1))


def _missing_curvature(
    posterior: Posterior, mode: np.ndarray, here: Evaluation, axes: np.ndarray
) -> np.ndarray:
    """What the observed information adds to the FIM, which is singular on a fold such as k4 = k5."""
    position, excess = posterior.coordinates.position(mode), np.zeros_like(axes)
    for index, axis in enumerate(axes.T):
        with suppress(SolveError):
            above, below = (posterior.at(position + step * axis).score for step in (STEP, -STEP))
            excess[index] = ((below - above) / (2 * STEP) - here.fim @ axis) @ axes
    values, vectors = np.linalg.eigh((excess + excess.T) / 2)
    return np.asarray(vectors * np.maximum(values, 0) @ vectors.T)
