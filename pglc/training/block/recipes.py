"""Training a model from nothing, and adapting the shipped one to another CPU."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import nn

from pglc.costmodels.block import cpus
from pglc.costmodels.block.storage import ENCODERS, Card, Head
from pglc.errors import PglcError
from pglc.training.block.bounds import BoundNetwork
from pglc.training.block.data import Dataset, Sample
from pglc.training.block.export import NETWORKS, calibrated, read_model, write_model
from pglc.training.block.fitting import fit

EPOCHS = {"bounds": 32, "lstm": 12}
FINE_TUNING_EPOCHS = 24
_LEARNING_RATE = 3e-3

Report = Callable[[str], None]


def train(kind: str, data: Dataset, out: Path, epochs: int | None, report: Report) -> None:
    """Write a calibrated model with a head for each CPU of `data`."""
    epochs = epochs or EPOCHS[kind]
    card = _card(kind, data, [""], f"{epochs} epochs on {len(data.train)} blocks")
    torch.manual_seed(0)
    _finish(NETWORKS[kind](len(card.words), len(card.heads)), card, data, out, epochs, report)


def fine_tune(data: Dataset, out: Path, epochs: int | None, report: Report) -> None:
    """Write a model of the one CPU of `data`, starting from the newest head of its nearest model."""
    epochs = epochs or FINE_TUNING_EPOCHS
    base, base_card = read_model(cpus.shipped_bounds(data.cpus[0]))
    history = f"{base_card.training}, then {epochs} epochs on {len(data.train)} profiled blocks"
    card = _card("bounds", data, base_card.words, history)
    weights = {name: w[-1:] if name.startswith("cpu_") else w for name, w in base.state_dict().items()}
    new_words = len(card.words) - len(base_card.words)
    for table in ("embedding.weight", "slowness.weight"):
        weights[table] = nn.functional.pad(weights[table], (0, 0, 0, new_words))
    torch.manual_seed(0)
    network = BoundNetwork(len(card.words), 1)
    network.load_state_dict(weights)
    _finish(network, card, data, out, epochs, report)


def _faults_x87(sample: Sample) -> bool:
    """Repeating a block can overrun the x87 stack, at hundreds of cycles a time. No program does that."""
    uses_x87 = any(instruction.form.mnemonic.startswith("f") for instruction in sample.block)
    return uses_x87 and any(cycles > 100 for cycles in sample.cycles)


def _card(kind: str, data: Dataset, known_words: Sequence[str], training: str) -> Card:
    heads = []
    for column, cpu in enumerate(data.cpus):
        for name, split in (("training", data.train), ("validation", data.validation), ("test", data.test)):
            if all(math.isnan(sample.cycles[column]) for sample in split):
                raise PglcError(f"there are too few blocks for {cpu}: none fell in the {name} split")
        measured = (sample for sample in data.train if not math.isnan(sample.cycles[column]))
        heads.append(Head(cpu, sorted({i.form.opcode for sample in measured for i in sample.block})))
    words = {word for sample in data.train for word in ENCODERS[kind].words(sample.block)}
    return Card(kind, [*known_words, *sorted(words - set(known_words))], heads, training)


def _finish(network: nn.Module, card: Card, data: Dataset, out: Path, epochs: int, report: Report) -> None:
    # The steps are too small to gain from threads, and one thread makes a run repeatable.
    torch.set_num_threads(1)
    fit(
        network,
        card.encoder(),
        [sample for sample in data.train if not (card.kind == "bounds" and _faults_x87(sample))],
        data.validation,
        epochs=epochs,
        learning_rate=_LEARNING_RATE,
        by_length=card.kind == "lstm",
        report=report,
    )
    write_model(network, calibrated(network, card, data.validation), out)
