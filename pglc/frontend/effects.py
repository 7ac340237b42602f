"""What memory a function of the module may touch, with all that it calls."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from pglc.frontend.callees import ALLOCATORS, is_known, is_temporary
from pglc.frontend.escapes import Escapes
from pglc.frontend.library import comparison_of, library_function
from pglc.frontend.provenance import ProvenanceAnalysis
from pglc.ir.expr import Tag
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.metadata import access_tag
from pglc.ir.llvm.module import Function, Module
from pglc.ir.region import Provenance
from pglc.support.reachability import reachable

_ORDERED = frozenset("atomicrmw cmpxchg fence va_arg invoke callbr resume indirectbr".split())
_MOST_FUNCTIONS = 40  # that one call may lead to


class Reach(NamedTuple):
    """Memory at any offset from `root`, which is a value of `function`."""

    function: Function
    root: str
    tag: Tag | None
    written: bool


@dataclass(frozen=True)
class Summary:
    """`reaches` leave out memory that a call both makes and discards."""

    reaches: frozenset[Reach]
    functions: frozenset[Function]
    sets_errno: bool
    recurses: bool


class Effects:
    def __init__(self, module: Module, provenance: ProvenanceAnalysis) -> None:
        self.module = module
        self.provenance = provenance
        self.escapes = Escapes(module)
        self._direct: dict[Function, list[Function] | None] = {}
        self._reaches: dict[Function, frozenset[Reach]] = {}
        self._summaries: dict[str, Summary | None] = {}

    def summary(self, call: Instruction) -> Summary | None:
        """None unless the call's only effects are on memory and errno, and any thread may make it."""
        if call.opcode != "call" or call.call.callee.startswith("@llvm."):
            return None
        if (library := library_function(self.module, call)) is None:
            return self._summary_of(call.call.callee) if self._fits(call) else None
        if (comparison := comparison_of(call)) is None:
            return Summary(frozenset(), frozenset(), library.sets_errno, recurses=False)
        summary = self._summary_of(comparison) if self._is_fixed(comparison) else None
        return summary and replace(summary, sets_errno=True)

    def _summary_of(self, name: str) -> Summary | None:
        if name not in self._summaries:
            self._summaries[name] = self._summarised(self.module.functions[name])
        return self._summaries[name]

    def _is_fixed(self, name: str) -> bool:
        """Whether the module's function is the one that will run. A loader may swap an exported one."""
        function = self.module.functions.get(name)
        return (
            function is not None
            and not function.is_replaceable
            and (function.is_internal or "dso_local" in function.signature.prefix)
        )

    def _fits(self, call: Instruction) -> bool:
        """A call without a prototype may not match its function."""
        if not self._is_fixed(call.call.callee) or "musttail" in call.flags:
            return False
        declared = self.module.functions[call.call.callee].signature.args
        return [each.type for each in call.call.args] == [each.type for each in declared]

    def _summarised(self, callee: Function) -> Summary | None:
        closure = [callee]
        for function in closure:
            if (called := self._callees(function)) is None or len(closure) > _MOST_FUNCTIONS:
                return None
            closure += [each for each in called if each not in closure]
        unsettled = [each for each in closure[::-1] if each not in self._reaches]
        self._reaches |= dict.fromkeys(unsettled, frozenset())
        while sum(map(self._grows, unsettled)):
            pass
        libraries = (
            library_function(self.module, each)
            for function in closure
            for each in function.instructions
            if each.callee in self.module.declarations and not each.callee.startswith("@llvm.")
        )
        return Summary(
            self._reaches[callee],
            frozenset(closure),
            sets_errno=any(each is None or each.sets_errno for each in libraries),
            recurses=any(map(self._calls_itself, closure)),
        )

    def _calls_itself(self, function: Function) -> bool:
        return function in reachable(self._direct[function] or (), lambda each: self._direct[each] or ())

    def _callees(self, function: Function) -> list[Function] | None:
        if function not in self._direct:
            is_plain = "strictfp" not in self.module.attributes_of(function.signature) and all(
                self.is_plain(function, each) for each in function.instructions
            )
            names = dict.fromkeys(_entered(each) for each in function.instructions if each.opcode == "call")
            defined = [self.module.functions[name] for name in names if name in self.module.functions]
            self._direct[function] = defined if is_plain else None
        return self._direct[function]

    def is_plain(self, function: Function, instruction: Instruction) -> bool:
        """Whether any thread may run it, given that the same holds of any function here that it calls."""
        if instruction.opcode in ("load", "store"):
            return not instruction.flags
        if instruction.opcode != "call":
            return instruction.opcode not in _ORDERED
        callee = instruction.call.callee
        if callee in self.module.functions:
            return self._fits(instruction)
        if library_function(self.module, instruction):
            return _entered(instruction) == callee or self._is_fixed(_entered(instruction))
        if "threadlocal" in callee or callee.startswith("@llvm.mem"):
            return False
        declared = self.module.attributes_of(self.module.declared(callee))
        is_arithmetic = callee.startswith("@llvm.") and declared >= {"speculatable", "memory(none)"}
        return (
            is_arithmetic
            or is_known(self.module, instruction)
            or is_temporary(self.module, function, instruction)
        )

    def _grows(self, function: Function) -> bool:
        before = self._reaches[function]
        self._reaches[function] |= {
            reach
            for each in function.instructions
            for reach in self.of(function, each)
            if not (reach.function is function and self._is_own(reach))
        }
        return self._reaches[function] != before

    def _is_own(self, reach: Reach) -> bool:
        source = reach.function.definitions.get(reach.root)
        return source is not None and (source.opcode == "alloca" or source.callee in ALLOCATORS)

    def of(self, function: Function, instruction: Instruction) -> Iterator[Reach]:
        """What one instruction reaches. A call of the module's own functions must have a summary."""
        if instruction.opcode in ("load", "store"):
            address, tag = instruction.address.value, access_tag(self.module, instruction)
            yield from self.behind(function, address, tag, instruction.opcode == "store")
        elif instruction.opcode == "call":
            for number, argument in enumerate(instruction.call.args):
                for tag, written in self.through(instruction, number):
                    yield from self.behind(function, argument.value, tag, written)
            yield from self.elsewhere(instruction)

    def through(self, call: Instruction, number: int) -> set[tuple[Tag | None, bool]]:
        """The type of each access that a call makes through one argument, and whether it is a write."""
        if call.call.attribute(number, "byval"):
            return {(None, False)}
        if (callee := self.module.functions.get(call.call.callee)) is None:
            library = library_function(self.module, call)
            return {(None, use == "w") for use in (library.uses if library else "")[number : number + 1]}
        place = (callee, callee.signature.args[number].value)
        return {(each.tag, each.written) for each in self._reaches[callee] if each[:2] == place}

    def elsewhere(self, call: Instruction) -> list[Reach]:
        """What a call reaches other than through its arguments."""
        if (callee := self.module.functions.get(_entered(call))) is None:
            return []
        arguments = {(callee, each.value) for each in callee.signature.args}
        return [each for each in self._reaches[callee] if each[:2] not in arguments]

    def behind(self, function: Function, pointer: str, tag: Tag | None, written: bool) -> Iterable[Reach]:
        roots = sorted(self.provenance.roots(function, pointer))
        return [Reach(function, root, tag, written) for root in roots if not self._is_constant(root)]

    def _is_constant(self, root: str) -> bool:
        return root in self.module.variables and self.module.variables[root].is_constant

    def may_meet(self, a: Reach, b: Reach) -> bool:
        """Whether two reaches may share a byte, whatever their types."""
        first, second = (self.provenance.of_pointer(each.function, each.root) for each in (a, b))
        if a.function is not b.function:
            first, second = Provenance(first.objects), Provenance(second.objects)
        points_to = self.provenance.points_to
        return not first.apart_from(second) and points_to.may_meet(
            *(points_to.targets(each.function, each.root) for each in (a, b))
        )


def _entered(call: Instruction) -> str:
    return comparison_of(call) or call.call.callee
