"""What `pglc check` found, as values and as JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pglc.ir.remarks import Location, Remark
from pglc.report.remarks import to_json
from pglc.report.stats import Measurement


@dataclass(frozen=True)
class Speedup:
    """Measured. The median ratio lies between `low` and `high` with this `confidence`, from 0 to 1."""

    ratio: float
    seconds_before: float
    seconds_after: float
    low: float
    high: float
    confidence: float
    runs: int


@dataclass(frozen=True)
class Difference:
    """One line of an `output`, in the plain build and in another run. None means that it is absent."""

    output: str
    line: int
    expected: str | None
    actual: str | None


@dataclass(frozen=True)
class Stake:
    """What the `instances` of one loop of the source have together, as in `Loop`."""

    instances: int
    share: float
    most_gain: float


@dataclass(frozen=True)
class LibraryCall:
    """The time in a library's function, under the innermost `loop`. An unknown function has no name."""

    function: str
    loop: Location | None
    share: float


@dataclass(frozen=True)
class Loop:
    """`share` is of the plain build's CPU time, with all that the loop calls, and `own_share` is the part
    that is in no other loop. `parent` is the loop that most often ran it, and it `is_covered` if a region
    around it did. `gain` is its own speed-up. The program would gain `most_gain` more if it took no time.
    `devices` have a version of it. Its `remark` has none if that version's checks failed in the run.
    The instances of a template or macro that were all left, or all optimised, have a `shared` stake.
    """

    remark: Remark
    share: float
    own_share: float
    parent: Location | None
    is_covered: bool
    measurements: Sequence[Measurement]
    gain: float | None
    most_gain: float
    devices: tuple[str, ...] = ()
    shared: Stake | None = None

    @property
    def stake(self) -> Stake:
        return self.shared or Stake(1, self.share, self.most_gain)

    @property
    def ran(self) -> bool:
        """Whether a version of pglc's did."""
        return self.is_covered or any(each.device != "original" for each in self.measurements)


@dataclass(frozen=True)
class Advice:
    """Some `changes` that were tried on a copy, as a `patch` and `flags`. `conditions` are what the user must
    be sure of. `speedup` is over pglc's build without them, and is None if the loop stayed as it was,
    for the reason that is `remaining`.
    """

    loop: Location
    changes: Sequence[str]
    patch: str
    flags: Sequence[str]
    conditions: Sequence[str]
    speedup: Speedup | None = None
    differences: Sequence[Difference] = ()
    remaining: str | None = None


@dataclass(frozen=True)
class Findings:
    """`varying` lines differ between plain runs. Those that are `uncompared` do so even on equal clocks.

    If there are `differences`, `fault` is the loop whose region causes them, where one does. The plain
    build waited for a CPU for `queued_share` of its time.
    """

    speedup: Speedup
    loops: Sequence[Loop]
    samples: int
    lines: int
    varying: Sequence[Difference]
    uncompared: Sequence[Difference]
    differences: Sequence[Difference]
    fault: Remark | None = None
    advice: Sequence[Advice] = ()
    queued_share: float = 0
    library_calls: Sequence[LibraryCall] = ()

    @property
    def identical(self) -> bool:
        return not self.differences


_MOST_LINES = 100


def dump_findings(findings: Findings) -> str:
    def lines(differences: Sequence[Difference]) -> list[dict[str, Any]]:
        return [asdict(each) for each in differences[:_MOST_LINES]]

    def advice(each: Advice) -> dict[str, Any]:
        tried = {"identical": not each.differences, "speedup": each.speedup.ratio} if each.speedup else {}
        texts = {
            name: getattr(each, name) for name in ("changes", "patch", "flags", "conditions", "remaining")
        }
        return (
            asdict(each.loop) | texts | {"unlocks": bool(tried), "identical": None, "speedup": None} | tried
        )

    def loop(each: Loop) -> dict[str, Any]:
        return to_json(each.remark) | {
            "devices": list(each.devices),
            "share": each.share,
            "own_share": each.own_share,
            "ran": each.ran,
            "gain": each.gain,
            "most_gain": each.most_gain if math.isfinite(each.most_gain) else None,
        }

    speedup = findings.speedup
    return json.dumps(
        {
            "identical": findings.identical,
            "speedup": speedup.ratio,
            "speedup_interval": [speedup.low, speedup.high],
            "confidence": speedup.confidence,
            "runs": speedup.runs,
            "plain_seconds": speedup.seconds_before,
            "pglc_seconds": speedup.seconds_after,
            "queued_share": findings.queued_share,
            "samples": findings.samples,
            "differences": lines(findings.differences),
            "varying": lines(findings.varying),
            "uncompared": lines(findings.uncompared),
            "fault": findings.fault and to_json(findings.fault),
            "advice": list(map(advice, findings.advice)),
            "loops": list(map(loop, findings.loops)),
            "library_calls": list(map(asdict, findings.library_calls)),
        },
        indent=2,
    )
