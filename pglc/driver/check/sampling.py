"""Samples the plain build as it runs, and finds the loops that each sample was in."""

from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pglc.driver.check.builds import Build, Builder
from pglc.driver.check.callees import unoptimised
from pglc.driver.check.runs import Run, Runner
from pglc.driver.project import Unit
from pglc.ir.llvm.extents import loop_extents
from pglc.toolchain.dwarf import Position, origins

_WORDS = 1 << 24
_ENOUGH_SAMPLES, _MOST_SECONDS, _MOST_RUNS = 400, 2, 20


@dataclass(frozen=True, order=True)
class Extent:
    """The text of a loop."""

    start: Position
    end: Position

    def holds(self, position: Position) -> bool:
        return self.start <= position <= self.end


@dataclass(frozen=True)
class Samples:
    """`stacks` count the positions that were on the call stack, outermost first."""

    stacks: Counter[tuple[Position, ...]]
    extents: frozenset[Extent]
    runs: list[Run]


def sampled(builder: Builder, runner: Runner, plain: Build) -> Samples:
    """A short program is run several times. This stops at a run that crashes."""
    program = builder.with_probe(plain, "sampler.c", f"-DWORDS={_WORDS}")
    file = program.with_name("samples")
    with file.open("wb") as empty:
        empty.truncate(4 * _WORDS)
    runs: list[Run] = []
    while True:
        runs.append(runner.run(program, PGLC_SAMPLES_FILE=str(file)))
        raw = Counter(_stacks(file))
        is_enough = raw.total() >= _ENOUGH_SAMPLES or sum(each.seconds for each in runs) >= _MOST_SECONDS
        if is_enough or len(runs) == _MOST_RUNS or (runs[-1].status or 0) < 0:
            break
    known = origins(program, {address for stack in raw for address in stack})
    stacks: Counter[tuple[Position, ...]] = Counter()
    for stack, count in raw.items():
        stacks[
            tuple(it for address in stack[::-1] if address in known for it in known[address].positions)
        ] += count
    sources = {each.source for each in known.values()}
    units = (each for each in builder.project.units if each.path in sources)
    return Samples(stacks, frozenset(extent for unit in units for extent in _extents(unit)), runs)


def _stacks(file: Path) -> Iterator[tuple[int, ...]]:
    with file.open("rb") as stream:
        words = array("I", stream.read(4 * array("I", stream.read(4))[0]))
    at = 0
    while at < len(words):
        yield tuple(words[at + 1 : at + 1 + words[at]])
        at += 1 + words[at]


def _extents(unit: Unit) -> list[Extent]:
    resolved = cache(lambda file: Path(file).resolve())
    with chdir(unit.directory):
        return [
            Extent(*(Position(resolved(it.file), it.line, it.column) for it in ends))
            for ends in loop_extents(unoptimised(unit))
        ]
