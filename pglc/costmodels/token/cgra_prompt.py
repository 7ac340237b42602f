"""A prompt from a function's launches, with nothing in it that needs places or routes.

The baselines are the analytic costs at each nest's least II. The notes say how hard it will be to reach that
on this array, and what missing it would cost.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from pglc.costmodels.cgra.bounds import UNIT_NAMES, earliest_cycles, recurrence_bound
from pglc.costmodels.cgra.cycles import PARTS, launch_cost
from pglc.costmodels.cgra.energy import area_mm2, energy_joules
from pglc.costmodels.cgra.host import has_launches
from pglc.costmodels.token.tokens import MOST_PROGRAM_TOKENS, Prompt, Token, input_tokens, number
from pglc.ir.cgra import Carried, Dataflow, Hop, Launch, Mapping, Spot
from pglc.ir.cgra_architecture import Architecture
from pglc.ir.expr import Expr
from pglc.ir.stmt import Block, For, If, walk

_LEAST_SHARE = 0.003


class Work(NamedTuple):
    """A nest that is not yet placed, launched `times` at one set of sizes."""

    mapping: Mapping
    sizes: dict[Expr, int]
    times: float


def kernel_tokens(kernel: Dataflow, operations: bool = True) -> Iterator[Token]:
    """An operation's number is the distance to its furthest operand, so names and layout play no part."""
    yield number("nest", len(kernel.trips))
    for buffer in kernel.buffers:
        use = "ordered" if buffer.ordered else "read" * buffer.read + "written" * buffer.written
        yield number(use, len(buffer.dimensions))
    for at, node in enumerate(kernel.nodes if operations else ()):
        sources = [each for each in node.sources if not isinstance(each, Expr)]
        reach = max((abs(at - kernel.producer(each)[0]) for each in sources), default=0)
        yield number(node.opcode + "_external" * bool(node.port and node.port.buffer is None), reach)
        if any(isinstance(each, Carried) for each in sources):
            yield Token("carried")


def _host_tokens(block: Block, operations: bool) -> Iterator[Token]:
    for stmt in block:
        if isinstance(stmt, Launch):
            yield from kernel_tokens(stmt.mapping.kernel, operations)
        elif not has_launches(stmt):
            yield from [number("on_cpu", len(list(walk((stmt,)))))] * stmt.has_loops
        elif isinstance(stmt, If):
            for branch in (each for each in stmt.blocks if any(map(has_launches, each))):
                yield from _host_tokens(branch, operations)
        else:
            yield Token("for" if isinstance(stmt, For) else "while")
            yield from _host_tokens(tuple(stmt.children), operations)
            yield Token("end")


def program_tokens(parts: Sequence[Block | int]) -> tuple[tuple[Token, ...], bool]:
    """And whether they were reduced to the loop nest. A loop that is no region is given by its length."""

    def tokens(operations: bool) -> Iterator[Token]:
        yield Token("function")
        for each in parts:
            yield from (
                [number("uncounted", each)] if isinstance(each, int) else _host_tokens(each, operations)
            )

    whole = tuple(tokens(True))
    return (whole, False) if len(whole) <= MOST_PROGRAM_TOKENS else (tuple(tokens(False)), True)


def hardware_of(array: Architecture) -> dict[str, float]:
    return {
        "tiles": len(array.tiles),
        "narrowest_side": min(array.rows, array.columns),
        "lanes": array.lanes,
        "contexts": array.contexts,
        "tracks": array.mesh.tracks,
        "registers": sum(array.unit(each).registers for each in array.tiles) / len(array.tiles),
        "fpu_latency": array.fpu.latency,
        "scratchpad_kib": array.scratchpad.kib,
        "banks": array.scratchpad.banks,
        "dma_bytes": array.dma.bytes_per_cycle,
        "burst_bytes": array.dma.burst_bytes,
        "external_latency": array.external.latency,
    }


@lru_cache(maxsize=64)
def _distances(grid: tuple[tuple[str, ...], ...]) -> dict[tuple[str, str], list[int]]:
    """For two kinds of tile: from each of the first, the steps to the nearest other tile of the second."""
    places = {
        kind: [(r, c) for r, row in enumerate(grid) for c, each in enumerate(row) if each == kind]
        for kind in UNIT_NAMES
    }
    return {
        (a, b): [
            min((abs(r - y) + abs(c - x) for y, x in places[b] if (y, x) != (r, c)), default=0)
            for r, c in places[a]
        ]
        for a, b in product(places, repeat=2)
    }


def _difficulty(mapping: Mapping) -> tuple[dict[str, float], Mapping]:
    """Figures for how crowded the array is, and the schedule if values had to travel between unlike tiles."""
    kernel, array, ii = mapping.kernel, mapping.architecture, mapping.ii
    units, distances = [each.unit for each in kernel.nodes], _distances(array.grid)
    steps = [distances[units[e.source], units[e.target]] if e.routed else [0] for e in kernel.edges]
    delays = [
        kernel.delay(edge, array) + (max(min(each) - 1, 0) if units[edge.source] != units[edge.target] else 0)
        for edge, each in zip(kernel.edges, steps, strict=True)
    ]
    recurrence = recurrence_bound(kernel, delays)
    cycles = earliest_cycles(kernel, delays, max(ii, recurrence))
    assert cycles
    routed = [each for each in kernel.edges if each.routed]
    # A node with no operands can issue just before its first use.
    needed, waits = dict[int, int](), Counter[int]()
    for edge in routed:
        cycle = cycles[edge.target] + edge.distance * ii - kernel.delay(edge, array)
        needed[edge.source] = min(needed.get(edge.source, cycle), cycle)
    for edge in routed:
        wait = cycles[edge.target] + edge.distance * ii - kernel.delay(edge, array) - needed[edge.source]
        waits[edge.source] = max(waits[edge.source], wait)
    travel = sum(sum(each) / len(each) for each in steps)
    room = ii * sum(2 * array.mesh.tracks + array.unit(each).registers for each in array.tiles)
    figures = {
        "operations": len(units),
        "least_ii": ii,
        "recurrence": (mapping.bounds.recurrence + 0.5) / (ii + 0.5),
        "routed_recurrence": (recurrence + 0.5) / (ii + 0.5),
        "carried_edges": 1 + sum(bool(each.distance) for each in kernel.edges),
        "fan_out": max(Counter(each.source for each in routed).values(), default=1),
        "distance": 1 + travel / max(len(routed), 1),
        "longest_wait": 1 + max(waits.values(), default=0),
        "crowding": (1 + travel + waits.total()) / room,
        "length": mapping.length,
    }
    figures |= {f"{u}_use": 1 + 9 * units.count(u) / (ii * array.tiles.count(u) or 1) for u in UNIT_NAMES}
    spots = tuple(Spot(0, each) for each in cycles)
    hops = (Hop(0, 0, 0, 0),) * round(travel + waits.total())
    return figures, replace(mapping, ii=max(ii, recurrence), spots=spots, hops=hops)


def _cost(mapping: Mapping, sizes: dict[Expr, int]) -> tuple[float, float]:
    cost = launch_cost(mapping, sizes)
    return sum(cost.cycles.values()), sum(energy_joules(mapping, cost).values())


def _nest_notes(work: Work, share: float) -> dict[str, float]:
    """`work` stands for all launches of the hottest nest, which take `share` of the cycles."""
    figures, routed = _difficulty(work.mapping)
    cycles, joules = _cost(work.mapping, work.sizes)
    longer = tuple(Spot(0, each.cycle * 5 // 4 + 2) for each in routed.spots)
    variants = {
        "if_routed": routed,
        "if_longer": replace(routed, spots=longer),
        "if_one_slower": replace(routed, ii=routed.ii + 1),
        "if_much_slower": replace(routed, ii=routed.ii * 3 // 2 + 2, spots=longer),
    }
    costs = {name: _cost(each, work.sizes) for name, each in variants.items()}
    figures |= {name: 1 + share * (each[0] / cycles - 1) for name, each in costs.items()}
    return figures | {"routed_energy": costs["if_routed"][1] / joules if joules else 1, "hottest": share}


def cgra_prompt(
    program: tuple[Token, ...],
    array: Architecture,
    launches: Sequence[Work],
    inputs: Iterable[float] = (),
    host_cycles: float = 0.0,
    all_on_cpu_cycles: float | None = None,
    basis: str | None = None,
) -> tuple[Prompt, dict[str, float], dict[str, float]]:
    """And the parts of its cycles and of its joules. Every cycle is one of the array's."""
    cycles, joules = dict.fromkeys(PARTS, 0.0), dict[str, float]()
    heat, iterations = dict[int, list[tuple[float, Work]]](), 0.0
    for work in launches:
        cost = launch_cost(work.mapping, work.sizes)
        cycles = {name: cycles[name] + work.times * cost.cycles[name] for name in PARTS}
        for name, each in energy_joules(work.mapping, cost).items():
            joules[name] = joules.get(name, 0.0) + work.times * each
        heat.setdefault(id(work.mapping), []).append((work.times * sum(cost.cycles.values()), work))
        iterations += work.times * cost.iterations
    cycles |= {"host": host_cycles} if host_cycles else {}
    total, settings, notes = sum(cycles.values()), hardware_of(array), dict[str, float]()
    if total:
        notes = {name: max(cycles.get(name, 0) / total, _LEAST_SHARE) for name in (*PARTS, "host")}
        notes["iterations"] = iterations / total
        notes["if_on_cpu"] = (all_on_cpu_cycles or total) / total
    if total and heat:
        hottest = max(heat.values(), key=lambda works: sum(each for each, _ in works))
        typical = sorted(hottest, key=lambda each: each[0])[len(hottest) * 2 // 3][1]
        notes |= _nest_notes(typical, sum(each for each, _ in hottest) / total)
        kernel = typical.mapping.kernel
        settings |= {"unroll": kernel.unroll, "lane_loop": kernel.lane_loop, "tile_kib": kernel.tile_kib or 0}
    prompt = Prompt(
        program,
        (*(number(*each) for each in settings.items()), *input_tokens(inputs)),
        (*([Token(basis)] if basis else []), *(number(*each) for each in notes.items())),
        (total, sum(joules.values()), sum(area_mm2(array).values())),
    )
    return prompt, cycles, joules
