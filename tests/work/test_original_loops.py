"""A dispatch hides nothing from the optimiser of the original loops, and tells it nothing false."""

import platform
import re

import pytest

from tests.support import build_pair, pglc

SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline)) double
struct mesh { int *zone; double *mass; };
enum { N = 5000 };

KERNEL fresh(int n, struct mesh *m) {
    double *t = malloc(n * sizeof *t);
    for (int i = 0; i < n; i++) t[i] = m->mass[m->zone[i]] / (i + 1);
    double found = t[m->zone[7]];
    free(t);
    return found;
}
KERNEL restricted(int n, struct mesh *m, double *restrict t) {
    t[3] = 5;
    for (int i = 0; i < n; i++) t[i] += m->mass[m->zone[i]] / (i + 1);
    return t[3];
}
KERNEL local(int n, struct mesh *m) {
    double t[N];
    t[3] = 5;
    for (int i = 4; i < n; i++) t[i] = m->mass[m->zone[i]] / (i + 1);
    return t[3] + t[9];
}
KERNEL walked(int n) {
    double *t = calloc(n + 1, sizeof *t), *p = t;
    for (int i = 0; i < n; i++) *p++ = 1.0 / (i + 1);
    t[n] = 2;
    *p = 3;
    return t[n];
}
KERNEL pointed(int n, double **to) {
    double *t = malloc(n * sizeof *t);
    for (int i = 0; i < n; i++) *(to[i] = t + i) = 1.0 / (i + 1);
    t[9] = 2;
    *to[9] = 3;
    return t[9];
}
static double steps(double x) { while (x < 1e30) x = x * 1.5 + x / (x + 1) / (x + 2); return x; }
KERNEL coarse(int n, struct mesh *m) {
    double *t = calloc(n, sizeof *t);
    t[9] = 1;
    for (int i = 0; i < n; i++) if ((t[i] += steps(m->mass[m->zone[i]])) < 0) puts("negative");
    return t[9];
}
int main(void) {
    static int zone[N];
    static double mass[N], t[N], *to[N];
    for (volatile int i = 0; i < N; i++) zone[i] = i * 7 % N, mass[i] = i + 0.5;
    struct mesh m = { zone, mass };
    volatile int n = N;
    printf("%a %a %a ", fresh(n, &m), restricted(n, &m, t), local(n, &m));
    for (volatile int i = 0; i < 2; i++) printf("%a %a %a\n", walked(n), pointed(n, to), coarse(n, &m));
}
"""


def test_objects_that_are_lent_to_a_region_are_seen_to_change(tmp_path):
    run = build_pair(tmp_path, SOURCE, ["--target=cpu", "-march=native"]).check(device="cpu", threads=2)
    assert run.functions_on("cpu") >= {"fresh", "restricted", "local", "walked", "coarse"}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86 assembly")
def test_loops_that_clang_vectorises_stay_vectorised(tmp_path):
    (source := tmp_path / "program.c").write_text(SOURCE)

    def vectorised(flag):
        pglc(flag, "-march=skylake-avx512", "-S", source, "-o", tmp_path / "program.s")
        functions = re.findall(r"(?ms)^(\w+):.*?$(.*?)\.cfi_endproc", (tmp_path / "program.s").read_text())
        return {name for name, code in functions if "vdivpd" in code}

    assert vectorised("--target=cpu") >= vectorised("-fno-pglc") >= {"fresh", "restricted"}
