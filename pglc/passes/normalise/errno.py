"""Keeps a region from reaching `errno` through a pointer.

Each thread has an errno of its own, and the runtime only sets the caller's when the region ends. So a loop
that reads or writes it must run as it was written.
"""

from pglc.ir.build import both, index, op, split_address
from pglc.ir.expr import Element, Expr, Load
from pglc.ir.places import Access
from pglc.ir.region import Require
from pglc.ir.stmt import Block, Call, Invoke, Store, walk
from pglc.ir.types import I64, PTR

ERRNO = op("errno", type=PTR)
ERRNO_BYTES = 4


def sets_errno(body: Block) -> bool:
    return any(isinstance(each, Call | Invoke) and each.sets_errno for each in walk(body))


def fits_errno(access: Access) -> bool:
    """Whether its type allows that."""
    source = access.source
    value = source.value if isinstance(source, Store) else source if isinstance(source, Load) else None
    is_float = value is not None and value.type.kind == "float"
    return access.bytes <= ERRNO_BYTES and not is_float and not (access.tag and access.tag.member)


def is_one_int(access: Access) -> bool:
    """Whether it is `*p` for an `int *p`, and so not an element of an array."""
    address = access.address
    if isinstance(address, Element):
        offsets = address.subscripts[address.array.row_pointers :]
    else:
        offsets = (split_address(address)[1],)
    return access.bytes == ERRNO_BYTES and fits_errno(access) and all(each is index(0) for each in offsets)


def apart_from_errno(pointers: list[Expr]) -> list[Require]:
    """errno is an object of its own, so a pointer that leads to it points into it or just past it."""
    distances = (op("ptrdiff", each, ERRNO, type=I64) for each in pointers)
    apart = both(*(op("ugt", each, index(ERRNO_BYTES)) for each in distances))
    return [Require(apart, "no pointer leads to errno")] if pointers else []
