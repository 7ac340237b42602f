"""Pointers that are equal in a run are never shown to be apart, and those of separate allocations are."""

import pytest

from pglc.frontend.points_to import PointsTo
from pglc.ir.llvm.module import Module
from pglc.toolchain.clang import source_to_llvm
from pglc.toolchain.llvm_passes import run_passes
from tests.generator import pointers
from tests.support import pglc, run_program, sampled

BUILT_BY_A_CONSTRUCTOR = """\
#include <stdlib.h>
typedef struct { int n; double *values; } Vector;
static void build(Vector *v, int n) { v->n = n, v->values = calloc(n, 8); }
static __attribute__((noinline)) void gather(Vector *to, Vector *from) {
  for (int i = 0; i < to->n; i++) to->values[i] += 1 / (2 + from->values[(long)to->values[i] & 7]);
}
double run(int n) {
  static Vector a, b;
  build(&a, n), build(&b, n);
  SHARING
  gather(&a, &b);
  return a.values[n / 2];
}
"""


@pytest.mark.parametrize("seed", sampled(range(6), lambda each: each == 0))
def test_only_pointers_that_differ_are_apart(seed, tmp_path):
    source = tmp_path / "moves.c"
    source.write_text(pointers.program(seed, len(pointers.MOVES), computes=False))
    pglc("-fno-pglc", "-O0", "-w", source, "-o", tmp_path / "moves")
    lines = run_program(tmp_path / "moves").stdout.splitlines()
    module = Module(run_passes("sroa instruction_namer", source_to_llvm(source, ["-w"])))
    analysis, outcomes = PointsTo(module), []
    for number, line in enumerate(lines, seed * len(lines)):
        function = module.functions[f"@case_{number}"]
        tests = [each for each in function.instructions if "icmp eq ptr" in each.text]
        for test, is_equal in zip(tests, line.split()[0], strict=True):
            may_meet = analysis.may_meet(*(analysis.targets(function, each) for each in test.values))
            outcomes.append((is_equal == "1", may_meet))
            assert may_meet or is_equal == "0", f"{function.name}: {test.text}"
    assert outcomes.count((True, True)) > len(lines) / 2
    assert outcomes.count((False, False)) > len(lines)


@pytest.mark.parametrize("seed", sampled(range(8), lambda each: each == 0))
def test_loops_over_moved_pointers_are_right(seed, tmp_path):
    assert pointers.check(seed, 3, tmp_path)


def test_what_one_constructor_builds_for_two_callers_needs_no_guard(tmp_path):
    def guard(sharing):
        (tmp_path / "vectors.c").write_text(BUILT_BY_A_CONSTRUCTOR.replace("SHARING", sharing))
        flags = ["--target=cpu", "-march=native", "--print-after=guard-overlap", "-c", "-o", tmp_path / "k.o"]
        return pglc(tmp_path / "vectors.c", *flags).count("overlap") - 1

    assert guard("") == 0 < guard("if (n > 9) b = a;")
