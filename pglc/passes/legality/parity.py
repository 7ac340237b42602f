"""The squares of one colour on a periodic checkerboard are independent, if the board's sides are even."""

from pglc.ir.build import both, index, op
from pglc.ir.expr import Var, is_op, nodes, ordered
from pglc.ir.places import OUTSIDE, Place
from pglc.ir.poly import canonical, poly
from pglc.ir.stmt import Block, For, walk
from pglc.passes.legality.dependences import Dependences
from pglc.passes.legality.facts import Facts


def with_even_sides(block: Block, facts: Facts) -> Place:
    """What the guard is to check of the sizes, where that makes the block's loop parallel."""
    loop = next((each for each in block if isinstance(each, For)), None)
    reads = (each.address for each in (loop.loads if loop else ()) if not each.invariant)
    wraps = (is_op(atom, "select") for each in reads for it in each.args[1:] for atom in poly(it).atoms)
    if not loop or not any(wraps):
        return OUTSIDE
    values = nodes(*(value for stmt in walk([loop]) for value in stmt.values))
    parities = {
        it for each in values if is_op(each, "floormod") and each.args[1] is index(2) for it in each.variables
    }
    if not parities:
        return OUTSIDE
    # A colour is no side, though it may move the start of a row.
    outer = (each.upper for each in walk([loop]) if isinstance(each, For))
    symbols = {it for each in outer for it in facts.notation.value(each).symbols if facts.is_constant(it)}
    sides = [each for each in ordered(symbols) if not each.variables <= parities]
    place = OUTSIDE.given(
        both(*(op("eq", it, canonical(poly(op("ashr", it, index(1))) * 2)) for it in sides))
    )

    def crossed(where: Place) -> frozenset[Var]:
        dependences = Dependences(facts, loop, where)
        return dependences.crossed(dependences.accesses)

    if loop.index in crossed(place) or loop.index not in crossed(OUTSIDE):
        return OUTSIDE
    facts.insist(both(*place.conditions), "the sides of its grid are even")
    return place
