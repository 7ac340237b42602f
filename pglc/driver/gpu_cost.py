"""`pglc cost kernel --device gpu`: the formula that a compiled program evaluates, at an A100's rates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pglc.backends.gpu.planning.phases import offloaded
from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.cpu.sizes import Guess
from pglc.costmodels.estimate import Estimate
from pglc.costmodels.gpu.devices import PRESETS
from pglc.costmodels.gpu.kernel import evaluated, rates_of
from pglc.driver.kernel_cost import KernelCost, check_names, costing, traced
from pglc.frontend.kernel_source import Settings
from pglc.frontend.loops import SourceLoop
from pglc.ir.decisions import worded
from pglc.ir.region import Provenance
from pglc.ir.remarks import Refusal
from pglc.passes.legality.facts import MOST_OPERATIONS, isl_budget
from pglc.passes.normalise.phases import normalised

DEVICE = PRESETS["a100"]


def gpu_cost(loops: Sequence[SourceLoop], values: Mapping[str, int]) -> KernelCost:
    """With the copies, and without the driver's start. A loop that no GPU takes whole runs as it is."""
    settings, rates = Settings(loops[0], values), rates_of(DEVICE)
    seconds, notes = dict.fromkeys(("kernels", "copies", "host"), 0.0), []
    for loop in loops:
        with costing(loop), isl_budget(MOST_OPERATIONS) as context:
            raised, site = loop.raised()
            region, facts = normalised(raised, loop.machine, context)
            trace = traced(loop, region, site, settings)
            sizes = trace.integers
            trace.run(region.body)
            likely = {
                name: replace(region.provenance.get(name, Provenance()), likely=size)
                for name, size in sizes.items()
            }
            region = replace(region, provenance={**region.provenance, **likely})
            try:
                offload = offloaded(region, facts, loop.machine, loop.module, site.function)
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
