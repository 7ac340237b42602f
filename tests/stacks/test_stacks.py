"""A region needs little more stack than its loop, and never steps over a guard page."""

import re
from pathlib import Path

from tests.support import build_pair, pglc, run_program

SOURCE = Path(__file__).with_name("small.c")
FLAGS = ["--target=cpu", "-march=native"]
# Of the 16 KB that the smallest thread has. The dynamic linker and pthread_create take most of it.
MOST_EXTRA_BYTES = 6 << 10
MOST_BYTES_PER_LEVEL, LEVELS = 64, 5000


def test_regions_use_about_as_much_stack_as_their_loops(tmp_path):
    pair = build_pair(tmp_path, SOURCE, FLAGS)
    run = run_program(pair.transformed, device="cpu", threads=3)
    assert run.status == 0
    assert len(run.functions_on("cpu")) == len(run.stdout.splitlines()) == 7
    for plain, ours in zip(
        *(map(str.split, each.stdout.splitlines()) for each in (pair.expected(), run)), strict=True
    ):
        name, used, result = ours
        assert result == plain[2]
        allowed = MOST_EXTRA_BYTES + MOST_BYTES_PER_LEVEL * LEVELS * (name == "recursive")
        assert int(used) - int(plain[1]) < allowed, name


def test_every_function_of_a_region_probes_its_stack(tmp_path):
    pglc(*FLAGS, "--emit=mlir", SOURCE, "-o", tmp_path / "regions.mlir")
    functions = re.findall(r"llvm\.func .*\{$", (tmp_path / "regions.mlir").read_text(), re.MULTILINE)
    assert functions
    assert all("probe-stack" in each for each in functions)
