"""Traces a program without running it, by following its code with every loop cut to a window.

Only integers and addresses are worked out, and no library is called. A size that the code does not give is
set to the window. Where a branch or an address depends on data, it is a seeded guess, and the graph says so.
"""

import math
import random
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from pglc.ir.graph import Basis, ExecutionGraph
from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.instruction import Operand
from pglc.ir.llvm.layout import Layout
from pglc.ir.llvm.module import Function, Module
from pglc.passes.graph.code import (
    CALLS_PER_RANK_BITS,
    NUMBER_BITS,
    RANK_SHIFT,
    Code,
    Role,
    Routine,
    Segment,
    Step,
)
from pglc.passes.graph.replay import SMALLEST_WINDOW, Replay
from pglc.passes.graph.values import Memory, Size, Value, bits_of, converting, folding
from pglc.support.reachability import reachable

PLACE_WORK_ITEM, WORK_ITEM_ID = "@__pglc_place", "@__pglc_id"
_DEEPEST_CALLS = 48
_LONGEST_COPY_BYTES = 512  # enough for a struct
_ATTEMPTS = 6
_CASTS = ("trunc", "zext", "sext", "ptrtoint", "inttoptr", "bitcast")
_PARSERS = ("atoi", "atol", "atoll", "strtol", "strtoll", "strtoul", "strtoull")


class _Values(dict[str, Value]):
    """One call's values by name, and constants by their text."""

    def __init__(self, memory: Memory, module: Module) -> None:
        self.memory, self.module = memory, module

    def __missing__(self, text: str) -> Value:
        self[text] = self.memory.constant(self.module, text)
        return self[text]


class _Stop(Exception):
    """The program has ended, or the trace is long enough."""


_Evaluate = Callable[[_Values], Value]


def traced_statically(code: Code, roots: Sequence[Routine], most_nodes: int) -> ExecutionGraph:
    """The graph of calling each root in turn, with about the widest window that fits."""
    best = _StaticTrace(code, roots, SMALLEST_WINDOW, most_nodes)
    window, too_wide = 2 * SMALLEST_WINDOW, most_nodes
    for _ in range(_ATTEMPTS):
        if not best.window < window < too_wide or best.nodes > 0.7 * most_nodes:
            break
        attempt = _StaticTrace(code, roots, window, most_nodes)
        if attempt.nodes > most_nodes:
            window, too_wide = (best.window + window) // 2, window
            continue
        if not attempt.was_cut and attempt.nodes == best.nodes:
            break
        power = max(1, math.log(attempt.nodes / best.nodes) / math.log(window / best.window))
        best, growth = attempt, min(4, (0.85 * most_nodes / attempt.nodes) ** (1 / power))
        window = min(too_wide - 1, max(window + 1, int(window * growth)))
    basis: Basis = "static" if best.guessed else "traced"
    notes = [f"{what} depend on data, and were guessed" for what in sorted(best.guessed)]
    return Replay(code, best.words).build(basis, best.window, most_nodes, notes)


def callee_of(code: Code, module: Module, name: str) -> Routine | None:
    found = (each for each in code.routines if each.function.name == name)
    usable = [each for each in found if each.module is module or not each.function.is_internal]
    return max(usable, key=lambda each: each.module is module, default=None)


def reaches_loop(code: Code, routine: Routine, label: str | None = None) -> bool:
    """Whether a loop may still run, in this routine or below, once control is at a block."""

    def onward(place: tuple[Routine, str]) -> Iterator[tuple[Routine, str]]:
        routine, label = place
        yield from ((routine, each) for each in routine.flow.successors(label))
        for step in (each.steps[-1] for each in routine.blocks[label] if each.steps[-1].role is Role.CALL):
            if callee := callee_of(code, routine.module, step.instruction.callee):
                yield callee, callee.entry.label

    places = reachable([(routine, label or routine.entry.label)], onward)
    return any(at in each.flow.innermost for each, at in places)


class _StaticTrace:
    def __init__(self, code: Code, roots: Sequence[Routine], window: int, most_nodes: int) -> None:
        self.code, self.window, self.most_nodes = code, window, most_nodes
        self.memory = Memory(any(each.function.name == "@main" for each in roots))
        self.random = random.Random(1)
        self.words = array("Q")
        self.nodes, self.was_cut, self.has_looped = 0, False, False
        self.guessed: set[str] = set()
        self.calls: Counter[Routine] = Counter()
        self.work_item = [0, 0, 0]
        self.rank = 0  # of the segment at hand
        self.plan = cache(self._plan)
        self.callee = cache(lambda module, name: callee_of(code, module, name))
        self.reaches_loop = cache(lambda routine, label: reaches_loop(code, routine, label))
        try:
            for root in roots:
                arguments = [self._unknown(each.type) for each in root.function.signature.args]
                self._call(
                    root, [Size(1), *arguments[1:]] if root.function.name == "@main" else arguments, 0, 0
                )
        except _Stop:
            pass

    def _unknown(self, type: str) -> Value:
        return self.memory.allocate() if type == "ptr" else Size(self.window) if bits_of(type) > 1 else None

    def _call(self, routine: Routine, arguments: Sequence[Value], rank: int, depth: int) -> Value:
        self.calls[routine] += routine.repeats
        rank = max(rank, self.calls[routine] >> CALLS_PER_RANK_BITS)
        if rank >= self.window or depth > _DEEPEST_CALLS:
            self.was_cut = True
            return None
        values, flow = _Values(self.memory, routine.module), routine.flow
        values.update(zip((each.value for each in routine.function.signature.args), arguments, strict=False))
        trips: dict[Loop, int] = {}  # of the loops that control is in, outermost first
        previous, label = "", routine.entry.label
        while True:
            for each in [each for each in trips if label not in each.blocks]:
                del trips[each]
            loop, way_out = flow.innermost.get(label), None
            if loop and loop.header == label:
                trips[loop], self.has_looped = trips.get(loop, -1) + 1, True
                if trips[loop] >= self.window:
                    self.was_cut = True
                    exits = [each for each in flow.exits(loop) if not self._is_doomed(routine, each[1])]
                    if not exits:
                        return None
                    if exits[0][0] != label:  # the test is at the bottom
                        previous, label = exits[-1]
                        continue
                    way_out = exits[0][1]
            own_rank = min(self.window - 1, max([rank, *trips.values()]))
            for segment in routine.blocks[label]:
                self._run(segment, values, previous, own_rank, depth)
            last = routine.blocks[label][-1].steps[-1]
            if last.role is Role.RETURN:
                return None if last.type == "void" else values[last.instruction.values[0]]
            previous, label = (
                label,
                way_out or self._successor(routine, label, values, trips.get(loop, 0) if loop else 0),
            )

    def _run(self, segment: Segment, values: _Values, previous: str, rank: int, depth: int) -> None:
        self.rank = rank
        phis, steps = self.plan(segment)
        values.update([(name, values[incoming.get(previous, "undef")]) for name, incoming in phis])
        for name, evaluate in steps:
            values[name] = evaluate(values)
        self.words.append(rank << RANK_SHIFT | len(segment.words) << NUMBER_BITS | segment.number)
        for word in segment.words:
            known = values[word.value]
            self.words.append((self._guess("addresses") * 8 if known is None else known) % (1 << 64))
        self.nodes += len(segment.steps)
        if self.nodes > self.most_nodes:
            raise _Stop
        if (last := segment.steps[-1]).role is Role.CALL:
            call = last.instruction.call
            callee = self.callee(*self.memory.symbols.get(values[call.callee], (values.module, "")))
            arguments = [values[each.value] for each in call.args]
            values[last.name] = self._call(callee, arguments, rank, depth + 1) if callee else None

    def _guess(self, what: str) -> int:
        self.guessed.add(what)
        return self.random.randrange(self.window)

    def _is_doomed(self, routine: Routine, label: str) -> bool:
        is_last = routine.function.blocks[label].instructions[-1].opcode == "unreachable"
        return is_last and not self.reaches_loop(routine, label)

    def _successor(self, routine: Routine, label: str, values: _Values, trip: int) -> str:
        successors, end = routine.flow.successors(label), routine.function.blocks[label].instructions[-1]
        if not successors:
            raise _Stop
        if len(successors) == 1 or end.opcode not in ("br", "switch"):
            return successors[0]
        name = end.values[0]
        test, chosen = values[name], None
        if test is not None and end.opcode == "br":
            chosen = successors[not test]
        elif test is not None:
            chosen = next((label for case, label in end.cases if case.value == str(test)), successors[0])
        # Data that lay outside a window is missing, so even a known test must not end the program.
        live = [each for each in successors if not self._is_doomed(routine, each)] or successors
        if type(test) is int and chosen in live:
            return chosen
        if loop := routine.flow.innermost.get(label):
            is_free = chosen is None or trip < SMALLEST_WINDOW
            wanted = [each for each in live if each in loop.blocks or not is_free]
        elif self.has_looped and _tests_argc(routine.function, name):  # so it is no check of usage
            wanted = live
        else:
            wanted = [each for each in live if self.reaches_loop(routine, each)]
        wanted = wanted or live
        if chosen in wanted:
            return chosen
        if chosen is None and len(live) > 1:
            self.guessed.add("trip counts" if loop and len(wanted) < len(live) else "branches")
        return self.random.choice(wanted)

    def _plan(self, segment: Segment) -> tuple[list[tuple[str, dict[str, str]]], list[tuple[str, _Evaluate]]]:
        phis = [
            (step.name, {label: each.value for label, each in step.instruction.incoming.items()})
            for step in segment.steps
            if step.role is Role.PHI
        ]
        steps = ((step.name, self._evaluator(segment.routine, step)) for step in segment.steps)
        return phis, [(name, evaluate) for name, evaluate in steps if evaluate]

    def _evaluator(self, routine: Routine, step: Step) -> _Evaluate | None:
        instruction, bits = step.instruction, bits_of(step.type)
        opcode, names = instruction.opcode, instruction.values
        if step.words:
            return self._access(routine.function, step)
        if opcode == "call" and step.role is not Role.CALL:
            return self._library(step)
        if opcode == "alloca":
            return lambda _: self.memory.allocate()
        if opcode == "getelementptr":
            return self._address(names[0], list(Layout(routine.module).strides(instruction)))
        if step.role is not Role.PLAIN or not names:
            return None
        if opcode == "insertvalue":
            return lambda v: {**(v[names[0]] or {}), names[2]: v[names[1]]}
        if opcode == "extractvalue":
            return lambda v: (v[names[0]] or {}).get(names[1])
        if not bits or not (source_bits := bits_of(instruction.operands[0].type)):
            return None
        if opcode == "select":
            return lambda v: _selected(*(v[name] for name in names))
        if opcode in (*_CASTS, "freeze"):
            convert = converting(opcode, source_bits, bits)
            return lambda v: convert(v[names[0]])
        fold = folding(instruction.predicate if opcode == "icmp" else opcode, source_bits)
        return (lambda v: fold(v[names[0]], v[names[1]])) if fold else None

    def _address(self, base: str, scaled: list[tuple[Operand, int]]) -> _Evaluate:
        def address(values: _Values) -> Value:
            if (total := values[base]) is None:
                return None
            kind = type(total)
            for (_, name), stride in scaled:
                index = values[name]
                kind = Size if type(index) is not int else kind
                total += stride * (self._guess("addresses") if index is None else index)
            return kind(total)

        return address

    def _access(self, function: Function, step: Step) -> _Evaluate | None:
        cells, names = self.memory.cells, [each.value for each in step.words]
        is_data = step.type != "ptr" and _is_indexed(function, names[0])

        def load(values: _Values) -> Value:
            address = values[names[0]]
            if address is not None and address not in cells and not is_data:
                cells[address] = self._unknown(step.type)
            return cells.get(address)

        def store(values: _Values) -> None:
            if (address := values[names[0]]) is not None:
                cells[address] = values[stored]

        def copy(values: _Values) -> None:
            target, source, size = values[names[0]], values[names[1]], values[names[-1]]
            for at in range(
                size if None not in (target, source, size) and size <= _LONGEST_COPY_BYTES else 0
            ):
                cells.pop(target + at, None)
                if step.role is Role.COPY and source + at in cells:
                    cells[target + at] = cells[source + at]

        if step.role in (Role.COPY, Role.FILL):
            return copy
        stored = step.instruction.values[0] if step.role is Role.STORE else "undef"
        return (load if step.role is Role.LOAD else store) if bits_of(step.type) else None

    def _library(self, step: Step) -> _Evaluate | None:
        call = step.instruction.call
        names = step.instruction.values
        if call.callee.startswith(("@llvm.expect", "@llvm.threadlocal", "@realloc")):
            return lambda v: v[names[0]] or self._unknown(step.type) if step.type == "ptr" else v[names[0]]
        if call.callee.startswith("@llvm."):
            fold = bits_of(step.type) and folding(call.callee.split(".")[1], bits_of(step.type))
            return (lambda v: fold(v[names[0]], v[names[1]])) if fold else None
        if call.callee == PLACE_WORK_ITEM:
            return lambda v: self.work_item.__setitem__(slice(3), [v[name] for name in names])
        if call.callee == WORK_ITEM_ID:  # one group, in the order of frontend/opencl/base.h
            return lambda v: [*self.work_item, 0, 0, 0, *[self.window] * 3, 1, 1, 1, 0, 0, 0, 3][v[names[0]]]

        def result(values: _Values) -> Any:
            for name in (each.value for each in call.args if each.type == "ptr"):
                self.memory.cells.pop(values[name], None)  # the library may have written there
            is_data = (
                step.type != "ptr" and (self.rank or self.has_looped) and not call.callee.endswith(_PARSERS)
            )
            return None if is_data else self._unknown(step.type)

        return result


def _selected(condition: Value, yes: Value, no: Value) -> Value:
    if condition is None:
        return yes if yes == no else None
    return yes if condition else no


def _is_indexed(function: Function, pointer: str) -> bool:
    """Whether it points into an array, rather than at a variable or a member."""
    while definition := function.definitions.get(pointer):
        if definition.opcode != "getelementptr":
            return definition.opcode == "phi"
        if any(each[0] == "%" for each in definition.values[1:]):
            return True
        pointer = definition.values[0]
    return False


def _tests_argc(function: Function, condition: str) -> bool:
    test, arguments = function.definitions.get(condition), function.signature.args
    return function.name == "@main" and bool(test and arguments and arguments[0].value in test.mentions)
