"""An affine nest as isl sees it: sets of statement instances, and the dependences between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product

import islpy as isl

from pglc.ir.dataflow import carried, glued, live_after_each
from pglc.ir.expr import Var
from pglc.ir.places import Access, Place
from pglc.ir.poly import poly
from pglc.ir.stmt import Block, For, If, Store, walk
from pglc.passes.legality.dependences import IN, OUT, Dependences, array_of, in_order
from pglc.passes.legality.formulas import names
from pglc.passes.legality.privatisation import commuting_update
from pglc.passes.legality.reductions import Fold

MOST_UNITS = 8


@dataclass(frozen=True, eq=False)
class Unit:
    """Statements that move together. They may hold anything, but no variable passes in or out of them.

    `position` has the unit's number among its siblings in each loop around it.
    """

    name: str
    body: Block
    place: Place
    position: tuple[int, ...]

    @property
    def instance(self) -> str:
        return f"{self.name}[{names(self.place.indices)}]"


class Polyhedron:
    """The `folds` take their terms in any order, and so tie no instances together."""

    def __init__(self, dependences: Dependences, live: frozenset[Var], folds: tuple[Fold, ...]) -> None:
        self.folds = folds
        self.totals = frozenset(fold.total for fold in folds)
        self.dependences = dependences
        self.facts = dependences.facts
        self.units: list[Unit] = []
        self._add((dependences.loop,), Place(), (), live)

    @property
    def is_worth_scheduling(self) -> bool:
        return len(self.units) <= MOST_UNITS and max(len(unit.place.indices) for unit in self.units) >= 2

    def _is_affine(self, place: Place) -> bool:
        is_safe = not any(each.traps for each in place.conditions)
        return is_safe and self.facts.constraints(place, self.dependences.is_stable)[1]

    def _pieces(
        self, block: Block, place: Place, live: frozenset[Var]
    ) -> Iterator[tuple[Block, Place, frozenset[Var]]]:
        lives = dict(zip(block, live_after_each(block, live), strict=True))
        for piece in glued(block, self.totals):
            stmt = piece[0]
            if (
                len(piece) == 1
                and isinstance(stmt, If)
                and stmt.has_loops
                and all(map(self._is_affine, place.inside(stmt)))
            ):
                for branch, inside in zip(stmt.blocks, place.inside(stmt), strict=True):
                    yield from self._pieces(branch, inside, lives[stmt])
            else:
                yield piece, place, lives[piece[-1]]

    def _add(self, block: Block, place: Place, position: tuple[int, ...], live: frozenset[Var]) -> None:
        for at, (piece, here, after) in enumerate(self._pieces(block, place, live)):
            loop, last = piece[0], self.units[-1] if self.units else None
            if (
                len(piece) == 1
                and isinstance(loop, For)
                and self._is_affine(here.within(loop))
                and (carried(loop) | loop.assigns & after) <= self.totals
            ):
                self._add(loop.body, here.within(loop), (*position, at), frozenset())
            elif last and last.place is here and not any(stmt.has_loops for stmt in last.body + piece):
                self.units[-1] = Unit(last.name, last.body + piece, here, last.position)
            else:
                self.units.append(Unit(f"S{len(self.units)}", piece, here, (*position, at)))

    def union(self, texts: Iterator[str]) -> isl.UnionMap:
        return reduce(isl.UnionMap.union, (isl.UnionMap(text, self.facts.context) for text in texts))

    @cached_property
    def original_order(self) -> isl.UnionMap:
        """From each instance to the time at which the loop as written runs it."""
        width = 2 * max(len(unit.place.indices) for unit in self.units)

        def time(unit: Unit) -> str:
            parts = [
                text
                for name, at in zip(unit.place.indices, unit.position[1:], strict=True)
                for text in (names([name]), str(at))
            ]
            return ", ".join(parts + ["0"] * (width - len(parts)))

        return self.union(
            self.dependences.text(unit.place, f"{unit.instance} -> [{time(unit)}]") for unit in self.units
        )

    @cached_property
    def domain(self) -> isl.UnionSet:
        return self.original_order.domain()

    def _accesses(self, unit: Unit) -> list[tuple[Access, str | None]]:
        """Each with the opcode of the commuting update that it is part of, if any."""
        updates = {stmt: commuting_update(stmt) for stmt in walk(unit.body) if isinstance(stmt, Store)}

        def opcode(access: Access) -> str | None:
            sharing = [
                stmt
                for stmt in walk(unit.body)
                if any(each.address is access.address for v in stmt.values for each in v.loads)
                or (isinstance(stmt, Store) and stmt.address is access.address)
            ]
            opcodes = {
                updates[stmt] if isinstance(stmt, Store) and stmt.address is access.address else None
                for stmt in sharing
            }
            return opcodes.pop() if len(opcodes) == 1 else None

        return [(each, opcode(each)) for each in self.dependences.accesses_in(unit.body, unit.place)]

    @cached_property
    def pairs(self) -> dict[tuple[Unit, Unit], isl.Map]:
        """For two units, the instances of the first that must run before instances of the second."""
        accesses = {unit: self._accesses(unit) for unit in self.units}
        result = {}
        for first, second in product(self.units, repeat=2):
            conflicts = []
            for (a, a_opcode), (b, b_opcode) in product(accesses[first], accesses[second]):
                # A stencil's tiles run at the same time, where two updates of one element would race.
                commute = a_opcode and a_opcode == b_opcode and a.bytes == b.bytes and not self.is_stencil
                if not commute and (found := self.dependences.conflict(a, b)) is not None:
                    for side, depth in ((IN, len(first.place.indices)), (OUT, len(second.place.indices))):
                        found = found.project_out(side, depth, found.dim(side) - depth)
                    conflicts.append(found)
            if conflicts:
                pairs = reduce(isl.Map.union, conflicts).coalesce()
                forward = in_order(
                    pairs, first.place, second.place, first.position < second.position
                ).coalesce()
                if not forward.is_empty():
                    result[first, second] = forward.set_tuple_name(IN, first.name).set_tuple_name(
                        OUT, second.name
                    )
        return result

    @cached_property
    def order(self) -> isl.UnionMap:
        """All the pairs of instances whose order must be kept."""
        empty = isl.UnionMap("{ }", self.facts.context)
        return reduce(isl.UnionMap.union, map(isl.UnionMap.from_map, self.pairs.values()), empty)

    @cached_property
    def is_stencil(self) -> bool:
        """Whether each unit reads only near where it writes, as opposed to in pivot rows and columns."""
        for unit in self.units:
            accesses = self.dependences.accesses_in(unit.body, unit.place)
            for a, b in product(accesses, repeat=2):
                if a.written and array_of(a) is array_of(b):
                    gaps = (poly(x) - y for x, y in zip(a.address.args[1:], b.address.args[1:], strict=True))
                    if not all(self.dependences.is_stable(gap.expr()) for gap in gaps):
                        return False
        return True
