"""Schedules for nests whose outermost loop carries a dependence: wavefronts, skewing and pivot blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from math import ceil, prod

import islpy as isl

from pglc.backends.cpu.planning.plan import TILE_CYCLES, Context, Plan
from pglc.backends.cpu.planning.scanning import scanned
from pglc.costmodels.cpu.caches import CACHES, Level
from pglc.costmodels.cpu.sizes import Guess
from pglc.ir.build import index
from pglc.ir.decisions import Technique, decided
from pglc.ir.expr import Element, Expr, Var, new_index, ordered
from pglc.ir.places import placed
from pglc.ir.poly import at_most, canonical, largest, less, poly, smallest
from pglc.ir.stmt import Assign, Block, For, Wavefront, walk, when
from pglc.passes.legality.formulas import as_condition, name
from pglc.passes.legality.hyperplanes import hyperplanes
from pglc.passes.legality.polyhedral import Polyhedron
from pglc.passes.transform.threads import THREADS, quotient_up, with_totals_by_thread

_PIVOT_BLOCK = 64
_SKEWED_ROWS = 8
_DIAGONAL_CYCLES = 16  # to find where a diagonal starts and ends
_MOST_SKEW = 6

Planner = Callable[[Block, Context], Plan]


def tiled_plans(polyhedron: Polyhedron, context: Context, planner: Planner) -> Iterator[Plan]:
    tiler = _Tiler(polyhedron, context, planner)
    planes = hyperplanes(polyhedron, most_skew=_MOST_SKEW if polyhedron.is_stencil else 0)
    band, carrying = (
        [each.function for each in planes],
        [each.function for each in planes if not each.is_parallel],
    )
    if polyhedron.is_stencil:
        if len(band) >= 2 and context.may_tile:
            yield tiler.wavefront(band[0], band[1])
        if len(carrying) == len(band) == 2 and all(len(unit.place.indices) == 2 for unit in polyhedron.units):
            yield tiler.skewed(*band)
    elif context.may_tile and 2 <= len(carrying) <= 3:  # each one more triples the pieces
        for pivot in reversed(carrying):
            yield tiler.blocked(pivot, [row for row in carrying if row is not pivot], _PIVOT_BLOCK)
    elif context.may_tile and len(carrying) == 1 and (loops := tiler.inner_loops()):
        yield tiler.blocked(carrying[0], loops, 1)


@dataclass(frozen=True)
class _Cut:
    """Tiles along one affine function. The tile at hand has the values from `start` up to `end`."""

    row: isl.UnionMap
    lower: Expr
    upper: Expr
    size: int
    start: Var
    end: Expr

    def values(self, side: int = 0) -> isl.UnionSet:
        """Those before the tile, in it, or after it."""
        first = name(self.start)
        last = name(self.end) if isinstance(self.end, Var) else f"{first} + {self.size}"
        condition = {-1: f"d < {first}", 0: f"{first} <= d < {last}", 1: f"d >= {last}"}[side]
        parameters = f"{first}, {last}" if isinstance(self.end, Var) else first
        return isl.UnionSet(f"[{parameters}] -> {{ [d] : {condition} }}", self.row.get_ctx())

    @property
    def holds(self) -> list[Expr]:
        conditions = [at_most(self.lower, self.start), less(self.start, self.upper)]
        return [*conditions, less(self.start, self.end), at_most(self.end, poly(self.start) + self.size)]


class _Tiler:
    def __init__(self, polyhedron: Polyhedron, context: Context, planner: Planner) -> None:
        self.polyhedron = polyhedron
        self.context = context
        self.planner = planner
        self.facts = context.facts
        self.guess = context.model.guess
        self.loop = polyhedron.dependences.loop
        self.inhabited = polyhedron.domain.params().remove_divs().coalesce()

    def _cut(self, row: isl.UnionMap, size: int, varies: bool = False) -> _Cut:
        values = isl.Set.from_union_set(self.polyhedron.domain.apply(row)).remove_divs().coalesce()
        build = isl.AstBuild.from_context(self.inhabited)
        lower, last = (
            self.facts.notation.read(build.expr_from_pw_aff(end.coalesce()))
            for end in (values.dim_min(0), values.dim_max(0))
        )
        start = new_index("tile")
        end = new_index("end") if varies else canonical(poly(start) + size)
        self.facts.notation.value((poly(start) + end).expr())  # so that isl's names for them can be read back
        return _Cut(row, lower, canonical(poly(last) + 1), size, start, end)

    def _tiles(self, cut: _Cut) -> float:
        return max(
            1,
            ceil(
                (self.guess.value(canonical(poly(cut.upper) - cut.lower)) or self.guess.default or 1)
                / cut.size
            ),
        )

    def _scan(self, instances: isl.UnionSet, cuts: list[_Cut], order: isl.UnionMap | None = None) -> Block:
        notation = self.facts.notation
        holds = notation.closed(
            filter(None, (notation.condition(each) for cut in cuts for each in cut.holds[2:])), lambda _: True
        )
        known = isl.Set(
            f"[{', '.join(map(name, ordered(holds.symbols)))}] -> {{ : {holds.text} }}", self.facts.context
        )
        times = (order or self.polyhedron.original_order).intersect_domain(instances)
        return scanned(self.polyhedron, times, known.intersect(self.inhabited))

    def _planned(self, body: Block, cuts: list[_Cut], context: Context) -> Plan:
        """The plan for one tile, with its cycles counted over all tiles."""

        def middle(shifted: _Cut | None) -> dict[Var, int]:
            values: dict[Var, int] = {}
            for cut in cuts:
                at = (
                    (self.guess.value(canonical(poly(cut.lower) + cut.upper)) or 0) // 2
                    - cut.size // 2
                    + cut.size * (cut is shifted)
                )
                values |= {cut.start: at} | ({cut.end: at + cut.size} if isinstance(cut.end, Var) else {})
            return values

        self.guess.likely |= middle(None)
        self.guess.learn(body)
        levels, place = list(self.context.levels), self.context.place
        for cut in cuts:
            moved = Guess(self.guess.default, self.guess.likely | middle(cut))
            moved.loops = self.guess.loops
            indices = [stmt.index for stmt in walk(body) if isinstance(stmt, For)]
            moves = {each: (moved.value(each) or 0) - (self.guess.value(each) or 0) for each in indices}
            levels.append(
                Level(
                    self._tiles(cut), {cut.start: cut.size} | {each: by for each, by in moves.items() if by}
                )
            )
            own = (cut.start, cut.end) if isinstance(cut.end, Var) else (cut.start,)
            place = place._replace(indices=(*place.indices, *own), conditions=(*place.conditions, *cut.holds))
        return self.planner(
            body,
            replace(context, place=place, levels=tuple(levels), live=self.polyhedron.totals, may_tile=False),
        )

    def _if_inhabited(self, body: Block) -> Block:
        return when(as_condition(self.facts.condition_for(self.inhabited)), body)

    def _within(self, cut: _Cut, side: int = 0, row: isl.UnionMap | None = None) -> isl.UnionSet:
        return (row or cut.row).intersect_range(cut.values(side)).domain()

    def _tile_sizes(self) -> tuple[int, int]:
        """Several sweeps pass over a few rows while those are in the second-level cache."""
        points = max(
            prod(self.guess.trips(self.guess.loops[each]) for each in place.indices[2:])
            for _, place in placed((self.loop,))
        )
        addresses = {each.address: each for each in self.loop.loads} | {
            each.address: each.value for each in self.loop.stores
        }
        sizes = {
            address.array: value.type.bytes
            for address, value in addresses.items()
            if isinstance(address, Element)
        }
        fitting = CACHES[1].bytes / (points * sum(sizes.values()))
        if points == 1:
            return 32, 512
        return max(4, min(32, int(fitting - 8) // 2)), max(
            8 if fitting > 12 else 4, min(256, int(8192 / points))
        )

    def wavefront(self, first: isl.UnionMap, second: isl.UnionMap) -> Plan:
        """Tiles of two functions, run as a pipeline. For a stencil those are time and skewed space."""
        height, width = self._tile_sizes()
        cuts = [self._cut(first, height, varies=True), self._cut(second, width, varies=True)]
        body = self._scan(self._within(cuts[0]).intersect(self._within(cuts[1])), cuts)
        tile = self._planned(body, cuts, replace(self.context, may_thread=False))
        threaded = self.context.threaded_cycles(
            tile.cycles * 1.05, min(self._tiles(cuts[0]) * height / 2, self._tiles(cuts[1]) * 2)
        )

        def build() -> Block:
            row, column, size = new_index("row"), new_index("column"), new_index("height")
            breadth = new_index("width")
            down, across = cuts
            extents = [largest(poly(cut.upper) - cut.lower, 0) for cut in cuts]
            tiles = poly(quotient_up(extents[0], index(height))) * quotient_up(extents[1], index(width))
            self.context.limit_overhead((self.loop,), canonical(tiles * TILE_CYCLES))
            # Lower tiles make enough rows to keep the threads busy, and rows in a multiple of their number.
            rounds = quotient_up(quotient_up(extents[0], index(height)), THREADS)
            share = quotient_up(extents[0], largest(poly(rounds) * THREADS, 1)) if threaded else index(height)
            # Narrower tiles let a thread start before the one ahead of it is far along.
            narrow = smallest(
                width, largest(quotient_up(extents[1], canonical(poly(THREADS) * 4)), width // 8, 1)
            )
            assert isinstance(down.end, Var)
            assert isinstance(across.end, Var)
            work = (
                Assign(down.start, canonical(poly(row) * size + down.lower)),
                Assign(down.end, canonical(poly(down.start) + size)),
                Assign(across.start, canonical(poly(column) * breadth + across.lower)),
                Assign(across.end, canonical(poly(across.start) + breadth)),
                *tile.build(),
            )
            rows, columns = quotient_up(extents[0], size), quotient_up(extents[1], breadth)
            pipeline = Wavefront(
                row, column, rows, columns, self.context.formula(self.loop, tile.cycles), work
            )
            in_order = For(
                row, index(0), rows, (For(column, index(0), columns, work, final=True),), final=True
            )
            grid = with_totals_by_thread(pipeline, self.polyhedron.folds) if threaded else (in_order,)
            return self._if_inhabited(
                (
                    Assign(size, largest(share, 1)),
                    Assign(breadth, narrow if threaded else index(width)),
                    *grid,
                )
            )

        decision = decided(Technique.WAVEFRONT if threaded else Technique.SKEWED_TILES)
        return Plan(threaded or tile.cycles, tile.cycles, build, (decision, *tile.decisions))

    def _in_steps(self, cut: _Cut, body: Block, may_thread: bool = True) -> Plan:
        may_thread &= self.context.may_thread
        context = replace(self.context, may_skew=False, may_decouple=False, may_thread=may_thread)
        step = self._planned(body, [cut], context)
        loop = For(cut.start, cut.lower, cut.upper, (), step=cut.size, final=True)
        return replace(step, build=lambda: self._if_inhabited((replace(loop, body=step.build()),)))

    def skewed(self, first: isl.UnionMap, second: isl.UnionMap) -> Plan:
        """A few rows advance together along anti-diagonals, so that their recurrences overlap."""
        cut = self._cut(first, _SKEWED_ROWS)
        diagonal = first.flat_range_product(second).apply_range(
            isl.UnionMap("{ [a, b] -> [a + b, a] }", self.facts.context)
        )
        order = diagonal.flat_range_product(self.polyhedron.original_order)
        plan = self._in_steps(cut, self._scan(self._within(cut), [cut], order), may_thread=False).using(
            Technique.ANTI_DIAGONALS
        )
        points = prod(
            self.guess.trips(self.guess.loops[each]) for each in self.polyhedron.units[0].place.indices
        )
        cycles = plan.cycles + self.context.runs * points / _SKEWED_ROWS * _DIAGONAL_CYCLES
        return replace(plan, cycles=cycles, serial_cycles=cycles)

    def inner_loops(self) -> list[isl.UnionMap]:
        """The index of the second and of the third loop, if every unit has them."""
        units = self.polyhedron.units
        return [
            self.polyhedron.union(
                f"{{ {unit.instance} -> [{name(unit.place.indices[at])}] }}" for unit in units
            )
            for at in range(1, min(3, *(len(unit.place.indices) for unit in units)))
        ]

    def blocked(self, pivot: isl.UnionMap, others: list[isl.UnionMap], size: int) -> Plan:
        """Take a block of pivots at a time, and split its work by whether other indices lie in the block.

        In a factorisation, what lies outside the block is a matrix product, and that is nearly all of it.
        """
        cut = self._cut(pivot, size)
        block = self._within(cut).intersect(self.polyhedron.domain)
        pieces = [
            reduce(
                isl.UnionSet.intersect,
                (self._within(cut, side, row) for side, row in zip(sides, others, strict=True)),
                block,
            )
            for sides in product((-1, 0, 1), repeat=len(others))
        ]
        groups = _in_order([piece for piece in pieces if not piece.is_empty()], self.polyhedron.order)
        body = tuple(stmt for group in groups for stmt in self._scan(group, [cut]))
        plan = self._in_steps(cut, body)
        return plan.using(Technique.PIVOT_BLOCKS, size) if size > 1 else plan.using(Technique.PIVOT_SPLIT)


def _in_order(pieces: list[isl.UnionSet], order: isl.UnionMap) -> list[isl.UnionSet]:
    """Sorted by their dependences. Pieces that depend on each other become one."""
    followers = [piece.apply(order) for piece in pieces]
    reaches = [
        {at for at, other in enumerate(pieces) if other is piece or not later.intersect(other).is_empty()}
        for piece, later in zip(pieces, followers, strict=True)
    ]
    for middle, reached in product(range(len(pieces)), reaches):
        if middle in reached:
            reached |= reaches[middle]
    groups: dict[frozenset[int], isl.UnionSet] = {}
    for piece, reached in sorted(zip(pieces, reaches, strict=True), key=lambda pair: -len(pair[1])):
        key = frozenset(reached)
        groups[key] = groups[key].union(piece) if key in groups else piece
    return list(groups.values())
