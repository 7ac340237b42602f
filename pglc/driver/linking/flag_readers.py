"""Marks a program that reads the floating-point flags without a call, which the runtime could not see."""

from collections.abc import Iterable

from pglc.frontend.float_flags import flag_reader
from pglc.ir.llvm.module import Module
from pglc.ir.remarks import Obstacle, Remark
from pglc.report.remarks import whole_file
from pglc.toolchain.clang import Job
from pglc.toolchain.inputs import Member
from pglc.toolchain.llvm_passes import run_passes
from pglc.toolchain.records import Record

_MARK = "pglc_reads_flags"  # which brings in runtime/flag_mark.c
_REASON = "this file reads the floating-point status, so the program's floating-point loops run as written"
_HINT = "if it only changes modes, compile it with pglc at -O1 or higher"


def marked(link: Job, suspects: Iterable[Member]) -> tuple[Job, list[Remark]]:
    """Most of them only change and restore modes. That shows in a module, but not in machine code."""
    for each in suspects:
        record = Record.of(each.image)
        llvm = record.llvm if record and record.is_intact else None
        if llvm is None or flag_reader(Module(run_passes("sroa instruction_namer", llvm))):
            remark = whole_file(each.name, Obstacle.DISABLED, _REASON, None if llvm else _HINT)
            return Job((*link.words, f"--undefined={_MARK}")), [remark]
    return link, []
