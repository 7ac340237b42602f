"""A graph and its sizes as the network's inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.mapper.graph import KINDS, KernelGraph, Node, Sizes, Step

_CYCLES_PER_THREAD = 1 << 14  # as in the runtime

_WIDTHS = (1, 2, 4, 8)
NODE_FEATURES = len(KINDS) + len(_WIDTHS) + 3 * len(Step) + 11
CONTEXT_FEATURES = 4
SIZE_FEATURES = 6

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Inputs:
    """For N nodes at R sizes. All that spans orders of magnitude is a natural logarithm.

    `shares` (N, R) are a node's runs for each iteration of the busiest loop. `context` (N, R, 4) describes
    its loops and its memory. `sizes` (R, 6) are the iterations, the bytes read, the bytes written, the
    parallel iterations, the serial ones around those, and the language. `formulas` (R, 3) are the CPU's
    modelled seconds, the GPU's, and the modelled speedup.
    """

    nodes: Floats
    edges: NDArray[np.int64]
    shares: Floats
    context: Floats
    sizes: Floats
    formulas: Floats


def cpu_formula_seconds(cycles: float, speedup: float, threads: int) -> float:
    """What the runtime expects without a mapper."""
    return cycles / speedup / min(max(cycles // _CYCLES_PER_THREAD, 1), threads) / CPU_HZ


def inputs_for(graph: KernelGraph, ladder: Sequence[Sizes], threads: int) -> Inputs:
    nodes = graph.nodes
    # The last column stands for a loop that is not there.
    trips = np.log([[*each.trips, 1] for each in ladder]).T
    inside = np.zeros((len(nodes), len(trips)))
    for row, node in enumerate(nodes):
        inside[row, list(node.loops)] = 1
    runs = inside @ trips
    iterations = runs.max(axis=0)

    accesses = [row for row, node in enumerate(nodes) if node.array is not None]
    covered = np.ones_like(runs)
    covered[accesses] = np.array([each.covered_bytes for each in ladder]).T
    copied = {"load": dict[int, NDArray[np.float64]](), "store": dict[int, NDArray[np.float64]]()}
    for row in accesses:
        if (array := nodes[row].array) is not None and array >= 0:
            found = copied[nodes[row].kind]
            found[array] = np.maximum(found.get(array, 0), covered[row])
    read, written = (np.log(sum(each.values(), np.full(len(ladder), 64.0))) for each in copied.values())

    busiest = nodes[int(runs[:, -1].argmax())].loops
    parallel = [each for each in busiest if graph.loops[each].is_parallel]
    around = list(busiest[: busiest.index(parallel[0])] if parallel else ())
    sizes = [iterations, read, written, trips[parallel].sum(axis=0), trips[around].sum(axis=0)]

    innermost, outer = ([(-1, -1, *node.loops)[-at] for node in nodes] for at in (1, 2))
    context = [np.minimum(trips[innermost], 7) / 4, np.minimum(trips[outer], 7) / 4]
    context += [np.clip(np.log(covered) - 9, 0, 9) / 4, np.minimum(covered / np.exp(runs), 8) ** 0.5]

    formulas = [
        (cpu_formula_seconds(each.cycles, graph.speedup, threads), each.gpu_seconds, graph.speedup)
        for each in ladder
    ]
    pairs = {(source, row) for row, node in enumerate(nodes) for source in node.operands}
    edges = sorted({*pairs, *((b, a) for a, b in pairs), *((row, row) for row in range(len(nodes)))})
    recurring = _on_cycles(nodes)
    return Inputs(
        np.array([_features(graph, node, row in recurring) for row, node in enumerate(nodes)], np.float32),
        np.array(edges, np.int64).T.copy(),
        np.exp(runs - iterations).astype(np.float32),
        np.stack(context, axis=-1).astype(np.float32),
        np.column_stack([*sizes, np.full(len(ladder), graph.is_opencl)]).astype(np.float32),
        np.log(formulas).astype(np.float32),
    )


def _on_cycles(nodes: Sequence[Node]) -> set[int]:
    """The nodes on a chain from a variable back to itself. Only a variable's operands come after it."""
    sources: list[int] = []  # as a set of bits, the variables that each node is computed from
    for row, node in enumerate(nodes):
        sources.append(1 << row if node.kind == "variable" else 0)
        for each in node.operands if node.kind not in ("variable", "loop") else ():
            sources[row] |= sources[each] if each < row else 0
    targets = [0] * len(nodes)  # and those that are computed from it
    for row, node in enumerate(nodes):
        for each in node.operands if node.kind == "variable" else ():
            targets[each] |= (1 << row) * (each > row)
    for row in reversed(range(len(nodes))):
        for each in nodes[row].operands if nodes[row].kind != "variable" else ():
            targets[each] |= targets[row]
    return {row for row in range(len(nodes)) if sources[row] & targets[row]}


def _features(graph: KernelGraph, node: Node, is_recurring: bool) -> list[float]:
    loops = [graph.loops[each] for each in node.loops]
    # Vector lanes and neighbouring GPU threads take the innermost parallel loop.
    lane = max((at for at, each in enumerate(loops) if each.is_parallel), default=None)
    steps: list[int | None] = [None] * 3
    if node.steps:
        steps = [
            node.steps[-1],
            None if lane is None else node.steps[lane],
            min(filter(None, node.steps), default=Step.STILL),
        ]
    return [
        *(node.kind == each for each in KINDS),
        *(min(node.bytes, 8) == each for each in _WIDTHS),
        *(step == each for step in steps for each in Step),
        graph.is_opencl,
        graph.is_opencl and not graph.in_lockstep,
        node.is_float,
        node.bytes > 8,
        node.is_conditional,
        is_recurring,
        node.array == -1,
        bool(loops) and loops[-1].is_parallel,
        not all(each.is_counted for each in loops),
        sum(each.is_parallel for each in loops) / 2,
        sum(not each.is_parallel for each in loops) / 2,
    ]
