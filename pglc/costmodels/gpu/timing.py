"""Kernel times, with each second attributed to a resource. Shapes and hardware may be arrays.

A matrix product takes the fastest of a few tile shapes that fit a core, in whole waves over the cores.
Operands come through the L2, and what it cannot keep is read from DRAM again. A kernel takes its launch, and
a norm of what arithmetic, L2 and DRAM would each need alone. Dense arithmetic runs at no more than a fitted
multiple of the base clock, which is why a T4 sustains half of its peak.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pglc.costmodels.gpu.constants import Constants
from pglc.costmodels.gpu.hardware import Hardware, Numbers

Seconds: TypeAlias = dict[str, Numbers]
"""Time by resource. The parts add up to the whole."""

ELEMENT_BYTES = {"fp32": 4, "fp16": 2, "bf16": 2}

_LANE_TILES = ((128, 128), (128, 64), (64, 64), (128, 32), (32, 32))
_ARRAY_TILES = (
    (512, 512), (512, 256), (256, 256), (256, 128), (128, 128), (128, 64), (64, 64), (128, 16), (32, 32),
)  # fmt: skip
_STAGED_BYTES = 192  # of each operand row: three stages of 32 fp16 or 16 fp32 elements
_L2_BYTES_PER_OUTPUT = 16
_SHORTEST_SPLIT = 256
_REGISTER_BYTES_PER_LANE = 4096


@dataclass(frozen=True)
class _VectorKernel:
    arrays: int
    """Read or written, if every second read hits a cache."""
    rereads: int
    instructions: float
    """For each element."""


VECTOR_KERNELS = {
    "add": _VectorKernel(arrays=3, rereads=0, instructions=3),
    "gelu": _VectorKernel(arrays=2, rereads=0, instructions=12),
    "softmax": _VectorKernel(arrays=2, rereads=2, instructions=12),
    "layernorm": _VectorKernel(arrays=2, rereads=1, instructions=8),
}


def total(seconds: Mapping[str, Numbers]) -> Numbers:
    return sum(seconds.values(), start=0.0)


def _overlap(demands: Seconds, sharpness: float) -> Seconds:
    """Resources work at once, but imperfectly: the time is a norm of what each would need alone."""
    longest = functools.reduce(np.maximum, demands.values())
    weights = {resource: (seconds / longest) ** sharpness for resource, seconds in demands.items()}
    scale = longest * total(weights) ** (1 / sharpness - 1)
    return {resource: weight * scale for resource, weight in weights.items()}


def _dram_bytes_per_s(gpu: Hardware, fit: Constants) -> Numbers:
    # Pascal's first-generation HBM2 reaches no more of its peak than GDDR does.
    efficiency = fit.hbm_efficiency if gpu.hbm and gpu.compute_capability >= 7 else fit.gddr_efficiency
    return gpu.dram_bytes_per_s * efficiency


def _launch_seconds(op: str, dtype: str, fit: Constants) -> float:
    if dtype == "fp32":
        return fit.launch_seconds
    if op in ("add", "softmax"):
        return fit.fp16_launch_seconds
    seconds: float = getattr(fit, f"fp16_{op}_launch_seconds")
    return seconds


def matmul_seconds(
    gpu: Hardware,
    dtype: str,
    batch: Numbers,
    m: Numbers,
    n: Numbers,
    k: Numbers,
    fit: Constants,
    *,
    linear: bool,
) -> Seconds:
    """`batch` products of m x k by k x n, with the best tile that fits. A linear layer shares its weights."""
    if linear:
        batch, m = 1.0, batch * m
    width = ELEMENT_BYTES[dtype]
    on_arrays = gpu.has_arrays and dtype != "fp32"
    long, short = np.maximum(m, n), np.minimum(m, n)
    # Dense arithmetic reaches the power limit, and the clock sinks toward the one that is guaranteed there.
    boost_hz = gpu.array_clock_hz if on_arrays else gpu.clock_hz
    sustained_hz = min(boost_hz, gpu.base_clock_hz * fit.sustained_over_base_clock)
    dram_bytes_per_s = _dram_bytes_per_s(gpu, fit)
    # A tile on the arrays has its core to itself, so no other tile's arithmetic hides its stores.
    exposed = 1.0 if on_arrays else fit.exposed_store_share
    store_seconds = batch * m * n * width / dram_bytes_per_s
    best: Seconds = {}
    for rows, columns in reversed(_ARRAY_TILES if on_arrays else _LANE_TILES):
        tiles = batch * np.ceil(long / rows) * np.ceil(short / columns)
        # With fewer tiles than cores, k is split too, and the partial sums go through the L2.
        splits = np.maximum(1, np.floor(np.minimum(gpu.cores / tiles, k / _SHORTEST_SPLIT)))
        waves, steps = np.ceil(tiles * splits / gpu.cores), np.ceil(k / splits / 8) * 8
        if on_arrays:
            cycles = array_cycles(gpu, rows, columns, steps, fit)
        else:
            cycles = _lane_cycles(gpu, rows, columns, steps, fit, linear=linear)
        live_rows, live_columns = np.minimum(rows, long), np.minimum(columns, short)
        loaded = (live_rows + live_columns) * steps * width
        stored = live_rows * live_columns * np.where(splits > 1, 8, width)
        in_step = np.maximum(rows, np.sqrt(gpu.cores * rows * columns) / (1 + steps / fit.drift_steps))
        read = _dram_reads(gpu, m * k * width, n, in_step) + _dram_reads(gpu, k * n * width, m, in_step)
        seconds = _overlap(
            {
                "tensor" if on_arrays else "vector": waves * cycles / sustained_hz,
                "l2": waves * (loaded + stored) / gpu.port_bytes_per_s,
                "dram": batch * read / dram_bytes_per_s + (1 - exposed) * store_seconds,
            },
            fit.fp16_overlap_norm if on_arrays else fit.overlap_norm,
        )
        if best:
            better = tile_fits(gpu, rows, columns) & (total(seconds) < total(best))
            seconds = {resource: np.where(better, seconds[resource], best[resource]) for resource in best}
        best = seconds
    best["dram"] = best["dram"] + exposed * store_seconds
    if linear and gpu.compute_capability < 7:
        # On long rows, a large and a small Pascal GPU are measured to sink to the same rate.
        stalled = m * n * k / fit.pascal_macs_per_s / (1 + fit.pascal_row_bytes / (k * width))
        best["dram"] = best["dram"] + np.maximum(0, stalled - total(best))
    return best | {"launch": _launch_seconds("matmul", dtype, fit)}


def _dram_reads(gpu: Hardware, operand_bytes: Numbers, uses: Numbers, in_step: Numbers) -> Numbers:
    """What half the L2 cannot keep of an operand is read again for each block of outputs that shares it."""
    block = np.maximum(in_step, np.sqrt(gpu.l2_bytes / _L2_BYTES_PER_OUTPUT))
    evicted = np.maximum(0, operand_bytes - gpu.l2_bytes / 2)
    rereads: Numbers = evicted * np.maximum(0, uses / block - 1)
    return operand_bytes + rereads


def tile_fits(gpu: Hardware, rows: int, columns: int) -> np.ndarray:
    """Staged operands need SRAM. The fp32 sums may take what is left, and three quarters of the registers."""
    spare_sram = gpu.sram_bytes - (rows + columns) * _STAGED_BYTES
    registers = 0.75 * _REGISTER_BYTES_PER_LANE * gpu.fp32_lanes_per_core
    return np.asarray((spare_sram >= 0) & (rows * columns * 4 <= spare_sram + registers))


def array_cycles(gpu: Hardware, rows: int, columns: int, steps: Numbers, fit: Constants) -> Numbers:
    """A tile is cut into array-sized pieces, shared among the sublanes. Each fills and drains its array."""
    pieces = np.ceil(rows / gpu.array_rows) * np.ceil(columns / gpu.array_columns)
    cycles: Numbers = np.ceil(pieces / gpu.sublanes) * (steps + gpu.array_rows + gpu.array_columns)
    return cycles / fit.fp16_array_efficiency


def _lane_cycles(
    gpu: Hardware, rows: int, columns: int, steps: Numbers, fit: Constants, *, linear: bool
) -> Numbers:
    narrow = fit.narrow_tile_cost
    if not linear:
        narrow = fit.batched_narrow_tile_cost.get(f"{gpu.compute_capability:.1f}", narrow)
    wide = gpu.fp32_lanes_per_core >= 32 * gpu.sublanes
    rate = gpu.fp32_lanes_per_core * np.where(wide, fit.wide_lane_efficiency, fit.lane_efficiency)
    loads = 1 + narrow * (128 / rows + 128 / columns - 2)
    return rows * columns * steps * loads / rate


def vector_seconds(gpu: Hardware, op: str, dtype: str, m: Numbers, n: Numbers, fit: Constants) -> Seconds:
    """`op` on m rows of n elements."""
    kernel, width = VECTOR_KERNELS[op], ELEMENT_BYTES[dtype]
    per_core, missed = m * n / gpu.cores, 0.0
    if kernel.rereads:
        # A row is reduced on one core, and read again from DRAM if the rows in flight overflow the caches.
        per_core = np.ceil(m / gpu.cores) * n
        resident = getattr(fit, f"{op}_resident_rows")
        in_flight = np.minimum(resident, np.ceil(m / gpu.cores)) * n * width
        missed = kernel.rereads / (1 + ((gpu.l2_bytes / gpu.cores + gpu.sram_bytes) / in_flight) ** 2)
    instructions = kernel.instructions
    if op == "softmax" and dtype != "fp32":
        instructions = fit.fp16_softmax_instructions
    demands = {
        "vector": per_core * instructions / (gpu.fp32_lanes_per_core * gpu.clock_hz),
        "l2": per_core * (kernel.arrays + missed) * width / gpu.port_bytes_per_s,
        "dram": m * n * (kernel.arrays + missed) * width / _dram_bytes_per_s(gpu, fit),
    }
    return _overlap(demands, fit.overlap_norm) | {"launch": _launch_seconds(op, dtype, fit)}


# NCCL's own planning figures for a ring over NVLink: start-up, each hop, and the share of the line rate.
_RING_PROTOCOLS = ((6.6e-6, 0.6e-6, 0.4), (8.4e-6, 3.4e-6, 0.8))


def transfer_seconds(gpu: Hardware, hops: int, bytes_per_hop: float, fit: Constants) -> Seconds:
    """Messages sent one after another, with the better of a low-latency and a high-bandwidth protocol."""
    (quick_wait, quick_wire), (bulk_wait, bulk_wire) = (
        (start + hops * hop, hops * bytes_per_hop / (share * gpu.link_bytes_per_s))
        for start, hop, share in _RING_PROTOCOLS
    )
    quick = quick_wait + quick_wire < bulk_wait + bulk_wire
    return {
        "interconnect": np.where(quick, quick_wire, bulk_wire),
        "launch": fit.fp16_launch_seconds + np.where(quick, quick_wait, bulk_wait),
    }


def all_reduce_seconds(gpu: Hardware, gpus: int, size_bytes: float, fit: Constants) -> Seconds:
    """A ring: reduce-scatter, then all-gather."""
    return transfer_seconds(gpu, 2 * (gpus - 1), size_bytes / gpus, fit)
