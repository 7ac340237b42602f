"""Times two builds in turn, so that a change in the machine's load falls on both."""

import math
import statistics
from collections.abc import Callable

from pglc.driver.check.runs import Run
from pglc.report.findings import Speedup

# Pairs of runs go on until there are this many and they have taken this many seconds.
_ENOUGH = ((3, 30), (5, 3), (15, 0))
_CONFIDENCE = 0.9


def raced(
    before: Callable[[], Run], after: Callable[[], Run], pairs: int | None
) -> tuple[Speedup, list[Run], list[Run]]:
    old: list[Run] = []
    new: list[Run] = []
    while not _is_enough(old, new, pairs):
        old.append(before())
        new.append(after())
    return speedup([each.seconds for each in old], [each.seconds for each in new]), old, new


def _is_enough(old: list[Run], new: list[Run], pairs: int | None) -> bool:
    spent = sum(each.seconds for each in (*old, *new))
    rules = ((pairs, 0),) if pairs else _ENOUGH
    has_hung = any(each.status is None for each in new)
    return has_hung or any(len(old) >= count and spent >= seconds for count, seconds in rules)


def speedup(before: list[float], after: list[float]) -> Speedup:
    """The ratio of medians, with the sign test's interval, which assumes nothing of how times are spread."""
    ratios = sorted(old / new for old, new in zip(before, after, strict=True))
    count = len(ratios)

    def confidence(dropped: int) -> float:
        return 1 - math.ldexp(sum(math.comb(count, each) for each in range(dropped + 1)), 1 - count)

    dropped = 0
    while confidence(dropped + 1) >= _CONFIDENCE:
        dropped += 1
    old, new = statistics.median(before), statistics.median(after)
    low, high = min(ratios[dropped], old / new), max(ratios[-1 - dropped], old / new)
    return Speedup(old / new, old, new, low, high, confidence(dropped), count)
