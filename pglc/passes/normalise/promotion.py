"""Turns memory that is only ever addressed in one way into variables."""

from dataclasses import replace

from pglc.ir.build import Rewriter, op, split_address
from pglc.ir.dataflow import inputs
from pglc.ir.expr import Const, Expr, Load, Var, const, load, ordered, var
from pglc.ir.printer import show
from pglc.ir.region import Region
from pglc.ir.source import written_at
from pglc.ir.stmt import (
    Assign,
    Block,
    Local,
    Stmt,
    Store,
    Touch,
    loaded,
    rewrite,
    transform,
    used,
    walk,
    when,
)
from pglc.ir.types import Type, integer
from pglc.passes.normalise.invariants import Hoister, Reference, is_invariant

_MOST_SCALARS = 64


def _accesses(block: Block) -> list[tuple[Reference, Type]]:
    stores = [(Reference.of(store), store.value.type) for stmt in block for store in stmt.stores]
    return stores + [(Reference.of(each), each.type) for each in ordered(loaded(block)) if not each.invariant]


def _in_variables(block: Block, homes: dict[Expr, Var]) -> Block:
    """Loads and stores at these addresses become uses and assignments of variables."""

    def read(node: Expr) -> Expr:
        is_promoted = isinstance(node, Load) and node.address in homes
        return op("bitcast", homes[node.args[0]], type=node.type) if is_promoted else node

    def write(stmt: Stmt) -> Block:
        if isinstance(stmt, Store) and (home := homes.get(stmt.address)):
            return (Assign(home, op("bitcast", stmt.value, type=home.type)),)
        return (stmt,)

    return transform(rewrite(block, Rewriter(after=read)), write)


def with_promoted_globals(region: Region, hoister: Hoister) -> Region:
    """Keep a location with a fixed address, such as a global counter, in a variable.

    for (...) total += a[i];   ->   t = total; for (...) t += a[i]; if (t has changed) total = t;
    """
    constants, body = region.constants, region.body
    accesses = _accesses(body)
    private = {name for name, each in region.provenance.items() if each.is_private}
    stores = {store.address: store for stmt in body if stmt.has_loops for store in stmt.stores}
    for address, store in stores.items():
        place, type = Reference.of(store), store.value.type

        def is_harmless(other: Reference, other_type: Type) -> bool:
            base = split_address(other.address)[0]
            if base is not split_address(address)[0]:  # noqa: B023
                return True
            return (other.address, other_type) == (address, type) or place.apart_from(other, constants)  # noqa: B023

        if not is_invariant(address, constants) or not all(is_harmless(*each) for each in accesses):
            continue
        position = store.tag.position if store.tag else None
        home = var((position and written_at(position)) or show(split_address(address)[0]), type, position)
        promoted = _in_variables(body, {address: home})
        if split_address(address)[0] in private and home not in inputs(promoted):
            body = promoted  # scratch, whose last value nothing wants
            continue
        initial = hoister.if_readable(load(type, address, store.align, store.tag))
        changed = op("ne", *(_bits(each) for each in (home, initial)))
        note = Touch(*place, written=True)
        body = (
            note,
            Assign(home, initial),
            *promoted,
            *when(changed, [replace(store, value=home)]),
        )
    return replace(region, body=body)


def _bits(value: Expr) -> Expr:
    return op("bitcast", value, type=integer(value.type.bits)) if value.type.kind == "float" else value


def with_scalar_locals(block: Block) -> Block:
    """Split each local array whose subscripts are all constant into variables."""
    for local in [stmt for stmt in walk(block) if isinstance(stmt, Local)]:
        mine = [each for each in _accesses(block) if split_address(each[0].address)[0] is local.target]
        # Floating point wins over the integers that memset and memcpy move.
        types = {
            place.address: type for place, type in sorted(mine, key=lambda each: each[1].kind == "float")
        }
        fixed = all(isinstance(split_address(address)[1], Const) for address in types)
        alike = all(
            a.apart_from(b, frozenset({local.target}))
            or (a.address is b.address and a.bytes == b.bytes and (s == t or "ptr" not in (s.kind, t.kind)))
            for a, s in set(mine)
            for b, t in set(mine)
        )
        if fixed and len(types) <= _MOST_SCALARS and alike:
            homes = {address: var(local.target.name, type) for address, type in types.items()}
            cleared = tuple(Assign(home, const(0, home.type)) for home in homes.values())

            def declare(stmt: Stmt, pointer: Var = local.target, cleared: Block = cleared) -> Block:
                if isinstance(stmt, Touch) and split_address(stmt.address)[0] is pointer:
                    return ()
                return cleared if isinstance(stmt, Local) and stmt.target is pointer else (stmt,)

            attempt = transform(_in_variables(block, homes), declare)
            if local.target not in used(attempt):
                block = attempt
    return block
