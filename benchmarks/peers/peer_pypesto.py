"""pyPESTO's adaptive Metropolis after Fides, on AMICI."""

import logging
import re
import time
from pathlib import Path

import amici
import amici.sim.sundials as sundials
import numpy as np
import pypesto
from amici.importers.antimony import antimony2amici
from amici.importers.utils import MeasurementChannel
from problems import MAX_STEPS, METROPOLIS_WARM_UP, Problem
from pypesto.optimize import FidesOptimizer, minimize
from pypesto.sample import AdaptiveMetropolisSampler

RTOL = {"jakstat": 1e-5, "lynx_hare": 1e-6, "fitzhugh_nagumo": 1e-7}
# At the default, 0.51, the proposal follows the chain's last few hundred steps, which shortens the tails.
ADAPTATION = {"decay_constant": 0.9, "threshold_sample": 100}
BOUND = 15  # pyPESTO needs bounds on z; these leave out no posterior mass


def compile_model(problem: Problem, folder: Path) -> None:
    def own(expression: str) -> str:
        """Every name gets a suffix, since Antimony and AMICI reserve some, such as `gamma`."""
        return re.sub(r"\b[A-Za-z]\w*", r"\g<0>_", expression)

    lines = [f"{name}_ = 1" for name in problem.parameters]
    # AMICI turns each condition into an event, and so stops at each knot.
    lines += [f"{name}_ := piecewise({problem.input(name, '{}, {}, ')})" for name in problem.inputs]
    for name, initial, rate in zip(problem.states, problem.initials, problem.rates, strict=True):
        lines += [f"species {name}_ = {own(initial)}", f"{name}_' = {own(rate)}"]
    noise = "log-normal" if problem.log_transform else "normal"
    channels = [
        MeasurementChannel(
            f"observable{index}", formula=own(formula), sigma=own(sd), noise_distribution=noise
        )
        for index, (formula, sd) in enumerate(zip(problem.formulas, problem.sds, strict=True))
    ]
    antimony2amici("\n".join(lines), model_name=problem.name, output_dir=folder, observation_model=channels,
                   compute_conservation_laws=False)  # fmt: skip


class Peer:
    def __init__(self, problem: Problem, folder: Path, seed: int) -> None:
        np.random.seed(seed)  # noqa: NPY002 (pyPESTO draws from the global generator)
        if not (folder / "model").exists():
            compile_model(problem, folder / "model")
        logging.disable(logging.ERROR)  # failed solves are routine in the search
        self.model = amici.import_model_module(problem.name, folder / "model").get_model()
        assert list(self.model.get_free_parameter_ids()) == [f"{name}_" for name in problem.parameters]
        self.model.set_parameter_scale(sundials.ParameterScaling.ln)
        self.model.set_timepoints(problem.times)
        self.data = sundials.ExpData(self.model.get())
        self.data.set_measurements(np.ravel(problem.observed))
        self.solver, self.gradient_solver = (self.create_solver(RTOL[problem.name]) for _ in range(2))
        self.gradient_solver.set_sensitivity_order(sundials.SensitivityOrder.first)
        self.prior = problem.parameter_function([problem.log_prior])
        # AMICI's likelihood has the constants that the other peers leave out.
        self.constant = np.size(problem.observed) * np.log(2 * np.pi) / 2
        self.constant += np.log(problem.observed).sum() if problem.log_transform else 0
        self.bounds = np.outer([-BOUND, BOUND], np.ones(len(problem.parameters)))

    def create_solver(self, rtol: float) -> sundials.Solver:
        solver = self.model.create_solver()
        solver.set_relative_tolerance(rtol)
        solver.set_absolute_tolerance(rtol / 100)
        solver.set_max_steps(MAX_STEPS)
        solver.set_linear_multistep_method(sundials.LinearMultistepMethod.adams)
        solver.set_linear_solver(sundials.LinearSolver.dense)
        solver.set_stability_limit_flag(False)  # for BDF alone
        solver.set_return_data_reporting_mode(sundials.RDataReporting.likelihood)
        return solver

    def simulate(self, z: np.ndarray, solver: sundials.Solver) -> tuple[float, sundials.ReturnDataView]:
        """The negative log posterior, and AMICI's results."""
        self.model.set_free_parameters(z)
        result = sundials.run_simulation(self.model, solver, self.data)
        value = -(result["llh"] + self.constant + self.prior(np.exp(z))[0])
        return value if np.isfinite(value) else np.inf, result

    def value_and_gradient(self, z: np.ndarray) -> tuple[float, np.ndarray]:
        value, result = self.simulate(z, self.gradient_solver)
        prior_gradient = self.prior(np.exp(z[:, None] + 1e-20j * np.eye(len(z))))[0].imag / 1e-20
        return value, -result["sllh"] - prior_gradient

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return -np.array([self.simulate(z, self.solver)[0] for z in points])

    def optimise(self, start: np.ndarray) -> np.ndarray:
        objective = pypesto.Objective(self.value_and_gradient, grad=True)
        problem = pypesto.Problem(objective, *self.bounds, x_guesses=[start])
        optimiser = FidesOptimizer(options={"fatol": 1e-3, "maxiter": 200}, verbose=logging.ERROR)
        mode = minimize(problem, optimiser, n_starts=1, progress_bar=False).optimize_result.x[0]
        return start if mode is None else mode

    def warm_up(self, mode: np.ndarray, covariance: np.ndarray) -> None:
        # A plain Objective, because AmiciObjective's bookkeeping costs more than one of these solves.
        problem = pypesto.Problem(pypesto.Objective(lambda z: self.simulate(z, self.solver)[0]), *self.bounds)
        options = {"cov0": covariance * 2.38**2 / len(mode), "show_progress": False, **ADAPTATION}
        self.chain = AdaptiveMetropolisSampler(options)
        self.chain.initialize(problem, mode)
        self.chain.sample(METROPOLIS_WARM_UP)

    def sample(self, seconds: float) -> np.ndarray:
        end = time.process_time() + seconds
        while time.process_time() < end:
            self.chain.sample(200)
        return np.array(self.chain.trace_x[METROPOLIS_WARM_UP + 1 :])
