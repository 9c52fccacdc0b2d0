"""Cross a stretch in pieces, each lane stopping at its own switches, doses and thresholds.

A piece's ends are jets, so a stop that moves with the parameters gives the sensitivities their jump.
Where there are thresholds, a piece is one step, and a piece that crosses one is halved until it is tiny.
"""

import numpy as np

from ridgewalk.compile.kernel import kernel
from ridgewalk.solve import control as c
from ridgewalk.solve.events import (
    ACTION,
    BUSY,
    CROSSED,
    EVENTS,
    FINEST,
    RESTING,
    UPPER,
    apply_change,
    copy_lane,
    count_thresholds,
    find_crossings,
    follow_crossing,
    settle,
)
from ridgewalk.solve.solver import Solver, advance, columns_used, has_failed

# What ends a piece. From 0 on, the switches and then the condition's queues of doses.
END, PAUSE = -1, -2
# The rows of `spare`. From STATES come the states at the start of the piece, and room for a second copy.
GOAL, ORIGIN, STATES = range(3)
ROUNDING = 2e-15


@kernel
def cross(
    solver: Solver, pool: np.ndarray, condition: int, order: int, stretch: int, end: float, longest: float
) -> None:
    """Go on to `end`. If `longest`, the longest step, is 0, only pass the early switches that lie there."""
    clock, marks, spare, width = solver.clock, solver.marks, solver.spare, solver.width
    watching, saved = count_thresholds(solver) > 0, spare[STATES : STATES + len(solver.states)]
    for lane in range(width):
        marks[BUSY, lane], marks[UPPER, lane] = not marks[RESTING, lane], -np.inf
        marks[CROSSED, lane] = c.NONE
    busy = True
    while busy:
        for lane in range(width):
            solver.controls[c.PROGRESS, lane] = 1
            if marks[BUSY, lane] and not has_failed(solver, lane):
                _aim(solver, pool, condition, order, stretch, end, longest, lane)
                if watching:
                    copy_lane(solver.states, saved, lane, width)
        advance(solver, order, stretch)
        for lane in range(width):
            if marks[BUSY, lane]:
                copy_lane(clock[c.START :], spare[ORIGIN:STATES], lane, width)
                copy_lane(spare[GOAL:], clock[c.START : c.LENGTH], lane, width)
        if watching:
            find_crossings(solver, order, stretch)

        busy = changed = False
        for lane in range(width):
            if not marks[BUSY, lane] or has_failed(solver, lane):
                continue
            crossed, action = int(marks[CROSSED, lane]) if watching else c.NONE, int(marks[ACTION, lane])
            if crossed != c.NONE and _too_far(solver, lane):
                copy_lane(saved, solver.states, lane, width)
                copy_lane(spare[ORIGIN:], clock[c.START : c.LENGTH], lane, width)
            elif crossed != c.NONE:
                follow_crossing(solver, order, stretch, crossed)
                # Short steps, lest the next one pass over a quick return.
                solver.controls[c.STEP, lane] *= 1e-3
                marks[UPPER, lane], changed = -np.inf, True
            elif action == END:
                marks[BUSY, lane] = 0
            elif action != PAUSE:
                _act(solver, pool, condition, order, stretch, action, lane)
                changed = True
            busy |= marks[BUSY, lane] != 0
        if changed:
            settle(solver, order, stretch)


@kernel
def next_action(
    solver: Solver, pool: np.ndarray, condition: int, stretch: int, end: float, closing: bool, lane: int
) -> tuple[int, float]:
    """The earliest switch or dose before `end`, or END, and its time."""
    schedule, switches, action = solver.schedule, len(solver.early), END
    if not schedule.stretches[stretch, c.PACE]:
        return action, end
    for switch in range(switches):
        time = solver.initial[len(solver.states) + switch, lane]
        due = time < end or (closing and time == end and solver.early[switch])
        if due and not solver.clock[c.PASSED + switch, lane]:
            action, end = switch, time
    first = schedule.conditions[condition, c.FIRST_QUEUE]
    for queue in range(first, schedule.conditions[condition, c.END_QUEUE]):
        dose = int(solver.marks[cursor_row(solver, queue - first), lane])
        if dose < schedule.queues[queue, c.END_DOSE]:
            time = schedule.dose_times[dose] + pool[schedule.queues[queue, c.LAG], lane]
            if not time >= solver.clock[c.START, lane]:
                solver.controls[c.STEPS_LEFT, lane] = c.EARLY_DOSE
            elif time < end:
                action, end = switches + queue - first, time
    return action, end


@kernel
def cursor_row(solver: Solver, queue: int) -> int:
    return EVENTS + 2 * len(solver.armed) + queue


@kernel
def _aim(
    solver: Solver,
    pool: np.ndarray,
    condition: int,
    order: int,
    stretch: int,
    end: float,
    longest: float,
    lane: int,
) -> None:
    clock, marks, goal, width = solver.clock, solver.marks, solver.spare[GOAL], solver.width
    action, time = next_action(solver, pool, condition, stretch, end, longest == 0, lane)
    now, switches = clock[c.START, lane], len(solver.early)
    if count_thresholds(solver):
        length = max(min(solver.controls[c.STEP, lane], longest), ROUNDING * abs(now))
        if marks[UPPER, lane] > now:
            length = max((marks[UPPER, lane] - now) / 2, 0.7 * marks[FINEST, lane])
        if now + length < time:
            action, time = PAUSE, now + length
    marks[ACTION, lane] = action
    for column in range(lane, len(goal), width):
        goal[column] = solver.initial[len(solver.states) + action, column] if 0 <= action < switches else 0
    if action >= switches:
        queue = solver.schedule.conditions[condition, c.FIRST_QUEUE] + action - switches
        _gather(solver, condition, order, pool[solver.schedule.queues[queue, c.LAG]], goal, lane)
    goal[lane] = time
    for column in range(lane, len(goal), width):
        clock[c.LENGTH, column] = goal[column] - clock[c.START, column]
        if clock[c.LENGTH, column] != 0:
            solver.controls[c.PROGRESS, lane] = 0


@kernel
def _too_far(solver: Solver, lane: int) -> bool:
    """Whether the piece that crossed a threshold is too long to place the crossing. If so, bracket it."""
    marks, begin, end = solver.marks, solver.spare[ORIGIN, lane], solver.spare[GOAL, lane]
    if not marks[UPPER, lane] > begin:
        fine = 1e-3 * solver.controls[c.TOLERANCE, lane] * (end - begin)
        marks[FINEST, lane] = max(fine, ROUNDING * max(abs(begin), abs(end)))
    marks[UPPER, lane] = end
    return end - begin > marks[FINEST, lane]


@kernel
def _act(
    solver: Solver, pool: np.ndarray, condition: int, order: int, stretch: int, action: int, lane: int
) -> None:
    if action < len(solver.early):
        solver.clock[c.PASSED + action, lane] = 1
        return
    cursor = cursor_row(solver, action - len(solver.early))
    dose = solver.schedule.doses[int(solver.marks[cursor, lane])]
    solver.marks[cursor, lane] += 1
    _gather(solver, condition, order, pool[dose[c.AMOUNT]], solver.parameters[-1], lane)
    apply_change(solver, dose[c.CHANGE], order, stretch, lane)


@kernel
def _gather(
    solver: Solver, condition: int, order: int, source: np.ndarray, target: np.ndarray, lane: int
) -> None:
    columns = solver.columns[condition]
    for pair in range(lane, columns_used(solver, order), solver.width):
        target[columns[pair, 0]] = source[columns[pair, 1]]
