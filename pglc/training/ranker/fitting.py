"""Fits a ranker's trees, and measures what each group of its inputs is worth."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import log2
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_extraction import DictVectorizer

from pglc.costmodels.ranker.model import TREES, Inputs, Ranker, Tree
from pglc.training.ranker.labels import Call, Case
from pglc.training.ranker.scoring import Score, fold_of, held_out_picks, score

CHEAP = ("estimate", "schedule", "graph")  # the groups of inputs that a build has
COSTLY = ("pgl", "embedding", "block")
_MARGIN = 0.03
_CYCLES_PER_THREAD, _CERTAIN_SPEEDUP, _HARMLESS_SPEEDUP = 1 << 14, 1.5, 0.9  # as in the runtime


def fitted(cases: Sequence[Case], groups: Sequence[str] = CHEAP) -> Ranker:
    names, forest = _forest(
        [_among(row, groups) for case in cases for row in case.compared],
        [each for case in cases for each in case.slowdowns],
        [len(case.schedules) ** -0.5 for case in cases for _ in case.schedules],
    )
    widths = sorted({int(each.inputs.get("schedule.vector_bytes", 0)) for each in cases})
    cpus = ", ".join(sorted({each.cpu for each in cases}))
    training = f"{len(cases)} cases from {len({each.program for each in cases})} programs, on {cpus}"
    return Ranker(names, forest, {TREES: 1.0}, _MARGIN, widths, training)


def _among(inputs: Inputs, groups: Sequence[str]) -> dict[str, float]:
    return {name: value for name, value in inputs.items() if name.partition(".")[0] in groups}


def _forest(
    rows: Sequence[Inputs], targets: Sequence[float], weights: Sequence[float] | None = None
) -> tuple[list[str], list[Tree]]:
    columns = DictVectorizer(sparse=False)
    forest = ExtraTreesRegressor(40, max_depth=40, min_samples_leaf=5, max_features=0.4, random_state=0)
    forest.fit(columns.fit_transform(rows), np.array(targets), weights)
    return columns.feature_names_, [_nested(each.tree_, 0) for each in forest.estimators_]


def _nested(tree: Any, node: int) -> Tree:
    if tree.children_left[node] < 0:
        return round(float(tree.value[node].item()), 2)
    branches = (_nested(tree, each[node]) for each in (tree.children_left, tree.children_right))
    return [int(tree.feature[node]), float(f"{tree.threshold[node]:.3g}"), *branches]


def ablation(cases: Sequence[Case]) -> Iterator[tuple[str, Score]]:
    yield "the analytical choice", score(cases, [0] * len(cases))
    trials = {
        "the ranker": CHEAP,
        **{f"without {name}": tuple(each for each in CHEAP if each != name) for name in CHEAP},
        **{f"with {name}": (*CHEAP, name) for name in COSTLY},
    }
    for name, groups in trials.items():
        yield name, score(cases, held_out_picks(cases, partial(fitted, groups=groups)))


def crossover_losses(cases: Sequence[Case]) -> dict[str, float]:
    """What small calls lose by the wrong choice between region and original, with programs held out."""
    calls = [(case, call) for case in cases for call in case.smaller]
    if len(folds := {fold_of(case) for case, _ in calls}) < 2:
        return {}
    gains = [log2(call.original / min(call.serial, call.threaded)) for _, call in calls]
    rows = [
        {**_among({**case.inputs, **case.schedules[0].inputs}, CHEAP), "cycles": log2(call.cycles)}
        | {"speedup": log2(case.speedup)}
        for case, call in calls
    ]
    models = {}
    for fold in folds:
        kept = [at for at, (case, _) in enumerate(calls) if fold_of(case) != fold]
        forest = _forest([rows[at] for at in kept], [min(max(gains[at], -1), 1) for at in kept])
        models[fold] = Ranker(*forest, {TREES: 1.0}, 0, (), "")
    choices = {
        "always the region": [True] * len(calls),
        "the runtime's first choice": [_starts_with_region(*each) for each in calls],
        "a learned size": [
            models[fold_of(case)].slowdown(row) > 0 for (case, _), row in zip(calls, rows, strict=True)
        ],
    }
    return {
        name: 2 ** fmean(max(gain, 0) - gain * is_taken for gain, is_taken in zip(gains, taken, strict=True))
        - 1
        for name, taken in choices.items()
    }


def _starts_with_region(case: Case, call: Call) -> bool:
    threads = min(max(call.cycles // _CYCLES_PER_THREAD, 1), case.threads)
    return case.speedup * threads >= _CERTAIN_SPEEDUP and case.speedup >= _HARMLESS_SPEEDUP
