"""Schedules loops and calls that follow one another: as tasks where they are independent, or fused.

A; B; C;   ->   in parallel { A; C; } and { B; }
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, groupby, product

from pglc.backends.cpu.planning.plan import LAUNCH_CYCLES, MODELLED_THREADS, Context, Plan, in_series
from pglc.backends.cpu.planning.planner import plan_block
from pglc.costmodels.cpu.formula import cycles_formula
from pglc.ir.build import index, op
from pglc.ir.dataflow import live_after_each
from pglc.ir.decisions import Technique, decided
from pglc.ir.expr import Var, new_index, ordered, var
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Assign, Block, For, Local, Parallel, Stmt, assigned, invokes, when
from pglc.ir.types import PTR
from pglc.passes.legality.dependences import Dependences
from pglc.passes.transform.distribution import fused
from pglc.passes.transform.threads import fetched, saved

_WORTH_JOINING = 0.85  # of the cycles of the statements in turn, each scheduled by itself


def _each_alone(block: Block, context: Context, may_split: bool = True) -> list[Plan]:
    lives = live_after_each(block, context.live)
    return [
        plan_block((stmt,), replace(context, live=live), may_split)
        for stmt, live in zip(block, lives, strict=True)
    ]


def _if_worth(plan: Plan, alone: list[Plan]) -> Plan:
    if plan.cycles > in_series(alone).cycles * _WORTH_JOINING:
        raise Refusal(Obstacle.UNPROFITABLE, "they are modelled to be as fast one after another")
    return plan


def fusion_plan(block: Block, context: Context, clusters: Sequence[int]) -> Plan:
    """Only statements with the same number in `clusters` are fused."""
    groups = (
        tuple(block[at] for at in group) for _, group in groupby(range(len(block)), clusters.__getitem__)
    )
    joined = tuple(stmt for group in groups for stmt in fused(group, context.facts, context.place))
    if joined == block:
        raise Refusal(Obstacle.DEPENDENCE, "no two of the loops can be fused")
    plan = in_series(_each_alone(joined, context, may_split=False)).using(Technique.FUSION)
    return _if_worth(plan, _each_alone(block, context)) if context.is_deciding else plan


def task_plan(block: Block, context: Context) -> Plan:
    """Cut the block into phases, each of which is one statement or a set of tasks."""
    tied = _conflicts(block, context)
    alone, serial = _each_alone(block, context), _each_alone(block, replace(context, may_thread=False))
    lives = live_after_each(block, context.live)
    best: list[list[Plan]] = [[]]
    for end in range(1, len(block) + 1):
        options = [[*best[-1], alone[end - 1]]]
        for start in range(end - 1):
            if len(groups := _components(range(start, end), tied)) > 1:
                tasks = [in_series([serial[at] for at in group]) for group in groups]
                owned = [assigned(block[at] for at in group) & lives[end - 1] for group in groups]
                options.append([*best[start], _at_once(block[start:end], tasks, owned, context)])
        best.append(min(options, key=lambda plans: in_series(plans).cycles))
    return _if_worth(in_series(best[-1]), alone) if context.is_deciding else in_series(best[-1])


def _conflicts(block: Block, context: Context) -> set[tuple[int, int]]:
    """The pairs of positions whose statements must keep their order."""
    dependences = Dependences(context.facts, For(new_index("once"), index(0), index(1), block), context.place)
    accesses = {stmt: dependences.accesses_in((stmt,), dependences.inside) for stmt in block}

    def clash(first: Stmt, second: Stmt) -> bool:
        return (
            bool(first.assigns & (second.reads | second.assigns) or second.assigns & first.reads)
            or any(a.number in b.follows for a, b in product(invokes([first]), invokes([second])))
            or any(
                dependences.conflict(a, b) is not None for a, b in product(accesses[first], accesses[second])
            )
        )

    return {(a, b) for a, b in combinations(range(len(block)), 2) if clash(block[a], block[b])}


def _components(positions: range, tied: set[tuple[int, int]]) -> list[list[int]]:
    groups: list[list[int]] = []
    for at in positions:
        linked = [group for group in groups if any((each, at) in tied for each in group)]
        groups = [group for group in groups if group not in linked]
        groups.append([*sorted(each for group in linked for each in group), at])
    return groups


def _at_once(block: Block, tasks: list[Plan], owned: list[frozenset[Var]], context: Context) -> Plan:
    """Each task hands back the variables that it `owned`, through a table."""
    total = in_series(tasks)
    cycles = max(total.cycles / MODELLED_THREADS, *(each.cycles for each in tasks)) + LAUNCH_CYCLES

    def build() -> Block:
        task, table = new_index("task"), var("results", PTR)
        names = [name for own in owned for name in ordered(own)]
        slots = {name: op("ptradd", table, index(8 * at)) for at, name in enumerate(names)}
        body: Block = ()
        for number, (plan, own) in enumerate(zip(tasks, owned, strict=True)):
            work = (*plan.build(), *(saved(name, slots[name]) for name in ordered(own)))
            body = when(op("eq", task, index(number)), work, body)
        formula = cycles_formula(block, total.cycles, context.model.guess).cycles
        return (
            Local(table, 8 * len(names)),
            Parallel(task, index(len(tasks)), formula, body),
            *(Assign(name, fetched(name, slot)) for name, slot in slots.items()),
        )

    return Plan(cycles, total.cycles, build, (decided(Technique.TASKS), *total.decisions))
