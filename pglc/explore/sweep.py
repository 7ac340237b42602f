"""Every design of a space, in blocks, on local processes or a Dask cluster."""

import itertools
import math
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from dataclasses import asdict, dataclass
from typing import TypeAlias

import numpy as np

from pglc.costmodels.estimate import Estimate
from pglc.errors import PglcError
from pglc.explore.goal import Goal
from pglc.explore.journal import Journal
from pglc.explore.study import MODEL_CHANGED, Trial, same_model
from pglc.support.extras import needs_extra

MOST_DESIGNS = 10**9
_BLOCK_DESIGNS = 60_000
_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60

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
    for front in _on_dask(goal, todo, scheduler) if scheduler and todo else _locally(goal, todo, jobs):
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


def _locally(goal: Goal, todo: Mapping[int, Block], jobs: int) -> Iterator[BlockFront]:
    if min(jobs, len(todo)) <= 1:
        yield from (sweep_block(goal, index, block) for index, block in todo.items())
        return
    context = multiprocessing.get_context("spawn")
    pool = futures.ProcessPoolExecutor(min(jobs, len(todo)), context, initializer=_end_with_parent)
    try:
        for future in futures.as_completed([pool.submit(sweep_block, goal, *item) for item in todo.items()]):
            yield future.result()
    except futures.BrokenExecutor as error:
        raise PglcError("a worker process died; with --study, the same command resumes the sweep") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """A pool's workers would wait for ever if the sweep were killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_dask(goal: Goal, todo: Mapping[int, Block], address: str) -> Iterator[BlockFront]:
    """The scheduler gives a dead worker's blocks to the others."""
    with needs_extra("explore"):
        import distributed

    try:
        with distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            pending = [client.submit(sweep_block, goal, *item, pure=False) for item in todo.items()]
            for future in distributed.as_completed(pending, loop=client.loop):
                yield future.result()
    except (OSError, ValueError, futures.CancelledError, distributed.KilledWorker) as error:
        raise PglcError(f"the Dask cluster at {address} failed: {error}") from error
