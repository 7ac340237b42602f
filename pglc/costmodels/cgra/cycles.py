"""The cycles of one launch, in closed form. Its time does not grow with the sizes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import gcd, prod
from typing import NamedTuple

from pglc.ir import cgra
from pglc.ir.cgra import RECORD_BYTES, Buffer, Dataflow, Gate, Port
from pglc.ir.cgra_architecture import Architecture
from pglc.ir.expr import Expr

PARTS = ("setup", "steady", "drain", "transfers", "stalls")
_Tile = tuple[int, ...]  # iterations at each level


@dataclass(frozen=True)
class LaunchCost:
    """`cycles` are by PARTS. `transfers` counts only the DMA that the array waits for.

    `banked_bytes` are those that DMA reads or writes in the scratchpad.
    """

    cycles: Mapping[str, float]
    iterations: int
    dma_bytes: float
    external_bytes: float
    banked_bytes: float


class _Step(NamedTuple):
    """From one kind of row to another, as a `level` steps. None stands for the launch's end and start."""

    start: _Tile
    level: int | None
    end: _Tile
    times: int


def _ceil(a: int, b: int) -> int:
    return -(-a // b)


class _Transfer(NamedTuple):
    """`cycles` include the one in which DMA takes the command."""

    cycles: int
    bytes: int
    banked_bytes: int = 0


def _burst(array: Architecture, size: int) -> _Transfer:
    """One element by itself, and without a command."""
    whole = _ceil(size, array.dma.burst_bytes) * array.dma.burst_bytes
    return _Transfer(_ceil(whole, array.dma.bytes_per_cycle), whole)


def _transfer(array: Architecture, box: list[int], size: int, stride: int, beat_bytes: int) -> _Transfer:
    """A dense row is one run of bursts. Each beat takes its own part of that, and the last takes the rest."""
    rows, count = prod(box[:-1]), box[-1]
    if stride > max(array.dma.burst_bytes, array.beat_bytes):
        alone = _burst(array, size)
        return _Transfer(1 + rows * count * alone.cycles, rows * count * alone.bytes)
    elements = 1 << (1 + (beat_bytes - size) // max(stride, size)).bit_length() - 1
    whole, beats = _burst(array, (count - 1) * stride + size).bytes, _ceil(count, elements)
    first, beat = (elements - 1) * stride + size, elements * stride
    parts = [(first, 1), (beat, beats - 2), (whole - first - (beats - 2) * beat, 1)]
    cycles = sum(
        times * max(1, _ceil(part, array.dma.bytes_per_cycle))
        for part, times in (parts if beats > 1 else [(whole, 1)])
    )
    return _Transfer(1 + rows * cycles, rows * whole)


def _box(buffer: Buffer, tile: _Tile) -> list[int]:
    return [
        1 + each.halo + sum(abs(slope) * (count - 1) for slope, count in zip(each.slopes, tile, strict=True))
        for each in buffer.dimensions
    ]


def _pitches(buffer: Buffer, tile: _Tile, word: int) -> list[int]:
    """The buffer's size in bytes, and then the pitch of each dimension."""
    sizes = [buffer.element_bytes]
    for count in reversed(_box(buffer, tile)):
        sizes.append(word * (_ceil(sizes[-1] * count, word) | 1))
    return sizes[::-1]


def footprint_bytes(kernel: Dataflow, array: Architecture, tile: _Tile) -> int:
    return 2 * sum(_pitches(each, tile, array.word_bytes)[0] for each in kernel.buffers)


def steps_of(kernel: Dataflow, architecture: Architecture) -> _Tile:
    return tuple(architecture.lanes if at == kernel.lane_level else 1 for at in range(len(kernel.trips)))


@cache
def _conflict_cycles(step_bytes: int, starts: range, lanes: int, banks: int, word_bytes: int) -> float:
    """The mean over the first lane's alignments."""
    words = ({(start + lane * step_bytes) // word_bytes for lane in range(lanes)} for start in starts)
    return sum(max(Counter(word % banks for word in each).values()) - 1 for each in words) / len(starts)


def launch_cost(mapping: cgra.Mapping, values: Mapping[Expr, int]) -> LaunchCost:
    """`values` has the kernel's trip counts, which are positive, and its buffers' strides.

    The count of an open loop is up to the iteration that halts it.
    """
    return _Launch(mapping, values).cost()


class _Launch:
    """The tiles form rows: all of a row's are alike but for its last. `level` is the one that rows cut."""

    def __init__(self, mapping: cgra.Mapping, values: Mapping[Expr, int]) -> None:
        self.mapping, self.kernel, self.array, self.values = (
            mapping,
            mapping.kernel,
            mapping.architecture,
            values,
        )
        *outer, innermost = (values[each] for each in self.kernel.trips)
        self.trips = (*outer, innermost + mapping.overrun)
        self.steps = steps_of(self.kernel, self.array)
        self.level, self.tile = self._largest_tile()
        self.patterns = [(node, self._pattern(node.port)) for node in self.kernel.nodes if node.port]
        self.follows = [
            {at for d in b.dimensions for at, slope in enumerate(d.slopes) if slope}
            for b in self.kernel.buffers
        ]
        self._transfers: dict[_Tile, list[_Transfer]] = {}
        self.dma_bytes = self.banked_bytes = 0.0

    def _largest_tile(self) -> tuple[int, _Tile]:
        capacity = self.mapping.tile_bytes
        single = tuple(map(min, self.steps, self.trips))
        level = next(
            (
                at
                for at in range(len(single))
                if footprint_bytes(self.kernel, self.array, single[: at + 1] + self.trips[at + 1 :])
                <= capacity
            ),
            len(single) - 1,
        )

        def tile(steps: int) -> _Tile:
            return (
                *single[:level],
                min(steps * self.steps[level], self.trips[level]),
                *self.trips[level + 1 :],
            )

        fits, over = 1, _ceil(self.trips[level], self.steps[level])
        low, high = (footprint_bytes(self.kernel, self.array, tile(each)) for each in (fits, over))
        if high <= capacity:
            return level, tile(over)
        while over - fits > 1:  # the footprint is nearly linear, so interpolation beats bisection
            guess = min(max(fits + (capacity - low) * (over - fits) // (high - low), fits + 1), over - 1)
            if (size := footprint_bytes(self.kernel, self.array, tile(guess))) <= capacity:
                fits, low = guess, size
            else:
                over, high = guess, size
        steps = _ceil(self.trips[level], self.steps[level])
        return level, tile(_ceil(steps, _ceil(steps, fits)))

    def _pattern(self, port: Port) -> tuple[int, range]:
        """The bytes from lane to lane, and the places within a word at which the first lane can start."""
        if port.buffer is None or self.kernel.lane_level is None:
            return 0, range(1)
        buffer = self.kernel.buffers[port.buffer]
        word = self.array.word_bytes
        pitches = _pitches(buffer, self.tile, word)[1:]
        slopes = [
            sum(each.slopes[at] * pitch for each, pitch in zip(buffer.dimensions, pitches, strict=True))
            for at in range(len(self.tile))
        ]
        moves = (
            slope * step
            for slope, step, count in zip(slopes, self.steps, self.tile, strict=True)
            if count > step
        )
        # Where a subscript falls, a short tile starts elsewhere than a full one.
        period = port.bytes if min(buffer.dimensions[-1].slopes) < 0 else gcd(word, *moves)
        return slopes[self.kernel.lane_level], range(port.offsets[-1] * port.bytes % period, word, period)

    def _transfers_for(self, tile: _Tile) -> list[_Transfer]:
        if tile not in self._transfers:
            self._transfers[tile] = [
                _transfer(
                    self.array,
                    _box(each, tile),
                    each.element_bytes,
                    abs(self.values[each.dimensions[-1].stride_bytes]),
                    self.array.beat_bytes,
                )._replace(banked_bytes=prod(_box(each, tile)) * each.element_bytes)
                for each in self.kernel.buffers
            ]
        return self._transfers[tile]

    def _moved(self, tile: _Tile, level: int | None, written: bool, ordered: bool) -> list[_Transfer]:
        """For the buffers that change when a level steps, or for all. Writing back also cleans."""
        changing = {at for at in range(level or 0, self.level + 1) if self.trips[at] > self.tile[at]}
        return [
            transfer._replace(banked_bytes=2 * transfer.banked_bytes) if written else transfer
            for buffer, follows, transfer in zip(
                self.kernel.buffers, self.follows, self._transfers_for(tile), strict=True
            )
            if (buffer.written if written else buffer.read)
            and (level is None or (buffer.ordered == ordered and not follows.isdisjoint(changing)))
        ]

    def _batch(self, transfers: list[_Transfer], times: float) -> int:
        """With the wait for it, which takes a cycle."""
        self.dma_bytes += times * sum(each.bytes for each in transfers)
        self.banked_bytes += times * sum(each.banked_bytes for each in transfers)
        return sum(each.cycles for each in transfers) + self.array.answer_cycles + 1 if transfers else 0

    def _busy(self, tile: _Tile, is_first: bool, is_last: bool) -> tuple[int, int, float, float]:
        """A tile's steady, drain and stall cycles, and its external bytes.

        A gated access outside the cut level runs only in the first or last tile of some rows.
        """
        counts = list(map(_ceil, tile, self.steps))
        lane_level, array, ii = self.kernel.lane_level, self.array, self.mapping.ii
        stalls = outside = 0.0
        for node, pattern in self.patterns:
            port = node.port
            assert port
            times: float = prod(counts)
            if port.gate and port.depth > self.level:
                times = prod(counts[: port.depth])
            elif port.gate:
                rows = prod(
                    map(_ceil, self.trips[port.depth : self.level], self.steps[port.depth : self.level])
                )
                times = (is_first if port.gate is Gate.FIRST else is_last) / rows
            widths = [(1, 1.0)]
            if lane_level is not None and port.depth > lane_level:
                whole, rest = divmod(tile[lane_level], self.array.lanes)
                widths = [
                    (self.array.lanes, whole / counts[lane_level]),
                    (rest or 1, bool(rest) / counts[lane_level]),
                ]
            for lanes, share in widths:
                if port.buffer is None:
                    wait, burst = array.answer_cycles * (node.opcode == "load"), _burst(array, port.bytes)
                    stalls += times * share * (1 + lanes * burst.cycles + wait)
                    outside += times * share * lanes * burst.bytes
                else:
                    extra = _conflict_cycles(*pattern, lanes, array.scratchpad.banks, array.word_bytes)
                    stalls += times * share * extra
        runs = prod(counts[: self.kernel.drained_levels])
        return prod(counts) * ii, runs * (self.mapping.stages - 1) * ii, stalls, outside

    def _steps_between_rows(self) -> list[_Step]:
        """Rows differ only where the lanes are outside them, and the last vector is short."""
        counts = list(map(_ceil, self.trips[: self.level], self.steps[: self.level]))
        steps = [prod(counts[:at]) * (count - 1) for at, count in enumerate(counts)]
        full, lanes = self.tile, self.kernel.lane_level
        if lanes is None or lanes >= self.level or not self.trips[lanes] % full[lanes]:
            short, found = full, [_Step(full, at, full, count) for at, count in enumerate(steps)]
        else:
            short = (*full[:lanes], self.trips[lanes] % full[lanes], *full[lanes + 1 :])
            found = [_Step(short, at, full, steps[at]) for at in range(lanes)]
            rounds = prod(counts[:lanes])
            found += [_Step(full, lanes, short, rounds), _Step(full, lanes, full, steps[lanes] - rounds)]
            for at in range(lanes + 1, self.level):
                last = steps[at] // counts[lanes]
                found += [_Step(short, at, short, last), _Step(full, at, full, steps[at] - last)]
        return [each for each in found if each.times] + [_Step(short, None, full, 1)]

    def cost(self) -> LaunchCost:
        kernel, level, between = self.kernel, self.level, self._steps_between_rows()
        tiles = _ceil(self.trips[level], self.tile[level])

        def tile_of(row: _Tile, position: int) -> _Tile:
            rest = self.trips[level] - (tiles - 1) * row[level]
            return (*row[:level], rest, *row[level + 1 :]) if position % tiles == tiles - 1 else row

        lead = self.mapping.ii * bool(kernel.states)  # in which the states reach their first readers
        steady, drain, stalls, outside, waited = 0.0, float(lead), 0.0, 0.0, 0.0
        for row in dict.fromkeys(each.end for each in between):
            rows = sum(each.times for each in between if each.end == row)
            within = [_Step(row, level, row, rows)]
            for position, count in _positions(tiles):
                is_first, is_last = position == 0, position == tiles - 1
                tile, times = tile_of(row, position), rows * count
                busy = self._busy(tile, is_first, is_last)
                steady, drain = steady + times * busy[0], drain + times * busy[1]
                stalls, outside = stalls + times * busy[2], outside + times * busy[3]
                entries = [each for each in between if each.end == row] if is_first else within
                exits = [each for each in between if each.start == row] if is_last else within
                for entry, leave in product(entries, exits):
                    share = count * entry.times * leave.times / rows
                    before, after = tile_of(entry.start, position - 1), tile_of(leave.end, position + 1)
                    cycles = sum(busy[:3]) + lead * (entry.level is None)
                    waited += share * self._wait(before, entry.level, tile, leave.level, after, cycles, share)
        setup = self._setup(tiles * sum(each.times for each in between))
        parts = dict(zip(PARTS, (setup, steady, drain, waited, stalls), strict=True))
        return LaunchCost(parts, prod(self.trips), self.dma_bytes, outside, self.banked_bytes)

    def _setup(self, tiles: int) -> int:
        """Loading the records, aiming the accesses and starting at each tile, and reading the states."""
        kernel, beat_bytes = self.kernel, min(self.array.beat_bytes, RECORD_BYTES)
        records = (len(kernel.nodes) + len(self.mapping.hops), kernel.values)
        loads = [
            _transfer(self.array, [each * RECORD_BYTES // 4], 4, 4, beat_bytes) for each in records if each
        ]
        aims = sum(bool(each.port and each.port.buffer is not None) for each in kernel.nodes)
        reads = len(kernel.states) * (self.array.lanes if kernel.lane_level == 0 else 1)
        return 1 + self._batch(loads, 1) + tiles * (aims + 3) + reads

    def _wait(
        self,
        before: _Tile,
        entry: int | None,
        tile: _Tile,
        leave: int | None,
        after: _Tile,
        busy: float,
        times: float,
    ) -> float:
        """How long the array idles around one tile, which the steps of two levels begin and end."""
        start = self._moved(tile, None, False, False) if entry is None else []
        background = [] if entry is None else self._moved(before, entry, True, False)
        end = self._moved(tile, leave, True, True)
        if leave is not None:
            background += self._moved(after, leave, False, False)
            end += self._moved(after, leave, False, True)
        unhidden = max(0.0, self._batch(background, times) - 2 - busy)
        return self._batch(start, times) + unhidden + self._batch(end, times)


def _positions(tiles: int) -> list[tuple[int, int]]:
    """A place in a row for each kind of neighbourhood, and how many places are like it."""
    ends = {0, tiles - 2, tiles - 1} - {-1}
    return [*((each, 1) for each in sorted(ends)), *([(1, tiles - 3)] if tiles > 3 else [])]
