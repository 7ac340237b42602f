"""Energy and area. Each part is a sum of terms, whose prices in synthesis.json are fitted to the array's RTL.

A description may give some of those prices itself. Memories are macros.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from math import sqrt

from pglc.costmodels.cgra.cycles import LaunchCost
from pglc.costmodels.cgra.memories import Memory, bank, macro, macros_leakage_watts, macros_mm2
from pglc.costmodels.cgra.prices import Terms, priced, prices
from pglc.ir.cgra import MOST_LEVELS, Mapping, Node
from pglc.ir.cgra_architecture import UNITS, Architecture
from pglc.ir.operations import class_of

_FORMS = {"alu": 2, "lsu": 1}
_INNER_WORDS, _LONG_WORDS = {"mul": 1.5, "fpu": 4.5}, 3  # in a stage of a pipeline


def _given(own: dict[str, float | None]) -> dict[str, float]:
    return {name: each for name, each in own.items() if each is not None}


def _outputs(array: Architecture, kind: str) -> int:
    """A switch box's links and registers."""
    return 4 * array.mesh.tracks + array.unit(kind).registers


def _width(array: Architecture, kind: str = "alu") -> float:
    """Beside a 32-bit array's. Multipliers and dividers grow as the square."""
    return float((array.bits / 32) ** (2 if kind in ("mul", "fpu") else 1))


def _stage_words(array: Architecture, kind: str) -> float:
    """The registers in one lane's pipelines."""
    unit = array.unit(kind)
    if kind not in _INNER_WORDS:
        return unit.latency
    return (unit.latency - 1) * _INNER_WORDS[kind] + (unit.long_latency - 1) * _LONG_WORDS + 2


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


def _route_bits(array: Architecture, kind: str) -> int:
    return _outputs(array, kind) * ((_outputs(array, kind) + 4).bit_length() + 1)


def _memories(array: Architecture) -> Iterator[Memory]:
    yield "scratchpad", bank(array), 9 * 1024 * array.scratchpad.kib  # a byte has a dirty bit
    for kind, count in Counter(array.tiles).items():
        forms, issues = _FORMS.get(kind, 0), kind != "rf"
        single = _route_bits(array, kind) + issues * (95 + array.lanes * array.bits)
        widths = {
            1: single + 64 * (2 * forms + (kind == "lsu")),
            2: 3 * array.bits * issues,
            MOST_LEVELS: 64 * forms,
        }
        for words, width in widths.items():  # for each context
            yield "configuration", macro(words * array.contexts), count * words * array.contexts * width


@cache
def _logic_mm2(array: Architecture) -> dict[str, float]:
    own = {kind: array.unit(kind).area_um2 for kind in UNITS} | {"register": array.mesh.area_um2}
    parts = priced(area_terms(array), prices()["area_um2"] | _given(own))
    return {name: each * 1e-6 for name, each in parts.items()}


def memory_mm2(array: Architecture) -> dict[str, float]:
    return macros_mm2(_memories(array))


def area_mm2(array: Architecture) -> dict[str, float]:
    return _logic_mm2(array) | memory_mm2(array)


@cache
def _leakage_watts(array: Architecture) -> float:
    cells: float = sum(_logic_mm2(array).values()) * prices()["leakage_watts_per_mm2"]
    return cells + macros_leakage_watts(_memories(array))


def _operation_terms(node: Node) -> tuple[str, ...]:
    if class_of(node.opcode).is_long:
        return (f"{node.unit}_long",)
    return {"fmul": ("fpu_multiply",), "fma": ("fpu_multiply", "fpu")}.get(node.opcode, (node.unit,))


def _held_words(array: Architecture, node: Node) -> float:
    """The registers that one lane clocks for an operation."""
    inner = _LONG_WORDS if class_of(node.opcode).is_long else _INNER_WORDS.get(node.unit, 1)
    return 1 + inner * (node.latency(array) - 1)


def scratchpad_pj(mapping: Mapping, cost: LaunchCost) -> float:
    """Loads read whole words, which lanes share. A word that is read in every cycle is paid for once."""
    array, kernel, size = mapping.architecture, mapping.kernel, 0.0
    lanes = 1 if kernel.lane_level is None else array.lanes
    for node in kernel.nodes:
        if (port := node.port) and not port.gate and port.buffer is not None:
            *outer, last = (d.slopes[kernel.lane_level or 0] for d in kernel.buffers[port.buffer].dimensions)
            apart = array.word_bytes if any(outer) else min(array.word_bytes, abs(last) * port.bytes)
            least = array.word_bytes if mapping.ii > 1 or not apart else 0
            size += lanes * port.bytes if node.opcode == "store" else max(least, lanes * apart)
    return 9 * (cost.cycles["steady"] / mapping.ii * size + cost.banked_bytes) * bank(array).pj


def _given_pj(array: Architecture) -> dict[str, float]:
    own = {kind: array.unit(kind).energy_pj for kind in UNITS} | {"register": array.mesh.energy_pj}
    own |= {f"{kind}_long": array.unit(kind).long_energy_pj for kind in _INNER_WORDS}
    return _given(own | {"fpu_multiply": array.fpu.multiply_energy_pj})


def _unit_terms(mapping: Mapping, lanes: int) -> dict[str, float]:
    """Of one iteration. Above an II of 1, operands return to zero after each use, even in idle lanes.

    That switches a unit twice, unless the description gives its whole price.
    """
    array, terms = mapping.architecture, defaultdict[str, float](float)
    given = _given_pj(array)
    for node in mapping.kernel.nodes:
        width = _width(array, node.unit) if node.bits > 32 else _width(array)
        for name in _operation_terms(node):
            terms[name] += lanes * width * (1 if mapping.ii == 1 or name in given else 2)
        if mapping.ii > 1 and node.unit in _INNER_WORDS and node.unit not in given:
            terms[f"idle_{node.unit}"] += (array.lanes - lanes) * width
    return terms


def energy_terms(mapping: Mapping, cost: LaunchCost) -> Terms:
    array, kernel, cycles = mapping.architecture, mapping.kernel, sum(cost.cycles.values())
    lanes, tiles = 1 if kernel.lane_level is None else array.lanes, len(array.tiles)
    steps, rounds = (
        cost.cycles["steady"] / mapping.ii,
        (cost.cycles["steady"] + cost.cycles["drain"]) / mapping.ii,
    )
    issues, hops, words = steps * len(kernel.nodes), rounds * len(mapping.hops), lanes * _width(array)
    outputs = sum(_outputs(array, kind) for kind in array.tiles) / tiles
    forms = steps * sum(len(each.affines) or bool(each.port) for each in kernel.nodes)
    records = len(kernel.nodes) + len(mapping.hops) + kernel.values
    accesses = steps * words * sum(bool(each.port and not each.port.gate) for each in kernel.nodes)
    requests = cost.external_bytes / array.dma.burst_bytes
    contexts, changes = sqrt(array.contexts / 32), mapping.ii > 1
    return {
        "units": {name: steps * each for name, each in _unit_terms(mapping, lanes).items()},
        "mesh": {
            "register": hops * words,
            "result": issues * words * outputs,
            "selection": (issues + hops) * words * changes,
            "idle_selection": issues * (array.lanes - lanes) * _width(array) * changes,
        },
        "control": {
            "counters": steps,
            "decoder": rounds * mapping.ii * tiles * changes,
            "issue": issues * changes,
            "form_lane": forms * array.lanes,
            "record": records * tiles,
            "record_lane": records * tiles * array.lanes * _width(array),
        },
        "crossbar": {
            "lane_port": accesses,
            "crosspoint": accesses * array.scratchpad.banks,
            "emptied_port": accesses * changes,
        },
        "dma": {
            "byte": cost.dma_bytes,
            "bank_byte": cost.banked_bytes * array.scratchpad.banks,
            "beat": cost.dma_bytes / array.beat_bytes,
            "request": requests,
        },
        "clock": {
            "launch": 1,
            "cycle": cycles,
            "gate_cycle": cycles * array.lanes * tiles * outputs,
            "clocked_hop": hops * words,
            "clocked_stage": steps * words * sum(_held_words(array, each) for each in kernel.nodes),
            "clocked_tag": steps * changes * sum(each.latency(array) for each in kernel.nodes),
            "clocked_request": requests,
        },
        "configuration": {
            "instruction": contexts * rounds * len(kernel.nodes) * changes,
            "route": contexts * hops * outputs * changes,
            "form_write": contexts * forms,
            "form_read": contexts * forms * changes,
            "loading": contexts * records,
        },
    }


def energy_joules(mapping: Mapping, cost: LaunchCost) -> dict[str, float]:
    array = mapping.architecture
    picojoules = priced(energy_terms(mapping, cost), prices()["energy_pj"] | _given_pj(array)) | {
        "scratchpad": scratchpad_pj(mapping, cost),
        "leakage": _leakage_watts(array) * sum(cost.cycles.values()) / array.clock_mhz * 1e6,
        "external": (cost.dma_bytes + cost.external_bytes) * array.external.energy_pj_per_byte,
    }
    return {name: each * 1e-12 for name, each in picojoules.items()}
