"""Read PEtab 2."""

import math
from pathlib import Path
from typing import Any

import pandas as pd
import petab.v2
from symengine import Symbol

from ridgewalk.petab.formulas import as_number, from_sympy
from ridgewalk.petab.tables import Course, Readout, Tables, check_unique, estimated_parameter
from ridgewalk.problem import Parameter
from ridgewalk.study.faults import Fault, quote, suggest

NO_EXPERIMENT = "(default)"


def read_version2(path: Path) -> Tables:
    problem = petab.v2.Problem.from_yaml(path)
    if len(problem.models) != 1:
        raise Fault(f"a problem with {len(problem.models)} models is not supported; it needs exactly one")
    for what in ("parameter", "condition", "experiment", "observable"):
        check_unique([each.id for each in getattr(problem, f"{what}s")], what)
    conditions = {condition.id: condition.changes for condition in problem.conditions}
    courses = {experiment.id: _course(experiment, conditions) for experiment in problem.experiments}
    measurements = pd.DataFrame(
        [
            (
                row.experiment_id or NO_EXPERIMENT,
                row.observable_id,
                row.time,
                row.measurement,
                (_formulas(row.observable_parameters), _formulas(row.noise_parameters)),
            )
            for row in problem.measurements
        ],
        columns=["course", "readout", "time", "value", "overrides"],
    )
    return Tables(
        version=2,
        document=problem.model.sbml_document,
        estimated=[_parameter(parameter) for parameter in problem.parameters if parameter.estimate],
        nominal={p.id: math.nan if p.nominal_value is None else p.nominal_value for p in problem.parameters},
        courses=courses | {NO_EXPERIMENT: [(0.0, {})]},
        readouts={observable.id: _readout(observable) for observable in problem.observables},
        measurements=measurements,
        aliases={Symbol(each.petab_id): Symbol(each.model_id) for each in problem.mappings if each.model_id},
    )


def _formulas(expressions: list[Any]) -> tuple[Any, ...]:
    return tuple(as_number(from_sympy(expression)) for expression in expressions)


def _course(experiment: Any, conditions: dict[str, list[Any]]) -> Course:
    changes: dict[float, list[Any]] = {}
    for period in experiment.periods:
        changes.setdefault(period.time, [])
        for name in period.condition_ids:
            if name not in conditions:
                raise Fault(
                    f"unknown condition {quote(name)} in {experiment.id}; {suggest(name, conditions)}"
                )
            changes[period.time] += conditions[name]
    course: Course = []
    for time, together in sorted(changes.items()):
        targets = [change.target_id for change in together]
        check_unique(targets, f"target, at time {time:g} of {experiment.id},")
        values = _formulas([change.target_value for change in together])
        course.append((time, dict(zip(map(Symbol, targets), values, strict=True))))
    return course if course and course[-1][0] > -math.inf else [*course, (0.0, {})]


def _parameter(parameter: Any) -> Parameter:
    bounds = [math.nan if bound is None else float(bound) for bound in (parameter.lb, parameter.ub)]
    if parameter.prior_distribution is None:
        return estimated_parameter(parameter.id, "uniform", bounds, bounds[0], bounds[1])
    arguments = [float(argument) for argument in parameter.prior_parameters]
    return estimated_parameter(
        parameter.id, str(parameter.prior_distribution), arguments, bounds[0], bounds[1]
    )


def _readout(observable: Any) -> Readout:
    transform: Any
    transform, _, noise = str(observable.noise_distribution).rpartition("-")
    formula, spread = _formulas([observable.formula, observable.noise_formula])
    placeholders = _formulas(observable.observable_placeholders), _formulas(observable.noise_placeholders)
    return Readout(
        formula, spread, transform or "none", "laplace" if noise == "laplace" else "normal", placeholders
    )
