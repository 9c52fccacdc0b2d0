"""An adaptive explicit Runge-Kutta integrator, emitted around each model's rates.

Each lane has its own step, and a lane that has finished or failed is masked, so no lane's result depends
on its neighbours. Sensitivities take the states' steps, and the first-order ones share in the error test.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add

import numpy as np
from llvmlite import ir

from ridgewalk.compile.code import Code, Memory, Value
from ridgewalk.compile.layout import CHUNK, FIRST, Layout
from ridgewalk.solve import control
from ridgewalk.solve.tableau import TSITOURAS

SAFETY, LEAST_FACTOR, GREATEST_FACTOR = 0.9, 0.1, 10.0
# Up to this many vectors, the stages are written out and stay in registers or on the stack.
SMALL_SYSTEM = 24
WORK_ARRAYS = len(TSITOURAS.error) + 2


def emit_advance(module: ir.Module, rates: ir.Function, states: int, layout: Layout, order: int) -> None:
    """Emit `advance(states, parameters, clock, stretch, controls, work)`, which crosses one stretch."""
    _Integrator(Code(module, f"advance{order}", 6), rates, states, layout, order).emit()


class _Integrator:
    tableau = TSITOURAS

    def __init__(self, code: Code, rates: ir.Function, count: int, layout: Layout, order: int) -> None:
        self.code, self.rates, self.count, self.layout, self.order = code, rates, count, layout, order
        self.given, self.parameters, self.clock, self.stretch, self.controls, work = code.arguments
        self.small = count * (1 + layout.derivative_chunks(order)) <= SMALL_SYSTEM
        rates.linkage = "internal"
        rates.attributes.add("alwaysinline" if self.small else "noinline")
        size = count * layout.columns
        arrays = [code.local(size) if self.small else work.at(index, size) for index in range(WORK_ARRAYS)]
        self.states, self.trial, *self.slopes = arrays
        self.node = code.local(layout.width)

    def emit(self) -> None:
        code, width = self.code, self.layout.width
        length = self.clock.at(control.LENGTH, self.layout.columns).load(width)
        self._copy(self.given, self.states)
        self._evaluate(self._read(control.PROGRESS), self.states, self.slopes[0])
        with code.loop() as loop:
            progress, allowed = self._read(control.PROGRESS), self._read(control.STEPS_LEFT)
            running = (progress < 1) & (allowed > control.TOO_MANY_STEPS)
            loop.continue_while_any(running)

            # Equal steps over what is left avoid a sliver before the stop.
            wished, left = self._read(control.STEP), 1 - progress
            pieces = code.maximum(code.intrinsic("ceil", left * length / wished), 1)
            step = left / pieces
            self._take_stages(progress, step)
            error = self._squared_error(step)
            accepted = running & (error < 1)
            self._copy(self.trial, self.states, accepted)
            self._copy(self.slopes[-1], self.slopes[0], accepted)
            self._track_peaks()

            factor = self._step_factor(error)
            proposed = step * length * factor
            proposed = code.select(factor > 1, code.maximum(proposed, wished), proposed)
            stuck = ~(progress + step > progress) | (~accepted & ~(proposed > 1e-200))
            self._write(control.PROGRESS, accepted, code.select(pieces > 1, progress + step, 1))
            self._write(control.STEP, running & (length > 0), proposed)
            self._write(control.STEPS_TAKEN, running, self._read(control.STEPS_TAKEN) + 1)
            self._write(control.STEPS_LEFT, running, code.select(stuck, control.BLEW_UP, allowed - 1))
        self._copy(self.states, self.given)
        code.finish()

    def _take_stages(self, progress: Value, step: Value) -> None:
        for node, row, slope in zip(self.tableau.nodes, self.tableau.rows, self.slopes[1:], strict=True):
            for lanes, (state, trial, *slopes) in self._cells(self.states, self.trial, *self.slopes):
                trial.store(state.load(lanes) + step * _combine(row, slopes, lanes), lanes)
            self._evaluate(progress + step * node, self.trial, slope)

    def _squared_error(self, step: Value) -> Value:
        """The mean over the states, in units of the tolerance. With sensitivities, the worst parameter's."""
        code, layout = self.code, self.layout
        lanes = CHUNK if self.order else layout.width
        total = code.local(lanes)
        total.store(0, lanes)
        for index in self._range(self.count):
            row = [array.at(index, layout.columns) for array in (self.states, self.trial, *self.slopes)]
            floor = self._control(control.FLOORS).at(index, layout.columns).load(layout.width)
            size = self._add_error(total, lanes, row, floor)
            for chunk in self._range(layout.chunks if self.order else 0):
                reach = self._control(control.REACH).at(FIRST).at(chunk, CHUNK).load(CHUNK)
                self._add_error(total, lanes, [cell.at(FIRST).at(chunk, CHUNK) for cell in row], size * reach)
        worst = code.reduce("fmaximum", total.load(lanes)) if self.order else total.load(lanes)
        scale = step / self._read(control.TOLERANCE)
        return worst * (scale * scale * (1 / self.count))

    def _add_error(self, total: Memory, lanes: int, cells: list[Memory], floor: Value) -> Value:
        old, new = (cell.load(floor.lanes) for cell in cells[:2])
        size = self.code.maximum(abs(new), self.code.maximum(abs(old), floor))
        ratio = _combine(self.tableau.error, cells[2:], floor.lanes) / size
        # The product is NaN where the solution has overflowed, which the ratio alone would pass.
        total.store(total.load(lanes) + (ratio * ratio + new * 0), lanes)
        return size

    def _step_factor(self, squared_error: Value) -> Value:
        """About error^(-1/5). A double's bits are nearly its logarithm, and unlike `pow` they vectorise."""
        builder, bits = self.code.builder, abs(squared_error).bits()
        one = int(np.float64(1).view(np.int64))
        power = builder.mul(builder.lshr(bits, bits.type(5)), bits.type(3))
        factor = self.code.from_bits(builder.sub(bits.type(one + one // 32 * 3), power)) * SAFETY
        return self.code.minimum(self.code.maximum(factor, LEAST_FACTOR), GREATEST_FACTOR)

    def _track_peaks(self) -> None:
        width, columns = self.layout.width, self.layout.columns
        for index in self._range(self.count):
            peak = self._control(control.FLOORS + self.count).at(index, columns)
            peak.store(
                self.code.maximum(abs(self.states.at(index, columns).load(width)), peak.load(width)), width
            )

    def _evaluate(self, progress: Value, states: Memory, slope: Memory) -> None:
        self.node.store(progress, self.layout.width)
        self.code.call(self.rates, self.node, states, self.parameters, self.clock, self.stretch, slope)

    def _copy(self, source: Memory, target: Memory, where: Value | None = None) -> None:
        for lanes, (new, old) in self._cells(source, target):
            value = new.load(lanes)
            old.store(value if where is None else self.code.select(where, value, old.load(lanes)), lanes)

    def _cells(self, *arrays: Memory) -> Iterator[tuple[int, list[Memory]]]:
        """Walk arrays of jets together, a vector at a time."""
        for index in self._range(self.count):
            rows = [array.at(index, self.layout.columns) for array in arrays]
            yield self.layout.width, rows
            for chunk in self._range(self.layout.derivative_chunks(self.order)):
                yield CHUNK, [row.at(FIRST).at(chunk, CHUNK) for row in rows]

    def _range(self, count: int) -> Iterator[int | ir.Value]:
        return self.code.range(count, unroll=SMALL_SYSTEM if self.small else 1)

    def _control(self, row: int) -> Memory:
        return self.controls.at(row, self.layout.columns)

    def _read(self, row: int) -> Value:
        return self._control(row).load(self.layout.width)

    def _write(self, row: int, where: Value, value: Value) -> None:
        self._control(row).store(self.code.select(where, value, self._read(row)), self.layout.width)


def _combine(weights: Sequence[float], slopes: Sequence[Memory], lanes: int) -> Value:
    return reduce(add, (slope.load(lanes) * w for w, slope in zip(weights, slopes, strict=False) if w))
