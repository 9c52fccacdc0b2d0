"""A mixture of Student-t components, each with its own metric: an atlas that can also be drawn from."""

from dataclasses import dataclass
from functools import cached_property
from math import lgamma

import numpy as np

from ridgewalk.compile.kernel import kernel
from ridgewalk.linalg import solve_upper, squared_distance
from ridgewalk.samplers.metrics.covariance import invert_definite
from ridgewalk.samplers.state import Atlas, make_atlas


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: np.ndarray
    centres: np.ndarray
    shapes: np.ndarray  # the inverses of the components' metrics

    @cached_property
    def atlas(self) -> Atlas:
        return make_atlas(self.weights, self.centres, invert_definite(self.shapes))

    @staticmethod
    def of_atlas(atlas: Atlas) -> "Mixture":
        metrics = atlas.factors @ np.swapaxes(atlas.factors, 1, 2)
        return Mixture(np.exp(atlas.log_weights), atlas.centres, invert_definite(metrics))

    def scaled(self, factor: float) -> "Mixture":
        return Mixture(factor * self.weights, self.centres, self.shapes)

    def joined(self, other: "Mixture") -> "Mixture":
        pairs = ((self.weights, other.weights), (self.centres, other.centres), (self.shapes, other.shapes))
        return Mixture(*map(np.concatenate, pairs))

    def part(self, components: np.ndarray) -> "Mixture":
        return Mixture(self.weights[components], self.centres[components], self.shapes[components])

    def draw(self, generator: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Draws, grouped by component so that a batch's lanes need similar steps, and their log densities."""
        size = self.centres.shape[1]
        counts = generator.multinomial(count, self.weights / self.weights.sum())
        stretch = np.sqrt(freedom(size) / generator.chisquare(freedom(size), count))
        draws = generator.standard_normal((count, size)) * stretch[:, None]
        _place(self.atlas, np.repeat(np.arange(len(counts)), counts), draws)
        return draws, self.log_density(draws)

    def log_density(self, positions: np.ndarray) -> np.ndarray:
        result = np.empty(len(positions))
        _log_densities(self.atlas, np.ascontiguousarray(positions), result)
        return result


@kernel
def freedom(size: int) -> int:
    """Degrees of freedom. They grow with the dimension, or the tails alone would spoil most proposals."""
    return 7 + size // 4


@kernel
def log_density(atlas: Atlas, position: np.ndarray) -> float:
    size = len(position)
    dof, highest, total = freedom(size), -np.inf, 0.0
    for k in range(len(atlas.centres)):
        distance = squared_distance(atlas.factors[k], position, atlas.centres[k])
        height = (
            atlas.log_weights[k] + atlas.log_determinants[k] - (dof + size) / 2 * np.log(1 + distance / dof)
        )
        if height > highest:
            highest, total = height, 1 + total * np.exp(highest - height)
        else:
            total += np.exp(height - highest)
    return (
        highest + np.log(total) + lgamma((dof + size) / 2) - lgamma(dof / 2) - size / 2 * np.log(dof * np.pi)
    )


@kernel
def _log_densities(atlas: Atlas, positions: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(positions)):
        result[row] = log_density(atlas, positions[row])


@kernel
def _place(atlas: Atlas, components: np.ndarray, draws: np.ndarray) -> None:
    for row in range(len(draws)):
        solve_upper(atlas.factors[components[row]], draws[row])
        for a in range(draws.shape[1]):
            draws[row, a] += atlas.centres[components[row], a]
