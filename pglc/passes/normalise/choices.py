"""Bounds a subscript that is picked from among loop indices and constants, or that divides them.

best = 0; for (c = 0; c < k; c++) if (...) best = c;  sums[best] += x;   ->   from sums[0] to sums[k - 1]
for (i = 0; i < n; i++) y[i] = row[i / k] * column[i % k];   ->   up to row[(n - 1) / k] and column[k - 1]
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import product

from pglc.ir.build import Rewriter, both, either, index, negate, op
from pglc.ir.expr import Expr, Index, Var, is_op
from pglc.ir.places import Access, Place, placed
from pglc.ir.poly import Poly, poly
from pglc.ir.stmt import Assign, Block, Stmt
from pglc.ir.types import I64
from pglc.passes.legality.facts import Facts, Span, wide
from pglc.passes.legality.spans import hull
from pglc.passes.normalise.indexing import widened
from pglc.support.reachability import reachable

_MOST_CHOSEN, _MOST_NESTED, _LARGEST_DIVIDEND = 3, 3, 1 << 40
_QUOTIENTS, _REMAINDERS = ("sdiv", "udiv"), ("srem", "urem")
_Use = tuple[Expr, Place]


def with_choices_at_their_ends(
    values: Iterable[tuple[Poly, int, Access]], body: Block, facts: Facts
) -> list[tuple[Poly, int, Access]]:
    bounds = _Bounds(body, facts)
    return [
        (corner, width, access)
        for value, width, access in values
        for corner in bounds.corners(value, access.place, _MOST_NESTED)
    ]


def _division_in(value: Expr) -> Expr | None:
    value = value.args[0] if is_op(value, "zext") else value
    return value if is_op(value, *_QUOTIENTS, *_REMAINDERS) else None


class _Bounds:
    """Each `depth` is how many more divisions may lie within a dividend."""

    def __init__(self, body: Block, facts: Facts) -> None:
        self.body, self.facts = body, facts

    @cached_property
    def setters(self) -> list[tuple[Stmt, Place]]:
        return [(stmt, place) for stmt, place in placed(self.body) if stmt.TARGETS]

    def corners(self, value: Poly, place: Place, depth: int) -> Iterator[Poly]:
        """A value that is linear in what is chosen has its extremes at theirs. Another is left as it is."""
        chosen = [each for each in value.atoms if not self._is_given(each)]
        is_linear = all(atoms.count(each) < 2 for atoms in value.terms for each in chosen)
        ranges = (self._ends((each, place), depth) for each in chosen)
        ends = [each for each in ranges if each] if is_linear and len(chosen) <= _MOST_CHOSEN else []
        for corner in product(*ends) if len(ends) == len(chosen) else [chosen]:
            yield poly(Rewriter(before=dict(zip(chosen, corner, strict=True)).get)(value.expr()))

    def _is_given(self, value: Expr) -> bool:
        constants = self.facts.notation.constants
        return not value.traps and all(isinstance(it, Index) or it in constants for it in value.variables)

    def _sources(self, use: _Use) -> list[_Use]:
        value, place = use
        if self._is_given(value):
            return []
        if is_op(value, "select", "sext"):
            return [(each, place) for each in value.args[is_op(value, "select") :]]
        own = [(stmt, at) for stmt, at in self.setters if isinstance(value, Var) and value in stmt.assigns]
        are_all = all(isinstance(stmt, Assign) or stmt.blocks for stmt, _ in own)
        return [(stmt.value, at) for stmt, at in own if isinstance(stmt, Assign) and are_all]

    def _ends(self, start: _Use, depth: int) -> tuple[Expr, Expr] | None:
        """The least and the most that anything in the region gives a value."""
        spans = []
        for value, place in (each for each in reachable([start], self._sources) if not self._sources(each)):
            if self._is_given(value):
                span = self.facts.span(widened(value, self.facts, place), place)
            else:
                division = _division_in(value) if depth else None
                span = self._divided(division, place, depth - 1) if division else None
            if not span:
                return None
            spans.append(span)
        if not spans:
            return None
        least, most = hull(spans)
        return op("trunc", least, type=I64), op("trunc", most, type=I64)

    def _divided(self, division: Expr, place: Place, depth: int) -> Span | None:
        """The guard checks that neither operand is negative, so their signedness does not matter."""
        facts, (dividend, divisor) = self.facts, division.args
        if not facts.is_constant(divisor) or division.type.bits > I64.bits:
            return None
        corners = () if dividend.loads else self.corners(widened(dividend, facts, place), place, depth)
        spans = [facts.span(each, place) for each in corners]
        reached, is_plain = facts.reached(place), op("sgt", wide(divisor), wide(0))
        if spans and all(spans):
            least, most = hull(list(filter(None, spans)))
            is_plain = both(is_plain, op("sge", least, wide(0)), op("sle", most, wide(_LARGEST_DIVIDEND)))
        elif is_op(division, "urem"):
            least, most = wide(0), wide(divisor)
        else:
            return None
        if not facts.require(either(negate(reached), is_plain), "no subscript divides a negative number"):
            return None
        first, last, by = (op("trunc", each, type=I64) for each in (least, most, wide(divisor)))
        by = op("smax", by, index(1))
        if is_op(division, *_QUOTIENTS):
            return Span(reached, wide(op("udiv", first, by)), wide(op("udiv", last, by)))
        return Span(reached, wide(0), wide(op("smin", last, op("sub", by, index(1)))))
