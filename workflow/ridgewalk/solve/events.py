"""Sudden changes of the states, and the thresholds and triggers that set them off."""

import numpy as np

from ridgewalk.compile.kernel import call, kernel
from ridgewalk.solve import control as c
from ridgewalk.solve.solver import Solver, advance, has_failed

# The rows of `marks`, where a column is a lane. ORIGIN stays 0. From EVENTS come two rows an event, which
# say whether its trigger held and whether it waits to fire, and then the next dose of each queue.
ORIGIN, BUSY, RESTING, ACTION, CROSSED, UPPER, FINEST, EVENTS = range(8)
MOST_ROUNDS = 100  # of events that set each other off at one time, for each event


@kernel
def count_thresholds(solver: Solver) -> int:
    return len(solver.clock) - c.PASSED - len(solver.early)


@kernel
def _evaluate(solver: Solver, function: int, order: int, stretch: int) -> None:
    """Evaluate a function of the rates' arguments at the clock's START, into `work`."""
    results, constants = solver.work, solver.schedule.stretches[stretch]
    arrays = (solver.marks[ORIGIN], solver.states, solver.parameters, solver.clock, constants, results)
    call(solver.functions[order, function], arrays)


@kernel
def copy_lane(source: np.ndarray, target: np.ndarray, lane: int, width: int) -> None:
    """A lane's columns are itself in a batch, and the whole jet otherwise."""
    for row in range(len(target)):
        for column in range(lane, target.shape[1], width):
            target[row, column] = source[row, column]


@kernel
def apply_change(solver: Solver, change: int, order: int, stretch: int, lane: int) -> None:
    _evaluate(solver, c.CHANGES + change, order, stretch)
    copy_lane(solver.work, solver.states, lane, solver.width)


@kernel
def settle(solver: Solver, order: int, stretch: int) -> None:
    """Bring the thresholds up to date, and fire each event whose trigger has turned true, in their order."""
    marks, thresholds, events = solver.marks, count_thresholds(solver), len(solver.armed)
    flags, results = solver.clock[len(solver.clock) - thresholds :], solver.work
    rounds, unsettled = 0, thresholds + events > 0
    while unsettled:
        rounds, unsettled = rounds + 1, False
        _evaluate(solver, c.WATCH, order, stretch)
        for lane in range(solver.width):
            marks[CROSSED, lane] = c.NONE
            if has_failed(solver, lane):
                continue
            moved = False
            for index in range(thresholds):
                moved |= flags[index, lane] != results[index, lane]
                flags[index, lane] = results[index, lane]
            for event in range(-1 if moved else events - 1, -1, -1):
                held, waiting, holds = (
                    EVENTS + 2 * event,
                    EVENTS + 2 * event + 1,
                    results[thresholds + event, lane],
                )
                marks[waiting, lane] = max(marks[waiting, lane], holds - marks[held, lane])
                marks[held, lane] = holds
                if marks[waiting, lane]:
                    marks[CROSSED, lane] = event
            if moved or marks[CROSSED, lane] != c.NONE:
                unsettled = True
                if rounds > MOST_ROUNDS * (1 + events):
                    solver.controls[c.STEPS_LEFT, lane] = c.ENDLESS_EVENTS
        for lane in range(solver.width):
            event = int(marks[CROSSED, lane])
            if event != c.NONE:
                marks[EVENTS + 2 * event + 1, lane] = 0
                apply_change(solver, event, order, stretch, lane)


@kernel
def find_crossings(solver: Solver, order: int, stretch: int) -> None:
    """Mark a threshold that each lane has crossed, if there is one."""
    _evaluate(solver, c.WATCH, order, stretch)
    thresholds, results = count_thresholds(solver), solver.work
    flags = solver.clock[len(solver.clock) - thresholds :]
    for lane in range(solver.width):
        solver.marks[CROSSED, lane] = c.NONE
        for index in range(thresholds):
            if flags[index, lane] != results[index, lane]:
                solver.marks[CROSSED, lane] = index


@kernel
def follow_crossing(solver: Solver, order: int, stretch: int, threshold: int) -> None:
    """Give the present time the derivatives of the time of crossing.

    Each Newton step on the gap's jet is a stretch of length 0 whose length has derivatives, and makes one
    more order right.
    """
    clock, results = solver.clock, solver.work
    for _ in range(order):
        _evaluate(solver, c.GAPS, order, stretch)
        speed = results[2 * threshold + 1, 0]
        if speed == 0:
            return
        for column in range(clock.shape[1]):
            clock[c.LENGTH, column] = -results[2 * threshold, column] / speed if column else 0
        solver.controls[c.PROGRESS, 0] = 0
        advance(solver, order, stretch)
        for column in range(clock.shape[1]):
            clock[c.START, column] += clock[c.LENGTH, column]
