"""A program's code as a trace refers to it: numbered segments of straight-line steps.

A trace is a list of 64-bit words. Each executed segment has one, which holds its number, its rank, and how
many addresses and lengths follow. The rank is the highest iteration number among the loops around it,
callers' included, so the segments below any rank form a trace of the same program with shorter loops.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from pglc.frontend.callees import MATH_FUNCTIONS
from pglc.ir.graph import Operation
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.layout import Layout
from pglc.ir.llvm.metadata import loop_location, source_position
from pglc.ir.llvm.module import Function, Module
from pglc.ir.remarks import Location, Refusal
from pglc.passes.graph.recorder import operation
from pglc.support.reachability import reachable
from pglc.toolchain.llvm_passes import run_passes

NUMBER_BITS, COUNT_BITS = 28, 12
RANK_SHIFT = NUMBER_BITS + COUNT_BITS
CALLS_PER_RANK_BITS = 6  # a recursive function or a callback is sampled like a loop, 64 calls to an iteration
_MOST_WORDS = 200
_BLOCK_BYTES = 64  # what a longer memcpy or memset counts for, since the loops beside it are cut short too
_PASSES = "sroa simplify_cfg jump_threading simplify_cfg loop_simplify instruction_namer"
_MARKERS = tuple(
    f"@llvm.{each}" for each in "lifetime assume experimental.noalias dbg stack prefetch".split()
)
_ALLOCATION = frozenset("malloc calloc realloc free aligned_alloc posix_memalign".split())
_READING = frozenset({"memory(none)", "memory(read)", "memory(argmem: read)"})


class Role(Enum):
    PLAIN = auto()
    PHI = auto()
    LOAD = auto()
    STORE = auto()
    UPDATE = auto()
    COPY = auto()
    FILL = auto()
    CALL = auto()  # of a function that may be traced
    LIBRARY = auto()  # of one that is not, and that may have state of its own
    BRANCH = auto()
    RETURN = auto()


@dataclass(frozen=True, slots=True)
class Step:
    """One instruction. `operands` name the values that it waits for, and `words` are what the trace holds.

    A step that `is_root` uses no value of its own block, and so waits for the branch that led there. A phi
    has the value to wait for from each predecessor in `incoming`.
    """

    instruction: Instruction
    operation: int
    role: Role
    name: str
    operands: tuple[str, ...]
    is_root: bool
    type: str
    bytes: int
    words: tuple[Operand, ...]
    incoming: dict[str, str]


@dataclass(eq=False)
class Segment:
    """Steps that run together: a block, or its part up to a call. `loops` are around it, outermost first.

    It runs because of the branch that ends block `controller`, or else because its routine was called.
    """

    number: int
    routine: "Routine"
    label: str
    starts_block: bool
    loops: tuple[int, ...]
    is_header: bool
    controller: str
    steps: list[Step] = field(default_factory=list)
    words: list[Operand] = field(default_factory=list)


@dataclass(eq=False)
class Routine:
    """A function. One that `repeats` may be called any number of times without a loop to count them."""

    module: Module
    function: Function
    flow: Flow
    repeats: bool
    blocks: dict[str, list[Segment]] = field(default_factory=dict)
    loops: dict[Loop, int] = field(default_factory=dict)

    @property
    def entry(self) -> Segment:
        return next(iter(self.blocks.values()))[0]

    @property
    def segments(self) -> Iterator[Segment]:
        return (segment for block in self.blocks.values() for segment in block)


class Code:
    """Of modules that are linked together, each given as text before LLVM's passes have run."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.modules = [Module(run_passes(_PASSES, text)) for text in texts]
        self.operations: list[Operation] = []
        self.segments: list[Segment] = []
        self.loops: list[Location] = []
        self.routines: list[Routine] = []
        self.defined = {name for module in self.modules for name in module.functions}
        for module in self.modules:
            for function in module.functions.values():
                is_opaque = "naked" in module.attributes_of(function.signature)
                if not is_opaque and all("musttail" not in each.flags for each in function.instructions):
                    self.routines.append(
                        Routine(module, function, Flow(function), _repeats(module, function))
                    )
                    _Reader(self, self.routines[-1]).read()


def _repeats(module: Module, function: Function) -> bool:
    """Whether its address is taken, or it may call itself."""
    functions = module.functions
    reached = reachable(function.callees, lambda name: functions[name].callees if name in functions else ())
    return function.name in reached or module.is_address_taken(function)


class _Reader:
    def __init__(self, code: Code, routine: Routine) -> None:
        self.code, self.routine, self.flow = code, routine, routine.flow
        self.layout = Layout(routine.module)
        self.definitions = routine.function.definitions
        self.values = self.definitions.keys() | {each.value for each in routine.function.signature.args}
        self.positions: dict[str | None, Location | None] = {}
        self.location = Location("", 0, 0, routine.function.name[1:])

    def read(self) -> None:
        code, routine = self.code, self.routine
        loops = self.flow.all_loops
        for loop in loops:
            routine.loops[loop] = len(code.loops)
            code.loops.append(loop_location(routine.module, self.flow, loop))
        for label in self.flow.order:
            around = tuple(routine.loops[loop] for loop in loops if label in loop.blocks)
            is_header = bool(around) and self.flow.innermost[label].header == label
            controller, segment = self._controller(label), None
            block = routine.blocks[label] = []
            for instruction in routine.function.blocks[label].instructions:
                if instruction.callee.startswith(_MARKERS):
                    continue
                if segment is None:
                    segment = Segment(
                        len(code.segments), routine, label, not block, around, is_header, controller
                    )
                    code.segments.append(segment)
                    block.append(segment)
                segment.steps.append(step := self._step(instruction))
                segment.words += step.words
                if step.role in (Role.CALL, Role.LIBRARY) or len(segment.words) > _MOST_WORDS:
                    segment = None

    def _controller(self, label: str) -> str:
        """Exact for structured code. What follows a loop or a join runs whenever its dominator does."""
        above = self.flow.dominator[label]
        if above == label:
            return ""
        loop = self.flow.innermost.get(above)
        if loop and label not in loop.blocks:
            return self.routine.blocks[loop.header][0].controller
        is_chosen = self.flow.predecessors[label] == [above] and len(self.flow.successors(above)) > 1
        return above if is_chosen else self.routine.blocks[above][0].controller

    def _step(self, instruction: Instruction) -> Step:
        try:
            size = self.layout.size(type := instruction.type)
        except Refusal:
            size = 0
        role, opcode, words = self._role(instruction)
        if role in (Role.COPY, Role.FILL):
            size = min(int(words[-1].value), _BLOCK_BYTES) if words[-1].value.isdigit() else _BLOCK_BYTES
        reference = instruction.metadata("dbg")
        if reference not in self.positions:
            self.positions[reference] = source_position(self.routine.module, instruction)
        self.location = self.positions[reference] or self.location
        self.code.operations.append(operation(opcode, size, self.location))
        operands = tuple(dict.fromkeys(name for name in instruction.mentions if name in self.values))
        if role in (Role.PHI, Role.CALL):  # a callee's steps wait for the arguments that they use
            operands = ()
        local = (self.definitions[name].block for name in operands if name in self.definitions)
        return Step(
            instruction,
            len(self.code.operations) - 1,
            role,
            instruction.name or "",
            operands,
            instruction.block not in local,
            type,
            size,
            words,
            self._incoming(instruction) if role is Role.PHI else {},
        )

    def _role(self, instruction: Instruction) -> tuple[Role, str, tuple[Operand, ...]]:
        opcode = instruction.opcode
        if opcode in ("load", "store", "atomicrmw", "cmpxchg") and instruction.address.type == "ptr":
            role = {"load": Role.LOAD, "store": Role.STORE}.get(opcode, Role.UPDATE)
            return role, opcode, (instruction.address,)
        if opcode != "call":
            role = Role.BRANCH if instruction is instruction.block.instructions[-1] else Role.PLAIN
            return {"phi": Role.PHI, "ret": Role.RETURN}.get(opcode, role), opcode, ()
        callee, args = instruction.call.callee, instruction.call.args
        if callee[0] == "%" or callee in self.code.defined:
            return Role.CALL, "call", ()
        name = callee.split(".")[1] if callee.startswith("@llvm.") else callee[1:]
        if name in ("memcpy", "memmove", "memset") and len(args) > 2 and args[2].type == "i64":
            return (Role.FILL, name, (args[0], args[2])) if name == "memset" else (Role.COPY, name, args[:3])
        if callee.startswith("@llvm.") or name in MATH_FUNCTIONS:
            return Role.PLAIN, name, ()
        effects = self.routine.module.attributes_of(instruction.call)
        is_pure = name in _ALLOCATION or name.startswith("__pglc_") or effects & _READING
        return Role.PLAIN if is_pure else Role.LIBRARY, "library", ()

    def _incoming(self, phi: Instruction) -> dict[str, str]:
        """A counter follows from its first value and the iteration's number, so it makes no chain."""
        incoming = {label: operand.value for label, operand in phi.incoming.items()}
        loop = self.flow.innermost.get(phi.block.label)
        if loop is None or loop.header != phi.block.label or len(incoming) != 2:
            return incoming
        (first,), (again,) = (
            [value for label, value in incoming.items() if (label in loop.blocks) == inside] or [""]
            for inside in (False, True)
        )
        return dict.fromkeys(incoming, first) if self._is_stepped(again, phi, loop) else incoming

    def _is_stepped(self, name: str, phi: Instruction, loop: Loop) -> bool:
        while name != phi.name:
            step = self.definitions.get(name)
            if step is None or step.opcode not in ("add", "sub", "getelementptr", "trunc", "sext", "zext"):
                return False
            defined = (self.definitions[each] for each in step.mentions if each in self.definitions)
            varying = [each.name or "" for each in defined if each.block.label in loop.blocks]
            if len(varying) != 1:
                return False
            name = varying[0]
        return True
