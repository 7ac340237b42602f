"""Transformer inference as a sequence of unfused kernels on each GPU of a parallel group."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pglc.costmodels.estimate import Estimate
from pglc.costmodels.gpu.constants import Constants, shipped_constants
from pglc.costmodels.gpu.devices import Device
from pglc.costmodels.gpu.hardware import Hardware
from pglc.costmodels.gpu.timing import (
    Seconds,
    all_reduce_seconds,
    matmul_seconds,
    transfer_seconds,
    vector_seconds,
)
from pglc.costmodels.gpu.workload import Workload
from pglc.errors import PglcError

TIME_RESOURCES = ("tensor", "vector", "l2", "dram", "interconnect", "launch")
_DTYPE, _BYTES = "fp16", 2


@dataclass(frozen=True)
class Inference:
    """Time to first token, and time per output token."""

    ttft: Estimate
    tpot: Estimate


def estimate_inference(gpu: Device, workload: Workload, constants: Constants | None = None) -> Inference:
    require_memory(workload, gpu.memory_gb * 2**30, f"the {gpu.name}")
    ttft, tpot = (
        phase_seconds(Hardware.of(gpu), workload, constants or shipped_constants(), prefill=prefill)
        for prefill in (True, False)
    )
    return Inference(_estimate(ttft), _estimate(tpot))


def _estimate(seconds: Seconds) -> Estimate:
    return Estimate.sum_of({name: float(each) for name, each in seconds.items()}, "seconds")


def phase_seconds(gpu: Hardware, workload: Workload, fit: Constants, *, prefill: bool) -> Seconds:
    """One pass through the model: the whole prompt, or else one new token for each sequence."""
    model = workload.model
    seconds: Seconds = dict.fromkeys(TIME_RESOURCES, 0.0)

    def add(times: float, kernel: Seconds) -> None:
        for resource, part in kernel.items():
            seconds[resource] = seconds[resource] + times * part

    for times, kernel in _layer(gpu, workload, fit, prefill=prefill):
        add(times * model.layers, kernel)
    if model.vocabulary:
        words = math.ceil(model.vocabulary / workload.tensor_parallel)
        add(1, matmul_seconds(gpu, _DTYPE, 1, workload.batch, words, model.width, fit, linear=True))
    tokens = workload.batch * (workload.prompt_tokens if prefill else 1)
    add(workload.pipeline_parallel - 1, transfer_seconds(gpu, 1, tokens * model.width * _BYTES, fit))
    return seconds


def _layer(
    gpu: Hardware, workload: Workload, fit: Constants, *, prefill: bool
) -> Iterator[tuple[float, Seconds]]:
    """Each kernel, after the number of times that it runs in the mean layer."""

    def product(batch: int, m: int, n: int, k: int) -> Seconds:
        return matmul_seconds(gpu, _DTYPE, batch, m, n, k, fit, linear=False)

    model, batch = workload.model, workload.batch
    heads, kv_heads = _own_heads(workload)
    new = workload.prompt_tokens if prefill else 1
    tokens, queries = batch * new, new * math.ceil(heads / kv_heads)

    yield 2, vector_seconds(gpu, "layernorm", _DTYPE, tokens, model.width, fit)
    yield 1, product(1, tokens, heads * model.head_width, model.width)
    yield 2, product(1, tokens, kv_heads * model.head_width, model.width)
    for share, context in _contexts(workload, 0 if prefill else workload.output_tokens):
        yield share, product(batch * kv_heads, queries, context, model.head_width)
        yield share, vector_seconds(gpu, "softmax", _DTYPE, tokens * heads, context, fit)
        yield share, product(batch * kv_heads, queries, model.head_width, context)
    yield 1, product(1, tokens, model.width, heads * model.head_width)

    for share, experts, active, ffn_width in _feed_forward_blocks(workload):
        # Tokens pick experts evenly at random, and only the experts that are picked are read.
        busy = max(1, round(experts * (1 - (1 - active / experts) ** tokens)))
        routed = math.ceil(tokens * active / busy)
        yield share * (1 + model.gated), product(busy, routed, ffn_width, model.width)
        yield share, vector_seconds(gpu, "gelu", _DTYPE, busy * routed, ffn_width, fit)
        if model.gated:
            yield share, vector_seconds(gpu, "add", _DTYPE, busy * routed, ffn_width, fit)
        yield share, product(busy, routed, model.width, ffn_width)
    if workload.tensor_parallel > 1:
        yield 2, all_reduce_seconds(gpu, workload.tensor_parallel, tokens * model.width * _BYTES, fit)


def _own_heads(workload: Workload) -> tuple[int, int]:
    """One GPU's heads and key-value heads."""
    model, ways = workload.model, workload.tensor_parallel
    return model.heads // ways, math.ceil(model.kv_heads / ways)


def _contexts(workload: Workload, output_tokens: int) -> list[tuple[float, int]]:
    """Shares of the layers, and the tokens that they attend to."""
    model, tokens = workload.model, workload.prompt_tokens + output_tokens
    kinds = ((1 - model.full_share, min(tokens, model.window or tokens)), (model.full_share, tokens))
    return [(share, context) for share, context in kinds if share]


def _feed_forward_blocks(workload: Workload) -> list[tuple[float, int, int, int]]:
    """Shares of the layers, and their experts, active experts and width on one GPU."""
    model = workload.model
    kinds = (
        (1 - model.dense_share, model.experts, model.active_experts, model.ffn_width),
        (1 - model.dense_share, 1, 1, model.shared_ffn_width),
        (model.dense_share, 1, 1, model.dense_ffn_width),
    )
    return [
        (share, experts, active, math.ceil(width / workload.tensor_parallel))
        for share, experts, active, width in kinds
        if share and width
    ]


def memory_bytes(workload: Workload) -> float:
    """Weights and key-value cache on the fullest GPU."""
    model = workload.model
    heads, kv_heads = _own_heads(workload)
    attention = 2 * (heads + kv_heads) * model.head_width * model.width
    ffn_width = sum(share * experts * width for share, experts, _, width in _feed_forward_blocks(workload))
    feed_forward = (2 + model.gated) * ffn_width * model.width
    context = sum(share * tokens for share, tokens in _contexts(workload, workload.output_tokens))
    cache = 2 * workload.batch * context * kv_heads * model.head_width
    tables = 1 if model.tied_embeddings or workload.pipeline_parallel > 1 else 2
    embeddings = tables * model.vocabulary * model.width / workload.tensor_parallel
    layers = math.ceil(model.layers / workload.pipeline_parallel)
    return _BYTES * (layers * (attention + feed_forward + cache) + embeddings)


def require_memory(workload: Workload, capacity_bytes: float, holder: str) -> None:
    if (needed := memory_bytes(workload)) > capacity_bytes:
        raise PglcError(
            f"the model does not fit in memory: its weights and key-value cache take {needed / 2**30:.1f} GB "
            f"on each GPU, and {holder} has {capacity_bytes / 2**30:g} GB; raise the tensor or pipeline "
            "parallelism, or lower the batch or the lengths"
        )
