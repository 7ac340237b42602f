"""Cutting a run of machine code into basic blocks."""

from collections.abc import Iterator
from typing import NamedTuple

import iced_x86 as iced
from iced_x86 import FlowControl

_JUMPS = (FlowControl.CONDITIONAL_BRANCH, FlowControl.UNCONDITIONAL_BRANCH)


class Located(NamedTuple):
    """A block from a user's input, or the `error` that stands in its place.

    A loop, or code that names a symbol, is from a real program, and so its pointers are taken to be `apart`.
    """

    place: str
    code: bytes
    error: str | None = None
    apart: bool = False


class Span(NamedTuple):
    """A basic block less its closing branch. `loops` says that the branch goes back to `start`."""

    start: int
    code: bytes
    instructions: list[iced.Instruction]
    loops: bool


def first_branch(code: bytes) -> iced.Instruction | None:
    """The first instruction that a basic block cannot hold, which may be an invalid one."""
    return next((found for found in iced.Decoder(64, code) if found.flow_control != FlowControl.NEXT), None)


def whole_loop(code: bytes) -> bytes | None:
    """The body, if `code` is one single-block loop with nothing before it but alignment."""
    spans, branch = list(split_blocks(code)), first_branch(code)
    if not spans or not spans[-1].loops or branch is None or branch.next_ip != len(code):
        return None
    aligns = all(found.mnemonic == iced.Mnemonic.NOP for span in spans[:-1] for found in span.instructions)
    return spans[-1].code if aligns else None


def split_blocks(code: bytes) -> Iterator[Span]:
    """Blocks end at branches, branch targets and bytes that do not decode."""
    decoded = list(iced.Decoder(64, code))
    enders = {found.ip: found for found in decoded if found.flow_control != FlowControl.NEXT}
    targets = {found.near_branch_target for found in enders.values() if found.flow_control in _JUMPS}
    run: list[iced.Instruction] = []
    for found in [*decoded, None]:
        at = len(code) if found is None else found.ip
        ender = enders.get(at)
        if run and (found is None or ender is not None or at in targets):
            start = run[0].ip
            loops = ender is not None and ender.flow_control in _JUMPS and ender.near_branch_target == start
            yield Span(start, code[start:at], run, loops and at not in targets)
            run = []
        if found is not None and ender is None:
            run.append(found)
