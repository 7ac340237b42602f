"""Networks to stored mappers, and back."""

from collections.abc import Sequence
from pathlib import Path

from pglc.costmodels.mapper.model import CARD_KEY, Card, Mapper
from pglc.training.mapper.fitting import Example, collated
from pglc.training.mapper.networks import Network
from pglc.training.onnx_files import exported, load_weights, write_graph

_AXES = {
    "nodes": {0: "nodes"},
    "edges": {1: "edges"},
    "shares": {0: "nodes", 1: "sizes"},
    "context": {0: "nodes", 1: "sizes"},
    "members": {0: "graphs", 1: "nodes"},
} | {name: {0: "graphs", 1: "sizes"} for name in ("sizes", "formulas", "alone", "corrected", "votes")}


def write_mapper(network: Network, card: Card, examples: Sequence[Example], path: Path) -> None:
    graph = exported(network, collated(examples[:2])[0], ["alone", "corrected", "votes"], _AXES)
    write_graph(graph, {CARD_KEY: card.to_json()}, path)


def read_network(content: bytes, name: str, corrects_gpu: bool) -> Network:
    network = Network(Mapper(content, name).card.kind, corrects_gpu)
    load_weights(network, content)
    return network.eval()
