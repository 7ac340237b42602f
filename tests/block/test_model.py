import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pglc.costmodels import BlockModel
from pglc.costmodels.block import cpus
from pglc.errors import PglcError

FIXTURES = Path(__file__).with_name("fixtures")
LOADS = "488b07 488b5f08 488b4f10 488b5718 4c8b4720 4c8b4f28"
STORES = "488907 48895f08 48894f10 48895718"
MIXED = ["4801d8", LOADS, "480fafc0", STORES * 3, "488b07488906", "505b"]


@pytest.mark.parametrize("cpu", cpus.BHIVE_CPUS)
@pytest.mark.parametrize(
    ("block", "cycles", "bottleneck"),
    [
        pytest.param("480fafc3 480fafc1", 6, "dependence_chain", id="two multiplies of 3 cycles"),
        pytest.param(LOADS, 3, "load_ports", id="six loads on two ports"),
        pytest.param(STORES, 4, "store_ports", id="four stores on one port"),
        pytest.param("48b81122334455667788 48bb1122334455667788 48b91122334455667788", 1.9, "front_end"),
    ],
)
def test_textbook_blocks(load, cpu, block, cycles, bottleneck):
    estimate = load(cpu).predict(block)
    assert estimate.value == pytest.approx(cycles, rel=0.12)
    assert (estimate.bottleneck, estimate.unit, estimate.notes) == (bottleneck, "cycles", ())


def test_the_profiled_cpu_is_wider(load):
    assert load("znver5").predict("480fafc3 480fafc1").value == pytest.approx(6, rel=0.1)
    assert load("znver5").predict(STORES).value == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize("model", ["bounds", "lstm"])
def test_a_row_does_not_depend_on_its_batch(load, model):
    predictor = load("haswell", model)
    alone = [predictor.predict(block).value for block in MIXED]
    together = predictor.predict_batch(bytes.fromhex(block) for block in MIXED * 100)
    assert [estimate.value for estimate in together] == pytest.approx(alone * 100, rel=1e-4)


def test_bad_rows_name_their_cause_and_leave_the_rest(load):
    rows = ["4801d8", "4801d80f", "4801d8ebfe90", "", "xyz", None, "90" * 1025, "4801d8"]
    first, *bad, last = load("skylake").predict_batch(rows)
    assert first.value == pytest.approx(last.value) == pytest.approx(1, rel=0.1)
    causes = [
        "byte 3: 0f does not decode",
        "byte 3: `jmp",
        "empty",
        "'x' is not",
        "NoneType",
        "limit of 1024",
    ]
    for estimate, cause in zip(bad, causes, strict=True):
        assert math.isnan(estimate.value)
        assert cause in estimate.notes[0]
    with pytest.raises(PglcError, match="byte 0: `syscall`"):
        load("skylake").predict("0f05")
    with pytest.raises(PglcError, match="list of blocks"):
        load("skylake").predict_batch("4801d8")


def test_the_longest_block_with_the_most_chains(load):
    words = (offset.to_bytes(4, "little").hex() for offset in range(0, 4096, 8))
    block = "".join(f"480387{word}488987{word}" for word in words)  # add rax,[rdi+k]; mov [rdi+k],rax
    assert load("skylake").predict(block).value > 400


@pytest.mark.parametrize("model", ["bounds", "lstm"])
def test_an_unseen_instruction_is_named_and_widens_the_interval(load, model):
    known, unseen = load("skylake", model).predict_batch(
        ["660ffec1", "62f17d48fec1"]
    )  # paddd, on xmm and zmm
    assert not known.notes
    assert "vpaddd_zmm" in unseen.notes[0]
    assert unseen.interval[1] / unseen.interval[0] >= 4 > known.interval[1] / known.interval[0]


def test_alias(load):
    copy = "488b07 488906"
    together, apart = load("skylake").predict(copy), load("skylake").predict(copy, alias=False)
    assert together.value > 3.5
    assert "alias" in together.notes[0]
    assert (apart.value, apart.notes) == (pytest.approx(1, rel=0.25), ())


def test_cpu_names(load):
    assert (load("Ivy Bridge").cpu, load("Ivy Bridge").notes) == ("ivybridge", ())
    assert load("broadwell").predict("90").notes[0].startswith("there is no model of broadwell, so haswell")
    assert [load(each).cpu for each in ("znver3", "Zen 4", "znver6")] == ["znver4", "znver4", "znver5"]
    assert load("znver5", "lstm").cpu == "skylake"
    with pytest.raises(PglcError, match=r"unknown CPU 'skylak' \(did you mean skylake"):
        BlockModel("skylak")


def test_native_prefers_the_model_profiled_here(monkeypatch, tmp_path):
    monkeypatch.setenv("PGLC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cpus, "host_cpu", lambda: "examplelake")
    assert "no model of examplelake, so skylake stands in" in BlockModel().notes[0]
    cpus.profiled_model_path().parent.mkdir()
    shutil.copy(FIXTURES / "format-1.onnx", cpus.profiled_model_path())
    assert (BlockModel().cpu, BlockModel().notes) == ("examplelake", ())


def test_a_format_1_model_gives_the_answers_that_it_gave_when_written():
    expected = json.loads((FIXTURES / "format-1.json").read_text())
    answers = BlockModel("examplelake", FIXTURES / "format-1.onnx").predict_batch(expected)
    for answer, figures in zip(answers, expected.values(), strict=True):
        assert [answer.value, *answer.interval] == pytest.approx(figures, rel=1e-3)


def test_other_files_are_not_models(tmp_path):
    path = tmp_path / "model.onnx"
    with pytest.raises(PglcError, match="neither bounds nor lstm nor a file"):
        BlockModel("skylake", path)
    path.write_text("weights")
    with pytest.raises(PglcError, match="not a model written by"):
        BlockModel("skylake", path)
    path.write_bytes((FIXTURES / "format-1.onnx").read_bytes().replace(b'"format": 1', b'"format": 9'))
    with pytest.raises(PglcError, match=r"format 9.*upgrade"):
        BlockModel("skylake", path)


def test_answering_imports_no_torch_and_the_weights_are_small():
    script = (
        "import sys, pglc.costmodels as c; assert 'onnxruntime' not in sys.modules;"
        "c.BlockModel('skylake').predict('90'); assert not {'torch', 'scipy', 'onnx'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert sum(path.stat().st_size for path in cpus.WEIGHTS.iterdir()) < 10e6


def test_the_manual_s_example_runs(capsys):
    manual = (Path(__file__).parents[2] / "docs" / "block-model.md").read_text()
    exec(manual.split("```python\n")[1].split("```")[0], {})
    first, *_, last = capsys.readouterr().out.splitlines()
    assert first.endswith("dependence_chain")
    assert last.startswith("nan")
