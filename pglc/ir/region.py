"""A region: one loop of the program, with everything that enters and leaves it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pglc.ir.build import TRUE
from pglc.ir.decisions import Decision
from pglc.ir.expr import Const, Expr, Op, Var, nodes
from pglc.ir.machine import Machine
from pglc.ir.remarks import Location
from pglc.ir.stmt import Block, Call, Invoke, Stmt, While, assigned, walk

MINIMUM_CYCLES = 4000  # below this a call runs the original loop, as in the runtime's header
_MOST_SET_UP_VALUES = 80

Object = tuple[str, ...]  # a variable or an allocation site, and then some of the calls that led to it


def may_be_same(first: Object, second: Object) -> bool:
    return first[: len(second)] == second[: len(first)]


@dataclass(frozen=True)
class Provenance:
    """What the rest of the module says about a value that enters a region.

    A pointer lies in one of its `objects`, if they are known. `roots` are the same without looking outside
    the function, so they may be arguments; with `restrict`, all are restrict-qualified ones. `likely` is an
    integer's probable value, and only ever steers a choice between legal schedules.
    """

    objects: frozenset[Object] | None = None
    roots: frozenset[str] | None = None
    restrict: bool = False
    is_private: bool = False  # a local variable that nothing but the region's loop uses
    readable_bytes: int = 0  # that surely follow the pointer
    object_bytes: int = 0  # at most, if the pointer is the start of its object
    size: Expr | None = (
        None  # the same as a value in the region's parameters, which also serves for malloc(n)
    )
    table: tuple[Const, ...] = ()  # its contents, if it is a small array of constant integers
    likely: int | None = None

    def apart_from(self, other: "Provenance") -> bool:
        """Whether no byte can be written through one pointer and reached through the other."""
        if (self.restrict or other.restrict) and self.roots and other.roots and not self.roots & other.roots:
            return True
        if self.objects is None or other.objects is None:
            return False
        return not any(may_be_same(a, b) for a in self.objects for b in other.objects)


@dataclass(frozen=True, eq=False)
class Require(Stmt):
    """Gives the call up to the original loop unless `condition` holds. `reason` says what it checks."""

    VALUES = ("condition",)
    condition: Expr
    reason: str


def guard_reasons(guard: Block) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.reason for each in guard if isinstance(each, Require)))


@dataclass(frozen=True)
class Region:
    """Runs `prologue`, `guard` and `body` in turn. Only the body writes the program's memory.

    `parameters` come from the host and `results` go back to it. The prologue sets further constants of the
    call, such as bounds loaded from a struct, and is safe to run whatever the parameters are. A region that
    `reassociates` may give other floating-point results than the loop, because the user allows it.
    Where flags do so, and not a pragma, it also `approximates`: a GPU may use its own math library.

    With a `side`, it is the version in which its steady branch goes that way. It is then right only for the
    calls to which it `applies`.
    """

    location: Location
    parameters: tuple[Var, ...]
    results: tuple[Var, ...]
    body: Block
    prologue: Block = ()
    guard: Block = ()
    provenance: Mapping[Var, Provenance] = field(default_factory=dict)
    likely_members: Mapping[tuple[str, int], int] = field(default_factory=dict)
    likely_trips: Mapping[Location, float] = field(default_factory=dict)  # from a profile
    reassociates: bool = False
    approximates: bool = False
    runs_once: bool = False  # by a guess
    side: bool | None = None
    applies: Expr = TRUE

    @property
    def constants(self) -> frozenset[Var]:
        """The variables that keep one value throughout the guard and the body."""
        return assigned(self.prologue).union(self.parameters)

    @property
    def is_set_up(self) -> bool:
        """Whether it only fills memory, once, with simple functions of its indices."""
        statements = list(walk(self.body))
        values = list(nodes(*(value for stmt in statements for value in stmt.values)))
        return (
            self.runs_once
            and not self.results
            and len(values) <= _MOST_SET_UP_VALUES
            and not any(each.loads or isinstance(each, Call | Invoke | While) for each in statements)
            and all(each.stores for each in statements if each.has_loops)
        )

    @property
    def has_floats(self) -> bool:
        """Whether anything in it could raise a floating-point flag or follow the rounding mode."""
        statements = list(walk((*self.prologue, *self.body)))
        values = nodes(*(value for stmt in statements for value in stmt.values))
        return any(isinstance(each, Call | Invoke) for each in statements) or any(
            isinstance(each, Op) and "float" in (each.type.kind, *(arg.type.kind for arg in each.args))
            for each in values
        )


@dataclass(frozen=True)
class Version:
    """A region's body as scheduled for one machine, and the last part of its guard.

    That part has its own, scheduled form of the region's checks that it `replaces`.
    """

    machine: Machine
    guard: Block
    body: Block
    replaces: Block = ()

    def whole_guard(self, region: Region) -> Block:
        return (*(each for each in region.guard if each not in self.replaces), *self.guard)


@dataclass(frozen=True)
class Gate:
    """What the host works out by itself, from the parameters and what the `prologue` sets.

    `is_large` is a rough test of a call's cost against MINIMUM_CYCLES. `cycles` is there if the host can
    also work out the cost itself, as a 64-bit integer.
    """

    is_large: Expr = TRUE
    prologue: Block = ()
    cycles: Expr | None = None


@dataclass(frozen=True)
class Schedule:
    """A region's CPU versions, and what was done to make them.

    `cycles` is the original loop's modelled cost, in terms of what `cycles_prologue` sets.
    """

    machine: Machine
    versions: tuple[Version, ...]
    cycles_prologue: Block
    cycles: Expr
    gate: Gate
    serial_speedup: float
    decisions: tuple[Decision, ...] = ()
