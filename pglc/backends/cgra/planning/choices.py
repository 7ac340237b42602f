"""The ways in which one nest can run: how far it is unrolled, which loop takes the lanes, and its tiles."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from pglc.backends.cgra.planning.flattening import Flat
from pglc.backends.cgra.planning.memory import Conflicts
from pglc.backends.cgra.planning.nest import CounterChain, lane_folds
from pglc.costmodels.cgra.cycles import footprint_bytes, steps_of
from pglc.costmodels.cpu.sizes import Guess
from pglc.errors import PglcError
from pglc.ir.build import index, op
from pglc.ir.cgra import Dataflow, Mapping
from pglc.ir.cgra_architecture import Architecture
from pglc.ir.expr import Var, new_index
from pglc.ir.poly import canonical, floordiv, poly
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import For, While
from pglc.passes.legality.reductions import Fold
from pglc.passes.transform.jam import jammed

MOST_UNROLL = 16
_RANKED_TILE_SHARES = (4, 16)


@dataclass(frozen=True, kw_only=True)
class MappingChoice:
    """What is None, or what a nest cannot take, is left to the compiler.

    `unroll` jams that many iterations of the outermost loop. `lane_loop` counts from 1 for the outermost, and
    0 leaves the lanes idle. `tile_kib` is the part of the scratchpad that tiles may fill.
    """

    unroll: int | None = None
    lane_loop: int | None = None
    tile_kib: int | None = None

    def __post_init__(self) -> None:
        for name, least, most in (("unroll", 1, MOST_UNROLL), ("lane_loop", 0, 6), ("tile_kib", 1, 16384)):
            value = getattr(self, name)
            if value is not None and not (type(value) is int and least <= value <= most):
                raise PglcError(f"{name} must be a whole number from {least} to {most}, not {value!r}")


@dataclass(frozen=True)
class Strategy:
    """If it `ranks`, unrolling and tiles are chosen as well as lanes.

    That maps each unrolling, unless there is a `predictor` of the cycles of one that is not yet placed.
    """

    architecture: Architecture
    mapper: Callable[[Dataflow, Architecture], Mapping]
    choice: MappingChoice = MappingChoice()
    ranks: bool = False
    predictor: Callable[[Mapping, Guess], float] | None = None


class Option(NamedTuple):
    """`folds` are the totals that its lanes leave to be combined."""

    mapping: Mapping
    folds: tuple[Fold, ...]


@dataclass(frozen=True, eq=False)
class Form:
    """What is known of a loop from an array's width alone. If it is unrolled, `rest` runs what is left over.

    Unless it `is_regular`, the nest has iterations that do nothing.
    """

    loop: For | While
    nest: CounterChain
    conflicts: Conflicts
    flat: Flat
    live: Set[Var]
    rest: For | None = None
    is_regular: bool = True

    @cached_property
    def can_unroll(self) -> bool:
        if not self.is_regular:
            return False
        is_fixed = all(
            self.loop.assigns.isdisjoint(bound.variables) and all(each.invariant for each in bound.loads)
            for bound in self.loop.values
        )
        return is_fixed and 0 not in self.conflicts.levels and lane_folds(self.nest, 0, self.live) == ()

    @cached_property
    def _with_lanes(self) -> list[tuple[Dataflow, tuple[Fold, ...]]]:
        """From the innermost loop outwards."""
        flat, found = self.flat, []
        for level in reversed(range(len(self.nest.levels) - flat.kernel.is_open)):
            if level in self.conflicts.levels or (folds := lane_folds(self.nest, level, self.live)) is None:
                continue
            folds = tuple(each for each in folds if each.total in flat.results)
            neutrals = {flat.results[each.total]: each.starts[each.total] for each in folds}
            states = tuple(
                s._replace(neutral=neutrals.get(at, s.neutral)) for at, s in enumerate(flat.kernel.states)
            )
            found.append((replace(flat.kernel, lane_level=level, states=states), folds))
        return found

    def options(self, scalar: Mapping, strategy: Strategy) -> list[Option]:
        """Every lane and tile runs the same configuration, so these need no new mapping."""
        array, choice = scalar.architecture, strategy.choice
        kernels = [*(self._with_lanes if array.lanes > 1 else ()), (self.flat.kernel, ())]
        needs = [footprint_bytes(each, array, steps_of(each, array)) for each, _ in kernels]
        options = [
            Option(replace(scalar, kernel=replace(kernel, tile_kib=kib) if kib else kernel), folds)
            for (kernel, folds), size in zip(kernels, needs, strict=True)
            for kib in _tile_sizes(size, strategy)
        ]
        if not options:
            reason = (
                f"one iteration needs {min(needs)} bytes, and the scratchpad has {array.scratchpad.kib} KiB"
            )
            raise Refusal(Obstacle.BUDGET, reason)
        return [each for each in options if each.mapping.kernel.lane_loop == choice.lane_loop] or options


def _tile_sizes(iteration_bytes: int, strategy: Strategy) -> Iterator[int | None]:
    """In KiB, with None for the whole scratchpad."""
    whole, chosen = strategy.architecture.scratchpad.kib, strategy.choice.tile_kib
    if chosen and iteration_bytes <= chosen * 1024 < whole * 1024:
        yield chosen
    elif iteration_bytes <= whole * 1024:
        yield None
        smaller = (whole // share for share in _RANKED_TILE_SHARES if strategy.ranks and not chosen)
        yield from (kib for kib in smaller if max(1, iteration_bytes) <= kib * 1024)


def unrolled(loop: For, factor: int) -> tuple[For, For | None]:
    """Of a loop whose iterations are independent.

    for (i = 0; i < n; i++) S(i);
    ->  for (g = 0; g < n / 2; g++) { S(2 * g); S(2 * g + 1); }  for (i = n / 2 * 2; i < n; i++) S(i);
    """
    trips = poly(op("smax", (poly(loop.upper) - loop.lower).expr(), index(0)))
    groups, group = floordiv(trips, factor), new_index(loop.index.name)
    rows = [canonical(poly(loop.lower) + poly(group) * factor + row) for row in range(factor)]
    main = For(group, index(0), groups.expr(), jammed(loop.body, loop.index, rows, set()), loop.location)
    is_exact = trips == groups * factor
    return main, None if is_exact else replace(loop, lower=(groups * factor + loop.lower).expr())
