"""Compares the runtime's SIMD math with the C library's: python -m tests.floats.exhaustive [FUNCTION...]

expf, logf, sinf, cosf and tanhf are tried on every float, and the others on a sample. To try glibc's variants
without FMA, set GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pglc as package
from pglc.ir.operations import LANE_FUNCTIONS
from pglc.toolchain.runtime import runtime_archive
from tests.support import pglc

ON_EVERY_FLOAT = ("expf", "logf", "sinf", "cosf", "tanhf")
SAMPLE = 200_000_000


class Tally(NamedTuple):
    tried: int
    sure: int
    wrong: int


def built(directory, *flags):
    program, headers = directory / "lanes", Path(package.__file__).parent / "runtime"
    source = Path(__file__).with_name("lanes.c")
    pglc("-fno-pglc", "-O2", f"-I{headers}", source, runtime_archive(), *flags, "-lm", "-o", program)
    return program


def tally(program, *arguments, environment=None):
    command = [program, *map(str, arguments)]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return Tally(*map(int, done.stdout.split()))


def main(functions):
    passed = True
    with tempfile.TemporaryDirectory() as directory:
        program = built(Path(directory))
        for name in functions:
            found = tally(program, name, 1 << 32 if name in ON_EVERY_FLOAT else SAMPLE)
            print(
                f"{name}: {found.tried:,} tried, {found.sure:,} in lanes, {found.wrong:,} wrong", flush=True
            )
            passed &= found.sure > 0 and not found.wrong
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or LANE_FUNCTIONS))
