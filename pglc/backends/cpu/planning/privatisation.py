"""Gives each thread its own copy of a scratch array or a histogram."""

from dataclasses import dataclass

from pglc.backends.cpu.planning.windows import Window, window
from pglc.ir.build import TRUE, Rewriter, index, op, select, substitution
from pglc.ir.decisions import Decision, Technique, decided
from pglc.ir.expr import Array, Const, Element, Expr, Var, const, element, load, new_index, twin, var
from pglc.ir.places import Place, mutable_accesses
from pglc.ir.poly import byte_offset, canonical, poly
from pglc.ir.stmt import Assign, Block, For, Scratch, Store, rewrite, used, when
from pglc.ir.types import I64, PTR, integer
from pglc.passes.legality.dependences import Dependences, array_of
from pglc.passes.legality.facts import Facts, wide
from pglc.passes.legality.privatisation import histogram_opcode, scratch_condition
from pglc.passes.legality.spans import hull, spans_of
from pglc.passes.transform.threads import THREADS, WORKER, apart_from_next


@dataclass(frozen=True)
class PrivateCopy:
    """`enter` starts each iteration, and points `base` at the copy that it is to use."""

    array: Array
    base: Var
    decision: Decision
    before: Block
    enter: Block
    after: Block = ()
    condition: Expr = TRUE  # for the guard
    bins: Expr | None = None  # that each thread's copy has, to be cleared and merged

    def applied(self, body: Block) -> Block:
        """The body is scheduled, so some of its addresses may be plain pointer arithmetic by now."""
        return (*self.enter, *rewrite(body, substitution({self.array.base: self.base})))


def _has_other_uses(loop: For, array: Array) -> bool:
    """Whether the loop uses the array's pointer for anything but its elements."""
    elsewhere = twin(array.base)

    def rebase(node: Expr) -> Expr:
        is_mine = isinstance(node, Element) and node.array is array
        return element(array, node.args[1:], elsewhere) if is_mine else node

    return array.base in used(rewrite((loop,), Rewriter(after=rebase)))


def _extent(loop: For, array: Array, facts: Facts, place: Place) -> tuple[Expr, Expr] | None:
    """The first byte offset that the loop may touch, and the number of bytes, which is `wide`."""
    mine = [
        each
        for each in mutable_accesses((loop,), place)
        if isinstance(each.address, Element) and array_of(each) is array
    ]
    spans = spans_of(
        [(byte_offset(each.address), each.bytes, each) for each in mine if isinstance(each.address, Element)],
        facts,
    )
    if spans is None:
        size = facts.object_bytes.get(array.base)
        return (index(0), wide(size)) if size else None
    least, most = hull(spans)
    return op("trunc", least, type=I64), op("smax", op("add", op("sub", most, least), wide(1)), wide(0))


def _identity(opcode: str, array: Array) -> Const:
    top = 1 << (8 * array.unit_bytes - 1)
    value = {"mul": 1, "and": -1, "umin": -1, "smin": top - 1, "smax": top}.get(opcode, 0)
    return const(value, integer(8 * array.unit_bytes))


def private_window(dependences: Dependences, array: Array, cycles: Expr) -> Window | None:
    """For a histogram that has no private copy, since its extent is unknown."""
    facts, stores = dependences.facts, dependences.loop.stores
    opcode = histogram_opcode(dependences, array)
    mine = (each for each in stores if isinstance(each.address, Element) and each.address.array is array)
    may_be_atomic = opcode != "mul" and all(each.align >= array.unit_bytes for each in mine)
    if not (opcode and may_be_atomic and array.base in facts.notation.constants) or array.row_pointers:
        return None
    known_cycles = cycles if facts.is_constant(cycles) else None
    return window(array, opcode, _identity(opcode, array), known_cycles, _regular_span(dependences, array))


def _regular_span(dependences: Dependences, array: Array) -> Expr:
    """The bytes that the indices alone make a subscript cover, as the `a` does in `votes[a][rho]`."""
    facts = dependences.facts
    access = next(each for each in dependences.accesses if each.written and array_of(each) is array)
    assert isinstance(access.address, Element)
    offset = byte_offset(access.address)
    regular = offset - offset.part(lambda atom: not (atom in access.place.indices or facts.is_constant(atom)))
    span = facts.span(regular, access.place) if regular.constant is None else None
    return op("sub", span.most, span.least) if span else wide(0)


def private_copy(dependences: Dependences, array: Array, place: Place) -> PrivateCopy | None:
    loop = dependences.loop
    is_declared_outside = array.base in dependences.facts.notation.constants
    extent = (
        _extent(loop, array, dependences.facts, place)
        if is_declared_outside and not array.row_pointers and not _has_other_uses(loop, array)
        else None
    )
    if extent is None:
        return None
    (first, size), base, copy = extent, var(array.base.name, PTR), var("copy", PTR)
    if condition := scratch_condition(dependences, array):
        # The last iteration works in the array itself, which leaves it as the loop would have.
        is_last = op("eq", loop.index, canonical(poly(loop.upper) - 1))
        choice = Assign(base, select(is_last, array.base, op("ptradd", copy, canonical(-poly(first)))))
        return PrivateCopy(
            array,
            base,
            decided(Technique.PRIVATISATION, array.base.name),
            (),
            (Scratch(copy, size), choice),
            (),
            condition,
        )
    opcode = histogram_opcode(dependences, array)
    if opcode is None:
        return None
    type, position, thread = integer(8 * array.unit_bytes), new_index("bin"), new_index("thread")
    identity = _identity(opcode, array)
    pitch = apart_from_next(size)
    row, bins = op("trunc", pitch, type=I64), op("udiv", op("trunc", size, type=I64), index(type.bytes))
    mine = op("ptradd", copy, canonical(poly(row) * thread + poly(position) * type.bytes))
    real = op("ptradd", array.base, canonical(poly(position) * type.bytes + first))
    part = load(type, mine, type.bytes)
    # A bin that no iteration changed need not even exist.
    merge = when(op("ne", part, identity), [Store(real, op(opcode, load(type, real, 1), part), 1)])

    def for_each_bin(body: Block) -> For:
        return For(thread, index(0), THREADS, (For(position, index(0), bins, body),), final=True)

    return PrivateCopy(
        array,
        base,
        decided(Technique.PRIVATE_HISTOGRAM, array.base.name),
        (
            Scratch(copy, op("mul", pitch, wide(THREADS)), shared=True),
            for_each_bin((Store(mine, identity, type.bytes),)),
        ),
        (Assign(base, op("ptradd", copy, canonical(poly(row) * WORKER - first))),),
        (for_each_bin(merge),),
        bins=bins,
    )
