"""An array as Verilog, and what synthesis says of it."""

from pathlib import Path
from typing import NamedTuple

from pglc.backends.cgra.hardware.design import files_for
from pglc.backends.cgra.hardware.liberty import read_library
from pglc.backends.cgra.hardware.synthesis import Synthesised
from pglc.backends.cgra.hardware.timing import delays_ns
from pglc.costmodels.cgra.description import read_architecture
from pglc.errors import PglcError
from pglc.support.files import writing


class Report(NamedTuple):
    """The `breakdown` of the area has the cells, and then the memories as CACTI prices them."""

    library: str
    area_mm2: float
    breakdown: dict[str, float]
    leakage_watts: float
    clock_mhz: float
    slowest: str


def write_rtl(cgra: str | Path, directory: Path) -> None:
    """A folder that holds anything else is refused, so that nobody's own Makefile is lost."""
    files = files_for(read_architecture(cgra))
    if not (directory / "sizes.sv").exists() and (taken := [n for n in files if (directory / n).exists()]):
        raise PglcError(f"{directory} already has a {taken[0]}: name another folder")
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in sorted(files.items(), key=lambda each: each[0] != "sizes.sv"):
        with writing(directory / name) as draft:
            draft.write_text(text)


def synthesise(cgra: str | Path, library: Path) -> Report:
    design = Synthesised(read_architecture(cgra), read_library(library))
    parts, delays = design.area_mm2 | design.memory_mm2, delays_ns(design)
    slowest = max(delays, key=delays.__getitem__)
    return Report(
        design.library.name, sum(parts.values()), parts, design.leakage_watts, 1e3 / delays[slowest], slowest
    )
