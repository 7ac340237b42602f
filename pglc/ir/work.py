"""Counts the compiler's own work in the expressions that it builds, which are the same on every machine."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

from pglc.ir.remarks import Obstacle, Refusal


class _Meter(threading.local):
    steps = 0
    limit = inf


_meter = _Meter()


def start_counting() -> None:
    _meter.steps = 0


def steps() -> int:
    return _meter.steps


def step() -> None:
    _meter.steps += 1
    if _meter.steps > _meter.limit:
        raise Refusal(Obstacle.BUDGET, "its analysis passed the budget")


def charge(count: int) -> None:
    """For work that an earlier compile did."""
    _meter.steps += count


@contextmanager
def apart() -> Iterator[None]:
    """What the block does counts against no limit outside it."""
    before = _meter.steps
    try:
        yield
    finally:
        _meter.steps = before


@contextmanager
def limited(most_steps: float) -> Iterator[None]:
    """The loop at hand is refused if the block takes more."""
    outer, _meter.limit = _meter.limit, min(_meter.limit, _meter.steps + most_steps)
    try:
        yield
    finally:
        _meter.limit = outer
