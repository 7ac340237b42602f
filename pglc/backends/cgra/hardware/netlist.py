"""Joins a synthesised array's modules into one netlist."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pglc.backends.cgra.hardware.design import TOP
from pglc.backends.cgra.hardware.liberty import MOST_INPUTS
from pglc.backends.cgra.hardware.synthesis import MEMORY, Module, Synthesised

Nets = NDArray[np.int32]
_PORT_PINS = ("reads", "read_at", "read_data", "writes", "write_at", "write_data")


class _Local(NamedTuple):
    """One module's own cells. Nets 0 and 1 are the constants.

    A net has the picofarads that it drives, the picojoules in cells, and its driver's for each picofarad.
    """

    tables: NDArray[np.uint64]
    gates: Nets
    flops: Nets
    loads: NDArray[np.float64]
    ports: dict[str, tuple[bool, Nets]]
    instances: list[tuple[Module, dict[str, Nets]]]


def _nets(bits: list[int | str]) -> Nets:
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
    for _, each in sorted(content["cells"].items(), key=lambda named: (len(named[0]), named[0])):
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


class Flat:
    """Each instance's nets are numbered on from `size`. `joins` are nets, and those that drive them.

    A sample has only the last of the like instances in each module, and all of its memories.
    """

    def __init__(self, design: Synthesised, is_sample: bool = False) -> None:
        self.size, self._is_sample = 0, is_sample
        self.locals = {module: _local(design, module) for module in design.netlists}
        self.placed: list[tuple[Module, Nets]] = []
        self.joins: list[tuple[Nets, Nets]] = []
        self.memories: list[tuple[Module, Module, dict[str, Nets]]] = []
        self._place(Module(TOP))
        self.source = np.arange(self.size, dtype=np.int32)
        for driven, driver in self.joins:
            self.source[driven] = driver
        while not np.array_equal(further := self.source[self.source], self.source):
            self.source = further

    def _place(self, module: Module) -> Nets:
        local = self.locals[module]
        numbers = np.arange(self.size, self.size + len(local.loads), dtype=np.int32)
        numbers[:2] = 0, 1
        self.size += len(numbers)
        self.placed.append((module, numbers))
        last = dict(local.instances)
        for child, connections in local.instances:
            outer = {name: numbers[nets] for name, nets in connections.items()}
            if child.name == MEMORY:
                self.memories.append((module, child, outer))
                continue
            if self._is_sample and connections is not last[child]:
                continue
            inner = self._place(child)
            for name, (is_output, nets) in self.locals[child].ports.items():
                if len(outer.get(name, ())):
                    self.joins.append((outer[name], inner[nets]) if is_output else (inner[nets], outer[name]))
        return numbers

    def memory_ports(self) -> Iterator[tuple[Module, Module, dict[str, Nets]]]:
        """Each with the module that holds the memory, and the memory. One memory's follow each other."""
        for holder, memory, pins in self.memories:
            for port in range(memory.ports):
                yield (
                    holder,
                    memory,
                    {n: np.split(self.source[pins[n]], memory.ports)[port] for n in _PORT_PINS},
                )
