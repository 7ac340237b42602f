"""Sorts the values that one iteration passes to the next, by who must compute them.

A *producer*, such as a counter or a random generator, steers later iterations, so the inspector computes it
ahead of them. The others only collect results: as integer partial results, as a last value, or as *events*,
which each chunk logs and the commit replays in order.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pglc.frontend.callees import intrinsic_name
from pglc.frontend.outline import Use
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.stand_ins import DRAW
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.coarse.steady import Steady

FROM_ZERO = ("add", "xor")  # a chunk's partial result starts there. The others can count a value twice.
_COMBINERS = (*FROM_ZERO, "or", "and", "smin", "smax", "umin", "umax")
_LEAST_CHANCE = 0.25  # that a test passes, as a cut-off seldom does. The runtime finds out if it is worse.


class Carried:
    def __init__(self, steady: Steady) -> None:
        self.body = body = steady.body
        self.nexts = {each.value: value for each, value in zip(body.state, body.nexts, strict=True)}
        self._reached = {name: body.reached_from([name]) for name in self.nexts}
        self.outputs = [each for each in body.instructions if body.use(each) is Use.OUTPUT]
        producers = {
            name
            for name, following in self.nexts.items()
            if self._steers(name)
            or name == following
            or (steady.follows_from(name, following) and not self._combiner(name))
        }
        while feeding := {
            name
            for name in self.nexts.keys() - producers
            if any(self.nexts[each] in self._reached[name] for each in producers)
        }:
            producers |= feeding
        self.producers = [each for each in self.nexts if each in producers]
        rest = [each for each in self.nexts if each not in producers]
        self.partials = {each: how for each in rest if (how := self._combiner(each))}
        ordered = [each for each in rest if each not in self.partials and each in body.users]
        self.delayed = {value for each in ordered for value in self._reached[each]}
        self.ordered = [each for each in rest if each in ordered or self.nexts[each] in self.delayed]
        self.delayed.update(self.ordered)

    def _users(self, name: str) -> Iterable[Instruction]:
        return {user for each in self._reached[name] for user in self.body.users.get(each, ())} - {
            self.body.marker
        }

    def _steers(self, name: str) -> bool:
        return not all(
            each.opcode == "phi" or (self.body.is_pure(each) and each.callee != DRAW) or each in self.outputs
            for each in self._users(name)
        )

    def _combiner(self, name: str) -> str | None:
        """The integer operation that collects a value, if the order of its terms cannot matter."""
        reached, found = self._reached[name], set()
        others = (following for other, following in self.nexts.items() if other != name)
        if self.nexts[name] not in reached or not reached.isdisjoint(others):
            return None
        for each in self._users(name):
            own = [value in reached for value in each.values]
            if each.opcode in ("phi", "select"):
                if own != [each.opcode == "phi", *[True] * (len(own) - 1)]:
                    return None
            elif sum(own) != 1 or (each.opcode == "sub" and not own[0]) or "disjoint" in each.flags:
                return None
            else:
                found.add("add" if each.opcode == "sub" else intrinsic_name(each.callee) or each.opcode)
        return next(iter(found)) if len(found) == 1 and found <= set(_COMBINERS) else None

    @cached_property
    def partial_values(self) -> set[str]:
        return {value for each in self.partials for value in self._reached[each]}


@dataclass(frozen=True)
class Event:
    """What the commit does for one run of a block: its delayed `instructions`, and then some assignments.

    `inputs` are the values of the chunk's that these need.
    """

    label: str
    instructions: tuple[Instruction, ...]
    assignments: dict[str, str]
    inputs: tuple[str, ...]


class Events:
    """Each web of phis among the delayed values is one variable of the commit, named by `variable_of`."""

    def __init__(self, carried: Carried, updates: Iterable[Instruction]) -> None:
        self.body = body = carried.body
        self.carried, self.updates = carried, set(updates)
        values = [each for each in body.instructions if each.name in carried.delayed]
        self.phis = [each for each in values if each.opcode == "phi"]
        self.delayed = {*values, *carried.outputs, *self.updates}
        self.variable_of = {
            name: name for name in (*carried.ordered, *(each.name or "" for each in self.phis))
        }
        self._edges = [
            *(
                (label, each.name or "", value.value)
                for each in self.phis
                for label, value in each.incoming.items()
            ),
            *((body.end, name, carried.nexts[name]) for name in carried.ordered),
        ]
        for _, target, value in self._edges:
            if value in self.variable_of:
                old, new = sorted(
                    (self.variable_of[target], self.variable_of[value]), key=carried.nexts.__contains__
                )
                self.variable_of = {
                    name: new if own == old else own for name, own in self.variable_of.items()
                }
        self._check_webs()
        self.events = [event for label in body.labels if (event := self._event(label))]

    def _check_webs(self) -> None:
        """One variable serves a web only if each use is of the value that it was given last."""
        body, variable_of = self.body, self.variable_of
        held: dict[str, dict[str, str | None]] = {}
        for label in body.labels * 2:
            arriving = [held[each] for each in body.flow.predecessors[label] if each in held]
            now: dict[str, str | None] = {
                variable_of[each]: each for each in self.carried.ordered if not arriving
            }
            for variable in {variable for each in arriving for variable in each}:
                first, *others = {each.get(variable) for each in arriving}
                now[variable] = None if others else first
            held[label] = now | {
                variable_of[each.name or ""]: each.name for each in self.phis if each.block.label == label
            }
        uses = [(label, value) for label, _, value in self._edges]
        uses += [
            (each.block.label, value)
            for each in self.delayed
            if each.opcode != "phi"
            for value in each.values
        ]
        places = [(each.block.label, variable_of[each.name or ""]) for each in self.phis]
        places += [("", variable_of[each]) for each in self.carried.ordered]
        is_stale = any(
            value in variable_of and held[label].get(variable_of[value]) != value for label, value in uses
        )
        if is_stale or len(set(places)) < len(places):
            raise Refusal(
                Obstacle.DEPENDENCE, "it uses an earlier value of a variable that each iteration updates"
            )

    def _event(self, label: str) -> Event | None:
        body = self.body
        instructions = tuple(
            each for each in body.block(label) if each in self.delayed and each.opcode != "phi"
        )
        assignments = {
            self.variable_of[target]: value
            for source, target, value in self._edges
            if source == label and value not in self.variable_of
        }
        if assignments and len(body.flow.successors(label)) > 1:
            raise Refusal(
                Obstacle.DEPENDENCE, "it uses an earlier value of a variable that each iteration updates"
            )
        own = {*(each.name for each in self.delayed), *self.variable_of, *(each.value for each in body.fixed)}
        needed = (*(value for each in instructions for value in each.values), *assignments.values())
        inputs = tuple(dict.fromkeys(each for each in needed if each[0] == "%" and each not in own))
        addresses = list(dict.fromkeys(step for each in inputs for step in self._steps_to(each)))
        own.update(each.name for each in addresses)
        needed = (*inputs, *(value for each in addresses for value in each.values))
        fewer = tuple(dict.fromkeys(each for each in needed if each[0] == "%" and each not in own))
        if len(fewer) < len(inputs):
            instructions, inputs = (*addresses, *instructions), fewer
        return Event(label, instructions, assignments, inputs) if instructions or assignments else None

    def _steps_to(self, value: str) -> list[Instruction]:
        """Of an address. The commit can take them again, so that one logged index serves several arrays."""
        source = self.body.definitions.get(value)
        is_step = source and source.opcode == "getelementptr" and value not in self.carried.delayed
        return [*self._steps_to(source.values[0]), source] if source and is_step else []

    @property
    def cost(self) -> float:
        """Of replaying them, for one iteration. Output takes as long in the loop itself."""
        return sum(map(self._cost, self.events))

    def _cost(self, event: Event) -> float:
        body, label = self.body, event.label
        own = (each for each in event.instructions if each not in self.carried.outputs)
        cycles = body.cost(own) + body.frequencies[label] * (2 + len(event.inputs))
        is_sure = body.flow.dominates(label, body.loops_around(label)[-1].latches[0])
        return cycles if is_sure else cycles * _LEAST_CHANCE
