"""The modules whose fate is known without the pipeline, and so without its imports."""

from collections.abc import Sequence
from functools import lru_cache

from pglc.ir.llvm.scans import has_loops
from pglc.ir.remarks import Obstacle, Remark
from pglc.passes.program.screen import screen_of
from pglc.pipeline.options import Options
from pglc.toolchain.eligibility import module_exclusion

_REASON = "no loop of this file does enough arithmetic to be worth analysing"
_HINT = "if this loop is hot, compile with --profile"


def settled_remarks(name: str, llvm: str, options: Options) -> tuple[Remark, ...] | None:
    """None if the module may get regions."""
    if excluded := module_exclusion(name, llvm):
        return (excluded,)
    if not has_loops(llvm):
        return ()
    return None if options.wants_every_loop or options.imports else _screened(llvm)


@lru_cache(1)
def _screened(llvm: str) -> tuple[Remark, ...] | None:
    screen = screen_of(llvm)
    if screen.passes:
        return None
    return tuple(Remark(each, (), _REASON, Obstacle.UNPROFITABLE, _HINT) for each in screen.loops)


def are_vague(remarks: Sequence[Remark]) -> bool:
    return any(each.reason is _REASON for each in remarks)


def with_reasons(settled: Sequence[Remark], analysed: Sequence[Remark]) -> tuple[Remark, ...]:
    """Each loop keeps its place and its fate, and takes any obstacle that the pipeline has found."""
    refused = {each.location: each for each in analysed if not each.devices}
    return tuple(refused.get(each.location, each) for each in settled)
