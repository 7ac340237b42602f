"""Runs one launch on the runtime's simulator or on the RTL, in this process, on arrays of seeded data."""

import ctypes
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from pglc.backends.cgra.configuration import Configuration
from pglc.costmodels.cgra.cycles import PARTS
from pglc.errors import PglcError
from pglc.ir.cgra import Dataflow, Mapping
from pglc.ir.cgra_architecture import MOST_LANES
from pglc.ir.expr import Const, Expr
from pglc.toolchain.cache import PACKAGE, built_once
from pglc.toolchain.clang import run_tool
from pglc.toolchain.runtime import runtime_archive

_MOST_BYTES = 1 << 31
_MOST_ITERATIONS = 1 << 32
_ONE = 0x3F800000
_APART = 200  # bytes from one pointer to the next, so that they see different data
_EXPORTS = """
#include "cgra_config.h"
int64_t bytes_for(const cgra_config *config) { return pglc_cgra_bytes(config); }
void launch(pglc_cgra_session *s, const int64_t *parameters, int64_t *states)
{
    pglc_cgra_launch(s, 0, parameters, states);
}
"""


@cache
def _library(hardware: Path | None) -> ctypes.CDLL:
    linked = ["-Wl,--no-as-needed", str(hardware)] if hardware else []

    def build(directory: Path) -> None:
        flags = ["-fno-pglc", "-shared", "-fPIC", *linked, f"-I{PACKAGE / 'runtime'}", "-x", "c", "-"]
        run_tool(
            [sys.executable, "-m", "pglc", *flags, "-o", str(directory / "simulator.so")], _EXPORTS.encode()
        )

    library = ctypes.CDLL(
        str(built_once("simulator", [str(runtime_archive()), _EXPORTS, *linked], build) / "simulator.so")
    )
    library.bytes_for.restype = ctypes.c_int64
    return library


def _reaches(kernel: Dataflow, values: dict[Expr, int]) -> Iterator[tuple[Expr, int]]:
    """Each pointer, and how many bytes from it the accesses can get in either direction."""
    spans = [values[each] - 1 for each in kernel.trips]
    for buffer in kernel.buffers:
        yield (
            buffer.base,
            sum(
                abs(values[each.stride_bytes])
                * (each.halo + sum(abs(s) * n for s, n in zip(each.slopes, spans, strict=True)))
                for each in buffer.dimensions
            ),
        )
    for base, *slopes in (affine for node in kernel.nodes if node.port for affine in node.affines):
        yield base, sum(abs(values[slope]) * span for slope, span in zip(slopes, spans, strict=True))


def simulated_cycles(
    mapping: Mapping, values: dict[Expr, int], hardware: Path | None = None
) -> dict[str, float]:
    """By PARTS. Time does not depend on data, so an indirect access may as well leave out its index.

    An open loop is run for the count in `values`.
    """
    innermost = mapping.kernel.trips[-1]
    values = values | {innermost: values[innermost] + mapping.overrun}
    kernel, reaches = mapping.kernel, list(_reaches(mapping.kernel, values))
    reach = max((each for _, each in reaches), default=0) + _APART * (len(reaches) + 1)
    if reach > _MOST_BYTES or np.prod([float(values[each]) for each in kernel.trips]) > _MOST_ITERATIONS:
        raise PglcError("the simulator takes arrays of up to 2 GiB and 2^32 iterations: use --model analytic")
    # One array serves every pointer. Pages that no access reaches are never touched.
    data = np.zeros(reach // 2 + 1, np.float32)
    middle = len(data) // 2
    data[middle:] = np.random.default_rng(0).random(len(data) - middle, np.float32)
    known = values | {each: data[middle:].ctypes.data + at * _APART for at, (each, _) in enumerate(reaches)}
    parameters = np.array(
        [
            known.get(p, p.value if isinstance(p, Const) else _ONE if p.type.kind == "float" else 1)
            for p in kernel.parameters
        ],
        np.int64,
    )
    words = np.array(Configuration(mapping, blind=True).words(), np.int32)
    library = _library(hardware)
    memory = np.zeros(library.bytes_for(words.ctypes) + 64, np.uint8)
    table, states = (
        np.array([words.ctypes.data], np.int64),
        np.zeros(MOST_LANES * len(kernel.states), np.int64),
    )
    session = np.array([table.ctypes.data, -(-memory.ctypes.data // 64) * 64, *[0] * len(PARTS), 0], np.int64)
    library.launch(session.ctypes, parameters.ctypes, states.ctypes)
    return dict(zip(PARTS, session[2:-1].tolist(), strict=True))
