"""Unrolling, lanes and tiles: chosen by hand, or ranked by either model."""

import random
from dataclasses import replace

import pytest

from benchmarks.cgra import KERNELS, random_architecture
from pglc.backends.cgra.cost import MappedFunction
from pglc.backends.cgra.planning.loop import strategy_for
from pglc.costmodels.cgra.description import read_architecture
from pglc.driver.kernel_cost import estimate_kernel
from pglc.driver.request import parse
from pglc.driver.token_cost import MappingChoice
from pglc.errors import PglcError
from pglc.frontend.kernel_source import loops_of
from tests.support import pglc, run_program

PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline))
KERNEL void matvec(int first, int rows, int n, float *a, float *x, float *y) {
    for (int i = first; i < rows; i++) {
        float s = 0;
        for (int j = 0; j < n; j++) s += a[i * n + j] * x[j];
        if (s > 1) y[i] += s;
    }
}
KERNEL void smooth(int n, float *a, float *y) { for (int i = 1; i < n - 1; i++) y[i] = a[i - 1] + a[i + 1]; }
KERNEL void echo(int n, float *y) { for (int i = 1; i < n; i++) y[i] += 0.5f * y[i - 1]; }
static float a[4096], x[64], y[4096];
int main(void) {
    for (int i = 0; i < 4096; i++) a[i] = rand() % 99 / 50.f, x[i % 64] = rand() % 7 / 3.f;
    for (volatile int n = -3; n < 44; n++) {
        matvec(n % 3 + 2, n, n / 2, a, x, y), smooth(n * n, a, y + 64), echo(n, y);
        for (volatile int i = 0; i < 2000; i += 1 + i / 70) printf("%a ", y[i]);
    }
}
"""


def test_a_program_whose_choices_were_ranked_gives_the_same_results(written, tmp_path):
    source, array = (
        written(PROGRAM),
        written(
            "cgra 1 grid { [lsu fpu fpu lsu] [lsu fpu fpu lsu] [lsu alu fpu lsu] } scratchpad { kib = 4096 }",
            "a",
        ),
    )
    pglc(source, "-fno-pglc", "-o", tmp_path / "plain")
    flags = ["--target=cgra", "--cgra", array, "--cgra-model=token", "-Rpass=pglc"]
    remarks = pglc(source, *flags, "-o", tmp_path / "ranked")
    ranked = run_program(tmp_path / "ranked")
    assert "unrolled by" in remarks and "tiles of" in remarks
    assert ranked.stdout == run_program(tmp_path / "plain").stdout
    assert {"matvec", "smooth", "echo"} <= ranked.functions_on("cgra")


@pytest.mark.parametrize("model", ["analytic", "token"])
def test_ranking_hides_the_latency_of_a_sum(model):
    loops, array = loops_of(KERNELS, "matmul", []), read_architecture("large")
    plain, ranked = (MappedFunction(loops, strategy_for(array, model=each)) for each in (None, model))
    assert ranked.cost({"n": 512}).cycles.value < 0.7 * plain.cost({"n": 512}).cycles.value


def test_the_model_and_the_simulator_agree_under_any_choice():
    rng = random.Random(3)
    for name in ("matvec", "saxpy", "jacobi"):
        loops = loops_of(KERNELS, name, [])
        for _ in range(3):
            choice = MappingChoice(unroll=rng.choice([2, 3]), lane_loop=rng.randint(0, 2), tile_kib=1)
            function = MappedFunction(loops, replace(strategy_for(random_architecture(rng)), choice=choice))
            values = {"n": rng.randint(20, 90)}
            simulated = function.cost(values, "simulate").cycles.value
            assert function.cost(values).cycles.value == pytest.approx(simulated, rel=0.01)


def test_a_choice_is_taken_only_where_it_is_legal():
    choice = MappingChoice(unroll=2, lane_loop=0, tile_kib=4)
    free, chained = (estimate_kernel(KERNELS, f, {"n": 999}, mapping=choice) for f in ("saxpy", "low_pass"))
    assert "1 lane, unrolled by 2, tiles of 4 KiB" in free.cycles.notes[0]
    assert "unrolled" not in chained.cycles.notes[0]


def test_bad_choices_are_refused():
    with pytest.raises(PglcError, match="unroll must be a whole number from 1 to 16"):
        MappingChoice(unroll=0)
    with pytest.raises(PglcError, match="analytic or token"):
        parse(["--cgra-model=oracle", "k.c"])
