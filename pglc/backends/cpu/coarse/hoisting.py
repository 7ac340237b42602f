"""Orders a block so that its checks come first. LLVM packs arithmetic into vectors only within one block."""

from collections.abc import Container, Iterator, Sequence

from pglc.frontend.outline import Use
from pglc.ir.expr import DIVISIONS, tags_disjoint
from pglc.ir.llvm.instruction import Instruction
from pglc.passes.coarse.memory import Access, Kind, Memory, accesses_of


def early(
    memory: Memory, block: Sequence[Instruction], checked: Container[object]
) -> Iterator[tuple[Instruction, bool]]:
    """What may go to the top, in order: an instruction's checks, and the instruction too if it has a True."""
    body, written = memory.body, list[Access]()
    pinned: set[str | None] = set()
    movable: dict[str, Instruction] = {}

    def needed(values: Sequence[str]) -> Iterator[tuple[Instruction, bool]]:
        for value in values:
            if source := movable.pop(value, None):
                yield from needed(source.values)
                yield source, True

    for each in (each for each in block if each.opcode != "phi"):
        accesses = accesses_of(body, each)
        if body.use(each) not in (None, Use.ARITHMETIC, Use.COPY):
            return
        addresses = [value for access in accesses for value in (access.address, access.bytes)]
        is_free = pinned.isdisjoint(addresses) and all(
            memory.kinds[it] is not Kind.PRIVATE for it in accesses
        )
        if each in checked and is_free:
            yield from needed(addresses)
            yield each, False
        if each.opcode == "load":
            is_free &= all(tags_disjoint(accesses[0].tag, store.tag) for store in written)
        else:
            is_free = body.is_pure(each) and each.opcode not in DIVISIONS and pinned.isdisjoint(each.values)
        if is_free and each.name:
            movable[each.name] = each
        else:
            pinned.add(each.name)
        written += (access for access in accesses if access.writes)
