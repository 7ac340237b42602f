import json
import re
from dataclasses import replace

import pytest
from click.testing import CliRunner

from pglc.cli.cost.gpu_inference import command
from pglc.costmodels.gpu.configuration import families, read_transformer
from pglc.costmodels.gpu.design import Design
from pglc.costmodels.gpu.devices import PRESETS
from pglc.costmodels.gpu.hardware import Hardware
from pglc.costmodels.gpu.inference import estimate_inference, memory_bytes
from pglc.costmodels.gpu.workload import GPT3_LAYER, Workload
from pglc.errors import PglcError
from tests.support import sampled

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
GLM4_9B = {
    "model_type": "chatglm", "num_layers": 40, "hidden_size": 4096, "num_attention_heads": 32,
    "ffn_hidden_size": 13696, "kv_channels": 128, "multi_query_attention": True, "multi_query_group_num": 2,
    "padded_vocab_size": 151552,
}  # fmt: skip
GEMMA3_12B = {
    "model_type": "gemma3_text", "num_hidden_layers": 48, "hidden_size": 3840, "num_attention_heads": 16,
    "num_key_value_heads": 8, "intermediate_size": 15360, "sliding_window": 1024,
}  # fmt: skip
MAVERICK = {
    "model_type": "llama4_text", "num_local_experts": 128, "interleave_moe_layer_step": 2,
    "intermediate_size": 8192, "intermediate_size_mlp": 16384,
}  # fmt: skip
DBRX = {
    "model_type": "dbrx", "n_layers": 40, "d_model": 6144, "n_heads": 48, "vocab_size": 100352,
    "attn_config": {"kv_n_heads": 8, "model_type": ""},
    "ffn_config": {"ffn_hidden_size": 10752, "moe_num_experts": 16, "moe_top_k": 4},
}  # fmt: skip


def parameters_of(model):
    return memory_bytes(Workload(model, batch=1, prompt_tokens=1, output_tokens=1, tensor_parallel=1)) / 2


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
        (GLM4_9B, 9.40e9),
        ({"model_type": "gemma3", "text_config": GEMMA3_12B}, 11.77e9),
        ({"model_type": "llama4", "text_config": MAVERICK}, 401e9),
        (DBRX, 132e9),
    ],
)
def test_configurations_give_their_published_sizes(model_of, config, parameters):
    assert parameters_of(model_of(config)) == pytest.approx(parameters, rel=0.01)


@pytest.mark.parametrize(
    "family",
    sampled(
        sorted(families().keys() - {"chatglm", "dbrx"}),  # whose published sizes are above
        lambda name: name.startswith(("gemma3", "glm4", "gpt2", "llama", "qwen2")),
    ),
)
def test_a_family_is_the_one_that_transformers_builds(model_of, family):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    config = transformers.AutoConfig.for_model(family)
    model = model_of({"model_type": family})
    assert model == model_of(config.to_dict())
    with torch.device("meta"):
        built = transformers.AutoModelForCausalLM.from_config(config)
    weights = (each for name, each in built.named_parameters() if not re.search("wpe|_positions", name))
    assert parameters_of(model) == pytest.approx(sum(each.numel() for each in weights), rel=0.003)


def test_layers_of_two_kinds_cost_what_each_kind_does(model_of):
    mixed = replace(model_of(GEMMA3_12B), vocabulary=0)
    parts = replace(mixed, layers=40, full_share=0), replace(mixed, layers=8, window=0, full_share=0)
    for cost in (memory_bytes, lambda workload: estimate_inference(A100, workload).ttft.value):
        assert cost(Workload(mixed)) == pytest.approx(sum(cost(Workload(each)) for each in parts))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"d_model": 768, "n_layer": 24}, "needs one of num_attention_heads"),
        (GPT2 | {"n_embd": "wide"}, "n_embd must be a whole number"),
        (LLAMA3_8B | {"num_key_value_heads": 5}, "5 key-value heads do not divide"),
        (MIXTRAL | {"model_type": "jamba"}, "the family 'jamba' is not modelled"),
        (LLAMA3_8B | {"model_type": "deepseek_v3"}, "'deepseek_v3' is not modelled"),
        ({"model_type": "novel", "text_config": GEMMA3_12B}, "'novel' is not modelled"),
        ({"model_type": "llava", "text_config": {"model_type": "mamba"}}, "'mamba' is not modelled"),
        (LLAMA3_8B | {"kv_lora_rank": 512}, "kv_lora_rank depends on the model's family"),
        (GEMMA3_12B | {"layer_types": ["linear_attention"]}, "'linear_attention' are not modelled"),
        ({"model_type": "opt", "word_embed_proj_dim": 512}, "'opt' is not modelled with word_embed_proj_dim"),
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
