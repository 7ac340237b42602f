"""Finds a module's loops, and raises them to regions."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from pglc.frontend.effects import Effects
from pglc.frontend.effort import Effort
from pglc.frontend.folding import UNSURE
from pglc.frontend.hoisted_calls import hoisted_calls
from pglc.frontend.instructions import Translator, source_name
from pglc.frontend.invocations import Invocations
from pglc.frontend.library import ERRNO_LOCATION
from pglc.frontend.obstacles import Obstacles, errno_refusal
from pglc.frontend.provenance import ProvenanceAnalysis
from pglc.frontend.structure import Structurer
from pglc.frontend.temporaries import check_temporaries, is_private, unmarked_temporaries
from pglc.ir.build import index
from pglc.ir.expr import Var
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.metadata import line_of, loop_location, machine_of
from pglc.ir.llvm.module import Module, Site
from pglc.ir.llvm.pragmas import Pragma, has_pragmas, marked_loops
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
        self.obstacles = Obstacles(module, self.effects)
        self._has_pragmas = has_pragmas(module)

    def marked(self, flow: Flow, pragma: Pragma) -> list[Loop]:
        return marked_loops(self.module, flow, pragma) if self._has_pragmas else []

    def reordered_blocks(self, flow: Flow) -> set[str]:
        return {label for loop in self.marked(flow, Pragma.REORDER) for label in loop.blocks}

    @cached_property
    def flows(self) -> list[Flow]:
        functions = self.module.functions.values()
        return [Flow(each) for each in functions if not each.is_imported]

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
                raise errno_refusal("")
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
            approximates=translator.approximates,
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
        try:
            self.screen(may_invoke)
            return self._raised()
        except Refusal as refusal:
            if refusal.obstacle is not Obstacle.DISABLED:
                structurer = Structurer(self.flow, self.loop, self.translator())
                exits = (
                    []
                    if len(self.loop.latches) == 1 and structurer.only_exit(self.loop)
                    else structurer.exits(self.loop)
                )
                refusal.notes += tuple(self.program.obstacles.notes(self.flow, self.loop, exits))
            raise

    def translator(self) -> Translator:
        translator = Translator(self.module, self.flow.function, self.blocks)
        translator.reordered = self.program.reordered_blocks(self.flow)
        translator.objects_of = partial(self.program.provenance.objects, self.flow.function)
        return translator

    def _raised(self) -> tuple[Region, Site]:
        function, program, translator = self.flow.function, self.program, self.translator()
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
        provenance = {
            name: replace(each, is_private=is_private(self.flow, self.blocks, translator.arguments[name]))
            for name, each in region.provenance.items()
        }
        runs_once = program.effort.runs_once(function, preheader)
        region = replace(region, provenance=provenance, runs_once=runs_once)
        thread_locals, thunks = frozenset(translator.thread_locals), tuple(invocations.thunks.values())
        return region, Site(
            function, preheader, self.loop.header, *exit, translator.arguments, thread_locals, results, thunks
        )

    def check_allowed(self) -> None:
        """No region of any kind may hold a loop that is turned off, or lie within one."""
        for off in self.program.marked(self.flow, Pragma.OFF):
            if self.loop.header in off.blocks or off.header in self.blocks:
                line = loop_location(self.module, self.flow, off).line
                which = "it" if off is self.loop else f"the loop on line {line}"
                raise Refusal(Obstacle.DISABLED, f"#pragma pglc off is set on {which}")

    def check_calls_are_repeated(self) -> None:
        for call in hoisted_calls(self.program.effects, self.flow, self.loop):
            name, line = source_name(f"%{call.callee[1:]}"), line_of(self.module, call)
            raise Refusal(Obstacle.UNPROFITABLE, f"clang moves the call of `{name}()`{line} out of its loop")

    def is_within_limits(self, deepest: int = DEEPEST_NEST) -> bool:
        return len(self.flow.instructions_of(self.loop)) <= MOST_INSTRUCTIONS and self.depth <= deepest

    def screen(self, may_invoke: bool = False, deepest: int = DEEPEST_NEST) -> None:
        """The quick tests, which most loops of a large program fail."""
        self.check_allowed()
        attributes = self.module.attributes_of(self.flow.function.signature)
        if {"optnone", "strictfp", "minsize", "noimplicitfloat"}.intersection(attributes):
            raise Refusal(Obstacle.DISABLED, "its function is marked not to be optimised for speed")
        for instruction in self.flow.instructions_of(self.loop):
            if self.program.obstacles.is_blocking(self.flow.function, instruction, may_invoke):
                raise self.program.obstacles.refusal(instruction)
            if instruction.name and instruction.name.startswith(UNSURE):
                raise Refusal(
                    Obstacle.OPERATION,
                    f"clang may work out the arithmetic{line_of(self.module, instruction)} while compiling, "
                    "and round it otherwise",
                    "compute that value in a variable before the loop",
                )
        if not self.is_within_limits(deepest):
            limits = f"{MOST_INSTRUCTIONS} instructions or {DEEPEST_NEST} levels"
            raise Refusal(Obstacle.BUDGET, f"it is larger than the limit of {limits}")
        self.check_calls_are_repeated()


def outermost_loops(module: Module) -> Iterator[SourceLoop]:
    program = Program(module)
    return (SourceLoop(program, flow, loop) for flow in program.flows for loop in flow.loops)
