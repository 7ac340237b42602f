"""Follows a region's host code at given sizes, to find what it launches and how often."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pglc.costmodels.cgra.host import UNKNOWN_STRIDE_BYTES, has_launches
from pglc.costmodels.cpu.nest import NestModel
from pglc.costmodels.cpu.sizes import Guess
from pglc.errors import PglcError
from pglc.ir.build import Rewriter, index
from pglc.ir.cgra import Dataflow, Launch
from pglc.ir.dataflow import influenced
from pglc.ir.expr import Const, Expr, Var, ordered
from pglc.ir.machine import Machine
from pglc.ir.poly import poly
from pglc.ir.printer import show
from pglc.ir.stmt import Assign, Block, For, If, Stmt, walk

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


class Leeway(NamedTuple):
    """Lets a trace go on where it would stop, and cut long work short.

    A loop whose count is data takes `turns`, but none may depend on the `missing` names. A loop whose turns
    differ is followed at `samples` of them, if that is given.
    """

    turns: int
    missing: frozenset[str] = frozenset()
    samples: int | None = None


@dataclass
class Trace:
    """`known` are the integers whose values are. `cpu_cycles` are those of the loops that the host keeps."""

    machine: Machine
    known: dict[Expr, Expr]
    constants: frozenset[Var]
    launches: Counter[Sized] = field(default_factory=Counter)
    cpu_cycles: float = 0.0
    notes: dict[str, None] = field(default_factory=dict)
    steps: int = 0
    leeway: Leeway | None = None

    def _value(self, expr: Expr) -> Expr:
        return Rewriter(before=self.known.get)(expr)

    def number(self, expr: Expr) -> int:
        value = self._value(expr)
        if isinstance(value, Const):
            return value.value
        if names := [
            each.name for each in ordered(value.variables) if each.type.kind == "int" and not value.loads
        ]:
            raise PglcError(f"the cost depends on {names[0]}: give it with --set {names[0]}=VALUE")
        raise PglcError(f"the cost depends on {show(value)}, which is data: use --model token")

    def _unless_data(self, expr: Expr) -> int | None:
        value = self._value(expr)
        if self.leeway and not isinstance(value, Const) and not self._is_missing(value):
            return None
        return self.number(value)

    def _is_missing(self, value: Expr) -> bool:
        missing = self.leeway.missing if self.leeway else ()
        return not value.loads and any(each.name in missing for each in value.variables)

    def guessed_turns(self) -> int:
        if not self.leeway:
            raise PglcError(
                "the cost depends on a loop whose count is not known when it starts: use --model token"
            )
        self.notes[GUESSED_COUNT] = None
        return self.leeway.turns

    def _sizes(self, kernel: Dataflow) -> Iterator[int]:
        for size in sizes_of(kernel):
            if (number := self._unless_data(size)) is None:
                number = self.guessed_turns() if size in kernel.trips else UNKNOWN_STRIDE_BYTES
            yield number

    def guess(self, block: Block) -> Guess:
        return Guess(
            None,
            {k: v.value for k, v in self.known.items() if isinstance(k, Var) and isinstance(v, Const)},
            block,
        )

    def follow(self, block: Block, times: int = 1) -> None:
        for stmt in block:
            if isinstance(stmt, Launch):
                self.launches[Sized(stmt, tuple(self._sizes(stmt.mapping.kernel)))] += times
            elif isinstance(stmt, Assign):
                self._set(stmt.target, self._value(stmt.value))
            elif isinstance(stmt, If):
                self.follow(self._branch(stmt), times)
            elif isinstance(stmt, For) and has_launches(stmt):
                self._loop(stmt, times)
            elif has_launches(stmt):
                self._uncounted(stmt, times)
            else:
                self._on_cpu(stmt, times)

    def _set(self, name: Var, value: Expr) -> None:
        """A value in terms of parameters is kept too, so that an error can name the one that is missing."""
        if (
            isinstance(value, Const)
            or (name in self.constants and not value.loads)
            or self._is_missing(value)
        ):
            self.known[name] = value
        else:
            self.known.pop(name, None)

    def _branch(self, stmt: If) -> Block:
        if isinstance(test := self._value(stmt.condition), Const):
            return stmt.then if test.value else stmt.otherwise
        if stmt.has_loops or has_launches(stmt):
            self.notes["a loop under a condition on data is taken to run"] = None
        return max(
            stmt.blocks, key=lambda block: (any(map(has_launches, block)), any(s.has_loops for s in block))
        )

    def _on_cpu(self, stmt: Stmt, times: int) -> None:
        self._forget(stmt)
        if not stmt.has_loops or (isinstance(stmt, For) and self._turns(stmt) == range(0)):
            return
        guess = self.guess((stmt,))
        if any(
            not isinstance(s, For) or guess.span(s) is None
            for s in walk((stmt,))
            if s.has_loops and not isinstance(s, If)
        ):
            self.notes["the count of a loop on the CPU is a guess"] = None
        self.cpu_cycles += times * NestModel(self.machine, guess).plain((), (stmt,))

    def _forget(self, stmt: Stmt) -> None:
        for name in stmt.assigns:
            self.known.pop(name, None)

    def _turns(self, loop: For) -> range | None:
        lower, upper = map(self._unless_data, (loop.lower, loop.upper))
        return None if lower is None or upper is None else range(lower, upper)

    def _uncounted(self, loop: Stmt, times: int) -> None:
        span = self._unless_data((poly(loop.upper) - loop.lower).expr()) if isinstance(loop, For) else None
        self._forget(loop)
        self.follow(tuple(loop.children), times * (self.guessed_turns() if span is None else max(span, 0)))
        self._forget(loop)

    def _loop(self, loop: For, times: int) -> None:
        if (turns := self._turns(loop)) is None:
            self._uncounted(loop, times)
            return
        carried = [name for name in loop.assigns if name in self.known]
        deciding = frozenset[Var]().union(*(each.variables for each in _deciding(loop.body)))
        deciding -= {s.states for s in walk(loop.body) if isinstance(s, Launch)}
        visits = len(turns)
        if deciding.isdisjoint(influenced(loop.body, [loop.index, *carried])):
            visits = min(visits, 1)
        elif self.leeway and self.leeway.samples and deciding.isdisjoint(influenced(loop.body, carried)):
            visits = min(visits, self.leeway.samples)
        self.steps += visits
        if self.steps > _MOST_STEPS:
            raise PglcError(f"the loops around its launches take more than the limit of {_MOST_STEPS} steps")
        for start, end in pairwise(len(turns) * at // max(visits, 1) for at in range(visits + 1)):
            self.known[loop.index] = index(turns[(start + end) // 2])
            self.follow(loop.body, times * (end - start))
        self._forget(loop)


def _deciding(block: Block) -> Iterator[Expr]:
    for stmt in walk(block):
        if isinstance(stmt, Launch):
            yield from sizes_of(stmt.mapping.kernel)
        elif stmt.has_loops or has_launches(stmt):
            yield from stmt.values
