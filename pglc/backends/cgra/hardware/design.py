"""A described array as files: the Verilog, with the sizes that make it this array, and the test bench."""

from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path

from pglc.ir.cgra import UNIT_OF
from pglc.ir.cgra_architecture import UNITS, Architecture
from pglc.toolchain.cache import PACKAGE

FOLDER = Path(__file__).parent
TOP = "cgra"
SHARED = ("operations.sv", "shared.sv", "integers.sv", "floats.sv")  # in the order in which they must be read
SIZES = "sizes.sv"


def _listed(numbers: Iterable[int], bits: int = 8) -> str:
    """The first is in the lowest bits."""
    return "{" + ", ".join(reversed([f"{bits}'d{each}" for each in numbers])) + "}"


def _parameters(comment: str, values: dict[str, int | str]) -> str:
    return "\n".join(
        [f"// {comment}", *(f"localparam {name} = {each};" for name, each in values.items()), ""]
    )


def verilog(array: Architecture) -> dict[str, str]:
    """By name, in the order in which to read them."""
    operations: dict[str, int | str] = {"BITS": array.bits}
    operations |= {f"UNIT_{name.upper()}": at for at, name in enumerate(UNITS)}
    operations |= {f"OP_{name.upper()}": at for at, name in enumerate(UNIT_OF)}
    units = [array.unit(each) for each in UNITS]
    sizes: dict[str, int | str] = {
        "ROWS": array.rows,
        "COLUMNS": array.columns,
        "LANES": array.lanes,
        "CONTEXTS": array.contexts,
        "TRACKS": array.mesh.tracks,
        "BYTES": array.scratchpad.kib * 1024,
        "BANKS": array.scratchpad.banks,
        "BEAT": array.beat_bytes,
        "LSUS": array.tiles.count("lsu"),
        "KINDS": _listed(map(UNITS.index, array.tiles)),
        "PORTS": _listed(accumulate(int(each == "lsu") for each in array.tiles), 16),
        "LATENCIES": _listed(each.latency for each in units),
        "LONG_LATENCIES": _listed(each.long_latency for each in units),
        "REGISTERS": _listed(each.registers for each in units),
    }
    sources = {each.name: each.read_text() for each in sorted((FOLDER / "verilog").glob("*.sv"))}
    sources[SHARED[0]] = _parameters("The width of a word, the kinds of tile, and the opcodes.", operations)
    sources[SIZES] = _parameters(
        "This array. KINDS and PORTS are by tile, row by row, and the later lists by kind.",
        {f"CGRA_{name}": each for name, each in sizes.items()},
    )
    return {name: sources[name] for name in (*SHARED, SIZES, *sources)}


def bench(array: Architecture) -> dict[str, str]:
    constants = {
        "DESIGN": array.design,
        "WORD_BYTES": array.word_bytes,
        "BEAT_BYTES": array.beat_bytes,
        "DMA_BYTES_PER_CYCLE": array.dma.bytes_per_cycle,
        "BURST_BYTES": array.dma.burst_bytes,
        "LATENCY": array.answer_cycles,
        "BANK_WORDS": array.bank_words,
    }
    return {
        "design.h": "".join(f"constexpr int {name} = {each};\n" for name, each in constants.items()),
        "cgra_device.h": (PACKAGE / "runtime" / "cgra_device.h").read_text(),
        "bench.cpp": (FOLDER / "bench.cpp").read_text(),
    }


def files_for(array: Architecture) -> dict[str, str]:
    """All that `pglc rtl` writes."""
    sources = verilog(array)
    listing = {"files.f": "".join(f"{name}\n" for name in sources)}
    build = {
        "Makefile": (FOLDER / "Makefile.in").read_text(),
        "tiles.vlt": (FOLDER / "tiles.vlt").read_text(),
    }
    return sources | listing | bench(array) | build
