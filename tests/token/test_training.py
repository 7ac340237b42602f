import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from benchmarks.cgra import KERNELS
from benchmarks.token_model import DYNAMIC
from pglc.backends.cgra.cost import MappedFunction
from pglc.backends.cgra.planning.loop import strategy_for
from pglc.cli.train.token import command
from pglc.costmodels.cgra.description import parse_architecture
from pglc.costmodels.token.decoding import Decoder
from pglc.costmodels.token.storage import SHIPPED, StoredBackbone
from pglc.driver.token_cost import MappingChoice, Query, TokenModel
from pglc.driver.token_prompts import Prompter
from pglc.errors import PglcError
from pglc.toolchain.clang import SYSTEM_RESOURCES
from pglc.training.token.calibration import CalibratedTokenModel, TorchTokenModel
from pglc.training.token.compact import CompactNetwork
from pglc.training.token.fitting import Case, answer, log_likelihoods
from pglc.training.token.labelling import label
from pglc.training.token.rewrites import is_sound
from pglc.training.token.rows import examples_of, read_rows

LABELS = Path(__file__).with_name("fixtures") / "labels-1.jsonl"
LOOP = "void f(int *a) {{ for (int i = 0; i < {}; i++) a[i] = a[i] * 3; }}"


@pytest.fixture(autouse=True)
def _one_thread():
    torch.set_num_threads(1)


def test_the_export_and_its_cache_give_what_training_computes():
    network, prompter = CompactNetwork.read(SHIPPED)[0], Prompter()
    prompts = [prompter.read(Query(KERNELS, "jacobi", {"n": n})).prompt for n in (9, 400)]
    answers = [Decoder(StoredBackbone(SHIPPED)).answers(each)["cycles"] for each in prompts]
    cases = [Case(p, [answer(p, a.quantile(0.5))]) for p, a in zip(prompts, answers, strict=True)]
    for case, own, log in zip(cases, answers, log_likelihoods(network, [cases]).tolist(), strict=True):
        code = int(case.answers[0].digits)
        low, high = np.interp([code - 0.5, code + 0.5], own.codes, own.cumulative)
        assert high - low == pytest.approx(np.exp(log), rel=0.01)


def test_labels_are_the_simulators_and_a_killed_run_resumes(tmp_path):
    out = tmp_path / "labels.jsonl"
    label(out, 2, seed=4)
    whole = out.read_bytes()
    out.write_bytes(whole[:-700])
    assert label(out, 2, seed=4) == 2 and out.read_bytes() == whole
    row = read_rows(out)[-1].fields
    (tmp_path / "k.c").write_text(row["source"])
    strategy = replace(
        strategy_for(parse_architecture(row["cgra_source"])), choice=MappingChoice(**row["mapping"])
    )
    function = MappedFunction(Prompter().loops(Query(tmp_path / "k.c", "kernel")), strategy)
    assert round(function.cost(row["values"], "simulate").cycles.value) == row["cycles"]


def test_labelling_leaves_other_files_alone(written):
    path = written(LABELS.read_text().strip(), "mine.jsonl")
    with pytest.raises(PglcError, match="was left as it is"):
        label(path, 1)
    assert path.read_text() == LABELS.read_text().strip()


def test_dask_gives_the_labels_that_one_process_does(tmp_path):
    distributed = pytest.importorskip("distributed")
    label(tmp_path / "local", 1, seed=4)
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with distributed.LocalCluster(n_workers=1, **options) as cluster:
        label(tmp_path / "dask", 1, seed=4, scheduler=cluster.scheduler_address)
    assert (tmp_path / "dask").read_bytes() == (tmp_path / "local").read_bytes() != b""


@pytest.mark.skipif(not (SYSTEM_RESOURCES / "lib").exists(), reason="needs the sanitizers' libraries")
def test_a_rewrite_must_compile_call_nothing_and_pass_the_sanitizers():
    rewrite = "int rand(void); void kernel(int n, int *a) {{ for (int i = 0; i < n; i++) {}; }}".format
    assert is_sound(rewrite("a[i] += 2"))
    assert not any(map(is_sound, map(rewrite, ("a[i - 1] += 2", "a[i] = rand()", "b[i]++"))))


def test_rows_of_the_first_version_are_read():
    examples = examples_of(read_rows(LABELS))
    assert [each.costs[0] for each in examples] == [1026, 1100, 640]
    assert [each.prompt.basis for each in examples] == ["unaided", None, None]


def test_every_bad_row_is_reported_by_line(written):
    good = {"source": LOOP.format(9), "function": "f", "hardware": {}, "cycles": 11}
    rows = [good, {**good, "cycles": -1}, {**good, "cycle": 1}, [], {**good, "function": 3}, {"cycles": 1}]
    path = written("\ufeff" + "\r\n\r\n".join([*map(json.dumps, rows), "{"]), "rows.jsonl")
    with pytest.raises(PglcError) as error:
        read_rows(path)
    assert [line.split(":")[1] for line in str(error.value).splitlines()] == ["3", "5", "7", "9", "11", "13"]
    path = written(f"{json.dumps(good)}\n{json.dumps(good | {'function': 'g'})}", "rows.jsonl")
    with pytest.raises(PglcError, match=r"rows.jsonl:2: the source does not define g"):
        examples_of(read_rows(path))


def _own_labels(written):
    """An accelerator that takes 7,000 cycles for a loop, shared between its ports."""
    rows = [
        {
            "source": LOOP.format(500),
            "function": "f",
            "hardware": {"ports": ports},
            "cycles": 7000 / ports,
            "split": s,
        }
        for ports in (1, 2, 4, 8)
        for s in ("train", "train", "validation")
    ]
    return written("\n".join(map(json.dumps, rows)), "rows.jsonl"), written(LOOP.format(500))


def test_a_users_labels_teach_it_other_hardware(written, tmp_path):
    rows, source = _own_labels(written)
    result = CliRunner().invoke(
        command, ["--data", rows, "-o", tmp_path / "own.onnx"], catch_exceptions=False
    )
    assert result.exit_code == 0
    for ports in (1, 8):
        cost = TokenModel(tmp_path / "own.onnx").predict(Query(source, "f", hardware={"ports": ports}))
        assert cost.cycles.value == pytest.approx(7000 / ports, rel=0.2) and cost.energy is None


def test_a_pretrained_model_trains_with_lora_and_opens_again(written, tmp_path):
    import tokenizers
    import transformers

    letters = tokenizers.Tokenizer(tokenizers.models.BPE({chr(at): at for at in range(128)}, []))
    transformers.PreTrainedTokenizerFast(tokenizer_object=letters).save_pretrained(tmp_path / "lm")
    config = transformers.GPT2Config(
        vocab_size=128, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
    )
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path / "lm")
    (rows, source), out = _own_labels(written), tmp_path / "own.safetensors"
    arguments = ["--data", rows, "--backbone", str(tmp_path / "lm"), "-o", out, "--minutes", "0.01"]
    result = CliRunner().invoke(command, arguments, catch_exceptions=False)
    losses = [float(line.split()[-1]) for line in result.stderr.splitlines() if "validation loss" in line]
    assert losses[-1] < losses[0]
    query = Query(source, "f", hardware={"ports": 2})
    assert TorchTokenModel(out).predict(query).cycles == TorchTokenModel(out).predict(query).cycles


def test_feedback_teaches_it_a_count_that_depends_on_the_input(model, tmp_path):
    def call(n, entries):
        return Query(DYNAMIC, "sparse_product", {"n": n, "entries": entries}), 110 * n + 43 * entries

    rng, shipped, path = random.Random(0), SHIPPED.read_bytes(), tmp_path / "calibrated.onnx"
    calls = [call(n, n * rng.randint(4, 60)) for n in rng.sample(range(60, 900), 14)]
    for some in (calls[:4], calls[4:8]):
        learner = CalibratedTokenModel(path)
        for query, cycles in some:
            learner.observe(query, cycles)
    stored, other = TokenModel(path), Query(KERNELS, "matvec", {"n": 300})
    assert (
        np.mean([abs(stored.predict(query).cycles.value / cycles - 1) for query, cycles in calls[8:]]) < 0.1
    )
    assert "calibrated on 8 of its calls" in stored.predict(calls[0][0]).cycles.notes
    assert stored.predict(other).cycles.value == pytest.approx(model.predict(other).cycles.value, rel=0.01)
    assert SHIPPED.read_bytes() == shipped


def test_preferences_move_an_answer_that_has_no_trend(model, tmp_path):
    query, learner = Query(KERNELS, "horner", {"n": 5000}), CalibratedTokenModel(tmp_path / "calibrated.onnx")
    measured = 1.4 * model.predict(query).cycles.value
    learner.observe(query, measured)
    assert learner.predict(query).cycles.value == pytest.approx(measured, rel=0.1)
    with pytest.raises(PglcError, match="positive number"):
        learner.observe(query, float("nan"))


def test_the_shipped_weights_are_never_overwritten():
    with pytest.raises(PglcError, match="never overwritten"):
        CalibratedTokenModel(SHIPPED)
