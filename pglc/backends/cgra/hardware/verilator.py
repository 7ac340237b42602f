"""Builds an array's RTL and test bench under Verilator, once for each design."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pglc.backends.cgra.hardware.design import files_for
from pglc.errors import PglcError
from pglc.ir.cgra_architecture import Architecture
from pglc.toolchain.cache import built_once


def run_in(directory: Path, command: Sequence[str]) -> str:
    if not shutil.which(command[0]):
        raise PglcError(f"this needs the program {command[0]}, which is not installed")
    done = subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise PglcError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-3000:].rstrip()}")
    return done.stdout


def verilated(array: Architecture) -> Path:
    """The library that runs a program's launches on the RTL."""
    files = files_for(array)

    def build(directory: Path) -> None:
        for name, text in files.items():
            (directory / name).write_text(text)
        run_in(directory, ["make", "--silent"])

    version = run_in(Path(), ["verilator", "--version"])
    return built_once(f"rtl-{array.design}", [version, *files.values()], build) / "libcgra.so"
