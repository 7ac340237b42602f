"""Lets a thread compute several points of a contraction, which share loads in registers and shared memory.

Each point still takes its terms in the original order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from pglc.backends.gpu.planning.mapping import Axis, located, points, tiles_of
from pglc.costmodels.gpu.kernel import sector_bytes
from pglc.ir.build import TRUE, Rewriter, both, index, op, substitution
from pglc.ir.dataflow import in_sequence, inputs, renamed
from pglc.ir.expr import Const, Element, Expr, Load, Var, const, load, new_index, nodes, ordered, twin, var
from pglc.ir.gpu import GROUP, GROUP_THREADS, THREAD, Barrier, Shared, Unrolled
from pglc.ir.places import Access, Place
from pglc.ir.poly import Operand, canonical, floordiv, largest, less, poly, smallest
from pglc.ir.stmt import Assign, Block, For, If, Local, Stmt, Store, assigned, loaded, rewrite, walk, when
from pglc.ir.types import I64, PTR

_SIDE = 16  # a group is a square of threads
_DEPTH = 8  # terms that are staged at a time
_VECTOR_BYTES = 16
_MOST_STAGED = 4
_MOST_NODES = 15

Names = list[list[dict[Var, Var]]]  # each point's own variables, by row and column


@dataclass(frozen=True)
class Contraction:
    """At each point, if `condition` holds: `before`, a loop that only sums into variables, and `after`.

    Each `staged` load of the loop varies with just one of the two axes.
    """

    batch: tuple[Axis, ...]
    row: Axis
    column: Axis
    before: Block
    loop: For
    after: Block
    condition: Expr
    staged: tuple[Load, ...]

    @classmethod
    def of(cls, axes: Sequence[Axis], body: Block) -> "Contraction | None":
        written = {s.address.array for stmt in body for s in stmt.stores if isinstance(s.address, Element)}
        condition: Expr = TRUE
        while len(body) == 1 and isinstance(test := body[0], If) and not test.otherwise:
            if test.condition.traps:
                return None
            condition, body = both(condition, test.condition), test.then
        loops = [at for at, stmt in enumerate(body) if stmt.has_loops]
        if len(axes) < 2 or len(loops) != 1 or not isinstance(loop := body[loops[0]], For):
            return None
        declares = any(isinstance(stmt, Local) for stmt in walk(body))
        if declares or not all(isinstance(stmt, Assign) for stmt in loop.body):
            return None
        column, changing = axes[-1], assigned(body) - {loop.index}
        staged = tuple(ordered(loaded(loop.body)))
        others = Rewriter(before=lambda node: const(0, node.type) if isinstance(node, Load) else None)
        is_plain = all(
            isinstance(each.address, Element)
            and not each.address.traps
            and each.address.array not in written
            and changing.isdisjoint(each.variables)
            for each in staged
        ) and not any(others(value).traps for stmt in loop.body for value in stmt.values)
        size = sum(1 for _ in nodes(*(others(value) for stmt in loop.body for value in stmt.values)))
        if not is_plain or len(staged) > _MOST_STAGED or size > _MOST_NODES:
            return None
        for row in reversed(axes[:-1]):
            pair = {row.index, column.index}
            is_uniform = not any(each.traps or each.variables & (pair | changing) for each in loop.values)
            # Every element of a tile is loaded, which a triangle allows only if its test is not data.
            if is_uniform and {each.variables & pair for each in staged} == {frozenset({e}) for e in pair}:
                if condition.variables & pair:
                    return None
                batch = tuple(each for each in axes[:-1] if each is not row)
                return cls(
                    batch, row, column, body[: loops[0]], loop, body[loops[0] + 1 :], condition, staged
                )
        return None

    @property
    def element_bytes(self) -> int:
        return max(each.type.bytes for each in (*self.staged, *assigned(self.loop.body)))

    @property
    def share(self) -> int:
        """A thread computes a square of this side."""
        return 8 if self.element_bytes <= 4 and len(self.staged) == 2 and len(self.loop.body) == 1 else 4

    @property
    def run(self) -> int:
        """A thread's points come in runs of this length, which one vector load fetches."""
        return min(_VECTOR_BYTES // self.element_bytes, 4)

    def _position(self, axis: Axis, at: Operand) -> Expr:
        """Where in the tile a thread's point lies.

        Pairs of neighbours have the same columns, which halves the cycles of a warp's vector loads.
        """
        run = self.run
        rows = floordiv(THREAD, 2 * _SIDE) * 2 + op("and", THREAD, index(1))
        thread = rows if axis is self.row else poly(op("and", op("lshr", THREAD, index(1)), index(_SIDE - 1)))
        return canonical(thread * run + floordiv(at, run) * (run * (_SIDE - 1)) + at)

    def _point(self, starts: dict[Axis, Expr], down: Operand, across: int) -> dict[Var, Expr]:
        pairs = (self.row, down), (self.column, across)
        return {axis.index: canonical(poly(starts[axis]) + self._position(axis, at)) for axis, at in pairs}

    def _by_rows(self, body: Block, starts: dict[Axis, Expr], names: Names, kept: Sequence[Var]) -> Block:
        """Runs `body` at each point. Registers have no subscripts, so the rows of `kept` rotate."""
        down, work = new_index("down"), list[Stmt]()
        for across, own in enumerate(names[0]):
            point = self._point(starts, down, across)
            is_inside = both(*(less(point[axis.index], axis.upper) for axis in (self.row, self.column)))
            work += when(is_inside, rewrite(renamed(body, own), substitution(point)))
        if not work:
            return ()
        moves: dict[Var, Expr] = {
            own[each]: below[each]
            for upper, lower in zip(names, [*names[1:], names[0]], strict=True)
            for own, below in zip(upper, lower, strict=True)
            for each in kept
        }
        return (For(down, index(0), index(self.share), (*work, *in_sequence(moves)), final=True),)

    def tiled(self) -> tuple[Expr, Block]:
        """The number of threads, and the kernel.

        The terms that do not fill a slab go first. After that, it computes from one half of shared memory
        while the next slab is on its way to the other.
        """
        loop, size = self.loop, self.share * _SIDE
        (row_tile, top), (column_tile, left) = tiles_of(self.row, size), tiles_of(self.column, size)
        starts = {self.row: top, self.column: left}
        slab, step, first, half = new_index("slab"), new_index("step"), var("first", I64), var("half", I64)
        tiles = [_Tile(self, each, starts) for each in self.staged]

        own = ordered(assigned((*self.before, loop, *self.after)) - {loop.index})
        names = [[{each: twin(each) for each in own} for _ in range(self.share)] for _ in range(self.share)]
        is_fixed = all(isinstance(stmt, Assign) and isinstance(stmt.value, Const) for stmt in self.before)
        kept = ordered(inputs((loop, *self.after)).intersection(own))
        zeros = tuple(Assign(each, const(0, each.type)) for each in own)
        before: Block = ()
        terms: Block = ()
        for down, across in product(range(self.share), repeat=2):
            spots = {
                self.row: self._position(self.row, down),
                self.column: self._position(self.column, across),
            }
            cells: dict[Expr, Expr] = {tile.load: tile.read(half, step, spots[tile.axis]) for tile in tiles}
            term = renamed(rewrite(loop.body, Rewriter(before=cells.get)), names[down][across])
            point = self._point(starts, down, across) | {loop.index: canonical(poly(first) + step)}
            terms += rewrite(term, substitution(point))
            before += renamed((*zeros, *self.before) if is_fixed else zeros, names[down][across])
        if not is_fixed:
            before += self._by_rows(self.before, starts, names, kept)
        after = self._by_rows(self.after, starts, names, ordered(inputs(self.after).intersection(own)))

        def fetched(start: Expr, is_whole: bool = True) -> Block:
            return tuple(stmt for tile in tiles for stmt in tile.fetch(start, is_whole))

        def staged(side: Expr) -> Block:
            return tuple(stmt for tile in tiles for stmt in tile.stage(side))

        count = largest(poly(loop.upper) - loop.lower, 0)
        odd, slabs = op("and", count, index(_DEPTH - 1)), floordiv(count, _DEPTH).expr()
        whole_start = canonical(poly(loop.lower) + odd)
        iteration = (
            Assign(first, canonical(poly(slab) * _DEPTH + whole_start)),
            Assign(half, op("and", slab, index(1))),
            Unrolled(step, index(0), index(_DEPTH), terms),
            *staged(op("xor", half, index(1))),
            # The barrier keeps these loads an iteration ahead of their use, however they are scheduled.
            *when(less(poly(slab) + 2, slabs), fetched(canonical(poly(first) + 2 * _DEPTH))),
            Barrier(),
        )
        sums = (
            *when(less(0, odd), (*fetched(loop.lower, is_whole=False), *staged(index(1)))),
            *when(less(0, slabs), (*fetched(whole_start), *staged(index(0)))),
            Barrier(),
            Assign(first, loop.lower),
            Assign(half, index(1)),
            *when(less(0, odd), (For(step, index(0), odd, terms, final=True),)),
            *when(less(1, slabs), fetched(canonical(poly(whole_start) + _DEPTH))),
            Barrier(),
            For(slab, index(0), slabs, iteration, final=True),
        )
        axes = (*self.batch, row_tile, column_tile)
        body = (
            *(stmt for tile in tiles for stmt in tile.declarations()),
            *located(GROUP, axes),
            *when(self.condition, (*before, *sums, *after)),
        )
        return op("mul", points(axes), index(GROUP_THREADS)), body


class _Tile:
    """One load's elements in shared memory, for two slabs of the loop and a tile's worth of one axis."""

    def __init__(self, contraction: Contraction, source: Load, starts: dict[Axis, Expr]) -> None:
        assert isinstance(source.address, Element)
        self.load, self.loop = source, contraction.loop
        self.axis = contraction.row if contraction.row.index in source.variables else contraction.column
        self.run = contraction.run
        self.start = starts[self.axis]
        self.memory = var(source.address.array.base.name, PTR)
        size = contraction.share * _SIDE
        # The padding spreads a column over the banks.
        self.pitch_bytes = size * source.type.bytes + _VECTOR_BYTES
        # Neighbouring threads follow the memory.
        access = Access(source.address, source.type.bytes, None, False, Place(), source)
        follows_loop = sector_bytes(access, self.loop.index) < sector_bytes(access, self.axis.index)
        self.held: list[tuple[Var, Expr, Expr]] = []
        for trip in range(size * _DEPTH // GROUP_THREADS):
            if follows_loop:
                step = op("and", THREAD, index(_DEPTH - 1))
                spot = canonical(floordiv(THREAD, _DEPTH) + trip * GROUP_THREADS // _DEPTH)
            else:
                step = canonical(floordiv(THREAD, size) + trip * GROUP_THREADS // size)
                spot = op("and", THREAD, index(size - 1))
            self.held.append((var("held", source.type), step, spot))

    def declarations(self) -> Block:
        zeros = (Assign(name, const(0, name.type)) for name, _, _ in self.held)
        return Shared(self.memory, 2 * _DEPTH * self.pitch_bytes), *zeros

    def _address(self, half: Expr, step: Expr, spot: Expr) -> Expr:
        offset = (poly(half) * _DEPTH + step) * self.pitch_bytes + poly(spot) * self.load.type.bytes
        return op("ptradd", self.memory, canonical(offset))

    def read(self, half: Expr, step: Expr, spot: Expr) -> Expr:
        starts_run = poly(spot).offset % self.run == 0
        align = self.load.type.bytes * (self.run if starts_run else 1)
        return load(self.load.type, self._address(half, step, spot), align)

    def fetch(self, first: Expr, is_whole: bool) -> Block:
        """Past an edge, a thread loads the last element again."""
        fetches = []
        for name, step, spot in self.held:
            term = canonical(poly(first) + step)
            place = {
                self.loop.index: term if is_whole else smallest(term, poly(self.loop.upper) - 1),
                self.axis.index: smallest(poly(self.start) + spot, poly(self.axis.upper) - 1),
            }
            fetches.append(Assign(name, substitution(place)(self.load)))
        return tuple(fetches)

    def stage(self, half: Expr) -> Block:
        return tuple(
            Store(self._address(half, step, spot), name, name.type.bytes) for name, step, spot in self.held
        )
