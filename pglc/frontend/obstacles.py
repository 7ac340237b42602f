"""What keeps a loop from being raised: its calls and its early exits, all of them, each at its own place."""

from collections.abc import Container, Iterable, Iterator
from functools import cache
from itertools import islice

from pglc.frontend.callees import is_known, is_temporary
from pglc.frontend.effects import Effects
from pglc.frontend.instructions import source_name
from pglc.frontend.library import ERRNO_LOCATION, is_in_c_library
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.metadata import line_of, notes_at, source_position
from pglc.ir.llvm.module import Function, Module
from pglc.ir.remarks import WRITTEN, Note, Obstacle, Refusal
from pglc.support.reachability import reachable

_SYSTEM_HEADERS = ("/usr/include/", "/include/c++/", "/ziglang/lib/")  # whose lines the user cannot change


def errno_refusal(line: str) -> Refusal:
    hint = "test errno once after the loop, or test the results themselves with isnan() and isinf()"
    return Refusal(Obstacle.CALL, f"it uses errno{line}, which each thread has its own copy of", hint)


def _called(call: Instruction) -> str:
    return f"`{source_name('%' + call.call.callee[1:])}()`"


def _action(instruction: Instruction) -> str:
    """What an instruction that no region can hold does, to follow "it"."""
    if instruction.opcode in ("load", "store", "atomicrmw", "cmpxchg"):
        return f"has {'a volatile' if 'volatile' in instruction.flags else 'an atomic'} access to {WRITTEN}"
    if instruction.opcode not in ("call", "invoke", "callbr") or instruction.call.callee.startswith("@llvm."):
        return "has an operation that regions lack"
    callee = instruction.call.callee
    special = {ERRNO_LOCATION: "uses errno", "asm": "has inline assembly"}
    return (
        special.get(callee)
        or f"calls {'through a function pointer' if callee[0] == '%' else _called(instruction)}"
    )


class Obstacles:
    def __init__(self, module: Module, effects: Effects) -> None:
        self.module, self.effects = module, effects
        self._effect_within = cache(self._first_effect)

    def is_blocking(self, function: Function, instruction: Instruction, may_invoke: bool) -> bool:
        """Whether it is a call that a region cannot make."""
        return instruction.opcode in ("invoke", "callbr") or (
            instruction.opcode == "call"
            and not is_known(self.module, instruction)
            and not is_temporary(self.module, function, instruction)
            and not (may_invoke and self.effects.summary(instruction))
        )

    def refusal(self, call: Instruction) -> Refusal:
        callee, line = call.call.callee, line_of(self.module, call)
        what = f"it {_action(call)}{line}"
        if callee == ERRNO_LOCATION:
            return errno_refusal(line)
        if callee.startswith("@llvm."):
            return Refusal(Obstacle.OPERATION, what)
        if callee[0] != "@":
            return Refusal(Obstacle.CALL, what, None if callee == "asm" else "call the function by name")
        if callee in self.module.functions:
            return Refusal(Obstacle.CALL, f"{what}, which is not inlined and may have effects")
        hint = "move the call out of the loop"
        if not is_in_c_library(source_name("%" + callee[1:])):
            hint += f", or define {_called(call)} in this file or one that pglc links with it"
        return Refusal(Obstacle.CALL, f"{what}, which may have effects", hint)

    def notes(self, flow: Flow, loop: Loop, exits: Iterable[tuple[str, str]]) -> Iterator[Note]:
        """`exits` are the loop's, if it can stop early."""
        for each in flow.instructions_of(loop):
            is_call = self.is_blocking(flow.function, each, may_invoke=True)
            if is_call or (each.opcode != "call" and not self.effects.is_plain(flow.function, each)):
                yield from notes_at(self.module, each, f"it {_action(each)}")
            if is_call and (callee := self.module.functions.get(each.call.callee)):
                yield from self._effect_within(callee)
        for label in dict.fromkeys(source for source, _ in exits):
            branch = flow.function.blocks[label].instructions[-1]
            if label != loop.header and branch.opcode != "invoke":
                yield from notes_at(self.module, branch, "it can stop here")

    def _first_effect(self, callee: Function) -> list[Note]:
        """The nearest line, in a function or in those that it calls, that no other thread may run."""
        functions = self.module.functions
        names = reachable([callee.name], lambda name: sorted(functions.keys() & functions[name].callees))
        return list(islice(filter(None, (self.effect_in(functions[name]) for name in names)), 1))

    def effect_in(
        self, function: Function, defined_elsewhere: Container[str] = (), counts_stores: bool = False
    ) -> Note | None:
        """Its own first effect, not counting calls of the program's functions. Stores are to globals."""
        for each in function.instructions:
            callee = each.call.callee if each.opcode in ("call", "invoke") else ""
            if callee in self.module.functions or callee in defined_elsewhere or each.opcode == "resume":
                continue
            is_store = (
                counts_stores and each.opcode == "store" and each.address.value in self.module.variables
            )
            is_effect = is_store or not self.effects.is_plain(function, each)
            place = source_position(self.module, each) if is_effect else None
            if place and not any(each in place.file for each in _SYSTEM_HEADERS):
                action = f"writes {WRITTEN}" if is_store else _action(each)
                return Note(place, f"within that, `{place.function}()` {action}")
        return None
