"""Placement, scheduling and routing as one CP-SAT problem, for small kernels."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from pglc.backends.cgra.placement import normalised
from pglc.ir.cgra import Hop, Mapping, Spot
from pglc.ir.cgra_architecture import MOST_STAGES
from pglc.support.extras import needs_extra

_MOST_NODES = 24
_EFFORT = 10.0  # the solver's deterministic time for one II, so that every machine gives the same answer


def improved(known: Mapping) -> Mapping:
    """The least II among schedules that are no longer than the known one, or why that stays open."""
    if len(known.kernel.nodes) > _MOST_NODES:
        return replace(known, excess=f"{known.excess}; CP-SAT takes at most {_MOST_NODES} operations")
    verdict = None
    for ii in range(max(known.bounds.ii, -(-known.length // MOST_STAGES)), known.ii):
        found, is_proved = solved(known, ii)
        if found:
            return replace(found, excess=verdict)
        verdict = (
            f"CP-SAT proved II {ii} impossible in {known.length} cycles"
            if is_proved
            else f"CP-SAT left II {ii} open"
        )
    return replace(known, excess=verdict)


def solved(known: Mapping, ii: int) -> tuple[Mapping | None, bool]:
    """A mapping at `ii` if one was found, and whether the answer is certain."""
    with needs_extra("cgra"):
        from ortools.sat.python import cp_model

    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    issues, hops = _formulate(model, known, ii)
    solver.parameters.num_workers = 1
    solver.parameters.max_deterministic_time = _EFFORT
    solver.parameters.linearization_level = 0
    status = solver.solve(model)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None, status == cp_model.INFEASIBLE
    spots = [next(spot for spot, chosen in each.items() if solver.value(chosen)) for each in issues]
    arrivals = {
        (hop.node, hop.to, hop.cycle + 1): hop for hop, chosen in hops.items() if solver.value(chosen)
    }
    used: dict[Hop, None] = {}
    for edge in (each for each in known.kernel.edges if each.routed):
        hop = arrivals.get(
            (edge.source, spots[edge.target].tile, spots[edge.target].cycle + edge.distance * ii)
        )
        while hop:
            used[hop] = None
            hop = arrivals.get((hop.node, hop.tile, hop.cycle))
    found = Mapping(known.kernel, known.architecture, ii, tuple(spots), tuple(used), known.bounds)
    return normalised(found, known.architecture), True


def _formulate(model: Any, known: Mapping, ii: int) -> tuple[list[dict[Spot, Any]], dict[Hop, Any]]:
    kernel, array = known.kernel, known.architecture
    tiles = range(len(array.tiles))
    near = [
        [tile, *(n for way in range(4) if (n := array.neighbour(tile, way)) is not None)] for tile in tiles
    ]
    issues: list[dict[Spot, Any]] = []
    hops: dict[Hop, Any] = {}
    supplies: dict[tuple[int, int, int], list[Any]] = defaultdict(list)  # of a node, at a tile, in a cycle
    exclusive: dict[tuple[str, int, int], list[Any]] = defaultdict(list)
    shared: dict[tuple[int, int, int], list[Any]] = defaultdict(list)
    for at, node in enumerate(kernel.nodes):
        latency = node.latency(array)
        spots = (
            Spot(t, c)
            for t in tiles
            if array.tiles[t] == node.unit
            for c in range(known.length - latency + 1)
        )
        issues.append({spot: model.new_bool_var("") for spot in spots})
        model.add_exactly_one(issues[at].values())
        for (tile, cycle), chosen in issues[at].items():
            exclusive["issue", tile, cycle % ii].append(chosen)
            exclusive["result", tile, (cycle + latency) % ii].append(chosen)
            for reader in near[tile]:
                supplies[at, reader, cycle + latency].append(chosen)
        for cycle in range(known.length + ii if node.opcode != "store" else 0):
            for hop in [Hop(at, cycle, t, to) for t in tiles if supplies[at, t, cycle] for to in near[t]]:
                hops[hop] = chosen = model.new_bool_var("")
                model.add_bool_or([~chosen, *supplies[at, hop.tile, cycle]])
                supplies[at, hop.to, cycle + 1].append(chosen)
                shared[hop.tile, hop.to, cycle % ii].append(chosen)
    for rivals in exclusive.values():
        model.add_at_most_one(rivals)
    for (tile, to, _), users in shared.items():
        model.add(
            sum(users) <= (array.unit(array.tiles[tile]).registers if tile == to else array.mesh.tracks)
        )
    cycles = [sum(spot.cycle * chosen for spot, chosen in each.items()) for each in issues]
    for edge in kernel.edges:
        model.add(cycles[edge.target] + edge.distance * ii >= cycles[edge.source] + kernel.delay(edge, array))
        for (tile, cycle), chosen in issues[edge.target].items() if edge.routed else ():
            model.add_bool_or([~chosen, *supplies[edge.source, tile, cycle + edge.distance * ii]])
    return issues, hops
