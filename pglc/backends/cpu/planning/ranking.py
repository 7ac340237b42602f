"""Asks the learned ranker about a loop's plans, and says what it reads of them.

An input's name starts with its group. Stored labels and rankers hold these names, so one that changes its
meaning needs a new name.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil, log2, prod

from pglc.backends.cpu.planning.plan import Context, ModelledMicrokernel, Plan
from pglc.backends.cpu.planning.shortlist import promising
from pglc.costmodels.cpu.caches import LINE_BYTES, Stream
from pglc.costmodels.cpu.nest import NestModel
from pglc.costmodels.cpu.profile import Profile
from pglc.ir.decisions import Technique
from pglc.ir.expr import Var
from pglc.ir.places import accesses
from pglc.ir.stmt import For, Store, While, walk

MOST_RANKED = 12
_TECHNIQUES = (
    Technique.THREADS,
    Technique.SIMD_LANES,
    Technique.REGISTER_ROWS,
    Technique.INTERCHANGE,
    Technique.CACHE_TILES,
    Technique.PACKING,
    Technique.REDUCTION,
    Technique.PRIVATISATION,
    Technique.DISTRIBUTION,
    Technique.DECOUPLING,
    Technique.TABULATION,
    Technique.WAVEFRONT,
    Technique.SKEWED_TILES,
    Technique.ANTI_DIAGONALS,
)

Inputs = dict[str, float]


def ranked_best(loop: For, plans: Sequence[Plan], context: Context) -> Plan:
    """It keeps the first plan's cycles, so the ranker changes no choice about the loops around this one."""
    ranker, machine = context.ranker, context.model.machine
    if not (ranker and machine.is_x86 and machine.vector_bytes in ranker.vector_bytes):
        return plans[0]
    if len(rivals := [plans[at] for at in shortlist(plans)]) == 1 or _depends_on_data(loop):
        return plans[0]
    best = rivals[ranker.best(loop_inputs(loop, context), plan_inputs(rivals, loop, context))]
    return replace(best, cycles=plans[0].cycles, serial_cycles=plans[0].serial_cycles)


def _depends_on_data(loop: For) -> bool:
    """In its counts or its addresses. Such loops cannot be timed alone, so the ranker has seen none."""
    loops = (each for each in walk([loop]) if isinstance(each, For | While))
    return any(each.address.loads for each in accesses((loop,))) or any(
        isinstance(each, While) or any(bound.loads for bound in each.values) for each in loops
    )


def shortlist(plans: Sequence[Plan]) -> list[int]:
    return [0, *promising(plans)][:MOST_RANKED]


def loop_inputs(loop: For, context: Context) -> Inputs:
    """Of its execution graph, folded so that a node stands for every run of one operation."""
    model = context.model
    profile, plain = model.profile((loop,)), model.plain(context.levels, (loop,)) / context.runs
    runs = {
        work: count * prod(profile.levels[at].trips for at in work.loops)
        for work, count in profile.work.items()
    }
    total, mix, footprint = sum(runs.values()) or 1, defaultdict[str, float](float), float(LINE_BYTES)
    for work, count in runs.items():
        mix[f"graph.{work.cost.port}"] += count / total
        mix["graph.conditional"] += count / total * (work.chance < 1)
        if work.access:
            levels = [profile.levels[at] for at in work.loops]
            footprint += Stream(work.bytes, profile.strides[work.access], levels).footprints()[0][0]
    busiest = max(runs, key=runs.__getitem__, default=None)
    return {
        **mix,
        "graph.nodes": log2(1 + profile.work.total()),
        "graph.work": log2(total),
        "graph.depth": len(busiest.loops) if busiest else 0,
        "graph.inner_trips": log2(profile.levels[busiest.loops[-1]].trips)
        if busiest and busiest.loops
        else 0,
        "graph.footprint": log2(footprint),
        "graph.reuse": log2(total / footprint),
        "graph.element_bytes": model.machine.vector_bytes / model.natural_lanes((loop,)),
        "schedule.vector_bytes": model.machine.vector_bytes,
        "estimate.original": log2(max(plain, 1)),
        "estimate.per_operation": log2(max(plain, 1) / total),
    }


def plan_inputs(plans: Sequence[Plan], loop: For, context: Context) -> list[Inputs]:
    plain = context.model.plain(context.levels, (loop,))
    return [_inputs(each, plain, context.model) for each in plans]


def _inputs(plan: Plan, plain: float, model: NestModel) -> Inputs:
    serial = max(plan.serial_cycles, 1)
    kinds = {each.kind for each in plan.decisions}
    inputs = {
        "estimate.serial": log2(serial / max(plain, 1)),
        "estimate.threaded": log2(max(plan.cycles, 1) / max(plain, 1)),
        **{f"schedule.{each.name.lower()}": 1.0 for each in _TECHNIQUES if each in kinds},
    }
    if plan.nest:
        inputs |= {f"estimate.{part}": cycles / serial for part, cycles in plan.nest.breakdown.items()}
        inputs |= _kernel_inputs(plan.nest, model)
    return inputs


def _kernel_inputs(nest: ModelledMicrokernel, model: NestModel) -> Iterator[tuple[str, float]]:
    kernel, profile = nest.kernel, model.profile(nest.body)
    row = kernel.inner[-1] if kernel.inner else None
    registers = kernel.lanes / model.natural_lanes(nest.body)

    def trips(*indices: Var | None) -> float:
        return prod(model.guess.trips(model.guess.loops[each]) for each in indices if each)

    yield "schedule.microkernel", 1
    yield "schedule.registers", log2(registers)
    yield "schedule.rows", kernel.rows
    yield "schedule.pressure", ceil(registers) * kernel.rows / model.machine.vector_registers
    yield "schedule.width", log2(kernel.width)
    yield "schedule.depth", log2(kernel.depth or 1)
    yield "schedule.copies", len(kernel.packed)
    yield "schedule.outer_loops", len(kernel.outer)
    yield "schedule.inner_loops", len(kernel.inner)
    yield "schedule.strips", log2(trips(kernel.column) / kernel.lanes)
    yield "schedule.row_groups", log2(trips(row) / kernel.rows)
    yield "schedule.steps", log2(trips(*kernel.sequential))
    yield "schedule.code", log2(1 + profile.work.total() * ceil(registers) * kernel.rows)
    sequential = kernel.sequential[-1] if kernel.sequential else None
    for axis, index in (("column", kernel.column), ("row", row), ("step", sequential)):
        if index:
            yield from ((f"graph.{axis}_{name}", share) for name, share in _along(profile, index).items())


def _along(profile: Profile, index: Var) -> Inputs:
    """The shares of a body's operations that move with an index, and how its accesses do."""
    shares, total = defaultdict[str, float](float), profile.work.total()
    for work, count in profile.work.items():
        if work.access:
            stride = profile.strides[work.access].get(index, 0)
            is_far = stride is None or abs(stride) >= LINE_BYTES
            step = (
                "far"
                if is_far
                else "still"
                if not stride
                else "next"
                if abs(stride) <= work.bytes
                else "near"
            )
            shares[f"{step}_{'stores' if isinstance(work.access, Store) else 'loads'}"] += count / total
        elif index in work.indices:
            shares["arithmetic"] += count / total
    return shares
