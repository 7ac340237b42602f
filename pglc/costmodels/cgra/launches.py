"""Follows a region's host code at given sizes, to find what it launches and how often."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from pglc.costmodels.cgra.host import UNKNOWN_STRIDE_BYTES, has_launches
from pglc.costmodels.cpu.nest import NestModel
from pglc.costmodels.cpu.sizes import Guess
from pglc.errors import PglcError
from pglc.ir.build import index
from pglc.ir.cgra import Dataflow, Launch
from pglc.ir.dataflow import influenced
from pglc.ir.expr import Const, Expr, Var, ordered
from pglc.ir.interpreter import Interpreter
from pglc.ir.machine import Machine
from pglc.ir.poly import poly
from pglc.ir.printer import show
from pglc.ir.stmt import Assign, Block, For, Stmt, While, walk

_MOST_STEPS = 300_000
GUESSED_COUNT = "the count of a loop depends on data"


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

    A loop whose count is data takes `trips`, but none may depend on the `missing` names. A loop whose
    iterations differ is followed at `samples` of them, if that is given.
    """

    trips: int
    missing: frozenset[str] = frozenset()
    samples: int | None = None


class Trace(Interpreter):
    """`cpu_cycles` are those of the loops that the host keeps."""

    def __init__(self, machine: Machine, known: Mapping[Expr, Expr], constants: frozenset[Var]) -> None:
        super().__init__(known)
        self.machine, self.constants = machine, constants
        self.assumptions: Assumptions | None = None
        self.launches: Counter[Sized] = Counter()
        self.cpu_cycles = 0.0
        self.notes: dict[str, None] = {}
        self._steps = 0
        self._times = 1  # that the statement at hand stands for

    @property
    def integers(self) -> dict[Var, int]:
        return {k: v.value for k, v in self.known.items() if isinstance(k, Var) and isinstance(v, Const)}

    def repeat(self, block: Block, times: int) -> None:
        """Runs a block once, and counts it so many times."""
        outer, self._times = self._times, self._times * times
        self.run(block)
        self._times = outer

    def guessed_trips(self) -> int:
        if not self.assumptions:
            raise PglcError(
                "the cost depends on a loop whose count is not known when it starts: use --model token"
            )
        self.notes[GUESSED_COUNT] = None
        return self.assumptions.trips

    def _unless_data(self, expr: Expr) -> int | None:
        value = self.value(expr)
        if isinstance(value, Const):
            return value.value
        if self.assumptions and not self._is_missing(value):
            return None
        names = [each.name for each in ordered(value.variables) if each.type.kind == "int"]
        if names and not value.loads:
            raise PglcError(f"the cost depends on {names[0]}: give it with --set {names[0]}=VALUE")
        raise PglcError(f"the cost depends on {show(value)}, which is data: use --model token")

    def _is_missing(self, value: Expr) -> bool:
        missing = self.assumptions.missing if self.assumptions else ()
        return not value.loads and any(each.name in missing for each in value.variables)

    def _sizes(self, kernel: Dataflow) -> Iterator[int]:
        for size in sizes_of(kernel):
            if (number := self._unless_data(size)) is None:
                number = self.guessed_trips() if size in kernel.trips else UNKNOWN_STRIDE_BYTES
            yield number

    def assign(self, stmt: Assign) -> None:
        """A value in terms of parameters is kept too, so that an error can name the one that is missing."""
        super().assign(stmt)
        value = self.known[stmt.target]
        is_symbolic = (stmt.target in self.constants and not value.loads) or self._is_missing(value)
        if not isinstance(value, Const) and not is_symbolic:
            self.forget(stmt)

    def undecided(self, stmt: Stmt) -> None:
        if stmt.has_loops or has_launches(stmt):
            self.notes["a loop under a condition on data is taken to run"] = None
        self.run(max(stmt.blocks, key=lambda b: (any(map(has_launches, b)), any(s.has_loops for s in b))))

    def effect(self, stmt: Stmt) -> None:
        if isinstance(stmt, Launch):
            self.launches[Sized(stmt, tuple(self._sizes(stmt.mapping.kernel)))] += self._times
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
            self.notes["the count of a loop on the CPU is a guess"] = None
        self.cpu_cycles += self._times * NestModel(self.machine, guess).plain((), (loop,))

    def _indices(self, loop: For) -> range | None:
        lower, upper = map(self._unless_data, (loop.lower, loop.upper))
        return None if lower is None or upper is None else range(lower, upper)

    def _uncounted(self, loop: For | While) -> None:
        span = self._unless_data((poly(loop.upper) - loop.lower).expr()) if isinstance(loop, For) else None
        self.forget(loop)
        self.repeat(tuple(loop.children), self.guessed_trips() if span is None else max(span, 0))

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


def _deciding(block: Block) -> Iterator[Expr]:
    for stmt in walk(block):
        if isinstance(stmt, Launch):
            yield from sizes_of(stmt.mapping.kernel)
        elif stmt.has_loops or has_launches(stmt):
            yield from stmt.values
