import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import time

import distributed
import numpy as np
import pytest

from pglc.costmodels.gpu.workload import Transformer, Workload
from pglc.errors import PglcError
from pglc.explore import sweep as sweep_module
from pglc.explore.export import as_json
from pglc.explore.gpu import GpuProblem
from pglc.explore.problem import estimate_design
from pglc.explore.run import sweep
from pglc.explore.sweep import blocks_of
from pglc.support import pool
from tests.explore.toy import Toy

NARROWED = ["cores>=64", "memory_channels>=10"]


@pytest.fixture(scope="module")
def local():
    return as_json(sweep(GpuProblem(), constraints=NARROWED, jobs=1))


def test_the_default_space():
    assert GpuProblem.space.size == 4_741_632
    covered = np.zeros(GpuProblem.space.shape, dtype=np.int8)
    for block in blocks_of(GpuProblem.space.shape):
        covered[np.ix_(*block)] += 1
    assert (covered == 1).all()


def test_a_sweep_equals_evaluating_each_design(monkeypatch):
    monkeypatch.setattr(sweep_module, "_BLOCK_DESIGNS", 7)
    # These layers overflow the memory of a design with one channel.
    problem = GpuProblem(Workload(Transformer(40, 12288, 96, 96, 128, 49152)))
    values = dict.fromkeys(problem.space.names, 32) | {
        "links": 18,
        "sublanes": [2, 4],
        "cores": [64, 96, 128],
    }
    space = problem.space.with_values(values | {"sram_kb": [64, 256], "memory_channels": [1, 4, 8]})
    designs = {}
    for params in itertools.product(*space.ladders.values()):
        *objectives, memory = estimate_design(problem, dict(zip(space.names, params, strict=True))).values()
        if memory.value <= 1:
            designs[params] = np.array([each.value for each in objectives])
    assert len(designs) == space.size * 2 / 3
    front = {
        p for p, v in designs.items() if not any((w <= v).all() and (w < v).any() for w in designs.values())
    }
    result = sweep(problem, space=space, jobs=1)
    assert {tuple(trial.params.values()) for trial in result.designs} == front
    reference = [each.value for each in result.goal.reference.values()][:3]
    assert result.better == sum((each < reference).all() for each in designs.values()) > 0


def test_no_feasible_design_gives_an_empty_front():
    result = sweep(Toy(), constraints=["area<1"], jobs=1)
    assert (result.designs, result.hypervolume) == ((), 0)


def test_a_huge_space_is_refused():
    space = Toy.space.with_values(dict.fromkeys(Toy.space.names, tuple(range(1, 2001))))
    with pytest.raises(PglcError, match="8,000,000,000 designs"):
        sweep(Toy(), space=space)


@pytest.mark.thorough
def test_a_killed_sweep_on_two_processes_resumes(tmp_path, local):
    study = tmp_path / "study.jsonl"
    command = [
        sys.executable,
        "-m",
        "pglc",
        "dse",
        "gpu",
        "--sweep",
        "--jobs=2",
        "--json",
        f"--study={study}",
    ]
    command += [f"--constraint={each}" for each in NARROWED]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as first:
        while first.poll() is None and not (study.exists() and b'"block"' in study.read_bytes()):
            time.sleep(0.01)
        first.kill()
        first.communicate(timeout=120)  # the pipe closes only when the workers have ended too
    assert b'"block"' in study.read_bytes()
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout) == local
    assert study.read_bytes().count(b'"block"') == len(blocks_of((4, 8, 4, 6, 6, 7, 7, 3)))


def test_dask_equals_local_also_when_a_worker_is_killed(local):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
    ):
        options = {"constraints": NARROWED, "scheduler": cluster.scheduler_address}
        assert as_json(sweep(GpuProblem(), **options)) == local
        victim, killed = cluster.workers[0].pid, []

        def kill_once(done, total):
            if not killed:
                os.kill(victim, signal.SIGKILL)
                killed.append(total - done)

        assert as_json(sweep(GpuProblem(), progress=kill_once, **options)) == local
        assert killed[0] > 2


def test_a_cluster_that_is_not_there(monkeypatch):
    monkeypatch.setattr(pool, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(PglcError, match="Dask cluster at"):
            sweep(Toy(), scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
