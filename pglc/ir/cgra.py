"""A loop nest as one dataflow graph under hardware counters, and that graph's place on an array.

Every `Expr` here is a constant of one launch, which the host computes. Values are as wide as the array,
and narrower ones are kept sign-extended, so true is -1.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from pglc.ir.cgra_architecture import Architecture
from pglc.ir.decisions import Decision, Technique, decided
from pglc.ir.expr import Const, Expr, Var
from pglc.ir.operations import class_of
from pglc.ir.remarks import Location
from pglc.ir.stmt import Block, For, Stmt

MOST_LEVELS = MOST_DIMENSIONS = 6

# In the order of the simulator's opcodes. `index`, `compare` and `last` read the hardware counters,
# and `halt` ends the innermost loop once its operand is false in every lane.
OPERATIONS = {
    "alu": (
        "move add sub and or xor shl lshr ashr smin smax umin umax abs select icmp index compare last halt"
    ).split(),
    "mul": "mul sdiv srem udiv urem".split(),
    "fpu": (
        "fadd fsub fmul fma fdiv sqrt minnum maxnum fcmp sitofp uitofp fptosi fptoui fpext fptrunc"
    ).split(),
    "lsu": "load store".split(),
}
UNIT_OF = {opcode: unit for unit, opcodes in OPERATIONS.items() for opcode in opcodes}
LESS, EQUAL, GREATER, UNORDERED, UNSIGNED = 1, 2, 4, 8, 16  # a comparison is the outcomes that it accepts
WIDE = 32  # the mode of an operation whose operands have over 32 bits
RECORD_BYTES = 16  # of a configuration

Affine = tuple[Expr, ...]  # a 64-bit offset, then a slope for each counter


@dataclass(frozen=True, eq=False, kw_only=True)
class Repeat(For):
    """An innermost loop that runs while `goes_on`. After that its body does nothing, however often it runs.

    It does the work of the loops in `merged`, and goes round whenever one of those would.
    """

    goes_on: Expr
    merged: Block


@dataclass(frozen=True)
class Wire:
    """A node's result in this iteration."""

    node: int


@dataclass(frozen=True)
class Carried:
    """What a state's node gave in the iteration before."""

    state: int


Source = Expr | Wire | Carried


class Restart(NamedTuple):
    """`first` while the counters from `level` inwards are all zero, and `later` otherwise."""

    level: int
    first: Source
    later: Source


Operand = Source | Restart


def is_wired(source: Source) -> bool:
    """All zeros and all ones need no immediate."""
    return isinstance(source, Const) and (source.value in (0, -1) or source.type.bits == 1)


class Gate(IntEnum):
    """When a statement outside the innermost loop runs: in the first or last trip of the loops it lacks."""

    ALWAYS = 0
    FIRST = 1
    LAST = 2


class Dimension(NamedTuple):
    """A buffer's subscript is the counters times `slopes`, plus from 0 to `halo`."""

    stride_bytes: Expr
    slopes: tuple[int, ...]
    halo: int = 0


@dataclass(frozen=True)
class Buffer:
    """The part of an array that a tile of iterations needs, in the scratchpad.

    An `ordered` one passes values between iterations, so it is not fetched ahead.
    """

    base: Expr
    element_bytes: int
    dimensions: tuple[Dimension, ...]
    read: bool
    written: bool
    ordered: bool


@dataclass(frozen=True)
class Port:
    """What a load or store reaches: a `buffer` at `offsets`, or else external memory.

    An external address is the node's affine form plus `scale` times its index operand. `depth` counts the
    loops around the access, and a `sure` one is under no condition.
    """

    bytes: int
    depth: int
    gate: Gate
    sure: bool
    buffer: int | None = None
    offsets: tuple[int, ...] = ()
    scale: Expr | None = None


@dataclass(frozen=True)
class Node:
    """A load's operands are its predicate and index, and a store's are those and its value.

    `mode` is a comparison's outcomes, UNSIGNED for an index that is zero-extended, or the level from
    which `last` looks inwards.
    """

    opcode: str
    operands: tuple[Operand, ...] = ()
    bits: int = 32
    mode: int = 0
    affines: tuple[Affine, ...] = ()
    port: Port | None = None

    @property
    def unit(self) -> str:
        return UNIT_OF[self.opcode]

    @property
    def sources(self) -> Iterator[Source]:
        for each in self.operands:
            yield from (each.first, each.later) if isinstance(each, Restart) else (each,)

    def latency(self, architecture: Architecture) -> int:
        unit = architecture.unit(self.unit)
        return unit.long_latency if class_of(self.opcode).is_long else unit.latency


class State(NamedTuple):
    """A scalar that outlasts an iteration. Lane 0 starts from `initial`, and the others from `neutral`."""

    node: int
    initial: Expr
    neutral: Expr


class Edge(NamedTuple):
    """`target` follows the `source` of `distance` iterations ago, and takes its value if `routed`."""

    source: int
    target: int
    distance: int
    routed: bool


@dataclass(frozen=True)
class Dataflow:
    """The counter of `lane_level` steps by the array's lanes. The pipeline drains whenever one of the
    outermost `drained_levels` steps, since memory carries values along them. `orders` are between accesses.
    Each iteration is `unroll` of the source's. Tiles fill `tile_kib` of the scratchpad, or else all of it.
    `loops` are those that the counters run.
    """

    location: Location
    trips: tuple[Expr, ...]
    lane_level: int | None
    drained_levels: int
    nodes: tuple[Node, ...]
    states: tuple[State, ...]
    buffers: tuple[Buffer, ...]
    orders: tuple[Edge, ...]
    unroll: int = 1
    tile_kib: int | None = None
    loops: tuple[For, ...] = field(default=(), compare=False)

    @property
    def is_open(self) -> bool:
        """Whether the innermost counter runs until it is halted."""
        return any(each.opcode == "halt" for each in self.nodes)

    @property
    def values(self) -> int:
        """The records in which the driver sends a launch's immediates, address generators and states."""
        count, levels = 2 * len(self.states), len(self.trips)
        for node in self.nodes:
            count += sum(isinstance(each, Expr) and not is_wired(each) for each in node.sources)
            count += (levels + 2) * len(node.affines)
            count += 0 if not node.port else 1 if node.port.buffer is None else levels + 1
        return count

    @property
    def lane_loop(self) -> int:
        """As users count: 1 is the outermost, and 0 is none."""
        return 0 if self.lane_level is None else self.lane_level + 1

    def producer(self, source: Wire | Carried) -> tuple[int, int]:
        """A node, and how many iterations ago."""
        return (source.node, 0) if isinstance(source, Wire) else (self.states[source.state].node, 1)

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        values = (
            Edge(self.producer(source)[0], at, self.producer(source)[1], True)
            for at, node in enumerate(self.nodes)
            for source in node.sources
            if not isinstance(source, Expr)
        )
        return (*dict.fromkeys(values), *self.orders)

    def delay(self, edge: Edge, architecture: Architecture) -> int:
        return self.nodes[edge.source].latency(architecture) if edge.routed else 1

    @cached_property
    def parameters(self) -> tuple[Expr, ...]:
        """All that the host passes to a launch."""
        found = [*self.trips]
        for buffer in self.buffers:
            found += [buffer.base, *(each.stride_bytes for each in buffer.dimensions)]
        for state in self.states:
            found += [state.initial, state.neutral]
        for node in self.nodes:
            found += [each for each in node.sources if isinstance(each, Expr) and not is_wired(each)]
            found += [each for affine in node.affines for each in affine]
            found += [node.port.scale] if node.port and node.port.scale else []
        return tuple(dict.fromkeys(found))


class Spot(NamedTuple):
    """A tile, and a cycle counted from the start of an iteration."""

    tile: int
    cycle: int


class Hop(NamedTuple):
    """In `cycle`, a node's value takes the link from `tile` to `to`, or a register if they are one."""

    node: int
    cycle: int
    tile: int
    to: int


@dataclass(frozen=True)
class Bounds:
    """The least II that each resource allows. `scarcest` is the unit behind `compute`."""

    compute: int
    memory_ports: int
    recurrence: int
    scarcest: str

    @property
    def ii(self) -> int:
        return max(1, self.compute, self.memory_ports, self.recurrence)


@dataclass(frozen=True)
class Mapping:
    """`spots` say where and when each node issues. `excess` is why `ii` is above its bounds, if it is."""

    kernel: Dataflow
    architecture: Architecture
    ii: int
    spots: tuple[Spot, ...]
    hops: tuple[Hop, ...]
    bounds: Bounds
    excess: str | None = None

    @cached_property
    def length(self) -> int:
        """The cycles of one iteration."""
        pairs = zip(self.kernel.nodes, self.spots, strict=True)
        return max(self.ii, *(spot.cycle + node.latency(self.architecture) for node, spot in pairs))

    @property
    def stages(self) -> int:
        return -(-self.length // self.ii)

    @property
    def overrun(self) -> int:
        """The idle iterations that an open loop starts before its halt takes effect."""
        pairs = zip(self.kernel.nodes, self.spots, strict=True)
        return sum(-(-(spot.cycle + 2) // self.ii) for node, spot in pairs if node.opcode == "halt")

    @property
    def tile_bytes(self) -> int:
        return (self.kernel.tile_kib or self.architecture.scratchpad.kib) * 1024

    @property
    def decisions(self) -> tuple[Decision, ...]:
        kernel, bounds = self.kernel, (self.bounds.compute, self.bounds.memory_ports, self.bounds.recurrence)
        lanes = 1 if kernel.lane_level is None else self.architecture.lanes
        return (
            decided(Technique.MODULO_SCHEDULE, self.ii, *bounds, f"; {self.excess}" if self.excess else ""),
            decided(Technique.LANES, lanes) if lanes > 1 else decided(Technique.ONE_LANE),
            *[decided(Technique.UNROLLING, kernel.unroll)] * (kernel.unroll > 1),
            *[decided(Technique.SCRATCHPAD_TILES, kernel.tile_kib)] * bool(kernel.tile_kib),
        )


@dataclass(frozen=True, eq=False)
class Launch(Stmt):
    """Runs a mapped kernel, and leaves the states at `states`, each as MOST_LANES values of 64 bits."""

    VALUES, TARGETS = ("parameters",), ("states",)
    mapping: Mapping
    parameters: tuple[Expr, ...]
    states: Var
