"""What one function costs on a GPU: the formula that a compiled program evaluates, at an A100's rates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pglc.backends.costing import check_names, sized
from pglc.backends.gpu.planning.phases import offloaded
from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.cpu.sizes import Guess
from pglc.costmodels.estimate import Estimate, KernelCost
from pglc.costmodels.gpu.devices import PRESETS
from pglc.costmodels.gpu.kernel import evaluated, rates_of
from pglc.frontend.kernel_source import Settings
from pglc.frontend.loops import SourceLoop
from pglc.ir.decisions import worded
from pglc.ir.remarks import Refusal

DEVICE = PRESETS["a100"]


def gpu_cost(loops: Sequence[SourceLoop], values: Mapping[str, int]) -> KernelCost:
    """With the copies, and without the driver's start. A loop that no GPU takes whole runs as it is."""
    settings, rates = Settings(loops[0], values), rates_of(DEVICE)
    seconds, notes = dict.fromkeys(("kernels", "copies", "host"), 0.0), []
    for loop in loops:
        with sized(loop, settings) as (region, facts, site, sizes, trace):
            try:
                offload = offloaded(region, facts, loop.machine, site.function)
            except Refusal as refusal:
                seconds["host"] += trace.cpu_cycles / CPU_HZ
                notes.append(f"line {loop.location.line}: stays on the CPU, since {refusal.reason}")
                continue
        guess = Guess(None, sizes)
        kernels = evaluated(offload.seconds, guess, replace(rates, link_bytes_per_s=float("inf")))
        seconds["kernels"] += kernels
        seconds["copies"] += evaluated(offload.seconds, guess, rates) - kernels
        notes.append(f"line {loop.location.line}: {worded(offload.decisions)}")
    check_names(settings)
    cycles = {name: value * DEVICE.clock_mhz * 1e6 for name, value in seconds.items()}
    return KernelCost(Estimate.sum_of(cycles, "cycles", notes), sum(seconds.values()))
