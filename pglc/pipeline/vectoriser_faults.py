"""Keeps LLVM's vectoriser from the loops of a host module that it would miscompile.

for (j...) if (c[j]) out[j] = in[i % h * w + j];

LLVM 22 divides only if a vector's first lane is on, and uses the result for the address of all the lanes.
The plain build may escape that by chance, since its loops reach the vectoriser in another form.
"""

from collections.abc import Iterator

from pglc.ir.expr import DIVISIONS
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.module import Module


def misvectorised_loops(module: Module) -> Iterator[str]:
    """Their metadata nodes."""
    for function in module.functions.values():
        if not function.marked_loops or not any(each in function.text for each in DIVISIONS):
            continue
        flow = Flow(function)
        for each in flow.instructions_of():
            loop = flow.innermost.get(each.block.label)
            if loop and each.opcode in DIVISIONS and _is_at_risk(flow, loop, each):
                ends = (function.blocks[latch].instructions[-1] for latch in loop.latches)
                yield from filter(None, (end.metadata("llvm.loop") for end in ends))


def _is_at_risk(flow: Flow, loop: Loop, division: Instruction) -> bool:
    is_conditional = not all(flow.dominates(division.block.label, each) for each in loop.latches)
    if division.values[1][0] != "%" or not is_conditional:
        return False
    is_invariant = not any(each.opcode == "phi" for each in flow.sources(loop, division))
    return is_invariant and any(each.opcode == "getelementptr" for each in flow.users(loop, division))
