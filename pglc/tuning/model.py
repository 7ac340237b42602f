"""The cost of a C function's main loop nest under each of its schedules: predicted, or measured."""

import hashlib
import math
import os
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from pathlib import Path

from pglc.backends.cpu.planning.phases import scheduled
from pglc.backends.cpu.target import Cpu
from pglc.backends.target import Candidate
from pglc.costmodels.cpu.sizes import guess_for
from pglc.costmodels.estimate import Estimate
from pglc.errors import PglcError
from pglc.frontend.canonical import canonical_module
from pglc.frontend.loops import SourceLoop, outermost_loops
from pglc.ir.expr import allow_deep_walks
from pglc.ir.llvm.module import Site
from pglc.ir.region import Region
from pglc.ir.region import Schedule as RegionSchedule
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.legality.facts import MOST_OPERATIONS, isl_budget
from pglc.passes.normalise.phases import normalised
from pglc.pipeline.emission import Emission
from pglc.support.files import writing
from pglc.toolchain.clang import compile_jobs, run_tool, unoptimised_llvm
from pglc.tuning.schedules import Schedule, schedule_of
from pglc.tuning.space import Choice, Space
from pglc.tuning.timing import object_code, runnable, symbol_for, timings
from pglc.tuning.workload import Untimeable, at_sizes, integers, workload_for

Sizes = Mapping[str, int]

_REMEMBERED_SIZES = 64


@dataclass(frozen=True)
class _Planned:
    """A region planned for some sizes. `choice` is its costliest with kernels, at `positions`."""

    region: Region
    site: Site
    own: RegionSchedule
    space: Space
    choice: Choice
    positions: dict[Schedule, int]

    def position(self, schedule: Schedule) -> int:
        if not isinstance(schedule, Schedule) or schedule not in self.positions:
            raise PglcError(f"{schedule!r} is not one of the schedules at these sizes")
        return self.positions[schedule]


class KernelModel:
    """The costliest loop nest of `function` in a C file, compiled under a C compiler's `flags`.

    Load it once, then ask about batches of sizes and schedules. `sizes` holds the integer variables that the
    nest reads, with the values that they have wherever a query leaves them out.
    """

    def __init__(self, file: str | os.PathLike[str], function: str, flags: Sequence[str] = ()) -> None:
        if isinstance(flags, str):
            raise PglcError("flags is a list of words, such as ['-march=native']")
        self._job = compile_jobs(["-c", *flags, os.fspath(file)])[0]
        self._llvm = unoptimised_llvm(self._job)
        allow_deep_walks()
        module = canonical_module(self._llvm, self._job.optimiser_flags)
        loops = [each for each in outermost_loops(module) if each.location.function == function]
        own = [each for each in loops if each.flow.function.name == f"@{function}"]
        if not loops:
            raise PglcError(f"{file} has no function named {function} with a loop in it")
        self._loop, first = _costliest(own or loops, function)
        likely = guess_for(first.region).likely
        self.sizes: Sizes = {name: likely[found[0]] for name, found in integers(first.region).items()}
        self._planned = lru_cache(_REMEMBERED_SIZES)(self._plan)

    def schedules(self, sizes: Sizes | None = None) -> list[Schedule]:
        """Every schedule that the compiler considers at these sizes. The analytical choice is the first."""
        return list(self._at(sizes).positions)

    def predict(self, sizes: Sizes | None, schedule: Schedule) -> Estimate:
        """The modelled cycles of one call on one thread. Nothing is compiled or run."""
        planned = self._at(sizes)
        at = planned.position(schedule)
        plan, cycles = planned.choice.plans[at], planned.space.serial_cycles({planned.choice: at})
        assert plan.nest
        rest = {"other_loops": cycles - plan.serial_cycles} if cycles > 1.001 * plan.serial_cycles else {}
        return Estimate(cycles, "cycles", None, {**plan.nest.breakdown, **rest})

    def predict_batch(self, queries: Iterable[tuple[Sizes | None, Schedule]]) -> list[Estimate]:
        """An estimate for each query, in order. A bad query's value is NaN, and its note gives the cause."""
        estimates = []
        for sizes, schedule in queries:
            try:
                estimates.append(self.predict(sizes, schedule))
            except PglcError as error:
                estimates.append(Estimate(math.nan, "cycles", notes=(str(error),)))
        return estimates

    def measure(self, sizes: Sizes | None, schedule: Schedule) -> Estimate:
        """Build a schedule, and time one call on seeded data: the least of several runs, in CPU seconds."""
        planned = self._at(sizes)
        selection, space = {planned.choice: planned.position(schedule)}, planned.space
        try:
            if runnable(self._loop.machine) is None:
                raise Untimeable("it is compiled for another CPU")
            workload = workload_for(planned.region, space.facts)
            if (version := space.trial(selection)) is None:
                raise Untimeable("building it passed the analysis budget")
            code = object_code(planned.region, version, symbol_for(0))
            (timing,) = timings([code], space.machine, workload)
            if timing is None:
                raise Untimeable("its guard fails at these sizes")
        except Untimeable as error:
            raise PglcError(f"cannot time {self._loop.location.function}: {error}") from None
        runs = timing.runs_seconds
        note = f"the least of {len(runs)} runs, whose median is {statistics.median(runs):.3g} seconds"
        return Estimate(timing.seconds, "seconds", notes=(note,))

    def build(self, sizes: Sizes | None, schedule: Schedule, output: str | os.PathLike[str]) -> None:
        """Compile the file to an object for pglc to link. The nest has this schedule, and takes any sizes."""
        planned, module = self._at(sizes), self._loop.module
        chosen = planned.space.applied({planned.choice: planned.position(schedule)}, planned.own)
        content = hashlib.sha256(f"{self._llvm}{self._loop.location}{sizes}{schedule}".encode()).hexdigest()
        region = Candidate(
            self._loop, f"__pglc.{content[:16]}.0", planned.region, planned.space.facts, planned.site
        )
        cpu = Cpu(lambda *_: chosen)
        region.plans[cpu] = cpu.plan(region)
        llvm = Emission(module, (region,)).linked_llvm()
        code = run_tool(self._job.quiet().reading("ir", "-").with_value("-o", "-").words, llvm.encode())
        with writing(Path(output)) as draft:
            draft.write_bytes(code)

    def _at(self, sizes: Sizes | None) -> _Planned:
        for name, value in (sizes or {}).items():
            if name not in self.sizes:
                raise PglcError(f"there is no size named {name!r}; the sizes are {list(self.sizes)}")
            if not isinstance(value, Integral) or value < 2:
                raise PglcError(f"the size {name} must be an integer of at least 2, not {value!r}")
        return self._planned(tuple((name, int((sizes or {}).get(name, n))) for name, n in self.sizes.items()))

    def _plan(self, sizes: tuple[tuple[str, int], ...]) -> _Planned:
        try:
            return _planned(self._loop, dict(sizes))
        except Refusal as refusal:
            raise PglcError(f"the nest has no schedules at {dict(sizes)}: {refusal.reason}") from None


def _costliest(loops: list[SourceLoop], function: str) -> tuple[SourceLoop, _Planned]:
    found, reasons = [], []
    while loops:
        loop = loops.pop(0)
        try:
            found.append((loop, _planned(loop, {})))
        except Refusal as refusal:
            reasons.append(f"line {loop.location.line}: {refusal.reason}")
            loops += loop.children
    if not found:
        raise PglcError(f"no loop of {function} has schedules to choose from ({reasons[0]})")
    return max(found, key=lambda pair: pair[1].space.plan.serial_cycles)


def _planned(loop: SourceLoop, sizes: Sizes) -> _Planned:
    with isl_budget(MOST_OPERATIONS) as context:
        raised, site = loop.raised()
        region, facts = normalised(raised, loop.machine, context)
        region = at_sizes(region, sizes)
        space = Space(runnable(loop.machine) or loop.machine.versions()[-1], facts)
        own = scheduled(region, facts, loop.machine, space)
    with_kernels = [each for each in space.choices if any(plan.nest for plan in each.plans)]
    # Where the planner prefers to split or tile a loop, the kernels that matter are those inside it.
    choice = min(with_kernels, key=lambda each: each.plans[0].nest is None, default=None)
    if choice is None:
        raise Refusal(Obstacle.DEPENDENCE, "no loop of it can run in SIMD lanes or in another order")
    positions: dict[Schedule, int] = {}
    for at, plan in enumerate(choice.plans):
        if plan.nest:
            positions.setdefault(schedule_of(plan.nest.kernel), at)
    return _Planned(region, site, own, space, choice, positions)
