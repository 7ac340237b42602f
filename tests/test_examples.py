"""Each example prints the same bytes under pglc as under plain clang, on the CPU and on PoCL."""

from pathlib import Path

import pytest

from benchmarks.programs import EXAMPLES, at_test_size, examples, from_source
from tests.gpu.tools import assemble, pocl
from tests.remark_names import names_checked
from tests.support import Pair, build_pair, pglc

NOT_OFFLOADED = set("alignment catchment dijkstra gestures median_filter monte_carlo two_samples".split())


def check(pair, program):
    run = pair.check(at_test_size(program).args, device="cpu", threads=3)
    assert run.status == 0
    assert "hash" in run.stdout


@pytest.mark.parametrize("program", examples(), ids=lambda program: program.name)
def test_example_matches_clang(program, tmp_path, tmp_path_factory, subtests):
    with names_checked(tmp_path, subtests):
        pair = build_pair(tmp_path, Path(program.sources[0]), ["-march=native", "--target=gpu"])
    check(pair, program)
    with subtests.test("opencl"), pocl(tmp_path_factory) as device:
        run = pair.check(at_test_size(program).args, device=device)
        assert bool(run.functions_on(device)) == (program.name not in NOT_OFFLOADED), run.stderr
    with subtests.test("ptxas"):
        assemble(pair.transformed)


def test_kernel_file_without_main_links_into_its_caller(tmp_path):
    kernel, caller = EXAMPLES / "library" / "distances.c", EXAMPLES / "library" / "caller.c"
    pair = Pair(tmp_path / "caller", tmp_path / "reference", pglc("-c", kernel, "-o", tmp_path / "kernel.o"))
    pglc(caller, tmp_path / "kernel.o", "-lm", "-o", pair.transformed)
    pglc("-fno-pglc", caller, kernel, "-lm", "-o", pair.reference)
    check(pair, from_source(caller))
