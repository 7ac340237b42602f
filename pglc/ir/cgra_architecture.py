"""A CGRA: a grid of unlike tiles on a mesh, with a scratchpad that DMA fills.

A tile issues one instruction a cycle, from a loop of II contexts. Constants are immediates, which the host
sets at each launch. A result lasts one cycle, in which its tile and the four neighbours can read it. To go
further or wait longer it takes a link or a register, a cycle for each step. Six hardware counters run a nest
as one pipeline, which drains in whole IIs. They drive the addresses, and switch an operand at a loop's first
iteration. The innermost may instead run until an instruction halts it.

The scratchpad is interleaved by word, and each load-store tile has a port to every bank. Lanes that want
different words of a bank stall the whole array. The iterations are cut into the fewest equal tiles that fit
twice, and DMA fills one half while the array works on the other. A buffer that the next tile also needs
stays, and one that carries a dependence is moved with the array idle. Transfers move whole bursts, at most
one beat a cycle, and each batch waits `latency` once. An irregular access has a port of its own. It stalls
the array for a cycle and a burst for each lane, and a load for the latency too. Predicates do not shorten
stalls, so only a halt makes time depend on data. Each of the driver's commands takes a cycle.

An energy or an area that is None comes from synthesis, or for memories from CACTI, and so does the clock of a
description that gives none. External memory's energy is from public reproductions of the 45 nm table in
Horowitz, ISSCC 2014, and not from the original. Latencies and bandwidths are our own.
"""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

UNITS = ("alu", "mul", "fpu", "lsu", "rf")
DIRECTIONS = ((-1, 0), (0, 1), (1, 0), (0, -1))  # north, east, south and west, as in the simulator
MOST_LANES = 32
MOST_STAGES = 64  # the iterations that can be in flight


@dataclass(frozen=True)
class Unit:
    """Energy is for one operation in one lane, and area for one lane. The `long_` figures are for
    division and square root, `multiply_energy_pj` is the fpu's, and `registers` hold routed values.
    """

    latency: int = 1
    long_latency: int = 8
    registers: int = 2
    energy_pj: float | None = None
    multiply_energy_pj: float | None = None
    long_energy_pj: float | None = None
    area_um2: float | None = None


@dataclass(frozen=True)
class Mesh:
    """Energy and area are for one 32-bit register, of a link or of a tile."""

    tracks: int = 2
    energy_pj: float | None = None
    area_um2: float | None = None


@dataclass(frozen=True)
class Scratchpad:
    """Energy is for one 32-bit word."""

    kib: int = 64
    banks: int = 8
    energy_pj: float | None = None
    area_um2_per_kib: float | None = None


@dataclass(frozen=True)
class Dma:
    bytes_per_cycle: int = 16
    burst_bytes: int = 16


@dataclass(frozen=True)
class External:
    latency: int = 40
    energy_pj_per_byte: float = 162.5


@dataclass(frozen=True)
class Architecture:
    """Each tile is a SIMD group of `lanes` units. `contexts` is its instruction memory: the highest II.

    `bits` is the width of the units, the mesh and the scratchpad's words. Unless the description
    `gives_clock`, `clock_mhz` is modelled from the rest.
    """

    grid: tuple[tuple[str, ...], ...]
    clock_mhz: int = 0
    lanes: int = 1
    contexts: int = 32
    alu: Unit = Unit()
    mul: Unit = Unit(latency=2)
    fpu: Unit = Unit(latency=2)
    lsu: Unit = Unit(latency=2)
    rf: Unit = Unit(registers=16)
    mesh: Mesh = Mesh()
    scratchpad: Scratchpad = Scratchpad()
    dma: Dma = Dma()
    external: External = External()
    bits: int = 32
    gives_clock: bool = False

    @property
    def word_bytes(self) -> int:
        return self.bits // 8

    @property
    def bank_words(self) -> int:
        return self.scratchpad.kib * 1024 // self.scratchpad.banks // self.word_bytes

    @property
    def beat_bytes(self) -> int:
        """The most that DMA moves at once: a power of two, and at most a word for each bank."""
        bus = 1 << self.dma.bytes_per_cycle.bit_length() - 1
        return max(self.word_bytes, min(bus, self.scratchpad.banks * self.word_bytes))

    @property
    def answer_cycles(self) -> int:
        """External memory cannot answer in the cycle in which it is asked."""
        return max(1, self.external.latency)

    @property
    def design(self) -> int:
        """Tells hardware apart. Energies, areas and the clock have no part in it."""
        units = [(each.latency, each.long_latency, each.registers) for each in map(self.unit, UNITS)]
        memory = self.scratchpad.kib, self.scratchpad.banks, self.dma.bytes_per_cycle, self.dma.burst_bytes
        sizes = self.bits, self.lanes, self.contexts, self.mesh.tracks, self.answer_cycles
        return zlib.crc32(repr((self.grid, units, memory, sizes)).encode()) >> 1

    @property
    def rows(self) -> int:
        return len(self.grid)

    @property
    def columns(self) -> int:
        return len(self.grid[0])

    @cached_property
    def tiles(self) -> tuple[str, ...]:
        """The kind of each tile. Tiles are numbered row by row."""
        return tuple(kind for row in self.grid for kind in row)

    def unit(self, kind: str) -> Unit:
        unit: Unit = getattr(self, kind)
        return unit

    def neighbour(self, tile: int, direction: int) -> int | None:
        row, column = (
            tile // self.columns + DIRECTIONS[direction][0],
            tile % self.columns + DIRECTIONS[direction][1],
        )
        return row * self.columns + column if 0 <= row < self.rows and 0 <= column < self.columns else None

    def corner(self, rows: int, columns: int) -> "Architecture":
        """The array that this one contains at its top left."""
        return replace(self, grid=tuple(row[:columns] for row in self.grid[:rows]))
