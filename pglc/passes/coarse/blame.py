"""Points at what stands in a coarse loop's way. An iteration has source positions only if they are shown."""

from collections.abc import Iterable, Iterator

from pglc.ir.expr import tags_disjoint
from pglc.ir.llvm.metadata import notes_at, source_position
from pglc.ir.remarks import WRITTEN, Note
from pglc.passes.coarse.body import Body
from pglc.passes.coarse.evolution import LINEAR
from pglc.passes.coarse.memory import Access, Kind, Memory
from pglc.support.reachability import reachable


def notes_on(body: Body, accesses: Iterable[Access], more: str = "") -> list[Note]:
    texts = ((it.instruction, f"it {'writes' if it.writes else 'reads'} {WRITTEN}{more}") for it in accesses)
    return list(dict.fromkeys(note for each, text in texts for note in notes_at(body.module, each, text)))


def notes_on_conflicts(memory: Memory, writes: Iterable[Access]) -> Iterator[Note]:
    """Each write, with the read that is most likely to meet it. Writes that step with the loop come last."""
    body = memory.body
    placed = [each for each in writes if source_position(body.module, each.instruction)]
    reads = [each for each in memory.of_kind(Kind.SHARED) if not each.writes] if placed else []
    for write in sorted(placed, key=lambda each: memory.evolution.degree(each.address, body.whole) == LINEAR):
        yield from notes_on(body, [write], ", which another iteration may use")
        others = [it for it in reads if it.address != write.address and not tags_disjoint(it.tag, write.tag)]
        related = [each for each in others if body.roots(each.address) & body.roots(write.address)]
        yield from notes_on(body, (related or others)[:1], ", which another iteration may write")


def notes_on_carried(body: Body, names: Iterable[str]) -> list[Note]:
    """Where the next value of each of these parameters is computed."""

    def choices(name: str) -> list[str]:
        source = body.function.defined_by(name, "phi", "select")
        return source.values[source.opcode == "select" :] if source else []

    nexts = dict(zip((each.value for each in body.state), body.nexts, strict=True))
    text, notes = f"each iteration needs the value of {WRITTEN} from the one before", []
    for name in names:
        steps = (
            body.definitions.get(each) for each in reachable([nexts[name]], choices) if not choices(each)
        )
        notes += [note for each in steps if each for note in notes_at(body.module, each, text)][:1]
    return notes
