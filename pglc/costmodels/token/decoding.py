"""Beam search over an answer's digits, on a cache of the program's attention keys and values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.token.packing import Batch, Tree, batch_of
from pglc.costmodels.token.tokens import CODES, DIGITS, METRICS, ONE, PER_DECADE, Prompt, Token, value_of

_BEAMS = 8
_CACHED_PROGRAMS = 32


class Backbone(Protocol):
    def spell(self, token: Token) -> Sequence[tuple[int, ...]]: ...

    def run(self, batch: Batch, past: Any) -> tuple[NDArray[np.float32], Any]:
        """Ten log probabilities for each read, and the cache, which has positions on its third axis."""


@dataclass(frozen=True)
class Answer:
    """A distribution of a cost. Where a beam was dropped, its probability is spread over what it covered."""

    baseline: float
    codes: NDArray[np.float64]
    cumulative: NDArray[np.float64]

    @classmethod
    def of(cls, baseline: float, leaves: dict[str, float]) -> "Answer":
        order = sorted(leaves)
        codes = np.array([*(int(each.ljust(DIGITS, "0")) for each in order), CODES]) - 0.5
        cumulative = np.cumsum([0.0, *(leaves[each] for each in order)])
        return cls(baseline, codes, cumulative / cumulative[-1])

    def quantile(self, level: float) -> float:
        return self.baseline * value_of(float(np.interp(level, self.cumulative, self.codes)))

    def level(self, cost: float) -> float:
        """The probability of a lower cost."""
        return float(
            np.interp(ONE + PER_DECADE * np.log10(cost / self.baseline), self.codes, self.cumulative)
        )


class Decoder:
    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._program_cache = lru_cache(maxsize=_CACHED_PROGRAMS)(self._read_program)

    def _read_program(self, program: tuple[Token, ...]) -> Any:
        tree = Tree(self._backbone.spell, program)
        tree.ask((), [Token(METRICS[0])])
        return self._backbone.run(batch_of([tree]), None)[1][:, :, : tree.trunk_end]

    def answers(self, prompt: Prompt, metrics: Sequence[str] = METRICS) -> dict[str, Answer]:
        """For those of the metrics that have a baseline."""
        baselines = {
            m: each for m, each in zip(METRICS, prompt.baselines, strict=True) if each and m in metrics
        }
        leaves = {metric: {"": 1.0} for metric in baselines}
        past, unread = self._program_cache(prompt.program), prompt.question
        for place in range(DIGITS if leaves else 0):
            beams = [
                Token(metric, digits)
                for metric, own in leaves.items()
                for digits in sorted((d for d in own if len(d) == place), key=own.__getitem__)[-_BEAMS:]
            ]
            tree = Tree(self._backbone.spell, unread, past.shape[2])
            tree.ask((), beams)
            logs, present = self._backbone.run(batch_of([tree]), past)
            past, unread = present[:, :, : tree.trunk_end], ()
            for (metric, digits), row in zip(beams, np.exp(logs.astype(float)).tolist(), strict=True):
                reached = leaves[metric].pop(digits)
                leaves[metric] |= {f"{digits}{digit}": reached * each for digit, each in enumerate(row)}
        return {metric: Answer.of(baselines[metric], own) for metric, own in leaves.items()}
