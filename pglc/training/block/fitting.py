"""The training loop that both networks share."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pglc.costmodels.block.storage import Encoder
from pglc.training.block.data import Sample

BLOCKS_PER_STEP = 128
TAIL = 0.05


def fit(
    network: nn.Module,
    encoder: Encoder,
    train: Sequence[Sample],
    validation: Sequence[Sample],
    *,
    epochs: int,
    learning_rate: float,
    by_length: bool,
    report: Callable[[str], None],
) -> None:
    """Train in place. `by_length` batches blocks of like length, for a network that pads them."""
    shuffler = random.Random(0)
    examples = [(encoder.encode(sample.block), sample.cycles) for sample in train]
    lengths = [len(sample.block) * by_length for sample in train]
    steps = epochs * -(-len(examples) // BLOCKS_PER_STEP)
    optimizer = torch.optim.AdamW(
        network.parameters(), learning_rate, betas=(0.9, 0.98), weight_decay=0.05, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (0.03 * steps), 1 - step / steps)
    )
    started = time.process_time()
    for epoch in range(1, epochs + 1):
        order = sorted(range(len(examples)), key=lambda row: lengths[row] + shuffler.random())
        batches = list(_batches([examples[row] for row in order]))
        shuffler.shuffle(batches)
        network.train()
        errors = []
        for batch in batches:
            outputs, measured = _run(network, encoder, batch)
            optimizer.zero_grad()
            _loss(outputs, measured).backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            optimizer.step()
            schedule.step()
            errors.append(_errors(outputs[0][..., 0].detach(), measured))
        predicted = predictions(network, encoder, validation)[..., 0]
        checked = _errors(predicted, torch.tensor([sample.cycles for sample in validation]))
        report(
            f"epoch {epoch}/{epochs}: error {torch.cat(errors).mean():.2%} in training, "
            f"{checked.mean():.2%} in validation, {time.process_time() - started:.0f} CPU seconds"
        )


@torch.no_grad()
def predictions(network: nn.Module, encoder: Encoder, samples: Sequence[Sample]) -> Tensor:
    """Log cycles as [sample, CPU, (value, low, high)]."""
    network.eval()
    order = sorted(range(len(samples)), key=lambda row: len(samples[row].block))
    examples = [(encoder.encode(samples[row].block), samples[row].cycles) for row in order]
    outputs = torch.cat([_run(network, encoder, batch)[0][0] for batch in _batches(examples)])
    return outputs[torch.tensor(order).argsort()]


def _batches(examples: list[Any]) -> Iterator[list[Any]]:
    return (examples[start : start + BLOCKS_PER_STEP] for start in range(0, len(examples), BLOCKS_PER_STEP))


def _run(network: nn.Module, encoder: Encoder, batch: list[Any]) -> tuple[tuple[Tensor, ...], Tensor]:
    arrays = encoder.collate([encoded for encoded, _ in batch]).arrays
    outputs = network(**{name: torch.from_numpy(array) for name, array in arrays.items()})
    return outputs, torch.tensor([cycles for _, cycles in batch])


def _errors(log_cycles: Tensor, measured: Tensor) -> Tensor:
    """|predicted - measured| / measured, for the entries that were measured."""
    known = ~measured.isnan()
    return (log_cycles[known].exp() / measured[known] - 1).abs()


def _loss(outputs: tuple[Tensor, ...], measured: Tensor) -> Tensor:
    known = ~measured.isnan()
    value, low, high = (outputs[0][known] - measured[known].log()[:, None]).unbind(1)
    # Relative error alone has no pull on a value that is far too low, so the log's error joins it.
    loss = 0.7 * (value.clamp(max=2).exp() - 1).abs() + 0.3 * value.abs()
    if len(outputs) > 1:
        loss = loss + 0.5 * (_pinball(low, TAIL) + _pinball(high, 1 - TAIL))
        # The largest bound must be a fair answer by itself, or it could not name the bottleneck.
        loss = loss + 0.3 * (outputs[1][known].amax(1) / measured[known]).log().abs()
    return loss.mean()


def _pinball(excess: Tensor, quantile: float) -> Tensor:
    return torch.maximum((1 - quantile) * excess, -quantile * excess)
