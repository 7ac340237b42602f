"""What C's aliasing rules prove about accesses of different types, and what to do where that is nothing.

A load never reads what was stored as another type. But a store gives allocated memory a new type, so it may
overwrite what an earlier access of another type used, as when floats are widened to doubles in place.
"""

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from pglc.ir.build import index, op, substitution, with_args
from pglc.ir.expr import (
    Array,
    Element,
    Expr,
    Load,
    Tag,
    Var,
    are_other_members,
    is_op,
    new_index,
    tags_disjoint,
)
from pglc.ir.places import Access, Place, mutable_accesses
from pglc.ir.poly import largest, poly
from pglc.ir.region import Provenance
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Block, For, Invoke, Stmt, Store, Touch, rewrite, transform, walk
from pglc.passes.normalise.invariants import is_invariant


class Use(NamedTuple):
    """An access `retypes` if it may change the type of memory. If it `is_early`, it precedes the loop."""

    tag: Tag | None
    written: bool
    retypes: bool
    is_early: bool

    def may_share_a_type(self, other: "Use") -> bool:
        return (self.written or other.written) and not tags_disjoint(self.tag, other.tag)

    def may_overwrite(self, other: "Use") -> bool:
        return self.retypes and not other.is_early and not are_other_members(self.tag, other.tag)


def uses_of(accesses: Sequence[Access], constants: frozenset[Var]) -> dict[Access, Use]:
    """Of all the accesses of a region, in the order in which they stand."""
    uses: dict[Access, Use] = {}
    read: dict[tuple[Expr, Tag | None], list[Place]] = {}
    for each in accesses:
        source, place, key = each.source, each.place, (each.address, each.tag)
        is_early = isinstance(source, Touch) and not each.written and is_invariant(each.address, constants)
        # A store after the loop follows every load anyway, and an update has read the type that it writes.
        retypes = isinstance(source, Store) and bool(place.indices)
        if isinstance(source, Store):
            is_steady = each.address.variables <= constants.union(place.indices)
            earlier = read.get(key, ()) if is_steady else ()
            loads = frozenset[Load]().union(*(value.loads for value in (source.value, *place.conditions)))
            retypes &= not any(
                not at.in_while and set(at.conditions) <= set(place.conditions) for at in earlier
            )
            retypes &= all((load.address, load.tag) != key for load in loads)
        elif isinstance(source, Load):
            read.setdefault(key, []).append(place)
        uses[each] = Use(each.tag, each.written, retypes, is_early)
    return uses


def keeps_its_type(provenance: Provenance) -> bool:
    """A variable has the type that it was declared with. Nothing else reaches what `restrict` guards."""
    are_globals = provenance.objects is not None and all(":%" not in each[0] for each in provenance.objects)
    return provenance.restrict or provenance.readable_bytes > 0 or are_globals


def with_stores_in_order(body: Block, readers: Iterable[tuple[Array, Set[object]]]) -> Block:
    """Keep the stores to some arrays in order, and so after the earlier loads and calls of their `readers`.

    Their subscripts are hidden from the analysis. Decoupling can then still give the reading to threads.
    """
    late: dict[Array, set[object]] = {}
    for array, sources in readers:
        late.setdefault(array, set()).update(sources)
    stored: list[Array] = []
    for stmt in walk(body) if late else ():
        own = {stmt, *(each.source for each in mutable_accesses((stmt.map_blocks(lambda _: ()),)))}
        if first := next((each for each in stored if own & late[each]), None):
            what = f"`{stmt.name}()` reads" if isinstance(stmt, Invoke) else "it reads as another type"
            reason = f"it may overwrite, through `{first.base.name}`, memory that {what}"
            raise Refusal(Obstacle.ALIASING, reason, f"take `{first.base.name}` as a restrict parameter")
        if isinstance(stmt, Store) and isinstance(stmt.address, Element) and stmt.address.array in late:
            stored.append(stmt.address.array)

    def hidden(stmt: Stmt) -> Block:
        if isinstance(stmt, Store) and isinstance(at := stmt.address, Element) and at.array in late:
            subscripts = (op("freeze", each) for each in at.subscripts)
            return (replace(stmt, address=with_args(at, [at.args[0], *subscripts])),)
        return (stmt,)

    return transform(body, hidden) if late else body


def with_ordered_nests_collapsed(body: Block, constants: frozenset[Var]) -> Block:
    """Decoupling takes one loop at a time, so a rectangular nest with only ordered stores becomes one."""

    def collapsed(outer: Stmt) -> Stmt:
        if not (isinstance(outer, For) and len(outer.body) == 1):
            return outer
        inner = collapsed(outer.body[0])
        if not isinstance(inner, For) or not all(is_invariant(each, constants) for each in inner.values):
            return outer
        if not inner.stores or not all(
            is_op(each.address.args[-1], "freeze") for each in inner.stores if each.address.args
        ):
            return outer
        rows, columns = (largest(poly(each.upper) - each.lower, 0) for each in (outer, inner))
        point = new_index(outer.index.name)
        indices = {
            loop.index: op("add", loop.lower, op(opcode, point, op("smax", columns, index(1))))
            for loop, opcode in ((outer, "udiv"), (inner, "urem"))
        }
        whole = rewrite(inner.body, substitution(indices))
        return replace(outer, index=point, lower=index(0), upper=op("mul", rows, columns), body=whole)

    return tuple(map(collapsed, body))
