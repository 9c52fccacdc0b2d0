"""The same experiment, sampled densely and without noise."""

from dataclasses import replace

import numpy as np
import pandas as pd
import symengine as se

from ridgewalk.problem import Condition, Observable, Problem, column_of

EVEN_TIMES, EARLY_TIMES, MOST_ONSETS = 30, 16, 4
SERIES = ["condition", "observable", "override"]


def densely_sampled(problem: Problem, generator: np.random.Generator) -> tuple[Problem, pd.DataFrame]:
    """A problem that observes all that sets the data's distribution, and the rows at which to do so.

    Its observables are the formulas, then the sds, then the correlations. Each series keeps its condition,
    its overrides and its covariates, and one that was measured only at a steady state stays there.
    """
    model, measured = problem.model, problem.experiment.measurements
    rows = measured[["time", "observable", *map(str, model.covariates)]].assign(
        condition=column_of(measured, "condition"), override=column_of(measured, "override")
    )
    together = [
        rows[rows["observable"] == pair.first]
        .assign(group=measured["group"])
        .merge(
            rows.assign(group=measured["group"]).loc[
                rows["observable"] == pair.second, ["condition", "time", "group"]
            ]
        )
        .drop(columns="group")
        .assign(observable=2 * len(model.observables) + index)
        for index, pair in enumerate(model.correlations)
    ]
    parts, timed = [rows], rows[np.isfinite(rows["time"])]
    count = max(EVEN_TIMES, 3 * len(model.parameters) // max(len(timed.groupby(SERIES)), 1))
    for index in timed["condition"].unique():
        own = timed[timed["condition"] == index]
        times = _times(problem.experiment.conditions[index], own["time"].max(), count, generator)
        for _, series in own.groupby(SERIES):
            parts.append(series.iloc[generator.integers(len(series), size=len(times))].assign(time=times))
    rows = pd.concat(parts).drop_duplicates()
    noise = rows.assign(observable=rows["observable"] + len(model.observables))

    formulas = [
        *(observable.formula for observable in model.observables),
        *(observable.sd for observable in model.observables),
        *(pair.coefficient for pair in model.correlations),
    ]
    observables = tuple(Observable(str(i), f, "none", se.Integer(1)) for i, f in enumerate(formulas))
    rows = pd.concat([rows, noise, *together]).sort_values(["condition", "time"], kind="stable")
    return replace(problem, model=replace(model, observables=observables, correlations=())), rows


def _times(condition: Condition, end: float, count: int, generator: np.random.Generator) -> np.ndarray:
    """Irregular, so as to miss no rhythm, and crowded after each onset, where fast rates show."""
    start = condition.periods[0].start
    onsets = sorted({*(period.start for period in condition.periods), *(d.time for d in condition.doses)})
    early = np.add.outer(onsets[:MOST_ONSETS], (end - start) * np.geomspace(1e-7, 0.03, EARLY_TIMES))
    even = start + (end - start) * (np.arange(count) + generator.random(count)) / count
    times = np.unique(np.concatenate([even, early.ravel()]))
    return times[(times >= start) & (times <= end)]
