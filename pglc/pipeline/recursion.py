"""Offers the targets each function that calls itself more than once, to run those calls as tasks."""

from pglc.backends.target import Redirection
from pglc.frontend.loops import Program
from pglc.frontend.recursions import Recursion, recursions
from pglc.ir.decisions import Outcome
from pglc.ir.llvm.cfg import Flow
from pglc.ir.llvm.metadata import source_position
from pglc.ir.llvm.pragmas import ORDERS
from pglc.ir.remarks import Refusal
from pglc.pipeline.observer import DIVIDE
from pglc.pipeline.placement import Placement


def divide(program: Program, placement: Placement) -> list[Redirection]:
    found = []
    for recursion in (each for each in recursions(program) if not _is_left_alone(program, placement, each)):
        for target in placement.targets:
            try:
                with placement.contained():
                    placement.check_flags(program.module, recursion.summary.has_floats)
                    plan = target.divide(recursion, next(placement.symbols))
            except Refusal as refusal:
                placement.observer.after_text(
                    DIVIDE, f"; {recursion.function.name} is refused: {refusal.reason}\n"
                )
                continue
            if plan:
                found.append(plan)
                placement.observer.after_text(DIVIDE, plan.listing())
                for _, call in recursion.entries:
                    if place := source_position(program.module, call):
                        outcome = placement.outcomes.setdefault(call, Outcome(place))
                        outcome.verdicts[target.device] = plan.applied
                break
    return found


def _is_left_alone(program: Program, placement: Placement, recursion: Recursion) -> bool:
    functions = {recursion.function, *recursion.summary.inlined}
    has_pragma = any(program.marked(Flow(each), kind) for each in functions for kind in ORDERS)
    return has_pragma or recursion.function.name in program.barred
