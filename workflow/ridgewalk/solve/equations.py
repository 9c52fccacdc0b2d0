"""The differential equations as the integrator sees them.

Each stretch between two stops is integrated over a progress from 0 to 1. Where a stop depends on the
parameters, the stretch's start and length carry derivatives, and the chain rule then gives the
sensitivities' jump at the switch, to any order.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import symengine as se
from llvmlite import ir
from symengine import Basic, Symbol

from ridgewalk.compile.emit import Argument, emit_function
from ridgewalk.compile.layout import Layout
from ridgewalk.compile.program import ZERO, Program, branches, is_fractional_power
from ridgewalk.problem import MIDPOINT, TIME, Model
from ridgewalk.solve.implicit import Linearised
from ridgewalk.solve.jacobian import Gradient, gradients
from ridgewalk.solve.sparse import Factors

PROGRESS, START, LENGTH, KNOT = (Symbol(f"time.{name}") for name in ("progress", "start", "length", "knot"))


@dataclass(frozen=True)
class Equations:
    model: Model

    @cached_property
    def dynamic(self) -> list[int]:
        """The parameters that the states depend on. The others need no sensitivity equations."""
        expressions = [*self._starts, *(state.rate for state in self.model.states)]
        used = set().union(*(expression.free_symbols for expression in expressions))
        return [index for index, parameter in enumerate(self.model.parameters) if parameter.symbol in used]

    @property
    def _starts(self) -> list[Basic]:
        return [*(state.initial for state in self.model.states), *(s.time for s in self.model.switches)]

    @property
    def _parameters(self) -> list[Symbol]:
        return [self.model.parameters[index].symbol for index in self.dynamic]

    def emit_start(self, module: ir.Module, layout: Layout, order: int) -> ir.Function:
        """`start(parameters, result)`: the initial states, then the times of the switches."""
        arguments = [Argument(self._parameters)]
        program = Program(self._parameters)
        return emit_function(module, f"start{order}", layout, order, program, arguments, self._starts)

    def emit_rates(self, module: ir.Module, layout: Layout, order: int) -> ir.Function:
        """`rates(progress, states, parameters, clock, stretch, result)`, per unit of progress."""
        program, arguments, rates = self._rates()
        return emit_function(module, f"rates{order}", layout, order, program, arguments, rates)

    def emit_jacobian(self, module: ir.Module, layout: Layout, order: int, factors: Factors) -> Linearised:
        program, arguments, rows = self._linearised
        count = len(rows)
        entries = [row[column] for row in rows for column in row if column < count]
        autonomous = not any(count in row for row in rows)
        slopes = [] if autonomous else [row.get(count, ZERO) for row in rows]
        name = f"jacobian{order}"
        function = emit_function(module, name, layout, order, program, arguments, entries + slopes)
        function.linkage = "internal"
        function.attributes.add("noinline")
        return Linearised(function, factors, autonomous)

    @property
    def pattern(self) -> list[list[int]]:
        """For each rate, the states that it depends on."""
        rows = self._linearised[2]
        return [[column for column in row if column < len(rows)] for row in rows]

    @cached_property
    def _linearised(self) -> tuple[Program, list[Argument], list[Gradient]]:
        program, arguments, rates = self._rates()
        return (
            program,
            arguments,
            gradients(program, rates, [*(s.symbol for s in self.model.states), PROGRESS]),
        )

    def _rates(self) -> tuple[Program, list[Argument], list[Basic]]:
        model = self.model
        states = [state.symbol for state in model.states]
        levels = [Symbol(f"{symbol}.level") for symbol in model.inputs]
        slopes = [Symbol(f"{symbol}.slope") for symbol in model.inputs]
        time = START + PROGRESS * LENGTH
        lines = zip(model.inputs, levels, slopes, strict=True)
        meanings = {TIME: time} | {symbol: level + slope * (time - KNOT) for symbol, level, slope in lines}

        program = Program([*states, *self._parameters, *([START, LENGTH] if model.switches else [])])
        rates = [_clip_roots(state.rate, frozenset(states)).xreplace(meanings) for state in model.states]
        arguments = [
            Argument([PROGRESS]),
            Argument(states),
            Argument(self._parameters),
            Argument([START, LENGTH, *(switch.passed for switch in model.switches)]),
            Argument([KNOT, MIDPOINT, *levels, *slopes], shared=True),
        ]
        return program, arguments, [LENGTH * program.name(rate) for rate in rates]


@cache
def _clip_roots(expression: Basic, states: frozenset[Symbol]) -> Basic:
    """Read a negative base of a fractional power as 0.

    A state that rises from 0 dips below it within a Runge-Kutta step, however short the step.
    """
    if states.isdisjoint(expression.free_symbols) or not expression.args:
        return expression
    if isinstance(expression, se.Piecewise):
        return se.Piecewise(*((_clip_roots(value, states), test) for value, test in branches(expression)))
    operands = [_clip_roots(operand, states) for operand in expression.args]
    if is_fractional_power(expression) and not states.isdisjoint(operands[0].free_symbols):
        operands[0] = se.Piecewise((0, operands[0] < 0), (operands[0], True))
    return expression.func(*operands)
