"""Makes a module count all that it executes, and trace the first iterations of each loop.

The words that it writes are in one array, which `driver/profiling/tracer.c` maps to a file.
"""

from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.editing import renamed, without_attributes
from pglc.ir.llvm.instruction import Instruction, targets
from pglc.ir.llvm.module import Module, function_text
from pglc.ir.llvm.writer import Manner, Writer, address_of, i64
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
    bodies = {
        each.function: _Instrumenter(each, scope).text() for each in code.routines if each.module is module
    }
    # The functions now write memory, whatever `const` and `pure` said.
    text = without_attributes(module.edited(bodies), "memory", "speculatable", instead="nofree")
    return text + _DECLARATIONS + nodes


def _word(at: int) -> str:
    return address_of("__pglc_words", at).value


def _counter(segment: Segment, which: int) -> int:
    return FIRST_COUNTER + COUNTERS * segment.number + which


class _Instrumenter(Writer):
    def __init__(self, routine: Routine, scope: int) -> None:
        super().__init__("pglc")
        self.routine, self.flow, self.scoped = routine, routine.flow, Manner(alias_scope=scope)
        self.parents = {child: loop for loop in routine.loops for child in loop.children}

    def text(self) -> str:
        for label in self.routine.blocks:
            self._block(label)
        return function_text(self.routine.function, self.blocks)

    def _load(self, at: int, name: str | None = None) -> str:
        return self.load("i64", _word(at), name=name, how=self.scoped)

    def _change(self, at: int, opcode: str, amount: str | int) -> None:
        self.store("i64", self.binary(opcode, self._load(at), amount), _word(at), how=self.scoped)

    def _name(self, kind: str, loop: Loop | None) -> str:
        return f"%pglc.{kind}.{self.routine.loops[loop] if loop else 'base'}"

    def _last_label(self, label: str) -> str:
        """Each segment splits its block."""
        return (
            f"pglc.after.{self.routine.blocks[label][-1].number}" if label in self.routine.blocks else label
        )

    def _block(self, label: str) -> None:
        segments, loop = self.routine.blocks[label], self.flow.innermost.get(label)
        self.start(label)
        rank = self._name("rank", loop)
        if segments[0] is self.routine.entry:
            self._start()
        if loop and loop.header == label:
            self._phis(loop)
            rank = self._name("before", loop)  # so that a window ends with a test, as the loop does
        ends = {segment.steps[-1].instruction: segment for segment in segments}
        instructions = self.routine.function.blocks[label].instructions
        for instruction in instructions:
            if loop and loop.header == label and instruction is instructions[-1]:
                self.extreme("ugt", rank, self._name("trip", loop), name=self._name("rank", loop))
                self.binary("add", self._name("trip", loop), 1, name=self._name("next", loop))
            if segment := ends.get(instruction):
                self._record(segment, rank, loop)
                self._last_step(segment, rank)
            else:
                self.lines.append(self._copy(instruction))

    def _start(self) -> None:
        """Fixed allocations come first, since LLVM only treats those in the entry block as such."""
        entry = next(iter(self.routine.function.blocks.values()))
        self.lines += [each.text for each in entry.instructions if self._is_hoisted(each)]
        self.load("i64", "@__pglc_rank", name="%pglc.caller", how=self.scoped)
        calls = self._load(_counter(self.routine.entry, RUNS)) if self.routine.repeats else "0"
        own = self.binary("lshr", calls, CALLS_PER_RANK_BITS)
        self.extreme("ugt", "%pglc.caller", own, name=self._name("rank", None))

    def _is_hoisted(self, instruction: Instruction) -> bool:
        is_fixed = instruction.opcode == "alloca" and all(each[0] != "%" for each in instruction.values)
        return is_fixed and instruction.block.label == self.routine.entry.label

    def _phis(self, loop: Loop) -> None:
        edges = [
            label
            for label in self.flow.predecessors[loop.header]
            for target in targets(self.routine.function.blocks[label].lines)
            if target == loop.header
        ]
        outer = self._name("rank", self.parents.get(loop))
        for name, first, later in (("trip", "0", "next"), ("before", outer, "rank")):
            again = self._name(later, loop)
            values = ((again if label in loop.blocks else first, self._last_label(label)) for label in edges)
            self.phi("i64", *values, name=self._name(name, loop))

    def _copy(self, instruction: Instruction) -> str:
        if instruction.opcode == "phi":
            return renamed(instruction.text, {each: self._last_label(each) for each in instruction.incoming})
        if instruction.opcode in ("load", "store") and not instruction.metadata("noalias"):
            return f"{instruction.text}, !noalias !{self.scoped.alias_scope}"
        return "" if self._is_hoisted(instruction) else instruction.text

    def _record(self, segment: Segment, rank: str, loop: Loop | None) -> None:
        self._change(_counter(segment, RUNS), "add", 1)
        self._change(CLOCK, "add", len(segment.steps))
        is_sampled = self.compare("ult", rank, self._load(LIMIT))
        if loop and not loop.children:  # LLVM then makes a copy of the loop that only counts
            outer = self._name("rank", self.parents.get(loop))
            is_sampled = self.binary("and", self.compare("ult", outer, "%pglc.limit"), is_sampled, "i1")
        if segment is self.routine.entry:
            self._load(LIMIT, "%pglc.limit")
        traced, after = f"pglc.traced.{segment.number}", f"pglc.after.{segment.number}"
        self.branch(is_sampled, traced, after)
        self.start(traced)
        high = self.binary("shl", rank, RANK_SHIFT)
        head = self.binary("or", high, len(segment.words) << NUMBER_BITS | segment.number)
        self.call("void (i64, ...)", "@__pglc_trace", i64(head), *segment.words)
        self.enter(after)

    def _last_step(self, segment: Segment, rank: str) -> None:
        step = segment.steps[-1]
        if step.role in (Role.CALL, Role.LIBRARY, Role.RETURN):
            rank = "%pglc.caller" if step.role is Role.RETURN else rank
            self.store("i64", rank, "@__pglc_rank", how=self.scoped)
        if step.role not in (Role.CALL, Role.LIBRARY):
            self.lines.append(self._copy(step.instruction))
            return
        self._change(_counter(segment, OPEN_CALLS), "add", 1)
        self._change(_counter(segment, CALLEE_CLOCK), "sub", self._load(CLOCK))
        self.lines.append(step.instruction.text)
        self._change(_counter(segment, OPEN_CALLS), "sub", 1)
        self._change(_counter(segment, CALLEE_CLOCK), "add", self._load(CLOCK))
