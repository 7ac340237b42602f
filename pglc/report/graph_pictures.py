"""Draws an execution graph, its multifractal spectrum, and the simulated timeline of a partition."""

from pathlib import Path, PurePath
from typing import Any

import numpy as np

from pglc.costmodels.mesh.simulator import Simulation
from pglc.ir.graph import ExecutionGraph, Integers, longest_paths
from pglc.passes.graph.grains import grains_of
from pglc.passes.graph.multifractal import Spectrum
from pglc.passes.graph.partition import Partition
from pglc.support.extras import needs_extra
from pglc.support.files import writing

with needs_extra("graph"):
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

_MOST_DOTS, _MOST_LINES, _MOST_NAMED_LOOPS = 20_000, 3000, 9
_CPU, _GPU, _OTHER = "#1f78b4", "#e6550d", "#b0b0b0"


def draw(graph: ExecutionGraph, spectrum: Spectrum, partition: Partition | None, path: Path) -> None:
    figure = Figure(figsize=(12, 8 if partition else 4.5), layout="constrained")
    title = f"{len(graph):,} executed instructions ({graph.basis}), parallelism {graph.parallelism:,.1f}"
    layers = _Layers(graph)
    if partition:
        axes = figure.subplot_mosaic([["loop", "cluster", "device"], ["spectrum", "timeline", "timeline"]])
        run = partition.simulation
        title += (
            f"\n{partition.method}: {partition.clusters:,} clusters, {run.cycles.value:,.0f} simulated cycles"
        )
        layers.draw(axes["cluster"], "by cluster", _palette(partition.labels[layers.nodes]))
        on_gpu = run.devices[partition.labels[layers.nodes]] >= run.system.cpus
        layers.draw(axes["device"], "by device", np.where(on_gpu, _GPU, _CPU), {"CPU": _CPU, "GPU": _GPU})
        _timeline(axes["timeline"], run)
    else:
        axes = figure.subplot_mosaic([["loop", "loop", "spectrum"]])
    layers.draw(axes["loop"], "by loop", *_loop_colours(graph, layers.nodes))
    _spectrum(axes["spectrum"], spectrum)
    figure.suptitle(title, fontsize=11)
    with writing(path) as draft:
        figure.savefig(draft, dpi=90)


def _palette(labels: Integers) -> Any:
    return colormaps["tab20"](labels * 7 % 20)


class _Layers:
    """A dot for each grain. Dependences run to the right, and the dots of a column could all run at once."""

    def __init__(self, graph: ExecutionGraph) -> None:
        grains, random = grains_of(graph), np.random.default_rng(1)
        depth = longest_paths(np.ones(len(grains), np.int64), grains.sources, grains.targets)
        widths = np.bincount(depth)
        place = np.argsort(np.argsort(depth, kind="stable")) - (np.cumsum(widths) - widths)[depth]
        points = np.column_stack([depth, (place + 0.5 - widths[depth] / 2) / np.sqrt(widths[depth])])
        shown = random.permutation(len(grains))[:_MOST_DOTS]
        edges = random.permutation(len(grains.sources))[:_MOST_LINES]
        self.points = points[shown]
        self.lines = np.stack([points[grains.sources[edges]], points[grains.targets[edges]]], axis=1)
        self.nodes = np.unique(grains.of_node, return_index=True)[1][shown]

    def draw(self, axes: Any, title: str, colours: Any, legend: dict[str, Any] | None = None) -> None:
        faint = min(0.5, 100 / (1 + len(self.lines)))
        axes.add_collection(
            LineCollection(list(self.lines), colors="#666", linewidths=0.4, alpha=faint, rasterized=True)
        )
        size = np.clip(10_000 / len(self.points), 3, 40)
        axes.scatter(*self.points.T, s=size, c=colours, linewidths=0, rasterized=True, zorder=2)
        axes.set(title=title, xlabel="depth in the graph", yticks=[])
        if legend:
            shown = axes.legend(
                handles=[Patch(color=c, label=name) for name, c in legend.items()],
                fontsize=7,
                loc="upper right",
            )
            for text in shown.get_texts():
                text.set_parse_math(False)


def _loop_colours(graph: ExecutionGraph, nodes: Integers) -> tuple[Any, dict[str, Any]]:
    loops = graph.iterations.loop[graph.iteration[nodes]] + 1
    counts = np.bincount(loops)
    colours, legend = np.full(len(counts), _OTHER), {}
    largest = [each for each in np.argsort(-counts, kind="stable") if each and counts[each]][
        :_MOST_NAMED_LOOPS
    ]
    for at, loop in enumerate(sorted(largest)):
        place = graph.loops[loop - 1]
        colours[loop] = legend[f"{PurePath(place.file).name}:{place.line}"] = f"C{at + (at >= 7)}"
    return colours[loops], legend


def _spectrum(axes: Any, spectrum: Spectrum) -> None:
    axes.plot(spectrum.alpha, spectrum.f, ".-", color=_CPU)
    axes.axvline(float(spectrum.dominant_alpha), color=_OTHER, linestyle="--")
    title = f"spectrum: width {float(spectrum.width):.2f}, D(0) {float(spectrum.dimension(0)):.2f}"
    axes.set(title=title, xlabel=r"$\alpha$", ylabel=r"$f(\alpha)$")


def _timeline(axes: Any, run: Simulation) -> None:
    system = run.system
    times = np.column_stack([run.starts, run.ends, run.ends, run.starts])
    bars = np.stack([times, run.devices[:, None] + [-0.4, -0.4, 0.4, 0.4]], axis=2)
    axes.add_collection(
        PolyCollection(list(bars), facecolors=_palette(np.arange(len(bars))), rasterized=True)
    )
    axes.axhline(system.cpus - 0.5, color="#666", linewidth=0.5)
    axes.set(xlim=(0, run.cycles.value), ylim=(system.cpus + system.gpus, -1), xlabel="simulated cycles")
    computing, communicating = run.cycles.breakdown.values()
    axes.set_title(f"timeline: {computing:,.0f} computing, {communicating:,.0f} communicating")
    kinds = {"CPUs": system.cpus / 2} | ({"GPUs": system.cpus + system.gpus / 2} if system.gpus else {})
    axes.set_yticks(list(kinds.values()), list(kinds))
