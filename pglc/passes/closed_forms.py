"""Finds the loops that clang replaces by a formula or by their last iteration. A region would run them whole.

for (j = i; j < n; j++) pairs += j - i;   ->   pairs += (n - i) * (n - i - 1) / 2;
"""

from collections.abc import Set

from pglc.ir.build import Rewriter
from pglc.ir.dataflow import carried, final_values
from pglc.ir.expr import Expr, Load, Var, is_op, var
from pglc.ir.poly import poly
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Assign, Block, Call, For, Invoke, Stmt, Store, walk

_FEW_TRIPS = 32
_WIDTH_CHANGES = ("sext", "zext", "trunc")


def check_no_closed_form(body: Block) -> None:
    for loop in (each for each in walk(body) if isinstance(each, For)):
        trips = (poly(loop.upper) - loop.lower).constant
        if (trips is None or trips > _FEW_TRIPS) and _has_closed_form(loop):
            line = f" on line {loop.location.line}" if loop.location else ""
            raise Refusal(
                Obstacle.UNPROFITABLE, f"clang finds the result of the loop{line} without running it"
            )


def _has_closed_form(loop: For) -> bool:
    """Whether all that passes between iterations is sums of polynomials, as in LLVM's scalar evolution."""
    if any(not loop.assigns.isdisjoint(each.address.variables) for each in loop.stores):
        return False
    cells = {each.address: var("cell", each.value.type) for each in loop.stores}
    promoted = Rewriter(before=lambda node: _cell(node, cells))
    body: list[Stmt] = []
    for stmt in loop.body:
        if stmt.blocks or (isinstance(stmt, Call | Invoke) and stmt.sets_errno):
            return False
        if isinstance(stmt, Invoke) and stmt.writes:
            return False
        is_store = isinstance(stmt, Store)
        body.append(
            Assign(cells[stmt.values[0]], promoted(stmt.values[1])) if is_store else stmt.map_values(promoted)
        )
    ends = final_values(tuple(body))
    pending = set(carried(For(loop.index, loop.lower, loop.upper, tuple(body))))
    evolution = _Evolution({loop.index, *ends})
    evolution.solved.add(loop.index)
    while solved := {each for each in pending if evolution.is_sum(each, ends[each])}:
        evolution.solved |= solved
        pending -= solved
    return not pending


def _cell(node: Expr, cells: dict[Expr, Var]) -> Var | None:
    cell = cells.get(node.address) if isinstance(node, Load) else None
    return cell if cell and cell.type == node.type else None


class _Evolution:
    """Of the variables that are `changing` in a loop, those `solved` are polynomials in its index."""

    def __init__(self, changing: Set[Var]) -> None:
        self.changing = changing
        self.solved: set[Var] = set()

    def is_fixed(self, value: Expr) -> bool:
        return self.changing.isdisjoint(value.variables)

    def is_polynomial(self, value: Expr) -> bool:
        seen, pending = set[Expr](), [value]
        while pending:
            node = pending.pop()
            if node in seen or node in self.solved or self.is_fixed(node):
                continue
            seen.add(node)
            is_scaled = is_op(node, "shl") and self.is_fixed(node.args[1])
            is_chosen = is_op(node, "select") and self.is_fixed(node.args[0])
            if not (is_scaled or is_chosen or is_op(node, "add", "sub", "mul", *_WIDTH_CHANGES)):
                return False
            pending += node.args
        return True

    def is_sum(self, total: Var, value: Expr) -> bool:
        """Whether a variable's next value is a polynomial, or its old value and a polynomial."""
        if value is total or self.is_polynomial(value):
            return True
        if is_op(value, "select") and self.is_fixed(value.args[0]):
            return all(self.is_sum(total, each) for each in value.args[1:])
        if not is_op(value, "add", "sub", "ptradd", *_WIDTH_CHANGES):
            return False
        others = [each for each in value.args if not self.is_polynomial(each)]
        is_negated = is_op(value, "sub") and others[0] is value.args[1]
        return len(others) == 1 and not is_negated and self.is_sum(total, others[0])
