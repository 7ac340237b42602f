"""Puts an execution graph together, one executed instruction at a time."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from pglc.costmodels.cpu.caches import LINE_BYTES
from pglc.frontend.callees import MATH_FUNCTIONS
from pglc.ir.graph import Basis, Edge, ExecutionGraph, Iterations, Operation
from pglc.ir.operations import OpClass, opcodes_of
from pglc.ir.remarks import Location

NOBODY = -1
DATA, CONTROL, MEMORY = map(int, Edge)
_LONGEST_ACCESS_BYTES = 1 << 18  # of a longer memcpy or memset, only this much is followed
_CLASSES = (
    ("load", 4, "load atomicrmw cmpxchg memcpy memmove va_arg".split()),
    ("store", 1, ("store", "memset")),
    ("address", 1, ("getelementptr", "alloca", *OpClass.ADDRESS.value)),
    ("compare", 1, opcodes_of(OpClass.COMPARE, OpClass.FLOAT_COMPARE, OpClass.SELECT)),
    ("branch", 1, "br switch indirectbr ret unreachable phi".split()),
    ("integer", 3, OpClass.MULTIPLY.value),
    ("float", 1, ("copysign", *OpClass.SIGN.value)),
    ("float", 4, opcodes_of(OpClass.FLOAT_ADD, OpClass.FLOAT_MULTIPLY, OpClass.MULTIPLY_ADD)),
    ("float", 4, ("floor", "ceil", "round", "rint", *opcodes_of(OpClass.FLOAT_EXTREME, OpClass.CONVERT))),
    ("math", 40, (*OpClass.FLOAT_REMAINDER.value, *MATH_FUNCTIONS)),
    ("divide", 14, opcodes_of(OpClass.DIVIDE, OpClass.FLOOR_DIVIDE, OpClass.FLOAT_DIVIDE, OpClass.ROOT)),
    ("divide", 14, ("sqrtf",)),
    ("call", 2, ("call",)),
    ("call", 40, ("library",)),
)
_CLASS_OF = {opcode: (family, cycles) for family, cycles, opcodes in _CLASSES for opcode in opcodes}


def operation(opcode: str, size_bytes: int, location: Location) -> Operation:
    """Latencies are round figures for a recent core."""
    return Operation(opcode, *_CLASS_OF.get(opcode, ("integer", 1)), size_bytes, location)


class Shadow:
    """The node that last touched each byte of memory."""

    def __init__(self) -> None:
        self.lines: dict[int, array[int]] = {}

    def mark(self, address: int, size: int, node: int) -> None:
        for number, start, end in _pieces(address, size):
            if (line := self.lines.get(number)) is None:
                line = self.lines[number] = array("i", [NOBODY]) * LINE_BYTES
            line[start:end] = array("i", [node]) * (end - start)

    def owners(self, address: int, size: int) -> dict[int, int]:
        """Each node that holds some of these bytes, and how many."""
        number, start = divmod(address, LINE_BYTES)
        if 0 < size <= LINE_BYTES - start:
            if (line := self.lines.get(number)) is None:
                return {}
            if line[start : start + size].count(node := line[start]) == size:
                return {} if node == NOBODY else {node: size}
        found: Counter[int] = Counter()
        for number, start, end in _pieces(address, size):
            if (line := self.lines.get(number)) is not None:
                found.update(line[start:end])
        del found[NOBODY]
        return found


def _pieces(address: int, size: int) -> Iterator[tuple[int, int, int]]:
    number, start = divmod(address, LINE_BYTES)
    end = start + min(size, _LONGEST_ACCESS_BYTES)
    while end > 0:
        yield number, start, min(end, LINE_BYTES)
        number, start, end = number + 1, 0, end - LINE_BYTES


class Recorder:
    """`node` adds a node to the current iteration, `row`. Edges and accesses belong to the latest node."""

    def __init__(self) -> None:
        self.operation, self.iteration = array("i"), array("i")
        self.edges = array("i")  # source, target, kind and bytes of each in turn
        self.rows = array("i", [0, -1, 0, 0])  # parent, loop, number and entry of each in turn
        self.row, self.latest = 0, NOBODY
        self.writers = Shadow()

    def node(self, operation: int) -> int:
        self.operation.append(operation)
        self.iteration.append(self.row)
        self.latest += 1
        return self.latest

    def edge(self, source: int, kind: int, size: int = 0) -> None:
        """A data edge is as wide as its source's result, which `graph` fills in."""
        if source != NOBODY:
            self.edges.extend((source, self.latest, kind, size))

    def read(self, address: int, size: int) -> None:
        for writer, share in self.writers.owners(address, size).items():
            self.edge(writer, MEMORY, share)

    def write(self, address: int, size: int) -> None:
        self.writers.mark(address, size, self.latest)

    def enter(self, loop: int) -> None:
        """Start a loop's first iteration."""
        row = len(self.rows) // 4
        self.rows.extend((self.row, loop, 0, row))
        self.row = row

    def repeat(self) -> None:
        parent, loop, number, entry = self.rows[4 * self.row : 4 * self.row + 4]
        self.row = len(self.rows) // 4
        self.rows.extend((parent, loop, number + 1, entry))

    def leave(self) -> None:
        self.row = self.rows[4 * self.row]

    def graph(
        self,
        basis: Basis,
        operations: Sequence[Operation],
        loops: Sequence[Location],
        window: int,
        notes: Sequence[str] = (),
    ) -> ExecutionGraph:
        executed = np.array(self.operation, np.int32)
        sources, targets, kinds, sizes = np.frombuffer(self.edges, np.int32).reshape(-1, 4).T
        widths = np.array([each.bytes for each in operations], np.int32)
        return ExecutionGraph(
            basis,
            tuple(operations),
            tuple(loops),
            Iterations(*np.frombuffer(self.rows, np.int32).reshape(-1, 4).T.copy()),
            executed,
            np.array(self.iteration, np.int32),
            sources.copy(),
            targets.copy(),
            kinds.astype(np.int8),
            np.where(kinds == DATA, widths[executed[sources]], sizes),
            window,
            tuple(notes),
        )
