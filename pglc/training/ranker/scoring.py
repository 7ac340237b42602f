"""Judges a way of choosing schedules on programs that it has not learned from."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean

from pglc.costmodels.ranker.model import Ranker
from pglc.training.ranker.labels import Case

FOLDS = 5
_CLEARLY = 1.1


@dataclass(frozen=True)
class Score:
    """`loss` is the geometric mean of the chosen schedule's time over the best one's, less 1.

    The best is picked by some runs and all are timed by others, so that luck does not count. `faster` and
    `slower` are the shares of cases that are a tenth away from the analytical choice.
    """

    loss: float
    faster: float
    slower: float

    def __str__(self) -> str:
        changes = f"{self.faster:.0%} of cases gain a tenth, and {self.slower:.0%} lose one"
        return f"{self.loss:.1%} slower than the best" + (
            f"; {changes}" if self.faster or self.slower else ""
        )


def score(cases: Sequence[Case], picks: Sequence[int]) -> Score:
    times = [case.schedules[at].again for case, at in zip(cases, picks, strict=True)]
    best = (min(case.schedules, key=lambda each: each.seconds).again for case in cases)
    ratios = [own / case.schedules[0].again for own, case in zip(times, cases, strict=True)]
    return Score(
        geometric_mean(own / least for own, least in zip(times, best, strict=True)) - 1,
        fmean(each < 1 / _CLEARLY for each in ratios),
        fmean(each > _CLEARLY for each in ratios),
    )


def pick(ranker: Ranker, case: Case) -> int:
    return ranker.best(case.inputs, [each.inputs for each in case.schedules])


def fold_of(case: Case) -> int:
    return zlib.crc32(case.program.encode()) % FOLDS


def held_out_picks(cases: Sequence[Case], fit: Callable[[list[Case]], Ranker]) -> list[int]:
    """Each is by a ranker that was fitted without that case's program."""
    rankers = {at: fit([each for each in cases if fold_of(each) != at]) for at in set(map(fold_of, cases))}
    return [pick(rankers[fold_of(each)], each) for each in cases]
