"""What a study looks for: a problem, a space, constraints, and the score of a set of designs."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import moocore
import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.estimate import Estimate
from pglc.errors import PglcError
from pglc.explore.problem import Problem, estimate_design
from pglc.explore.space import Space


@dataclass(frozen=True)
class Goal:
    """Arrays of `values` have a column for each metric; `ratios` have one for each objective."""

    problem: Problem
    space: Space
    reference: Mapping[str, Estimate]
    constraints: tuple[str, ...]
    lowest: tuple[float, ...]
    highest: tuple[float, ...]

    @classmethod
    def of(cls, problem: Problem, space: Space | None = None, constraints: Iterable[str] = ()) -> "Goal":
        """A constraint is like `area<=600`, `cores>=64`, or `ttft<=0.9x` (times the reference's)."""
        ladders = dict((space or problem.space).ladders)
        reference = estimate_design(problem, problem.reference)
        reference_values = {
            **problem.reference,
            **{name: estimate.value for name, estimate in reference.items()},
        }
        lowest = dict.fromkeys(reference_values, 0.0)
        highest = dict.fromkeys(reference_values, math.inf)
        highest |= {metric.name: metric.at_most for metric in problem.metrics if metric.at_most}
        written = sorted({"".join(text.lower().split()) for text in constraints})
        for text in written:
            name, low, high = _bounds(text, reference_values)
            lowest[name], highest[name] = max(lowest[name], low), min(highest[name], high)
            if name in ladders:
                ladders[name] = tuple(value for value in ladders[name] if low <= value <= high)
            if lowest[name] > highest[name] or ladders.get(name) == ():
                raise PglcError(f"the constraints leave no value for {name}")
        limits = (tuple(limit[name] for name in reference) for limit in (lowest, highest))
        return cls(problem, Space(ladders), reference, tuple(written), *limits)

    @cached_property
    def objectives(self) -> tuple[str, ...]:
        return tuple(metric.name for metric in self.problem.metrics if metric.objective)

    def ratios(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The objectives, divided by the reference's."""
        columns = [metric.objective for metric in self.problem.metrics]
        return np.asarray(values[..., columns] / [self.reference[name].value for name in self.objectives])

    def violation(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """By what fraction the constraints are missed, in sum: 0 for a feasible design."""
        excess = np.maximum(values / self.highest, np.array(self.lowest) / values) - 1
        return np.asarray(np.maximum(excess, 0).sum(axis=-1))

    def beats_reference(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        return np.asarray((self.ratios(values) < 1).all(axis=-1) & (self.violation(values) == 0))

    def front(self, values: NDArray[np.float64]) -> NDArray[np.intp]:
        """The rows of the feasible designs that no other dominates. Of equal designs, the first."""
        feasible = np.flatnonzero(self.violation(values) == 0)
        ratios, first = np.unique(self.ratios(values[feasible]), axis=0, return_index=True)
        return np.sort(feasible[first[moocore.is_nondominated(ratios)]]) if len(feasible) else feasible

    def hypervolume(self, values: NDArray[np.float64]) -> float:
        return hypervolume(self.ratios(values[self.beats_reference(values)]))


def hypervolume(ratios: NDArray[np.float64]) -> float:
    """The volume that the rows dominate, measured from (1, 1, ...)."""
    return float(moocore.hypervolume(ratios, ref=np.ones(ratios.shape[1]))) if len(ratios) else 0.0


def _bounds(text: str, reference_values: Mapping[str, float]) -> tuple[str, float, float]:
    match = re.fullmatch(r"(\w+)(<=|>=|==?|<|>)((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)(x?)", text)
    if not match or not 0 < float(match[3]) < math.inf:
        raise PglcError(f"invalid constraint {text!r}; write a positive bound, as in area<=600 or area<=0.9x")
    name, relation, number, relative = match.groups()
    if name not in reference_values:
        raise PglcError(f"the constraint {text!r} names none of {', '.join(reference_values)}")
    bound = float(number) * (reference_values[name] if relative else 1)
    low = {"<": 0.0, "<=": 0.0, ">": math.nextafter(bound, math.inf)}.get(relation, bound)
    high = {">": math.inf, ">=": math.inf, "<": math.nextafter(bound, 0)}.get(relation, bound)
    return name, low, high
