"""Builds the schedules of a program's regions for random sizes, and times them beside the original loops."""

import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from pglc.backends.cpu.planning.phases import scheduled
from pglc.backends.cpu.planning.ranking import loop_inputs, plan_inputs, shortlist
from pglc.costmodels.block.cpus import host_cpu
from pglc.costmodels.cpu.nest import NestModel
from pglc.costmodels.cpu.sizes import guess_for
from pglc.driver.explanation import analysed
from pglc.driver.request import parse
from pglc.frontend.loops import SourceLoop
from pglc.ir.region import MINIMUM_CYCLES, Region, Version
from pglc.ir.remarks import Refusal
from pglc.ir.stmt import For, invokes, walk
from pglc.passes.legality.facts import MOST_OPERATIONS, Facts, isl_budget
from pglc.passes.normalise.phases import normalised
from pglc.support.pool import cpu_count, process_pool
from pglc.training.mapper.families import FAMILIES
from pglc.training.ranker.labels import Call, Case, Timed
from pglc.tuning.schedules import label
from pglc.tuning.space import Choice, Space
from pglc.tuning.timing import linked, object_code, raced, runnable, symbol_for
from pglc.tuning.workload import Untimeable, Workload, at_sizes, integers, workload_for

_CYCLES = ((1e5, 1e7), (1e7, 4e8))  # a region is planned for a size in each range
_SMALLER_CYCLES = tuple(MINIMUM_CYCLES * 1.2 * 4**step for step in range(3))
_LEAST_SIZE = 24  # a smaller integer is a window, a margin or a flag
_LEAST_SHARE, _MOST_CHOICES, _MOST_REGIONS = 0.3, 2, 6
_MOST_BYTES = 256 << 20
_LIMIT_SECONDS, _ROUNDS = 16.0, 8
_JOBS_IN_HAND = 8
_SOURCES = (".c", ".cc", ".cpp", ".cxx")


@dataclass(frozen=True)
class Job:
    """A file of some `program`, and its flags. A generated one comes with its `text`."""

    program: str
    arguments: tuple[str, ...]
    text: str | None = None


@dataclass(frozen=True)
class _Built:
    """A case with no times yet. The library has the original loop, and then each schedule."""

    case: Case
    library: Path
    workload: Workload
    smaller: tuple[tuple[float, Workload], ...]


def jobs_for(arguments: Sequence[str], program: str | None, generated: int, seed: int) -> list[Job]:
    """`arguments` are a compiler's, and their flags apply to the generated kernels too."""
    files = [each for each in arguments if each.endswith(_SOURCES)]
    flags = [each for each in arguments if each not in files]
    own = (Job(program or Path(each).stem, (*flags, each)) for each in files)
    return [*own, *_generated_jobs(generated, flags, seed)]


def _generated_jobs(count: int, flags: Sequence[str], seed: int) -> Iterator[Job]:
    """Each of the mapper's families counts as one program."""
    names = [name for name, family in FAMILIES.items() if family.opencl_share < 1]
    for at in range(count):
        name = names[at % len(names)]
        kernel = FAMILIES[name].kernel(seed * 1000 + at // len(names), is_opencl=False)
        yield Job(f"generated/{name}", tuple(flags), f"#include <math.h>\n{kernel.text}")


def labelled(
    jobs: Sequence[Job], seed: int, is_thorough: bool, report: Callable[[str], None]
) -> Iterator[list[Case]]:
    """The cases of a few jobs at a time. If it `is_thorough`, they have the costly inputs too."""
    waiting = iter(jobs)
    with process_pool(min(cpu_count(), len(jobs))) as mapped:
        while some := list(islice(waiting, _JOBS_IN_HAND)):
            with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
                orders = [(each, Path(scratch), seed, is_thorough) for each in some]
                cases = []
                # All are built first, so that the machine is idle while they are timed.
                for built in list(chain.from_iterable(mapped(_built, *zip(*orders, strict=True)))):
                    try:
                        cases.append(_timed(built))
                    except Untimeable as error:
                        report(f"{built.case.place} was not timed, since {error}")
            yield cases


def _built(job: Job, scratch: Path, seed: int, is_thorough: bool) -> list[_Built]:
    folder, arguments = Path(tempfile.mkdtemp(dir=scratch)), job.arguments
    if job.text:
        (source := folder / "generated.c").write_text(job.text)
        arguments += (str(source),)
    analyses = analysed(parse(["-c", "-w", "--target=cpu", "--ranker=none", "-fno-pglc-graph", *arguments]))
    sources = [each.source for _, analysis in analyses if analysis for each in analysis.regions]
    loops = [each for each in sources if isinstance(each, SourceLoop) and runnable(each.machine)]
    by_region = (_of_loop(job.program, each, folder, seed, is_thorough) for each in loops)
    return list(chain.from_iterable(islice(filter(None, by_region), _MOST_REGIONS)))


def _of_loop(program: str, loop: SourceLoop, folder: Path, seed: int, is_thorough: bool) -> list[_Built]:
    where = loop.location
    place = f"{Path(where.file).name}:{where.line} in {where.function}"
    rng, machine = random.Random(f"{seed} {program} {place}"), runnable(loop.machine)
    assert machine
    found: list[_Built] = []
    planned: set[str] = set()
    for least, most in _CYCLES:
        with suppress(Refusal, Untimeable), isl_budget(MOST_OPERATIONS) as context:
            region, facts = normalised(loop.raised()[0], loop.machine, context)
            if region.reassociates or region.is_set_up or invokes(region.body):
                break
            ladder = _Ladder(region, facts, Space(machine, facts), rng)
            region = ladder.at(least * (most / least) ** rng.random())
            workload, cycles = workload_for(region, facts), ladder.cycles(region)
            sizes = " ".join(workload.sizes)
            if sizes in planned or workload.bytes > _MOST_BYTES or cycles > 2 * _CYCLES[-1][1]:
                continue
            planned.add(sizes)
            space = ladder.space
            speedup = scheduled(region, facts, loop.machine, space).serial_speedup
            _check_guard(region, space, workload, folder)
            smaller = tuple(ladder.below(cycles))
            weighty = [
                each for each in space.choices if each.plans[0].cycles >= _LEAST_SHARE * space.plan.cycles
            ]
            for choice in weighty[:_MOST_CHOICES]:
                inputs = loop_inputs(choice.loop, choice.context)
                if is_thorough:
                    from pglc.training.ranker.costly import graph_inputs

                    inputs |= graph_inputs(region)
                schedules, library = _library(region, space, choice, folder, is_thorough)
                case = Case(
                    program, place, sizes, host_cpu(), cpu_count(), cycles, speedup, inputs, 0, schedules, ()
                )
                found.append(_Built(case, library, workload, smaller))
                smaller = ()
    return found


class _Ladder:
    """A region at several sizes, which all keep one random shape."""

    def __init__(self, region: Region, facts: Facts, space: Space, rng: random.Random) -> None:
        self.region, self.facts, self.space = region, facts, space
        likely = guess_for(region).likely
        loops = (each for each in walk(region.body) if isinstance(each, For))
        bounds = {name for each in loops for value in each.values for name in value.variables}
        # Only a loop's count shrinks by itself, since a row must still fit in its stride.
        self._shape = {
            name: likely[first] * (rng.choice((1, 1, 0.25 ** rng.random())) if first in bounds else 1)
            for name, (first, *_) in integers(region).items()
            if first.type.bits >= 32 and likely.get(first, 0) >= _LEAST_SIZE
        }

    def cycles(self, region: Region) -> float:
        return NestModel(self.space.machine, guess_for(region)).plain((), region.body)

    def at(self, cycles: float) -> Region:
        low, high, region = 1e-5, 1e3, self.region
        for _ in range(12 if self._shape else 0):
            scale = (low * high) ** 0.5
            sizes = {name: min(max(round(size * scale), 3), 1 << 28) for name, size in self._shape.items()}
            region = at_sizes(self.region, sizes)
            low, high = (scale, high) if self.cycles(region) < cycles else (low, scale)
        return region

    def below(self, most: float) -> Iterator[tuple[float, Workload]]:
        for wanted in _SMALLER_CYCLES:
            cycles = self.cycles(region := self.at(wanted))
            if wanted / 2 < cycles < min(2 * wanted, most):
                yield cycles, workload_for(region, self.facts)


def _check_guard(region: Region, space: Space, workload: Workload, folder: Path) -> None:
    """It often fails at random sizes, and the schedules need not then be compiled."""
    version = space.trial({})
    code = version and object_code(replace(region, results=()), replace(version, body=()), symbol_for(0))
    library = code and linked([code], space.machine, Path(tempfile.mkdtemp(dir=folder)), "on_threads.c")
    if not (library and raced(library, [(0, 1)], workload, _LIMIT_SECONDS, 0)[0]):
        raise Untimeable("its guard fails at the chosen sizes")


def _library(
    region: Region, space: Space, choice: Choice, folder: Path, is_thorough: bool
) -> tuple[tuple[Timed, ...], Path]:
    versions, schedules = [Version(space.machine, (), region.body)], []
    for at in shortlist(choice.plans):
        if (version := space.trial({choice: at})) is None:
            raise Untimeable("building it passed the analysis budget")
        (inputs,) = plan_inputs([choice.plans[at]], choice.loop, choice.context)
        if is_thorough:
            from pglc.training.ranker.costly import block_inputs

            inputs |= block_inputs(region, space, choice, at)
        versions.append(version)
        schedules.append(Timed(label(choice.plans[at]), inputs, 0, 0, 0))
    codes = [object_code(region, each, symbol_for(at)) for at, each in enumerate(versions)]
    return tuple(schedules), linked(codes, space.machine, Path(tempfile.mkdtemp(dir=folder)), "on_threads.c")


def _timed(built: _Built) -> Case:
    def seconds(workload: Workload, count: int) -> list[tuple[float, float]]:
        """The original's, and then each schedule's on one thread and on all, by alternate runs."""
        entrants = [(0, 1), *((at + 1, each) for at in range(count) for each in (1, built.case.threads))]
        found = [each for each in raced(built.library, entrants, workload, _LIMIT_SECONDS, _ROUNDS) if each]
        if len(found) < len(entrants) or min(len(each.runs_seconds) for each in found) < 5:
            raise Untimeable("a guard fails, or its runs are too long")
        if len({each.checksum for each in found}) > 1:
            raise Untimeable(f"its versions disagree at {built.case.sizes}, which is a fault in pglc")
        return [(min(each.runs_seconds[1::2]), min(each.runs_seconds[2::2])) for each in found]

    original, *others = seconds(built.workload, len(built.case.schedules))
    schedules = (
        replace(each, serial=serial[0], threaded=threaded[0], again=min(serial[1], threaded[1]))
        for each, serial, threaded in zip(built.case.schedules, others[::2], others[1::2], strict=True)
    )
    smaller = []
    for cycles, workload in built.smaller:
        with suppress(Untimeable):
            smaller.append(Call(cycles, *map(min, seconds(workload, 1))))
    return replace(built.case, original=min(original), schedules=tuple(schedules), smaller=tuple(smaller))
