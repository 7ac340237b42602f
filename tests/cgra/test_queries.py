"""A query costs what the compiled program would run."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from pglc.backends.cgra.configuration import Configuration
from pglc.backends.cgra.cost import MappedFunction
from pglc.cli.cost.kernel import command
from pglc.costmodels.cgra.description import read_architecture
from pglc.driver.kernel_cost import estimate_kernel
from pglc.errors import PglcError
from pglc.frontend.kernel_source import loops_of
from tests.support import pglc, run_program

SOURCE = """
#define KERNEL __attribute__((noinline))
#define EACH(i, n) for (int i = 0; i < (n); i++)
#define MAX(a, b) ((a) > (b) ? (a) : (b))
KERNEL void align(char *a, char *b, int *score)
{
    for (int i = 1; i < 33; i++)
        for (int j = 1; j < 33; j++) {
            int up = score[(i - 1) * 33 + j] - 1, left = score[i * 33 + j - 1] - 1;
            score[i * 33 + j] = MAX(score[(i - 1) * 33 + j - 1] + (a[j] == b[i] ? 1 : -1), MAX(up, left));
        }
}
KERNEL void stencil(int *from, int *to)
{
    EACH(r, 14) EACH(c, 62) to[r * 64 + c] = from[r * 64 + c] + from[(r + 2) * 64 + c + 2];
}
KERNEL void passes(int *keys, int *places, int *to)
{
    EACH(pass, 9) {
        EACH(i, 40) places[i] = 0;
        if (pass & 1) EACH(i, 100) to[places[keys[i] & 7]++] = i;
        else EACH(i, 100) keys[places[to[i] & 7]++] = i;
    }
}
KERNEL void steps(int n, int *start, int *count)
{
    EACH(i, n) { int c = 0; for (int x = start[i]; x > 0; x >>= 1) c++; count[i] = c; }
}
KERNEL void rows(int n, int m, int *a) { EACH(i, n) EACH(j, m) a[i * n + j] += 1; }
KERNEL void doubles(int n, double *a) { EACH(i, n) a[i] += 1; }
struct { int from[16 * 64], to[16 * 64], score[33 * 33], places[40]; char a[33], b[33]; } d;
int main(void)
{
    for (volatile int i = 0; i < 80; i++) d.from[i] = 1000;
    align(d.a, d.b, d.score), stencil(d.from, d.to), steps(80, d.from, d.to), passes(d.from, d.places, d.to);
}
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("queries") / "k.c"
    path.write_text(SOURCE)
    return path


@pytest.fixture(scope="module")
def cycles(source):
    """Of each function in a run of the compiled program."""
    pglc(source, "--target=cgra", "-o", source.with_name("k"))
    run_program(source.with_name("k"))
    totals = {}
    for row in map(json.loads, source.with_name("k.stats").read_text().splitlines()):
        totals[row["function"]] = totals.get(row["function"], 0) + row.get("cycles", 0)
    return totals


def on_array(cost):
    return cost.cycles.value - cost.cycles.breakdown.get("host", 0)


def test_a_query_maps_to_the_words_of_a_build(source):
    pglc(source, "-O2", "--emit=cgra", "-o", source.with_name("words.json"))
    built = json.loads(source.with_name("words.json").read_text())["kernels"]
    for name in ("align", "passes", "steps"):
        mappings = MappedFunction(loops_of(source, name, ["-O2"]), read_architecture("vector")).mappings
        words = sorted(each["words"] for each in built if each["function"] == name)
        assert words and sorted(Configuration(each).words() for each in mappings) == words


@pytest.mark.parametrize("function", ["align", "stencil", "passes"])
def test_it_counts_the_cycles_of_a_run(source, cycles, function):
    """The stencil's arrays are neighbours, and no guard could keep those of the passes apart."""
    assert on_array(estimate_kernel(source, function)) == pytest.approx(cycles[function], rel=0.001)


def test_counts_that_are_data_come_from_inputs_or_a_profile(source, cycles, tmp_path):
    with pytest.raises(PglcError, match="--input, --profile-use"):
        estimate_kernel(source, "steps", {"n": 80}, model="simulate")
    (tmp_path / "my start.CSV").write_text("\ufeff" + "1000; 1e3\r\n\r\n" * 40)
    arguments = [str(source), "--function=steps", "--device=cgra", "--model=simulate", "--set=n=80", "--json"]
    result = CliRunner().invoke(command, [*arguments, f"--input=start={tmp_path / 'my start.CSV'}"])
    assert json.loads(result.stdout)["cycles"] == cycles["steps"]
    pglc(source, f"--profile-save={tmp_path / 'profile'}", "--target=cpu", "-o", tmp_path / "k")
    cost = estimate_kernel(source, "steps", {"n": 80}, profile=tmp_path / "profile")
    assert cost.cycles.value == cycles["steps"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"start": np.arange(70)}, "outside the 280 bytes that were given for start"),
        ({"start": [0.5]}, "takes integers of 32 bits"),
        ({"begin": [1]}, "has nothing called begin"),
        ({"n": [1]}, "give n with --set"),
    ],
)
def test_bad_inputs_are_named(source, inputs, message):
    with pytest.raises(PglcError, match=message):
        estimate_kernel(source, "steps", {"n": 80}, model="simulate", inputs=inputs)


@pytest.mark.parametrize("model", ["analytic", "simulate", "token"])
def test_the_host_never_passes_for_the_array(source, model):
    with pytest.raises(PglcError, match=r"(?s)no loop runs on the CGRA.*double precision"):
        estimate_kernel(source, "doubles", {"n": 37}, model=model)
    with pytest.raises(PglcError, match=r"(?s)no loop runs on the CGRA.*stay within their rows"):
        estimate_kernel(source, "rows", {"n": 10, "m": 20}, model=model)
    assert estimate_kernel(source, "rows", {"n": 20, "m": 10}, model=model).energy.value > 0
