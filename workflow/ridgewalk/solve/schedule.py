"""The fixed times at which the integrator stops, and the inputs between them."""

from typing import NamedTuple

import numpy as np

from ridgewalk.problem import Experiment, Input


class Schedule(NamedTuple):
    stops: np.ndarray  # from 0
    outputs: np.ndarray  # for each stop, its place in the trajectory, or -1
    stretches: np.ndarray  # after each stop: its time, the midpoint, the inputs' levels and their slopes


def plan_schedule(experiment: Experiment, times: np.ndarray) -> Schedule:
    """`times` are those at which the states are wanted, sorted and distinct."""
    stops = np.unique(np.concatenate([[0], times, experiment.stops, *(i.times for i in experiment.inputs)]))
    stops = stops[(stops >= 0) & (stops <= times[-1])]
    starts, middles = stops[:-1], (stops[:-1] + stops[1:]) / 2
    levels = [input_at(each, starts) for each in experiment.inputs]
    slopes = [_slope_after(each, starts) for each in experiment.inputs]
    outputs = np.where(np.isin(stops, times), np.searchsorted(times, stops), -1)
    return Schedule(
        stops, outputs, np.ascontiguousarray(np.column_stack([starts, middles, *levels, *slopes]))
    )


def input_at(measured: Input, times: np.ndarray) -> np.ndarray:
    if measured.interpolation == "linear":
        return np.interp(times, measured.times, measured.values)
    return measured.values[np.searchsorted(measured.times, times, side="right") - 1]


def _slope_after(measured: Input, times: np.ndarray) -> np.ndarray:
    if measured.interpolation == "step":
        return np.zeros_like(times)
    slopes = np.append(np.diff(measured.values) / np.diff(measured.times), 0)
    return slopes[np.searchsorted(measured.times, times, side="right") - 1]
