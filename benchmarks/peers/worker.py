"""Runs one peer on one problem, in the peer's own environment, and saves its draws and CPU times.

Each peer_<tool>.py has a class `Peer(problem, folder, seed)`, which compiles into `folder` or loads from it,
with the methods `log_density`, `optimise`, `warm_up` and `sample`. All points are logs of the parameters.
Its RTOL is the loosest power of ten that keeps the log posterior within about 0.0005 of the reference.
"""

import argparse
import importlib
import json
import resource
from collections.abc import Callable
from pathlib import Path

import numpy as np
from problems import Problem

STARTS = 8
CHECKED_POINTS = 10


def cpu_seconds() -> float:
    """Of this process with its threads and finished children."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def search(peer, prior_draws: np.ndarray) -> np.ndarray:
    """The best mode that the peer's optimiser finds from the best of the prior's draws."""
    starts = prior_draws[np.argsort(-peer.log_density(prior_draws))[: getattr(peer, "starts", STARTS)]]
    modes = np.array([peer.optimise(start) for start in starts])
    return modes[np.argmax(peer.log_density(modes))]


def laplace_covariance(log_density: Callable, mode: np.ndarray, step: float = 0.01) -> np.ndarray:
    """A first mass matrix or proposal, by central differences, no wider than the widest prior."""
    steps = step * np.eye(len(mode))
    points = [mode + a * u + b * v for u in steps for v in steps for a in (1, -1) for b in (1, -1)]
    corners = log_density(np.array(points)).reshape(len(mode), len(mode), 4)
    curvatures, directions = np.linalg.eigh(corners @ [-1, 1, 1, -1] / (4 * step**2))
    covariance = directions / np.maximum(np.abs(curvatures), 0.25) @ directions.T
    return (covariance + covariance.T) / 2


def run(peer, problem: Problem, budget: float) -> dict:
    began = cpu_seconds()
    mode = search(peer, np.array(problem.prior_draws))
    covariance = laplace_covariance(peer.log_density, mode)
    searched = cpu_seconds()
    peer.warm_up(mode, covariance)
    warmed = cpu_seconds()
    # A warm-up that overruns must still leave draws to extrapolate from.
    draws = peer.sample(max(budget - (warmed - began), budget / 4))
    times = {"search": searched - began, "warm_up": warmed - searched, "sampling": cpu_seconds() - warmed}
    points = draws[np.linspace(0, len(draws) - 1, CHECKED_POINTS, dtype=int)]
    return {"draws": draws, "points": points, "log_density": peer.log_density(points), **times}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("problem", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, help="without it, only compile")
    parser.add_argument("--budget", type=float)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    problem = Problem(**json.loads(options.problem.read_text()))
    peer = importlib.import_module(f"peer_{options.tool}").Peer(problem, options.folder, options.seed)
    if options.output:
        np.savez(options.output, **run(peer, problem, options.budget))
