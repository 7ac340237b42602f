"""What a program would lose time to: a needless call of the runtime, a stall, or a gain that is not there."""

import platform
from functools import partial

import pytest

from pglc.driver.targets import targets_for
from pglc.ir.build import TRUE
from pglc.pipeline.analysis import analyse
from pglc.pipeline.options import Options
from pglc.toolchain.clang import source_to_llvm
from tests.driver.tools import PGLC, run

LOADED_SIZES = """
extern int rows, columns;
struct grid { int nx, ny; };
void by_globals(double *restrict a, double *restrict b, double *restrict c) {
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            for (int k = 0; k < columns; k++) c[i * columns + j] += a[i * columns + k] * b[k * columns + j];
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) a[i * columns + j] = c[i * columns + j] / 3;
}
void by_members(struct grid *g, double *restrict a, double *restrict b) {
    for (int i = 0; i < g->nx; i++)
        for (int j = 0; j < g->ny; j++) a[i * g->ny + j] += b[j] / 3;
}
"""


def test_the_host_itself_loads_the_sizes_that_decide_on_a_region(tmp_path):
    (tmp_path / "file.c").write_text(LOADED_SIZES)
    options = Options(strict=True, mapper="none")
    regions = analyse(source_to_llvm(tmp_path / "file.c"), options, partial(targets_for, options)).regions
    schedules = [each.main.compiled.schedule for each in regions]
    assert {bool(each.versions) for each in schedules} == {True, False}  # the second is the pair on a GPU
    for each in schedules:
        assert each.gate.is_large is not TRUE
        assert each.gate.is_large.variables == each.cycles.variables
        assert bool(each.gate.cycles) == bool(each.versions)


SHORT_ROWS = """
void blend(int n, double mix[SIZE][SIZE], const double *level) {
    double damp[SIZE];
    for (int i = 0; i < n; i++) damp[i] = 1 / (1 + level[i]);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) mix[i][j] = 0.5 * mix[i][j] + level[i] * damp[j];
}
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names an x86 CPU")
@pytest.mark.parametrize("size", [10, 12, 15])
def test_a_version_for_a_small_size_has_no_masked_store_or_scatter(size, tmp_path):
    (tmp_path / "file.c").write_text(SHORT_ROWS)
    flags = ["-march=znver5", f"-DSIZE={size}", "-Rpass=pglc", "-S", "-emit-llvm", "-o", "-"]
    done = run(PGLC, tmp_path / "file.c", *flags)
    assert done.stderr.count(f"its size is {size}") == 2
    assert "llvm.masked." not in done.stdout


SWEEP = """
void relax(int n, double p[n][n], int colour) {
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            if ((i + j) % 2 == colour) p[i][j] = (p[i - 1][j] + p[i + 1][j] + p[i][j - 1] + p[i][j + 1]) / 3;
}
void black(int n, double p[n][n]) { relax(n, p, 1); }
"""


def test_a_checkerboard_is_not_modelled_to_wait_for_the_other_colour(tmp_path):
    """The runtime would trust so large a gain, and put off timing the original."""
    (tmp_path / "file.c").write_text("static " + SWEEP.strip())
    options = Options("cpu", strict=True)
    llvm = source_to_llvm(tmp_path / "file.c")
    (region,) = analyse(llvm, options, partial(targets_for, options)).regions
    assert region.main.compiled.schedule.serial_speedup < 3
