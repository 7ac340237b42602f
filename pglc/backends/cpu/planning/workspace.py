"""Gives a version its memory. Little of it is on the stack, of which the caller may have little to spare."""

from itertools import accumulate

from pglc.ir.build import both, op
from pglc.ir.expr import Expr, const, var
from pglc.ir.region import Require
from pglc.ir.stmt import Assign, Block, Local, Scratch, Stmt, transform, walk
from pglc.ir.types import I64, PTR
from pglc.passes.legality.facts import wide
from pglc.passes.transform.threads import THREADS, WORKER, apart_from_next

_MOST_WORKSPACE_BYTES = 1 << 30
_MOST_STACK_BYTES = 2048  # for all of a version's arrays


def with_workspace(guard: Block, body: Block) -> tuple[Block, Block]:
    """Lay scratch memory out in one allocation, which the guard makes: shared parts, then each thread's."""
    guard, body = _off_the_stack(guard, body)
    workspace, pitch = var("workspace", PTR), var("pitch", I64)
    ends = {True: wide(0), False: wide(0)}
    starts: dict[Stmt, Expr] = {}
    sizes = []
    for stmt in walk(guard + body):
        if isinstance(stmt, Scratch) and stmt not in starts:
            starts[stmt] = op("trunc", ends[stmt.shared], type=I64)
            ends[stmt.shared] = op(
                "add", ends[stmt.shared], op("and", op("add", stmt.bytes, wide(127)), wide(-64))
            )
            sizes.append(stmt.bytes)
    if not starts:
        return guard, body
    own = var("own", I64)
    ends = {shared: end if end is wide(0) else apart_from_next(end) for shared, end in ends.items()}

    def place(stmt: Stmt) -> Block:
        if not isinstance(stmt, Scratch):
            return (stmt,)
        offset = (
            starts[stmt] if stmt.shared else op("add", op("add", own, op("mul", WORKER, pitch)), starts[stmt])
        )
        return (Assign(stmt.target, op("ptradd", workspace, offset)),)

    total = op("add", ends[True], op("mul", ends[False], wide(THREADS)))
    allocation = (
        Require(
            both(*(op("ule", each, wide(_MOST_WORKSPACE_BYTES)) for each in sizes)),
            "its buffers are of a modest size",
        ),
        Assign(own, op("trunc", ends[True], type=I64)),
        Assign(pitch, op("trunc", ends[False], type=I64)),
        Assign(workspace, op("workspace", op("trunc", total, type=I64), type=PTR)),
        Require(op("ne", workspace, const(0, PTR)), "there is memory for its buffers"),
    )
    return (*allocation, *transform(guard, place)), transform(body, place)


def _off_the_stack(*blocks: Block) -> list[Block]:
    """The smallest arrays stay, since LLVM may keep those in registers."""
    arrays = [stmt for block in blocks for stmt in walk(block) if isinstance(stmt, Local)]
    arrays.sort(key=lambda each: each.bytes)
    totals = accumulate(each.bytes for each in arrays)
    moved: dict[Stmt, Stmt] = {
        each: Scratch(each.target, wide(each.bytes))
        for each, total in zip(arrays, totals, strict=True)
        if total > _MOST_STACK_BYTES
    }
    return [transform(block, lambda stmt: (moved.get(stmt, stmt),)) if moved else block for block in blocks]
