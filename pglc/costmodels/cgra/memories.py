"""SRAM macros, by formulas that are fitted to CACTI. A wide memory is made of 32-bit slices."""

import json
from collections.abc import Iterable
from functools import cache
from math import log2, sqrt
from pathlib import Path
from typing import NamedTuple

from pglc.ir.cgra_architecture import Architecture

MACROS = Path(__file__).with_name("cacti.json")
LEAST_DEPTH = 32  # CACTI lays out nothing shallower, so such a memory is priced as a part of this one
_LONGEST_FITTED_WIRE = 2048
MEMORY_PARTS = ("configuration", "scratchpad")


class Macro(NamedTuple):
    """All but the access time are for one bit. The energy is the mean of a read's and a write's."""

    um2: float
    pj: float
    leakage_watts: float
    ns: float


Memory = tuple[str, Macro, int]  # with its part, and the bits that an array has of it


def macro_terms(depth: int, ports: int) -> dict[str, float]:
    """Each port adds wires to both sides of a cell, and the periphery is shared by the words."""
    side = sqrt(max(depth, LEAST_DEPTH))
    return {
        "one": 1,
        "ports": ports,
        "ports_squared": ports**2,
        "periphery": ports / side,
        "levels": log2(side),
        "side": side,
        "wire": side * ports,
        "wire_squared": (side * ports) ** 2,
        "wire_cubed": min(side * ports, _LONGEST_FITTED_WIRE) ** 2 * side * ports,
    }


@cache
def macro(depth: int, ports: int = 1) -> Macro:
    fits, terms = json.loads(MACROS.read_text()), macro_terms(depth, ports)
    return Macro(*(sum(fits[field][name] * each for name, each in terms.items()) for field in Macro._fields))


def bank(array: Architecture) -> Macro:
    """It has a port for DMA and one for each load-store tile. A description may give its area and energy."""
    own, found = array.scratchpad, macro(array.bank_words, 1 + array.tiles.count("lsu"))
    return found._replace(
        um2=found.um2 if own.area_um2_per_kib is None else own.area_um2_per_kib / 8192,
        pj=found.pj if own.energy_pj is None else own.energy_pj / 36,  # a byte has a dirty bit
    )


def macros_mm2(memories: Iterable[Memory]) -> dict[str, float]:
    parts = dict.fromkeys(MEMORY_PARTS, 0.0)
    for part, each, bits in memories:
        parts[part] += bits * each.um2 * 1e-6
    return parts


def macros_leakage_watts(memories: Iterable[Memory]) -> float:
    return sum(bits * each.leakage_watts for _, each, bits in memories)
