"""One function's cycles and resources, under any values of its pragmas' placeholders."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.estimate import Estimate
from pglc.costmodels.hls.directives import TOOLS, Settings, directives_of, placeholders, uses_merlin
from pglc.costmodels.hls.feedback import Feedback, Point
from pglc.costmodels.hls.schedule import METRICS, Schedule, Term
from pglc.costmodels.onnx_files import open_session, read_model_file
from pglc.errors import PglcError
from pglc.ir.hls import ASSUMED_TRIPS, Loop

KIND, FORMAT = "hls", 1
SHIPPED = Path(__file__).with_name("resources.onnx")
MOST_OBSERVATIONS = 200


@dataclass(frozen=True)
class Card:
    """`names` are the network's inputs. It is used only for the resources that are `scaled` for each tool.

    `ratios` has, for each tool and metric, the 5% and 95% quantiles of (true + 1) / (predicted + 1) on
    kernels that were left out of training.
    """

    names: Sequence[str]
    scaled: Mapping[str, Sequence[bool]]
    ratios: Mapping[str, Sequence[Sequence[float]]]

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})


def features_of(terms: Sequence[Term], tool: str, names: Sequence[str]) -> NDArray[np.float32]:
    rows = ({**each.facts, each.kind: 1, tool: 1} for each in terms)
    return np.array([[row.get(name, 0) for name in names] for row in rows], np.float32)


class HlsModel:
    """`tool` is one of TOOLS. The default is `vitis`, or `merlin-vitis` if a pragma is Merlin's."""

    def __init__(
        self, body: Loop, tool: str | None = None, weights: str | os.PathLike[str] | None = None
    ) -> None:
        self.body, self.tool = body, tool or ("merlin-vitis" if uses_merlin(body) else "vitis")
        path = Path(weights or SHIPPED)
        self._session, self._card = open_session(
            read_model_file(path), str(path), KIND, FORMAT, lambda fields: Card(**fields)
        )
        if self.tool not in self._card.ratios:
            raise PglcError(f"{path} has no model of {self.tool}: use {' or '.join(self._card.ratios)}")
        self._observed: list[tuple[Point, float]] = []
        self._feedback: Feedback | None = None

    def _schedule(self, settings: Settings) -> tuple[Schedule, tuple[str, ...]]:
        known = placeholders(self.body)
        if unknown := settings.keys() - known:
            raise PglcError(
                f"no pragma has auto{{{min(unknown)}}}; there is {', '.join(sorted(known)) or 'none'}"
            )
        directives = directives_of(self.body, settings)
        notes = (f"line {each.line}: the pragma `{each.name}` is not modelled" for each in directives.ignored)
        return Schedule(self.body, directives, TOOLS[self.tool]), tuple(dict.fromkeys(notes))

    def observe(self, settings: Settings, cycles: float) -> None:
        """Learn that the tool reported so many cycles for this design."""
        if not 0 < cycles < math.inf:
            raise PglcError(f"the reported cycles must be a positive number, not {cycles!r}")
        if len(self._observed) == MOST_OBSERVATIONS:
            raise PglcError(f"the model learns from at most {MOST_OBSERVATIONS} reports of one function")
        self._observed.append((Point.of(self._schedule(settings)[0]), cycles))
        self._feedback = None

    def predict(self, settings: Settings | None = None) -> dict[str, Estimate]:
        """Each of METRICS. The cycles have no interval if they rest on a loop whose count is not known."""
        schedule, notes = self._schedule(settings or {})
        costs = np.array([each.costs for each in schedule.terms])
        features = features_of(schedule.terms, self.tool, self._card.names)
        (factors,) = self._session.run(None, {"features": features})
        costs[:, 1:] *= np.where(self._card.scaled[self.tool], factors, 1)
        estimates = {}
        for metric, column, ratios in zip(METRICS, costs.T, self._card.ratios[self.tool], strict=True):
            total = float(column.sum())
            low, high = (max((total + 1) * each - 1, 0) for each in ratios)
            ends, value, said = (min(low, total), max(high, total)), total, list[str]()
            interval: tuple[float, float] | None = ends
            if metric == METRICS[0] and self._observed:
                self._feedback = self._feedback or Feedback(*zip(*self._observed, strict=True))
                low, value, high = self._feedback.cycles(Point.of(schedule))
                interval, said = (low, high), [*notes, f"calibrated on {len(self._observed)} of its designs"]
            elif metric == METRICS[0]:
                guesses = [_guessed(each) for each in self.body.nested() if not each.is_counted]
                interval, said = None if guesses else ends, [*notes, *dict.fromkeys(guesses)]
            parts: dict[str, float] = {}
            for term, cost in zip(schedule.terms, column.tolist(), strict=True):
                if cost:
                    parts[term.place] = parts.get(term.place, 0) + cost * value / total
            estimates[metric] = Estimate(value, metric, interval, parts, tuple(said))
        return estimates


def _guessed(loop: Loop) -> str:
    place = f"the loop on line {loop.line}" if loop.line else "a copy"
    return f"the cycles are not known: {place} has no count, and is taken to run {ASSUMED_TRIPS} times"
