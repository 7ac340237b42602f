"""What holds throughout a region: the ranges of its values, and the checks that its guard will make."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from math import gcd
from typing import TypeVar

import islpy as isl

from pglc.costmodels.cpu.sizes import Guess
from pglc.ir.build import TRUE, both, either, extend, negate, op
from pglc.ir.expr import Expr, Op, const, is_op, ordered
from pglc.ir.places import Place
from pglc.ir.poly import Monomial, Poly, poly
from pglc.ir.region import Region
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.types import I64, I128
from pglc.passes.legality.formulas import MOST_DIVISIONS, Formula, Notation, as_condition, joined, names

_Found = TypeVar("_Found")

GUESSED_SIZES = (1000, 9)
MOST_OPERATIONS = 600_000  # for one step on one loop, by isl's own count, which is the same on every machine


def _is_out_of_budget(context: isl.Context) -> bool:
    """An error need not say so, since isl's parser calls any failure a syntax error."""
    try:
        isl.Val.int_from_si(context, 0)
    except isl.Error:
        return True
    return False


@contextmanager
def isl_budget(operations: int, context: isl.Context | None = None) -> Iterator[isl.Context]:
    """Given a `context`, the work goes on with what that has left."""
    context = context or isl.Context()
    context.set_max_operations(operations)
    try:
        yield context
    except isl.Error:
        if not _is_out_of_budget(context):
            raise
        raise Refusal(Obstacle.BUDGET, "its analysis passed the budget") from None


def wide(value: Expr | int) -> Expr:
    """Guards compute in 128 bits, where products of 64-bit values cannot wrap."""
    return const(value, I128) if isinstance(value, int) else extend(value, signed=True, type=I128)


@dataclass(frozen=True)
class Span:
    """If a statement is `reached` at all, a value stays from `least` to `most`, which are `wide`."""

    reached: Expr
    least: Expr
    most: Expr


def by_cofactor(value: Poly, is_constant: Callable[[Expr], bool]) -> tuple[dict[Poly, Poly], Poly]:
    """Write a value as a sum of (constant factor) * (varying part), and a constant rest.

    `8*n*i + 16*i + 8*j + 4` has the parts {n + 2: 8*i, 1: 8*j} and the rest 4.
    """
    cofactors: dict[Monomial, Poly] = {}
    for monomial, coefficient in value.terms.items():
        varying = tuple(atom for atom in monomial if not is_constant(atom))
        fixed = Poly([(tuple(filter(is_constant, monomial)), coefficient)])
        cofactors[varying] = cofactors.get(varying, Poly()) + fixed
    rest = cofactors.pop((), Poly())
    parts: dict[Poly, Poly] = {}
    for varying, cofactor in cofactors.items():
        content = reduce(gcd, cofactor.terms.values(), 0) * (
            1 if cofactor.terms[leading(cofactor)] > 0 else -1
        )
        primitive = cofactor.divided(content)
        assert primitive is not None
        parts[primitive] = parts.get(primitive, Poly()) + Poly([(varying, content)])
    return parts, rest


def leading(value: Poly) -> Monomial:
    return max(value.terms, key=lambda monomial: (len(monomial), [atom.serial for atom in monomial]))


class Facts:
    def __init__(self, context: isl.Context, region: Region) -> None:
        self.context = context
        self.notation = Notation(region.constants)
        self.object_bytes = {name: each.object_bytes for name, each in region.provenance.items()}
        self.is_constant = self.notation.is_constant
        self.required: dict[Expr, str] = {}
        self._guesses = [Guess(size, {}) for size in GUESSED_SIZES]
        self._ranges: dict[tuple[Poly, Place], tuple[Expr, Expr] | None] = {}
        self._maps: dict[str, isl.Map] = {}
        self._sets: dict[str, isl.Set] = {}
        self._reached: dict[Place, tuple[isl.Set, Expr]] = {}

    def forked(self) -> "Facts":
        """The same facts, for a version with a guard of its own."""
        fork = copy(self)
        fork.required = dict(self.required)
        return fork

    def budget(self) -> AbstractContextManager[isl.Context]:
        """A fresh one, for the next step on this region."""
        self.context.reset_operations()
        return isl_budget(MOST_OPERATIONS, self.context)

    def affordable(self, search: Callable[[], Iterable[_Found]]) -> Iterator[_Found]:
        """What an optional search finds before it passes the budget. Each finding renews the budget."""
        try:
            self.context.reset_operations()
            for found in search():
                self.context.reset_operations()
                yield found
        except isl.Error:
            if not _is_out_of_budget(self.context):
                raise
        self.context.reset_operations()

    def map(self, text: str) -> isl.Map:
        """The same text gives the same object."""
        if text not in self._maps:
            self._maps[text] = isl.Map(text, self.context).coalesce()
        return self._maps[text]

    def constraints(self, place: Place, is_stable: Callable[[Expr], bool]) -> tuple[list[Formula], bool]:
        """The conditions of a place that isl can use, and whether those are all of them."""
        formulas = [self.notation.condition(each) for each in place.conditions]
        usable = [f for f in formulas if f and all(s in place.indices or is_stable(s) for s in f.symbols)]
        totals = accumulate(each.divisions for each in usable)
        usable = [
            f for f, total in zip(usable, totals, strict=True) if not f.divisions or total <= MOST_DIVISIONS
        ]
        return usable, len(usable) == len(formulas) and not place.in_while

    def _set(self, place: Place, tuple_text: str = "", *extra: Formula) -> isl.Set:
        """A set over the region's constants, for some iteration at a place."""
        whole = self.notation.closed(
            [*self.constraints(place, self.is_constant)[0], *extra], self.is_constant
        )
        text = f"[{names(ordered(whole.symbols))}] -> {{ {tuple_text} : {whole.text} }}"
        if text not in self._sets:
            self._sets[text] = isl.Set(text, self.context)
        return self._sets[text]

    def condition_for(self, parameters: isl.Set) -> Expr:
        parameters = parameters.remove_divs().coalesce()
        build = isl.AstBuild.from_context(isl.Set.universe(parameters.get_space()))
        return as_condition(self.notation.read(build.expr_from_set(parameters)))

    def reached(self, place: Place) -> Expr:
        """False only if nothing at this place runs."""
        if place not in self._reached:
            parameters = self._set(place)
            self._reached[place] = (parameters, self.condition_for(parameters))
        return self._reached[place][1]

    def proves(self, condition: Expr, place: Place) -> bool:
        opposite = self.notation.condition(negate(condition))
        return opposite is not None and self._set(place, "", opposite).is_empty()

    def attains_range(self, value: Poly, place: Place) -> bool:
        """Whether some iteration has each end of the value's range, which is otherwise only a bound.

        That holds of a linear value, if no condition does more than compare two indices.
        """

        def slopes(linear: Poly) -> list[int | None]:
            varying = linear.part(lambda atom: not self.is_constant(atom)).terms
            return [
                by if len(atoms) == 1 and atoms[0] in place.indices else None for atoms, by in varying.items()
            ]

        def is_difference(condition: Expr) -> bool:
            if self.is_constant(condition):
                return True
            is_order = is_op(condition, "slt", "sle", "sgt", "sge")
            return is_order and slopes(poly(condition.args[0]) - condition.args[1]) in (
                [1],
                [-1],
                [1, -1],
                [-1, 1],
            )

        formulas, are_all = self.constraints(place, self.is_constant)
        is_plain = are_all and not any(each.divisions for each in formulas)
        return is_plain and None not in slopes(value) and all(map(is_difference, place.conditions))

    def _range(self, value: Poly, place: Place) -> tuple[Expr, Expr] | None:
        key = (value, place)
        if key not in self._ranges:
            # The indices go last, and as rationals. Were they quantified, the gaps between rows would become
            # divisions, and dropping those would widen the range into a neighbouring array.
            whole = self.notation.closed(
                [
                    *self.constraints(place, self.is_constant)[0],
                    joined("o = {}", self.notation.value(value.expr())),
                ],
                lambda symbol: symbol in place.indices or self.is_constant(symbol),
            )
            indices = [each for each in place.indices if each in whole.symbols]
            sizes, point = names(ordered(whole.symbols - set(indices))), ", " * bool(indices) + names(indices)
            values = isl.Set(f"[{sizes}] -> {{ [o{point}] : {whole.text} }}", self.context).remove_divs()
            values = values.remove_dims(isl.dim_type.set, 1, len(indices)).coalesce()
            if values.is_empty():
                self._ranges[key] = (wide(0), wide(0))
            elif values.dim_has_lower_bound(isl.dim_type.set, 0) and values.dim_has_upper_bound(
                isl.dim_type.set, 0
            ):
                build = isl.AstBuild.from_context(values.params().remove_divs().simple_hull())
                least, most = (
                    self.notation.read(build.expr_from_pw_aff(end.coalesce()))
                    for end in (values.dim_min(0), values.dim_max(0))
                )
                self._ranges[key] = (wide(least), wide(most))
            else:
                self._ranges[key] = None
        return self._ranges[key]

    def _tested_parts(self, value: Poly, place: Place) -> tuple[Poly, list[tuple[Poly, tuple[Poly, Poly]]]]:
        """Take out multiples of sums such as `y * stride + k` that isl cannot see, but that tests bound.

        Each comes with its factor, and with its least and greatest value.
        """
        limits: dict[Poly, dict[bool, Poly]] = {}
        for test in place.conditions:
            if (
                isinstance(test, Op)
                and test.opcode in ("slt", "sle", "sgt", "sge")
                and test.args[0].type == I64
            ):
                gap = poly(test.args[0]) - test.args[1]
                varying = gap.part(lambda atom: not self.is_constant(atom))
                if varying.degree > 1 and all(
                    each in place.indices or self.is_constant(each) for each in gap.atoms
                ):
                    margin = {"slt": -1, "sgt": 1}.get(test.opcode, 0)
                    limits.setdefault(varying, {})[test.opcode[1] == "l"] = varying - gap + margin
        found = []
        for varying, ends in limits.items():
            own = [each for each in place.indices if each in varying.atoms]
            slope = value.slope(own[-1]) if len(ends) == 2 and varying.slope(own[-1]) == poly(1) else None
            if (
                slope
                and self.is_constant(slope.expr())
                and not set(own) & (value - slope * varying).expr().variables
            ):
                value -= slope * varying
                found.append((slope, (ends[False], ends[True])))
        return value, found

    def span(self, value: Poly, place: Place) -> Span | None:
        """Bounds that the guard can compute. The value lies within them, modulo 2**64."""
        value, tested = self._tested_parts(value, place)
        parts, rest = by_cofactor(value, self.is_constant)
        least = most = wide(rest.expr())
        for slope, ends in tested:
            low, high = (op("mul", wide(end.expr()), wide(slope.expr())) for end in ends)
            least, most = op("add", op("smin", low, high), least), op("add", op("smax", low, high), most)
        for factor, part in parts.items():
            content = reduce(gcd, part.terms.values(), 0)
            reach = self._range(part.divided(content) or part, place)
            if reach is None:
                return None
            scale = wide((factor * content).expr())
            low, high = (op("mul", end, scale) for end in reach)
            if factor.constant is None:
                low, high = op("smin", low, high), op("smax", low, high)
            least, most = op("add", low, least), op("add", high, most)
        return Span(self.reached(place), least, most)

    def in_range(self, value: Poly, place: Place, least: int, most: int) -> Expr | None:
        """The check that a value always lies in a range, if there is one."""
        span = self.span(value, place)
        if span is None:
            return None
        return either(
            negate(span.reached), both(op("sge", span.least, wide(least)), op("sle", span.most, wide(most)))
        )

    def is_plausible(self, condition: Expr, every_size: bool = False) -> bool:
        """Whether a check can be expected to pass, so that relying on it is worth while."""
        return (all if every_size else any)(guess.value(condition) != 0 for guess in self._guesses)

    def require(self, condition: Expr | None, reason: str) -> bool:
        """Add a check to the guard, unless it cannot be made or looks sure to fail."""
        if condition is None or not self.is_plausible(condition):
            return False
        self.insist(condition, reason)
        return True

    def insist(self, condition: Expr, reason: str) -> None:
        if condition is not TRUE:
            self.required.setdefault(condition, reason)
