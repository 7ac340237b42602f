"""What a target did to a loop, as values. Code tests the kind; only this module knows the words."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from pglc.ir.remarks import Location, Note, Refusal


class Technique(Enum):
    """Each value is the phrase for the user, with a place for each of a decision's details.

    Stored tuning records name schedules by these phrases, so changing one needs a migration.
    """

    THREADS = "threads"
    SIMD_LANES = "{} SIMD lanes across {}"
    REGISTER_ROWS = "{} rows of {} in registers"
    INTERCHANGE = "interchanged"
    CACHE_TILES = "cache tiles"
    PACKING = "packed operands"
    REDUCTION = "reduction of {}"
    PRIVATISATION = "private copies of {}"
    PRIVATE_HISTOGRAM = "a histogram {} for each thread"
    FUSION = "fused"
    DISTRIBUTION = "split"
    DECOUPLING = "the ordered part split off"
    TABULATION = "repeated values put in tables"
    ONE_RESIDUE = "only the iterations of one parity"
    WAVEFRONT = "a wavefront of tiles on threads"
    SKEWED_TILES = "skewed tiles"
    ANTI_DIAGONALS = "anti-diagonals"
    PIVOT_BLOCKS = "blocks of {} pivots"
    PIVOT_SPLIT = "split at the pivot"
    TASKS = "tasks"
    VERSIONS = "a version for one side of a branch"
    SMALL_SIZE = "a version for when its size is {}"
    INSPECTOR = "an inspection of its indices"
    VECTOR_SEARCH = "searched a vector at a time"
    SIEVE = "its test made in SIMD lanes, and the iterations that pass it run in order"

    COARSE_THREADS = "threads, with all that it calls"
    INSPECTED_THREADS = "threads, after an inspection of its addresses"
    GENERATOR = "its generator run ahead"
    INPUT_AHEAD = "its input read ahead"
    PRIVATE_SCRATCH = "private copies of its scratch memory"
    ORDERED_SUMS = "its sums applied in order"
    ORDERED_OUTPUT = "its output written in order"
    SPECULATION = "work past an early exit undone"

    DIVIDING_TASKS = "its recursive calls run as tasks, each on its own part of the arrays"
    SEARCH_TASKS = "the branches of its search run as tasks"

    JOINED_AS_TASKS = "one of the tasks from line {} to line {}"
    JOINED_BY_FUSION = "fused with its neighbours from line {} to line {}"
    JOINED_ON_A_GPU = "its arrays stay on a GPU from line {} to line {}"

    NOT_TUNED = "not tuned, since {}"
    RANKED_BY_BLOCKS = "lanes and rows ranked by the block model"
    TUNED_IN_VAIN = "tuned at {}: none of {} schedules beat the model's choice"
    TUNED = "tuned at {}: the best of {} schedules, {:.2f}x as fast as the model's choice"

    SHARED_BINS = "bins of {} in shared memory"
    DEVICE_REDUCTION = "a reduction"
    SHARED_TILES = "tiles in shared memory and registers"
    SHARED_STENCIL = "a stencil in shared memory"
    THREAD_COARSENING = "several rows for each thread"
    RESIDENT_ARRAYS = "arrays kept on the device"
    CPU_SHARE = "a share for the CPU"
    FIRST_CHOICE = "the mapper prefers the {}"
    CROSSOVER = "the {} from {:.1e} cycles"

    MODULO_SCHEDULE = "II {} (bounds: compute {}, memory ports {}, recurrence {}{})"
    ONE_LANE = "1 lane"
    LANES = "{} lanes"
    UNROLLING = "unrolled by {}"
    SCRATCHPAD_TILES = "tiles of {} KiB"


@dataclass(frozen=True)
class Decision:
    """A target outside this package may bring a `kind` of its own, whose value is likewise its phrase."""

    kind: Enum
    details: tuple[object, ...] = ()


def decided(kind: Enum, *details: object) -> Decision:
    return Decision(kind, details)


def uses(decisions: Iterable[Decision], kind: Enum) -> bool:
    return any(each.kind is kind for each in decisions)


def worded(decisions: Iterable[Decision]) -> str:
    def detail(value: object) -> object:
        return ", ".join(value) if isinstance(value, tuple) else value

    return ", ".join(each.kind.value.format(*map(detail, each.details)) for each in decisions)


class Device(NamedTuple):
    """`name` is as in JSON, and `place` as in "on a GPU"."""

    name: str
    place: str


HOST = Device("cpu", "the CPU")


@dataclass(frozen=True)
class Applied:
    """A target has a version of the loop. `guards` say what its run-time checks make sure of.

    `choice` is how the runtime is to choose that version, where there is something to tell. `suspects` are
    the accesses that a coarse loop's checks are about.
    """

    decisions: tuple[Decision, ...]
    guards: tuple[str, ...] = ()
    choice: tuple[Decision, ...] = ()
    suspects: tuple[Note, ...] = ()


class PartOf(NamedTuple):
    """A target's version of an enclosing loop covers this one."""

    nest: Location


Verdict = Applied | PartOf | Refusal


@dataclass
class Outcome:
    """All that became of one loop or call: each device's verdict, and how it was joined with neighbours.

    `obstacle` is what stopped it before any device was asked, and `ties` are the obstacles behind that one.
    If it `is_coarse`, it is in a coarse loop or is one, and had no version of its own, for the reason that
    is `without_coarse`. `fallbacks` are as in a Remark.
    """

    location: Location
    verdicts: dict[Device, Verdict] = field(default_factory=dict)
    joins: dict[Applied, Device] = field(default_factory=dict)
    obstacle: Refusal | None = None
    ties: list[Refusal] = field(default_factory=list)
    coarse_refusal: Refusal | None = None
    is_coarse: bool = False
    without_coarse: Refusal | None = None
    fallbacks: list[Refusal] = field(default_factory=list)

    def add_coarse(self, device: Device, verdict: Applied | PartOf) -> None:
        """A coarse loop stands behind any version that the device has of the loop itself."""
        if not isinstance(self.verdicts.get(device), Applied):
            earlier = self.verdicts.get(device, self.obstacle)
            if not isinstance(earlier, PartOf):
                self.is_coarse, self.without_coarse = True, earlier if isinstance(earlier, Refusal) else None
            self.verdicts = {device: verdict} | self.verdicts | {device: verdict}
            self.obstacle = None if isinstance(verdict, Applied) else self.obstacle

    @property
    def devices(self) -> tuple[Device, ...]:
        own = (device for device, each in self.verdicts.items() if not isinstance(each, Refusal))
        return tuple(dict.fromkeys((*own, *self.joins.values())))
