"""The clusterings that the autoencoder's is compared with. None is acyclic yet."""

import warnings
from collections.abc import Iterator
from itertools import islice

import numpy as np

from pglc.ir.graph import ExecutionGraph, Integers, Reals
from pglc.passes.graph.grains import Quotient
from pglc.support.extras import needs_extra

_CODE_WIDTH = 8
_TEST_NODES = 5  # an iteration with no more only finds that the loop has ended


def kmeans(points: Reals, count: int) -> Integers:
    with needs_extra("graph"):
        from sklearn.cluster import KMeans

    with warnings.catch_warnings(action="ignore"):  # of fewer distinct points than clusters
        return np.asarray(KMeans(min(count, len(points)), n_init=1, random_state=1).fit_predict(points))


def hierarchical(points: Reals, count: int) -> Integers:
    with needs_extra("graph"):
        from scipy.cluster.hierarchy import fcluster, ward

    return np.asarray(fcluster(ward(points), count, "maxclust")) if len(points) > 1 else np.zeros(1, np.int64)


def plain_network(points: Reals, count: int) -> Integers:
    """k-means on the code of an autoencoder that sees no edges, trained on the spot."""
    with needs_extra("graph"):
        from sklearn.neural_network import MLPRegressor

    with warnings.catch_warnings(action="ignore"):  # of stopping before convergence
        network = MLPRegressor(
            hidden_layer_sizes=(_CODE_WIDTH,),
            activation="tanh",
            learning_rate_init=0.01,
            max_iter=60,
            random_state=1,
        )
        network.fit(points, points)
    return kmeans(np.tanh(points @ network.coefs_[0] + network.intercepts_[0]), count)


def modularity(coarse: Quotient) -> Integers:
    with needs_extra("graph"):
        import networkx

    graph = networkx.empty_graph(len(coarse))
    edges = (coarse.sources.tolist(), coarse.targets.tolist(), coarse.weights.tolist())
    graph.add_weighted_edges_from(zip(*edges, strict=True))
    labels = np.zeros(len(coarse), np.int64)
    for label, members in enumerate(networkx.community.louvain_communities(graph, seed=1)):
        labels[list(members)] = label
    return labels


def metis(grains: Quotient, count: int) -> Integers:
    with needs_extra("graph"):
        import pymetis
        from scipy.sparse import coo_array

    count = min(count, len(grains) // 4)
    if count < 2 or not len(grains.weights):
        return np.zeros(len(grains), np.int64)
    weights = np.ceil(4 * grains.weights).astype(np.int64)
    edges = coo_array((weights, (grains.sources, grains.targets)), (len(grains), len(grains)))
    edges = (edges + edges.T).tocsr()
    found = pymetis.part_graph(
        count,
        pymetis.CSRAdjacency(edges.indptr, edges.indices),
        vweights=grains.work.astype(np.int64),
        eweights=edges.data,
        options=pymetis.Options(seed=1),
    )
    return np.asarray(found.vertex_part, np.int64)


def threads(graph: ExecutionGraph, grains: Quotient, count: int) -> Iterator[Integers]:
    """Cuts each outermost loop that carries no dependence into equal blocks. The rest is label `count`.

    A window may hold fewer iterations than there are threads, so a second try shares the spare ones out among
    the parallel loops inside.
    """
    rows = graph.iterations
    has_work = np.bincount(graph.iteration, minlength=len(rows.loop)) > _TEST_NODES
    has_work[rows.parent] = True
    trips = np.maximum(1, np.bincount(rows.entry, has_work)[rows.entry])
    trips[np.isin(rows.loop, graph.carriers) | (rows.loop < 0)] = 1
    columns = rows.parent.tolist(), np.minimum(rows.number, trips - 1).tolist(), trips.tolist()
    for nests in (False, True):
        first, team = [0.0], [float(count)]
        for parent, number, share in islice(zip(*columns, strict=True), 1, None):
            is_shared = team[parent] == count or (nests and team[parent] > 1)
            team.append(team[parent] / share if is_shared else team[parent])
            first.append(first[parent] + is_shared * number * team[-1])
        labels = np.zeros(len(grains), np.int64)
        labels[grains.of_node] = np.where(np.equal(team, count), count, np.floor(first))[graph.iteration]
        yield labels
