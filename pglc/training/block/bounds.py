"""The bound model: learned costs for each instruction add up to bounds, and a correction joins them."""

from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from pglc.costmodels.block import features
from pglc.costmodels.block.decoding import EDGE_KINDS
from pglc.costmodels.block.features import CHAINS

WIDTH = 64
HEAD_WIDTH = 128
ROUNDS = 2
PORT_GROUPS = 8
WORD_DROPOUT = 0.03

# An instruction's costs: front end, issue, load ports, store ports, each port group, each kind of latency.
_RESOURCES = 4 + PORT_GROUPS
_COSTS = _RESOURCES + EDGE_KINDS
_BOUNDS = _RESOURCES + CHAINS


class Exchange(nn.Module):
    """One round in which each instruction looks at its neighbours."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.message = nn.Linear(WIDTH, WIDTH // 2)
        self.update = nn.Sequential(
            nn.Linear(WIDTH + (features.NEIGHBOURS + 1) * WIDTH // 2, 2 * WIDTH),
            nn.ReLU(),
            nn.Linear(2 * WIDTH, WIDTH),
        )

    def forward(self, state: Tensor, neighbours: Tensor, owner: Tensor, counts: Tensor) -> Tensor:
        normal = self.norm(state)
        message = self.message(normal)
        heard = nn.functional.pad(message, (0, 0, 1, 0)).index_select(0, neighbours.flatten())
        average = (_sum_by_block(message, owner, counts) / counts[:, None]).index_select(0, owner)
        joined = torch.cat([normal, heard.reshape(-1, features.NEIGHBOURS * WIDTH // 2), average], 1)
        updated: Tensor = state + self.update(joined)
        return updated


class BoundNetwork(nn.Module):
    """One trunk for all CPUs, each with its own costs and head."""

    def __init__(self, words: int, cpus: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, WIDTH, padding_idx=0)
        self.embedding.weight.data *= 0.1
        self.slowness = nn.Embedding(words, 3, padding_idx=0, _weight=torch.zeros(words, 3))
        self.context = nn.Linear(features.FACTS + CHAINS * EDGE_KINDS, WIDTH)
        self.local = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH))
        self.exchanges = nn.ModuleList(Exchange() for _ in range(ROUNDS))
        self.norm = nn.LayerNorm(WIDTH)
        self.summary = nn.Linear(WIDTH + 2, HEAD_WIDTH)
        self.slack = nn.Linear(_BOUNDS + 1, HEAD_WIDTH)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(HEAD_WIDTH, HEAD_WIDTH // 2), nn.ReLU())
        # What differs between CPUs has the CPU as its first dimension, and a name that starts with `cpu_`.
        self.cpu_costs = nn.Parameter(0.02 * torch.randn(1, WIDTH, _COSTS).repeat(cpus, 1, 1))
        self.cpu_identity = nn.Parameter(torch.zeros(cpus, HEAD_WIDTH))
        self.cpu_output = nn.Parameter(torch.zeros(cpus, HEAD_WIDTH // 2, 3))

    def forward(
        self,
        words: Tensor,
        amounts: Tensor,
        facts: Tensor,
        neighbours: Tensor,
        chains: Tensor,
        owner: Tensor,
        counts: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Log cycles as [block, CPU, (value, low, high)], and the named bounds as [block, CPU, bound]."""
        slowness = 4 * self.slowness(words[:, 0])
        if self.training:  # so that an instruction with unknown words still gets a sensible answer
            kept = torch.rand(words.shape[0], 1) > WORD_DROPOUT * torch.tensor([3.0, 1, 0.3, 0, 0, 0, 0, 0])
            words = words * kept
            state = nn.functional.embedding_bag(words, self.embedding.weight, mode="sum", padding_idx=0)
        else:
            state = reduce(torch.add, map(self.embedding, words.unbind(1)))  # which stays in the cache
        state = state + self.context(torch.cat([facts, chains.flatten(1)], 1))
        state = state + self.local(state)
        costs = _textbook_costs(amounts, facts)[:, None] * self._multiples(state, slowness)
        latencies = (costs[:, :, None, _RESOURCES:] * chains[:, None]).sum(3)
        bounds = _sum_by_block(torch.cat([costs[..., :_RESOURCES], latencies], 2), owner, counts)
        for exchange in self.exchanges:
            state = exchange(state, neighbours, owner, counts)
        sizes = _sum_by_block(torch.cat([self.norm(state), amounts[:, :1]], 1), owner, counts)
        count = counts[:, None]
        summary = self.summary(torch.cat([sizes[:, :-1] / count, count.log(), (sizes[:, -1:] / 16).log()], 1))
        largest = bounds.amax(2, keepdim=True)
        shares = bounds / largest
        slack = self.slack(torch.cat([2 * shares**2, largest.log()], 2))
        hidden = self.head(summary[:, None] + slack + self.cpu_identity)
        correction, below, above = (hidden.transpose(0, 1) @ self.cpu_output).transpose(0, 1).unbind(2)
        value = largest[..., 0].log() + correction.tanh()
        interval = [value - 2 * (below - 3).sigmoid(), value + 2 * (above - 3).sigmoid()]
        ports, chain = bounds[..., 4:_RESOURCES].amax(2, True), bounds[..., _RESOURCES:].amax(2, True)
        return torch.stack([value, *interval], 2), torch.cat([bounds[..., :4], ports, chain], 2)

    def _multiples(self, state: Tensor, slowness: Tensor) -> Tensor:
        """The factor on each textbook cost, as [instruction, CPU, cost].

        The network may raise a cost only so far. Beyond that it takes the opcode's own slowness, so that a
        few microcoded instructions cannot make their look-alikes a hundred times too slow.
        """
        freedom = torch.tensor([0.25, 0.5, 0.25, 0.25] + [2.0] * PORT_GROUPS + [1.0] * EDGE_KINDS)
        ceiling = torch.tensor([1.5] * 4 + [2.5] * PORT_GROUPS + [1.5] * EDGE_KINDS)
        columns = torch.tensor([0, 0, 3, 3] + [1] * PORT_GROUPS + [2] * EDGE_KINDS)
        weights = (self.cpu_costs * freedom).transpose(0, 1).flatten(1)
        exponents = (state @ weights).reshape(-1, self.cpu_costs.shape[0], _COSTS)
        own = slowness @ (torch.arange(3)[:, None] == columns).float()
        return (ceiling * (exponents / ceiling).tanh() + own[:, None]).exp()


def _textbook_costs(amounts: Tensor, facts: Tensor) -> Tensor:
    """Cycles on a four-wide core. The learned costs are multiples of these, which keeps their names true."""
    length, loads, stores = amounts[:, : features.LATENCIES].split(1, 1)  # type: ignore[no-untyped-call]
    latencies = amounts[:, features.LATENCIES :]
    stalls = facts[:, features.STALL_COLUMN, None]
    dividing = (latencies[:, :1] - 4).relu() / 4
    ports = (0.25 - 0.2 * torch.maximum(loads, stores) + dividing).expand(-1, PORT_GROUPS)
    slot = torch.full_like(length, 0.25)
    return torch.cat([length / 16, slot, loads / 2 + 8 * stalls, stores, ports, latencies], 1)


class _AddedRows(torch.autograd.Function):
    """Exported as ScatterND, which adds whole rows. Torch's own choice adds one number at a time."""

    @staticmethod
    def forward(context: Any, totals: Tensor, owner: Tensor, values: Tensor) -> Tensor:
        context.save_for_backward(owner)
        return totals.index_add(0, owner[:, 0], values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, gradient.index_select(0, context.saved_tensors[0][:, 0])

    @staticmethod
    def symbolic(graph: Any, totals: Any, owner: Any, values: Any) -> Any:
        return graph.op("ScatterND", totals, owner, values, reduction_s="add")


def _sum_by_block(values: Tensor, owner: Tensor, counts: Tensor) -> Tensor:
    zeros = values.new_zeros((counts.shape[0], *values.shape[1:]))
    totals: Tensor = _AddedRows.apply(zeros, owner[:, None], values)  # type: ignore[no-untyped-call]
    return totals
