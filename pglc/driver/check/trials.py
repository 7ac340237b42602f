"""Builds copies of the program with small changes: to unlock a hot loop, or to find a region at fault."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from difflib import unified_diff
from pathlib import Path
from typing import NamedTuple

from pglc.driver.check.builds import Build, BuildError, Variant
from pglc.driver.check.outputs import Referee
from pglc.driver.check.remedies import Remedy, remedies, split_lines, with_pragma
from pglc.driver.check.timing import raced
from pglc.ir.remarks import Location, Remark
from pglc.report.findings import Advice, Loop
from pglc.report.remarks import clauses, place
from pglc.report.summary import HOT_SHARE, short_place

_MOST_LOOPS, _MOST_BUILDS, _LONGEST_CHAIN = 3, 4, 3
_RUNS_OF_A_SUSPECT = 3  # a race does not show every time


class _Attempt(NamedTuple):
    applied: tuple[Remedy, ...]
    text: str
    remark: Remark

    @property
    def flags(self) -> tuple[str, ...]:
        return tuple(each.flag for each in self.applied if each.flag)


def advice_on(
    loops: Sequence[Loop], build: Build, referee: Referee, runs: int | None, say: Callable[[str], None]
) -> Iterator[Advice]:
    """For the hottest loops that have a remedy. A loop within one that was unlocked needs none.

    An edit reaches every instance of a template, so loops are known by their place alone.
    """
    unlocked, seen = set[str](), set[str]()
    tried = 0
    for loop in loops:
        at = place(loop.remark.location)
        if loop.parent and place(loop.parent) in unlocked:
            unlocked.add(at)
        is_worth_trying = loop.stake.most_gain >= 1 + HOT_SHARE and not (loop.remark.devices or loop.ran)
        if at in unlocked or at in seen or tried == _MOST_LOOPS or not is_worth_trying:
            continue
        seen.add(at)
        if advice := _advice(loop.remark, build, referee, runs, say):
            tried += 1
            unlocked.update([at] * bool(advice.speedup and advice.speedup.low > 1))
            yield advice


def _advice(
    remark: Remark, build: Build, referee: Referee, runs: int | None, say: Callable[[str], None]
) -> Advice | None:
    """Removing one obstacle may show the next, so remedies are chained, shortest chain first."""
    at, path = remark.location, Path(remark.location.file)
    original = _text(path)
    attempts, tried = [_Attempt((), original, remark)], list[str]()
    for attempt in attempts:
        for remedy in remedies(attempt.remark, attempt.text):
            if len(tried) == _MOST_BUILDS or any(each.change == remedy.change for each in attempt.applied):
                continue
            say(f"Trying a change to {short_place(at)} on a copy: {remedy.change}...")
            step = _Attempt((*attempt.applied, remedy), remedy.text or attempt.text, remark)
            tried.append(remedy.change)
            try:
                changed = referee.builder.build(Variant(step.flags, {path: step.text}), build)
            except BuildError:
                continue
            after = _same_loop(at, build, changed)
            if after and after.devices:
                return _measured(step, original, build, changed, referee, runs)
            if after and after.reason != attempt.remark.reason and len(step.applied) < _LONGEST_CHAIN:
                attempts.append(step._replace(remark=after))
    furthest = attempts[-1]
    changes = tuple(each.change for each in furthest.applied) or tuple(dict.fromkeys(tried))
    remaining = clauses(furthest.remark)[0] if furthest.applied else None
    return Advice(at, changes, "", (), (), remaining=remaining) if tried else None


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""


def _same_loop(loop: Location, before: Build, after: Build) -> Remark | None:
    """An edit moves lines, but keeps the order of a function's loops."""

    def neighbours(build: Build) -> list[Remark]:
        in_file = (each for each in build.remarks if each.location.file == loop.file)
        own = (each for each in in_file if each.location.function == loop.function)
        return sorted(own, key=lambda each: each.location)

    pairs = zip(neighbours(before), neighbours(after), strict=False)
    return next((new for old, new in pairs if old.location == loop), None)


def _measured(
    attempt: _Attempt, original: str, before: Build, after: Build, referee: Referee, runs: int | None
) -> Advice:
    at = attempt.remark.location
    speedup, _, results = raced(lambda: referee.run(before.program), lambda: referee.run(after.program), runs)
    lines = unified_diff(split_lines(original), split_lines(attempt.text), at.file, at.file, n=1)
    patch = "".join(it if it.endswith("\n") else f"{it}\n\\ No newline at end of file\n" for it in lines)
    changes, conditions = zip(*((each.change, each.condition) for each in attempt.applied), strict=True)
    return Advice(
        at,
        changes,
        patch,
        attempt.flags,
        [*filter(None, conditions)],
        speedup,
        referee.differences(after, *results),
    )


def region_at_fault(loops: Sequence[Loop], build: Build, referee: Referee) -> Remark | None:
    """Turns regions off, ever more of them, to find the one after which the outputs agree."""
    timed = [each for each in loops if each.measurements]
    suspects = [each.remark for each in timed or loops if each.remark.devices]

    def agrees(count: int) -> bool:
        texts: dict[Path, str] = {}
        for at in sorted((each.location for each in suspects[:count]), reverse=True):
            path = Path(at.file)
            texts[path] = with_pragma(texts.get(path) or _text(path), at, "off", keeps_lines=True)
        try:
            changed = referee.builder.build(Variant((), texts), build)
        except BuildError:
            return False
        return not referee.differences(
            changed, *(referee.run(changed.program) for _ in range(_RUNS_OF_A_SUSPECT))
        )

    if not suspects or not agrees(len(suspects)):
        return None
    return suspects[bisect_left(range(1, len(suspects)), True, key=agrees)]
