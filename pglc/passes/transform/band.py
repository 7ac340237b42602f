"""Perfectly nested loops, and their bounds in any other order."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cached_property

from pglc.ir.build import both
from pglc.ir.expr import Expr, Var
from pglc.ir.places import terms
from pglc.ir.poly import Poly, at_most, ceildiv, floordiv, largest, poly, smallest
from pglc.ir.stmt import Block, For
from pglc.ir.strides import is_butterfly


@dataclass(frozen=True)
class Polytope:
    """The values of `indices` for which each constraint is at least zero."""

    indices: tuple[Var, ...]
    constraints: tuple[Poly, ...]

    def within(self, index: Var, lower: Poly | Expr, upper: Poly | Expr) -> "Polytope":
        return Polytope(self.indices, (*self.constraints, poly(index) - lower, poly(upper) - index - 1))

    def _shadow(self, kept: Set[Var]) -> list[Poly]:
        """Fourier-Motzkin elimination of the other indices. It is exact if all coefficients are 1 or -1."""
        constraints = list(self.constraints)
        for index in self.indices:
            if index not in kept:
                below = [each for each in constraints if _coefficient(each, index) > 0]
                above = [each for each in constraints if _coefficient(each, index) < 0]
                pairs = (
                    low * -_coefficient(high, index) + high * _coefficient(low, index)
                    for low in below
                    for high in above
                )
                constraints = list(
                    dict.fromkeys([*(each for each in constraints if not _coefficient(each, index)), *pairs])
                )
        return constraints

    def bounds(self, index: Var, outer: Iterable[Var]) -> tuple[Expr, Expr]:
        """The range of one index, given the `outer` ones."""
        lower, upper = [], []
        for constraint in self._shadow({index, *outer}):
            factor = _coefficient(constraint, index)
            rest = constraint - poly(index) * factor
            if factor > 0:
                lower.append(ceildiv(-rest, factor))
            elif factor < 0:
                upper.append(floordiv(rest, -factor) + 1)
        return largest(*lower), smallest(*upper)

    def is_inhabited(self, outer: Iterable[Var]) -> Expr:
        """Whether there is any point with these values of the `outer` indices."""
        return both(*(at_most(0, each) for each in self._shadow(set(outer))))

    @property
    def is_unimodular(self) -> bool:
        return all(abs(_coefficient(each, index)) <= 1 for each in self.constraints for index in self.indices)


def _coefficient(constraint: Poly, index: Var) -> int:
    return constraint.terms.get((index,), 0)


@dataclass(frozen=True)
class Band:
    """Loops with nothing between them, whose bounds are affine in each other's indices."""

    loops: tuple[For, ...]
    domain: Polytope

    @property
    def body(self) -> Block:
        return self.loops[-1].body

    @cached_property
    def butterflies(self) -> set[Var]:
        return {each.index for each in self.loops if is_butterfly(each)}

    @classmethod
    def at(cls, outermost: For) -> "Band":
        loops = [outermost]
        constraints = _constraints(outermost)
        while len(loops[-1].body) == 1 and isinstance(inner := loops[-1].body[0], For):
            indices = {each.index for each in loops}
            parts = _constraints(inner)
            varying = [
                m
                for each in parts
                for m in each.terms
                if any(atom.variables & outermost.assigns for atom in m)
            ]
            if (
                inner.lower.traps
                or inner.upper.traps
                or not all(len(m) == 1 and m[0] in {*indices, inner.index} for m in varying)
            ):
                break
            loops.append(inner)
            constraints += parts
        return cls(tuple(loops), Polytope(tuple(each.index for each in loops), tuple(constraints)))


def _constraints(loop: For) -> list[Poly]:
    index = poly(loop.index)
    return [index - each for each in terms(loop.lower, "smax")] + [
        poly(each) - index - 1 for each in terms(loop.upper, "smin")
    ]
