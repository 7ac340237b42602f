"""Fitting the GPU model's constants to measured operator times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from pglc.costmodels.gpu.constants import SCALARS, Constants
from pglc.costmodels.gpu.devices import PRESETS, Device
from pglc.costmodels.gpu.operators import COLUMNS, Operator, OperatorGroup, group_operators, operator_of
from pglc.costmodels.gpu.timing import ELEMENT_BYTES, VECTOR_KERNELS, total
from pglc.errors import PglcError
from pglc.support.tables import read_rows

_ROWS_PER_GROUP = 300
_PULL_TO_FIRST_GUESS = 0.1
_TYPICAL_LOG_ERROR = 0.05


@dataclass(frozen=True)
class Measurement:
    operator: Operator
    seconds: float


def read_measurements(folder: Path, devices: Mapping[str, Device] = PRESETS) -> list[Measurement]:
    """The rows of every operators*.csv in `folder`."""
    measurements = [
        Measurement(operator_of(row, devices), row.number("seconds"))
        for path in sorted(folder.glob("operators*.csv"))
        for row in read_rows(path, (*COLUMNS, "seconds"))
    ]
    if not measurements:
        raise PglcError(f"{folder} has no measurements in a file named operators*.csv")
    return measurements


def fit_constants(measurements: Sequence[Measurement], start: Constants | None = None) -> Constants:
    """Fit the fp32 rows, then the fp16 constants to the others. What no row bears on stays as it starts."""
    constants = start or Constants()
    single = [each for each in measurements if each.operator.dtype == "fp32"]
    half = [each for each in measurements if each.operator.dtype != "fp32"]
    constants = _fit(single, constants, [name for name in SCALARS if not name.startswith("fp16_")], [])
    batched = [each for each in single if each.operator.op == "matmul"]
    generations = sorted({f"{each.operator.gpu.compute_capability:.1f}" for each in batched})
    constants = _fit(batched, constants, [], generations)
    return _fit(half, constants, [name for name in SCALARS if name.startswith("fp16_")], [])


def _fit(
    measurements: Sequence[Measurement], start: Constants, scalars: list[str], generations: list[str]
) -> Constants:
    if not measurements:
        return start
    groups = [_thinned(group) for group in group_operators([each.operator for each in measurements])]
    measured = np.log([measurements[row].seconds for group in groups for row in group.positions])
    first = np.log(
        [getattr(start, name) for name in scalars]
        + [start.batched_narrow_tile_cost.get(name, start.narrow_tile_cost) for name in generations]
    )

    def constants(logs: NDArray[np.float64], digits: int = 17) -> Constants:
        values = [float(f"{value:.{digits}g}") for value in np.exp(logs)]
        narrow = dict(zip(generations, values[len(scalars) :], strict=True))
        return replace(
            start,
            **dict(zip(scalars, values, strict=False)),
            batched_narrow_tile_cost={**start.batched_narrow_tile_cost, **narrow},
        )

    def residuals(logs: NDArray[np.float64]) -> NDArray[np.float64]:
        fit = constants(logs)
        predicted = np.log(np.concatenate([total(group.seconds(fit)) for group in groups]))
        return np.concatenate([predicted - measured, _PULL_TO_FIRST_GUESS * (logs - first)])

    # An efficiency above 1 would fit some rows, and mean nothing on another GPU.
    upper = [0.0 if name.endswith(("_efficiency", "_share")) else np.inf for name in scalars + generations]
    best = least_squares(
        residuals, first, bounds=(-np.inf, upper), loss="soft_l1", f_scale=_TYPICAL_LOG_ERROR, ftol=1e-4
    )
    return constants(best.x, digits=4)


def _thinned(group: OperatorGroup) -> OperatorGroup:
    """A seeded sample, so that no one GPU and operator outweighs the rest."""
    kept = np.random.default_rng(0).permutation(len(group.positions))[:_ROWS_PER_GROUP]
    return replace(group, positions=group.positions[kept], shapes=group.shapes[:, kept])


def mean_error(measurements: Sequence[Measurement], constants: Constants) -> float:
    """The mean of |predicted - measured| / measured."""
    predicted = np.empty(len(measurements))
    for group in group_operators([each.operator for each in measurements]):
        predicted[group.positions] = total(group.seconds(constants))
    return float(np.mean(np.abs(predicted / [each.seconds for each in measurements] - 1)))


def roofline_seconds(operator: Operator) -> float:
    """The simple baseline: the larger of the times at peak arithmetic and at peak bandwidth."""
    gpu = operator.gpu
    gflops = gpu.fp32_gflops if ELEMENT_BYTES[operator.dtype] == 4 else gpu.tensor_gflops or gpu.fp32_gflops
    work = 0 if operator.op in VECTOR_KERNELS else operator.batch * operator.m * operator.n * operator.k
    arithmetic = 2 * work / (gflops * 1e9)
    return max(arithmetic, operator.footprint_bytes / (gpu.memory_gb_per_s * 1e9))


def roofline_error(measurements: Sequence[Measurement]) -> float:
    return float(np.mean([abs(roofline_seconds(each.operator) / each.seconds - 1) for each in measurements]))
