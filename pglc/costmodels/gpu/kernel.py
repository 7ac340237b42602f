"""The time of a loop nest as a GPU kernel: a formula in its sizes and in the rates of a device.

The compiler evaluates it to choose a mapping, and the compiled program to choose a device. A kernel takes its
launch and the longest of its arithmetic, cache traffic and memory traffic, slowed if it has too few threads.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, field, fields
from functools import cache, reduce
from typing import Generic, TypeVar

from pglc.costmodels.cpu.sizes import Guess
from pglc.costmodels.gpu.devices import PRESETS, Device
from pglc.ir.build import float_value, op, real, substitution
from pglc.ir.counting import OperationCount
from pglc.ir.expr import Const, Element, Expr, Op, Var, standing, var
from pglc.ir.operations import (
    GPU_CALL_OPERATIONS,
    GPU_LONG_OPERATIONS,
    GPU_SECTOR_BYTES,
    UNKNOWN_TRIPS,
    class_of,
    total,
)
from pglc.ir.places import OUTSIDE, Access, Place, accesses
from pglc.ir.poly import byte_offset, floordiv, largest, poly
from pglc.ir.stmt import Block, Call, For, Stmt, walk
from pglc.ir.types import F64, Type

_WARP = 32
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "fadd": operator.add, "fmul": operator.mul, "fdiv": operator.truediv, "maxnum": max, "minnum": min,
}  # fmt: skip

_Rate = TypeVar("_Rate", float, Var)


@dataclass(frozen=True)
class Rates(Generic[_Rate]):
    """In the order of the runtime's `pglc_gpu_rates`. `busy_threads` are enough to hide all latency."""

    launch_seconds: _Rate
    wait_seconds: _Rate
    operations_per_s: _Rate
    fp64_operations_per_s: _Rate
    cache_bytes_per_s: _Rate
    memory_bytes_per_s: _Rate
    link_bytes_per_s: _Rate
    busy_threads: _Rate


RATES = Rates(*(standing(var(each.name, F64)) for each in fields(Rates)))
RATE_NAMES: tuple[Var, ...] = tuple(vars(RATES).values())


def rates_of(device: Device = PRESETS["a100"]) -> Rates[float]:
    """From a data sheet. The launch, the wait and the link, which takes pageable memory, are assumed."""
    cycles_per_s = device.sms * device.clock_mhz * 1e6
    operations = cycles_per_s * device.fp32_lanes_per_sm
    fp64_operations = operations / (2 if device.hbm else 32)
    memory = 0.8e9 * device.memory_gb_per_s
    return Rates(
        5e-6, 15e-6, operations, fp64_operations, 64 * cycles_per_s, memory, 8e9, 1024.0 * device.sms
    )


def product(*factors: Expr | float) -> Expr:
    varying = [each for each in factors if isinstance(each, Expr) and not isinstance(each, Const)]
    fixed = (each for each in factors if isinstance(each, Const) or not isinstance(each, Expr))
    scale = reduce(operator.mul, (float_value(f) if isinstance(f, Const) else f for f in fixed), 1.0)
    terms = varying if varying and scale == 1 else [*varying, real(scale)]
    return reduce(lambda a, b: op("fmul", a, b), terms)


def evaluated(formula: Expr, guess: Guess, rates: Rates[float]) -> float:
    known: dict[Expr, float] = dict(zip(RATE_NAMES, astuple(rates), strict=True))

    def value(node: Expr) -> float:
        if node not in known:
            if isinstance(node, Const):
                known[node] = float_value(node)
            elif isinstance(node, Op) and node.opcode in _ARITHMETIC:
                known[node] = _ARITHMETIC[node.opcode](*map(value, node.args))
            else:
                count = guess.value(node.args[0])
                known[node] = UNKNOWN_TRIPS if count is None else max(count, 1)
        return known[node]

    return value(formula)


def trips(loops: Sequence[For], constants: frozenset[Var]) -> dict[Var, Expr]:
    """Each loop's iterations, with the loops before it half-way through theirs."""
    middles: dict[Var, Expr] = {}
    result: dict[Var, Expr] = {}
    for loop in loops:
        lower, upper = map(substitution(middles), (loop.lower, loop.upper))
        span = largest(poly(upper) - lower, 0)
        if isinstance(span, Const):
            result[loop.index] = real(span.value)
        elif span.traps or not span.variables <= constants:
            result[loop.index] = real(UNKNOWN_TRIPS)
        else:
            result[loop.index] = op("sitofp", span, type=F64)
        middles[loop.index] = floordiv(poly(lower) + upper, 2).expr()
    return result


def sector_bytes(access: Access, lane: Var | None) -> float:
    """What an access moves for each thread, when neighbouring threads have consecutive values of `lane`."""
    assert isinstance(access.address, Element)
    if lane is None or (access.address.array.row_pointers and lane in access.address.subscripts[0].variables):
        return GPU_SECTOR_BYTES
    slope = byte_offset(access.address).slope(lane)
    if slope is None:
        return GPU_SECTOR_BYTES / 2
    step = slope.constant
    return (
        GPU_SECTOR_BYTES if step is None else min(GPU_SECTOR_BYTES, max(abs(step), GPU_SECTOR_BYTES / _WARP))
    )


@dataclass
class _Group:
    """The work of all statements that run equally often, in additions."""

    every: float = 1
    doubles: float = 0
    counted: dict[Expr, None] = field(default_factory=dict)

    def add(self, weight: float, type: Type) -> None:
        self.every += weight
        self.doubles += weight * (type == F64)


class _Arithmetic(OperationCount[Place, None]):
    def __init__(self, counts: "BlockCounts") -> None:
        self.groups: defaultdict[Expr, _Group] = defaultdict(_Group)
        self._count = cache(counts.count)

    def _group(self, place: Place) -> _Group:
        return self.groups[self._count(place.indices, place.in_while)]

    def counted(self, scope: Place) -> dict[Expr, None]:
        return self._group(scope).counted

    def operation(self, node: Expr, operands: Sequence[None], scope: Place) -> None:
        """Index arithmetic is mostly hoisted or strength-reduced away."""
        if isinstance(node, Op):
            weight = 1 if node.loads or node.type.kind == "float" else 0.25
            self._group(scope).add(
                GPU_LONG_OPERATIONS if class_of(node.opcode).is_long else weight, node.type
            )

    def statement(self, stmt: Stmt, operands: Sequence[None], scope: Place) -> Iterable[tuple[Block, Place]]:
        group = self._group(scope)
        if isinstance(stmt, Call) and not stmt.function.startswith("sqrt"):
            group.add(GPU_CALL_OPERATIONS, stmt.target.type)
        return zip(stmt.blocks, scope.inside(stmt), strict=True)


class BlockCounts:
    """The counts of a block that runs once in each iteration of the `outer` loops."""

    def __init__(self, block: Block, outer: Sequence[For], constants: frozenset[Var]) -> None:
        self.block = block
        self.trips = trips([*outer, *(each for each in walk(block) if isinstance(each, For))], constants)

    def count(self, indices: Iterable[Var], in_while: bool = False) -> Expr:
        return product(*(self.trips[each] for each in indices), UNKNOWN_TRIPS if in_while else 1.0)

    def operations(self) -> tuple[Expr, Expr]:
        """All of them, and those on doubles."""
        work = _Arithmetic(self)
        work.block(self.block, OUTSIDE)
        pairs = [(product(n, each.every), product(n, each.doubles)) for n, each in work.groups.items()]
        return total(every for every, _ in pairs), total(doubles for _, doubles in pairs)

    def traffic(self, lane: Var | None) -> tuple[Expr, Expr]:
        """The bytes that pass through the caches, and those that are different."""
        cached: dict[Expr, float] = {}
        distinct: dict[object, Expr] = {}
        for access in {(each.address, each.written): each for each in accesses(self.block)}.values():
            if isinstance(access.address, Element):
                count = self.count(access.place.indices, access.place.in_while)
                cached[count] = cached.get(count, 0) + sector_bytes(access, lane)
                varying = tuple(each for each in access.place.indices if each in access.address.variables)
                distinct[access.address.array, varying, access.written] = product(
                    self.count(varying), access.bytes
                )
        return total(product(*each) for each in cached.items()), total(distinct.values())


def kernel_seconds(
    nest: BlockCounts, threads: Expr, lane: Var | None, reuse: float = 1, waits: bool = False
) -> Expr:
    """One launch. `reuse` is how many threads' loads one load serves, after tiling."""
    cached, distinct = nest.traffic(lane)
    counts = *nest.operations(), product(cached, 1 / reuse), distinct
    return bounded_seconds(*counts, threads=threads, waits=waits)


def bounded_seconds(
    operations: Expr, doubles: Expr, cached: Expr, distinct: Expr, threads: Expr, waits: bool = False
) -> Expr:
    """One launch, from its totals. The last two are bytes, as in `BlockCounts.traffic`."""
    bounds = (
        op("fdiv", operations, RATES.operations_per_s),
        op("fdiv", doubles, RATES.fp64_operations_per_s),
        op("fdiv", cached, RATES.cache_bytes_per_s),
        op("fdiv", distinct, RATES.memory_bytes_per_s),
    )
    idleness = op("maxnum", op("fdiv", RATES.busy_threads, op("maxnum", threads, real(1))), real(1))
    busy = product(reduce(lambda a, b: op("maxnum", a, b), bounds), idleness)
    return total([RATES.launch_seconds, busy, *([RATES.wait_seconds] if waits else [])])


def copy_seconds(copied_bytes: Sequence[Expr]) -> Expr:
    """The copies of one call, and the wait for its status."""
    waits = product(RATES.wait_seconds, len(copied_bytes) + 2)
    return op("fadd", waits, op("fdiv", total(copied_bytes), RATES.link_bytes_per_s))
