"""Which of a loop's plans deserve a closer look than the analytical model's."""

from collections.abc import Sequence

from pglc.backends.cpu.planning.plan import Plan

_MOST_SLOWDOWN = 3.0  # by the model


def promising(plans: Sequence[Plan]) -> list[int]:
    """The model's runners-up. Every fourth is the best of another family, in case the model is far out.

    A plan that would make less use of threads is left out.
    """
    best = plans[0]
    distinct: dict[object, int] = {}
    for at, plan in enumerate(plans):
        threads_as_well = plan.cycles / plan.serial_cycles <= 1.2 * best.cycles / best.serial_cycles
        if threads_as_well and plan.cycles <= _MOST_SLOWDOWN * best.cycles:
            distinct.setdefault(_essence(plan), at)
    waiting, chosen = list(distinct.values())[1:], [0]
    while waiting:
        seen = {family(plans[at]) for at in chosen} if len(chosen) % 4 == 0 else set()
        chosen.append(next((at for at in waiting if family(plans[at]) not in seen), waiting[0]))
        waiting.remove(chosen[-1])
    return chosen[1:]


def family(plan: Plan) -> object:
    """Plans of one family differ only in their lanes and rows."""
    if plan.nest is None:
        return plan.decisions
    kernel = plan.nest.kernel
    is_panel = kernel.width == kernel.lanes
    return kernel.outer, kernel.inner, kernel.column, kernel.depth, bool(kernel.packed), is_panel


def _essence(plan: Plan) -> object:
    """The same for plans that run alike, as with and without a tile that is deeper than its loop."""
    if plan.nest is None:
        return plan.decisions
    kernel = plan.nest.kernel
    order = (*kernel.outer, *kernel.inner, *filter(None, [kernel.column]))
    return order, kernel.lanes, kernel.rows, kernel.width, bool(kernel.packed), plan.serial_cycles
