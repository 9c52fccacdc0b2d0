"""The measurements and inputs of a study, from its tables or its times to simulate."""

from pathlib import Path

import numpy as np
import pandas as pd

from ridgewalk.problem import Experiment, Input
from ridgewalk.study import limits
from ridgewalk.study.equations import Equations, covariate_symbol
from ridgewalk.study.faults import Fault, at, quote
from ridgewalk.study.schema import Grid, SimulateSpec, StudySpec
from ridgewalk.study.sheets import read_sheet
from ridgewalk.study.tables import LONG, Table, match


def table_paths(spec: StudySpec, folder: Path) -> dict[str | None, Path]:
    """The file of each input, and under None that of the data."""
    files: dict[str | None, str] = {} if spec.data is None else {None: spec.data}
    files |= {name: entry.file for name, entry in spec.inputs.items()}
    return {name: folder / file for name, file in files.items()}


def read_experiment(equations: Equations, folder: Path) -> Experiment:
    spec = equations.spec
    paths = table_paths(spec, folder)
    tables: dict[Path, Table] = {}
    for user, path in paths.items():
        if path not in tables:
            with at(*(("data",) if user is None else ("inputs", user, "file"))):
                tables[path] = _open(path, [name for name in paths if paths[name] == path], equations)
    records = {path: table.records() for path, table in tables.items()}
    if spec.simulate:
        measurements = _to_simulate(spec.simulate, len(spec.observables))
    else:
        measurements = _measured(tables[paths[None]], *records[paths[None]], equations)
    end = measurements.time.max()
    inputs = tuple(
        _input(name, spec, tables[paths[name]], records[paths[name]][0], end) for name in spec.inputs
    )
    return Experiment(measurements, inputs)


def _open(path: Path, users: list[str | None], equations: Equations) -> Table:
    """One file may hold the data and several inputs."""
    series = [name for name in users if name is not None]
    extras = sorted(equations.covariates) if None in users else []
    if None in users:
        series = list(dict.fromkeys([*equations.spec.observables, *series]))
    sheet = read_sheet(path, ["time", *series, *LONG, *extras])
    named = [text for text in sheet.header if text]
    if None not in users and len(series) == 1 and len(named) == 2:  # `time, value` will do for one input
        sheet.header[:] = [series[0] if match(text, ["value"]) else text for text in sheet.header]
    table = Table(sheet, series, extras)
    for name in extras:
        if not table.has_extra(name):
            spare = [text for column, text in enumerate(sheet.header) if column not in table.columns.values()]
            raise equations.unknown(name, equations.covariates[name], spare)
    table.check_header(series, equations.needs_time)
    return table


def _check_count(count: int, key: str) -> None:
    if not count:
        raise Fault("the table holds no measurement; at least one is needed", (key,))
    if count > limits.MEASUREMENTS:
        raise Fault(f"{count:,} measurements pass the limit of {limits.MEASUREMENTS:,}", (key,))


def _to_simulate(simulate: SimulateSpec, observables: int) -> pd.DataFrame:
    given = simulate.times
    times = np.linspace(given.start, given.stop, given.count) if isinstance(given, Grid) else np.sort(given)
    _check_count(len(times) * observables, "simulate")
    group, observable = np.divmod(np.arange(len(times) * observables), observables)
    return pd.DataFrame(
        {"time": times[group] + 0.0, "observable": observable, "value": np.nan, "group": group}
    )


def _measured(
    table: Table, records: pd.DataFrame, extras: pd.DataFrame, equations: Equations
) -> pd.DataFrame:
    spec = equations.spec
    rows = records[records.name.isin(list(spec.observables))].reset_index(drop=True)
    _check_count(rows.value.count(), "data")
    logged = [name for name, observable in spec.observables.items() if observable.transform != "none"]
    for wrong in rows[rows.name.isin(logged) & (rows.value <= 0)].head(1).itertuples():
        raise table.sheet.error(
            wrong.line,
            wrong.column,
            f"{wrong.value:g} has no logarithm, and {quote(wrong.name)} has `transform: "
            f"{spec.observables[wrong.name].transform}`; use `transform: none`, or leave the cell empty",
        )
    index = {name: position for position, name in enumerate(spec.observables)}
    frame = pd.DataFrame(
        {"time": rows.time, "observable": rows.name.map(index).astype(int), "value": rows.value}
    )
    frame["group"] = rows.line
    for name in extras:
        cells = extras[name].loc[rows.line].to_numpy()
        users = [observable for observable, used in equations.columns.items() if name in used]
        needed = rows.name.isin(users) & rows.value.notna()
        for wrong in rows[needed & np.isnan(cells)].head(1).itertuples():
            message = f"this cell is empty, but {quote(wrong.name)} needs it; fill it in"
            raise table.sheet.error(wrong.line, table.columns[name], message)
        for observable in users:
            if spec.observables[observable].sd.strip() == name:
                for wrong in rows[needed & (rows.name == observable) & (cells <= 0)].head(1).itertuples():
                    message = f"this is the `sd` of {quote(observable)}, so it must be above 0"
                    raise table.sheet.error(wrong.line, table.columns[name], message)
        # Any finite number will do where the row's observable does not read it.
        frame[covariate_symbol(name).name] = np.where(needed, cells, 1.0)
    if table.long:
        if not spec.correlations:  # nothing then depends on which replicates are paired
            frame = frame.sort_values(list(frame.columns.drop("group")))
        frame["group"] = frame.groupby(["time", "observable"]).cumcount()
    return _in_order(frame.dropna(subset="value"))


def _in_order(frame: pd.DataFrame) -> pd.DataFrame:
    """Number the groups by their time and content, so that the order of the file's rows leaves no trace."""
    frame = frame.sort_values(["time", "group", "observable"], ignore_index=True)
    labels = frame.groupby(["time", "group"]).ngroup().to_numpy()
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    content = frame.drop(columns="group").to_numpy(dtype=float).tolist()
    keys = [content[start:stop] for start, stop in zip(starts, [*starts[1:], len(frame)], strict=True)]
    frame["group"] = np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[labels]
    return frame.sort_values(["group", "observable"], ignore_index=True)


def _input(name: str, spec: StudySpec, table: Table, records: pd.DataFrame, end: float) -> Input:
    sheet = table.sheet
    rows = records[(records.name == name) & records.value.notna()].sort_values(["time", "line"])
    rows = rows.drop_duplicates(["time", "value"])
    if rows.empty:
        raise Fault(f"{sheet.path} holds no value of {quote(name)}; add them", ("inputs", name, "file"))
    column = table.columns["time"]
    for wrong in rows[rows.time.duplicated()].head(1).itertuples():
        raise sheet.error(
            wrong.line,
            column,
            f"{quote(name)} has two values at time {wrong.time:g}; keep one, and for a jump use "
            "`interpolation: step`",
        )
    first, last = rows.iloc[0], rows.iloc[-1]
    if first.time > 0:
        message = (
            f"{quote(name)} starts at time {first.time}, but the model starts at 0; add a row for time 0"
        )
        raise sheet.error(first.line, column, message)
    if last.time < end:
        message = (
            f"{quote(name)} ends at time {last.time}, before the last observation; add a row for time {end}"
        )
        raise sheet.error(last.line, column, message)
    return Input(
        name, rows.time.to_numpy(copy=True), rows.value.to_numpy(copy=True), spec.inputs[name].interpolation
    )
