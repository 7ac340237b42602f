"""Whether the address of an object may be stored, returned or seen by code outside the module."""

import re
from collections import defaultdict

from pglc.frontend.library import comparison_of
from pglc.ir.llvm.module import NAME, Function, Instruction, Module, Operand

_FOLLOWED = ("getelementptr", "phi", "select")


class Escapes:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._users: dict[Function, dict[str, list[Instruction]]] = {}
        self._known: dict[tuple[str, ...], bool] = {}

    def of_object(self, sites: tuple[str, ...]) -> bool:
        """`sites` are a global, or an allocation followed by the calls that returned it, as in Provenance."""
        if sites not in self._known:
            self._known[sites] = any(self._of_site(each, each is not sites[-1]) for each in sites)
        return self._known[sites]

    def _of_site(self, site: str, is_returned: bool) -> bool:
        name, found, value = site.rpartition(":%")
        if found:
            return self.of_value(self.module.functions[name], f"%{value}", is_returned)
        mention = re.compile(rf"{re.escape(site)}(?![-\w.$])")
        return (
            not self.module.globals[site].startswith(("internal ", "private "))
            or any(map(mention.search, self.module.globals.values()))
            or any(self.of_value(each, site) for each in self.module.functions.values() if site in each.text)
        )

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
        if user.opcode in _FOLLOWED and user.name:
            return None if "ptrtoint" in user.rest else [(function, user.name)]
        if user.opcode == "store":
            return None if name in _names(user.parts[0]) else []
        if user.opcode in ("load", "icmp"):
            return []
        if user.opcode != "call" or user.call.callee == "asm":
            return None
        callee, copies = self.module.functions.get(user.call.callee), []
        for number, text in enumerate(user.call.texts):
            if name not in _names(Operand.parse(text).value) or "byval(" in text:
                continue
            if not text.startswith("ptr "):
                return None
            if callee and not callee.is_replaceable and len(user.call.args) == len(callee.signature.args):
                copies.append((callee, callee.signature.args[number].value))
            elif number == 0 and (comparison := self.module.functions.get(comparison_of(user) or "")):
                copies += [(comparison, each.value) for each in comparison.signature.args]
            elif not self._is_let_alone(user.call.callee, number):
                return None
        return copies

    def _is_let_alone(self, callee: str, number: int) -> bool:
        declared = Instruction(f"  call @f{self.module.declarations.get(callee, '()')}").call.texts
        return number < len(declared) and "captures(none)" in declared[number]

    def _users_in(self, function: Function) -> dict[str, list[Instruction]]:
        if function not in self._users:
            users = self._users[function] = defaultdict(list)
            for each in function.instructions:
                for name in _names(each.rest):
                    users[name].append(each)
        return self._users[function]


def _names(text: str) -> set[str]:
    return set(re.findall(rf"[%@]{NAME}", text))
