"""Separates the independent work of a loop from the part that must stay in order, through buffers.

for (i...) total += f(i);
->   for each block of i:  { for (i...) t[i] = f(i);  for (i...) total += t[i]; }

The sum keeps its order, and the first loop is free to use threads and SIMD.
"""

from collections.abc import Set
from dataclasses import replace

from pglc.backends.cpu.planning.plan import Context
from pglc.backends.cpu.planning.separation import separated, written_arrays
from pglc.ir.build import index
from pglc.ir.dataflow import carried, fresh_copy, inputs, surely_assigned
from pglc.ir.expr import (
    Array,
    Element,
    Var,
    element,
    new_index,
    ordered,
    var,
)
from pglc.ir.places import Access
from pglc.ir.poly import canonical, ceildiv, poly, smallest
from pglc.ir.stmt import Assign, Block, For, Scratch, Stmt, assigned, used
from pglc.ir.types import PTR
from pglc.passes.legality.dependences import Dependences
from pglc.passes.legality.facts import wide
from pglc.passes.transform.threads import fetched, saved

_BLOCK_CYCLES = 2e6
_BLOCK_ITERATIONS = (512, 16384)
_MOST_BUFFERS = 12


def decoupled(loop: For, ordered_arrays: Set[Array], context: Context) -> tuple[Block, For] | None:
    """The declarations of the buffers, and the loop over blocks. `ordered_arrays` cross iterations."""
    crossing = carried(loop)
    if (loop.assigns - crossing) & context.live or not all(
        each.invariant for bound in loop.values for each in bound.loads
    ):
        return None
    loop = replace(loop, body=separated(loop.body, crossing, ordered_arrays))
    stages = _stages(loop, crossing, ordered_arrays, context)
    passed = [
        ordered(inputs(stage) & assigned(sum(stages[:at], ())) - crossing) for at, stage in enumerate(stages)
    ]
    buffers = {
        name: Array(var("buffer", PTR), (index(name.type.bytes),)) for names in passed for name in names
    }
    if len(stages) < 2 or not 0 < len(buffers) <= _MOST_BUFFERS or any(each.type == PTR for each in buffers):
        return None
    cycles = context.model.plain((), (loop,)) / context.model.guess.trips(loop)
    size = min(max(1 << int(_BLOCK_CYCLES / cycles).bit_length(), _BLOCK_ITERATIONS[0]), _BLOCK_ITERATIONS[1])
    block = new_index("block")
    first = poly(block) * size + loop.lower

    def slot(name: Var) -> Element:
        return element(buffers[name], [canonical(poly(loop.index) - first)])

    loops: list[Stmt] = []
    for at, stage in enumerate(stages):
        reading = [Assign(name, fetched(name, slot(name))) for name in passed[at]]
        later = ordered(assigned(stage) & {name for names in passed[at + 1 :] for name in names})
        writing = [saved(name, slot(name)) for name in later]
        whole = replace(
            loop,
            lower=first.expr(),
            upper=smallest(first + size, loop.upper),
            body=(*reading, *stage, *writing),
        )
        loops += fresh_copy((whole,), crossing)
    declarations = (
        Scratch(each.base, wide(size * name.type.bytes), shared=context.may_thread)
        for name, each in buffers.items()
    )
    return tuple(declarations), For(
        block, index(0), ceildiv(poly(loop.upper) - loop.lower, size).expr(), tuple(loops)
    )


def _stages(loop: For, crossing: Set[Var], ordered_arrays: Set[Array], context: Context) -> list[Block]:
    """Cut wherever that is legal and separates independent statements from ordered ones."""
    dependences = Dependences(context.facts, loop, context.place)

    def accesses(block: Block) -> list[Access]:
        return dependences.accesses_in(block, dependences.inside)

    def is_ordered(block: Block) -> bool:
        return bool((used(block) | assigned(block)) & crossing) or loop.index in dependences.crossed(
            accesses(block)
        )

    pieces, start = [], 0
    for cut in range(1, len(loop.body)):
        before, after = loop.body[:cut], loop.body[cut:]
        shares_state = (used(before) | assigned(before)) & (used(after) | assigned(after)) & crossing
        is_whole = inputs(after) & assigned(before) <= surely_assigned(before)
        if (
            not shares_state
            and is_whole
            and not dependences.runs_backwards(accesses(before), accesses(after))
        ):
            pieces.append(loop.body[start:cut])
            start = cut
    stages: list[Block] = []
    for piece in [*pieces, loop.body[start:]]:
        joined = stages[-1] + piece if stages else ()
        has_loops = any(stmt.has_loops for stmt in joined)
        # Little is left of any update of an ordered array, and it hides behind the ordered ones.
        is_update = is_ordered(piece) or not ordered_arrays.isdisjoint(written_arrays(piece))
        if stages and (not is_ordered(joined) or (is_ordered(stages[-1]) and is_update and not has_loops)):
            stages[-1] = joined
        else:
            stages.append(piece)
    return stages if not all(map(is_ordered, stages)) else []
