import json
import random
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.cgra import KERNELS, random_architecture
from benchmarks.token_model import DYNAMIC
from pglc.backends.cgra.cost import MappedFunction
from pglc.cli.cost.kernel import command
from pglc.costmodels.cgra.description import read_architecture
from pglc.costmodels.cgra.launches import Assumptions
from pglc.costmodels.onnx_files import read_card
from pglc.costmodels.token.decoding import Decoder
from pglc.costmodels.token.storage import FORMAT, SHIPPED, Card, StoredBackbone
from pglc.costmodels.token.tokens import digits_of, value_of
from pglc.driver.kernel_cost import estimate_kernel
from pglc.driver.token_cost import NOT_KNOWN, Query, TokenModel
from pglc.driver.token_prompts import Prompter
from pglc.errors import PglcError
from pglc.explore.cgra import Call, CgraProblem
from pglc.explore.problem import estimate_design

PLAIN = """void f(int n, int m, float *a, float *b, float *c) {
for (int i = 0; i < n; i++) { float s = 0;
for (int j = 0; j < m; j++) s += a[i * m + j] * b[j]; c[i] = s; } }"""
RENAMED = """\ufeff// Multiplies by a vector.\r
#define ZERO 0\r
void product(int rows, int columns, float *w, float *v, float *out)\r
{\r
    for (int r = ZERO; r < rows; r++) {   /* each row */\r
        float acc = 0;\r
        for (int a = 0; a < columns; a++)\r
            acc += w[r*columns+a] * v[a];\r
        out[r] = acc;\r
    }\r
}\r
"""


def test_digits_keep_any_value_to_a_quarter_of_a_percent():
    for value in 10 ** np.random.default_rng(0).uniform(-11, 8.8, 500):
        assert value_of(int(digits_of(value))) == pytest.approx(value, rel=0.0024)


def test_it_is_near_the_mapped_cost_on_arrays_and_kernels_that_it_never_saw(model):
    rng, prompter, errors, covered = random.Random(5), Prompter(), [], []
    for name in ("horner", "checksum", "histogram", "matmul", "seidel", "fir", "triangle", "blend"):
        for array in (random_architecture(rng) for _ in range(4)):
            query = Query(KERNELS, name, {"n": rng.randint(40, 300)}, cgra=array)
            truth, cost = (
                MappedFunction(prompter.loops(query), array).cost(query.values),
                model.predict(query),
            )
            pairs = ((cost.cycles, truth.cycles), (cost.energy, truth.energy), (cost.area, truth.area))
            errors.append([abs(own.value / true.value - 1) for own, true in pairs])
            covered.append(cost.cycles.interval[0] <= truth.cycles.value <= cost.cycles.interval[1])
    assert (np.mean(errors, axis=0) < (0.12, 0.05, 0.02)).all() and statistics.mean(covered) > 0.75


@pytest.mark.parametrize("hardware", [None, {"clock_mhz": 100}])
def test_names_comments_and_layout_change_nothing(model, written, hardware):
    plain = model.predict(Query(written(PLAIN), "f", {"n": 70, "m": 900}, hardware=hardware))
    query = Query(
        written(RENAMED, "other file.c"), "product", {"columns": 900, "rows": 70}, hardware=hardware
    )
    renamed = model.predict(query)
    assert (renamed.cycles.value, renamed.cycles.interval) == (plain.cycles.value, plain.cycles.interval)


def test_an_edited_file_is_read_again(model, written):
    query = Query(written(PLAIN), "f", {"n": 64, "m": 900})
    before = model.predict(query).cycles.value
    written(PLAIN.replace("i < n", "i < 4 * n"))
    assert model.predict(query).cycles.value > 2 * before


def test_the_program_is_read_once_for_any_hardware_and_inputs():
    class Counting(StoredBackbone):
        fresh_starts = 0

        def run(self, batch, past):
            self.fresh_starts += past is None
            return super().run(batch, past)

    backbone, prompter = Counting(SHIPPED), Prompter()
    decoder = Decoder(backbone)
    for cgra, n in (("vector", 50), ("large", 50), ("scalar", 700)):
        prompt = prompter.read(Query(KERNELS, "matvec", {"n": n}, cgra=cgra)).prompt
        cached = decoder.answers(prompt)["cycles"].quantile(0.5)
    assert backbone.fresh_starts == 1 and cached == Decoder(backbone).answers(prompt)["cycles"].quantile(0.5)


@pytest.mark.parametrize("function", ["sparse_product", "first_match", "relax"])
def test_a_count_that_is_data_gets_a_wide_interval_where_the_analytic_model_refuses(model, function):
    with pytest.raises(PglcError, match="--model token"):
        estimate_kernel(DYNAMIC, function, {"n": 300})
    cost = model.predict(Query(DYNAMIC, function, {"n": 300, "data": np.arange(900)}))
    assert cost.cycles.interval[1] > 2 * cost.cycles.interval[0] > 0
    assert {"the count of a loop depends on data", NOT_KNOWN} <= set(cost.cycles.notes)
    assert cost.confidence < 0.1


def test_a_guess_covers_the_likely_counts_and_grows_with_each_loop(model, written):
    query = Query(DYNAMIC, "sparse_product", {"n": 300})
    mapped = MappedFunction(Prompter().loops(query), read_architecture("vector"))
    low, high = model.predict(query).cycles.interval
    for trips in (3, 12, 150):
        assert low < mapped.cost(query.values, "simulate", Assumptions(trips)).cycles.value < high
    loops = [
        "for (int i = 0; i < n; i++) for (int k = at[i]; k < at[i + 1]; k++) y[i] += x[k];",
        "for (int i = 0; i < n; i++) x[i] *= 2;",
        "for (int i = 0; at[i]; i = at[i]) y[i] = 1;",
        "for (int i = 0; i < 4; i++) y[i] /= x[i];",
    ]
    texts = (f"void f(int n, int *at, float *x, float *y) {{ {' '.join(loops[:n])} }}" for n in (1, 2, 3, 4))
    answers = [model.predict(Query(written(each), "f", {"n": 500})).cycles.value for each in texts]
    assert answers == sorted(set(answers))


def test_a_call_that_does_nothing_costs_nothing(model):
    assert model.predict(Query(KERNELS, "saxpy", {"n": 0})).cycles.value == 0


def test_long_source_is_reduced_or_refused_but_never_cut(model, written):
    loop = "for (int i = 0; i < 100; i++) {{ {} }}"
    long = written(f"void f(int *a) {{ {loop.format('a[i] += a[i + 1] * 3;' * 200)} }}")
    assert "only its loop nest was read" in model.predict(Query(long, "f", hardware={})).cycles.notes[-1]
    longer = written(f"void f(int *a) {{ {loop.format('a[i]++;') * 200} }}")
    with pytest.raises(PglcError, match="reads at most 1024"):
        model.predict(Query(longer, "f", hardware={}))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (Query(KERNELS, "dot"), "--set n=VALUE"),
        (Query(DYNAMIC, "relax"), "--set n=VALUE"),
        (Query(KERNELS, "dot", {"n": 9, "m": 1}), "has nothing called m"),
        (Query(KERNELS, "dot", {"n": 9, "a": "text"}), "a must be a finite number"),
        (Query(KERNELS, "nothing", hardware={}), "does not define nothing"),
        (Query(KERNELS, "dot", hardware={f"p{at}": 1 for at in range(99)}), "reads at most 64"),
        (Query("missing.c", "dot"), "cannot read missing.c"),
    ],
)
def test_bad_questions_get_a_clear_error(model, query, message):
    with pytest.raises(PglcError, match=message):
        model.predict(query)


def test_stored_models_are_checked():
    with pytest.raises(PglcError, match="is not a model"):
        TokenModel(KERNELS)
    with pytest.raises(PglcError, match="upgrade pglc"):
        read_card(json.dumps({"format": FORMAT + 1}), "later.onnx", "token", FORMAT, Card.from_fields)


def test_a_model_of_the_first_format_gives_its_answers():
    fixtures = Path(__file__).with_name("fixtures")
    expected = json.loads((fixtures / "format-1.json").read_text())
    stored = TokenModel(fixtures / "format-1.onnx")
    for function, values, cycles in expected:
        cost = stored.predict(Query(DYNAMIC if function == "relax" else KERNELS, function, values))
        assert cost.cycles.value == pytest.approx(cycles, rel=0.01)


def test_the_command_needs_no_torch():
    arguments = ["cost", "kernel", str(KERNELS), "--function", "matmul", "--model", "token", "--set", "n=200"]
    script = "import sys, runpy; sys.modules['torch'] = None; runpy.run_module('pglc', run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments, "--json"], capture_output=True, check=True
    )
    record = json.loads(done.stdout)
    assert record["cycles"] == pytest.approx(
        estimate_kernel(KERNELS, "matmul", {"n": 200}).cycles.value, rel=0.12
    )
    assert record["interval"][0] <= record["cycles"] <= record["interval"][1] and record["confidence"] > 0.5
    assert record["seconds"] == pytest.approx(
        record["cycles"] / read_architecture("vector").clock_mhz / 1e6, rel=1e-5
    )


@pytest.mark.parametrize(
    "flags", [["--weights", "w"], ["--unroll", "2"], ["--model=token", "--hardware=a=1"]]
)
def test_options_that_do_not_apply_are_refused(flags):
    assert CliRunner().invoke(command, [str(KERNELS), "--function", "dot", *flags]).exit_code == 2


def test_screening_maps_only_the_designs_that_may_beat_the_reference():
    plain, screened = (CgraProblem(KERNELS, [Call("matmul", {"n": 128})], screened=s) for s in (False, True))
    promising = {**plain.reference, "rows": 3, "columns": 4, "banks": 16, "dma_bytes": 32}
    kept, dropped = (estimate_design(screened, each) for each in (promising, {**plain.reference, "lanes": 1}))
    assert (kept["screened"].value, dropped["screened"].value) == (1, 2)
    assert kept["cycles"] == estimate_design(plain, promising)["cycles"]
