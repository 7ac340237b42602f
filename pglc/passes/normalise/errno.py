"""Keeps a region from reaching `errno` through a pointer.

Each thread has an errno of its own, and the runtime only sets the caller's when the region ends. So a loop
that reads or writes it must run as it was written.
"""

from pglc.ir.build import both, index, op
from pglc.ir.expr import Expr, Load
from pglc.ir.places import Access, accesses, mutable_accesses
from pglc.ir.region import Require
from pglc.ir.stmt import Block, Call, Invoke, Store, walk
from pglc.ir.types import I64, PTR

ERRNO = op("errno", type=PTR)
ERRNO_BYTES = 4


def sets_errno(body: Block) -> bool:
    return any(isinstance(each, Call | Invoke) and each.sets_errno for each in walk(body))


def fitting_errno(body: Block) -> list[Access]:
    """The accesses whose types allow that. A Touch has no type, so it takes that of its load."""
    loads = [each for each in accesses(body) if isinstance(each.source, Load)]
    others = {each[:4] for each in loads} - {each[:4] for each in loads if _fits(each)}
    return [each for each in mutable_accesses(body) if _fits(each) and each[:4] not in others]


def _fits(access: Access) -> bool:
    source = access.source
    value = source.value if isinstance(source, Store) else source if isinstance(source, Load) else None
    is_float = value is not None and value.type.kind == "float"
    is_short = access.bytes == 2 and access.tag and access.tag.types
    return access.bytes <= ERRNO_BYTES and not (is_float or is_short or (access.tag and access.tag.member))


def apart_from_errno(pointers: list[Expr]) -> list[Require]:
    """errno is an object of its own, so a pointer that leads to it points into it or just past it."""
    distances = (op("ptrdiff", each, ERRNO, type=I64) for each in pointers)
    apart = both(*(op("ugt", each, index(ERRNO_BYTES)) for each in distances))
    return [Require(apart, "no pointer leads to errno")] if pointers else []
