"""Carry the states from stop to stop, and record them where they are wanted."""

from typing import NamedTuple

import numpy as np

from ridgewalk.compile.kernel import call, kernel
from ridgewalk.compile.layout import FIRST
from ridgewalk.solve.control import (
    CREDIT,
    DUE,
    FASTEST,
    FIRST_PATIENCE,
    FLOORS,
    LENGTH,
    PASSED,
    PATIENCE,
    PROGRESS,
    REACH,
    SKIPPED,
    START,
    STEP,
    STEPS_LEFT,
    STEPS_TAKEN,
    STIFF_STEPS,
)
from ridgewalk.solve.floors import Floors, guess_floors, lower_floors
from ridgewalk.solve.schedule import Schedule

START_FUNCTION, ADVANCE_FUNCTION = range(2)


class Solver(NamedTuple):
    """One thread's solver. Its own jets run over the dynamic parameters, and `trajectory` over all."""

    width: int
    max_steps: int
    functions: np.ndarray  # addresses, a row an order
    schedule: Schedule
    floors: Floors
    dynamic: np.ndarray
    typical: np.ndarray  # a size for each dynamic parameter, for when its value is near 0
    columns: np.ndarray  # pairs: a column of its own jets, and the same among all the parameters
    parameters: np.ndarray
    initial: np.ndarray  # the states at time 0, then the switches' times
    states: np.ndarray
    clock: np.ndarray
    controls: np.ndarray
    work: np.ndarray
    trajectory: np.ndarray


@kernel
def solve(solver: Solver, parameters: np.ndarray, wanted: np.ndarray, order: int) -> None:
    """Fill the trajectory of each lane whose `wanted` is finite. `has_failed` tells the outcome."""
    controls, dynamic = solver.controls, solver.dynamic
    for lane in range(solver.width):
        controls[STEPS_LEFT, lane] = 0 if np.isfinite(wanted[lane]) else SKIPPED
        controls[STEPS_TAKEN, lane] = controls[STIFF_STEPS, lane] = 0
    if len(solver.states) == 0:
        return

    for row in range(len(dynamic)):
        for pair in range(_columns_used(solver, order)):
            solver.parameters[row, solver.columns[pair, 0]] = parameters[
                dynamic[row], solver.columns[pair, 1]
            ]
        if order:
            size = max(abs(solver.parameters[row, 0]), solver.typical[row])
            controls[REACH, FIRST + row] = max(abs(solver.parameters[row, FIRST + row]) / size, 1e-20)
    call(solver.functions[order, START_FUNCTION], (solver.parameters, solver.initial))
    for lane in range(solver.width):
        guess_floors(solver.floors, solver.initial, controls, lane)

    # A lane whose floors stand repeats its own result exactly.
    again = True
    while again:
        _integrate(solver, order)
        again = False
        for lane in range(solver.width):
            again |= lower_floors(solver.floors, solver.trajectory, controls, lane)


@kernel
def has_failed(solver: Solver, lane: int) -> bool:
    return solver.controls[STEPS_LEFT, lane] < 0


@kernel
def _columns_used(solver: Solver, order: int) -> int:
    count = len(solver.dynamic)
    return solver.width + (count if order >= 1 else 0) + (count * count if order == 2 else 0)


@kernel
def _integrate(solver: Solver, order: int) -> None:
    stops, clock, controls, states = solver.schedule.stops, solver.clock, solver.controls, solver.states
    count, switches = len(states), len(clock) - PASSED
    for state in range(count):
        for column in range(states.shape[1]):
            states[state, column] = solver.initial[state, column]
    for lane in range(solver.width):
        controls[STEP, lane] = 1e-3 * stops[-1]
        controls[CREDIT, lane] = controls[FASTEST, lane] = 0
        controls[PATIENCE, lane] = FIRST_PATIENCE
        controls[DUE, lane] = controls[STEPS_TAKEN, lane] + FIRST_PATIENCE
        if controls[STEPS_LEFT, lane] >= 0:
            controls[STEPS_LEFT, lane] = solver.max_steps + len(stops)
        for state in range(count):
            controls[FLOORS + count + state, lane] = abs(states[state, lane])
        for switch in range(switches):
            clock[PASSED + switch, lane] = solver.initial[count + switch, lane] < 0

    used = _columns_used(solver, order)
    for stop in range(len(stops)):
        if stop and switches:
            _cross_with_switches(solver, order, stop - 1)
        elif stop:
            for lane in range(solver.width):
                clock[START, lane] = stops[stop - 1]
                clock[LENGTH, lane] = stops[stop] - stops[stop - 1]
                controls[PROGRESS, lane] = 0
            _advance(solver, order, stop - 1)
        output = solver.schedule.outputs[stop]
        if output < 0:
            continue
        for state in range(count):
            if order == 0:
                for lane in range(used):
                    solver.trajectory[output, state, lane] = states[state, lane]
            else:
                for pair in range(used):
                    solver.trajectory[output, state, solver.columns[pair, 1]] = states[
                        state, solver.columns[pair, 0]
                    ]


@kernel
def _advance(solver: Solver, order: int, stretch: int) -> None:
    constants = solver.schedule.stretches[stretch]
    arrays = (solver.states, solver.parameters, solver.clock, constants, solver.controls, solver.work)
    call(solver.functions[order, ADVANCE_FUNCTION], arrays)


@kernel
def _cross_with_switches(solver: Solver, order: int, stretch: int) -> None:
    """Cross a stretch in pieces, each lane stopping at its own switches."""
    clock, width = solver.clock, solver.width
    times = solver.initial[len(solver.states) :]
    begin, end = solver.schedule.stops[stretch], solver.schedule.stops[stretch + 1]
    for column in range(clock.shape[1]):
        clock[START, column] = begin if column < width else 0
    unfinished = True
    while unfinished:
        for lane in range(width):
            switch = _next_switch(times, clock, lane, end)
            solver.controls[PROGRESS, lane] = 0 if clock[START, lane] < end else 1
            # A lane's columns are itself in a batch, and the whole jet otherwise.
            for column in range(lane, clock.shape[1], width):
                goal = times[switch, column] if switch >= 0 else end if column < width else 0
                clock[LENGTH, column] = goal - clock[START, column]
        _advance(solver, order, stretch)
        unfinished = False
        for lane in range(width):
            switch = _next_switch(times, clock, lane, end)
            if switch < 0:
                clock[START, lane] = end
                continue
            unfinished = True
            clock[PASSED + switch, lane] = 1
            for column in range(lane, clock.shape[1], width):
                clock[START, column] = times[switch, column]


@kernel
def _next_switch(times: np.ndarray, clock: np.ndarray, lane: int, end: float) -> int:
    """The earliest switch before `end` that has not passed, or -1."""
    earliest = -1
    for switch in range(len(times)):
        if not clock[PASSED + switch, lane] and times[switch, lane] < end:
            earliest, end = switch, times[switch, lane]
    return earliest
