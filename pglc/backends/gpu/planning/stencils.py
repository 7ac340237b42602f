"""Lets neighbouring points of a stencil share their loads: in shared memory, and in registers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import prod

from pglc.backends.gpu.planning.mapping import Axis, located, points, tiles_of
from pglc.backends.gpu.planning.memory import Memory
from pglc.ir.build import Rewriter, index, op, substitution
from pglc.ir.expr import Const, Element, Expr, Load, Var, element, is_op, load, new_index, nodes, ordered, var
from pglc.ir.gpu import GROUP, GROUP_THREADS, THREAD, Barrier, Shared, Unrolled
from pglc.ir.poly import Poly, byte_offset, canonical, less, poly, smallest
from pglc.ir.stmt import Assign, Block, For, If, Store, While, assigned, loaded, rewrite, walk, when
from pglc.ir.types import I32, I64, PTR
from pglc.passes.transform.jam import jammed

_ROWS = 4  # of each thread
_SIDE = 32  # of a group's square of points
_LEAST_READS = 5  # of a patch at each point. Fewer do not repay the barrier.
_MOST_SHARED_BYTES = 32 << 10  # all that OpenCL promises
_MOST_JAMMED_NODES = 240


def _is_short(body: Block) -> bool:
    is_straight = all(isinstance(stmt, Assign) or type(stmt) is Store for stmt in body)
    return is_straight and sum(1 for _ in nodes(*(v for s in body for v in s.values))) <= _MOST_JAMMED_NODES


def _row_by_row(row: Var, first: Expr, upper: Expr, body: Block) -> Block:
    """A thread's rows. Those of a short body are interleaved, so that they share their loads."""
    rest = For(row, first, smallest(poly(first) + _ROWS, upper), body, final=True)
    if not _is_short(body):
        return (rest,)
    whole = jammed(body, row, [canonical(poly(first) + at) for at in range(_ROWS)], frozenset())
    return when(less(poly(first) + (_ROWS - 1), upper), rewrite(whole, Rewriter(after=_tidy)), (rest,))


def _tidy(node: Expr) -> Expr:
    return op("ptradd", node.args[0], canonical(node.args[1])) if is_op(node, "ptradd") else node


def in_rows(axes: Sequence[Axis], body: Block) -> tuple[tuple[Axis, ...], Block] | None:
    """A stencil whose neighbouring rows read the same elements takes several rows in each thread."""
    if len(axes) < 2 or not _is_short(body):
        return None
    row, loads = axes[-2], loaded(body)
    offsets = {(e.address.array, byte_offset(e.address)) for e in loads if isinstance(e.address, Element)}
    below = [substitution({row.index: canonical(poly(row.index) + rows)}) for rows in (1, 2)]
    shared = [(array, offset) for array, offset in offsets if row.index in offset.atoms]
    if not any((array, poly(moved(offset.expr()))) in offsets for array, offset in shared for moved in below):
        return None
    tile, top = tiles_of(row, _ROWS)
    return (*axes[:-2], tile, axes[-1]), _row_by_row(row.index, top, row.upper, body)


@dataclass
class _Patch:
    """Loads that read within a fixed distance of `centre`, each with its shifts in rows and in columns."""

    centre: Load
    windows: dict[Var, range]  # the inner loops that a shift may follow
    shifts: dict[Load, tuple[Poly, Poly]] = field(default_factory=dict)

    def reach(self, side: int) -> range:
        ends = []
        for shift in (each[side] for each in self.shifts.values()):
            terms = [
                (shift.terms[name,] * values[0], shift.terms[name,] * values[-1])
                for name, values in self.windows.items()
                if (name,) in shift.terms
            ]
            ends += [shift.offset + sum(map(pick, terms)) for pick in (min, max)]
        return range(min(ends), max(ends) + 1)

    @property
    def reads(self) -> int:
        return sum(
            prod(len(values) for name, values in self.windows.items() if name in each.variables)
            for each in self.shifts
        )

    @property
    def shape(self) -> tuple[int, int]:
        return _SIDE + len(self.reach(0)) - 1, _SIDE + len(self.reach(1)) - 1

    @property
    def bytes(self) -> int:
        return -(-prod(self.shape) * self.centre.type.bytes // 16) * 16


def _patches(row: Var, column: Var, body: Block) -> Iterator[_Patch]:
    written = {s.address.array for stmt in body for s in stmt.stores if isinstance(s.address, Element)}
    windows = {
        stmt.index: range(stmt.lower.value, stmt.upper.value)
        for stmt in walk(body)
        if isinstance(stmt, For) and isinstance(stmt.lower, Const) and isinstance(stmt.upper, Const)
    }
    windows = {name: values for name, values in windows.items() if values}
    # Only an access that surely happens shows that its row has been copied.
    is_sure = not any(
        isinstance(stmt, If | While) or (isinstance(stmt, For) and stmt.index not in windows)
        for stmt in walk(body)
    )
    changing, found = assigned(body), dict[Load, _Patch]()
    for each in ordered(loaded(body)):
        address = each.address
        if not isinstance(address, Element) or address.array in written:
            continue
        subscripts = list(map(poly, address.subscripts))
        along = [[at for at, e in enumerate(address.subscripts) if v in e.variables] for v in (row, column)]
        if any(len(at) != 1 for at in along) or along[0] >= along[1]:
            continue
        shifts = []
        for (at,), name in zip(along, (row, column), strict=True):
            terms = subscripts[at].terms.items()
            shifts.append(Poly((m, c) for m, c in terms if not m or (len(m) == 1 and m[0] in windows)))
            subscripts[at] -= shifts[-1]
            if subscripts[at].slope(name) != poly(1):
                break
        else:
            centre = element(address.array, map(canonical, subscripts), address.args[0])
            is_safe = not any(e.traps for e in centre.args) and (is_sure or not address.array.row_pointers)
            if is_safe and changing.isdisjoint(centre.variables):
                key = load(each.type, centre, each.type.bytes)
                found.setdefault(key, _Patch(key, windows)).shifts[each] = shifts[0], shifts[1]
    return (patch for patch in found.values() if patch.reads >= _LEAST_READS)


@dataclass(frozen=True)
class Stencil:
    """A group copies all that its square of points reads to shared memory, and computes from there."""

    axes: tuple[Axis, ...]
    body: Block
    patches: tuple[_Patch, ...]

    @classmethod
    def of(cls, axes: Sequence[Axis], body: Block) -> "Stencil | None":
        if len(axes) < 2:
            return None
        patches: list[_Patch] = []
        for patch in sorted(_patches(axes[-2].index, axes[-1].index, body), key=lambda each: -each.reads):
            is_dense = 2 * prod(patch.shape) <= patch.reads * _SIDE**2
            if is_dense and sum(each.bytes for each in (*patches, patch)) <= _MOST_SHARED_BYTES:
                patches.append(patch)
        return cls(tuple(axes), body, tuple(patches)) if patches else None

    def tiled(self, memory: Memory) -> tuple[Expr, Block]:
        """The number of threads, and the kernel."""
        *batch, row, column = self.axes
        (row_tile, top), (column_tile, left) = tiles_of(row, _SIDE), tiles_of(column, _SIDE)
        down, across = new_index("down"), op("and", THREAD, index(_SIDE - 1))
        copies: Block = ()
        cells: dict[Expr, Expr] = {}
        for patch in self.patches:
            shared, type = var("patch", PTR), patch.centre.type
            copies += (Shared(shared, patch.bytes), self._copy(patch, shared, (top, left), memory))
            corner = patch.reach(0).start, patch.reach(1).start
            for each, (rows, columns) in patch.shifts.items():
                cell = (rows + down - corner[0]) * patch.shape[1] + columns + across - corner[1]
                cells[each] = load(type, op("ptradd", shared, canonical(cell * type.bytes)), type.bytes)
        point = (
            Assign(row.index, canonical(poly(top) + down)),
            *rewrite(self.body, Rewriter(before=cells.get)),
        )
        first = canonical(poly(op("lshr", THREAD, index(_SIDE.bit_length() - 1))) * _ROWS)
        axes = (*batch, row_tile, column_tile)
        body = (
            *located(GROUP, axes),
            *copies,
            Barrier(),
            Assign(column.index, canonical(poly(left) + across)),
            *when(
                less(column.index, column.upper),
                _row_by_row(down, first, canonical(poly(row.upper) - top), point),
            ),
        )
        return op("mul", points(axes), index(GROUP_THREADS)), body

    def _copy(self, patch: _Patch, shared: Var, corner: tuple[Expr, Expr], memory: Memory) -> For:
        """A cell that no point reads gets any element, and spare threads copy the last cell again."""
        (height, width), trip = patch.shape, new_index("trip")
        cell = smallest(poly(trip) * GROUP_THREADS + THREAD, height * width - 1)
        narrow = op("trunc", cell, type=I32), op("trunc", index(width), type=I32)
        place = {}
        for side, (axis, opcode) in enumerate(zip(self.axes[-2:], ("udiv", "urem"), strict=True)):
            reach, within = patch.reach(side), op("zext", op(opcode, *narrow), type=I64)
            last = poly(axis.upper) + (reach[-1] - 1)
            place[axis.index] = smallest(poly(corner[side]) + within + reach.start, last)
        address, size = substitution(place)(patch.centre.address), patch.centre.type.bytes
        assert isinstance(address, Element)
        value = load(patch.centre.type, memory.nearest(address, size), size)
        store = Store(op("ptradd", shared, canonical(poly(cell) * size)), value, size)
        return Unrolled(trip, index(0), index(-(-height * width // GROUP_THREADS)), (store,))
