"""A mapping as the words that configure the array. They mirror runtime/cgra_config.h and cgra_device.h."""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator

from pglc.ir.cgra import (
    MOST_DIMENSIONS,
    MOST_LEVELS,
    UNIT_OF,
    Buffer,
    Mapping,
    Node,
    Restart,
    Source,
    is_wired,
)
from pglc.ir.expr import Const, Expr

VERSION = 2
MOVE_WORDS = 4  # the moves come last: tile, slot, from and to
_OPCODES = list(UNIT_OF)
_NEIGHBOUR_RESULTS, _LINKS = 1, 5
_ZERO, _ONES, _IMMEDIATE = 128, 129, 130
_INSTRUCTION = 1
_EXTERNAL, _IN_LANES, _SIZE, _IS_STATE = 4, 8, 16, 64
_NONE = -1


def _padded(words: Iterable[int], length: int, filler: int = 0) -> list[int]:
    return [*words, *[filler] * length][:length]


def _sources(node: Node) -> Iterator[tuple[Source | None, Source | None]]:
    """For each of three operands, what it reads as a rule, and what in a loop's first iteration."""
    for each in (*node.operands, None, None, None)[:3]:
        yield (each.later, each.first) if isinstance(each, Restart) else (each, None)


class Configuration:
    """`moves` are what the switch boxes do, with a track or a register chosen for each hop.

    If it is `blind` to data, external addresses ignore their index operands, and an open loop is counted.
    """

    def __init__(self, mapping: Mapping, blind: bool = False) -> None:
        self.blind = blind
        self.mapping, self.kernel, self.array = mapping, mapping.kernel, mapping.architecture
        self.numbers = {each: at for at, each in enumerate(self.kernel.parameters)}
        self.arrivals: dict[tuple[int, int, int], int] = {}
        self.moves: list[tuple[int, int, int, int]] = []
        taken: Counter[tuple[int, int, int]] = Counter()
        tracks = self.array.mesh.tracks
        for node, cycle, tile, to in sorted(mapping.hops, key=lambda hop: hop.cycle):
            slot = cycle % mapping.ii
            leaves = arrives = _LINKS + 4 * tracks + taken[tile, to, slot]
            if tile != to:
                leaves, arrives = (
                    _LINKS + self._way(*ends) * tracks + taken[tile, to, slot]
                    for ends in ((tile, to), (to, tile))
                )
            taken[tile, to, slot] += 1
            self.moves.append((tile, slot, self._port(node, tile, cycle), leaves))
            self.arrivals[node, to, cycle + 1] = arrives
        self.moves.sort(key=lambda move: move[1])

    def _way(self, tile: int, to: int) -> int:
        return next(way for way in range(4) if self.array.neighbour(tile, way) == to)

    def _port(self, node: int, tile: int, cycle: int) -> int:
        """Where a tile finds a node's value."""
        if (node, tile, cycle) in self.arrivals:
            return self.arrivals[node, tile, cycle]
        home = self.mapping.spots[node].tile
        return 0 if home == tile else _NEIGHBOUR_RESULTS + self._way(tile, home)

    def words(self) -> list[int]:
        kernel, array, mapping = self.kernel, self.array, self.mapping
        order = sorted(range(len(kernel.nodes)), key=lambda at: mapping.spots[at].cycle % mapping.ii)
        lanes, level = (1, _NONE) if kernel.lane_level is None else (array.lanes, kernel.lane_level)
        states = [
            (order.index(s.node), self.numbers[s.initial], self.numbers[s.neutral]) for s in kernel.states
        ]
        return [
            VERSION, array.rows, array.columns, array.mesh.tracks, lanes, array.scratchpad.banks,
            mapping.tile_bytes, array.dma.bytes_per_cycle, array.dma.burst_bytes,
            array.answer_cycles, mapping.ii, len(kernel.trips), level, kernel.drained_levels,
            len(self.numbers), len(kernel.buffers), len(kernel.states), len(order), len(self.moves),
            *_padded((self.numbers[each] for each in kernel.trips), MOST_LEVELS),
            mapping.stages, int(kernel.is_open and not self.blind), array.word_bytes, array.beat_bytes,
            array.design, array.alu.latency, array.mul.latency, array.mul.long_latency,
            array.fpu.latency, array.fpu.long_latency, array.lsu.latency,
            *(word for each in kernel.buffers for word in self._buffer(each)),
            *(word for each in states for word in each),
            *(word for at in order for word in self._binding(kernel.nodes[at])),
            *(word for at in order for word in self._instruction(at)),
            *(word for move in self.moves for word in move),
        ]  # fmt: skip

    def _buffer(self, buffer: Buffer) -> Iterator[int]:
        yield from (self.numbers[buffer.base], buffer.element_bytes)
        yield from map(int, (buffer.read, buffer.written, buffer.ordered, len(buffer.dimensions)))
        words = (
            w
            for d in buffer.dimensions
            for w in (self.numbers[d.stride_bytes], d.halo, *_padded(d.slopes, MOST_LEVELS))
        )
        yield from _padded(words, MOST_DIMENSIONS * (2 + MOST_LEVELS))

    def _binding(self, node: Node) -> Iterator[int]:
        port = node.port
        for each in (source for pair in _sources(node) for source in pair):
            yield self.numbers[each] if isinstance(each, Expr) and not is_wired(each) else _NONE
        for affine in (*node.affines, (), ())[:2]:
            yield from _padded((self.numbers[each] for each in affine), 1 + MOST_LEVELS, _NONE)
        yield self.numbers[port.scale] if port and port.scale and not self.blind else _NONE
        yield from (_NONE if not port or port.buffer is None else port.buffer, int(bool(port and port.sure)))
        yield from _padded(port.offsets if port else (), MOST_DIMENSIONS)

    def _instruction(self, at: int) -> tuple[int, ...]:
        kernel, (tile, cycle) = self.kernel, self.mapping.spots[at]
        node, (stage, slot) = kernel.nodes[at], divmod(cycle, self.mapping.ii)
        flags = _IS_STATE * any(each.node == at for each in kernel.states)
        levels = sum(
            each.level + 1 << 4 * k for k, each in enumerate(node.operands) if isinstance(each, Restart)
        )
        if port := node.port:
            flags |= port.gate | _EXTERNAL * (port.buffer is None) | _SIZE * (port.bytes.bit_length() - 1)
            flags |= _IN_LANES * (port.depth >= kernel.lane_loop)
            levels |= port.depth << 12
        later, first = (
            [self._source(at, each) for each in side] for side in zip(*_sources(node), strict=True)
        )
        fields = tile, _INSTRUCTION, _OPCODES.index(node.opcode), node.bits, slot, stage, node.mode, flags
        return struct.unpack("<4i", struct.pack("<14BH", *fields, *first, *later, levels))

    def _source(self, at: int, source: Source | None) -> int:
        if source is None or is_wired(source):
            return _ONES if isinstance(source, Const) and source.value else _ZERO
        if isinstance(source, Expr):
            return _IMMEDIATE
        (node, distance), (tile, cycle) = self.kernel.producer(source), self.mapping.spots[at]
        return self._port(node, tile, cycle + distance * self.mapping.ii)

    def description(self) -> dict[str, object]:
        """For --emit=cgra."""
        mapping, location = self.mapping, self.kernel.location
        instructions = [
            {
                "opcode": node.opcode,
                "row": spot.tile // self.array.columns,
                "column": spot.tile % self.array.columns,
                "cycle": spot.cycle,
            }
            for node, spot in zip(self.kernel.nodes, mapping.spots, strict=True)
        ]
        place = {"function": location.function, "line": location.line}
        return {
            **place,
            "ii": mapping.ii,
            "min_ii": mapping.bounds.ii,
            "instructions": instructions,
            "words": self.words(),
        }
