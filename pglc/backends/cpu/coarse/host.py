"""Edits a loop of the host so that it offers the rest of its iterations to the runtime, from time to time.

    for (countdown = skips ? patience : 0;; state = next(state), countdown--) {
        if (!countdown) countdown = pglc_advance(&loop, &state);
        the iteration, as it was
    }

The loop still ends by its own exits, so whatever is used after it needs no care.
"""

from pglc.backends.cpu.coarse import abi
from pglc.backends.cpu.coarse.writer import UNLIKELY
from pglc.frontend.outline import Outline
from pglc.ir.llvm.editing import renamed
from pglc.ir.llvm.instruction import Operand
from pglc.ir.llvm.loans import Loan
from pglc.ir.llvm.writer import SHARED, Blocks, Writer, address_of, array_type, ptr


def insert_offers(blocks: Blocks, outline: Outline, own: str) -> tuple[str, list[str]]:
    """Returns the block at which the loop now starts, and the variables that its function needs."""
    header, (latch,) = outline.loop.header, outline.loop.latches
    before = outline.flow.dominator[header]
    gate, skip, begin, again, offer, run, counting = (
        f"{own}.{each}" for each in ("gate", "skip", "begin", "again", "offer", "run", "latch")
    )
    blocks[before][-1] = renamed(blocks[before][-1], {header: gate})
    blocks[latch][-1] = renamed(blocks[latch][-1], {header: counting})
    writer, phis, loop = Writer(own, blocks), outline.phis, f"@{own}"
    variables = writer.aside()
    frame = writer.alloca(array_type(abi.FRAME_HEADER_SLOTS + len(phis) + len(outline.inputs)), 8)
    countdown = writer.alloca("i64")

    writer.start(gate)
    writer.store("i64", 0, frame)
    skips = writer.load("i64", loop, how=SHARED)
    writer.branch(writer.compare("sgt", skips, 0), skip, begin)
    writer.start(skip)
    writer.store("i64", writer.binary("sub", skips, 1), loop, how=SHARED)
    patience = writer.load("i64", address_of(own, 1).value, how=SHARED)
    writer.enter(begin)
    first = writer.phi("i64", (0, gate), (patience, skip))

    writer.enter(again)
    offered = [
        writer.phi(each.type, (each.incoming[before].value, begin), (each.incoming[latch].value, counting))
        for each in phis
    ]
    waits = writer.phi("i64", (first, begin), (0, counting))
    writer.branch(writer.compare("eq", waits, 0), offer, run, UNLIKELY)
    writer.start(offer)
    slots, loan = [], Loan(writer, not _may_leak_pointers(outline))
    state = [(each.type, value) for each, value in zip(phis, offered, strict=True)]
    for at, (type, value) in enumerate([*state, *outline.inputs], abi.FRAME_HEADER_SLOTS):
        slots.append(writer.at(frame, at, "i64"))
        writer.store(*loan.of(Operand(type, value)), slots[-1])
    answer = writer.call("i64", "@pglc_advance", ptr(loop), ptr(frame))
    loan.end()
    advanced = [writer.load(each.type, slots[at]) for at, each in enumerate(phis)]

    writer.enter(run)
    starts = [
        writer.phi(each.type, (offered[at], again), (advanced[at], offer)) for at, each in enumerate(phis)
    ]
    writer.store("i64", writer.phi("i64", (waits, again), (answer, offer)), countdown)
    writer.go(header)
    writer.start(counting)
    left = writer.binary("sub", writer.load("i64", countdown), 1)
    writer.store("i64", left, countdown)
    writer.branch(writer.compare("eq", left, 0), again, header, UNLIKELY)

    head = writer.aside()
    for each, start in zip(phis, starts, strict=True):
        writer.phi(each.type, (start, run), (each.incoming[latch].value, counting), name=each.name)
    blocks[header][: len(phis)] = head
    return gate, variables


def _may_leak_pointers(outline: Outline) -> bool:
    called = (each for function in outline.inlined for each in function.instructions)
    return any(each.type == "ptr" for each in outline.phis) or any(
        each.opcode == "ptrtoint" or (each.opcode == "store" and "ptr" in each.type)
        for each in (*outline.flow.instructions_of(outline.loop), *called)
    )
