"""`#pragma pglc` turns one loop off, or lets one loop's sums be reordered."""

import pglc
from pglc.ir.remarks import Obstacle
from tests.support import build_pair, run_program
from tests.support import pglc as compile_

FLAGS = ["--target=cpu", "-march=native"]
HEADER = """\
#define SERIAL _Pragma("pglc off")
static inline void scale(int n, double *restrict a) {
#pragma pglc off
    for (int i = 0; i < n; i++) a[i] = a[i] / (i + 1);
}
"""
LOOPS = """\
#include "a é header.h"
#define BODY a[i] = a[i] / (i + 1)
void f(int n, double *restrict a, double (*restrict b)[1000]) {
    SERIAL for (int i = 0; i < n; i++) BODY; // off
    SERIAL

    /* a comment */
#pragma unroll 2
    for (int j = 0; j < n; j++) // off
        for (int i = 0; i < 1000; i++) b[j][i] /= i + 1; // off
    for (int j = 0; j < n; j++) scale(1000, b[j]); // off
    int i = -1;
    SERIAL while (++i < n) { if (a[i] < 0) continue; BODY; } // off
    i = 0;
    SERIAL do { BODY; } while (++i < n); // off
#if 0
    SERIAL
#endif
    for (int i = 0; i < n; i++) BODY;
    _Pragma("pglc faster")
    _Pragma("pglc off")
    a[0] = 1;
}
"""


def test_off_holds_for_its_loop_and_for_those_around_and_within_it(tmp_path, capfd):
    (tmp_path / "a é header.h").write_text(HEADER, newline="\r\n")
    (source := tmp_path / "loops.c").write_text(LOOPS)
    remarks = pglc.explain(source, flags=FLAGS)
    own = [each for each in remarks if each.location.function == "f"]
    off = [number for number, line in enumerate(LOOPS.splitlines(), 1) if line.endswith("// off")]
    assert [each.location.line for each in own if each.obstacle is Obstacle.DISABLED] == off
    assert [each.location.line for each in remarks if each.devices] == [19]
    warnings = capfd.readouterr().err
    assert "loops.c:20: warning: #pragma pglc takes `off` or `reorder`" in warnings
    assert "loops.c:21: warning: #pragma pglc must come just before" in warnings
    assert "unknown pragma" not in compile_("-c", source, *FLAGS, "-Wall", "-Werror", "-o", tmp_path / "o")


SUMS = r"""
#include <stdio.h>
enum { N = 1 << 20 };
static float a[N], b[N];
int main(int argc, char **argv) {
    float loose = 0, strict = 0, exact = 0;
    for (int i = 0; i < N; i++) a[i] = 1.0f / (i + argc), b[i] = (i + argc) % 7;
#pragma pglc reorder
    for (int i = 0; i < N; i++) loose += a[i] * argc;
    for (int i = 0; i < N; i++) strict += a[i] * 3;
#pragma pglc reorder
    for (int i = 0; i < N; i++) exact += b[i] * argc;
    printf("%a %a %a", loose, strict, exact);
}
"""


def test_reorder_changes_only_its_own_sums_and_always_in_the_same_way(tmp_path):
    pair = build_pair(tmp_path, SUMS, FLAGS)
    (output,) = {run_program(pair.transformed, threads=each, stats=None).stdout for each in (1, 2, 5)}
    ours, plain = (
        [float.fromhex(each) for each in text.split()] for text in (output, pair.expected().stdout)
    )
    true_sum = sum(1 / (i + 1) for i in range(1 << 20))
    assert abs(ours[0] - true_sum) < abs(plain[0] - true_sum)
    assert ours[1:] == plain[1:]


def test_off_stops_a_coarse_loop(tmp_path):
    loop = "for (int i = 0; i < n; i++) { int k = i; for (int j = 0; j < n; j++) k = next[k]; out[i] = k; }"
    function = "void {}(int n, int *out, const int *next) {{\n{}\n{}\n}}\n".format
    (source := tmp_path / "a.c").write_text(
        function("on", "", loop) + function("off", "#pragma pglc off", loop)
    )
    remarks = pglc.explain(source, flags=FLAGS)
    assert remarks[0].is_coarse
    assert {each.location.function for each in remarks if each.devices} == {"on"}
