"""Follows a region's host code at given sizes, to find what it launches and how often."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise, product
from math import floor, prod
from typing import NamedTuple

from pglc.costmodels.cgra.host import UNKNOWN_STRIDE_BYTES, has_launches, rounds
from pglc.costmodels.cpu.nest import NestModel
from pglc.costmodels.cpu.sizes import Guess
from pglc.errors import PglcError
from pglc.ir.build import index
from pglc.ir.cgra import Dataflow, Launch, Repeat
from pglc.ir.dataflow import influenced
from pglc.ir.expr import Const, Expr, Var, ordered
from pglc.ir.interpreter import Interpreter
from pglc.ir.machine import Machine
from pglc.ir.poly import poly
from pglc.ir.printer import show
from pglc.ir.profile import LoopProfile, Profile
from pglc.ir.remarks import Location
from pglc.ir.stmt import Assign, Block, For, Stmt, While, walk

_MOST_STEPS = 300_000
GUESSED_COUNT = "the count of a loop depends on data"
TAKEN_BRANCH = "a loop under a condition on data is taken to run"
GUESSED_ON_CPU = "the count of a loop on the CPU is a guess"
_MEAN_COUNT = "a count that depends on data is the profile's mean"
_REMEDY = "use --model simulate with --input, --profile-use or --model token"


class Sized(NamedTuple):
    """A launch, with the values of `sizes_of` its kernel."""

    launch: Launch
    sizes: tuple[int, ...]

    @property
    def values(self) -> dict[Expr, int]:
        return dict(zip(sizes_of(self.launch.mapping.kernel), self.sizes, strict=True))


def sizes_of(kernel: Dataflow) -> tuple[Expr, ...]:
    """The parameters that say how much memory a launch covers, and so all that its time depends on."""
    strides = (each.stride_bytes for buffer in kernel.buffers for each in buffer.dimensions)
    slopes = (each for node in kernel.nodes if node.port for affine in node.affines for each in affine[1:])
    return (*kernel.trips, *strides, *slopes)


class Assumptions(NamedTuple):
    """Let a trace go on where it would stop, and cut long work short.

    A loop whose count is data takes its mean in the `profile`, or else `trips`, but none may depend on the
    `missing` names. A loop whose iterations differ is followed at `samples` of them, if that is given.
    """

    trips: int
    missing: frozenset[str] = frozenset()
    samples: int | None = None
    profile: Profile | None = None


class Trace(Interpreter):
    """`cpu_cycles` are those of the loops that the host keeps."""

    def __init__(self, machine: Machine, known: Mapping[Expr, Expr], constants: frozenset[Var]) -> None:
        super().__init__(known)
        self.machine, self.constants = machine, constants
        self.assumptions: Assumptions | None = None
        self.launches: dict[Sized, float] = defaultdict(int)
        self.cpu_cycles = 0.0
        self.notes: dict[str, None] = {}
        self._steps = 0
        self._times: float = 1  # that the statement at hand stands for

    @property
    def integers(self) -> dict[Var, int]:
        return {k: v.value for k, v in self.known.items() if isinstance(k, Var) and isinstance(v, Const)}

    def now(self, expr: Expr) -> Expr:
        """Its value between two statements."""
        self._values = {}
        return self.value(expr)

    def repeat(self, block: Block, times: float) -> None:
        """Runs a block once, and counts it so many times."""
        outer, self._times = self._times, self._times * times
        self.run(block)
        self._times = outer

    def seen(self, location: Location | None) -> LoopProfile | None:
        """A loop in the profile, if there is one."""
        if not (location and self.assumptions and self.assumptions.profile):
            return None
        if not (found := self.assumptions.profile.loop(location)):
            raise PglcError(f"the profile does not have the loop on line {location.line}")
        self.notes[_MEAN_COUNT] = None
        return found

    def guessed_trips(self, location: Location | None) -> float:
        if seen := self.seen(location):
            return seen.mean_trips
        if not self.assumptions:
            raise PglcError(f"the cost depends on a loop whose count is not known when it starts: {_REMEDY}")
        self.notes[GUESSED_COUNT] = None
        return self.assumptions.trips

    def counted(self, block: Block) -> int | None:
        """The trips of a block's first loop, if what comes before it decides them."""
        for stmt in block:
            if stmt.has_loops:
                span = self.now((poly(stmt.upper) - stmt.lower).expr()) if isinstance(stmt, For) else None
                if isinstance(span, Const):
                    return max(span.value, 0)
                return self._unless_data(span) if span and not span.loads else None
            self.run((stmt,))
        return None

    def _unless_data(self, expr: Expr) -> int | None:
        value = self.value(expr)
        if isinstance(value, Const):
            return value.value
        if self.assumptions and not self._is_missing(value):
            return None
        names = [each.name for each in ordered(value.variables) if each.type.kind == "int"]
        if names and not value.loads:
            raise PglcError(
                f"the cost depends on {names[0]}: give it with --set {names[0]}=VALUE, or {_REMEDY}"
            )
        raise PglcError(f"the cost depends on {show(value)}, which is data: {_REMEDY}")

    def _is_missing(self, value: Expr) -> bool:
        missing = self.assumptions.missing if self.assumptions else ()
        return not value.loads and any(each.name in missing for each in value.variables)

    def _sizes(self, kernel: Dataflow) -> Iterator[float]:
        for size, loop in zip(kernel.trips, kernel.loops, strict=True):
            if isinstance(loop, Repeat):
                yield 1 + self._rounds(kernel.loops, loop.merged)
            else:
                number = self._unless_data(size)
                yield max(1, self.guessed_trips(loop.location)) if number is None else number
        for size in sizes_of(kernel)[len(kernel.trips) :]:
            yield UNKNOWN_STRIDE_BYTES if (number := self._unless_data(size)) is None else number

    def _rounds(self, nest: tuple[For, ...], merged: Block) -> float:
        """Of an open loop, each time that it is entered."""
        loops = [each for each in walk(merged) if isinstance(each, For | While)]
        guess = Guess(None, self.integers, (*nest[:-1], *merged))
        spans = {each: guess.span(each) if isinstance(each, For) else None for each in loops}
        if None in spans.values() and (outer := self.seen(nest[-min(2, len(nest))].location)):
            trips = sum(seen.trips for each in {each.location for each in loops} if (seen := self.seen(each)))
            return trips / max(1, outer.trips if len(nest) > 1 else outer.entries)
        if any(each.has_loops and each not in loops for each in walk(merged)):
            self.notes[TAKEN_BRANCH] = None
        return rounds(
            merged, lambda loop: self.guessed_trips(None) if (span := spans[loop]) is None else max(span, 0)
        )

    def assign(self, stmt: Assign) -> None:
        """A value in terms of parameters is kept too, so that an error can name the one that is missing."""
        super().assign(stmt)
        value = self.known[stmt.target]
        is_symbolic = (stmt.target in self.constants and not value.loads) or self._is_missing(value)
        if not isinstance(value, Const) and not is_symbolic:
            self.forget(stmt)

    def undecided(self, stmt: Stmt) -> None:
        if stmt.has_loops or has_launches(stmt):
            self.notes[TAKEN_BRANCH] = None
        self.run(max(stmt.blocks, key=lambda b: (any(map(has_launches, b)), any(s.has_loops for s in b))))

    def effect(self, stmt: Stmt) -> None:
        if isinstance(stmt, Launch):
            for choice in product(*map(_whole_numbers, self._sizes(stmt.mapping.kernel))):
                sizes, shares = zip(*choice, strict=True)
                self.launches[Sized(stmt, sizes)] += self._times * prod(shares)
        else:
            self.forget(stmt)

    def loop(self, stmt: For | While) -> None:
        if not has_launches(stmt):
            self._on_cpu(stmt)
        elif isinstance(stmt, For) and (indices := self._indices(stmt)) is not None:
            self._sample(stmt, indices)
        else:
            self._uncounted(stmt)
        self.forget(stmt)

    def _on_cpu(self, loop: For | While) -> None:
        self.forget(loop)
        if isinstance(loop, For) and self._indices(loop) == range(0):
            return
        guess = Guess(None, self.integers, (loop,))
        inner = (each for each in walk((loop,)) if isinstance(each, For | While))
        if any(isinstance(each, While) or guess.span(each) is None for each in inner):
            self.notes[GUESSED_ON_CPU] = None
        self.cpu_cycles += self._times * NestModel(self.machine, guess).plain((), (loop,))

    def _indices(self, loop: For) -> range | None:
        lower, upper = map(self._unless_data, (loop.lower, loop.upper))
        return None if lower is None or upper is None else range(lower, upper)

    def _uncounted(self, loop: For | While) -> None:
        span = self._unless_data((poly(loop.upper) - loop.lower).expr()) if isinstance(loop, For) else None
        self.forget(loop)
        self.repeat(tuple(loop.children), self.guessed_trips(loop.location) if span is None else max(span, 0))

    def _sample(self, loop: For, indices: range) -> None:
        carried = [name for name in loop.assigns if name in self.known]
        deciding = frozenset[Var]().union(*(each.variables for each in _deciding(loop.body)))
        deciding -= {s.states for s in walk(loop.body) if isinstance(s, Launch)}
        visits, samples = len(indices), self.assumptions.samples if self.assumptions else None
        if deciding.isdisjoint(influenced(loop.body, [loop.index, *carried])):
            visits = min(visits, 1)
        elif samples and deciding.isdisjoint(influenced(loop.body, carried)):
            visits = min(visits, samples)
        self._steps += visits
        if self._steps > _MOST_STEPS:
            raise PglcError(f"the loops around its launches take more than the limit of {_MOST_STEPS} steps")
        for start, end in pairwise(len(indices) * at // max(visits, 1) for at in range(visits + 1)):
            self.known[loop.index] = index(indices[(start + end) // 2])
            self.repeat(loop.body, end - start)


def _whole_numbers(mean: float) -> list[tuple[int, float]]:
    """One or two, each with its share, that have this mean."""
    below = floor(mean)
    return [(below, 1)] if below == mean else [(below, 1 + below - mean), (below + 1, mean - below)]


def _deciding(block: Block) -> Iterator[Expr]:
    for stmt in walk(block):
        if isinstance(stmt, Launch):
            yield from sizes_of(stmt.mapping.kernel)
            merged = (each.merged for each in stmt.mapping.kernel.loops if isinstance(each, Repeat))
            yield from (value for block in merged for value in _deciding(block))
        elif stmt.has_loops or has_launches(stmt):
            yield from stmt.values
