"""Energy and area. Each part is a sum of terms, whose prices in synthesis.json are fitted to the array's RTL.

A description may give some of those prices itself. Memories are macros, which only the description prices.
"""

import json
from collections import Counter
from functools import cache
from math import sqrt
from pathlib import Path
from typing import Any

from pglc.costmodels.cgra.cycles import LaunchCost
from pglc.ir.cgra import MOST_LEVELS, Mapping, Node
from pglc.ir.cgra_architecture import UNITS, Architecture
from pglc.ir.operations import class_of

PRICES = Path(__file__).with_name("synthesis.json")
Terms = dict[str, dict[str, float]]  # how much of each term each part has
_FORMS = {"alu": 2, "lsu": 1}
_REFERENCE_BITS, _REFERENCE_PJ_PER_BIT = 8 * 8192, 5 / 32  # an SRAM of 8 KiB


@cache
def _prices() -> dict[str, Any]:
    return dict(json.loads(PRICES.read_text()))


def priced(terms: Terms, prices: dict[str, float]) -> dict[str, float]:
    return {part: sum(prices[name] * count for name, count in own.items()) for part, own in terms.items()}


def _given(own: dict[str, float | None]) -> dict[str, float]:
    return {name: each for name, each in own.items() if each is not None}


def context_pj_per_bit(bits: int) -> float:
    """An access costs as the square root of a memory's size."""
    return _REFERENCE_PJ_PER_BIT * sqrt(bits / _REFERENCE_BITS)


def scratchpad_pj_per_bit(array: Architecture) -> float:
    return array.scratchpad.energy_pj / 32


def memory_mm2(array: Architecture, bits: float) -> float:
    return bits / 8192 * array.scratchpad.area_um2_per_kib * 1e-6


def _outputs(array: Architecture, kind: str) -> int:
    """A switch box's links and registers."""
    return 4 * array.mesh.tracks + array.unit(kind).registers


def _width(array: Architecture, kind: str = "alu") -> float:
    """Beside a 32-bit array's. Multipliers and dividers grow as the square."""
    return float((array.bits / 32) ** (2 if kind in ("mul", "fpu") else 1))


def _stage_words(array: Architecture, kind: str) -> float:
    """The registers in one lane's pipelines."""
    unit = array.unit(kind)
    inner = {"mul": 1.5, "fpu": 4.5}.get(kind)
    return (unit.latency - 1) * inner + 3 * (unit.long_latency - 1) + 2 if inner else unit.latency


def area_terms(array: Architecture) -> Terms:
    tiles, lanes, width = Counter(array.tiles), array.lanes, _width(array)
    units = [kind for kind in UNITS if kind != "rf" and array.unit(kind).area_um2 is None]
    outputs = {kind: _outputs(array, kind) for kind in tiles}
    registers = sum(count * outputs[kind] for kind, count in tiles.items())
    banks, beat = array.scratchpad.banks, array.beat_bytes
    return {
        "units": {kind: lanes * tiles[kind] * (_width(array, kind) if kind in units else 1) for kind in UNITS}
        | {"stage": lanes * width * sum(tiles[kind] * _stage_words(array, kind) for kind in units)},
        "mesh": {
            "register": lanes * width * registers,
            "multiplexer": lanes
            * width
            * sum(n * (outputs[k] + 3) * (outputs[k] + 4) for k, n in tiles.items()),
        },
        "control": {
            "counters": 1,
            "decoder": len(array.tiles) - tiles["rf"],
            "form": sum(tiles[kind] * count for kind, count in _FORMS.items()),
            "form_lane": tiles["alu"] * (lanes - 1),
            "tile_lane": lanes * width * (len(array.tiles) - tiles["rf"]),
        },
        "crossbar": {
            "crosspoint": tiles["lsu"] * lanes * banks * width,
            "lane_port": tiles["lsu"] * lanes * width,
        },
        "dma": {"engine": 1, "byte_pair": beat * beat, "bank_byte": banks * beat},
    }


def _context_bits(array: Architecture, kind: str) -> int:
    routes = _outputs(array, kind) * ((_outputs(array, kind) + 4).bit_length() + 1)
    forms = 64 * ((MOST_LEVELS + 2) * _FORMS.get(kind, 0) + (kind == "lsu"))
    return routes + forms + (95 + (6 + array.lanes) * array.bits) * (kind != "rf")


@cache
def _logic_mm2(array: Architecture) -> dict[str, float]:
    own = {kind: array.unit(kind).area_um2 for kind in UNITS} | {"register": array.mesh.area_um2}
    parts = priced(area_terms(array), _prices()["area_um2"] | _given(own))
    return {name: each * 1e-6 for name, each in parts.items()}


def area_mm2(array: Architecture) -> dict[str, float]:
    contexts = array.contexts * sum(_context_bits(array, kind) for kind in array.tiles)
    return _logic_mm2(array) | {
        "configuration": memory_mm2(array, contexts),
        "scratchpad": memory_mm2(array, 9 * 1024 * array.scratchpad.kib),  # a byte has a dirty bit
    }


def _operation_terms(node: Node) -> tuple[str, ...]:
    if class_of(node.opcode).is_long:
        return (f"{node.unit}_long",)
    return {"fmul": ("fpu_multiply",), "fma": ("fpu_multiply", "fpu")}.get(node.opcode, (node.unit,))


def scratchpad_pj(mapping: Mapping, cost: LaunchCost) -> float:
    """Lanes that want one word share it."""
    array, kernel, words = mapping.architecture, mapping.kernel, 0.0
    lanes = 1 if kernel.lane_level is None else array.lanes
    for port in (each.port for each in kernel.nodes if each.port and not each.port.gate):
        if port.buffer is not None:
            *outer, last = (d.slopes[kernel.lane_level or 0] for d in kernel.buffers[port.buffer].dimensions)
            share = 1 if any(outer) else min(1, abs(last) * port.bytes / array.word_bytes)
            words += max(1, lanes * share)
    bits = cost.cycles["steady"] / mapping.ii * words * array.bits + 8 * cost.dma_bytes
    return bits * scratchpad_pj_per_bit(array)


def energy_terms(mapping: Mapping, cost: LaunchCost) -> Terms:
    array, kernel, cycles = mapping.architecture, mapping.kernel, sum(cost.cycles.values())
    lanes, tiles = 1 if kernel.lane_level is None else array.lanes, len(array.tiles)
    steps, running = cost.cycles["steady"] / mapping.ii, cost.cycles["steady"] + cost.cycles["drain"]
    operations: dict[str, float] = {}
    for node in kernel.nodes:
        for name in _operation_terms(node):
            operations[name] = operations.get(name, 0) + steps * lanes * _width(array, node.unit)
    issues, hops = steps * len(kernel.nodes), running / mapping.ii * len(mapping.hops)
    words = (issues + hops) * lanes * _width(array)
    registers = sum(_outputs(array, kind) for kind in array.tiles)
    forms = steps * sum(len(each.affines) or bool(each.port) for each in kernel.nodes)
    records = len(kernel.nodes) + len(mapping.hops) + kernel.values
    accesses = (
        steps * lanes * _width(array) * sum(bool(each.port and not each.port.gate) for each in kernel.nodes)
    )
    contexts, changes = sqrt(array.contexts / 32), mapping.ii > 1
    return {
        "units": operations,
        "mesh": {
            "register": words,
            "multiplexer": words * registers / tiles,
            "result": issues * lanes * _width(array) * registers / tiles,
            "selection": (issues + hops) * array.lanes * _width(array) * changes,
        },
        "control": {
            "counters": steps,
            "decoder": running * tiles * changes,
            "issue": issues * changes,
            "form": forms,
            "form_lane": forms * array.lanes,
            "record": records * tiles,
        },
        "crossbar": {"lane_port": accesses, "crosspoint": accesses * array.scratchpad.banks},
        "dma": {
            "byte": cost.dma_bytes,
            "bank_byte": cost.dma_bytes * array.scratchpad.banks,
            "request": cost.external_bytes / array.dma.burst_bytes,
        },
        "clock": {
            "cycle": cycles,
            "tile_cycle": cycles * tiles,
            "gate_cycle": cycles * array.lanes * registers,
            "clocked_word": words,
            "clocked_step": steps,
            "clocked_byte": cost.dma_bytes,
        },
        "configuration": {
            "instruction": contexts * running / mapping.ii * len(kernel.nodes) * changes,
            "route": contexts * hops * changes,
            "form_context": contexts * forms,
            "loading": contexts * records,
        },
    }


def energy_joules(mapping: Mapping, cost: LaunchCost) -> dict[str, float]:
    array = mapping.architecture
    own = {kind: array.unit(kind).energy_pj for kind in UNITS} | {"register": array.mesh.energy_pj}
    own |= {f"{kind}_long": array.unit(kind).long_energy_pj for kind in ("mul", "fpu")}
    given = _given(own | {"fpu_multiply": array.fpu.multiply_energy_pj})
    watts = sum(_logic_mm2(array).values()) * _prices()["leakage_watts_per_mm2"]
    picojoules = priced(energy_terms(mapping, cost), _prices()["energy_pj"] | given) | {
        "scratchpad": scratchpad_pj(mapping, cost),
        "leakage": watts * sum(cost.cycles.values()) / array.clock_mhz * 1e6,
        "external": (cost.dma_bytes + cost.external_bytes) * array.external.energy_pj_per_byte,
    }
    return {name: each * 1e-12 for name, each in picojoules.items()}
