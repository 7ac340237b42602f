"""Every design of a space, in blocks, on local processes or a Dask cluster."""

import itertools
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from pglc.costmodels.estimate import Estimate
from pglc.errors import PglcError
from pglc.explore.goal import Goal
from pglc.explore.journal import Journal
from pglc.explore.study import MODEL_CHANGED, Trial, same_model
from pglc.support.pool import process_pool

MOST_DESIGNS = 10**9
_BLOCK_DESIGNS = 60_000

Block: TypeAlias = tuple[range, ...]
"""Some rungs of each ladder. Each term of the model is computed only along the axes that it depends on."""


@dataclass(frozen=True)
class BlockFront:
    index: int
    points: list[list[int]]
    values: list[list[float]]
    better: int
    """How many of the block's designs beat the reference."""


def blocks_of(shape: tuple[int, ...], designs: int = _BLOCK_DESIGNS) -> list[Block]:
    """Cut the longest axes first. Stored sweeps name their blocks by position in this list."""
    steps = list(shape)
    for axis in sorted(range(len(shape)), key=lambda axis: -shape[axis]):
        others = math.prod(steps) // steps[axis]
        steps[axis] = max(1, min(shape[axis], designs // others))
    cuts = [
        [range(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip(shape, steps, strict=True)
    ]
    return list(itertools.product(*cuts))


def sweep_block(goal: Goal, index: int, block: Block) -> BlockFront:
    ladders = (
        np.array(ladder, dtype=float)[rungs]
        for ladder, rungs in zip(goal.space.ladders.values(), block, strict=True)
    )
    parts = goal.problem.evaluate(dict(zip(goal.space.names, np.ix_(*ladders), strict=True)))
    shape = tuple(len(rungs) for rungs in block)
    values = np.column_stack(
        [np.broadcast_to(sum(parts[metric.name].values()), shape).ravel() for metric in goal.problem.metrics]
    )
    rows = goal.front(values)
    points = np.column_stack(np.unravel_index(rows, shape)) + [rungs.start for rungs in block]
    return BlockFront(index, points.tolist(), values[rows].tolist(), int(goal.beats_reference(values).sum()))


def sweep_front(
    goal: Goal,
    journal: Journal,
    jobs: int,
    scheduler: str | None,
    progress: Callable[[int, int], None] | None,
) -> tuple[list[Trial], int]:
    """The true Pareto front, and the number of designs that beat the reference."""
    if goal.space.size > MOST_DESIGNS:
        raise PglcError(
            f"the space has {goal.space.size:,} designs, and a sweep takes at most {MOST_DESIGNS:,}"
        )
    blocks = blocks_of(goal.space.shape, getattr(goal.problem, "block_designs", _BLOCK_DESIGNS))
    try:
        done = {
            record["front"]["index"]: BlockFront(**record["front"]) for record in journal.of_kind("block")
        }
    except (KeyError, TypeError) as error:
        raise PglcError(f"the study has a damaged block: {error!r}") from error
    todo = {index: block for index, block in enumerate(blocks) if index not in done}
    if todo and not same_model(goal, journal):
        raise PglcError(MODEL_CHANGED)
    with process_pool(min(jobs, len(todo)), scheduler if todo else None) as mapped:
        for front in mapped(partial(sweep_block, goal), todo.keys(), todo.values()):
            done[front.index] = front
            journal.append("block", front=asdict(front))
            if progress:
                progress(len(done), len(blocks))

    fronts = [done[index] for index in range(len(blocks))]
    points = [point for front in fronts for point in front.points]
    values = np.array([row for front in fronts for row in front.values]).reshape(
        -1, len(goal.problem.metrics)
    )
    trials = []
    for row in goal.front(values):
        totals = zip(goal.problem.metrics, values[row].tolist(), strict=True)
        metrics = {metric.name: Estimate(value, metric.unit) for metric, value in totals}
        trials.append(Trial(goal.space.params(points[row]), metrics, "No design in the space dominates it."))
    return trials, sum(front.better for front in fronts)
