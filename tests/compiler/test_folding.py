"""Arithmetic that clang works out costs only the regions that could not repeat it."""

from pathlib import Path

import pytest

from tests.support import build_pair, sampled

PROGRAM = Path(__file__).parents[1] / "traps" / "folded_by_context.c"


@pytest.mark.parametrize(
    "flags",
    sampled(
        ["-march=native", "-O2", "-O1 -march=native", "-fno-unroll-loops", "-fno-math-errno"],
        lambda each: each == "-march=native",
    ),
)
def test_other_loops_keep_their_regions(flags, tmp_path):
    pair = build_pair(tmp_path, PROGRAM, ["--target=cpu", *flags.split()])
    pair.check(device="original")
    kept = {"raise_all", "power", "sometimes", "forwarded_products", "after_the_loop", "clamped", "untouched"}
    assert kept <= pair.check(device="cpu", threads=3).functions_on("cpu")
