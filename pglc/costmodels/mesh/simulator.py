"""Places the clusters of an execution graph on the mesh, and simulates them event by event.

A cluster is a task. It starts once its device is free and all its inputs have arrived, and sends its results
when it ends. Messages go along the row and then the column, and queue for each link.
"""

import heapq
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from pglc.costmodels.estimate import Estimate
from pglc.costmodels.mesh.system import System
from pglc.errors import PglcError
from pglc.ir.graph import ExecutionGraph, Integers, Reals, longest_paths, totals


@dataclass(frozen=True, eq=False)
class Tasks:
    """`cycles` has each task's time on a CPU and on a GPU. Messages are sorted by target."""

    cycles: Reals
    sources: Integers
    targets: Integers
    bytes: Reals


@dataclass(frozen=True, eq=False)
class Simulation:
    """The arrays have a value for each cluster.

    `cycles` is broken down into the computation and the communication along the chain of events that ended
    last. `contention_cycles` is the time that all messages together spent queueing for links.
    """

    system: System
    cycles: Estimate
    contention_cycles: float
    cut_bytes: int
    devices: Integers
    starts: Reals
    ends: Reals


def simulate(graph: ExecutionGraph, labels: Integers, system: System) -> Simulation:
    """`labels` number the clusters from zero, so that no edge goes to a lower one."""
    tasks = tasks_of(graph, labels, system)
    return run(tasks, placed(tasks, system), system)


def tasks_of(graph: ExecutionGraph, labels: Integers, system: System) -> Tasks:
    first, second = labels[graph.sources], labels[graph.targets]
    if (first > second).any():
        raise PglcError("the clusters must be acyclic, and numbered so that no edge goes to a lower one")
    cut = first != second
    path = np.zeros(int(labels.max()) + 1, np.int64)
    np.maximum.at(path, labels, longest_paths(graph.cycles, graph.sources[~cut], graph.targets[~cut]))
    costs = totals(labels, graph.cycles), path.astype(float), totals(labels, graph.accessed_bytes)
    # A value is sent once to each cluster that reads it.
    values, which = np.unique(second[cut].astype(np.int64) << 32 | graph.sources[cut], return_inverse=True)
    widths = np.array([np.inf if each.opcode.startswith("mem") else each.bytes for each in graph.operations])
    nodes = values & 0xFFFFFFFF
    sizes = np.minimum(np.bincount(which, graph.bytes[cut], len(values)), widths[graph.operation[nodes]])
    pairs, which = np.unique(values >> 32 << 32 | labels[nodes], return_inverse=True)
    cycles = np.column_stack([system.cpu_cycles(*costs), system.gpu_cycles(*costs)])
    return Tasks(cycles, pairs & 0xFFFFFFFF, pairs >> 32, totals(which, sizes, len(pairs)))


def placed(tasks: Tasks, system: System) -> Integers:
    """List scheduling: in order of earliest start, each task takes the device on which it would end first."""
    network, count = system.network, len(tasks.cycles)
    hops = np.abs(system.places[:, None] - system.places).sum(2)
    latency, is_remote = (hops > 0) * network.message_cycles + hops * network.hop_cycles, hops > 0
    sending = (tasks.bytes + network.header_bytes) / network.link_bytes_per_cycle
    shortest = np.ceil(tasks.cycles[:, : 1 + bool(system.gpus)].min(1)).astype(np.int64)
    earliest = longest_paths(shortest, tasks.sources, tasks.targets) - shortest
    first = np.searchsorted(tasks.targets, np.arange(count + 1)).tolist()
    kinds = (np.arange(len(hops)) >= system.cpus).astype(np.int64)
    devices, ends, free = np.zeros(count, np.int64), np.zeros(count), np.zeros(len(hops))
    for task in np.lexsort((-tasks.cycles[:, 0], earliest)).tolist():
        start = free
        if first[task] < first[task + 1]:
            inputs = slice(first[task], first[task + 1])
            senders = devices[tasks.sources[inputs]]
            delays = latency[senders] + is_remote[senders] * sending[inputs, None]
            start = np.maximum(free, (ends[tasks.sources[inputs], None] + delays).max(0))
        end = start + tasks.cycles[task][kinds]
        devices[task] = device = end.argmin()
        ends[task] = free[device] = end[device]
    return devices


def run(tasks: Tasks, devices: Integers, system: System) -> Simulation:
    """A device takes its tasks in the order in which they become ready."""
    count, network, routes = len(devices), system.network, cache(lambda a, b: _route(system, a, b))
    cycles = tasks.cycles[np.arange(count), (devices >= system.cpus).astype(np.int64)].tolist()
    device_of = devices.tolist()
    outputs: list[list[tuple[int, float]]] = [[] for _ in range(count)]
    for source, target, size in zip(
        tasks.sources.tolist(), tasks.targets.tolist(), tasks.bytes.tolist(), strict=True
    ):
        outputs[source].append((target, (size + network.header_bytes) / network.link_bytes_per_cycle))
    awaited = np.bincount(tasks.targets, minlength=count).tolist()
    starts, ends, cause = [0.0] * count, [0.0] * count, [-1] * count
    last_on: dict[int, int] = {}
    link_free: dict[tuple[int, int], float] = {}
    contention = 0.0
    events = [(0.0, False, task) for task in range(count) if not awaited[task]]  # when, whether it ends, task
    while events:
        now, is_end, task = heapq.heappop(events)
        if not is_end:
            if (before := last_on.get(device_of[task])) is not None and ends[before] > now:
                starts[task], cause[task] = ends[before], before
            ends[task], last_on[device_of[task]] = starts[task] + cycles[task], task
            heapq.heappush(events, (ends[task], True, task))
            continue
        for target, sending in outputs[task]:
            arrival = now
            if device_of[target] != device_of[task]:
                for link in routes(device_of[task], device_of[target]):
                    if (free := link_free.get(link, 0.0)) > arrival:
                        contention += free - arrival
                        arrival = free
                    link_free[link] = arrival + sending
                    arrival += network.hop_cycles
                arrival += sending + network.message_cycles
            if arrival >= starts[target]:
                starts[target], cause[target] = arrival, task
            awaited[target] -= 1
            if not awaited[target]:
                heapq.heappush(events, (starts[target], False, target))
    total, computation, task = max(ends), 0.0, int(np.argmax(ends))
    while task >= 0:
        computation, task = computation + cycles[task], cause[task]
    parts = {"computation": computation, "communication": max(0.0, total - computation)}
    estimate, cut_bytes = Estimate(total, "cycles", None, parts), int(tasks.bytes.sum())
    return Simulation(system, estimate, contention, cut_bytes, devices, np.array(starts), np.array(ends))


def _route(system: System, source: int, target: int) -> list[tuple[int, int]]:
    (row, column), (last_row, last_column) = system.places[[source, target]].tolist()
    across = [(row, each) for each in range(column, last_column, 1 if column < last_column else -1)]
    down = [(each, last_column) for each in range(row, last_row, 1 if row < last_row else -1)]
    return list(pairwise(r * system.columns + c for r, c in (*across, *down, (last_row, last_column))))
