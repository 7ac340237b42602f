"""Recognises a search: a recursion that keeps tallies, returns results, and may mark and restore a board.

If it writes only tallies and its results steer nothing, the calls below some depth are known before any of
them has run, and each can run by itself. Otherwise they can only be guessed.
"""

from dataclasses import dataclass, field

from pglc.frontend.callees import intrinsic_name
from pglc.ir.expr import DIVISIONS
from pglc.ir.llvm.instruction import Instruction, integer_of, targets
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.coarse.memory import Access
from pglc.passes.recursion.calls import Calls

MOST_TALLIES = 4
_EXTREMES = {"smax": "icmp sgt", "smin": "icmp slt", "umax": "icmp ugt", "umin": "icmp ult"}
_STRICT = ("sgt", "slt", "ugt", "ult", "ogt", "olt")


@dataclass(frozen=True)
class Tally:
    """A count or a best value, at an offset from a global or from a parameter that never changes.

    A new value replaces the old one if they compare as `is_better` says. Without that it is added.
    """

    base: str
    offset: int
    type: str
    is_better: str | None
    accesses: tuple[Access, ...] = field(compare=False)


class Search:
    """`changes` are the writes to anything but the `tallies`."""

    def __init__(self, calls: Calls) -> None:
        self.calls = calls
        places: dict[tuple[str, int], list[Access]] = {}
        for each in calls.outer_accesses:
            places.setdefault(calls.base_and_offset(each.address), []).append(each)
        written = {place: own for place, own in places.items() if any(each.writes for each in own)}
        self.tallies = [it for place, own in written.items() if (it := self._tally(*place, own))][
            :MOST_TALLIES
        ]
        tallied = {access for each in self.tallies for access in each.accesses}
        self.untallied = [each for each in calls.outer_accesses if each not in tallied]
        self.changes = [each for each in self.untallied if each.writes]
        if any(
            calls.is_local(root) for call in calls.calls for each in call.values for root in calls.roots(each)
        ):
            raise Refusal(Obstacle.ALIASING, "it hands its own variables to its calls")
        if calls.function.signature.prefix[-1] == "ptr":
            raise Refusal(Obstacle.DEPENDENCE, "it returns pointers")
        self.results_steer = self._results_steer()

    @property
    def needs_guesses(self) -> bool:
        return self.results_steer or bool(self.changes)

    def _results_steer(self) -> bool:
        """Whether what a call returns does more than go into what its caller returns."""
        calls = self.calls
        found = {name for each in calls.calls if (name := each.name)}
        for name in (pending := list(found)):
            for user in (each for each in calls.users.get(name, ()) if each.opcode != "ret"):
                may_trap = user.opcode in DIVISIONS and (integer_of(user.values[1]) or 0) <= 0
                is_plain = (calls.is_pure(user) and not may_trap) or user.opcode == "phi"
                if not is_plain or not user.name:
                    return True
                pending += {user.name} - found
                found.add(user.name)
        return False

    def _tally(self, base: str, offset: int, accesses: list[Access]) -> Tally | None:
        calls, loads = self.calls, [each.instruction for each in accesses if not each.writes]
        updates = [self._update(each) for each in loads if each.opcode == "load"]
        stores = {each.instruction for each in accesses if each.writes}
        kinds = {(each.type, how) for each, how in filter(None, updates)}
        is_fixed = base[0] == "@" or (base in calls.parameters and calls.keeps(base))
        is_paired = len(loads) == len(stores) and stores == {each[0] for each in filter(None, updates)}
        is_tally = is_fixed and is_paired and len(kinds) == 1
        return Tally(base, offset, *kinds.pop(), tuple(accesses)) if is_tally else None

    def _update(self, load: Instruction) -> tuple[Instruction, str | None] | None:
        """The store that follows from a load, with nothing else between, and the comparison that it makes."""
        calls, name = self.calls, load.name or ""
        step, *others = calls.users.get(name, [load])
        user, *more = calls.users.get(step.name or "", [load])
        after = load.block.instructions[load.block.instructions.index(load) + 1 :]
        if others or more or user not in after or step.values.count(name) != 1:
            return None
        if not all(map(calls.is_pure, after[: after.index(user)])) or load.type not in (
            "i32",
            "i64",
            "float",
            "double",
        ):
            return None
        if user.opcode == "br":
            return self._conditional_update(load, step, user)
        extreme = _EXTREMES.get(intrinsic_name(step.callee) or "")
        is_update = (
            user.opcode == "store" and user.address == load.address and (extreme or step.opcode == "add")
        )
        return (user, extreme) if is_update else None

    def _conditional_update(
        self, load: Instruction, test: Instruction, branch: Instruction
    ) -> tuple[Instruction, str] | None:
        """As in `if (value > best) best = value;`."""
        calls, (taken, skipped) = self.calls, targets([branch.text])
        store, jump, *rest = [*calls.block(taken), branch][:3]
        is_swapped = test.values[0] == load.name
        is_alone = rest == [branch] and calls.flow.successors(taken) == [skipped] and jump.opcode == "br"
        if not is_alone or len(calls.flow.predecessors[taken]) > 1 or test.predicate not in _STRICT:
            return None
        is_store = store.opcode == "store" and store.operands == [test.operands[is_swapped], load.address]
        phis = calls.function.blocks[skipped].phis
        if not is_store or any(each.incoming[taken] != each.incoming[load.block.label] for each in phis):
            return None
        predicate = test.predicate.translate(str.maketrans("lg", "gl")) if is_swapped else test.predicate
        return store, f"{test.opcode} {predicate}"
