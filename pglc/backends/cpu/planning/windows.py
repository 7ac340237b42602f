"""Gives each thread its own part of a histogram whose extent is unknown until the loop has run.

Each thread has a window around the array's base, and clears only as much of it as it turns out to need. A bin
beyond the window is updated atomically in the array itself.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pglc.ir.build import TRUE, Rewriter, both, index, op, real
from pglc.ir.decisions import Decision, Technique, decided
from pglc.ir.expr import Array, Const, Element, Expr, Load, Var, load, new_index, var
from pglc.ir.poly import Poly, byte_offset, canonical, poly
from pglc.ir.stmt import Assign, Atomic, Block, For, If, Scratch, Stmt, Store, transform, when
from pglc.ir.types import I64, PTR
from pglc.passes.legality.facts import wide
from pglc.passes.transform.threads import THREADS, WORKER, apart_from_next

_STEP_BYTES = 1024
# On each side of the base, for all threads together.
_LEAST_BYTES, _USUAL_BYTES, _MOST_BYTES = 1 << 16, 1 << 22, 120 << 20
_CACHED_BYTES = 4 << 20  # copies of a larger histogram would push one another out of the last cache
_HEADER_BYTES = 64  # the first and the last offset that are in use


@dataclass(frozen=True)
class Window:
    """`reach` is the bytes on each side of the base, and `memory` holds every thread's header and window."""

    array: Array
    opcode: str
    identity: Const
    reach: Expr
    pitch: Expr  # which is wide
    memory: Var
    condition: Expr  # for the guard

    @property
    def decision(self) -> Decision:
        return decided(Technique.PRIVATE_HISTOGRAM, self.array.base.name)

    def _start(self, thread: Expr) -> Poly:
        return poly(op("trunc", self.pitch, type=I64)) * thread

    def _header(self, thread: Expr, field: int) -> Expr:
        return op("ptradd", self.memory, canonical(self._start(thread) + 8 * field))

    def _ends(self, thread: Expr) -> list[Expr]:
        return [load(I64, self._header(thread, field), 8) for field in (0, 1)]

    def _bin(self, thread: Expr, offset: Expr) -> Expr:
        return op("ptradd", self.memory, canonical(self._start(thread) + self.reach + _HEADER_BYTES + offset))

    def _each_bin(self, first: Expr, end: Expr, body: Callable[[Var], Block]) -> For:
        offset = new_index("offset")
        return For(offset, first, end, body(offset), step=self.identity.type.bytes)

    @property
    def before(self) -> Block:
        thread = new_index("thread")
        empty = tuple(Store(self._header(thread, field), index(0), 8) for field in (0, 1))
        return (
            Scratch(self.memory, op("mul", self.pitch, wide(THREADS)), shared=True),
            For(thread, index(0), THREADS, empty, final=True),
        )

    def applied(self, body: Block) -> Block:
        low, high, centre = var("low", I64), var("high", I64), var("centre", PTR)
        return (
            *map(Assign, (low, high), self._ends(WORKER)),
            Assign(centre, self._bin(WORKER, index(0))),
            *transform(body, partial(self._redirected, low, high, centre)),
        )

    def _redirected(self, low: Var, high: Var, centre: Var, stmt: Stmt) -> Block:
        if not (
            isinstance(stmt, Store) and isinstance(stmt.address, Element) and stmt.address.array is self.array
        ):
            return (stmt,)
        offset, term, type = var("offset", I64), var("term", self.identity.type), self.identity.type
        address = stmt.address
        alone = Rewriter(
            before=lambda node: self.identity if isinstance(node, Load) and node.address is address else None
        )
        mine = op("ptradd", centre, offset)
        update = Store(mine, op(self.opcode, load(type, mine, type.bytes), term), type.bytes)
        first = op("smin", low, op("and", offset, index(-_STEP_BYTES)))
        end = op("smax", high, op("add", op("or", offset, index(_STEP_BYTES - 1)), index(1)))

        def clearing(at: Var) -> Block:
            return (Store(op("ptradd", centre, at), self.identity, type.bytes),)

        growth = (
            self._each_bin(first, low, clearing),
            self._each_bin(high, end, clearing),
            Assign(low, first),
            Assign(high, end),
            Store(self._header(WORKER, 0), low, 8),
            Store(self._header(WORKER, 1), high, 8),
        )
        fits = both(op("sge", offset, canonical(-poly(self.reach))), op("slt", offset, self.reach))
        shared = Atomic(op("ptradd", self.array.base, offset), term, type.bytes, opcode=self.opcode)
        return (
            Assign(offset, byte_offset(address).expr()),
            Assign(term, alone(stmt.value)),
            If(
                op("ult", op("sub", offset, low), op("sub", high, low)),
                (update,),
                when(fits, (*growth, update), (shared,)),
            ),
        )

    @property
    def after(self) -> Block:
        thread, type = new_index("thread"), self.identity.type
        low, high = var("low", I64), var("high", I64)

        def merging(at: Var) -> Block:
            """A bin that no iteration changed need not even exist."""
            part, whole = load(type, self._bin(thread, at), type.bytes), op("ptradd", self.array.base, at)
            return when(
                op("ne", part, self.identity), [Store(whole, op(self.opcode, load(type, whole, 1), part), 1)]
            )

        merge = (*map(Assign, (low, high), self._ends(thread)), self._each_bin(low, high, merging))
        return (For(thread, index(0), THREADS, merge, final=True),)


def window(array: Array, opcode: str, identity: Const, cycles: Expr | None, span: Expr) -> Window:
    """It is no larger than the loop's `cycles` can pay to clear and to merge, if they are known.

    The histogram is known to cover `span` bytes at least, which is wide.
    """
    total = op("fptosi", op("minnum", cycles or real(_USUAL_BYTES), real(_MOST_BYTES)), type=I64)
    total = op("smax", total, index(_LEAST_BYTES))
    share = op("udiv", total, THREADS)
    reach = op("and", op("add", share, index(_STEP_BYTES)), index(-_STEP_BYTES))
    pitch = apart_from_next(wide(canonical(poly(reach) * 2 + _HEADER_BYTES)))
    fits = both(op("sle", span, wide(total)), op("sle", span, wide(_CACHED_BYTES)))
    is_unknown = isinstance(span, Const) and span.value <= _LEAST_BYTES
    return Window(array, opcode, identity, reach, pitch, var("windows", PTR), TRUE if is_unknown else fits)
