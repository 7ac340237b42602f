"""Finds what ties each iteration of a loop to the one before, in a function as clang's front end gave it.

for (i = 0; i < n; i++) { sum += a[i]; hash = hash * 33 + a[i]; }   ->   `hash`, but not `i` or `sum`

The answer only steers.
"""

from collections.abc import Callable, Container, Hashable, Sequence
from functools import partial

from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.module import Function

_GATHERING = ("add", "sub", "or", "xor", "and", "getelementptr")
_CASTS = ("sext", "zext", "trunc")


def recurrences(flow: Flow, loop: Loop) -> int:
    """The variables and members that it carries, other than counters, sums and extremes."""
    own = flow.instructions_of(loop)
    cell_at = partial(_cell, flow.function, {each.address.value for each in own if each.opcode == "store"})
    accesses: dict[Hashable, list[Instruction]] = {}
    users: dict[str, list[Instruction]] = {}
    for each in own:
        if each.opcode in ("load", "store") and (cell := cell_at(each.address.value)):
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
        is_counter = all(_is_step(flow, loop, each, loads, cell_at) for each in stores)
        return not (is_counter or all(only_updates(each, stores) for each in loads))

    return sum(map(recurs, accesses.values()))


def member_at(function: Function, address: str) -> tuple[str, str] | None:
    """Of a member such as `s->count`: where the pointer to its struct is kept, and its number."""
    step = function.defined_by(address, "getelementptr")
    if not step or len(step.values) != 3 or step.element_type[0] != "%":
        return None
    holder = function.defined_by(step.values[0], "load")
    return (holder.address.value, step.values[2]) if holder else None


def _cell(function: Function, stored: Container[str], address: str) -> Hashable:
    """A scalar variable, or a member of a struct that a variable points to. None for an array's element."""
    source = function.definitions.get(address)
    if not source or source.opcode == "alloca":
        return address
    member = member_at(function, address)
    return member if member and member[0] not in stored and function.defined_by(member[0], "alloca") else None


def _precedes(flow: Flow, first: Instruction, second: Instruction) -> bool:
    if first.block is second.block:
        return first.block.line_number(first) < first.block.line_number(second)
    return flow.dominates(first.block.label, second.block.label)


def _is_step(
    flow: Flow,
    loop: Loop,
    store: Instruction,
    loads: Sequence[Instruction],
    cell_at: Callable[[str], Hashable],
) -> bool:
    """Whether every iteration of the loop that holds it adds something to the old value."""
    step = flow.function.defined_by(store.values[0], "add", "sub", "getelementptr")
    inner = flow.innermost[store.block.label]
    is_regular = all(flow.dominates(store.block.label, each) for each in inner.latches)
    if not (step and is_regular and any(each.name == step.values[0] for each in loads)):
        return False
    reads = (each for each in flow.sources(loop, step) if each.opcode == "load")
    return all(cell_at(each.address.value) for each in reads)
