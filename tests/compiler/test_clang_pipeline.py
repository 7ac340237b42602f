"""What pglc relies on in clang's pipeline. An upgrade of clang that changes any of it fails here."""

import re
import subprocess

import pytest

from pglc.frontend.kernel_source import loop_lengths
from pglc.ir.llvm.module import Module
from pglc.toolchain.clang import clang_command, source_to_llvm
from pglc.toolchain.llvm_passes import RESUMED, Stage, at_stage

SOURCE = """
double cos(double);
double w[2];
static double scale(double v, double by) { return v * cos(by); }
__attribute__((noinline)) static double shifted(double v, double by) { return v + by; }
void kernel(double *x, int n) {
    w[0] = 0.5;
    for (int i = 0; i < n; i++) x[i] = scale(x[i], w[0]) + scale(1, 0.25);
    x[0] = shifted(x[0], 3);
}
"""
UNCOUNTED = """
static float half(float v) { return v / 2; }
int first(float *x, float limit) { int i = 0; while (half(x[i]) < limit && x[i + 1] > x[i]) i++; return i; }
float last(int n, float *x) {
    float error = 1;
    while (error > 1e-3f) {
        error = 0;
        for (int i = 1; i < n; i++) { float old = x[i]; x[i] = half(x[i] + x[i - 1]); error += old - x[i]; }
    }
    return error;
}
"""


@pytest.mark.parametrize("level", ["1", "2", "3", "s"])
def test_each_stage_is_one_pass_in_its_place(level):
    command = clang_command(
        [f"-O{level}", "-x", "ir", "-S", "-o", "-", "-", "-mllvm", "-print-pipeline-passes"]
    )
    pipeline = subprocess.run(command, input="", capture_output=True, text=True, check=True).stdout
    passes = re.findall(r"[\w-]+", re.sub(r"<[^>]*>", "", pipeline))
    landmarks = ["ipsccp", Stage.BEFORE_INLINING.value, "inline", "loop-unroll-full"]
    landmarks += [Stage.BEFORE_VECTORISING.value, "loop-vectorize", "loop-unroll"]
    assert [each for each in passes if each in landmarks] == landmarks
    assert "loop-rotate" not in passes[: passes.index(Stage.BEFORE_INLINING.value)]


def test_a_module_is_caught_at_each_stage(tmp_path):
    (tmp_path / "kernel.c").write_text(SOURCE)
    llvm = source_to_llvm(tmp_path / "kernel.c")
    early = Module(at_stage(Stage.BEFORE_INLINING, llvm, ()))
    assert "@scale" in early.calls
    assert "alloca" not in early.text
    assert "3.000000e+00" in early.functions["@shifted"].text
    late = Module(at_stage(Stage.BEFORE_VECTORISING, llvm, RESUMED))
    assert "@scale" not in late.functions
    assert "x double>" not in late.text
    assert "3.000000e+00" not in late.functions["@shifted"].text


def test_loops_have_the_lengths_that_the_token_model_was_trained_on(tmp_path):
    """They come from clang's first passes, cut short by a count. Commit 163ce83 gave these."""
    (source := tmp_path / "lengths.c").write_text(UNCOUNTED)
    assert [list(loop_lengths(source, name, []).values()) for name in ("first", "last")] == [[14], [32, 26]]
