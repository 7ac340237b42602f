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


def insert_offers(blocks: dict[str, list[str]], outline: Outline, own: str) -> tuple[str, list[str]]:
    """Returns the block at which the loop now starts, and the variables that its function needs."""
    header, (latch,) = outline.loop.header, outline.loop.latches
    before = outline.flow.dominator[header]
    phis = list(enumerate(outline.phis))
    frame, countdown = f"%{own}.frame", f"%{own}.countdown"
    values = [*((each.type, f"%{own}.offered{at}") for at, each in phis), *outline.inputs]
    blocks[before][-1] = renamed(blocks[before][-1], {header: f"{own}.gate"})
    blocks[latch][-1] = renamed(blocks[latch][-1], {header: f"{own}.latch"})
    blocks[header][: len(phis)] = [
        f"  {each.name} = phi {each.type} [ %{own}.start{at}, %{own}.run ], "
        f"[ {each.incoming[latch].value}, %{own}.latch ]"
        for at, each in phis
    ]
    blocks[f"{own}.gate"] = [
        f"  store i64 0, ptr {frame}",
        f"  %{own}.skips = load atomic i64, ptr @{own} unordered, align 8",
        f"  %{own}.is_skipped = icmp sgt i64 %{own}.skips, 0",
        f"  br i1 %{own}.is_skipped, label %{own}.skip, label %{own}.begin",
    ]
    blocks[f"{own}.skip"] = [
        f"  %{own}.fewer = sub i64 %{own}.skips, 1",
        f"  store atomic i64 %{own}.fewer, ptr @{own} unordered, align 8",
        f"  %{own}.patience = load atomic i64, ptr getelementptr (i64, ptr @{own}, i64 1) unordered, align 8",
        f"  br label %{own}.begin",
    ]
    blocks[f"{own}.begin"] = [
        f"  %{own}.first = phi i64 [ 0, %{own}.gate ], [ %{own}.patience, %{own}.skip ]",
        f"  br label %{own}.again",
    ]
    blocks[f"{own}.again"] = [
        *(
            f"  %{own}.offered{at} = phi {each.type} [ {each.incoming[before].value}, %{own}.begin ], "
            f"[ {each.incoming[latch].value}, %{own}.latch ]"
            for at, each in phis
        ),
        f"  %{own}.waits = phi i64 [ %{own}.first, %{own}.begin ], [ 0, %{own}.latch ]",
        f"  %{own}.is_due = icmp eq i64 %{own}.waits, 0",
        f"  br i1 %{own}.is_due, label %{own}.offer, label %{own}.run, {UNLIKELY}",
    ]
    blocks[f"{own}.offer"] = [
        *(
            line
            for at, (type, value) in enumerate(values)
            for line in (
                f"  %{own}.slot{at} = getelementptr i64, ptr {frame}, i64 {abi.FRAME_HEADER_SLOTS + at}",
                f"  store {type} {value}, ptr %{own}.slot{at}",
            )
        ),
        f"  %{own}.answer = call i64 @pglc_advance(ptr @{own}, ptr {frame})",
        *(f"  %{own}.advanced{at} = load {each.type}, ptr %{own}.slot{at}" for at, each in phis),
        f"  br label %{own}.run",
    ]
    blocks[f"{own}.run"] = [
        *(
            f"  %{own}.start{at} = phi {each.type} [ %{own}.offered{at}, %{own}.again ], "
            f"[ %{own}.advanced{at}, %{own}.offer ]"
            for at, each in phis
        ),
        f"  %{own}.count = phi i64 [ %{own}.waits, %{own}.again ], [ %{own}.answer, %{own}.offer ]",
        f"  store i64 %{own}.count, ptr {countdown}",
        f"  br label %{header}",
    ]
    blocks[f"{own}.latch"] = [
        f"  %{own}.counted = load i64, ptr {countdown}",
        f"  %{own}.left = sub i64 %{own}.counted, 1",
        f"  store i64 %{own}.left, ptr {countdown}",
        f"  %{own}.has_run_out = icmp eq i64 %{own}.left, 0",
        f"  br i1 %{own}.has_run_out, label %{own}.again, label %{header}, {UNLIKELY}",
    ]
    slots = abi.FRAME_HEADER_SLOTS + len(values)
    return f"{own}.gate", [f"  {frame} = alloca [{slots} x i64], align 8", f"  {countdown} = alloca i64"]
