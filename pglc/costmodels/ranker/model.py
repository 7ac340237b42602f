"""A stored ranker, which is JSON. Plain Python evaluates it, so that a build loads no library for it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pglc.errors import PglcError

FORMAT = 1
SHIPPED = Path(__file__).with_name("ranker.json")
TREES = "trees"  # among the weights, that of their mean
RELATIVE = ".relative"
LANES = "schedule.simd_lanes"
_DEEPEST = 64

Inputs = Mapping[str, float]  # one that is absent is 0
Tree = (
    Any  # a value, or else an input's number, a threshold, the tree for at most that, and the tree for more
)


@dataclass(frozen=True)
class Ranker:
    """It predicts log2 of a schedule's time, against the mean of its loop's schedules.

    That is a weighted sum of inputs and of the `trees`, whose inputs have the `names`. The analytical choice
    stands unless another is better by the `margin`. It has learned instruction sets of these `vector_bytes`.
    """

    names: Sequence[str]
    trees: Sequence[Tree]
    weights: Mapping[str, float]
    margin: float
    vector_bytes: Sequence[int]
    training: str

    def tree_mean(self, inputs: Inputs) -> float:
        values, total = [inputs.get(name, 0) for name in self.names], 0.0
        for node in self.trees:
            while isinstance(node, list):
                node = node[2 + (values[node[0]] > node[1])]
            total += node
        return total / max(len(self.trees), 1)

    def slowdown(self, inputs: Inputs) -> float:
        inputs = {**inputs, TREES: self.tree_mean(inputs)}
        return sum(weight * inputs.get(name, 0) for name, weight in self.weights.items())

    def best(self, shared: Inputs, schedules: Sequence[Inputs]) -> int:
        """The position of one of a loop's schedules, of which the analytical choice is the first.

        It never gives up SIMD lanes. That wins only at some strides, and a build's are often mere guesses.
        """
        slowdowns = [self.slowdown(each) for each in compared(shared, schedules)]
        slowdowns[0] -= self.margin
        allowed = (at for at, it in enumerate(schedules) if it.get(LANES, 0) >= schedules[0].get(LANES, 0))
        return min(allowed, key=slowdowns.__getitem__)

    @property
    def text(self) -> str:
        return json.dumps({"pglc_ranker": FORMAT, **vars(self)}, separators=(",", ":")) + "\n"


def compared(shared: Inputs, schedules: Sequence[Inputs]) -> list[dict[str, float]]:
    """Each schedule's inputs: the loop's, its own, and how far its own are from the mean of them all."""
    names = dict.fromkeys(name for each in schedules for name in each)
    means = {name: sum(each.get(name, 0) for each in schedules) / len(schedules) for name in names}
    return [
        {**shared, **own, **{name + RELATIVE: own.get(name, 0) - mean for name, mean in means.items()}}
        for own in schedules
    ]


@cache
def ranker_for(source: bytes | str) -> Ranker | None:
    """`source` is "shipped", "none", or what `checked_file` returned."""
    if source == "none":
        return None
    return _parsed(source if isinstance(source, bytes) else SHIPPED.read_bytes(), SHIPPED)


def checked_file(path: Path) -> bytes:
    """Its contents, if they are a ranker's."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise PglcError(f"cannot read the ranker {path}: {error.strerror}") from None
    ranker = _parsed(content, path)
    numbers = [ranker.margin, *ranker.weights.values(), *ranker.vector_bytes]
    are_trees = all(_is_tree(each, len(ranker.names), _DEEPEST) for each in ranker.trees)
    if not (are_trees and all(map(_is_number, numbers))):
        raise _not_a_ranker(path)
    return content


def _parsed(content: bytes, path: Path) -> Ranker:
    try:
        fields = json.loads(content)
        if (version := fields.pop("pglc_ranker")) > FORMAT:
            raise PglcError(f"{path} has format {version}, and this pglc reads up to {FORMAT}: upgrade pglc")
        trees, weights, widths = list(fields["trees"]), dict(fields["weights"]), list(fields["vector_bytes"])
        names = list(map(str, fields["names"]))
        return Ranker(names, trees, weights, fields["margin"], widths, fields["training"])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise _not_a_ranker(path) from None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e9


def _is_tree(node: Tree, inputs: int, depth: int) -> bool:
    match node:
        case [int(number), threshold, below, above] if depth and 0 <= number < inputs:
            return _is_number(threshold) and all(_is_tree(it, inputs, depth - 1) for it in (below, above))
    return _is_number(node)


def _not_a_ranker(path: Path) -> PglcError:
    return PglcError(
        f"{path} is not a ranker from `pglc train ranker` or `pglc calibrate`: make it again, or delete it"
    )
