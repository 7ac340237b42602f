"""Which computations before a loop are repeated in its region, so that the analysis can see into them."""

import re
from collections.abc import Set

from pglc.ir.llvm.module import NAME, Function, Instruction, Operand

INDEX_ARITHMETIC = frozenset("add sub mul shl sext zext".split())


def is_part_of_an_array(function: Function, blocks: Set[str], address: Instruction) -> bool:
    """Whether an address from before a loop is an element, or a row, of an array that the loop also indexes.

    Taken for another array, it would overlap the first. The parts that a buffer is carved into stay apart.
    """
    if address.opcode != "getelementptr" or "<" in address.rest.partition(",")[2]:
        return False
    root, subscripts = address.name, list[str]()
    while (step := function.definitions.get(root or "")) and step.opcode == "getelementptr":
        root, *more = (Operand.parse(part).value for part in step.parts[1:])
        subscripts += (each for each in more if each[0] == "%")
    users = [each for label in blocks for each in function.blocks[label].instructions]
    if not subscripts or not any(root in re.findall(rf"[%@]{NAME}", each.rest) for each in users):
        return False
    is_element = all(each.opcode in ("load", "store") for each in users if address.name in each.mentions)
    compared = {
        name
        for each in users
        if re.match("icmp (eq|ne) ", f"{each.opcode} {each.rest}")
        for name in each.mentions
    }
    return is_element or _picks_a_row(function, subscripts, compared)


def _picks_a_row(function: Function, values: list[str], compared: Set[str]) -> bool:
    """Whether they depend on the counter of an outer loop, or on a row that this one skips."""
    positions, seen = {label: at for at, label in enumerate(function.blocks)}, set(values)
    while values:
        if (value := values.pop()) in compared:
            return True
        step = function.definitions.get(value)
        if step and step.opcode == "phi":
            if any(positions[source] >= positions[step.block.label] for source in step.incoming):
                return True
        elif step and step.opcode in INDEX_ARITHMETIC:
            values += set(step.mentions) - seen
            seen.update(step.mentions)
    return False
