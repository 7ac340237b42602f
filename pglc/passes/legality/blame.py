"""Points at the accesses that stand in a loop's way, and says whether `restrict` would help."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from pglc.ir.expr import Array
from pglc.ir.places import Access
from pglc.ir.region import Provenance, Region
from pglc.ir.remarks import WRITTEN, Note


def notes_on(accesses: Iterable[Access], when: str = "it") -> list[Note]:
    """Writes come first."""
    return [
        Note(each.tag.position, f"{when} {'writes' if each.written else 'reads'} {WRITTEN}")
        for each in sorted(accesses, key=lambda each: not each.written)
        if each.tag and each.tag.position
    ]


def conflict_notes(a: Access, b: Access) -> list[Note]:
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
