"""Where statements and memory accesses stand in a loop nest."""

from collections.abc import Iterator
from typing import NamedTuple

from pglc.ir.build import conjuncts, op
from pglc.ir.expr import Expr, Load, Tag, Var, is_op, ordered
from pglc.ir.poly import poly
from pglc.ir.stmt import Block, For, If, Stmt, Store, Touch, While


def terms(bound: Expr, opcode: str) -> list[Expr]:
    """The operands of a minimum or maximum, with anything that is added to it."""
    value = poly(bound)
    for atom in value.atoms:
        if is_op(atom, opcode) and value.terms.get((atom,)) == 1:
            return [each for arg in atom.args for each in terms((value - atom + arg).expr(), opcode)]
    return [bound]


class Place(NamedTuple):
    """The enclosing counted loops, and conditions that hold, their bounds among them.

    A statement runs whenever they hold, unless it is also `in_while` loop.
    """

    indices: tuple[Var, ...] = ()
    conditions: tuple[Expr, ...] = ()
    in_while: bool = False

    def given(self, condition: Expr, holds: bool = True) -> "Place":
        return self._replace(conditions=(*self.conditions, *conjuncts(condition, holds)))

    def within(self, loop: For) -> "Place":
        if "limits" not in loop.__dict__:
            above = [op("sle", each, loop.index) for each in terms(loop.lower, "smax")]
            below = [op("slt", loop.index, each) for each in terms(loop.upper, "smin")]
            loop.__dict__["limits"] = (*above, *below)
        return Place((*self.indices, loop.index), self.conditions + loop.__dict__["limits"], self.in_while)

    def inside(self, stmt: Stmt) -> tuple["Place", ...]:
        """The place of each of a statement's blocks."""
        if isinstance(stmt, For):
            return (self.within(stmt),)
        if isinstance(stmt, If):
            return self.given(stmt.condition), self.given(stmt.condition, holds=False)
        return (self._replace(in_while=self.in_while or isinstance(stmt, While)),) * len(stmt.blocks)


OUTSIDE = Place()


def placed(block: Block, place: Place = OUTSIDE) -> Iterator[tuple[Stmt, Place]]:
    """Every statement, each before those inside it."""
    for stmt in block:
        yield stmt, place
        if stmt.BLOCKS:
            for inner, inside in zip(stmt.blocks, place.inside(stmt), strict=True):
                yield from placed(inner, inside)


class Access(NamedTuple):
    address: Expr
    bytes: int
    tag: Tag | None
    written: bool
    place: Place
    source: Load | Store | Touch


def accesses(block: Block, place: Place = OUTSIDE) -> Iterator[Access]:
    """Every load, store and Touch, in the order in which they stand."""
    for stmt, here in placed(block, place):
        for each in ordered(frozenset[Load]().union(*(value.loads for value in stmt.values))):
            yield Access(each.address, each.type.bytes, each.tag, False, here, each)
        if isinstance(stmt, Store):
            yield Access(stmt.address, stmt.value.type.bytes, stmt.tag, True, here, stmt)
        elif isinstance(stmt, Touch):
            yield Access(stmt.address, stmt.bytes, stmt.tag, stmt.written, here, stmt)


def mutable_accesses(block: Block, place: Place = OUTSIDE) -> list[Access]:
    """All but the invariant loads, which no store of the region can affect."""
    return [
        each
        for each in accesses(block, place)
        if not (isinstance(each.source, Load) and each.source.invariant)
    ]
