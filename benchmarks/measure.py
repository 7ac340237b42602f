"""Builds one program with each compiler, compares the outputs, and times the builds in turn."""

import hashlib
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.compilers import Compiler
from benchmarks.processes import Finished, execute
from benchmarks.programs import Program
from benchmarks.results import REFERENCE, Measurement, Row
from pglc.errors import PglcError

_NO_OUTPUT = b""


@dataclass(frozen=True)
class Conditions:
    threads: int
    repeat: int = 3
    timeout_seconds: float = 300


@dataclass
class _Trial:
    """One compiler's attempt at a program, while it is under way."""

    compiler: Compiler
    program: Program
    conditions: Conditions
    binary: Path
    built: Finished | None = None
    seconds: list[float] = field(default_factory=list)
    outputs: set[bytes] = field(default_factory=set)
    error: str | None = None

    def prepare(self) -> None:
        if self.program.check_flags:
            self._build(self.program.check_flags)
            self.outputs.add(_output_digest(self.program, self._run()))
        self.built = self._build(self.program.timed_flags)

    def time(self) -> None:
        finished = self._run()
        self.seconds.append(_seconds(self.program, finished))
        if not self.program.check_flags:
            self.outputs.add(_output_digest(self.program, finished))

    def _build(self, flags: Sequence[str]) -> Finished:
        try:
            return self.compiler.build(self.program, flags, self.binary, self.conditions.timeout_seconds)
        except PglcError as error:
            raise PglcError(f"build failed: {error}") from error

    def _run(self) -> Finished:
        return execute(
            [self.binary, *self.program.args],
            timeout_seconds=self.conditions.timeout_seconds,
            threads=self.conditions.threads,
            directory=self.program.directory,
        )

    def judged(self, expected: set[bytes]) -> Measurement:
        comparable = not self.error and len(expected) == 1 and self.outputs | expected != {_NO_OUTPUT}
        return Measurement(
            seconds=() if self.error else tuple(self.seconds),
            agrees=self.outputs == expected if comparable else None,
            compile_seconds=self.built.seconds if self.built else None,
            compile_peak_mb=self.built.peak_mb if self.built else None,
            error=self.error,
        )


def measure(program: Program, compilers: Sequence[Compiler], conditions: Conditions) -> Row:
    with tempfile.TemporaryDirectory(prefix="pglc-bench-") as scratch:
        trials = [_Trial(each, program, conditions, Path(scratch, each.name)) for each in compilers]
        (reference,) = (trial for trial in trials if trial.compiler.name == REFERENCE)
        for number, step in enumerate([_Trial.prepare] + [_Trial.time] * conditions.repeat):
            first = number % len(trials)  # so that no compiler always runs straight after the same event
            for trial in trials[first:] + trials[:first]:
                try:
                    if not trial.error and not reference.error:
                        step(trial)
                except PglcError as error:
                    trial.error = str(error)
    if len(reference.outputs) > 1:
        reference.error = "the output varies from run to run: mask what varies with --ignore-pattern"
    expected = set() if reference.error else reference.outputs
    return Row(program.name, {trial.compiler.name: trial.judged(expected) for trial in trials})


def _output_digest(program: Program, finished: Finished) -> bytes:
    streams = [finished.stdout, finished.stderr]
    for pattern in filter(None, (program.time_pattern, program.ignore_pattern)):
        streams = [pattern.sub(b"", stream) for stream in streams]
    if not any(stream.strip() for stream in streams):
        return _NO_OUTPUT
    return b"".join(hashlib.sha256(stream).digest() for stream in streams)


def _seconds(program: Program, finished: Finished) -> float:
    if not program.time_pattern:
        return finished.seconds
    printed = program.time_pattern.findall(finished.stdout) + program.time_pattern.findall(finished.stderr)
    if not printed:
        raise PglcError("nothing in the output matches the time pattern")
    try:
        seconds = sum(map(float, printed))
    except ValueError as error:
        raise PglcError(f"the time pattern's group is not a number: {error}") from error
    if not 0 < seconds < math.inf:
        raise PglcError(f"the program printed a time of {seconds} s, which gives no ratio")
    return seconds
