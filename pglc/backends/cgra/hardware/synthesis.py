"""Maps an array's RTL to a library's cells with Yosys.

Each module is synthesised once for its parameters, with those inside it as black boxes, and is cached.
So nothing is optimised across modules. Memories stay macros, which formulas that are fitted to CACTI price.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from pglc.backends.cgra.hardware.design import FOLDER, SHARED, SIZES, TOP, verilog
from pglc.backends.cgra.hardware.liberty import Library
from pglc.backends.cgra.hardware.verilator import run_in
from pglc.costmodels.cgra.memories import (
    MEMORY_PARTS,
    Macro,
    Memory,
    bank,
    macro,
    macros_leakage_watts,
    macros_mm2,
)
from pglc.errors import PglcError
from pglc.ir.cgra_architecture import Architecture
from pglc.toolchain.cache import built_once, digest

MEMORY = "cgra_memory"
PARTS = {
    "units": ("cgra_alu", "cgra_delay", "cgra_product", "cgra_quotient", "cgra_fused", "cgra_recurrence"),
    "mesh": ("cgra_switch",),
    "control": (TOP, *(f"cgra_{name}" for name in "tile counters decoder routes tags form spread".split())),
    "crossbar": ("cgra_access",),
    "dma": ("cgra_dma", "cgra_rows", "cgra_external"),
}
_PART_OF = {module: part for part, modules in PARTS.items() for module in modules}
_SCRIPT = """
read_verilog -sv {shared}
{boxes}
read_verilog -sv -defer {name}.sv
hierarchy -top {name} {parameters}
synth -noabc -nofsm -noshare -run coarse:check
clockgate -liberty cells.lib -min_net_size 4
dfflegalize -cell $_DFF_P_ x
dfflibmap -liberty cells.lib
setundef -zero -undriven
abc -liberty cells.lib -constr ports -script +strash;&get,-n;&dch;&nf;&put;topo;buffer,-p;upsize;dnsize
opt_clean -purge
rename -top cgra_part
write_json module.json
"""


class Module(NamedTuple):
    name: str
    parameters: tuple[tuple[str, int], ...] = ()

    @classmethod
    def of(cls, cell: dict[str, Any]) -> "Module":
        return cls(
            cell["type"], tuple(sorted((name, int(bits, 2)) for name, bits in cell["parameters"].items()))
        )

    @property
    def part(self) -> str:
        return _PART_OF[self.name]

    @property
    def memory_part(self) -> str:
        """That of the memories in it."""
        return MEMORY_PARTS[self.name == TOP]

    @property
    def ports(self) -> int:
        """Of a memory."""
        return dict(self.parameters).get("PORTS", 1)

    @property
    def bits(self) -> int:
        """Of a memory."""
        return prod(size for name, size in self.parameters if name in ("DEPTH", "PART", "PARTS"))


@dataclass(frozen=True)
class Netlist:
    """One module in cells, as Yosys has written it."""

    directory: Path

    @cached_property
    def content(self) -> dict[str, Any]:
        return dict(json.loads((self.directory / "module.json").read_text())["modules"]["cgra_part"])

    @cached_property
    def cells(self) -> Counter[Module]:
        """The library's and the design's."""
        return Counter(Module.of(each) for each in self.content["cells"].values())

    @property
    def children(self) -> list[Module]:
        return [each for each in self.cells if each.name in _PART_OF]


@cache
def _yosys_version() -> str:
    version = run_in(Path(), ["yosys", "-V"])
    if "clockgate" not in run_in(Path(), ["yosys", "-Q", "-p", "help"]):
        raise PglcError(f"{version.strip()} cannot gate clocks: use a newer one, such as conda-forge's")
    return version


def _netlist(module: Module, sources: dict[str, str], library: Library) -> Netlist:
    own = sources[f"{module.name}.sv"]
    boxes = [f"{name}.sv" for name in (MEMORY, *_PART_OF) if re.search(rf"^(?!module).*\b{name} ", own, re.M)]
    shared = [*SHARED, *[SIZES] * (module.name == TOP)]
    script = _SCRIPT.format(
        shared=" ".join(shared),
        boxes="\n".join(f"read_verilog -sv -lib {each}" for each in boxes),
        name=module.name,
        parameters=" ".join(f"-chparam {name} {value}" for name, value in module.parameters),
    )
    files = {name: sources[name] for name in (*shared, *boxes, f"{module.name}.sv")}
    # ABC buffers an input only if it knows what drives it. An output has a load of 10 fF.
    files |= {"script.ys": script, "ports": f"set_driving_cell {library.buffer}\nset_load 10\n"}

    def build(directory: Path) -> None:
        for name, text in files.items():
            (directory / name).write_text(text)
        (directory / "cells.lib").symlink_to(library.trimmed)
        run_in(directory, ["yosys", "-q", "script.ys"])

    key = [_yosys_version(), library.trimmed.parent.name, *files.values()]
    return Netlist(built_once(f"{module.name}-{digest(key)[:4]}", key, build))


class Synthesised:
    """`netlists` are those of the distinct modules."""

    def __init__(self, array: Architecture, library: Library) -> None:
        self.array, self.library = array, library
        self.netlists: dict[Module, Netlist] = {}
        sources, wanted = verilog(array), [Module(TOP)]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            while wanted:
                made = list(pool.map(lambda each: _netlist(each, sources, library), wanted))
                self.netlists |= zip(wanted, made, strict=True)
                inside = dict.fromkeys(child for each in made for child in each.children)
                wanted = [each for each in inside if each not in self.netlists]
        used = {cell.name for each in self.netlists.values() for cell in each.cells}
        if unknown := sorted(used - {MEMORY, *_PART_OF, *library.cells}):
            raise PglcError(f"the cell {unknown[0]} is needed, and {library.name} does not describe it fully")

    def contents(self, module: Module | None = None, times: int = 1) -> Iterator[tuple[Module, Module, int]]:
        """Each kind of cell or memory with the module that holds it, and how many of those the array has."""
        module = module or Module(TOP)
        for cell, count in self.netlists[module].cells.items():
            if cell in self.netlists:
                yield from self.contents(cell, times * count)
            else:
                yield module, cell, times * count

    @cached_property
    def area_mm2(self) -> dict[str, float]:
        """Of the cells, by PARTS."""
        parts = dict.fromkeys(PARTS, 0.0)
        for module, cell, count in self.contents():
            if cell.name != MEMORY:
                parts[module.part] += count * self.library.cells[cell.name].area_um2 * 1e-6
        return parts

    def macro(self, holder: Module, memory: Module) -> Macro:
        return bank(self.array) if holder.name == TOP else macro(dict(memory.parameters)["DEPTH"])

    def _memories(self) -> Iterator[Memory]:
        for module, cell, count in self.contents():
            if cell.name == MEMORY:
                yield module.memory_part, self.macro(module, cell), count * cell.bits

    @cached_property
    def memory_mm2(self) -> dict[str, float]:
        return macros_mm2(self._memories())

    @cached_property
    def cell_leakage_watts(self) -> float:
        cells = self.library.cells
        return sum(
            n * cells[each.name].leakage_watts for _, each, n in self.contents() if each.name != MEMORY
        )

    @property
    def leakage_watts(self) -> float:
        return self.cell_leakage_watts + macros_leakage_watts(self._memories())

    @property
    def key(self) -> list[str]:
        """Of what is made from the joined netlist."""
        netlists = sorted(each.directory.name for each in self.netlists.values())
        return [*netlists, repr(sorted(self._memories())), (FOLDER / "netlist.py").read_text()]
