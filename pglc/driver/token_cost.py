"""Costs from the token model: before mapping, for control flow that depends on data, or on other hardware."""

import math
import os
from collections.abc import Hashable, Mapping
from functools import lru_cache
from pathlib import Path

from pglc.backends.cgra.planning.choices import MappingChoice
from pglc.costmodels.estimate import Estimate, KernelCost
from pglc.costmodels.token.decoding import Answer, Backbone, Decoder
from pglc.costmodels.token.storage import SHIPPED, Card, StoredBackbone
from pglc.costmodels.token.tokens import METRICS, Prompt
from pglc.costmodels.token.trends import Trend, trend_key, trends_of
from pglc.driver.token_prompts import Prompter, Query, Reading

__all__ = ["MappingChoice", "Query", "TokenModel"]

_CLOSE = 1.1
_MAPPING_SPREAD = (0.9, 1.25)  # of the mapped cycles, around those at the least II
NOT_KNOWN = "the cost is not known, since it depends on data: this is a guess until calls have been observed"


@lru_cache(maxsize=1)
def _shipped() -> StoredBackbone:
    return StoredBackbone(SHIPPED)


class TokenModel:
    """`weights` is a file from `pglc train token` or from calibration. The default is the shipped model."""

    def __init__(self, weights: str | os.PathLike[str] | None = None) -> None:
        self._prompter = Prompter()
        self._use(*self._open(None if weights is None else Path(weights)))

    def _open(self, weights: Path | None) -> tuple[Backbone, Card]:
        backbone = StoredBackbone(weights) if weights else _shipped()
        return backbone, backbone.card

    def _use(self, backbone: Backbone, card: Card) -> None:
        self._decoder, self._card = Decoder(backbone), card
        self._observed, self._trends = trends_of(card.observations), dict[Hashable, Trend]()

    def _trend(self, prompt: Prompt) -> Trend | None:
        if (key := trend_key(prompt)) in self._observed and key not in self._trends:
            self._trends[key] = Trend(self._observed[key])
        return self._trends.get(key)

    def predict(self, query: Query) -> KernelCost:
        """Each value is the median of its digits' distribution. Breakdowns are the baseline's, scaled."""
        reading = self._prompter.read(query)
        prompt, notes = reading.prompt, reading.notes
        if prompt.baselines[0] and (trend := self._trend(prompt)):
            prompt = trend.applied(prompt)
            notes += (f"calibrated on {len(trend.unseen)} of its calls",)
        elif reading.spread and not self._card.knows(prompt):
            return _guess(reading, *reading.spread())
        metrics = METRICS if query.hardware is None else self._card.hardware_metrics
        answers = self._decoder.answers(prompt, metrics)
        cycles = self._estimate(answers.get("cycles"), "cycles", reading.cycles, notes)
        own = answers.get("cycles")
        return KernelCost(
            cycles,
            cycles.value / reading.hertz if reading.hertz else math.nan,
            energy=self._estimate(answers.get("energy"), "joules", reading.joules)
            if "energy" in metrics
            else None,
            area=self._estimate(answers.get("area"), "mm2", {}) if "area" in metrics else None,
            confidence=own.level(cycles.value * _CLOSE) - own.level(cycles.value / _CLOSE) if own else 1.0,
        )

    def _estimate(
        self, answer: Answer | None, unit: str, parts: Mapping[str, float], notes: tuple[str, ...] = ()
    ) -> Estimate:
        low, value, high = (
            map(answer.quantile, (self._card.levels[0], 0.5, self._card.levels[1])) if answer else (0.0,) * 3
        )
        scale = value / (sum(parts.values()) or 1)
        return Estimate(value, unit, (low, high), {name: each * scale for name, each in parts.items()}, notes)


def _guess(reading: Reading, least: float, most: float) -> KernelCost:
    """The baselines as they are, since nothing in a program's text tells the network about its data."""
    cycles, joules, area = reading.prompt.baselines
    least, most = least * _MAPPING_SPREAD[0], most * _MAPPING_SPREAD[1]
    notes = (*reading.notes, NOT_KNOWN)
    return KernelCost(
        Estimate(cycles, "cycles", (cycles * least, cycles * most), reading.cycles, notes),
        cycles / (reading.hertz or math.nan),
        energy=Estimate(joules, "joules", (joules * least, joules * most), reading.joules),
        area=Estimate(area, "mm2", (area, area)),
        confidence=0.9 * 2 * math.log(_CLOSE) / math.log(most / least),
    )
