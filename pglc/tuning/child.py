"""The process that times versions of a region. It reads a job as JSON, and prints a line for each run.

It is run as a script, and imports nothing of pglc.
"""

import ctypes
import json
import math
import mmap
import resource
import signal
import sys
import time
import zlib
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SEED = 1
_MARGIN_BYTES = 1 << 16  # a copy of an operand may read past what the loop reads
_WORKSPACE_BYTES = 1 << 30
_SHORTEST_RUN_SECONDS, _LONG_RUN_SECONDS = 1e-3, 0.02
_MOST_CALLS = 200
_PERIOD = 100_003  # of the seeded data


class Memory:
    """The frame and the arrays. Like a large block from malloc, each array starts 16 bytes into a line."""

    def __init__(self, workload: dict[str, Any]) -> None:
        self.results: list[str] = workload["results"]
        self.frame = np.array([*workload["frame"], *[0] * len(self.results)], np.uint64)
        self.random = np.random.default_rng(_SEED)
        self.held: list[NDArray[Any]] = []
        self.written: list[tuple[NDArray[Any], NDArray[Any]]] = []
        tables: dict[int, list[tuple[range, int, int]]] = {}
        for buffer in workload["buffers"]:
            rows = range(*buffer["rows"] or (1,))
            first = buffer["first"] // 16 * 16
            pitch = (buffer["end"] - first + 31) // 16 * 16
            base = self._seeded(pitch * len(rows), buffer["dtype"], buffer["written"]) - first
            if buffer["rows"]:
                tables.setdefault(buffer["slot"], []).append((rows, base, pitch))
            else:
                self.frame[buffer["slot"]] = base
        for slot, columns in tables.items():
            low = min(rows.start for rows, _, _ in columns)
            table = self._allocated(max(rows.stop for rows, _, _ in columns) - low + 8)
            for rows, base, pitch in columns:
                pointers = np.ndarray(len(rows), np.int64, table, rows.start - low, (rows.step,))
                pointers[:] = base + pitch * np.arange(len(rows))
            self.frame[slot] = table.ctypes.data - low

    def _allocated(self, size_bytes: int) -> NDArray[np.uint8]:
        self.held.append(_mapped(size_bytes + 2 * _MARGIN_BYTES))
        start = _MARGIN_BYTES + 16 + 576 * len(self.held) % 4096
        return self.held[-1][start : start + size_bytes]

    def _seeded(self, size_bytes: int, dtype: str, is_written: bool) -> int:
        """Positive values, which divide without a trap and do not decay into subnormal numbers."""
        array = self._allocated(size_bytes).view(dtype)
        low, high = (0.5, 1) if array.dtype.kind == "f" else (1, 100)
        pattern = self.random.uniform(low, high, min(_PERIOD, len(array) + 1)).astype(dtype)
        _fill(array, pattern)
        if is_written:
            self.written.append((array, pattern))
        return int(array.ctypes.data)

    def reset(self) -> None:
        for array, pattern in self.written:
            _fill(array, pattern)

    def checksum(self) -> int:
        """Of all that the region wrote, with every NaN alike."""
        slots = self.frame[len(self.frame) - len(self.results) :].reshape(-1, 1)
        results = [slot.view(dtype)[:1] for slot, dtype in zip(slots, self.results, strict=True)]
        total = 0
        for array in (*results, *(array for array, _ in self.written)):
            if array.dtype.kind == "f":
                array[np.isnan(array)] = np.nan
            total = zlib.crc32(array.data, total)
        return total


def _mapped(size_bytes: int) -> NDArray[np.uint8]:
    return np.frombuffer(mmap.mmap(-1, size_bytes, mmap.MAP_PRIVATE), np.uint8)


def _fill(array: NDArray[Any], pattern: NDArray[Any]) -> None:
    whole = len(array) // len(pattern) * len(pattern)
    array[:whole].reshape(-1, len(pattern))[:] = pattern
    array[whole:] = pattern[: len(array) - whole]


def main() -> None:
    job = json.load(sys.stdin)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.setitimer(signal.ITIMER_PROF, job["limit_seconds"])  # its signal ends the process
    for name in ("libm.so.6", "libgcc_s.so.1"):
        with suppress(OSError):
            ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
    library = ctypes.CDLL(job["library"])
    pointer, number = ctypes.c_void_p, ctypes.c_int64
    library.pglc_run_alone.argtypes = [pointer, pointer, number, number, pointer, number]
    memory = Memory(job["workload"])
    workspace = _mapped(_WORKSPACE_BYTES)
    entrants = job["entrants"]
    versions = (pointer * (1 + max(number for number, _ in entrants))).in_dll(library, "pglc_versions")
    has_threads = hasattr(library, "pglc_uses_threads")
    clock = time.perf_counter if has_threads else time.thread_time

    def run(at: int, calls: int) -> float | None:
        number, threads = entrants[at]
        started = clock()
        held = library.pglc_run_alone(
            versions[number],
            memory.frame.ctypes.data,
            threads,
            calls,
            workspace.ctypes.data,
            len(workspace),
        )
        return (clock() - started) / calls if held else None

    best: dict[int, float] = {}
    for at in range(len(entrants)):
        memory.reset()
        if (seconds := run(at, 1)) is not None:
            best[at] = seconds
            print(json.dumps([at, seconds, memory.checksum()]), flush=True)
    # The versions take random turns, so that a slow spell of the machine falls on all alike.
    for repeat in range(job["rounds"]):
        for at in memory.random.permutation(list(best)).tolist():
            calls = min(_MOST_CALLS, math.ceil(_SHORTEST_RUN_SECONDS / max(best[at], 1e-9)))
            memory.reset()
            if has_threads and best[at] < _LONG_RUN_SECONDS:  # wakes the workers, and fills their caches
                run(at, calls)
            best[at] = run(at, calls) or best[at]
            print(json.dumps([at, best[at], None]), flush=True)
        if time.process_time() > job["limit_seconds"] / (8 if repeat >= 3 else 2):
            break


if __name__ == "__main__":
    main()
