"""Read a PEtab problem's files, and put the model and the experiment together."""

import math
from dataclasses import replace
from pathlib import Path

from symengine import Basic, Integer, Piecewise

from ridgewalk.petab.courses import Courses
from ridgewalk.petab.effects import check_effects
from ridgewalk.petab.files import read_files
from ridgewalk.petab.lint import lint
from ridgewalk.petab.measurements import arrange_measurements, check_measurements, observed_ids
from ridgewalk.petab.operations import INFINITY
from ridgewalk.petab.sbml import System, read_sbml
from ridgewalk.petab.tables import Tables
from ridgewalk.petab.version1 import read_version1
from ridgewalk.petab.version2 import apply_mapping, read_version2
from ridgewalk.problem import Experiment, Model, State
from ridgewalk.study import limits
from ridgewalk.study.equations import DIMENSIONS
from ridgewalk.study.faults import Fault, key_path, quote
from ridgewalk.study.switches import resolve_switches
from ridgewalk.study.symbolic import parts

# A nominal value of 0 has no logarithm. This stands for it, and its cube and reciprocal are still in range.
NEARLY_ZERO = 1e-100


def read_petab(path: Path) -> tuple[Model, Experiment, dict[str, float], list[Path]]:
    """Also the nominal values of the estimated parameters that have one, and the files read."""
    try:
        files = read_files(path)
        if files.version == 2:
            files = apply_mapping(files)
        tables = (read_version1 if files.version == 1 else read_version2)(files)
        nominal, system = _nominal(tables), read_sbml(files.document)
        # These say more than the linter would about the same mistakes, so they come first.
        check_measurements(tables)
        check_effects(files, tables, system)
        courses = Courses(system, tables, observed_ids(tables))
        lint(files)
        return *_assemble(tables, system, courses), nominal, files.paths
    except Fault as fault:
        raise Fault(f"{path}: {key_path(fault.place)}{': ' * bool(fault.place)}{fault}") from None
    except RecursionError:
        raise Fault(f"{path}: a formula is nested too deeply, or a function calls itself") from None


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
        if parameter.scale == "log" and tables.nominal[parameter.name] < 0:
            raise Fault(
                f"{quote(parameter.name)} has a logarithmic scale, so its nominalValue must not be below 0"
            )
    values = {p: tables.nominal[p.name] for p in tables.estimated if not math.isnan(tables.nominal[p.name])}
    return {p.name: value or NEARLY_ZERO * (p.scale == "log") for p, value in values.items()}


def _assemble(tables: Tables, system: System, courses: Courses) -> tuple[Model, Experiment]:
    if len(system.rates) > limits.STATES:
        raise Fault(f"the model has {len(system.rates)} states; the limit is {limits.STATES}")
    measured, dynamic = arrange_measurements(tables, courses), courses.dynamic
    states = tuple(
        State(
            str(state),
            courses.state_symbol(state),
            courses.initial[state],
            dynamic(system.rates.get(state, Integer(0))),
        )
        for state in courses.states
    )
    events = tuple(
        replace(
            event,
            trigger=dynamic(event.trigger),
            change=tuple((dynamic(s), dynamic(v)) for s, v in event.change),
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
    values = [pair for c in conditions for p in c.all_periods for pair in (*p.settings.items(), *p.change)]
    values += [pair for override in measured.overrides for pair in override.items()]
    # A condition may set a constant to infinity, such as the time at which something ends.
    formulas += [(str(symbol), value) for symbol, value in values if value not in (INFINITY, -INFINITY)]
    for name, formula in formulas:
        _check_real(name, formula)
    experiment = Experiment(measured.rows, conditions=conditions, overrides=tuple(measured.overrides))
    return resolve_switches(model, experiment, tracked=True)


def _check_real(name: str, formula: Basic) -> None:
    """A branch may hold infinity or NaN, as long as it is not taken."""
    unconditional = parts(formula, stop=lambda part: isinstance(part, Piecewise))
    if any(part.is_Number and not math.isfinite(float(part)) for part in unconditional):
        raise Fault(
            f"a formula for {quote(name)} has no real value; look for infinity, NaN, a division by a "
            "constant that is 0, or a function of a constant outside its domain"
        )
    for base in (part.args[0] for part in parts(formula) if part.is_Pow):
        if base.is_Number and float(base) < 0:
            raise Fault(
                f"a formula for {quote(name)} raises {base} to a power that varies, which is not supported"
            )
