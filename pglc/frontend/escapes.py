"""Whether the address of an object may be stored, returned or seen by code outside the module."""

from collections import defaultdict
from functools import cache

from pglc.frontend.library import comparison_of
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.syntax import names_in
from pglc.ir.region import Object

_FOLLOWED = ("getelementptr", "phi", "select")


class Escapes:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._users_in = cache(_users_in)

    def of_value(self, function: Function, value: str, may_return: bool = False) -> bool:
        reached = [(function, value)]
        for owner, name in reached:
            for user in self._users_in(owner).get(name, ()):
                if user.opcode == "ret" and may_return and owner is function:
                    continue
                if (copies := self._copies(owner, name, user)) is None:
                    return True
                reached += [each for each in copies if each not in reached]
        return False

    def _copies(self, function: Function, name: str, user: Instruction) -> list[tuple[Function, str]] | None:
        """The values that an instruction derives from a pointer, or None if it lets the pointer go."""
        uses = {at: each.type for at, each in enumerate(user.operands) if name in names_in(each.value)}
        are_pointers = set(uses.values()) <= {"ptr"}
        if user.opcode in _FOLLOWED and user.name:
            return [(function, user.name)] if are_pointers else None
        if user.opcode in ("load", "store", "icmp"):
            return None if user.opcode == "store" and 0 in uses else []
        if user.callee in ("", "asm") or not are_pointers:
            return None
        callee, copies = self.module.functions.get(user.callee), []
        for number in (each for each in uses if not user.call.attribute(each, "byval")):
            if callee and not callee.is_replaceable and len(user.call.args) == len(callee.signature.args):
                copies.append((callee, callee.signature.args[number].value))
            elif number == 0 and (comparison := self.module.functions.get(comparison_of(user) or "")):
                copies += [(comparison, each.value) for each in comparison.signature.args]
            elif self.module.declared(user.callee).attribute(number, "captures") != "none":
                return None
        return copies


def _users_in(function: Function) -> dict[str, list[Instruction]]:
    users = defaultdict(list)
    for each in function.instructions:
        for name in each.names:
            users[name].append(each)
    return users


class Reads(Escapes):
    """Whether an object's contents may be read, by the module or by anything that gets its address."""

    def of_object(self, sites: Object) -> bool:
        """It is followed outwards through the calls that led to it, for as long as they return it."""
        for site in sites:
            if not self._of_site(site, is_returned=False):
                return False
            if self._of_site(site, is_returned=True):
                break
        return True

    def _of_site(self, site: str, is_returned: bool) -> bool:
        name, found, value = site.rpartition(":%")
        if found:
            return self.of_value(self.module.functions[name], f"%{value}", is_returned)
        return (
            not self.module.variables[site].is_internal
            or site in self.module.outer_symbols
            or any(
                self.of_value(each, site) for each in self.module.functions.values() if site in each.symbols
            )
        )

    def _copies(self, function: Function, name: str, user: Instruction) -> list[tuple[Function, str]] | None:
        is_harmless = user.callee == "@free" or user.callee.startswith(("@llvm.lifetime", "@llvm.memset"))
        if is_harmless:
            return []
        if user.opcode == "load" or (user.callee and user.callee not in self.module.functions):
            return None
        by_value = user.callee and any(user.call.attribute(at, "byval") for at in range(len(user.operands)))
        return None if by_value else super()._copies(function, name, user)
