"""Spreads independent tasks over threads, and combines their reductions in the order of the tasks."""

from collections.abc import Sequence
from dataclasses import replace

from pglc.ir.build import extend, index, op
from pglc.ir.dataflow import in_sequence, renamed
from pglc.ir.expr import Expr, Var, load, new_index, twin, var
from pglc.ir.poly import canonical, largest, poly, smallest
from pglc.ir.stmt import Assign, Block, For, Local, Parallel, Scratch, Store, Wavefront
from pglc.ir.types import BOOL, I8, I64, PTR
from pglc.passes.legality.facts import wide
from pglc.passes.legality.reductions import Fold, Reduction

THREADS = op("threads", type=I64)
WORKER = op("worker", type=I64)
_GAP_BYTES = 4096
MOST_PARTS = 128  # of a reduction. It is fixed, so that results cannot depend on the number of threads.


def quotient_up(value: Expr, divisor: Expr) -> Expr:
    """For a value of at least 0 and a divisor of at least 1."""
    return op("udiv", canonical(poly(value) + divisor - 1), divisor)


def apart_from_next(size_bytes: Expr) -> Expr:
    """The room for one thread's memory, given its `wide` size. Prefetchers run on to the end of a page."""
    return op("and", op("add", size_bytes, wide(_GAP_BYTES + 63)), wide(-64))


def on_threads(
    task: Var, count: Expr, body: Block, cycles: Expr, reductions: Sequence[Reduction] = ()
) -> Block:
    """Run a body for each `task` from 0 up to `count`."""
    if not reductions:
        return (Parallel(task, count, cycles, body),)
    part, size, parts, table = new_index("part"), var("size", I64), var("parts", I64), var("parts", PTR)
    starts = {name: value for reduction in reductions for name, value in reduction.starts.items()}
    own = {name: twin(name) for name in starts}
    slots = {
        name: op("ptradd", table, canonical((poly(part) * len(starts) + at) * 8))
        for at, name in enumerate(starts)
    }
    first = poly(part) * size
    work = (
        *(Assign(own[name], value) for name, value in starts.items()),
        For(task, first.expr(), smallest(first + size, count), renamed(body, own)),
        *(saved(own[name], slots[name]) for name in starts),
    )
    found = {name: fetched(name, slot) for name, slot in slots.items()}
    merges = [stmt for reduction in reductions for stmt in in_sequence(reduction.merged(found))]
    return (
        Local(table, MOST_PARTS * len(starts) * 8),
        Assign(size, quotient_up(largest(count, 1), index(MOST_PARTS))),
        Assign(parts, quotient_up(largest(count, 0), size)),
        Parallel(part, parts, cycles, work),
        For(part, index(0), parts, tuple(merges), final=True),
    )


def with_totals_by_thread(pipeline: Wavefront, folds: Sequence[Fold]) -> Block:
    """Each thread keeps its own part of reductions whose order and grouping do not matter."""
    if not folds:
        return (pipeline,)
    table, thread = var("parts", PTR), new_index("thread")
    pitch = 64 * len(folds)  # a cache line for each, so that threads share none
    own = {fold.total: twin(fold.total) for fold in folds}

    def slots(number: Expr) -> dict[Var, Expr]:
        return {
            name: op("ptradd", table, canonical(poly(number) * pitch + 64 * at))
            for at, name in enumerate(own)
        }

    def parts(number: Expr) -> dict[Var, Expr]:
        return {name: fetched(name, slot) for name, slot in slots(number).items()}

    starts = tuple(saved(fold.starts[fold.total], slots(thread)[fold.total]) for fold in folds)
    work = (
        *(Assign(own[name], part) for name, part in parts(WORKER).items()),
        *renamed(pipeline.body, own),
        *(saved(own[name], slot) for name, slot in slots(WORKER).items()),
    )
    merges = tuple(stmt for fold in folds for stmt in in_sequence(fold.merged(parts(thread))))
    return (
        Scratch(table, op("mul", wide(THREADS), wide(pitch)), shared=True),
        For(thread, index(0), THREADS, starts, final=True),
        replace(pipeline, body=work),
        For(thread, index(0), THREADS, merges, final=True),
    )


def saved(value: Expr, slot: Expr) -> Store:
    """A truth value takes a byte."""
    return Store(slot, extend(value, False, I8) if value.type == BOOL else value, value.type.bytes)


def fetched(like: Var, slot: Expr) -> Expr:
    return (
        op("trunc", load(I8, slot, 1), type=BOOL)
        if like.type == BOOL
        else load(like.type, slot, like.type.bytes)
    )
