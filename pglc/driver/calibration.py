"""Measures this machine's CPU and GPU, for compiled programs to choose between them by."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pglc.driver.build import build
from pglc.driver.request import parse
from pglc.errors import PglcError
from pglc.support.files import config_directory

VERSION = 1
_PROBES = Path(__file__).with_name("calibration_probes.c")


@dataclass(frozen=True)
class Calibration:
    """`figures` are whole numbers, with their units in their names. `absences` say why a GPU was not used."""

    device: str | None
    figures: dict[str, int]
    absences: tuple[str, ...]

    @property
    def text(self) -> str:
        """As runtime/gpu_calibration.c reads it."""
        pairs = {"pglc_calibration": VERSION, "device": self.device or "none", **self.figures}
        return "".join(f"{key} {value}\n" for key, value in pairs.items())


def calibration_path() -> Path:
    return config_directory() / "calibration"


def measure(devices: Sequence[str]) -> Calibration:
    """The CPU, and the first of `devices` that works."""
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        probes = Path(scratch) / "probes"
        if build(parse([str(_PROBES), "--target=gpu", "-o", str(probes)])):
            raise PglcError("the calibration's probes did not compile: run pglc doctor")
        figures, absences = _run(probes, "cpu", "original")[0], []
        for device in devices:
            if complaint := _run(probes, "start", device)[1]:
                absences.append(f"{device}: {complaint}")
                continue
            found, complaint = _run(probes, "gpu", device)
            if complaint and "double precision" not in complaint:
                raise PglcError(f"{device} failed while it was measured: {complaint}")
            if complaint:
                del found["fp64_operations_per_s"]
            return Calibration(device, figures | found, tuple(absences))
        return Calibration(None, figures, tuple(absences))


def _run(probes: Path, what: str, device: str) -> tuple[dict[str, int], str]:
    """The figures, and the runtime's reason if it did not use the device."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PGLC_")}
    done = subprocess.run(
        [probes, what],
        env=environment | {"PGLC_DEVICE": device},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise PglcError(f"a probe on {device} ended with status {done.returncode}: {done.stderr.strip()}")
    figures = {}
    for name, value in map(str.split, done.stdout.splitlines()):
        scale = 1e9 if name.endswith("_seconds") else 1
        figures[name.replace("_seconds", "_ns")] = max(round(float(value) * scale), 1)
    reasons = (line.split(": ", 2)[-1] for line in done.stderr.splitlines() if line.startswith("pglc: "))
    return figures, next(reasons, "").removesuffix("; running on the CPU")
