"""Ranks lanes and rows by the block model's throughput for the inner loop, as LLVM compiles it."""

import re
from dataclasses import replace
from functools import cache
from math import prod

from pglc.backends.cpu.planning.shortlist import family
from pglc.costmodels.block import cpus
from pglc.costmodels.block.model import BlockModel
from pglc.costmodels.block.objects import read_object
from pglc.costmodels.block.splitting import Span, split_blocks
from pglc.costmodels.cpu.sizes import Guess
from pglc.ir.dataflow import inputs
from pglc.ir.expr import ordered
from pglc.ir.machine import Machine
from pglc.ir.region import Region
from pglc.ir.stmt import Block, For, Stmt, transform
from pglc.tuning.space import Choice, Space
from pglc.tuning.timing import object_code

_MOST_COMPILED = 6
_OVERLAP = 0.3  # of the lesser of compute and memory, as in the nest model
_VECTOR_ARITHMETIC = re.compile(
    r"v?(p(add|sub|mul|madd|min|max|cmp|s[lr][la])\w*|(add|sub|mul|div|sqrt|min|max|cmp|fn?m)\w*p[sd]) "
)


def variants(choice: Choice) -> list[int]:
    """The plans in SIMD lanes that differ from the model's best only in their lanes and rows."""
    return [
        at
        for at, plan in enumerate(choice.plans)
        if plan.nest and plan.nest.kernel.lanes > 1 and family(plan) == family(choice.plans[0])
    ]


def best_variant(region: Region, space: Space, choice: Choice) -> int | None:
    """None if there is nothing to rank, or the model's own choice has no inner loop to look at."""
    positions = variants(choice)[:_MOST_COMPILED]
    if len(positions) < 2 or positions[0] or (first := block_cycles(region, space, choice, 0)) is None:
        return None
    others = ((block_cycles(region, space, choice, at), at) for at in positions[1:])
    return min([(first, 0), *((cycles, at) for cycles, at in others if cycles is not None)])[1]


def block_cycles(region: Region, space: Space, choice: Choice, at: int) -> float | None:
    """A plan's cycles, with the block model's for computing. None unless its inner loop is one block."""
    plan = choice.plans[at]
    assert plan.nest
    trips = _inner_trips(plan.nest.body, choice.context.model.guess)
    if not space.machine.is_x86 or trips is None or (version := space.trial_of(plan.build)) is None:
        return None
    # With no loop unrolled further, an iteration of the inner loop is one of the model's.
    version = replace(version, body=transform(version.body, _final))
    around = tuple(ordered(inputs((*version.guard, *version.body))))
    code = object_code(replace(region, parameters=around, prologue=(), results=()), version, "kernel")
    loops = _main_loops(code)
    answers = _model(space.machine).predict_batch([loop.code for loop in loops], alias=False) if loops else []
    each = min((answer.value for answer in answers if answer.value > 0), default=None)
    if each is None:
        return None
    compute = each * trips * prod(level.trips for level in plan.nest.levels)
    before, memory = plan.nest.breakdown["compute"], plan.nest.breakdown["memory"]
    return plan.cycles * _overlapped(compute, memory) / _overlapped(before, memory)


def _overlapped(compute: float, memory: float) -> float:
    return max(compute, memory) + _OVERLAP * min(compute, memory)


def _final(stmt: Stmt) -> Block:
    return (replace(stmt, final=True) if isinstance(stmt, For) else stmt,)


def _inner_trips(body: Block, guess: Guess) -> float | None:
    """How often the innermost body runs, if there is only one."""
    loops = [stmt for stmt in body if stmt.has_loops]
    if not loops:
        return 1
    if len(loops) > 1 or not isinstance(loop := loops[0], For):
        return None
    inside = _inner_trips(loop.body, guess)
    return inside and inside * guess.trips(loop)


def _main_loops(code: bytes) -> list[Span]:
    """Of the loops that are one block, those with the most arithmetic. The rest copy, or take remainders."""
    loops = [
        (sum(bool(_VECTOR_ARITHMETIC.match(str(each))) for each in span.instructions), span)
        for section in read_object("region", code).sections.values()
        for span in split_blocks(section)
        if span.loops
    ]
    most = max((count for count, _ in loops), default=0)
    return [span for count, span in loops if count and count >= 0.9 * most]


@cache
def _model(machine: Machine) -> BlockModel:
    """Code for no CPU in particular is ranked for this computer's."""
    is_named = cpus.is_known(machine.cpu) and not machine.cpu.startswith("x86-64")
    return BlockModel(machine.cpu if is_named else "native")
