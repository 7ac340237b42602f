"""The time of single operators on real GPUs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.estimate import Estimate
from pglc.costmodels.gpu.constants import Constants, shipped_constants
from pglc.costmodels.gpu.devices import PRESETS, Device, find_device
from pglc.costmodels.gpu.hardware import Hardware
from pglc.costmodels.gpu.timing import ELEMENT_BYTES, VECTOR_KERNELS, Seconds, matmul_seconds, vector_seconds
from pglc.errors import PglcError
from pglc.support.tables import LARGEST_NUMBER, Row, read_rows

COLUMNS = ("gpu", "op", "dtype", "batch", "m", "n", "k")
_OPS = ("matmul", "linear", *VECTOR_KERNELS)


@dataclass(frozen=True)
class Operator:
    """`matmul` is `batch` products of m x k by k x n, and `linear` shares its weights among them.

    The others work on `batch` x m rows of n elements, and ignore k.
    """

    gpu: Device
    op: str
    dtype: str
    batch: int
    m: int
    n: int
    k: int = 1

    def __post_init__(self) -> None:
        if self.op not in _OPS:
            raise PglcError(f"unknown operator {self.op!r}; choose from {', '.join(_OPS)}")
        if self.dtype not in ELEMENT_BYTES:
            raise PglcError(f"unknown dtype {self.dtype!r}; choose from {', '.join(ELEMENT_BYTES)}")
        if not all(1 <= size <= LARGEST_NUMBER for size in (self.batch, self.m, self.n, self.k)):
            raise PglcError("batch, m, n and k must be from 1 to 2^53")

    @property
    def footprint_bytes(self) -> int:
        if self.op in VECTOR_KERNELS:
            elements = VECTOR_KERNELS[self.op].arrays * self.batch * self.m * self.n
        else:
            weights = self.k * self.n * (1 if self.op == "linear" else self.batch)
            elements = self.batch * self.m * (self.k + self.n) + weights
        return elements * ELEMENT_BYTES[self.dtype]


@dataclass(frozen=True)
class OperatorGroup:
    """Operators that differ only in shape, timed together. `shapes` has the rows batch, m, n and k."""

    gpu: Device
    op: str
    dtype: str
    positions: NDArray[np.intp]
    shapes: NDArray[np.float64]

    def seconds(self, fit: Constants) -> Seconds:
        gpu, (batch, m, n, k) = Hardware.of(self.gpu), self.shapes
        if self.op in VECTOR_KERNELS:
            return vector_seconds(gpu, self.op, self.dtype, batch * m, n, fit)
        return matmul_seconds(gpu, self.dtype, batch, m, n, k, fit, linear=self.op == "linear")


def group_operators(operators: Sequence[Operator]) -> list[OperatorGroup]:
    positions = defaultdict(list)
    for position, operator in enumerate(operators):
        positions[operator.gpu, operator.op, operator.dtype].append(position)
    shapes = np.array([(each.batch, each.m, each.n, each.k) for each in operators], dtype=float).T
    return [
        OperatorGroup(*kind, np.array(members), shapes[:, members]) for kind, members in positions.items()
    ]


def estimate_operators(operators: Sequence[Operator], constants: Constants | None = None) -> list[Estimate]:
    """Seconds for each operator, launch included, broken down by resource."""
    estimates = {}
    for group in group_operators(operators):
        seconds = group.seconds(constants or shipped_constants())
        table = np.column_stack(np.broadcast_arrays(*seconds.values())).tolist()
        for position, parts in zip(group.positions.tolist(), table, strict=True):
            breakdown = dict(zip(seconds, parts, strict=True))
            estimates[position] = Estimate.sum_of(breakdown, "seconds", _notes(operators[position]))
    return [estimates[position] for position in range(len(operators))]


def _notes(operator: Operator) -> tuple[str, ...]:
    if operator.footprint_bytes <= operator.gpu.memory_gb * 2**30:
        return ()
    return (
        f"the operands take {operator.footprint_bytes / 2**30:.1f} GB and do not fit in the "
        f"{operator.gpu.memory_gb:g} GB of the {operator.gpu.name}; the time is as if they did",
    )


def operator_of(row: Row, devices: Mapping[str, Device]) -> Operator:
    gpu, op, dtype = row.word("gpu"), row.word("op"), row.word("dtype")
    shape = row.count("batch"), row.count("m"), row.count("n"), 1 if op in VECTOR_KERNELS else row.count("k")
    try:
        return Operator(find_device(gpu, devices), op, dtype, *shape)
    except PglcError as error:
        raise PglcError(f"{row.place}: {error}") from None


def read_operators(path: Path, devices: Mapping[str, Device] = PRESETS) -> list[Operator]:
    return [operator_of(row, devices) for row in read_rows(path, COLUMNS)]
