"""Recovers arrays and subscripts from pointer arithmetic.

*(a + 8*n*i + 8*j + 8)   ->   a[i][j + 1], if the guard shows that the j of one row cannot reach the next
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from math import gcd
from typing import NamedTuple

from pglc.costmodels.cpu.sizes import Guess
from pglc.ir.build import TRUE, Rewriter, both, op, select, split_address, with_args
from pglc.ir.expr import Array, Expr, Load, Var, element, is_op, ordered
from pglc.ir.places import Access, accesses
from pglc.ir.poly import Poly, poly
from pglc.ir.stmt import Block, If, Local, Stmt, Store, Touch, rewrite, transform, walk, when
from pglc.passes.legality.facts import GUESSED_SIZES, Facts, by_cofactor, leading, wide
from pglc.passes.legality.spans import hull, spans_of

_POINTER_BYTES = 8


class _Key(NamedTuple):
    """The fields of an Array that tell one from another."""

    base: Var
    row_pointers: int = 0
    table_offset: int = 0


def with_plain_bases(block: Block) -> Block:
    """Turn `(c ? a : b)[i]`, which is LLVM's form of `c ? a[i] : b[i]`, into a branch.

    A choice by the indices between two places in one array becomes a choice of subscript instead.
    """

    def merged(node: Expr) -> Expr:
        if is_op(node, "select") and node.type.kind == "ptr" and not node.args[0].loads:
            (base, yes), (other, no) = map(split_address, node.args[1:])
            return op("ptradd", base, select(node.args[0], yes, no)) if base is other else node
        return node

    def visit(stmt: Stmt) -> Block:
        if stmt.blocks and not isinstance(stmt, If):
            return (stmt,)
        own = replace(stmt, then=(), otherwise=()) if isinstance(stmt, If) else stmt
        bases = (split_address(each.address)[0] for each in accesses((own,)))
        choice = next((base for base in bases if is_op(base, "select")), None)
        if choice is None:
            return (stmt,)
        versions = (stmt.map_values(Rewriter(before={choice: arm}.get)) for arm in choice.args[1:])
        return when(choice.args[0], *map(visit, versions))

    return transform(rewrite(block, Rewriter(after=merged)), visit)


def with_arrays(block: Block, facts: Facts) -> Block:
    """An address that is not within an array of known base is left as it is."""
    bases = facts.notation.constants | {stmt.target for stmt in walk(block) if isinstance(stmt, Local)}

    def key_of(address: Expr) -> _Key | None:
        base = split_address(address)[0]
        if isinstance(base, Var):
            return _Key(base) if base in bases else None
        if isinstance(base, Load) and base.invariant:
            table, entry = split_address(base.address)
            if isinstance(table, Var) and table in facts.notation.constants:
                step = reduce(gcd, _terms(poly(entry) - poly(entry).offset), 0)
                return _Key(table, 1, poly(entry).offset % (step or _POINTER_BYTES))
            outer = key_of(base.address)
            if outer and outer.row_pointers == 1 and poly(entry).divided(_POINTER_BYTES) is not None:
                return outer._replace(row_pointers=2)
        return None

    groups: dict[_Key, list[Access]] = {}
    for access in accesses(block):
        if key := key_of(access.address):
            groups.setdefault(key, []).append(access)
    shapes = {key: _Shape(key, group, facts, block) for key, group in groups.items()}

    def converted(address: Expr) -> Expr:
        key = key_of(address)
        if key is None:
            return values(address)
        return element(shapes[key].array, (values(each.expr()) for each in shapes[key].subscripts(address)))

    values = Rewriter(
        before=lambda node: with_args(node, [converted(node.address)]) if isinstance(node, Load) else None
    )

    def visit(stmt: Stmt) -> Block:
        if isinstance(stmt, Store):
            return (replace(stmt, address=converted(stmt.address), value=values(stmt.value)),)
        return (stmt.map_values(converted if isinstance(stmt, Touch) else values),)

    return transform(block, visit)


def _terms(value: Poly) -> Iterator[int]:
    return iter(value.terms.values())


class _Shape:
    """Chooses the strides of one array: as many as the guard can be expected to confirm."""

    def __init__(self, key: _Key, group: list[Access], facts: Facts, block: Block) -> None:
        self.facts = facts
        self.key = key
        offsets = [poly(split_address(each.address)[1]) for each in group]
        self.unit = reduce(
            gcd, [*(c for each in offsets for c in _terms(each)), *(each.bytes for each in group)]
        )
        self.strides: list[Poly] = []
        self._subscripts: dict[tuple[object, ...], list[Poly]] = {}
        candidates, spanned = self._stacked(self._candidates(offsets), group, offsets)
        # Any other unknown may be the index of a loop around the region, and so is less than a row's length.
        lengths = {
            name for stride in candidates for name in stride.expr().variables if name.type.kind == "int"
        }
        room = 4 if spanned else 2  # strides that are kept apart from the sizes allow for margins too
        guesses = [
            Guess(size, {each: (room * size) ** spanned.get(each, 1) for each in lengths}, block)
            for size in GUESSED_SIZES
        ]
        is_written = any(each.written for each in group)
        if is_written and candidates:  # any check passes under a guess that leaves the loops empty
            guesses.sort(key=lambda each: each.value(facts.reached(group[-1].place)) == 0)
        self.guess = guesses[0]
        self.checked = [each for each in group if is_written and _may_conflict(each)]
        check: Expr = TRUE
        for stride in candidates:
            before = (self.strides, self.guess)
            self.strides = [stride, *self.strides]
            for self.guess in guesses:
                attempt = self._rows_apart()
                if attempt is not None and self.guess.value(attempt) != 0:
                    check = attempt
                    break
            else:
                self.strides, self.guess = before
        facts.insist(check, f"the subscripts of `{key.base.name}` stay within their rows")
        strides = [*self.strides, poly(self.unit)]
        self.entry_bytes = [_POINTER_BYTES] * key.row_pointers
        if key.row_pointers:
            entries = [self._entries(each.address)[0] for each in group]
            self.entry_bytes[0] = (
                reduce(gcd, (c for each in entries for c in _terms(each)), 0) or _POINTER_BYTES
            )
        strides[:0] = map(poly, self.entry_bytes)
        self.array = Array(key.base, tuple(each.expr() for each in strides), *key[1:])

    def _candidates(self, offsets: list[Poly]) -> list[Poly]:
        """Possible strides, the smallest first."""
        found: dict[Poly, set[int]] = {}
        for offset in offsets:
            for factor, part in by_cofactor(offset, self.facts.is_constant)[0].items():
                found.setdefault(factor, set()).update(map(abs, _terms(part)))
        sizes = sorted(size for size in found.pop(poly(1), ()) if size >= 2 * self.unit)
        # A diagonal steps by a row and an element, which is no stride of its own.
        strides = [poly(size) for size in sizes if size - self.unit not in sizes or size < 8 * self.unit]
        for factor in sorted(found, key=lambda each: (each.degree, len(each.terms), abs(each.offset))):
            if not any(each.degree and leading(each) == leading(factor) for each in strides):
                strides.append(factor * reduce(gcd, found[factor]))
        return strides

    def _stacked(
        self, strides: list[Poly], group: list[Access], offsets: list[Poly]
    ) -> tuple[list[Poly], dict[Var, int]]:
        """In `x + y*pitch + z*slice`, the stride of the outer loop is taken to span a plane of the others.

        Returns the strides in that order, and how many dimensions each such unknown spans.
        """
        unknowns = [each for each in strides if each.degree]
        names = [each.expr().variables for each in unknowns]
        if len(unknowns) != 2 or any(each.degree > 1 for each in unknowns) or names[0] & names[1]:
            return strides, {}
        for access, offset in zip(group, offsets, strict=True):
            depths = {
                leading(factor): depth
                for factor, part in by_cofactor(offset, self.facts.is_constant)[0].items()
                for depth, index in enumerate(access.place.indices)
                if index in part.expr().variables
            }
            if all(leading(each) in depths for each in unknowns):
                plane, row = sorted(unknowns, key=lambda each: depths[leading(each)])
                return [*strides[:-2], row, plane], dict.fromkeys(plane.expr().variables, 2)
        return strides, {}

    def subscripts(self, address: Expr) -> list[Poly]:
        entries = zip(self._entries(address), self.entry_bytes, strict=True)
        rows = [entry.divided(size) or Poly() for entry, size in entries]
        return [*rows, *self._divided(poly(split_address(address)[1]))]

    def _entries(self, address: Expr) -> list[Poly]:
        """Where in each table the pointer that leads to an address lies, the outermost first."""
        entries: list[Poly] = []
        for _ in range(self.key.row_pointers):
            address = split_address(address)[0].args[0]
            entries.insert(0, poly(split_address(address)[1]))
        return [each if level else each - self.key.table_offset for level, each in enumerate(entries)]

    def _divided(self, offset: Poly) -> list[Poly]:
        key = (offset, self.guess, *self.strides)
        if key not in self._subscripts:
            self._subscripts[key] = self._division(offset)
        return self._subscripts[key]

    def _division(self, rest: Poly) -> list[Poly]:
        result = []
        for stride in self.strides:
            head = leading(stride)
            quotient = Poly()
            for monomial, coefficient in rest.terms.items():
                if not Counter(head) - Counter(monomial):
                    others = tuple(ordered((Counter(monomial) - Counter(head)).elements()))
                    whole = abs(coefficient) // stride.terms[head] * (1 if coefficient > 0 else -1)
                    quotient += Poly([(others, whole)])
            size, middle = (self.guess.value(each.expr()) for each in (stride, rest - quotient * stride))
            is_regular = not any(atom.loads for atom in (rest - quotient * stride).atoms)
            if size and size > 0 and middle is not None and is_regular and (self.checked or stride.constant):
                quotient += middle // size
            result.append(quotient)
            rest -= quotient * stride
        last = rest.divided(self.unit)
        assert last is not None
        return [*result, last]

    def _rows_apart(self) -> Expr | None:
        """The check that each subscript's whole range fits within one step of the subscript before it."""
        subscripts = [self._divided(poly(split_address(each.address)[1])) for each in self.checked]
        strides = [wide(each.expr()) for each in (*self.strides, poly(self.unit))]
        checks = []
        for level in range(1, len(strides) if self.checked else 0):
            is_last = level == len(self.strides)
            values = [
                (each[level], access.bytes // self.unit if is_last else 1, access)
                for each, access in zip(subscripts, self.checked, strict=True)
            ]
            if (spans := spans_of(values, self.facts)) is None:
                return None
            least, most = hull(spans)
            extent = op("smax", op("add", op("sub", most, least), wide(1)), wide(0))
            checks.append(op("sle", op("mul", extent, strides[level]), strides[level - 1]))
        return both(*checks)


def _may_conflict(access: Access) -> bool:
    return isinstance(access.source, Store) or (
        isinstance(access.source, Load) and not access.source.invariant
    )
