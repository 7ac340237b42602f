"""From reports to a stored model, and its scores on families of kernels that were left out."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import spearmanr
from torch import Tensor, nn

from pglc.costmodels.hls.directives import TOOLS, directives_of
from pglc.costmodels.hls.feedback import Feedback, Point
from pglc.costmodels.hls.model import KIND, Card, features_of
from pglc.costmodels.hls.schedule import KINDS, METRICS, Schedule
from pglc.errors import PglcError
from pglc.training.hls.reports import Report
from pglc.training.onnx_files import exported, write_graph

Reals = NDArray[np.float64]
Rows = NDArray[np.bool_]

FOLDS, OBSERVED = 5, 20
_WIDTH, _DESIGNS_PER_STEP, _RATE = 32, 128, 1e-2
_MOST_EXPONENT, _RESTRAINT = 5.0, 0.2


class Scaling(nn.Module):
    """The factors on a term's resources. The first features say which of KINDS it is."""

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        self.mean = nn.Buffer(features.mean(0))
        self.deviation = nn.Buffer(features.std(0).clamp(min=0.5))
        self.hidden = nn.Sequential(
            nn.Linear(features.shape[1], _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU()
        )
        self.heads = nn.Linear(_WIDTH, len(KINDS) * (len(METRICS) - 1))
        nn.init.zeros_(self.heads.weight)

    def forward(self, features: Tensor) -> Tensor:
        heads = self.heads(self.hidden((features - self.mean) / self.deviation))
        own = (heads.view(-1, len(KINDS), len(METRICS) - 1) * features[:, : len(KINDS), None]).sum(1)
        factors: Tensor = (_MOST_EXPONENT * (own / _MOST_EXPONENT).tanh()).exp()
        return factors


class Designs:
    """All the reports' terms, end to end. A cost is `exact` unless it is known only to be under its floor."""

    def __init__(self, reports: Sequence[Report]) -> None:
        self.reports = reports
        self.schedules = [Schedule(e.body, directives_of(e.body, e.settings), TOOLS[e.tool]) for e in reports]
        terms = [term for each in self.schedules for term in each.terms]
        self.names = [*KINDS, *TOOLS, *sorted({name for each in terms for name in each.facts})]
        own = zip(self.schedules, reports, strict=True)
        self.features = torch.tensor(np.vstack([features_of(s.terms, r.tool, self.names) for s, r in own]))
        costs = np.array([each.costs for each in terms])
        self.counts = np.array([len(each.terms) for each in self.schedules])
        self.starts = self.counts.cumsum() - self.counts
        self.resources, self.scheduled = torch.tensor(costs[:, 1:]), np.add.reduceat(costs, self.starts)
        self.truth, floors = np.array([e.costs for e in reports]), np.array([e.floors for e in reports])
        self.exact, self.logs = (
            (self.truth > 0) | (floors == 0),
            np.log1p(np.where(self.truth, self.truth, floors)),
        )
        self.tools = np.array([each.tool for each in reports])

    def scaled(self, network: Scaling, rows: NDArray[np.intp]) -> tuple[Tensor, Tensor]:
        """These designs' resources, and the factors on their terms."""
        counts = self.counts[rows]
        owners = torch.tensor(np.repeat(np.arange(len(rows)), counts))
        terms = np.arange(counts.sum()) + np.repeat(self.starts[rows] - (counts.cumsum() - counts), counts)
        factors = network(self.features[terms])
        totals = self.resources.new_zeros(len(rows), factors.shape[1])
        return totals.index_add(0, owners, self.resources[terms] * factors), factors

    def fitted(self, chosen: Rows, steps: int) -> Scaling:
        """Each tool has an equal say, and so has each of its kernels."""
        torch.manual_seed(0)
        rng, network = np.random.default_rng(0), Scaling(self.features)
        designs = Counter((each.tool, each.kernel) for each in self.reports)
        kernels = Counter(tool for tool, _ in designs)
        says = chosen / np.array([designs[e.tool, e.kernel] * kernels[e.tool] for e in self.reports])
        optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=0.1, fused=True)
        for step, rows in enumerate(rng.choice(len(says), (steps, _DESIGNS_PER_STEP), p=says / says.sum())):
            optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / 20, 1 - step / steps)
            totals, factors = self.scaled(network, rows)
            misses = totals.log1p() - torch.tensor(self.logs[rows, 1:])
            errors = torch.where(torch.tensor(self.exact[rows, 1:]), misses.abs(), misses.relu())
            optimiser.zero_grad()
            (errors.mean() + _RESTRAINT * factors.log().square().mean()).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        return network.eval()

    def errors(self, predicted: Reals, chosen: Rows) -> Reals:
        """Each metric's median, over the designs that have any of it."""
        pairs = zip(predicted[chosen].T, self.truth[chosen].T, strict=True)
        found = (abs(own[true > 0] / true[true > 0] - 1) for own, true in pairs)
        return np.array([np.median(each) if len(each) else np.nan for each in found])

    def ratios(self, predicted: Reals, chosen: Rows) -> Reals:
        """As [metric, end of the interval]."""
        ratios = ((self.truth + 1) / (predicted + 1)).T
        found = (own[chosen & exact] for own, exact in zip(ratios, self.exact.T, strict=True))
        return np.array([np.quantile(each, [0.05, 0.95]) if len(each) else (1, 1) for each in found])


def train(reports: Sequence[Report], out: Path, steps: int) -> list[str]:
    """Writes the model, and returns its scores. A kernel with a loop of unknown count is left out."""
    torch.set_num_threads(1)
    reports = [each for each in reports if all(loop.is_counted for loop in each.body.nested())]
    families = {name: at for at, name in enumerate(sorted({each.family for each in reports}))}
    if len(families) < FOLDS:
        raise PglcError(f"the reports cover {len(families)} families of kernels, and training takes {FOLDS}")
    designs, folds = Designs(reports), np.array([families[each.family] % FOLDS for each in reports])
    learned, is_covered = designs.scheduled.copy(), np.zeros_like(designs.exact)
    for fold in range(FOLDS):
        network = designs.fitted(folds != fold, steps)
        learned[folds == fold, 1:] = designs.scaled(network, np.flatnonzero(folds == fold))[0].detach()
    tools = {tool: designs.tools == tool for tool in TOOLS if tool in designs.tools}
    wins = {
        tool: designs.errors(learned, own) < designs.errors(designs.scheduled, own)
        for tool, own in tools.items()
    }
    predicted = np.where([wins[each.tool] for each in reports], learned, designs.scheduled)
    for own, fold in ((own, fold) for own in tools.values() for fold in range(FOLDS)):
        rows, (low, high) = own & (folds == fold), designs.ratios(predicted, own & (folds != fold)).T
        ratios = (designs.truth[rows] + 1) / (predicted[rows] + 1)
        is_covered[rows] = (low <= ratios) & (ratios <= high)
    card = Card(
        designs.names,
        {tool: each[1:].tolist() for tool, each in wins.items()},
        {tool: designs.ratios(predicted, own).tolist() for tool, own in tools.items()},
    )
    axes = {"features": {0: "terms"}, "factors": {0: "terms"}}
    graph = exported(designs.fitted(folds >= 0, steps), {"features": designs.features[:2]}, ["factors"], axes)
    write_graph(graph, {f"pglc.{KIND}": card.to_json()}, out)
    return [line for tool, own in tools.items() for line in _scores(tool, designs, own, learned, is_covered)]


def _scores(tool: str, designs: Designs, own: Rows, learned: Reals, is_covered: Rows) -> Iterator[str]:
    kernels: dict[str, list[int]] = {}
    for row in np.flatnonzero(own).tolist():
        kernels.setdefault(designs.reports[row].kernel, []).append(row)
    yield f"{tool}: {own.sum():,} designs of {len(kernels)} kernels"
    plain, scaled = designs.errors(designs.scheduled, own), designs.errors(learned, own)
    for at, metric in enumerate(METRICS):
        network = f" by the schedule, {scaled[at]:.1%} with the network" * bool(at)
        covered = is_covered[own, at].sum(where=designs.exact[own, at]) / max(designs.exact[own, at].sum(), 1)
        yield f"  {metric}: median error {plain[at]:.1%}{network}; the interval covers {covered:.1%}"
    mean = abs(designs.scheduled[own, 0] / designs.truth[own, 0] - 1).mean()
    yield f"  the cycles' mean error is {mean:.0%}"
    if explored := [rows for rows in kernels.values() if len(rows) >= 2 * OBSERVED]:
        yield from _feedback_scores(designs, explored)


def _feedback_scores(designs: Designs, kernels: Sequence[list[int]]) -> Iterator[str]:
    rng, errors, covered, before, after = random.Random(0), [], [], [], []
    for rows in kernels:
        rows = rng.sample(rows, len(rows))
        points, truth = [Point.of(designs.schedules[row]) for row in rows], designs.truth[rows, 0]
        feedback = Feedback(points[:OBSERVED], truth[:OBSERVED].tolist())
        (low, value, high), rest = np.array([*map(feedback.cycles, points[OBSERVED:])]).T, truth[OBSERVED:]
        errors += abs(value / rest - 1).tolist()
        covered += ((low <= rest) & (rest <= high)).tolist()
        before.append(spearmanr(designs.scheduled[rows, 0], truth).statistic)
        after.append(spearmanr(value, rest).statistic)
    yield f"  the mean rank correlation within {len(kernels)} kernels is {np.nanmean(before):.2f}"
    yield (
        f"  after {OBSERVED} reports: median error {np.median(errors):.1%}, mean {np.mean(errors):.0%}, "
        f"rank correlation {np.nanmean(after):.2f}; the interval covers {np.mean(covered):.1%}"
    )
