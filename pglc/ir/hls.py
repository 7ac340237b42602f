"""A function as high-level synthesis (HLS) sees it: a tree of loops with their counts, work and pragmas."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

Operations = Mapping[str, int]
"""Counts by kind. The kinds are those of LATENCIES."""

# Cycles at 100 MHz. An `f` is a float, and a `d` a double. Several simple operations fit in one cycle.
LATENCIES = {
    **{"simple": 0.2, "mul": 1.0, "div": 36.0, "load": 1.0, "store": 1.0, "convert": 3.0, "compare": 1.0},
    **{"fadd": 3.0, "fmul": 2.0, "fdiv": 9.0, "fmath": 10.0},
    **{"dadd": 4.0, "dmul": 4.0, "ddiv": 21.0, "dmath": 20.0},
}
ASSUMED_TRIPS = 20


def latency_of(path: Operations) -> float:
    return sum(LATENCIES[kind] * count for kind, count in path.items())


@dataclass(frozen=True)
class Pragma:
    """Such as `accel parallel` with {"factor": "4"}. Only values keep their case, and a flag's is empty."""

    name: str
    options: Mapping[str, str]
    line: int


@dataclass(frozen=True, eq=False)
class Array:
    """`row_bytes` divides the distance between any two of its rows. It `has_rows` if its type says so."""

    name: str
    size_bytes: int
    element_bytes: int
    row_bytes: int
    has_rows: bool
    is_argument: bool
    is_read: bool
    is_written: bool


@dataclass(frozen=True)
class Access:
    """`strides` are in bytes, for each loop that moves it. One that is not constant is None."""

    array: Array
    is_store: bool
    strides: Mapping[str, float | None]
    offset_bytes: float


@dataclass(frozen=True, eq=False)
class Loop:
    """A loop, or a function's body, which runs once. Its operations and accesses leave out its children's.

    `trips` is the most that it takes, and ASSUMED_TRIPS unless it `is_counted`. `path` is the slowest through
    one iteration, and `recurrence` the slowest from one iteration to the next. It `is_carried` if iterations
    may depend on each other at all, and `is_reduction` if they do so only by adding to one place.
    """

    label: str
    line: int
    trips: int
    mean_trips: float
    is_counted: bool = True
    operations: Operations = field(default_factory=dict)
    accesses: tuple[Access, ...] = ()
    path: Operations = field(default_factory=dict)
    recurrence: Operations = field(default_factory=dict)
    is_carried: bool = False
    is_reduction: bool = False
    branches: int = 0
    pragmas: tuple[Pragma, ...] = ()
    children: tuple["Loop", ...] = ()

    def nested(self) -> Iterator["Loop"]:
        """This loop and all inside it."""
        yield self
        for child in self.children:
            yield from child.nested()
