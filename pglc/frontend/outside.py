"""Which computations before a loop are repeated in its region, so that the analysis can see into them."""

from collections.abc import Set

from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.module import Function
from pglc.support.reachability import reachable

INDEX_ARITHMETIC = frozenset("add sub mul shl sext zext".split())


def is_part_of_an_array(function: Function, blocks: Set[str], address: Instruction) -> bool:
    """Whether an address from before a loop is an element, or a row, of an array that the loop also indexes.

    Taken for another array, it would overlap the first. The parts that a buffer is carved into stay apart.
    """
    if address.opcode != "getelementptr" or any(each.type[0] == "<" for each in address.operands):
        return False
    root, subscripts = address.name or "", list[str]()
    while step := function.defined_by(root, "getelementptr"):
        root, *more = step.values
        subscripts += (each for each in more if each[0] == "%")
    users = [each for label in blocks for each in function.blocks[label].instructions]
    if not subscripts or not any(root in each.names for each in users):
        return False
    is_element = all(each.opcode in ("load", "store") for each in users if address.name in each.mentions)
    compared = {name for each in users if each.predicate in ("eq", "ne") for name in each.mentions}
    return is_element or _picks_a_row(function, subscripts, compared)


def _picks_a_row(function: Function, values: list[str], compared: Set[str]) -> bool:
    """Whether they depend on the counter of an outer loop, or on a row that this one skips."""

    def operands(value: str) -> list[str]:
        return step.mentions if (step := function.defined_by(value, *INDEX_ARITHMETIC)) else []

    sources = set(reachable(values, operands))
    phis = filter(None, (function.defined_by(each, "phi") for each in sources))
    return bool(sources & compared) or any(map(function.is_carried, phis))
