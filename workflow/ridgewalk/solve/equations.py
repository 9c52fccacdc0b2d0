"""The differential equations as the integrator sees them.

Each stretch between two stops is integrated over a progress from 0 to 1. Where a stop depends on the
parameters, the stretch's start and length carry derivatives, and the chain rule then gives the
sensitivities' jump at the switch, to any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import symengine as se
from llvmlite import ir
from symengine import Basic, Symbol

from ridgewalk.compile.code import Code
from ridgewalk.compile.emit import Argument, emit_function
from ridgewalk.compile.layout import Layout
from ridgewalk.compile.program import ZERO, Program, branches, calls_library, is_fractional_power
from ridgewalk.problem import AMOUNT, MIDPOINT, TIME, Change, Model
from ridgewalk.solve.constants import Constants
from ridgewalk.solve.implicit import Linearised, private
from ridgewalk.solve.jacobian import Gradient, gradients
from ridgewalk.solve.sparse import Factors

PROGRESS, START, LENGTH, KNOT, PACE = (
    Symbol(f"time.{name}") for name in ("progress", "start", "length", "knot", "pace")
)

PIECE = 128  # of the Jacobian's entries to a function, as LLVM's time grows with the square of its length


@dataclass(frozen=True)
class Equations:
    """All its functions but `begin` take `(progress, states, parameters, clock, stretch, result)`."""

    model: Model
    changes: tuple[Change, ...]
    moving: bool  # some stop depends on the parameters
    paced: bool  # time stands still in some stretch

    @cached_property
    def loaded(self) -> list[Symbol]:
        """The parameters and settings that the equations read."""
        model = self.model
        expressions = [*self._starts, *self._tests, *(state.rate for state in model.states)]
        expressions += [value for change in self.changes for _, value in change]
        used = set().union(*(expression.free_symbols for expression in expressions))
        return [
            s for s in (*(parameter.symbol for parameter in model.parameters), *model.settings) if s in used
        ]

    @property
    def constants(self) -> dict[Basic, Symbol]:
        """The parts of the rates that depend on the loaded numbers alone."""
        return self._simplified[0]

    @property
    def pattern(self) -> list[dict[int, int]]:
        """For each rate, the states that it depends on, and where the Jacobian holds each entry."""
        rows = self._linearised[1]
        return [{j: self._entries[entry] for j, entry in row.items() if j < len(rows)} for row in rows]

    def library_calls(self, order: int) -> int:
        """In one evaluation of the rates. Their derivatives need about the Jacobian's."""
        program = self._linearised[0] if order else self._program()
        steps = program.steps_for([*self._rates(program), *(self._entries if order else ())])
        return sum(calls_library(program.steps[step]) for step in steps)

    def emit_begin(self, module: ir.Module, layout: Layout, order: int) -> ir.Function:
        """`begin(parameters, result)`: the initial states, then the times of the switches.

        It also fills the rows of `parameters` that follow the loaded ones, with the `constants`.
        """
        code, arguments = Code(module, f"begin{order}", 2), [Argument(self.loaded)]
        parameters, result = code.arguments
        for name, outputs, target in (
            ("starts", self._starts, result),
            ("constants", list(self.constants), parameters.at(len(self.loaded), layout.columns)),
        ):
            part = emit_function(
                module, f"{name}{order}", layout, order, Program(self.loaded), arguments, outputs
            )
            code.call(private(part), parameters, target)
        return code.finish()

    def emit_rates(self, module: ir.Module, layout: Layout, order: int) -> ir.Function:
        """Per unit of progress."""
        program = self._program()
        rates = [LENGTH * rate for rate in self._rates(program)]
        return self._emit(module, "rates", layout, order, program, rates)

    def emit_jacobian(self, module: ir.Module, layout: Layout, order: int, factors: Factors) -> Linearised:
        program, rows = self._linearised
        count = len(rows)
        autonomous = not any(count in row for row in rows)
        slopes = [] if autonomous else [row.get(count, ZERO) for row in rows]
        code, outputs = Code(module, f"jacobian{order}", 6), [*self._entries, *slopes]
        *arguments, result = code.arguments
        for first in range(0, len(outputs), PIECE):
            piece = self._emit(
                module, f"jacobian.{first}.", layout, order, program, outputs[first : first + PIECE]
            )
            code.call(private(piece), *arguments, result.at(first, layout.columns))
        return Linearised(private(code.finish()), factors, autonomous)

    def emit_watch(self, module: ir.Module, layout: Layout) -> ir.Function:
        """Whether each threshold's test holds, then each event's trigger, as 1 or 0."""
        outcomes = [self._timed(se.Piecewise((1, test), (0, True))) for test in self._tests]
        return self._emit(module, "watch", layout, 0, self._program(), outcomes)

    def emit_gaps(self, module: ir.Module, layout: Layout, order: int) -> ir.Function:
        """For each threshold, the difference of its test's sides and how fast that changes."""
        program, outputs = self._program(), []
        if order and self.model.thresholds:
            gaps = [self._timed(each.test.args[0] - each.test.args[1]) for each in self.model.thresholds]
            speeds = [*self._rates(program), 1]
            for gap, row in zip(gaps, gradients(program, gaps, [*self._states, START]), strict=True):
                outputs += [gap, se.Add(*(partial * speeds[place] for place, partial in row.items()))]
        return self._emit(module, "gaps", layout, order, program, outputs)

    def emit_changes(self, module: ir.Module, layout: Layout, order: int) -> list[ir.Function]:
        """Each gives all the states after its change."""
        functions = []
        for index, change in enumerate(map(dict, self.changes)):
            after = [self._timed(change.get(symbol, symbol)) for symbol in self._states]
            functions.append(self._emit(module, f"change{index}.", layout, order, self._program(), after))
        return functions

    @property
    def _states(self) -> list[Symbol]:
        return [state.symbol for state in self.model.states]

    @property
    def _starts(self) -> list[Basic]:
        return [*(state.initial for state in self.model.states), *(s.time for s in self.model.switches)]

    @property
    def _tests(self) -> list[Basic]:
        return [*(each.test for each in self.model.thresholds), *(e.trigger for e in self.model.events)]

    @property
    def _parameters(self) -> list[Symbol]:
        return [*self.loaded, *self.constants.values(), AMOUNT]

    @cached_property
    def _simplified(self) -> tuple[dict[Basic, Symbol], list[Basic]]:
        states, constants = frozenset(self._states), Constants(frozenset(self.loaded))
        rates = [constants.take_from(_clip_roots(state.rate, states)) for state in self.model.states]
        return constants.symbols, list(map(self._timed, rates))

    @cached_property
    def _linearised(self) -> tuple[Program, list[Gradient]]:
        program = self._program()
        rates = [LENGTH * rate for rate in self._rates(program)]
        return program, gradients(program, rates, [*self._states, PROGRESS])

    @cached_property
    def _entries(self) -> dict[Basic, int]:
        """The Jacobian's distinct entries, numbered."""
        rows = self._linearised[1]
        distinct = dict.fromkeys(entry for row in rows for j, entry in row.items() if j < len(rows))
        return {entry: place for place, entry in enumerate(distinct)}

    def _program(self) -> Program:
        return Program([*self._states, *self._parameters, *([START, LENGTH] if self.moving else [])])

    def _rates(self, program: Program) -> list[Basic]:
        return [program.name(rate) for rate in self._simplified[1]]

    def _timed(self, expression: Basic) -> Basic:
        """With time and the inputs in terms of the stretch."""
        time = START + PROGRESS * LENGTH
        time = KNOT + PACE * (time - KNOT) if self.paced else time
        lines = {u: Symbol(f"{u}.level") + Symbol(f"{u}.slope") * (time - KNOT) for u in self.model.inputs}
        return expression.xreplace({TIME: time} | lines)

    def _emit(
        self,
        module: ir.Module,
        name: str,
        layout: Layout,
        order: int,
        program: Program,
        outputs: Sequence[Basic],
    ) -> ir.Function:
        model = self.model
        lines = [Symbol(f"{symbol}.{part}") for part in ("level", "slope") for symbol in model.inputs]
        flags = [*(switch.passed for switch in model.switches), *(each.holds for each in model.thresholds)]
        arguments = [
            Argument([PROGRESS]),
            Argument(self._states),
            Argument(self._parameters),
            Argument([START, LENGTH, *flags]),
            Argument([KNOT, MIDPOINT, PACE, *lines], shared=True),
        ]
        return emit_function(module, f"{name}{order}", layout, order, program, arguments, outputs)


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
