"""The model's fitted constants, and their file."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cache
from pathlib import Path

from pglc.errors import PglcError
from pglc.support.files import writing

_VERSION = 1


@dataclass(frozen=True)
class Constants:
    """The defaults are first guesses, for a fit to start from. `shipped_constants` gives the fitted ones."""

    hbm_efficiency: float = 0.88
    gddr_efficiency: float = 0.75
    sustained_over_base_clock: float = 1.5
    lane_efficiency: float = 0.95
    wide_lane_efficiency: float = 0.8
    """With 32 lanes to a scheduler, each load takes the issue slot of a multiply-add."""
    overlap_norm: float = 4.0
    """1 if arithmetic and memory traffic took turns, and infinite if they overlapped perfectly."""
    narrow_tile_cost: float = 0.2
    """The extra time for each multiply-add when one side of a 128 x 128 tile is halved."""
    exposed_store_share: float = 0.3
    """The part of the time to write an fp32 product that no arithmetic hides."""
    drift_steps: float = 30000.0
    """Steps along k after which neighbouring tiles are too far apart to share their loads."""
    pascal_row_bytes: float = 80000.0
    """Before Volta, a linear layer with rows well past this length sinks to `pascal_macs_per_s`."""
    pascal_macs_per_s: float = 1e12
    softmax_resident_rows: float = 4.0
    layernorm_resident_rows: float = 16.0
    launch_seconds: float = 1e-5
    fp16_array_efficiency: float = 0.92
    fp16_overlap_norm: float = 4.0
    fp16_softmax_instructions: float = 12.0
    fp16_matmul_launch_seconds: float = 2.5e-5
    fp16_launch_seconds: float = 1.2e-5
    fp16_layernorm_launch_seconds: float = 5e-5
    fp16_gelu_launch_seconds: float = 4.5e-5
    batched_narrow_tile_cost: Mapping[str, float] = field(default_factory=dict)
    """By compute capability: some generations' libraries have no narrow kernel for batched products."""


SCALARS = tuple(item.name for item in fields(Constants) if item.type is float)


@cache
def shipped_constants() -> Constants:
    return read_constants(Path(__file__).with_name("constants.json"))


def read_constants(path: Path) -> Constants:
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] != _VERSION:
            raise PglcError(f"{path} has version {stored['version']}, and this pglc reads version {_VERSION}")
        constants = Constants(**stored["constants"])
        values = {name: getattr(constants, name) for name in SCALARS} | {**constants.batched_narrow_tile_cost}
        if bad := [name for name, value in values.items() if not 1e-30 < value < 1e30]:
            raise PglcError(f"{path}: {bad[0]} must be a positive number, from 1e-30 to 1e30")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PglcError(f"cannot read {path} as a file from `pglc train gpu`: {error}") from error
    return constants


def write_constants(constants: Constants, path: Path) -> None:
    with writing(path) as draft:
        draft.write_text(json.dumps({"version": _VERSION, "constants": asdict(constants)}, indent=2) + "\n")
