"""Partitions, their lifting to loops, and the encoder."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pglc.costmodels.encoder.model import SHIPPED, embedded
from pglc.costmodels.mesh.system import System
from pglc.driver.profiling.graphs import execution_graph
from pglc.frontend.kernel_source import loops_of
from pglc.ir.profile import LoopProfile, Profile, Traffic
from pglc.ir.stmt import For, walk
from pglc.passes.graph.acyclic import made_acyclic
from pglc.passes.graph.grains import Quotient, grains_of
from pglc.passes.graph.lifting import loop_clusters
from pglc.passes.graph.partition import METHODS, Partitioner
from pglc.passes.graph.refinement import refinements
from pglc.passes.graph.spectral import spectral_labels
from pglc.passes.legality.facts import MOST_OPERATIONS, isl_budget
from pglc.passes.normalise.phases import normalised

HERE = Path(__file__).parent
NEIGHBOURS = HERE / "neighbours.c"


@pytest.fixture(scope="module")
def partitioner(phases_run):
    return Partitioner(phases_run.graph, most_vertices=150)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_an_acyclic_partition_that_can_run(partitioner, method):
    graph, found = partitioner.graph, partitioner.partition(method)
    first, second, run = found.labels[graph.sources], found.labels[graph.targets], found.simulation
    assert (first <= second).all()
    assert (run.ends[first] <= run.starts[second])[first != second].all()
    assert graph.finish_cycles.max() < run.cycles.value < graph.cycles.sum() / System().cpu.overlap
    assert run.cycles.value == pytest.approx(sum(run.cycles.breakdown.values()))
    assert np.array_equal(found.labels, partitioner.partition(method).labels)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_a_graph_of_one_node(tmp_path, method):
    (tmp_path / "empty.c").write_text("int main(void) { return 0; }")
    assert Partitioner(execution_graph(tmp_path / "empty.c")).partition(method).clusters == 1


def test_any_labels_can_be_made_acyclic_and_refined(partitioner):
    grains, random = partitioner.grains, np.random.default_rng(1)
    for count in (1, 3, 200):
        labels = random.integers(count, size=len(grains))
        cut = [made_acyclic(grains, labels, in_rounds) for in_rounds in (False, True)]
        assert all(len(set(zip(each, labels, strict=True))) == each.max() + 1 for each in cut)
        for each in (*cut, *refinements(partitioner.graph, grains, labels, System(4, 2))):
            assert (each[grains.sources] <= each[grains.targets]).all()
    in_order = np.arange(len(grains)) // 100
    assert np.array_equal(made_acyclic(grains, in_order), in_order)


def test_refinement_lowers_the_simulated_time(partitioner):
    before, after = (partitioner.partition("kmeans", refine=each).simulation for each in (False, True))
    assert after.cycles.value < before.cycles.value
    assert after.cut_bytes < before.cut_bytes


def test_a_sum_does_not_chain_the_work_that_feeds_it(tmp_path):
    (tmp_path / "sum.c").write_text("""double f(int n, const double *a) { double total = 0;
for (int i = 0; i < n; i++) { double row = 0; for (int j = 0; j < n; j++) row += a[i * n + j]; total += row; }
return total; }""")
    graph = execution_graph(tmp_path / "sum.c", most_nodes=30_000)
    grains = grains_of(graph)
    assert (grains.sources < grains.targets).all()
    run = Partitioner(graph, most_vertices=150).partition().simulation
    assert run.cycles.value < graph.cycles.sum() / System().cpu.overlap / 8


def test_spectral_clustering_finds_planted_communities():
    first, second = np.triu_indices(30, 1)
    weights = np.where(first % 3 == second % 3, 1, 0.01)
    coarse = Quotient(np.arange(30), np.ones(30), first, second, weights)
    labels = spectral_labels(coarse, np.random.default_rng(1).normal(size=(30, 4)), 3)
    assert len(set(labels[:3])) == 3
    assert np.array_equal(labels, np.tile(labels[:3], 10))


def neighbours(function):
    (loop,) = loops_of(NEIGHBOURS, function, [])
    with isl_budget(MOST_OPERATIONS) as context:
        region = normalised(loop.raised()[0], loop.machine, context)[0]
    return region, next(each for each in walk(region.body) if isinstance(each, For)).body


@pytest.mark.parametrize(
    ("function", "labels", "flows", "basis"),
    [
        ("elementwise", (0, 0), [(0, 1)], "traced"),
        ("independent", (0, 1), [], "traced"),
        ("all_to_all", (0, 1), [(0, 1)], "traced"),
        ("rows", (0, 0), [(0, 1)], "traced"),
        ("gathered", (0, 1), [(0, 1)], "static"),
        ("through_a_sum", (0, 1, 2), [(0, 1), (0, 2), (1, 2)], "traced"),
    ],
)
def test_clusters_are_lifted_to_loops(function, labels, flows, basis):
    found = loop_clusters(*neighbours(function))
    assert (found.labels, sorted(found.traffic_bytes), found.basis) == (labels, flows, basis)


def test_a_profile_gives_the_traffic_of_one_run():
    region, loops = neighbours("elementwise")
    places = [each.location for each in loops]
    profile = Profile(
        9000, tuple(LoopProfile(each, 10, 500, 4000) for each in places), (), (Traffic(*places, 4000),)
    )
    found = loop_clusters(region, loops, profile)
    assert (found.labels, found.traffic_bytes, found.basis) == ((0, 0), {(0, 1): 400}, "profiled")


def test_a_plain_compile_s_graph_steps_import_nothing_slow():
    code = "import sys, pglc.passes.graph.lifting; print({'torch', 'sklearn', 'scipy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_training_learns_and_the_export_agrees(partitioner, tmp_path):
    training = pytest.importorskip("pglc.training.encoder")
    pytest.importorskip("torch").set_num_threads(1)
    small, example = training.examples_of(partitioner.graph)[::-1]
    brief, longer = (training.trained([example], epochs, seed=1) for epochs in (1, 60))
    assert training.scores(longer, [example]).encoder > training.scores(brief, [example]).encoder + 0.05
    training.write_encoder(longer, small, "a test", tmp_path / "own.onnx")
    inputs = example.inputs(np.arange(len(example.weights)))
    stored = [SHIPPED, HERE / "encoder-v1.onnx"]
    for network, path in [
        (longer, tmp_path / "own.onnx"),
        *((training.read_encoder(it), it) for it in stored),
    ]:
        exported = embedded(example.features, *example.edges, example.weights, path)
        assert exported == pytest.approx(network(*inputs).detach().numpy(), abs=1e-4)
