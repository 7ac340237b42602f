"""The answer that every cost model gives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self


@dataclass(frozen=True)
class Estimate:
    """A predicted cost.

    `interval` is a 90% interval, where the model has been calibrated to give one. `breakdown` names the
    parts or bounds behind `value`, in the same unit. `notes` are caveats about this answer.
    """

    value: float
    unit: str
    interval: tuple[float, float] | None = None
    breakdown: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def sum_of(cls, parts: Mapping[str, float], unit: str, notes: Iterable[str] = ()) -> Self:
        return cls(sum(parts.values()), unit, None, parts, tuple(notes))

    @property
    def bottleneck(self) -> str | None:
        """The largest entry of the breakdown."""
        return max(self.breakdown, key=self.breakdown.__getitem__, default=None)


@dataclass(frozen=True)
class KernelCost:
    """`cycles` are the device's own. The rest is the CGRA's, and `ii` and `min_ii` are its hottest loop's.

    `confidence` is the token model's probability that its cycles are within 10% of the truth.
    """

    cycles: Estimate
    seconds: float
    ii: int | None = None
    min_ii: int | None = None
    energy: Estimate | None = None
    area: Estimate | None = None
    confidence: float | None = None
