"""Counts the operations of a loop body, and finds what each varies with."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

from pglc.costmodels.cpu.caches import Level
from pglc.costmodels.cpu.operations import (
    CALL_CYCLES,
    MISPREDICTION_CYCLES,
    Cost,
    cost_of,
)
from pglc.costmodels.cpu.sizes import Guess
from pglc.ir.build import Rewriter, conjuncts, substitution
from pglc.ir.counting import OperationCount
from pglc.ir.dataflow import influenced
from pglc.ir.expr import Const, Element, Expr, Index, Load, Op, Var, is_op, nodes
from pglc.ir.poly import Poly, base_and_offset, canonical, poly
from pglc.ir.search_counters import with_uniform_counters
from pglc.ir.stmt import Block, Call, For, If, Invoke, Stmt, Store, While, assigned, walk
from pglc.ir.strides import piecewise_slope

_WHILE_TRIPS, _MATCHING_TRIPS = 30.0, 1.2


class Work(NamedTuple):
    """Operations of one kind at one place. They vary with the `indices`; `control` decides if they run."""

    loops: tuple[Stmt, ...]
    cost: Cost
    bytes: int
    indices: frozenset[Var]
    control: frozenset[Var]
    chance: float
    hoistable: bool
    access: Load | Store | None = None


@dataclass
class Profile:
    work: Counter[Work] = field(default_factory=Counter)
    strides: dict[Load | Store, Mapping[Var, int | None]] = field(default_factory=dict)
    levels: dict[Stmt, Level] = field(default_factory=dict)
    bounds: dict[Stmt, frozenset[Var]] = field(default_factory=dict)

    @cached_property
    def trailing_loads(self) -> list[tuple[Store, int]]:
        """Each store, with the bytes by which it is ahead of a load that keeps a fixed distance from it."""
        groups: dict[tuple[Expr, Poly], list[tuple[Load | Store, int]]] = {}
        for access in self.strides:
            base, offset = base_and_offset(access.address)
            offset = _without_wrapping(offset)
            groups.setdefault((base, offset - offset.offset), []).append((access, offset.offset))
        return [
            (store, end - start)
            for group in groups.values()
            for (store, end), (load, start) in product(group, repeat=2)
            if isinstance(store, Store) and isinstance(load, Load)
        ]


def _without_wrapping(offset: Poly) -> Poly:
    """Away from the ends of a ring, `(x + n - 1) % n` is `x - 1`."""

    def plain(dividend: Poly, period: int) -> Expr:
        return canonical(dividend - (dividend.offset + period // 2) // period * period)

    rings = {
        each: plain(poly(each.args[0]), period.value)
        for each in offset.atoms
        if is_op(each, "floormod") and isinstance(period := each.args[1], Const) and period.value > 2
    }
    return poly(Rewriter(before=rings.get)(offset.expr())) if rings else offset


def _unwrapped(offset: Poly, index: Var) -> Poly:
    """As SIMD lanes read it, in runs of elements."""
    plain = {each: each.args[0] for each in offset.atoms if piecewise_slope(each, index)}
    return poly(Rewriter(before=plain.get)(offset.expr()))


def level_of(loop: Stmt, guess: Guess) -> Level:
    if isinstance(loop, For):
        return Level(guess.trips(loop), {loop.index: 1})
    assert isinstance(loop, While)
    return Level(guess.seen_trips(loop) or (_MATCHING_TRIPS if _needs_a_match(loop) else _WHILE_TRIPS), {})


def _needs_a_match(loop: While) -> bool:
    """A loop that goes on only while two elements are equal seldom gets far."""
    tests = [(loop.condition, True)]
    for stmt in walk(loop.head):
        if isinstance(stmt, If):
            tests += [
                (stmt.condition, holds)
                for branch, holds in zip(stmt.blocks, (True, False), strict=True)
                if loop.condition in assigned(branch)
            ]
        elif loop.condition in stmt.targets:
            tests += [(value, True) for value in stmt.values]
    return any(
        is_op(each, "eq") and all(side.loads for side in each.args)
        for test in tests
        for each in conjuncts(*test)
    )


def profile_of(body: Block, guess: Guess) -> Profile:
    return _Profiler(guess, body).profile


class _Scope(NamedTuple):
    """As in a Work. What is `counted` outside a loop or a branch is at hand inside it."""

    loops: tuple[Stmt, ...]
    control: frozenset[Var]
    chance: float
    counted: dict[Expr, None]

    def inside(self, control: frozenset[Var], share: float = 1, *loop: Stmt) -> "_Scope":
        return _Scope((*self.loops, *loop), self.control | control, self.chance * share, dict(self.counted))


class _Profiler(OperationCount[_Scope, None]):
    """Counts a body's operations, each shared node once in each loop."""

    def __init__(self, guess: Guess, body: Block) -> None:
        self.guess = guess
        self.profile = Profile()
        body, counters = with_uniform_counters(body)
        self.changing = assigned(body)
        indices = {each for stmt in body for each in stmt.reads if isinstance(each, Index)}
        self.influence: dict[Var, frozenset[Var]] = {
            each: influenced(body, [each]) - counters for each in indices
        }
        self.block(body, _Scope((), frozenset(), 1.0, {}))

    def _indices(self, *values: Expr) -> frozenset[Var]:
        return frozenset(
            name
            for name, reach in self.influence.items()
            if any(not reach.isdisjoint(v.variables) for v in values)
        )

    def _strides(self, address: Expr, is_read: bool) -> dict[Var, int | None]:
        base, offset = base_and_offset(address)
        strides: dict[Var, int | None] = {}
        irregular = [
            it for it in nodes(offset.expr()) if isinstance(it, Load) or is_op(it, "fptosi", "fptoui")
        ]
        for name in self._indices(address):
            is_direct = self.influence[name] & address.variables == {name} and not any(
                name in each.variables for each in irregular
            )
            if is_direct and name in base.variables:
                strides[name] = 1 << 14 if isinstance(address, Element) else None
            elif is_direct:
                moved = substitution({name: canonical(poly(name) + 4)})(offset.expr())
                distance = self.guess.value(canonical(poly(moved) - offset))
                is_regular = offset.slope(name) is not None or not any(
                    is_op(each, "floordiv", "floormod") for each in nodes(offset.expr())
                )
                strides[name] = distance // 4 if distance is not None and is_regular else 1
                if not is_regular and is_read and (slope := _unwrapped(offset, name).slope(name)):
                    strides[name] = slope.constant or 1
            else:
                strides[name] = None
        return strides

    def _add(
        self, scope: _Scope, cost: Cost, size: int, values: Sequence[Expr], access: Load | Store | None = None
    ) -> None:
        is_pure = all(
            isinstance(each, Index) or each not in self.changing for v in values for each in v.variables
        )
        hoistable = is_pure and scope.chance == 1 and cost.port != "serial"
        indices = self._indices(*values)
        work = Work(scope.loops, cost, size, indices, scope.control, scope.chance, hoistable, access)
        self.profile.work[work] += 1
        if access:
            self.profile.strides[access] = self._strides(access.address, isinstance(access, Load))

    def counted(self, scope: _Scope) -> dict[Expr, None]:
        return scope.counted

    def operands(self, user: Stmt | Expr, scope: _Scope) -> Iterable[Expr]:
        if isinstance(user, Element):
            atoms = (atom for each in user.subscripts for atom in poly(each).atoms)
            return [atom for atom in atoms if atom.loads or atom.variables & self.changing]
        return user.args if isinstance(user, Expr | Call | Invoke) else user.values

    def operation(self, node: Expr, operands: Sequence[None], scope: _Scope) -> None:
        if isinstance(node, Load):
            self._add(scope, Cost("load", 0.5, 5), node.type.bytes, [node], node)
        elif isinstance(node, Op):
            self._add(scope, cost_of(node), max(node.type.bytes, node.args[-1].type.bytes), [node])

    def statement(
        self, stmt: Stmt, operands: Sequence[None], scope: _Scope
    ) -> Iterator[tuple[Block, _Scope]]:
        if isinstance(stmt, Store):
            self._add(scope, Cost("store", 1, 1), stmt.value.type.bytes, [stmt.address], stmt)
        elif isinstance(stmt, Call):
            cost = Cost("serial", CALL_CYCLES, CALL_CYCLES, False, stmt.function)
            self._add(scope, cost, stmt.target.type.bytes, stmt.values)
        elif isinstance(stmt, Invoke):
            self._add(scope, Cost("serial", stmt.cycles, stmt.cycles, vector=False), 8, stmt.values)
        elif isinstance(stmt, If):
            yield from self._branches(stmt, scope)
        elif isinstance(stmt, For | While):
            self.profile.levels[stmt] = level_of(stmt, self.guess)
            bounds = self.profile.bounds[stmt] = self._indices(*stmt.values)
            yield (
                tuple(stmt.children),
                scope.inside(bounds if isinstance(stmt, While) else frozenset(), 1, stmt),
            )

    def _branches(self, stmt: If, scope: _Scope) -> Iterator[tuple[Block, _Scope]]:
        if is_op(stmt.condition, "funo") and any(isinstance(each, Invoke) for each in walk(stmt.then)):
            yield stmt.otherwise, scope  # a complex product is seldom NaN
            return
        is_rare = all(isinstance(each, Call) and each.function.startswith("sqrt") for each in stmt.children)
        on_data = bool(stmt.condition.loads) or not all(
            isinstance(v, Index) for v in stmt.condition.variables & self.changing
        )
        # A test that leaves a loop goes one way in all iterations but the last, or leaves at once.
        loops = scope.loops
        leaves = any(isinstance(each, While) and each.condition in stmt.assigns for each in loops[-1:])
        leaving = 1 / max(self.profile.levels[loops[-1]].trips, 1) if leaves else 0
        missed = MISPREDICTION_CYCLES * (min(leaving, 1 - leaving) if leaves else 1)
        cost = Cost("serial", max(missed, 0.5) if on_data and not is_rare else 0.5, 0)
        self._add(scope, cost, 4, [stmt.condition])
        for branch in () if is_rare else stmt.blocks:
            share = 0.5 if on_data or stmt.otherwise else 0.95
            if leaves:
                share = 0.95 if loops[-1].values[0] in assigned(branch) else 0.05
            yield branch, scope.inside(self._indices(stmt.condition), share)
