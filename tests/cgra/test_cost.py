import json
import random
import statistics

import pytest
from click.testing import CliRunner

from benchmarks.cgra import KERNELS, functions_in, model_errors, random_architecture
from pglc.backends.cgra.cost import MappedFunction
from pglc.cli.cost.kernel import command
from pglc.costmodels.cgra.description import parse_architecture, read_architecture
from pglc.driver.kernel_cost import estimate_kernel
from pglc.errors import PglcError
from tests.support import pglc, run_program

GRID = "cgra 1 lanes = 8 grid { [lsu fpu lsu] [lsu fpu alu] } "


def cost(*arguments):
    result = CliRunner().invoke(
        command, [str(KERNELS), "--json", *map(str, arguments)], catch_exceptions=False
    )
    return json.loads(result.stdout)


def test_the_model_agrees_with_the_simulator_on_random_arrays(loops):
    rng = random.Random(11)
    kernels = {name: loops(name) for name in functions_in(KERNELS)}
    errors, memory_bound, *_ = zip(
        *model_errors(kernels, [random_architecture(rng) for _ in range(2)], rng), strict=True
    )
    assert len(errors) > 200 and 0 < sum(memory_bound) < len(errors)
    assert statistics.mean(errors) <= 0.009 and max(errors) <= 0.05


@pytest.mark.parametrize("model", ["analytic", "simulate"])
def test_bank_conflicts_and_bandwidth_cost_what_they_must(loops, model):
    def cycles(settings):
        return (
            MappedFunction(loops("multiply"), parse_architecture(GRID + settings))
            .cost({"n": 80_000}, model)
            .cycles
        )

    fast = "dma { bytes_per_cycle = 512 } "
    assert cycles(fast).breakdown["steady"] == 10_000 and cycles(fast).breakdown["stalls"] == 0
    # Eight lanes on four banks take one more cycle, at each of three accesses.
    assert cycles(fast + "scratchpad { banks = 4 }").breakdown["stalls"] == 10_000 * 3
    slow = cycles("dma { bytes_per_cycle = 1 }")
    assert slow.bottleneck == "transfers" and slow.value == pytest.approx(80_000 * 12, rel=0.01)


def test_interleaved_accesses_fetch_each_byte_once(loops):
    array = parse_architecture(GRID + "dma { bytes_per_cycle = 1 }")
    cycles = MappedFunction(loops("complex_product"), array).cost({"n": 80_000}).cycles
    assert cycles.value == pytest.approx(80_000 * 3 * 8, rel=0.01)


def test_the_command_counts_the_cycles_that_a_program_does(tmp_path):
    (tmp_path / "p.c").write_text("""
        int n = 50;
        float a[64][64], c[64];
        static __attribute__((noinline)) void k(int steps) {
            for (int t = 0; t < steps; t++)
                for (int i = 0; i < n; i++)
                    for (int j = 0; j <= i; j++) c[i] += a[i][j];
        }
        int main(int argc, char **argv) { k(argc + 2); return c[1]; }
    """)
    pglc(tmp_path / "p.c", "--target=cgra", "-o", tmp_path / "p")
    run_program(tmp_path / "p")
    measured = json.loads((tmp_path / "p.stats").read_text())["cycles"]
    for model in ("analytic", "simulate"):
        assert (
            estimate_kernel(tmp_path / "p.c", "k", {"steps": 3, "n": 50}, model=model).cycles.value
            == measured
        )


def test_the_json_and_the_picture(tmp_path):
    picture = tmp_path / "array.svg"
    record = cost("--function", "matmul", "--device", "cgra", "--set", "n=64", "--picture", picture)
    assert (record["ii"], record["min_ii"], record["breakdown"]["steady"]) == (2, 2, 2 * 64**3 / 8)
    assert record["seconds"] == pytest.approx(
        record["cycles"] / (read_architecture("vector").clock_mhz * 1e6)
    )
    assert record["energy_joules"] > 64**3 * 4.6e-12 and record["area_mm2"] > 0
    assert all(text in picture.read_text() for text in ("cycle 1", "fmul", "transfers"))


def test_the_cpu_cost_grows_with_the_work():
    small, large = (cost("--function", "matmul", "--set", f"n={n}") for n in (200, 400))
    assert 5 < large["cycles"] / small["cycles"] < 12 and "ii" not in large


@pytest.mark.parametrize(
    ("function", "values", "options", "message"),
    [
        ("nothing", {}, {}, "does not define nothing"),
        ("dot", {}, {}, "--set n=VALUE"),
        ("dot", {"m": 1}, {}, "has nothing called m"),
        ("dot", {"n": 1 << 40}, {}, "does not fit"),
        ("fill", {}, {}, "calls `rand"),
        ("dot", {"n": 9}, {"model": "oracle"}, "not available"),
        ("matmul", {"n": 50_000}, {"model": "simulate"}, "use --model analytic"),
    ],
)
def test_bad_questions_get_a_clear_error(function, values, options, message):
    with pytest.raises(PglcError, match=message):
        estimate_kernel(KERNELS, function, values, **options)
