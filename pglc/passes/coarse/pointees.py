"""Carries the host's points-to analysis into an iteration, which LLVM has rewritten since."""

from collections.abc import Iterable
from functools import cached_property

from pglc.frontend.outline import Outline
from pglc.frontend.points_to import OUTSIDE, Place, PointsTo, Targets, joined, moved
from pglc.ir.llvm.instruction import Instruction
from pglc.passes.coarse.body import Body
from pglc.passes.coarse.flattening import Fetched, Promotion


class Pointees:
    """None stands for a pointer that may lead anywhere at all, even to an object that has not escaped."""

    def __init__(self, points_to: PointsTo, outline: Outline, promotion: Promotion, body: Body) -> None:
        self.points_to, self.host, self.promotion, self.body = points_to, outline, promotion, body
        given = [*(each.name or "" for each in outline.phis), *(each.value for each in outline.inputs)]
        own = promotion.before.body.function.signature.args
        self._given = {each.value: name for each, name in zip(own, given, strict=True)}
        self._fetched = {each.parameter: each for each in (*promotion.fixed, *promotion.cells)}
        self._known: dict[tuple[Body, str], Targets | None] = {}

    def is_apart(self, address: str, addresses: Iterable[str]) -> bool:
        """Whether an address is in none of the objects of some others, nor of the state, and is not errno."""
        own = self._of(self.body, address)
        if own is None or OUTSIDE in own:
            return False
        others = (*self._cells, *(self._of(self.body, each) for each in addresses))
        return not any(each is None or self.points_to.may_meet(own, each) for each in others)

    def may_be_fixed(self, address: str) -> bool:
        """Whether it may be in the object of a value that is read before the loop."""
        own, others = self._of(self.body, address), map(self._address, self.promotion.fixed)
        return own is None or any(each is None or self.points_to.may_meet(own, each) for each in others)

    @cached_property
    def _cells(self) -> list[Targets | None]:
        return list(map(self._address, self.promotion.cells))

    def _address(self, fetched: Fetched) -> Targets | None:
        base = self._of(self.promotion.before.body, fetched.base)
        return base and {target: place.plus(fetched.offset) for target, place in base.items()}

    def _of(self, body: Body, value: str) -> Targets | None:
        if (body, value) not in self._known:
            self._known[body, value] = None  # which a walk along a list will find
            self._known[body, value] = self._targets(body, value)
        return self._known[body, value]

    def _targets(self, body: Body, value: str) -> Targets | None:
        source = body.definitions.get(value) or Instruction.of_constant(value)
        if value in self._given or value in self.host.module.variables:
            return self.points_to.targets(self.host.flow.function, self._given.get(value, value))
        if value in self._fetched or (source and source.opcode == "load"):
            address = self._of(body, source.address.value) if source else self._address(self._fetched[value])
            return address and self.points_to.loaded(address)
        if source and source.opcode == "getelementptr":
            base = self._of(body, source.values[0])
            return base and moved(base, body.layout, source)
        found = [self._of(body, each) for each in body.roots(value)]
        return joined(*(dict.fromkeys(each, Place(0, 1)) for each in found if each)) if all(found) else None
