"""Builds the test bench around a synthesised array's netlist, so that a run counts energy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pglc.backends.cgra.hardware.design import FOLDER, TOP, bench
from pglc.backends.cgra.hardware.liberty import MOST_INPUTS
from pglc.backends.cgra.hardware.netlist import Flat
from pglc.backends.cgra.hardware.synthesis import PARTS, Module, Synthesised
from pglc.backends.cgra.hardware.verilator import run_in
from pglc.costmodels.cgra.memories import MEMORY_PARTS
from pglc.toolchain.cache import built_once, file_parts

ENERGIES = (*PARTS, "clock", *MEMORY_PARTS)
_GATE = np.dtype([("table", "u8"), ("nets", "i4", 2 + MOST_INPUTS)])


def _cells(flat: Flat, volts: float) -> Iterator[ArrayLike]:
    own = [(flat.locals[module], flat.source[numbers]) for module, numbers in flat.placed]
    gates = np.zeros(sum(len(local.tables) for local, _ in own), _GATE)
    gates["table"] = np.concatenate([local.tables for local, _ in own])
    gates["nets"] = np.concatenate([nets[local.gates] for local, nets in own])
    flops = np.concatenate([nets[local.flops] for local, nets in own])
    loads = np.zeros((flat.size, 3))
    np.add.at(loads, np.concatenate([n for _, n in own]), np.concatenate([local.loads for local, _ in own]))
    weights = loads[:, 0] * (volts**2 / 2 + loads[:, 2]) + loads[:, 1]
    parts = np.concatenate([np.full(len(n), ENERGIES.index(m.part), np.int32) for m, n in flat.placed])
    clocks = np.union1d(flops[:, 0], flat.source[flat.locals[Module(TOP)].ports["clk"][1]]).astype(np.int32)
    parts[clocks] = ENERGIES.index("clock")
    yield from (gates, flops, weights, parts, clocks)


def _lists(design: Synthesised) -> Iterator[Any]:
    """In the order in which gates.h reads them."""
    flat = Flat(design)
    yield from _cells(flat, design.library.volts)
    numbers = (number for number, (_, memory, _) in enumerate(flat.memories) for _ in range(memory.ports))
    for number, (holder, memory, pins) in zip(numbers, flat.memory_ports(), strict=True):
        yield np.array([number, ENERGIES.index(holder.memory_part), design.macro(holder, memory).pj])
        yield from pins.values()
    yield b""
    for name, (is_output, nets) in flat.locals[Module(TOP)].ports.items():
        yield from (name.encode(), flat.source[nets], np.int32(is_output))
    yield b""


def gate_level(design: Synthesised) -> Path:
    """A library that runs a program's launches on the cells, and counts their energy by ENERGIES."""
    files = bench(design.array) | {"gates.h": (FOLDER / "gates.h").read_text()}
    files["design.h"] += f"constexpr int PARTS = {len(ENERGIES)}, CLOCK_PART = {ENERGIES.index('clock')};\n"
    key = [*files.values(), *design.key, *file_parts([Path(__file__)])]

    def write_netlist(directory: Path) -> None:
        with (directory / "netlist").open("wb") as file:
            for content in (
                bytes(each) if type(each) is bytes else each.tobytes() for each in _lists(design)
            ):
                file.write(len(content).to_bytes(8, "little") + content)

    def build(directory: Path) -> None:
        for name, text in files.items():
            (directory / name).write_text(text)
        flags = "-std=c++17 -O1 -shared -fPIC -fvisibility=hidden -fno-gnu-unique -DCGRA_GATES".split()
        run_in(directory, ["c++", *flags, f'-DNETLIST=R"({netlist})"', "bench.cpp", "-o", "libcgra.so"])

    netlist = built_once("netlist", key, write_netlist) / "netlist"
    return built_once("gates", [*key, str(netlist)], build) / "libcgra.so"
