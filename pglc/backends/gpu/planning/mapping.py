"""Gives the parallel loops of a nest to threads, so that neighbouring threads touch neighbouring memory."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace

from pglc.costmodels.gpu.kernel import sector_bytes
from pglc.ir.build import Rewriter, both, extend, index, op
from pglc.ir.expr import Array, Element, Expr, Load, Var, const, new_index
from pglc.ir.places import Place, accesses
from pglc.ir.poly import at_most, canonical, ceildiv, largest, poly
from pglc.ir.stmt import Assign, Atomic, Block, For, If, Stmt, Store, assigned, transform, when
from pglc.ir.types import I32, Type
from pglc.passes.legality.dependences import Dependences, array_of
from pglc.passes.legality.facts import Facts
from pglc.passes.legality.privatisation import histogram_opcode
from pglc.passes.legality.reductions import Fold, Reduction, scalars_of
from pglc.passes.transform.band import Band

_ATOMIC_IDENTITIES = {"add": 0, "and": -1, "or": 0, "xor": 0, "umax": 0, "umin": -1}


@dataclass(frozen=True)
class Axis:
    """A loop whose iterations are threads. The host knows its bounds."""

    index: Var
    lower: Expr
    upper: Expr

    @property
    def count(self) -> Expr:
        return largest(poly(self.upper) - self.lower, 0)


@dataclass(frozen=True)
class Mapping:
    """`body` runs once at each point of the `axes`, of which the last varies fastest between threads."""

    nest: For
    axes: tuple[Axis, ...]
    body: Block
    reductions: tuple[Reduction, ...]
    histograms: tuple[Array, ...]

    @property
    def commutes(self) -> bool:
        return _commute(self.reductions)

    def place(self, outer: Place) -> Place:
        for axis in self.axes:
            outer = outer.within(For(axis.index, axis.lower, axis.upper, ()))
        return outer


def _commute(reductions: Sequence[Reduction]) -> bool:
    return all(isinstance(each, Fold) and each.commutes for each in reductions)


def points(axes: Sequence[Axis]) -> Expr:
    """Their number, or more than 2**32 if it is too large."""
    result: Expr = index(1)
    for axis in axes:
        result = op("smin", op("mul", result, op("smin", axis.count, index(1 << 31))), index(1 << 31))
    return result


def located(number: Expr, axes: Sequence[Axis]) -> Block:
    """Sets the indices to those of a numbered point. A GPU divides far faster in 32 bits."""
    rest, result = op("trunc", number, type=I32), []
    for axis in reversed(axes):
        count = op("trunc", axis.count, type=I32)
        position = rest if axis is axes[0] else op("urem", rest, count)
        result.append(Assign(axis.index, canonical(poly(extend(position, signed=False)) + axis.lower)))
        rest = op("udiv", rest, count)
    return tuple(result)


def tiles_of(axis: Axis, size: int) -> tuple[Axis, Expr]:
    """The axis of the tiles, and where the tile at hand starts."""
    tile = Axis(new_index("tile"), index(0), ceildiv(axis.count, size).expr())
    return tile, canonical(poly(tile.index) * size + axis.lower)


def perfected(loop: For) -> For:
    """for (i...) { x = f(i); if (c) for (j...) S; }   ->   for (i...) for (j...) { x = f(i); if (c) S; }"""
    *before, last = loop.body or (None,)
    conditions = []
    while isinstance(last, If) and not last.otherwise and len(last.then) == 1:
        conditions.append(last.condition)
        last = last.then[0]
    if not isinstance(last, For) or not all(isinstance(stmt, Assign) for stmt in before):
        return loop
    own = tuple(stmt for stmt in before if stmt)
    values = [*conditions, *(value for stmt in own for value in stmt.values)]
    set_before = assigned(own)
    is_repeatable = all(
        all(each.invariant for each in value.loads) and value.variables.isdisjoint(last.assigns)
        for value in values
    ) and not any(stmt.reads & assigned(own[at:]) for at, stmt in enumerate(own))
    is_free = not any(each.traps or each.variables & set_before for each in last.values)
    if not is_repeatable or not is_free or set_before & last.assigns:
        return loop
    inner = perfected(last)
    if own or conditions:
        body = last.body
        for condition in reversed(conditions):
            body = when(condition, body)
        inner = perfected(replace(last, body=(*own, *body)))
    return replace(loop, body=(inner,))


def mappings(loop: For, facts: Facts, place: Place, live: Set[Var]) -> Iterator[Mapping]:
    """The ways to run a nest as one kernel. The bounds of `loop` itself read no memory."""
    scalars = scalars_of(loop, live)
    if scalars.obstacle:
        return
    dependences = Dependences(facts, loop, place)
    crossings = list(dependences.crossings(dependences.accesses))
    counted = tuple(
        array
        for array in dict.fromkeys(array_of(a) for a, _, indices in crossings if loop.index in indices)
        if array.unit_bytes in (4, 8)
        and array.base not in loop.assigns
        and histogram_opcode(dependences, array) in (*_ATOMIC_IDENTITIES, "smin", "smax")
    )
    nest = replace(loop, body=scalars.body)
    # Only the outermost loop keeps the order of its iterations, from thread to thread.
    in_order = not _commute(scalars.reductions)
    shapes = [nest] if in_order or (deeper := perfected(nest)).body == nest.body else [nest, deeper]
    for histograms in dict.fromkeys([(), counted]):
        crossed = frozenset[Var]().union(*(at for a, _, at in crossings if array_of(a) not in histograms))
        for shape in shapes:
            band = Band.at(shape)
            loops = band.loops[:1] if in_order else band.loops
            parallel = [each.index for each in loops if each.index not in crossed]
            if not parallel:
                continue
            lane = min(reversed(parallel), key=lambda each: _scatter(shape, each))
            parallel = [*(each for each in parallel if each is not lane), lane]
            for chosen in dict.fromkeys(
                [tuple(parallel), tuple(e for e in parallel if e is not loops[-1].index)]
            ):
                if chosen:
                    axes, body = _threads_of(band, chosen)
                    body = _with_atomics(
                        body, {each: histogram_opcode(dependences, each) for each in histograms}
                    )
                    yield Mapping(shape, axes, body, scalars.reductions, histograms)


def _scatter(nest: For, lane: Var) -> float:
    return sum(
        sector_bytes(each, lane) * 8 ** len(each.place.indices) * (2 if each.written else 1)
        for each in accesses((nest,))
        if isinstance(each.address, Element)
    )


def _threads_of(band: Band, chosen: Sequence[Var]) -> tuple[tuple[Axis, ...], Block]:
    """The box around the chosen loops, and the other loops inside a test that the point is in the nest."""
    domain, body = band.domain, band.body
    axes = tuple(Axis(each, *domain.bounds(each, ())) for each in chosen)
    serial = [loop for loop in band.loops if loop.index not in chosen]
    for at, loop in reversed(list(enumerate(serial))):
        lower, upper = domain.bounds(loop.index, [*chosen, *(each.index for each in serial[:at])])
        body = (replace(loop, lower=lower, upper=upper, body=body),)
    tests = [
        at_most(0, each)
        for each in domain.constraints
        if len(indices := set(each.atoms).intersection(domain.indices)) != 1 and indices <= set(chosen)
    ]
    return axes, when(both(*tests), body)


def identity_of(opcode: str, type: Type) -> Expr:
    top = 1 << (type.bits - 1)
    return const({**_ATOMIC_IDENTITIES, "smin": top - 1, "smax": top}[opcode], type)


def _with_atomics(body: Block, opcodes: dict[Array, str | None]) -> Block:
    def visit(stmt: Stmt) -> Block:
        if not isinstance(stmt, Store) or not isinstance(stmt.address, Element):
            return (stmt,)
        if not (opcode := opcodes.get(stmt.address.array)):
            return (stmt,)
        identity, address = identity_of(opcode, stmt.value.type), stmt.address
        term = Rewriter(
            before=lambda node: identity if isinstance(node, Load) and node.address is address else None
        )
        return (Atomic(address, term(stmt.value), stmt.align, opcode=opcode),)

    return transform(body, visit)
