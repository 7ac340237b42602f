"""A fourth target, which runs a region in the Python process that has loaded the compiled library.

Its only tie to pglc is the Target protocol, and its line in TARGETS.
"""

import ctypes
from dataclasses import dataclass
from enum import Enum

from pglc.backends.abi import Compiled
from pglc.backends.cpu.planning.phases import unscheduled
from pglc.backends.target import Claim, Code, Offer, Plan, Target
from pglc.costmodels.estimate import Estimate
from pglc.ir.decisions import Applied, Device, decided
from pglc.ir.expr import const
from pglc.ir.stmt import walk
from pglc.ir.types import PTR
from pglc.passes.normalise.errno import ERRNO
from pglc.passes.normalise.phases import guarded
from tests.execution import Execution, GuardFailed

CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint64), ctypes.c_void_p)
ADDRESS_SPACE = (ctypes.c_ubyte * (1 << 47)).from_address(0)
ERRNO_LOCATION = ctypes.CFUNCTYPE(ctypes.c_void_p)(("__errno_location", ctypes.CDLL(None)))


class Technique(Enum):
    INTERPRETED = "{} statements, one at a time"


@dataclass(frozen=True, kw_only=True)
class Interpreted(Plan):
    def code(self):
        return {"all": self.compiled.region}


class Interpreter(Target):
    device = Device("python", "the interpreter")

    def __init__(self):
        self.regions = {}
        self.calls = []
        self.callback = CALLBACK(self._run)

    def plan(self, candidate):
        candidate.refuse_calls()
        region = self.regions[candidate.symbol] = guarded(candidate.region, candidate.facts)
        schedule = unscheduled(region, candidate.source.machine)
        return Interpreted(
            compiled=Compiled(candidate.symbol, region, schedule, candidate.site), claim=Claim.LOOP
        )

    def cost(self, plan):
        return Estimate(1.0, "seconds")

    def describe(self, plan):
        region = plan.compiled.region
        return {region.location: Applied((decided(Technique.INTERPRETED, len(list(walk(region.body)))),))}

    def emit(self, plan, compiled):
        """The program defines `interpret`, which passes the region's name and frame to `callback`."""
        name = f"{compiled.symbol}.python"
        definition = f'@{name} = private constant [{len(compiled.symbol) + 1} x i8] c"{compiled.symbol}\\00"'
        return Code(lambda builder: None, lambda: [definition], offer=Offer("interpret", name))

    def _run(self, symbol, frame, _call):
        region = self.regions[symbol.decode()]
        known = {each: const(frame[at], each.type) for at, each in enumerate(region.parameters)}
        known[ERRNO] = const(ERRNO_LOCATION(), PTR)
        execution = Execution(known, memoryview(ADDRESS_SPACE).cast("B"))
        try:
            execution.run((*region.prologue, *region.guard, *region.body))
        except GuardFailed:
            return 0
        for at, each in enumerate(region.results, len(region.parameters)):
            frame[at] = execution.value(each).unsigned
        self.calls.append(region.location.function)
        return 1
