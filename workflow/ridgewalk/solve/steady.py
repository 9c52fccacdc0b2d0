"""Find the steady state that a system reaches, by integrating over ever longer stretches.

Unlike a root finder, this keeps conserved quantities, and picks the right state where there are several. A
lightly damped system would need too many steps, so Newton's method takes over once three things hold: its
root is stable, the flow about that is linear to within the damping, and it is the same root a period later.
A very long step of the stiff method is one of Newton's, within the conserved totals and with sensitivities.
"""

import numpy as np
from numba.extending import get_cython_function_address

from ridgewalk.compile.kernel import call, kernel
from ridgewalk.compile.layout import FIRST, Layout
from ridgewalk.solve import control as c
from ridgewalk.solve.events import CHANGED, RESTING, UNTIL, copy_lane, evaluate
from ridgewalk.solve.floors import DEEPEST
from ridgewalk.solve.pieces import END, PLAIN, cross, next_action
from ridgewalk.solve.solver import Rest, Solver, has_failed, span_of
from ridgewalk.solve.sparse import Factors

# The stretches, in spans of the condition. A change counts if it would pass the tolerance over the horizon.
FIRST_STRETCH, LAST_STRETCH, HORIZON = 1e-3, 1e18, 1e6
GROWTH, GROWTH_IF_RINGING = 8, 2
# Rounding makes a conserved quantity drift. A change is put down to that only if it is under 1e-7 a span.
ROUNDING, MOST_DRIFT, FASTEST_DRIFT = 2e-15, 1e-4, 1e-7

COSTLY = 100  # steps in a stretch, from which the system may be ringing
NEWTON_STEPS, NEWTON_GROWTH = 16, 4
LIGHT_DAMPING, MOST_NONLINEARITY = 0.5, 0.03
PROBES, PROBE_SPACING = 8, 0.14  # along the orbit, in periods

# The rows of `jets`, where a column is a lane. From CONTROLS come the controls of Newton's method, then
# the rates and the Jacobian at its root.
LENGTH, STEPS, RINGING, NEWTON_STEP, CALM, DAMPING, PERIOD, DECAY, CONTROLS = range(9)
# The arrays of `states`.
BEFORE, ROOT, LATER_ROOT, RESIDUAL, LINEAR, ARRAYS = range(6)
# The integer arguments of dgeev.
NO_VECTORS, SIZE, ONE, WORK_SIZE, STATUS = range(5)


def plan_rest(steady: bool, reads_time: bool, factors: Factors, layout: Layout) -> Rest:
    count = factors.count if steady else 0
    entries = [(i, j, place) for i, row in enumerate(factors.matrix.rows[:count]) for j, place in row.items()]
    return Rest(
        reads_time,
        get_cython_function_address("scipy.linalg.cython_lapack", "dgeev") if steady else 0,
        np.array([ord("N"), count, 1, 4 * count, 0], dtype=np.int32),
        np.zeros((count + 6, count)),
        np.array(entries, dtype=np.int64).reshape(-1, 3),
        layout.zeros(steady * (CONTROLS + c.FLOORS + 4 * count + factors.stored)),
        layout.zeros(ARRAYS, count),
    )


@kernel
def equilibrate(solver: Solver, pool: np.ndarray, condition: int, order: int, stretch: int) -> None:
    marks, controls, own, count = solver.marks, solver.controls, solver.rest.jets, len(solver.states)
    before, span = solver.rest.states[BEFORE], span_of(solver, condition)
    # Equations that read the time may be still now and change later.
    shortest = HORIZON * span * (solver.rest.reads_time and solver.schedule.stretches[stretch, c.PACE] > 0)
    own[LENGTH, : solver.width], own[STEPS, : solver.width] = FIRST_STRETCH * span, np.inf
    moving = True
    while moving:
        for lane in range(solver.width):
            copy_lane(solver.states, before, lane, solver.width)
            marks[UNTIL, lane] += own[LENGTH, lane]
            own[RINGING, lane] = controls[c.STEPS_TAKEN, lane]
            controls[c.SPAN, lane] = HORIZON * span
        again = True
        while again:
            cross(solver, pool, condition, order, stretch, PLAIN)
            again = _reseed(solver, shortest)
        moving = ringing = False
        for lane in range(solver.width):
            length, steps = own[LENGTH, lane], controls[c.STEPS_TAKEN, lane] - own[RINGING, lane]
            own[RINGING, lane] = 0
            if marks[RESTING, lane] or has_failed(solver, lane):
                continue
            drift = min(_drift(controls, length, lane), FASTEST_DRIFT * length / span)
            allowed = max(controls[c.TOLERANCE, lane] * min(length / (HORIZON * span), 1), drift)
            idle = next_action(solver, pool, condition, stretch, np.inf, PLAIN, lane)[0] == END
            if idle and length >= shortest:
                marks[RESTING, lane] = _agree(solver, solver.states, before, c.FLOORS, allowed, order, lane)
            if marks[RESTING, lane]:
                continue
            if length > LAST_STRETCH * span:
                controls[c.STEPS_LEFT, lane] = c.NEVER_STEADY
                continue
            # Once a transient has passed, only an oscillation makes each stretch cost more than the last.
            own[RINGING, lane] = idle and steps > max(COSTLY, 1.2 * own[STEPS, lane])
            own[LENGTH, lane] *= GROWTH_IF_RINGING if own[RINGING, lane] else GROWTH
            own[STEPS, lane], moving = steps, True
            ringing |= own[RINGING, lane] > 0
        if ringing:
            _skip_ringing(solver, pool, condition, order, stretch)
    _check_extinctions(solver, order, stretch)
    for lane in range(solver.width):
        marks[RESTING, lane] = 0
        controls[c.SPAN, lane] = 0 if solver.floors.fixed else span
        for state in range(count):  # the test of rest has relied on the floors
            controls[c.FLOORS + 2 * count + state, lane] = np.inf


@kernel
def _reseed(solver: Solver, shortest: float) -> bool:
    """Lift each population that grows again from below its floor to above it, and say whether any did.

    That shortens its trough, which changes no steady state unless the equations read the time.
    """
    controls, reseeded = solver.controls, False
    for lane in range(solver.width):
        if controls[c.STEPS_LEFT, lane] != c.DEEP_TROUGH or shortest > 0:
            continue
        for state in range(len(solver.states)):
            floor = controls[c.FLOORS + state, lane]
            if solver.floors.depth[state] == DEEPEST and 0 < abs(solver.states[state, lane]) < floor:
                solver.states[state, lane] = np.copysign(10 * floor, solver.initial[state, lane])
        controls[c.STEPS_LEFT, lane] = max(solver.max_steps - controls[c.STEPS_TAKEN, lane], c.TOO_MANY_STEPS)
        reseeded = True
    return reseeded


@kernel
def _check_extinctions(solver: Solver, order: int, stretch: int) -> None:
    """A lane fails if the states that died out to below their floors would together grow again."""
    rest, controls, count = solver.rest, solver.controls, len(solver.states)
    extinct, linearised = rest.states[RESIDUAL], False
    for lane in range(solver.width):
        some = False
        for state in range(count):
            floor, peak = controls[c.FLOORS + state, lane], controls[c.FLOORS + count + state, lane]
            extinct[state, lane] = 0 < abs(solver.states[state, lane]) < floor < peak
            some |= extinct[state, lane] > 0
        if not some or has_failed(solver, lane) or solver.floors.fixed:
            continue
        if not linearised:
            _linearise(solver, order, stretch, solver.states)
            linearised = True
        if _find_modes(solver, solver.work[count:], extinct, lane):
            real, imaginary = rest.dense[count], rest.dense[count + 1]
            growth = fastest = 0.0
            for mode in range(count):
                growth, fastest = max(growth, real[mode]), max(fastest, np.hypot(real[mode], imaginary[mode]))
            if growth > 1e-6 * fastest:
                controls[c.STEPS_LEFT, lane] = c.DEEP_TROUGH


@kernel
def _drift(controls: np.ndarray, length: float, lane: int) -> float:
    return min(ROUNDING * controls[c.FASTEST, lane] * length, MOST_DRIFT)


@kernel
def _agree(
    solver: Solver, first: np.ndarray, second: np.ndarray, sizes: int, allowed: float, order: int, lane: int
) -> bool:
    """In the states and their sensitivities. `sizes` is the controls' first row of floors, or of peaks."""
    controls = solver.controls
    for state in range(len(first)):
        size = max(abs(first[state, lane]), controls[sizes + state, lane])
        if not abs(first[state, lane] - second[state, lane]) <= allowed * size:
            return False
        for column in range(FIRST, FIRST + (solver.dynamic.shape[1] if order else 0)):
            scale = max(abs(first[state, column]), size * controls[c.REACH, column])
            if abs(first[state, column] - second[state, column]) > 10 * allowed * scale:
                return False
    return True


@kernel
def _skip_ringing(solver: Solver, pool: np.ndarray, condition: int, order: int, stretch: int) -> None:
    """Move each lane that is RINGING to the state that it rings about, if it is sure to get there."""
    marks, controls, own, count = solver.marks, solver.controls, solver.rest.jets, len(solver.states)
    root, later_root = solver.rest.states[ROOT], solver.rest.states[LATER_ROOT]
    residual, linear = solver.rest.states[RESIDUAL], solver.rest.states[LINEAR]
    at_root = own[CONTROLS + len(controls) :]
    _newton(solver, order, stretch, root)
    evaluate(solver, c.WATCH, order, stretch, root)
    for lane in range(solver.width):
        marks[CHANGED, lane] = 0
        for index in range(len(solver.continuous)):
            side = solver.clock[c.PASSED + len(solver.early) + index, lane]
            own[RINGING, lane] *= side == solver.work[index, lane]
    _linearise(solver, order, stretch, root)
    for lane in range(solver.width):
        copy_lane(solver.work, at_root, lane, solver.width)
        own[RINGING, lane] = own[RINGING, lane] and _rings_stably(solver, at_root[count:], lane)
        residual[:, lane] = linear[:, lane] = 0

    for _ in range(PROBES):
        for lane in range(solver.width):
            marks[UNTIL, lane] += PROBE_SPACING * own[PERIOD, lane] if own[RINGING, lane] else 0
        cross(solver, pool, condition, order, stretch, PLAIN)
        _linearise(solver, order, stretch, solver.states)
        for lane in range(solver.width):
            _measure_nonlinearity(solver, at_root, lane)
    for lane in range(solver.width):
        own[RINGING, lane] *= not (marks[CHANGED, lane] or has_failed(solver, lane))
        for state in range(count):
            limit = min(own[DAMPING, lane] / 2, MOST_NONLINEARITY) * linear[state, lane]
            own[RINGING, lane] *= residual[state, lane] <= limit

    # A total that the flow does not quite conserve moves the root, by more the longer the ringing lasts.
    _newton(solver, order, stretch, later_root)
    for lane in range(solver.width):
        share = min(own[DECAY, lane] * own[PERIOD, lane], 1)
        allowed = max(controls[c.TOLERANCE, lane] * share, _newton_tolerance(solver, lane))
        if own[RINGING, lane] and _agree(solver, later_root, root, c.FLOORS + count, allowed, 0, lane):
            copy_lane(later_root, solver.states, lane, solver.width)
            # Long stiff steps damp what rounding leaves of the oscillation.
            controls[c.RIVAL, lane], controls[c.CREDIT, lane] = controls[c.STEP, lane], NEWTON_STEPS
            controls[c.STEP, lane] = own[LENGTH, lane] = own[NEWTON_STEP, lane]


@kernel
def _newton_tolerance(solver: Solver, lane: int) -> float:
    return max(1e-11, _drift(solver.controls, solver.rest.jets[NEWTON_STEP, lane], lane))


@kernel
def _newton(solver: Solver, order: int, stretch: int, iterate: np.ndarray) -> None:
    """From the present states. A lane in which it does not converge is no longer RINGING."""
    own, before, count = solver.rest.jets, solver.rest.states[BEFORE], len(solver.states)
    controls, width = own[CONTROLS : CONTROLS + len(solver.controls)], solver.width
    for lane in range(width):
        copy_lane(solver.states, iterate, lane, width)
        own[NEWTON_STEP, lane], own[CALM, lane] = own[LENGTH, lane], 0
    solver.clock[c.LENGTH] = 0
    for _ in range(NEWTON_STEPS):
        for lane in range(width):
            copy_lane(iterate, before, lane, width)
            copy_lane(solver.controls, controls, lane, width)
            # The second calm step is for the second-order sensitivities, which converge later.
            controls[c.PROGRESS, lane] = not own[RINGING, lane] or own[CALM, lane] == 2
            controls[c.STEP, lane] = solver.clock[c.LENGTH, lane] = own[NEWTON_STEP, lane]
            controls[c.TOLERANCE, lane], controls[c.STEPS_LEFT, lane], controls[c.CREDIT, lane] = 1e30, 0, 1
            controls[c.HALTED, lane] = controls[c.RESTARTED, lane] = 0
        constants = solver.schedule.stretches[stretch]
        arrays = (iterate, solver.parameters, solver.clock, constants, controls, solver.work)
        call(solver.functions[order, c.CROSS], arrays)
        for lane in range(width):
            own[RINGING, lane] *= controls[c.PROGRESS, lane] == 1
            if _agree(
                solver, iterate, before, c.FLOORS + count, _newton_tolerance(solver, lane), order, lane
            ):
                own[CALM, lane] = min(own[CALM, lane] + 1, 2)
            else:
                own[CALM, lane] = 0
                own[NEWTON_STEP, lane] *= NEWTON_GROWTH
    for lane in range(width):
        own[RINGING, lane] *= own[CALM, lane] == 2


@kernel
def _linearise(solver: Solver, order: int, stretch: int, states: np.ndarray) -> None:
    solver.clock[c.LENGTH, : solver.width] = 1
    evaluate(solver, c.LINEARISE, order, stretch, states)


@kernel
def _find_modes(solver: Solver, jacobian: np.ndarray, among: np.ndarray, lane: int) -> bool:
    """Put the eigenvalues of the block `among` some states in the two rows that follow the dense matrix."""
    rest, count = solver.rest, len(solver.states)
    matrix, work = rest.dense[:count], rest.dense[count + 2 :]
    matrix[:] = 0
    for entry in range(len(rest.entries)):
        row, column, place = rest.entries[entry]
        matrix[row, column] = jacobian[place, lane] if among[row, lane] and among[column, lane] else 0
        if not np.isfinite(matrix[row, column]):
            return False
    no, size, one = rest.integers[NO_VECTORS:], rest.integers[SIZE:], rest.integers[ONE:]
    given, parts = (no, no, size, matrix, size), (rest.dense[count], rest.dense[count + 1])
    memory = (work, one, work, one, work, rest.integers[WORK_SIZE:], rest.integers[STATUS:])
    call(rest.eigenvalues, given + parts + memory)
    return rest.integers[STATUS] == 0


@kernel
def _rings_stably(solver: Solver, jacobian: np.ndarray, lane: int) -> bool:
    """Whether every mode that Newton's method removed decays, and some slowly. Notes how they do."""
    rest, own, count = solver.rest, solver.rest.jets, len(solver.states)
    real, imaginary, every = rest.dense[count], rest.dense[count + 1], rest.states[RESIDUAL]
    every[:, lane] = 1
    if not _find_modes(solver, jacobian, every, lane):
        return False
    damping, period, decay = 1.0, 0.0, np.inf
    for mode in range(count):
        speed = np.hypot(real[mode], imaginary[mode])
        if speed * own[NEWTON_STEP, lane] > 0.1:
            damping, decay = min(damping, -real[mode] / speed), min(decay, -real[mode])
            if -real[mode] < LIGHT_DAMPING * speed:
                period = max(period, 2 * np.pi / speed)
    own[DAMPING, lane], own[PERIOD, lane], own[DECAY, lane] = damping, period, decay
    return damping > 1e-12 and 0 < period < own[LENGTH, lane]


@kernel
def _measure_nonlinearity(solver: Solver, at_root: np.ndarray, lane: int) -> None:
    """Keep each rate's largest linear part and largest remainder. `work` holds the present rates."""
    rest, count, root = solver.rest, len(solver.states), solver.rest.states[ROOT]
    remainders, sizes = rest.dense[0], rest.dense[1]
    for state in range(count):
        remainders[state], sizes[state] = solver.work[state, lane] - at_root[state, lane], 0
    for entry in range(len(rest.entries)):
        row, column, place = rest.entries[entry]
        slope, offset = at_root[count + place, lane], solver.states[column, lane] - root[column, lane]
        remainders[row] -= slope * offset
        # A state that the oscillation drives only through its square would otherwise never pass.
        sizes[row] += abs(slope) * (abs(offset) + 1e-3 * solver.controls[c.FLOORS + count + column, lane])
    residual, linear = solver.rest.states[RESIDUAL], solver.rest.states[LINEAR]
    for state in range(count):
        residual[state, lane] = max(residual[state, lane], abs(remainders[state]))
        linear[state, lane] = max(linear[state, lane], sizes[state])
