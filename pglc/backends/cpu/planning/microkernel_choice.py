"""Lists the microkernels that a perfect nest allows, and ranks them by the cost model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import ceil, prod

from pglc.backends.cpu.planning.microkernel import MOST_ROWS_IN_TILE, microkernel_code
from pglc.backends.cpu.planning.packing import reusable
from pglc.backends.cpu.planning.plan import Context, Microkernel, ModelledMicrokernel, Plan
from pglc.costmodels.cpu.caches import Level
from pglc.costmodels.cpu.nest import Shape
from pglc.ir.dataflow import influenced
from pglc.ir.decisions import Decision, Technique, decided
from pglc.ir.expr import Var
from pglc.ir.places import accesses
from pglc.ir.poly import base_and_offset
from pglc.ir.stmt import Block, Call, For, If, Invoke, Local, While, walk
from pglc.passes.legality.reductions import Fold
from pglc.passes.transform.band import Band
from pglc.passes.transform.sinking import with_stores_sunk

_STREAM_BYTES = 16 << 10  # of each row in a tile
_LARGEST_BODY = 1200  # operations, once rows and registers have multiplied them
# Likewise of accesses, and of the lanes that are loaded one by one. LLVM takes seconds over many more.
_MOST_ACCESSES = 256
_LEAST_REUSE = 16  # rows, for a copy of an operand to pay
_MOST_LANES = 64
_STREAM_DEPTH, _PANEL_DEPTH = 8, 256
_SETUP_CYCLES = 8


def microkernel_plans(
    band: Band, parallel: list[Var], folds: tuple[Fold, ...], context: Context
) -> list[Plan]:
    """The best first."""
    band = replace(band, loops=(*band.loops[:-1], band.loops[-1].map_blocks(with_stores_sunk)))
    chooser = _Chooser(band, parallel, folds, context)
    return sorted(map(chooser.plan, dict.fromkeys(chooser.kernels())), key=lambda plan: plan.cycles)


class _Chooser:
    def __init__(self, band: Band, parallel: list[Var], folds: tuple[Fold, ...], context: Context) -> None:
        self.band = band
        self.parallel = parallel
        self.folds = folds
        self.context = context
        self.model = context.model
        self.trips = {loop.index: self.model.guess.trips(loop) for loop in band.loops}
        self.sequential = tuple(name for name in self.trips if name not in parallel)
        self.sunk: Block = band.body
        for at, name in reversed(list(enumerate(self.sequential))):
            self.sunk = (For(name, *band.domain.bounds(name, [*parallel, *self.sequential[:at]]), self.sunk),)
        self.is_deep = any(stmt.has_loops for stmt in self.sunk)
        self.natural_lanes = self.model.natural_lanes(band.body)
        self.size = self.model.operations(band.body)
        self.accesses = list(accesses(self.sunk))
        has_locals = any(isinstance(stmt, Local) for stmt in walk(self.sunk))
        self.may_vectorise = context.may_vectorise and not has_locals
        self.jammable = [
            row for row in parallel if self.is_deep and self.may_vectorise and self._can_jam(row)
        ]

    def _can_jam(self, row: Var) -> bool:
        """Rows gain only if they share the loops inside them."""
        varying = influenced(self.sunk, [row])
        controls = (
            stmt
            for stmt in walk(self.sunk)
            if stmt.has_loops
            or isinstance(stmt, Invoke)
            or (isinstance(stmt, Call) and stmt.function[:4] != "sqrt")
        )
        return not any(not varying.isdisjoint(value.variables) for stmt in controls for value in stmt.values)

    def _others(self, *chosen: Var) -> tuple[Var, ...]:
        return tuple(name for name in self.parallel if name not in chosen)

    def _row_counts(self, row: Var, choices: tuple[int, ...], registers: int = 1) -> list[int]:
        """Those that fit the registers, and keep the code to a modest size."""
        most = min(self.model.machine.vector_registers * 3 // 4, _LARGEST_BODY // max(self.size, 1))
        most = min(most, max(registers, _MOST_ACCESSES // max(len(self.accesses), 1)))
        return [rows for rows in (choices if row in self.jammable else (1,)) if rows * registers <= most]

    def _lane_counts(self, column: Var) -> list[int]:
        natural = self.natural_lanes
        narrow = [natural // 2] if natural >= 4 and self.trips[column] <= natural // 2 else []
        # Partial sums that outgrow half the registers are spilled, which gains nothing and swells the frame.
        machine, sum_bytes = (
            self.model.machine,
            sum(it.type.bytes for each in self.folds for it in each.starts),
        )
        most = min(_MOST_LANES, machine.vector_registers * machine.vector_bytes // 2 // max(sum_bytes, 1))
        most = min(most, _MOST_ACCESSES // max(self._gathers(column), 1))
        wide = [natural * n for n in (2, 4) if natural * n <= most and n * self.size <= _LARGEST_BODY / 3]
        wide *= column not in self.band.butterflies
        return [*narrow, natural, *wide] if self.may_vectorise and not self._suits_llvm(column) else []

    def _gathers(self, column: Var) -> int:
        """The accesses whose address each lane works out for itself."""
        derived = (
            influenced(self.sunk, [column])
            - {column}
            - {it.index for it in walk(self.sunk) if isinstance(it, For)}
        )
        addresses = {each.address for each in self.accesses}
        return sum(
            not derived.isdisjoint(each.variables) or any(column in it.variables for it in each.loads)
            for each in addresses
        )

    def _suits_llvm(self, column: Var) -> bool:
        """Its vectoriser makes a version for a spacing of 1, where lanes made here would always gather."""
        spacings = self.model.guess.spacings
        if self.is_deep or not spacings or any(isinstance(each, Call) for each in walk(self.sunk)):
            return False
        slopes = (base_and_offset(each.address)[1].slope(column) for each in self.accesses)
        return any(each and each.degree == 1 and spacings & each.expr().variables for each in slopes)

    def kernels(self) -> Iterator[Microkernel]:
        for row in self.parallel if self.is_deep else ():
            for rows in self._row_counts(row, (1, 4, 8)):
                yield Microkernel(self._others(row), (row,), self.sequential, rows=rows)
        width = _STREAM_BYTES * self.natural_lanes // self.model.machine.vector_bytes
        for column in self.parallel:
            rest = self._others(column)
            streaming = Microkernel(rest[:-1], rest[-1:], self.sequential, column, width=width)
            for lanes in self._lane_counts(column) if self.is_deep else (1, *self._lane_counts(column)):
                yield from self._tilings(replace(streaming, lanes=lanes), column)

    def _tilings(self, streaming: Microkernel, column: Var) -> Iterator[Microkernel]:
        """The ways to pair the columns with another parallel loop, and to tile the first sequential one."""
        lanes, is_long = streaming.lanes, bool(self.sequential) and self.trips[self.sequential[0]] > 16
        yield streaming
        if is_long:
            yield replace(streaming, depth=_STREAM_DEPTH)
        for row in self._others(column):
            paired = replace(streaming, outer=self._others(column, row), inner=(row,))
            if not self.is_deep:
                yield replace(paired, width=max(32, 2 * lanes))
                continue
            for rows in self._row_counts(row, (1, 2, 4, 6, 8), max(1, lanes // self.natural_lanes)):
                yield replace(paired, rows=rows)
                yield (panel := self._panel(column, row, lanes, rows))
                if is_long:
                    yield replace(panel, depth=_PANEL_DEPTH)

    def _panel(self, column: Var, row: Var, lanes: int, rows: int) -> Microkernel:
        """Every loop that can reuse the strip's operands goes inside the strip."""
        operands = [each.source for each in reusable(self.sunk, column, {row})]
        rest = [name for name in self.parallel if name not in (column, row)]
        inner = (
            *(name for name in rest if operands and not any(name in each.variables for each in operands)),
            row,
        )
        is_worth_copying = (
            self.band.domain.is_unimodular and prod(self.trips[name] for name in inner) >= _LEAST_REUSE
        )
        packed = frozenset(
            each.source for each in reusable(self.sunk, column, set(inner)) if is_worth_copying
        )
        return Microkernel(
            tuple(name for name in rest if name not in inner),
            inner,
            self.sequential,
            column,
            lanes,
            lanes,
            rows,
            None,
            packed,
        )

    def _levels(self, kernel: Microkernel) -> tuple[list[Level], int]:
        """The microkernel's loops, and the position of the last one outside the copying."""
        trips = dict(self.trips)
        levels = [*self.context.levels, *(Level(trips[name], {name: 1}) for name in kernel.outer)]

        def tile(name: Var, most: int) -> None:
            count = ceil(trips[name] / most)
            trips[name] = (
                min(trips[name], most)
                if name is kernel.column and most == kernel.lanes
                else trips[name] / count
            )
            levels.append(Level(count, {name: ceil(trips[name])}))

        if kernel.inner:
            tile(
                kernel.inner[0],
                MOST_ROWS_IN_TILE if kernel.width > 64 or kernel.width == kernel.lanes else 64,
            )
        if kernel.column:
            tile(kernel.column, kernel.width)
        if kernel.depth:
            tile(kernel.sequential[0], kernel.depth)
        copied_in = len(levels) - 1
        levels += [Level(trips[name], {name: 1}) for name in kernel.inner[:-1]]
        if kernel.inner:
            whole, left = divmod(trips[kernel.inner[-1]], kernel.rows)
            levels.append(Level(whole + left * max(0.4, 1 / kernel.rows), {kernel.inner[-1]: kernel.rows}))
        if kernel.column:
            levels.append(Level(ceil(trips[kernel.column] / kernel.lanes), {kernel.column: kernel.lanes}))
        return [*levels, *(Level(trips[name], {name: 1}) for name in kernel.sequential)], copied_in

    def plan(self, kernel: Microkernel) -> Plan:
        levels, copied_in = self._levels(kernel)
        row = kernel.inner[-1] if kernel.rows > 1 else None
        shape = Shape(
            kernel.column if kernel.lanes > 1 else None,
            kernel.lanes,
            row,
            kernel.rows,
            kernel.packed,
            copied_in,
        )
        breakdown: Mapping[str, float] = {}
        if kernel.lanes == 1 and kernel.column:
            loop = For(kernel.column, *self.band.domain.bounds(kernel.column, ()), self.band.body)
            serial = self.model.innermost(levels[:-1], levels[-1], loop)
        else:
            estimate = self.model.estimate(
                levels, self.band.body, shape, kernel.sequential[-1] if kernel.sequential else None
            )
            serial, breakdown = estimate.value, estimate.breakdown
        is_ragged = any(
            kernel.column in each.variables
            for stmt in walk(self.sunk)
            if stmt.has_loops and not isinstance(stmt, If | While)
            for each in stmt.values
        )
        # Of two schedules that the model cannot tell apart, the smaller is the better.
        serial *= (1 + 0.001 * kernel.rows * kernel.lanes / self.natural_lanes) * (1.5 if is_ragged else 1)
        tasks = prod(self.trips[name] for name in (*kernel.outer, *kernel.inner[:1])) / kernel.rows
        serial += self.context.runs * (_SETUP_CYCLES + 3 * len(self.folds) * (kernel.lanes - 1))
        threaded = self.context.threaded_cycles(
            serial, tasks * (self.trips[kernel.column] / kernel.lanes if kernel.column else 1)
        )

        def build() -> Block:
            cycles = None if threaded is None else self.context.formula(self.band.loops[0], serial)
            return microkernel_code(kernel, self.band, self.folds, self.context, cycles)

        decisions = tuple(self._decisions(kernel, threaded is not None))
        return Plan(
            threaded or serial,
            serial,
            build,
            decisions,
            ModelledMicrokernel(kernel, levels, self.band.body, breakdown),
        )

    def _decisions(self, kernel: Microkernel, threaded: bool) -> Iterator[Decision]:
        if threaded:
            yield decided(Technique.THREADS)
        if kernel.column and kernel.lanes > 1:
            yield decided(Technique.SIMD_LANES, kernel.lanes, kernel.column.name)
        if kernel.rows > 1:
            yield decided(Technique.REGISTER_ROWS, kernel.rows, kernel.inner[-1].name)
        if [*kernel.outer, *kernel.inner, *filter(None, [kernel.column]), *kernel.sequential] != list(
            self.trips
        ):
            yield decided(Technique.INTERCHANGE)
        if kernel.depth or (kernel.inner and kernel.column and kernel.width <= max(64, 2 * kernel.lanes)):
            yield decided(Technique.CACHE_TILES)
        if kernel.packed:
            yield decided(Technique.PACKING)
        if self.folds:
            yield decided(Technique.REDUCTION, tuple(fold.total.name for fold in self.folds))
