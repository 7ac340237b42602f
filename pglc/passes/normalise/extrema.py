"""Keeps the element at the best position so far in a variable, so that no subscript depends on the data.

for (j...) if (a[j] > a[best]) best = j;
->   top = a[best];  for (j...) if (a[j] > top) { best = j; top = a[j]; }
"""

from dataclasses import replace

from pglc.ir.build import Rewriter, select, substitution
from pglc.ir.expr import Load, const, is_op, ordered, var
from pglc.ir.poly import less
from pglc.ir.stmt import Assign, Block, For, Touch, transform, used, when


def with_extrema_in_variables(block: Block) -> Block:
    return transform(block, lambda stmt: (_rewritten(stmt) if isinstance(stmt, For) else None) or (stmt,))


def _rewritten(loop: For) -> Block | None:
    *others, update = loop.body or (loop,)
    if loop.stores or not (isinstance(update, Assign) and is_op(update.value, "select")):
        return None
    best, (test, yes, no) = update.target, update.value.args
    candidate = no if yes is best else yes
    extrema = [each for each in ordered(test.loads) if best in each.variables]
    if best not in (yes, no) or len(extrema) != 1 or any(best in each.assigns for each in others):
        return None
    (extremum,) = extrema
    rival = substitution({best: candidate})(extremum)
    is_steady = extremum.variables & loop.assigns == {best} and loop.assigns.isdisjoint(loop.lower.variables)
    notes = [each for each in others if isinstance(each, Touch) and each.address is extremum.address]
    rest = tuple(each for each in others if each not in notes)
    if (
        not (is_steady and isinstance(rival, Load) and rival in test.loads)
        or best in used(rest) | candidate.variables
    ):
        return None
    top, wins = var("top", extremum.type), var("wins", test.type)
    test = Rewriter(before=lambda node: top if node is extremum else None)(test)
    order = -1 if yes is best else 1
    body = (
        *rest,
        Assign(wins, test),
        Assign(best, select(wins, *(candidate, best)[::order])),
        Assign(top, select(wins, *(rival, top)[::order])),
    )
    start = when(less(loop.lower, loop.upper), [*notes, Assign(top, extremum)])
    return (Assign(top, const(0, top.type)), *start, replace(loop, body=body))
