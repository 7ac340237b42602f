"""What the search engine needs to know of a kind of hardware."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.estimate import Estimate
from pglc.explore.space import Space

Numbers: TypeAlias = float | NDArray[np.float64]

ResourceMap: TypeAlias = Mapping[str, Mapping[str, float]]
"""For each resource, the power of each parameter in its cost: {"dram": {"memory_channels": -1}}."""


@dataclass(frozen=True)
class Metric:
    """A positive cost. Objectives are minimised; the other metrics serve in constraints."""

    name: str
    unit: str
    objective: bool = True
    overlapping: tuple[str, ...] = ()
    """The resources that work at once, so that relieving one uncovers the next."""
    at_most: float | None = None
    """A limit that every design must keep."""


class Problem(Protocol):
    """Sweeps send a problem to other processes, so it must be picklable.

    One that is slow to evaluate may set `block_designs`, the most that a sweep gives a process at once.
    """

    @property
    def metrics(self) -> tuple[Metric, ...]: ...

    @property
    def space(self) -> Space:
        """The space to search unless the user gives another."""

    @property
    def reference(self) -> Mapping[str, int]:
        """The design to beat, which need not be in the space."""

    @property
    def rules(self) -> ResourceMap:
        """Has an entry for every resource, even if it is empty."""

    def settings(self) -> Mapping[str, Any]:
        """JSON that tells this problem from any other, so that a study resumes only on its own."""

    def source(self) -> str:
        """The model's source code, for an LLM to read."""

    def evaluate(self, params: Mapping[str, Numbers]) -> Mapping[str, Mapping[str, Numbers]]:
        """Each metric's parts by resource, which add up to it. Parameters may be arrays that broadcast."""


def estimate_design(problem: Problem, params: Mapping[str, int]) -> dict[str, Estimate]:
    parts = problem.evaluate({name: float(value) for name, value in params.items()})
    estimates = {}
    for metric in problem.metrics:
        breakdown = {resource: float(part) for resource, part in parts[metric.name].items()}
        estimates[metric.name] = Estimate.sum_of(breakdown, metric.unit)
    return estimates
