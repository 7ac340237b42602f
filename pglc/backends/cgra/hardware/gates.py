"""Joins a synthesised array's modules into one netlist, and builds the test bench around that."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pglc.backends.cgra.hardware.design import FOLDER, TOP, bench
from pglc.backends.cgra.hardware.liberty import MOST_INPUTS
from pglc.backends.cgra.hardware.synthesis import MEMORY, PARTS, Module, Synthesised
from pglc.backends.cgra.hardware.verilator import run_in
from pglc.costmodels.cgra.energy import context_pj_per_bit, scratchpad_pj_per_bit
from pglc.toolchain.cache import built_once, file_parts

ENERGIES = (*PARTS, "clock", "configuration", "scratchpad")
_PORT_PINS = ("reads", "read_at", "read_data", "writes", "write_at", "write_data")
_GATE = np.dtype([("table", "u8"), ("nets", "i4", 2 + MOST_INPUTS)])
_Nets = NDArray[np.int32]


class _Local(NamedTuple):
    """One module's own cells. Nets 0 and 1 are the constants.

    A net has the picofarads that it drives, the picojoules in cells, and its driver's for each picofarad.
    """

    tables: NDArray[np.uint64]
    gates: _Nets
    flops: _Nets
    loads: NDArray[np.float64]
    ports: dict[str, tuple[bool, _Nets]]
    instances: list[tuple[Module, dict[str, _Nets]]]


def _nets(bits: list[int | str]) -> _Nets:
    return np.array([each if isinstance(each, int) else int(each == "1") for each in bits], np.int32)


def _local(design: Synthesised, module: Module) -> _Local:
    content, library = design.netlists[module].content, design.library
    ports = {
        name: (each["direction"] == "output", _nets(each["bits"])) for name, each in content["ports"].items()
    }
    size = 1 + max(
        bit for net in content["netnames"].values() for bit in (1, *net["bits"]) if type(bit) is int
    )
    loads = [[0.0, 0.0, 0.0] for _ in range(size)]
    tables, gates, flops, instances = [], [], [], []
    for each in content["cells"].values():
        if not (cell := library.cells.get(each["type"])):
            instances.append(
                (Module.of(each), {name: _nets(bits) for name, bits in each["connections"].items()})
            )
            continue
        pins = {name: int(bits[0]) for name, bits in each["connections"].items() if bits}
        inputs = [pins.get(name, 0) for name in cell.inputs]
        for net, (pf, pj) in zip(inputs, cell.inputs.values(), strict=True):
            loads[net][0] += pf + library.wire_pf
            loads[net][1] += pj
        if cell.clock and cell.data:
            flops.append((pins[cell.clock], pins[cell.data], len(loads)))
            inputs = [len(loads)]
            loads.append([0.0, 0.0, 0.0])
        for name in cell.outputs.keys() & pins.keys():
            tables.append(cell.outputs[name].table)
            gates.append([pins[name], *inputs, *[0] * (1 + MOST_INPUTS - len(inputs))])
            loads[pins[name]][1] += cell.outputs[name].pj
            loads[pins[name]][2] = cell.outputs[name].pj_per_pf
    rows = np.array(gates, np.int32).reshape(-1, 2 + MOST_INPUTS), np.array(flops, np.int32).reshape(-1, 3)
    return _Local(np.array(tables, np.uint64), *rows, np.array(loads), ports, instances)


class _Flat:
    """Each instance's nets are numbered on from `size`. `joins` are nets, and those that drive them."""

    def __init__(self, design: Synthesised) -> None:
        self.design, self.size = design, 0
        self.locals = {module: _local(design, module) for module in design.netlists}
        self.placed: list[tuple[Module, _Nets]] = []
        self.joins: list[tuple[_Nets, _Nets]] = []
        self.memories: list[tuple[Module, Module, dict[str, _Nets]]] = []
        self._place(Module(TOP))
        self.source = np.arange(self.size, dtype=np.int32)
        for driven, driver in self.joins:
            self.source[driven] = driver
        while not np.array_equal(further := self.source[self.source], self.source):
            self.source = further

    def _place(self, module: Module) -> _Nets:
        local = self.locals[module]
        numbers = np.arange(self.size, self.size + len(local.loads), dtype=np.int32)
        numbers[:2] = 0, 1
        self.size += len(numbers)
        self.placed.append((module, numbers))
        for child, connections in local.instances:
            outer = {name: numbers[nets] for name, nets in connections.items()}
            if child.name == MEMORY:
                self.memories.append((module, child, outer))
                continue
            inner = self._place(child)
            for name, (is_output, nets) in self.locals[child].ports.items():
                if len(outer.get(name, ())):
                    self.joins.append((outer[name], inner[nets]) if is_output else (inner[nets], outer[name]))
        return numbers

    def _cells(self) -> Iterator[ArrayLike]:
        own = [(self.locals[module], self.source[numbers]) for module, numbers in self.placed]
        gates = np.zeros(sum(len(local.tables) for local, _ in own), _GATE)
        gates["table"] = np.concatenate([local.tables for local, _ in own])
        gates["nets"] = np.concatenate([nets[local.gates] for local, nets in own])
        flops = np.concatenate([nets[local.flops] for local, nets in own])
        loads = np.zeros((self.size, 3))
        np.add.at(
            loads, np.concatenate([n for _, n in own]), np.concatenate([local.loads for local, _ in own])
        )
        weights = loads[:, 0] * (self.design.library.volts**2 / 2 + loads[:, 2]) + loads[:, 1]
        parts = np.concatenate([np.full(len(n), ENERGIES.index(m.part), np.int32) for m, n in self.placed])
        clocks = np.union1d(flops[:, 0], self.source[self.locals[Module(TOP)].ports["clk"][1]]).astype(
            np.int32
        )
        parts[clocks] = ENERGIES.index("clock")
        yield from (gates, flops, weights, parts, clocks)

    def lists(self) -> Iterator[Any]:
        """In the order in which gates.h reads them."""
        yield from self._cells()
        for number, (holder, memory, pins) in enumerate(self.memories):
            ports = dict(memory.parameters).get("PORTS", 1)
            part, pj = "configuration", context_pj_per_bit(memory.bits)
            if holder.name == TOP:
                part, pj = "scratchpad", scratchpad_pj_per_bit(self.design.array) * 8 / 9
            for port in range(ports):
                yield np.array([number, ENERGIES.index(part), pj])
                yield from (np.split(self.source[pins[name]], ports)[port] for name in _PORT_PINS)
        yield b""
        for name, (is_output, nets) in self.locals[Module(TOP)].ports.items():
            yield from (name.encode(), self.source[nets], np.int32(is_output))
        yield b""


def gate_level(design: Synthesised) -> Path:
    """A library that runs a program's launches on the cells, and counts their energy by ENERGIES."""
    files = bench(design.array) | {"gates.h": (FOLDER / "gates.h").read_text()}
    files["design.h"] += f"constexpr int PARTS = {len(ENERGIES)}, CLOCK_PART = {ENERGIES.index('clock')};\n"
    netlists = sorted(each.directory.name for each in design.netlists.values())
    key = [*files.values(), *netlists, *file_parts([Path(__file__)]), repr(design.array.scratchpad)]

    def write_netlist(directory: Path) -> None:
        with (directory / "netlist").open("wb") as file:
            for content in (
                bytes(each) if type(each) is bytes else each.tobytes() for each in _Flat(design).lists()
            ):
                file.write(len(content).to_bytes(8, "little") + content)

    def build(directory: Path) -> None:
        for name, text in files.items():
            (directory / name).write_text(text)
        flags = "-std=c++17 -O1 -shared -fPIC -fvisibility=hidden -fno-gnu-unique -DCGRA_GATES".split()
        run_in(directory, ["c++", *flags, f'-DNETLIST=R"({netlist})"', "bench.cpp", "-o", "libcgra.so"])

    netlist = built_once("netlist", key, write_netlist) / "netlist"
    return built_once("gates", [*key, str(netlist)], build) / "libcgra.so"
