"""Regions inside and beside the user's own parallel loops."""

from pathlib import Path

import pytest

from pglc.driver.explanation import explain
from pglc.toolchain.clang import SYSTEM_RESOURCES, source_to_llvm
from tests.driver.tools import PGLC, needs, run
from tests.support import build_pair, run_program

PROGRAM = """\
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
enum { N = 200 };
static double a[N * N], b[N * N], c[N * N];
void product(int n, double *a, double *b, double *c) {
#pragma omp parallel for schedule(dynamic, 50)
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}
__attribute__((noinline)) void fill(int n, double *to, int step) {
    for (int i = 0; i < n; i++) to[i] = 1.0 / (i % step + 3);
}
int main(int argc, char **argv) {
    fill(N * N + 1 - argc, a, 7);
    setenv("OMP_NUM_THREADS", "3", 1); /* which OpenMP has yet to read */
    fill(N * N + 1 - argc, b, 11);
    product(N + 1 - argc, a, b, c);
    printf("%d %a %a\\n", omp_get_max_threads(), c[1], c[N * N - 1]);
}
"""


@pytest.mark.skipif(not (SYSTEM_RESOURCES / "include" / "omp.h").exists(), reason="needs libomp-22-dev")
def test_a_parallel_loop_gets_simd_and_tiles_but_no_more_threads(project):
    pair = build_pair(project, PROGRAM, ["-fopenmp", "-march=native", "--target=cpu", "-Rpass=pglc"])
    (remark,) = (line for line in pair.diagnostics.splitlines() if "program.c:7:" in line)
    assert "SIMD lanes" in remark and "tiles" in remark
    stats = pair.check(device="cpu", threads=4).stats
    assert {each.line: each.threads for each in stats if each.device == "cpu"} == {7: 1, 14: 4}


@needs("gcc")
def test_a_region_called_from_a_team_of_gccs_stays_on_its_thread():
    text = (
        Path("main.c")
        .read_text()
        .replace("    blend(N", "#pragma omp parallel num_threads(2)\n#pragma omp single\nblend(N")
    )
    Path("main.c").write_text(text)
    run("gcc", "-fopenmp", "-c", "main.c")
    run(PGLC, "--target=cpu", "-march=native", "main.o", "kernel.c", "-lgomp")
    result = run_program(Path("a.out").absolute(), device="cpu", threads=4)
    assert [(each.device, each.threads) for each in result.stats] == [("cpu", 1)]


def test_a_pragma_is_no_proof():
    Path("chain.c").write_text(
        "void chain(int n, double *a) {\n#pragma omp parallel for simd\n"
        "for (int i = 1; i < n; i++) a[i] = a[i - 1] / 3 + 1;\n}"
    )
    for flags in ([], ["-fopenmp-simd"]):
        assert [each.devices for each in explain("chain.c", flags=["--target=cpu", *flags])] == [()]


def test_a_pragma_makes_a_loop_worth_a_look():
    """Nothing else suggests that this loop, which has no floating point and may stop, is hot."""
    text = """
    void lengths(int n, int **out, const unsigned long *start) {
    #ifdef _OPENMP
    PRAGMA \\
        schedule(dynamic)
    #endif
        for (int i = 0; i < n; i++) {
            int steps = 0;
            for (unsigned long x = start[i]; x > 1; steps++) x = x & 1 ? 3 * x + 1 : x / 2;
            if (steps > 900) return;
            *out[i] = steps;
        }
    }"""
    text += f"int large(int x) {{ {'x = x * 3 + 1;' * 300} return x; }}"  # a small file's search gets a look
    for pragma, devices in (("#pragma omp parallel for", ("cpu",)), ("#pragma unknown", ())):
        Path("lengths.c").write_text(text.replace("PRAGMA", pragma))
        assert explain("lengths.c", flags=["--target=cpu"])[0].devices == devices


@pytest.mark.skipif(not (SYSTEM_RESOURCES / "include" / "omp.h").exists(), reason="needs libomp-22-dev")
def test_a_sequential_build_finds_the_header(tmp_path):
    (tmp_path / "clock.c").write_text("#include <omp.h>\ndouble now(void) { return omp_get_wtime(); }\n")
    assert "omp_get_wtime" in source_to_llvm(tmp_path / "clock.c")
