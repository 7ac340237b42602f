"""From examples to a stored model, for either backbone."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from pglc.costmodels.token.storage import SHIPPED, Card, program_digest
from pglc.costmodels.token.tokens import ASSUMED, GUESSED, METRICS, UNAIDED
from pglc.errors import PglcError
from pglc.support.files import check_writable
from pglc.training.token.compact import CompactNetwork
from pglc.training.token.fitting import fit
from pglc.training.token.network import Network
from pglc.training.token.rows import SPLITS, Example
from pglc.training.token.scoring import Score, conformal_levels, score

ADAPTER_SUFFIX = ".safetensors"
_ANCHORS = 300
_SCORED_PER_QUESTION = 25


def read_network(path: Path) -> tuple[Network, Card]:
    if path.suffix != ADAPTER_SUFFIX:
        return CompactNetwork.read(path)
    from pglc.training.token.pretrained import PretrainedNetwork

    return PretrainedNetwork.read(path)


def check_output(path: Path, is_compact: bool) -> None:
    """Before the work, so that none is lost to a bad path."""
    if path.resolve() == SHIPPED.resolve():
        raise PglcError(f"{path} holds the shipped weights, which are never overwritten: name another file")
    if (path.suffix == ADAPTER_SUFFIX) == is_compact:
        raise PglcError(
            f"{path}: a model's name ends in {ADAPTER_SUFFIX} if and only if it is a pre-trained LM's"
        )
    check_writable(path)


def new_network(backbone: str | None, examples: Sequence[Example], seed: int = 0) -> Network:
    """The compact one, unless a pre-trained model is named."""
    torch.manual_seed(seed)
    if backbone:
        from pglc.training.token.pretrained import PretrainedNetwork

        return PretrainedNetwork(backbone)
    train = [each for each in examples if each.split == SPLITS[0]]
    return CompactNetwork.for_prompts([p for each in train for p in (each.prompt, each.unaided) if p])


def train(
    network: Network,
    examples: Sequence[Example],
    out: Path,
    minutes: float,
    report: Callable[[str], None],
    seed: int = 0,
) -> Score | None:
    """Writes `out` as it goes, and returns the score on a sample of the test split, if there is one."""
    rng, most = random.Random(seed), _SCORED_PER_QUESTION * network.questions_per_step
    training, validation, test = ([each for each in examples if each.split == split] for split in SPLITS)
    if not training or not validation:
        raise PglcError("the rows must give a training and a validation split: add groups, or set `split`")
    anchors = [each for each in training if each.prompt.basis != GUESSED]
    card = Card(
        training=f"{len(training):,} rows, for up to {minutes:g} CPU minutes",
        hardware_metrics=[
            metric
            for at, metric in enumerate(METRICS)
            if not at or any(each.costs[at] for each in training if each.prompt.basis == UNAIDED)
        ],
        anchors=[[e.prompt.record(), e.costs] for e in rng.sample(anchors, min(len(anchors), _ANCHORS))],
        programs=sorted({program_digest(e.prompt) for e in training if e.prompt.basis in (ASSUMED, GUESSED)}),
    )
    best: dict[str, torch.Tensor] = {}

    def keep() -> None:
        best.update(
            {name: each.detach().clone() for name, each in network.named_parameters() if each.requires_grad}
        )
        network.write(card, out)

    fit(network, training, validation, 60 * minutes, keep, report, seed)
    network.load_state_dict(best, strict=False)
    validation, test = (
        sorted(rng.sample(each, min(len(each), most)), key=lambda example: example.prompt.program)
        for each in (validation, test)
    )
    card = replace(card, levels=conformal_levels(network, validation))
    network.write(card, out)
    return score(network, card.levels, test, training) if test else None
