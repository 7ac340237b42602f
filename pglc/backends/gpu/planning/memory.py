"""Which part of each array goes to the device, and where its elements lie there.

Where a subscript depends on data, the window is a guess. The kernel checks each access against it. After a
miss the runtime widens the window and starts again.
"""

from dataclasses import dataclass, replace

from pglc.costmodels.gpu.kernel import BlockCounts, copy_seconds, product
from pglc.ir.build import FALSE, Rewriter, both, either, index, op, real, select
from pglc.ir.expr import Array, Element, Expr, Load, Var, const, load, ordered, var
from pglc.ir.gpu import MISSED, STATUS, Buffer, Exit, Use, Window
from pglc.ir.places import Access, accesses
from pglc.ir.poly import Poly, byte_offset, canonical, largest, poly, smallest
from pglc.ir.region import Region, Require
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Block, If, Local, Stmt, Store, While, transform, walk
from pglc.ir.types import F64, I64, PTR
from pglc.passes.legality.facts import Facts, wide
from pglc.passes.legality.spans import hull, spans_of

MOST_BUFFERS = 64  # as in the runtime
_ALIGNMENT = 16  # an element keeps its offset from the array's base, modulo this
_FARTHEST = 1 << 52


def status_slot(number: int) -> Expr:
    return op("ptradd", STATUS, index(8 * number))


def _buffer(number: int, name: str) -> Buffer:
    return Buffer(number, var(name, PTR), var("first", I64), var("end", I64))


@dataclass(frozen=True)
class _Placed:
    buffer: Buffer
    window: Window
    use: Use
    top_row: Expr
    checks: tuple[Expr, ...]
    guessed_bytes: Expr


class Memory:
    """Buffer 0 takes the results of reductions. An array gets its buffer when a kernel first uses it."""

    def __init__(self, region: Region, facts: Facts) -> None:
        self.region = region
        self.facts = facts
        self.results = _buffer(0, "results")
        self.locals = {stmt.target: stmt.bytes for stmt in walk(region.body) if isinstance(stmt, Local)}
        self.groups: dict[Array, list[Access]] = {}
        for each in accesses(region.body):
            if isinstance(each.address, Element):
                self.groups.setdefault(each.address.array, []).append(each)
        if deep := [each for each in self.groups if each.row_pointers > 1]:
            raise Refusal(Obstacle.ALIASING, f"`{deep[0].base.name}` has two levels of pointers")
        self.placed: dict[Array, _Placed] = {}
        self.filled_bytes: dict[Array, Expr] = {}
        self.fresh_bytes: dict[Array, Expr] = {}  # filled before anything reads them
        self._ends: dict[Array, tuple[Expr, Expr, bool]] = {}

    def _is_regular(self, value: Poly, access: Access) -> bool:
        return all(atom in access.place.indices or self.facts.is_constant(atom) for atom in value.atoms)

    def ends(self, array: Array) -> tuple[Expr, Expr, bool]:
        """The least and the most byte offset of the regular accesses, and whether there are others."""
        if array not in self._ends:
            spans, is_checked = [], False
            by_place: dict[object, list[tuple[Poly, int, Access]]] = {}
            for each in self.groups[array]:
                assert isinstance(each.address, Element)
                offset = byte_offset(each.address)
                by_place.setdefault((offset - offset.offset, each.place), []).append(
                    (offset, each.bytes, each)
                )
            for group in by_place.values():
                found = spans_of(group, self.facts) if self._is_regular(group[0][0], group[0][2]) else None
                spans += found or []
                is_checked |= found is None
            self._ends[array] = (*(hull(spans) if spans else (wide(0), wide(-1))), is_checked)
        return self._ends[array]

    def is_checked(self, array: Array) -> bool:
        return array.base not in self.locals and self.ends(array)[2]

    def _rows(self, array: Array) -> tuple[Expr, Expr]:
        values = [(poly(each.address.args[1]), 1, each) for each in self.groups[array]]
        is_regular = all(self._is_regular(value, each) for value, _, each in values)
        if not (spans := spans_of(values, self.facts) if is_regular else None) or self.is_checked(array):
            raise Refusal(
                Obstacle.ALIASING, f"its data decide which part of the rows of `{array.base.name}` it uses"
            )
        return hull(spans)

    def _place(self, array: Array) -> _Placed:
        if len(self.placed) + 1 == MOST_BUFFERS:
            raise Refusal(Obstacle.BUDGET, f"it uses over {MOST_BUFFERS - 1} arrays")
        buffer, unit = _buffer(len(self.placed) + 1, array.base.name), index(min(array.unit_bytes, 8))
        if size := self.locals.get(array.base):
            window = Window(const(0, PTR), index(0), index(size), index(-1), index(0), unit, index(0))
            return _Placed(buffer, window, Use.NONE, index(0), (), real(0))
        least, most, is_checked = self.ends(array)
        use = Use.CHECKED if is_checked else Use.NONE
        for each in self.groups[array]:
            use |= Use.WRITTEN if each.written else Use.READ
        ends, base, top, rows, stride = [least, most], array.base, index(0), index(-1), index(0)
        first, end = op("trunc", least, type=I64), op("add", op("trunc", most, type=I64), index(1))
        if is_checked and (size := self.facts.object_bytes.get(array.base)):
            first, end = op("smin", first, index(0)), op("smax", end, index(size))
        return self._with_rows(
            array,
            _Placed(
                buffer,
                Window(base, first, end, rows, stride, unit, index(use)),
                use,
                top,
                tuple(ends),
                self._guess(array, is_checked),
            ),
        )

    def _with_rows(self, array: Array, placed: _Placed) -> _Placed:
        if not array.row_pointers:
            return placed
        ends = self._rows(array)
        top, bottom = (op("trunc", each, type=I64) for each in ends)
        table = op("ptradd", array.base, canonical(poly(top) * array.strides[0] + array.table_offset))
        rows = largest(poly(bottom) - top + 1, 0)
        window = replace(placed.window, base=table, rows=rows, row_stride=array.strides[0])
        return replace(placed, window=window, top_row=top, checks=(*placed.checks, *ends))

    def _guess(self, array: Array, is_checked: bool) -> Expr:
        """An array that is indexed by data has an element for each iteration of the two innermost loops."""
        if not is_checked:
            return real(0)
        access = self.groups[array][0]
        nest = BlockCounts(self.region.body, (), self.region.constants)
        varying = [each for each in access.place.indices if each in access.address.variables]
        return product(nest.count(varying[-2:]), access.bytes)

    def nearest(self, address: Element, size: int) -> Expr:
        """On the device, the element if the window holds it, and else some other that can be read."""
        return self._device_address(address, size, set(), clamps=True)

    def _device_address(self, address: Expr, size: int, private: set[Var], clamps: bool = False) -> Expr:
        if not isinstance(address, Element):
            if address.variables & {*(each.pointer for each in self.buffers), *private}:
                return address
            raise Refusal(Obstacle.ALIASING, "it follows pointers, which mean nothing on a GPU")
        array, offset = address.array, byte_offset(address)
        if offset.divided(size) is None or size not in (1, 2, 4, 8):
            raise Refusal(Obstacle.OPERATION, f"an access to `{array.base.name}` is not aligned")
        if address.args[0] in private:
            return op("ptradd", address.args[0], offset.expr())
        if array not in self.placed:
            self.placed[array] = self._place(array)
        buffer = self.placed[array].buffer
        start = op("and", buffer.first, index(-_ALIGNMENT))
        if clamps:
            inside = largest(smallest(offset, poly(buffer.end) - size), buffer.first)
            offset = poly(op("and", inside, index(-size)))
        if array.row_pointers:
            pitch = op("and", canonical(poly(buffer.end) - start + (_ALIGNMENT - 1)), index(-_ALIGNMENT))
            offset += (poly(address.subscripts[0]) - self.placed[array].top_row) * pitch
        return op("ptradd", buffer.pointer, canonical(offset - start))

    def on_device(self, body: Block) -> Block:
        """A kernel's body with its accesses checked where they must be, and moved to the buffers."""
        private = {stmt.target for stmt in walk(body) if isinstance(stmt, Local)}

        def address_of(address: Expr, size: int) -> Expr:
            return self._device_address(moved(address), size, private)

        def moved_load(node: Expr) -> Expr | None:
            if not isinstance(node, Load):
                return None
            align = node.type.bytes if isinstance(node.address, Element) else node.align
            return load(node.type, address_of(node.address, node.type.bytes), align)

        moved = Rewriter(before=moved_load)

        def check(address: Expr, size: int) -> Block:
            if not isinstance(address, Element) or not self.is_checked(address.array):
                return ()
            address_of(address, size)
            buffer, offset = self.placed[address.array].buffer, moved(byte_offset(address).expr())
            outside = either(
                op("slt", offset, buffer.first), op("sgt", offset, op("sub", buffer.end, index(size)))
            )
            notes = {MISSED: index(1), 2 * buffer.number + 2: index(1), 2 * buffer.number + 3: offset}
            return (If(outside, (*(Store(status_slot(at), note, 8) for at, note in notes.items()), Exit())),)

        def visit(stmt: Stmt) -> Block:
            loads = ordered(frozenset[Load]().union(*(value.loads for value in stmt.values)))
            checks = tuple(line for each in loads for line in check(each.address, each.type.bytes))
            if isinstance(stmt, Store):
                size = stmt.value.type.bytes
                address = address_of(stmt.address, size)
                changed = replace(stmt, address=address, value=moved(stmt.value), align=size, tag=None)
                return (*checks, *check(stmt.address, size), changed)
            if isinstance(stmt, While):
                return (replace(stmt.map_values(moved), head=(*stmt.head, *checks)),)
            return (*checks, stmt.map_values(moved))

        body = transform(body, visit)
        if any(map(self.is_checked, self.groups)):  # after a miss, the buffers hold unfinished work
            has_missed = op("ne", load(I64, status_slot(MISSED), 8), index(0))
            return (If(op("eq", has_missed, FALSE), body),)
        return body

    @property
    def buffers(self) -> list[Buffer]:
        return [self.results, *(each.buffer for each in self.placed.values())]

    def windows(self, result_bytes: int) -> tuple[Window, ...]:
        """An array is FILLED if one kernel writes all of its window, so that nothing needs comparing.

        If that comes before any read, it is not sent either.
        """
        found = [
            Window(const(0, PTR), index(0), index(result_bytes), index(-1), index(0), index(8), index(0))
        ]
        for array, each in self.placed.items():
            window = each.window
            if array in self.filled_bytes and not array.row_pointers and each.use & ~Use.READ == Use.WRITTEN:
                size = op("sub", window.end, window.first)
                use = select(
                    op("eq", self.filled_bytes[array], size), index(each.use | Use.FILLED), window.use
                )
                if array in self.fresh_bytes:
                    use = select(
                        op("eq", self.fresh_bytes[array], size), index(Use.WRITTEN | Use.FILLED), use
                    )
                window = replace(window, use=use)
            found.append(window)
        return tuple(found)

    def guard(self) -> Block:
        ends = (end for each in self.placed.values() for end in each.checks)
        near = both(*(op("ult", op("add", end, wide(_FARTHEST)), wide(2 * _FARTHEST)) for end in ends))
        return (Require(near, "the arrays lie within the address space"),)

    def copy_seconds(self) -> Expr:
        copies = []
        for array, each in self.placed.items():
            window = each.window
            size = op("sitofp", largest(poly(window.end) - window.first, 0), type=F64)
            size = product(
                op("maxnum", size, each.guessed_bytes), op("sitofp", largest(window.rows, 1), type=F64)
            )
            # What comes back passes through a staging area, and unless it is FILLED it is compared as well.
            if each.use & Use.WRITTEN:
                copies.append(product(size, 1.5 if array in self.filled_bytes else 2.5))
            is_read = each.use & Use.READ and array not in self.fresh_bytes
            if is_read or (each.use & Use.WRITTEN and array not in self.filled_bytes):
                copies.append(size)
        return copy_seconds(copies)
