"""Read a PEtab problem's files, and put the model and the experiment together."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from petab.v1.yaml import load_yaml
from petab.versions import get_major_version
from symengine import Basic, Integer, Rational, RealDouble

from ridgewalk.errors import StudyError
from ridgewalk.petab.courses import Courses
from ridgewalk.petab.measurements import arrange_measurements, check_measurements, observed_ids
from ridgewalk.petab.sbml import read_sbml
from ridgewalk.petab.tables import Tables
from ridgewalk.petab.version1 import read_version1
from ridgewalk.petab.version2 import read_version2
from ridgewalk.problem import Experiment, Model, State
from ridgewalk.study import limits
from ridgewalk.study.equations import DIMENSIONS
from ridgewalk.study.faults import Fault, check_file, key_path, quote
from ridgewalk.study.switches import resolve_switches
from ridgewalk.study.symbolic import parts


def read_petab(path: Path) -> tuple[Model, Experiment, dict[str, float], list[Path]]:
    """Also the nominal values of the estimated parameters that have one, and the files read."""
    check_file(path, limits.YAML_BYTES)
    try:
        tables, files = _read_tables(path)
        nominal = _nominal(tables)
        return *_assemble(tables), nominal, files
    except Fault as fault:
        raise Fault(f"{path}: {key_path(fault.place)}{': ' * bool(fault.place)}{fault}") from None
    except RecursionError:
        raise Fault(f"{path}: a formula is nested too deeply, or a function calls itself") from None


def _read_tables(path: Path) -> tuple[Tables, list[Path]]:
    try:
        content = load_yaml(path)
        _check_support(content)
        files = [path.parent / name for name in _file_names(content)]
        for file in files:
            check_file(file, limits.TABLE_BYTES)
        return (read_version1 if get_major_version(content) == 1 else read_version2)(path), [path, *files]
    except StudyError:
        raise
    except Exception as error:  # the library raises many kinds, its own dependencies' among them
        cause = " ".join(str(getattr(error, "message", error)).split())[:500]
        raise Fault(f"it cannot be read as PEtab ({type(error).__name__}: {cause})") from error


def _check_support(content: dict[str, Any]) -> None:
    for name, extension in (content.get("extensions") or {}).items():
        if extension.get("required", True):
            raise Fault(f"the PEtab extension {quote(name)} is not supported")
    for model in (content.get("model_files") or {}).values():
        if model["language"] != "sbml":
            raise Fault(f"the model language {quote(model['language'])} is not supported; export it as SBML")
    if len(content.get("problems", [])) > 1:
        raise Fault("several problems in one file are not supported")


def _file_names(content: Any, listed: bool = False) -> Iterator[str]:
    if isinstance(content, dict):
        for key, inner in content.items():
            yield from _file_names(inner, str(key).endswith(("_file", "_files")) or key == "location")
    elif isinstance(content, list):
        for inner in content:
            yield from _file_names(inner, listed)
    elif listed and content:
        if "://" in content:
            raise Fault(f"{quote(content)} is an address, and only local files are read; download it")
        yield content


def _nominal(tables: Tables) -> dict[str, float]:
    if not 0 < len(tables.estimated) <= limits.ESTIMATED:
        raise Fault(
            f"{len(tables.estimated)} parameters are estimated, and from 1 to {limits.ESTIMATED} must be"
        )
    for parameter in tables.estimated:
        if parameter.name in DIMENSIONS:
            raise Fault(
                f"the id {quote(parameter.name)} is a dimension of the posterior; rename the parameter"
            )
        if parameter.scale == "log" and tables.nominal[parameter.name] <= 0:
            raise Fault(
                f"{quote(parameter.name)} has a logarithmic scale, so its nominalValue must be above 0"
            )
    return {
        p.name: tables.nominal[p.name] for p in tables.estimated if not math.isnan(tables.nominal[p.name])
    }


def _assemble(tables: Tables) -> tuple[Model, Experiment]:
    check_measurements(tables)
    system = read_sbml(tables.document)
    if len(system.rates) > limits.STATES:
        raise Fault(f"the model has {len(system.rates)} states; the limit is {limits.STATES}")
    courses = Courses(system, tables, observed_ids(tables))
    measured, general = arrange_measurements(tables, courses), courses.general
    states = tuple(
        State(
            str(state),
            courses.state_symbol(state),
            courses.initial[state],
            general(system.rates.get(state, Integer(0))),
        )
        for state in courses.states
    )
    events = tuple(
        replace(
            event,
            trigger=general(event.trigger),
            change=tuple((general(s), general(v)) for s, v in event.change),
        )
        for event in system.events
    )
    model = Model(
        tuple(sorted(tables.estimated, key=lambda parameter: parameter.name)),
        states,
        tuple(measured.observables),
        covariates=tuple(measured.covariates),
        settings=courses.settings,
        placeholders=tuple(measured.placeholders),
        events=events,
    )
    conditions = tuple(map(courses.condition, courses.stages))
    formulas = [(state.name, formula) for state in states for formula in (state.initial, state.rate)]
    formulas += [(o.name, formula) for o in model.observables for formula in (o.formula, o.sd)]
    formulas += [(event.name, value) for event in events for _, value in event.change]
    formulas += [
        (str(s), v) for c in conditions for p in c.all_periods for s, v in (*p.settings.items(), *p.change)
    ]
    for name, formula in formulas:
        _check_real(name, formula)
    experiment = Experiment(measured.rows, conditions=conditions, overrides=tuple(measured.overrides))
    return resolve_switches(model, experiment, tracked=True)


def _check_real(name: str, formula: Basic) -> None:
    if any(part.is_Number and not isinstance(part, Rational | RealDouble) for part in parts(formula)):
        raise Fault(
            f"a formula for {quote(name)} has no real value; look for a division by a constant that is 0"
        )
