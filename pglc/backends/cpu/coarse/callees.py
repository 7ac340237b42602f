"""Writes checked copies of the recursive functions that an iteration calls, which cannot be inlined.

No inspector can tell what they touch. So each read is checked against a window, and they may write only to
the chunk's own memory, where their variables and the iteration's are kept. Anything else abandons the chunk.

    chunk's memory:  | a window for each read | the iteration's variables | the callees' frames |
"""

from collections.abc import Iterator
from itertools import count

from pglc.backends.cpu.coarse import abi
from pglc.backends.cpu.coarse.writer import CHUNK, FAIL, CheckingWriter, Group, end_of, grouped
from pglc.frontend.outline import Use
from pglc.ir.llvm.excerpt import with_leading_arguments
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.stand_ins import STOP
from pglc.ir.llvm.writer import function_header, i64, ptr
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.coarse.body import Body, Values
from pglc.passes.coarse.memory import accesses_of, is_constant

WINDOW_BYTES, _MOST_WINDOWS = 16, 256
WINDOWS_BYTES = WINDOW_BYTES * _MOST_WINDOWS
FRAMES_BYTES = 1 << 17
_LEAST_FRAME_BYTES = 1024  # which bounds the depth, and so what the copies add to the thread's real stack


def checked_name(symbol: str, callee: str) -> str:
    return f'@"{symbol}.{callee[1:].strip(chr(34))}"'


def checked_call(call: Instruction, symbol: str, frame: str) -> str:
    """`frame` is the offset in the chunk's memory from which the callee may keep its variables."""
    return with_leading_arguments(call, checked_name(symbol, call.callee), str(ptr(CHUNK)), str(i64(frame)))


def checked_callees(body: Body, symbol: str, local_bytes: int, settings: str) -> list[str]:
    windows = count()
    return [_Callee(each, symbol, local_bytes, windows).function(settings) for each in body.callees]


class _Callee(CheckingWriter):
    def __init__(self, own: Values, symbol: str, local_bytes: int, windows: Iterator[int]) -> None:
        super().__init__()
        self.own, self.symbol, self.local_bytes, self.windows = own, symbol, local_bytes, windows
        self.memory = self.load("ptr", CHUNK, abi.LOCALS)
        self.sizes: dict[str, int] = {}
        signature = own.function.signature
        for at, each in enumerate(signature.args):
            if type := signature.attribute(at, "byval"):
                self.sizes[each.value] = own.layout.size(type)

    def function(self, settings: str) -> str:
        own, signature = self.own, self.own.function.signature
        self._lay_out_frame()
        self.poll()
        self.go(next(iter(own.flow.order)))
        latches = {label for loop in own.flow.all_loops for label in loop.latches}
        for label in own.flow.order:
            self.start(label)
            *instructions, last = own.function.blocks[label].instructions
            self._block(instructions)
            if label in latches:
                self.poll()
            self.enter(end_of(label))
            if last.opcode == "unreachable":
                self._abandon()
            self.lines.append(last.text)
        self.start(FAIL)
        self._abandon()
        self.unreachable()
        prefix = " ".join(each for each in signature.prefix if each != "internal")
        parameters: list[Operand | str] = [ptr(CHUNK), i64("%pglc.frame"), *signature.texts]
        name = checked_name(self.symbol, own.function.name)
        return self.text(function_header(f"internal {prefix}", name, parameters, settings))

    def _abandon(self) -> None:
        self.call("void", "@pglc_abandon", ptr(CHUNK))

    def _lay_out_frame(self) -> None:
        own, end = self.own, 0
        start = self.at(self.memory, "%pglc.frame")
        for each in (each for each in own.definitions.values() if each.opcode == "alloca"):
            if each.operands or each.align > 64:
                raise Refusal(Obstacle.OPERATION, "a recursive function has an array of variable length")
            end += -end % each.align
            self.at(start, end, name=each.name)
            self.sizes[each.name or ""] = own.layout.size(each.element_type)
            end += self.sizes[each.name or ""]
        self.binary("add", "%pglc.frame", max(end + -end % 64, _LEAST_FRAME_BYTES), name="%pglc.deeper")
        self.require(self.compare("ule", "%pglc.deeper", self.local_bytes))

    def _block(self, instructions: list[Instruction]) -> None:
        own = self.own
        accesses = [access for each in instructions for access in accesses_of(own, each)]
        checks: dict[Instruction, list[Group]] = {}
        for group in grouped(own, accesses, lambda each: each.writes):
            first = min((each.instruction for each in group.accesses), key=instructions.index)
            checks.setdefault(first, []).append(group)
        for each in instructions:
            use = own.use(each)
            for group in checks.get(each, ()):
                self._check(group)
            if each.opcode == "phi":
                self.copy_phi(each)
            elif use is Use.RECURSIVE:
                self.lines.append(checked_call(each, self.symbol, "%pglc.deeper"))
            elif use not in (None, Use.HINT, Use.ARITHMETIC, Use.COPY):
                self._abandon()
                self.lines += [each.text] * (each.callee != STOP)
            elif use is not Use.HINT and each.opcode != "alloca":
                self.lines.append(each.text)

    def _check(self, group: Group) -> None:
        own, writes, is_range = self.own, group.accesses[0].writes, group.bytes != "0"
        if not is_range and group.first >= 0 and group.end <= self.sizes.get(group.base, 0):
            return
        roots = own.roots(group.base)
        if writes and any(each[0] == "@" for each in roots):
            raise Refusal(Obstacle.CALL, "it calls a recursive function that writes a global variable")
        if not writes and all(each in self.sizes or is_constant(own, each) for each in roots):
            return
        first = self.integer(group.base, group.first)
        bytes = group.bytes if is_range else str(group.end - group.first)
        if writes:
            offset = self.binary("sub", first, self.integer(self.memory, WINDOWS_BYTES))
            self.require_within(offset, bytes, str(self.local_bytes - WINDOWS_BYTES))
        elif (number := next(self.windows)) < _MOST_WINDOWS:
            low, room = (self.at(self.memory, number * WINDOW_BYTES + at) for at in (0, 8))
            self.check_window(low, room, is_range, first, bytes)
        else:
            raise Refusal(Obstacle.BUDGET, "it calls recursive functions that read memory in too many places")
