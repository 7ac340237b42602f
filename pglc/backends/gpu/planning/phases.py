"""From a normalised region to its GPU version."""

from pglc.backends.gpu.planning.planner import Planner, Scope
from pglc.costmodels.gpu.kernel import RATE_NAMES
from pglc.frontend.callees import MATH_FUNCTIONS
from pglc.ir.build import op
from pglc.ir.gpu import Offload
from pglc.ir.llvm.module import Function
from pglc.ir.machine import Machine
from pglc.ir.region import Region
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.legality.facts import Facts
from pglc.passes.normalise.phases import guarded


def allows_approximation(function: Function) -> bool:
    """Whether every call of a math function is marked as -fapprox-func marks it."""
    named = (
        (each, each.callee[1:].removeprefix("llvm.").partition(".")[0]) for each in function.instructions
    )
    return all("afn" in each.flags for each, name in named if name in MATH_FUNCTIONS)


def offloaded(region: Region, facts: Facts, machine: Machine, function: Function) -> Offload:
    """However slow it is modelled to be, since PGLC_DEVICE may ask for it."""
    planner = Planner(region, facts, allows_approximation(function))
    for found in facts.affordable(lambda: [_planned(planner, region, machine)]):
        return found
    raise Refusal(Obstacle.BUDGET, "its analysis passed the budget")


def _planned(planner: Planner, region: Region, machine: Machine) -> Offload:
    plan = planner.block(region.body, Scope(frozenset(region.results)))
    if not plan.decisions or planner.guessed(plan.serial_seconds) > planner.guessed(plan.seconds) / 2:
        raise planner.obstacle or Refusal(Obstacle.DEPENDENCE, "most of its work would be left to one thread")
    body, memory = plan.build(), planner.memory
    seconds = op("fadd", plan.seconds, memory.copy_seconds())
    guard = (*guarded(region, planner.facts).guard, *memory.guard())
    return Offload(
        region,
        machine,
        guard,
        memory.windows(planner.maker.result_bytes),
        body,
        seconds,
        RATE_NAMES,
        plan.decisions,
    )
