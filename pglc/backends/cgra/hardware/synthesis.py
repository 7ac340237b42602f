"""Maps an array's RTL to a library's cells with Yosys, and times it with OpenSTA.

Each module is synthesised once for its parameters, with those inside it as black boxes, and is cached.
So nothing is optimised across modules. Memories stay macros, which the cost model's figures price.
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

from pglc.backends.cgra.hardware.design import SHARED, SIZES, TOP, verilog
from pglc.backends.cgra.hardware.liberty import Library
from pglc.backends.cgra.hardware.verilator import run_in
from pglc.costmodels.cgra.energy import memory_mm2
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
abc -liberty cells.lib -script +strash;dc2;map;topo;buffer,-p
opt_clean -purge
rename -top cgra_part
write_json module.json
write_verilog -noattr -noexpr -simple-lhs module.v
"""
_TIMING = """
read_liberty cells.lib
read_verilog module.v
link_design cgra_part
create_clock -name clock -period 100 [get_ports -quiet clk]
set_input_delay -clock clock 0 [lsearch -all -inline -not -exact [all_inputs] [get_ports -quiet clk]]
set_output_delay -clock clock 0 [all_outputs]
report_worst_slack -digits 3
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
    files = {name: sources[name] for name in (*shared, *boxes, f"{module.name}.sv")} | {"script.ys": script}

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

    @cached_property
    def memory_mm2(self) -> dict[str, float]:
        parts = {"configuration": 0.0, "scratchpad": 0.0}
        for module, cell, count in self.contents():
            if cell.name == MEMORY:
                parts["scratchpad" if module.name == TOP else "configuration"] += count * memory_mm2(
                    self.array, cell.bits
                )
        return parts

    @cached_property
    def leakage_watts(self) -> float:
        cells = self.library.cells
        return sum(
            n * cells[cell.name].leakage_watts for _, cell, n in self.contents() if cell.name != MEMORY
        )

    @cached_property
    def delays_ns(self) -> dict[str, float]:
        """The longest path in each kind of module that holds no other. One across modules is longer."""
        found: dict[str, float] = {}
        for module, netlist in self.netlists.items():
            if netlist.cells and all(each.name in self.library.cells for each in netlist.cells):
                found[module.name] = max(found.get(module.name, 0), self._delay_ns(netlist))
        return found

    def _delay_ns(self, netlist: Netlist) -> float:
        def build(directory: Path) -> None:
            (directory / "timing.tcl").write_text(_TIMING)
            for name in ("cells.lib", "module.v"):
                (directory / name).symlink_to(netlist.directory / name)
            report = run_in(directory, ["sta", "-no_splash", "-exit", "timing.tcl"])
            if not (slack := re.search(r"worst slack (-?[\d.]+)", report)):
                raise PglcError(f"OpenSTA found no path:\n{report[-2000:]}")
            (directory / "delay").write_text(str(100 - float(slack[1])))

        timed = built_once("timing", [netlist.directory.name, _TIMING], build)
        return float((timed / "delay").read_text()) * self.library.nanoseconds
