import math
import random

import numpy as np
import pytest
from click.testing import CliRunner

from pglc.cli.train.block import command
from pglc.costmodels import BlockModel
from pglc.costmodels.block import cpus
from pglc.costmodels.block.decoding import decode
from pglc.errors import PglcError
from pglc.training.block import host
from pglc.training.block.data import Sample, read_bhive, split_of

pytest.importorskip("torch")

from pglc.training.block.export import read_model
from pglc.training.block.fitting import predictions

# Each of these waits for the one before, through rax.
LATENCIES = {"4801d8": 1, "4831c8": 1, "480fafc3": 3, "488b00": 5, "48d1e0": 1}


def chains(count):
    shuffler = random.Random(0)
    picks = (shuffler.choices(list(LATENCIES), k=shuffler.randint(1, 7)) for _ in range(count))
    return {"".join(pick): sum(map(LATENCIES.get, pick)) for pick in picks}


def write_bhive(directory, rows):
    for factor, cpu in enumerate(cpus.BHIVE_CPUS, 1):
        lines = (f"{text},{cycles * factor}\n" for text, cycles in rows.items())
        (directory / f"{cpu}.csv").write_text("hex,cycles\n" + "".join(lines))


def train(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("name", ["bounds", "lstm", "bounds-znver4", "bounds-znver5"])
def test_the_export_answers_as_the_network_does(name):
    path = cpus.WEIGHTS / f"{name}.onnx"
    network, card = read_model(path)
    codes = [bytes.fromhex(text) for text in [*chains(20), "505b488907", "c5fc58c1" * 40]]
    samples = [Sample(code, decode(code), (1.0,)) for code in codes]
    original = predictions(network, card.encoder(), samples)[..., 0].exp().numpy()
    for column, head in enumerate(card.heads):
        exported = [estimate.value for estimate in BlockModel(head.cpu, path).predict_batch(codes)]
        assert exported == pytest.approx(original[:, column], rel=1e-4)


def test_training_learns_each_cpu_and_calibrates(tmp_path):
    write_bhive(tmp_path, chains(500))
    result = train("--data", tmp_path, "--epochs=15", "-o", tmp_path / "new" / "model.onnx")
    assert [line.split(":")[0] for line in result.stdout.splitlines()] == list(cpus.BHIVE_CPUS)
    data = read_bhive(tmp_path)
    for column, cpu in enumerate(data.cpus):
        model = BlockModel(cpu, tmp_path / "new" / "model.onnx")
        assert np.mean([abs(model.predict(s.code).value / s.cycles[column] - 1) for s in data.test]) < 0.1
        intervals = [(model.predict(s.code).interval, s.cycles[column]) for s in data.validation]
        assert np.mean([low <= cycles <= high for (low, high), cycles in intervals]) > 0.8


def test_the_lstm_trains_with_the_same_command(tmp_path):
    write_bhive(tmp_path, chains(100))
    result = train("--data", tmp_path, "--model=lstm", "--epochs=2", "-o", tmp_path / "model.onnx")
    assert "epoch 2/2" in result.stderr
    assert BlockModel("haswell", tmp_path / "model.onnx").predict("4801d8").bottleneck is None


def test_fine_tuning_moves_to_the_measured_cpu(tmp_path, monkeypatch):
    monkeypatch.setenv("PGLC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cpus, "host_cpu", lambda: "slowlake")
    rows = {bytes.fromhex(text): 2 * cycles for text, cycles in chains(400).items()}
    measured = [
        host.Measurement("p", split_of(code), code, cycles, math.nan) for code, cycles in rows.items()
    ]
    host.write_measurements(tmp_path / "kept.csv", "slowlake", measured)
    assert train("--host", "--measurements", tmp_path / "kept.csv", "--epochs=20").stdout.startswith(
        "slowlake"
    )
    assert BlockModel().predict("480fafc3" * 3).value == pytest.approx(18, rel=0.15)


def test_a_block_has_one_split_across_cpus_however_the_files_were_saved(tmp_path):
    write_bhive(tmp_path, chains(200))
    clean = read_bhive(tmp_path)
    rows = [f"{cycles};{text.upper()}" for text, cycles in reversed(chains(200).items())]
    (tmp_path / "haswell.csv").write_bytes("\r\n".join(["\ufeffCycles; Hex", "", *rows, ";"]).encode())
    assert read_bhive(tmp_path) == clean
    codes = [sample.code for split in (clean.train, clean.validation, clean.test) for sample in split]
    assert len(set(codes)) == len(codes) == len(chains(200))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c3,1", "csv:2: byte 0"),
        ("90,0", "csv:2: cycles must"),
        ("90,1,5", "3 cells"),
        ("90,1", "too few blocks"),
    ],
)
def test_bad_data_names_its_place_and_keeps_the_old_model(tmp_path, row, message):
    write_bhive(tmp_path, chains(100))
    (tmp_path / "skylake.csv").write_text(f"hex,cycles\n{row}\n")
    (out := tmp_path / "model.onnx").write_text("old")
    with pytest.raises(PglcError, match=message):
        train("--data", tmp_path, "-o", out)
    assert out.read_text() == "old"
