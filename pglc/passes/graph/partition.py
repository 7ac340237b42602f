"""Cuts an execution graph into acyclic clusters, and simulates them on the mesh.

Nodes are grouped into grains, which are straight pieces of one iteration, and matching along heavy edges
coarsens those. The vertices are clustered, the clusters are cut into stages until they are acyclic, and the
fastest of that result and its refinements is kept.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pglc.costmodels.encoder.model import embedded
from pglc.costmodels.mesh.simulator import Simulation, simulate
from pglc.costmodels.mesh.system import System
from pglc.errors import PglcError
from pglc.ir.graph import ExecutionGraph, Integers, Reals
from pglc.passes.graph import baselines
from pglc.passes.graph.acyclic import made_acyclic
from pglc.passes.graph.features import features
from pglc.passes.graph.grains import coarsened, grains_of
from pglc.passes.graph.refinement import refinements
from pglc.passes.graph.spectral import spectral_labels

# PGL, then PGL without its autoencoder and without its multifractal features, then the baselines.
OWN_METHODS = ("gae", "spectral", "gae-no-multifractal")
METHODS = (*OWN_METHODS, "kmeans", "hierarchical", "modularity", "metis", "network", "threads")
MOST_VERTICES = 768
_BY_FEATURES = {
    "kmeans": baselines.kmeans,
    "hierarchical": baselines.hierarchical,
    "network": baselines.plain_network,
}


@dataclass(frozen=True, eq=False)
class Partition:
    """`labels` has each node's cluster. No edge goes to a lower one."""

    method: str
    labels: Integers
    simulation: Simulation

    @property
    def clusters(self) -> int:
        return len(self.simulation.devices)


class Partitioner:
    """Keeps what several methods share. `encoder` is a file from `pglc train encoder`."""

    def __init__(
        self, graph: ExecutionGraph, encoder: Path | None = None, most_vertices: int = MOST_VERTICES
    ) -> None:
        self.graph, self.encoder = graph, encoder
        self.grains = grains_of(graph)
        self.coarse, self.vertex_of_grain = coarsened(self.grains, most_vertices)

    @cached_property
    def features(self) -> Reals:
        return features(self.graph, self.coarse)

    def partition(
        self,
        method: str = "spectral",
        system: System | None = None,
        count: int | None = None,
        refine: bool | None = None,
    ) -> Partition:
        """`count` clusters, one for each device unless given, are sought and then cut to be acyclic.

        PGL's own methods are refined, and the baselines are not, unless `refine` says otherwise.
        """
        system = system or System()
        if method == "threads":
            system = replace(system, gpus=0)
            found = list(baselines.threads(self.graph, self.grains, count or system.cpus))
        else:
            found = [self.labels(method, count or system.cpus + system.gpus)]
        candidates = [
            made_acyclic(self.grains, each, in_rounds) for each in found for in_rounds in (False, True)
        ]
        if method in OWN_METHODS if refine is None else refine:
            candidates += refinements(self.graph, self.grains, found[0], system)
        by_node = (each.astype("int32")[self.grains.of_node] for each in candidates)
        tried = (Partition(method, each, simulate(self.graph, each, system)) for each in by_node)
        return min(tried, key=lambda each: each.simulation.cycles.value)

    def labels(self, method: str, count: int) -> Integers:
        """A method's own clusters of the grains."""
        coarse = self.coarse
        if method == "metis":
            return baselines.metis(self.grains, count)
        if method in OWN_METHODS:
            points = features(self.graph, coarse, False) if method == "gae-no-multifractal" else self.features
            if method != "spectral":
                points = embedded(points, coarse.sources, coarse.targets, coarse.weights, self.encoder)
            labels = spectral_labels(coarse, points, count)
        elif method == "modularity":
            labels = baselines.modularity(coarse)
        elif method in _BY_FEATURES:
            labels = _BY_FEATURES[method](self.features, count)
        else:
            raise PglcError(f"there is no method called {method}: use one of {', '.join(METHODS)}")
        return labels[self.vertex_of_grain]
