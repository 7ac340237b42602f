"""Measured times of a loop's schedules, a case on each line of a JSON Lines file."""

import json
import lzma
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pglc.costmodels.ranker.model import compared
from pglc.errors import PglcError
from pglc.support.files import replacing

VERSION = 1
SHIPPED = Path(__file__).with_name("measured")
_MOST_SLOWDOWN = 0.8


@dataclass(frozen=True)
class Timed:
    """A schedule, with the seconds of one call of its region on one thread and on all.

    Each is the least of some runs, and `again` is `seconds` by as many other runs.
    """

    schedule: str
    inputs: Mapping[str, float]
    serial: float
    threaded: float
    again: float

    @property
    def seconds(self) -> float:
        """The runtime settles on the faster."""
        return min(self.serial, self.threaded)


@dataclass(frozen=True)
class Call:
    """The seconds of a smaller call, under the original loop and the first schedule. `cycles` is modelled."""

    cycles: float
    original: float
    serial: float
    threaded: float


@dataclass(frozen=True)
class Case:
    """One loop, planned for some `sizes` and timed at them. The analytical choice is the first schedule.

    `cycles` and `speedup` are modelled for its whole region: the original's, and the gain on one thread.
    """

    program: str
    place: str
    sizes: str
    cpu: str
    threads: int
    cycles: float
    speedup: float
    inputs: Mapping[str, float]
    original: float
    schedules: tuple[Timed, ...]
    smaller: tuple[Call, ...]

    @property
    def slowdowns(self) -> list[float]:
        """What a ranker is to predict. How bad a very bad schedule is does not matter."""
        logs = [math.log2(each.serial * each.seconds * each.again) / 3 for each in self.schedules]
        capped = [min(each - min(logs), _MOST_SLOWDOWN) for each in logs]
        return [each - sum(capped) / len(capped) for each in capped]

    @property
    def compared(self) -> list[dict[str, float]]:
        return compared(self.inputs, [each.inputs for each in self.schedules])

    @property
    def line(self) -> str:
        return json.dumps({"version": VERSION, **_rounded(asdict(self))}, separators=(",", ":")) + "\n"


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _rounded(each) for name, each in value.items()}
    if isinstance(value, tuple):
        return list(map(_rounded, value))
    return float(f"{value:.4g}") if isinstance(value, float) else value


def shipped_cases() -> list[Case]:
    return [case for path in sorted(SHIPPED.glob("*.jsonl.xz")) for case in read_cases(path)]


def write_cases(path: Path, cases: Iterable[Case]) -> None:
    content = "".join(each.line for each in cases).encode()
    with replacing(path) as draft:
        draft.write_bytes(lzma.compress(content) if path.suffix.lower() == ".xz" else content)


def read_cases(path: Path) -> Iterator[Case]:
    try:
        with (lzma.open if path.suffix.lower() == ".xz" else open)(path, "rt", encoding="utf-8-sig") as file:
            lines = list(file)
    except (OSError, EOFError, UnicodeError, lzma.LZMAError) as error:
        raise PglcError(f"cannot read the labels {path}: {getattr(error, 'strerror', error)}") from None
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield _case(json.loads(line), path)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise PglcError(f"{path}:{number}: this is not a label from `pglc train ranker-labels`") from None


def _case(fields: dict[str, Any], path: Path) -> Case:
    if (version := fields.pop("version")) > VERSION:
        raise PglcError(f"{path} has format {version}, and this pglc reads up to {VERSION}: upgrade pglc")
    schedules = tuple(Timed(**each) for each in fields["schedules"])
    smaller = tuple(Call(**each) for each in fields["smaller"])
    case = Case(**{**fields, "schedules": schedules, "smaller": smaller})
    positive = [
        case.original,
        case.cycles,
        case.speedup,
        *(it for each in smaller for it in vars(each).values()),
    ]
    positive += (it for each in schedules for it in (each.serial, each.threaded, each.again))
    inputs = [*case.inputs.values(), *(it for each in schedules for it in each.inputs.values())]
    if not all(isinstance(each, str) for each in (case.program, case.cpu)) or case.threads < 1:
        raise ValueError
    if not (schedules and min(positive) > 1e-15 and all(abs(each) < 1e15 for each in positive + inputs)):
        raise ValueError
    return case
