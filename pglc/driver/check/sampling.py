"""Samples the plain build as it runs, and finds the loops that each sample was in."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Set
from contextlib import chdir
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pglc.driver.check.builds import Build, Builder
from pglc.driver.check.callees import unoptimised
from pglc.driver.check.runs import Run, Runner
from pglc.ir.llvm.extents import loop_extents
from pglc.ir.llvm.mangling import demangled
from pglc.ir.llvm.metadata import source_position
from pglc.ir.llvm.module import Module
from pglc.ir.llvm.syntax import unescape
from pglc.ir.remarks import Location
from pglc.toolchain.dwarf import Position, origins

_WORDS = 1 << 24
_NEVER_CALLED = (
    "fmuladd",
    "fabs",
    "lifetime",
    "threadlocal",
)  # intrinsics that become instructions, or nothing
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
    """`stacks` count the positions that were on the call stack, outermost first.

    One that ends in a library ends with a position on line 0, which names the call if the source does.
    """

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
    sources = {each.source for each in known.values()}
    own = {f"@{name}" for each in plain.units.values() for name in each.functions}
    extents, callees = set[Extent](), dict[Position, str]()
    for unit in (each for each in builder.project.units if each.path in sources):
        with chdir(unit.directory):
            module, placed = unoptimised(unit), placing()
            extents.update(Extent(*map(placed, ends)) for ends in loop_extents(module))
            callees.update((placed(at), name) for at, name in _library_calls(module, own))
    stacks: Counter[tuple[Position, ...]] = Counter()
    for stack, count in raw.items():
        found = [it for address in stack[::-1] if address in known for it in known[address].positions]
        if found and stack[0] not in known:
            found.append(Position(Path(), callees.get(found[-1], ""), 0, 0))
        stacks[tuple(found)] += count
    return Samples(stacks, frozenset(extents), runs)


def placing() -> Callable[[Location], Position]:
    """For locations that are relative to the working directory."""
    resolved = cache(lambda file: Path(file).resolve())
    return lambda at: Position(resolved(at.file), at.function, at.line, at.column)


def _stacks(file: Path) -> Iterator[tuple[int, ...]]:
    with file.open("rb") as stream:
        words = array("I", stream.read(4 * array("I", stream.read(4))[0]))
    at = 0
    while at < len(words):
        yield tuple(words[at + 1 : at + 1 + words[at]])
        at += 1 + words[at]


def _library_calls(module: Module, own: Set[str]) -> Iterator[tuple[Location, str]]:
    """A macro puts several calls in one place, and then any of them may be the one."""
    names: dict[Location, set[str]] = {}
    outside = module.declarations.keys() - own
    for call in (
        it for each in module.functions.values() for it in each.instructions if it.callee in outside
    ):
        name = demangled(unescape(call.callee[1:].strip('"'))).removeprefix("llvm.").partition(".")[0]
        if name not in _NEVER_CALLED and (place := source_position(module, call)):
            names.setdefault(place, set()).add(name)
    return ((place, each.pop()) for place, each in names.items() if len(each) == 1)
