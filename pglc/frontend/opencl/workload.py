"""What one work-item does, as formulas in the kernel's integer arguments and the sizes of its range.

They steer the choice of device and nothing else, so all integers are taken to be 64 bits wide, and every
branch to be taken.
"""

from dataclasses import dataclass

from pglc.frontend.opencl.kernels import KernelFunction
from pglc.ir.build import index, op, real, substitution
from pglc.ir.expr import Const, Expr, Op, Var, new_index, var
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction, integer_of
from pglc.ir.llvm.layout import Layout, number_types
from pglc.ir.llvm.module import Module
from pglc.ir.operations import (
    GPU_CALL_OPERATIONS,
    GPU_LONG_OPERATIONS,
    GPU_SECTOR_BYTES,
    UNKNOWN_TRIPS,
    class_of,
    total,
)
from pglc.ir.poly import Poly, poly
from pglc.ir.types import F64, I64

GLOBAL_SIZES = tuple(var(f"global{at}", I64) for at in range(3))
LOCAL_SIZES = tuple(var(f"local{at}", I64) for at in range(3))
LOCAL_IDS = tuple(new_index(f"item{at}") for at in range(3))
GROUP_IDS = tuple(new_index(f"group{at}") for at in range(3))
_GROUPS = tuple(op("sdiv", *sizes) for sizes in zip(GLOBAL_SIZES, LOCAL_SIZES, strict=True))
_IDS = (*LOCAL_IDS, *GROUP_IDS, *LOCAL_SIZES, *_GROUPS, *[index(0)] * 3, index(3))

_COPIES = frozenset("sext zext trunc freeze ptrtoint inttoptr".split())
_FREE = _COPIES | {"phi", "alloca", "bitcast", "extractelement", "insertelement", "shufflevector", "ret"}
_INTEGER_OPERATIONS = 0.5
LIBRARY_INTRINSICS = tuple(f"@llvm.{each}" for each in "sin cos tan asin acos atan exp log pow".split())


@dataclass(frozen=True)
class Access:
    """`base` names the buffer among the kernel's arguments, and is None for local and private memory."""

    instruction: Instruction
    base: str | None
    offset: Poly
    bytes: int


@dataclass(frozen=True)
class Counted:
    """`trips` is a double, with the loops around it half-way through theirs. It is None if unknown."""

    index: Var
    trips: Expr | None


def _times(a: Expr, b: Expr) -> Expr:
    return b if a is real(1) else a if b is real(1) else op("fmul", a, b)


def _magnitude(value: Expr, least: float) -> Expr:
    return op("maxnum", op("maxnum", value, _times(value, real(-1))), real(least))


class Workload:
    """`operations`, `doubles` and `bytes` are doubles, whose leaves convert `sizes` and the range's sizes."""

    def __init__(self, module: Module, kernel: KernelFunction) -> None:
        self.function, self.layout = module.functions[f"@{kernel.item_name}"], Layout(module)
        self.flow = Flow(self.function)
        names = {f"%__a{at}": (each, var(each.name, I64)) for at, each in enumerate(kernel.arguments)}
        self.values = {text: poly(name) for text, (_, name) in names.items()}
        self.sizes = {each.name: name for each, name in names.values() if each.is_integer}
        self.pointers = {name: each for each, name in names.values() if not each.is_number}
        loops = self.flow.all_loops
        self.indices = {each.header: new_index("iteration") for each in loops}
        self.middles: dict[Expr, Expr] = {
            name: op("sitofp", name, type=F64) for name in (*self.sizes.values(), *GLOBAL_SIZES, *LOCAL_SIZES)
        }
        for name, count in zip((*LOCAL_IDS, *GROUP_IDS), (*LOCAL_SIZES, *_GROUPS), strict=True):
            self.middles[name] = _times(op("fadd", self.middle(count) or real(1), real(-1)), real(0.5))
        self.loops: dict[str, Counted] = {}
        runs: dict[str, Expr] = dict.fromkeys(self.flow.order, real(1))
        for loop in loops:
            own = self.loops[loop.header] = Counted(self.indices[loop.header], self._trips(loop))
            trips = own.trips or real(UNKNOWN_TRIPS)
            self.middles[own.index] = _times(trips, real(0.5))
            runs |= dict.fromkeys(loop.blocks, _times(runs[loop.header], trips))
        self.accesses: list[Access] = []
        counts: dict[Expr, list[float]] = {}
        for label, times in runs.items():
            own_counts = counts.setdefault(times, [0, 0, 0])
            for each in self.function.blocks[label].instructions:
                for at, amount in enumerate((*_operations(each), self._moved_bytes(each))):
                    own_counts[at] += amount
        self.operations, self.doubles, self.bytes = (
            total(_times(times, real(each[at])) for times, each in counts.items() if each[at])
            for at in range(3)
        )

    def _value(self, text: str) -> Poly:
        if text not in self.values:
            self.values[text] = poly(var(text, I64))  # which is also how a cycle sees it
            definition = self.function.definitions.get(text)
            if (number := integer_of(text)) is not None:
                self.values[text] = poly(number)
            elif definition and (found := self._defined(definition)) is not None:
                self.values[text] = poly(found.expr())  # a polynomial that is too large becomes an atom
        return self.values[text]

    def _defined(self, it: Instruction) -> Poly | None:
        if it.opcode == "phi":
            return self._induction(it)
        if it.opcode in _COPIES:
            return self._value(it.values[0])
        if it.callee == "@__pglc_id":
            return poly(_IDS[int(it.values[0])])
        if it.callee.startswith(("@llvm.smin.i", "@llvm.smax.i", "@llvm.umin.i", "@llvm.umax.i")):
            return poly(
                op(f"s{it.callee.split('.')[1][1:]}", *(self._value(each).expr() for each in it.values))
            )
        if any(each.type[0] == "<" for each in it.operands):
            return None
        if it.opcode == "getelementptr":
            steps = (self._value(at.value) * stride for at, stride in self.layout.strides(it))
            return sum(steps, self._value(it.values[0]))
        if it.opcode not in "add sub mul shl or and lshr ashr sdiv udiv".split():
            return None
        a, b = map(self._value, it.values)
        if it.opcode in ("shl", "lshr", "ashr"):
            if b.constant is None or not 0 <= b.constant < 63:
                return None
            b = poly(1 << b.constant)
        match it.opcode:
            case "add" | "or":
                return a + b
            case "sub":
                return a - b
            case "mul" | "shl":
                return a * b
            case "and":
                return a if b.constant is not None and not 0 <= b.constant < 1 << 31 else None
        exact = a.divided(b.constant) if b.constant else None
        return exact if exact is not None else poly(op("sdiv", a.expr(), b.expr()))

    def _induction(self, phi: Instruction) -> Poly | None:
        loop = self.flow.innermost.get(phi.block.label)
        if len(phi.incoming) == 1:
            return self._value(phi.values[0])
        if not loop or loop.header != phi.block.label or len(phi.incoming) != 2 or len(loop.latches) != 1:
            return None
        assert phi.name
        (start,) = (each.value for label, each in phi.incoming.items() if label not in loop.latches)
        known = set(self.values)
        step = self._value(phi.incoming[loop.latches[0]].value) - self.values[phi.name]
        own = self.values[phi.name].atoms[0]
        for name in [
            name for name in self.values.keys() - known if own in self.values[name].expr().variables
        ]:
            del self.values[name]
        return None if own in step.expr().variables else self._value(start) + step * self.indices[loop.header]

    def middle(self, value: Expr) -> Expr | None:
        """As a double, half-way through the range and the loops. None if it depends on data."""
        if isinstance(value, Const):
            return real(value.value)
        if not isinstance(value, Op):
            return self.middles.get(value)
        a, b = map(self.middle, value.args)
        if a is None or b is None:
            return None
        opcode = {"add": "fadd", "mul": "fmul", "sdiv": "fdiv", "smin": "minnum", "smax": "maxnum"}[
            value.opcode
        ]
        return op(opcode, a, _magnitude(b, 1) if opcode == "fdiv" else b)

    def _trips(self, loop: Loop) -> Expr | None:
        """From a test that leaves the loop, and whose two sides approach each other steadily."""
        own = self.indices[loop.header]
        for phi in self.function.blocks[loop.header].phis:
            self._value(phi.name or "")
        pending = [self.function.blocks[a].instructions[-1] for a, _ in self.flow.exits(loop)]
        while pending:
            test = pending.pop()
            if test.opcode == "icmp" and test.operands[0].type[0] != "<":
                a, b = map(self._value, test.values)
                step = (a - b).slope(own)
                gap = self.middle(substitution({own: index(0)})((a - b).expr()))
                if step and gap and (speed := self.middle(step.expr())):
                    return op("fadd", op("fdiv", _magnitude(gap, 0), _magnitude(speed, 1)), real(1))
            elif test.opcode in ("br", "and", "or", "select"):
                pending += filter(None, map(self.function.definitions.get, test.mentions))
        return None

    def _moved_bytes(self, it: Instruction) -> float:
        """Through the caches, when neighbouring work-items run together."""
        if it.opcode not in ("load", "store", "atomicrmw", "cmpxchg"):
            return 0
        address, size = self._value(it.address.value), self.layout.size(it.type)
        base = next((each for each in self.pointers if (each,) in address.terms), None)
        is_own = any(
            isinstance(atom, Var) and (atom.name[0] == "@" or self.function.defined_by(atom.name, "alloca"))
            for atom in address.atoms
        )
        is_buffer = self.pointers[base].is_buffer if base else not is_own
        name = self.pointers[base].name if base and is_buffer else None
        self.accesses.append(Access(it, name, address - base if base else address, size))
        slope = address.slope(LOCAL_IDS[0])
        if not is_buffer:
            return 0
        if slope is None or self.middle((address - (base or 0)).expr()) is None:
            return max(size, GPU_SECTOR_BYTES / 2)
        return max(size, GPU_SECTOR_BYTES) if slope.constant is None else min(max(abs(slope.offset), 1), 32)


def _operations(it: Instruction) -> tuple[float, float]:
    """All of them, and those on doubles."""
    if it.opcode in _FREE or it.callee.startswith(("@__pglc_id", "@llvm.lifetime")):
        return 0, 0
    types = number_types(it.text)
    lanes = next((each.lanes for each in types if each.lanes > 1), 1)
    is_float = it.opcode[0] == "f" or (it.callee and any(each.kind == "float" for each in types))
    is_long = it.callee.startswith((*LIBRARY_INTRINSICS, "@llvm.sqrt"))
    if is_long or (it.callee and not it.callee.startswith(("@__pglc_", "@llvm."))):
        count: float = GPU_LONG_OPERATIONS if "sqrt" in it.call.callee else GPU_CALL_OPERATIONS
    elif class_of(it.opcode).is_long or it.opcode in ("frem", "atomicrmw", "cmpxchg"):
        count = GPU_LONG_OPERATIONS
    else:
        count = 1 if is_float or it.opcode in ("load", "store") else _INTEGER_OPERATIONS
    return count * lanes, count * lanes if is_float and any(each.scalar == F64 for each in types) else 0
