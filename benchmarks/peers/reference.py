"""The right answers, none of them from a tool under test."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from problems import Problem
from scipy.integrate import simpson, solve_ivp
from scipy.interpolate import CubicSpline

LEVELS = {"q05": 0.05, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q95": 0.95}
# The references' own effective sizes, whose Monte Carlo error is not a tool's fault.
EFFECTIVE_SIZE = {"jakstat": 876_000, "lynx_hare": 9_659, "fitzhugh_nagumo": np.inf}
FAST_ARM_PROBABILITY = 0.34  # JAK-STAT's P(max(k4, k5) > 1), to two digits
FITZHUGH_NAGUMO_BOX = [(0.05, 0.35), (1e-9, 0.8), (2.5, 3.3)]


def solve_tightly(problem: Problem, initial: np.ndarray, dynamic: np.ndarray) -> np.ndarray:
    """States by times, restarting at each knot. Parameters may have a second, batch axis."""
    rates, times = problem.rate_function(), np.array(problem.times)
    shape = (len(initial), *dynamic.shape[1:])
    state = np.broadcast_to(initial, shape[::-1]).T.ravel()
    found = {0.0: state}
    for span in pairwise(np.union1d(problem.knots, [0, times[-1]])):
        stops = np.union1d(times[(times > span[0]) & (times < span[1])], span[1])
        solution = solve_ivp(lambda time, y: np.ravel(rates(time, y.reshape(shape), dynamic)), span, state,
                             method="DOP853", t_eval=stops, rtol=1e-12, atol=1e-14)  # fmt: skip
        found.update(zip(stops, solution.y.T, strict=True))
        state = solution.y[:, -1]
    return np.stack([found[time].reshape(shape) for time in times], axis=-1)


def log_posterior(problem: Problem, z: np.ndarray) -> np.ndarray:
    return problem.log_posterior(lambda initial, dynamic: solve_tightly(problem, initial, dynamic))(z)


def quantiles(problem: Problem, shared: Path, cache: Path) -> pd.DataFrame:
    path = {
        "jakstat": shared / "studies/jakstat/expected_posterior.csv",
        "lynx_hare": shared / "outside/posteriordb/lynx_hare/reference_summary.csv",
        "fitzhugh_nagumo": cache / "fitzhugh_nagumo_quantiles.csv",
    }[problem.name]
    if problem.name == "fitzhugh_nagumo" and not path.exists():
        quadrature(problem).to_csv(path, index_label="parameter")
    return pd.read_csv(path, index_col="parameter")[list(LEVELS)]


def quadrature(problem: Problem, nodes: int = 49) -> pd.DataFrame:
    """FitzHugh-Nagumo's marginal quantiles by Simpson's rule on a box around the global mode."""
    axes = [np.linspace(*ends, nodes) for ends in FITZHUGH_NAGUMO_BOX]
    z = np.log(np.meshgrid(*axes, indexing="ij")).reshape(3, -1)
    log_density = np.concatenate([log_posterior(problem, batch) for batch in np.split(z, nodes, axis=1)])
    log_density -= z.sum(0)  # the grid is even in the parameters, not in z
    density = np.exp(log_density - log_density.max()).reshape(nodes, nodes, nodes)
    rows = {}
    for index, (name, axis) in enumerate(zip(problem.parameters, axes, strict=True)):
        marginal = simpson(simpson(np.moveaxis(density, index, 0)))
        if marginal[[0, -1]][axis[[0, -1]] > 1e-6].max() > 1e-4 * marginal.max():
            raise ValueError(f"The box cuts off the posterior of {name}")
        fine = np.linspace(axis[0], axis[-1], 10_000)
        mass = CubicSpline(axis, marginal).antiderivative()(fine)
        rows[name] = np.interp(list(LEVELS.values()), mass / mass[-1], fine)
    return pd.DataFrame(rows, index=list(LEVELS)).T
