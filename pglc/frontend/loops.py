"""Finds a module's loops, and raises them to regions."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from pglc.frontend.callees import is_known, is_temporary
from pglc.frontend.effects import Effects
from pglc.frontend.effort import Effort
from pglc.frontend.folding import UNSURE
from pglc.frontend.instructions import Translator, source_name
from pglc.frontend.invocations import Invocations
from pglc.frontend.library import ERRNO_LOCATION, is_in_c_library
from pglc.frontend.provenance import ProvenanceAnalysis
from pglc.frontend.structure import Structurer
from pglc.frontend.temporaries import check_temporaries, unmarked_temporaries
from pglc.ir.build import index
from pglc.ir.expr import Var
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.metadata import line_of, loop_location, machine_of
from pglc.ir.llvm.module import Module, Site
from pglc.ir.machine import Machine
from pglc.ir.profile import Profile
from pglc.ir.region import Provenance, Region
from pglc.ir.remarks import Location, Obstacle, Refusal
from pglc.ir.stmt import Block, While, walk
from pglc.support.reachability import reachable

MOST_INSTRUCTIONS = 3000
DEEPEST_NEST = 7  # a stamp has room for two numbers a level, and one more


class Program:
    """A module, and what is known of it as a whole.

    A region in one of the `barred` functions has been seen to change what clang works out while compiling.
    """

    def __init__(self, module: Module, profile: Profile | None = None, barred: Container[str] = ()) -> None:
        self.barred = barred
        self.module = module
        self.profile = profile
        self.provenance = ProvenanceAnalysis(module)
        self.effects = Effects(module, self.provenance)
        self.effort = Effort(module, self.provenance, profile)

    @cached_property
    def flows(self) -> list[Flow]:
        functions = self.module.functions.values()
        return [Flow(each) for each in functions if each.signature.prefix[0] != "available_externally"]

    @cached_property
    def live_flows(self) -> list[Flow]:
        """Without the helpers that inlining has left unused."""
        functions = {each.function.name: each.function for each in self.flows}
        outer = self.module.outer_symbols
        roots = (name for name, each in functions.items() if not each.is_internal or name in outer)
        live = set(reachable(roots, lambda name: functions.keys() & functions[name].symbols))
        return [each for each in self.flows if each.function.name in live]

    def loops(self) -> Iterator["SourceLoop"]:
        """The outermost ones."""
        return (SourceLoop(self, flow, loop) for flow in self.live_flows for loop in flow.loops)

    def region(
        self, location: Location, translator: Translator, body: Block, results: Iterable[Var]
    ) -> Region:
        def provenance_of(parameter: Var, text: str) -> Provenance:
            if parameter.type.kind != "ptr":
                return self.provenance.of_integer(translator.function, text)
            calls = (
                translator.function.defined_by(each, "call")
                for each in self.provenance.roots(translator.function, text)
            )
            if any(each and each.callee == ERRNO_LOCATION for each in calls):
                raise _errno_refusal("")
            found = self.provenance.of_pointer(translator.function, text)
            size = index(found.object_bytes) if found.object_bytes else translator.object_size(text)
            return replace(found, size=size)

        if translator.function.name in self.barred:
            reason = (
                "a region here would change how clang rounds arithmetic that it works out while compiling"
            )
            raise Refusal(Obstacle.OPERATION, reason, "move the loop to a function that is marked noinline")
        loops = (stmt.location for stmt in walk(body) if isinstance(stmt, While) and stmt.location)
        seen = ((each, self.profile.loop(each)) for each in loops if self.profile)
        return Region(
            location,
            tuple(translator.arguments),
            tuple(results),
            body,
            provenance={each: provenance_of(each, text) for each, text in translator.arguments.items()},
            likely_members=self.provenance.likely_members,
            likely_trips={place: each.mean_trips for place, each in seen if each and each.entries},
            reassociates=translator.reassociates,
        )


@dataclass(frozen=True)
class SourceLoop:
    program: Program
    flow: Flow
    loop: Loop

    @property
    def module(self) -> Module:
        return self.program.module

    @property
    def blocks(self) -> set[str]:
        return self.loop.blocks

    @property
    def depth(self) -> int:
        return 1 + max((each.depth for each in self.children), default=0)

    @cached_property
    def location(self) -> Location:
        return loop_location(self.module, self.flow, self.loop)

    @property
    def machine(self) -> Machine:
        return machine_of(self.module, self.flow.function)

    @property
    def children(self) -> list["SourceLoop"]:
        return [SourceLoop(self.program, self.flow, child) for child in self.loop.children]

    def raised(self, may_invoke: bool = False) -> tuple[Region, Site]:
        """The loop as statements. Its loops are all While, and its addresses plain pointer arithmetic.

        Only the CPU `may_invoke` the functions that were not inlined.
        """
        function, program = self.flow.function, self.program
        self.screen(may_invoke)
        translator = Translator(self.module, function, self.loop.blocks)
        structurer = Structurer(self.flow, self.loop, translator)
        preheader = structurer.preheader(self.loop)
        invocations = Invocations(
            program.effects,
            program.effort,
            function,
            self.flow.instructions_of(self.loop),
            in_loop=True,
            runs_once=lambda: program.effort.runs_once(function, preheader),
        )
        translator.temporaries = unmarked_temporaries(self.flow, self.loop, program.effects.escapes)
        translator.special = dict.fromkeys(invocations.calls, invocations.translate)
        exit = structurer.only_exit(self.loop)
        if exit is None:
            raise Refusal(
                Obstacle.UNCOUNTED,
                "it can stop early, so its number of iterations is not known when it starts",
                "find the stopping point first, or record it in a flag and let the loop run on",
            )
        body = tuple(structurer.loop(self.loop))
        results = {}
        for phi in function.blocks[exit[1]].phis:
            assert phi.name
            result, *other_lanes = translator.variables(phi.name, phi.incoming[exit[0]].type)
            if other_lanes:
                raise Refusal(Obstacle.OPERATION, "a vector that it computes is used after it")
            results[result] = phi.name
        check_temporaries(translator, body, results)
        region = program.region(self.location, translator, body, results)
        thread_locals, thunks = frozenset(translator.thread_locals), tuple(invocations.thunks.values())
        return region, Site(
            function, preheader, self.loop.header, *exit, translator.arguments, thread_locals, results, thunks
        )

    def screen(self, may_invoke: bool = False, deepest: int = DEEPEST_NEST) -> None:
        """The quick tests, which most loops of a large program fail."""
        attributes = self.module.attributes_of(self.flow.function.signature)
        if {"optnone", "strictfp", "minsize", "noimplicitfloat"}.intersection(attributes):
            raise Refusal(Obstacle.DISABLED, "its function is marked not to be optimised for speed")
        instructions = self.flow.instructions_of(self.loop)
        for instruction in instructions:
            if instruction.opcode in ("invoke", "callbr") or (
                instruction.opcode == "call"
                and not is_known(self.module, instruction)
                and not is_temporary(self.module, self.flow.function, instruction)
                and not (may_invoke and self.program.effects.summary(instruction))
            ):
                raise self._call_refusal(instruction)
            if instruction.name and instruction.name.startswith(UNSURE):
                raise Refusal(
                    Obstacle.OPERATION,
                    f"clang may work out the arithmetic{line_of(self.module, instruction)} while compiling, "
                    "and round it otherwise",
                    "compute that value in a variable before the loop",
                )
        if len(instructions) > MOST_INSTRUCTIONS or self.depth > deepest:
            limits = f"{MOST_INSTRUCTIONS} instructions or {DEEPEST_NEST} levels"
            raise Refusal(Obstacle.BUDGET, f"it is larger than the limit of {limits}")

    def _call_refusal(self, call: Instruction) -> Refusal:
        callee, line = call.call.callee, line_of(self.module, call)
        if callee == ERRNO_LOCATION:
            return _errno_refusal(line)
        if callee == "asm":
            return Refusal(Obstacle.CALL, f"it has inline assembly{line}")
        if callee[0] == "%":
            return Refusal(
                Obstacle.CALL, f"it calls through a function pointer{line}", "call the function by name"
            )
        if callee.startswith("@llvm."):
            return Refusal(Obstacle.OPERATION, f"it has an operation that regions lack ({callee[1:]}){line}")
        name = source_name("%" + callee[1:])
        if callee in self.module.functions:
            reason = f"it calls {name}(){line}, which is not inlined and may have effects"
            return Refusal(Obstacle.CALL, reason)
        hint = (
            "move the call out of the loop"
            + f", or define {name}() in this file or one that pglc links with it"
            * (not is_in_c_library(name))
        )
        return Refusal(Obstacle.CALL, f"it calls {name}(){line}, which may have effects", hint)


def _errno_refusal(line: str) -> Refusal:
    hint = "test errno once after the loop, or test the results themselves with isnan() and isinf()"
    return Refusal(Obstacle.CALL, f"it uses errno{line}, which each thread has its own copy of", hint)


def outermost_loops(module: Module) -> Iterator[SourceLoop]:
    program = Program(module)
    return (SourceLoop(program, flow, loop) for flow in program.flows for loop in flow.loops)
