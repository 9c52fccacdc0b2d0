"""Arrange the measurements as the compiled terms read them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ridgewalk.posterior.terms import correlated_sets
from ridgewalk.problem import Problem
from ridgewalk.solve.schedule import input_at


@dataclass(frozen=True)
class Blocks:
    """A block is the measurements of one group whose noise is correlated: most often a single one."""

    times: np.ndarray  # the distinct times of measurement
    patterns: list[tuple[int, ...]]  # the distinct sets of observables in a block
    table: np.ndarray  # for each block: its pattern, its time and its first record
    records: np.ndarray
    rows: np.ndarray  # for each record, its row in the measurements
    log_jacobian: float  # of the transforms, which makes the density that of the data as measured


def arrange_blocks(problem: Problem) -> Blocks:
    model, measurements = problem.model, problem.experiment.measurements
    set_of = {index: members[0] for members in correlated_sets(model) for index in members}
    keys = measurements[["time", "group"]].assign(set=measurements["observable"].map(set_of))
    block = keys.groupby(["time", "group", "set"]).ngroup().to_numpy()
    rows = np.argsort(block, kind="stable")
    ordered = measurements.iloc[rows]
    starts = np.flatnonzero(np.diff(block[rows], prepend=-1))
    observed = [tuple(part.tolist()) for part in np.split(ordered["observable"].to_numpy(), starts[1:])]
    patterns = {pattern: index for index, pattern in enumerate(sorted(set(observed)))}
    times, time_index = np.unique(ordered["time"].to_numpy(float), return_inverse=True)

    transforms = np.array([observable.transform for observable in model.observables])[ordered["observable"]]
    values, logged = ordered["value"].to_numpy(float, copy=True), transforms != "none"
    base = np.where(transforms[logged] == "log10", np.log(10), 1.0)
    log_jacobian = -float(np.log(values[logged] * base).sum())
    values[logged] = np.log(values[logged]) / base

    table = np.column_stack([[patterns[each] for each in observed], time_index[starts], starts])
    return Blocks(times, list(patterns), table, records_of(problem, ordered, values), rows, log_jacobian)


def records_of(problem: Problem, rows: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """The numbers behind `Record.symbols`, for each of `rows`."""
    times = rows["time"].to_numpy(float)
    inputs = [input_at(each, times) for each in problem.experiment.inputs]
    covariates = [rows[str(symbol)].to_numpy(float) for symbol in problem.model.covariates]
    return np.ascontiguousarray(np.column_stack([times, *inputs, *covariates, values]))
