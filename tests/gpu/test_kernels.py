"""Each kind of kernel gives the plain build's bytes, on PoCL and as PTX."""

import re
import subprocess
import sys

import pytest

from tests.gpu.tools import HERE, assemble, build_for_gpu, complaints, from_package, ptx_in
from tests.support import run_program

KINDS = {
    "product": "tiles in shared memory and registers",
    "relax": "several rows for each thread, arrays kept on the device",
    "reduce": "a reduction",
    "tally": "bins of bins in shared memory",
    "extremes": "bins of least in shared memory",
    "smooth": "a stencil in shared memory",
    "cross": "a stencil in shared memory",
    "neighbours": "a stencil in shared memory",
    "triangle": "threads",
    "irregular": "threads",
    "divide": "threads",
    "roots": "threads",
}
WAVES = """#include <math.h>
#include <stdio.h>
float a[100000];
int main(int argc, char **argv) {
    for (int i = 0; i < 100000; i++)
        a[i] = sinf(i * 0.001f * argc) * 0.7f + 2;
    printf("%.4f\\n", a[777]);
}"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return build_for_gpu(tmp_path_factory.mktemp("kernels"), HERE / "kernels.c", ["-march=native"])


@pytest.mark.parametrize("size", [9, 131, 190])
def test_every_kind_runs_and_matches(kernels, device, size):
    run = kernels.check([size], device=device)
    assert run.functions_on(device) >= set(KINDS)
    assert not complaints(run)


def test_empty_loops_match(kernels, device):
    kernels.check([2], device=device)
    kernels.check([0], device=device)


def test_remarks_say_what_was_done(kernels):
    source = (HERE / "kernels.c").read_text()
    for name, note in KINDS.items():
        start = source.index(" for (", source.index(f" {name}("))
        line = source.count("\n", 0, start) + 1
        assert re.search(f":{line}:.*on a GPU: .*{note}", kernels.diagnostics), name


def test_nan_and_errno_come_from_the_cpu(kernels, device):
    run = kernels.check([20, "errors"], device=device)
    assert "errno 33" in run.stdout
    assert {
        each.calls for each in run.stats if each.device == device and each.function in ("divide", "roots")
    } == {1}
    (line,) = complaints(run)
    assert "NaN" in line


@pytest.fixture(scope="module")
def out_of_range(tmp_path_factory):
    return build_for_gpu(tmp_path_factory.mktemp("ranges"), HERE / "out_of_range.c", ["-march=native", "-w"])


def test_conversions_and_shifts_stay_on_the_device_while_they_are_in_range(out_of_range, device):
    run = out_of_range.check(device=device)
    assert run.functions_on(device) >= {line.split()[0] for line in run.stdout.splitlines()}
    assert not complaints(run)


def test_conversions_and_shifts_out_of_range_give_the_plain_builds_results(out_of_range, device):
    (line,) = complaints(out_of_range.check(["outside"], device=device))
    assert "out of range" in line


def test_ptx_assembles(kernels):
    assert len(ptx_in(kernels.transformed)) >= len(KINDS)
    assemble(kernels.transformed)


def test_tiles_are_read_with_vector_loads(kernels):
    assert any("ld.shared.v4" in each for each in ptx_in(kernels.transformed))


def test_a_time_loop_copies_once(kernels, cuda, calls):
    kernels.check([131], device=cuda)
    whole_rows = [each for each in calls("cuMemcpyDtoH_v2") if 129 * 131 * 8 - 32 < each <= 131 * 131 * 8]
    assert len(whole_rows) == 3  # both arrays of relax, and the result of cross


def test_only_the_touched_range_is_copied(faults, cuda, calls):
    faults.check([1000, 1], device=cuda)
    assert [each for each in calls("cuMemcpyHtoD_v2") if each > 2000] == [8000, 8000]


def test_a_baseline_build_fuses_nothing(faults):
    (ptx,) = ptx_in(faults.transformed)
    assert "mul.rn.f64" in ptx
    assert "fma" not in ptx


def test_math_functions_need_permission(tmp_path):
    pair = build_for_gpu(tmp_path, WAVES, ["-march=native"])
    assert not ptx_in(pair.transformed)
    assert re.search(r"sinf\(\)` may give other results.*-fapprox-func", pair.diagnostics)


def test_math_functions_run_with_permission(tmp_path, opencl):
    from_package("nvidia-cuda-nvcc-cu12", "")
    pair = build_for_gpu(tmp_path, WAVES, ["-march=native", "-fapprox-func", "-fno-math-errno"])
    assert run_program(pair.transformed, device=opencl).functions_on(opencl) == {"main"}
    pair.check(device=opencl)
    assert ptx_in(pair.transformed)
    assemble(pair.transformed)


@pytest.mark.parametrize(
    ("form", "text"), [("ptx", ".entry k0("), ("opencl", "#pragma OPENCL FP_CONTRACT OFF")]
)
def test_emit(form, text):
    command = [sys.executable, "-m", "pglc", HERE / "faults.c", "-march=native", f"--emit={form}"]
    assert text in subprocess.check_output(command, text=True)
