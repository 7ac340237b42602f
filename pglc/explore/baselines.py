"""Black-box searchers from libraries. They see each design's objectives, and not the attribution.

Each is deterministic in its seed, so a study resumes by running it again over the stored trials.
"""

import contextlib
import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pglc.explore.space import Point
from pglc.explore.study import BudgetSpentError, Study
from pglc.support.extras import needs_extra

_POPULATION = 10
_PENALTY = 10
_MOST_REPEATS = 100


class _Objective:
    """The function that a library minimises. A design that it repeats costs no budget."""

    def __init__(self, study: Study, name: str, seed: int) -> None:
        self.study, self.shape, self.seed = study, study.goal.space.shape, seed
        self._reason = f"Proposed by the {name} searcher."
        self._seen: set[Point] = set()
        self._repeats = 0
        self._random = np.random.default_rng(seed)

    def __call__(self, point: Sequence[int]) -> list[float]:
        if len(self._seen) >= self.study.budget:
            raise BudgetSpentError
        values = self._evaluate(tuple(int(rung) for rung in point), self._reason)
        while self._repeats > _MOST_REPEATS:
            anywhere = tuple(self._random.integers(self.shape).tolist())
            self._evaluate(anywhere, "The searcher only repeats itself, so try a design at random.")
        # The penalty tells the searcher that only designs better than the reference count.
        ratios = self.study.goal.ratios(values)
        excess = self.study.goal.violation(values) + np.maximum(0, ratios - 1).sum()
        return list(map(float, ratios + _PENALTY * excess))

    def in_unit_cube(self, position: Sequence[float]) -> list[float]:
        return self([min(int(x * rungs), rungs - 1) for x, rungs in zip(position, self.shape, strict=True)])

    def first_population(self) -> np.ndarray:
        start = (np.array(self.study.start) + 0.5) / self.shape
        return np.vstack([start, np.random.default_rng(self.seed).random((_POPULATION - 1, len(self.shape)))])

    def _evaluate(self, point: Point, reason: str) -> np.ndarray:
        self._repeats = self._repeats + 1 if point in self._seen else 0
        self._seen.add(point)
        return self.study.evaluate(point, reason).values


def _optuna(objective: _Objective, sampler: Callable[[Any], Any], *, from_start: bool = True) -> None:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    goal = objective.study.goal
    axes = list(zip(goal.space.names, objective.shape, strict=True))
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        search = optuna.create_study(
            directions=["minimize"] * len(goal.objectives), sampler=sampler(optuna.samplers)
        )
    if from_start:
        search.enqueue_trial(dict(zip(goal.space.names, objective.study.start, strict=True)))
    search.optimize(lambda trial: objective([trial.suggest_int(name, 0, rungs - 1) for name, rungs in axes]))


def _random(objective: _Objective) -> None:
    _optuna(objective, lambda samplers: samplers.RandomSampler(seed=objective.seed))


def _bayesian(objective: _Objective) -> None:
    _optuna(objective, lambda samplers: samplers.TPESampler(seed=objective.seed, multivariate=True))


def _grid(objective: _Objective) -> None:
    """The coarsest even lattice that covers the budget, each level central in its share of the ladder."""
    shape, levels = objective.shape, [1] * len(objective.shape)
    axes = itertools.cycle(sorted(range(len(shape)), key=lambda axis: -shape[axis]))
    while math.prod(levels) < objective.study.budget:
        axis = next(axes)
        levels[axis] = min(levels[axis] + 1, shape[axis])
    lattice = {
        name: [int((level + 0.5) * rungs / count) for level in range(count)]
        for name, rungs, count in zip(objective.study.goal.space.names, shape, levels, strict=True)
    }
    _optuna(objective, lambda samplers: samplers.GridSampler(lattice, seed=objective.seed), from_start=False)


def _genetic(objective: _Objective) -> None:
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem

    problem = Problem(n_var=len(objective.shape), n_obj=len(objective.study.goal.objectives), xl=0.0, xu=1.0)
    search = NSGA2(pop_size=_POPULATION, sampling=objective.first_population())
    search.setup(problem, termination=("n_gen", 2**31), seed=objective.seed)
    while True:
        population = search.ask()
        population.set("F", np.array([objective.in_unit_cube(position) for position in population.get("X")]))
        search.tell(infills=population)


def _ant_colony(objective: _Objective) -> None:
    import pygmo

    class Problem:
        def fitness(self, position: Sequence[float]) -> list[float]:
            return objective.in_unit_cube(position)

        def get_bounds(self) -> tuple[list[float], list[float]]:
            return [0.0] * len(objective.shape), [1.0] * len(objective.shape)

        def get_nobj(self) -> int:
            return len(objective.study.goal.objectives)

    colony = pygmo.population(Problem(), seed=objective.seed)
    for position in objective.first_population():
        colony.push_back(position)
    search = pygmo.algorithm(pygmo.maco(gen=10, ker=_POPULATION, seed=objective.seed))
    while True:
        colony = search.evolve(colony)


BASELINES = {
    "random": _random,
    "grid": _grid,
    "bayesian": _bayesian,
    "genetic": _genetic,
    "ant-colony": _ant_colony,
}


def run_baseline(study: Study, name: str, seed: int) -> None:
    study.evaluate(study.start, "Start from the design nearest to the reference.")
    objective = _Objective(study, name, seed)
    with needs_extra("explore"), contextlib.suppress(BudgetSpentError):
        objective(study.start)
        BASELINES[name](objective)
