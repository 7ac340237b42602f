"""From a normalised region to its GPU version."""

import re

from pglc.backends.gpu.planning.planner import Planner, Scope
from pglc.costmodels.cpu.formula import cycles_formula
from pglc.costmodels.cpu.nest import NestModel
from pglc.costmodels.cpu.sizes import guess_for
from pglc.costmodels.gpu.kernel import RATE_NAMES
from pglc.frontend.callees import MATH_FUNCTIONS
from pglc.ir.build import FALSE, op
from pglc.ir.gpu import Offload
from pglc.ir.llvm.module import Function, Module
from pglc.ir.machine import Machine
from pglc.ir.region import MINIMUM_CYCLES, Region, Schedule
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.legality.facts import Facts
from pglc.passes.normalise.phases import guarded
from pglc.passes.transform.simplify import without_dead_code

_FLAG_READERS = ("@fetestexcept", "@fegetexceptflag", "@fegetenv", "@feholdexcept", "@llvm.x86.sse.stmxcsr")
_CALL = re.compile(r" call ([^@\n]*)@(?:llvm\.)?(\w+)")
_INNER_SPEEDUP = 2.0  # assumed of the CPU regions inside a loop that has none itself


def allows_approximation(function: Function) -> bool:
    """Whether every call of a math function is marked as -fapprox-func marks it."""
    calls = (words.split() for words, name in _CALL.findall(function.text) if name in MATH_FUNCTIONS)
    return all("afn" in words or "fast" in words for words in calls)


def without_cpu_versions(region: Region, machine: Machine) -> Schedule:
    """The cost formulas of a loop that only a GPU takes whole."""
    model = NestModel(machine, guess_for(region))
    plain, parameters = model.plain((), region.body), set(region.parameters)
    formula = cycles_formula(region.body, plain, model.guess)
    if formula.reaches(MINIMUM_CYCLES) is FALSE:
        raise Refusal(Obstacle.UNPROFITABLE, "it does too little work")
    rough = cycles_formula(region.body, plain, model.guess, lambda bound: bound.variables <= parameters)
    prologue = without_dead_code(region.prologue, formula.cycles.variables)
    return Schedule((), prologue, formula.cycles, rough.reaches(MINIMUM_CYCLES), _INNER_SPEEDUP, ())


def offloaded(region: Region, facts: Facts, machine: Machine, module: Module, function: Function) -> Offload:
    """However slow it is modelled to be, since PGLC_DEVICE may ask for it."""
    if reader := next((name for name in _FLAG_READERS if name in module.declarations), None):
        raise Refusal(
            Obstacle.DISABLED, f"this file calls {reader[1:]}(), and a GPU raises no floating-point flags"
        )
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
