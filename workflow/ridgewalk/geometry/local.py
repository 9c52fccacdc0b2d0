"""The geometry at one point, in the declared coordinates, as datasets."""

import numpy as np
import pandas as pd
import xarray as xr

from ridgewalk.errors import SolveError
from ridgewalk.geometry.kinks import kinked_states
from ridgewalk.geometry.spectrum import analyse
from ridgewalk.posterior.posterior import Posterior
from ridgewalk.posterior.predict import Predictor
from ridgewalk.problem import Problem
from ridgewalk.settings import SolverOptions
from ridgewalk.solve.schedule import input_at

MATRIX = ("parameter", "other_parameter")
CURVE_POINTS = 400


def precise(options: SolverOptions) -> SolverOptions:
    """A few solves can afford the accuracy that small eigenvalues and the rank need."""
    return options.model_copy(update={"rtol": min(options.rtol, 1e-10), "max_steps": 20 * options.max_steps})


def geometry_at(problem: Problem, options: SolverOptions, natural: np.ndarray) -> xr.Dataset:
    posterior = Posterior(problem, precise(options), "declared")
    position = posterior.coordinates.position(natural)
    here = posterior.at(position)
    looser = posterior.options.model_copy(update={"rtol": 30 * posterior.options.rtol})
    sizes = np.maximum(np.abs(position), posterior.coordinates.prior_spread())
    spectrum = analyse(here.fim, sizes, Posterior(problem, looser, "declared").at(position).fim)
    variables = {
        "log_likelihood": here.log_likelihood,
        "log_prior": here.log_prior,
        "score": ("parameter", here.score),
        "fim": (MATRIX, here.fim),
        "metric": (MATRIX, here.metric),
        "rank": spectrum.rank,
        "eigenvalue": ("direction", spectrum.eigenvalues),
        "eigenvector": (("direction", "parameter"), spectrum.eigenvectors),
        "inverse": (MATRIX, spectrum.inverse),
        "correlation": (MATRIX, spectrum.correlation),
    }
    point = _point(problem, natural).assign(variables).assign_coords(direction=np.arange(1, len(natural) + 1))
    return point.merge(_curves(problem, precise(options), natural)).assign_attrs(time_unit=problem.time_unit)


def connection_at(problem: Problem, options: SolverOptions, natural: np.ndarray) -> xr.Dataset:
    if kinked := kinked_states(problem.model):
        raise SolveError(
            f"{problem.name}: the metric's derivative needs smooth rates, but {kinked[0]} has a kink. "
            "Replace its abs, min, max or piecewise by a smooth function, such as sqrt(x^2 + w^2) for abs."
        )
    posterior = Posterior(problem, precise(options), "declared", order=2)
    here = posterior.at(posterior.coordinates.position(natural))
    change = np.asarray(here.metric_derivative)
    # Gamma_{l,ab} = (d_a G_lb + d_b G_la - d_l G_ab) / 2, and inv(G) raises l.
    lowered = (np.einsum("alb->lab", change) + np.einsum("bla->lab", change) - change) / 2
    christoffel = np.linalg.solve(here.metric, lowered.reshape(len(natural), -1)).reshape(lowered.shape)
    variables = {
        "metric": (MATRIX, here.metric),
        "metric_derivative": (("along", *MATRIX), change),
        "christoffel": (("along", *MATRIX), christoffel),
    }
    return _point(problem, natural).assign(variables).assign_coords(along=problem.parameter_names)


def _point(problem: Problem, natural: np.ndarray) -> xr.Dataset:
    names, scales = problem.parameter_names, [parameter.scale for parameter in problem.model.parameters]
    coordinates = {"parameter": names, "other_parameter": names, "scale": ("parameter", scales)}
    return xr.Dataset({"value": ("parameter", natural)}, coordinates)


def _curves(problem: Problem, options: SolverOptions, natural: np.ndarray) -> xr.Dataset:
    """The trajectory on a fine grid, and the fit to each measurement."""
    model, experiment = problem.model, problem.experiment
    end, count = experiment.measurements["time"].max(), len(model.observables)
    knots = [experiment.measurements["time"], experiment.stops, *(each.times for each in experiment.inputs)]
    times = np.unique(np.concatenate([np.linspace(0, end, CURVE_POINTS), *knots]))
    times = times[(times >= 0) & (times <= end)]
    # An observable that reads a column of the data has no curve between its measurements.
    grid = pd.MultiIndex.from_product([times, range(count)], names=["time", "observable"]).to_frame(
        index=False
    )
    curve = Predictor(problem, options, grid.assign(**{str(c): np.nan for c in model.covariates})).at(natural)
    fit = Predictor(problem, options, experiment.measurements).at(natural)
    inputs = np.array([input_at(each, times) for each in experiment.inputs]).reshape(-1, len(times))
    sensitivity = np.where(np.isfinite(curve.mean)[:, None], curve.sensitivity, np.nan)
    variables = {
        "trajectory": (("time", "state"), curve.states),
        "state_sensitivity": (("time", "state", "parameter"), curve.state_sensitivity),
        "input_value": (("time", "input"), inputs.T),
        "prediction": (("time", "observable"), curve.formula.reshape(-1, count)),
        "noise_sd": (("time", "observable"), curve.sd.reshape(-1, count)),
        "sensitivity": (("time", "observable", "parameter"), sensitivity.reshape(len(times), count, -1)),
        "fitted": ("measurement", fit.formula),
        "fitted_sd": ("measurement", fit.sd),
        "fitted_sensitivity": (("measurement", "parameter"), fit.sensitivity),
    }
    coordinates = {
        "time": times,
        "state": np.array([state.name for state in model.states], dtype=str),
        "input": np.array([each.name for each in experiment.inputs], dtype=str),
        "observable": [observable.name for observable in model.observables],
        "transform": ("observable", [observable.transform for observable in model.observables]),
    }
    return xr.Dataset(variables, coordinates)
