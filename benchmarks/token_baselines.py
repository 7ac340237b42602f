"""What the token model is compared with, as in docs/figures.md. Each network trains for --minutes.

python -m benchmarks.token_baselines trees|stages|heads|backbones [--minutes M] [--backbone NAME]
python -m benchmarks.token_baselines hls --designs data_of_designs_kernels.json
"""

import argparse
import json
import tempfile
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingRegressor

from benchmarks.token_model import held_out_cases
from pglc.costmodels.token.packing import Tree, batch_of
from pglc.costmodels.token.storage import SHIPPED
from pglc.costmodels.token.tokens import Token, number
from pglc.errors import PglcError
from pglc.ir.cgra import OPERATIONS, UNIT_OF
from pglc.training.token import fitting, recipes
from pglc.training.token.rows import STORED_LABELS, examples_of, read_rows
from pglc.training.token.scoring import score


@cache
def _stored():
    return examples_of([row for path in STORED_LABELS for row in read_rows(path)])


def _sampled_cases(seed, most=150):
    return {kind: cases[:: len(cases) // most + 1] for kind, cases in held_out_cases(seed).items()}


def _print_errors(label, predict, kinds):
    errors = {k: np.abs(predict(cases) / [e.costs[0] for e in cases] - 1) for k, cases in kinds.items()}
    print(
        f"{label}:", ", ".join(f"{k} {e.mean():.1%} (median {np.median(e):.1%})" for k, e in errors.items())
    )


def _boosted(train, features, baseline):
    """A predictor of cycles, fitted to the logarithm of their ratio to a baseline."""
    names = sorted({name for each in train for name in features(each)})

    def table(examples):
        return [[row.get(name, np.nan) for name in names] for row in map(features, examples)]

    trees = HistGradientBoostingRegressor(
        loss="absolute_error", max_iter=400, early_stopping=False, random_state=0
    )
    trees.fit(table(train), np.log([each.costs[0] / baseline(each) for each in train]))
    return lambda examples: np.exp(trees.predict(table(examples))) * list(map(baseline, examples))


def _iterations(example):
    per_cycle = next(each for each in example.prompt.notes if each.word == "iterations")
    return 10**per_cycle.logarithm * example.prompt.baselines[0]


def _operation_counts(example):
    words = [each.word for each in example.prompt.program]
    counts = Counter(UNIT_OF.get(each, each) for each in words)
    settings = {each.word: each.logarithm for each in example.prompt.settings}
    return {**dict.fromkeys(OPERATIONS, 0), **counts, **settings, "iterations": _iterations(example)}


def trees(arguments):
    train = [e for e in _stored() if e.split == "train" and e.prompt.baselines[1] and not e.prompt.basis]
    kinds = held_out_cases(arguments.seed)
    _print_errors("trees on operation counts", _boosted(train, _operation_counts, _iterations), kinds)
    on_notes = _boosted(
        train, lambda e: {t.word: t.logarithm for t in e.prompt.question}, lambda e: e.prompt.baselines[0]
    )
    _print_errors("trees on the prompt's numbers", on_notes, kinds)


def _trained(network, examples, minutes, loss_of=None):
    train = [each for each in examples if each.split == "train"]
    fitting.fit(network, train, train[:1], 60 * minutes, list, str, loss_of=loss_of)
    return network


def _print_scores(label, network, kinds):
    print(f"{label}:", ", ".join(f"{k} {score(network, (0.05, 0.95), c).mean:.1%}" for k, c in kinds.items()))


def stages(arguments):
    examples, kinds = _stored(), _sampled_cases(arguments.seed)
    for stage in (1, 2, 3):
        own = [each for each in examples if each.stage <= stage]
        _print_scores(
            f"stages to {stage}", _trained(recipes.new_network(None, own), own, arguments.minutes), kinds
        )


def backbones(arguments):
    examples, kinds = _stored(), _sampled_cases(arguments.seed, 6)
    for name in (None, arguments.backbone):
        network = _trained(recipes.new_network(name, examples), examples, arguments.minutes)
        _print_scores(name or "compact", network, kinds)
    _print_errors("baseline", lambda cases: np.array([each.prompt.baselines[0] for each in cases]), kinds)


class _Regression:
    """One number from the compact backbone's last state, under an absolute loss on log cycles.

    If it `is_absolute`, the baseline is a number of the prompt, and otherwise it writes a multiple of that.
    """

    def __init__(self, examples, is_absolute):
        self.is_absolute, self.network = is_absolute, recipes.new_network(None, examples)
        self.network.bumps.register_forward_hook(lambda _, __, output: setattr(self, "output", output[:, 0]))

    def ratios(self, groups):
        """The logarithm of each prompt's cycles over its baseline."""
        forest = [Tree(self.network.spell, group[0].program) for group in groups]
        for tree, group in zip(forest, groups, strict=True):
            for each in group:
                told = [number("baseline", each.baselines[0] / 1e4)] * self.is_absolute
                tree.ask((*each.question, *told), [Token("cycles")])
        self.network.logs(batch_of(forest))
        scales = torch.tensor([each.baselines[0] / 1e4 for group in groups for each in group]).log10()
        return self.output - scales if self.is_absolute else 0.1 * self.output

    def loss(self, step):
        wanted = torch.tensor([case.answers[0].logarithm for group in step for case in group])
        return (self.ratios([[case.prompt for case in group] for group in step]) - wanted).abs().mean()

    def predict(self, examples):
        with torch.no_grad():
            return np.array(
                [e.prompt.baselines[0] * 10 ** self.ratios([[e.prompt]]).item() for e in examples]
            )


def heads(arguments):
    """`stages` ends with the digits' figures."""
    train, kinds = [each for each in _stored() if each.split == "train"], _sampled_cases(arguments.seed)
    for is_absolute in (True, False):
        head = _Regression(train, is_absolute)
        _trained(head.network, train, arguments.minutes, head.loss)
        _print_errors(f"regression of {'cycles' if is_absolute else 'the multiple'}", head.predict, kinds)


def _hls_examples(designs, folder):
    for at, design in enumerate(designs):
        for each in design["source_code"]:
            (folder / str(at)).mkdir(exist_ok=True)
            (folder / str(at) / Path(each["file_name"]).name).write_text(each["file_content"])
        for file in sorted((folder / str(at)).glob("*.c*")):
            row = {
                "file": str(file),
                "function": design["top_function_name"],
                "hardware": {"clock_mhz": 1000 / design["TargetClockPeriod"]},
                "cycles": design["Worst-caseLatency"],
                "group": design["algo_name"],
            }
            (folder / "row.jsonl").write_text(json.dumps(row))
            with suppress(PglcError):
                yield from examples_of(read_rows(folder / "row.jsonl"))
                break


def _word_counts(example):
    numbers = sorted((each.logarithm for each in example.prompt.program if each.digits), reverse=True)
    counts = Counter(each.word for each in example.prompt.program if not each.word.startswith("name"))
    return {**counts, **{f"largest{at}": each for at, each in enumerate(numbers[:6])}}


def hls(arguments):
    with tempfile.TemporaryDirectory() as scratch:
        designs = json.loads(arguments.designs.read_text())
        examples = list(_hls_examples(designs, Path(scratch)))
    train, test = ([each for each in examples if each.split == split] for split in ("train", "test"))
    print(
        f"{len(examples)} of {len(designs)} designs, {len(train)} for training and {len(test)} for the test"
    )
    with tempfile.TemporaryDirectory() as scratch:
        network = recipes.read_network(SHIPPED)[0]
        print(recipes.train(network, examples, Path(scratch, "hls.onnx"), arguments.minutes, print))
    constant = np.median([each.costs[0] for each in train])
    _print_errors("the median", lambda cases: np.full(len(cases), constant), {"test": test})
    _print_errors("trees on word counts", _boosted(train, _word_counts, lambda _: 1), {"test": test})


def main():
    parts = {each.__name__: each for each in (trees, stages, heads, backbones, hls)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", choices=parts, nargs="+")
    parser.add_argument("--minutes", type=float, default=0.25)
    parser.add_argument("--backbone", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--designs", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for name in arguments.parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
