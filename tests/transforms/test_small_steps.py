"""A sequential loop of many steps is no reason to run a schedule that each step is too small for."""

from tests.support import build_pair

PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
static double a[4000], b[4000], c[4000];
int main(int argc, char **argv) {
    int n = atoi(getenv("SIZE")), steps = 20000000 / n;
    for (int t = 0; t < steps; t++) {
        a[t & 3] += c[n - 1];
        for (int i = 0; i < n; i++) b[i] = a[i] * 0.5 + 1;
        for (int i = 0; i < n; i++) c[i] = 1 / (b[i] + c[i]);
    }
    printf("%a %a\\n", a[1], c[2]);
}
"""


def test_small_steps_run_the_original_loop_unless_forced(tmp_path, monkeypatch):
    pair = build_pair(tmp_path, PROGRAM, ["--target=cpu", "-march=x86-64-v2", "-Rpass=pglc"])
    assert "7:5: remark: loop optimised for cpu: fused" in pair.diagnostics

    def runs(size, **settings):
        monkeypatch.setenv("SIZE", str(size))
        return any(each.line == 7 and each.device == "cpu" for each in pair.check(**settings).stats)

    assert not runs(8, threads=2)
    assert runs(8, device="cpu", threads=2)
