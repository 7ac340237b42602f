"""One generated token of a Llama, as a workload for CGRA designs."""

import os
import runpy
from pathlib import Path

from pglc.costmodels.gpu.configuration import read_transformer
from pglc.errors import PglcError
from pglc.explore.cgra import Call, CgraProblem

# Links to the files of examples/llama, which put them in a wheel.
_EXAMPLE = Path(__file__).with_name("llama_example")


def llama_problem(
    config: str | os.PathLike[str],
    *,
    cgra: str | Path = "vector",
    int8: bool = False,
    context: int = 128,
    screened: bool = False,
) -> CgraProblem:
    """`config` is a Hugging Face config.json or its folder, and `context` is the tokens in the cache."""
    model = read_transformer(Path(config))
    if model.experts > 1 or not model.vocabulary:
        raise PglcError(f"{config} is not a Llama, which has a vocab_size and no experts")
    if context < 1:
        raise PglcError(f"the context must be positive, not {context}")
    sizes = {
        "hidden_size": model.width,
        "intermediate_size": model.ffn_width,
        "num_hidden_layers": model.layers,
        "num_attention_heads": model.heads,
        "num_key_value_heads": model.kv_heads,
        "head_dim": model.head_width,
        "vocab_size": model.vocabulary,
    }
    calls = runpy.run_path(str(_EXAMPLE / "estimate"))["calls"](sizes, int8, context)
    return CgraProblem(
        _EXAMPLE / "operators.c", [Call(*call) for _label, *call in calls], cgra=cgra, screened=screened
    )
