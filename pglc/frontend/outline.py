"""Takes one iteration of a loop, with all that it calls, as a function of its own.

    for (i = 0, s = 0; i < n; i++) s += f(i);
    ->  iteration(i, s, n) { if (i >= n) stop(); next(i + 1, s + f(i)); }

The iteration *stops* wherever it would leave the loop or do what only the host can. The host then runs it.
"""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from pglc.frontend.callees import intrinsic_name, is_known
from pglc.frontend.folding import UNSURE
from pglc.frontend.input_calls import input_of
from pglc.frontend.instructions import source_name
from pglc.frontend.library import library_function
from pglc.frontend.text_calls import scans_text
from pglc.ir.llvm import stand_ins
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.excerpt import excerpt, personality_of, substituted, type_of
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.metadata import line_of, loop_location, machine_of
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.pragmas import is_hinted
from pglc.ir.llvm.stand_ins import (
    DELETE,
    DRAW,
    DRAWN,
    GENERATOR48,
    GENERATORS,
    INPUT_READ,
    NEW,
    READ_AHEAD,
    SIGNATURES,
    STOP,
)
from pglc.ir.llvm.writer import Writer, definition, function_header
from pglc.ir.remarks import Obstacle, Refusal

NEXT = "@pglc.next"
WRITE_WORD = "@pglc_write_word"  # fwrite, with the bytes themselves in place of their address
STOPPING = f"  call void {STOP}()"
MOST_INSTRUCTIONS = 12_000  # with its calls inlined, before they are simplified
SLOT_TYPES = frozenset(("i1", "i8", "i16", "i32", "i48", "i64", "ptr", "float", "double", "<2 x float>"))

_MOST_TARGETS = 6
MARKERS = (
    f"declare void {NEXT}(...) noduplicate nomerge nounwind willreturn memory(inaccessiblemem: readwrite)\n"
    f"declare void {STOP}() cold noreturn nounwind memory(inaccessiblemem: readwrite)"
)
NOT_FOR_SPEED = frozenset(("optnone", "strictfp", "minsize", "noimplicitfloat", "naked", "returns_twice"))
_FLOAT_OPERATIONS = frozenset("fadd fsub fmul fdiv fcmp".split())
_HOST_ONLY = frozenset("atomicrmw cmpxchg fence va_arg callbr indirectbr".split())
_HINTS = ("@llvm.assume", "@llvm.lifetime", "@llvm.experimental.noalias", "@llvm.prefetch", "@llvm.invariant")
_WRITERS = "printf fprintf puts fputs putchar fputc putc fflush __printf_chk __fprintf_chk".split()


class Use(Enum):
    """What a call is to an iteration."""

    ARITHMETIC = auto()  # which may set errno
    HINT = auto()
    STACK = auto()
    COPY = auto()  # memcpy, memmove and memset
    STRING = auto()  # reads or writes an unknown number of bytes
    OUTPUT = auto()
    ALLOCATE = auto()
    FREE = auto()
    DRAW = auto()  # of a random number, which its stand-in makes arithmetic
    INPUT = auto()  # which becomes a look into the runtime's table
    RECURSIVE = auto()  # of a function that came along with the iteration, and was not inlined
    UNKNOWN = auto()


_USES = {
    **dict.fromkeys(("@llvm.stacksave.p0", "@llvm.stackrestore.p0"), Use.STACK),
    **dict.fromkeys("@sprintf @snprintf @strcmp @strncmp @memcmp @bcmp".split(), Use.STRING),
    **{f"@{name}": Use.OUTPUT for name in (*_WRITERS, "fwrite")},
    **dict.fromkeys(("@malloc", "@calloc", "@_Znwm", "@_Znam", NEW), Use.ALLOCATE),
    **dict.fromkeys(("@free", "@_ZdlPv", "@_ZdaPv", "@_ZdlPvm", "@_ZdaPvm", DELETE), Use.FREE),
    **{f"@{name}": Use.DRAW for name in GENERATORS},
    DRAW: Use.ARITHMETIC,
    READ_AHEAD: Use.ARITHMETIC,
    WRITE_WORD: Use.OUTPUT,
}


def use_of(module: Module, call: Instruction) -> Use:
    callee = call.call.callee
    if NEXT in module.declarations and (function := module.functions.get(callee)):
        return Use.RECURSIVE if type_of(function.signature) == type_of(call.call) else Use.UNKNOWN
    if callee not in module.declarations:
        return Use.UNKNOWN
    attributes = module.attributes_of(call.call, module.declared(callee))
    if callee in SIGNATURES:  # the runtime makes sure that it is the library's
        return _USES[callee] if type_of(call.call) == SIGNATURES[callee] else Use.UNKNOWN
    if callee in _USES:
        return Use.UNKNOWN if "nobuiltin" in attributes else _USES[callee]
    if input_of(module, call):
        return Use.INPUT
    if scans_text(module, call):
        return Use.STRING
    if callee.startswith(_HINTS):
        return Use.HINT
    library = library_function(module, call)
    if callee.startswith("@llvm.mem"):
        return Use.COPY if library else Use.UNKNOWN
    if callee.startswith("@llvm."):
        is_pure = "memory(none)" in attributes and intrinsic_name(callee) != "threadlocal.address"
        return Use.ARITHMETIC if is_pure else Use.UNKNOWN
    return Use.ARITHMETIC if is_known(module, call) or (library and not library.uses) else Use.UNKNOWN


def needs_host(module: Module, instruction: Instruction) -> bool:
    if instruction.opcode in ("call", "invoke"):
        return use_of(module, instruction) is Use.UNKNOWN and instruction.call.callee not in (NEXT, STOP)
    return instruction.opcode in _HOST_ONLY or not instruction.flags.isdisjoint(("volatile", "atomic"))


@dataclass
class Summary:
    """Of a loop or a function, with the functions that are inlined into it."""

    size: int = 0
    depth: int = 0
    has_floats: bool = False
    has_library_calls: bool = False
    may_stop: bool = False
    uses: set[Use] = field(default_factory=set)
    inlined: dict[Function, None] = field(default_factory=dict)
    certain_stop: str | None = None  # why every run of it stops
    obstacle: str | None = None
    pointed_to: set[str] = field(default_factory=set)  # the inlined functions that may be called by pointer

    def take_in(self, callee: Function, inner: "Summary", depth: int) -> None:
        self.size += inner.size
        self.depth = max(self.depth, depth + inner.depth)
        self.has_floats |= inner.has_floats
        self.has_library_calls |= inner.has_library_calls
        self.may_stop |= inner.may_stop
        self.uses |= inner.uses
        self.inlined |= {callee: None, **inner.inlined}
        self.pointed_to |= inner.pointed_to
        self.obstacle = self.obstacle or inner.obstacle


class Outliner:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._summaries: dict[Function, Summary | None] = {}
        self._open: set[Function] = set()  # being summarised, so that a call of one is recursive

    def check(self, flow: Flow, loop: Loop) -> Summary:
        """The quick tests. Only loops that may well do long, numerical work are worth the others."""
        summary = self._summary(flow, loop)
        if obstacle := summary.certain_stop or summary.obstacle:
            raise Refusal(Obstacle.CALL if summary.certain_stop else Obstacle.OPERATION, obstacle)
        if summary.size > MOST_INSTRUCTIONS:
            raise Refusal(
                Obstacle.BUDGET, f"with its calls it is larger than {MOST_INSTRUCTIONS} instructions"
            )
        is_long = summary.depth or summary.has_library_calls or summary.size > 100
        is_numerical = summary.has_floats or (summary.depth and not summary.may_stop)
        if not is_long or not (is_numerical or is_hinted(self.module, flow, loop)):
            raise Refusal(Obstacle.UNPROFITABLE, "its iterations do too little arithmetic")
        return summary

    def has_candidates(self) -> bool:
        for flow in map(Flow, self.module.functions.values()):
            for loop in flow.all_loops:
                try:
                    return bool(self.check(flow, loop))
                except Refusal:
                    continue
        return False

    def _summary(self, flow: Flow, loop: Loop | None) -> Summary:
        module, function = self.module, flow.function
        ends = loop.latches if loop else [each for each in flow.order if _ends_in(function, each, "ret")]
        labels = loop.blocks if loop else flow.leading_to(ends)
        summary = Summary(may_stop=not loop and len(labels) < len(flow.order))
        if not NOT_FOR_SPEED.isdisjoint(module.attributes_of(function.signature)):
            summary.obstacle = f"{_named(function.name)} is marked not to be optimised for speed"
        for label in sorted(labels, key=flow.order.__getitem__):
            depth = sum(label in each.blocks for each in (loop.nested() if loop else flow.all_loops)) - bool(
                loop
            )
            summary.depth = max(summary.depth, depth)
            for each in function.blocks[label].instructions:
                why = self._count(summary, function, each, depth)
                if why and not summary.certain_stop and all(flow.dominates(label, end) for end in ends):
                    summary.certain_stop = why
                if summary.certain_stop or summary.size > MOST_INSTRUCTIONS:
                    return summary
        return summary

    def _count(self, summary: Summary, function: Function, each: Instruction, depth: int) -> str | None:
        """Adds an instruction to a summary. Returns why it stops an iteration, if it is sure to."""
        module = self.module
        summary.size += 1
        summary.has_floats |= each.opcode in _FLOAT_OPERATIONS
        if (each.name or "").startswith(UNSURE):
            summary.obstacle = f"clang may work out the arithmetic{line_of(module, each)} while compiling"
        elif each.has_fast_math:
            summary.obstacle = "its arithmetic may be reordered, so a copy of it could give other results"
        if not needs_host(module, each):
            use = use_of(module, each) if each.opcode in ("call", "invoke") else None
            is_arithmetic = use is Use.ARITHMETIC
            summary.uses |= {use} if use else set()
            summary.has_floats |= use in (Use.ARITHMETIC, Use.DRAW) and each.type in ("float", "double")
            summary.has_library_calls |= use is Use.DRAW
            summary.has_library_calls |= is_arithmetic and not each.callee.startswith("@llvm.")
            return None
        name = each.call.callee if each.opcode in ("call", "invoke") else ""
        callee = module.functions.get(name)
        if callee and (inner := self.of_callee(function, callee)):
            summary.take_in(callee, inner, depth)
            return inner.certain_stop
        targets = {it: self.of_callee(function, it) for it in self._targets(each)} if name[:1] == "%" else {}
        if useful := {
            it: own for it, own in targets.items() if own and not (own.certain_stop or own.obstacle)
        }:
            for target, inner in useful.items():
                summary.take_in(target, inner, depth)
            summary.pointed_to |= {it.name for it in useful}
            summary.may_stop = True
            return None
        if callee in self._open:
            summary.depth = max(summary.depth, depth + 1)
            return None
        summary.may_stop = True
        what = f"calls {_named(name)}" if name.startswith("@") else "has an effect that cannot be delayed"
        return f"every iteration {what}{line_of(module, each)}"

    def _targets(self, call: Instruction) -> list[Function]:
        """Of a call through a pointer, if the module has few that it could reach."""
        found = self._address_taken.get(type_of(call.call), [])
        return found if len(found) <= _MOST_TARGETS else []

    @cached_property
    def _address_taken(self) -> dict[tuple[str, ...], list[Function]]:
        """By their type. One that a loader could replace would still be equal to a pointer to its name."""
        found: dict[tuple[str, ...], list[Function]] = {}
        for each in filter(self.module.is_address_taken, self.module.functions.values()):
            if each.is_internal or not {"dso_local", "hidden", "linkonce_odr"}.isdisjoint(
                each.signature.prefix
            ):
                found.setdefault(type_of(each.signature), []).append(each)
        return found

    def of_callee(self, caller: Function, callee: Function) -> Summary | None:
        """None unless it can be inlined."""
        if callee.is_replaceable or machine_of(self.module, callee) != machine_of(self.module, caller):
            return None
        if callee not in self._summaries:
            self._summaries[callee] = None
            flow = Flow(callee)
            if (
                any(_ends_in(callee, each, "ret") for each in flow.order)
                and "@llvm.va_start.p0" not in callee.callees
            ):
                self._open.add(callee)
                self._summaries[callee] = self._summary(flow, None)
                self._open.remove(callee)
        return self._summaries[callee]


def _ends_in(function: Function, label: str, opcode: str) -> bool:
    return function.blocks[label].instructions[-1].opcode == opcode


def _named(symbol: str) -> str:
    return f"{source_name('%' + symbol[1:])}()"


@dataclass(frozen=True)
class Outline:
    """A loop of the host. Its iteration takes the values of the header's `phis`, and then the `inputs`."""

    module: Module
    flow: Flow
    loop: Loop
    name: str
    inlined: Sequence[Function]
    pointed_to: Set[str] = frozenset()

    @cached_property
    def phis(self) -> list[Instruction]:
        return self.flow.function.blocks[self.loop.header].phis

    @cached_property
    def _instructions(self) -> list[Instruction]:
        return self.flow.instructions_of(self.loop)

    @cached_property
    def _from_outside(self) -> dict[str, Operand]:
        inside = {each.name for each in self._instructions}
        used = [each.incoming[self.loop.latches[0]] for each in self.phis]
        for each in self._instructions[len(self.phis) :]:
            used += (
                [*each.operands, Operand("ptr", each.call.callee)]
                if each.opcode in ("call", "invoke")
                else each.operands
            )
        return {each.value: each for each in used if each.value[0] == "%" and each.value not in inside}

    @cached_property
    def _locals(self) -> list[Instruction]:
        """The host's variables whose life starts anew in each iteration."""
        found = []
        for start in (each for each in self._instructions if each.callee.startswith("@llvm.lifetime.start")):
            variable = self.flow.function.defined_by(start.values[-1], "alloca")
            if (
                variable
                and variable.name in self._from_outside
                and variable not in found
                and not variable.operands
            ):
                first, *users = (each for each in self._instructions if variable.name in each.mentions)
                starts_first = first is start and all(
                    self.flow.dominates(start.block.label, each.block.label) for each in users
                )
                found += [variable] * (starts_first and not self._is_derived_outside(variable))
        return found

    def _is_derived_outside(self, variable: Instruction) -> bool:
        sources = (self.flow.function.definitions.get(each) for each in self._from_outside)
        return any(each and variable.name in each.mentions for each in sources)

    @cached_property
    def inputs(self) -> list[Operand]:
        own = {each.name for each in self._locals}
        return [each for name, each in self._from_outside.items() if name not in own]

    def check(self) -> None:
        outside = set(self.flow.predecessors[self.loop.header]) - self.loop.blocks
        if len(self.loop.latches) != 1 or len(outside) != 1:
            raise Refusal(Obstacle.CONTROL_FLOW, "a goto leads into it or back to its start")
        if not SLOT_TYPES.issuperset(
            [*(each.type for each in self.phis), *(each.type for each in self.inputs)]
        ):
            raise Refusal(
                Obstacle.OPERATION, "it uses a long double, vector or 128-bit variable from outside it"
            )

    @cached_property
    def _continued(self) -> Loop | None:
        """The inner loop that LLVM makes of a `continue` in a `while`. Its trips are iterations too."""
        header = self.flow.function.blocks[self.loop.header]
        inner = next((each for each in self.loop.children if [each.header] == header.successors), None)
        if not inner or len(inner.latches) > 1 or len(header.instructions) > len(self.phis) + 1:
            return None
        own = self.flow.function.blocks[inner.header].phis
        taken = [each.incoming[header.label].value for each in own]
        others = (each for each in self._instructions if each not in own)
        is_alike = len({*taken} & {each.name for each in self.phis}) == len(own)
        is_alike &= all(each.names.isdisjoint(taken) for each in others)
        is_one = (
            inner.latches != self.loop.latches
            and len({loop_location(self.module, self.flow, each) for each in (self.loop, inner)}) == 1
        )
        return inner if is_alike and is_one else None

    def _nexts(self, writer: Writer) -> list[Operand]:
        latch, inner = self.loop.latches[0], self._continued
        if not inner:
            return [each.incoming[latch] for each in self.phis]
        own, (again,) = self.flow.function.blocks[inner.header].phis, inner.latches
        stepped = {each.incoming[self.loop.header].value: each.incoming[again].value for each in own}
        first = Writer("iteration.first")
        for each in own:
            first.phi(each.type, (each.incoming[self.loop.header].value, self.loop.header), name=each.name)
        writer.blocks[inner.header][: len(own)] = first.lines
        writer.blocks[again][-1] = substituted(
            writer.blocks[again][-1], {f"%{inner.header}": "%iteration.next"}
        )
        return [
            Operand(
                it.type,
                writer.phi(it.type, (it.incoming[latch].value, latch), (stepped.get(name, name), again)),
            )
            for it in self.phis
            if (name := it.name)
        ]

    def text(self) -> str:
        function, header, writer = self.flow.function, self.loop.header, Writer("iteration")
        writer.start("iteration.entry")
        writer.lines += (each.text for each in self._locals)
        writer.go(header)
        for label in self.flow.blocks_of(self.loop):
            *instructions, last = function.blocks[label].instructions[len(self.phis) * (label == header) :]
            branch = substituted(last.text, {f"%{header}": "%iteration.next"})
            writer.blocks[label] = [*(each.text for each in instructions), branch]
        for label in dict.fromkeys(target for _, target in self.flow.exits(self.loop)):
            writer.start(label)
            writer.lines += (
                it.text for it in function.blocks[label].instructions if it.opcode == "landingpad"
            )
            writer.call("void", STOP)
            writer.unreachable()
        writer.start("iteration.next")
        writer.call("void (...)", NEXT, *self._nexts(writer))
        writer.ret()
        parameters = [*(Operand(each.type, each.name or "") for each in self.phis), *self.inputs]
        suffix = " ".join(sorted(settings_of(self.module, function))) + personality_of(function)
        return definition(function_header("void", self.name, parameters, suffix), writer.blocks)


def settings_of(module: Module, function: Function) -> set[str]:
    """Its attributes that say how to compile it, as against what its own body does."""
    kept = ('"', "ssp", "uwtable", "fn_ret_thunk", "speculative_load", "noredzone", "null_pointer", "optsize")
    return {each for each in module.attributes_of(function.signature) if each.startswith(kept)}


def copy_settings(module: Module, function: Function) -> str:
    """The attributes for code that does a function's work on a thread."""
    return " ".join(sorted(settings_of(module, function) | {"nounwind", '"probe-stack"="inline-asm"'}))


def distinct_variables(excerpt: Module, host: Module) -> list[str]:
    """Two aliases, or two declarations that the linker makes one, may be the same memory."""
    return [
        name
        for name, each in excerpt.variables.items()
        if each.flags[0] != "extern_weak"
        if name in (DRAWN, GENERATOR48, INPUT_READ)
        or (name in host.variables and host.variables[name].is_defined)
    ]


def called_by(module: Module, functions: Iterable[Function]) -> set[str]:
    """The functions that they call and the module lacks."""
    calls = (it for each in functions for it in each.instructions if it.opcode in ("call", "invoke"))
    return {each.call.callee for each in calls} & module.declarations.keys()


def iterations_module(module: Module, outlines: Sequence[Outline]) -> str:
    inlined = dict.fromkeys(each for outline in outlines for each in outline.inlined)
    called = called_by(module, (*inlined, *(each.flow.function for each in outlines)))
    texts = [MARKERS, *(each.text() for each in outlines), *stand_ins.definitions(called)]
    return excerpt(module, texts, inlined)
