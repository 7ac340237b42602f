"""A transformer's shape, and how it is served."""

from dataclasses import dataclass

from pglc.errors import PglcError

LARGEST_SIZE = 2**31


@dataclass(frozen=True)
class Transformer:
    """Decoder layers. A `vocabulary` of 0 leaves out the output head, and a `window` of 0 is unlimited."""

    layers: int
    width: int
    heads: int
    kv_heads: int
    head_width: int
    ffn_width: int
    gated: bool = False
    experts: int = 1
    active_experts: int = 1
    vocabulary: int = 0
    tied_embeddings: bool = True
    window: int = 0
    full_share: float = 0
    """Of the layers, which attend beyond the window."""
    dense_share: float = 0
    """Of the layers, which have one block of `dense_ffn_width` in place of experts."""
    dense_ffn_width: int = 0
    shared_ffn_width: int = 0
    """Of the experts that every token uses, together."""


GPT3_LAYER = Transformer(layers=1, width=12288, heads=96, kv_heads=96, head_width=128, ffn_width=49152)


@dataclass(frozen=True)
class Workload:
    """Inference in fp16. The token that is timed is the last of `output_tokens`."""

    model: Transformer = GPT3_LAYER
    batch: int = 8
    prompt_tokens: int = 2048
    output_tokens: int = 1024
    tensor_parallel: int = 8
    pipeline_parallel: int = 1

    def __post_init__(self) -> None:
        for name in ("batch", "prompt_tokens", "output_tokens", "tensor_parallel", "pipeline_parallel"):
            if not 1 <= getattr(self, name) <= LARGEST_SIZE:
                raise PglcError(f"{name} must be from 1 to 2^31, not {getattr(self, name)}")
        if self.model.heads % self.tensor_parallel:
            raise PglcError(
                f"a tensor parallelism of {self.tensor_parallel} does not divide {self.model.heads} heads"
            )
        if self.pipeline_parallel > self.model.layers:
            raise PglcError(
                f"{self.pipeline_parallel} pipeline stages are more than the {self.model.layers} layers"
            )
