"""Networks to stored models, and back."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from pglc.costmodels.block.decoding import decode
from pglc.costmodels.block.storage import CARD_KEY, Card, Head, open_model
from pglc.training.block.bounds import BoundNetwork
from pglc.training.block.data import Sample
from pglc.training.block.fitting import TAIL, predictions
from pglc.training.block.lstm import HierarchicalLstm
from pglc.training.onnx_files import exported, load_weights, write_graph

NETWORKS = {"bounds": BoundNetwork, "lstm": HierarchicalLstm}
# Any blocks will do for tracing, so long as no dimension is 1.
_TRACED_BLOCKS = ("4801d8488b00", "01c048890748ffc1", "0fafc0")


def calibrated(network: nn.Module, card: Card, validation: Sequence[Sample]) -> Card:
    """Split conformal calibration: move each end of the interval until TAIL of the blocks lie beyond it."""
    outputs = predictions(network, card.encoder(), validation).numpy()
    measured = np.log([sample.cycles for sample in validation])
    heads: list[Head] = []
    for column, head in enumerate(card.heads):
        _, low, high = outputs[:, column].T
        low_margin = float(np.nanquantile(low - measured[:, column], 1 - TAIL))
        high_margin = float(np.nanquantile(measured[:, column] - high, 1 - TAIL))
        heads.append(replace(head, low_margin=low_margin, high_margin=high_margin))
    return replace(card, heads=heads)


def write_model(network: nn.Module, card: Card, path: Path) -> None:
    encoder = card.encoder()
    arrays, _ = encoder.collate([encoder.encode(decode(bytes.fromhex(text))) for text in _TRACED_BLOCKS])
    outputs = ["log_cycles", "bounds"] if card.kind == "bounds" else ["log_cycles"]
    padded = ("tokens", "instructions")
    axes = {
        name: {axis: f"{name}_{axis}" for axis in range(1 + (name in padded))} for name in [*arrays, *outputs]
    }
    inputs = {name: torch.from_numpy(array) for name, array in arrays.items()}
    write_graph(exported(network.eval(), inputs, outputs, axes), {CARD_KEY: card.to_json()}, path)


def read_model(path: Path) -> tuple[nn.Module, Card]:
    _, card = open_model(path)
    network = NETWORKS[card.kind](len(card.words), len(card.heads))
    load_weights(network, path.read_bytes())
    return network.eval(), card
