"""Execution graphs and partitions as JSON objects and as GraphML."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np

from pglc.ir.graph import Edge, ExecutionGraph
from pglc.ir.profile import Profile
from pglc.ir.remarks import Location
from pglc.passes.graph.multifractal import Spectrum
from pglc.passes.graph.partition import Partition
from pglc.support.files import writing

_KEYS = {
    "node": {"opcode": "string", "file": "string", "line": "int", "function": "string", "cycles": "int"}
    | {"cluster": "int", "device": "string"},
    "edge": {"kind": "string", "bytes": "int", "latency": "int"},
}


def graph_summary(graph: ExecutionGraph, spectrum: Spectrum, profile: Profile | None) -> dict[str, Any]:
    def rounded(values: Any) -> Any:
        return (np.round(values, 4) + 0.0).tolist()

    return {
        "basis": graph.basis,
        "nodes": len(graph),
        "edges": len(graph.sources),
        "edges_by_kind": {kind.name.lower(): int((graph.kinds == kind).sum()) for kind in Edge},
        "bytes": int(graph.bytes.sum()),
        "work_cycles": int(graph.cycles.sum()),
        "critical_path_cycles": int(graph.finish_cycles.max()),
        "parallelism": round(graph.parallelism, 2),
        "window": graph.window,
        "instructions": profile.instructions if profile else None,
        "loops": list(_loops(graph, profile)),
        "spectrum": {
            "q": rounded(spectrum.q),
            "tau": rounded(spectrum.tau),
            "dimensions": rounded(spectrum.dimensions),
            "alpha": rounded(spectrum.alpha),
            "f": rounded(spectrum.f),
            "alpha0": rounded(spectrum.dominant_alpha),
            "width": rounded(spectrum.width),
            "height": rounded(spectrum.height),
        },
        "notes": list(graph.notes),
    }


def _loops(graph: ExecutionGraph, profile: Profile | None) -> Iterator[dict[str, Any]]:
    """Each loop with the nodes directly inside it, and with its true counts if it was profiled."""
    rows = graph.iterations
    nodes = np.bincount(rows.loop[graph.iteration] + 1, minlength=len(graph.loops) + 1)[1:]
    carrying = {graph.loops[each] for each in np.unique(graph.carriers) if each >= 0}
    totals: dict[Location, int] = {}
    for location, count in zip(graph.loops, nodes.tolist(), strict=True):
        totals[location] = totals.get(location, 0) + count
    for location, count in sorted(totals.items()):
        row = {"file": location.file, "line": location.line, "function": location.function, "nodes": count}
        row["carries_dependence"] = location in carrying
        if (counts := profile and profile.loop(location)) and counts.entries:
            yield row | {
                "entries": counts.entries,
                "trips": counts.trips,
                "instructions": counts.instructions,
            }
        elif count:
            yield row


def partition_summary(graph: ExecutionGraph, partition: Partition) -> dict[str, Any]:
    run = partition.simulation
    on_gpus = run.devices >= run.system.cpus
    return {
        "method": partition.method,
        "clusters": partition.clusters,
        "cut_bytes": run.cut_bytes,
        "cycles": round(run.cycles.value),
        "computation_cycles": round(run.cycles.breakdown["computation"]),
        "communication_cycles": round(run.cycles.value) - round(run.cycles.breakdown["computation"]),
        "contention_cycles": round(run.contention_cycles),
        "cpus_used": len(np.unique(run.devices[~on_gpus])),
        "gpus_used": len(np.unique(run.devices[on_gpus])),
        "nodes": len(graph),
        "basis": graph.basis,
        "notes": list(graph.notes),
    }


def write_graphml(graph: ExecutionGraph, partition: Partition | None, path: Path) -> None:
    """Line by line, since a library's tree of a million nodes takes gigabytes."""
    with writing(path) as draft, draft.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(_graphml(graph, partition))


def _graphml(graph: ExecutionGraph, partition: Partition | None) -> Iterator[str]:
    def data(**values: object) -> str:
        return "".join(f'<data key="{key}">{escape(str(value))}</data>' for key, value in values.items())

    yield '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for kind, keys in _KEYS.items():
        yield from (
            f'<key id="{k}" for="{kind}" attr.name="{k}" attr.type="{t}"/>\n' for k, t in keys.items()
        )
    yield '<graph edgedefault="directed">\n'
    static = [
        data(
            opcode=it.opcode,
            file=it.location.file,
            line=it.location.line,
            function=it.location.function,
            cycles=it.cycles,
        )
        for it in graph.operations
    ]
    places, labels = [""], partition.labels if partition else np.zeros(len(graph), np.int32)
    if partition:
        names = map(partition.simulation.system.device_name, partition.simulation.devices.tolist())
        places = [data(cluster=at, device=name) for at, name in enumerate(names)]
    for node, (operation, label) in enumerate(zip(graph.operation.data, labels.data, strict=True)):
        yield f'<node id="n{node}">{static[operation]}{places[label]}</node>\n'
    columns = (graph.sources, graph.targets, graph.kinds, graph.bytes, graph.cycles[graph.sources])
    fields = cache(lambda kind, size, cycles: data(kind=Edge(kind).name.lower(), bytes=size, latency=cycles))
    for source, target, *rest in zip(*(each.data for each in columns), strict=True):
        yield f'<edge source="n{source}" target="n{target}">{fields(*rest)}</edge>\n'
    yield "</graph>\n</graphml>\n"
