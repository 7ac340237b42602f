"""A baseline from measurements, for a program whose own is a guess.

It is a Gaussian process over the logarithms of the settings: a power law, and a smooth departure from it.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import product
from math import log10
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.token.tokens import FITTED, Prompt, Token

# The likeliest of these priors is taken. All but the widths, which are in deviations, are in decades.
_SLOPES, _BENDS, _WIDTHS = (1.0, 3.0), (0.0, 0.03, 0.15), (1.0, 2.5)
_NOISES = (0.003, 0.015, 0.06, 0.2)
_LEVEL_VARIANCE = 100.0


class Observation(NamedTuple):
    prompt: Prompt
    cycles: float


def trend_key(prompt: Prompt) -> Hashable | None:
    """Prompts with equal keys share a trend. One that rests on no guess has none."""
    return (prompt.program, tuple(each.word for each in prompt.settings)) if prompt.basis else None


def with_baseline(prompt: Prompt, cycles: float) -> Prompt:
    """The energy is taken to grow with the cycles."""
    old, joules, area = prompt.baselines
    notes = (Token(FITTED), *prompt.notes[bool(prompt.basis) :])
    return replace(prompt, notes=notes, baselines=(cycles, joules * cycles / old, area))


def _features(prompt: Prompt) -> list[float]:
    return [*(each.logarithm for each in prompt.settings), log10(prompt.baselines[0])]


class Trend:
    """`unseen` has each observation's prompt, with the baseline that the others would give it."""

    def __init__(self, observations: Sequence[Observation]) -> None:
        points = np.array([_features(each.prompt) for each in observations])
        ratios = np.log10([each.cycles / each.prompt.baselines[0] for each in observations])
        self._centre, spread = points.mean(axis=0), points.std(axis=0)
        varies = spread > 1e-9
        self._points = points - self._centre
        self._scale = varies / (np.maximum(spread, 1e-9) * max(1, varies.sum()) ** 0.5)
        fits = []
        for *shape, noise in product(_SLOPES, _BENDS, _WIDTHS, _NOISES):
            matrix = self._covariance(self._points, *shape) + noise**2 * np.eye(len(points))
            surprise = ratios @ np.linalg.solve(matrix, ratios) + np.linalg.slogdet(matrix)[1]
            fits.append((float(surprise), shape, matrix))
        _, self._shape, matrix = min(fits, key=lambda each: each[0])
        inverse = np.linalg.inv(matrix)
        self._weights = inverse @ ratios
        misses = self._weights / inverse.diagonal()
        self.unseen = [
            with_baseline(each.prompt, each.cycles / 10**miss)
            for each, miss in zip(observations, misses.tolist(), strict=True)
        ]

    def _covariance(
        self, points: NDArray[np.float64], slope: float, bend: float, width: float
    ) -> NDArray[np.float64]:
        gaps = (((points[:, None] - self._points) * self._scale) ** 2).sum(axis=-1)
        smooth = bend**2 * np.exp(-gaps / (2 * width**2))
        return np.asarray(_LEVEL_VARIANCE + slope**2 * points @ self._points.T + smooth)

    def applied(self, prompt: Prompt) -> Prompt:
        point = np.array([_features(prompt)]) - self._centre
        ratio = (self._covariance(point, *self._shape) @ self._weights).item()
        return with_baseline(prompt, prompt.baselines[0] * 10**ratio)


def trends_of(observations: Sequence[Observation]) -> dict[Hashable, list[Observation]]:
    groups: dict[Hashable, list[Observation]] = {}
    for each in observations:
        if key := trend_key(each.prompt):
            groups.setdefault(key, []).append(each)
    return groups
