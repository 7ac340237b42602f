"""Guesses at sizes that are only known at run time. They steer choices, and never decide what is legal."""

from collections.abc import Mapping
from itertools import combinations

from pglc.ir.build import Rewriter, index, with_args
from pglc.ir.expr import Const, Expr, Index, Load, Var, const, is_op
from pglc.ir.interpreter import Interpreter
from pglc.ir.operations import UNKNOWN_TRIPS
from pglc.ir.places import accesses, placed
from pglc.ir.poly import Poly, base_and_offset, poly
from pglc.ir.region import Region
from pglc.ir.remarks import Location
from pglc.ir.stmt import Block, For, If, While, assigned, walk

_SIZE_BY_DEPTH = (1_000_000, 2000, 600, 100, 64)
_STEP = 32  # of a loop, where it is not a constant


class Guess:
    """Evaluates integer expressions, with each loop index half-way through its range.

    Other variables have their `likely` value, or else the `default`. The program has `hinted` at some.
    The `spacings` are the distances between neighbouring elements, which are guessed to be 1.
    """

    def __init__(
        self,
        default: int | None,
        likely: Mapping[Var, int],
        block: Block = (),
        profiled: Mapping[Location, float] | None = None,
    ) -> None:
        self.profiled = profiled or {}
        self.default = default
        self.likely = dict(likely)
        self.hinted: set[Var] = set()
        self.spacings: set[Var] = set()
        self.has_fast_math = False  # so that clang vectorises sums too
        self.loops: dict[Var, For] = {}
        self.rewriter = Rewriter(before=self._leaf, after=_larger_choice)
        self.learn(block)

    def learn(self, block: Block) -> None:
        for stmt in walk(block):
            if isinstance(stmt, For):
                self.loops.setdefault(stmt.index, stmt)

    def _leaf(self, node: Expr) -> Expr | None:
        if not isinstance(node, Var | Load):
            return None
        if isinstance(node, Var) and node in self.likely:
            return const(self.likely[node], node.type)
        if isinstance(node, Var) and (loop := self.loops.get(node)):
            lower, upper = self.value(loop.lower), self.value(loop.upper)
            return node if lower is None or upper is None else index((lower + upper - 1) // 2)
        if self.default is None or node.type.kind != "int" or node.type.bits == 1:
            return node
        return const(self.default, node.type)

    def value(self, expr: Expr) -> int | None:
        result = self.rewriter(expr)
        return result.value if isinstance(result, Const) else None

    def span(self, loop: For) -> int | None:
        return self.value((poly(loop.upper) - loop.lower).expr())

    def seen_trips(self, loop: For | While) -> float | None:
        """The mean, in a profile."""
        seen = self.profiled.get(loop.location) if loop.location else None
        return None if seen is None else max(1.0, seen)

    def trips(self, loop: For) -> float:
        """At least one, since a loop that does not run has no say."""
        bounds = loop.lower.variables | loop.upper.variables
        is_size = (
            each in self.likely or isinstance(each, Index) or each.type.kind == "ptr" for each in bounds
        )
        if loop.upper.loads or loop.lower.loads or not all(is_size):
            return self.seen_trips(loop) or UNKNOWN_TRIPS
        span = self.span(loop)
        return max(1.0, (self.default or 1 if span is None else span) / loop.step)


def _larger_choice(node: Expr) -> Expr:
    """Of two sizes that an unknown flag picks from. LLVM makes such a flag of a global that is set once."""
    sizes = [each for each in node.args[1:] if isinstance(each, Const) and each.type.kind == "int"]
    is_choice = is_op(node, "select") and len(sizes) == 2 and node.type.bits > 1
    return max(sizes, key=lambda each: each.value) if is_choice else node


class _Prologue(Interpreter):
    def apply(self, node: Expr, operands: list[Expr]) -> Expr:
        return _larger_choice(with_args(node, operands))

    def branch(self, stmt: If) -> None:
        """A guess must not decide that a size is never loaded."""
        self.forget(stmt)


def completed(region: Region, likely: Mapping[Var, int], through_loads: bool = False) -> dict[Var, int]:
    """A region's sizes, with those that its prologue computes from others.

    One that it loads stays as it was guessed. So do those that follow from that one, unless `through_loads`.
    """
    guessed: dict[Expr, Expr] = {name: const(size, name.type) for name, size in likely.items()}
    prologue = _Prologue(guessed)
    for stmt in region.prologue:
        prologue.run((stmt,))
        for name in stmt.assigns & guessed.keys() if through_loads else ():
            if not isinstance(prologue.known.get(name), Const):
                prologue.known[name] = guessed[name]
    values = {name: prologue.known.get(name) for name in assigned(region.prologue) if name.type.kind == "int"}
    return {**likely, **{name: each.value for name, each in values.items() if isinstance(each, Const)}}


def guess_for(region: Region) -> Guess:
    """Sizes that the program does not hint at are chosen to make the nest a sizeable piece of work."""
    loops = [(stmt, len(place.indices) + 1) for stmt, place in placed(region.body) if isinstance(stmt, For)]
    depth = max((level for _, level in loops), default=1)
    default = _SIZE_BY_DEPTH[min(depth, len(_SIZE_BY_DEPTH)) - 1]
    windows = _window_indices(region.body, [loop for loop, _ in loops], depth)
    likely: dict[Var, int] = {}
    for loop, _ in loops:
        falls = any(c < 0 for c in poly(loop.lower).terms.values())
        if loop.index in windows:
            likely |= dict.fromkeys(
                loop.lower.variables | loop.upper.variables, 5 if len(windows) > 1 else 32
            )
        elif not falls:
            likely |= dict.fromkeys((loop.lower.variables | _margins(loop)) - likely.keys(), 2)
    steps = (each.upper.args[1] for each, _ in loops if is_op(each.upper, "sdiv"))
    likely |= {name: _STEP for each in steps for name in each.variables}
    spacings = _spacings(region.body, [loop for loop, _ in loops])
    likely |= dict.fromkeys(spacings, 1)
    # A byte is a flag, which is also what LLVM makes of a global that is only ever set to one value.
    integers = (name for name in region.constants if name.type.kind == "int")
    likely = {name: 1 if name.type.bits == 8 else likely.get(name, default) for name in integers}
    likely |= {
        name: each.likely for name, each in region.provenance.items() if each.likely and each.likely > 1
    }
    for loop, _ in loops:  # an image and a patch of it may be structs of one type, and so get one guess
        span = Guess(None, likely).span(loop) if _margins(loop) else None
        if span is not None and span <= 1:
            likely |= {name: max(2, likely[name] // 32) for name in _margins(loop)}
    likely |= _profiled_sizes(region, [loop for loop, _ in loops])
    sizes = {name: value for name, value in likely.items() if name.type.bits > 1}
    guess = Guess(default, sizes, region.body, region.likely_trips)
    guess.hinted = {name for name, each in region.provenance.items() if each.likely and each.likely > 1}
    guess.spacings, guess.has_fast_math = spacings, region.approximates
    return guess


def _margins(loop: For) -> frozenset[Var]:
    """The `k` of `i < n - k`."""
    return Poly(term for term in poly(loop.upper).terms.items() if term[1] < 0).expr().variables


def _spacings(body: Block, loops: list[For]) -> set[Var]:
    """The `step` of `a[y * pitch + x * step]`, since some dimension of an array has close elements."""
    bounds = {each for loop in loops for value in loop.values for each in value.variables}
    found: set[Var] = set()
    for access in accesses(body):
        offset = base_and_offset(access.address)[1]
        slopes = list(filter(None, map(offset.slope, reversed(access.place.indices))))
        if len(slopes) > 1:
            names = min(slopes, key=lambda each: each.degree).expr().variables
            found |= names if len(names) == 1 and bounds.isdisjoint(names) else set()
    return found


def _profiled_sizes(region: Region, loops: list[For]) -> dict[Var, int]:
    """A loop whose count is linear in one size shows what that size was."""
    sizes = {}
    for loop in loops:
        span = (poly(loop.upper) - loop.lower).expr()
        if (
            loop.location
            and loop.location in region.likely_trips
            and len(span.variables) == 1
            and span.variables <= region.constants
        ):
            (name,) = span.variables
            low, high = (Guess(None, {name: each}).value(span) for each in (1024, 2048))
            if name.type.kind == "int" and low is not None and high is not None and high > low:
                sizes[name] = max(
                    1, round(1024 + (region.likely_trips[loop.location] - low) * 1024 / (high - low))
                )
    return sizes


def _window_indices(body: Block, loops: list[For], depth: int) -> set[Var]:
    """The `k` of `in[x + k]`: an index that moves a read as another does, and moves no write.

    In a deep nest, also the `k` of `in[x * stride + k]`.
    """
    bounds = {each for loop in loops for value in loop.values for each in value.variables}
    outputs = {each for stmt in body for store in stmt.stores for each in store.address.variables}
    found: set[Var] = set()
    for access in accesses(body):
        offset = base_and_offset(access.address)[1]
        slopes = [
            (each, slope)
            for each in access.place.indices
            if not access.written and (slope := offset.slope(each))
        ]
        for (first, outer), (second, inner) in combinations(slopes, 2):
            steps = [each for each in outer.atoms if depth >= 5 and bounds.isdisjoint(each.variables)]
            if outer in (inner, -inner, *(inner * each for each in steps)) and {first, second} & outputs:
                found |= {first, second} - outputs
    return found
