"""Compile a model's integrator, and set up solvers that use it."""

from functools import lru_cache

import numpy as np
from llvmlite import ir

from ridgewalk.compile.layout import Layout
from ridgewalk.compile.machine import MachineCode
from ridgewalk.problem import Experiment, Model
from ridgewalk.settings import SolverOptions
from ridgewalk.solve import control
from ridgewalk.solve.choice import emit_cross
from ridgewalk.solve.equations import Equations
from ridgewalk.solve.explicit import WORK_ARRAYS, emit_advance
from ridgewalk.solve.floors import plan_floors
from ridgewalk.solve.implicit import emit_implicit, work_rows
from ridgewalk.solve.schedule import plan_schedule
from ridgewalk.solve.solver import Solver
from ridgewalk.solve.sparse import Factors


class CompiledEquations:
    def __init__(self, model: Model, layout: Layout) -> None:
        """`layout` is that of the trajectory, whose jets run over all the parameters."""
        equations = Equations(model)
        self.model, self.layout, self.dynamic = model, layout, equations.dynamic
        self._own = Layout(len(self.dynamic), layout.order, layout.width)
        self._functions = np.zeros((layout.order + 1, 2), dtype=np.int64)
        module, own = ir.Module(), self._own
        self.factors = factors = Factors(module, equations.pattern, own.width)
        if not model.states:
            return
        values_only = equations.emit_jacobian(module, own, 0, factors)
        for order in layout.orders:
            equations.emit_start(module, own, order)
            rates = equations.emit_rates(module, own, order)
            emit_advance(module, rates, len(model.states), own, order)
            explicit = module.globals[f"advance{order}"]
            explicit.attributes.add("noinline")
            system = equations.emit_jacobian(module, own, order, factors) if order else values_only
            emit_cross(explicit, emit_implicit(module, rates, system, own, order), values_only, own, order)
        self._code = MachineCode(module)
        for order in layout.orders:
            self._functions[order] = [self._code.address(f"{name}{order}") for name in ("start", "cross")]

    def solver(self, experiment: Experiment, times: np.ndarray, options: SolverOptions) -> Solver:
        """A solver for the sorted, distinct `times`. It is valid while this object lives."""
        model, own, states = self.model, self._own, len(self.model.states)
        controls = own.zeros(control.FLOORS + 2 * states)
        controls[control.TOLERANCE] = options.rtol
        controls[control.REACH] = 1
        quartiles = [model.parameters[index].prior.quantile(np.array([0.25, 0.75])) for index in self.dynamic]
        own_columns = own.columns_of(list(range(own.directions)))
        return Solver(
            width=own.width,
            max_steps=options.max_steps,
            functions=self._functions,
            schedule=plan_schedule(experiment, times),
            floors=plan_floors(model, options),
            dynamic=np.array(self.dynamic, dtype=np.int64),
            typical=np.array([np.abs(pair).min() or np.abs(pair).max() for pair in quartiles], dtype=float),
            columns=np.column_stack([own_columns, self.layout.columns_of(self.dynamic)]),
            parameters=own.zeros(own.directions),
            initial=own.zeros(states + len(model.switches)),
            states=own.zeros(states),
            clock=own.zeros(control.PASSED + len(model.switches)),
            controls=controls,
            work=own.zeros(max(WORK_ARRAYS * states, work_rows(self.factors, own))),
            trajectory=self.layout.zeros(len(times), states),
        )


compile_equations = lru_cache(maxsize=32)(CompiledEquations)


def explain_failure(solver: Solver) -> str | None:
    """Why the last solve failed in its first lane, with the remedy."""
    return {
        control.TOO_MANY_STEPS: (
            f"the solver took over {solver.max_steps:,} steps. Look for a very fast oscillation, "
            "or a rate that switches back and forth, or raise solver.max_steps"
        ),
        control.BLEW_UP: (
            "a state or a rate became infinite or undefined. "
            "Look for unbounded growth, a division by 0 or the logarithm of a number below 0"
        ),
    }.get(int(solver.controls[control.STEPS_LEFT, 0]))
