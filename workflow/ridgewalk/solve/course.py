"""Integrate a condition that has periods, switches, doses, events or steady states.

These kernels are called by their address, so a problem with none of those never compiles them.
"""

import numpy as np

from ridgewalk.compile.kernel import kernel
from ridgewalk.compile.layout import FIRST
from ridgewalk.solve import control as c
from ridgewalk.solve.events import EVENTS, RESTING, apply_change, copy_lane, settle
from ridgewalk.solve.pieces import END, ROUNDING, STATES, cross, cursor_row, next_action
from ridgewalk.solve.solver import Solver, has_failed, load_period, record, restart, span_of

FEWEST_LOOKS = 100  # at the thresholds, over a condition's span of time
# The stretches that lead to a steady state, in spans.
FIRST_STRETCH, GROWTH, STRETCHES, HORIZON = 1e-3, 8, 24, 1e6
MOST_DRIFT = 1e-4


@kernel
def run_course(solver: Solver, pool: np.ndarray, condition: int, order: int) -> None:
    schedule, marks = solver.schedule, solver.marks
    plan, longest = schedule.conditions[condition], span_of(solver, condition) / FEWEST_LOOKS
    load_period(solver, pool, condition, order, plan[c.OPENING])
    restart(solver, condition)
    for lane in range(solver.width):
        for event in range(len(solver.armed)):
            marks[EVENTS + 2 * event, lane] = not solver.armed[event]
            marks[EVENTS + 2 * event + 1, lane] = 0
        for queue in range(plan[c.FIRST_QUEUE], plan[c.END_QUEUE]):
            marks[cursor_row(solver, queue - plan[c.FIRST_QUEUE]), lane] = schedule.queues[
                queue, c.FIRST_DOSE
            ]

    for stop in range(plan[c.OPENING], plan[c.LAST_STOP] + 1):
        if stop > plan[c.FIRST_STOP]:
            cross(solver, pool, condition, order, stop - 1, schedule.stops[stop], longest)
        if schedule.plans[stop, c.PERIOD] != c.NONE:
            _open_period(solver, pool, condition, order, stop)
        settle(solver, order, stop)
        if len(solver.armed):
            cross(solver, pool, condition, order, stop, schedule.stops[stop], 0.0)
        if stop < plan[c.FIRST_STOP]:
            _equilibrate(solver, pool, condition, order, stop)
        elif schedule.plans[stop, c.OUTPUT] != c.NONE:
            record(solver, condition, order, schedule.plans[stop, c.OUTPUT])
    if plan[c.STEADY_OUTPUT] != c.NONE:
        _equilibrate(solver, pool, condition, order, plan[c.LAST_STOP])
        record(solver, condition, order, plan[c.STEADY_OUTPUT])


@kernel
def _open_period(solver: Solver, pool: np.ndarray, condition: int, order: int, stop: int) -> None:
    schedule, clock = solver.schedule, solver.clock
    now, running = schedule.stops[stop], schedule.stretches[stop, c.PACE] > 0
    load_period(solver, pool, condition, order, stop)
    for column in range(clock.shape[1]):
        clock[c.START, column] = now if column < solver.width else 0
    change = schedule.periods[schedule.plans[stop, c.PERIOD], c.CHANGE]
    for lane in range(solver.width):
        solver.controls[c.STEP, lane] = 1e-3 * span_of(solver, condition)
        for switch in range(len(solver.early)):
            time = solver.initial[len(solver.states) + switch, lane]
            clock[c.PASSED + switch, lane] = time < now or (time == now and running and solver.early[switch])
        if change != c.NONE:
            apply_change(solver, change, order, stop, lane)


@kernel
def _equilibrate(solver: Solver, pool: np.ndarray, condition: int, order: int, stretch: int) -> None:
    """Integrate over ever longer stretches until one changes nothing.

    Unlike a root finder, this keeps conserved quantities, and finds the steady state that the system reaches.
    """
    marks, controls, count = solver.marks, solver.controls, len(solver.states)
    before, span = solver.spare[STATES + count :], span_of(solver, condition)
    time, length = solver.schedule.stops[stretch], FIRST_STRETCH * span
    for _ in range(STRETCHES):
        for lane in range(solver.width):
            copy_lane(solver.states, before, lane, solver.width)
        time += length
        cross(solver, pool, condition, order, stretch, time, length / GROWTH)
        moving = False
        for lane in range(solver.width):
            if marks[RESTING, lane] or has_failed(solver, lane):
                continue
            # Rounding makes a conserved quantity drift, the more the longer the stretch.
            drift = min(ROUNDING * controls[c.FASTEST, lane] * length, MOST_DRIFT)
            allowed = max(controls[c.TOLERANCE, lane] * min(length / (HORIZON * span), 1), drift)
            idle = next_action(solver, pool, condition, stretch, np.inf, False, lane)[0] == END
            marks[RESTING, lane] = idle and _is_unchanged(solver, before, order, allowed, lane)
            moving |= not marks[RESTING, lane]
        if not moving:
            break
        length *= GROWTH
    for lane in range(solver.width):
        if not marks[RESTING, lane] and not has_failed(solver, lane):
            controls[c.STEPS_LEFT, lane] = c.NEVER_STEADY
        marks[RESTING, lane] = 0
        for state in range(count):  # the test of rest has relied on the floors
            controls[c.FLOORS + 2 * count + state, lane] = np.inf


@kernel
def _is_unchanged(solver: Solver, before: np.ndarray, order: int, allowed: float, lane: int) -> bool:
    states, controls = solver.states, solver.controls
    for state in range(len(states)):
        size = max(abs(states[state, lane]), controls[c.FLOORS + state, lane])
        if abs(states[state, lane] - before[state, lane]) > allowed * size:
            return False
        for column in range(FIRST, FIRST + (solver.dynamic.shape[1] if order else 0)):
            scale = max(abs(states[state, column]), size * controls[c.REACH, column])
            if abs(states[state, column] - before[state, column]) > 10 * allowed * scale:
                return False
    return True
