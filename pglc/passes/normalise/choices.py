"""Bounds a subscript that is picked from among loop indices and constants, as the place of a minimum is.

best = 0; for (c = 0; c < k; c++) if (...) best = c;  sums[best] += x;   ->   from sums[0] to sums[k - 1]
"""

from collections.abc import Iterable
from itertools import product

from pglc.ir.build import Rewriter, op
from pglc.ir.expr import Expr, Index, Var, is_op
from pglc.ir.places import Access, Place, placed
from pglc.ir.poly import Poly, poly
from pglc.ir.stmt import Assign, Block
from pglc.ir.types import I64
from pglc.passes.legality.facts import Facts
from pglc.passes.legality.spans import hull
from pglc.passes.normalise.indexing import widened
from pglc.support.reachability import reachable

_MOST_CHOSEN = 2
_Use = tuple[Expr, Place | None]


def with_choices_at_their_ends(
    values: Iterable[tuple[Poly, int, Access]], body: Block, facts: Facts
) -> list[tuple[Poly, int, Access]]:
    """Each value is linear in what is chosen, so its extremes are at theirs. Others are left as they are."""
    found = []
    for value, width, access in values:
        chosen = [each for each in value.atoms if not _is_given(each, facts)]
        is_linear = all(atoms.count(each) < 2 for atoms in value.terms for each in chosen)
        ranges = (_ends(each, body, facts) for each in chosen)
        ends = [each for each in ranges if each] if is_linear and len(chosen) <= _MOST_CHOSEN else []
        for corner in product(*ends) if len(ends) == len(chosen) else [chosen]:
            at_corner = Rewriter(before=dict(zip(chosen, corner, strict=True)).get)
            found.append((poly(at_corner(value.expr())), width, access))
    return found


def _is_given(value: Expr, facts: Facts) -> bool:
    constants = facts.notation.constants
    return not value.traps and all(isinstance(each, Index) or each in constants for each in value.variables)


def _ends(atom: Expr, body: Block, facts: Facts) -> tuple[Expr, Expr] | None:
    """The least and the most that anything in the region gives a variable."""
    setters = [(stmt, place) for stmt, place in placed(body) if stmt.TARGETS]

    def sources(use: _Use) -> list[_Use]:
        value, place = use
        if is_op(value, "select", "sext") and not _is_given(value, facts):
            return [(each, place) for each in value.args[is_op(value, "select") :]]
        own = [(stmt, at) for stmt, at in setters if isinstance(value, Var) and value in stmt.assigns]
        assignments = [(stmt.value, at) for stmt, at in own if isinstance(stmt, Assign)]
        are_all = all(isinstance(stmt, Assign) or stmt.blocks for stmt, _ in own)
        return list(assignments) if are_all and not _is_given(value, facts) else []

    spans = []
    start: _Use = atom, None
    for value, place in (each for each in reachable([start], sources) if not sources(each)):
        span = place and _is_given(value, facts) and facts.span(widened(value, facts, place), place)
        if not span:
            return None
        spans.append(span)
    if not spans:
        return None
    least, most = hull(spans)
    return op("trunc", least, type=I64), op("trunc", most, type=I64)
