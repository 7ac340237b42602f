"""What a profiled run left behind, as an execution graph and as a Profile."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pglc.ir.graph import Edge, ExecutionGraph, Integers
from pglc.ir.profile import CallProfile, Dependence, DependenceKind, LoopProfile, Profile, Traffic
from pglc.ir.remarks import Location
from pglc.passes.graph import instrument
from pglc.passes.graph.code import Code, Role, Segment, Step
from pglc.passes.graph.recorder import Recorder, Shadow
from pglc.passes.graph.replay import Replay

_CAVEATS = {
    "pthread_create thrd_create __kmpc_fork_call": (
        "the program starts threads: only the first is traced, and the counts are approximate"
    ),
    "fork vfork daemon execl execle execlp execv execve execvp execvpe": (
        "the program starts or becomes another process, which is not traced"
    ),
}


@dataclass(frozen=True)
class Run:
    profile: Profile
    graph: ExecutionGraph


def first_trace_word(code: Code) -> int:
    return instrument.FIRST_COUNTER + instrument.COUNTERS * len(code.segments)


def digested(code: Code, words: Integers, most_nodes: int, stopped: str | None) -> Run:
    """`words` are those of the trace file. `stopped` says why the run may have ended early."""
    first = first_trace_word(code)
    counts = _Counts(code, words[:first].view(np.int64))
    notes = [*filter(None, [stopped]), *counts.caveats()]
    if not words[instrument.LIMIT]:
        notes.append("the trace filled up before the end, and the counts alone cover the rest")
    replay = _Watched(code, words[first : first + int(words[instrument.USED])].data)
    graph = replay.build("profiled", int(words[instrument.WINDOW]), most_nodes, notes)
    dependences = replay.dependences(graph)
    sampled = np.bincount(graph.iterations.loop[graph.iterations.number > 0], minlength=len(code.loops))
    loops = [
        LoopProfile(location, *totals, min(totals[1], int(sampled[numbers].sum())), dependences[location])
        for location, (numbers, totals) in sorted(counts.loops().items())
        if totals[0] or not stopped  # in a run that was cut short, a loop with no entries may yet be hot
    ]
    traffic = replay.traffic(graph, counts.executions)
    return Run(Profile(counts.total, tuple(loops), counts.calls(), traffic, notes=graph.notes), graph)


class _Counts:
    def __init__(self, code: Code, words: Integers) -> None:
        self.code = code
        counters = words[instrument.FIRST_COUNTER :].reshape(-1, instrument.COUNTERS)
        self.runs = np.maximum(counters[:, instrument.RUNS], 0)
        lengths = np.array([len(each.steps) for each in code.segments])
        self.executions = np.repeat(self.runs, lengths)  # of each operation
        self.total = int(self.executions.sum())
        # A call that never returned lasted to the end. One that recurses counts its inner calls again.
        clock = (
            counters[:, instrument.CALLEE_CLOCK]
            + counters[:, instrument.OPEN_CALLS] * words[instrument.CLOCK]
        )
        self.callees = np.clip(clock, 0, self.total)
        self.inclusive = self.runs * lengths + self.callees

    def loops(self) -> dict[Location, tuple[list[int], tuple[int, int, int]]]:
        """The numbers of the copies of each source loop, and their entries, trips and instructions."""
        numbers: dict[Location, list[int]] = defaultdict(list)
        totals = np.zeros((len(self.code.loops), 3), np.int64)
        for routine in self.code.routines:
            for loop, number in routine.loops.items():
                numbers[self.code.loops[number]].append(number)
                for label in routine.flow.predecessors[loop.header]:
                    totals[number, int(label in loop.blocks)] += self.runs[routine.blocks[label][-1].number]
        for segment in self.code.segments:
            totals[list(segment.loops), 2] += self.inclusive[segment.number]
        return {
            location: (copies, tuple(np.minimum(totals[copies].sum(0), self.total).tolist()))
            for location, copies in numbers.items()
        }

    def calls(self) -> tuple[CallProfile, ...]:
        totals: dict[tuple[Location, str], Integers] = defaultdict(lambda: np.zeros(2, np.int64))
        for segment in self.code.segments:
            step = segment.steps[-1]
            if step.role is Role.CALL and self.runs[segment.number]:
                callee = step.instruction.call.callee
                site = self.code.operations[step.operation].location, callee[1:] if callee[0] == "@" else ""
                totals[site] += (self.runs[segment.number], self.callees[segment.number])
        return tuple(CallProfile(*site, *totals[site].tolist()) for site in sorted(totals))

    def caveats(self) -> list[str]:
        ends = (each.steps[-1] for each in self.code.segments if self.runs[each.number])
        called = {step.instruction.callee[1:] for step in ends if step.role is Role.LIBRARY}
        return [note for names, note in _CAVEATS.items() if called.intersection(names.split())]


class _Hazards(Recorder):
    """Also notes each write that follows a read or a write of the same byte, as a pair of nodes."""

    def __init__(self) -> None:
        super().__init__()
        self.readers = Shadow()
        self.anti, self.output = array("i"), array("i")

    def read(self, address: int, size: int) -> None:
        super().read(address, size)
        self.readers.mark(address, size, self.latest)

    def write(self, address: int, size: int) -> None:
        for shadow, pairs in ((self.readers, self.anti), (self.writers, self.output)):
            for node in shadow.owners(address, size):
                pairs.extend((node, self.latest))
        super().write(address, size)


# A loop or a call, and whether it is a loop. A context is the chain of those that code runs inside.
_Link = tuple[Location, bool]
_DEEPEST_CONTEXT = 12


class _Watched(Replay):
    def __init__(self, code: Code, words: Sequence[int]) -> None:
        self.hazards = _Hazards()
        super().__init__(code, words, self.hazards)
        self.chains: list[tuple[_Link, ...]] = [()]
        self.known: dict[tuple[int, int, int], int] = {}
        self.stack: list[tuple[int, int]] = []  # each frame's context and call, as of its latest segment
        self.sampled_bytes = [0.0] * len(code.operations)
        self.context, self.length = array("i"), array("i")

    def started(self, segment: Segment) -> None:
        del self.stack[len(self.frames) - 1 :]
        outer, call = self.stack[-1] if self.stack else (0, -1)
        key = (outer, call, segment.loops[-1] if segment.loops else -1)
        if (context := self.known.get(key)) is None:
            links = [(self.code.operations[call].location, False)] if call >= 0 else []
            links += [(self.code.loops[each], True) for each in segment.loops]
            context = self.known[key] = len(self.chains)
            self.chains.append((*self.chains[outer], *links)[:_DEEPEST_CONTEXT])
        self.stack.append((context, segment.steps[-1].operation))
        self.context.append(context)
        self.length.append(len(segment.steps))

    def _access(self, step: Step, words: Sequence[int]) -> None:
        self.sampled_bytes[step.operation] += words[-1] if len(words) > 1 else step.bytes
        super()._access(step, words)

    def dependences(self, graph: ExecutionGraph) -> dict[Location, tuple[Dependence, ...]]:
        through_memory = graph.kinds == Edge.MEMORY
        pairs: dict[DependenceKind, Integers] = {
            "flow": np.stack([graph.sources[through_memory], graph.targets[through_memory]]),
            "anti": np.array(self.hazards.anti, np.int32).reshape(-1, 2).T,
            "output": np.array(self.hazards.output, np.int32).reshape(-1, 2).T,
        }
        found: dict[Location, set[Dependence]] = defaultdict(set)
        for kind, nodes in pairs.items():
            loops = graph.iterations.carriers(*graph.iteration[nodes])
            for loop, source, sink in _distinct(np.vstack([loops, graph.operation[nodes]])[:, loops >= 0])[0]:
                places = (graph.operations[each].location for each in (source, sink))
                found[graph.loops[loop]].add(Dependence(kind, *places))
        return defaultdict(tuple, {location: tuple(sorted(each)) for location, each in found.items()})

    def traffic(self, graph: ExecutionGraph, executions: Integers) -> tuple[Traffic, ...]:
        """The windows show which store feeds which load, and the counts how much each moved in all.

        A load's sampled reads are taken as typical of all, and a store's bytes count once for each reader.
        """
        context = np.repeat(np.array(self.context, np.int32), np.array(self.length, np.int32))
        is_read = graph.kinds == Edge.MEMORY
        ends = np.stack([graph.sources[is_read], graph.targets[is_read]])
        flows, which = _distinct(np.vstack([graph.operation[ends], context[ends]]))
        seen = np.bincount(which, graph.bytes[is_read], len(flows))
        seen_by_load = np.bincount(graph.operation[ends[1]], graph.bytes[is_read], len(executions))
        samples = np.bincount(graph.operation, minlength=len(executions))
        moved = executions * np.array(self.sampled_bytes) / np.maximum(samples, 1)
        sites, which = _distinct(np.stack([graph.operation, context])[:, graph.accessed_bytes > 0])
        samples_in = dict(zip(map(tuple, sites), np.bincount(which).tolist(), strict=True))
        read: dict[tuple[Location, Location, int, int], float] = defaultdict(float)
        for (store, load, writer, reader), size in zip(flows, seen, strict=True):
            for source, target in _partings(self.chains[writer], self.chains[reader]):
                read[source, target, store, writer] += moved[load] * size / seen_by_load[load]
        totals: Counter[tuple[Location, Location]] = Counter()
        for (source, target, store, writer), size in read.items():
            written = moved[store] * samples_in.get((store, writer), 0) / samples[store]
            totals[source, target] += round(min(size, written))
        return tuple(Traffic(*pair, size) for pair, size in sorted(totals.items()) if size)


def _distinct(columns: Integers) -> tuple[list[list[int]], Integers]:
    """The different columns, and which of them each one is."""
    which = np.zeros(columns.shape[1], np.int64)
    first = which
    for row in columns:
        _, first, which = np.unique(which << 31 | row, return_index=True, return_inverse=True)
    return columns[:, first].T.tolist(), which


def _partings(writer: tuple[_Link, ...], reader: tuple[_Link, ...]) -> set[tuple[Location, Location]]:
    """Where two contexts part, and the first loops below, which inlining may make neighbours."""
    shared = next((at for at, (a, b) in enumerate(zip(writer, reader, strict=False)) if a != b), None)
    if shared is None:
        return set()
    sources, targets = (
        {chain[shared][0], *[place for place, is_loop in chain[shared:] if is_loop][:1]}
        for chain in (writer, reader)
    )
    return {(source, target) for source in sources for target in targets}
