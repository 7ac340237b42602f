"""The designs evaluated so far. Every searcher reaches the model through here, and so through the budget."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.estimate import Estimate
from pglc.errors import PglcError
from pglc.explore.goal import Goal
from pglc.explore.journal import Journal
from pglc.explore.problem import estimate_design
from pglc.explore.space import Point


@dataclass(frozen=True)
class Trial:
    """An evaluated design, and why it was chosen."""

    params: Mapping[str, int]
    metrics: Mapping[str, Estimate]
    reason: str

    @property
    def values(self) -> NDArray[np.float64]:
        return np.array([estimate.value for estimate in self.metrics.values()])

    def record(self) -> dict[str, Any]:
        parts = {name: estimate.breakdown for name, estimate in self.metrics.items()}
        return {"params": self.params, "parts": parts, "reason": self.reason}


def values_of(goal: Goal, trials: list[Trial] | tuple[Trial, ...]) -> NDArray[np.float64]:
    return np.array([trial.values for trial in trials]).reshape(len(trials), len(goal.problem.metrics))


class BudgetSpentError(Exception):
    """Stops a library's search loop."""


class Study:
    def __init__(
        self, goal: Goal, budget: int, journal: Journal, progress: Callable[[int, int], None] | None = None
    ) -> None:
        self.goal = goal
        self.budget = min(budget, goal.space.size)
        self.journal = journal
        self._progress = progress
        try:
            trials = [_stored_trial(goal, record) for record in journal.of_kind("trial")]
            self.trials = {goal.space.point(trial.params): trial for trial in trials}
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise PglcError(f"the study has a damaged design: {error!r}") from error
        # A later model may open this study and export it, but must not mix its figures into it.
        self._extensible = same_model(goal, journal)

    @property
    def spent(self) -> bool:
        return len(self.trials) >= self.budget

    @property
    def start(self) -> Point:
        """Where every searcher begins: the design nearest to the reference."""
        return self.goal.space.nearest(self.goal.problem.reference)

    def evaluate(self, point: Point, reason: str) -> Trial:
        """A design that was evaluated before is looked up, and costs nothing."""
        if point not in self.trials:
            if self.spent:
                raise BudgetSpentError
            if not self._extensible:
                raise PglcError(MODEL_CHANGED)
            params = self.goal.space.params(point)
            self.trials[point] = Trial(params, estimate_design(self.goal.problem, params), reason)
            self.journal.append("trial", **self.trials[point].record())
            if self._progress:
                self._progress(len(self.trials), self.budget)
        return self.trials[point]


MODEL_CHANGED = "the model has changed since this study was started, so it cannot grow; name a new study"


def stored_reference(goal: Goal, journal: Journal) -> Mapping[str, Estimate]:
    """The reference as the study's own model saw it. A new study records it."""
    if not journal.of_kind("reference"):
        journal.append("reference", **Trial(goal.problem.reference, goal.reference, "").record())
    try:
        return _stored_trial(goal, journal.of_kind("reference")[0]).metrics
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise PglcError(f"the study has a damaged reference: {error!r}") from error


def same_model(goal: Goal, journal: Journal) -> bool:
    stored, current = stored_reference(goal, journal), estimate_design(goal.problem, goal.problem.reference)
    return all(math.isclose(stored[name].value, current[name].value, rel_tol=1e-9) for name in current)


def _stored_trial(goal: Goal, record: Mapping[str, Any]) -> Trial:
    metrics = {}
    for metric in goal.problem.metrics:
        parts = record["parts"][metric.name]
        if not all(0 <= each < 1e100 for each in parts.values()):
            raise ValueError(f"its {metric.name} is out of range")
        metrics[metric.name] = Estimate.sum_of(parts, metric.unit)
    return Trial(record["params"], metrics, record["reason"])
