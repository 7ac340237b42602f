from pathlib import Path

import numpy as np
import pytest

from pglc.costmodels.mesh.simulator import Tasks, placed, run, simulate
from pglc.costmodels.mesh.system import Gpu, Network, System, read_system
from pglc.errors import PglcError
from pglc.ir.remarks import Location
from pglc.passes.graph.recorder import DATA, Recorder, operation

# Nine CPUs, numbered along a snake: 0 1 2 in the first row, and 5 4 3 in the second.
GRID = System(9, 0, network=Network(link_bytes_per_cycle=1, hop_cycles=2, message_cycles=10, header_bytes=0))


def tasks(cycles, *messages):
    sources, targets, sizes = np.array(messages, np.int64).reshape(-1, 3).T
    return Tasks(np.array(cycles, float).reshape(len(cycles), -1) * np.ones(2), sources, targets, sizes)


def test_a_message_pays_for_its_hops_and_its_bytes():
    work = tasks([100, 50], (0, 1, 40))
    far = run(work, np.array([0, 3]), GRID)
    assert far.cycles.value == 206
    assert far.cycles.breakdown == {"computation": 150, "communication": 3 * 2 + 40 + 10}
    assert run(work, np.array([4, 4]), GRID).cycles.value == 150


def test_messages_queue_for_a_link_that_they_share():
    work = tasks([100, 100, 1, 1], (0, 2, 40), (1, 3, 40))
    apart, crossing = run(work, np.array([0, 5, 2, 3]), GRID), run(work, np.array([0, 1, 2, 3]), GRID)
    assert (apart.contention_cycles, apart.cycles.value) == (0, 155)
    assert (crossing.contention_cycles, crossing.cycles.value) == (42, 197)


def test_a_device_runs_one_task_at_a_time():
    assert run(tasks([30, 20, 10]), np.array([0, 0, 1]), GRID).cycles.value == 50


def test_each_task_takes_the_device_that_ends_it_first():
    devices = placed(tasks([(9000, 2000), (100, 2000), (100, 2000), (10, 2000)], (1, 3, 9999)), System())
    assert (devices >= 32).tolist() == [True, False, False, False]
    assert devices[3] == devices[1] != devices[2]


def test_a_value_crosses_once_for_each_cluster_that_reads_it():
    recorder = Recorder()
    for source in (-1, 0, 0, 0):
        recorder.node(0)
        recorder.edge(source, DATA)
    graph = recorder.graph("traced", [operation("fadd", 8, Location("", 0, 0, "f"))], [], 1)
    assert simulate(graph, np.array([0, 1, 1, 2]), System()).cut_bytes == 16
    assert simulate(graph, np.zeros(4, int), System()).cycles.value == System().cpu.task_cycles + 8
    with pytest.raises(PglcError, match="acyclic"):
        simulate(graph, np.array([1, 0, 0, 0]), System())


def test_the_default_mesh_is_a_chequerboard():
    places = System().places
    assert len(np.unique(places, axis=0)) == 64
    assert (places.sum(1) % 2).tolist() == [0] * 32 + [1] * 32


def test_version_1_of_a_system_file_opens_however_it_was_saved(tmp_path):
    stored = Path(__file__).with_name("system-v1.toml")
    system = read_system(stored)
    assert (system.cpus, system.gpus, system.gpu) == (8, 1, Gpu(1400, 4096, 900, 5000))
    (tmp_path / "a b.toml").write_text(
        stored.read_text().replace("cpus", "CPUs"), "utf-8-sig", newline="\r\n"
    )
    assert read_system(tmp_path / "a b.toml") == system


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cpus = 0", "cpus must be a whole number above 0"),
        ("cpus = 2.5", "cpus must be a whole number"),
        ("[gpu]\nclock_mhz = nan", "clock_mhz must be a number"),
        ("gpus = 5000", "the limit is 1024 devices"),
        ("cores = 2", "unknown key 'cores'"),
        ("gpu = 2", "must be a table"),
        ("version = 2", "only version 1"),
        ("cpus 2", "line 1"),
    ],
)
def test_a_bad_system_is_refused(tmp_path, text, message):
    (tmp_path / "mesh.toml").write_text(text)
    with pytest.raises(PglcError, match=message):
        read_system(tmp_path / "mesh.toml")
