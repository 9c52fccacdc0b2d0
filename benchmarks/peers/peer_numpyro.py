"""NumPyro's NUTS with a dense mass matrix, on diffrax's Tsit5."""

import time
from pathlib import Path

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import hmc
from problems import MAX_STEPS, NUTS_ACCEPTANCE, NUTS_WARM_UP, Problem
from scipy.optimize import minimize

RTOL = {"jakstat": 1e-5, "lynx_hare": 1e-6, "fitzhugh_nagumo": 1e-6}
# The faster mode for each problem.
FORWARD = {"jakstat": False, "lynx_hare": True, "fitzhugh_nagumo": True}

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


class Peer:
    def __init__(self, problem: Problem, folder: Path, seed: int) -> None:
        jax.config.update("jax_compilation_cache_dir", str(folder))
        rates, forward = problem.rate_function(jnp), FORWARD[problem.name]
        controller = diffrax.PIDController(rtol=RTOL[problem.name], atol=RTOL[problem.name] / 100)
        if problem.knots:
            controller = diffrax.ClipStepSizeController(controller, step_ts=jnp.array(problem.knots))

        def solve(initial, dynamic):
            return diffrax.diffeqsolve(
                diffrax.ODETerm(lambda t, y, p: jnp.stack(rates(t, y, p))),
                diffrax.Tsit5(),
                t0=0.0,
                t1=problem.times[-1],
                dt0=0.1,
                y0=initial,
                args=dynamic,
                saveat=diffrax.SaveAt(ts=jnp.array(problem.times)),
                stepsize_controller=controller,
                adjoint=diffrax.ForwardMode() if forward else diffrax.RecursiveCheckpointAdjoint(128),
                max_steps=MAX_STEPS,
                throw=False,
            ).ys.T

        log_posterior = problem.log_posterior(solve, jnp)

        def potential(z):
            return -log_posterior(z)

        initialise, step = hmc(potential, algo="NUTS")
        self.warm_up_steps = NUTS_WARM_UP[problem.name]

        def start(z, covariance, key):
            return initialise(z, self.warm_up_steps, inverse_mass_matrix=covariance, dense_mass=True,
                              target_accept_prob=NUTS_ACCEPTANCE[problem.name],
                              forward_mode_differentiation=forward, rng_key=key)  # fmt: skip

        # Ahead of time, so that no compilation falls in the timed part.
        z, self.key = np.zeros(len(problem.parameters)), jax.random.key(seed)
        self.potential = jax.jit(potential).lower(z).compile()
        gradient = (jax.jacfwd if forward else jax.grad)(lambda z: (potential(z),) * 2, has_aux=True)
        self.gradient = jax.jit(gradient).lower(z).compile()
        self.start = jax.jit(start).lower(z, np.eye(len(z)), self.key).compile()
        self.step = jax.jit(step).lower(self.start(z, np.eye(len(z)), self.key)).compile()

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return -np.array([self.potential(z) for z in points])

    def optimise(self, start: np.ndarray) -> np.ndarray:
        return minimize(lambda z: self.gradient(z)[::-1], start, jac=True, method="BFGS", tol=0.01).x

    def warm_up(self, mode: np.ndarray, covariance: np.ndarray) -> None:
        self.state = self.start(mode, covariance, self.key)
        for _ in range(self.warm_up_steps):
            self.state = jax.block_until_ready(self.step(self.state))

    def sample(self, seconds: float) -> np.ndarray:
        draws, end = [], time.process_time() + seconds
        while time.process_time() < end:
            self.state = self.step(self.state)
            draws.append(np.array(self.state.z))
        return np.array(draws)
