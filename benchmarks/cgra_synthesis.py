"""Fits the CGRA's area, clock and energy to synthesis, and scores the fit on arrays that were left out of it.

python -m benchmarks.cgra_synthesis LIBERTY_FILE [PRESET...] [--fitted N] [--held-out N] [--jobs N] [--write]

The presets are synthesised and timed, but their gates are too many to simulate.
"""

import argparse
import ctypes
import json
import random
import statistics
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.cgra import KERNELS, random_launches
from benchmarks.cgra_memories import least_squares, report
from pglc.backends.cgra.configuration import Configuration
from pglc.backends.cgra.cost import MappedFunction
from pglc.backends.cgra.hardware.gates import ENERGIES, gate_level
from pglc.backends.cgra.hardware.liberty import read_library
from pglc.backends.cgra.hardware.synthesis import Synthesised
from pglc.backends.cgra.hardware.timing import delays_ns
from pglc.backends.cgra.simulator import simulated_cycles
from pglc.costmodels.cgra import energy
from pglc.costmodels.cgra.clock import path_terms
from pglc.costmodels.cgra.cycles import launch_cost
from pglc.costmodels.cgra.description import parse_architecture, read_architecture
from pglc.costmodels.cgra.prices import PRICES, priced
from pglc.frontend.kernel_source import loops_of
from pglc.toolchain.cache import built_once

NAMES = "saxpy relu horner softsign dot total checksum divide blend gather matvec jacobi".split()
UNIT_MODULES = {
    "alu": ("cgra_alu",),
    "mul": ("cgra_product", "cgra_quotient"),
    "fpu": ("cgra_fused", "cgra_recurrence"),
    "lsu": ("cgra_delay",),
}


def small_architecture(rng, number):
    """Small, since the gates are simulated. Most settings go round their values, so that each is seen."""
    lanes, is_wide = (2, 1, 4, 8)[number % 4], number % 5 == 4
    rows, columns = (2, 3) if lanes == 8 else rng.choice([(2, 3), (2, 4), (3, 3), (3, 4)])
    tiles = ["lsu", "alu", "mul", "fpu"]
    tiles += rng.choices(["lsu", "alu", "mul", "fpu", "rf"], [3, 3, 1, 2, 1], k=rows * columns - 4)
    rng.shuffle(tiles)
    grid = " ".join(f"[{' '.join(tiles[at : at + columns])}]" for at in range(0, len(tiles), columns))
    latency, long_latency = (2, 16) if is_wide else ((2, 8), (3, 16), (1, 4))[number % 3]
    return parse_architecture(f"""cgra 1
        lanes = {lanes} bits = {64 if is_wide else 32} contexts = {64 if is_wide else 32}
        grid {{ {grid} }}
        mul {{ latency = {min(latency, 2)} long_latency = {long_latency} }}
        fpu {{ latency = {latency} long_latency = {long_latency} }}
        lsu {{ latency = {rng.randint(1, 3)} }}
        mesh {{ tracks = {(2, 1, 2, 3, 1)[number % 5]} }}
        scratchpad {{ kib = {rng.choice([4, 16, 64])} banks = {(2, 4, 8, 4, 1, 2, 8, 2, 4)[number % 9]} }}
        dma {{ bytes_per_cycle = {rng.choice([4, 8, 16, 32])} }}
        external {{ latency = 10 }}""")


def picojoules(bench, sized):
    """Of one launch on the gates, by part. It is kept, so that the model's terms can be changed cheaply."""
    mapping, counted = sized.launch.mapping, ctypes.CDLL(str(bench)).pglc_cgra_picojoules
    counted.restype = ctypes.POINTER(ctypes.c_double)

    def totals():
        return np.array(counted(ctypes.byref(ctypes.c_int32()))[: len(ENERGIES)])

    def build(directory):
        before = totals()
        simulated_cycles(mapping, sized.values, bench)
        (directory / "parts").write_text(json.dumps(dict(zip(ENERGIES, totals() - before, strict=True))))

    key = [str(bench), repr((Configuration(mapping).words(), sized.sizes))]
    return json.loads((built_once(f"energy-{mapping.architecture.design}", key, build) / "parts").read_text())


class Sample(NamedTuple):
    """Each pair is the model's terms, and what synthesis gave for each part."""

    area: tuple
    paths: tuple
    units: list
    watts_per_mm2: float
    memory_um2: tuple  # the model's and the macros', which no fit touches
    launches: list
    scratchpad: list  # likewise, in picojoules


def functions():
    loops = loops_of(KERNELS, NAMES[0], [])[0].program.loops()
    by_name = {name: list(own) for name, own in groupby(loops, lambda each: each.flow.function.name[1:])}
    return [by_name[name] for name in NAMES]


def unit_rows(design):
    """Each kind of tile by itself, since a few whole arrays could not tell their prices apart."""
    for kind, modules in UNIT_MODULES.items():
        alone = replace(design.array, grid=((kind,),), lanes=1)
        own = (
            n * design.library.cells[c.name].area_um2 for m, c, n in design.contents() if m.name in modules
        )
        lanes = design.array.lanes * design.array.tiles.count(kind)
        yield {"units": energy.area_terms(alone)["units"]}, {"units": sum(own) / lanes}


def launches_on(design, rng):
    """Each with its modelled cycles and bytes, and the picojoules of its gates."""
    bench = gate_level(design)
    for loops in functions():
        for sized in random_launches(MappedFunction(loops, design.array), rng, 1.1, 2.4):
            mapping = sized.launch.mapping
            yield mapping, launch_cost(mapping, sized.values), picojoules(bench, sized)


def sample(library, seed, which):
    """Of a preset, or of the random array with this number."""
    rng, is_preset = random.Random(f"{seed} {which}"), isinstance(which, str)
    array = read_architecture(which) if is_preset else small_architecture(rng, which)
    design = Synthesised(array, read_library(library))
    launches = [] if is_preset else list(launches_on(design, rng))
    return Sample(
        (energy.area_terms(array), {part: each * 1e6 for part, each in design.area_mm2.items()}),
        (path_terms(array), delays_ns(design)),
        list(unit_rows(design)),
        design.cell_leakage_watts / sum(design.area_mm2.values()),
        tuple(sum(each.values()) * 1e6 for each in (energy.memory_mm2(array), design.memory_mm2)),
        [(energy.energy_terms(mapping, cost), true) for mapping, cost, true in launches],
        [(energy.scratchpad_pj(mapping, cost), true["scratchpad"]) for mapping, cost, true in launches],
    )


def fitted(rows):
    """From terms and what was measured, both by part. A row weighs by the inverse of its whole."""
    prices = {}
    for part in rows[0][0]:
        prices |= least_squares([(terms[part], true[part], 1 / sum(true.values())) for terms, true in rows])
    return prices


def compared(terms, true, prices, whole=sum):
    return whole(priced(terms, prices).values()), whole(true[part] for part in terms)


def score(samples, prices):
    cells = np.array([compared(*each.area, prices["area_um2"]) for each in samples])
    report("area of the cells", cells)
    report("area with the memories", cells + [each.memory_um2 for each in samples])
    periods = [compared(*each.paths, prices["path_ns"], max) for each in samples]
    report("clock period", periods)
    print("  modelled and timed MHz:", ", ".join(f"{1e3 / a:.0f} and {1e3 / b:.0f}" for a, b in periods))
    if runs := [[compared(*pair, prices["energy_pj"]) for pair in s.launches] for s in samples if s.launches]:
        report("dynamic energy without the scratchpad, by launch", np.concatenate(runs))
        runs = [np.add(run, each.scratchpad) for run, each in zip(runs, samples, strict=True)]
        report("with the scratchpad, by launch", np.concatenate(runs))
        report("with the scratchpad, by array", [each.sum(axis=0) for each in runs])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("presets", nargs="*")
    parser.add_argument("--fitted", type=int, default=7)
    parser.add_argument("--held-out", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--write", action="store_true", help="replace the shipped prices")
    arguments = parser.parse_args()
    library, count = read_library(arguments.library), arguments.fitted + arguments.held_out
    with ProcessPoolExecutor(arguments.jobs) as pool:
        take = partial(sample, arguments.library, arguments.seed)
        samples = list(pool.map(take, [*range(count), *arguments.presets]))
    own = samples[: arguments.fitted]
    prices = {
        "process": f"{library.name} at {library.volts} V",
        "area_um2": fitted([each.area for each in own]) | fitted([row for each in own for row in each.units]),
        "path_ns": fitted([each.paths for each in own]),
        "energy_pj": fitted([pair for each in own for pair in each.launches]),
        "leakage_watts_per_mm2": round(statistics.mean(each.watts_per_mm2 for each in own), 5),
    }
    for label, part in {
        "fitted": own,
        "held out": samples[len(own) : count],
        "presets": samples[count:],
    }.items():
        if part:
            print(f"{label}:")
            score(part, prices)
    if arguments.write:
        PRICES.write_text(json.dumps(prices, indent=1) + "\n")


if __name__ == "__main__":
    main()
