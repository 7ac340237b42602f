"""Decides whether a build's output is the plain build's, when even two plain runs may differ."""

import time
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from pglc.driver.check.builds import Build, Builder
from pglc.driver.check.runs import Run, Runner
from pglc.report.findings import Difference

_MOST_ALIGNED_LINES = 5000  # difflib's time is quadratic
_Place = tuple[str, float]  # an output, and a line of it or the gap between two


class Comparison:
    """`varying` are the lines in which some plain run has differed from the `reference`."""

    def __init__(self, reference: Run, *others: Run) -> None:
        self.reference = reference
        self.varying: dict[_Place, Difference] = {}
        self.allow(*others)

    def allow(self, *plain: Run) -> None:
        for run in plain:
            self.varying |= self._changes(run)

    def differences(self, *runs: Run) -> list[Difference]:
        changes = {place: each for run in runs for place, each in self._changes(run)}
        return [each for place, each in changes.items() if place not in self.varying]

    def _changes(self, run: Run) -> Iterator[tuple[_Place, Difference]]:
        for name in {**self.reference.outputs, **run.outputs}:
            expected, actual = self.reference.outputs.get(name), run.outputs.get(name)
            if expected is None or actual is None:
                there = ("the file exists", None) if actual is None else (None, "the file exists")
                yield (name, -1), Difference(name, 0, *there)
            elif expected != actual:
                for at, *texts in _changed_lines(expected.splitlines(True), actual.splitlines(True)):
                    before, after = (None if it is None else it.decode(errors="replace") for it in texts)
                    yield (name, at), Difference(name, int(at + 1.5), before, after)


def _changed_lines(old: list[bytes], new: list[bytes]) -> Iterator[tuple[float, bytes | None, bytes | None]]:
    """A line that only `new` has stands halfway between two of `old`."""
    blocks = [(0, len(old), 0, len(new))]
    if len(old) != len(new) and max(len(old), len(new)) <= _MOST_ALIGNED_LINES:
        blocks = [each[1:] for each in SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal"]
    for start, end, new_start, new_end in blocks:
        for at, (before, after) in enumerate(zip_longest(old[start:end], new[new_start:new_end]), start):
            if before != after:
                yield (end - 0.5 if before is None else at), before, after


class Referee:
    """Holds other builds to the plain one.

    A line that shows a time may be equal in two plain runs, and may also hold a result. So where lines vary
    or differ, both builds are run again on clocks that tell the same times, and compared in full.
    """

    def __init__(self, builder: Builder, runner: Runner, plain: Build, first: Run) -> None:
        self.builder, self.runner, self.plain = builder, runner, plain
        self.real = Comparison(first)
        self.limit_seconds = 10 * first.seconds + 20
        self._epoch = f"-DEPOCH={int(time.time())}"
        self._is_confirmed = False
        self.uncompared: Sequence[Difference] = ()

    def run(self, program: Path, **variables: str) -> Run:
        return self.runner.run(program, self.limit_seconds, **variables)

    def differences(self, build: Build, *runs: Run) -> list[Difference]:
        if not (self.real.varying or self.real.differences(*runs)) or not self._steady:
            self.uncompared = list(self.real.varying.values())
            return self.real.differences(*runs)
        program, steady = self._steady
        run = self.run(self.builder.with_probe(build, "clocks.c", self._epoch))
        if steady.differences(run) and not self._is_confirmed:
            steady.allow(self.run(program), self.run(program))
            self._is_confirmed = True
        self.uncompared = list(steady.varying.values())
        return self.real.differences(*runs) or steady.differences(run)

    @cached_property
    def _steady(self) -> tuple[Path, Comparison] | None:
        """The plain build on those clocks. None if the program does something else when time passes so."""
        program, real = self.builder.with_probe(self.plain, "clocks.c", self._epoch), self.real.reference
        run = self.runner.run(program, 3 * real.seconds + 2)
        if run.status != real.status:
            return None
        if _shape(run) == _shape(real):
            self.real.allow(run)
        return program, Comparison(run)


def _shape(run: Run) -> dict[str, int]:
    return {name: each.count(b"\n") for name, each in run.outputs.items()}
