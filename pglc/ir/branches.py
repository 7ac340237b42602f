"""The branch for whose two sides a nest may have separate versions."""

from collections.abc import Set

from pglc.ir.expr import Expr, Var
from pglc.ir.stmt import Block, For, If


def steady_branch(block: Block, constants: Set[Var]) -> Expr | None:
    """A condition that is the same throughout a nest, and decides what it writes or which loops it runs."""
    loops = [each for each in block if each.has_loops]
    if len(loops) > 1:
        return None
    for stmt in loops or block:
        if isinstance(stmt, If) and (stmt.stores or stmt.has_loops):
            if not stmt.condition.traps and stmt.condition.variables <= constants:
                return stmt.condition
        elif isinstance(stmt, For):
            return steady_branch(stmt.body, constants)
    return None
