"""What pglc did with each loop, or why it did nothing."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum

WRITTEN = "`@`"  # in a note, it stands for the expression that is written at the note's place


@dataclass(frozen=True, order=True)
class Location:
    """A place in the user's source. Line 0 means that the input carried no locations."""

    file: str
    line: int
    column: int
    function: str


class Obstacle(Enum):
    """Why a loop was left as it was."""

    CALL = "call"
    CONTROL_FLOW = "control-flow"
    OPERATION = "operation"
    UNCOUNTED = "uncounted"
    DEPENDENCE = "dependence"
    ALIASING = "aliasing"
    UNPROFITABLE = "unprofitable"
    DISABLED = "disabled"
    BUDGET = "budget"
    INTERNAL = "internal-error"


@dataclass(frozen=True)
class Note:
    """A detail of a remark, about the expression or statement at `location`."""

    location: Location
    text: str


@dataclass(frozen=True)
class Remark:
    """One loop's fate.

    `devices` is empty, and `obstacle` set, when the loop is left as it was. `reason` is a sentence for the
    user either way; `hint` is the change that would unlock a missed loop, and `guards` are the run-time
    checks in front of a transformed one. `notes` point at the obstacles. A loop that shares a region with its
    neighbours is `joined_at` the line of the first, under which PGLC_STATS counts them all. Of a loop that
    `is_coarse`, it times only the iterations that threads ran. `fallbacks` are what to say of a loop if its
    coarse version, or that of a loop around it, always fails its checks.
    """

    location: Location
    devices: tuple[str, ...]
    reason: str
    obstacle: Obstacle | None = None
    hint: str | None = None
    guards: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    joined_at: int | None = None
    is_coarse: bool = False
    fallbacks: tuple["Remark", ...] = ()

    def with_files(self, moved: Callable[[Location], Location]) -> "Remark":
        """With other names for the files of its notes and its fallbacks, and of itself."""
        notes = tuple(Note(moved(each.location), each.text) for each in self.notes)
        fallbacks = tuple(each.with_files(moved) for each in self.fallbacks)
        return replace(self, location=moved(self.location), notes=notes, fallbacks=fallbacks)


class Refusal(Exception):
    """Raised by any phase to leave the loop at hand as it was. `inner` are those of loops inside it.

    A name goes in backticks, so that the report can hold it against the source.
    """

    def __init__(
        self,
        obstacle: Obstacle,
        reason: str,
        hint: str | None = None,
        inner: Mapping[Location, "Refusal"] | None = None,
        notes: Iterable[Note] = (),
    ) -> None:
        super().__init__(reason)
        self.obstacle = obstacle
        self.reason = reason
        self.hint = hint
        self.inner = inner or {}
        self.notes = tuple(notes)
