"""Measurements, the ratios that follow from them, and their JSON file."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean, median

from pglc.errors import PglcError
from pglc.support.files import replacing

REFERENCE, SUBJECT, UNJOINED = "clang", "pglc", "unjoined"
_VERSION = 1


@dataclass(frozen=True)
class Measurement:
    """One program under one compiler. `agrees` is None if there was no output to compare."""

    seconds: tuple[float, ...] = ()
    agrees: bool | None = None
    compile_seconds: float | None = None
    compile_peak_mb: float | None = None
    error: str | None = None


@dataclass(frozen=True)
class Row:
    program: str
    measurements: dict[str, Measurement]

    def seconds(self, compiler: str) -> float | None:
        """The median time. A wrong answer from pglc has none; a peer's counts, which favours the peer."""
        measured = self.measurements.get(compiler)
        if not measured or not measured.seconds or (compiler == SUBJECT and measured.agrees is False):
            return None
        return median(measured.seconds)

    def speedup(self, compiler: str, over: str = REFERENCE) -> float | None:
        before, after = self.seconds(over), self.seconds(compiler)
        return before / after if before and after else None

    @property
    def best_peer(self) -> str:
        """The fastest compiler other than pglc, which may be plain clang."""
        peers = (name for name in self.measurements if name not in (SUBJECT, UNJOINED))
        return max(peers, key=lambda name: self.speedup(name) or 0)

    @property
    def over_best_peer(self) -> float | None:
        return self.speedup(SUBJECT, self.best_peer)

    @property
    def failed(self) -> bool:
        """A peer's trouble is only noted. That of pglc or the reference fails the run."""
        ours = (measured for name, measured in self.measurements.items() if name in (REFERENCE, SUBJECT))
        return any(measured.error or measured.agrees is False for measured in ours)


def mean_ratio(ratios: Iterable[float | None]) -> float | None:
    known = [ratio for ratio in ratios if ratio is not None]
    return geometric_mean(known) if known else None


@dataclass(frozen=True)
class Results:
    """`commands` holds each compiler's command line, by its name."""

    cpu: str
    threads: int
    commands: dict[str, str]
    rows: tuple[Row, ...]

    def mean_speedup(self, compiler: str) -> float | None:
        return mean_ratio(row.speedup(compiler) for row in self.rows)

    @property
    def mean_over_best_peer(self) -> float | None:
        return mean_ratio(row.over_best_peer for row in self.rows)


def save(results: Results, path: Path) -> None:
    means = {
        "over_clang": {name: results.mean_speedup(name) for name in results.commands},
        "pglc_over_best_peer": results.mean_over_best_peer,
    }
    with replacing(path) as draft:
        document = {"version": _VERSION, **asdict(results), "geometric_means": means}
        draft.write_text(json.dumps(document, indent=1) + "\n")


def load(path: Path) -> Results:
    try:
        document = json.loads(path.read_bytes())
        if document["version"] != _VERSION:
            raise PglcError(f"{path} is of version {document['version']}; this reads version {_VERSION}")
        rows = tuple(
            Row(
                row["program"],
                {
                    name: Measurement(**{**fields, "seconds": tuple(fields["seconds"])})
                    for name, fields in row["measurements"].items()
                },
            )
            for row in document["rows"]
        )
        return Results(document["cpu"], document["threads"], document["commands"], rows)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PglcError(f"{path} was not written by `benchmarks.run --json`: {error!r}") from error
