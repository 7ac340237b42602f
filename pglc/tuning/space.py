"""The choices that the planner made in a region, kept open so that other plans can be built."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from pglc.backends.cpu.planning.plan import Context, Plan
from pglc.ir.decisions import Decision
from pglc.ir.machine import Machine
from pglc.ir.region import Require, Schedule, Version
from pglc.ir.stmt import Block, For
from pglc.passes.legality.facts import Facts


@dataclass(frozen=True, eq=False)
class Choice:
    """The plans for one loop, the model's best first."""

    loop: For
    plans: tuple[Plan, ...]
    context: Context


Selection = Mapping[Choice, int]  # a choice that is left out has its first plan


class Space:
    """A tuner for `scheduled`. A plan's code is built on demand, so the first plan's can be another's."""

    plan: Plan
    _version: Callable[[Block], Version]

    def __init__(self, machine: Machine, facts: Facts) -> None:
        self.machine = machine
        self.facts = facts
        self.choices: list[Choice] = []  # those that the model's own schedule has, the costliest first
        self._selection: Selection = {}
        self._reached: dict[Choice, None] = {}

    def offered(self, loop: For, plans: list[Plan], context: Context) -> list[Plan]:
        if not plans:
            return plans
        choice = Choice(loop, tuple(plans), context)

        def build() -> Block:
            self._reached[choice] = None
            return choice.plans[self._selection.get(choice, 0)].build()

        return [replace(plans[0], build=build), *plans[1:]]

    def settled(self, plan: Plan, version: Callable[[Block], Version]) -> None:
        self.plan, self._version = plan, version
        self.choices = sorted(self._reached, key=lambda choice: -choice.plans[0].cycles)

    def applied(self, selection: Selection, schedule: Schedule) -> Schedule:
        """The model's schedule with this machine's version replaced. The facts may then require more."""
        self._selection, self._reached = selection, {}
        self.facts.context.reset_operations()
        version = self._version(self.plan.build())
        versions = tuple(version if each.machine == self.machine else each for each in schedule.versions)
        decisions = (
            self._decisions(selection, schedule.decisions) if version is versions[-1] else schedule.decisions
        )
        return replace(schedule, versions=versions, decisions=decisions)

    def trial(self, selection: Selection) -> Version | None:
        return self.trial_of(self.plan.build, selection)

    def trial_of(self, build: Callable[[], Block], selection: Selection | None = None) -> Version | None:
        """A version with the facts' requirements as a guard of its own. None if it passes the budget."""
        self._selection, required = selection or {}, dict(self.facts.required)
        try:
            for version in list(self.facts.affordable(lambda: [self._version(build())])):
                checks = (Require(*each) for each in self.facts.required.items())
                return replace(version, guard=(*checks, *version.guard))
            return None
        finally:
            self.facts.required = required

    def serial_cycles(self, selection: Selection) -> float:
        pairs = ((choice.plans[at], choice.plans[0]) for choice, at in selection.items())
        return self.plan.serial_cycles + sum(new.serial_cycles - old.serial_cycles for new, old in pairs)

    def _decisions(self, selection: Selection, before: tuple[Decision, ...]) -> tuple[Decision, ...]:
        """The model's decisions, brought up to date for the version that was built last."""
        plans = {choice: choice.plans[selection.get(choice, 0)] for choice in self._reached}
        stale = {each for choice in selection for each in choice.plans[0].decisions}
        stale -= {each for plan in plans.values() if plan.nest for each in plan.decisions}
        added = (each for choice in selection if choice in plans for each in plans[choice].decisions)
        return tuple(dict.fromkeys((*(each for each in before if each not in stale), *added)))
