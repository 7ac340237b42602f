"""Measuring a block's cycles per iteration on this machine, without performance counters.

A block is unrolled to two lengths, and the difference of their times cancels the harness's own. Every sample
also times a chain of dependent additions, which turns time-stamp ticks into cycles whatever the clock does.

A loop of no-ops shows when another hardware thread shares the core, and such samples are discarded. A block
is kept if most samples lie within 4% of their median, and a second pass agrees.
"""

import bisect
import os
import signal
import statistics
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import iced_x86 as iced
import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.block.decoding import decode
from pglc.costmodels.block.features import INITIAL_STATE
from pglc.errors import PglcError
from pglc.toolchain import clang
from pglc.training.block.screening import objection

SAMPLES = 20
REPEATS = 48
CHAIN_CYCLES = 16384
BODY_BYTES = 1 << 16
SHORT_BODY_INSTRUCTIONS = 256
LONG_BODY_FACTOR = 3
TOLERANCE = 0.04

_WARM_UP_SAMPLES = 3
_STATIC_DATA_OFFSET = 1 << 28
_NOT_CONFINED = 3
_FAILURES = {
    1: "touches an address that cannot be mapped",
    2: "touches too many pages",
    -signal.SIGILL: "is not supported by this CPU",
    -signal.SIGFPE: "divides by zero or overflows",
    -signal.SIGPROF: "runs out of time",
}
UNSTABLE = "is unstable"
CROWDED = "never had the core to itself"


@dataclass(frozen=True)
class Dropped:
    """A block with no measurement. `reason` completes "the block ..."."""

    reason: str


class Profiler:
    """The near end of a running harness, which forks a confined child for each measurement."""

    def __init__(self, harness: subprocess.Popen[bytes]) -> None:
        self._harness = harness
        self._crowding_seen: list[float] = []

    def measure(self, code: bytes) -> float | Dropped:
        """Cycles per iteration, from one child process."""
        if reason := objection(code):
            raise PglcError(f"refusing to run the block: {reason}")
        copies = -(-SHORT_BODY_INSTRUCTIONS // len(decode(code)))
        status, ticks = self._exchange([unrolled(code, copies), unrolled(code, copies * LONG_BODY_FACTOR)])
        if status == _NOT_CONFINED:
            raise PglcError("this kernel will not confine the profiler's child process with seccomp")
        if status:
            return Dropped(_FAILURES.get(status, "crashes"))
        nothing, chain, crowding, short, long = ticks[_WARM_UP_SAMPLES:].T
        cycles_per_tick = CHAIN_CYCLES / np.maximum(chain - nothing, 1)
        cycles = (long - short) * cycles_per_tick / (REPEATS * copies * (LONG_BODY_FACTOR - 1))
        crowding = (crowding - nothing) * cycles_per_tick
        # The core is taken to be ours alone in the fastest of all the runs so far.
        bisect.insort(self._crowding_seen, statistics.median(crowding.tolist()))
        alone = self._crowding_seen[len(self._crowding_seen) // 50]
        quiet = cycles[abs(crowding / alone - 1) < TOLERANCE]
        return steady_value(quiet.tolist()) if len(quiet) >= SAMPLES // 2 else Dropped(CROWDED)

    def _exchange(self, bodies: list[bytes]) -> tuple[int, NDArray[np.float64]]:
        assert self._harness.stdin and self._harness.stdout
        self._harness.stdin.write(b"".join(struct.pack("<I", len(body)) + body for body in bodies))
        self._harness.stdin.flush()
        size = 4 * (1 + 5 * SAMPLES)
        if len(reply := self._harness.stdout.read(size)) < size:
            raise PglcError(f"the profiler's harness stopped, with status {self._harness.wait()}")
        words = np.frombuffer(reply, np.uint32)
        return os.waitstatus_to_exitcode(int(words[0])), words[1:].reshape(SAMPLES, 5).astype(np.float64)


def steady_value(samples: Sequence[float]) -> float | Dropped:
    """The median, if most of the samples agree with it.

    Not the minimum: a sample is a difference and a ratio, so an interruption can lower it too.
    """
    median = statistics.median(samples)
    agreeing = sum(abs(sample - median) < TOLERANCE * median for sample in samples)
    return median if agreeing >= 0.6 * len(samples) else Dropped(UNSTABLE)


@contextmanager
def profiler() -> Iterator[Profiler]:
    if (os.uname().sysname, clang.MACHINE) != ("Linux", "x86_64"):
        raise PglcError("the block profiler runs on x86-64 Linux only")
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        program = _build(Path(scratch))
        with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={}) as harness:
            yield Profiler(harness)


def _build(directory: Path) -> Path:
    constants = {
        "SAMPLES": SAMPLES,
        "REPEATS": REPEATS,
        "CHAIN_CYCLES": CHAIN_CYCLES,
        "BODY_BYTES": BODY_BYTES,
        **INITIAL_STATE,
    }
    source, compiled, program = (
        Path(__file__).with_name("harness.c"),
        directory / "h.o",
        directory / "harness",
    )
    flags = ["-O1", "-march=native", "-ffreestanding", "-fPIE", "-fno-stack-protector"]
    flags += [f"-D{name}={value}" for name, value in constants.items()]
    clang.run_tool(clang.clang_command([*flags, "-c", str(source), "-o", str(compiled)]))
    clang.run_tool(
        [str(clang.zig()), "ld.lld", "--image-base=0x100000000000", str(compiled), "-o", str(program)]
    )
    return program


def unrolled(code: bytes, copies: int) -> bytes:
    """Copies of a block, in which each RIP-relative operand keeps one aligned target."""
    body = bytearray(code * copies)
    decoder = iced.Decoder(64, code)
    for found in decoder:
        if found.is_ip_rel_memory_operand:
            field = found.ip + decoder.get_constant_offsets(found).displacement_offset
            size = iced.MemorySizeExt.size(found.memory_size) or 1
            target = _STATIC_DATA_OFFSET + found.memory_displacement % 4096 // size * size
            for start in range(0, len(body), len(code)):
                struct.pack_into("<i", body, start + field, target - start - found.next_ip)
    return bytes(body)
