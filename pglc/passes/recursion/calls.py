"""What both kinds of recursion need to know of a flattened function: its calls, and its accesses."""

from collections.abc import Callable, Iterable, Sequence, Set
from functools import cached_property

from pglc.frontend.outline import Use, distinct_variables, needs_host
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.module import Function, Module
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.coarse.body import Values
from pglc.passes.coarse.memory import Access, accesses_of, is_constant


class Calls(Values):
    """Only the blocks that can return belong to it. It may leave them only when memory has run out."""

    def __init__(self, module: Module, function: Function, host: Module) -> None:
        super().__init__(module, function)
        self.known_variables = frozenset(distinct_variables(module, host))
        flow = self.flow
        ends = (label for label in flow.order if self.block(label)[-1].opcode == "ret")
        self.labels = sorted(flow.leading_to(ends), key=flow.order.__getitem__)
        self.instructions = [each for label in self.labels for each in self.block(label)]
        self.calls = [each for each in self.instructions if each.callee == function.name]
        self.parameters = [each.value for each in function.signature.args]
        others = [each for each in self.instructions if each not in self.calls]
        if any(needs_host(module, each) or each.callee in module.functions for each in others):
            raise Refusal(Obstacle.CALL, "it calls a function that may have effects")
        if not self.calls or not all(map(self._leaves_safely, self.labels)):
            raise Refusal(Obstacle.CALL, "it may end the program")
        self.accesses = [access for each in others for access in accesses_of(self, each)]
        self._check_locals(others)

    def block(self, label: str) -> list[Instruction]:
        return self.function.blocks[label].instructions

    @cached_property
    def users(self) -> dict[str, list[Instruction]]:
        users: dict[str, list[Instruction]] = {}
        for each in (each for each in self.instructions if self.use(each) is not Use.HINT):
            for name in dict.fromkeys(each.values):
                users.setdefault(name, []).append(each)
        return users

    @cached_property
    def before_calls(self) -> str:
        """The last block outside all loops that each way to a call passes through."""
        flow, label = self.flow, self.calls[0].block.label
        while label in flow.innermost or not all(flow.dominates(label, it.block.label) for it in self.calls):
            label = flow.dominator[label]
        return label

    def is_local(self, root: str) -> bool:
        source = self.definitions.get(root)
        return bool(source and (source.opcode == "alloca" or self.use(source) is Use.ALLOCATE))

    @cached_property
    def outer_accesses(self) -> list[Access]:
        """Those of memory other than constants and this call's own."""

        def is_harmless(access: Access) -> bool:
            roots = self.roots(access.address)
            return all(self.is_local(it) or (is_constant(self, it) and not access.writes) for it in roots)

        return [each for each in self.accesses if not is_harmless(each)]

    def is_apart_from(self, access: Access, bases: Set[str]) -> bool:
        """Whether it is sure to miss all that lies at an offset from those pointers."""
        roots = self.roots(access.address)
        return not bases or (roots.isdisjoint(bases) and roots | bases <= self.known_variables)

    def keeps(self, parameter: str, calls: Iterable[Instruction] | None = None) -> bool:
        """Whether the calls pass a parameter on as it came."""
        at = self.parameters.index(parameter)
        return all(each.values[at] == parameter for each in calls or self.calls)

    def _leaves_safely(self, label: str) -> bool:
        exits = (each for each in self.flow.successors(label) if each not in self.labels)
        branch = self.block(label)[-1]
        is_possible = any(self.block(each)[0].opcode != "unreachable" for each in exits)
        return not is_possible or (branch.opcode == "br" and self._tests_allocations(branch.values[0]))

    def _tests_allocations(self, value: str) -> bool:
        source = self.definitions.get(value)
        if source and source.opcode in ("or", "and", "select"):
            return all(map(self._tests_allocations, source.values))
        is_test = source and source.opcode == "icmp" and source.values[1] == "null"
        return self.is_local(source.values[0]) if source and is_test else value in ("true", "false")

    def is_hidden_away(self, is_watched: Callable[[str], bool]) -> bool:
        """Whether a pointer from a watched root is stored, or kept in some value that is no pointer."""

        def hides(each: Instruction) -> bool:
            if each.opcode == "ptrtoint":
                return any(user.opcode not in ("sub", "icmp") for user in self.users.get(each.name or "", ()))
            return each.opcode in ("store", "insertvalue", "insertelement")

        hidden = (each.values[each.opcode.startswith("insert")] for each in filter(hides, self.instructions))
        return any(is_watched(root) for each in hidden for root in self.roots(each))

    def _check_locals(self, instructions: Sequence[Instruction]) -> None:
        """A call's own memory can reach another call only as an argument, or as a result."""
        freed = (
            root for each in instructions if self.use(each) is Use.FREE for root in self.roots(each.values[0])
        )
        is_forged = any(each.opcode == "inttoptr" for each in instructions)
        if is_forged or not all(map(self.is_local, freed)) or self.is_hidden_away(self.is_local):
            raise Refusal(Obstacle.ALIASING, "its calls may share one another's variables")
