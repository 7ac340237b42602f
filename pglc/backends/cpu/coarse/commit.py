"""Writes the function that commits a chunk of a coarse loop: it replays the events, and merges the state."""

from collections.abc import Sequence

from pglc.backends.cpu.coarse import abi
from pglc.backends.cpu.coarse.executor import keeps_errno
from pglc.backends.cpu.coarse.writer import CHUNK, FAIL, BodyWriter, Header
from pglc.ir.llvm.excerpt import substituted
from pglc.ir.llvm.instruction import Operand
from pglc.ir.llvm.writer import i64, ptr
from pglc.passes.coarse.carried import Event, Events
from pglc.passes.coarse.checks import Checks


class Committer(BodyWriter):
    def __init__(self, checks: Checks, versions: Sequence[Events]) -> None:
        super().__init__(checks.body)
        self.checks, self.variable_of = checks, versions[0].variable_of
        self.events = [event for each in versions for event in each.events]
        types = {each.value: each.type for each in self.body.state} | {
            each.name or "": each.type for each in versions[0].phis
        }
        self.homes = {each: self.variable(types[each]) for each in dict.fromkeys(self.variable_of.values())}
        self.types = types
        for each in (each for event in self.events for each in event.instructions):
            if each.name in self.body.users and each.name not in self.homes:
                self.types[each.name] = self.body.operand(each.name).type
                self.homes[each.name] = self.variable(self.types[each.name])

    def function(self, header: Header) -> str:
        carried, state = self.checks.carried, list(enumerate(self.body.state))
        self.load_fixed("%pglc.values")
        for at, each in (each for each in state if each[1].value in carried.ordered):
            self.store(each.type, self.load(each.type, "%pglc.values", 8 * at), self._home(each.value))
        cursor, end = self.variable("ptr"), self.load("ptr", CHUNK, abi.EVENTS)
        self.store("ptr", self.load("ptr", CHUNK, abi.EVENTS + abi.LOG_START), cursor)
        self.enter("pglc.loop")
        entry = self.load("ptr", cursor)
        self.branch(self.compare("eq", entry, end, "ptr"), "pglc.finish", "pglc.event")
        self.start("pglc.event")
        cases = ((tag, f"pglc.event{tag}") for tag in range(len(self.events)))
        self.switch(i64(self.load("i64", entry)), FAIL, cases)
        for tag, event in enumerate(self.events):
            self.start(f"pglc.event{tag}")
            self.store("ptr", self.at(entry, 8 * self._replay(event, entry)), cursor)
            self.go("pglc.loop")
        self.start("pglc.finish")
        for at, each in state:
            self.store(each.type, self._merged(each, at), "%pglc.values", 8 * at)
        self.ret()
        self.start(FAIL)
        self.unreachable()
        return self.text(header("void", "commit", [ptr("%pglc.values"), ptr(CHUNK)]))

    def _home(self, value: str) -> str:
        return self.homes[self.variable_of.get(value, value)]

    def _replay(self, event: Event, entry: str) -> int:
        """Returns the words that its entry takes."""
        names = {
            each: self.load(self.body.operand(each).type, entry, 8 * at)
            for at, each in enumerate(event.inputs, 1)
        }
        words = 1 + len(names)
        if keeps_errno(self.checks, event):
            code, words = self.load("i32", entry, 8 * words), words + 1
            with self.unless(self.compare("eq", code, 0, "i32")):
                self.store("i32", code, self.call("ptr", "@__errno_location"))

        def value_of(value: str) -> str:
            if (
                value not in names
                and value in self.types
                and self.variable_of.get(value, value) in self.homes
            ):
                names[value] = self.load(self.types[value], self._home(value))
            return names.get(value, value)

        for each in event.instructions:
            operands = {value: value_of(value) for value in each.values}
            if each.name:
                operands[each.name] = names[each.name] = f"%{self.fresh()}"
            self.lines.append(substituted(each.text, operands))
            if each.name in self.homes:
                self.store(self.types[each.name], names[each.name], self.homes[each.name])
        for variable, value in [(variable, value_of(value)) for variable, value in event.assignments.items()]:
            self.store(self.types[variable], value, self.homes[variable])
        return words

    def _merged(self, state: Operand, at: int) -> str:
        type, carried = state.type, self.checks.carried
        if state.value in carried.ordered:
            return self.load(type, self._home(state.value))
        own = self.load(type, CHUNK, abi.STATE + 8 * at)
        if not (how := carried.partials.get(state.value)):
            return own
        before = self.load(type, "%pglc.values", 8 * at)
        if how[1:] not in ("min", "max"):
            return self.binary(how, before, own, type)
        return self.extreme(how[0] + ("lt" if how[1:] == "min" else "gt"), own, before, type)
