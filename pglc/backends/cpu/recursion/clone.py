"""Writes a checked copy of a recursive function. The layouts here mirror runtime/recursion.h."""

from collections.abc import Callable, Sequence

from pglc.backends.cpu.coarse.writer import FAIL, Bytes, CheckingWriter, Group, end_of, grouped
from pglc.frontend.outline import Use
from pglc.ir.llvm.excerpt import substituted
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.writer import Manner, function_header, i64, ptr
from pglc.passes.coarse.memory import Access
from pglc.passes.recursion.calls import Calls

RECURSION, RECORD, DEPTH, TASK = (
    ptr("%pglc.recursion"),
    ptr("%pglc.record"),
    i64("%pglc.depth"),
    i64("%pglc.task"),
)
HAS_FAILED, LEAST_SIZE, RECURSION_WORDS = 64, 72, 11
RELAXED = Manner(align=8, order="monotonic")


class Clone(CheckingWriter):
    """It takes the `leading` parameters, and then the function's own. One that fails returns 0."""

    leading: Sequence[Operand]

    def __init__(self, calls: Calls, name: str, written: int, settings: str) -> None:
        """The recursion writes so many ranges of bytes."""
        super().__init__()
        self.calls, self.name, self.settings = calls, name, settings
        self.arguments, self.result = list(calls.function.signature.args), calls.function.signature.prefix[-1]
        fields = [self.load("i64", RECURSION.value, 8 * at) for at in range(2 * written)]
        self.written = list(zip(fields[::2], fields[1::2], strict=True))

    def function(self) -> str:
        calls = self.calls
        self.go(calls.labels[0])
        for label in calls.labels:
            self.start(label)
            *instructions, last = calls.block(label)
            for each in (each for each in instructions if each.opcode == "phi"):
                self.copy_phi(each)
            self.write_block([each for each in instructions if each.opcode != "phi"], last)
            self.enter(end_of(label))
            exits = {
                f"%{each}": f"%{FAIL}" for each in calls.flow.successors(label) if each not in calls.labels
            }
            self.lines.append(substituted(last.text, exits))
        self.start(FAIL)
        self.store("i64", 1, RECURSION.value, HAS_FAILED, how=RELAXED)
        self.give_up()
        self.ret(None if self.result == "void" else Operand(self.result, "zeroinitializer"))
        parameters = [*self.leading, *self.arguments]
        return self.text(function_header(f"internal {self.result}", self.name, parameters, self.settings))

    def write_block(self, instructions: list[Instruction], last: Instruction) -> None:
        raise NotImplementedError

    def give_up(self) -> None:
        """Anything that must be done before a failed call returns."""

    def groups_in(
        self, instructions: Sequence[Instruction], accesses: Sequence[Access]
    ) -> dict[Instruction, list[Group]]:
        """Each group of accesses is checked before its first."""
        found: dict[Instruction, list[Group]] = {}
        own = (each for each in accesses if each.instruction in instructions)
        for group in grouped(self.calls, own, lambda each: None, gap=0):
            found.setdefault(group.earliest.instruction, []).append(group)
        return found

    def bytes_of(self, group: Group) -> Bytes:
        size = group.end - group.first
        return self.integer(group.base, group.first), str(size) if group.bytes == "0" else self.binary(
            "add", group.bytes, size
        )

    def require_unwritten(self, group: Group) -> None:
        own = self.bytes_of(group)
        for each in self.written:
            self.require(self.are_apart(own, each))

    def prepare(self, writer: CheckingWriter) -> None:
        """Anything that its runner must do first."""

    def keep(self, each: Instruction) -> None:
        if each.opcode == "alloca" and not each.operands and each.block.label == self.calls.labels[0]:
            self.variables.append(each.text)
        elif self.calls.use(each) is not Use.HINT:
            self.lines.append(each.text)

    def fill(self, record: str, values: Sequence[Operand]) -> None:
        for at, each in enumerate(values):
            self.store(*each, record, 8 * at)


def runner(
    name: str,
    callee: str,
    leading: Sequence[Operand],
    types: Sequence[str],
    settings: str,
    prepare: Callable[[CheckingWriter], None] = lambda _: None,
) -> str:
    """A pglc_runner. `types` are those of the result and of the words that the record starts with."""
    writer, (result, *words) = CheckingWriter(), types
    prepare(writer)
    arguments = [Operand(type, writer.load(type, RECORD.value, 8 * at)) for at, type in enumerate(words)]
    returned = writer.call(result, callee, *leading, *arguments)
    if returned:
        writer.store(result, returned, RECORD.value, 8 * len(words))
    writer.ret()
    return writer.text(function_header("internal void", name, [RECURSION, RECORD, DEPTH, TASK], settings))
