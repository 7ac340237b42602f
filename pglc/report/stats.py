"""Reads the file that a compiled program writes when PGLC_STATS is set."""

import json
from dataclasses import dataclass
from pathlib import Path

from pglc.errors import PglcError


@dataclass(frozen=True)
class Measurement:
    """The calls of one region that ran on one device.

    If any of its guards or rounds `failed`, or `stopped` early, the original loop's line counts those.
    """

    function: str
    line: int
    device: str
    calls: int
    seconds: float
    passed: int = 0
    failed: int = 0
    stopped: int = 0


def read_stats(path: Path) -> list[Measurement]:
    measurements = []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            measurements.append(
                Measurement(
                    str(row["function"]),
                    int(row["line"]),
                    str(row["device"]),
                    int(row["calls"]),
                    float(row["seconds"]),
                    *(int(row.get(key, 0)) for key in ("passed", "failed", "stopped")),
                )
            )
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise PglcError(
                f"{path}:{number}: expected a line that PGLC_STATS wrote: "
                "a JSON object with function, line, device, calls and seconds"
            ) from error
    return measurements
