"""Finds which part of an array a search can reach, from where it starts, without running it.

lo = 0, hi = n; while (lo < hi) { mid = (lo + hi) / 2; ... a[mid] ... }   ->   from a[0] to a[n - 1]

The loop's invariants are guessed, and those that an iteration may break are dropped until the rest prove
themselves.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from itertools import combinations, product
from math import gcd
from typing import NamedTuple

import islpy as isl

from pglc.ir.build import INTEGER_COMPARISONS, Rewriter, select
from pglc.ir.dataflow import inputs
from pglc.ir.expr import Array, Const, Element, Expr, Index, Load, Op, Var, is_op, nodes, ordered, var
from pglc.ir.places import OUTSIDE, Access, Place, mutable_accesses
from pglc.ir.poly import Poly, byte_offset, largest, poly, smallest
from pglc.ir.stmt import Assign, Block, For, If, Stmt, While, walk
from pglc.ir.types import I32, I64
from pglc.passes.legality.facts import Facts, by_cofactor
from pglc.passes.legality.integers import Integers
from pglc.passes.normalise.indexing import widened
from pglc.support.reachability import reachable

SMALL_START = "a search starts at a position that cannot wrap around"
_MOST_VARIABLES = 4
_MOST_ENDS = 4
_MARGINS = (-1, 0, 1)
# Below these, the sum of two positions does not wrap.
_FARTHEST_START = {I32: (1 << 30) - 8, I64: 1 << 40}

Corner = tuple[Poly, int, Access]


class _End(NamedTuple):
    """An upper bound, or a lower one if `sign` is -1, both for isl and for the guard."""

    value: isl.PwAff
    term: Poly
    sign: int


class _State(NamedTuple):
    """The variables' `values` are in terms of names that never change, which lie in the `known` set."""

    values: Mapping[Var, Expr]
    known: isl.Set
    ends: tuple[_End, ...] = ()

    def of(self, value: Expr) -> Expr:
        def settled(node: Expr) -> Expr | None:
            if isinstance(node, Load) and not node.invariant:
                return var("loaded", node.type)
            return self.values.get(node) if isinstance(node, Var) else None

        return Rewriter(before=settled)(value)

    def after(self, stmt: Stmt) -> "_State":
        """Any number of its iterations, if it is a loop."""
        names = (each for each in ordered(stmt.assigns) if not isinstance(each, Index))
        unknown = {each: var(each.name, each.type) for each in names}
        return self._replace(values={**self.values, **unknown})


class _Guess(NamedTuple):
    """The sum of some variables stays on one side of a bound. `sign` is -1 for a lower bound."""

    names: tuple[Var, ...]
    bound: isl.PwAff
    sign: int


class _Unbounded(Exception):
    pass


def corners_of(array: Array, body: Block, facts: Facts) -> list[Corner] | None:
    """Byte offsets, in the indices and constants alone, between which all the accesses to an array lie."""
    required = facts.required
    for from_zero in (False, True):
        follower = _Follower(array, body, facts, from_zero)
        facts.required = dict(required)
        with suppress(_Unbounded):
            if follower.has_search and (corners := list(facts.affordable(follower.followed))):
                return corners
    facts.required = required
    return None


def _operands(value: Expr) -> tuple[Expr, ...]:
    """What an integer is computed from, without the tests that choose it or the addresses that it is at."""
    return value.args[is_op(value, "select") :] if isinstance(value, Op) else ()


class _Follower:
    """Executes the region symbolically. The `positions` are the variables that the subscripts come from.

    With `from_zero` the guard also shows that no search starts far below zero, as unsigned ones need.
    """

    def __init__(self, array: Array, body: Block, facts: Facts, from_zero: bool) -> None:
        self.body, self.from_zero = body, from_zero
        self.array, self.facts, self.integers = array, facts, Integers(facts.context)
        self.corners: list[Corner] = []
        self.is_final = True  # rather than still testing guesses
        assignments = [each for each in walk(body) if isinstance(each, Assign)]
        sources = (each for _, offset in self._own(body, OUTSIDE) for each in offset.atoms)
        found = reachable(
            sources, lambda node: [*_operands(node), *(s.value for s in assignments if s.target is node)]
        )
        self.positions = {each for each in found if isinstance(each, Var) and not self._is_given(each)}
        self.has_search = any(isinstance(s, While) and s.assigns & self.positions for s in walk(body))

    def followed(self) -> list[Corner]:
        self.block(self.body, _State({}, self.integers.everywhere), OUTSIDE)
        return self.corners

    def _own(self, block: Block, place: Place) -> list[tuple[Access, Poly]]:
        return [
            (each, byte_offset(each.address))
            for each in mutable_accesses(block, place)
            if isinstance(each.address, Element) and each.address.array == self.array
        ]

    def _is_given(self, value: Expr) -> bool:
        constants = self.facts.notation.constants
        return not value.traps and all(isinstance(v, Index) or v in constants for v in value.variables)

    def block(self, block: Block, state: _State, place: Place) -> _State:
        for stmt in block:
            if isinstance(stmt, While):
                state = self._loop(stmt, state, place)
                continue
            self._note(stmt, state, place)
            if isinstance(stmt, Assign):
                state = state._replace(values={**state.values, stmt.target: state.of(stmt.value)})
            elif isinstance(stmt, If):
                state = self._branch(stmt, state, place)
            else:
                if isinstance(stmt, For):
                    self.block(stmt.body, state.after(stmt), place.within(stmt))
                state = state.after(stmt)
        return state

    def _given(self, test: Expr, holds: bool, state: _State) -> _State:
        return state._replace(known=self.integers.where(test, holds, state.known))

    def _branch(self, stmt: If, state: _State, place: Place) -> _State:
        test = state.of(stmt.condition)
        yes, no = (
            self.block(body, self._given(test, holds, state), inside).values
            for body, holds, inside in zip(stmt.blocks, (True, False), place.inside(stmt), strict=True)
        )
        values = dict(state.after(stmt).values)
        for each in ordered(stmt.assigns & yes.keys() & no.keys()):
            values[each] = select(test, yes[each], no[each])
        return state._replace(values=values)

    def _loop(self, loop: While, entry: _State, place: Place) -> _State:
        entry, guesses = self._guesses(loop, entry, place)
        top, inside = entry.after(loop), place.inside(loop)[0]
        is_final, self.is_final, count = self.is_final, False, 0
        while guesses and len(guesses) != count:
            count = len(guesses)
            guesses = self._kept(guesses, self._iterate(loop, self._assuming(guesses, top), inside)[0])
        self.is_final = is_final
        return self._iterate(loop, self._assuming(guesses, top), inside)[1]

    def _iterate(self, loop: While, top: _State, place: Place) -> tuple[_State, _State]:
        """What holds at the top of the next iteration, and on leaving."""
        tested = self.block(loop.head, top, place)
        self._note(loop, tested, place)
        test = tested.of(loop.condition)
        return self.block(loop.tail, self._given(test, True, tested), place), self._given(test, False, tested)

    def _guesses(self, loop: While, entry: _State, place: Place) -> tuple[_State, list[_Guess]]:
        """Those that hold on entry, where the guard keeps the starts small."""
        carried = ordered(inputs((loop,)) & loop.assigns & self.positions)
        starts = {each: entry.of(each) for each in carried if each.type in _FARTHEST_START}
        named = dict.fromkeys([*starts.values(), *map(entry.of, self._limits(loop))])
        given = [each for each in named if self._is_given(each)]
        if not (0 < len(starts) <= _MOST_VARIABLES and 0 < len(given) <= _MOST_ENDS):
            return entry, []
        points = []
        for each in given:
            self.integers.opaque.add(each.args[0] if is_op(each, "sext") else each)
            value, term = self.integers.value(each, entry.known), widened(each, self.facts, place)
            points.append((value, term))
            if each in starts.values() and not isinstance(each, Const):
                most = _FARTHEST_START[each.type]
                least = min(term.offset, 0) if self.from_zero else -most
                if not self.facts.require(self.facts.in_range(term, place, least, most), SMALL_START):
                    raise _Unbounded
                within = value.ge_set(self.integers.number(least)) & value.le_set(self.integers.number(most))
                entry = entry._replace(known=entry.known & within)
        ends = [end for sign in (-1, 1) for end in self._ends(points, sign)]
        guesses = [_Guess((each,), end.value, end.sign) for each, end in product(starts, ends)]
        guesses += [_Guess(pair, self._sum(pair, entry), 1) for pair in combinations(starts, 2)]
        return entry._replace(ends=(*ends, *entry.ends)), self._kept(guesses, entry)

    def _limits(self, loop: While) -> Iterator[Expr]:
        """What the loop compares its positions with, and does not change."""
        values = (value for stmt in walk((loop,)) for value in stmt.values)
        for test in (node for value in values for node in nodes(value) if is_op(node, *INTEGER_COMPARISONS)):
            for position, limit in (test.args, test.args[::-1]):
                is_fixed = limit.type in _FARTHEST_START and not limit.variables & loop.assigns
                if is_fixed and self.positions.intersection(reachable([position], _operands)):
                    yield limit

    def _ends(self, points: list[tuple[isl.PwAff, Poly]], sign: int) -> Iterator[_End]:
        """The tightest come first, since a step too far may reach into the next array and fail the guard.

        Each point, or the furthest of them. All but one may be short by a step, as an empty search has it.
        """
        everything = range(len(points))
        shapes = [{at: 0} for at in everything]
        if len(points) > 1:
            shapes += [{at: -(at != kept) for at in everything} for kept in everything]
            shapes.append(dict.fromkeys(everything, 0))
        for margin, shape in product(_MARGINS, shapes):
            steps = [(*points[at], sign * (margin + short)) for at, short in shape.items()]
            values = (value.add(self.integers.number(step)) for value, _, step in steps)
            pick, furthest = (isl.PwAff.max, largest) if sign > 0 else (isl.PwAff.min, smallest)
            yield _End(reduce(pick, values), poly(furthest(*(term + step for _, term, step in steps))), sign)

    def _sum(self, names: tuple[Var, ...], state: _State) -> isl.PwAff:
        return reduce(isl.PwAff.add, (self.integers.value(state.of(each), state.known) for each in names))

    def _kept(self, guesses: list[_Guess], state: _State) -> list[_Guess]:
        sums = {names: self._sum(names, state) for names in dict.fromkeys(each.names for each in guesses)}
        return [each for each in guesses if self._stays(sums[each.names], each.bound, each.sign, state)]

    def _stays(self, value: isl.PwAff, bound: isl.PwAff, sign: int, state: _State) -> bool:
        least, most = (value, bound) if sign > 0 else (bound, value)
        return self.integers.is_ordered(least, most, state.known)

    def _assuming(self, guesses: list[_Guess], state: _State) -> _State:
        known = state.known
        for names, bound, sign in guesses:
            value = self._sum(names, state)
            known = known.intersect(value.le_set(bound) if sign > 0 else value.ge_set(bound)).coalesce()
        return state._replace(known=known)

    def _note(self, stmt: Stmt, state: _State, place: Place) -> None:
        """An offset is linear in each part that a search moves, so its extremes are at theirs."""
        for access, offset in self._own((stmt.map_blocks(lambda _: ()),), place) if self.is_final else ():
            moving = offset.part(lambda atom: not self._is_given(atom))
            corners = [offset - moving]
            for factor, part in by_cofactor(moving, self.facts.is_constant)[0].items():
                unit = reduce(gcd, part.terms.values())
                value = self.integers.value(state.of((part.divided(unit) or part).expr()), state.known)
                ends = [self._end(value, sign, state) for sign in (-1, 1)]
                corners = [each + end * factor * unit for each, end in product(corners, ends)]
            self.corners += [(each, access.bytes, access) for each in corners]

    def _end(self, value: isl.PwAff, sign: int, state: _State) -> Poly:
        for end in state.ends:
            if end.sign == sign and self._stays(value, end.value, sign, state):
                return end.term
        raise _Unbounded
