"""Writes the checks that a chunk makes before it reads memory that the inspector did not note.

Each place in the code keeps the last window that was found for it, so that most checks are one comparison.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pglc.backends.cpu.coarse.writer import CHUNK, SPAN, ChunkWriter, Group, Span, grouped
from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.instruction import Operand
from pglc.ir.llvm.writer import Value, array_type, i64, ptr
from pglc.passes.coarse.memory import Kind
from pglc.passes.coarse.ranges import Indexed, indexed, is_dense, loaded_index

_MOST_AHEAD = 1 << 40  # elements


class _Row(NamedTuple):
    group: Group
    parts: Indexed
    low: str
    room: str
    check: Span


class Reads:
    def __init__(self, writer: ChunkWriter) -> None:
        self.writer, self.checks, self.body = writer, writer.checks, writer.body
        self._windows: dict[tuple[str, int, int, int], tuple[str, str, str]] = {}
        self._checked_indices: set[str] = set()
        self._rows: dict[str, list[_Row]] = {}  # by the counter that they share

    def plan(self) -> None:
        writer, groups = self.writer, grouped(self.body, self.checks.windowed, lambda each: each.label)
        for group in [each for each in groups if not self._plan_indexed(each)]:
            if not self._checked_indices.issuperset(each.instruction.name for each in group.accesses):
                is_range = writer.step(group) is not None or group.bytes != "0"
                low, room = writer.variable("i64", 0), writer.variable("i64", 0)
                self._plan_range(group, low, room, partial(writer.check_window, low, room, is_range))
        for counter, rows in self._rows.items():
            loop = self.body.loops_around(rows[0].group.earliest.label)[-1]
            bounds = writer.variable("i64", 1), writer.variable("i64", 0)
            writer.before.setdefault(self.body.preheader(loop), []).append(
                partial(self._check_rows, loop, counter, *bounds)
            )

    def _plan_range(self, group: Group, low: str, room: str, check: Span, is_lasting: bool = True) -> None:
        """`is_lasting` says that the window, once found, stays true for the whole chunk."""
        body, parts = self.body, indexed(self.body, group.base)
        header = body.loops_around(group.earliest.label)[-1].header
        counter = body.function.defined_by(parts.subscript, "phi") if parts else None
        is_row = (
            parts and counter and counter.block.label == header and self.writer.step(group) == parts.stride
        )
        if parts and is_row and is_lasting and self._home(parts.array) is None:
            self._rows.setdefault(parts.subscript, []).append(_Row(group, parts, low, room, check))
        else:
            self.writer.check(group, check)

    def _check_rows(self, loop: Loop, counter: str, least: str, most: str) -> None:
        """Where a loop reads several arrays at its counter, two comparisons of that counter serve for all."""
        writer = self.writer
        names, trips = writer.ahead_of(loop)
        first, old_most = names[counter], writer.load("i64", most)
        starts = writer.binary(
            "and",
            writer.compare("sge", first, writer.load("i64", least)),
            writer.compare("sle", first, old_most),
            "i1",
        )
        ends = writer.compare("ule", trips, writer.binary("sub", old_most, first))
        with writer.unless(writer.binary("and", starts, ends, "i1")):
            more: Value = _MOST_AHEAD
            for group, parts, low, room, check in self._rows[counter]:
                writer.span(group, names, trips, parts.stride, check)
                end = writer.binary("add", writer.load("i64", low), writer.load("i64", room))
                left = writer.binary(
                    "sub", end, writer.integer(writer.recomputed(group.base, names), group.end)
                )
                more = writer.extreme("ult", writer.binary("udiv", left, parts.stride), str(more))
            writer.store("i64", first, least)
            writer.store("i64", writer.binary("add", first, more), most)

    def _home(self, array: str) -> str | None:
        """The block in which a pointer gets a new value, unless it is fixed."""
        source = self.body.definitions.get(array)
        return source.block.label if source else self.body.end if array in self.checks.carried.nexts else None

    def _plan_indexed(self, group: Group) -> bool:
        """For `x[index]`, where `x` stays the same for a while and is not seen to be written."""
        body, parts = self.body, indexed(self.body, group.base)
        if not parts or self.writer.step(group) is not None or group.bytes != "0":
            return False
        home = self._home(parts.array)
        loops = [each for each in body.loops_around(group.accesses[0].label) if home not in each.blocks]
        if not loops or self.checks.is_written_through(group.base):
            return False
        parts = parts._replace(offset=parts.offset + group.first)
        renew = (len(loops) > 1 and self._plan_scan(group, parts)) or self._plan_limit(group, parts)
        if home:
            self.writer.before.setdefault(body.preheader(loops[0]), []).insert(0, renew)
        return True

    def _plan_scan(self, group: Group, parts: Indexed) -> Callable[[], None] | None:
        """The runtime checks a row of indices before the loop over it. Returns what to do for a new array."""
        writer, memory, label = self.writer, self.checks.memory, group.accesses[0].label
        loop, index = self.body.loops_around(label)[-1], loaded_index(self.body, parts)
        load = self.checks.slicer.loads.get(index.load) if index else None
        if not index or not load or load.label not in loop.blocks or memory.kinds[load] is not Kind.SHARED:
            return None
        (row,) = grouped(self.body, [load], id)
        is_sure = self.body.flow.dominates(label, loop.latches[0]) and is_dense(
            memory, load, row.end - row.first
        )
        if not is_sure or writer.step(row) != load.size or self.checks.is_written_through(load.address):
            return None
        low, room = writer.variable("i64", 0), writer.variable("i64", 0)
        fields = (load.size, int(index.is_unsigned), index.stride, group.end - group.first)
        gather = writer.variable(array_type(len(fields)), f"[{', '.join(f'i64 {each}' for each in fields)}]")

        def find(first: str, bytes: str) -> Operand:
            checked_end = writer.binary("add", writer.load("i64", low), writer.load("i64", room))
            numbers = map(i64, (writer.integer(parts.array, index.offset), first, bytes, checked_end))
            return Operand(SPAN, writer.call(SPAN, "@pglc_find_indices", ptr(CHUNK), ptr(gather), *numbers))

        check = partial(writer.check_window, low, room, True, find=find)
        self._plan_range(row, low, room, check, self._home(parts.array) is None)
        self._checked_indices.add(load.instruction.name or "")
        return partial(writer.store, "i64", 0, room)

    def _plan_limit(self, group: Group, parts: Indexed) -> Callable[[], None]:
        """An index below a limit stays in the window in which the array starts. Returns what sets that."""
        writer, size = self.writer, group.end - group.first
        key = parts.array, parts.stride, parts.offset, size
        if key not in self._windows:
            self._windows[key] = (
                writer.variable("i64", 0),
                writer.variable("i64", 0),
                writer.variable("i64", 0),
            )
        low, room, limit = self._windows[key]

        def set_limit() -> None:
            start = writer.binary("sub", writer.integer(parts.array, parts.offset), writer.load("i64", low))
            width = writer.load("i64", room)
            last = writer.binary(
                "udiv", writer.binary("sub", writer.binary("sub", width, start), 1), parts.stride
            )
            count = writer.select(writer.compare("ult", start, width), writer.binary("add", last, 1), 0)
            writer.store("i64", count, limit)

        def check() -> None:
            with writer.unless(writer.compare("ult", parts.subscript, writer.load("i64", limit))):
                writer.check_window(low, room, False, writer.integer(group.base, group.first), str(size))
                set_limit()

        writer.before.setdefault(group.earliest.instruction, []).insert(0, check)
        return set_limit
