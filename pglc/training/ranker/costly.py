"""Inputs that take too long for a build. Labels carry them, so that an ablation can show their worth."""

from math import log2

import numpy as np

from pglc.costmodels.encoder.model import embedded
from pglc.ir.graph import FAMILIES
from pglc.ir.region import Region
from pglc.passes.graph.features import features
from pglc.passes.graph.grains import coarsened, grains_of
from pglc.passes.graph.multifractal import graph_spectrum
from pglc.passes.graph.unrolling import unrolled
from pglc.tuning.blocks import block_cycles
from pglc.tuning.space import Choice, Space

_NODES, _VERTICES = 4000, 128


def graph_inputs(region: Region) -> dict[str, float]:
    """PGL's features of the unrolled execution graph, and the moments of its vertices' embeddings."""
    graph = unrolled(region, region.body, _NODES)[0]
    if not len(graph.sources):
        return {}
    spectrum, coarse = graph_spectrum(graph), coarsened(grains_of(graph), _VERTICES)[0]
    mix = np.bincount(graph.family, minlength=len(FAMILIES)) / len(graph)
    points = embedded(features(graph, coarse), coarse.sources, coarse.targets, coarse.weights)
    found = {
        **{f"pgl.{name}": share for name, share in zip(FAMILIES, mix, strict=True)},
        "pgl.parallelism": log2(max(graph.parallelism, 1)),
        "pgl.degree": len(graph.sources) / len(graph),
        "pgl.box_dimension": spectrum.dimension(0),
        "pgl.correlation_dimension": spectrum.dimension(2),
        "pgl.dominant_alpha": spectrum.dominant_alpha,
        "pgl.width": spectrum.width,
        "pgl.height": spectrum.height,
        **{f"embedding.mean{at}": each for at, each in enumerate(points.mean(0))},
        **{f"embedding.spread{at}": each for at, each in enumerate(points.std(0))},
    }
    return {name: float(np.nan_to_num(each).item()) for name, each in found.items()}


def block_inputs(region: Region, space: Space, choice: Choice, at: int) -> dict[str, float]:
    """How far the block model's throughput for the compiled inner loop moves a plan's estimate."""
    plan = choice.plans[at]
    cycles = block_cycles(region, space, choice, at) if plan.nest and plan.nest.breakdown else None
    return {"block.known": 1, "block.correction": log2(cycles / plan.cycles)} if cycles else {}
