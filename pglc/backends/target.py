"""What the pipeline asks of a device. A target is one folder here, and a line in `driver/targets.py`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from pglc.backends.abi import CALL_SLOTS, Compiled
from pglc.frontend.chains import Chain, Step
from pglc.frontend.loops import SourceLoop
from pglc.frontend.outline import Summary
from pglc.frontend.recursions import Recursion
from pglc.ir.decisions import Applied, Device
from pglc.ir.llvm.module import Function, Site
from pglc.ir.region import Region
from pglc.ir.remarks import Location, Obstacle, Refusal
from pglc.ir.stmt import invokes

if TYPE_CHECKING:  # a file whose loops are all refused must not wait for isl or MLIR to load
    from pglc.backends.builder import Builder
    from pglc.costmodels.estimate import Estimate
    from pglc.passes.legality.facts import Facts


MOST_UNITS = 12  # loops and calls in one joined region


class Claim(IntEnum):
    """How much of a loop nest a plan asks for."""

    BESIDE = auto()  # it is kept only beside a plan that takes the nest
    LOOP = auto()  # the loops inside still get regions, for the calls that this plan does not run
    NEST = auto()  # the loops inside get none
    SOLE = auto()  # and no later target is asked


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A target's version of a region. Of a region's plans, the largest claim gives the dispatch its
    `compiled`: the test for enough work, the original loop's cost, and any versions for the CPU."""

    compiled: Compiled
    claim: Claim

    def code(self) -> Mapping[str, Region]:
        """Each piece of its code under a title, for the verifier and for --print-after."""
        return {}

    def appendix(self) -> str:
        """For --print-after, any part of it that is not a region."""
        return ""


@dataclass(frozen=True)
class Candidate:
    """A normalised loop or sequence of loops, and what the targets asked so far have made of it.

    `enclosing` are the targets that have a version of a loop around it. Unless it `is_guarded`, the loop
    could not be normalised, and any two of its pointers may overlap.
    """

    source: SourceLoop | Chain
    symbol: str
    region: Region
    facts: Facts
    site: Site
    enclosing: frozenset[Target[Any]] = frozenset()
    plans: dict[Target[Any], Plan] = field(default_factory=dict)
    refusals: dict[Target[Any], Refusal] = field(default_factory=dict)
    is_guarded: bool = True

    @property
    def main(self) -> Plan | None:
        return max(reversed(self.plans.values()), key=lambda plan: plan.claim, default=None)

    @property
    def takes_nest(self) -> bool:
        return self.main is not None and self.main.claim >= Claim.NEST

    def refuse_calls(self) -> None:
        """For a device that cannot call the program's own functions."""
        if self.site.thunks:
            called = "".join(f" `{each.name}()`," for each in invokes(self.region.body)[:1]) or " a function"
            raise Refusal(Obstacle.CALL, f"it calls{called} which is not inlined")


class Chooser(NamedTuple):
    """The runtime's functions that choose among a region's versions and time its original loop.

    `enter` takes the region, its frame, `call_slots` words of the caller's stack, and then any `descriptors`.
    """

    enter: str = "pglc_enter"
    leave: str = "pglc_leave"
    descriptors: tuple[str, ...] = ()
    call_slots: int = CALL_SLOTS


class Offer(NamedTuple):
    """`i32 function(descriptor, frame, call)` may run the region before any chooser is asked.

    It returns 0 if it declines, 1 if it has run the region, and 2 if only the original loop may run.
    """

    function: str
    descriptor: str


@dataclass(frozen=True)
class Code:
    """`functions` writes into the regions' module, and `definitions` gives lines for the host module.

    They are called in different processes. Of a region's choosers, the last is used.
    """

    functions: Callable[[Builder], None]
    definitions: Callable[[], Iterable[str]]
    chooser: Chooser | None = None
    offer: Offer | None = None


LoopKey = tuple[Function, str]  # the label is the header's


@dataclass(frozen=True)
class Neighbourhood:
    """For joining neighbouring loops and calls: what became of each single loop, and the way to try a chain.

    `attempt` normalises the chain, and keeps it as a region if the given function plans it without refusing.
    `concurrent` are the units that run as tasks, which are joined in no other way.
    """

    candidates: Mapping[LoopKey, Candidate]
    attempt: Callable[[Chain, Target[Any], Callable[[Candidate], Plan], Enum], bool]
    concurrent: set[Step] = field(default_factory=set)

    def of(self, unit: Step) -> Candidate | None:
        """None for a call, and for a loop that makes calls or could not be normalised."""
        found = isinstance(unit, SourceLoop) and self.candidates.get((unit.flow.function, unit.loop.header))
        return found if found and not found.site.thunks else None

    def may_share(self, target: Target[Any], *pair: Step) -> bool:
        """Whether the target has a version of both loops, and they have a pointer in common."""
        both = [each for each in map(self.of, pair) if each and target in each.plans]
        pointers = [
            {text for name, text in each.site.arguments.items() if name.type.kind == "ptr"} for each in both
        ]
        return len(both) == 2 and self.concurrent.isdisjoint(pair) and bool(pointers[0] & pointers[1])


def linked(chain: Chain, are_linked: Callable[[Step, Step], bool]) -> Iterator[Chain]:
    """The parts of a chain in which each unit is linked to the next."""
    for is_linked, group in groupby(pairwise(chain.units), lambda pair: are_linked(*pair)):
        if is_linked:
            links = list(group)[: MOST_UNITS - 1]
            yield chain.between(links[0][0], links[-1][1])


class Coarse(Protocol):
    """A target's version of a whole loop, which needs no region: its code joins the host module."""

    @property
    def loop(self) -> SourceLoop: ...

    @property
    def applied(self) -> Applied: ...

    def definitions(self, first_node: int) -> Iterable[str]:
        """Lines for the host module. Its metadata is numbered from `first_node`."""

    def insert(self, blocks: dict[str, list[str]]) -> tuple[str, list[str]]:
        """Edits its function, adding no line to a block. Returns the loop's new first block, and allocas."""

    def listing(self) -> str:
        """For --print-after."""


class Redirection(Protocol):
    """A target's version of a recursion. Its entries call `callee` in the place of the function itself."""

    @property
    def recursion(self) -> Recursion: ...

    @property
    def callee(self) -> str: ...

    @property
    def applied(self) -> Applied: ...

    def definitions(self, first_node: int) -> Iterable[str]:
        """As for a coarse loop."""

    def listing(self) -> str:
        """For --print-after."""


P = TypeVar("P", bound=Plan)


class Target(Protocol[P]):
    """One is made for each module, so it may keep a budget for the whole file."""

    device: Device
    takes_unguarded: bool = False  # whether it is also offered the loops that cannot be normalised

    def plan(self, candidate: Candidate) -> P | None:
        """Raises `Refusal` to tell the user why there is no version. None declines without a word."""

    def reads_besides(self, function: Function) -> object:
        """Plans are cached, so this must have all that `plan` takes from the host, but for its machine."""
        return None

    def adopted(self, plan: P, candidate: Candidate) -> P | None:
        """A new or cached plan, after any step that depends on the module's other loops. It may refuse."""
        return plan

    def cost(self, plan: P) -> Estimate:
        """The seconds of one call at likely sizes."""

    def emit(self, plan: P, compiled: Compiled) -> Code:
        """`compiled` is the one that the dispatch uses, which may be another plan's."""

    def describe(self, plan: P) -> Mapping[Location, Applied | Refusal]:
        """What it did with the region's loop, or with loops inside it."""

    def join(self, chain: Chain, neighbourhood: Neighbourhood) -> None:
        """May join parts of a chain into regions of their own."""
        return

    def coarsen(self, loops: Sequence[tuple[SourceLoop, Summary, str]]) -> Iterable[Coarse | Refusal]:
        """An answer for each loop, which comes with its symbol, or none at all."""
        return ()

    def divide(self, recursion: Recursion, symbol: str) -> Redirection | None:
        """May run a recursion's calls as tasks. It refuses or declines as `plan` does."""
        return None

    def listing(self, plans: Sequence[P], form: str) -> str | None:
        """What --emit writes, if the form is this target's."""
        return None
