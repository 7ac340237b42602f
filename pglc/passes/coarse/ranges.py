"""Accesses whose whole range in an inner loop is known before that loop starts."""

from typing import NamedTuple

from pglc.ir.expr import DIVISIONS
from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.instruction import Instruction, integer_of
from pglc.passes.coarse.body import Body, Values
from pglc.passes.coarse.evolution import LINEAR, is_sum
from pglc.passes.coarse.memory import Access, Memory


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


def step_in_chunk(memory: Memory, access: Access) -> int | None:
    """The bytes from one iteration's address to the next's, if it is in no inner loop."""
    body, evolution, whole = memory.body, memory.evolution, memory.body.whole
    is_once = body.loops_around(access.label) == [whole]
    is_linear = is_once and evolution.degree(access.address, whole) == LINEAR
    return (
        evolution.step(access.address, whole)
        if is_linear and _is_plain(memory, whole, access.address, True)
        else None
    )


class Indexed(NamedTuple):
    """The address `array + subscript * stride + offset`."""

    array: str
    subscript: str
    stride: int
    offset: int


class LoadedIndex(NamedTuple):
    """Likewise, where the subscript is what a `load` gives."""

    load: Instruction
    is_unsigned: bool
    stride: int
    offset: int


def loaded_index(body: Body, address: Indexed) -> LoadedIndex | None:
    _, value, stride, offset = address
    is_unsigned = False
    while source := body.definitions.get(value):
        value, amount = (source.values[0], integer_of(source.values[-1])) if source.values else ("", None)
        if source.opcode == "load":
            fits = source.type in ("i32", "i64") and 0 < stride < 1 << 20
            return LoadedIndex(source, is_unsigned, stride, offset) if fits else None
        if source.opcode == "zext" and body.function.defined_by(value, "load"):
            is_unsigned = True
        elif source.opcode in ("add", "mul", "shl") and "nsw" in source.flags and amount is not None:
            offset += stride * amount * (source.opcode == "add")
            stride *= {"add": 1, "mul": amount, "shl": 1 << amount % 64}[source.opcode]
        elif source.opcode != "sext":
            return None
    return None


def indexed(body: Values, address: str) -> Indexed | None:
    source = body.definitions.get(address)
    terms = list(body.layout.strides(source)) if source and source.opcode == "getelementptr" else []
    varying = [(index, stride) for index, stride in terms if integer_of(index.value) is None]
    if not source or len(varying) != 1 or varying[0][0].type != "i64" or varying[0][1] <= 0:
        return None
    offset = sum((integer_of(index.value) or 0) * stride for index, stride in terms)
    return Indexed(source.values[0], varying[0][0].value, varying[0][1], offset)


def is_dense(memory: Memory, access: Access, bytes: int) -> bool:
    """Whether the loop around it is sure to touch every byte of its range, at so many bytes a trip."""
    body, step = memory.body, step_in_loop(memory, access)
    is_sure = body.flow.dominates(access.label, body.loops_around(access.label)[-1].latches[0])
    return is_sure and step is not None and bytes > 0 and abs(step) <= bytes


def _is_plain(memory: Memory, loop: Loop, value: str, trusts_flags: bool, is_narrow: bool = False) -> bool:
    """Whether it can be computed before the loop, and nothing in it wraps around before it is widened."""
    if value in (carried := memory.evolution.carried(loop)):
        following = memory.body.definitions.get(carried[value])
        return following is not None and (
            not is_narrow or (value in following.values and "nsw" in following.flags)
        )
    source = memory.body.definitions.get(value)
    if not source or source.block.label not in loop.blocks:
        return True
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
