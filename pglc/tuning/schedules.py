"""Names for plans, which stay the same from one planning to the next."""

from dataclasses import dataclass

from pglc.backends.cpu.planning.plan import Microkernel, Plan
from pglc.ir.decisions import worded


@dataclass(frozen=True)
class Schedule:
    """One way to run a loop nest.

    `order` names the loops that may be moved, outermost first. `lanes` iterations of the last one run in
    SIMD lanes, within tiles of `width`; a width of 1 means that no loop is cut into strips. `rows` iterations
    of the loop around the strips share registers. `depth` is the tile of the first sequential loop, or 0 for
    none. With `packed`, reused operands are first copied to a contiguous buffer.
    """

    order: str
    lanes: int
    rows: int
    width: int
    depth: int
    packed: bool


def schedule_of(kernel: Microkernel) -> Schedule:
    loops = (*kernel.outer, *kernel.inner, *filter(None, [kernel.column]))
    names: dict[object, str] = {}
    for loop in sorted(loops, key=lambda loop: loop.serial):
        names[loop] = loop.name
        while list(names.values()).count(names[loop]) > 1:  # an inlined function may reuse a name
            names[loop] += "'"
    order = ",".join(names[loop] for loop in loops)
    return Schedule(order, kernel.lanes, kernel.rows, kernel.width, kernel.depth or 0, bool(kernel.packed))


def label(plan: Plan) -> str:
    if plan.nest is None:
        return worded(plan.decisions)
    return " ".join(f"{name}={value}" for name, value in vars(schedule_of(plan.nest.kernel)).items())
