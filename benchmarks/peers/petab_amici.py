"""AMICI on one PEtab problem, in its own environment: compile it, or time it at a given accuracy.

    petab_amici.py PROBLEM.yaml FOLDER             compiles into FOLDER
    petab_amici.py PROBLEM.yaml FOLDER GOAL.json   prints the settings, their seconds and their error

Each trial is kept in FOLDER, so a second search only times its finalists.
"""

import json
import logging
import os
import sys
from pathlib import Path

import amici.sim.sundials as sundials
import numpy as np
import petab.v1 as petab
from amici.importers.petab.v1 import import_petab_problem
from amici.sim.sundials.petab.v1 import create_parameterized_edatas
from amici.sim.sundials.petab.v1._parameter_mapping import create_parameter_mapping
from petab_accuracy import Result, error_of, least_seconds

# Tolerances are in decimal digits: those of rtol, and how many more atol and the sensitivities' get.
LOOSEST, TIGHTEST, STRIDE = 3, 13, 0.5
FINALISTS = 3
LEAST_ERROR = 1e-6  # that is asked of it, as the reference has an error of its own
START = {
    "digits": 7.0,
    "atol": 0,
    "sensitivity": 0,
    "corrector": "simultaneous",
    "linear": "KLU",
    "method": "BDF",
    "steady": "integrationOnly",
}
ALTERNATIVES = {
    "steady": ["integrateIfNewtonFails", "newtonOnly"],
    "atol": [-2, -4, 2],
    "sensitivity": [-2, -4, -6],
    "corrector": ["staggered"],
    "linear": ["dense"],
    "method": ["adams", "fixedpoint"],
}


def load(path: Path, folder: Path) -> tuple[petab.Problem, sundials.Model]:
    problem = petab.Problem.from_yaml(path)
    if petab.measurement_table_has_timepoint_specific_mappings(
        problem.measurement_df, allow_scalar_numeric_noise_parameters=True
    ):
        petab.flatten_timepoint_specific_output_overrides(problem)
    os.environ["AMICI_CXXFLAGS"] = "-march=native"  # on top of its release build's -O3
    return problem, import_petab_problem(problem, folder / "model", model_name=path.stem, verbose=False)


class Peer:
    def __init__(self, path: Path, folder: Path) -> None:
        problem, self.model = load(path, folder)
        mapping = create_parameter_mapping(
            petab_problem=problem,
            simulation_conditions=problem.get_simulation_conditions_from_measurement_df(),
            scaled_parameters=True,
            amici_model=self.model,
            fill_fixed_parameters=True,
        )
        nominal = dict(zip(problem.x_ids, problem.x_nominal_scaled, strict=True))
        self.data = create_parameterized_edatas(
            self.model, problem, nominal, True, mapping, warn_unused=False
        )
        self.names = [
            [each.map_sim_var[name] for name in self.model.get_free_parameter_ids()] for each in mapping
        ]
        self.per_unit = dict.fromkeys(problem.x_free_ids, 1.0)
        for name in problem.x_free_ids:
            self.per_unit[name] /= np.log(10) if problem.parameter_df.parameterScale[name] == "log10" else 1
        self.settles = any(each.fixed_parameters_pre_equilibration for each in self.data)

        # A condition keeps only the sensitivities that tell on its measurements.
        for data, names, result in zip(self.data, self.names, self.simulate(START), strict=True):
            telling = (np.diag(result["FIM"]) != 0) | (result["sllh"] != 0)
            kept = [
                p for p, tells in zip(data.plist, telling, strict=True) if tells and names[p] in self.per_unit
            ]
            data.plist = kept or data.plist[:1]

    def simulate(self, settings: dict, max_steps: int = 100_000) -> list[sundials.ReturnDataView]:
        solver, digits = self.model.create_solver(), settings["digits"]
        solver.set_sensitivity_order(sundials.SensitivityOrder.first)
        solver.set_sensitivity_method(sundials.SensitivityMethod.forward)
        solver.set_return_data_reporting_mode(sundials.RDataReporting.likelihood)  # with gradient and FIM
        solver.set_max_steps(max_steps)
        solver.set_relative_tolerance(10**-digits)
        solver.set_absolute_tolerance(10 ** -(digits + settings["atol"]))
        solver.set_relative_tolerance_fsa(10 ** -(digits + settings["sensitivity"]))
        solver.set_absolute_tolerance_fsa(10 ** -(digits + settings["sensitivity"] + settings["atol"]))
        solver.set_internal_sensitivity_method(sundials.InternalSensitivityMethod[settings["corrector"]])
        solver.set_linear_solver(sundials.LinearSolver[settings["linear"]])
        if settings["method"] != "BDF":
            solver.set_linear_multistep_method(sundials.LinearMultistepMethod.adams)
            solver.set_stability_limit_flag(False)
        if settings["method"] == "fixedpoint":
            solver.set_non_linear_solver_iteration(sundials.NonlinearSolverIteration.fixedpoint)
        solver.set_newton_max_steps(0 if settings["steady"] == "integrationOnly" else 40)
        self.model.set_steady_state_computation_mode(sundials.SteadyStateComputationMode[settings["steady"]])
        self.model.set_steady_state_sensitivity_mode(sundials.SteadyStateSensitivityMode[settings["steady"]])
        solver.set_max_time(settings.get("patience", 0))
        return sundials.run_simulations(self.model, solver, self.data)

    def evaluate(self, settings: dict) -> tuple[Result | None, float]:
        """With the seconds on AMICI's own clock, which leaves out Python and the copying of the model."""
        results = self.simulate(settings)
        if any(result["status"] != sundials.AMICI_SUCCESS for result in results):
            return None, np.inf
        score = dict.fromkeys(self.per_unit, 0.0)
        for data, names, result in zip(self.data, self.names, results, strict=True):
            assert result["FIM"].any() or not result["sllh"].any()
            for place, slope in zip(data.plist, result["sllh"], strict=True):
                if names[place] in score:
                    score[names[place]] += slope * self.per_unit[names[place]]
        likelihood = sum(result["llh"] for result in results)
        return Result(likelihood, score), sum(result["cpu_time_total"] for result in results) / 1000

    def seconds(self, settings: dict, budget: float = 0.5) -> float:
        return least_seconds(lambda: self.evaluate(settings)[1], budget)


class Search:
    """One option at a time, each at the loosest tolerance that reaches the goal."""

    def __init__(self, peer: Peer, goal: dict, record: Path) -> None:
        self.peer, self.goal, self.record = peer, goal, record
        self.trials = json.loads(record.read_text()) if record.exists() else {}
        self.reference, self.allowed = Result(*goal["reference"]), max(goal["error"], LEAST_ERROR)

    def trial(self, settings: dict, patience: float = 0) -> tuple[Result | None, float]:
        key = json.dumps(settings)
        if key not in self.trials:
            result, seconds = self.peer.evaluate(settings | {"patience": patience})
            if seconds < 0.05:
                seconds = self.peer.seconds(settings, budget=0.05)
            self.trials[key] = result, seconds
            self.record.write_text(json.dumps(self.trials))
        result, seconds = self.trials[key]
        return result and Result(*result), seconds

    def error(self, result: Result | None) -> float:
        return error_of(result, self.reference, self.goal["widths"]) if result else np.inf

    def loosest(self, settings: dict, to_beat: float) -> tuple[float, dict]:
        """Tighten until the goal is met or the settings are too slow to win. If it is met at once, loosen."""
        found, tightened = (np.inf, settings), False
        while LOOSEST <= settings["digits"] <= TIGHTEST:
            result, seconds = self.trial(settings, patience=min(3 * to_beat, 60))
            if self.error(result) <= self.allowed:
                found = seconds, settings
                if tightened or seconds > 2 * to_beat:
                    break
                settings = settings | {"digits": settings["digits"] - STRIDE}
            elif found[0] < np.inf or seconds > to_beat:
                break
            else:
                settings, tightened = settings | {"digits": settings["digits"] + STRIDE}, True
        return found

    def finalists(self) -> list[dict]:
        """The fastest few that reach the goal, as a single timing can rank them wrongly."""
        fastest, best = self.loosest(START, np.inf)
        for option, values in ALTERNATIVES.items():
            for value in values if option != "steady" or self.peer.settles else ():
                seconds, settings = self.loosest(best | {option: value}, fastest)
                if seconds < fastest:
                    fastest, best = seconds, settings
        tried = sorted(map(json.loads, self.trials), key=lambda settings: self.trial(settings)[1])
        return [each for each in tried if self.error(self.trial(each)[0]) <= self.allowed][:FINALISTS]


def main() -> None:
    path, folder, *goals = map(Path, sys.argv[1:])
    logging.disable(logging.ERROR)  # failed solves are routine in the search
    if not goals:
        load(path, folder)
        return
    peer, goal = Peer(path, folder), json.loads(goals[0].read_text())
    search = Search(peer, goal, folder / "trials.json")
    timings = [(peer.seconds(each), each) for each in search.finalists()]
    if not timings:
        sys.exit(f"AMICI does not reach an error of {search.allowed:.0e} on {path.stem}")
    seconds, best = min(timings, key=lambda timing: timing[0])
    report = {
        "settings": best,
        "seconds": seconds,
        "error": search.error(search.trial(best)[0]),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
