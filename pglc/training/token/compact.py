"""The compact backbone: a small Llama, with embeddings and a head that know what digits mean."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus
from transformers import LlamaConfig, LlamaModel

from pglc.costmodels.token.packing import Tree, batch_of
from pglc.costmodels.token.storage import BLANK, CARD_KEY, SPARE_WORDS, Card, StoredBackbone, compact_spelling
from pglc.costmodels.token.tokens import DIGITS, FITTED, METRICS, ONE, PER_DECADE, Prompt, Token
from pglc.training.onnx_files import exported, load_weights, write_graph
from pglc.training.token.network import Network, hidden_states

_WIDTH, _LAYERS, _HEADS = 64, 4, 4
_BUMPS = 4
_NARROWEST = 0.001  # of a bump, in decades
_LEAST_USES = 3
_MOST_DEVIATIONS = 5.0


class CompactNetwork(Network):
    """A number's embedding has its word, its digits, and its standardised value in a direction of that word.

    A digit's logit is the head's own, plus the mass that a mixture of logistic bumps has on its range.
    So neighbouring costs share what is learned.
    """

    questions_per_step = 36

    def __init__(self, words: Sequence[str]) -> None:
        super().__init__()
        self.words, self._spell = words, compact_spelling(words)
        self._graph: onnx.ModelProto | None = None
        count = SPARE_WORDS + len(words)
        config = LlamaConfig(
            vocab_size=1,
            bos_token_id=None,
            eos_token_id=None,
            hidden_size=_WIDTH,
            intermediate_size=3 * _WIDTH,
            num_hidden_layers=_LAYERS,
            num_attention_heads=_HEADS,
            initializer_range=0.05,
        )
        self.decoder = LlamaModel(config)
        del self.decoder.embed_tokens
        self.meanings, self.directions = nn.Embedding(count, _WIDTH), nn.Embedding(count, _WIDTH)
        self.digits = nn.Embedding(DIGITS * (BLANK + 1), _WIDTH)
        self.head, self.bumps = nn.Linear(_WIDTH, 10), nn.Linear(_WIDTH, 3 * _BUMPS)
        self.spreads = nn.Buffer(torch.tensor([0.0, 1.0]).repeat(count, 1))
        with torch.no_grad():
            for weight, deviation in (
                (self.meanings.weight, 0.3), (self.directions.weight, 0.3), (self.digits.weight, 0.01),
                (self.head.weight, 0.001), (self.bumps.weight, 0.01),
            ):  # fmt: skip
                weight.normal_(0, deviation)
            self.bumps.bias[2 * _BUMPS :] = torch.linspace(-4, 0, _BUMPS)
            for each in self.decoder.parameters():  # the exporter would merge weights that are equal
                each += 1e-4 * torch.randn_like(each)

    @classmethod
    def for_prompts(cls, prompts: Sequence[Prompt]) -> "CompactNetwork":
        """A new one, with their words."""
        uses = Counter(token for each in prompts for token in each.question)
        uses.update(token for program in {each.program for each in prompts} for token in program)
        seen = defaultdict[str, list[tuple[float, int]]](list)
        for token, count in uses.items():
            seen[token.word].append((token.logarithm, count))
        common = {word for word, own in seen.items() if sum(count for _, count in own) >= _LEAST_USES}
        network = cls(sorted(common | {FITTED, *METRICS}))
        for at, word in enumerate(network.words, start=SPARE_WORDS):
            if word in common:
                values, counts = np.array(seen[word]).T
                mean = np.average(values, weights=counts)
                deviation = np.average((values - mean) ** 2, weights=counts) ** 0.5
                network.spreads[at] = torch.tensor([mean, max(deviation, 0.02) if deviation else 1.0])
        return network

    def spell(self, token: Token) -> Sequence[tuple[int, ...]]:
        return self._spell(token)

    def no_past(self) -> Tensor:
        return torch.zeros(2 * _LAYERS, _HEADS, 0, _WIDTH // _HEADS)

    def forward(
        self,
        ids: Tensor,
        positions: Tensor,
        mask: Tensor,
        reads: Tensor,
        openings: Tensor,
        past: Tensor | None,
    ) -> tuple[Tensor, Tensor | None]:
        words, digits = ids[..., 0], ids[..., 1:]
        is_given, weights = (digits != BLANK).float(), torch.tensor([10.0**at for at in range(DIGITS)][::-1])
        starts = ((digits * is_given * weights).sum(-1) - ONE) / PER_DECADE
        spreads = self.spreads[words]
        values = (starts * is_given[..., -1] - spreads[..., 0]) / spreads[..., 1]
        embeddings = (
            self.meanings(words)
            + self.directions(words) * values.clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)[..., None]
            + self.digits(digits + (BLANK + 1) * torch.arange(DIGITS)).sum(-2)
        )
        states, present = hidden_states(self.decoder, embeddings, positions, mask, past)
        widths = 10.0 ** (DIGITS - 1 - is_given.sum(-1).flatten()[reads]) / PER_DECADE
        lows = starts.flatten()[reads, None] - 0.5 / PER_DECADE + widths[:, None] * torch.arange(10)
        logits = self.head(states[reads]) + self._masses(states[openings], lows, widths)
        return logits.log_softmax(-1), present

    def _masses(self, states: Tensor, lows: Tensor, widths: Tensor) -> Tensor:
        shares, centres, scales = self.bumps(states)[:, None].split(_BUMPS, -1)
        centres = centres * 0.05 * (1 + centres.abs())  # fine near the baseline, and far-reaching
        scales = _NARROWEST + 0.3 * softplus(scales)
        start, span = (lows[..., None] - centres) / scales, widths[:, None, None] / scales
        masses = (1 - (-span).exp() + 1e-9).log() - softplus(start) - softplus(-start - span)
        logs = shares.log_softmax(-1) + masses
        peak = logs.amax(-1, keepdim=True).detach()
        return torch.log((logs - peak).exp().sum(-1)) + torch.squeeze(peak, -1)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        matrices = [each for each in self.decoder.parameters() if each.ndim == 2]
        others = [each for each in self.parameters() if all(each is not matrix for matrix in matrices)]
        return [
            torch.optim.Muon(matrices, lr=0.008, weight_decay=0.05),
            torch.optim.AdamW(others, lr=0.003, betas=(0.9, 0.98), weight_decay=0.05, fused=True),
        ]

    def _exported(self) -> onnx.ModelProto:
        tree = Tree(self.spell, [Token("a"), Token("b")], 3)
        tree.ask((), [Token("c"), Token("c", "5")])
        past = torch.zeros(2 * _LAYERS, _HEADS, tree.cached, _WIDTH // _HEADS)
        axes = {"ids": {1: "new"}, "positions": {1: "new"}, "mask": {1: "new", 2: "all"}}
        axes |= {"reads": {0: "reads"}, "openings": {0: "reads"}, "logs": {0: "reads"}}
        axes |= {"past": {2: "cached"}, "present": {2: "all"}}
        inputs = {name: torch.from_numpy(array) for name, array in batch_of([tree])._asdict().items()}
        return exported(self, inputs | {"past": past}, ["logs", "present"], axes)

    def write(self, card: Card, path: Path) -> None:
        graph = self._graph = self._graph or self._exported()
        weights = self.state_dict()
        for tensor in graph.graph.initializer:
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights[tensor.name].numpy(), tensor.name))
        write_graph(graph, {CARD_KEY: replace(card, words=self.words).to_json()}, path)

    @classmethod
    def read(cls, path: Path) -> tuple["CompactNetwork", Card]:
        card = StoredBackbone(path).card
        network = cls(card.words)
        network._graph = onnx.load_from_string(content := path.read_bytes())
        load_weights(network, content)
        return network, card
