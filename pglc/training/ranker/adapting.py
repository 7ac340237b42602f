"""Adapts a ranker to one machine from a few cases, by changing its weights and none of its trees."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pglc.costmodels.ranker.model import RELATIVE, TREES, Ranker
from pglc.training.ranker.labels import Case
from pglc.training.ranker.scoring import Score, held_out_picks, pick, score

_PRIOR_ROWS = 300  # a weight stays where it was as firmly as if so many schedules had put it there
SHIPPED, ADAPTED, ANALYTICAL = "the shipped ranker", "the adapted ranker", "the analytical choice"


def adapted(ranker: Ranker, cases: Sequence[Case]) -> Ranker:
    """By ridge regression on what it gets wrong."""
    if not cases:
        return ranker
    rows = [{**row, TREES: ranker.tree_mean(row)} for case in cases for row in case.compared]
    names = [TREES, *(name for name in ranker.names if name.endswith(RELATIVE))]
    table = np.array([[row.get(name, 0) for name in names] for row in rows])
    before = np.array([ranker.weights.get(name, 0) for name in names])
    errors = np.array([each for case in cases for each in case.slowdowns]) - table @ before
    penalty = np.diag(_PRIOR_ROWS * (table.var(0) + 0.01))
    after = before + np.linalg.solve(table.T @ table + penalty, table.T @ errors)
    return replace(
        ranker,
        weights={name: round(float(each), 5) for name, each in zip(names, after, strict=True)},
        training=f"{ranker.training}; adapted to {len(cases)} cases on {cases[0].cpu}",
    )


def calibrated(ranker: Ranker, cases: Sequence[Case]) -> tuple[Ranker, dict[str, Score]]:
    """The best of three ways to choose on these cases, and their scores, the best first."""
    picks = {
        SHIPPED: [pick(ranker, each) for each in cases],
        ADAPTED: held_out_picks(cases, partial(adapted, ranker)),
        ANALYTICAL: [0] * len(cases),
    }
    scores = dict(
        sorted(((name, score(cases, each)) for name, each in picks.items()), key=lambda it: it[1].loss)
    )
    silent = replace(ranker, names=(), trees=(), weights={}, vector_bytes=())
    return {SHIPPED: ranker, ADAPTED: adapted(ranker, cases), ANALYTICAL: silent}[next(iter(scores))], scores
