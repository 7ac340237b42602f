"""A stored block model: an ONNX graph with a card, in JSON, among its metadata."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

import onnxruntime

from pglc.costmodels.block.decoding import Block
from pglc.costmodels.block.features import BoundEncoder, Inputs
from pglc.costmodels.block.tokens import TokenEncoder
from pglc.costmodels.onnx_files import open_session, read_model_file

FORMAT = 1
CARD_KEY = "pglc.block"


class Encoder(Protocol):
    """Turns blocks into a network's named inputs."""

    def __init__(self, vocabulary: Mapping[str, int]) -> None: ...

    @staticmethod
    def words(block: Block) -> set[str]: ...

    def encode(self, block: Block) -> Any: ...

    def collate(self, blocks: Sequence[Any], alias: bool = True) -> Inputs: ...


ENCODERS: dict[str, type[Encoder]] = {"bounds": BoundEncoder, "lstm": TokenEncoder}


@dataclass(frozen=True)
class Head:
    """One CPU of a model. The margins, in log cycles, move the ends of the network's interval outwards."""

    cpu: str
    seen_opcodes: Sequence[str]
    low_margin: float = 0.0
    high_margin: float = 0.0


@dataclass(frozen=True)
class Card:
    """What a graph needs beside it. A word's number is its place in `words`, and 0 is any unknown word."""

    kind: str
    words: Sequence[str]
    heads: Sequence[Head]
    training: str

    def encoder(self) -> Encoder:
        return ENCODERS[self.kind]({word: number for number, word in enumerate(self.words)})

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})


def open_model(path: Path) -> tuple[onnxruntime.InferenceSession, Card]:
    return open_session(read_model_file(path), str(path), "block", FORMAT, _card)


def _card(fields: dict[str, Any]) -> Card:
    heads = [Head(**head) for head in fields["heads"]]
    return Card(fields["kind"], fields["words"], heads, fields["training"])
