"""Which device a call gets when nobody asks for one, and the calibration that informs it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gpu.tools import HERE, RUNTIME, build_for_gpu
from tests.support import pglc, run_program

CALIBRATION = (HERE / "calibration-v1.txt").read_text()  # of a slow CPU beside a GPU that starts at once


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    program = tmp_path_factory.mktemp("contest") / "contest"
    pglc("-fno-pglc", f"-I{RUNTIME}", HERE / "contest.c", RUNTIME / "gpu_choice.c", "-o", program)
    return lambda calls, setup, modelled, real: subprocess.check_output(
        [program, *map(str, (calls, setup, *modelled, *real))], text=True
    )


def test_the_gpu_starts_once_waiting_has_cost_as_much(sides):
    assert sides(1, 0.3, (1, 0.01), (1, 0.01)) == "g"
    assert sides(6, 0.3, (0.1, 0.01), (0.1, 0.01)) == "cccggg"


@pytest.mark.parametrize("modelled", [(1, 0.2), (1, 5), (0.3, 1), (5, 1)])
@pytest.mark.parametrize("real", [(1, 0.2), (1, 3), (1, 1.2), (0.5, 0.25)])
def test_measurements_overrule_the_model(sides, modelled, real):
    chosen = sides(5000, 0.3, modelled, real)
    assert chosen.count("c") * real[0] + chosen.count("g") * real[1] < 1.2 * 5000 * min(real)
    assert chosen[-1000:].count("cg"[real[1] < real[0]]) > 990


def test_a_gpu_that_keeps_giving_up_is_seldom_tried(sides):
    assert 2 < sides(1000, 0, (1, 0.1), (1, 0)).count("g") < 8


@pytest.fixture
def calibrated(tmp_path):
    path = tmp_path / "config" / "pglc" / "calibration"
    path.parent.mkdir(parents=True)
    return path


def test_a_short_program_never_loads_a_driver(faults, cuda, calls):
    faults.check([100000, 3])
    assert not calls("cuInit")


def test_a_machine_without_a_gpu_never_weighs_one(faults, calibrated, monkeypatch):
    if any(Path("/dev", each).exists() for each in ("dri", "kfd", "nvidiactl", "dxg")):
        pytest.skip("this machine may have a GPU")
    calibrated.write_text(CALIBRATION)
    monkeypatch.setenv("LD_DEBUG", "libs")
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    searches = faults.check([100000, 3]).stderr
    assert "libc.so" in searches
    assert "libcuda" not in searches


@pytest.mark.parametrize("text", [CALIBRATION, "\ufeff" + CALIBRATION.replace("\n", " \r\n\r\n").rstrip()])
def test_sizes_and_the_calibration_decide(faults, cuda, calibrated, text):
    calibrated.write_bytes(text.encode())
    assert faults.check([100000, 1]).functions_on(cuda) == {"advance"}
    assert not faults.check([100, 1]).functions_on(cuda)


@pytest.mark.parametrize("text", ["", "\0\1", CALIBRATION.replace("calibration 1", "calibration 2")])
def test_a_calibration_that_cannot_be_read_is_ignored(faults, cuda, calibrated, text):
    calibrated.write_text(text)
    assert not faults.check([100000, 1]).functions_on(cuda)


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_program_keeps_its_own_use_of_cuda(tmp_path, mocks, cuda, calibrated, is_linked, subtests):
    calibrated.write_text(CALIBRATION)
    flags = ["-DLINKED", mocks / "cuda" / "libcuda.so.1"] * is_linked
    pair = build_for_gpu(tmp_path, HERE / "own_cuda.c", ["-march=native", "-w", "-ldl", *flags])
    for scenario in ("reset", "capture", "fork"):
        with subtests.test(scenario):
            assert {line.split()[1] for line in pair.expected([scenario]).stdout.splitlines()} == {"0"}
            assert pair.check([scenario]).functions_on(cuda) == {"stir"}
            if scenario != "fork":
                run = pair.check([scenario], device=cuda)
                assert ([(each.device, each.calls) for each in run.stats], run.stderr) == ([(cuda, 3)], "")


def test_pocl_is_not_taken_for_a_gpu(tmp_path, opencl):
    (tmp_path / "start.c").write_text(
        """#include "gpu_driver.h"
        #include <dlfcn.h>
        int main(int argc, char **argv) {
            pglc_gpu_rates rates;
            return pglc_opencl.start(dlopen(pglc_opencl.library, RTLD_NOW), argc > 1, &rates) != 0;
        }"""
    )
    pglc("-fno-pglc", f"-I{RUNTIME}", tmp_path / "start.c", "-o", tmp_path / "start")
    assert [subprocess.run([tmp_path / "start", *args]).returncode for args in ([], ["any"])] == [1, 0]


def test_calibrate_without_a_gpu(calibrated, tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    command, variables = (
        [sys.executable, "-m", "pglc", "calibrate", "--kernels=0"],
        os.environ | {"LD_LIBRARY_PATH": str(tmp_path)},
    )
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert "not measured: cuda" in done.stderr
    assert done.stdout == calibrated.read_text()
    assert done.stdout.startswith("pglc_calibration 1\ndevice none\ncpu_cycles_per_s ")

    done = subprocess.run([*command, "--device=cuda"], env=variables, capture_output=True, text=True)
    assert (done.returncode, "cannot measure cuda" in done.stderr) == (1, True)
    assert "device none" in calibrated.read_text()


def test_a_sum_that_may_be_reordered_is_the_same_in_every_run(tmp_path, cuda, calibrated):
    source = """#include <stdio.h>
    int main(int argc, char **argv) {
        float sum = 0;
        for (int i = 0; i < 1000000 * argc; i++)
            sum += 1.0f / (i + 1);
        printf("%a", sum);
    }"""
    pair = build_for_gpu(tmp_path, source, ["-ffast-math", "-march=native"])
    calibrated.write_text(CALIBRATION)
    one, five = (run_program(pair.transformed, threads=threads) for threads in (1, 5))
    assert one.functions_on(cuda) == five.functions_on(cuda) == {"main"}
    assert one.stdout == five.stdout
    assert float.fromhex(one.stdout) == pytest.approx(14.39273, rel=1e-4)
