"""A nest's cost as an expression in its sizes, for the compiled program to evaluate in each call."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

from pglc.costmodels.cpu.sizes import Guess
from pglc.ir.build import index, op, real, substitution
from pglc.ir.expr import Expr, Var
from pglc.ir.poly import floordiv, largest, poly
from pglc.ir.stmt import Block, For, assigned
from pglc.ir.strides import is_butterfly
from pglc.ir.types import F64

# What starting a loop costs. The runtime then times an FFT's first stages apart from its last.
_ENTRY_TRIPS = 4


@dataclass(frozen=True)
class Formula:
    """About how many times the innermost bodies run, and the cycles for each."""

    iterations: Expr
    cycles_each: float

    @property
    def cycles(self) -> Expr:
        return op("fmul", op("uitofp", self.iterations, type=F64), real(self.cycles_each))

    @property
    def whole_cycles(self) -> Expr:
        """Rounded down, with no floating-point operation, which could raise a flag or trap."""
        return op("lshr", op("mul", self.iterations, index(int(self.cycles_each * 256))), index(8))

    def reaches(self, cycles: float) -> Expr:
        return op("uge", self.iterations, index(ceil(cycles / self.cycles_each)))


def cycles_formula(
    block: Block, cycles: float, guess: Guess, is_known: Callable[[Expr], bool] = lambda _: True
) -> Formula:
    """`cycles` is the model's figure at the guessed sizes.

    A bound is used only if it can be computed before the block starts, and `is_known`.
    """
    changing = assigned(block)

    def iterations(body: Block, middles: dict[Var, Expr]) -> tuple[Expr, float]:
        total: Expr = index(0)
        guessed = 0.0
        for stmt in (each for each in body if each.has_loops):
            trips, inside = guess.trips(stmt) if isinstance(stmt, For) else 1, middles
            factor: Expr = index(ceil(trips))
            if isinstance(stmt, For):
                lower, upper = bounds = [substitution(middles)(each) for each in stmt.values]
                if all(not b.traps and changing.isdisjoint(b.variables) and is_known(b) for b in bounds):
                    factor = largest(poly(upper) - lower, 0)
                    if middles and is_butterfly(stmt):
                        factor, trips = op("add", factor, index(_ENTRY_TRIPS)), trips + _ENTRY_TRIPS
                    inside = {**middles, stmt.index: floordiv(poly(lower) + upper, 2).expr()}
            inner, inner_guessed = iterations(tuple(stmt.children), inside)
            total = op("add", total, op("mul", factor, inner))
            guessed += trips * inner_guessed
        return (total, guessed) if guessed else (index(1), 1.0)

    count, guessed = iterations(block, {})
    return Formula(count, max(cycles, 1) / guessed)
