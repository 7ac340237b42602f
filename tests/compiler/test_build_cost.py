"""Build time is spent only where run time can be saved."""

from functools import partial

import pytest

from pglc.driver.targets import targets_for
from pglc.ir.machine import Isa
from pglc.pipeline.analysis import analyse
from pglc.pipeline.options import Options
from pglc.toolchain.clang import source_to_llvm

KERNELS = """
void stream(long n, float *restrict y, const float *restrict x) {
    for (long i = 0; i < n; i++) y[i] += 2 * x[i];
}
void product(int n, float c[restrict n][n], float a[n][n], float b[n][n]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}
double table[1 << 22];
int main(void) {
    for (int i = 0; i < 1 << 22; i++) table[i] = i / 7.0;
}
"""


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    source = tmp_path_factory.mktemp("kernels") / "kernels.c"
    source.write_text(KERNELS)

    def for_target(target):
        options = Options(target, strict=True, mapper="none")
        regions = analyse(source_to_llvm(source), options, partial(targets_for, options)).regions
        return {
            (each.region.location.function, by.device.name): plan
            for each in regions
            for by, plan in each.plans.items()
        }

    return {target: for_target(target) for target in ("hetero", "gpu")}


def test_a_gpu_version_that_cannot_win_is_made_only_on_request(plans):
    assert plans["gpu"].keys() - plans["hetero"].keys() == {("stream", "gpu"), ("main", "gpu")}
    assert ("product", "gpu") in plans["hetero"]


def test_an_instruction_set_gets_a_version_only_where_it_gains(plans):
    def sets(function):
        return [each.machine.isa for each in plans["hetero"][function, "cpu"].compiled.schedule.versions]

    assert sets("main") == [Isa.PLAIN]
    assert sets("stream") == [Isa.PLAIN, Isa.AVX2]
    assert sets("product") == list(Isa)
