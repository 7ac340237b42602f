"""Graphs and profiles, from a run and from the code alone."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from pglc.driver.profiling.graphs import execution_graph
from pglc.driver.profiling.tracing import traced_run
from pglc.errors import PglcError
from pglc.ir.graph import Edge, Iterations
from pglc.passes.graph.recorder import Shadow

HERE = Path(__file__).parent
FILL, ROUNDS, HALVE, PREFIX, NEVER, SMOOTH = 10, 12, 14, 17, 21, 3


def by_line(profile):
    return {each.location.line: each for each in profile.loops}


def memory_edges(graph):
    """How many there are between each pair of lines."""
    lines = np.array([each.location.line for each in graph.operations])[graph.operation]
    chosen = graph.kinds == Edge.MEMORY
    return Counter(
        zip(lines[graph.sources[chosen]].tolist(), lines[graph.targets[chosen]].tolist(), strict=True)
    )


def run_of(tmp_path, text, **settings):
    (tmp_path / "program.c").write_text(text)
    return traced_run([str(tmp_path / "program.c")], most_nodes=5000, **settings)


def test_counts_are_true_although_the_trace_is_sampled(phases_run):
    profile, loops = phases_run.profile, by_line(phases_run.profile)
    assert {line: (each.entries, each.trips) for line, each in loops.items()} == {
        FILL: (1, 3000),
        ROUNDS: (1, 5),
        HALVE: (5, 15000),
        PREFIX: (1, 2999),
        NEVER: (1, 0),
        SMOOTH: (5, 15000),
    }
    assert 15_000 < len(phases_run.graph) <= 20_000 < profile.instructions
    assert loops[FILL].sampled_trips == phases_run.graph.window < 3000
    inside = loops[SMOOTH].instructions + loops[HALVE].instructions
    assert inside < loops[ROUNDS].instructions < inside + 100
    (call,) = (each for each in profile.calls if each.callee == "smooth")
    assert (call.calls, call.instructions) == (5, loops[SMOOTH].instructions + 10)
    assert not profile.notes


def test_carried_dependences_name_their_lines(phases_run):
    seen = {
        line: {(each.kind, each.source.line, each.sink.line) for each in loop.dependences}
        for line, loop in by_line(phases_run.profile).items()
    }
    assert seen[PREFIX] == {("flow", 19, 18)}
    assert not seen[FILL] | seen[HALVE] | seen[SMOOTH]
    assert seen[ROUNDS] == {("flow", 15, 4), ("anti", 15, 4), ("output", 4, 4), ("output", 15, 15)}


def test_traffic_is_scaled_to_the_whole_run(phases_run):
    profile = phases_run.profile
    place = {line: each.location for line, each in by_line(profile).items()}
    (call,) = (each.location for each in profile.calls if each.callee == "smooth")
    assert profile.traffic_bytes(place[FILL], place[ROUNDS]) == 3000 * 8
    assert profile.traffic_bytes(place[SMOOTH], place[HALVE]) == 5 * 3000 * 8
    assert profile.traffic_bytes(call, place[HALVE]) == 5 * 3000 * 8
    assert profile.traffic_bytes(place[HALVE], place[SMOOTH]) == 4 * 3000 * 8
    assert profile.traffic_bytes(place[ROUNDS], place[PREFIX]) == 0


def test_following_the_code_finds_the_graph_that_a_run_does():
    files = HERE / "phases.c", HERE / "phases_library.c"
    run, alone = execution_graph(*files, flags=["--profile"]), execution_graph(*files)
    assert (run.basis, alone.basis) == ("profiled", "traced")
    assert len(run) == len(alone)
    assert memory_edges(run) == memory_edges(alone)
    assert memory_edges(run) == {
        (11, 4): 100,
        (15, 4): 400,
        (4, 15): 500,
        (19, 18): 98,
        (15, 23): 1,
        (19, 23): 1,
    }
    assert (run.sources < run.targets).all()
    assert (np.diff(run.targets) >= 0).all()
    assert set(run.kinds) == set(Edge)


@pytest.mark.parametrize("flags", [["--profile", "-g"], []])
def test_unusual_c_is_traced(flags):
    graph = execution_graph(HERE / "unusual.c", flags=flags, most_nodes=30_000)
    functions = {graph.operations[each].location.function for each in np.unique(graph.operation)}
    assert {"main", "square", "fibonacci", "view_of", "leave"} <= functions
    assert not flags or (not graph.notes and {"compare", "machine", "sum"} <= functions)
    assert (graph.sources < graph.targets).all()


PREAMBLE = """#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static int a[1000];
static void *fill(void *unused) { for (int i = 0; i < 1000; i++) a[i] += i; return 0; }
int main(void) { fill(0);
"""
UNREACHED = "\nfor (int i = 0; i < 9; i++) a[i]++; return a[0] < 0; }"


@pytest.mark.parametrize(
    ("ending", "note", "is_cut_short"),
    [
        ("if (a[1]) abort();", "crashed (Aborted)", True),
        ("while (a[1]) pause();", "stopped at the limit of 1 seconds", True),
        ("if (a[1]) _exit(3);", "exited with status 3", True),
        ("if (!fork()) for (;;) fill(0);", "another process", False),
        ("pthread_t t; pthread_create(&t, 0, (void *)malloc, 0); pthread_join(t, 0);", "threads", False),
    ],
)
def test_a_program_that_misbehaves_leaves_a_partial_profile(tmp_path, ending, note, is_cut_short):
    (tmp_path / "program.c").write_text(PREAMBLE + ending + UNREACHED)
    limit_seconds = 1 if "limit" in note else 300
    run = traced_run([str(tmp_path / "program.c")], most_nodes=5000, limit_seconds=limit_seconds)
    assert [note in each for each in run.profile.notes] == [True]
    loops = by_line(run.profile)
    assert loops[5].trips == 1000
    assert (8 not in loops) == is_cut_short  # it must not pass for a loop that is known to be cold
    assert len(run.graph) > 4000


def test_recursion_leaves_room_for_the_loops_after_it(tmp_path):
    text = """static int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }
int a[500];
int main(void) { a[0] = f(25); for (int i = 1; i < 500; i++) a[i] = a[i - 1] ^ i; return 0; }"""
    (loop,) = run_of(tmp_path, text).profile.loops
    assert [each.kind for each in loop.dependences] == ["flow"]


def test_a_kernel_file_is_traced_alone_and_says_what_it_guessed():
    kernels = HERE / "neighbours.c"
    regular = execution_graph(kernels, function="independent", most_nodes=5000)
    assert (regular.basis, regular.notes) == ("traced", ())
    assert 3500 < len(regular) <= 5000
    gathered = execution_graph(kernels, function="gathered", most_nodes=5000)
    assert gathered.basis == "static"
    assert "addresses depend on data" in gathered.notes[0]
    whole = execution_graph(kernels, flags=["--profile"], most_nodes=20_000)
    assert "no `main`" in whole.notes[0]
    assert len({each.function for each in np.array(whole.loops)[np.unique(whole.iterations.loop)[1:]]}) == 7
    with pytest.raises(PglcError, match=r"there is no other\(\); the functions are elementwise, "):
        execution_graph(kernels, function="other")


def test_a_check_of_usage_does_not_end_the_graph(tmp_path):
    (tmp_path / "tool.c").write_text("""#include <stdio.h>
#include <stdlib.h>
typedef struct { int n; float **rows; } grid;
int main(int argc, char **argv) {
    grid g;
    if (argc != 3) { puts("usage"); return 1; }
    if (scanf("%d", &g.n) != 1) exit(1);
    g.rows = malloc(g.n * sizeof *g.rows);
    for (int i = 0; i < g.n; i++) g.rows[i] = calloc(g.n, sizeof(float));
    for (int i = 1; i < g.n; i++)
        for (int j = 0; j < g.n; j++) g.rows[i][j] = g.rows[i - 1][j] + 1;
}""")
    graph = execution_graph(tmp_path / "tool.c", most_nodes=5000)
    assert graph.basis == "traced"
    assert memory_edges(graph)[11, 11] == (graph.window - 2) * graph.window


def test_opencl_kernels_run_for_each_work_item(tmp_path):
    (tmp_path / "k.cl").write_text("""__kernel void twice(__global float *a, int width) {
    int at = get_global_id(1) * width + get_global_id(0);
    a[at] = 2 * a[at];
}""")
    graph = execution_graph(tmp_path / "k.cl", most_nodes=20_000)
    stores = sum(graph.operations[each].opcode == "store" for each in graph.operation)
    assert stores == graph.window**2 > 100
    assert not memory_edges(graph)


def test_the_shadow_knows_each_byte_s_last_writer():
    random, shadow, model = np.random.default_rng(1), Shadow(), {}
    for node in range(500):
        address, size = int(random.integers(400)), int(random.choice([0, 1, 2, 4, 8, 8, 100]))
        assert shadow.owners(address, size) == Counter(
            model[at] for at in range(address, address + size) if at in model
        )
        if node % 3 == 0:
            shadow.mark(address, size, node)
            model |= dict.fromkeys(range(address, address + size), node)


def test_the_carrier_is_the_loop_where_two_iterations_part():
    random, rows, paths, here = np.random.default_rng(1), [(0, -1, 0, 0)], [()], 0
    for move in random.integers(3, size=200):
        if move == 2 and here:
            here = rows[here][0]
            continue
        parent, loop, number, entry = rows[here]
        rows.append(
            (parent, loop, number + 1, entry) if move and here else (here, len(rows) % 5, 0, len(rows))
        )
        here = len(paths)
        paths.append((*paths[rows[here][0]], here))

    def expected(first, second):
        parted = [(rows[a], rows[b]) for a, b in zip(paths[first], paths[second], strict=False) if a != b]
        return parted[0][0][1] if parted and parted[0][0][3] == parted[0][1][3] else -1

    pairs = random.integers(len(rows), size=(2, 3000))
    found = Iterations(*np.array(rows).T).carriers(*pairs)
    assert found.tolist() == [expected(*pair) for pair in pairs.T]
    assert (found >= 0).sum() > 100
