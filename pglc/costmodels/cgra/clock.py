"""The fastest clock that an array's RTL can take. Each kind of path has terms, with fitted nanoseconds."""

from dataclasses import replace
from math import ceil, log2

from pglc.costmodels.cgra.memories import bank
from pglc.costmodels.cgra.prices import Terms, priced, prices
from pglc.ir.cgra_architecture import Architecture


def path_terms(array: Architecture) -> Terms:
    """By the module in which a path ends. A unit spreads its steps evenly over its latency."""
    carry, levels = log2(array.bits) / 5, log2(array.lanes)  # a carry's time is beside that of 32 bits

    def unit(name: str, steps: int, latency: int) -> dict[str, float]:
        return {name: carry, f"{name}_step": carry * ceil(steps / latency)}

    paths: Terms = {
        "cgra_access": {
            "access": 1,
            "access_lane": array.lanes,
            "access_lane_level": levels,
            "access_bank_level": log2(array.scratchpad.banks),
            "access_bank": bank(array).ns,
        },
        "cgra_dma": {"dma": 1, "dma_level": log2(array.beat_bytes), "dma_bank": bank(array).ns},
    }
    if "alu" in array.tiles:
        paths["cgra_alu"] = {"alu": 1, "alu_carry": carry, "alu_lane_level": levels}
    if "mul" in array.tiles:
        paths["cgra_product"] = unit("product", 2, array.mul.latency)
        paths["cgra_quotient"] = unit("quotient", array.bits + 7, array.mul.long_latency)
    if "fpu" in array.tiles:
        paths["cgra_fused"] = unit("fused", 5, array.fpu.latency)
        paths["cgra_recurrence"] = unit("recurrence", {32: 36, 64: 65}[array.bits], array.fpu.long_latency)
    return paths


def clocked(array: Architecture) -> Architecture:
    """At the clock that its slowest path allows, unless its description gives one."""
    if array.gives_clock:
        return array
    period_ns = max(priced(path_terms(array), prices()["path_ns"]).values())
    return replace(array, clock_mhz=max(1, int(1e3 / period_ns)))
