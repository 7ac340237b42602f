"""How near a model's cycles are to the labels, beside the simplest answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pglc.costmodels.token.decoding import Answer, Backbone, Decoder
from pglc.costmodels.token.tokens import UNAIDED
from pglc.training.token.rows import Example

_TAIL = 0.05
_LEAST_FOR_LEVELS = 40


@dataclass(frozen=True)
class Score:
    """Errors are relative. `baseline` is that of the analytic cost, or for text, that of one constant."""

    cases: int
    mean: float
    median: float
    coverage: float
    baseline: float

    def __str__(self) -> str:
        return (
            f"{self.cases:,} cases: cycle error {self.mean:.1%} (median {self.median:.1%}), "
            f"{self.coverage:.1%} within the 90% interval; baseline {self.baseline:.1%}"
        )


def answers_to(backbone: Backbone, examples: Sequence[Example]) -> list[Answer]:
    decoder = Decoder(backbone)
    return [decoder.answers(each.prompt, ["cycles"])["cycles"] for each in examples]


def conformal_levels(backbone: Backbone, validation: Sequence[Example]) -> tuple[float, float]:
    """The probabilities below and above which a twentieth of the labels lie."""
    if len(validation) < _LEAST_FOR_LEVELS:
        return _TAIL, 1 - _TAIL
    levels = [a.level(e.costs[0]) for a, e in zip(answers_to(backbone, validation), validation, strict=True)]
    low, high = np.quantile(levels, [_TAIL, 1 - _TAIL]).tolist()
    return min(max(low, 1e-4), 0.49), max(min(high, 1 - 1e-4), 0.51)


def score(
    backbone: Backbone, levels: Sequence[float], test: Sequence[Example], train: Sequence[Example] = ()
) -> Score:
    truth = np.array([each.costs[0] for each in test])
    low, median, high = np.array(
        [
            [each.quantile(level) for level in (levels[0], 0.5, levels[1])]
            for each in answers_to(backbone, test)
        ]
    ).T
    constant = np.median([each.costs[0] for each in train or test])
    simple = np.array([constant if e.prompt.basis == UNAIDED else e.prompt.baselines[0] for e in test])
    errors = np.abs(median / truth - 1)
    return Score(
        len(test),
        float(errors.mean()),
        float(np.median(errors)),
        float(((low <= truth) & (truth <= high)).mean()),
        float(np.abs(simple / truth - 1).mean()),
    )
