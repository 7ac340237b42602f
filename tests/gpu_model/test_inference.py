import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from pglc.cli.cost.gpu_inference import command
from pglc.costmodels.gpu.design import Design
from pglc.costmodels.gpu.devices import PRESETS
from pglc.costmodels.gpu.hardware import Hardware
from pglc.costmodels.gpu.inference import estimate_inference, memory_bytes
from pglc.costmodels.gpu.workload import GPT3_LAYER, Workload, read_transformer
from pglc.errors import PglcError

A100 = PRESETS["a100"]
LLAMA3_8B = {
    "hidden_size": 4096,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_hidden_layers": 32,
    "intermediate_size": 14336,
    "hidden_act": "silu",
    "vocab_size": 128256,
    "tie_word_embeddings": False,
}
MIXTRAL = LLAMA3_8B | {"num_local_experts": 8, "num_experts_per_tok": 2, "vocab_size": 32000}
GPT2 = {"n_embd": 768, "n_head": 12, "n_layer": 12, "n_inner": None, "vocab_size": 50257}
FALCON_7B = {"hidden_size": 4544, "n_head": 71, "n_layer": 32, "multi_query": True, "vocab_size": 65024}


@pytest.fixture
def model_of(tmp_path):
    def read(config):
        (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-8-sig")
        return read_transformer(tmp_path)

    return read


@pytest.mark.parametrize(
    ("config", "parameters"),
    [
        (LLAMA3_8B, 8.03e9),
        ({"text_config": LLAMA3_8B}, 8.03e9),
        (MIXTRAL, 46.7e9),
        (GPT2, 124e6),
        (FALCON_7B, 6.92e9),
    ],
)
def test_configurations_give_their_published_sizes(model_of, config, parameters):
    workload = Workload(model_of(config), batch=1, prompt_tokens=1, output_tokens=1, tensor_parallel=1)
    assert memory_bytes(workload) / 2 == pytest.approx(parameters, rel=0.01)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"d_model": 768, "n_layer": 24}, "needs one of num_attention_heads"),
        (GPT2 | {"n_embd": "wide"}, "n_embd must be a whole number"),
        (LLAMA3_8B | {"num_key_value_heads": 5}, "5 key-value heads do not divide"),
        ([], "must hold a JSON object"),
    ],
)
def test_bad_configurations(model_of, config, message):
    with pytest.raises(PglcError, match=message):
        model_of(config)


def test_prefill_is_bound_by_arithmetic_and_decode_by_memory():
    inference = estimate_inference(A100, Workload(tensor_parallel=2))
    assert (inference.ttft.bottleneck, inference.tpot.bottleneck) == ("tensor", "dram")
    assert 1 < inference.ttft.value / (2 * 8 * 2048 * 12 * 12288**2 / 2 / 312e12) < 1.4


def test_only_parallel_groups_use_the_links():
    two_layers = replace(GPT3_LAYER, layers=2)
    alone, stages, shards = (
        estimate_inference(
            A100, Workload(two_layers, tensor_parallel=tensor, pipeline_parallel=pipeline)
        ).ttft
        for tensor, pipeline in ((1, 1), (1, 2), (8, 1))
    )
    assert (
        0
        == alone.breakdown["interconnect"]
        < stages.breakdown["interconnect"]
        < shards.breakdown["interconnect"]
    )
    assert shards.value < alone.value < stages.value


def test_one_sequence_reads_only_its_own_experts(model_of):
    dense, sparse = (
        estimate_inference(A100, Workload(model_of(config), batch=1, tensor_parallel=2)).tpot.breakdown[
            "dram"
        ]
        for config in (LLAMA3_8B, MIXTRAL)
    )
    assert 1.4 < sparse / dense < 2


def test_impossible_workloads():
    with pytest.raises(PglcError, match=r"does not fit in memory.* on each GPU, and the t4 has 16 GB"):
        estimate_inference(PRESETS["t4"], Workload(replace(GPT3_LAYER, layers=96)))
    with pytest.raises(PglcError, match="5 does not divide 96 heads"):
        Workload(tensor_parallel=5)
    with pytest.raises(PglcError, match="batch must be from 1"):
        Workload(batch=0)


def test_the_default_design_is_the_a100():
    bandwidth = pytest.approx(A100.memory_gb_per_s * 1e9, rel=0.005)
    assert Design().hardware() == replace(Hardware.of(A100), dram_bytes_per_s=bandwidth)
    full_die = Design(cores=128, global_buffer_mb=48, memory_channels=6)
    assert sum(full_die.area_mm2().values()) == pytest.approx(826, rel=0.05)


def test_command(tmp_path, model_of):
    expected = estimate_inference(PRESETS["h100"], Workload(model_of(LLAMA3_8B), batch=2, tensor_parallel=1))
    arguments = ["--gpu", "H100", "--config", str(tmp_path), "--batch=2", "--tensor-parallel=1", "--json"]
    report = json.loads(CliRunner().invoke(command, arguments).stdout)
    assert (report["ttft"], report["tpot"]) == (expected.ttft.value, expected.tpot.value)
