"""A kernel's graph: its execution graph, folded so that a node stands for every run of one operation.

It is the same at every size, so the network reads it once for a whole ladder of sizes.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from math import prod

from pglc.costmodels.cpu.sizes import Guess
from pglc.costmodels.gpu.kernel import Rates, evaluated, rates_of
from pglc.ir.expr import Expr
from pglc.ir.operations import OpClass, opcodes_of
from pglc.ir.poly import Poly
from pglc.ir.types import Type

RATES: Rates[float] = rates_of()
_Formula = Callable[[Guess], float]
# The order is that of the network's inputs.
_CLASSES = {
    "add": (OpClass.ADD, OpClass.ADDRESS, OpClass.FLOAT_ADD),
    "multiply": (OpClass.MULTIPLY, OpClass.FLOAT_MULTIPLY),
    "multiply_add": (OpClass.MULTIPLY_ADD,),
    "divide": (OpClass.DIVIDE, OpClass.FLOOR_DIVIDE, OpClass.FLOAT_DIVIDE, OpClass.FLOAT_REMAINDER),
    "root": (OpClass.ROOT,),
    "exponential": (),
    "circular": (),
    "compare": (OpClass.COMPARE, OpClass.FLOAT_COMPARE),
    "select": (OpClass.SELECT,),
    "extreme": (OpClass.EXTREME, OpClass.FLOAT_EXTREME),
    "convert": (OpClass.CONVERT,),
}
_KIND_OF = {opcode: kind for kind, classes in _CLASSES.items() for opcode in opcodes_of(*classes)}
_KIND_OF |= dict.fromkeys(("exp", "exp2", "log", "log2"), "exponential")
_KIND_OF |= {"sin": "circular", "cos": "circular", "fmin": "extreme", "fmax": "extreme"}
KINDS = (*_CLASSES, *"bits call divide_by_constant load store variable branch loop barrier".split())


class Step(IntEnum):
    """How an address moves from one iteration of a loop to the next."""

    STILL = 0
    NEXT = 1
    NEAR = 2
    FAR = 3
    IRREGULAR = 4


@dataclass(frozen=True)
class Loop:
    """`is_parallel` is a guess from its stores and variables, and no proof."""

    is_counted: bool
    is_parallel: bool


@dataclass(frozen=True)
class Node:
    """`loops` enclose it, outermost first. An access has an `array`, and a step for each of those loops."""

    kind: str
    is_float: bool
    bytes: int
    loops: tuple[int, ...]
    is_conditional: bool
    operands: tuple[int, ...] = ()
    array: int | None = None
    steps: tuple[int, ...] = ()


@dataclass(frozen=True)
class KernelGraph:
    """`speedup` is modelled: that of its CPU version on one thread, over the original loop.

    An OpenCL kernel is `in_lockstep` if its innermost loops on the CPU are those over work-items.
    """

    nodes: tuple[Node, ...]
    loops: tuple[Loop, ...]
    is_opencl: bool
    speedup: float
    in_lockstep: bool = False


@dataclass(frozen=True)
class Sizes:
    """One call: each loop's trips, the bytes that each access covers, and what the two formulas give."""

    trips: tuple[float, ...]
    covered_bytes: tuple[float, ...]
    cycles: float
    gpu_seconds: float


def kind_of(opcode: str, by_constant: bool) -> str:
    kind = _KIND_OF.get(opcode, "bits")
    return "divide_by_constant" if by_constant and kind == "divide" and opcode[0] != "f" else kind


def kind_of_call(function: str) -> str:
    return _KIND_OF.get(function.removesuffix("f"), "call")


class GraphBuilder:
    """A graph while it is built, with the formulas that give its Sizes."""

    def __init__(
        self, cycles_at: _Formula, gpu_seconds_at: _Formula, speedup: float, is_opencl: bool
    ) -> None:
        self.cycles_at, self.gpu_seconds_at = cycles_at, gpu_seconds_at
        self.speedup, self.is_opencl = speedup, is_opencl
        self.in_lockstep = False
        self.nodes: list[Node] = []
        self.loops: list[Loop] = []
        self._trips: list[Expr] = []
        self._arrays: dict[Hashable, int] = {}
        self._strides: list[tuple[int, dict[int, Expr | None]]] = []

    @property
    def graph(self) -> KernelGraph:
        return KernelGraph(
            tuple(self.nodes), tuple(self.loops), self.is_opencl, self.speedup, self.in_lockstep
        )

    def add_loop(self, loop: Loop, trips: Expr) -> int:
        """`trips` is a double."""
        self.loops.append(loop)
        self._trips.append(trips)
        return len(self.loops) - 1

    def add(self, kind: str, type: Type, loops: tuple[int, ...], is_conditional: bool) -> int:
        self.nodes.append(Node(kind, type.kind == "float", type.bytes * type.lanes, loops, is_conditional))
        return len(self.nodes) - 1

    def connect(self, node: int, operands: Sequence[int | None]) -> None:
        known = (each for each in operands if each is not None)
        self.nodes[node] = replace(self.nodes[node], operands=(*self.nodes[node].operands, *known))

    def place(self, node: int, array: Hashable | None, slopes: Sequence[Poly | None]) -> None:
        """Makes a node an access. `slopes` are in bytes, for each of its loops where they are regular.

        Memory that is the kernel's own, and is never copied, has no `array`.
        """
        own = self.nodes[node]
        number = -1 if array is None else self._arrays.setdefault(array, len(self._arrays))
        self.nodes[node] = replace(own, array=number, steps=tuple(_step(each, own.bytes) for each in slopes))
        moving = {
            loop: None if slope is None else slope.expr()
            for loop, slope in zip(own.loops, slopes, strict=True)
            if slope is None or slope
        }
        self._strides.append((node, moving))

    def sizes_at(self, guess: Guess) -> Sizes:
        trips = tuple(evaluated(each, guess, RATES) for each in self._trips)
        covered = []
        for node, moving in sorted(self._strides, key=lambda each: each[0]):
            size = self.nodes[node].bytes
            strides = [guess.value(each) if each else None for each in moving.values()]
            touched = size * prod(trips[loop] for loop in moving)
            span = size + sum(
                touched if stride is None else abs(stride) * (trips[loop] - 1)
                for loop, stride in zip(moving, strides, strict=True)
            )
            covered.append(min(touched, span))
        return Sizes(trips, tuple(covered), self.cycles_at(guess), self.gpu_seconds_at(guess))


def _step(slope: Poly | None, size: int) -> int:
    if slope is None:
        return Step.IRREGULAR.value
    if slope.constant is None or abs(slope.constant) > 4 * size:
        return Step.FAR.value
    return (Step.NEAR if abs(slope.constant) > size else Step.NEXT if slope else Step.STILL).value
