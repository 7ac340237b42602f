"""Copies the strip of an operand that many rows reuse into a small, contiguous buffer.

for (i...) for (k...) ... b[j][k] ...
->   for (k...) p[k][j] = b[j][k];  for (i...) for (k...) ... p[k][j] ...
"""

from collections.abc import Iterator, Set
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from pglc.ir.build import Rewriter, both, conjuncts, op, select
from pglc.ir.expr import Expr, Load, Var, load, ordered, var
from pglc.ir.places import Place, terms
from pglc.ir.poly import less, poly
from pglc.ir.stmt import Block, For, If, Scratch, Stmt, Store, assigned, rewrite, when
from pglc.ir.types import PTR
from pglc.passes.legality.facts import Facts, wide
from pglc.passes.transform.speculation import is_plain, require_readable


def _outermost_loads(value: Expr) -> list[Load]:
    inner = {each for outer in value.loads for arg in outer.args for each in arg.loads}
    return ordered(value.loads - inner)


class Operand(NamedTuple):
    """A load and the box of loops that it runs in. Unless it `is_sure`, it skips some of their iterations."""

    source: Load
    loops: tuple[For, ...]
    is_sure: bool


def reusable(body: Block, column: Var, reusers: Set[Var]) -> Iterator[Operand]:
    """The loads that differ between columns but not between `reusers`."""
    changing = assigned(body) | reusers | {column}

    def visit(block: Block, loops: tuple[For, ...], tests: tuple[Expr, ...]) -> Iterator[Operand]:
        allowed = {column, *(loop.index for loop in loops)}
        # The test around a loop whose sum is kept in a register only says that the loop runs.
        is_sure = set(tests) <= {less(loop.lower, loop.upper) for loop in loops}
        for stmt in block:
            if isinstance(stmt, For):
                if not any(each.traps or each.variables & changing for each in stmt.values):
                    yield from visit(stmt.body, (*loops, stmt), tests)
                continue
            for each in (found for value in stmt.values for found in _outermost_loads(value)):
                varies = each.variables & changing
                if (
                    all(part.invariant for part in each.loads)
                    and {column} < varies <= allowed
                    and (is_sure or is_plain(each))
                ):
                    yield Operand(each, loops, is_sure)
            if isinstance(stmt, If) and column not in stmt.condition.variables:
                for holds, branch in zip((True, False), stmt.blocks, strict=True):
                    yield from visit(branch, loops, (*tests, *conjuncts(stmt.condition, holds)))

    return visit(body, (), ())


class Packer:
    """For one strip of columns from `first`. `copies` fill the buffers for one column."""

    def __init__(
        self, column: Var, first: Expr, lanes: int, reusers: Set[Var], facts: Facts, place: Place
    ) -> None:
        self.column = column
        self.first = first
        self.lanes = lanes
        self.reusers = reusers
        self.facts = facts
        self.place = place
        self.buffers: list[Var] = []
        self.declarations: list[Stmt] = []
        self.copies: list[Stmt] = []

    def reading_copies(self, body: Block, chosen: Set[Load]) -> Block:
        replacements: dict[Stmt, dict[Expr, Expr]] = {}
        for source, loops, is_sure in dict.fromkeys(reusable(body, self.column, self.reusers)):
            if (
                source in chosen
                and (
                    is_sure or require_readable([source], reduce(Place.within, loops, self.place), self.facts)
                )
                and (copy := self._copy(source, loops))
            ):
                replacements.setdefault(loops[-1], {})[source] = copy

        def visit(stmt: Stmt) -> Stmt:
            own = replacements.get(stmt, {})
            return stmt.map_blocks(lambda inner: rewrite(tuple(map(visit, inner)), Rewriter(before=own.get)))

        return tuple(map(visit, body))

    def _most_trips(self, loop: For) -> Expr | None:
        for upper in terms(loop.upper, "smin"):
            for lower in terms(loop.lower, "smax"):
                if (trips := (poly(upper) - lower).constant) is not None:
                    return wide(max(trips, 0))
        span = self.facts.span(poly(loop.upper) - loop.lower, self.place)
        return select(span.reached, op("smax", span.most, wide(0)), wide(0)) if span else None

    def _copy(self, source: Load, loops: tuple[For, ...]) -> Expr | None:
        own = [loop for loop in loops if loop.index in source.variables]
        size, position = wide(1), poly(0)
        for loop in own:
            if (trips := self._most_trips(loop)) is None:
                return None
            size = op("mul", size, op("smin", trips, wide(1 << 32)))
            position = position * (poly(loop.upper) - loop.lower) + loop.index - loop.lower
        if len(own) > 3:
            return None
        buffer = var("packed", PTR)
        slot = op(
            "ptradd", buffer, ((position * self.lanes + self.column - self.first) * source.type.bytes).expr()
        )
        # One more strip, since a row that starts further right reads past its own.
        self.declarations.append(
            Scratch(buffer, op("mul", op("add", size, wide(1)), wide(self.lanes * source.type.bytes)))
        )
        self.buffers.append(buffer)
        copy: Block = (Store(slot, source, source.type.bytes),)
        for loop in reversed(own):
            copy = (replace(loop, body=copy, final=True),)
        self.copies += when(both(*(less(loop.lower, loop.upper) for loop in loops)), copy)
        return load(source.type, slot, source.type.bytes, invariant=True)
