"""Guesses at how long a call takes and how often it is made. They only steer what is profitable."""

from collections.abc import Set
from functools import cache
from math import prod

from pglc.frontend.library import comparison_of, library_function
from pglc.frontend.provenance import ProvenanceAnalysis
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.metadata import source_position
from pglc.ir.llvm.module import Function, Module
from pglc.ir.profile import Profile

_CYCLES_PER_INSTRUCTION = 0.4
_LIBRARY_CALL_INSTRUCTIONS = 50
_CYCLES_PER_SORTED_ITEM = 100
_UNKNOWN_TRIPS = 8
_RECURSIVE_CALLS = 8
# Where code runs only once, a wrong guess wastes no more than the start of the threads.
_LONE_RECURSION_CYCLES = 2e6


class Effort:
    def __init__(
        self, module: Module, provenance: ProvenanceAnalysis, profile: Profile | None = None
    ) -> None:
        self.module = module
        self.provenance = provenance
        self.profile = profile
        self._flow = cache(Flow)
        self._runs_once: dict[Function, bool] = {}
        self._totals: dict[Function, float] = {}

    def cycles(self, function: Function, call: Instruction, recurses: bool, runs_once: bool) -> float:
        """Of one call. `runs_once` is said of the loop or the neighbouring calls that it is part of."""
        location = source_position(self.module, call)
        if self.profile and location and (seen := self.profile.call(location)) and seen.calls:
            return seen.instructions / seen.calls * _CYCLES_PER_INSTRUCTION
        if library := library_function(self.module, call):
            count = (
                self.provenance.of_integer(function, call.call.args[1].value).likely
                if comparison_of(call)
                else None
            )
            return max(library.cycles, (count or 0) * _CYCLES_PER_SORTED_ITEM)
        once = self._instructions(self.module.functions[call.call.callee]) * _CYCLES_PER_INSTRUCTION
        if not recurses:
            return once
        return max(once * _RECURSIVE_CALLS, _LONE_RECURSION_CYCLES if runs_once else 0)

    def share_of(self, functions: Set[Function], headers: Set[tuple[Function, str]]) -> float:
        """The largest part of any function's own work that lies in the loops with these headers."""
        shares = [0.0]
        for function in functions:
            flow = self._flow(function)
            loops = (each for each in flow.all_loops if (function, each.header) in headers)
            if inside := {label for loop in loops for label in loop.blocks}:
                shares.append(
                    sum(self._weight(flow, label) for label in inside) / self._instructions(function)
                )
        return max(shares)

    def runs_once(self, function: Function, label: str) -> bool:
        """Whether a block is outside every loop, as are all the calls that lead to it from `main`."""
        if label in self._flow(function).innermost:
            return False
        if function not in self._runs_once:
            self._runs_once[function] = False  # which a recursive call will find
            calls = self.module.calls.get(function.name, [])
            self._runs_once[function] = function.name == "@main" or (
                bool(calls) and all(self.runs_once(caller, call.block.label) for caller, call in calls)
            )
        return self._runs_once[function]

    def _instructions(self, function: Function) -> float:
        if function not in self._totals:
            self._totals[function] = 0  # which a recursive call will find
            flow = self._flow(function)
            self._totals[function] = sum(self._weight(flow, label) for label in flow.order)
        return self._totals[function]

    def _weight(self, flow: Flow, label: str) -> float:
        instructions = flow.function.blocks[label].instructions
        total = float(len(instructions))
        for callee in (each.callee for each in instructions if each.callee):
            if callee in self.module.functions:
                total += self._instructions(self.module.functions[callee])
            elif not callee.startswith("@llvm."):
                total += _LIBRARY_CALL_INSTRUCTIONS
        around = (each for each in flow.all_loops if label in each.blocks)
        return total * prod(self.trips(flow.function, each) for each in around)

    def trips(self, function: Function, loop: Loop) -> float:
        """For a counter that goes up by one from a constant, to a bound that has a likely value."""
        header = function.blocks[loop.header]
        tests = (each for each in header.instructions if each.predicate in ("slt", "sle", "ult", "ule", "ne"))
        name, limit = next((each.values for each in tests if each.operands[0].type[0] == "i"), ("", ""))
        if (counter := function.defined_by(name, "phi")) is None or counter.block is not header:
            return _UNKNOWN_TRIPS
        starts = [each.value for label, each in counter.incoming.items() if label not in loop.blocks]
        steps = (function.defined_by(counter.incoming[label].value, "add") for label in loop.latches)
        is_counted = starts[0].isdigit() and all(step and step.values == [name, "1"] for step in steps)
        bound = self.provenance.of_integer(function, limit).likely if is_counted else None
        return max(1, bound - int(starts[0])) if bound else _UNKNOWN_TRIPS
