"""Finds what goes the same way in every iteration, whatever is in memory.

Such a branch can be tested before the loop, and such accesses need checking in one iteration only.
"""

from collections.abc import Iterable
from functools import cache

from pglc.passes.coarse.body import Body
from pglc.passes.coarse.memory import Access


class Steady:
    def __init__(self, body: Body) -> None:
        self.body = body
        self.is_parameter_function = cache(self._is_parameter_function)
        self._values = {each.value for each in body.state} | {
            name for name, each in body.definitions.items() if each.opcode != "phi" and not body.is_pure(each)
        }
        self._blocks: set[str] = set()
        while True:
            self._values = body.reached_from(self._values)
            more = {each for each in body.labels if each not in self._blocks and self._is_unsteady(each)}
            if not more:
                return
            self._blocks |= more
            self._values.update(
                each.name or ""
                for each in body.instructions
                if each.opcode == "phi" and not more.isdisjoint(each.incoming)
            )

    def _is_unsteady(self, label: str) -> bool:
        return any(
            each in self._blocks or self.body.block(each)[-1].values[0] in self._values
            for each in self.body.controllers[label]
        )

    def runs_alike(self, label: str) -> bool:
        """Whether every iteration runs a block equally often."""
        return label not in self._blocks

    def holds_for(self, access: Access) -> bool:
        """Whether every iteration makes it equally often, and at the same addresses."""
        return self.runs_alike(access.label) and self._values.isdisjoint((access.address, access.bytes))

    def follows_from(self, state: str, following: str) -> bool:
        """Whether the next value of some state needs nothing unsteady but the state itself."""
        found = {state}
        for name in (pending := [following]):
            if name not in found and name in self._values:
                found.add(name)
                source = self.body.definitions.get(name)
                is_phi = source and source.opcode == "phi" and self._blocks.isdisjoint(source.incoming)
                if not source or not (is_phi or self.body.is_pure(source)):
                    return False
                pending += source.values
        return True

    def steering(self, accesses: Iterable[Access]) -> set[str]:
        """All the values that decide when and where some accesses are made."""
        body = self.body
        found = set(pending := [name for each in accesses for name in (each.address, each.bytes, each.label)])
        for name in pending:
            needed: list[str] = []
            if source := body.definitions.get(name):
                needed = [*source.values, *(source.incoming if source.opcode == "phi" else ())]
            for label in body.controllers.get(name, ()):
                needed += label, body.block(label)[-1].values[0]
            pending += set(needed) - found
            found.update(needed)
        return found

    def _is_parameter_function(self, value: str) -> bool:
        """Whether it can be computed before the loop."""
        source = self.body.definitions.get(value)
        if value in self._values or not source:
            return value not in self._values
        return self.body.is_pure(source) and all(map(self.is_parameter_function, source.values))
