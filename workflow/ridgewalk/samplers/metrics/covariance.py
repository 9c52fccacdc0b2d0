"""Adaptive Metropolis's metric, the inverse covariance of the draws: one estimate of G for all points."""

import numpy as np

from ridgewalk.samplers.state import Atlas, make_atlas


def estimate(draws: np.ndarray, fallback: np.ndarray) -> Atlas:
    """`fallback` is a covariance that keeps the estimate definite while the draws are few or stuck."""
    covariance = shrunk_covariance(draws, fallback)
    return make_atlas(np.ones(1), draws.mean(axis=0)[None], invert_definite(covariance)[None])


def shrunk_covariance(draws: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    centred, size = draws - draws.mean(axis=0), draws.shape[1]
    return np.asarray((centred.T @ centred + size * fallback) / (len(draws) + size))


def invert_definite(matrices: np.ndarray) -> np.ndarray:
    """The inverse, kept symmetric and definite whatever the units and however thin the ridge."""
    scale = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
    outer = scale[..., :, None] * scale[..., None, :]
    values, vectors = np.linalg.eigh(matrices / outer)
    return np.asarray(
        (vectors / np.maximum(values, 1e-13)[..., None, :]) @ np.swapaxes(vectors, -1, -2) / outer
    )
