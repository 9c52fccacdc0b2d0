"""PINTS's adaptive covariance MCMC after CMA-ES. PINTS has no solver: it gets LSODA with compiled rates."""

import time
import warnings
from pathlib import Path

import numba
import numpy as np
import pints
from problems import MAX_STEPS, METROPOLIS_WARM_UP, Problem
from scipy.integrate import ODEintWarning, odeint

RTOL = {"jakstat": 1e-6, "lynx_hare": 1e-6, "fitzhugh_nagumo": 1e-7}
# At the default, 0.6, the proposal follows the chain's last few hundred steps, which shortens the tails.
ADAPTATION_DECAY = 0.9


class Posterior(pints.LogPDF):
    def __init__(self, problem: Problem) -> None:
        rates = numba.njit("f8, f8[::1], f8[::1]", error_model="numpy")(problem.rate_function())
        times, rtol = np.union1d(0, problem.times), RTOL[problem.name]
        knots = np.array(problem.knots[1:]) if problem.knots else None

        def solve(initial, dynamic):
            states = odeint(rates, initial, times, (dynamic,), tfirst=True, tcrit=knots, rtol=rtol,
                            atol=rtol / 100, mxstep=MAX_STEPS)  # fmt: skip
            return states[-len(problem.times) :].T

        self.log_posterior, self.size = problem.log_posterior(solve), len(problem.parameters)

    def n_parameters(self) -> int:
        return self.size

    def __call__(self, z: np.ndarray) -> float:
        try:
            return float(self.log_posterior(z))
        except ODEintWarning:
            return -np.inf


class Peer:
    starts = 3  # CMA-ES is dearer than a gradient method, and less local

    def __init__(self, problem: Problem, folder: Path, seed: int) -> None:
        np.random.seed(seed)  # noqa: NPY002 (PINTS draws from the global generator)
        np.seterr(all="ignore")
        warnings.simplefilter("error", ODEintWarning)  # odeint's only sign of a failed solve
        self.posterior = Posterior(problem)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return np.array([self.posterior(z) for z in points])

    def optimise(self, start: np.ndarray) -> np.ndarray:
        controller = pints.OptimisationController(self.posterior, start, sigma0=0.3, method=pints.CMAES)
        controller.set_function_tolerance(20, 0.5)
        controller.set_log_to_screen(False)
        return controller.run()[0]

    def warm_up(self, mode: np.ndarray, covariance: np.ndarray) -> None:
        self.chain = pints.HaarioBardenetACMC(mode, covariance * 2.38**2 / len(mode))
        self.chain.set_initial_phase(False)
        for index in range(METROPOLIS_WARM_UP):
            # The first updates weigh so much that they would wipe out the Laplace covariance.
            self.chain.set_eta(ADAPTATION_DECAY if index > 100 else 10)
            self.step()

    def step(self) -> np.ndarray:
        return self.chain.tell(self.posterior(self.chain.ask()))[0]

    def sample(self, seconds: float) -> np.ndarray:
        draws, end = [], time.process_time() + seconds
        while time.process_time() < end:
            draws.append(self.step())
        return np.array(draws)
