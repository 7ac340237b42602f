"""Lets the CPU and the GPU each take a part of one parallel loop.

Two more parameters say where a part starts and ends, in SHARES of the outermost loop's iterations.
"""

from dataclasses import replace

from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.cpu.sizes import guess_for
from pglc.costmodels.gpu.devices import PRESETS
from pglc.costmodels.gpu.kernel import evaluated, rates_of
from pglc.ir.dataflow import carried
from pglc.ir.expr import var
from pglc.ir.gpu import SHARES, Offload
from pglc.ir.places import Place
from pglc.ir.poly import floordiv, largest, poly, smallest
from pglc.ir.region import Provenance, Region, Schedule
from pglc.ir.stmt import Assign, Call, For, walk
from pglc.ir.types import I64
from pglc.passes.legality.dependences import Dependences
from pglc.passes.legality.facts import Facts

# Sharing costs a second set of CPU versions, so it must pay at least where a large CPU meets a small GPU.
_SMALL_GPU = rates_of(PRESETS["t4"])
_LARGE_CPU_CYCLES_PER_S = 16 * CPU_HZ
_LEAST_SHARE = 0.1


def is_worth_sharing(region: Region, offload: Offload, cpu: Schedule) -> bool:
    guess = guess_for(region)
    whole = evaluated(offload.seconds, guess, _SMALL_GPU)
    kernel = evaluated(offload.seconds, guess, replace(_SMALL_GPU, link_bytes_per_s=float("inf")))
    on_cpu = evaluated(cpu.cycles, guess, _SMALL_GPU) / cpu.serial_speedup / _LARGE_CPU_CYCLES_PER_S
    return kernel > whole / 2 and kernel > _LEAST_SHARE * on_cpu


def with_shares(region: Region, facts: Facts) -> Region | None:
    """None unless any two parts of the loop may run at once, and leave nothing behind but their stores."""
    loop = region.body[0]
    if len(region.body) > 1 or not isinstance(loop, For) or region.results or region.reassociates:
        return None
    if (
        carried(loop)
        or any(each.traps for each in loop.values)
        or any(isinstance(e, Call) for e in walk([loop]))
    ):
        return None
    dependences = Dependences(facts, loop, Place())
    if loop.index in dependences.crossed(dependences.accesses):
        return None
    shares, (begin, end) = (var("first", I64), var("last", I64)), (var("begin", I64), var("end", I64))
    count = largest(poly(loop.upper) - loop.lower, 0)
    ends = (
        Assign(name, (floordiv(poly(count) * share, SHARES) + loop.lower).expr())
        for name, share in zip((begin, end), shares, strict=True)
    )
    guess = guess_for(region)
    return replace(
        region,
        parameters=(*region.parameters, *shares),
        prologue=(*region.prologue, *ends),
        body=(replace(loop, lower=largest(loop.lower, begin), upper=smallest(loop.upper, end)),),
        provenance={**region.provenance, end: Provenance(likely=guess.value(loop.upper))},
    )
