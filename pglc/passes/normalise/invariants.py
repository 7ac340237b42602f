"""Takes what cannot change out of a region's memory traffic.

All of it is optimistic: accesses through different pointers are taken not to overlap. Each one that is moved
leaves a Touch behind, and the guard checks those.
"""

from collections.abc import Hashable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from pglc.ir.build import (
    FALSE,
    Rewriter,
    both,
    conjuncts,
    either,
    index,
    negate,
    op,
    select,
    split_address,
)  # fmt: skip
from pglc.ir.expr import (
    Const,
    Expr,
    Index,
    Load,
    Op,
    Tag,
    Var,
    are_other_members,
    const,
    is_op,
    load,
    tags_disjoint,
    var,
)
from pglc.ir.poly import less, poly
from pglc.ir.printer import show
from pglc.ir.region import Provenance, Region
from pglc.ir.source import pointer_at
from pglc.ir.stmt import Assign, Block, For, If, Stmt, Store, Touch, While, transform, walk, when
from pglc.ir.types import BOOL, I64, PTR

_PAGE_BITS = 12


class Reference(NamedTuple):
    """One place in the code that reads or writes memory."""

    address: Expr
    bytes: int
    tag: Tag | None

    @classmethod
    def of(cls, access: Load | Store | Touch) -> "Reference":
        size = (
            access.bytes
            if isinstance(access, Touch)
            else (access.value if isinstance(access, Store) else access).type.bytes
        )
        return cls(access.address, size, access.tag)

    def apart_from(self, other: "Reference", constants: frozenset[Var]) -> bool:
        """Whether two references through the same pointer can be treated as if they never met.

        Types only show that if one has a fixed address: it is loaded before the loop, or stored after it.
        """
        if are_other_members(self.tag, other.tag):
            return True
        fixed = [is_invariant(each.address, constants) for each in (self, other)]
        if not all(fixed):  # a struct that ends in a flexible array has no members in its tags
            return any(fixed) and tags_disjoint(self.tag, other.tag)
        gap = (poly(split_address(other.address)[1]) - split_address(self.address)[1]).constant
        return gap is not None and (gap >= self.bytes or -gap >= other.bytes)


def is_invariant(value: Expr, constants: frozenset[Var]) -> bool:
    return not value.traps and value.variables <= constants


def with_invariant_loads(region: Region, trusting: bool) -> Region:
    """Mark the loads whose pointer seems unrelated to that of every store.

    Unless it is `trusting`, a pointer that changes is taken to be related to them all.
    """
    sources: dict[Var, list[Expr]] = {}
    for stmt in walk(region.body):
        if isinstance(stmt, Assign) and stmt.target.type.kind == "ptr":
            sources.setdefault(stmt.target, []).append(stmt.value)

    def roots(pointer: Expr, seen: frozenset[Expr] = frozenset()) -> set[Hashable]:
        base = split_address(pointer)[0]
        if base in seen:
            return set()
        if isinstance(base, Load):
            offset = poly(split_address(base.address)[1]).constant
            return {
                (root, offset if base.tag and base.tag.member else None)
                for root in roots(base.address, seen | {base})
            }
        options = (
            base.args[1:] if is_op(base, "select") else sources.get(base) if isinstance(base, Var) else None
        )
        return {root for each in options for root in roots(each, seen | {base})} if options else {base}

    roots_of = cache(lambda pointer: frozenset(roots(pointer)))
    constants = region.constants
    stores = {Reference.of(store) for stmt in region.body for store in stmt.stores}

    def mark(stmt: Stmt) -> Block:
        if not (isinstance(stmt, Assign) and isinstance(value := stmt.value, Load)):
            return (stmt,)
        read = Reference.of(value)
        related = (
            each
            for each in stores
            if roots_of(split_address(each.address)[0]) & roots_of(split_address(read.address)[0])
        )
        if not trusting and not is_invariant(split_address(read.address)[0], constants):
            related = (each for each in stores if not tags_disjoint(each.tag, read.tag))
        if not all(read.apart_from(store, constants) for store in related):
            return (stmt,)
        return Touch(*read), Assign(
            stmt.target, load(value.type, value.address, value.align, value.tag, True)
        )

    return replace(region, body=transform(region.body, mark))


def _spelled(node: Load) -> str:
    base, offset = split_address(node.address)
    if node.type == PTR and node.tag and node.tag.position and (written := pointer_at(node.tag.position)):
        return written
    if node.tag and node.tag.member:
        return f"{show(base)}->{node.tag.name or f'(the member at byte {show(offset)})'}"
    return show(base) if offset is index(0) else f"{show(base)}+{show(offset)}"


class _Context(NamedTuple):
    """A statement runs only if all `conditions` hold; if it is `sure`, then they are enough."""

    conditions: tuple[Expr, ...] = ()
    sure: bool = True


class Hoister:
    """Moves invariant loads and divisions to the prologue, under the conditions that make them safe."""

    def __init__(self, region: Region) -> None:
        self.provenance = dict(region.provenance)
        self.likely_members = region.likely_members
        self.constants = set(region.constants)
        self.prologue = list(region.prologue)
        self.names: dict[Expr, Var] = {}
        self.written_tables: set[Expr] = set()
        self.loaded_when: dict[Load, list[_Context]] = {}

    def hoisted(self, region: Region) -> Region:
        body = region.body
        rows = (split_address(store.address)[0] for stmt in body for store in stmt.stores)
        self.written_tables = {
            split_address(row.address)[0]
            for row in rows
            if isinstance(row, Load) and any(isinstance(each, Index) for each in row.variables)
        }
        for only_sure in (True, False):
            body = self._block(body, _Context(), only_sure)
        return replace(region, prologue=tuple(self.prologue), body=body, provenance=self.provenance)

    def _is_invariant(self, value: Expr) -> bool:
        return not value.traps and value.variables <= self.constants

    def _narrowed(self, context: _Context, condition: Expr, holds: bool = True) -> _Context:
        parts = conjuncts(condition, holds)
        known = tuple(filter(self._is_invariant, parts))
        return _Context(context.conditions + known, context.sure and len(known) == len(parts))

    def _block(self, block: Block, context: _Context, only_sure: bool) -> Block:
        if only_sure and not context.sure:
            return block
        rewriter = Rewriter(
            before=lambda node: None if node.traps else node, after=lambda node: self._node(node, context)
        )
        result = []
        for stmt in block:
            stmt = stmt.map_values(rewriter)
            if isinstance(stmt, If):
                inner = [self._narrowed(context, stmt.condition, holds) for holds in (True, False)]
            elif isinstance(stmt, For):
                inner = [self._narrowed(context, less(stmt.lower, stmt.upper))]
            else:
                inner = [context, context._replace(sure=False)] if isinstance(stmt, While) else []
            blocks = tuple(self._block(*pair, only_sure) for pair in zip(stmt.blocks, inner, strict=True))
            result.append(
                stmt
                if blocks == stmt.blocks
                else replace(stmt, **dict(zip(stmt.BLOCKS, blocks, strict=True)))
            )
        return tuple(result)

    def _name(self, value: Expr, name: str) -> tuple[Var, bool]:
        is_new = value not in self.names
        if is_new:
            self.names[value] = var(name, value.type)
            self.constants.add(self.names[value])
        return self.names[value], is_new

    def _node(self, node: Expr, context: _Context) -> Expr:
        if not all(map(self._is_invariant, node.args)):
            return node
        if isinstance(node, Load) and node.invariant:
            if self._is_a_row(node):
                return node
            return self._load(node, context)
        if not (isinstance(node, Op) and node.may_divide_by_zero):
            return node
        name, is_new = self._name(node, "quotient")
        if is_new:
            dividend, divisor = node.args
            traps = op("eq", divisor, const(0, node.type))
            if node.opcode[0] == "s":
                smallest = const(1 << (node.type.bits - 1), node.type)
                traps = either(
                    traps, both(op("eq", dividend, smallest), op("eq", divisor, const(-1, node.type)))
                )
            self.prologue.append(
                Assign(name, op(node.opcode, dividend, select(traps, const(1, node.type), divisor)))
            )
        return name

    def _is_a_row(self, node: Load) -> bool:
        """One row of a table whose rows are written would, as an array of its own, overlap that table."""
        is_member = node.tag and node.tag.member
        return node.type == PTR and not is_member and split_address(node.address)[0] in self.written_tables

    def if_readable(self, node: Load) -> Var:
        """A constant of the call that holds what is at an address now, if anything is."""
        return self._load(node, _Context(sure=False))

    def _load(self, node: Load, context: _Context) -> Var:
        base, offset = split_address(node.address)
        name, is_new = self._name(node, _spelled(node))
        if is_new:
            self.prologue.append(Assign(name, const(0, node.type)))
            if node.tag and node.tag.member and node.tag.member in self.likely_members:
                self.provenance[name] = Provenance(likely=self.likely_members[node.tag.member])
            elif node.tag and node.tag.objects:
                self.provenance[name] = Provenance(node.tag.objects)
        earlier = self.loaded_when.setdefault(node, [])
        if any(set(each.conditions) <= set(context.conditions) for each in earlier):
            return name
        size = (
            self.provenance[base].readable_bytes if isinstance(base, Var) and base in self.provenance else 0
        )
        if isinstance(offset, Const) and 0 <= offset.value <= size - node.type.bytes:
            context = _Context()
        fetch: Block = (Assign(name, node),)
        if not context.sure:
            readable = op("readable", node.address, index(node.type.bytes), type=BOOL)
            fetch = when(self._on_known_page(node), fetch, when(readable, fetch))
        done = either(*(both(*each.conditions) for each in earlier))
        self.prologue += when(both(*context.conditions, negate(done)), fetch)
        earlier.append(context)
        return name

    def _on_known_page(self, node: Load) -> Expr:
        """True if a neighbour that the loop surely reads shows that this can be read too."""

        def page(address: Expr, offset: int = 0) -> Expr:
            return op("lshr", op("add", op("ptrtoint", address, type=I64), index(offset)), index(_PAGE_BITS))

        for other, contexts in self.loaded_when.items():
            sure = next((each for each in contexts if each.sure), None)
            if sure and split_address(other.address)[0] is split_address(node.address)[0]:
                ends = (page(node.address), page(node.address, node.type.bytes - 1))
                return both(*sure.conditions, *(op("eq", end, page(other.address)) for end in ends))
        return FALSE
