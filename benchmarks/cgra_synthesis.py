"""Fits the CGRA's area and energy to synthesis, and scores the fit on arrays that were left out of it.

python -m benchmarks.cgra_synthesis LIBERTY_FILE [--fitted N] [--held-out N] [--jobs N] [--write]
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
from scipy.optimize import nnls

from benchmarks.cgra import KERNELS, random_launches
from pglc.backends.cgra.configuration import Configuration
from pglc.backends.cgra.cost import MappedFunction
from pglc.backends.cgra.hardware.gates import ENERGIES, gate_level
from pglc.backends.cgra.hardware.liberty import read_library
from pglc.backends.cgra.hardware.synthesis import Synthesised
from pglc.backends.cgra.simulator import simulated_cycles
from pglc.costmodels.cgra import energy
from pglc.costmodels.cgra.cycles import launch_cost
from pglc.costmodels.cgra.description import parse_architecture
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
    """Small, since the gates are simulated. Lanes and banks go round their values, so that each is seen."""
    rows, columns = rng.choice([(2, 3), (2, 4), (3, 3), (3, 4)])
    tiles = ["lsu", "alu", "mul", "fpu"]
    tiles += rng.choices(["lsu", "alu", "mul", "fpu", "rf"], [3, 3, 1, 2, 1], k=rows * columns - 4)
    rng.shuffle(tiles)
    grid = " ".join(f"[{' '.join(tiles[at : at + columns])}]" for at in range(0, len(tiles), columns))
    return parse_architecture(f"""cgra 1
        lanes = {(2, 1, 4)[number % 3]}
        grid {{ {grid} }}
        lsu {{ latency = {rng.randint(1, 3)} }}
        mesh {{ tracks = {rng.randint(1, 2)} }}
        scratchpad {{ kib = 4 banks = {(2, 4, 4, 1, 2, 8, 8, 2)[number % 8]} }}
        dma {{ bytes_per_cycle = {rng.choice([4, 8, 16])} }}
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
    units: list
    launches: list
    watts_per_mm2: float
    scratchpad: list  # the model's picojoules and the gates', which no fit touches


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


def sample(library, seed, number):
    rng = random.Random(f"{seed} {number}")
    design = Synthesised(array := small_architecture(rng, number), read_library(library))
    bench, launches, scratchpad = gate_level(design), [], []
    for loops in functions():
        for sized in random_launches(MappedFunction(loops, array), rng, 1.1, 2.4):
            mapping, true = sized.launch.mapping, picojoules(bench, sized)
            cost = launch_cost(mapping, sized.values)
            launches.append((energy.energy_terms(mapping, cost), true))
            scratchpad.append((energy.scratchpad_pj(mapping, cost), true["scratchpad"]))
    area = energy.area_terms(array), {part: each * 1e6 for part, each in design.area_mm2.items()}
    return Sample(
        area,
        list(unit_rows(design)),
        launches,
        design.leakage_watts / sum(design.area_mm2.values()),
        scratchpad,
    )


def fitted(rows):
    """From terms and what was measured, both by part. A row weighs by the inverse of its whole."""
    prices = {}
    for part in rows[0][0]:
        names = sorted({name for terms, _ in rows for name in terms[part]})
        matrix = np.array(
            [[terms[part].get(name, 0) / sum(true.values()) for name in names] for terms, true in rows]
        )
        scales = np.maximum(matrix.max(axis=0), 1e-30)
        found = nnls(matrix / scales, np.array([true[part] / sum(true.values()) for _, true in rows]))[0]
        prices |= {name: float(f"{each:.4g}") for name, each in zip(names, found / scales, strict=True)}
    return prices


def report(label, pairs):
    errors = [abs(model / true - 1) for model, true in pairs]
    print(f"  {label}: mean error {statistics.mean(errors):.1%}, worst {max(errors):.1%}, of {len(errors)}")


def compared(terms, true, prices):
    return sum(energy.priced(terms, prices).values()), sum(true[part] for part in terms)


def score(samples, prices):
    report("area of the cells", [compared(*each.area, prices["area_um2"]) for each in samples])
    runs = [np.array([compared(*pair, prices["energy_pj"]) for pair in each.launches]) for each in samples]
    report("dynamic energy without the scratchpad, by launch", np.concatenate(runs))
    report("the same by array", [each.sum(axis=0) for each in runs])
    report(
        "with the scratchpad, by launch",
        np.concatenate([r + s.scratchpad for r, s in zip(runs, samples, strict=True)]),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--fitted", type=int, default=4)
    parser.add_argument("--held-out", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--write", action="store_true", help="replace the shipped prices")
    arguments = parser.parse_args()
    library, count = read_library(arguments.library), arguments.fitted
    with ProcessPoolExecutor(arguments.jobs) as pool:
        samples = list(
            pool.map(partial(sample, arguments.library, arguments.seed), range(count + arguments.held_out))
        )
    prices = {
        "process": f"{library.name} at {library.volts} V",
        "area_um2": fitted([each.area for each in samples[:count]])
        | fitted([row for each in samples[:count] for row in each.units]),
        "energy_pj": fitted([pair for each in samples[:count] for pair in each.launches]),
        "leakage_watts_per_mm2": round(statistics.mean(each.watts_per_mm2 for each in samples[:count]), 5),
    }
    for label, part in (("fitted", slice(count)), ("held out", slice(count, None))):
        print(f"{label}:")
        score(samples[part], prices)
    if arguments.write:
        energy.PRICES.write_text(json.dumps(prices, indent=1) + "\n")


if __name__ == "__main__":
    main()
