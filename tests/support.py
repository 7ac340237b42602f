"""Runs a C program as pglc builds it against the same program as plain clang builds it.

pair = build_pair(tmp_path, SOURCE, ["-march=native"])
run = pair.check(threads=5, device="cpu")    # fails unless stdout and exit status agree
assert "gemm" in run.functions_on("cpu")
"""

import json
import os
import subprocess
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import pytest

from tests.forking import forked_pglc

TIMEOUT_SECONDS = 300


class CompileError(AssertionError):
    pass


@dataclass(frozen=True)
class Stat:
    """One line of PGLC_STATS."""

    function: str
    line: int
    device: str
    calls: int
    seconds: float
    threads: int
    isa: str


@dataclass(frozen=True)
class Run:
    stdout: str
    stderr: str
    status: int
    stats: tuple[Stat, ...]

    def functions_on(self, device):
        return {stat.function for stat in self.stats if stat.device == device}


def sampled(cases, is_usual):
    """Parameters for a test. Only `make test-all` runs those that are not usual."""
    return [pytest.param(each, marks=() if is_usual(each) else pytest.mark.thorough) for each in cases]


def pglc(*arguments):
    """Runs the compiler, which must succeed, and returns what it printed on stderr."""
    done = forked_pglc(arguments, os.environ, TIMEOUT_SECONDS)
    if "a static link needs the system's C library" in done.stderr:
        pytest.skip("needs libc6-dev")
    if done.returncode:
        raise CompileError(f"{' '.join(done.args)} exited with {done.returncode}:\n{done.stderr}")
    return done.stderr


def read_stats(path):
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return tuple(Stat(**{key: row[key] for key in Stat.__dataclass_fields__}) for row in rows)


def run_program(executable, args=(), *, timeout_seconds=TIMEOUT_SECONDS, **settings):
    """`threads=2` sets PGLC_THREADS, and so on. None leaves a variable unset; `stats=None` too."""
    stats = executable.with_name(executable.name + ".stats")
    stats.unlink(missing_ok=True)
    settings = {"stats": stats, "threads": None, "device": None, "isa": None} | settings
    variables = os.environ | {f"PGLC_{name.upper()}": value for name, value in settings.items()}
    done = subprocess.run(
        [executable, *map(str, args)],
        env={name: str(value) for name, value in variables.items() if value is not None},
        cwd=executable.parent,
        capture_output=True,
        text=True,
        errors="backslashreplace",
        timeout=timeout_seconds,
    )
    return Run(done.stdout, done.stderr, done.returncode, read_stats(stats))


def differences(expected, actual):
    lines = zip_longest(expected.stdout.splitlines(True), actual.stdout.splitlines(True))
    found = [f"expected {want!r}, got {got!r}" for want, got in lines if want != got]
    if expected.status != actual.status:
        found.insert(0, f"expected exit status {expected.status}, got {actual.status}")
    return found


@dataclass(frozen=True)
class Pair:
    transformed: Path
    reference: Path
    diagnostics: str  # of the pglc build: holds the remarks, given -Rpass=pglc
    _expected: dict[tuple, Run] = field(default_factory=dict)

    def expected(self, args=()):
        if tuple(args) not in self._expected:
            run = run_program(self.reference, args)
            assert run.status >= 0, f"the reference build died of signal {-run.status}:\n{run.stderr}"
            self._expected[tuple(args)] = run
        return self._expected[tuple(args)]

    def check(self, args=(), **settings):
        """Runs the pglc build under the settings of `run_program`, and holds it to the reference."""
        run = run_program(self.transformed, args, **settings)
        found = differences(self.expected(args), run)
        assert not found, "\n".join([f"{self.transformed} {list(args)} {settings}", *found[:10], run.stderr])
        return run


def build_pair(directory, source, flags=()):
    """Builds C text, or the file at a Path, both ways with the same flags."""
    if isinstance(source, str):
        (directory / "program.c").write_text(source)
        source = directory / "program.c"
    transformed, reference = directory / source.stem, directory / f"{source.stem}.reference"
    common = [source, *flags, "-lm", "-lpthread"]
    pglc("-fno-pglc", *common, "-o", reference)
    return Pair(transformed, reference, pglc(*common, "-o", transformed))


def check_program(directory, source, flags=(), args=()):
    """Checks the default choice, then forced regions on 1, 2 and 5 threads. Returns the last run."""
    pair = build_pair(directory, source, flags)
    pair.check(args, stats=None)
    pair.check(args, device="cpu", threads=1, isa="plain")
    pair.check(args, device="cpu", threads=2, isa="avx2")
    return pair.check(args, device="cpu", threads=5)
