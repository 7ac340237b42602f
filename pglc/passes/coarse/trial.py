"""Finds iterations that are sure to conflict, by working out a few addresses from made-up parameters.

Two addresses that agree for arbitrary parameters agree for all. It matters because a loop that is taken hides
those within it, and a sweep or a time step usually holds a loop that is parallel.
"""

from collections.abc import Iterable

from pglc.passes.coarse.arbitrary import arbitrary
from pglc.passes.coarse.body import Body
from pglc.passes.coarse.memory import Access, Memory

_ITERATIONS = 3


def certain_conflict(memory: Memory, accesses: Iterable[Access]) -> tuple[Access, Access] | None:
    """A write, and an access by a neighbouring iteration to the same address."""
    body = memory.body
    sure = [each for each in accesses if _is_sure(body, each.label)]
    state = {each.value: arbitrary(each.value) for each in body.state}
    seen: dict[int, list[Access]] = {}
    for _ in range(_ITERATIONS):
        value_of = body.evaluator(state, memory.evolution.unsteady)
        addresses = [(value_of(each.address), each) for each in sure]
        for address, each in addresses:
            for earlier in seen.get(address, ()):
                if earlier.writes or each.writes:
                    return (earlier, each) if earlier.writes else (each, earlier)
        for address, each in addresses:
            seen.setdefault(address, []).append(each)
        state = dict(zip(state, map(value_of, body.nexts), strict=True))
    return None


def _is_sure(body: Body, label: str) -> bool:
    """Whether every iteration runs a block, so long as each inner loop has any trips."""
    for loop in body.loops_around(label)[::-1]:
        if not body.flow.dominates(label, loop.latches[0]):
            return False
        label = body.preheader(loop)
        guards = list(body.conditions_of(label)) if loop is not body.whole else []
        label = guards[0] if len(guards) == 1 else label
    return True
