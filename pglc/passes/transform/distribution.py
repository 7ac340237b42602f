"""Splits a loop between its statements, and joins neighbouring loops into one."""

from dataclasses import replace
from itertools import pairwise

from pglc.ir.build import index, substitution
from pglc.ir.dataflow import carried, glued, live_after_each, renamed
from pglc.ir.expr import Element, Var, load, new_index, twin
from pglc.ir.places import Place
from pglc.ir.stmt import Assign, Block, For, Stmt, Store, loaded, rewrite, transform, walk
from pglc.passes.legality.dependences import Dependences
from pglc.passes.legality.facts import Facts

_MOST_PIECES = 24  # the search takes cubic time


def split(loop: For, facts: Facts, place: Place, deep: bool) -> Block:
    """for (i...) { A; B; }   ->   for (i...) A;  for (i...) B;

    With `deep`, the loops inside are split first. Statements that are equally parallel stay together.
    """
    if deep:
        inside = place.within(loop)
        body = (
            each
            for stmt in loop.body
            for each in (split(stmt, facts, inside, deep) if isinstance(stmt, For) else (stmt,))
        )
        loop = replace(loop, body=tuple(body))
    pieces = glued(loop.body)
    if not 1 < len(pieces) <= _MOST_PIECES or not all(
        each.invariant for bound in loop.values for each in bound.loads
    ):
        return (loop,)
    dependences = Dependences(facts, loop, place)

    def is_sequential(piece: Block) -> bool:
        crossed = dependences.crossed(dependences.accesses_in(piece, dependences.inside))
        return loop.index in crossed or bool(carried(replace(loop, body=piece)))

    groups = [pieces[0]]
    for at, piece in enumerate(pieces[1:], 1):
        earlier, later = (
            dependences.accesses_in(sum(part, ()), dependences.inside) for part in (pieces[:at], pieces[at:])
        )
        both = groups[-1] + piece
        is_alike = not any(stmt.has_loops for stmt in both) and is_sequential(groups[-1]) == is_sequential(
            piece
        ) == is_sequential(both)
        if is_alike or dependences.runs_backwards(earlier, later):
            groups[-1] = both
        else:
            groups.append(piece)
    first, *others = (replace(loop, body=group) for group in groups)
    return (first, *(each for other in others for each in renamed((other,), {loop.index: twin(loop.index)})))


def fused(block: Block, facts: Facts, place: Place) -> Block:
    """for (i...) A;  for (i...) B;   ->   for (i...) { A; B; }

    Only loops that share an array are joined, and only if the joined loop is parallel.
    """
    for at, (first, second) in enumerate(pairwise(block)):
        if not (isinstance(first, For) and isinstance(second, For) and first.values == second.values):
            continue
        shares_variables = (
            first.assigns & (second.reads | second.assigns) | second.assigns & first.reads
        ) - {first.index}
        if (
            shares_variables
            or any(each.loads for each in first.values)
            or not _arrays(first) & _arrays(second)
        ):
            continue
        inside = place.within(first)
        joined = replace(
            first, body=first.body + rewrite(second.body, substitution({second.index: first.index}))
        )
        dependences = Dependences(facts, joined, place)
        if first.index not in dependences.crossed(dependences.accesses):
            joined = replace(joined, body=fused(joined.body, facts, inside))
            return fused((*block[:at], joined, *block[at + 2 :]), facts, place)
    return block


def _arrays(loop: For) -> set[object]:
    addresses = [each.address for each in loop.loads] + [each.address for each in loop.stores]
    return {each.array for each in addresses if isinstance(each, Element)}


def with_sums_in_place(block: Block, facts: Facts, place: Place, live: frozenset[Var]) -> Block:
    """s = 0; for (k...) s += x;  c[i] = f(s);   ->   c[i] = 0; for (k...) c[i] += x;  c[i] = f(c[i]);

    The statements then share no variable, so the loop over k can be split off, moved and tiled.
    """
    lives = live_after_each(block, live)
    result: list[Stmt] = []
    for stmt, after in zip(block, lives, strict=True):
        if isinstance(stmt, For):
            stmt = replace(
                stmt, body=with_sums_in_place(stmt.body, facts, place.within(stmt), after | carried(stmt))
            )
        result.append(stmt)
        match result[-3:]:
            case [Assign(target=total), For() as loop, Store() as store] if total not in after and _fits(
                total, loop, store, facts, place
            ):
                result[-3:] = _in_memory(tuple(result[-3:]), total, store)
    return tuple(result)


def _in_memory(block: Block, total: Var, store: Store) -> Block:
    def storing(stmt: Stmt) -> Block:
        is_update = isinstance(stmt, Assign) and stmt.target is total
        return (replace(store, value=stmt.values[0]),) if is_update else (stmt,)

    reading = substitution({total: load(total.type, store.address, store.align, store.tag)})
    return transform(block[:1] + rewrite(block[1:], reading), storing)


def _fits(total: Var, loop: For, store: Store, facts: Facts, place: Place) -> bool:
    """Whether nothing else looks at the element while it holds the unfinished sum."""
    is_updated = all(isinstance(stmt, Assign) for stmt in walk(loop.body) if total in stmt.targets)
    if total.type != store.value.type or total not in loop.assigns or not is_updated or loop.stores:
        return False
    if store.address.loads or store.address.variables & loop.assigns:
        return False
    once = For(new_index("once"), index(0), index(1), (loop, store))
    dependences = Dependences(facts, once, place)
    return dependences.unaffected_loads() == {each for each in loaded(once.body) if not each.invariant}
