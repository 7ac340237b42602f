"""A stored compact model: an ONNX graph with a card, in JSON, among its metadata."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.onnx_files import open_session, read_model_file
from pglc.costmodels.token.packing import Batch, Spelling
from pglc.costmodels.token.tokens import DIGITS, METRICS, Prompt, Token
from pglc.costmodels.token.trends import Observation

FORMAT = 2
CARD_KEY = "pglc.token"
SHIPPED = Path(__file__).with_name("weights") / "compact.onnx"
SPARE_WORDS = 128  # which unknown words are hashed to
BLANK = 10


@dataclass(frozen=True)
class Card:
    """`levels` are the probabilities at which held-out cases put the ends of the 90% interval.

    `observations` are the replay buffer, and `anchors` are training cases that calibration must keep right.
    For other hardware than the CGRA, the model knows only the `hardware_metrics`. Where a cost depends on
    data, it knows only the `programs` that it was trained on, by `program_digest`. Format 1 has no list.
    """

    words: Sequence[str] = ()
    levels: Sequence[float] = (0.05, 0.95)
    training: str = ""
    hardware_metrics: Sequence[str] = METRICS[:1]
    observations: Sequence[Observation] = ()
    anchors: Sequence[list[Any]] = ()
    programs: Sequence[int] | None = None

    def knows(self, prompt: Prompt) -> bool:
        return self.programs is None or program_digest(prompt) in self.programs

    def to_json(self) -> str:
        observations = [[each.prompt.record(), each.cycles] for each in self.observations]
        return json.dumps({"format": FORMAT, **vars(self), "observations": observations})

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Card":
        seen = [Observation(Prompt.from_record(p), cycles) for p, cycles in fields.pop("observations")]
        return cls(**fields, observations=seen)


def program_digest(prompt: Prompt) -> int:
    return zlib.crc32(prompt.record()[0].encode(errors="replace"))


def compact_spelling(words: Sequence[str]) -> Spelling:
    """A word and its digits share one position, so attention need not gather them."""
    numbers = {word: SPARE_WORDS + at for at, word in enumerate(words)}

    @lru_cache(maxsize=1 << 17)
    def spell(token: Token) -> list[tuple[int, ...]]:
        word = numbers.get(token.word) or zlib.crc32(token.word.encode(errors="replace")) % SPARE_WORDS
        return [(word, *map(int, token.digits), *[BLANK] * (DIGITS - len(token.digits)))]

    return spell


class StoredBackbone:
    def __init__(self, path: Path) -> None:
        graph = read_model_file(path)
        self._session, self.card = open_session(graph, str(path), "token", FORMAT, Card.from_fields)
        self._spell = compact_spelling(self.card.words)
        layers, heads, _, width = self._session.get_inputs()[-1].shape
        self._no_past = np.zeros((layers, heads, 0, width), np.float32)

    def spell(self, token: Token) -> Sequence[tuple[int, ...]]:
        return self._spell(token)

    def run(self, batch: Batch, past: Any) -> tuple[NDArray[np.float32], Any]:
        inputs = batch._asdict() | {"past": self._no_past if past is None else past}
        logs, present = self._session.run(None, inputs)
        return logs, present
