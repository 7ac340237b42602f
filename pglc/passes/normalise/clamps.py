"""Shows the range of a subscript that depends on data, by a clamp that never changes its value.

j = i; while (j > 0 && ...) j--; a[j] = x;   ->   a[max(0, min(j, i))] = x;
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple, TypeVar

from pglc.ir.build import FALSE, Rewriter, conjuncts, index, mirrored, op, split_address
from pglc.ir.expr import Const, Expr, Index, Load, Op, Promise, Var, is_op, load
from pglc.ir.places import Place, mutable_accesses
from pglc.ir.poly import Poly, at_most, canonical, largest, poly, smallest
from pglc.ir.region import Region
from pglc.ir.stmt import Assign, Block, For, If, Stmt, Store, Touch, While, assigned, rewrite, transform, walk
from pglc.passes.legality.facts import Facts
from pglc.passes.legality.formulas import known_range
from pglc.passes.normalise.indexing import NO_WRAP, widened
from pglc.passes.normalise.widening import Widener, value_range

_MOST_TERMS = 3
_MOST_VARIABLES = 12

# A value is at least the least of some terms, or at most the greatest. With no terms, nothing is known.
_End = tuple[Poly, ...]


class _Range(NamedTuple):
    """Of a signed value, in terms of constants and the indices in scope."""

    least: _End = ()
    most: _End = ()


_State = dict[Var, _Range]
_Own = TypeVar("_Own", bound=Stmt)


def _end(terms: Iterable[Poly], sign: int) -> _End:
    """Without the terms that another always passes. `sign` is -1 for a lower end."""
    extremes: dict[Poly, Poly] = {}
    for term in terms:
        if sign * (term.offset - extremes.setdefault(term - term.offset, term).offset) > 0:
            extremes[term - term.offset] = term
    return tuple(extremes.values()) if len(extremes) <= _MOST_TERMS else ()


def _either(a: _Range, b: _Range) -> _Range:
    return _Range(*(_end(x + y, sign) if x and y else () for x, y, sign in zip(a, b, (-1, 1), strict=True)))


def _sum(a: _Range, b: _Range) -> _Range:
    sums = ((x + y for x, y in product(*ends)) for ends in zip(a, b, strict=True))
    return _Range(*map(_end, sums, (-1, 1)))


def _joined(a: _State, b: _State) -> _State:
    return {name: _either(each, b[name]) for name, each in a.items() if name in b}


def with_clamped_subscripts(region: Region, facts: Facts) -> Block:
    """Only in arrays that the region writes, since only their accesses can conflict."""
    bases = {split_address(store.address)[0] for stmt in region.body for store in stmt.stores}
    offsets = (split_address(each.address) for each in mutable_accesses(region.body))
    atoms = [atom for base, offset in offsets if base in bases for atom in poly(offset).atoms]
    tracked = {name for each in atoms for name in _sources(each, facts)}
    assignments = [stmt for stmt in walk(region.body) if isinstance(stmt, Assign)]
    while more := {v for s in assignments if s.target in tracked for v in _sources(s.value, facts)} - tracked:
        tracked |= more
    body, required = region.body, dict(facts.required)
    if 0 < len(tracked) <= _MOST_VARIABLES:
        clamper = _Clamper(facts, bases, tracked)
        clamped = clamper.block(body, {}, Place())[0]
        body, facts.required = (clamped, facts.required) if clamper.has_clamped else (body, required)
    return _within_objects(replace(region, body=body), facts)


def _is_given(name: Var, facts: Facts) -> bool:
    return isinstance(name, Index) or name in facts.notation.constants


def _sources(value: Expr, facts: Facts) -> Iterator[Var]:
    if isinstance(value, Var) and not _is_given(value, facts):
        yield value
    elif is_op(value, "sext", "zext", "add", "select"):
        yield from (each for arg in value.args[is_op(value, "select") :] for each in _sources(arg, facts))


class _Clamper:
    """Follows the ranges of the `tracked` variables forwards."""

    def __init__(self, facts: Facts, bases: set[Expr], tracked: set[Var]) -> None:
        self.facts, self.bases, self.tracked = facts, bases, tracked
        self.has_clamped = False
        self.is_final = True  # rather than still seeking what holds around a loop
        self.points: dict[tuple[Expr, Place], _End] = {}

    def range(self, value: Expr, state: _State, place: Place) -> _Range:
        if value.type.kind != "int" or value.type.bits == 1:
            return _Range()
        if not value.traps and all(_is_given(each, self.facts) for each in value.variables):
            if (value, place) not in self.points:
                point = widened(value, self.facts, place)
                self.points[value, place] = (point,) if self.facts.notation.is_tame(point.expr()) else ()
            return _Range(self.points[value, place], self.points[value, place])
        match value:
            case Var():
                return state.get(value, _Range())
            case Op(opcode="sext" | "zext", args=(inner,)):
                found = self.range(inner, state, place)
                is_natural = bool(found.least) and all(
                    self.facts.proves(op("sge", each.expr(), index(0)), place) for each in found.least
                )
                return found if value.opcode == "sext" or is_natural else _Range()
            case Op(opcode="add", args=(a, b)) if Promise.NO_SIGNED_WRAP in value.promise:
                return _sum(self.range(a, state, place), self.range(b, state, place))
            case Op(opcode="select", args=(test, yes, no)) if not (yes.traps or no.traps):
                return _either(
                    self.range(yes, self.given(test, True, state, place), place),
                    self.range(no, self.given(test, False, state, place), place),
                )
        return _Range()

    def given(self, condition: Expr, holds: bool, state: _State, place: Place) -> _State:
        state = dict(state)
        for test in conjuncts(condition, holds):
            if not isinstance(test, Op) or test.opcode not in ("slt", "sle", "sgt", "sge"):
                continue
            for opcode, (name, limit) in ((test.opcode, test.args), (mirrored(test.opcode), test.args[::-1])):
                if isinstance(name, Var) and name in self.tracked:
                    old, other, margin = (
                        state.get(name, _Range()),
                        self.range(limit, state, place),
                        opcode[2] == "t",
                    )
                    if opcode[1] == "l" and other.most:
                        state[name] = old._replace(most=_tighter(old.most, other.most, -margin, 1))
                    elif opcode[1] == "g" and other.least:
                        state[name] = old._replace(least=_tighter(old.least, other.least, margin, -1))
        return state

    def block(
        self, block: Block, state: _State, place: Place, via: Var | None = None
    ) -> tuple[Block, _State]:
        """What holds afterwards, on the paths `via` the one assignment of a variable, if that is given."""
        result = []
        for stmt in block:
            if isinstance(stmt, For | While):
                stmt, state = self._loop(stmt, state, place)
            elif isinstance(stmt, If):
                (then, after), (otherwise, other) = (
                    self.block(body, self.given(stmt.condition, holds, state, place), inside, via)
                    for body, holds, inside in zip(
                        stmt.blocks, (True, False), place.inside(stmt), strict=True
                    )
                )
                stmt = replace(self._clamped(stmt, state, place), then=then, otherwise=otherwise)
                state = (
                    after
                    if via in assigned(then)
                    else other
                    if via in assigned(otherwise)
                    else _joined(after, other)
                )
            else:
                after = {name: each for name, each in state.items() if name not in stmt.assigns}
                if isinstance(stmt, Assign) and stmt.target in self.tracked:
                    after[stmt.target] = self.range(stmt.value, state, place)
                stmt, state = self._clamped(stmt, state, place), after
            result.append(stmt)
        return tuple(result), state

    def _loop(self, loop: For | While, entry: _State, place: Place) -> tuple[Stmt, _State]:
        """An end that keeps moving is dropped. One more iteration may then find it again, from a test."""
        is_final, self.is_final, top = self.is_final, False, entry
        if not self.tracked.isdisjoint(loop.assigns):
            top = _joined(entry, self._iterate(loop, entry, place)[1])
            while (wider := _widened(top, after := self._iterate(loop, top, place)[1])) != top:
                top = wider
            top = _joined(entry, after)
        self.is_final = is_final
        changed, _, leaving = self._iterate(loop, top, place)
        return changed, leaving

    def _iterate(self, loop: For | While, top: _State, place: Place) -> tuple[Stmt, _State, _State]:
        """The loop with its clamps, and what holds at the top of the next iteration and on leaving."""
        inside = place.inside(loop)[0]
        if isinstance(loop, While):
            head, tested = self.block(loop.head, top, inside)
            going = self.given(loop.condition, True, tested, inside)
            if not self.is_final and (flag := _going_on(loop)):
                going = self.block(loop.head[1:], top, inside, via=flag)[1]
            tail, after = self.block(loop.tail, going, inside)
            return replace(self._clamped(loop, tested, inside), head=head, tail=tail), after, tested
        body, after = self.block(loop.body, top, inside)
        indices = _Range(self.range(loop.lower, top, place).least, self.range(loop.upper, top, place).most)
        indices = indices._replace(most=tuple(each - 1 for each in indices.most))
        after = {name: _over(each, loop.index, indices) for name, each in after.items()}
        return replace(loop, body=body), after, top

    def _extreme(self, end: _End, sign: int, place: Place) -> Expr:
        """One term where that will do, since isl cannot see into a maximum of constants."""
        for term in end:
            if all(self.facts.proves(at_most(each * sign, term * sign), place) for each in end):
                return term.expr()
        return (largest if sign > 0 else smallest)(*end)

    def _clamped(self, stmt: _Own, state: _State, place: Place) -> _Own:
        def clamp(atom: Expr) -> Expr:
            if atom.loads or self.tracked.isdisjoint(atom.variables) or known_range(atom):
                return atom
            least, most = self.range(atom, state, place)
            if not (least and most):
                return atom
            self.has_clamped = True
            return op(
                "smax", op("smin", atom, self._extreme(most, 1, place)), self._extreme(least, -1, place)
            )

        def clamped(value: Poly) -> Poly:
            clamps = {atom: clamp(atom) for atom in value.atoms}
            return poly(Rewriter(before=clamps.get)(value.expr()))

        def fits(value: Poly, bits: int, signed: bool) -> bool:
            """With its clamps, a narrow sum such as `i * n + j` may be seen not to wrap."""
            check = (
                self.facts.in_range(clamped(value), place, *value_range(bits, signed)) if bits >= 32 else None
            )
            return self.facts.require(check, NO_WRAP)

        def address(node: Expr) -> Expr:
            base, offset = split_address(node)
            if not is_op(node, "ptradd") or base not in self.bases:
                return node
            sums = (
                each for each in poly(offset).atoms if not self.tracked.isdisjoint(_sources(each, self.facts))
            )
            opened = {each: Widener(fits).widen(each, signed=True).expr() for each in sums}
            return op("ptradd", base, clamped(poly(Rewriter(before=opened.get)(offset))).expr())

        return stmt.map_values(Rewriter(after=address)) if self.is_final else stmt


def _going_on(loop: While) -> Var | None:
    """The flag of a loop with several exits, which each iteration clears first and sets in one place."""
    sets = [stmt for stmt in walk(loop.head) if loop.condition in stmt.targets]
    if (
        len(sets) == 2
        and isinstance(first := loop.head[0], Assign)
        and first is sets[0]
        and first.value is FALSE
    ):
        return first.target
    return None


def _tighter(old: _End, limit: _End, margin: int, sign: int) -> _End:
    """Either is true. The old one stays if it is plainly no worse, or if the two cannot be compared."""
    new = tuple(each + margin for each in limit)
    gaps = [(a - b).constant for a, b in product(old, new)]
    return new if not old or any(gap is not None and sign * gap > 0 for gap in gaps) else old


def _widened(top: _State, after: _State) -> _State:
    joined = _joined(top, after)
    return {
        name: _Range(*(old if set(old) == set(new) else () for old, new in zip(top[name], each, strict=True)))
        for name, each in joined.items()
    }


def _over(found: _Range, counter: Var, indices: _Range) -> _Range:
    """A range that holds for every value of an index."""

    def terms(term: Poly, side: int) -> _End:
        slope = term.slope(counter)
        if slope is None or slope.constant is None:
            return ()
        ends = indices[side if slope.constant > 0 else 1 - side] if slope else (poly(0),)
        return tuple(term - slope * counter + slope * each for each in ends)

    ends = [[terms(term, side) for term in end] for side, end in enumerate(found)]
    return _Range(
        *(_end(sum(end, ()), sign) if all(end) else () for end, sign in zip(ends, (-1, 1), strict=True))
    )


def _within_objects(region: Region, facts: Facts) -> Block:
    """C keeps any access within its object. That helps where the region also sweeps the object.

    A pointer that is only kept or compared may lie just past the end, and is left alone.
    """
    swept = (split_address(store.address) for stmt in region.body for store in stmt.stores)
    sizes = {
        base: widened(size, facts, Place())
        for base, offset in swept
        if isinstance(base, Var) and not offset.traps
        if all(_is_given(each, facts) for each in offset.variables)
        if (provenance := region.provenance.get(base)) and (size := provenance.size)
        if isinstance(size, Const) or not isinstance(offset, Const)
    }

    def address(node: Expr) -> Expr:
        base, offset = split_address(node)
        if base not in sizes or len(atoms := poly(offset).atoms) != 1:
            return node
        (atom,), unit = atoms, poly(offset).terms.get((atoms[0],), 0)
        count = sizes[base].divided(unit) if unit > 0 and poly(offset) == poly(atom) * unit else None
        is_data = atom.loads or not all(_is_given(each, facts) for each in atom.variables)
        if not (count and is_data) or known_range(atom) or is_op(atom, "smax"):
            return node
        clamp = op("smax", op("smin", atom, canonical(count - 1)), index(0))
        return (
            op("ptradd", base, canonical(poly(clamp) * unit))
            if facts.notation.is_tame(count.expr())
            else node
        )

    def read(node: Expr) -> Expr:
        if isinstance(node, Load):
            return load(node.type, address(node.address), node.align, node.tag, node.invariant, node.mask)
        return node

    def written(stmt: Stmt) -> Block:
        return (replace(stmt, address=address(stmt.address)) if isinstance(stmt, Store | Touch) else stmt,)

    return transform(rewrite(region.body, Rewriter(after=read)), written) if sizes else region.body
