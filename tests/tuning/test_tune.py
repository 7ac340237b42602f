"""--tune. Wherever a test needs a winner, the times are injected."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from pglc import explain
from pglc.errors import PglcError
from pglc.tuning import records, search, timing
from pglc.tuning.timing import Timing
from tests.support import build_pair

NATIVE = "-march=native"
PRODUCT = """
void product(int n, const double *a, const double *b, double *c)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}
"""
PROGRAM = (
    PRODUCT.replace("void", "__attribute__((noinline)) static void")
    + """
#include <stdio.h>
int size = 67;
double a[67 * 67], b[67 * 67], c[67 * 67];
int main(void)
{
    FILE *trace = fopen(TRACE, "w");
    for (int i = 0; i < 67 * 67; i++)
        a[i] = 1.0 / (i + 1), b[i] = 0.1 * fputc('.', trace) - i;
    product(size, a, b, c);
    for (int i = 0; i < 67 * 67; i++)
        printf("%a\\n", c[i]);
}
"""
)


@pytest.fixture(autouse=True)
def few_rivals(monkeypatch):
    monkeypatch.setattr(search, "MOST_RIVALS", 2)


@pytest.fixture
def remark(tmp_path, monkeypatch):
    monkeypatch.setenv("PGLC_CACHE_DIR", str(tmp_path / "a cache"))

    def first_remark(source, *flags):
        (tmp_path / "kernel.c").write_text(source)
        return explain(tmp_path / "kernel.c", flags=[NATIVE, "--target=cpu", *flags])[0].reason

    return first_remark


@pytest.fixture
def races(monkeypatch):
    """Nothing is compiled or run. Version number n takes `races.seconds[n]`."""

    class Races:
        count = 0
        seconds = (4.0, 3.0, 2.0)
        checksums = (7, 7, 7)

    def timings(codes, *_):
        Races.count += 1
        return [Timing((Races.seconds[at],), Races.checksums[at]) for at in range(len(codes))]

    monkeypatch.setattr(search, "object_code", lambda *_: b"")
    monkeypatch.setattr(search, "timings", timings)
    return Races


def test_the_fastest_wins_and_is_remembered(remark, races):
    plain, tuned = remark(PRODUCT), remark(PRODUCT, "--tune")
    notes, _, verdict = tuned.partition(", tuned at n=600: ")
    assert verdict == "the best of 3 schedules, 2.00x as fast as the model's choice"
    assert "tuned" not in plain and notes != plain
    assert remark("int unrelated;\n" + PRODUCT, "--tune") == tuned and races.count == 1
    remark(PRODUCT, "--tune", "-fno-pglc-cache")
    remark(PRODUCT.replace("double", "float"), "--tune")
    assert races.count == 3


def test_another_cpu_is_timed_anew(remark, races, monkeypatch):
    remark(PRODUCT, "--tune")
    monkeypatch.setattr(search.binding, "get_host_cpu_name", lambda: "another")
    remark(PRODUCT, "--tune")
    assert races.count == 2


def test_a_gain_within_the_noise_changes_nothing(remark, races):
    races.seconds = (1.0, 0.99, 1.5)
    assert (
        remark(PRODUCT, "--tune")
        == f"{remark(PRODUCT)}, tuned at n=600: none of 3 schedules beat the model's choice"
    )


def test_schedules_that_disagree_leave_the_loop_as_it_was(remark, races):
    races.checksums = (7, 7, 8)
    assert remark(PRODUCT, "--tune") == "two of its schedules gave different results on seeded data"


def test_a_record_that_cannot_be_used_is_replaced(remark, races, tmp_path):
    tuned = remark(PRODUCT, "--tune")
    (path,) = (tmp_path / "a cache" / "tuning").iterdir()
    sound = json.loads(path.read_text())
    changes = ({"version": 2}, {"winner": ["gone"]}, {"winner_seconds": 0})
    for count, text in enumerate(["{", "[]", *(json.dumps(sound | each) for each in changes)], 2):
        path.write_text(text)
        assert remark(PRODUCT, "--tune") == tuned and races.count == count


def test_a_record_of_version_1_loads():
    record = records.load(Path(__file__).with_name("record-v1.json"))
    assert record == records.Record(
        ("order=i,j lanes=16 rows=8 width=16 depth=0 packed=True",), 8, 0.05, 0.04
    )


def test_records_of_version_1_are_found_under_their_keys(races, tmp_path, monkeypatch):
    """A key holds the region's text and the names of its plans, so a change to either would lose them."""
    stored = shutil.copytree(Path(__file__).with_name("records-v1"), tmp_path / "tuning")
    monkeypatch.setenv("PGLC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(search.binding, "get_host_cpu_name", lambda: "a cpu")
    remarks = explain(stored / "kernels.c", flags=["-march=x86-64-v2", "--target=cpu", "--tune"])
    assert sum("tuned at" in each.reason for each in remarks) == len(list(stored.glob("*.json"))) > 1
    assert races.count == 0


def loop(parameters, body):
    return f"void f(int n, {parameters}) {{ for (int i = 0; i < n; i++) {{ {body} }} }}"


ARRAYS = "const int *at, const float *restrict x, float *restrict y"


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        (loop(ARRAYS, "y[i] = x[at[i]] / 3;"), [], "its addresses depend on data"),
        (
            loop(ARRAYS, "int j = i; if (at[i]) j = 2 * i; y[i] = x[j] / 3;"),
            [],
            "its addresses depend on data",
        ),
        (loop(ARRAYS, "for (int k = at[i]; k < at[i + 1]; k++) y[i] += x[k];"), [], "trip counts depend"),
        (loop(ARRAYS, "float v = x[i]; while (v > 1) v /= 3; y[i] = v;"), [], "trip counts depend"),
        (loop(f"int step, {ARRAYS}", "if (i * step < n) y[i] = x[i] / 3;"), [], "run depends on step"),
        (loop(ARRAYS, "y[i] = x[i * 1000L] / 3;"), [], "more than 1 GiB"),
        (loop("const int *restrict a, int *restrict b", "b[i] = 1000 / (a[i] >> 7);"), [], "on seeded data"),
        (loop(ARRAYS, "*y += x[i] / (i + 1);"), ["-ffast-math"], "could round its sums otherwise"),
    ],
)
def test_a_region_that_cannot_be_timed_keeps_the_models_choice(remark, source, flags, cause):
    notes, _, verdict = remark(source, *flags, "--tune").partition(", not tuned, since ")
    assert notes == remark(source, *flags) and cause in verdict


def test_the_time_limit_holds(remark, monkeypatch):
    monkeypatch.setattr(search, "MOST_RIVALS", 1)
    monkeypatch.setattr(search, "timings", lambda *given: timing.timings(*given, limit_seconds=0.2))
    endless = loop("double *restrict y", "for (long k = 0; k < 1L << 36; k++) y[i] = y[i] / (k + 1) + 1;")
    assert "one run takes more than the limit of 0.2 seconds" in remark(endless, "--tune")


def test_code_for_another_cpu_is_not_run(remark, monkeypatch):
    monkeypatch.setattr(timing.binding, "get_host_cpu_features", lambda: {"sse2": False})
    assert remark(PRODUCT, "--tune").endswith("not tuned, since it is compiled for another CPU")


ROWS = """
struct cell { float weight; int count; };
struct grid { int rows, columns; struct cell **cells; double **out; };
void weigh(const struct grid *g)
{
    for (int i = 1; i < g->rows; i++)
        for (int j = -3; j < g->columns; j++)
            g->out[i][j] += g->cells[i - 1][j].weight / g->cells[i][j + 1].count;
}
"""
TWO_LOOPS = """
void both(int n, const double *restrict a, double *restrict row_sums, double *restrict column_sums)
{
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++)
            row_sums[i] += a[i * n + j];
        for (int j = 0; j < n; j++)
            column_sums[j] += a[i * n + j] / row_sums[i];
    }
}
"""
TOTAL = "long f(int n, const int *x) { long s = 0; for (int i = 0; i < n; i++) s += x[i] / 7; return s; }"


OPTIONAL = """
void blend(int n, const float *a, const float *b, float *c)
{
    for (int i = 0; i < n; i++)
        c[i] = a[i] / 3 + (b ? b[i] : 0) / 7;
}
"""
WITH_EXP = OPTIONAL.replace("a[i] / 3", "__builtin_expf(a[i])")


@pytest.mark.parametrize(
    "source", [ROWS, TOTAL, OPTIONAL, WITH_EXP], ids=["row pointers", "result", "optional array", "math"]
)
def test_rivals_run_on_seeded_data_and_agree(remark, monkeypatch, source):
    seen = []

    def timings(*given):
        seen.extend(timing.timings(*given))
        return [replace(each, runs_seconds=(1.0,)) for each in seen]

    monkeypatch.setattr(search, "timings", timings)
    assert "none of 3 schedules" in remark(source, "--tune")
    assert len({each.checksum for each in seen}) == 1 and seen[0].checksum


def test_the_checksum_tells_results_apart(remark, monkeypatch):
    seen = []
    monkeypatch.setattr(search, "MOST_RIVALS", 1)
    monkeypatch.setattr(search, "timings", lambda *given: seen.append(timing.timings(*given)) or seen[-1])
    for source in (TOTAL, TOTAL.replace("7", "9")):
        remark(source, "--tune")
    assert seen[0][0].checksum != seen[1][0].checksum


def test_each_loop_of_a_region_has_its_own_winner(remark, races, tmp_path):
    races.seconds, races.checksums = (4.0, 3.0, 2.0, *[3.5] * 9), (7,) * 12
    assert "2.00x" in remark(TWO_LOOPS, "--tune") and races.count == 2
    (path,) = (tmp_path / "a cache" / "tuning").iterdir()
    assert len(records.load(path).winner) > 1


def test_an_unknown_method_is_an_error(remark):
    with pytest.raises(PglcError, match="--tune takes time or blocks, not 'fast'"):
        remark(PRODUCT, "--tune=fast")


@pytest.mark.parametrize(
    ("flags", "verdict"),
    [(["--tune"], "tuned at "), (["--tune=blocks", NATIVE], "lanes and rows ranked by the block model")],
)
def test_a_tuned_program_gives_the_same_bits_and_is_not_run_to_tune_it(tmp_path, flags, verdict):
    trace = tmp_path / "trace"
    pair = build_pair(tmp_path, PROGRAM, [*flags, "-Rpass=pglc", f'-DTRACE="{trace}"'])
    assert verdict in pair.diagnostics and not trace.exists()
    assert "product" in pair.check(device="cpu", threads=3).functions_on("cpu")
