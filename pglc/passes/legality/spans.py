"""The range of memory that some accesses cover."""

from functools import reduce

from pglc.ir.build import op, select
from pglc.ir.expr import Expr
from pglc.ir.places import Access
from pglc.ir.poly import Poly
from pglc.passes.legality.facts import Facts, Span, wide

_FAR = 1 << 50


def hull(spans: list[Span]) -> tuple[Expr, Expr]:
    """The least and the most of any span that is reached. If none is, the most is below the least."""
    least = dict.fromkeys(select(each.reached, each.least, wide(_FAR)) for each in spans)
    most = dict.fromkeys(select(each.reached, each.most, wide(-_FAR)) for each in spans)
    return reduce(lambda a, b: op("smin", a, b), least), reduce(lambda a, b: op("smax", a, b), most)


def spans_of(values: list[tuple[Poly, int, Access]], facts: Facts) -> list[Span] | None:
    """For accesses that each cover `width` units from a value. Those a constant apart share a span."""
    groups: dict[tuple[Poly, object], tuple[int, int, Access]] = {}
    for value, width, access in values:
        key = (value - value.offset, access.place)
        low, high, _ = groups.get(key, (value.offset, value.offset, access))
        groups[key] = (min(low, value.offset), max(high, value.offset + width - 1), access)
    result = []
    for (shape, _), (low, high, access) in groups.items():
        if (span := facts.span(shape, access.place)) is None:
            return None
        result.append(Span(span.reached, op("add", span.least, wide(low)), op("add", span.most, wide(high))))
    return result
