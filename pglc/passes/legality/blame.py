"""Points at the accesses that stand in a loop's way, and says whether `restrict` would help."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from pglc.ir.expr import Array, Var
from pglc.ir.places import Access
from pglc.ir.region import Provenance, Region
from pglc.ir.remarks import WRITTEN, Note, Obstacle, Refusal
from pglc.ir.stmt import For
from pglc.passes.legality.dependences import array_of
from pglc.passes.legality.reductions import Scalars, is_added_to


def notes_on(accesses: Iterable[Access], when: str = "it") -> list[Note]:
    """Writes come first."""
    return [
        Note(each.tag.position, f"{when} {'writes' if each.written else 'reads'} {WRITTEN}")
        for each in sorted(accesses, key=lambda each: not each.written)
        if each.tag and each.tag.position
    ]


def dependence_refusal(
    loop: For, crossings: Iterable[tuple[Access, Access, frozenset[Var]]], scalars: Scalars
) -> Refusal | None:
    """With each variable that crosses its iterations, and one conflict for each array."""
    conflicts: dict[Array, list[Note]] = {}
    for a, b, indices in sorted(crossings, key=lambda each: each[0].address is each[1].address):
        if loop.index in indices:
            conflicts.setdefault(array_of(a), _conflict_notes(a, b))
    notes = [note for each in conflicts.values() for note in each]
    needs = "each iteration needs the value of `{}` from the one before".format
    names = list(dict.fromkeys(filter(None, (scalars.obstacle, *scalars.unreduced))))
    on_names = [Note(each.position, needs(each.name)) for each in names if each.position]
    not_sums = [each for each in names if not is_added_to(each, loop.body)]
    if not_sums or (names and not conflicts):
        hint = "if the sum may be reordered, put #pragma pglc reorder before the loop, or use -ffast-math"
        reason = needs((not_sums or names)[0].name)
        return Refusal(Obstacle.DEPENDENCE, reason, None if not_sums else hint, notes=on_names + notes)
    if conflicts:
        reason = f"an iteration may use an element of `{next(iter(conflicts)).base.name}` that another writes"
        return Refusal(Obstacle.DEPENDENCE, reason, notes=notes + on_names)
    return None


def _conflict_notes(a: Access, b: Access) -> list[Note]:
    first, second = (a, b) if a.written else (b, a)
    if first.tag and second.tag and first.tag.position == second.tag.position:
        return [Note(it.location, f"two iterations may both update {WRITTEN}") for it in notes_on([first])]
    others = notes_on([second], "another")
    return [
        *notes_on([first], "one iteration"),
        *(Note(it.location, f"{it.text}, which may be the same") for it in others),
    ]


def restrict_hint(region: Region, arrays: Sequence[Array]) -> str | None:
    """The qualifier counts only on a parameter, and says nothing of rows or of parts of one array."""
    found = [region.provenance.get(each.base, Provenance()) for each in arrays]
    pairs = [(a, b) for a, b in combinations(found, 2) if not a.apart_from(b)]
    if any(each.row_pointers for each in arrays) or all(
        a.roots and b.roots and a.roots & b.roots for a, b in pairs
    ):
        return None
    if all(each.roots for each in found):
        return "declare the function's pointer parameters restrict"
    return "move the loop to a noinline function that takes these pointers as restrict parameters"
