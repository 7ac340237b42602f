"""Makes a module count all that it executes, and trace the first iterations of each loop.

The words that it writes are in one array, which `driver/profiling/tracer.c` maps to a file.
"""

from collections.abc import Iterator

from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.editing import renamed, without_attributes
from pglc.ir.llvm.instruction import Instruction, targets
from pglc.ir.llvm.module import Module, function_text
from pglc.passes.graph.code import CALLS_PER_RANK_BITS, NUMBER_BITS, RANK_SHIFT, Code, Role, Routine, Segment

# The array starts with these, as in tracer.c. Three words for each segment follow, and then the trace.
CLOCK, LIMIT, USED, WINDOW, FIRST_COUNTER = range(5)
RUNS, OPEN_CALLS, CALLEE_CLOCK, COUNTERS = range(4)

_DECLARATIONS = """
@__pglc_words = external hidden global [0 x i64]
@__pglc_rank = external hidden thread_local(localexec) global i64
declare hidden void @__pglc_trace(i64, ...) cold nounwind
"""


def instrumented(code: Code, module: Module) -> str:
    # A scope tells LLVM that the program touches no counter, so that it can keep them in registers.
    scope = module.next_node
    nodes = f"!{scope} = !{{!{scope + 1}}}\n!{scope + 1} = distinct !{{!{scope + 1}, !{scope + 2}}}\n"
    nodes += f"!{scope + 2} = distinct !{{!{scope + 2}}}\n"
    bodies = {each.function: _Writer(each, scope).text() for each in code.routines if each.module is module}
    # The functions now write memory, whatever `const` and `pure` said.
    text = without_attributes(module.edited(bodies), "memory", "speculatable", instead="nofree")
    return text + _DECLARATIONS + nodes


def _word(at: int) -> str:
    return f"ptr getelementptr (i64, ptr @__pglc_words, i64 {at})"


def _counter(segment: Segment, which: int) -> int:
    return FIRST_COUNTER + COUNTERS * segment.number + which


class _Writer:
    def __init__(self, routine: Routine, scope: int) -> None:
        self.routine, self.flow, self.scope = routine, routine.flow, scope
        self.parents = {child: loop for loop in routine.loops for child in loop.children}
        self.blocks: dict[str, list[str]] = {}
        self.lines: list[str] = []
        self.serial = 0

    def text(self) -> str:
        for label in self.routine.blocks:
            self._block(label)
        return function_text(self.routine.function, self.blocks)

    def _value(self, text: str) -> str:
        self.serial += 1
        self.lines.append(f"  %pglc.{self.serial} = {text}")
        return f"%pglc.{self.serial}"

    def _load(self, at: int) -> str:
        return self._value(f"load i64, {_word(at)}, !alias.scope !{self.scope}")

    def _change(self, at: int, opcode: str, amount: str | int) -> None:
        value = self._value(f"{opcode} i64 {self._load(at)}, {amount}")
        self.lines.append(f"  store i64 {value}, {_word(at)}, !alias.scope !{self.scope}")

    def _larger(self, name: str, first: str, second: str) -> None:
        is_first = self._value(f"icmp ugt i64 {first}, {second}")
        self.lines.append(f"  {name} = select i1 {is_first}, i64 {first}, i64 {second}")

    def _name(self, kind: str, loop: Loop | None) -> str:
        return f"%pglc.{kind}.{self.routine.loops[loop] if loop else 'base'}"

    def _last_label(self, label: str) -> str:
        """Each segment splits its block."""
        return (
            f"pglc.after.{self.routine.blocks[label][-1].number}" if label in self.routine.blocks else label
        )

    def _block(self, label: str) -> None:
        segments, loop = self.routine.blocks[label], self.flow.innermost.get(label)
        self.lines = self.blocks[label] = []
        rank = self._name("rank", loop)
        if segments[0] is self.routine.entry:
            self._start()
        if loop and loop.header == label:
            self.lines += self._phis(loop)
            rank = self._name("before", loop)  # so that a window ends with a test, as the loop does
        ends = {segment.steps[-1].instruction: segment for segment in segments}
        instructions = self.routine.function.blocks[label].instructions
        for instruction in instructions:
            if loop and loop.header == label and instruction is instructions[-1]:
                self._larger(self._name("rank", loop), rank, self._name("trip", loop))
                self.lines.append(f"  {self._name('next', loop)} = add i64 {self._name('trip', loop)}, 1")
            if segment := ends.get(instruction):
                self._record(segment, rank, loop)
                self._last_step(segment, rank)
            else:
                self.lines.append(self._copy(instruction))

    def _start(self) -> None:
        """Fixed allocations come first, since LLVM only treats those in the entry block as such."""
        entry = next(iter(self.routine.function.blocks.values()))
        self.lines += [each.text for each in entry.instructions if self._is_hoisted(each)]
        self.lines.append(f"  %pglc.caller = load i64, ptr @__pglc_rank, !alias.scope !{self.scope}")
        calls = self._load(_counter(self.routine.entry, RUNS)) if self.routine.repeats else "0"
        own = self._value(f"lshr i64 {calls}, {CALLS_PER_RANK_BITS}")
        self._larger(self._name("rank", None), "%pglc.caller", own)

    def _is_hoisted(self, instruction: Instruction) -> bool:
        is_fixed = instruction.opcode == "alloca" and all(each[0] != "%" for each in instruction.values)
        return is_fixed and instruction.block.label == self.routine.entry.label

    def _phis(self, loop: Loop) -> Iterator[str]:
        edges = [
            label
            for label in self.flow.predecessors[loop.header]
            for target in targets(self.routine.function.blocks[label].lines)
            if target == loop.header
        ]
        outer = self._name("rank", self.parents.get(loop))
        for name, first, later in (("trip", "0", "next"), ("before", outer, "rank")):
            again = self._name(later, loop)
            values = (
                f"[ {again if label in loop.blocks else first}, %{self._last_label(label)} ]"
                for label in edges
            )
            yield f"  {self._name(name, loop)} = phi i64 {', '.join(values)}"

    def _copy(self, instruction: Instruction) -> str:
        if instruction.opcode == "phi":
            return renamed(instruction.text, {each: self._last_label(each) for each in instruction.incoming})
        if instruction.opcode in ("load", "store") and not instruction.metadata("noalias"):
            return f"{instruction.text}, !noalias !{self.scope}"
        return "" if self._is_hoisted(instruction) else instruction.text

    def _record(self, segment: Segment, rank: str, loop: Loop | None) -> None:
        self._change(_counter(segment, RUNS), "add", 1)
        self._change(CLOCK, "add", len(segment.steps))
        is_sampled = self._value(f"icmp ult i64 {rank}, {self._load(LIMIT)}")
        if loop and not loop.children:  # LLVM then makes a copy of the loop that only counts
            outer = self._name("rank", self.parents.get(loop))
            is_open = self._value(f"icmp ult i64 {outer}, %pglc.limit")
            is_sampled = self._value(f"and i1 {is_open}, {is_sampled}")
        if segment is self.routine.entry:
            self.lines.append(f"  %pglc.limit = load i64, {_word(LIMIT)}, !alias.scope !{self.scope}")
        traced, after = f"pglc.traced.{segment.number}", f"pglc.after.{segment.number}"
        self.lines.append(f"  br i1 {is_sampled}, label %{traced}, label %{after}")
        self.lines = self.blocks[traced] = []
        high = self._value(f"shl i64 {rank}, {RANK_SHIFT}")
        head = self._value(f"or i64 {high}, {len(segment.words) << NUMBER_BITS | segment.number}")
        words = "".join(f", {each.type} {each.value}" for each in segment.words)
        self.lines += [f"  call void (i64, ...) @__pglc_trace(i64 {head}{words})", f"  br label %{after}"]
        self.lines = self.blocks[after] = []

    def _last_step(self, segment: Segment, rank: str) -> None:
        step = segment.steps[-1]
        if step.role in (Role.CALL, Role.LIBRARY, Role.RETURN):
            rank = "%pglc.caller" if step.role is Role.RETURN else rank
            self.lines.append(f"  store i64 {rank}, ptr @__pglc_rank, !alias.scope !{self.scope}")
        if step.role not in (Role.CALL, Role.LIBRARY):
            self.lines.append(self._copy(step.instruction))
            return
        self._change(_counter(segment, OPEN_CALLS), "add", 1)
        self._change(_counter(segment, CALLEE_CLOCK), "sub", self._load(CLOCK))
        self.lines.append(step.instruction.text)
        self._change(_counter(segment, OPEN_CALLS), "sub", 1)
        self._change(_counter(segment, CALLEE_CLOCK), "add", self._load(CLOCK))
