"""The code for a search: copies of the function for the levels above the cut and below it, and its version.

Each task keeps its tallies in its record. Those are merged where the task's call stands, and so in order.
"""

from collections.abc import Sequence

from pglc.backends.cpu.coarse.writer import CheckingWriter
from pglc.backends.cpu.recursion.base_cases import with_base_cases_inlined
from pglc.backends.cpu.recursion.clone import DEPTH, RECORD, RECURSION, Clone, runner
from pglc.ir.llvm.excerpt import unpromising, with_address
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.writer import array_type, i64, ptr
from pglc.passes.recursion.calls import Calls
from pglc.passes.recursion.search import Search, Tally


def _tallies(search: Search) -> list[tuple[Tally, int]]:
    """Each with its offset in a record."""
    return [(each, 8 * at) for at, each in enumerate(search.tallies, len(search.calls.parameters) + 1)]


def base_in_record(writer: CheckingWriter, calls: Calls, base: str) -> str:
    """A global, or a parameter."""
    return base if base[0] == "@" else writer.load("ptr", RECORD.value, 8 * calls.parameters.index(base))


class Leaf(Clone):
    leading: tuple[Operand, ...] = (RECURSION, RECORD)

    def __init__(self, search: Search, name: str, settings: str) -> None:
        super().__init__(search.calls, name, len(search.tallies), settings)
        self.tallies = _tallies(search)
        self.places = {
            it.instruction: self.at(RECORD.value, offset)
            for each, offset in self.tallies
            for it in each.accesses
        }
        self.sums = {each.values[0] for each in self.places if each.opcode == "store"}
        bases = {each.base for each in search.tallies}
        self.checked = [each for each in search.untallied if not self.calls.is_apart_from(each, bases)]

    def write_block(self, instructions: list[Instruction], last: Instruction) -> None:
        checks = self.groups_in(instructions, self.checked)
        for each in instructions:
            for group in checks.get(each, ()):
                self.require_unwritten(group)
            if each in self.calls.calls:
                self.write_call(each)
            elif each in self.places:
                self.lines.append(with_address(each, self.places[each]).text)
            elif each.name in self.sums and each.opcode == "add":  # a part of a sum may overflow
                self.op(unpromising(each), each.name)
            else:
                self.keep(each)

    def write_call(self, call: Instruction) -> None:
        self.call(self.result, self.name, *self.leading, *call.operands, name=call.name)


class Top(Leaf):
    """Results are 0 at first, so nothing may be promised of what is computed."""

    leading: tuple[Operand, ...] = (RECURSION, RECORD, DEPTH)
    deferring = "@pglc_defer"

    def keep(self, each: Instruction) -> None:
        if self.calls.is_pure(each):
            self.op(unpromising(each), each.name)
        else:
            super().keep(each)

    def write_call(self, call: Instruction) -> None:
        words, result = len(self.arguments), "i64" if self.result == "void" else self.result
        type, deeper = array_type(words + 1 + len(self.tallies)), i64(self.binary("add", DEPTH.value, 1))
        self.store(type, "zeroinitializer", record := self.variable(type))
        self.fill(record, call.operands)
        for number, (each, at) in enumerate(self.tallies):
            if each.is_better:
                first = self.cast("inttoptr", i64(self.written[number][0]), "ptr")
                self.store(each.type, self.load(each.type, first), record, at)
        found = self.call("ptr", self.deferring, RECURSION, ptr(record), deeper)
        direct, merge, after = self.fresh(), self.fresh(), self.fresh()
        self.branch(self.compare("eq", found, "null", "ptr"), direct, merge)
        self.start(direct)
        own = self.call(self.result, self.name, RECURSION, RECORD, deeper, *call.operands)
        self.go(after)
        self.start(merge)
        for each, at in self.tallies:
            old, new = (self.load(each.type, it, at) for it in (RECORD.value, found))
            if each.is_better:
                merged = self.select(self.binary(each.is_better, new, old, each.type), new, old, each.type)
            else:
                merged = self.binary("add", old, new, each.type)
            self.store(each.type, merged, RECORD.value, at)
        taken = self.load(result, found, 8 * words)
        self.enter(after)
        if own:
            self.phi(self.result, (own, direct), (taken, merge), name=call.name)
        self.after_call(call, record, deeper)

    def after_call(self, call: Instruction, record: str, depth: Operand) -> None:
        """The tallies are merged by now."""


def exploring(search: Search, symbol: str, settings: str, writer: CheckingWriter) -> tuple[list[str], str]:
    """Returns the functions, and the version's answer. `writer` is in that version."""
    clones = Top(search, f"@{symbol}.top", settings), Leaf(search, f"@{symbol}.leaf", settings)
    return driven(search, clones, writer, "@pglc_explore")


def driven(
    search: Search, clones: Sequence[Leaf], writer: CheckingWriter, driver: str, *further: Operand
) -> tuple[list[str], str]:
    """The version calls a `driver` of the runtime, with the clones for the top and for the leaves."""
    calls, tallies = search.calls, _tallies(search)
    types = [clones[0].result, *(each.type for each in clones[0].arguments)]
    runners = [
        runner(f"{each.name}.run", each.name, each.leading, types, each.settings, each.prepare)
        for each in clones
    ]
    places: list[tuple[str, str, str]] = []
    for number, (each, at) in enumerate(tallies):
        base = base_in_record(writer, calls, each.base)
        address, size = writer.at(base, each.offset), calls.layout.stored_size(each.type)
        writer.require_call("@pglc_readable", ptr(address), i64(size))
        for other, other_size, _ in places:
            writer.require(
                writer.are_apart((writer.integer(address), str(size)), (writer.integer(other), other_size))
            )
        writer.store("i64", writer.integer(address), RECURSION.value, 16 * number)
        writer.store("i64", size, RECURSION.value, 16 * number + 8)
        places.append((address, str(size), writer.load(f"i{8 * size}", address)))
        writer.store(f"i{8 * size}", places[-1][2], RECORD.value, at)
    drivers = (ptr(f"{each.name}.run") for each in clones)
    words = i64(len(types) + len(tallies))
    ran = writer.call("i32", driver, ptr("%pglc.call"), RECURSION, *drivers, RECORD, words, *further)
    for (address, bytes, old), (_, at) in zip(places, tallies, strict=True):
        type = f"i{8 * int(bytes)}"
        with writer.unless(writer.compare("eq", new := writer.load(type, RECORD.value, at), old, type)):
            writer.store(type, new, address)
    top, leaf = (each.function() for each in clones)
    return [top, with_base_cases_inlined(leaf, calls.before_calls), *runners], ran
