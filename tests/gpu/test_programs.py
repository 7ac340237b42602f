"""Whole programs as PTX, under the mock driver. The tests of the examples and traps run them on PoCL."""

import json
import subprocess
import sys

import pytest

from benchmarks.programs import EXAMPLES
from pglc.training.mapper.labels import read_labels
from tests.generator.program import generate
from tests.gpu.tools import HERE, build_for_gpu


def test_a_generated_program_matches(tmp_path, cuda):
    program = generate(2)
    assert (
        build_for_gpu(tmp_path, program.text(), [*program.flags, "-w"]).check(device=cuda).functions_on(cuda)
    )


def test_the_gpu_check_runs_by_itself(tmp_path, cuda, monkeypatch):
    folder = tmp_path / "a check"
    build = [sys.executable, "-m", "benchmarks.gpu_check", folder, EXAMPLES / "kernels" / "jacobi2d.c"]
    subprocess.run(build, cwd=HERE.parents[1], check=True)
    run = [sys.executable, "-S", folder / "run.py", "--quick", "--device=cuda"]
    assert subprocess.run(run).returncode == 0
    summary = json.loads((folder / "results.json").read_text())["summary"]
    assert (summary["identical"], summary["offloaded"]) == (1, {"cuda": 1})
    with monkeypatch.context() as patch:
        patch.setenv("MOCK_FAIL", "cuStreamSynchronize:2")  # once each program's first call is done
        assert subprocess.run(run).returncode == 1
        summary = json.loads((folder / "results.json").read_text())["summary"]
        assert (summary["identical"], summary["offloaded"], summary["faulted"]) == (1, {"cuda": 1}, 1)
        patch.setenv("MOCK_FAIL", "cuLaunchKernel:1")
        assert subprocess.run(run).returncode == 1
    assert summary["speed_up_by_threads"]["1"] == 1
    (folder / "jacobi2d.reference").write_text("#!/bin/sh\nexec sleep 60")
    assert subprocess.run([*run, "--seconds=1"]).returncode == 1
    assert json.loads((folder / "results.json").read_text())["summary"]["unchecked"] == ["jacobi2d"]
    (folder / "jacobi2d.reference").write_text("#!/bin/sh\necho another result")
    assert subprocess.run(run).returncode == 1


@pytest.mark.thorough
def test_one_command_checks_and_labels(tmp_path, cuda):
    folder, source = tmp_path / "a check", EXAMPLES / "kernels" / "jacobi2d.c"
    options = ["--run", "--quick", "--device=cuda", "--kernels=1"]
    command = [sys.executable, "-m", "benchmarks.gpu_check", folder, source, *options]
    subprocess.run(command, cwd=HERE.parents[1], check=True)
    (path,) = (folder / "labels").glob("*.json")
    machine, (kernel,) = read_labels(path)
    assert (machine.gpu, machine.is_gpu_measured) == ("cuda", True) and kernel.gpu_seconds[0] > 0


def test_a_build_with_a_cgra_keeps_its_gpu_versions(tmp_path, cuda):
    source = """#include <stdio.h>
    int a[90000];
    int main(int argc, char **argv) {
        for (int i = 0; i < 90000; i++)
            a[i] = (a[i] + i * argc) % 1000 * (i ^ 5);
        printf("%d", a[4321]);
    }"""
    pair = build_for_gpu(tmp_path, source, ["-march=native", "--cgra=vector"])
    for device in ("cpu", "cgra", cuda):
        assert {each.device for each in pair.check(device=device).stats} == {device}
