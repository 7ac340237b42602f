"""Offers each loop to every target, and the loops inside it unless one of them takes the whole nest."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import count
from typing import TYPE_CHECKING, Any

from pglc.backends.target import Candidate, Claim, LoopKey, Plan, Target
from pglc.frontend.chains import Chain
from pglc.frontend.float_flags import flag_reader
from pglc.frontend.loops import SourceLoop
from pglc.ir.branches import steady_branch
from pglc.ir.decisions import HOST, Device, Outcome, PartOf, Verdict
from pglc.ir.llvm.module import Module, Site
from pglc.ir.region import Region
from pglc.ir.remarks import Location, Obstacle, Refusal
from pglc.passes.removable import check_not_removed
from pglc.pipeline.answers import Answers, NotForKeeping, Store
from pglc.pipeline.deadline import loop_deadline
from pglc.pipeline.observer import RAISE, Observer, planning_pass
from pglc.pipeline.options import Options

if TYPE_CHECKING:
    from pglc.passes.legality.facts import Facts


class Placement:
    """`candidates` are all the loops that were normalised, and `regions` those that have a plan."""

    def __init__(
        self,
        options: Options,
        targets: Callable[[], Sequence[Target[Any]]],
        observer: Observer,
        prefix: str,
        store: Store | None = None,
        dismissal: Callable[[Location], str | None] = lambda _: None,
    ) -> None:
        self.options, self.observer, self._make_targets = options, observer, targets
        self._answers, self._dismissal = Answers(options, store), dismissal
        self.symbols = (f"{prefix}.{number}" for number in count())
        self.candidates: dict[LoopKey, Candidate] = {}
        self.regions: list[Candidate] = []
        self.outcomes: dict[Hashable, Outcome] = {}
        self._flag_reader = cache(flag_reader)

    @cached_property
    def targets(self) -> Sequence[Target[Any]]:
        return self._make_targets()

    def place(self, loop: SourceLoop) -> None:
        self._place(loop, frozenset())
        if self.options.target == "cgra":  # and otherwise the targets need not be loaded to ask them
            for target in (each for each in self.targets if each.takes_unguarded):
                self._place_unguarded(loop, target)

    def _has_plan(self, loop: SourceLoop, target: Target[Any]) -> bool:
        own = self.candidates.get((loop.flow.function, loop.loop.header))
        return bool(own and target in own.plans) or any(
            self._has_plan(each, target) for each in loop.children
        )

    def _place_unguarded(self, loop: SourceLoop, target: Target[Any]) -> None:
        """Offers the outermost loops that were not normalised, and within which the target has nothing."""
        from pglc.passes.legality.facts import MOST_OPERATIONS, isl_budget  # which load isl
        from pglc.passes.normalise.unguarded import unguarded

        if (loop.flow.function, loop.loop.header) in self.candidates:
            return
        if not self._has_plan(loop, target):
            with suppress(Refusal), self.contained(), isl_budget(MOST_OPERATIONS) as context:
                raised, site = loop.raised()
                self.admit(loop, raised.has_floats)
                region, facts = unguarded(raised, loop.machine, context)
                check_not_removed(region, loop.module, loop.flow.function)
                candidate = Candidate(loop, next(self.symbols), region, facts, site, is_guarded=False)
                if plan := target.plan(candidate):
                    candidate.plans[target] = plan
                    self.observer.after_plan(planning_pass(target), target, plan)
                    self._record(loop, target.device, target.describe(plan))
                    self.outcome_of(loop).obstacle = None
                    self.candidates[loop.flow.function, loop.loop.header] = candidate
                    self.regions.append(candidate)
                    return
        for child in loop.children:
            self._place_unguarded(child, target)

    def _place(self, loop: SourceLoop, enclosing: frozenset[Target[Any]]) -> None:
        outcome = self.outcome_of(loop)
        try:
            with self.contained():
                raised, site = loop.raised(may_invoke=True)
            candidate = self.asked(loop, raised, site, enclosing=enclosing)
        except Refusal as refusal:
            outcome.obstacle = refusal
            for child in loop.children:
                self._place(child, enclosing)
            return
        self.candidates[loop.flow.function, loop.loop.header] = candidate
        self._record_verdicts(loop, candidate)
        versions = list(self._versions(loop, raised, candidate))
        if len(versions) == 2:
            self.candidates[loop.flow.function, loop.loop.header] = versions[0]
        elif not candidate.takes_nest:
            for child in loop.children:
                self._place(child, enclosing.union(candidate.plans))
        self.regions += [candidate] if candidate.plans else versions

    def _versions(self, loop: SourceLoop, raised: Region, whole: Candidate) -> Iterator[Candidate]:
        """Where the CPU finds a loop sequential, the cause may lie on one side of a branch."""
        host = next((each for each in whole.refusals if each.device == HOST), None)
        if (
            not host
            or whole.plans
            or whole.refusals[host].obstacle not in (Obstacle.DEPENDENCE, Obstacle.ALIASING)
        ):
            return
        is_allowed = not self.options.tune and loop.flow.function.name not in loop.module.in_recursion
        for side in (
            (True, False) if is_allowed and steady_branch(whole.region.body, whole.region.constants) else ()
        ):
            with suppress(Refusal):
                version = self.asked(
                    loop, replace(raised, side=side), whole.site, {host: host.plan}, whole.enclosing
                )
                if version.takes_nest:
                    self._record(loop, HOST, host.describe(version.plans[host]))
                    yield version

    def _record_verdicts(self, loop: SourceLoop, candidate: Candidate) -> None:
        for target in self.targets:
            plan = candidate.plans.get(target)
            verdicts: Mapping[Location, Verdict] = {}
            if plan and (
                candidate.takes_nest or (plan.claim > Claim.BESIDE and target not in candidate.enclosing)
            ):
                verdicts = target.describe(plan)
            elif plan:
                del candidate.plans[target]
                verdicts = {at: it for at, it in target.describe(plan).items() if isinstance(it, Refusal)}
            elif why := candidate.refusals.get(target):
                verdicts = {**why.inner, loop.location: why}
            self._record(loop, target.device, verdicts)

    def _record(
        self,
        loop: SourceLoop,
        device: Device,
        verdicts: Mapping[Location, Verdict],
        within: PartOf | None = None,
    ) -> None:
        """A version of an enclosing loop still covers one that the same device refuses."""
        own = self.outcome_of(loop).verdicts
        verdict = within or verdicts.get(loop.location)
        if verdict and not (isinstance(verdict, Refusal) and isinstance(own.get(device), PartOf)):
            own.pop(device, None)  # so that the devices stay in the order of the targets
            own[device] = verdict
        if verdict and not isinstance(verdict, Refusal):
            within = within or PartOf(loop.location)
        inner = {at: each for at, each in verdicts.items() if at != loop.location}
        for child in loop.children:
            self._record(child, device, inner, within)

    def outcome_of(self, loop: SourceLoop) -> Outcome:
        return self.outcomes.setdefault((loop.flow.function, loop.loop.header), Outcome(loop.location))

    @contextmanager
    def contained(self) -> Iterator[None]:
        """One phase on one loop. If it fails or runs out of time, that loop alone is refused."""
        try:
            with loop_deadline(self.options.has_deadlines):
                yield
        except Exception as error:
            if self.options.strict or isinstance(error, Refusal):
                raise
            raise Refusal(Obstacle.INTERNAL, f"pglc failed on it ({error!r})") from error

    def check_flags(self, module: Module, has_floats: bool) -> None:
        if has_floats and (reader := self._flag_reader(module)):
            reason = f"this file reads the floating-point flags with {reader}, and a region may change them"
            raise Refusal(Obstacle.DISABLED, reason)

    def admit(self, source: SourceLoop | Chain, has_floats: bool) -> None:
        """The tests that any kind of region must pass."""
        self.check_flags(source.module, has_floats)
        if isinstance(source, SourceLoop) and (dismissal := self._dismissal(source.location)):
            raise Refusal(Obstacle.UNPROFITABLE, dismissal)
        if self.options.profile and isinstance(source, SourceLoop):
            from pglc.passes.profiled import check_hot  # which loads isl

            check_hot(source.location, self.options.profile)

    def asked(
        self,
        source: SourceLoop | Chain,
        raised: Region,
        site: Site,
        planners: Mapping[Target[Any], Callable[[Candidate], Plan | None]] | None = None,
        enclosing: frozenset[Target[Any]] = frozenset(),
        more: object = None,
    ) -> Candidate:
        """The normalised region, with the answers of the `planners`, or else of every target."""
        with self.contained():
            self.observer.after(RAISE, raised)
            self.admit(source, raised.has_floats)

        def ask(raised: Region, symbol: str) -> Candidate:
            with self.contained():
                candidate = Candidate(source, symbol, *self._normalised(source, raised), site, enclosing)
            for target, planner in (planners or {each: each.plan for each in self.targets}).items():
                self._answer(candidate, target, partial(_within_budget, planner, candidate))
                if (plan := candidate.plans.get(target)) and plan.claim is Claim.SOLE:
                    break
            return candidate

        more = more, [(each in enclosing, each in (planners or ())) for each in self.targets]
        candidate = replace(
            self._answers.answered(source, raised, site, self.targets, more, ask), enclosing=enclosing
        )
        with self.contained():  # again, in case it was recalled
            _check_not_removed(candidate.region, source)
        for target, plan in list(candidate.plans.items()):
            del candidate.plans[target]
            self._answer(candidate, target, partial(target.adopted, plan, candidate))
            if not planners and target in candidate.plans:
                self.observer.after_plan(planning_pass(target), target, candidate.plans[target])
        return candidate

    def _answer(self, candidate: Candidate, target: Target[Any], planner: Callable[[], Plan | None]) -> None:
        try:
            with self.contained():
                if plan := planner():
                    candidate.plans[target] = plan
        except Refusal as refusal:
            candidate.refusals[target] = refusal

    def _normalised(self, source: SourceLoop | Chain, raised: Region) -> tuple[Region, "Facts"]:
        # These load isl, which no loop has needed until now.
        from pglc.passes.legality.facts import MOST_OPERATIONS, isl_budget
        from pglc.passes.normalise.phases import normalised, without_outer_loop
        from pglc.passes.profiled import check_inspection_pays

        profile = self.options.profile if isinstance(source, SourceLoop) else None
        with isl_budget(MOST_OPERATIONS) as context:
            region, facts = normalised(raised, source.machine, context, self.observer.after)
            region = without_outer_loop(region) if isinstance(source, Chain) else region
            _check_not_removed(region, source)
            if profile:
                check_inspection_pays(region, facts, profile)
        return region, facts


def _within_budget(planner: Callable[[Candidate], Plan | None], candidate: Candidate) -> Plan | None:
    with candidate.facts.budget():
        return planner(candidate)


def _check_not_removed(region: Region, source: SourceLoop | Chain) -> None:
    try:
        check_not_removed(region, source.module, source.flow.function)
    except Refusal as refusal:
        raise NotForKeeping(refusal.obstacle, refusal.reason) from None
