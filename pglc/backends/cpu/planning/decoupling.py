"""Separates the independent work of a loop from the part that must stay in order, through buffers.

for (i...) total += f(i);
->   for each block of i:  { for (i...) t[i] = f(i);  for (i...) total += t[i]; }

The sum keeps its order, and the first loop is free to use threads and SIMD. A block may also be of
several short rows, as when a stencil sums its residuals.
"""

from collections.abc import Set
from dataclasses import replace

from pglc.backends.cpu.planning.plan import Context
from pglc.backends.cpu.planning.separation import separated, written_arrays
from pglc.ir.build import index
from pglc.ir.dataflow import carried, fresh_copy, inputs, surely_assigned
from pglc.ir.expr import (
    Array,
    Expr,
    Var,
    element,
    new_index,
    ordered,
    var,
)
from pglc.ir.places import Access
from pglc.ir.poly import canonical, ceildiv, largest, poly, smallest
from pglc.ir.stmt import Assign, Block, For, Scratch, Stmt, assigned, used
from pglc.ir.types import PTR
from pglc.passes.legality.dependences import Dependences
from pglc.passes.legality.facts import wide
from pglc.passes.transform.threads import fetched, saved

_BLOCK_CYCLES = 2e6
_BLOCK_ITERATIONS = (4096, 16384)  # enough for threads, even if inner loops are shorter than guessed
_MOST_BUFFERS = 36  # three terms for each corner of a brick, and some
_BLOCK_ROWS, LONGEST_ROW = 64, 2048


def row_of(loop: For, context: Context) -> For | None:
    """The loop that is all of another's body, if it is always as long."""
    row = loop.body[0] if len(loop.body) == 1 else None
    return row if isinstance(row, For) and all(map(context.facts.is_constant, row.values)) else None


def length_of(row: For) -> Expr:
    return largest(poly(row.upper) - row.lower, 0)


def decoupled(
    loop: For, ordered_arrays: Set[Array], context: Context, row: For | None = None
) -> tuple[Block, For, Expr] | None:
    """The declarations of the buffers, the loop over blocks, and when that may stand for the loop.

    The `ordered_arrays` cross iterations.
    A `row` must be no longer than LONGEST_ROW, and no dependence through memory may cross either loop.
    """
    crossing = carried(loop)
    if (loop.assigns - crossing) & context.live or not all(
        each.invariant for bound in loop.values for each in bound.loads
    ):
        return None
    separate, condition = separated((row or loop).body, crossing, ordered_arrays)
    inner = replace(row or loop, body=separate)
    stages = _stages(
        inner,
        crossing,
        ordered_arrays,
        replace(context, place=context.place.within(loop)) if row else context,
    )
    passed = [
        ordered(inputs(stage) & assigned(sum(stages[:at], ())) - crossing) for at, stage in enumerate(stages)
    ]
    buffers = {name: _buffer(name.type.bytes, row) for names in passed for name in names}
    if len(stages) < 2 or not 0 < len(buffers) <= _MOST_BUFFERS or any(each.type == PTR for each in buffers):
        return None
    size = _BLOCK_ROWS if row else _block_iterations(inner, context)
    block = new_index("block")
    first = poly(block) * size + loop.lower
    subscripts = [
        canonical(poly(loop.index) - first),
        *([canonical(poly(row.index) - row.lower)] if row else []),
    ]

    loops: list[Stmt] = []
    for at, stage in enumerate(stages):
        reading = [Assign(name, fetched(name, element(buffers[name], subscripts))) for name in passed[at]]
        later = ordered(assigned(stage) & {name for names in passed[at + 1 :] for name in names})
        body: Block = (*reading, *stage, *(saved(name, element(buffers[name], subscripts)) for name in later))
        body = (replace(row, body=body),) if row else body
        whole = replace(loop, lower=first.expr(), upper=smallest(first + size, loop.upper), body=body)
        loops += fresh_copy((whole,), crossing)
    entries = size * (LONGEST_ROW if row else 1)
    declarations = (
        Scratch(each.base, wide(entries * name.type.bytes), shared=context.may_thread)
        for name, each in buffers.items()
    )
    blocks = For(block, index(0), ceildiv(poly(loop.upper) - loop.lower, size).expr(), tuple(loops))
    return tuple(declarations), blocks, condition


def _buffer(bytes: int, row: For | None) -> Array:
    rows = (canonical(poly(length_of(row)) * bytes),) if row else ()
    return Array(var("buffer", PTR), (*rows, index(bytes)))


def _block_iterations(loop: For, context: Context) -> int:
    cycles = context.model.plain((), (loop,)) / context.model.guess.trips(loop)
    return min(max(1 << int(_BLOCK_CYCLES / cycles).bit_length(), _BLOCK_ITERATIONS[0]), _BLOCK_ITERATIONS[1])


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
