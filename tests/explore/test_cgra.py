import csv
import itertools
import json
import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner

from pglc.cli.dse.cgra import command
from pglc.costmodels.cgra.description import read_architecture
from pglc.driver.kernel_cost import estimate_kernel
from pglc.errors import PglcError
from pglc.explore.cgra import Call, CgraProblem
from pglc.explore.cgra_design import params_of, resized
from pglc.explore.cgra_llama import llama_problem
from pglc.explore.problem import estimate_design
from pglc.explore.run import SEARCHERS, search, sweep

SOURCE = """
void scale(int n, float *a, float *c) { for (int i = 0; i < n; i++) c[i] = a[i] * a[i] + OFFSET; }
void square(int n, int *a, int *c) { for (int i = 0; i < n; i++) c[i] = a[i] * a[i]; }
void wide(int n, double *a) { for (int i = 0; i < n; i++) a[i] *= 3; }
"""
FLAGS = ["-DOFFSET=1"]
LLAMA = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 200,
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("cgra") / "my kernels.c"
    path.write_text(SOURCE)
    return path


@pytest.fixture(scope="module")
def problem(file):
    return CgraProblem(file, [Call("scale", {"n": 100_000})], flags=FLAGS)


def run(*arguments):
    return CliRunner().invoke(command, [str(each) for each in arguments], catch_exceptions=False)


def scale(file, *arguments):
    return run(file, *FLAGS, "--function=scale", "--set", "n=100000", *arguments)


def test_a_design_costs_what_its_architecture_file_does(problem, file, tmp_path):
    params = {"rows": 5, "columns": 2, "lanes": 4, "scratchpad_kib": 16, "banks": 2, "dma_bytes": 32}
    (tmp_path / "a.cgra").write_text("""
        cgra 1 lanes = 4 grid { [lsu fpu] [alu fpu] [lsu alu] [mul alu] [lsu fpu] }
        scratchpad { kib = 16 banks = 2 } dma { bytes_per_cycle = 32 }
    """)
    assert resized(read_architecture("vector"), params) == read_architecture(tmp_path / "a.cgra")
    cost = estimate_kernel(file, "scale", {"n": 100_000}, cgra=tmp_path / "a.cgra", flags=FLAGS)
    design = estimate_design(problem, params)
    assert design["cycles"].value == pytest.approx(cost.seconds * read_architecture("vector").clock_mhz * 1e6)
    assert design["energy"].value == pytest.approx(cost.energy.value)
    assert design["area"].value == pytest.approx(cost.area.value)
    assert {part for each in design.values() for part in each.breakdown} == set(problem.rules)


def test_leaving_work_to_the_cpu_is_no_gain(file):
    problem = CgraProblem(file, [Call("square", {"n": 100_000})], flags=FLAGS)
    space = problem.space.with_values({**problem.reference, "rows": 2, "columns": 2})  # no multiplier
    result = search(problem, space=space)
    (design,) = result.designs
    assert design.metrics["devices"].value == 2 and result.goal.violation(design.values) > 0
    assert design.metrics["energy"].value == pytest.approx(result.goal.reference["energy"].value)
    assert (result.better, result.hypervolume) == (0, 0)


def test_the_command_aims_at_the_bottleneck_resumes_and_exports(file, tmp_path):
    study, table, plot = tmp_path / "study.jsonl", tmp_path / "all.csv", tmp_path / "front.svg"
    options = ("--constraint", "area<=0.9x", "--json")
    scale(file, *options, "--budget=3", "--study", study)
    report = json.loads(scale(file, *options, "--budget=6", "--study", study, "--csv", table).stdout)
    assert report == json.loads(scale(file, *options, "--budget=6", "--plot", plot).stdout)
    assert report["reference"]["params"] == params_of(read_architecture("vector"))
    assert report["better"] > 0 and not report["designs"][0]["feasible"]
    assert any("transfers takes" in design["reason"] for design in report["designs"])
    rows = csv.DictReader(table.read_text().splitlines())
    assert [float(row["energy"]) for row in rows] == [design["energy"] for design in report["designs"]]
    assert "energy / reference" in plot.read_text()


def test_a_study_resumes_only_on_its_own_workload(problem, file, tmp_path):
    study, edited = tmp_path / "study.jsonl", tmp_path / "edited.c"
    search(problem, budget=1, study=study)
    edited.write_text(SOURCE.replace("+ OFFSET", "- OFFSET"))
    for source, n, cgra, cause in (
        (edited, 100_000, "vector", "source"),
        (file, 99, "vector", "workload"),
        (file, 100_000, "scalar", "architecture"),
    ):
        with pytest.raises(PglcError, match=f"another {cause}"):
            search(CgraProblem(source, [Call("scale", {"n": n})], cgra=cgra, flags=FLAGS), study=study)


@pytest.mark.parametrize("searcher", SEARCHERS[1:])
def test_each_baseline_spends_the_budget(problem, searcher):
    assert search(problem, budget=3, searcher=searcher).evaluations == 3


def test_an_llm_reads_the_source_and_advises(problem):
    contexts = []

    class First:
        name = "first"

        def reply(self, messages, letters):
            contexts.append(messages[0].content)
            return letters[0]

    result = search(problem, budget=2, llm=First())
    assert "def area_mm2" in contexts[0] and result.designs[1].reason.startswith("On the LLM's advice")


def test_a_sweep_on_two_processes_finds_the_true_front(problem, monkeypatch):
    monkeypatch.setattr(CgraProblem, "block_designs", 4)
    ladders = {"lanes": [2, 8], "scratchpad_kib": [16, 256], "dma_bytes": [16, 64]}
    space = problem.space.with_values({**problem.reference, **ladders})
    costs = {}
    for values in itertools.product(*space.ladders.values()):
        design = estimate_design(problem, dict(zip(space.names, values, strict=True)))
        costs[values] = [each.value for each in design.values()]
    front = {
        params
        for params, cost in costs.items()
        if not any(other != cost and all(map(float.__le__, other, cost)) for other in costs.values())
    }
    blocks = []
    result = sweep(problem, space=space, jobs=2, progress=lambda done, total: blocks.append(done))
    assert {tuple(trial.params.values()) for trial in result.designs} == front
    assert blocks == [1, 2] and 1 < len(front) < 8


def test_a_llama_costs_what_the_example_estimates(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA), encoding="utf-8-sig")
    report = json.loads(run(tmp_path, "--int8", "--context=9", "--budget=1", "--json").stdout)
    example = runpy.run_path(Path(__file__).parents[2] / "examples/llama/estimate.py")
    expected = example["estimate"](LLAMA, int8=True, context=9)
    assert report["reference"]["cycles"] == pytest.approx(expected["cycles_per_token"])
    assert report["reference"]["energy"] == pytest.approx(expected["joules_per_token"])


def test_a_mixture_of_experts_is_no_llama(tmp_path):
    config = tmp_path / "config.json"
    config.write_text(json.dumps(LLAMA | {"num_local_experts": 8, "num_experts_per_tok": 2}))
    with pytest.raises(PglcError, match="not a Llama"):
        llama_problem(config)


@pytest.mark.parametrize(
    ("values", "message"),
    [({"lanes": [4, 6]}, "power of two, not 6"), ({"rows": 17}, "at most 16"), ({"cores": 1}, "unknown")],
)
def test_an_invalid_space_is_refused(problem, values, message):
    with pytest.raises(PglcError, match=message):
        problem.space.with_values(values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (Call("scale"), "--set n=VALUE"),
        (Call("scale", {"n": 0}), "no loop runs"),
        (Call("wide", {"n": 99}), "stays on the CPU, since"),
    ],
)
def test_a_workload_without_a_cost_is_refused(file, call, message):
    with pytest.raises(PglcError, match=message):
        CgraProblem(file, [call], flags=FLAGS)


def test_options_must_suit_the_file(file, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA))
    assert "needs --function" in run(file).stderr
    assert "need a Llama" in scale(file, "--int8").stderr
    assert "--set does not go" in run(tmp_path, "--set=n=1").stderr
    with pytest.raises(PglcError, match="would be overwritten"):
        scale(file, "--csv", file)


def test_a_study_of_the_first_release_opens_and_does_not_grow(tmp_path):
    stored = Path(__file__).with_name("cgra-v1.jsonl")
    study = tmp_path / stored.name
    study.write_bytes(stored.read_bytes())
    problem = CgraProblem(stored.with_name("scale.c"), [Call("scale", {"n": 999})])
    assert len(search(problem, budget=3, study=study).designs) == 3
    with pytest.raises(PglcError, match="the model has changed"):
        search(problem, budget=4, study=study)
    other = CgraProblem(stored.with_name("scale.c"), [Call("scale", {"n": 999})], cgra="wide")
    with pytest.raises(PglcError, match="another architecture"):
        search(other, budget=3, study=study)
