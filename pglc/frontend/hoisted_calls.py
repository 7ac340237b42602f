"""Finds the calls that clang moves out of a loop, and that a region would make in every iteration.

for (k = 0; k < repeats; k++) total += distance(a, n);   ->   d = distance(a, n); for (...) total += d;
"""

from collections.abc import Iterator
from itertools import product

from pglc.frontend.effects import Effects, Summary
from pglc.frontend.library import comparison_of
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.module import Function, Module

_LARGEST_INLINED = 60  # instructions, which is near the threshold of clang's inliner


def hoisted_calls(effects: Effects, flow: Flow, loop: Loop) -> Iterator[Instruction]:
    """Those in the loop, or in one inside it. Each only reads, and is long enough to matter."""
    module = effects.module
    for call in flow.instructions_of(loop):
        if not call.name or call.callee not in module.functions:
            continue
        own = flow.innermost[call.block.label]
        if not all(flow.dominates(call.block.label, each) for each in own.latches):
            continue
        sources = flow.sources(own, call)
        is_repeated = not any(each.opcode in ("phi", "alloca") for each in sources)
        if not (is_repeated or _only_last_is_used(flow, own, call)):
            continue
        summary = effects.summary(call)
        is_movable = summary and _is_long_and_pure(summary) and _stays_a_call(module, summary)
        if is_movable and _read_no_change(effects, flow, own, sources if is_repeated else [call]):
            yield call


def _only_last_is_used(flow: Flow, loop: Loop, call: Instruction) -> bool:
    return all(each is call or each.opcode == "phi" for each in flow.users(loop, call))


def _is_long_and_pure(summary: Summary) -> bool:
    """As the plain build sees it, which knows nothing of another file's functions."""
    is_seen = not any(each.is_imported for each in summary.functions)
    is_long = summary.recurses or any(each.marked_loops for each in summary.functions)
    return is_seen and is_long and not summary.sets_errno and not any(it.written for it in summary.reaches)


def _stays_a_call(module: Module, summary: Summary) -> bool:
    def is_kept(function: Function) -> bool:
        attributes = module.attributes_of(function.signature)
        is_large = sum(1 for _ in function.instructions) > _LARGEST_INLINED
        return "noinline" in attributes or (
            is_large and not module.is_called_once(function) and "alwaysinline" not in attributes
        )

    return summary.recurses or any(map(is_kept, summary.functions))


def _read_no_change(effects: Effects, flow: Flow, loop: Loop, readers: list[Instruction]) -> bool:
    """Whether nothing in the loop may write what these read."""

    def is_understood(each: Instruction) -> bool:
        if each.callee in effects.module.functions or (each.opcode == "call" and comparison_of(each)):
            return effects.summary(each) is not None
        return effects.is_plain(flow.function, each)

    if not all(map(is_understood, readers)):
        return False
    reads = [reach for each in readers for reach in effects.of(flow.function, each)]
    inside = flow.instructions_of(loop) if reads else []
    if not all(map(is_understood, inside)):
        return False
    writes = {reach for each in inside for reach in effects.of(flow.function, each) if reach.written}
    return not any(effects.may_meet(a, b) for a, b in product(reads, writes))
