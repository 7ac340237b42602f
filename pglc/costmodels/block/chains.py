"""The dependence graph of a repeated block, and its slowest cycles."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from pglc.costmodels.block.addresses import Access
from pglc.costmodels.block.decoding import ADDRESS, EDGE_KINDS, MEMORY, Block, Form

CHAINS = 3
_LONGEST_CYCLE_ITERATIONS = 4
_MOST_ROUTES = 16  # A long block can carry hundreds of values through memory.

# (producer's position, edge kind, iterations between producer and consumer)
Edge = tuple[int, int, int]
# (rough cycles, iterations, steps), where a step is the consumer's position * EDGE_KINDS + the edge's kind
Route = tuple[float, int, tuple[int, ...]]


class Chain(NamedTuple):
    """A dependence cycle that closes after `iterations`."""

    rough_cycles_per_iteration: float
    iterations: int
    steps: tuple[int, ...]


def dependences(block: Block, accesses: Mapping[int, Access]) -> list[list[Edge]]:
    """The edges into each instruction."""
    writer = {}
    for position, instruction in enumerate(block):
        for register in instruction.form.outputs:
            writer[register] = position
    graph = []
    for position, instruction in enumerate(block):
        form = instruction.form
        edges = []
        for register, kind in form.inputs:
            if register in writer:
                producer = writer[register]
                edges.append((producer, kind, 1 if producer >= position else 0))
        if form.loads and (access := accesses.get(position)) and (source := access.source):
            edges.append((source.position, MEMORY, access.distance))
        graph.append(edges)
        for register in form.outputs:
            writer[register] = position
    return graph


@lru_cache(maxsize=1 << 15)
def rough_latencies(form: Form) -> tuple[float, ...]:
    """Cycles by edge kind. They only pick the candidate chains and start the learned latencies off."""
    name = form.mnemonic.removeprefix("v")
    if "div" in name or "sqrt" in name:
        cycles = 20.0
    elif name.startswith(("mov", "push", "pop")) and name != "popcnt":
        cycles = 0.4
    elif "mul" in name or name.startswith(("cvt", "fm", "fnm", "adds", "addp", "subs", "subp", "min", "max")):
        cycles = 3.5
    else:
        cycles = 1.0
    latencies = [cycles] * EDGE_KINDS
    latencies[MEMORY] += 4.5
    latencies[ADDRESS] += 4.5 * form.loads
    return tuple(latencies)


def slowest_chains(block: Block, graph: list[list[Edge]]) -> list[Chain]:
    """Up to CHAINS distinct cycles, slowest first."""
    carried = {producer for edges in graph for producer, _, distance in edges if distance}
    if not carried:
        return []
    # For each instruction, the slowest path to it from each instruction of an earlier iteration.
    reaching: list[dict[int, Route]] = []
    for position, edges in enumerate(graph):
        if not edges:
            reaching.append({})
            continue
        paths: dict[int, Route] = {}
        for producer, kind, distance in edges:
            sources = {producer: (0.0, distance, ())} if distance else reaching[producer]
            for source, (cycles, iterations, steps) in sources.items():
                cycles += rough_latencies(block[position].form)[kind]
                if source not in paths or cycles > paths[source][0]:
                    paths[source] = (cycles, iterations, (*steps, position * EDGE_KINDS + kind))
        reaching.append(_slowest(paths))
    chains = [chain for end in carried if reaching[end] and (chain := _slowest_through(end, reaching))]
    return sorted(chains, reverse=True)[:CHAINS]


def _slowest(routes: dict[int, Route]) -> dict[int, Route]:
    if len(routes) <= _MOST_ROUTES:
        return routes
    return dict(sorted(routes.items(), key=lambda item: -item[1][0])[:_MOST_ROUTES])


def _slowest_through(end: int, reaching: list[dict[int, Route]]) -> Chain | None:
    """Walk backwards an iteration at a time. A cycle is found once, from the last of its instructions."""
    best = None
    frontier = reaching[end]
    for _ in range(_LONGEST_CYCLE_ITERATIONS):
        further: dict[int, Route] = {}
        for middle, (cycles, iterations, steps) in frontier.items():
            if middle == end:
                if best is None or cycles / iterations > best[0] + 1e-6:
                    best = Chain(cycles / iterations, iterations, steps)
            elif middle < end:
                for source, (more_cycles, more_iterations, more_steps) in reaching[middle].items():
                    total = cycles + more_cycles
                    if source != middle and (source not in further or total > further[source][0]):
                        further[source] = (total, iterations + more_iterations, more_steps + steps)
        if not further:
            break
        frontier = _slowest(further)
    return best
