"""Accesses whose whole range in an inner loop is known before that loop starts."""

from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.passes.coarse.evolution import LINEAR, is_sum
from pglc.passes.coarse.memory import Access, Memory
from pglc.passes.coarse.slicing import DIVISIONS


def step_in_loop(memory: Memory, access: Access) -> int | None:
    """The bytes from one trip's address to the next's, if the first address and the trips are known."""
    body, evolution = memory.body, memory.evolution
    loop = body.loops_around(access.label)[-1]
    count = evolution.count(loop) if loop is not body.whole else None
    if not count or evolution.degree(access.address, loop) > LINEAR:
        return None
    may_overshoot = abs(count.step) > 1 or count.predicate[-2:] in ("le", "ge")
    if may_overshoot and count.counter.type not in ("i64", "ptr"):
        return None
    is_sure = body.flow.dominates(access.label, loop.latches[0])
    values = ((access.address, is_sure), (count.counter.value, True), (count.bound, True))
    return (
        evolution.step(access.address, loop)
        if all(_is_plain(memory, loop, *each) for each in values)
        else None
    )


def is_dense(memory: Memory, access: Access, bytes: int) -> bool:
    """Whether the loop around it is sure to touch every byte of its range, at so many bytes a trip."""
    body, step = memory.body, step_in_loop(memory, access)
    is_sure = body.flow.dominates(access.label, body.loops_around(access.label)[-1].latches[0])
    return is_sure and step is not None and bytes > 0 and abs(step) <= bytes


def _is_plain(memory: Memory, loop: Loop, value: str, trusts_flags: bool, is_narrow: bool = False) -> bool:
    """Whether it can be computed before the loop, and nothing in it wraps around before it is widened."""
    source = memory.body.definitions.get(value)
    if not source or source.block.label not in loop.blocks:
        return True
    if source.opcode == "phi":
        following = memory.body.definitions.get(memory.evolution.carried(loop).get(value, ""))
        return following is not None and (
            not is_narrow or (value in following.values and "nsw" in following.flags)
        )
    if not memory.body.is_pure(source) or source.opcode in DIVISIONS:
        return False
    if value in memory.evolution.varying(loop):
        if source.opcode in ("sext", "zext"):
            if not (trusts_flags and (source.opcode == "sext" or "nneg" in source.flags)):
                return False
            is_narrow = True
        elif is_narrow and not _keeps_its_sign(source):
            return False
        is_narrow &= source.opcode != "trunc"
    return all(_is_plain(memory, loop, each, trusts_flags, is_narrow) for each in source.values)


def _keeps_its_sign(instruction: Instruction) -> bool:
    return "nsw" in instruction.flags or (instruction.opcode == "or" and is_sum(instruction))
