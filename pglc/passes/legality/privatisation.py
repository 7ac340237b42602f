"""Arrays that cross iterations, but of which each thread may have a copy."""

from functools import reduce

import islpy as isl

from pglc.costmodels.cpu.sizes import Guess
from pglc.ir.build import TRUE, Rewriter, both
from pglc.ir.expr import Array, Element, Expr, Load, var
from pglc.ir.places import Access, mutable_accesses
from pglc.ir.stmt import Store, walk
from pglc.passes.legality.dependences import IN, OUT, Dependences, array_of, in_order
from pglc.passes.legality.reductions import accumulation

_EVEN_SIZES = 1000, 8  # since a scratch array that is filled in halves or pairs has such a size


def commuting_update(store: Store) -> str | None:
    """The opcode of an integer `a[x] = a[x] (opcode) y`, whose order among its like does not matter."""
    old = var("old", store.value.type)
    value = Rewriter(
        before=lambda node: (
            old
            if isinstance(node, Load) and node.address is store.address and node.type == old.type
            else None
        )
    )(store.value)
    fold = accumulation(value, old) if old.type.kind == "int" else None
    if fold is None or fold.opcode not in ("slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"):
        return fold.opcode if fold else None
    return fold.opcode[0] + ("min" if fold.opcode[1] == "l" else "max")


def _reads_of(array: Array, *values: Expr) -> set[Load]:
    return {
        each
        for value in values
        for each in value.loads
        if isinstance(each.address, Element) and each.address.array is array
    }


def histogram_opcode(dependences: Dependences, array: Array) -> str | None:
    """If the loop only ever updates an array's elements with one commuting operation, its opcode."""
    opcodes = set()
    for stmt in walk(dependences.loop.body):
        reads = _reads_of(array, *stmt.values)
        if isinstance(stmt, Store) and isinstance(stmt.address, Element) and stmt.address.array is array:
            is_plain = len(reads) == 1 and stmt.value.type.bytes == array.unit_bytes
            opcodes.add(commuting_update(stmt) if is_plain else None)
        elif reads:
            return None
    return opcodes.pop() if len(opcodes) == 1 else None


def scratch_condition(dependences: Dependences, array: Array) -> Expr | None:
    """When every iteration writes the same elements, and reads only what it has written itself."""
    loop = dependences.loop
    mine = [
        each
        for each in mutable_accesses((loop,))
        if isinstance(each.address, Element) and array_of(each) is array
    ]
    invariant_reads = any(
        each.invariant for stmt in walk(loop.body) for each in _reads_of(array, *stmt.values)
    )
    own_conditions = len(dependences.inside.conditions)
    sure = [
        each
        for each in mine
        if each.written
        and dependences.is_exact(each)
        and not any(
            loop.index in value.variables for value in (each.address, *each.place.conditions[own_conditions:])
        )
    ]
    if invariant_reads or not sure:
        return None
    # Any other write must fall on elements that a sure one has set, as a read must.
    conditions = []
    for at, other in enumerate(mine):
        if other not in sure:
            sources = (_written_before(dependences, write, other, mine.index(write) < at) for write in sure)
            unset = dependences.relation(other).subtract(reduce(isl.Map.union, sources))
            if (
                condition := TRUE if unset.is_empty() else dependences.condition_against(unset.params())
            ) is None:
                return None
            conditions.append(condition)
    whole = both(*conditions)
    return whole if all(Guess(size, {}).value(whole) != 0 for size in _EVEN_SIZES) else None


def _written_before(dependences: Dependences, write: Access, read: Access, stands_first: bool) -> isl.Map:
    """From each execution of a read to the elements that a write has set earlier in the same iteration."""
    written = dependences.relation(write)
    pairs = isl.Map.from_domain_and_range(written.domain(), dependences.relation(read).domain())
    earlier = in_order(pairs.equate(IN, 0, OUT, 0), write.place, read.place, stands_first)
    return earlier.reverse().apply_range(written)
