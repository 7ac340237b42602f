"""The one trainer: next-digit prediction, for a budget of CPU time."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from pglc.costmodels.token.packing import Tree, batch_of
from pglc.costmodels.token.tokens import DIGITS, METRICS, Prompt, Token, digits_of, input_tokens
from pglc.costmodels.token.trends import with_baseline
from pglc.training.token.network import Network
from pglc.training.token.rows import Example

_QUESTIONS_PER_PROGRAM = 3
_POOLED_STEPS = 8  # whose sequences are sorted by length, to save padding
_METRIC_SHARES = (1.0, 0.3, 0.1)
_UNAIDED_SHARE, _FITTED_SHARE = 0.4, 0.04
_BLUR = 0.002  # of each label, so that the last digit is not learned by heart
_MOST_EPOCHS, _CHECKS, _WARM_UP, _COOL_DOWN = 60, 8, 0.03, 0.6
_VALIDATION_CASES_PER_QUESTION = 25


class Case(NamedTuple):
    """A prompt, and answers to it: each a metric with all its digits."""

    prompt: Prompt
    answers: Sequence[Token]


def answer(prompt: Prompt, cost: float, metric: int = 0) -> Token:
    return Token(METRICS[metric], digits_of(cost / prompt.baselines[metric]))


def tree_of(network: Network, cases: Sequence[Case]) -> Tree:
    """They must share a program."""
    tree = Tree(network.spell, cases[0].prompt.program)
    for prompt, answers in cases:
        tree.ask(
            prompt.question, [Token(word, digits[:at]) for word, digits in answers for at in range(DIGITS)]
        )
    return tree


def log_likelihoods(network: Network, groups: Sequence[Sequence[Case]]) -> Tensor:
    """Of each answer, in order. The cases of a group share a program."""
    digits = [int(d) for group in groups for case in group for each in case.answers for d in each.digits]
    logs = network.logs(batch_of([tree_of(network, each) for each in groups]))
    return logs.gather(1, torch.tensor(digits)[:, None]).view(-1, DIGITS).sum(1)


def _varied(example: Example, rng: random.Random) -> tuple[Prompt, tuple[float, ...]]:
    """A baseline that rests on no guess has all that the inputs say, so others may stand in for them.

    The model then keeps to it at sizes that are too large to simulate. Some baselines are made a trend's.
    """
    prompt, costs = example.prompt, example.costs
    if not example.stage:
        return prompt, costs
    is_fitted = rng.random() < _FITTED_SHARE * (5 if prompt.basis else 1)
    if (is_fitted or not prompt.basis) and rng.random() < 0.5:
        inputs = input_tokens(10 ** rng.uniform(-3, 8) for _ in range(round(16 ** rng.random()) - 1))
        kept = (each for each in prompt.settings if not each.word.startswith("input"))
        prompt = replace(prompt, settings=(*kept, *inputs))
    if is_fitted:
        prompt = with_baseline(prompt, costs[0] * math.exp(rng.gauss(0, rng.choice([0.02, 0.05, 0.1]))))
    return prompt, costs


def _case(example: Example, rng: random.Random) -> Case:
    prompt, costs = _varied(example, rng)
    answers = [
        answer(prompt, cost * math.exp(rng.gauss(0, _BLUR)), at)
        for at, cost in enumerate(costs)
        if cost and prompt.baselines[at] and rng.random() < (_METRIC_SHARES[at] if example.stage else 1)
    ]
    return Case(prompt, answers)


def _groups(examples: Sequence[Example], size: int) -> list[list[Example]]:
    programs: dict[tuple[Token, ...], list[Example]] = {}
    for each in examples:
        programs.setdefault(each.prompt.program, []).append(each)
    return [own[at : at + size] for own in programs.values() for at in range(0, len(own), size)]


def _length(group: Sequence[Example]) -> int:
    return len(group[0].prompt.program) + sum(len(each.prompt.question) + 2 * DIGITS for each in group)


def _steps(groups: Sequence[list[Example]], network: Network) -> list[Sequence[list[Example]]]:
    count = max(1, network.questions_per_step // _QUESTIONS_PER_PROGRAM)
    ordered = sorted(groups, key=_length)
    return [ordered[at : at + count] for at in range(0, len(ordered), count)]


def _epoch(examples: Sequence[Example], network: Network, rng: random.Random) -> Iterator[list[list[Case]]]:
    size, shuffled = (
        min(_QUESTIONS_PER_PROGRAM, network.questions_per_step),
        rng.sample(examples, len(examples)),
    )
    unaided = [replace(each, prompt=each.unaided, costs=each.costs[:1]) for each in shuffled if each.unaided]
    groups = _groups(shuffled, size) + [g for g in _groups(unaided, size) if rng.random() < _UNAIDED_SHARE]
    rng.shuffle(groups)
    pool = _POOLED_STEPS * network.questions_per_step // size
    for start in range(0, len(groups), pool):
        steps = _steps(groups[start : start + pool], network)
        for step in rng.sample(steps, len(steps)):
            yield [[_case(each, rng) for each in group] for group in step]


def mean_loss(network: Network, examples: Sequence[Example]) -> float:
    """Of the cycles."""
    total = 0.0
    with torch.no_grad():
        for step in _steps(_groups(examples, _QUESTIONS_PER_PROGRAM), network):
            cases = [[Case(e.prompt, [answer(e.prompt, e.costs[0])]) for e in group] for group in step]
            total -= float(log_likelihoods(network, cases).sum())
    return total / len(examples)


def fit(
    network: Network,
    train: Sequence[Example],
    validation: Sequence[Example],
    seconds: float,
    keep: Callable[[], None],
    report: Callable[[str], None],
    seed: int = 0,
    loss_of: Callable[[list[list[Case]]], Tensor] | None = None,
) -> None:
    """Calls `keep` whenever the network is the best so far. Small data ends it before the time is up."""
    rng, optimisers = random.Random(seed), network.optimisers()
    rates = [(group, group["lr"]) for each in optimisers for group in each.param_groups]
    weights = [each for group, _ in rates for each in group["params"]]
    count = min(len(validation), _VALIDATION_CASES_PER_QUESTION * network.questions_per_step // 2)
    validation, best, checks, seen, spent = rng.sample(validation, count), math.inf, 0, 0, 0.0
    while True:
        for step in _epoch(train, network, rng):
            started, done = time.process_time(), max(spent / seconds, seen / (_MOST_EPOCHS * len(train)))
            if done * _CHECKS >= checks + 1:
                checks, loss = int(done * _CHECKS), mean_loss(network, validation)
                report(f"{min(done, 1):.0%}: {seen:,} questions, validation loss {loss:.3f}")
                if loss < best:
                    best = loss
                    keep()
                if done >= 1:
                    return
                started = time.process_time()
            for group, rate in rates:
                group["lr"] = rate * min((done + 1e-3) / _WARM_UP, 1, (1 - done) / _COOL_DOWN)
            objective = loss_of(step) if loss_of else -log_likelihoods(network, step).mean()
            objective.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()
            seen, spent = seen + sum(map(len, step)), spent + time.process_time() - started
