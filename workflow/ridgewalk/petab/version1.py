"""Read PEtab 1 as it stands. The library's upgrade to version 2 would change the priors."""

import math
import re
from pathlib import Path
from typing import Any

import pandas as pd
import petab.v1
from symengine import Basic, Symbol

from ridgewalk.petab.formulas import from_text
from ridgewalk.petab.tables import Course, Readout, Tables, check_unique, estimated_parameter
from ridgewalk.problem import Parameter
from ridgewalk.study.faults import Fault, quote, suggest

BASES = {"lin": None, "log": math.e, "log10": 10}
PRIORS = {
    "uniform": "uniform",
    "normal": "normal",
    "laplace": "laplace",
    "logNormal": "log-normal",
    "logLaplace": "log-laplace",
}
PRIORS |= {f"parameterScale{kind.title()}": kind for kind in ("uniform", "normal", "laplace")}


def read_version1(path: Path) -> Tables:
    problem = petab.v1.Problem.from_yaml(path)
    frames = {
        "parameter": problem.parameter_df,
        "condition": problem.condition_df,
        "observable": problem.observable_df,
    }
    for what, part in (frames | {"measurement": problem.measurement_df, "SBML": problem.model}).items():
        if part is None:
            raise Fault(f"the problem has no {what} file")
    for what, frame in frames.items():
        check_unique(frame.index, what)
    parameters, conditions, observables = (
        {str(name): _filled(row) for name, row in frame.to_dict("index").items()} for frame in frames.values()
    )

    rows = problem.measurement_df
    pairs = list(
        zip(_texts(rows, "preequilibrationConditionId"), _texts(rows, "simulationConditionId"), strict=True)
    )
    courses: dict[str, Course] = {}
    for resting, name in set(pairs):
        steps = [(-math.inf, resting), (0.0, name)] if resting else [(0.0, name)]
        courses[_label(resting, name)] = [(time, _settings(conditions, each)) for time, each in steps]
    overrides = zip(_texts(rows, "observableParameters"), _texts(rows, "noiseParameters"), strict=True)
    measurements = pd.DataFrame(
        {
            "course": [_label(*pair) for pair in pairs],
            "readout": _texts(rows, "observableId"),
            "time": rows["time"].to_numpy(float),
            "value": rows["measurement"].to_numpy(float),
            "overrides": [tuple(map(_formulas, pair)) for pair in overrides],
        }
    )
    return Tables(
        version=1,
        document=problem.model.sbml_document,
        estimated=[_parameter(name, row) for name, row in parameters.items() if _is_estimated(name, row)],
        nominal={name: float(row.get("nominalValue", math.nan)) for name, row in parameters.items()},
        courses=courses,
        readouts={name: _readout(name, row) for name, row in observables.items()},
        measurements=measurements,
        aliases={},
    )


def _filled(row: dict[str, Any]) -> dict[str, Any]:
    stripped = {key.strip(): cell.strip() if isinstance(cell, str) else cell for key, cell in row.items()}
    return {key: cell for key, cell in stripped.items() if not pd.isna(cell) and cell != ""}


def _texts(rows: pd.DataFrame, column: str) -> list[str]:
    return ["" if pd.isna(cell) else str(cell).strip() for cell in rows.get(column, [""] * len(rows))]


def _formulas(text: str) -> tuple[Basic, ...]:
    return tuple(map(from_text, text.split(";"))) if text else ()


def _label(resting: str, name: str) -> str:
    return f"{name} after {resting}" if resting else name


def _settings(conditions: dict[str, dict[str, Any]], name: str) -> dict[Symbol, Basic]:
    if name not in conditions:
        raise Fault(f"a measurement names the unknown condition {quote(name)}; {suggest(name, conditions)}")
    cells = {target: str(cell) for target, cell in conditions[name].items() if target != "conditionName"}
    return {Symbol(target): from_text(text) for target, text in cells.items() if text.casefold() != "nan"}


def _choice(name: str, row: dict[str, Any], column: str, default: str | None, choices: Any) -> Any:
    if (chosen := row.get(column, default)) not in choices:
        raise Fault(f"{quote(name)} has the unknown {column} {quote(chosen)}; {suggest(chosen, choices)}")
    return chosen


def _is_estimated(name: str, row: dict[str, Any]) -> bool:
    if row.get("estimate") not in (0, 1):
        raise Fault(f"the parameter {quote(name)} needs `estimate` to be 0 or 1")
    return bool(row["estimate"])


def _parameter(name: str, row: dict[str, Any]) -> Parameter:
    base = BASES[_choice(name, row, "parameterScale", None, BASES)]
    given = _choice(name, row, "objectivePriorType", "parameterScaleUniform", PRIORS)
    lower, upper = (float(row.get(column, math.nan)) for column in ("lowerBound", "upperBound"))
    kind, arguments = (
        PRIORS[given],
        [float(x) for x in str(row.get("objectivePriorParameters", "")).split(";") if x],
    )
    if base and given.startswith("parameterScale"):
        kind, arguments = (
            f"log-{kind}",
            [base**x if kind == "uniform" else x * math.log(base) for x in arguments],
        )
    if kind.endswith("uniform") and not arguments:
        arguments = [lower, upper]
    return estimated_parameter(name, kind, arguments, lower, upper, "log" if base else "linear")


def _readout(name: str, row: dict[str, Any]) -> Readout:
    for column in {"observableFormula", "noiseFormula"} - row.keys():
        raise Fault(f"the observable {quote(name)} has no {column}")
    formula, spread = from_text(str(row["observableFormula"])), from_text(str(row["noiseFormula"]))

    def placeholders(prefix: str) -> list[Symbol]:
        pattern = re.compile(rf"{prefix}Parameter([1-9]\d{{0,2}})_{re.escape(name)}")
        found = (pattern.fullmatch(str(symbol)) for symbol in formula.free_symbols | spread.free_symbols)
        count = max((int(each[1]) for each in found if each), default=0)
        return [Symbol(f"{prefix}Parameter{index + 1}_{name}") for index in range(count)]

    transform = _choice(name, row, "observableTransformation", "lin", BASES).replace("lin", "none")
    noise = _choice(name, row, "noiseDistribution", "normal", ("normal", "laplace"))
    return Readout(formula, spread, transform, noise, (placeholders("observable"), placeholders("noise")))
