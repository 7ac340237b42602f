"""The bottleneck explorer. A step depends only on the seed and the trials so far, so a study can resume.

A map gives the power of each parameter in each resource. A forecast scales each part of an evaluated design
by the map, and a Gaussian process over its errors corrects it. A step starts from a design on the front, and
takes the move that is forecast to add most hypervolume, favouring those that relieve an objective's largest
part. Early steps also favour doubt, and some are probes of one parameter. A rule that the trials refute is
refitted.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import moocore
import numpy as np
from numpy.typing import NDArray

from pglc.explore.forecast import Array, Forecaster
from pglc.explore.goal import hypervolume
from pglc.explore.guide import Guide, bottlenecks
from pglc.explore.problem import ResourceMap
from pglc.explore.reasons import changes, step_reason
from pglc.explore.refitting import refitted
from pglc.explore.space import Point
from pglc.explore.study import Study, values_of

_ANCHORS = 3
_MOVES, _SHORTLIST = 500, 40
_LONGEST_STRIDE = 4
# Early on, a design is valued well above its forecast, since what it teaches carries over to its neighbours.
_EARLY_TRIALS, _EARLY_OPTIMISM, _LATE_OPTIMISM = 50, 1.2, 0.15
_PROBE_EVERY, _PROBE_STRIDE, _PROBE_OPTIMISM, _LEAST_PROBE_WORTH = 8, 2, 2.0, 0.05
_UNAIMED_DISCOUNT = 0.8


@dataclass(frozen=True)
class Step:
    point: Point
    reason: str
    promise: float = 0.0
    """The hypervolume that it should add; if negative, how far it should fall short of adding any."""


def _most_promising(steps: Iterable[Step | None]) -> Step | None:
    return max(filter(None, steps), key=lambda step: step.promise, default=None)


def explore(study: Study, guide: Guide, seed: int) -> ResourceMap:
    """Spend the study's budget, and return the map as the trajectory has corrected it."""
    study.evaluate(study.start, "Start from the design nearest to the reference.")
    resource_map = guide.resource_map(study)
    while not study.spent:
        corrected = refitted(study.goal, resource_map, list(study.trials.values()))
        planner = Planner(study, corrected, np.random.default_rng([seed, len(study.trials)]))
        step = planner.probe() or planner.advised(guide) or planner.by_rules() or planner.anywhere()
        study.evaluate(step.point, step.reason)
    return refitted(study.goal, resource_map, list(study.trials.values())[: study.budget])


class Planner:
    """Chooses one step. An anchor is the number of the trial that a step starts from."""

    def __init__(self, study: Study, resource_map: ResourceMap, random: np.random.Generator) -> None:
        self._study, self._goal, self._map, self._random = study, study.goal, resource_map, random
        self._trials = list(study.trials.values())
        self._points = np.array(list(study.trials))
        self._shape = np.array(self._goal.space.shape)
        self._early = len(self._trials) < _EARLY_TRIALS
        values = values_of(self._goal, self._trials)
        front = self._goal.front(values)
        winners = front[self._goal.beats_reference(values[front])]
        self._front = self._goal.ratios(values[winners])
        if len(winners):
            shares = moocore.hv_contributions(self._front, ref=np.ones(len(self._goal.objectives)))
            # A random order, in which those that add most to the hypervolume tend to come first.
            self._leaders = winners[np.argsort(-shares / random.exponential(size=len(winners)))].tolist()
        else:
            self._leaders = np.argsort(-self._margin(values), kind="stable")[:_ANCHORS].tolist()

    def probe(self) -> Step | None:
        """Now and then, perturb one parameter of a leading design, where a surprise would be worth most.

        The map cannot tell where a resource has slack, and the trajectory knows only what it has varied.
        """
        if len(self._trials) % _PROBE_EVERY or not self._early or not len(self._front):
            return None
        steps = []
        for anchor in self._leaders[:_ANCHORS]:
            if not len(points := self._unseen(self._perturbations(anchor, _PROBE_STRIDE))):
                continue
            forecaster = self._forecaster(anchor)
            forecast = forecaster(self._goal.space.logs(points) - forecaster.origin)
            values = self._trials[anchor].values
            # At best, what is expected to cost something turns out to be free.
            floor = np.minimum(forecast.values, values)
            hoped = np.maximum(forecast.values * np.exp(-_PROBE_OPTIMISM * forecast.doubt), floor)
            worth = self._box(hoped) - np.maximum(self._box(forecast.values), self._box(values))
            point = tuple(points[np.argmax(worth)].tolist())
            (change,) = changes(self._trials[anchor].params, self._goal.space.params(point)).values()
            reason = f"From design {anchor + 1}, {change} alone, to measure the sensitivity to it."
            steps.append(Step(point, reason, float(worth.max() / self._box(values))))
        return _most_promising(step for step in steps if step.promise > _LEAST_PROBE_WORTH)

    def _box(self, values: Array) -> Array:
        """The hypervolume of each design by itself."""
        return np.asarray(np.maximum(0, 1 - self._goal.ratios(values)).prod(axis=-1))

    def _perturbations(self, anchor: int, rungs: int) -> NDArray[np.intp]:
        axes = np.eye(len(self._shape), dtype=np.intp)
        return np.vstack([self._points[anchor] + stride * axes for stride in range(-rungs, rungs + 1)])

    def advised(self, guide: Guide) -> Step | None:
        """The guide says what changes and in which direction, and the forecast says how far."""
        anchor = self._leaders[0]
        advice = guide.advise(
            self._study, self._map, self._trials[anchor], lambda: self._forecaster(anchor).sensitivities()
        )
        if advice is None:
            return None
        strides = [
            advice[name] * np.arange(1, _LONGEST_STRIDE + 1) if name in advice else [0]
            for name in self._goal.space.names
        ]
        step = self._best(anchor, self._points[anchor] + np.array(list(itertools.product(*strides))))
        if step is None:
            self._study.journal.append("bad reply", cause="its step leaves the space or repeats a design")
            return None
        return Step(step.point, f"On the LLM's advice: {step.reason[0].lower()}{step.reason[1:]}")

    def by_rules(self) -> Step | None:
        # The latest design is tried too: one that fell short is often one relieved bottleneck from leading.
        anchors = dict.fromkeys([*self._leaders[:_ANCHORS], len(self._trials) - 1])
        return _most_promising(self._best(anchor, self._neighbours(anchor)) for anchor in anchors)

    def anywhere(self) -> Step:
        while not len(
            points := self._unseen(self._random.integers(self._shape, size=(64, len(self._shape))))
        ):
            pass
        return Step(
            tuple(points[0].tolist()), "Every design near the front is evaluated, so try one at random."
        )

    def _forecaster(self, anchor: int) -> Forecaster:
        return Forecaster(self._goal, self._map, self._trials[anchor], self._trials)

    def _neighbours(self, anchor: int) -> NDArray[np.intp]:
        """About half of the parameters change at once, those with finer ladders by more rungs."""
        size, random = (_MOVES, len(self._shape)), self._random
        strides = np.minimum(random.geometric(np.minimum(1, 5 / self._shape), size), _LONGEST_STRIDE)
        moves = (random.random(size) < 0.5) * random.choice([-1, 1], size) * strides
        return np.vstack(
            [
                np.clip(self._points[anchor] + moves, 0, self._shape - 1),
                self._perturbations(anchor, _LONGEST_STRIDE),
            ]
        )

    def _unseen(self, points: NDArray[np.intp]) -> NDArray[np.intp]:
        inside = points[((points >= 0) & (points < self._shape)).all(axis=1)]
        return np.array(
            [p for p in dict.fromkeys(map(tuple, inside.tolist())) if p not in self._study.trials]
        )

    def _margin(self, values: Array) -> Array:
        """By how much each design is clear of the reference and the front. Infeasible designs come last."""
        ratios = self._goal.ratios(values)
        clear = (self._front[None] - ratios[:, None]).max(axis=2).min(axis=1, initial=np.inf)
        margin = np.minimum(clear, 1 - ratios.max(axis=1))
        violation = self._goal.violation(values)
        return np.where(
            violation > 0, -1 - violation, np.maximum(margin, 0) + np.expm1(np.minimum(margin, 0))
        )

    def _best(self, anchor: int, candidates: NDArray[np.intp]) -> Step | None:
        """The most promising candidate, favouring those that relieve a dominant bottleneck."""
        if not len(points := self._unseen(candidates)):
            return None
        forecaster = self._forecaster(anchor)
        moves = self._goal.space.logs(points) - forecaster.origin
        forecast = forecaster(moves)
        hoped = forecast.values * np.exp(
            -(_EARLY_OPTIMISM if self._early else _LATE_OPTIMISM) * forecast.doubt
        )
        aimed = np.zeros(len(points), dtype=bool)
        for bottleneck in bottlenecks(self._trials[anchor], self._goal.objectives, self._map):
            aimed |= moves @ forecaster.powers(bottleneck.resource) < -1e-9
        margins, volume = self._margin(hoped), hypervolume(self._front)
        promises = {}
        for row in np.argsort(-margins, kind="stable")[:_SHORTLIST].tolist():
            promises[row] = float(margins[row])
            if margins[row] > 0:
                gain = hypervolume(np.vstack([self._front, self._goal.ratios(hoped[row])])) - volume
                promises[row] = gain * (1 if aimed[row] else _UNAIMED_DISCOUNT)
        row = max(promises, key=promises.__getitem__)
        point = tuple(points[row].tolist())
        reason = step_reason(
            self._goal, self._map, anchor + 1, self._trials[anchor], point, forecast.values[row]
        )
        return Step(point, reason, promises[row])
