"""The model's output at any times: states, observables and noise, with their sensitivities."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from llvmlite import ir

from ridgewalk.compile.emit import emit_function
from ridgewalk.compile.kernel import call, kernel
from ridgewalk.compile.layout import FIRST, Layout
from ridgewalk.compile.machine import MachineCode
from ridgewalk.errors import SolveError
from ridgewalk.posterior.blocks import records_of
from ridgewalk.posterior.terms import Record, observation_program
from ridgewalk.problem import Model, Problem
from ridgewalk.settings import SolverOptions
from ridgewalk.solve.build import compile_equations, explain_failure
from ridgewalk.solve.solver import solve


@dataclass(frozen=True)
class Prediction:
    """Sensitivities are to the declared coordinates, on the last axis."""

    times: np.ndarray
    states: np.ndarray  # on axes time, state
    state_sensitivity: np.ndarray
    formula: np.ndarray  # this and the rest have an entry for each row asked for
    mean: np.ndarray  # the transformed formula
    sd: np.ndarray
    sensitivity: np.ndarray  # of the mean
    sd_sensitivity: np.ndarray


class Predictor:
    def __init__(self, problem: Problem, options: SolverOptions, rows: pd.DataFrame) -> None:
        """`rows` are like the measurements, without `value` and `group`."""
        self._name, self._model = problem.name, problem.model
        self._layout = Layout(len(problem.model.parameters), order=1)
        self._equations = compile_equations(problem.model, self._layout)
        self._code = _compile_observables(problem.model, self._layout)
        self._times, self._time_index = np.unique(rows["time"].to_numpy(float), return_inverse=True)
        self._solver = self._equations.solver(problem.experiment, self._times, options)
        self._records = records_of(problem, rows, np.zeros(len(rows)))
        addresses = [self._code.address(f"observe{index}") for index in range(len(problem.model.observables))]
        self._functions = np.array(addresses, dtype=np.int64)[rows["observable"].to_numpy()]

    def at(self, natural: np.ndarray) -> Prediction:
        size, solver = len(natural), self._solver
        slopes = slice(FIRST, FIRST + size)
        parameters = self._layout.zeros(size)
        parameters[:, 0] = natural
        parameters[:, slopes] = np.diag(
            np.where([p.scale == "log" for p in self._model.parameters], natural, 1)
        )
        solve(solver, parameters, np.zeros(1), 1)
        if cause := explain_failure(solver):
            raise SolveError(f"{self._name}: the model cannot be solved at the values given: {cause}.")
        jets, states = self._layout.zeros(len(self._records), 3), solver.trajectory.copy()
        _observe(self._functions, states, self._time_index, parameters, self._records, jets)
        formula, mean, sd = jets[:, :, 0].T
        return Prediction(
            self._times,
            states[..., 0],
            states[..., slopes],
            formula,
            mean,
            sd,
            jets[:, 1, slopes],
            jets[:, 2, slopes],
        )


@kernel
def _observe(
    functions: np.ndarray,
    states: np.ndarray,
    time_index: np.ndarray,
    parameters: np.ndarray,
    records: np.ndarray,
    jets: np.ndarray,
) -> None:
    for row in range(len(functions)):
        call(functions[row], (states[time_index[row]], parameters, records[row], jets[row]))


@lru_cache(maxsize=8)
def _compile_observables(model: Model, layout: Layout) -> MachineCode:
    module, record = ir.Module(), Record(model)
    for index, observable in enumerate(model.observables):
        program, arguments = observation_program(model, [record])
        outputs = [record.formula(observable), record.mean(observable), record.sd(observable)]
        emit_function(module, f"observe{index}", layout, layout.order, program, arguments, outputs)
    return MachineCode(module)
