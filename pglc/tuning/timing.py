"""Times versions of a region in a child process, on seeded data. The user's program never runs."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

from llvmlite import binding

from pglc.backends.abi import Compiled
from pglc.backends.codegen import object_file
from pglc.backends.cpu.planning.plan import MODELLED_THREADS
from pglc.backends.cpu.target import write_versions
from pglc.ir.build import real
from pglc.ir.llvm.module import Site
from pglc.ir.machine import Machine
from pglc.ir.region import Gate, Region, Schedule, Version
from pglc.toolchain.clang import MACHINE, clang_command, machine_in, run_tool, zig
from pglc.toolchain.runtime import runtime_archive
from pglc.tuning.workload import Untimeable, Workload, constants_of

LIMIT_SECONDS = 10.0  # of CPU time, for one child
_WALL_FACTOR = 12
_ROUNDS = 25
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Timing:
    """The seconds of each run of one version, and a checksum of its results."""

    runs_seconds: tuple[float, ...]
    checksum: int

    @property
    def seconds(self) -> float:
        """Noise only ever adds time."""
        return min(self.runs_seconds)


def runnable(machine: Machine) -> Machine | None:
    """The one of a machine's versions that this computer would run, if it can run any."""
    if machine_in(machine.triple) != MACHINE:
        return None
    host = binding.get_host_cpu_features()
    # Only these reach region code. Others, such as those for the kernel, are often hidden in a guest.
    kinds = ("+avx", "+fma", "+sse", "+ssse", "+bmi", "+xop", "+gfni", "+egpr", "+ndd", "+sve")
    usable = (
        each
        for each in reversed(machine.versions())
        if all(host.get(name[1:], True) for name in each.features if name.startswith(kinds))
    )
    return next(usable, None)


def object_code(region: Region, version: Version, symbol: str) -> bytes:
    """A version as a function of the region's constants, which makes only the checks in its own guard."""
    alone = replace(region, parameters=constants_of(region), prologue=(), guard=())
    compiled = Compiled(
        symbol, alone, Schedule(version.machine, (version,), (), real(0), Gate(), 1), cast(Site, None)
    )
    return object_file(partial(write_versions, compiled), version.machine.triple)


def symbol_for(number: int) -> str:
    return f"version{number}"


def timings(
    codes: Sequence[bytes], machine: Machine, workload: Workload, limit_seconds: float = LIMIT_SECONDS
) -> list[Timing | None]:
    """`codes` define `symbol_for(0)` and on. None is for a version whose guard fails, or was not reached."""
    with tempfile.TemporaryDirectory(prefix="pglc-tune-") as scratch:
        library = linked(codes, machine, Path(scratch), "alone.c")
        return raced(library, [(at, MODELLED_THREADS) for at in range(len(codes))], workload, limit_seconds)


def raced(
    library: Path,
    entrants: Sequence[tuple[int, int]],
    workload: Workload,
    limit_seconds: float,
    rounds: int = _ROUNDS,
) -> list[Timing | None]:
    """Each entrant is the number of one of the library's versions, and of the threads that it is offered."""
    job = {
        "library": str(library),
        "entrants": entrants,
        "workload": asdict(workload),
        "rounds": rounds,
        "limit_seconds": limit_seconds,
    }
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PGLC_")}
    try:
        done = subprocess.run(
            [sys.executable, "-P", str(_HERE / "child.py")],
            input=json.dumps(job).encode(),
            capture_output=True,
            timeout=limit_seconds * _WALL_FACTOR + 10,
            env={**environment, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PGLC_DEVICE": "cpu"},
        )
    except subprocess.TimeoutExpired:
        raise Untimeable("the machine was too busy to time it") from None
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    if done.returncode == -signal.SIGPROF and not rows:
        raise Untimeable(f"one run takes more than the limit of {limit_seconds:g} seconds")
    if done.returncode > 0:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Untimeable(f"the timing process failed ({cause})")
    if done.returncode not in (0, -signal.SIGPROF):
        raise Untimeable(f"it stopped on seeded data ({signal.strsignal(-done.returncode)})")
    found: list[Timing | None] = [None] * len(entrants)
    for at, seconds, checksum in rows:
        before = found[at] or Timing((), checksum)
        found[at] = replace(before, runs_seconds=(*before.runs_seconds, seconds))
    return found


def linked(codes: Sequence[bytes], machine: Machine, scratch: Path, harness: str) -> Path:
    """A shared library with no start-up files, so that no part of a system toolchain is needed.

    The `harness` is a C file beside this one.
    """
    names = [f"{symbol_for(at)}.{machine.isa.name.lower()}" for at in range(len(codes))]
    table = [
        f'#include "{_HERE.name}/{harness}"',
        *(f'int32_t v{at}(void *, pglc_call *) __asm__("{name}");' for at, name in enumerate(names)),
        f"const pglc_version pglc_versions[] = {{ {', '.join(f'v{at}' for at in range(len(names)))} }};",
    ]
    objects = [scratch / f"{name}.o" for name in ("runtime", *names)]
    flags = ["-c", "-fPIC", "-ffreestanding", "-w", f"-I{_HERE.parent}", f"-I{_HERE.parent / 'runtime'}"]
    run_tool(clang_command([*flags, "-x", "c", "-", "-o", str(objects[0])]), "\n".join(table).encode())
    for path, code in zip(objects[1:], codes, strict=True):
        path.write_bytes(code)
    library = scratch / "versions.so"
    inputs = map(str, (*objects, runtime_archive()))
    run_tool([str(zig()), "ld.lld", "-shared", "-Bsymbolic", "-o", str(library), *inputs])
    return library
