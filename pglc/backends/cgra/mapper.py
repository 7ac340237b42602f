"""Finds the lowest II at which a kernel can be placed and routed.

At each II it also searches each top-left corner with even sides, as it would search that array alone. So an
array never has a higher II than such a corner, and `large` contains `vector`, which contains `scalar`.
CP-SAT's proofs cover schedules no longer than the heuristic's.
"""

from math import inf

from pglc.backends.cgra.checker import check_mapping
from pglc.backends.cgra.exact import improved
from pglc.backends.cgra.placement import Placer, normalised
from pglc.costmodels.cgra.bounds import UNIT_NAMES, least_mapping, missing_unit, unit_bounds
from pglc.ir.cgra import Bounds, Dataflow, Mapping
from pglc.ir.cgra_architecture import MOST_STAGES, Architecture
from pglc.ir.remarks import Obstacle, Refusal

_MOST_EXTRA_II = 8


def mapped(kernel: Dataflow, architecture: Architecture, exact: bool = False) -> Mapping:
    """Raises a Refusal that names the resource which is lacking."""
    bounds = least_mapping(kernel, architecture).bounds
    mapping = _searched(kernel, architecture, bounds)
    if exact and mapping.ii > bounds.ii:
        mapping = improved(mapping)
    check_mapping(mapping)
    return mapping


def _corners(architecture: Architecture) -> list[Architecture]:
    """The array, and those with even sides at its top left. Each gets the search that it would get alone."""
    rows, columns = ({size, *range(2, size, 2)} for size in (architecture.rows, architecture.columns))
    sizes = sorted(((r, c) for r in rows for c in columns), key=lambda size: (-size[0] * size[1], size))
    return [architecture.corner(*size) for size in sizes]


def _searched(kernel: Dataflow, architecture: Architecture, bounds: Bounds) -> Mapping:
    corners = [
        (each, max(unit_bounds(kernel, each).values()))
        for each in _corners(architecture)
        if not missing_unit(kernel, each)
    ]
    excess = None
    highest = min(architecture.contexts, 2 * bounds.ii + _MOST_EXTRA_II)
    for ii in range(bounds.ii, highest + 1):
        causes = []
        for corner in (each for each, least in corners if least <= ii):
            placer = Placer(kernel, corner, ii)
            if not (found := placer.search()):
                causes.append(_cause(placer))
                continue
            spots, hops = tuple(found[0]), tuple(found[1])
            mapping = normalised(Mapping(kernel, corner, ii, spots, hops, bounds, excess), architecture)
            if mapping.stages <= MOST_STAGES:
                return mapping
            causes.append(f"over {MOST_STAGES} iterations would be in flight")
        excess = f"at II {ii} {causes[0]}"
    raise Refusal(Obstacle.BUDGET, f"the search budget was spent: {excess}")


def _cause(placer: Placer) -> str:
    node = placer.failures.most_common(1)[0][0]
    opcode, unit = placer.kernel.nodes[node].opcode, UNIT_NAMES[placer.kernel.nodes[node].unit]
    if placer.gaps[node][node] > -inf:
        return f"no free {unit} was close enough for the recurrence through `{opcode}`"
    return f"no free {unit} had routes for `{opcode}`"
