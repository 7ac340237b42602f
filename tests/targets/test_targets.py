"""Any mix of targets works for any loop, and a new one needs only its own code and its registration."""

import ctypes
import re

import pytest

from pglc.driver.build import build
from pglc.driver.request import parse
from pglc.driver.targets import TARGETS
from tests.gpu.tools import pocl
from tests.support import build_pair, pglc
from tests.targets.interpreter import Interpreter

LIBRARY = """
long scale(int n, int *a, const int *b) {
    long sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] = b[i] / 3 + i;
    return sum;
}
"""
BRIDGE = """
int (*callback)(const char *, void *, void *);
int interpret(const char *name, void *frame, void *call) { return callback(name, frame, call); }
"""


@pytest.mark.parametrize("others", [(), TARGETS["hetero"]], ids=["alone", "mixed"])
def test_a_fourth_target_plugs_in(others, tmp_path, monkeypatch, capfd):
    interpreter = Interpreter()
    monkeypatch.setitem(TARGETS, "python", (*others, lambda options: interpreter))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scale.c").write_text(LIBRARY)
    (tmp_path / "bridge.c").write_text(BRIDGE)
    flags = ["-march=x86-64-v2", "-fPIC", "--mapper=none", "-Rpass=pglc"]
    assert build(parse(["--target=python", "--emit=llvm", *flags, "scale.c", "-o", "scale.ll"])) == 0
    pglc("-shared", "-fPIC", "scale.ll", "bridge.c", "-o", "scale.so")
    devices = "cpu, python: threads.*; on the interpreter" if others else "python"
    assert re.search(rf"optimised for {devices}: \d+ statements, one at a time", capfd.readouterr().err)

    library = ctypes.CDLL(str(tmp_path / "scale.so"))
    ctypes.c_void_p.in_dll(library, "callback").value = ctypes.cast(
        interpreter.callback, ctypes.c_void_p
    ).value
    library.scale.restype = ctypes.c_long
    a, b = (ctypes.c_int * 50)(), (ctypes.c_int * 50)(*range(0, 350, 7))
    expected = [7 * i // 3 + i for i in range(50)]
    assert library.scale(50, a, b) == sum(expected)
    assert (list(a), interpreter.calls) == (expected, ["scale"])

    library.scale(49, ctypes.byref(b, 4), b)  # they overlap, so the guard leaves it to the original loop
    assert (list(b[:4]), interpreter.calls) == ([0, 0, 1, 2], ["scale"])


MIXED = r"""
#include <stdio.h>
enum { N = 400000 };
float x[N], y[N], z[N], grid[2][4096];
__attribute__((noinline)) static float helper(float v) { while (v > 3) v = v * 0.75f; return v; }
void calls(void) {
    for (int i = 0; i < N; i++) x[i] = helper(i);
}
void neighbours(int n) {
    for (int i = 0; i < n; i++) y[i] = x[i] * 3 + 1;
    for (int i = 0; i < n; i++) z[i] = y[i] * x[i] + 2;
}
void steps(int count) {
    for (int t = 0; t < count; t++) {
        for (int i = 1; i < 4095; i++) grid[1][i] = grid[0][i - 1] + grid[0][4095 - i] + t;
        for (int i = 1; i < 4095; i++) grid[0][i] = grid[1][4095 - i] * 0.25f;
    }
}
volatile int size = N, count = 5;
int main(void) {
    calls(), neighbours(size), steps(count);
    printf("%a %a %a\n", x[N - 1], z[N - 1], grid[0][7]);
}
"""


def test_a_cgra_takes_nothing_from_the_other_targets(tmp_path, tmp_path_factory, subtests):
    pair = build_pair(tmp_path, MIXED, ["--cgra=vector", "--target=gpu", "-march=x86-64-v2", "-Rpass=pglc"])
    remarks = dict(re.findall(r":(\d+):\d+: remark: loop optimised for (.*)", pair.diagnostics))
    assert re.match("cpu: threads.*not on the CGRA, since it calls `helper", remarks["7"])
    assert remarks["10"].startswith("cgra, cpu, gpu") and "fused with its neighbours" in remarks["10"]
    pair.check(stats=None)
    assert {"calls", "neighbours"} <= pair.check(device="cpu").functions_on("cpu")
    assert pair.check(device="cgra").functions_on("cgra") == {"neighbours", "steps"}
    with subtests.test("opencl"), pocl(tmp_path_factory) as device:
        assert pair.check(device=device).functions_on(device) == {"neighbours", "steps"}
