"""Finds the chain of loops that the hardware counters can run."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from pglc.ir.build import Rewriter, index, negate, op
from pglc.ir.cgra import MOST_LEVELS
from pglc.ir.dataflow import carried, inputs
from pglc.ir.expr import Element, Expr, Var, var
from pglc.ir.places import accesses
from pglc.ir.poly import poly
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Assign, Block, For, If, Stmt, Store, While, rewrite, transform
from pglc.passes.legality.reductions import Fold, scalars_of


def unmappable(reason: str) -> Refusal:
    return Refusal(Obstacle.OPERATION, reason)


class Irregular(Refusal):
    """The nest is not a chain of loops with fixed counts."""

    def __init__(self, reason: str) -> None:
        super().__init__(Obstacle.OPERATION, reason)


@dataclass(frozen=True)
class Level:
    """A loop, whose body is `before`, the next level's loop, and `after`."""

    loop: For
    before: Block
    after: Block = ()

    @property
    def trips(self) -> Expr:
        return (poly(self.loop.upper) - self.loop.lower).expr()


@dataclass(frozen=True)
class CounterChain:
    """It does what the loop that it came from does, given its `conditions`: that each level runs.

    The host runs `before` and `after` around it.
    """

    levels: tuple[Level, ...]
    conditions: tuple[Expr, ...]
    before: Block
    after: Block

    @property
    def loop(self) -> For:
        return self.levels[0].loop


def nest_of(loop: For, entry: Block = (), given: Sequence[Expr] = ()) -> CounterChain:
    """The host runs `entry` first. The loop may rely on the conditions that are `given`."""
    conditions = list(given)

    def is_fixed(value: Expr) -> bool:
        return loop.assigns.isdisjoint(value.variables) and not value.traps

    def unbranched(block: Block) -> Block:
        result: list[Stmt] = []
        for stmt in block:
            if isinstance(stmt, While):
                raise Irregular("it holds a loop whose count is not known when it starts")
            if isinstance(stmt, If) and stmt.has_loops:
                taken = [any(each.has_loops for each in branch) for branch in stmt.blocks]
                if all(taken) or not is_fixed(stmt.condition):
                    raise Irregular("it holds a loop under a condition")
                conditions.append(stmt.condition if taken[0] else negate(stmt.condition))
                result += unbranched(stmt.then if taken[0] else stmt.otherwise)
            else:
                result.append(stmt)
        return tuple(result)

    def chain(outer: For) -> list[Level]:
        body = unbranched(outer.body)
        loops = [(at, stmt) for at, stmt in enumerate(body) if isinstance(stmt, For)]
        if len(loops) > 1:
            raise Irregular("it holds loops side by side")
        if not loops:
            return [Level(replace(outer, body=body), body)]
        at, inner = loops[0]
        start, kept, end = promoted(inner)
        below = chain(kept)
        before, after = (*body[:at], *start), (*end, *body[at + 1 :])
        return [Level(replace(outer, body=(*before, below[0].loop, *after)), before, after), *below]

    before, loop, after = promoted(loop)
    levels = chain(loop)
    if len(levels) > MOST_LEVELS:
        raise Irregular(f"it needs more than the {MOST_LEVELS} hardware counters")
    first = levels[0].trips
    if not all(is_fixed(each.trips) for each in levels[1:]) or not loop.assigns.isdisjoint(first.variables):
        raise Irregular("the count of a loop changes within it")
    conditions += [op("slt", index(0), each.trips) for each in levels]
    return CounterChain(tuple(levels), tuple(conditions), (*entry, *before), after)


def promoted(loop: For) -> tuple[Block, For, Block]:
    """for (k...) c[i] += x;   ->   t = c[i]; for (k...) t += x; c[i] = t;   for a loop that surely runs."""
    start: list[Stmt] = []
    end: list[Stmt] = []
    for store in [each for each in loop.body if isinstance(each, Store)]:
        address = store.address
        if (
            not isinstance(address, Element)
            or address.loads
            or not loop.assigns.isdisjoint(address.variables)
        ):
            continue
        same = [
            a
            for a in accesses((loop,))
            if isinstance(a.address, Element) and a.address.array is address.array
        ]
        loads = {each for each in loop.loads if each.address is address}
        types = {each.type for each in loads} | {s.value.type for s in loop.stores if s.address is address}
        if not loads or len(types) > 1 or any(each.address is not address for each in same):
            continue
        held = var("held", store.value.type)
        start.append(Assign(held, min(loads, key=lambda each: each.serial)))
        end.append(replace(store, value=held))
        loop = replace(loop, body=_in_variable(loop.body, address, held, loads))
    return tuple(start), loop, tuple(end)


def _in_variable(body: Block, address: Expr, held: Var, loads: Set[Expr]) -> Block:
    def visit(stmt: Stmt) -> Block:
        return (Assign(held, stmt.value) if isinstance(stmt, Store) and stmt.address is address else stmt,)

    return transform(rewrite(body, Rewriter(before=dict.fromkeys(loads, held).get)), visit)


def lane_folds(nest: CounterChain, level: int, live: Set[Var]) -> tuple[Fold, ...] | None:
    """The totals to combine if a level's iterations go to different lanes, or None if scalars forbid that."""
    loop = nest.levels[level].loop
    later = set(live)
    for outer in nest.levels[:level]:
        later |= inputs(outer.after) | carried(outer.loop)
    if not carried(loop) and loop.assigns.isdisjoint(later):
        return ()
    if level or any(each.type.kind != "int" for each in carried(loop)):
        return None
    scalars = scalars_of(loop, live)
    folds = tuple(
        each
        for each in scalars.reductions
        if isinstance(each, Fold) and each.commutes and each.total.type.kind == "int"
    )
    return folds if not scalars.obstacle and len(folds) == len(scalars.reductions) else None
