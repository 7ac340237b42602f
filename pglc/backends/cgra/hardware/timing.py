"""Times a synthesised array with OpenSTA, along paths that cross its modules and go through its memories.

Lanes are alike, and so are tiles of one kind, so only the last of each is timed. Signals that go to all of
them are thereby taken to arrive at once, as the clock is.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from pglc.backends.cgra.hardware.design import TOP
from pglc.backends.cgra.hardware.netlist import Flat, Nets
from pglc.backends.cgra.hardware.synthesis import PARTS, Module, Synthesised
from pglc.backends.cgra.hardware.verilator import run_in
from pglc.errors import PglcError
from pglc.toolchain.cache import built_once, file_parts

_DMA, _ACCESS = "cgra_dma", "cgra_access"
_SCRIPT = """
read_liberty cells.lib
read_liberty joins.lib
read_verilog array.v
link_design array
create_clock -name clock -period 100 [get_ports clk]
set_input_delay -clock clock 0 [get_ports n*]
set_output_delay -clock clock 0 [all_outputs]
foreach path {{{paths}}} {{
  foreach ends [list [get_cells -quiet ${{path}}_*] [get_ports -quiet ${{path}}_*]] {{
    if {{[llength $ends]}} {{ report_checks -to $ends -format end -digits 3 }}
  }}
}}
"""
_THRESHOLDS = {"input": 50, "output": 50, "slew_lower": 30, "slew_upper": 70}
_JOIN = """cell (join{number}) {{
  pin (a) {{ direction : input; capacitance : 0.0005; }}
  pin (b) {{ direction : input; capacitance : 0.0005; }}
  pin (z) {{ direction : output; timing () {{
    related_pin : "a b"; timing_sense : non_unate;
    cell_rise (scalar) {{ values ("{ns}"); }} rise_transition (scalar) {{ values ("0.02"); }}
    cell_fall (scalar) {{ values ("{ns}"); }} fall_transition (scalar) {{ values ("0.02"); }}
  }} }}
}}
"""


def _path_to(module: Module, is_flop: bool) -> str:
    """Whatever gates a clock outside DMA waits to hear whether an access stalls the array."""
    if module.name in (_DMA, "cgra_rows"):
        return _DMA
    return (
        module.name if is_flop and module.name in PARTS["units"] and module.name != "cgra_delay" else _ACCESS
    )


class _Verilog:
    """Clocked cells and outputs are named for their paths. A memory's port is a chain of cells that join."""

    def __init__(self, design: Synthesised) -> None:
        flat = Flat(design, is_sample=True)
        self.lines: list[str] = []
        self.delays: dict[float, int] = {}
        self.ports = {"clk": "input"}
        top = flat.locals[Module(TOP)].ports
        self._clock = int(flat.source[top["clk"][1][0]])
        for module, numbers in flat.placed:
            names = self._names(flat.source[numbers])
            for each in design.netlists[module].content["cells"].values():
                if cell := design.library.cells.get(each["type"]):
                    wired = (
                        f".{pin}({names[int(bits[0])]})" for pin, bits in each["connections"].items() if bits
                    )
                    name = (
                        f"{_path_to(module, bool(cell.clock)) if cell.is_clocked else 'u'}_{len(self.lines)}"
                    )
                    self.lines.append(f"{each['type']} {name} ({', '.join(wired)});")
        for holder, memory, pins in flat.memory_ports():
            read = self._joined(self._names(pins["reads"], pins["read_at"]))
            for at, net in enumerate(self._names(pins["read_data"])):
                read = self._join(read, read, net, 0 if at else design.macro(holder, memory).ns)
            self._end(_ACCESS, self._names(pins["writes"], pins["write_at"], pins["write_data"]))
        for name, (is_output, nets) in top.items():
            if is_output:
                self._end(_DMA if name.startswith("dma_") else _ACCESS, self._names(flat.source[nets]))
            else:
                self.ports |= dict.fromkeys(self._names(flat.source[nets]), "input")

    def _names(self, *nets: Nets) -> list[str]:
        return ["clk" if net == self._clock else f"n{net}" for each in nets for net in each.tolist()]

    def _join(self, a: str, b: str, z: str | None = None, ns: float = 0) -> str:
        number, z = self.delays.setdefault(ns, len(self.delays)), z or f"j{len(self.lines)}"
        self.lines.append(f"join{number} u{len(self.lines)} (.a({a}), .b({b}), .z({z}));")
        return z

    def _joined(self, nets: Iterable[str]) -> str:
        last, *others = nets
        for each in others:
            last = self._join(last, each)
        return last

    def _end(self, path: str, nets: Iterable[str]) -> None:
        last = self._joined(nets)
        self.ports[self._join(last, last, f"{path}_{len(self.lines)}")] = "output"

    def files(self) -> dict[str, str]:
        ports = [f"{way} {name};" for name, way in self.ports.items()]
        header = ['delay_model : table_lookup; time_unit : "1ns"; capacitive_load_unit (1, pf);']
        header += [
            f"{name}_threshold_pct_{way} : {at};"
            for name, at in _THRESHOLDS.items()
            for way in ("rise", "fall")
        ]
        joins = [_JOIN.format(number=number, ns=ns) for ns, number in self.delays.items()]
        return {
            "array.v": "\n".join(
                [f"module array ({', '.join(self.ports)});", *ports, *self.lines, "endmodule\n"]
            ),
            "joins.lib": "\n".join(["library (joins) {", *header, *joins, "}\n"]),
            "timing.tcl": _SCRIPT.format(paths=" ".join((*PARTS["units"], _DMA, _ACCESS))),
        }


def delays_ns(design: Synthesised) -> dict[str, float]:
    """The longest path that ends in each kind of unit, in DMA, and in the rest, which accesses hold up."""

    def build(directory: Path) -> None:
        files, found = _Verilog(design).files(), dict[str, float]()
        for name, text in files.items():
            (directory / name).write_text(text)
        (directory / "cells.lib").symlink_to(design.library.trimmed)
        report = run_in(directory, ["sta", "-no_splash", "-exit", "timing.tcl"])
        for path, slack in re.findall(r"^(cgra_[a-z]+)_\d+\b.* (-?[\d.]+) \((?:MET|VIOLATED)", report, re.M):
            found[path] = max(found.get(path, 0), (100 - float(slack)) * design.library.nanoseconds)
        if not found:
            raise PglcError(f"OpenSTA found no path:\n{report[-2000:]}")
        (directory / "array.v").unlink()
        (directory / "delays").write_text(json.dumps(found))

    timed = built_once("timing", [*design.key, *file_parts([Path(__file__)])], build)
    return dict(json.loads((timed / "delays").read_text()))
