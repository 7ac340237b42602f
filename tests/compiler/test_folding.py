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


SECOND_PASS = """#include "trap.h"
#include <math.h>
enum { N = 40000 };
double x[N], y[N];
KERNEL void raise_all(double base) { for (int i = 0; i < N; i++) y[i] = pow(base, x[i]); }
int main(void) {
    for (volatile int i = 0; i < N; i++) x[i] = (i + 1) * 1e-4;
    double bases[2];
    for (int k = 0; k < 2; k++) bases[k] = 4 * k + 4;
    raise_all(bases[1]), SHOW(y);
}"""


@pytest.mark.parametrize("kind", ["-flto", "-flto=thin"])
def test_a_constant_that_only_the_links_own_passes_propagate(kind, tmp_path):
    flags = ["--target=cpu", "-march=native", kind, f"-I{PROGRAM.parent}"]
    build_pair(tmp_path, SECOND_PASS, flags).check(device="cpu")
