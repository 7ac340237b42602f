"""The two ways to study a problem: search it on a budget, or sweep all of it."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pglc.errors import PglcError
from pglc.explore.baselines import BASELINES, run_baseline
from pglc.explore.explorer import explore
from pglc.explore.forecast import Forecaster
from pglc.explore.goal import Goal
from pglc.explore.guide import RuleGuide, Sensitivities
from pglc.explore.journal import open_journal
from pglc.explore.llm.choices import LanguageModel
from pglc.explore.llm.endpoint import EndpointError
from pglc.explore.llm.guide import LlmGuide
from pglc.explore.problem import Problem, ResourceMap
from pglc.explore.space import Space
from pglc.explore.study import Study, Trial, stored_reference, values_of
from pglc.explore.sweep import sweep_front
from pglc.support.files import cache_directory
from pglc.support.pool import cpu_count

SEARCHERS = ("bottleneck", *BASELINES)
MOST_EVALUATIONS = 10_000


@dataclass(frozen=True)
class Result:
    """A search's designs are in the order evaluated; a sweep's are its Pareto front.

    `better` counts the evaluated designs that are feasible and beat the reference on every objective.
    """

    goal: Goal
    designs: tuple[Trial, ...]
    evaluations: int
    better: int
    bad_replies: int = 0
    resource_map: ResourceMap | None = None
    sensitivities: Sensitivities | None = None

    @property
    def hypervolume(self) -> float:
        return self.goal.hypervolume(values_of(self.goal, self.designs))


def search(
    problem: Problem,
    *,
    budget: int = 20,
    seed: int = 0,
    searcher: str = "bottleneck",
    space: Space | None = None,
    constraints: Iterable[str] = (),
    llm: LanguageModel | None = None,
    study: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Result:
    """Evaluate `budget` distinct designs. With `study`, each is stored as it comes, and a rerun resumes."""
    if searcher not in SEARCHERS:
        raise PglcError(f"unknown searcher {searcher!r}; choose from {', '.join(SEARCHERS)}")
    if llm and searcher in BASELINES:
        raise PglcError(f"the {searcher} searcher cannot use an LLM")
    if not 1 <= budget <= MOST_EVALUATIONS or not 0 <= seed < 2**32:
        raise PglcError(f"the budget must be from 1 to {MOST_EVALUATIONS:,}, and the seed from 0 to 2^32 - 1")
    goal = Goal.of(problem, space, constraints)
    settings = _settings(goal, searcher) | {"seed": seed, "llm": llm.name if llm else None}
    # An LLM's answers are slow or paid for, so they are stored even if no study was named.
    path = study or (_spare_study() if llm else None)
    try:
        with open_journal(path, settings) as journal:
            running = Study(
                replace(goal, reference=stored_reference(goal, journal)), budget, journal, progress
            )
            resource_map = None
            if searcher in BASELINES:
                run_baseline(running, searcher, seed)
            else:
                resource_map = explore(running, LlmGuide(llm) if llm else RuleGuide(), seed)
    except EndpointError as error:
        kept, path = path, None
        raise EndpointError(f"{error}; the study is kept, and resumes with --study {kept}") from error
    finally:
        if path and not study:
            path.unlink(missing_ok=True)
    return _result(running, resource_map)


def sweep(
    problem: Problem,
    *,
    space: Space | None = None,
    constraints: Iterable[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    study: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Result:
    """Evaluate every design, on `jobs` local processes or on the Dask cluster at `scheduler`."""
    goal = Goal.of(problem, space, constraints)
    with open_journal(study, _settings(goal, "sweep")) as journal:
        goal = replace(goal, reference=stored_reference(goal, journal))
        front, better = sweep_front(goal, journal, jobs or cpu_count(), scheduler, progress)
    return Result(goal, tuple(front), goal.space.size, better)


def _settings(goal: Goal, searcher: str) -> dict[str, Any]:
    search: Mapping[str, Any] = {
        "searcher": searcher,
        "constraints": goal.constraints,
        "space": goal.space.ladders,
    }
    return {**goal.problem.settings(), **search}


def _spare_study() -> Path:
    folder = cache_directory() / "studies"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PglcError(f"cannot create {folder}: {error.strerror}; name a file with --study") from error
    return folder / f"{uuid.uuid4().hex[:12]}.jsonl"


def _result(study: Study, resource_map: ResourceMap | None) -> Result:
    goal, trials = study.goal, list(study.trials.values())[: study.budget]
    values = values_of(goal, trials)
    sensitivities = None
    if resource_map is not None:
        balanced = trials[int(np.argmin(goal.ratios(values).max(axis=1)))]
        sensitivities = Forecaster(goal, resource_map, balanced, trials).sensitivities()
    better, bad_replies = int(goal.beats_reference(values).sum()), len(study.journal.of_kind("bad reply"))
    return Result(goal, tuple(trials), len(trials), better, bad_replies, resource_map, sensitivities)
