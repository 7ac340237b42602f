"""Which executions of a nest's memory accesses touch the same element."""

from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from itertools import combinations_with_replacement, product
from weakref import WeakKeyDictionary

import islpy as isl

from pglc.ir.build import negate
from pglc.ir.expr import Array, Element, Expr, Index, Load, Var, ordered
from pglc.ir.places import Access, Place, mutable_accesses, placed
from pglc.ir.stmt import Block, For, Local
from pglc.passes.legality.facts import Facts
from pglc.passes.legality.formulas import Formula, Notation, joined, names

IN, OUT = isl.dim_type.in_, isl.dim_type.out


def array_of(access: Access) -> Array:
    """Any other address belongs to an invariant load."""
    assert isinstance(access.address, Element)
    return access.address.array


class _Known:
    """What isl has worked out for one region, whose planning asks the same of many copies of its loops.

    Each key is the identities of two maps that last as long as the region does.
    """

    def __init__(self) -> None:
        self.relations: dict[tuple[int, int], isl.Map] = {}
        self.conflicts: dict[tuple[int, int], isl.Map | None] = {}
        self.distances: dict[tuple[int, int], frozenset[Var]] = {}


_KNOWN: WeakKeyDictionary[Notation, _Known] = WeakKeyDictionary()


class Dependences:
    """Exact where bounds, conditions and subscripts are affine, and too many elsewhere.

    Places are relative to the loop, so its own index is the first. All that stays the same while it runs,
    the indices of loops around it included, is a parameter.
    """

    def __init__(self, facts: Facts, loop: For, context: Place) -> None:
        self.facts = facts
        self.loop = loop
        self.context = facts.constraints(
            context, lambda symbol: isinstance(symbol, Index) or facts.is_constant(symbol)
        )[0]
        self.inside = Place().within(loop)
        self._local_depth = {s.target: len(p.indices) for s, p in placed((loop,)) if isinstance(s, Local)}
        self._relations: dict[tuple[Expr, int, Place], isl.Map] = {}
        self._domains: dict[Place, isl.Map] = {}
        self._known = _KNOWN.setdefault(facts.notation, _Known())

    def is_stable(self, symbol: Expr) -> bool:
        return self.loop.assigns.isdisjoint(symbol.variables) and all(load.invariant for load in symbol.loads)

    def accesses_in(self, block: Block, place: Place) -> list[Access]:
        """Those that can conflict, without repeats."""
        written = {store.address.array for store in self.loop.stores if isinstance(store.address, Element)}
        distinct = {
            (a.address, a.bytes, a.written, a.place): a
            for a in mutable_accesses(block, place)
            if isinstance(a.address, Element)
        }
        return [each for each in distinct.values() if array_of(each) in written]

    @cached_property
    def accesses(self) -> list[Access]:
        return self.accesses_in((self.loop,), Place())

    def text(self, place: Place, head: str, *extra: Formula) -> str:
        """isl's notation for `head`, for the iterations at a place."""
        parts = [*self.context, *self.facts.constraints(place, self.is_stable)[0], *extra]
        return self._text(place, head, parts)

    def _text(self, place: Place, head: str, parts: Iterable[Formula]) -> str:
        whole = self.facts.notation.closed(
            parts, lambda symbol: symbol in place.indices or self.is_stable(symbol)
        )
        return f"[{names(ordered(whole.symbols - set(place.indices)))}] -> {{ {head} : {whole.text} }}"

    def relation(self, access: Access) -> isl.Map:
        """From the indices around an access to the elements that it may touch."""
        key = (access.address, access.bytes, access.place)
        if key not in self._relations:
            assert isinstance(access.address, Element)
            array, indices = access.address.array, access.place.indices
            # Each iteration of the loops around a declaration has its own copy of the array.
            copy: tuple[Expr, ...] = indices[: self._local_depth.get(array.base, 0)]
            *outer, last = copy + access.address.subscripts
            value = self.facts.notation.value
            parts = [joined(f"o{at} = {{}}", value(each)) for at, each in enumerate(outer)]
            parts.append(
                joined(f"0 <= o{len(outer)} - ({{}}) < {access.bytes // array.unit_bytes}", value(last))
            )
            head = f"[{names(indices)}] -> [{', '.join(f'o{at}' for at in range(len(parts)))}]"
            domain = self._domain(access.place)
            elements = self.facts.map(self._text(access.place, head, parts))
            if (pair := (id(domain), id(elements))) not in self._known.relations:
                self._known.relations[pair] = elements.intersect_domain(domain.domain()).coalesce()
            self._relations[key] = self._known.relations[pair]
        return self._relations[key]

    def _domain(self, place: Place) -> isl.Map:
        """isl takes longer to read the conditions of a place than to do anything with them."""
        if place not in self._domains:
            self._domains[place] = self.facts.map(self.text(place, f"[{names(place.indices)}] -> []"))
        return self._domains[place]

    def conflict(self, a: Access, b: Access) -> isl.Map | None:
        """The pairs of executions that touch one element, if either access writes and there are any."""
        if not (a.written or b.written) or array_of(a) is not array_of(b):
            return None
        first, second = self.relation(a), self.relation(b)
        key = (id(first), id(second))
        if key not in self._known.conflicts:
            pairs = first.apply_range(second.reverse())
            self._known.conflicts[key] = None if pairs.is_empty() else pairs
        return self._known.conflicts[key]

    def _crossed_by_pair(self, a: Access, b: Access) -> frozenset[Var]:
        pairs = self.conflict(a, b)
        if pairs is None:
            return frozenset()
        key = (id(self.relation(a)), id(self.relation(b)))
        if key not in self._known.distances:
            common = (
                at for at, (x, y) in enumerate(zip(a.place.indices, b.place.indices, strict=False)) if x is y
            )
            self._known.distances[key] = frozenset(
                a.place.indices[at]
                for at in common
                if not (
                    pairs.order_lt(IN, at, OUT, at).is_empty() and pairs.order_gt(IN, at, OUT, at).is_empty()
                )
            )
        return self._known.distances[key]

    def crossings(self, group: Iterable[Access]) -> Iterator[tuple[Access, Access, frozenset[Var]]]:
        """Each conflict within a group, with the loops whose index may differ between its two ends."""
        by_array: dict[Array, list[Access]] = {}
        for each in group:
            by_array.setdefault(array_of(each), []).append(each)
        for own in by_array.values():
            for a, b in combinations_with_replacement(own, 2):
                if indices := self._crossed_by_pair(a, b):
                    yield a, b, indices

    def crossed(self, group: Iterable[Access]) -> frozenset[Var]:
        """As far as memory goes, any other loop around the whole group is parallel and may move freely."""
        return frozenset[Var]().union(*(indices for _, _, indices in self.crossings(group)))

    def runs_backwards(self, earlier: Iterable[Access], later: Iterable[Access]) -> bool:
        """Whether something in `later` must precede something in `earlier` of a later iteration."""
        conflicts = (self.conflict(a, b) for a, b in product(earlier, later))
        return any(pairs is not None and not pairs.order_gt(IN, 0, OUT, 0).is_empty() for pairs in conflicts)

    def lockstep_condition(self, lanes: int | None = None) -> Expr | None:
        """When an innermost loop's iterations, or each run of `lanes`, may advance a statement at a time.

        That is so if no access stands after one that it must precede. None if the guard cannot tell.
        """
        accesses = [each for each in mutable_accesses((self.loop,)) if isinstance(each.address, Element)]
        conflicts = (self.conflict(a, b) for a, b in combinations_with_replacement(accesses, 2))
        together = self.facts.map(f"{{ [a] -> [b] : b < a{f' < b + {lanes}' if lanes else ''} }}")
        failures = [each.intersect(together).params() for each in conflicts if each is not None]
        return self.condition_against(reduce(isl.Set.union, failures))

    def condition_against(self, failing: isl.Set) -> Expr | None:
        """A check that rules out these values of the parameters, if it can be expected to pass."""
        for label, (_, at) in sorted(failing.get_var_dict().items(), key=lambda item: -item[1][1]):
            if not self.facts.is_constant(self.facts.notation.symbols[label]):
                failing = failing.project_out(isl.dim_type.param, at, 1)
        condition = negate(self.facts.condition_for(failing))
        return condition if self.facts.is_plausible(condition) else None

    def unaffected_loads(self) -> set[Load]:
        """The loads, not yet invariant, that no store of this nest can touch."""
        affected = {
            a.address
            for a, b in product(self.accesses, repeat=2)
            if b.written and not a.written and self.conflict(a, b) is not None
        }
        return {each for each in self.loop.loads if not each.invariant and each.address not in affected}

    def is_exact(self, access: Access) -> bool:
        """Whether an access surely touches every element of its relation."""
        assert isinstance(access.address, Element)
        symbols = (s for each in access.address.subscripts for s in self.facts.notation.value(each).symbols)
        is_affine = all(each in access.place.indices or self.is_stable(each) for each in symbols)
        return is_affine and self.facts.constraints(access.place, self.is_stable)[1]


def in_order(pairs: isl.Map, first: Place, second: Place, stands_first: bool) -> isl.Map:
    """The pairs in which the instance at the first place runs earlier. `stands_first` settles a tie."""
    result = isl.Map.empty(pairs.get_space())
    for at, (a, b) in enumerate(zip(first.indices, second.indices, strict=False)):
        if a is not b:
            break
        result = result.union(pairs.order_lt(IN, at, OUT, at))
        pairs = pairs.equate(IN, at, OUT, at)
    return result.union(pairs) if stands_first else result
