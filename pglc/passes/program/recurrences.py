"""Finds what ties each iteration of a loop to the one before, in a function as clang's front end gave it.

for (i = 0; i < n; i++) { sum += a[i]; hash = hash * 33 + a[i]; }   ->   `hash`, but not `i` or `sum`

The answer only steers.
"""

from collections.abc import Hashable, Sequence

from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction

_GATHERING = ("add", "sub", "or", "xor", "and", "getelementptr")
_CASTS = ("sext", "zext", "trunc")


def recurrences(flow: Flow, loop: Loop) -> int:
    """The variables and members that it carries, other than counters, sums and extremes."""
    own = flow.instructions_of(loop)
    accesses: dict[Hashable, list[Instruction]] = {}
    users: dict[str, list[Instruction]] = {}
    for each in own:
        if each.opcode in ("load", "store") and (cell := _cell(flow, loop, each.address.value)):
            accesses.setdefault(cell, []).append(each)
        for name in each.mentions:
            users.setdefault(name, []).append(each)

    def only_updates(value: Instruction, stores: Sequence[Instruction]) -> bool:
        return all(
            each in stores
            or each.opcode in ("icmp", "select", "phi")
            or (each.opcode in _GATHERING + _CASTS and only_updates(each, stores))
            for each in users.get(value.name or "", ())
        )

    def recurs(found: Sequence[Instruction]) -> bool:
        stores = [each for each in found if each.opcode == "store"]
        loads = [each for each in found if each.opcode == "load"]
        if not stores or all(any(_precedes(flow, it, each) for it in stores) for each in loads):
            return False
        is_counter = all(_is_step(flow, loop, each, loads) for each in stores)
        return not (is_counter or all(only_updates(each, stores) for each in loads))

    return sum(map(recurs, accesses.values()))


def _cell(flow: Flow, loop: Loop, address: str) -> Hashable:
    """A scalar variable, or a member of a struct that a variable points to. None for an array's element."""
    source = flow.function.definitions.get(address)
    if not source or source.opcode == "alloca":
        return address
    base = flow.function.defined_by(source.values[0], "load") if source.opcode == "getelementptr" else None
    if not base or len(source.values) != 3 or not source.element_type.startswith("%"):
        return None
    variable = base.address.value
    changes = any(it.opcode == "store" and it.address.value == variable for it in flow.instructions_of(loop))
    return (
        None if changes or not flow.function.defined_by(variable, "alloca") else (variable, source.values[2])
    )


def _precedes(flow: Flow, first: Instruction, second: Instruction) -> bool:
    if first.block is second.block:
        return first.block.line_number(first) < first.block.line_number(second)
    return flow.dominates(first.block.label, second.block.label)


def _is_step(flow: Flow, loop: Loop, store: Instruction, loads: Sequence[Instruction]) -> bool:
    """Whether every iteration of the loop that holds it adds something to the old value."""
    step = flow.function.defined_by(store.values[0], "add", "sub", "getelementptr")
    inner = flow.innermost[store.block.label]
    is_regular = all(flow.dominates(store.block.label, each) for each in inner.latches)
    if not (step and is_regular and any(each.name == step.values[0] for each in loads)):
        return False
    reads = (each for each in flow.sources(loop, step) if each.opcode == "load")
    return all(_cell(flow, loop, each.address.value) for each in reads)
