"""The slowest paths through a loop's operations: within an iteration, and from one to the next."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pglc.frontend.hls.counts import ONE, Counts, Form
from pglc.ir.hls import LATENCIES, Operations, latency_of
from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.instruction import Instruction, Operand, integer_of

_FREE = frozenset("phi br switch ret unreachable alloca sext zext trunc freeze bitcast fneg".split())
_FLOATING = {"fadd": "add", "fsub": "add", "fmul": "mul", "fdiv": "div", "frem": "math"}
_SUMS = frozenset(("load", "store", "simple", "fadd", "dadd"))
_MOST_SOURCES = 24  # of recurrences that are followed in one loop


class Reference(NamedTuple):
    """A load or store of the array `base`. `offset` is in bytes."""

    instruction: Instruction
    base: str
    offset: Form


class Carried(NamedTuple):
    recurrence: Operations
    is_carried: bool
    is_reduction: bool


def kind_of(each: Instruction) -> str | None:
    """Its entry in LATENCIES, unless it needs no hardware."""
    opcode, width = each.opcode, "d" if each.type == "double" else "f"
    if opcode in _FREE or opcode in ("load", "store"):
        return None if opcode in _FREE else opcode
    if opcode in _FLOATING:
        return width + _FLOATING[opcode]
    if opcode in ("call", "invoke"):
        name = each.call.callee
        if each.type not in ("float", "double") or "fabs" in name:
            return None if each.type == "void" else "simple"
        return "compare" if "min" in name or "max" in name else width + ("div" if "sqrt" in name else "math")
    if opcode in ("mul", "sdiv", "udiv", "srem", "urem"):
        by_constant = integer_of(each.values[1])
        if by_constant is None:
            return "mul" if opcode == "mul" else "div"
        is_shift = opcode == "mul" or by_constant.bit_count() == 1
        return "simple" if is_shift else "mul" if opcode.endswith("div") else "div"
    return "compare" if opcode == "fcmp" else "convert" if "fp" in opcode else "simple"


def _paths(
    instructions: Sequence[Instruction], source: Instruction | None
) -> dict[Instruction, Counter[str]]:
    """The slowest path to each, from `source` or else from anywhere. A second pass follows inner loops."""
    reached: dict[str | None, tuple[float, Counter[str]]] = {}
    paths = {}
    for each in [*instructions] * (2 if source else 1):
        before = [reached[value] for value in each.values if value in reached and each is not source]
        if (before or source in (None, each)) and (each not in paths or each.opcode in ("phi", "store")):
            cycles, path = max(before, key=lambda it: it[0], default=(0.0, Counter[str]()))
            if kind := kind_of(each):
                cycles, path = cycles + LATENCIES[kind], path + Counter([kind])
            reached[each.name], paths[each] = (cycles, path), path
    return paths


def _slowest(paths: Iterable[Operations]) -> Operations:
    return dict(max(paths, key=latency_of, default={}))


def slowest_path(instructions: Sequence[Instruction]) -> Operations:
    return _slowest(_paths(instructions, None).values())


def _may_reread(loop: Loop, store: Reference, load: Reference, counts: Counts) -> bool:
    """Whether a later iteration may load what an earlier one stored. Subscripts are taken to stay in rows."""
    definitions, stride = counts.flow.function.definitions, store.offset.get(loop.header, 0)
    symbols = (store.offset.keys() | load.offset.keys()) - {ONE, loop.header}
    is_indirect = any(it in definitions and definitions[it].block.label in loop.blocks for it in symbols)
    if is_indirect or stride != load.offset.get(loop.header, 0):
        return True
    inner = {each.header: counts.trips.get(each) for each in loop.nested()}
    span = abs(stride) * (counts.trips[loop].most if loop in counts.trips else math.inf) if stride else 0
    low = high = store.offset.get(ONE, 0) - load.offset.get(ONE, 0)
    row_bytes = 0  # of the dimensions outside this loop's own
    for symbol in symbols:
        steps = store.offset.get(symbol, 0), -load.offset.get(symbol, 0)
        for step in filter(None, steps if symbol in inner else [sum(steps)]):
            if stride and abs(step) >= span:
                row_bytes = math.gcd(row_bytes, round(step))
            elif count := inner.get(symbol):
                low, high = low + min(step * (count.most - 1), 0), high + max(step * (count.most - 1), 0)
            else:
                return True
    if not stride:
        return low <= 0 <= high
    rows = row_bytes and row_bytes * round((low + high) / 2 / row_bytes)
    first, last = sorted(((low - rows) / stride, (high - rows) / stride))
    return math.ceil(max(first, 1)) <= min(last, span / abs(stride) - 1)


def _cycles(loop: Loop, references: Sequence[Reference], counts: Counts) -> Iterator[tuple[Operations, bool]]:
    """Each path from one iteration into the next, and whether it stays in one place."""
    function, instructions = counts.flow.function, counts.flow.instructions_of(loop)
    ends: dict[Instruction, list[tuple[Instruction, bool]]] = {}
    for phi in function.blocks[loop.header].phis:
        if loop.header not in counts.form(Operand(phi.type, phi.name or "")):
            values = (each.value for label, each in phi.incoming.items() if label in loop.blocks)
            ends[phi] = [(function.definitions[it], True) for it in values if it in function.definitions]
    stores = [each for each in references if each.instruction.opcode == "store"]
    for load in (each for each in references if each.instruction.opcode == "load"):
        for store in stores:
            if store.base == load.base and _may_reread(loop, store, load, counts):
                is_still = store.offset == load.offset and loop.header not in store.offset
                ends.setdefault(load.instruction, []).append((store.instruction, is_still))
    for source in list(ends)[:_MOST_SOURCES]:
        paths = _paths(instructions, source)
        yield from ((paths.get(end, {}), is_still) for end, is_still in ends[source])


def carried_by(loop: Loop, references: Sequence[Reference], counts: Counts) -> Carried:
    """`references` are all those within the loop."""
    cycles = list(_cycles(loop, references, counts))
    is_reduction = bool(cycles) and all(is_still and _SUMS.issuperset(path) for path, is_still in cycles)
    return Carried(_slowest(path for path, _ in cycles), bool(cycles), is_reduction)
