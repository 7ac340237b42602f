"""Gives each access of a kernel a scratchpad buffer or external memory, and orders those that conflict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, combinations_with_replacement, product
from math import gcd
from typing import NamedTuple

from pglc.backends.cgra.planning.nest import CounterChain
from pglc.ir.build import index, op, split_address
from pglc.ir.cgra import MOST_DIMENSIONS, Buffer, Dimension, Edge, Gate, Port
from pglc.ir.expr import Element, Expr, Var
from pglc.ir.places import Access, Place, accesses
from pglc.ir.poly import Poly, base_and_offset, poly
from pglc.ir.region import Provenance
from pglc.passes.legality.dependences import IN, OUT, Dependences
from pglc.passes.legality.facts import Facts

_WIDEST_HALO = 16
ON_ARRAY = "<on the array>"  # the name of each variable that stands for a value which the array computes


class Conflicts:
    """For each pair of addresses that may touch one element, the levels that carry the dependence."""

    def __init__(self, pairs: dict[frozenset[Expr], set[int]]) -> None:
        self.pairs = pairs
        self.levels = frozenset[int]().union(*pairs.values())
        self.addresses = frozenset[Expr]().union(*pairs)

    @classmethod
    def between_arrays(cls, nest: CounterChain, facts: Facts, place: Place) -> "Conflicts":
        """Where a guard keeps the arrays apart."""
        dependences, found = Dependences(facts, nest.loop, place), dict[frozenset[Expr], set[int]]()
        for a, b in combinations_with_replacement(dependences.accesses, 2):
            pairs = dependences.conflict(a, b)
            if pairs is None:
                continue
            levels = found.setdefault(frozenset((a.address, b.address)), set())
            for at in range(min(len(a.place.indices), len(b.place.indices))):
                if not (
                    pairs.order_lt(IN, at, OUT, at).is_empty() and pairs.order_gt(IN, at, OUT, at).is_empty()
                ):
                    levels.add(at)
                pairs = pairs.equate(IN, at, OUT, at)
        return cls(found)

    @classmethod
    def between_pointers(cls, nest: CounterChain, provenance: Mapping[Var, Provenance]) -> "Conflicts":
        """Where there is no guard: a store may meet any access that is not known to be to another object."""

        def origin(access: Access) -> Provenance:
            base = split_address(access.address)[0]
            return provenance.get(base, Provenance()) if isinstance(base, Var) else Provenance()

        return cls(
            {
                frozenset((a.address, b.address)): set(range(len(nest.levels)))
                for a, b in combinations_with_replacement(accesses((nest.loop,)), 2)
                if (a.written or b.written) and not origin(a).apart_from(origin(b))
            }
        )

    def between(self, a: Expr, b: Expr) -> set[int] | None:
        return self.pairs.get(frozenset((a, b)))


@dataclass(frozen=True)
class Use:
    """One load or store. `source` is its address as written, and `address` is the same in counters."""

    source: Expr
    address: Expr
    bytes: int
    written: bool
    depth: int
    gate: Gate
    sure: bool


class _Shape(NamedTuple):
    """Uses of equal shape differ only by constants, and can share a buffer."""

    base: Expr
    bytes: int
    dimensions: tuple[Dimension, ...]


def linear(value: Poly, counters: Sequence[Var]) -> tuple[Poly, list[Poly]] | None:
    """The offset and each counter's slope, if none of those depends on a counter or on changing memory."""
    slopes = []
    for counter in counters:
        if (slope := value.slope(counter)) is None:
            return None
        slopes.append(slope)
        value -= slope * counter
    atoms = [atom for part in (value, *slopes) for atom in part.atoms]
    return None if any(varies(atom, counters) for atom in atoms) else (value, slopes)


def varies(value: Expr, counters: Sequence[Var]) -> bool:
    return (
        not value.variables.isdisjoint(counters)
        or any(each.name == ON_ARRAY for each in value.variables)
        or not all(each.invariant for each in value.loads)
    )


def _shape(use: Use, counters: Sequence[Var], dense: bool = False) -> tuple[_Shape, tuple[int, ...]] | None:
    """`a[2 * i]` is packed into consecutive places, unless its buffer is to be `dense`."""
    base, offset = base_and_offset(use.address)
    parts = [(offset, poly(1))]
    if isinstance(use.address, Element):
        skipped = use.address.array.row_pointers
        pairs = zip(use.address.subscripts[skipped:], use.address.array.strides[skipped:], strict=True)
        parts = [(poly(subscript), poly(stride)) for subscript, stride in pairs]
    if dense:
        parts = _with_one_inner_subscript(parts, use.bytes, counters)
    start, dimensions, offsets = Poly(), [], []
    for subscript, stride in parts:
        if (form := linear(subscript, counters)) is None:
            return None
        rest, slopes = form
        constants = [each.constant or 0 for each in slopes]
        for at, slope in enumerate(slopes):
            if slope.constant is None or abs(slope.constant) > 1 << 12:
                constants[at] = 0
                dimensions.append(
                    Dimension((slope * stride).expr(), tuple(int(at == k) for k in range(len(slopes))))
                )
                offsets.append(0)
        step = gcd(*constants)
        step = min(step, 1) if dense and subscript is parts[-1][0] else step
        shift = rest.offset // step if step else 0
        start += (rest - shift * step) * stride
        if step:
            dimensions.append(Dimension((stride * step).expr(), tuple(each // step for each in constants)))
            offsets.append(shift)
    first = op("ptradd", base, start.expr())
    if not dimensions:
        dimensions, offsets = [Dimension(index(use.bytes), (0,) * len(counters))], [0]
    traps = first.traps or any(each.stride_bytes.traps for each in dimensions)
    if varies(first, counters) or (traps and not use.sure) or len(dimensions) > MOST_DIMENSIONS:
        return None
    return _Shape(first, use.bytes, tuple(dimensions)), tuple(offsets)


def _with_one_inner_subscript(
    parts: list[tuple[Poly, Poly]], unit: int, counters: Sequence[Var]
) -> list[tuple[Poly, Poly]]:
    """a[i][j][1], in rows of two   ->   a[i][2 * j + 1]"""
    at = max(at for at, (subscript, _) in enumerate(parts) if varies(subscript.expr(), counters))
    joined = sum((subscript * stride for subscript, stride in parts[at:]), Poly()).divided(unit)
    return parts if joined is None else [*parts[:at], (joined, poly(unit))]


def _interleave(a: _Shape, b: _Shape) -> bool:
    """Like `a[2 * i]` and `a[2 * i + 1]`, which one transfer can fetch for both."""
    (first, start), (second, end) = base_and_offset(a.base), base_and_offset(b.base)
    gap, stride = (end - start).constant, poly(a.dimensions[-1].stride_bytes).constant
    if first is not second or a.dimensions != b.dimensions or not gap or not stride:
        return False
    return any(a.dimensions[-1].slopes) and gap % a.bytes == 0 and abs(gap) < stride <= 4 * a.bytes


def _is_injective(shape: _Shape) -> bool:
    """Whether two places in a buffer are surely two places in memory, as an array's own subscripts are."""
    return len(shape.dimensions) == 1 and poly(shape.dimensions[0].stride_bytes).constant is not None


class Layout:
    """`ports` has an entry for each use. Uses that conflict share one buffer, or else all go outside."""

    def __init__(self, uses: Sequence[Use], conflicts: Conflicts, counters: Sequence[Var]) -> None:
        self.uses, self.conflicts, self.innermost = uses, conflicts, len(counters) - 1
        # Without an array to keep it apart from the others, an access that conflicts stays outside.
        packed = [
            None
            if use.source in conflicts.addresses and not isinstance(use.source, Element)
            else _shape(use, counters)
            for use in uses
        ]
        self.shapes = [
            _shape(use, counters, True)
            if own and any(_interleave(own[0], other[0]) for other in packed if other)
            else own
            for use, own in zip(uses, packed, strict=True)
        ]
        self.buffers: list[Buffer] = []
        self.ports = [Port(use.bytes, use.depth, use.gate, use.sure) for use in uses]
        self.has_tangled_arrays = False
        for group in self._groups():
            shapes = [each for at in group if (each := self.shapes[at])]
            if len(shapes) < len(group):
                continue
            if len({shape for shape, _ in shapes}) > 1 or not self._may_share(group, shapes[0][0]):
                self.has_tangled_arrays = True
            else:
                self._add_buffer(group, shapes[0][0], [offsets for _, offsets in shapes])

    def _carriers(self, a: int, b: int) -> set[int] | None:
        first, second = self.uses[a], self.uses[b]
        return (
            self.conflicts.between(first.source, second.source) if first.written or second.written else None
        )

    def _is_ordered(self, group: list[int]) -> bool:
        return any(self._carriers(a, b) for a, b in combinations_with_replacement(group, 2))

    def _may_share(self, group: list[int], shape: _Shape) -> bool:
        """A stride that is known only at run time could fold two places of the buffer onto one element."""
        address = self.uses[group[0]].address
        own = isinstance(address, Element) and all(
            poly(each).degree <= 1
            and all(abs(c) <= 1 << 12 for monomial, c in poly(each).terms.items() if monomial)
            for each in address.subscripts
        )
        alone = len({self.uses[at].address for at in group}) == 1 and not self._is_ordered(group)
        return own or alone or _is_injective(shape) or not any(self.uses[at].written for at in group)

    def _groups(self) -> list[list[int]]:
        leaders = list(range(len(self.uses)))
        for a, b in combinations(leaders, 2):
            if self._carriers(a, b) is not None or self._are_neighbours(a, b):
                old, new = leaders[b], leaders[a]
                leaders = [new if each == old else each for each in leaders]
        return [
            [at for at, each in enumerate(leaders) if each == leader] for leader in dict.fromkeys(leaders)
        ]

    def _are_neighbours(self, a: int, b: int) -> bool:
        """Two reads or two writes, close together, that conflict with nothing."""
        first, second = self.shapes[a], self.shapes[b]
        if not first or not second or first[0] != second[0]:
            return False
        if self.uses[a].written != self.uses[b].written or not self._may_share([a, b], first[0]):
            return False
        for own, other in product((a, b), range(len(self.uses))):
            carriers = self._carriers(own, other)
            if carriers or (carriers is not None and own != other):
                return False
        return all(abs(x - y) <= _WIDEST_HALO for x, y in zip(first[1], second[1], strict=True))

    def _add_buffer(self, group: list[int], shape: _Shape, offsets: list[tuple[int, ...]]) -> None:
        lows, start, dimensions = [], Poly(), []
        for dimension, column in zip(shape.dimensions, zip(*offsets, strict=True), strict=True):
            lows.append(min(column))
            start += poly(dimension.stride_bytes) * min(column)
            dimensions.append(dimension._replace(halo=max(column) - min(column)))
        for at, own in zip(group, offsets, strict=True):
            shifted = tuple(each - low for each, low in zip(own, lows, strict=True))
            self.ports[at] = replace(self.ports[at], buffer=len(self.buffers), offsets=shifted)
        writes = [self.uses[at].written for at in group]
        base = op("ptradd", shape.base, start.expr())
        self.buffers.append(
            Buffer(
                base, shape.bytes, tuple(dimensions), not all(writes), any(writes), self._is_ordered(group)
            )
        )

    def orders(self) -> Iterator[Edge]:
        """Between uses, which are numbered in program order. Outer levels drain the pipeline instead."""
        for a, b in product(range(len(self.uses)), repeat=2):
            carriers = self._carriers(a, b)
            if carriers is None or a == b:
                continue
            distance = self._distance(a, b)
            if a < b and (distance in (None, 0) or self.uses[a].depth != self.uses[b].depth):
                yield Edge(a, b, 0, False)
            elif self.innermost in carriers and (distance is None or distance > 0):
                yield Edge(a, b, distance or 1, False)

    def _distance(self, a: int, b: int) -> int | None:
        """How many innermost iterations after `a` it is that `b` has the same address, if that is fixed."""
        first, second = self.ports[a], self.ports[b]
        if first.buffer is None:
            return None
        for dimension, x, y in zip(
            self.buffers[first.buffer].dimensions, first.offsets, second.offsets, strict=True
        ):
            if slope := dimension.slopes[self.innermost]:
                return None if (x - y) % slope else (x - y) // slope
        return None
