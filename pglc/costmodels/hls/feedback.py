"""Learning one function's cycles from the reports of a few of its designs.

A Gaussian process fits the logarithm of what the schedule missed. Designs are near each other if their
pragmas are, or their terms. Each prior in a small grid counts by its likelihood.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.hls.directives import COARSE, FLATTEN
from pglc.costmodels.hls.schedule import KINDS, Schedule

Reals = NDArray[np.float64]

# How fast a likeness falls with the pragmas and with the terms, its size, a slope and the noise.
_PRIORS = np.array(list(product((0, 0.1, 0.4), (0, 0.1, 0.3), (0.1, 0.4, 1.5), (0.1, 0.7), (0.02, 0.2))))
_LEVEL_VARIANCE = 1.0
_LEAST_SHARE = 0.02
_DEVIATIONS = 1.645


class Point(NamedTuple):
    pragmas: Reals
    log_terms: Reals
    log_cycles: float

    @classmethod
    def of(cls, schedule: Schedule) -> "Point":
        pragmas = [
            (
                np.log(factor) / 2,
                factor > 1,
                np.log(it.tile) / 4,
                it.tile > 1,
                coarse / 2,
                it.pipeline == FLATTEN,
            )
            for it in schedule.directives.values()
            for factor, coarse in [(it.factor or 1, it.pipeline == COARSE)]
        ]
        kinds = np.array([sum(it.costs[0] for it in schedule.terms if it.kind == each) for each in KINDS])
        return cls(np.ravel(pragmas), np.log(kinds + _LEAST_SHARE * kinds.sum()), float(np.log(kinds.sum())))


class Feedback:
    def __init__(self, points: Sequence[Point], cycles: Sequence[float]) -> None:
        self._pragmas, self._terms, self._logs = map(np.array, zip(*points, strict=True))
        misses = np.log(cycles) - self._logs
        matrices = np.stack([self._covariances(each) for each in points], 1)
        matrices += _PRIORS[:, 4, None, None] ** 2 * np.eye(len(points))
        self._inverses = np.linalg.inv(matrices)
        self._weights = self._inverses @ misses
        surprises = self._weights @ misses + np.linalg.slogdet(matrices)[1]
        likelihoods = np.exp((surprises.min() - surprises) / 2)
        self._shares = likelihoods / likelihoods.sum()

    def _covariances(self, point: Point) -> Reals:
        """With each observed design, as [prior, design]."""
        by_pragmas, by_terms, size, slope, _ = _PRIORS.T[:, :, None]
        gaps = by_pragmas * abs(self._pragmas - point.pragmas).sum(1)
        gaps += by_terms * abs(self._terms - point.log_terms).sum(1)
        trend = (self._logs - self._logs.mean()) * (point.log_cycles - self._logs.mean())
        return np.asarray(size**2 * np.exp(-gaps) + slope**2 * trend + _LEVEL_VARIANCE)

    def cycles(self, point: Point) -> tuple[float, float, float]:
        """The low end of the 90% interval, the value and the high end."""
        shared, (_, _, size, slope, noise) = self._covariances(point), _PRIORS.T
        own = size**2 + (slope * (point.log_cycles - self._logs.mean())) ** 2 + _LEVEL_VARIANCE + noise**2
        means = (shared * self._weights).sum(1)
        variances = own - np.einsum("pi,pij,pj->p", shared, self._inverses, shared)
        mean = self._shares @ means
        margin = _DEVIATIONS * np.sqrt(self._shares @ (variances + (means - mean) ** 2))
        low, value, high = np.exp(point.log_cycles + mean + np.array([-margin, 0, margin])).tolist()
        return low, value, high
