"""The cost of moving a loop nest's data through the caches, from the footprint of each loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, prod

from pglc.ir.expr import Var

LINE_BYTES = 64
_RANDOM_BYTES = 1 << 20  # what an indirect access is taken to range over


@dataclass(frozen=True)
class Cache:
    """`bytes` is the part that can be counted on; `miss_cycles` is for one line of a prefetched stream."""

    bytes: int
    miss_cycles: float


CACHES = (Cache(28 << 10, 1.3), Cache(640 << 10, 2.5), Cache(16 << 20, 4.0))


@dataclass(frozen=True, eq=False)
class Level:
    """A loop, as the model sees it. Each iteration moves some indices of the source by some amount."""

    trips: float
    moves: Mapping[Var, int]


@dataclass(frozen=True)
class Stream:
    """An access, with the loops around it, outermost first. A stride of None is not predictable."""

    bytes: int
    strides: Mapping[Var, int | None]
    levels: Sequence[Level]
    weight: float = 1.0

    def footprints(self) -> list[tuple[float, float]]:
        """For each level, and last for none, the bytes touched from there inwards and the longest run."""
        if None not in self.strides.values():
            return self._unbounded()
        regular = replace(self, strides={name: each or 0 for name, each in self.strides.items()})
        return [
            (min(size, max(least, _RANDOM_BYTES)), run)
            for (size, run), (least, _) in zip(self._unbounded(), regular._unbounded(), strict=True)
        ]

    def _unbounded(self) -> list[tuple[float, float]]:
        steps: list[tuple[float, float]] = []
        result = [(float(LINE_BYTES), float(self.bytes))]
        for level in reversed(self.levels):
            strides = [self.strides.get(name, 0) for name in level.moves]
            stride = (
                4 * LINE_BYTES
                if None in strides
                else abs(sum((s or 0) * by for s, by in zip(strides, level.moves.values(), strict=True)))
            )
            if not stride:
                result.append(result[-1])
                continue
            steps = sorted([*steps, (stride, level.trips)])
            run, runs, reach = float(self.bytes), 1.0, 0.0
            for step, trips in steps:
                if runs == 1 and step <= max(run, LINE_BYTES):
                    run += (trips - 1) * step
                else:  # a window that slides over rows adds to them, where a new dimension multiplies them
                    runs *= 1 + (trips - 1) * step / max(reach, step)
                    reach = max(reach, step) + (trips - 1) * step
            total = runs * ceil(run / LINE_BYTES) * LINE_BYTES
            result.append((total, run))
        return result[::-1]


def memory_cycles(streams: Sequence[Stream]) -> float:
    """Data is reused across a loop's iterations if all that one iteration touches fits in the cache."""
    footprints = [stream.footprints() for stream in streams]
    one_iteration: dict[Level, float] = {}
    for stream, sizes in zip(streams, footprints, strict=True):
        for level, (size, _) in zip(stream.levels, sizes[1:], strict=True):
            one_iteration[level] = one_iteration.get(level, 0) + size
    cycles = 0.0
    for stream, sizes in zip(streams, footprints, strict=True):
        for cache in CACHES:
            fitting = (at for at, level in enumerate(stream.levels) if one_iteration[level] <= cache.bytes)
            at = next(fitting, len(stream.levels))
            if at == 0 and sizes[0][0] <= cache.bytes:
                continue
            lines = sizes[at][0] / LINE_BYTES * prod(level.trips for level in stream.levels[:at])
            # Prefetchers follow runs, but only those that the innermost loops walk without a break.
            run = next((run for size, run in reversed(sizes[at:]) if size > 32 * LINE_BYTES), sizes[at][1])
            cycles += (
                stream.weight
                * lines
                * cache.miss_cycles
                * (1 + 2 * LINE_BYTES / max(run, LINE_BYTES) ** 0.5 / 8)
            )
    return cycles
