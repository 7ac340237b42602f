"""The schedule of a perfect nest: tiles for threads and caches, rows of registers, and SIMD lanes.

    on threads, for each value of `outer`, tile of the first of `inner`, and tile of `column`:
        for each tile of the first sequential loop:
            copy the operands that `inner` loops reuse
            for each value of `inner`, the last of them `rows` at a time:
                for each strip of `lanes` values of `column`:
                    the sequential loops, in their order, around the body

Only loops that no dependence crosses are moved, so every element sees its operations in the original order.
"""

from dataclasses import dataclass

from pglc.backends.cpu.planning.interior import interior
from pglc.backends.cpu.planning.lanes import (
    Strip,
    broadcast,
    first_lanes,
    in_lanes,
    is_mostly_strided,
    lane_of,
)
from pglc.backends.cpu.planning.packing import Packer
from pglc.backends.cpu.planning.plan import TILE_CYCLES, Context, Microkernel
from pglc.ir.build import TRUE, both, index, op, substitution
from pglc.ir.dataflow import carried, in_sequence
from pglc.ir.expr import Expr, Var, new_index, ordered, var
from pglc.ir.poly import at_most, canonical, largest, less, poly, smallest
from pglc.ir.stmt import Assign, Block, For, Stmt, loaded, walk, when
from pglc.passes.legality.reductions import Fold
from pglc.passes.transform.band import Band, Polytope
from pglc.passes.transform.jam import jammed
from pglc.passes.transform.registers import with_early_loads, with_registers
from pglc.passes.transform.speculation import with_lanes_loaded_once
from pglc.passes.transform.threads import MOST_PARTS, THREADS, on_threads, quotient_up

MOST_ROWS_IN_TILE = 512
_TASKS_PER_THREAD = 4
_LEAST_SUMMED_STRIPS = 32  # in a task, which must then add up its lanes one by one


@dataclass(frozen=True)
class _Axis:
    """One dimension of the grid of tasks. `enter` sets up a task's part of it from the tile's number."""

    tile: Var
    count: Expr
    enter: Block


def microkernel_code(
    kernel: Microkernel, band: Band, folds: tuple[Fold, ...], context: Context, cycles: Expr | None
) -> Block:
    """With `cycles`, the formula for its cost, the tasks go to threads."""
    return _Builder(kernel, band, folds, context).build(cycles)


class _Builder:
    def __init__(self, kernel: Microkernel, band: Band, folds: tuple[Fold, ...], context: Context) -> None:
        self.kernel = kernel
        self.band = band
        self.folds = folds
        self.context = context
        self.domain: Polytope = band.domain
        self.setup: list[Stmt] = []
        self._has_loops = any(each.has_loops for each in band.body)
        self.padded: frozenset[Expr] = frozenset()
        self.totals = {
            f.total: var(f.total.name, f.total.type.vector(kernel.lanes)) for f in folds if kernel.lanes > 1
        }

    def build(self, cycles: Expr | None) -> Block:
        axes = self._axes(threaded=cycles is not None)
        body = self._task()
        if cycles is None:
            for axis in reversed(axes):
                body = (For(axis.tile, index(0), axis.count, (*axis.enter, *body), final=True),)
            return (*self.setup, *self._with_totals(body))
        task = new_index("task")
        number: Expr = task
        decode: list[Stmt] = []
        for axis in reversed(axes):
            decode += [
                Assign(axis.tile, number if axis is axes[0] else op("urem", number, axis.count)),
                *axis.enter,
            ]
            number = op("udiv", number, axis.count)
        return (
            *self.setup,
            *on_threads(task, _product(axes), (*decode, *self._with_totals(body)), cycles, self.folds),
        )

    def _held(self, name: str, value: Expr) -> Expr:
        if not value.args:
            return value
        self.setup.append(Assign(holder := new_index(name), value))
        return holder

    def _axes(self, threaded: bool) -> list[_Axis]:
        """Tiles shrink at run time until there are enough tasks for the threads."""
        kernel = self.kernel
        is_fixed = any(fold.rounds for fold in self.folds)
        wanted = index(MOST_PARTS // 2) if is_fixed else canonical(poly(THREADS) * _TASKS_PER_THREAD)
        axes: dict[Var, _Axis] = {}
        tile_sizes: dict[Var, int] = {}

        def add(name: Var, multiple: int, most: int) -> None:
            tile_sizes[name] = most
            lower, upper = self.band.domain.bounds(name, ())
            lower = self._held("lower", lower)
            extent = self._held("extent", largest(poly(upper) - lower, 0))
            tile, size = new_index("tile"), poly(most)
            if most == 1 and name in kernel.outer:
                axes[name] = _Axis(tile, extent, (Assign(name, canonical(poly(lower) + tile)),))
                return
            if most > multiple:
                pieces = (
                    quotient_up(wanted, largest(_product(list(axes.values())), 1)) if threaded else index(1)
                )
                pieces = largest(pieces, quotient_up(extent, index(most)), 1)
                groups = quotient_up(quotient_up(extent, pieces), index(multiple))
                is_light = self.totals and not (kernel.inner or kernel.sequential or self._has_loops)
                least = min(_LEAST_SUMMED_STRIPS, most // multiple) if is_light else 1
                size = poly(self._held("size", largest(groups, least))) * multiple
            start = new_index(f"{name.name}_start")
            count = self._held("tiles", quotient_up(extent, size.expr()))
            axes[name] = _Axis(tile, count, (Assign(start, canonical(size * tile + lower)),))
            self.domain = self.domain.within(name, start, size + start)

        for name in kernel.outer:
            add(name, 1, 1)
        is_panel = kernel.column is not None and kernel.width == kernel.lanes
        if kernel.column and is_panel:
            add(kernel.column, kernel.lanes, kernel.lanes)
        if kernel.inner:
            rows = kernel.rows if len(kernel.inner) == 1 else 1
            add(kernel.inner[0], rows, MOST_ROWS_IN_TILE if is_panel or kernel.width > 64 else 64)
        if kernel.column and not is_panel and (threaded or kernel.inner or kernel.depth):
            add(
                kernel.column,
                kernel.lanes * (1 if kernel.lanes > 1 else min(16, kernel.width // 2)),
                kernel.width,
            )
        self._limit_empty_space(tile_sizes)
        return [axes[name] for name in (*kernel.outer, *kernel.inner[:1], kernel.column) if name in axes]

    def _limit_empty_space(self, tile_sizes: dict[Var, int]) -> None:
        """Tiles and moved loops cover the box around the nest, of which a narrow band fills little."""
        loops, kernel = self.band.loops, self.kernel
        names = {loop.index for loop in loops}
        sliding = {loop.index for loop in loops if all(names & bound.variables for bound in loop.values)}
        if kernel.depth and kernel.sequential[0] in sliding:
            tile_sizes = {**tile_sizes, kernel.sequential[0]: kernel.depth}
        if not (moved := sliding & {*kernel.outer, *kernel.inner, kernel.column, *tile_sizes}):
            return
        ends = {name: self.band.domain.bounds(name, ()) for name in ordered(moved | tile_sizes.keys())}
        extents = {name: largest(poly(upper) - lower, 0) for name, (lower, upper) in ends.items()}
        cycles = poly(TILE_CYCLES)
        for name, size in tile_sizes.items():
            cycles *= quotient_up(extents[name], index(size))
        for name in ordered(moved):
            cycles += extents[name]
        self.context.limit_overhead(loops[:1], cycles.expr())

    def _task(self) -> Block:
        kernel, outer = self.kernel, self.kernel.outer
        if kernel.depth is None:
            return when(self.domain.is_inhabited(outer), self._tile())
        name, start = kernel.sequential[0], new_index("depth")
        lower, upper = self.domain.bounds(name, outer)
        self.domain = self.domain.within(name, start, poly(start) + kernel.depth)
        return (
            For(
                start,
                lower,
                upper,
                when(self.domain.is_inhabited(outer), self._tile()),
                step=kernel.depth,
                final=True,
            ),
        )

    def _tile(self) -> Block:
        kernel, context = self.kernel, self.context
        parallel = [*kernel.outer, *kernel.inner, *filter(None, [kernel.column])]
        body = self.band.body
        for at, name in reversed(list(enumerate(kernel.sequential))):
            body = (For(name, *self.domain.bounds(name, [*parallel, *kernel.sequential[:at]]), body),)
        place = context.place._replace(indices=(*context.place.indices, *parallel)).given(
            self.band.domain.is_inhabited(parallel)
        )
        body = with_early_loads(with_registers(body, context.facts, place))
        if kernel.column and kernel.lanes > 1:
            body = with_lanes_loaded_once(body, kernel.column, place, context.facts)
        copying: Block = ()
        if kernel.packed and kernel.column:
            first, end = self.domain.bounds(kernel.column, kernel.outer)
            packer = Packer(kernel.column, first, kernel.lanes, {*kernel.inner}, context.facts, place)
            body = packer.reading_copies(body, kernel.packed)
            self.padded = frozenset(packer.buffers)
            copying = (
                *packer.declarations,
                *self._masked_strip(tuple(packer.copies), first, end, is_copy=True),
            )
        loops = self._rows(body) if kernel.inner else self._strips(body, *self._columns())
        for at, name in reversed(list(enumerate(kernel.inner[:-1]))):
            loops = (
                For(name, *self.domain.bounds(name, [*kernel.outer, *kernel.inner[:at]]), loops, final=True),
            )
        return (*copying, *loops)

    def _columns(self) -> tuple[Expr, Expr]:
        kernel = self.kernel
        return (
            self.domain.bounds(kernel.column, [*kernel.outer, *kernel.inner])
            if kernel.column
            else (index(0), index(1))
        )

    def _rows(self, body: Block) -> Block:
        """Rows are jammed where there are enough of them and they have the same columns."""
        kernel = self.kernel
        row, columns = kernel.inner[-1], self._columns()
        lower, upper = self.domain.bounds(row, [*kernel.outer, *kernel.inner[:-1]])
        single = self._strips(body, *columns)
        if kernel.rows == 1:
            return (For(row, lower, upper, single, final=True),)
        top = new_index(row.name)
        rows = [canonical(poly(top) + at) for at in range(kernel.rows)]
        first, *others = ([substitution({row: each})(bound) for bound in columns] for each in rows)
        is_whole = both(
            less(rows[-1], upper),
            *(op("eq", a, b) for other in others for a, b in zip(first, other, strict=True)),
        )
        together = self._strips(
            jammed(body, row, rows, {fold.total for fold in self.folds}), first[0], first[1]
        )
        apart = For(row, top, smallest(poly(top) + kernel.rows, upper), single, final=True)
        return (For(top, lower, upper, when(is_whole, together, [apart]), step=kernel.rows, final=True),)

    def _strip(self, first: Expr, totals: dict[Var, Var]) -> Strip:
        assert self.kernel.column
        return Strip(
            self.kernel.column, first, self.kernel.lanes, self.context.model.machine, totals, self.padded
        )

    def _can_mask(self, body: Block) -> bool:
        sizes = [each.type.bytes for each in loaded(body)] + [
            s.value.type.bytes for stmt in body for s in stmt.stores
        ]
        return self.context.model.machine.masks(min(sizes, default=8))

    def _masked_strip(self, body: Block, first: Expr, end: Expr, is_copy: bool = False) -> Block:
        """At most one strip, which may be incomplete."""
        assert self.kernel.column
        start, count = new_index("strip"), new_index("count")
        setup = Assign(start, first), Assign(count, smallest(poly(end) - start, self.kernel.lanes))
        is_slow = not is_copy and is_mostly_strided(body, self.kernel.column)
        is_slow |= not is_copy and self.kernel.column in self.band.butterflies  # which often has one element
        apart = (For(self.kernel.column, start, canonical(poly(start) + count), body, final=True),)
        if is_slow or not self._can_mask(body):
            return (*setup, *apart)
        strip = self._strip(start, {} if is_copy else self.totals)
        together = in_lanes(body, strip, first_lanes(count, self.kernel.lanes))
        few = 0 if self.kernel.packed or not _llvm_vectorises(body) else strip.few_lanes
        return (*setup, *when(less(few, count), together, apart if few else ()))

    def _strips(self, body: Block, lower: Expr, upper: Expr) -> Block:
        kernel, context = self.kernel, self.context
        if kernel.column is None:
            return body
        if kernel.lanes == 1:
            return (For(kernel.column, lower, upper, body),)
        start = new_index(kernel.column.name)
        is_inside, simpler = interior(
            body, kernel.column, start, kernel.lanes, context.model.guess, context.facts.notation
        )
        if (
            kernel.packed
            and is_inside is TRUE
            and self._can_mask(body)
            and not is_mostly_strided(body, kernel.column)
        ):
            return self._masked_strip(body, lower, upper)
        whole = in_lanes(simpler, self._strip(start, self.totals))
        if is_inside is not TRUE:
            choice = when(
                both(at_most(poly(start) + kernel.lanes, upper), is_inside),
                whole,
                self._masked_strip(body, start, upper),
            )
            return (For(start, lower, upper, choice, step=kernel.lanes, final=True),)
        rest = canonical(poly(upper) - op("floormod", largest(poly(upper) - lower, 0), index(kernel.lanes)))
        return For(start, lower, rest, whole, step=kernel.lanes, final=True), *self._masked_strip(
            body, rest, upper
        )

    def _with_totals(self, body: Block) -> Block:
        """Each lane has its own part of a reduction."""
        if not self.totals:
            return body
        lane = new_index("lane")
        starts = [
            Assign(self.totals[f.total], broadcast(f.starts[f.total], self.kernel.lanes)) for f in self.folds
        ]
        parts = {total: lane_of(vector, lane) for total, vector in self.totals.items()}
        merges = tuple(stmt for fold in self.folds for stmt in in_sequence(fold.merged(parts)))
        return (*starts, *body, For(lane, index(0), index(self.kernel.lanes), merges))


def _llvm_vectorises(body: Block) -> bool:
    """Whether some inner loop only sums integers, and so fills the lanes by itself in the plain build."""
    return any(
        isinstance(loop, For) and {each.type.kind for each in carried(loop)} == {"int"} for loop in walk(body)
    )


def _product(axes: list[_Axis]) -> Expr:
    total = poly(1)
    for axis in axes:
        total *= axis.count
    return total.expr()
