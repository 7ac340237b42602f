"""Cycles for a loop nest in a given order and shape: the busiest port or longest chain, and the caches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil, prod

from pglc.costmodels.cpu.caches import Level, Stream, memory_cycles
from pglc.costmodels.cpu.operations import (
    CPU_HZ,
    ISSUE_WIDTH,
    is_only_summed,
    recurrence_cycles,
)
from pglc.costmodels.cpu.profile import Profile, Work, level_of, profile_of
from pglc.costmodels.cpu.sizes import Guess, guess_for
from pglc.costmodels.estimate import Estimate
from pglc.ir.dataflow import inputs
from pglc.ir.expr import Element, Index, Load, Var, is_op, nodes, tags_disjoint
from pglc.ir.machine import Machine
from pglc.ir.operations import LANE_FUNCTION_BYTES, LANE_FUNCTIONS
from pglc.ir.poly import base_and_offset, poly
from pglc.ir.region import Region
from pglc.ir.stmt import Block, Call, For, If, Invoke, Stmt, Store, While, assigned, transform, walk
from pglc.ir.strides import piecewise_slope, record_of, type_of

_LOOP_ENTRY_CYCLES = 6.0
_PERIODIC = ("srem", "urem", "floormod", "and")
_STALL_CYCLES = 30.0
_SCATTER_CYCLES = 6.0  # for each lane
_IDLE_LANES = 4  # under a mask, the lanes that run an operation for each one that needs it


@dataclass(frozen=True)
class Shape:
    """How many iterations of up to two loops run together: in SIMD `lanes`, and as `rows` of registers.

    `packed` loads read a contiguous copy, which is filled once in each iteration of the level `packed_in`.
    """

    lane_index: Var | None = None
    lanes: int = 1
    row_index: Var | None = None
    rows: int = 1
    packed: frozenset[Load] = frozenset()
    packed_in: int = 0


SCALAR = Shape()


class NestModel:
    def __init__(self, machine: Machine, guess: Guess) -> None:
        self.machine = machine
        self.guess = guess
        self._profiles: dict[Block, Profile] = {}
        self._latency = cache(recurrence_cycles)
        self._chains: dict[tuple[Block, Var | None], tuple[float, int]] = {}

    def level(self, loop: Stmt) -> Level:
        return level_of(loop, self.guess)

    def natural_lanes(self, body: Block) -> int:
        """As many lanes as fill one register with the body's widest data."""
        data = [
            work.bytes
            for work in self.profile(body).work
            if work.access or work.cost.port in ("float", "divider")
        ]
        return self.machine.vector_bytes // max(
            [*data, 4] if len(set(data)) > 1 or not data else [max(data[0], 2)]
        )

    def operations(self, body: Block) -> int:
        return self.profile(body).work.total()

    def plain(self, outer: Sequence[Level], block: Block) -> float:
        """Cycles for a block as it stands, once LLVM has vectorised the innermost loops that it can."""
        straight = tuple(stmt for stmt in block if not stmt.has_loops)
        total = self.estimate(outer, straight).value if straight else 0.0
        for stmt in block:
            if isinstance(stmt, For) and not any(each.has_loops for each in stmt.body):
                total += self.innermost(outer, self.level(stmt), stmt)
            elif isinstance(stmt, For):
                total += self.plain([*outer, self.level(stmt)], stmt.body)
            elif isinstance(stmt, If):
                total += sum(self.plain(outer, branch) for branch in stmt.blocks if stmt.has_loops)
            elif isinstance(stmt, While) and any(each.has_loops for each in stmt.children):
                total += self.plain([*outer, self.level(stmt)], tuple(stmt.children))
            elif isinstance(stmt, While):
                total += self.estimate(outer, (stmt,)).value
        return total

    def innermost(self, outer: Sequence[Level], level: Level, loop: For) -> float:
        """Cycles for a loop with none inside it, which is left to LLVM."""
        scalar = self.estimate([*outer, level], loop.body, innermost=loop.index).value
        crossing = inputs(loop.body) & assigned(loop.body)
        if self.guess.has_fast_math:
            crossing = frozenset(each for each in crossing if not is_only_summed(each, loop.body))
        is_simple = not any(isinstance(stmt, Call | Invoke) for stmt in walk(loop.body)) and not any(
            isinstance(store.address, Element) and any(each.loads for each in store.address.subscripts)
            for store in loop.stores
        )
        if (
            not is_simple
            or _has_unknown_distance(loop)
            or _reads_in_pieces(loop)
            or _may_gather_own_stores(loop)
            or self._latency(loop.body, loop.index, crossing) > (1 if crossing else 0)
        ):
            return scalar
        lanes = self.natural_lanes(loop.body)
        if (poly(loop.upper) - loop.lower).constant is not None and level.trips <= 2 * lanes:
            # LLVM unrolls it whole and packs it, so that no loop is left to enter.
            whole = Level(ceil(level.trips / lanes), {loop.index: lanes})
            entries = prod(each.trips for each in outer) * _LOOP_ENTRY_CYCLES
            packed = self.estimate([*outer, whole], loop.body, Shape(loop.index, lanes)).value
            return max(min(scalar, packed) - entries, entries / _LOOP_ENTRY_CYCLES)
        strips = Level(ceil(level.trips / lanes) + 3, {loop.index: lanes})  # the extra ones are its remainder
        return min(scalar, self.estimate([*outer, strips], loop.body, Shape(loop.index, lanes)).value)

    def estimate(
        self, levels: Sequence[Level], body: Block, shape: Shape = SCALAR, innermost: Var | None = None
    ) -> Estimate:
        """Cycles on one thread for a body in some loops. `innermost` is the last, if that is sequential."""
        profile = self.profile(body)
        compute = self._compute(profile, levels, body, shape, innermost)
        memory = memory_cycles(list(self._streams(profile, levels, shape)))
        return Estimate(
            max(compute, memory) + 0.3 * min(compute, memory),
            "cycles",
            None,
            {"compute": compute, "memory": memory},
        )

    def _registers(self, shape: Shape, element_bytes: int) -> int:
        return ceil(shape.lanes * element_bytes / self.machine.vector_bytes)

    def _compute(
        self, profile: Profile, levels: Sequence[Level], body: Block, shape: Shape, innermost: Var | None
    ) -> float:
        ports: dict[tuple[Level, ...], defaultdict[str, float]] = {}
        for work, count in profile.work.items():
            path = (*levels, *(profile.levels[loop] for loop in work.loops))
            while work.hoistable and path and work.indices.isdisjoint(path[-1].moves):
                path = path[:-1]
            busy = ports.setdefault(path, defaultdict(float))
            diverges = shape.lane_index in work.control
            copies = (
                count
                * (1 if diverges else work.chance)
                * (shape.rows if shape.row_index in work.indices | work.control else 1)
            )
            for port, cycles, instructions in self._issue(profile, work, shape):
                busy[port] += cycles * copies
                busy["issue"] += instructions * copies / ISSUE_WIDTH
        chains = {tuple(levels): self._chain(body, innermost) if innermost else (0.0, 0)}
        if shape.lane_index and (stalls := self._stalls(body, shape)):
            ports.setdefault(tuple(levels), defaultdict(float))["serial"] += stalls
        waste = {}
        for work in profile.work:
            if work.loops and not any(each.has_loops for each in work.loops[-1].children):
                loop = work.loops[-1]
                inside = tuple(loop.children)
                chains[(*levels, *map(profile.levels.__getitem__, work.loops))] = self._chain(
                    inside, loop.index if isinstance(loop, For) else None
                )
        for loop, depends in profile.bounds.items():
            is_ragged = isinstance(loop, For) and not all(
                isinstance(each, Index) or each in self.guess.likely for each in loop.lower.variables
            )
            is_ragged = is_ragged or (isinstance(loop, For) and bool(loop.lower.loads))
            waste[profile.levels[loop]] = (
                (shape.lanes if is_ragged else 1.2 + shape.lanes / 50) if shape.lane_index in depends else 1
            )
        searches = {level for loop, level in profile.levels.items() if isinstance(loop, While)}
        total = 0.0
        for path in dict.fromkeys([*ports, *chains]):
            busy, (latency, accumulators) = ports.get(path, defaultdict(float)), chains.get(path, (0.0, 0))
            width = self._registers(shape, self.machine.vector_bytes // self.natural_lanes(body))
            spilled = max(
                0,
                accumulators * shape.rows * width
                + (width + 2 if shape.rows > 1 else 2)
                - self.machine.vector_registers,
            )
            # A search that seldom repeats has no chain to wait for, and its exit is foreseen.
            repeats = min(path[-1].trips - 1, 1) if path and path[-1] in searches else 1
            cycles = (
                max(
                    latency * repeats,
                    0.5,
                    *(busy[port] for port in busy if port != "serial"),
                    busy["issue"] + 0.4,
                )
                + busy["serial"]
                + spilled * (shape.lanes * shape.rows > 1)
            )
            runs = prod(level.trips * waste.get(level, 1) for level in path)
            total += runs * (cycles + (_LOOP_ENTRY_CYCLES * repeats / path[-1].trips if path else 0))
        return total

    def _stalls(self, body: Block, shape: Shape) -> float:
        """A vector load that partly covers the previous strip's store must wait for it to reach the cache."""
        if shape.lane_index is None:
            return 0.0
        profile = self.profile(body)
        return _STALL_CYCLES * any(
            0 < gap / stride < shape.lanes and (gap >= stride or not _fills_record(profile, store, stride))
            for store, gap in profile.trailing_loads
            if (stride := profile.strides[store].get(shape.lane_index))
        )

    def _issue(self, profile: Profile, work: Work, shape: Shape) -> Iterator[tuple[str, float, float]]:
        """The ports that one row's copy of some work occupies, with the cycles and the instructions."""
        cost = work.cost
        if shape.lane_index is None or shape.lane_index not in work.indices:
            yield cost.port, cost.cycles, 1
            return
        if cost.function in LANE_FUNCTIONS and self.machine.has_lane_functions:
            lanes = max(shape.lanes, LANE_FUNCTION_BYTES // work.bytes)
            yield cost.port, cost.cycles + lanes * LANE_FUNCTIONS[cost.function], lanes
            return
        registers = self._registers(shape, work.bytes)
        if work.access is None:
            copies = registers if cost.vector else shape.lanes
            if cost.port == "divider" and not cost.vector and shape.lane_index in work.control:
                copies *= _IDLE_LANES
            if cost.port == "serial" and cost.latency == 0:  # a branch becomes a mask
                yield "integer", 0.5 * registers, 2 * registers
            else:
                yield (
                    cost.port,
                    cost.cycles * copies * (1.6 if cost.port == "divider" and cost.vector else 1),
                    copies * (1 if cost.vector else 4),
                )
            return
        stride = (
            work.bytes
            if work.access in shape.packed
            else profile.strides[work.access].get(shape.lane_index, 0)
        )
        is_store = isinstance(work.access, Store)
        is_narrow_gather = stride is None and work.bytes < 4  # which no instruction makes
        if shape.lane_index in work.control and (is_narrow_gather or not self.machine.masks(work.bytes)):
            yield "serial", 2.0 * shape.lanes, 4 * shape.lanes
        elif is_store and stride is None and any(isinstance(each, While) for each in work.loops):
            yield "serial", _SCATTER_CYCLES * shape.lanes, 4 * shape.lanes  # the next iteration waits
        elif stride is not None and abs(stride) == work.bytes:
            yield cost.port, cost.cycles * registers * (1 if work.access in shape.packed else 1.5), registers
        elif stride and shape.lane_index not in work.control and _fills_record(profile, work.access, stride):
            yield cost.port, cost.cycles * registers * 1.5, registers
            yield "shuffle", registers * (1.0 if stride == 2 * work.bytes else 2.0), 2 * registers
        elif (
            stride is not None
            and 0 < stride <= 4 * work.bytes
            and stride % work.bytes == 0
            and self.machine.masks(work.bytes)
        ):
            spread = stride // work.bytes
            yield cost.port, cost.cycles * registers * spread * 1.5, registers * spread
            yield "shuffle", registers * spread * 1.0, registers * spread
        else:
            yield (
                "shuffle",
                shape.lanes * (1.5 if is_store else 0.7) * (1 if stride else 1.5),
                2.5 * shape.lanes,
            )

    def _streams(self, profile: Profile, levels: Sequence[Level], shape: Shape) -> Iterator[Stream]:
        together = [
            Level(count, {name: 1})
            for name, count in ((shape.row_index, shape.rows), (shape.lane_index, shape.lanes))
            if name
        ]
        seen = set()
        for work in profile.work:
            if work.access is None:
                continue
            strides = profile.strides[work.access]
            address = work.access.address
            key = (
                address.array if isinstance(address, Element) else address,
                work.loops,
                frozenset(strides.items()),
            )
            if key in seen:
                continue
            seen.add(key)
            path = [*levels, *(profile.levels[loop] for loop in work.loops)]
            if work.access not in shape.packed:
                yield Stream(work.bytes, strides, [*path, *together])
                continue
            filled, used = path[: shape.packed_in + 1], path[shape.packed_in + 1 :]
            own = [level for level in used if not (work.indices - {shape.lane_index}).isdisjoint(level.moves)]
            yield Stream(
                work.bytes,
                strides,
                [*filled, *(Level(each.trips, each.moves) for each in own), *together[-1:]],
                weight=2,
            )
            dense, size = {shape.lane_index: work.bytes}, work.bytes * shape.lanes
            for level in reversed(own):
                dense[next(iter(level.moves))] = size
                size *= ceil(level.trips)
            yield Stream(work.bytes, dense, [*(Level(each.trips, {}) for each in filled), *used, *together])  # type: ignore[arg-type]

    def _chain(self, body: Block, index: Var | None) -> tuple[float, int]:
        """The latency of one iteration of a loop, and how many values it keeps in registers."""
        if (body, index) not in self._chains:
            crossing = inputs(body) & assigned(body)
            fixed = {
                store.address
                for stmt in body
                for store in stmt.stores
                if index not in store.address.variables and not store.address.loads
            }
            latency = self._latency(_without_skipping_stores(body, index), index, crossing)
            self._chains[body, index] = (latency, len(crossing) + len(fixed) or int(latency > 0))
        return self._chains[body, index]

    def profile(self, body: Block) -> Profile:
        if body not in self._profiles:
            self._profiles[body] = profile_of(body, self.guess)
        return self._profiles[body]


def _fills_record(profile: Profile, access: Load | Store, stride: int) -> bool:
    count, alike = (
        stride / type_of(access).bytes,
        (each for each in profile.strides if type(each) is type(access)),
    )
    return count in (2, 3, 4) and record_of(access, alike, int(count)) is not None


def _without_skipping_stores(body: Block, index: Var | None) -> Block:
    """One under `if ((i + j) % 2)` is not made by the iteration before, so nothing waits for it."""

    def skips(stmt: Stmt) -> bool:
        periods = (each for each in nodes(*stmt.values) if is_op(each, *_PERIODIC) and not each.loads)
        return (
            isinstance(stmt, If)
            and not all(stmt.blocks)
            and any(index in each.variables and each.type.bits > 1 for each in periods)
        )

    def without_stores(stmt: Stmt) -> Block:
        return () if isinstance(stmt, Store) else (stmt,)

    return tuple(
        it for each in body for it in (transform((each,), without_stores) if skips(each) else (each,))
    )


def _reads_in_pieces(loop: For) -> bool:
    """LLVM would need a gather for `a[i / 2]`, `a[i % 64]` or `a[i ? i - 1 : n]`."""
    atoms = (atom for each in loop.loads for atom in base_and_offset(each.address)[1].atoms)
    return any(
        piecewise_slope(each, loop.index) or (is_op(each, "select") and loop.index in each.args[0].variables)
        for each in atoms
    )


def _may_gather_own_stores(loop: For) -> bool:
    """LLVM has no run-time check for `x[index[i]]`, so only types could show it to be safe."""
    indices = {each for each in loop.loads if loop.index in each.variables}
    gathers = [each for each in loop.loads if not indices.isdisjoint(each.address.loads)]
    return any(not tags_disjoint(each.tag, store.tag) for each in gathers for store in loop.stores)


def _has_unknown_distance(loop: For) -> bool:
    """LLVM's run-time checks fail when a loop reads, some way off, the array that it writes."""
    reads = [base_and_offset(each.address) for each in loop.loads if not each.invariant]
    writes = [base_and_offset(each.address) for each in loop.stores]
    return any(a is b and (x - y).constant is None for a, x in reads for b, y in writes)


def original_seconds(region: Region, machine: Machine) -> float:
    """Of one call of the loop as it is, at likely sizes."""
    return NestModel(machine, guess_for(region)).plain((), region.body) / CPU_HZ
