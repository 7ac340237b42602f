"""Finds loops and calls that follow one another with no branch between, and raises them as one region."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pglc.frontend.callees import is_known
from pglc.frontend.folding import UNSURE
from pglc.frontend.instructions import Translator, source_name
from pglc.frontend.invocations import Invocations
from pglc.frontend.loops import DEEPEST_NEST, Program, SourceLoop
from pglc.frontend.outside import INDEX_ARITHMETIC
from pglc.frontend.structure import Structurer
from pglc.frontend.temporaries import check_temporaries
from pglc.ir.build import index
from pglc.ir.expr import Var, new_index, var
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import BasicBlock, Instruction
from pglc.ir.llvm.metadata import machine_of, source_position
from pglc.ir.llvm.module import Function, Module, SequenceSite
from pglc.ir.machine import Machine
from pglc.ir.region import Region
from pglc.ir.remarks import Location, Obstacle, Refusal
from pglc.ir.stmt import Assign, For, Stmt

Step = SourceLoop | Instruction

_LEAST_TASK_CYCLES = 200_000
_BREAKS = frozenset("alloca phi atomicrmw cmpxchg fence va_arg landingpad".split())
_SCOPES = ("@llvm.lifetime", "@llvm.stack", "@llvm.threadlocal")


@dataclass(frozen=True)
class Chain:
    """`steps` are the loops and calls, which are its `units`, and the instructions between them."""

    program: Program
    flow: Flow
    steps: tuple[Step, ...]

    @property
    def module(self) -> Module:
        return self.program.module

    @property
    def machine(self) -> Machine:
        return machine_of(self.module, self.flow.function)

    @cached_property
    def units(self) -> list[Step]:
        summary = self.program.effects.summary
        return [each for each in self.steps if isinstance(each, SourceLoop) or summary(each)]

    @property
    def children(self) -> list[SourceLoop]:
        return [each for each in self.steps if isinstance(each, SourceLoop)]

    @property
    def blocks(self) -> set[str]:
        return {label for each in self.children for label in each.blocks}

    @property
    def location(self) -> Location:
        return self.location_of(self.units[0])

    def location_of(self, unit: Step) -> Location:
        if isinstance(unit, SourceLoop):
            return unit.location
        return source_position(self.module, unit) or Location("", 0, 0, self.flow.function.name[1:])

    def between(self, first: Step, last: Step) -> "Chain":
        end = self.steps.index(last) + 1
        while (step := self.steps[end : end + 1]) and getattr(step[0], "opcode", "") == "extractvalue":
            end += 1
        return Chain(self.program, self.flow, self.steps[self.steps.index(first) : end])

    def runs_once(self) -> bool:
        return self.program.effort.runs_once(self.flow.function, self.start.block.label)

    @property
    def start(self) -> Instruction:
        first = self.steps[0]
        if isinstance(first, Instruction):
            return first
        (preheader,) = set(self.flow.predecessors[first.loop.header]) - first.blocks
        return self.flow.function.blocks[preheader].instructions[-1]

    @property
    def _sequel(self) -> Instruction:
        last = self.steps[-1]
        if isinstance(last, Instruction):
            return last.block.instructions[last.block.instructions.index(last) + 1]
        exit = self.flow.function.blocks[self.flow.exits(last.loop)[0][1]]
        return exit.instructions[len(exit.phis)]

    def _instructions(self, step: Step) -> list[Instruction]:
        if isinstance(step, Instruction):
            return [step]
        exit = self.flow.function.blocks[self.flow.exits(step.loop)[0][1]]
        return [*self.flow.instructions_of(step.loop), *exit.phis]

    def raised(self) -> tuple[Region, SequenceSite]:
        """The steps as the body of a loop that runs once, which is the form that normalising expects.

        C lets allocated memory change its type between two loops, so no access keeps its type.
        """
        function, program = self.flow.function, self.program
        for loop in self.children:
            loop.screen(deepest=DEEPEST_NEST - 1)
        instructions = [each for step in self.steps for each in self._instructions(step)]
        translator = Translator(self.module, function, self.blocks, typed=False)
        translator.reordered = program.reordered_blocks(self.flow)
        invocations = Invocations(
            program.effects, program.effort, function, instructions, False, self.runs_once
        )
        translator.special = dict.fromkeys(invocations.calls, invocations.translate)
        body: list[Stmt] = []
        for step in self.steps:
            if isinstance(step, SourceLoop):
                body += Structurer(self.flow, step.loop, translator).loop(step.loop)
            else:
                body += translator.translate(step)
        results: dict[Var, str] = {}
        for name in _used_outside(function, instructions):
            value, *other_lanes = translator.values[name]
            if other_lanes or "{" in function.definitions[name].type:
                raise Refusal(Obstacle.OPERATION, "a vector or struct that it computes is used after it")
            result = var(source_name(name), value.type)
            results[result] = name
            body.append(Assign(result, value))
        whole = (For(new_index("once"), index(0), index(1), tuple(body)),)
        check_temporaries(translator, whole, results)
        site = SequenceSite(
            function,
            preheader="",
            header="",
            exiting="",
            exit="",
            arguments=translator.arguments,
            thread_locals=frozenset(translator.thread_locals),
            results=results,
            thunks=tuple(invocations.thunks.values()),
            start=self.start,
            sequel=self._sequel,
            size=len(instructions),
        )
        return program.region(self.location, translator, whole, results), site


def _used_outside(function: Function, instructions: Sequence[Instruction]) -> list[str]:
    inside = set(instructions)
    mentioned = {name for each in function.instructions if each not in inside for name in each.mentions}
    for each in reversed(instructions):  # a later region follows index arithmetic back to its operands
        if each.name in mentioned and each.opcode in {*INDEX_ARITHMETIC, "getelementptr"}:
            mentioned.update(each.mentions)
    return [each.name for each in instructions if each.name and each.name in mentioned]


def is_long_call(chain: Chain, call: Instruction) -> bool:
    """Whether a call is expected to be worth a thread."""
    summary = chain.program.effects.summary(call)
    assert summary
    return (
        chain.program.effort.cycles(chain.flow.function, call, summary.recurses, chain.runs_once())
        >= _LEAST_TASK_CYCLES
    )


def has_long_neighbours(program: Program) -> bool:
    """Whether any two calls in one block might be tasks."""
    flows = (
        each
        for each in program.flows
        if any(_has_two_calls(program, b) for b in each.function.blocks.values())
    )
    return any(
        sum(isinstance(unit, Instruction) and is_long_call(chain, unit) for unit in chain.units) > 1
        for flow in flows
        for chain in chains(program, flow)
    )


def _has_two_calls(program: Program, block: BasicBlock) -> bool:
    return sum(name in program.module.functions or name == "@qsort" for name in block.callees) > 1


def chains(program: Program, flow: Flow) -> Iterator[Chain]:
    """The longest ones that have at least two units."""
    visited: set[str] = set()
    for label in flow.order:
        steps: list[Step] = []
        for step in (*_straight_from(program, flow, label, visited), None):
            if step is not None:
                steps.append(step)
                continue
            chain, steps = Chain(program, flow, tuple(steps)), []
            if len(chain.units) > 1:
                yield chain.between(chain.units[0], chain.units[-1])


def _straight_from(program: Program, flow: Flow, label: str, visited: set[str]) -> Iterator[Step | None]:
    """What surely runs in turn from a block on. None stands for anything that a chain cannot hold."""
    has_closed_loop = False
    while label not in visited:
        visited.add(label)
        block = flow.function.blocks[label]
        for each in block.instructions[len(block.phis) if has_closed_loop else 0 : -1]:
            yield each if _is_step(program, each) else None
        if block.instructions[-1].opcode != "br" or len(block.successors) > 1:
            return
        source, label = label, block.successors[0]
        loop = flow.innermost.get(label)
        has_closed_loop = loop is not None and loop.header == label
        if loop and has_closed_loop:
            if source in loop.blocks or not _is_enclosed(flow, loop):
                return
            yield SourceLoop(program, flow, loop)
            label = flow.exits(loop)[0][1]
        elif len(flow.predecessors[label]) > 1:
            return


def _is_enclosed(flow: Flow, loop: Loop) -> bool:
    """Whether a loop has one way in and one way out, and nothing else leads to where it ends."""
    exits = flow.exits(loop)
    return (
        len(exits) == 1
        and len(flow.predecessors[exits[0][1]]) == 1
        and len(set(flow.predecessors[loop.header]) - loop.blocks) == 1
        and flow.innermost[exits[0][0]] is loop
        and all(flow.dominates(exits[0][0], latch) for latch in loop.latches)
    )


def _is_step(program: Program, instruction: Instruction) -> bool:
    if instruction.opcode != "call":
        return instruction.opcode not in _BREAKS and not (instruction.name or "").startswith(UNSURE)
    if is_known(program.module, instruction):
        return not instruction.call.callee.startswith(_SCOPES)
    return program.effects.summary(instruction) is not None
