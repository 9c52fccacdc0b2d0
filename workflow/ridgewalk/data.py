"""The observations of a problem: simulate them, and carry them to and from a dataset."""

from dataclasses import replace

import numpy as np
import xarray as xr

from ridgewalk.errors import SolveError
from ridgewalk.posterior import normal_noise
from ridgewalk.posterior.predict import Predictor
from ridgewalk.problem import Problem
from ridgewalk.settings import SolverOptions


def simulate(
    problem: Problem, options: SolverOptions, natural: np.ndarray, generator: np.random.Generator
) -> Problem:
    """The problem with new values for all its measurements, drawn from the model at `natural`."""
    model, rows = problem.model, problem.experiment.measurements
    predicted, observed = Predictor(problem, options, rows).at(natural), rows["observable"].to_numpy()
    wrong = np.flatnonzero(~(np.isfinite(predicted.mean) & (predicted.sd > 0)))
    if len(wrong):
        row = wrong[0]
        raise SolveError(
            f"{problem.name}: cannot simulate {model.observables[observed[row]].name} at time "
            f"{rows['time'].iloc[row]:g}, where its formula is {predicted.formula[row]:g} and its sd is "
            f"{predicted.sd[row]:g}. An sd must be positive, and so must a formula under a log transform."
        )

    values = {parameter.symbol: value for parameter, value in zip(model.parameters, natural, strict=True)}
    correlation = np.eye(len(model.observables))
    for pair in model.correlations:
        correlation[pair.first, pair.second] = correlation[pair.second, pair.first] = pair.coefficient.subs(
            values
        )
    drawn = np.empty(len(rows))
    for group in rows.groupby(["time", "group"]).indices.values():
        among = correlation[np.ix_(observed[group], observed[group])]
        drawn[group] = normal_noise.draw(generator, predicted.mean[group], predicted.sd[group], among)

    transforms = np.array([observable.transform for observable in model.observables])[observed]
    drawn[transforms == "log10"] *= np.log(10)
    drawn[transforms != "none"] = np.exp(drawn[transforms != "none"])
    return _with_values(problem, drawn)


def to_dataset(problem: Problem) -> xr.Dataset:
    rows, observables = problem.experiment.measurements, problem.model.observables
    names = np.array([observable.name for observable in observables], dtype=object)
    columns = {name: rows[name].to_numpy() for name in rows} | {"observable": names[rows["observable"]]}
    dataset = xr.Dataset({name: ("measurement", column) for name, column in columns.items()})
    return dataset.set_coords(["time", "observable"]).assign_attrs(time_unit=problem.time_unit)


def with_data(problem: Problem, dataset: xr.Dataset) -> Problem:
    return _with_values(problem, dataset["value"].to_numpy())


def _with_values(problem: Problem, values: np.ndarray) -> Problem:
    measurements = problem.experiment.measurements.assign(value=values)
    return replace(problem, experiment=replace(problem.experiment, measurements=measurements))
