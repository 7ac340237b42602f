"""Offers the targets the loops that none of them has taken as a nest, whole and with all that they call.

It works from the outermost loops inwards, since the coarsest loop that is parallel gains most.
"""

from collections.abc import Iterator

from pglc.backends.target import Coarse
from pglc.frontend.loops import Program, SourceLoop
from pglc.frontend.outline import Outline, Outliner, Summary
from pglc.ir.decisions import PartOf
from pglc.ir.llvm.cfg import Flow
from pglc.ir.llvm.pragmas import ORDERS
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.removable import UNREAD, shortcuts
from pglc.pipeline.observer import COARSEN
from pglc.pipeline.placement import Placement
from pglc.support.reachability import reachable

_WORTH_KEEPING = 2.0  # a nest inside that is this much faster on one thread gains more than threads could
_WORTH_INSPECTING = 1.2
_MANY_NESTS = 6  # in one iteration, which is then a solver's step: slow to compile, and seldom independent


def coarsen(program: Program, placement: Placement) -> list[Coarse]:
    outliner, found = Outliner(program.module), []
    loops = list(program.loops())
    while offered := list(_promising(loops, outliner, placement)):
        loops = []
        for target in placement.targets:
            try:
                with placement.contained():
                    plans = list(target.coarsen(offered))
            except Refusal:
                continue
            for (loop, _, _), plan in zip(offered, plans, strict=bool(plans)):
                if isinstance(plan, Refusal):
                    placement.observer.after_text(
                        COARSEN, f"; line {loop.location.line} is refused: {plan.reason}\n"
                    )
                    placement.outcome_of(loop).coarse_refusal = plan
                    loops += loop.children
                    continue
                found.append(plan)
                _withdraw_inspected_nest(loop, placement)
                placement.observer.after_text(COARSEN, plan.listing())
                placement.outcome_of(loop).add_coarse(target.device, plan.applied)
                for inner in _inside(loop):
                    placement.outcome_of(inner).add_coarse(target.device, PartOf(loop.location))
    return found


def _withdraw_inspected_nest(loop: SourceLoop, placement: Placement) -> None:
    """A nest that gains only threads, and reads all its indices first, is slower than the coarse loop."""
    own = placement.candidates.get((loop.flow.function, loop.loop.header))
    if not (own and own.main and own.takes_nest and len(own.plans) == 1):
        return
    if own.main.compiled.schedule.serial_speedup < _WORTH_INSPECTING:
        placement.regions[:] = (each for each in placement.regions if each is not own)
        for each in (loop, *_inside(loop)):
            placement.outcome_of(each).verdicts.pop(next(iter(own.plans)).device, None)


def _inside(loop: SourceLoop) -> Iterator[SourceLoop]:
    return reachable(loop.children, lambda each: each.children)


def _promising(
    loops: list[SourceLoop], outliner: Outliner, placement: Placement
) -> Iterator[tuple[SourceLoop, Summary, str]]:
    for loop in loops:
        own = placement.candidates.get((loop.flow.function, loop.loop.header))
        # A nest's inspection may cost more than it saves, and then its original loop runs.
        if own and own.takes_nest and not any(each.has_loops for each in own.region.guard):
            continue
        if own and any(each.obstacle is Obstacle.INTERNAL for each in own.refusals.values()):
            continue  # something about it is not understood
        try:
            summary = outliner.check(loop.flow, loop.loop)
            placement.admit(loop, summary.has_floats)
            _check_functions(loop, summary)
            Outline(loop.module, loop.flow, loop.loop, "", ()).check()
        except Refusal as refusal:
            placement.observer.after_text(
                COARSEN, f"; line {loop.location.line} is passed over: {refusal.reason}\n"
            )
            if refusal.obstacle is not Obstacle.UNPROFITABLE:
                placement.outcome_of(loop).coarse_refusal = refusal
        else:
            if not _is_better_left(loop, summary, placement):
                yield loop, summary, next(placement.symbols)
                continue
        yield from () if own and own.takes_nest else _promising(loop.children, outliner, placement)


def _check_functions(loop: SourceLoop, summary: Summary) -> None:
    loop.check_allowed()
    flows = list(map(Flow, summary.inlined))
    for each in (loop, *(SourceLoop(loop.program, flow, inner) for flow in flows for inner in flow.loops)):
        each.check_calls_are_repeated()
    marked = (loop.program.marked(flow, kind) for flow in flows for kind in ORDERS)
    if any(map(list, marked)) or not loop.blocks.isdisjoint(loop.program.reordered_blocks(loop.flow)):
        raise Refusal(Obstacle.DISABLED, "#pragma pglc is set on a loop within it")
    if loop.flow.function.name in loop.program.barred:
        raise Refusal(Obstacle.OPERATION, "threads here would change how clang rounds constant arithmetic")
    functions = loop.module.functions
    called = list(functions.keys() & loop.flow.function.callees)
    for name in called if loop.flow.function.name in loop.module.in_recursion else ():
        called += (functions.keys() & functions[name].callees).difference(called)
    if loop.flow.function.name in called:
        raise Refusal(Obstacle.CALL, "it lies in a recursive function")


def _is_better_left(loop: SourceLoop, summary: Summary, placement: Placement) -> bool:
    """To the nests inside it, or to clang."""
    inner = [
        each
        for (function, header), each in placement.candidates.items()
        if function in summary.inlined or (function is loop.flow.function and header in loop.blocks)
    ]
    nests = [
        (each.source, each.main.compiled.schedule.serial_speedup)
        for each in inner
        if each.main and each.takes_nest and isinstance(each.source, SourceLoop)
        if each.source.depth > 1 and each.source.loop is not loop.loop
    ]

    def always_runs(nest: SourceLoop) -> bool:
        """As far as can be seen."""
        is_own = nest.flow.function is loop.flow.function
        return not is_own or loop.flow.dominates(nest.loop.header, loop.loop.latches[0])

    speedups = [speedup for nest, speedup in nests if always_runs(nest)]
    obstacle = placement.outcome_of(loop).obstacle
    return (
        (obstacle is not None and obstacle.reason == UNREAD)
        or len(speedups) >= _MANY_NESTS
        or max(speedups, default=0) >= _WORTH_KEEPING
        or any(any(shortcuts(each.region)) for each in inner)
    )
