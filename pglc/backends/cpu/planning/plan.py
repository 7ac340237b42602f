"""What the scheduler passes down to inner loops, and what it gets back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple, Protocol

from pglc.costmodels.cpu.caches import Level
from pglc.costmodels.cpu.formula import cycles_formula
from pglc.costmodels.cpu.nest import NestModel
from pglc.costmodels.ranker.model import Ranker
from pglc.ir.build import TRUE, op, substitution
from pglc.ir.decisions import Decision, Technique, decided
from pglc.ir.expr import Expr, Load, Var
from pglc.ir.machine import Machine
from pglc.ir.places import OUTSIDE, Place
from pglc.ir.poly import canonical, floordiv, poly
from pglc.ir.region import Version
from pglc.ir.stmt import Block, For
from pglc.passes.legality.facts import Facts

# Schedules are ranked for this many cores, so that the output does not depend on the building machine.
MODELLED_THREADS = 4
LAUNCH_CYCLES = 4000.0
TILE_CYCLES = 20  # to find that a tile is empty
_MOST_OVERHEAD, _FREE_OVERHEAD_CYCLES = 2, 10_000  # the first in multiples of the original's cycles


@dataclass(frozen=True)
class Microkernel:
    """The schedule of a perfect nest, which `microkernel.py` shows as loops.

    `width` is the most columns in a tile; `depth` is the tile of the first sequential loop, if any.
    """

    outer: tuple[Var, ...]
    inner: tuple[Var, ...]
    sequential: tuple[Var, ...]
    column: Var | None = None
    lanes: int = 1
    width: int = 1
    rows: int = 1
    depth: int | None = None
    packed: frozenset[Load] = frozenset()


class ModelledMicrokernel(NamedTuple):
    """As the model saw it: `body` inside `levels`, and the parts of its cycles on one thread."""

    kernel: Microkernel
    levels: Sequence[Level]
    body: Block
    breakdown: Mapping[str, float]


@dataclass(frozen=True)
class Plan:
    """One way to run some statements. `cycles` covers all their executions, and `serial_cycles` is the same
    on one thread. The code is only built for the plan that wins. `decisions` say what it does."""

    cycles: float
    serial_cycles: float
    build: Callable[[], Block]
    decisions: tuple[Decision, ...] = ()
    nest: ModelledMicrokernel | None = None
    repeated: For | None = None  # a sequential loop that is kept only for what is done within its steps

    def using(self, technique: Technique, *details: object) -> "Plan":
        return replace(self, decisions=(decided(technique, *details), *self.decisions))


def in_series(plans: list[Plan]) -> Plan:
    return Plan(
        sum(each.cycles for each in plans),
        sum(each.serial_cycles for each in plans),
        lambda: tuple(stmt for each in plans for stmt in each.build()),
        tuple(dict.fromkeys(decision for each in plans for decision in each.decisions)),
    )


class Tuner(Protocol):
    """Follows the planning for one machine, so that it can build other plans than the model's best."""

    machine: Machine

    def offered(self, loop: For, plans: list[Plan], context: "Context") -> list[Plan]:
        """The plans for one loop, the best first. The planner goes on with those returned."""

    def settled(self, plan: Plan, version: Callable[[Block], Version]) -> None:
        """The plan for the whole region, and how its code becomes a version."""


@dataclass(frozen=True)
class Context:
    """Where some statements stand. `live` variables are read after them.

    Threads are used at one level only, and each of the costlier searches too.
    """

    facts: Facts
    model: NestModel
    live: frozenset[Var]
    place: Place = OUTSIDE
    levels: tuple[Level, ...] = ()
    may_thread: bool = True
    may_tile: bool = True
    may_skew: bool = True
    may_decouple: bool = True
    may_distribute: bool = True
    may_vectorise: bool = True
    is_deciding: bool = True  # whether there is to be a region at all
    tuner: Tuner | None = None
    ranker: Ranker | None = None

    @property
    def runs(self) -> float:
        return prod(level.trips for level in self.levels)

    def threaded_cycles(self, serial_cycles: float, tasks: float) -> float | None:
        """The cycles with threads, if they may be used and pay. Outermost, the runtime decides that."""
        cycles = serial_cycles / min(MODELLED_THREADS, max(tasks, 1)) + (
            LAUNCH_CYCLES * self.runs if self.levels else 0
        )
        return cycles if self.may_thread and cycles < 0.9 * serial_cycles else None

    def limit_overhead(self, block: Block, overhead_cycles: Expr) -> None:
        """Have the guard give up a call whose tiles, copies or checks would cost far more than the block.

        Both are taken half-way through the loops around it.
        """
        plain = self.model.plain(self.levels, block) / self.runs
        cycles = cycles_formula(block, plain, self.model.guess).whole_cycles
        most = canonical(poly(cycles) * _MOST_OVERHEAD + _FREE_OVERHEAD_CYCLES)
        condition = op("ule", overhead_cycles, most)
        for name in reversed(self.place.indices):
            if loop := self.model.guess.loops.get(name):
                condition = substitution({name: floordiv(poly(loop.lower) + loop.upper, 2).expr()})(condition)
        if self.facts.is_constant(condition) and condition is not TRUE:  # first, to spare the other checks
            self.facts.required = {
                condition: "it has enough work to pay for setting up",
                **self.facts.required,
            }

    def formula(self, loop: For, serial_cycles: float) -> Expr:
        """The cycles of one execution of a loop, at its run-time sizes."""
        return cycles_formula((loop,), serial_cycles / self.runs, self.model.guess).cycles


Planner = Callable[[Block, Context], Plan]
