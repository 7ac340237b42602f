"""Trains the graph autoencoder to tell which vertices of a coarse execution graph are joined."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch_geometric.nn import GAE, GCNConv

from pglc.costmodels.encoder.model import FORMAT, KIND, network_inputs
from pglc.ir.graph import ExecutionGraph, Integers, Reals
from pglc.passes.graph.features import MULTIFRACTAL, NAMES
from pglc.passes.graph.partition import MOST_VERTICES, Partitioner
from pglc.training.onnx_files import exported, load_weights, write_graph

_AXES = {
    "features": {0: "vertices"},
    "edges": {1: "edges"},
    "weights": {0: "edges"},
    "embedding": {0: "vertices"},
}
_HIDDEN, _EMBEDDED = 32, 16
_HIDDEN_EDGE_SHARE = 0.15
_ABLATED_SHARE = 0.25  # of the steps have no multifractal features, so that the ablation is a fair one


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = GCNConv(len(NAMES), _HIDDEN, normalize=False)
        self.second = GCNConv(_HIDDEN, _EMBEDDED, normalize=False)

    def forward(self, features: torch.Tensor, edges: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        embedding: torch.Tensor = self.second(self.first(features, edges, weights).relu(), edges, weights)
        return embedding


@dataclass(frozen=True, eq=False)
class Example:
    features: Reals
    edges: Integers
    weights: Reals

    def inputs(self, kept: Integers) -> list[torch.Tensor]:
        first, second = self.edges[:, kept]
        arrays = network_inputs(self.features, first, second, self.weights[kept])
        return [torch.tensor(each) for each in arrays.values()]


@dataclass(frozen=True)
class Scores:
    """The area under the ROC curve for telling hidden edges from random pairs, by distance."""

    encoder: float
    features_alone: float


def examples_of(graph: ExecutionGraph) -> list[Example]:
    """At the size that `pglc partition` uses, and at that of a compile."""
    found = []
    for vertices in (MOST_VERTICES, MOST_VERTICES // 8):
        partitioner = Partitioner(graph, most_vertices=vertices)
        if len(coarse := partitioner.coarse) > 20:
            found.append(
                Example(partitioner.features, np.stack([coarse.sources, coarse.targets]), coarse.weights)
            )
    return found


def trained(examples: Sequence[Example], epochs: int, seed: int, start: Encoder | None = None) -> Encoder:
    """Edges are drawn in proportion to their traffic, so that vertices which exchange much lie close."""
    torch.manual_seed(seed)
    random, encoder = np.random.default_rng(seed), start or Encoder()
    model, optimiser = GAE(encoder), torch.optim.Adam(encoder.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    for _ in range(epochs):
        for example in (examples[at] for at in random.permutation(len(examples))):
            count = len(example.weights)
            features, edges, weights = example.inputs(
                np.flatnonzero(random.random(count) > _HIDDEN_EDGE_SHARE)
            )
            if random.random() < _ABLATED_SHARE:
                features[:, -len(MULTIFRACTAL) :] = 0
            joined = example.edges[:, random.choice(count, count, p=example.weights / example.weights.sum())]
            apart = random.integers(len(features), size=(2, count))
            optimiser.zero_grad()
            embedding = model.encode(features, edges, weights)
            model.recon_loss(embedding, torch.tensor(joined), torch.tensor(apart)).backward()
            optimiser.step()
        schedule.step()
    return encoder.eval()


def scores(encoder: Encoder, examples: Sequence[Example]) -> Scores:
    random, found = np.random.default_rng(0), []
    for example in examples:
        order = random.permutation(len(example.weights))
        hidden, kept = np.split(order, [1 + int(_HIDDEN_EDGE_SHARE * len(order))])
        apart = random.integers(len(example.features), size=(2, len(hidden)))
        first, second = np.hstack([example.edges[:, hidden], apart])
        is_edge = np.arange(len(first)) < len(hidden)
        both = (encoder(*example.inputs(kept)).detach().numpy(), example.features)
        found.append([roc_auc_score(is_edge, -np.linalg.norm(z[first] - z[second], axis=1)) for z in both])
    return Scores(*np.mean(found, axis=0).tolist())


def write_encoder(encoder: Encoder, example: Example, training: str, path: Path) -> None:
    inputs = dict(zip(_AXES, example.inputs(np.arange(len(example.weights))), strict=False))
    card = json.dumps({"format": FORMAT, "features": NAMES, "training": training})
    write_graph(exported(encoder, inputs, ["embedding"], _AXES), {f"pglc.{KIND}": card}, path)


def read_encoder(path: Path) -> Encoder:
    load_weights(encoder := Encoder(), path.read_bytes())
    return encoder.eval()
