"""Runs the test kernels and Llama's operators on the RTL, against the CPU, the simulator and the model.

python -m benchmarks.cgra_rtl [ARCHITECTURE...] [--random N] [--seed N]
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.cgra import KERNELS, ROOT, functions_in, model_errors, random_description
from pglc.backends.cgra.hardware.verilator import verilated
from pglc.costmodels.cgra.description import read_architecture
from pglc.frontend.kernel_source import loops_of

PROGRAMS = {
    KERNELS: KERNELS,
    KERNELS.with_name("llama_operators.c"): ROOT / "examples" / "llama" / "operators.c",
}


def pglc(*words):
    subprocess.run([sys.executable, "-m", "pglc", "-w", *map(str, words)], check=True)


def run(program, arguments):
    """Its output, and the cycles of each of its loops on the array."""
    stats = program.with_suffix(".stats")
    stats.write_text("")
    done = subprocess.run(
        [program, *arguments], env=os.environ | {"PGLC_STATS": str(stats)}, capture_output=True
    )
    assert not done.returncode, done.stderr
    rows = map(json.loads, stats.read_text().splitlines())
    return done.stdout, {(row["function"], row["line"]): row["cycles"] for row in rows if "cycles" in row}


def three_runs(source, cgra, scratch, arguments, flags=()):
    """Of the plain build, on the simulator and on the RTL."""
    pglc(source, *flags, "-fno-pglc", "-lm", "-o", scratch / "plain")
    pglc(source, *flags, "--target=cgra", "--cgra", cgra, "-c", "-o", scratch / "mapped.o")
    pglc(scratch / "mapped.o", "-lm", "-o", scratch / "simulated")
    library = verilated(read_architecture(cgra))
    pglc(scratch / "mapped.o", "-Wl,--no-as-needed", library, "-lm", "-o", scratch / "rtl")
    return [run(scratch / name, arguments) for name in ("plain", "simulated", "rtl")]


def check(cgra, scratch, rng):
    array = read_architecture(cgra)
    for program, file in PROGRAMS.items():
        plain, simulated, rtl = three_runs(program, cgra, scratch, ["37", "9"])
        loops = {name: loops_of(file, name, []) for name in functions_in(file)}
        errors = [row[0] for row in model_errors(loops, [array], rng, 1, verilated(array), digits=2.5)]
        print(
            f"{Path(cgra).name}, {file.name}: {len(rtl[1])} loops, "
            f"results {'identical' if rtl[0] == plain[0] else 'DIFFERENT'}, "
            f"cycles {'equal to' if rtl[1] == simulated[1] else 'DIFFERENT from'} the simulator's; "
            f"model error mean {statistics.mean(errors):.3%}, worst {max(errors):.2%}, "
            f"of {len(errors)} launches",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", nargs="*")
    parser.add_argument("--random", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name, f"random{at}.cgra") for at in range(arguments.random)]
        for each in files:
            each.write_text(random_description(rng, longest_side=4, lanes=(1, 2, 4)))
        for cgra in (*arguments.architectures, *files):
            check(cgra, Path(name), rng)


if __name__ == "__main__":
    main()
