"""Shows that a region's arrays do not overlap: by their provenance or types, or by a check at run time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

from pglc.ir.build import both, either, extend, index, op, select, split_address
from pglc.ir.expr import ERRNO_TAG, Array, Element, Expr, Load, tags_disjoint
from pglc.ir.places import Access, mutable_accesses
from pglc.ir.poly import Poly, byte_offset, poly
from pglc.ir.region import Provenance, Region, Require
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Invoke, Local, Stmt, Touch, While, transform, walk
from pglc.ir.types import BOOL, I64, I128
from pglc.passes.legality.blame import notes_on, restrict_hint
from pglc.passes.legality.facts import Facts, wide
from pglc.passes.legality.spans import hull, spans_of
from pglc.passes.normalise.choices import with_choices_at_their_ends
from pglc.passes.normalise.errno import ERRNO, ERRNO_BYTES, apart_from_errno, fitting_errno, sets_errno
from pglc.passes.normalise.inspector import inspector
from pglc.passes.normalise.invariants import Reference
from pglc.passes.normalise.retyping import (
    Use,
    keeps_its_type,
    uses_of,
    with_ordered_nests_collapsed,
    with_stores_in_order,
)
from pglc.passes.normalise.searches import corners_of
from pglc.passes.transform.simplify import simplified

MOST_PAIRS = 1000  # of arrays that the guard compares
_Ends = tuple[Expr, Expr]


def moved_wrongly(region: Region) -> Expr | None:
    """Accesses were moved on a guess that their pointers are unrelated. This is one that has since
    proved to be the same, if there is any."""
    constants = region.constants
    without_write_backs = tuple(stmt for stmt in region.body if stmt.has_loops or not stmt.stores)
    groups: dict[tuple[Expr, int], set[tuple[Reference, bool, bool]]] = {}
    for each in mutable_accesses(without_write_backs):
        base, level = split_address(each.address)[0], 0
        while isinstance(base, Load):
            base, level = split_address(base.address)[0], level + 1
        groups.setdefault((base, level), set()).add(
            (Reference.of(each.source), each.written, isinstance(each.source, Touch))
        )
    for (base, _), group in groups.items():
        for (a, a_written, a_moved), (b, b_written, b_moved) in combinations(group, 2):
            if (a_moved or b_moved) and (a_written or b_written) and not a.apart_from(b, constants):
                return base
    return None


def with_overlap_guarded(region: Region, facts: Facts) -> Region:
    """The Touches have then done their job."""
    overlap = _Overlap(region, facts)
    guard = overlap.checks()
    body = with_stores_in_order(region.body, overlap.readers)
    body = transform(body, lambda stmt: () if isinstance(stmt, Touch) else (stmt,))
    if overlap.readers:
        body = with_ordered_nests_collapsed(simplified(body, set(region.results)), region.constants)
    return replace(region, guard=guard, body=body)


class _Overlap:
    """`readers` are the loads and calls that no check can show to be safe from the stores to an array."""

    def __init__(self, region: Region, facts: Facts) -> None:
        self.region = region
        self.facts = facts
        self.locals = {stmt.target for stmt in walk(region.body) if isinstance(stmt, Local)}
        self.groups: dict[Array, list[Access]] = {}
        self.strays: list[Access] = []
        self.readers: list[tuple[Array, set[object]]] = []
        self._extents: dict[Array, _Ends | None] = {}
        self._searched: set[Array] = set()
        everything = mutable_accesses(region.body)
        self.ints = [each for each in fitting_errno(region.body) if not self._has_known_object(each)]
        for each in everything:
            if isinstance(each.address, Element):
                if each.tag is not ERRNO_TAG or each.address.array.row_pointers:
                    self.groups.setdefault(each.address.array, []).append(each)
            elif each.tag is not ERRNO_TAG:
                self.strays.append(each)
        self.use = uses_of(everything, region.constants)
        self.uses = {array: {self.use[each] for each in group} for array, group in self.groups.items()}

    def _provenance(self, array: Array) -> Provenance:
        return Provenance() if array.row_pointers else self.region.provenance.get(array.base, Provenance())

    def _has_known_object(self, access: Access) -> bool:
        array = access.address.array if isinstance(access.address, Element) else None
        return bool(array and (array.base in self.locals or self._provenance(array).objects is not None))

    def _is_written(self, array: Array) -> bool:
        return any(each.written for each in self.groups[array])

    def _typical(self, array: Array) -> Access:
        return max(self.groups[array], key=lambda each: each.written)

    def _may_overwrite(self, array: Array, others: set[Use]) -> bool:
        return any(x.may_overwrite(y) for x in self.uses[array] for y in others)

    def _may_share_a_type(self, array: Array, others: set[Use]) -> bool:
        return any(x.may_share_a_type(y) for x in self.uses[array] for y in others)

    def _keeps_its_type(self, array: Array) -> bool:
        return array.base in self.locals or keeps_its_type(self._provenance(array))

    def _check_strays(self) -> None:
        """Memory that is not in an array may only be read, and only as a type that is never written."""
        allocated = [each for each in self.groups if not self._keeps_its_type(each)]
        for stray in self.strays:
            if stray.written or not stray.address.variables.isdisjoint(self.locals):
                reason = "it writes through a pointer that changes as it runs"
                notes = notes_on([each for each in self.strays if each.written] or [stray])
                raise Refusal(Obstacle.ALIASING, reason, notes=notes)
            uses = {self.use[stray]}
            if written := [each for each in self.groups if self._may_share_a_type(each, uses)]:
                raise Refusal(
                    Obstacle.ALIASING,
                    "it reads through a pointer that changes as it runs, and may see its own writes",
                    notes=notes_on([stray, *map(self._typical, written)]),
                )
            self.readers += [(each, {stray.source}) for each in allocated if self._may_overwrite(each, uses)]
        for call in (each for each in walk(self.region.body) if isinstance(each, Invoke)):
            self.readers += [
                (array, {call})
                for array in allocated
                if any(each.retypes and each.tag in call.precedes for each in self.uses[array])
            ]

    def _may_meet(self, a: Array, b: Array) -> bool:
        if {a.base, b.base} & self.locals or self._provenance(a).apart_from(self._provenance(b)):
            return False
        return (
            self._may_share_a_type(a, self.uses[b])
            or self._may_overwrite(a, self.uses[b])
            or self._may_overwrite(b, self.uses[a])
        )

    def _needs_check(self, a: Array, b: Array) -> bool:
        """Arrays of different types can do without one, if it would have to repeat the loop's work."""
        unknown = [each for each in (a, b) if not self._extent(each)]
        has_rows = all(len(self._rows(each)) == each.row_pointers for each in (a, b))
        are_alike = self._may_share_a_type(a, self.uses[b])
        if not are_alike and (self._keeps_its_type(a) or self._keeps_its_type(b)):
            return has_rows and not unknown
        unknown = [each for each in unknown if not self._searched_extent(each)]
        if are_alike or (has_rows and not unknown) or (self._is_written(a) and self._is_written(b)):
            return True
        found = inspector(self.region.body, unknown, set()) if has_rows else None
        if found and not any(isinstance(each, While) for each in walk(found[0])):
            return True
        written, read = (a, b) if self._is_written(a) else (b, a)
        self.readers.append((written, {each.source for each in self.groups[read]}))
        return False

    def _errno_checks(self) -> tuple[list[Require], list[Array]]:
        """The check of plain pointers, and the tables of pointers that need one."""
        is_set = sets_errno(self.region.body)
        if is_set and (unseen := [each for each in self.ints if not isinstance(each.address, Element)]):
            reason = "it calls the math library, and reads through a pointer that may lead to errno"
            raise Refusal(Obstacle.ALIASING, reason, "compile with -fno-math-errno", notes=notes_on(unseen))
        placed = [each.address.array for each in self.ints if isinstance(each.address, Element)]
        bases: list[Expr] = [array.base for array in placed if not array.row_pointers]
        tables = [array for array in placed if array.row_pointers and is_set]
        return apart_from_errno(list(dict.fromkeys(bases))), tables

    def _promoted_checks(self) -> Iterator[Require]:
        """A variable is stored after the loop, so no store of another type may have taken its place."""
        for array, group in self.groups.items():
            for home in (each for each in group if each.written and isinstance(each.source, Touch)):
                stores = [each for each in group if self.use[each].may_overwrite(self.use[home])]
                stores = [each for each in stores if tags_disjoint(each.tag, home.tag)]
                if spans := spans_of([(*_bytes(each), each) for each in stores], self.facts):
                    (least, most), first = hull(spans), _bytes(home)[0]
                    last = wide((first + (home.bytes - 1)).expr())
                    apart = either(op("slt", most, wide(first.expr())), op("slt", last, least))
                    yield Require(apart, f"the parts of `{array.base.name}` do not overlap")

    def _extent(self, array: Array) -> _Ends | None:
        if array not in self._extents:
            self._extents[array] = self._ends(array, _bytes) or self._whole(array)
        return self._extents[array]

    def _searched_extent(self, array: Array) -> _Ends | None:
        """This takes longer to find, so it is sought only for an array that cannot do without."""
        if array not in self._searched:
            self._searched.add(array)
            corners = corners_of(array, self.region.body, self.facts)
            spans = spans_of(corners, self.facts) if corners else None
            self._extents[array] = hull(spans) if spans else None
        return self._extents[array]

    def checks(self) -> tuple[Stmt, ...]:
        self._check_strays()
        pairs = [pair for pair in combinations(self.groups, 2) if self._may_meet(*pair)]
        if len(pairs) > MOST_PAIRS:
            reason = f"over {MOST_PAIRS:,} pairs of its arrays may overlap, which is the limit"
            raise Refusal(Obstacle.BUDGET, reason, restrict_hint(self.region, list(self.groups)))
        pairs = [pair for pair in pairs if self._needs_check(*pair)]
        errno_checks, tables = self._errno_checks()
        tables += [array for array in self.groups if array.row_pointers and self._is_written(array)]
        involved = list(dict.fromkeys([*(array for pair in pairs for array in pair), *tables]))
        ends = {array: self._extent(array) for array in involved}
        rows = {array: self._rows(array) for array in involved}
        if unknown := [array for array, found in rows.items() if len(found) < array.row_pointers]:
            raise Refusal(
                Obstacle.ALIASING,
                f"it picks rows of `{unknown[0].base.name}` by its data, and they may overlap",
                notes=notes_on(map(self._typical, unknown)),
            )
        known = {array: found for array, found in ends.items() if found}
        result = [*errno_checks, *self._promoted_checks(), *self._apart(pairs, tables, known, rows)]
        if unknown := [array for array in involved if array not in known]:
            # What is read as another type is never the loop's own work, so the inspector may follow it.
            alike = (pair for pair in pairs if self._may_share_a_type(pair[0], self.uses[pair[1]]))
            doubtful = {each for pair in alike for each in pair}.intersection(unknown)
            inspection = inspector(self.region.body, unknown, doubtful)
            if inspection is None:
                arrays = next((pair for pair in pairs if unknown[0] in pair), unknown)
                names = " and ".join(f"`{each.base.name}`" for each in arrays)
                raise Refusal(
                    Obstacle.ALIASING,
                    f"{names} may overlap, and the part that it uses depends on its data",
                    restrict_hint(self.region, arrays),
                    notes=notes_on(map(self._typical, arrays)),
                )
            statements, found = inspection
            known |= {array: (wide(least), wide(most)) for array, (least, most) in found.items()}
            late = [pair for pair in pairs if set(pair).intersection(unknown)]
            result += [*statements, *self._apart(late, tables, known, rows)]
        return tuple(result)

    def _rows(self, array: Array) -> list[_Ends]:
        """The range of the subscript into each table of pointers, where it is known."""
        found = (self._ends(array, partial(_row, level)) for level in range(array.row_pointers))
        return [each for each in found if each]

    def _ends(self, array: Array, measure: Callable[[Access], tuple[Poly, int]]) -> _Ends | None:
        values = [(*measure(each), each) for each in self.groups[array]]
        spans = spans_of(values, self.facts)
        if not spans and array.row_pointers < 2:  # or else a row that is not chosen would be read
            spans = spans_of(with_choices_at_their_ends(values, self.region.body, self.facts), self.facts)
        return hull(spans) if spans else None

    def _whole(self, array: Array) -> _Ends | None:
        """C keeps every access within its variable, such as a table that is indexed by data."""
        size = self.region.provenance.get(array.base, Provenance()).readable_bytes
        return (wide(0), wide(size - 1)) if size and not array.row_pointers else None

    def _apart(
        self,
        pairs: list[tuple[Array, Array]],
        tables: list[Array],
        ends: dict[Array, _Ends],
        rows: dict[Array, list[_Ends]],
    ) -> list[Stmt]:
        pairs = [pair for pair in pairs if all(array in ends for array in pair)]
        sane = (
            both(op("sge", least, wide(-1 << 56)), op("sle", most, wide(1 << 56)))
            for least, most in ends.values()
        )
        result: list[Stmt] = [Require(both(*sane), "the arrays lie within the address space")] if ends else []
        for a, b in pairs:
            if not (a.row_pointers or b.row_pointers):
                (a_first, a_last), (b_first, b_last) = (
                    [
                        op("add", extend(op("ptrtoint", each.base, type=I64), False, I128), end)
                        for end in ends[each]
                    ]
                    for each in (a, b)
                )
                apart = either(op("slt", a_last, b_first), op("slt", b_last, a_first))
                result.append(Require(apart, f"`{a.base.name}` and `{b.base.name}` do not overlap"))
        with_rows = [array for pair in pairs if any(each.row_pointers for each in pair) for array in pair]
        extents: list[Expr] = []
        for array in dict.fromkeys([*with_rows, *(each for each in tables if each in ends)]):
            first, last = (op("trunc", end, type=I64) for end in ends[array])
            start: Expr = array.base
            count, stride = poly(-1).expr(), poly(0).expr()
            inner: list[Expr] = [index(0), index(0)]
            if array.row_pointers == 2:
                top, bottom = (op("trunc", end, type=I64) for end in rows[array][1])
                inner = [top, op("smax", (poly(bottom) - top + 1).expr(), index(1))]
            if array.row_pointers:
                top, bottom = (op("trunc", end, type=I64) for end in rows[array][0])
                stride, count = array.strides[0], op("smax", (poly(bottom) - top + 1).expr(), index(0))
                start = op("ptradd", array.base, (poly(top) * stride + array.table_offset).expr())
                if not all(
                    self.facts.attains_range(_row(0, each)[0], each.place) for each in self.groups[array]
                ):
                    size = select(
                        op("sgt", count, index(0)), (poly(count) * stride - stride + 8).expr(), index(0)
                    )
                    result.append(
                        Require(
                            op("readable", start, size, type=BOOL), f"the rows of `{array.base.name}` exist"
                        )
                    )
            extents += [
                start,
                count,
                stride,
                first,
                op("add", last, index(1)),
                index(self._is_written(array)),
                *inner,
            ]
        if extents:
            if any(
                isinstance(each.address, Element) and each.address.array.row_pointers for each in self.ints
            ):
                extents += [
                    ERRNO,
                    index(-1),
                    index(0),
                    index(0),
                    index(ERRNO_BYTES),
                    index(1),
                    index(0),
                    index(0),
                ]
            names = ", ".join(
                dict.fromkeys(f"`{each.base.name}`" for each in (*with_rows, *tables) if each.row_pointers)
            )
            result.append(
                Require(
                    op("disjoint", *extents, type=BOOL),
                    f"the rows of {names} overlap nothing that is written",
                )
            )
        return result


def _bytes(access: Access) -> tuple[Poly, int]:
    assert isinstance(access.address, Element)
    return byte_offset(access.address), access.bytes


def _row(level: int, access: Access) -> tuple[Poly, int]:
    assert isinstance(access.address, Element)
    return poly(access.address.subscripts[level]), 1
