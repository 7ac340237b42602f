"""Searches the schedules of a region, loop by loop from the outside in."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from pglc.backends.cpu.planning.decoupling import LONGEST_ROW, decoupled, length_of, row_of
from pglc.backends.cpu.planning.microkernel_choice import microkernel_plans
from pglc.backends.cpu.planning.plan import Context, Plan, in_series
from pglc.backends.cpu.planning.privatisation import PrivateCopy, private_copy, private_window
from pglc.backends.cpu.planning.ranking import ranked_best
from pglc.backends.cpu.planning.residues import on_one_residue
from pglc.backends.cpu.planning.tabulation import tabulated
from pglc.backends.cpu.planning.tiling import tiled_plans
from pglc.backends.cpu.planning.windows import Window
from pglc.ir.build import FALSE, TRUE, Rewriter, substitution
from pglc.ir.dataflow import carried, fresh_copy, inputs, live_after_each, live_before, renamed
from pglc.ir.decisions import Technique, decided, uses
from pglc.ir.expr import Array, Expr, Load, load, new_index, ordered, twin
from pglc.ir.operations import are_seldom_invoked
from pglc.ir.places import placed
from pglc.ir.poly import canonical, largest, less, poly
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Assign, Block, For, If, Stmt, While, invokes, rewrite, walk, when
from pglc.passes.legality.blame import dependence_refusal
from pglc.passes.legality.dependences import Dependences, array_of
from pglc.passes.legality.polyhedral import Polyhedron
from pglc.passes.legality.reductions import Fold, Scalars, last_values, scalars_of
from pglc.passes.transform.band import Band
from pglc.passes.transform.distribution import fused, split, with_sums_in_place
from pglc.passes.transform.registers import with_early_loads, with_registers
from pglc.passes.transform.simplify import without_dead_code
from pglc.passes.transform.threads import on_threads

_WORTH_A_CHANGE = 0.95  # a more elaborate plan must take at most this share of a simpler one's cycles
_MOST_TILED_LOOPS, _DEEPEST_TILED = 12, 4
_MOST_SPLIT_LOOPS, _MOST_SPLIT_ACCESSES = 7, 40
_WINDOW_SLOWDOWN = 1.2
_MERGING_CYCLES, _MERGING_SHARE = 4e5, 0.1  # the threads' histograms are cleared and merged in every run
_LEAST_WINDOW_OPERATIONS = 7  # a lighter loop is bound by its updates, which a window slows
_WORTH_SEARCHING = 0.25  # a plan within this share of the plain cycles is not improved on by tiling


def plan_block(block: Block, context: Context, may_split: bool = True) -> Plan:
    if may_split and (joined := fused(block, context.facts, context.place)) != block:
        together = plan_block(joined, context, may_split=False).using(Technique.FUSION)
        apart = _plan_each(block, context, may_split)
        return together if together.cycles < apart.cycles * 1.05 else apart
    return _plan_each(block, context, may_split)


def _plan_each(block: Block, context: Context, may_split: bool) -> Plan:
    straight = tuple(stmt for stmt in block if not stmt.has_loops)
    cycles = context.model.plain(context.levels, straight)
    plans = [Plan(cycles, cycles, tuple)]
    for stmt, live in zip(block, live_after_each(block, context.live), strict=True):
        here = replace(context, live=live)
        if isinstance(stmt, For):
            plans.append(LoopPlanner(stmt, here).best(may_split))
        else:
            plans.append(_around(stmt, here) if stmt.has_loops else Plan(0, 0, lambda stmt=stmt: (stmt,)))  # type: ignore[misc]
    return in_series(plans)


def _around(stmt: Stmt, context: Context, may_thread: bool = True) -> Plan:
    """Keep a statement, and plan what is inside it."""
    if not any(each.has_loops for each in stmt.children):
        cycles = context.model.plain(context.levels, (stmt,))
        return Plan(
            cycles, cycles, lambda: with_early_loads(with_registers((stmt,), context.facts, context.place))
        )
    inside = replace(context, may_thread=context.may_thread and may_thread)
    if not isinstance(stmt, If):
        live = context.live | live_before(stmt, context.live)
        live |= inputs(stmt.tail) | stmt.condition.variables if isinstance(stmt, While) else frozenset()
        inside = replace(inside, live=live, levels=(*context.levels, context.model.level(stmt)))
    plans = [
        plan_block(body, replace(inside, place=place))
        for body, place in zip(stmt.blocks, context.place.inside(stmt), strict=True)
    ]
    return replace(
        in_series(plans),
        build=lambda: (
            replace(stmt, **{name: plan.build() for name, plan in zip(stmt.BLOCKS, plans, strict=True)}),
        ),
    )


class LoopPlanner:
    def __init__(self, loop: For, context: Context) -> None:
        self.context = context
        context.model.guess.learn((loop,))
        self.dependences = Dependences(context.facts, loop, context.place)
        if unaffected := self.dependences.unaffected_loads():

            def mark(node: Expr) -> Expr | None:
                if not isinstance(node, Load) or node not in unaffected:
                    return None
                return load(node.type, marking(node.address), node.align, node.tag, invariant=True)

            marking = Rewriter(before=mark)
            loop = replace(loop, body=rewrite(loop.body, marking))
            self.dependences = Dependences(context.facts, loop, context.place)
        self.loop = loop
        self.scalars: Scalars = scalars_of(loop, context.live)
        self.crossings = list(self.dependences.crossings(self.dependences.accesses))
        self.crossed = frozenset().union(*(indices for _, _, indices in self.crossings))

    @property
    def carried_arrays(self) -> list[Array]:
        return list(
            dict.fromkeys(array_of(a) for a, _, indices in self.crossings if self.loop.index in indices)
        )

    @property
    def is_parallel(self) -> bool:
        return not self.carried_arrays and not self.scalars.obstacle

    @property
    def has_siblings(self) -> bool:
        """Whether loops inside this one could be fused."""
        return (
            fused(self.loop.body, self.context.facts, self.context.place.within(self.loop)) != self.loop.body
        )

    def best(self, may_split: bool = True) -> Plan:
        changed = self.best_change(may_split)
        is_settled = changed and len(Band.at(self.loop).loops) > 1 and self.is_parallel
        kept = None if is_settled else self.kept()
        return min(
            filter(None, (kept, changed)),
            key=lambda plan: plan.cycles / (1 if plan is kept else _WORTH_A_CHANGE),
        )

    def kept(self) -> Plan:
        """The loop stays as it is, around the best plans for what is inside it."""
        return _around(self.loop, self.context)

    def best_change(self, may_split: bool = True) -> Plan | None:
        plans = self.changes(may_split)
        return ranked_best(self.loop, plans, self.context) if plans else None

    def changes(self, may_split: bool = True) -> list[Plan]:
        """The plans that do something with this loop itself, the best first."""
        affordable = self.context.facts.affordable
        if invokes(self.loop.body):
            plans = [*affordable(self._threaded), *(() if self.is_parallel else affordable(self._decoupled))]
            if are_seldom_invoked(self.loop.body):
                plans += (*self._microkernels(), *affordable(self._tabulated))
            return sorted(plans, key=lambda plan: plan.cycles)
        plans = [
            *self._microkernels(),
            *affordable(self._threaded),
            *affordable(self._in_lockstep),
            *self._strided(),
            *affordable(self._peeled),
            *affordable(self._tabulated),
        ]
        plain = self.context.model.plain(self.context.levels, (self.loop,))
        loops = sum(isinstance(each, For) for each in walk(self.loop.body))
        # Each way of splitting plans all the loops inside again.
        is_large = loops > _MOST_SPLIT_LOOPS or len(self.dependences.accesses) > _MOST_SPLIT_ACCESSES
        is_settled = is_large and any(uses(each.decisions, Technique.THREADS) for each in plans)
        may_split = may_split and self.context.may_distribute and not is_settled
        for plan in affordable(self._split) if may_split else ():
            plans.append(replace(plan, cycles=plan.cycles / _WORTH_A_CHANGE))
        is_open = all(plan.cycles > plain * _WORTH_SEARCHING / 4 for plan in plans)
        depth = max(len(place.indices) for _, place in placed((self.loop,)))
        is_open = is_open and loops <= _MOST_TILED_LOOPS and depth <= _DEEPEST_TILED
        if is_open and self.carried_arrays and (self.context.may_tile or self.context.may_skew):
            for plan in affordable(self._tiled):
                plans.append(plan)
                if plan.cycles < plain * _WORTH_SEARCHING / 8:
                    break
        is_ordered = not self.is_parallel or (self.folds is None and not loops)  # an argmin has no SIMD form
        if is_ordered and all(plan.cycles > plain * _WORTH_SEARCHING for plan in plans):
            plans += affordable(self._decoupled)
        plans.sort(key=lambda plan: plan.cycles)
        tuner = self.context.tuner
        return tuner.offered(self.loop, plans, self.context) if tuner else plans

    @property
    def folds(self) -> tuple[Fold, ...] | None:
        """None unless all variables that cross iterations take their terms in any order."""
        folds = tuple(each for each in self.scalars.reductions if isinstance(each, Fold) and each.commutes)
        return None if self.scalars.obstacle or len(folds) < len(self.scalars.reductions) else folds

    def _in_lockstep(self) -> Iterator[Plan]:
        """SIMD without threads, where an iteration reads nothing that the few before it have written."""
        loop, context = self.loop, replace(self.context, may_thread=False)
        if self.folds is None or not self.carried_arrays or any(each.has_loops for each in loop.body):
            return
        is_free = self.dependences.lockstep_condition() is TRUE
        most = None if is_free else 2 * context.model.natural_lanes(loop.body)
        if (
            condition := TRUE if is_free else self.dependences.lockstep_condition(most)
        ) and condition is not FALSE:
            plans = microkernel_plans(Band.at(loop), [loop.index], self.folds, context)
            plan = next(each for each in plans if not (most and each.nest and each.nest.kernel.lanes > most))
            yield replace(
                plan, build=lambda: when(condition, plan.build(), [loop]), nest=plan.nest if is_free else None
            )

    def _strided(self) -> Iterator[Plan]:
        if not any(each.has_loops for each in self.loop.body) and (block := on_one_residue(self.loop)):
            model = self.context.model
            model.guess.learn(block)
            loop = next((each for each in walk(block) if isinstance(each, For)), self.loop)
            levels = (*self.context.levels, model.level(loop))
            cycles = model.estimate(levels, loop.body, innermost=loop.index).value
            yield Plan(cycles, cycles, lambda: block, (decided(Technique.ONE_RESIDUE),))

    def _peeled(self) -> Iterator[Plan]:
        """Values that are only wanted from the last iteration keep the others out of SIMD lanes."""
        loop, context = self.loop, self.context
        lasts = last_values(loop, context.live, context.facts.is_constant)
        if not (lasts and self.is_parallel and self.folds is None and any(s.has_loops for s in loop.body)):
            return
        final, live = canonical(poly(loop.upper) - 1), context.live - lasts
        body = without_dead_code(
            renamed(loop.body, {each: twin(each) for each in ordered(lasts)}), live | carried(loop)
        )
        rest = replace(loop, upper=final, body=body)
        last = rewrite(fresh_copy(loop.body, context.live), substitution({loop.index: final}))
        if all(each.invariant for bound in loop.values for each in bound.loads):
            for plan in LoopPlanner(rest, replace(context, live=live))._microkernels()[:1]:
                tail = when(less(loop.lower, loop.upper), last)
                yield replace(plan, build=lambda plan=plan, tail=tail: (*plan.build(), *tail), nest=None)  # type: ignore[misc]

    def _decoupled(self) -> Iterator[Plan]:
        loop, context = self.loop, self.context
        if not context.may_decouple:
            return
        if (row := row_of(loop, context)) is None:
            yield from self._in_stages(None)
        elif (
            self.crossed.isdisjoint((loop.index, row.index)) and context.model.guess.trips(row) <= LONGEST_ROW
        ):
            is_short = less(length_of(row), LONGEST_ROW + 1)
            for plan in self._in_stages(row):
                otherwise = Plan(0, 0, tuple) if is_short is TRUE else self.kept()
                yield replace(plan, build=lambda a=plan, b=otherwise: when(is_short, a.build(), b.build()))  # type: ignore[misc]

    def _in_stages(self, row: For | None) -> Iterator[Plan]:
        if found := decoupled(self.loop, set(self.carried_arrays), self.context, row):
            declarations, blocks, condition = found
            self.context.model.guess.learn((blocks,))
            plan = _around(blocks, replace(self.context, may_decouple=False, may_tile=False, may_skew=False))
            whole = replace(
                plan,
                cycles=plan.cycles * 1.15,
                build=lambda: (*declarations, *when(condition, plan.build(), [self.loop])),
            )
            yield whole.using(Technique.DECOUPLING)

    def _tabulated(self) -> Iterator[Plan]:
        if not self.carried_arrays and (found := tabulated(self.loop, self.context)):
            declarations, block = found
            self.context.model.guess.learn(block)
            plan = plan_block(block, replace(self.context, may_decouple=False), may_split=False)
            yield replace(plan, build=lambda: (*declarations, *plan.build())).using(Technique.TABULATION)

    def _microkernels(self) -> list[Plan]:
        folds = self.folds
        if folds is None:
            return []
        band = Band.at(self.loop)
        parallel = [loop.index for loop in band.loops if loop.index not in self.crossed]
        return microkernel_plans(band, parallel, folds, self.context) if parallel else []

    def _threaded(self) -> Iterator[Plan]:
        """The iterations go to threads in their order, each around the best plan for the body."""
        loop, context = self.loop, self.context
        if self.scalars.obstacle or not context.may_thread:
            return
        private = [each for each in takewhile(bool, map(self._private, self.carried_arrays)) if each]
        is_plain = not (private or self.scalars.reductions or any(each.has_loops for each in loop.body))
        if len(private) < len(self.carried_arrays) or (is_plain and not invokes(loop.body)):
            return
        flags = {name for each in self.scalars.reductions for name in each.starts}
        inner = replace(loop, body=self.scalars.body)
        if any(isinstance(each, Window) for each in private):  # which needs its updates left as they are
            plain = context.model.plain(context.levels, (inner,)) * _WINDOW_SLOWDOWN
            serial = Plan(plain, plain, lambda: (inner,))
        else:
            serial = _around(inner, replace(context, live=context.live | flags), may_thread=False)
        cycles = context.threaded_cycles(serial.cycles, context.model.guess.trips(loop))
        if cycles is None:
            return
        if any(each.after for each in private):
            cycles += min(serial.cycles * _MERGING_SHARE, context.runs * _MERGING_CYCLES)

        def build() -> Block:
            task = new_index("task")
            body = (
                next(stmt for stmt in serial.build() if isinstance(stmt, For)).body
                if any(s.has_loops for s in inner.body)
                else with_early_loads(inner.body)
            )
            for each in private:
                body = each.applied(body)
                name = each.array.base.name
                is_scratch = isinstance(each, PrivateCopy)
                reason = (
                    f"each iteration sets what it reads of {name}"
                    if is_scratch
                    else f"{name} is small enough to copy"
                )
                context.facts.insist(each.condition, reason)
                if isinstance(each, PrivateCopy) and each.bins:
                    context.limit_overhead((loop,), each.bins)
            body = (Assign(loop.index, canonical(poly(task) + loop.lower)), *body)
            count, formula = largest(poly(loop.upper) - loop.lower, 0), context.formula(loop, serial.cycles)
            work = on_threads(task, count, body, formula, self.scalars.reductions)
            return (
                *(s for each in private for s in each.before),
                *work,
                *(s for each in private for s in each.after),
            )

        reduced = [
            name.name for each in self.scalars.reductions for name in each.starts if name in loop.assigns
        ]
        decisions = (
            decided(Technique.THREADS),
            *(each.decision for each in private),
            *([decided(Technique.REDUCTION, tuple(reduced))] if reduced else []),
        )
        yield Plan(cycles, serial.cycles, build, tuple(dict.fromkeys((*decisions, *serial.decisions))))

    def _private(self, array: Array) -> PrivateCopy | Window | None:
        context, model = self.context, self.context.model
        copy = private_copy(self.dependences, array, context.place)
        if copy or model.operations(self.loop.body) < _LEAST_WINDOW_OPERATIONS:
            return copy
        cycles = context.formula(self.loop, model.plain(context.levels, (self.loop,)))
        return private_window(self.dependences, array, cycles)

    def _in_place(self) -> For:
        context = self.context
        (loop,) = with_sums_in_place((self.loop,), context.facts, context.place, context.live)
        assert isinstance(loop, For)
        return loop

    def _split(self) -> Iterator[Plan]:
        context, seen = self.context, {_outline((self.loop,))}
        for loop, deep in ((self.loop, False), (self.loop, True), (self._in_place(), True)):
            pieces = split(loop, context.facts, context.place, deep)
            if len(pieces) > 1 and _outline(pieces) not in seen:
                seen.add(_outline(pieces))
                yield plan_block(pieces, context, may_split=False).using(Technique.DISTRIBUTION)

    def _tiled(self) -> Iterator[Plan]:
        context = self.context
        exact = tuple(fold for fold in self.folds or () if not fold.rounds)
        polyhedron = Polyhedron(
            Dependences(context.facts, self._in_place(), context.place), context.live, exact
        )
        if polyhedron.is_worth_scheduling:
            yield from tiled_plans(polyhedron, context, plan_block)

    def refusal(self) -> Refusal:
        """Why the loop's iterations must run in order."""
        if refusal := dependence_refusal(self.loop, self.crossings, self.scalars):
            return refusal
        return Refusal(Obstacle.UNPROFITABLE, "no schedule is modelled to be faster than the loop as it is")


def _outline(block: Block) -> tuple[object, ...]:
    return tuple(_outline(stmt.body) if isinstance(stmt, For) else None for stmt in block)
