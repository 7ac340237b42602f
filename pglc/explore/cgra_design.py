"""A CGRA design: a reference array with its sizes changed."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pglc.costmodels.cgra.clock import clocked
from pglc.errors import PglcError
from pglc.explore.space import Space
from pglc.ir.cgra_architecture import MOST_LANES, Architecture

# What the architecture language can say, so that any design can be written down and compiled for.
_LARGEST = {
    "rows": 16, "columns": 16, "lanes": MOST_LANES, "scratchpad_kib": 16384, "banks": 64, "dma_bytes": 4096,
}  # fmt: skip


def _check(name: str, value: int) -> None:
    if value > _LARGEST[name]:
        raise PglcError(f"{name} is at most {_LARGEST[name]}, not {value}")
    if name in ("lanes", "banks") and value.bit_count() != 1:
        raise PglcError(f"{name} must be a power of two, not {value}")


class _CgraSpace(Space):
    def with_values(self, values: Mapping[str, Any]) -> Space:
        ladders = super().with_values(values).ladders
        for name, ladder in ladders.items():
            for value in ladder:
                _check(name, value)
        return _CgraSpace(ladders)


SPACE: Space = _CgraSpace(
    {
        "rows": (2, 3, 4, 6, 8),
        "columns": (2, 3, 4, 6, 8),
        "lanes": (1, 2, 4, 8, 16, 32),
        "scratchpad_kib": (8, 16, 32, 64, 128, 256, 512, 1024, 2048),
        "banks": (1, 2, 4, 8, 16, 32),
        "dma_bytes": (4, 8, 16, 32, 64, 128),
    }
)


def params_of(array: Architecture) -> dict[str, int]:
    return {
        "rows": array.rows,
        "columns": array.columns,
        "lanes": array.lanes,
        "scratchpad_kib": array.scratchpad.kib,
        "banks": array.scratchpad.banks,
        "dma_bytes": array.dma.bytes_per_cycle,
    }


def resized(reference: Architecture, params: Mapping[str, int]) -> Architecture:
    """The grid is cut or repeated. A given energy of an access goes as the square root of its bank's size."""
    for name, value in params.items():
        _check(name, value)
    grid = tuple(
        tuple(
            reference.grid[row % reference.rows][column % reference.columns]
            for column in range(params["columns"])
        )
        for row in range(params["rows"])
    )
    memory, kib, banks = reference.scratchpad, params["scratchpad_kib"], params["banks"]
    energy_pj = memory.energy_pj and memory.energy_pj * math.sqrt(kib / banks / (memory.kib / memory.banks))
    array = replace(
        reference,
        grid=grid,
        lanes=params["lanes"],
        scratchpad=replace(memory, kib=kib, banks=banks, energy_pj=energy_pj),
        dma=replace(reference.dma, bytes_per_cycle=params["dma_bytes"]),
    )
    return clocked(array)
