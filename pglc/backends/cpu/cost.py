"""What the loops of one function cost on the CPU."""

from collections.abc import Mapping, Sequence

from pglc.backends.costing import check_names, sized
from pglc.backends.cpu.planning.phases import scheduled
from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.estimate import Estimate, KernelCost
from pglc.frontend.kernel_source import Settings
from pglc.frontend.loops import SourceLoop
from pglc.ir.decisions import worded
from pglc.ir.remarks import Refusal


def cpu_cost(loops: Sequence[SourceLoop], values: Mapping[str, int]) -> KernelCost:
    """Each loop as it is scheduled for these sizes and the widest vectors, on one thread."""
    settings = Settings(loops[0], values)
    cycles, notes = dict[str, float](), []
    for loop in loops:
        with sized(loop, settings) as (region, facts, _, _, trace):
            try:
                schedule = scheduled(region, facts, loop.machine)
                speedup, note = schedule.serial_speedup, worded(schedule.decisions)
            except Refusal as refusal:
                speedup, note = 1.0, f"left as it was, since {refusal.reason}"
        line = f"line {loop.location.line}"
        cycles[line] = cycles.get(line, 0) + trace.cpu_cycles / speedup
        notes += [f"{line}: {note}", *trace.notes]
    check_names(settings)
    return KernelCost(Estimate.sum_of(cycles, "cycles", notes), sum(cycles.values()) / CPU_HZ)
