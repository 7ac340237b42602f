"""Reads a Hugging Face config.json.

A configuration does not say how its family's layers are built, and leaves out values that are the family's
defaults. families.csv has both. A family that is not listed there is refused.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pglc.costmodels.gpu.workload import LARGEST_SIZE, Transformer
from pglc.errors import PglcError
from pglc.support.tables import read_rows

# A quantity's keys, of which the first that has a value counts.
_SPELLINGS = {
    "layers": "num_hidden_layers n_layer n_layers num_layers",
    "width": "hidden_size n_embd n_embed d_model",
    "heads": "num_attention_heads n_head n_heads num_heads attention_heads",
    "kv_heads": "num_key_value_heads num_kv_heads kv_n_heads multi_query_group_num",
    "head_width": "head_dim kv_channels",
    "ffn_width": "intermediate_size n_inner ffn_dim ffn_hidden_size",
    "vocabulary": "padded_vocab_size vocab_size",
    "experts": "num_local_experts num_experts n_routed_experts moe_num_experts",
    "active_experts": "num_experts_per_tok moe_top_k",
    "expert_width": "moe_intermediate_size",
    "shared_width": "shared_expert_intermediate_size shared_intermediate_size",
    "shared_experts": "n_shared_experts",
    "dense_first": "first_k_dense_replace",
    "expert_step": "decoder_sparse_step interleave_moe_layer_step",
    "window": "sliding_window attention_chunk_size window_size",
    "full_step": "sliding_window_pattern no_rope_layer_interval",
    "full_first": "max_window_layers",
}
_SWITCHES = {
    "tied": "tie_word_embeddings",
    "multi_query": "multi_query",
    "uses_window": "use_sliding_window",
}
# These add an image encoder, whose output the language model takes as tokens.
_WITH_IMAGES = """aya_vision gemma3 idefics3 internvl internvl_chat llama4 llava llava_next llava_onevision
mistral3 paligemma qwen2_5_vl qwen2_vl qwen3_vl smolvlm""".split()
_SAME_AS = {
    "gemma3": "gemma3_text", "llama4": "llama4_text", "qwen2_vl": "qwen2", "qwen2_vl_text": "qwen2",
    "qwen2_5_vl": "qwen2", "qwen2_5_vl_text": "qwen2", "qwen3_vl_text": "qwen3", "ministral": "mistral",
}  # fmt: skip
_LLAMA4_KEYS = {"intermediate_size": "moe_intermediate_size", "intermediate_size_mlp": "intermediate_size"}
_WINDOWED = ("sliding_attention", "chunked_attention", "local")
_FULL = ("full_attention", "global")


@cache
def families() -> Mapping[str, Mapping[str, int]]:
    """Each family's defaults by quantity, and whether its feed-forward block is `gated`."""
    return {
        row.word("family"): {name: int(text) for name, text in row.cells.items() if text.isdigit()}
        for row in read_rows(Path(__file__).with_name("families.csv"), ("family", "gated"))
    }


@dataclass(frozen=True)
class _Values:
    config: Mapping[str, Any]
    defaults: Mapping[str, int]

    def size(self, name: str, otherwise: int | None = None) -> int:
        """A key that is absent has the family's default. One that is null or 0 is `otherwise`."""
        keys = _SPELLINGS[name].split()
        given = {key: self.config[key] for key in keys if key in self.config}
        for key, value in given.items():
            if value not in (None, 0):
                if type(value) not in (int, float) or not 1 <= value <= LARGEST_SIZE or value % 1:
                    raise PglcError(f"{key} must be a whole number from 1 to 2^31, not {value!r}")
                return int(value)
        if (size := otherwise if given else self.defaults.get(name, otherwise)) is None:
            raise PglcError(f"a transformer's configuration needs one of {', '.join(keys)}")
        return size

    def holds(self, name: str, otherwise: bool) -> bool:
        return bool(self.config.get(_SWITCHES[name], self.defaults.get(name, otherwise)))

    def listed(self, key: str) -> list[Any] | None:
        if (value := self.config.get(key)) is not None and not isinstance(value, list):
            raise PglcError(f"{key} must be a list, not {value!r}")
        return value


def read_transformer(path: Path) -> Transformer:
    """The language model that a config.json describes. `path` may be its folder."""
    path = path / "config.json" if path.is_dir() else path
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise PglcError(f"cannot read {path} as JSON: {error}") from error
    if not isinstance(config, dict):
        raise PglcError(f"{path} must hold a JSON object")
    try:
        return _transformer(*_language_model(config))
    except PglcError as error:
        raise PglcError(f"{path}: {error}") from None


def _language_model(config: dict[str, Any]) -> tuple[str | None, _Values]:
    inner = config.get("text_config") or config.get("llm_config")
    if isinstance(inner, dict) and config.get("model_type") in (None, *_WITH_IMAGES):
        config = {key: config[key] for key in ("model_type", "tie_word_embeddings") if key in config} | inner
    for section in ("attn_config", "ffn_config"):
        if isinstance(config.get(section), dict):
            config = config | {key: value for key, value in config[section].items() if key != "model_type"}
    if config.get("model_type") is None:
        known = " ".join([*_SPELLINGS.values(), *_SWITCHES.values(), "model_type hidden_act"]).split()
        if unknown := [key for key in config if key not in known]:
            raise PglcError(f"{unknown[0]} depends on the model's family, and there is no model_type")
        return None, _Values(config, {"gated": config.get("hidden_act") in ("silu", "swish", "swiglu")})
    family = _SAME_AS.get(name := str(config["model_type"]), name)
    if family not in families():
        raise PglcError(f"the family {name!r} is not modelled; these are: {', '.join(families())}")
    if family == "llama4_text":
        config = {_LLAMA4_KEYS.get(key, key): value for key, value in config.items()}
    return family, _Values(config, families()[family])


def _transformer(family: str | None, values: _Values) -> Transformer:
    config, size = values.config, values.size
    width, heads, layers = size("width"), size("heads"), size("layers")
    required = {"add_cross_attention": False, "word_embed_proj_dim": width, "expansion_ratio": 4}
    if family in ("qwen2_moe", "smollm3") and not config.get("layer_types"):
        required["use_sliding_window"] = False
    for key, usual in required.items():
        if config.get(key) not in (None, usual):
            raise PglcError(f"the family {family!r} is not modelled with {key} = {json.dumps(config[key])}")
    kv_heads = size("kv_heads", heads)
    if family == "chatglm" and not config.get("multi_query_attention"):
        kv_heads = heads
    elif not config.get("new_decoder_architecture") and values.holds("multi_query", False):
        kv_heads = 1
    elif family in ("falcon", "gpt_bigcode") and not config.get("new_decoder_architecture"):
        kv_heads = heads
    if heads % kv_heads:
        raise PglcError(f"{kv_heads} key-value heads do not divide {heads} heads")
    experts = size("experts", 1)
    active_experts = size("active_experts") if experts > 1 else 1
    if active_experts > experts:
        raise PglcError(f"{active_experts} experts for each token are more than the {experts} experts")
    dense_width = size("ffn_width", None if family and values.defaults["gated"] else 4 * width)
    expert_width = size("expert_width", dense_width) if experts > 1 else dense_width
    dense_layers = layers - _expert_layers(values, layers) if experts > 1 else 0
    window = size("window", 0) if values.holds("uses_window", True) else 0
    full_layers = _full_layers(values, layers) if window else layers
    return Transformer(
        layers=layers,
        width=width,
        heads=heads,
        kv_heads=kv_heads,
        head_width=size("head_width", max(1, width // heads)),
        ffn_width=expert_width,
        gated=bool(values.defaults["gated"]),
        experts=experts,
        active_experts=active_experts,
        vocabulary=size("vocabulary", None if family else 0),
        tied_embeddings=values.holds("tied", True),
        window=window if full_layers < layers else 0,
        full_share=full_layers / layers if full_layers < layers else 0,
        dense_share=dense_layers / layers,
        dense_ffn_width=dense_width if dense_layers else 0,
        shared_ffn_width=size("shared_width", 0) + size("shared_experts", 0) * expert_width,
    )


def _expert_layers(values: _Values, layers: int) -> int:
    if (chosen := values.listed("moe_layers")) is not None:
        return min(len(chosen), layers)
    step = values.size("expert_step", 1)
    numbers = range(step - 1, layers, step)[values.size("dense_first", 0) :]
    return len(numbers) - sum(each in numbers for each in values.listed("mlp_only_layers") or ())


def _full_layers(values: _Values, layers: int) -> int:
    """Those that attend to the whole context, in a model that has a window."""
    if kinds := values.listed("layer_types") or values.listed("attention_layers"):
        if unknown := [each for each in kinds if each not in _WINDOWED + _FULL]:
            raise PglcError(f"layers of the type {unknown[0]!r} are not modelled")
        return sum(each in _FULL for each in kinds[:layers])
    if "full_first" in values.defaults:
        return min(values.size("full_first", 0), layers)
    return layers // values.size("full_step", layers + 1)
