"""Gives each group its own copy of a histogram's first bins, so that fewer threads contend for each."""

from collections.abc import Mapping

from pglc.backends.gpu.planning.mapping import identity_of
from pglc.ir.build import index, op, split_address
from pglc.ir.expr import Expr, Var, load, new_index, var
from pglc.ir.gpu import GROUP_THREADS, THREAD, Barrier, Shared
from pglc.ir.poly import canonical, poly
from pglc.ir.stmt import Assign, Atomic, Block, For, If, Stmt, Store, transform, walk
from pglc.ir.types import PTR

_SHARED_BYTES = 16 << 10  # for all of a kernel's histograms


def with_group_bins(body: Block) -> Block:
    """The body's addresses are the device's. Bins past the copy's end are updated in place."""
    updates: Mapping[Expr, Atomic] = {
        split_address(stmt.address)[0]: stmt for stmt in walk(body) if isinstance(stmt, Atomic)
    }
    if not updates:
        return body
    trip_bytes = 8 * GROUP_THREADS
    size = max(_SHARED_BYTES // len(updates) // trip_bytes, 1) * trip_bytes
    copies: dict[Expr, Var] = {buffer: var("bins", PTR) for buffer in list(updates)[: _SHARED_BYTES // size]}

    def visit(stmt: Stmt) -> Block:
        if not isinstance(stmt, Atomic) or split_address(stmt.address)[0] not in copies:
            return (stmt,)
        buffer, offset = split_address(stmt.address)
        at, term = var("bin", offset.type), var("term", stmt.value.type)
        near, far = (
            Atomic(op("ptradd", base, at), term, stmt.align, opcode=stmt.opcode)
            for base in (copies[buffer], buffer)
        )
        return Assign(at, offset), Assign(term, stmt.value), If(op("ult", at, index(size)), (near,), (far,))

    before: Block = ()
    after: Block = ()
    for buffer, copy in copies.items():
        opcode, type, trip = updates[buffer].opcode, updates[buffer].value.type, new_index("trip")
        at, bins = canonical((poly(trip) * GROUP_THREADS + THREAD) * type.bytes), size // type.bytes
        cell, identity = op("ptradd", copy, at), identity_of(opcode, type)
        found = load(type, cell, type.bytes)
        # Only a bin that has changed is known to lie in the buffer.
        merge = If(
            op("ne", found, identity), (Atomic(op("ptradd", buffer, at), found, type.bytes, opcode=opcode),)
        )
        bounds = trip, index(0), index(bins // GROUP_THREADS)
        before += (Shared(copy, size), For(*bounds, (Store(cell, identity, type.bytes),), final=True))
        after += (For(*bounds, (merge,), final=True),)
    return *before, Barrier(), *transform(body, visit), Barrier(), *after
