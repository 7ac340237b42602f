"""The copies of a search that run on a guess. The layouts here mirror a pglc_guess in runtime/recursion.h.

A wrong guess may lead them anywhere, so they promise nothing, check where they write, and count their steps.
"""

from pglc.backends.cpu.coarse.writer import CheckingWriter
from pglc.backends.cpu.recursion.clone import DEPTH, RECURSION, RECURSION_WORDS
from pglc.backends.cpu.recursion.exploring import Leaf, Top, base_in_record, driven
from pglc.ir.llvm.excerpt import unpromising, with_address
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.writer import i32, i64
from pglc.passes.coarse.memory import Access
from pglc.passes.recursion.board import Board, Whole

_FUEL = 8 * RECURSION_WORDS
_FIRST, _ROOM, _SHIFT = range(3)
_MOST_DEPTH = 256


def _field(number: int, field: int) -> int:
    """Of a class's window."""
    return _FUEL + 8 + 8 * (3 * number + field)


class _GuessingLeaf(Leaf):
    def __init__(self, board: Board, name: str, settings: str) -> None:
        super().__init__(board, name, settings)
        self.board, self.checked = board, []
        self.accesses: dict[Instruction, list[Access]] = {}
        for each in self.calls.accesses:
            self.accesses.setdefault(each.instruction, []).append(each)
        flow = self.calls.flow
        sure = {each.header for each in flow.all_loops if board.is_sure_to_end(each)}
        self.stepping = {
            target
            for label in self.calls.labels
            for target in flow.successors(label)
            if flow.order[target] <= flow.order[label]
            and not (target in sure and flow.dominates(target, label))
        }
        self.stepping.add(self.calls.before_calls)
        self.checked_at: dict[tuple[str, str], list[tuple[str, str]]] = {}

    def prepare(self, writer: CheckingWriter) -> None:
        for number, each in enumerate(self.board.classes):
            if isinstance(each, Whole):
                first = i64(writer.integer(base_in_record(writer, self.calls, each.base), each.offset))
                writer.call("void", "@pglc_touch", RECURSION, i64(number), first, i64(each.size), i32(0))

    def give_up(self) -> None:
        self.call("void", "@pglc_stop_guess", RECURSION)

    def _step(self) -> None:
        fuel = self.binary("sub", self.load("i64", RECURSION.value, _FUEL), 1)
        self.store("i64", fuel, RECURSION.value, _FUEL)
        with self.unless(self.compare("ne", fuel, 0)):
            self.call("void", "@pglc_poll", RECURSION)

    def write_block(self, instructions: list[Instruction], last: Instruction) -> None:
        if last.block.label in self.stepping:
            self._step()
        super().write_block(instructions, last)

    def keep(self, each: Instruction) -> None:
        if self.calls.is_pure(each):
            self.op(unpromising(each), each.name)
        elif each in self.accesses:
            for access in self.accesses[each]:
                each = with_address(each, self._address(access), access.number)
            self.lines.append(each.text)
        else:
            super().keep(each)

    def _address(self, access: Access) -> str:
        """An access that is checked leaves its bytes in the mirror, for any that follow it."""
        earlier = self.checked_at.setdefault((access.address, access.bytes), [])
        own, (root, *_) = self.board.class_of.get(access), self.calls.roots(access.address)
        if not own:
            if access.writes:
                self._require_inside(access, *self.extent(self.calls, self.calls.definitions[root]))
            return access.address
        number = self.board.classes.index(own)
        if isinstance(own, Whole):
            if access.writes:
                self._require_inside(access, self.integer(own.base, own.offset), str(own.size))
            return self._shifted(access, number) if own.is_mirrored else access.address
        if not own.is_mirrored:
            self._touch(access, number)
            return access.address
        for label, address in earlier:
            if self.calls.flow.dominates(label, access.label):
                return address
        self._touch(access, number)
        earlier.append((access.label, self._shifted(access, number)))
        return earlier[-1][1]

    def _require_inside(self, access: Access, first: str, size: str) -> None:
        self.require_within(self.binary("sub", self.integer(access.address), first), access.bytes, size)

    def _touch(self, access: Access, number: int) -> None:
        address, is_inside = self.integer(access.address), "false"
        if access.size:
            first, room = (self.load("i64", RECURSION.value, _field(number, it)) for it in (_FIRST, _ROOM))
            is_inside = self.compare("ult", self.binary("sub", address, first), room)
        with self.unless(is_inside):
            arguments = i64(number), i64(address), i64(access.bytes), i32(int(access.writes))
            self.call("void", "@pglc_touch", RECURSION, *arguments)

    def _shifted(self, access: Access, number: int) -> str:
        shift = self.load("i64", RECURSION.value, _field(number, _SHIFT))
        return self.cast("inttoptr", i64(self.binary("add", self.integer(access.address), shift)), "ptr")


class _GuessingTop(_GuessingLeaf, Top):
    deferring = "@pglc_guess_call"

    def __init__(self, board: Board, name: str, settings: str) -> None:
        super().__init__(board, name, settings)
        self.require(self.compare("ult", DEPTH.value, _MOST_DEPTH))

    def after_call(self, call: Instruction, record: str, depth: Operand) -> None:
        if call.name:
            self.store(self.result, call.name, record, 8 * len(self.arguments))
        self.call("void", "@pglc_guess_return", RECURSION, Operand("ptr", record), depth)


def guessing(board: Board, symbol: str, settings: str, writer: CheckingWriter) -> tuple[list[str], str]:
    """Returns the functions, and the version's answer. `writer` is in that version."""
    clones = (
        _GuessingTop(board, f"@{symbol}.top", settings),
        _GuessingLeaf(board, f"@{symbol}.leaf", settings),
    )
    mirrored = sum(1 << at for at, each in enumerate(board.classes) if each.is_mirrored)
    further = i64(len(board.calls.parameters)), i64(mirrored), i32(int(board.results_steer))
    return driven(board, clones, writer, "@pglc_speculate", *further)
