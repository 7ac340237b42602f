"""The analytical estimate: which loops are unrolled and pipelined, and what each part of the design costs."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from pglc.costmodels.hls.directives import COARSE, FLATTEN, OFF, Directives, Tool
from pglc.ir.hls import Access, Array, Loop, Operations, latency_of

METRICS = ("cycles", "luts", "flip_flops", "dsps", "brams")
STEADY, FILL, REFILL, SERIAL, STALLS, TILES, BETWEEN, TRANSFER, CONTROL = KINDS = tuple(
    "steady fill refill serial stalls tiles between transfer control".split()
)
# The LUTs, flip-flops and DSPs of one operator.
_OPERATORS = {
    **{"simple": (25, 12, 0), "mul": (30, 30, 3), "div": (1700, 2200, 0), "load": (15, 32, 0)},
    **{"store": (15, 10, 0), "convert": (300, 150, 0), "compare": (80, 30, 0)},
    **{"fadd": (215, 230, 2), "fmul": (135, 130, 3), "fdiv": (500, 350, 0), "fmath": (900, 300, 7)},
    **{"dadd": (700, 450, 3), "dmul": (200, 300, 9), "ddiv": (2000, 1500, 0), "dmath": (2500, 1200, 30)},
}
_PORTS, _BUS_BYTES, _BRAM_BYTES, _MOST_BANKS = 2, 64, 2048, 256
_BURST_START_CYCLES, _ROUND_TRIP_CYCLES = 70, 190
_TILE_SHARE = 0.5
_UNLIKELY = 0.01  # the share of a cost that Merlin seldom incurs.


class Term(NamedTuple):
    """One part of a design, with its cost in each of METRICS. `facts` are for the network."""

    kind: str
    place: str
    costs: tuple[float, ...]
    facts: Mapping[str, float]


class _Unrolled(NamedTuple):
    """A loop within a pipeline, with its own copies and those of each loop around it there, by label."""

    loop: Loop
    copies: Mapping[str, int]


@dataclass(frozen=True)
class _Context:
    """The loops around one, outermost first. Each of `copies` of its hardware starts `entries` times."""

    around: tuple[Loop, ...] = ()
    entries: float = 1
    copies: int = 1
    is_flattened: bool = False


class Schedule:
    def __init__(self, body: Loop, directives: Directives, tool: Tool) -> None:
        self.tool, self.directives, self.banks = tool, directives.loops, directives.banks
        self._partitions: dict[Array, float] = {}
        self._dissolves = cache(self._is_dissolved)
        self.terms = list(self._terms(body, _Context()))
        self.terms += map(self._array, self._partitions)
        control = (1, 5000, 8000, 0, 30) if tool.is_merlin else (1, 30, 5, 0, 0)
        self.terms.append(Term(CONTROL, "control", control, {"arrays": math.log1p(len(self._partitions))}))

    def _latency(self, path: Operations) -> float:
        floating = {kind: n for kind, n in path.items() if kind[1:] in ("add", "mul", "div", "math")}
        return latency_of(path) + (self.tool.slowness - 1) * latency_of(floating)

    def _recurrence(self, loop: Loop) -> float:
        """A sum is kept in a register."""
        kept = ("load", "store") * loop.is_reduction
        return self._latency({kind: n for kind, n in loop.recurrence.items() if kind not in kept})

    def _factor(self, loop: Loop) -> int:
        return self.directives[loop].factor or 1

    def _flattens(self, loop: Loop) -> bool:
        inner = (each for child in loop.children for each in child.nested())
        return self.directives[loop].pipeline == FLATTEN and all(map(_is_fixed, inner))

    def _copies(self, loop: Loop) -> int:
        """Merlin copies a loop that has loops inside only if each copy can have rows of its own."""
        return self._factor(loop) if self.tool.is_merlin and _splits_by_rows(loop) else 1

    def _is_dissolved(self, loop: Loop, parent: Loop, is_forced: bool) -> bool:
        """Whether it and all inside it are unrolled in full."""
        own, outer = self.directives[loop], self.directives[parent]
        is_forced |= self._flattens(parent)
        is_left = outer.pipeline == OFF and self._factor(parent) == 1
        is_small = _iterations(loop) <= self.tool.unrolls_up_to and own.factor is None and bool(parent.label)
        is_small &= own.pipeline != FLATTEN
        is_wanted = is_forced or self._factor(loop) >= loop.trips or (is_small and not is_left)
        inner = (self._dissolves(each, loop, is_forced) for each in loop.children)
        return is_wanted and _is_fixed(loop) and all(inner)

    def _terms(self, loop: Loop, context: _Context) -> Iterator[Term]:
        own = self.directives[loop]
        is_function = not context.around and own.pipeline != FLATTEN
        if not is_function and all(
            self._dissolves(each, loop, context.is_flattened) for each in loop.children
        ):
            yield from self._pipeline(loop, context)
            return
        copies = self._copies(loop)
        inner = _Context(
            (*context.around, loop),
            context.entries * math.ceil(loop.trips / copies),
            context.copies * copies,
            context.is_flattened or self._flattens(loop),
        )
        self._partition([_Unrolled(loop, {loop.label: copies})], inner)
        cycles = inner.entries * (1 + self._latency(loop.path))
        resources = _resources(loop.operations, 1 + self._latency(loop.path), inner.copies)
        facts = self._loop_facts(loop) | self._context_facts(context, loop.accesses)
        yield Term(BETWEEN, _place(loop), (cycles, *resources), facts)
        yield from self._stalls(loop, inner, inner.entries * inner.copies, list(loop.accesses), facts)
        if 1 < own.tile < loop.trips:
            tiles = context.entries * context.copies * math.ceil(loop.trips / own.tile)
            yield Term(
                TILES,
                "transfers",
                (_TILE_SHARE * tiles * _tile_cycles(loop, own.tile), 500, 800, 0, 4),
                facts,
            )
        for child in loop.children:
            yield from self._terms(child, inner)

    def _stalls(
        self,
        loop: Loop,
        context: _Context,
        iterations: float,
        accesses: list[Access],
        facts: Mapping[str, float],
    ) -> Iterator[Term]:
        """Merlin leaves an array off the chip if parallel copies of a loop would store to one of its rows."""
        stores = [each for each in accesses if each.is_store and each.array.is_argument]
        if stores and self.tool.is_merlin:
            is_off = False
            for each in context.around:
                factor, shares = self._factor(each), any(_shares_row(it, each) for it in stores)
                if each.is_carried or (
                    factor > 1 and (shares or factor < each.trips or _splits_by_rows(each))
                ):
                    is_off = shares and not each.is_carried
                    break
            cycles = iterations * _ROUND_TRIP_CYCLES * (1 if is_off else _UNLIKELY / 10)
            yield Term(STALLS, _place(loop), (cycles, 0, 0, 0, 0), {**facts, "off_chip": is_off})

    def _unrolled(self, loop: Loop, copies: Mapping[str, int]) -> Iterator[_Unrolled]:
        yield _Unrolled(loop, copies)
        for child in loop.children:
            yield from self._unrolled(child, {**copies, child.label: max(child.trips, 1)})

    def _depth(self, loop: Loop, copies: int) -> float:
        inner = sum(self._depth(each, each.trips) for each in loop.children)
        is_tree = self.directives[loop].names_reduction and loop.is_reduction
        chained = math.log2(max(copies, 1)) if is_tree else max(copies - 1, 0)
        return self._latency(loop.path) + inner + chained * self._recurrence(loop)

    def _partition(self, parts: list[_Unrolled], context: _Context) -> Counter[Array]:
        """Notes the banks that each array needs, and returns its accesses in one iteration."""
        accesses, top = Counter[Array](), parts[0].loop
        for loop, copies in parts:
            for each in loop.accesses:
                count = math.prod(copies[label] for label in each.strides if label in copies)
                accesses[each.array] += count * (top.label in each.strides)
                outer = math.prod(self._copies(it) for it in context.around if it.label in each.strides)
                self._partitions[each.array] = max(self._partitions.get(each.array, 1), count * outer)
        return accesses

    def _pipeline(self, loop: Loop, context: _Context) -> Iterator[Term]:
        own, factor = self.directives[loop], self._factor(loop)
        parts = list(self._unrolled(loop, {loop.label: factor}))
        accesses = [each for part in parts for each in part.loop.accesses]
        indirect = {each.array for each in accesses if None in each.strides.values()}
        counts = self._partition(parts, context)

        def banks(array: Array) -> float:
            is_automatic = self.tool.is_merlin and array not in indirect
            return _MOST_BANKS if is_automatic else self.banks.get(array.name, 1)

        port_ii = max((math.ceil(n / (_PORTS * banks(array))) for array, n in counts.items()), default=1)
        is_tree = own.names_reduction and loop.is_reduction
        recurrence_ii = self._recurrence(loop) * (1 if is_tree else factor)
        depth, iterations = 1 + self._depth(loop, factor), math.ceil(loop.trips / factor)
        ii = max(1, own.least_ii, port_ii, recurrence_ii * (iterations > 1))
        is_chained = loop.is_carried and not loop.is_reduction and bool(loop.children) and self.tool.is_merlin
        if is_chained or (own.pipeline == OFF and not self.tool.is_merlin):
            ii = max(ii, depth)
        starts = context.entries / self._merged(context)
        operations, copies = Counter[str](), 0
        for part in parts:
            copies = max(copies, count := math.prod(part.copies.values()))
            operations.update({kind: n * count for kind, n in part.loop.operations.items()})
        strides = [
            (it, each.array)
            for part in parts
            for each in part.loop.accesses
            for label, it in each.strides.items()
            if part.copies.get(label, 1) > 1
        ]
        facts = (
            self._loop_facts(loop)
            | self._context_facts(context, tuple(accesses))
            | {
                "ii": math.log(ii),
                "recurrence_ii": math.log1p(recurrence_ii),
                "port_ii": math.log(max(port_ii, 1)),
                "accesses": math.log1p(max(counts.values(), default=0)),
                "depth": math.log(depth),
                "copies": math.log(copies),
                "unrolled_loops": math.log(len(parts)),
                "unrolled_recurrence": math.log1p(
                    max(self._recurrence(each.loop) for each in parts[1:]) if parts[1:] else 0
                ),
                "indirect": bool(indirect),
                "unrolled_across_rows": any(
                    it is not None and abs(it) > array.element_bytes for it, array in strides
                ),
                "divides": any(kind.endswith(("div", "math")) for kind in operations),
                "floating": any(kind in operations for kind in ("fadd", "fmul", "dadd", "dmul")),
                "double": any(kind in operations for kind in ("dadd", "dmul")),
                "rewrites": any(each.array.is_read and each.array.is_written for each in accesses),
                "largest_array": math.log(
                    max((each.array.size_bytes for each in accesses), default=1024) / 1024
                ),
                "merged": math.log(max(self._merged(context), 1)),
                "inner_branches": any(each.loop.branches for each in parts),
            }
        )
        place, resources = _place(loop), _resources(operations, ii, context.copies)
        yield Term(STEADY, place, (context.entries * iterations * ii, *resources), facts)
        registers = context.copies * copies * depth / ii
        yield Term(FILL, place, (starts * depth, registers + 40, 4 * registers + 20, 0, 0), facts)
        if self.tool.is_merlin:
            work = context.entries * context.copies * iterations * copies
            yield Term(SERIAL, place, (_UNLIKELY * work, 0, 0, 0, 0), facts)
            yield Term(REFILL, place, (10 * _UNLIKELY * context.entries * depth, 0, 0, 0, 0), facts)
        yield from self._stalls(loop, context, context.entries * context.copies * iterations, accesses, facts)

    def _merged(self, context: _Context) -> int:
        """The iterations of the perfect nest around a pipeline, through which that keeps running."""
        total = 1
        for loop in reversed(context.around[1:]):
            is_plain = (self._factor(loop) == 1 or loop.is_carried) and self.directives[loop].tile == 1
            if (
                len(loop.children) > 1
                or not is_plain
                or loop.children[0].mean_trips != loop.children[0].trips
            ):
                break
            if self.tool.is_merlin and loop.accesses:
                break
            total *= max(loop.trips, 1)
        return total

    def _array(self, array: Array) -> Term:
        is_moved = self.tool.is_merlin and array.is_argument
        banks = min(self._partitions[array], _MOST_BANKS) if self.tool.is_merlin else 1
        width = max(
            math.gcd(array.row_bytes if array.has_rows else array.size_bytes, _BUS_BYTES), array.element_bytes
        )
        cycles = (array.is_read + array.is_written) * (array.size_bytes / width + _BURST_START_CYCLES)
        blocks = (
            banks * math.ceil(array.size_bytes / banks / _BRAM_BYTES) * (is_moved or not array.is_argument)
        )
        costs = (
            (cycles, 1500 + 60 * banks, 2500 + 60 * banks, 0, blocks + 15)
            if is_moved
            else (0, 10, 10, 0, blocks)
        )
        facts = {
            "width": math.log(width),
            "size": math.log(array.size_bytes),
            "banks": math.log(banks),
            "bank_size": math.log(array.size_bytes / banks),
            "written": array.is_written,
            "read": array.is_read,
            "has_rows": array.has_rows,
        }
        return Term(TRANSFER, "transfers", costs, facts | self._design_facts())

    def _design_facts(self) -> dict[str, float]:
        outer = [(loop, each) for loop, each in self.directives.items() if loop.children]
        return {
            "any_tile": math.log(max((each.tile for _, each in outer), default=1)),
            "any_outer_factor": math.log(max((each.factor or 1 for _, each in outer), default=1)),
            "any_coarse": any(each.pipeline == COARSE for _, each in outer),
        }

    def _loop_facts(self, loop: Loop) -> dict[str, float]:
        own, factor = self.directives[loop], self._factor(loop)
        return {
            "iterations": math.log1p(loop.trips / factor),
            "factor": math.log(factor),
            "has_factor": factor > 1,
            "full": factor >= loop.trips,
            "remainder": loop.trips % factor > 0,
            "odd_factor": factor.bit_count() > 1,
            "directed": own.factor is not None,
            "tile": math.log(own.tile),
            "coarse": own.pipeline == COARSE,
            "flatten": own.pipeline == FLATTEN,
            "off": own.pipeline == OFF,
            "carried": loop.is_carried,
            "reduction": loop.is_reduction,
            "names_reduction": own.names_reduction,
            "varying": loop.mean_trips != loop.trips,
            "uncounted": not loop.is_counted,
            "branches": bool(loop.branches),
        }

    def _context_facts(self, context: _Context, accesses: tuple[Access, ...]) -> dict[str, float]:
        around = context.around[1:]
        parallel = [each for each in around if self._factor(each) > 1]
        parent = self._loop_facts(around[-1]) if around else {}
        stores = [each for each in accesses if each.is_store and each.array.is_argument]
        return {
            **{f"parent_{name}": each for name, each in parent.items()},
            **self._design_facts(),
            "level": math.log1p(len(around)),
            "siblings": math.log(len(context.around[-1].children)) if context.around else 0,
            "outer_copies": math.log(context.copies),
            "outer_parallel": len(parallel),
            "outer_refused": sum(
                math.log(self._factor(each)) for each in parallel if self._copies(each) == 1
            ),
            "outer_remainder": any(each.trips % self._factor(each) for each in parallel),
            "outer_full": any(self._factor(each) >= each.trips for each in parallel),
            "outer_tile": sum(math.log(self.directives[each].tile) for each in around),
            "outer_coarse": any(self.directives[each].pipeline == COARSE for each in around),
            "parallel_in_row": any(
                each.strides.get(it.label) == each.array.element_bytes for each in stores for it in parallel
            ),
            "flat_arrays": any(not each.array.has_rows and len(each.strides) > 1 for each in accesses),
            "stores": bool(stores),
        }


def _is_fixed(loop: Loop) -> bool:
    return loop.is_counted and loop.mean_trips == loop.trips


def _shares_row(access: Access, loop: Loop) -> bool:
    """Whether the loop moves it, but another loop moves it further."""
    own = access.strides.get(loop.label)
    return own is not None and any(abs(each or 0) > abs(own) for each in access.strides.values())


@lru_cache(maxsize=1024)
def _splits_by_rows(loop: Loop) -> bool:
    moved = [each for inner in loop.nested() for each in inner.accesses if loop.label in each.strides]
    rows = {(it.array, round(it.offset_bytes / step)) for it in moved if (step := it.strides[loop.label])}
    return not (
        loop.is_carried
        or len(rows) > len({array for array, _ in rows})
        or any(each.is_store and _shares_row(each, loop) for each in moved)
        or any(not each.array.has_rows and len(each.strides) > 1 for each in moved)
    )


@lru_cache(maxsize=1024)
def _tile_cycles(loop: Loop, tile: int) -> float:
    """Of the bursts that move what one tile touches."""
    trips = {each.label: each.trips for each in loop.nested()} | {loop.label: tile}
    cycles: dict[tuple[Array, bool], float] = {}
    for each in (each for inner in loop.nested() for each in inner.accesses):
        if each.array.is_argument and loop.label in each.strides:
            bursts, run_bytes = 1, float(each.array.element_bytes)
            for stride, count in sorted(
                (abs(it or 0), trips[k]) for k, it in each.strides.items() if k in trips
            ):
                if stride <= 1.1 * run_bytes:
                    run_bytes += stride * (count - 1)
                else:
                    bursts *= count
            cycles[each.array, each.is_store] = bursts * (_BURST_START_CYCLES + run_bytes / _BUS_BYTES)
    return sum(cycles.values())


def _iterations(loop: Loop) -> int:
    return loop.trips * max(1, sum(map(_iterations, loop.children)))


def _place(loop: Loop) -> str:
    return f"line {loop.line}" if loop.line else "function"


def _resources(operations: Operations, ii: float, copies: int) -> tuple[float, ...]:
    """An operator is shared by so many operations as fit in one initiation interval."""
    units = {
        kind: copies * (n if kind in ("simple", "load", "store") else math.ceil(n / ii))
        for kind, n in operations.items()
    }
    return (*(sum(n * _OPERATORS[kind][at] for kind, n in units.items()) for at in range(3)), 0)
