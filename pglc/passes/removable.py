"""Finds the loops that clang deletes or replaces by a formula, and that a region would run whole.

for (j = i; j < n; j++) pairs += j - i;   ->   pairs += (n - i) * (n - i - 1) / 2;
"""

from collections.abc import Iterator, Set

from pglc.frontend.escapes import Reads
from pglc.ir.build import FALSE, TRUE, Rewriter, negate
from pglc.ir.dataflow import final_values, inputs
from pglc.ir.expr import Expr, Load, Var, is_op, nodes, var
from pglc.ir.llvm.module import Function, Module
from pglc.ir.poly import base_and_offset, poly
from pglc.ir.region import Region
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Assign, Block, Call, For, If, Invoke, Stmt, Store, While, assigned, rewrite, walk
from pglc.passes.transform.simplify import without_dead_code
from pglc.support.reachability import reachable

UNREAD = "nothing reads what it writes, so clang deletes it"
_FEW_TRIPS = 32
_WIDTH_CHANGES = ("sext", "zext", "trunc")


def check_not_removed(region: Region, module: Module, function: Function) -> None:
    if _only_fills_unread_memory(region, module, function):
        raise Refusal(Obstacle.UNPROFITABLE, UNREAD)
    for loop in (each for each in walk(region.body) if isinstance(each, For | While)):
        if _has_closed_form(loop) if isinstance(loop, For) else _is_dead(loop, region):
            line = f" on line {loop.location.line}" if loop.location else ""
            raise Refusal(
                Obstacle.UNPROFITABLE, f"clang finds the result of the loop{line} without running it"
            )


def shortcuts(region: Region) -> Iterator[Expr]:
    """Conditions that are the same throughout, and under which clang's copy of the nest lacks a loop.

    s = sum of a row; out[i] = s; if (flag) out[i] = 0;   ->   if (flag) out[i] = 0;
    """
    statements, constants = list(walk(region.body)), region.constants
    sums = [each for each in statements if isinstance(each, For) and not each.stores]
    selects = nodes(*(value for each in statements for value in each.values)) if sums else ()
    tests = [each.args[0] for each in selects if is_op(each, "select")]
    tests += (each.condition for each in statements if sums and isinstance(each, If))
    # A test of a loop's own length spares only a loop that is short anyway.
    flags = constants.difference(*(value.variables for each in sums for value in each.values))
    for test in dict.fromkeys(each for each in tests if not each.traps and each.variables <= flags):
        for side in (TRUE, FALSE):
            body = rewrite(region.body, Rewriter(before={test: side}.get))
            left = without_dead_code(_without_overwritten(body), set(region.results))
            if _inner_loops(body) and not _inner_loops(left):
                yield test if side is TRUE else negate(test)


def _inner_loops(block: Block) -> bool:
    return any(inner.has_loops for each in walk(block) if isinstance(each, For) for inner in each.body)


def _without_overwritten(block: Block) -> Block:
    kept: list[Stmt] = []
    later: set[Expr] = set()
    for stmt in reversed(block):
        if not isinstance(stmt, Store):
            later.clear()
        elif stmt.address in later:
            continue
        else:
            later = (later | {stmt.address}) - {each.address for each in stmt.value.loads}
        kept.append(stmt.map_blocks(_without_overwritten))
    return tuple(reversed(kept))


def _only_fills_unread_memory(region: Region, module: Module, function: Function) -> bool:
    """Clang sees that once it has inlined the function, as it does a static one with a single call."""
    is_inlined = module.is_called_once(function)
    if not is_inlined or "noinline" in module.attributes_of(function.signature):
        return False
    if region.results or any(map(_has_effects, walk(region.body))):
        return False
    bases = {base_and_offset(store.address)[0] for stmt in region.body for store in stmt.stores}
    known = (region.provenance.get(each) if isinstance(each, Var) else None for each in bases)
    reads = Reads(module)
    return all(each and each.objects and not any(map(reads.of_object, each.objects)) for each in known)


def _has_effects(stmt: Stmt) -> bool:
    return (isinstance(stmt, Call | Invoke) and stmt.sets_errno) or (isinstance(stmt, Invoke) and stmt.writes)


def _is_dead(loop: While, region: Region) -> bool:
    """C lets a compiler take it that such a loop ends."""
    inside = set(walk([loop]))
    if loop.stores or any(map(_has_effects, inside)):
        return False
    outside = (value for stmt in walk(region.body) if stmt not in inside for value in stmt.values)
    return all(loop.assigns.isdisjoint(each.variables) for each in (*outside, *region.results))


def _has_closed_form(loop: For) -> bool:
    """Whether all that passes between iterations is sums of polynomials, as in LLVM's scalar evolution."""
    trips = (poly(loop.upper) - loop.lower).constant
    if trips is not None and trips <= _FEW_TRIPS:
        return False
    if any(not loop.assigns.isdisjoint(each.address.variables) for each in loop.stores):
        return False
    cells = {each.address: var("cell", each.value.type) for each in loop.stores}
    promoted = Rewriter(before=lambda node: _cell(node, cells))
    body: list[Stmt] = []
    for stmt in loop.body:
        if stmt.blocks or _has_effects(stmt):
            return False
        stmt = Assign(cells[stmt.address], stmt.value) if isinstance(stmt, Store) else stmt
        body.append(stmt.map_values(promoted))
    ends = final_values(tuple(body))
    pending = set(inputs(tuple(body)) & assigned(body))
    evolution = _Evolution({loop.index, *ends}, {loop.index})
    while solved := {each for each in pending if evolution.is_sum(each, ends[each])}:
        evolution.solved |= solved
        pending -= solved
    return not pending


def _cell(node: Expr, cells: dict[Expr, Var]) -> Var | None:
    cell = cells.get(node.address) if isinstance(node, Load) else None
    return cell if cell and cell.type == node.type else None


class _Evolution:
    """Of the variables that are `changing` in a loop, those `solved` are polynomials in its index."""

    def __init__(self, changing: Set[Var], solved: set[Var]) -> None:
        self.changing = changing
        self.solved = solved

    def is_fixed(self, value: Expr) -> bool:
        return self.changing.isdisjoint(value.variables)

    def is_polynomial(self, value: Expr) -> bool:
        def is_leaf(node: Expr) -> bool:
            return node in self.solved or self.is_fixed(node)

        return all(
            is_leaf(node)
            or is_op(node, "add", "sub", "mul", *_WIDTH_CHANGES)
            or (is_op(node, "shl") and self.is_fixed(node.args[1]))
            or (is_op(node, "select") and self.is_fixed(node.args[0]))
            for node in reachable([value], lambda node: () if is_leaf(node) else node.args)
        )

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
