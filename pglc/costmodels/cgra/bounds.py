"""The least II that a kernel could have on an array."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pglc.ir.cgra import Bounds, Dataflow, Mapping, Spot
from pglc.ir.cgra_architecture import Architecture
from pglc.ir.remarks import Obstacle, Refusal

MOST_NODES = 256
UNIT_NAMES = {"alu": "ALU", "mul": "multiplier", "fpu": "FP32 unit", "lsu": "load-store unit"}


def missing_unit(kernel: Dataflow, architecture: Architecture) -> str | None:
    return next((node.unit for node in kernel.nodes if node.unit not in architecture.tiles), None)


def separations(kernel: Dataflow, architecture: Architecture, ii: int) -> NDArray[np.float64]:
    """The fewest cycles from each node's issue to each other's; minus infinity where there is no path."""
    table = np.full((len(kernel.nodes),) * 2, -np.inf)
    for edge in kernel.edges:
        cycles = kernel.delay(edge, architecture) - edge.distance * ii
        table[edge.source, edge.target] = max(table[edge.source, edge.target], cycles)
    for via in range(len(table)):
        np.maximum(table, table[:, via, None] + table[None, via, :], out=table)
        if table[via, via] > 0:
            break
    return table


def unit_bounds(kernel: Dataflow, architecture: Architecture) -> dict[str, int]:
    demand = Counter(node.unit for node in kernel.nodes)
    return {unit: -(-count // architecture.tiles.count(unit)) for unit, count in demand.items()}


def earliest_cycles(kernel: Dataflow, delays: Sequence[int], ii: int) -> list[int] | None:
    """When each node could issue, given the delay of each edge; None if a recurrence needs a higher II."""
    edges = sorted(
        (e.source, e.target, d - e.distance * ii) for e, d in zip(kernel.edges, delays, strict=True)
    )
    cycles = [0] * len(kernel.nodes)
    for _ in range(2 + sum(target <= source for source, target, _ in edges)):
        settled = True
        for source, target, gap in edges:
            if cycles[source] + gap > cycles[target]:
                cycles[target], settled = cycles[source] + gap, False
        if settled:
            return cycles
    return None


def recurrence_bound(kernel: Dataflow, delays: Sequence[int]) -> int:
    return bisect_left(
        range(sum(delays)), True, key=lambda ii: earliest_cycles(kernel, delays, ii) is not None
    )


def least_mapping(kernel: Dataflow, architecture: Architecture) -> Mapping:
    """A schedule at the least II with no places or routes, which can be costed but not run.

    Raises a Refusal that names the resource which is lacking.
    """
    if unit := missing_unit(kernel, architecture):
        raise Refusal(Obstacle.OPERATION, f"the array has no {UNIT_NAMES[unit]} ({unit} tile)")
    if len(kernel.nodes) > MOST_NODES:
        raise Refusal(
            Obstacle.BUDGET, f"its {len(kernel.nodes)} operations pass the search budget of {MOST_NODES}"
        )
    delays, by_unit = [kernel.delay(e, architecture) for e in kernel.edges], unit_bounds(kernel, architecture)
    ports = by_unit.pop("lsu", 0)
    scarcest = max(by_unit, key=by_unit.__getitem__, default="alu")
    bounds = Bounds(by_unit.get(scarcest, 0), ports, recurrence_bound(kernel, delays), scarcest)
    if bounds.ii > architecture.contexts:
        cause = (
            "a recurrence"
            if bounds.ii == bounds.recurrence
            else f"the {UNIT_NAMES[scarcest if bounds.ii == bounds.compute else 'lsu']}s"
        )
        reason = f"{cause} would need II {bounds.ii}, and a tile has {architecture.contexts} contexts"
        raise Refusal(Obstacle.BUDGET, reason)
    cycles = earliest_cycles(kernel, delays, bounds.ii)
    assert cycles
    return Mapping(kernel, architecture, bounds.ii, tuple(Spot(0, each) for each in cycles), (), bounds)
