"""CGRA designs for calls of C functions, as a problem for the search engine."""

import hashlib
import inspect
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pglc.backends.cgra.cost import MappedFunction
from pglc.costmodels.cgra import bounds, energy
from pglc.costmodels.cgra.cycles import PARTS
from pglc.costmodels.cgra.description import read_architecture
from pglc.costmodels.estimate import Estimate, KernelCost
from pglc.driver.token_cost import Query, TokenModel
from pglc.errors import PglcError
from pglc.explore.cgra_design import SPACE, params_of, resized
from pglc.explore.problem import Metric, Numbers, ResourceMap
from pglc.explore.space import Space
from pglc.frontend.kernel_source import loops_of
from pglc.frontend.loops import SourceLoop
from pglc.ir.cgra_architecture import Architecture
from pglc.support.pool import WORKER_LOCK

_ENERGIES = "units mesh control crossbar dma clock configuration scratchpad leakage external".split()
_RULES: ResourceMap = {
    "setup": {},
    "steady": {"lanes": -1, "rows": -0.25, "columns": -0.25},
    "drain": {"lanes": -1},
    "transfers": {"dma_bytes": -1},
    "stalls": {"banks": -1},
    "host": {},
    "units_energy": {},
    "mesh_energy": {},
    "control_energy": {"lanes": -0.5},
    "crossbar_energy": {"banks": 0.5},
    "dma_energy": {},
    "clock_energy": {"rows": 0.5, "columns": 0.5},
    "configuration_energy": {"lanes": -1},
    "leakage_energy": {"rows": 1, "columns": 1, "lanes": 0.5, "scratchpad_kib": 0.25},
    "scratchpad_energy": {"scratchpad_kib": 0.5, "banks": -0.5},
    "external_energy": {},
    "host_energy": {},
    "units_area": {"rows": 1, "columns": 1, "lanes": 1},
    "mesh_area": {"rows": 1, "columns": 1, "lanes": 1},
    "control_area": {"rows": 1, "columns": 1, "lanes": 0.5},
    "configuration_area": {"rows": 1, "columns": 1},
    "scratchpad_area": {"scratchpad_kib": 1, "rows": 1, "columns": 1},
    "crossbar_area": {"rows": 1, "columns": 1, "lanes": 1, "banks": 1},
    "dma_area": {"dma_bytes": 1},
    "devices": {},
}
_PREDICTED_SLACK = 2  # a prediction scales the CPU's part with the rest


@dataclass(frozen=True)
class Call:
    """`values` are those of the integer arguments and globals that the cost depends on."""

    function: str
    values: Mapping[str, int] = field(default_factory=dict)
    times: int = 1


class CgraProblem:
    """Each design is compiled for and then costed, as `pglc cost kernel --device cgra` would.

    Unless it is `screened`: then a design keeps the token model's prediction, unmapped, if by that it cannot
    beat the reference. Its metric `screened` is then 2 instead of 1.
    """

    metrics: tuple[Metric, ...] = (
        Metric("cycles", "cycles", overlapping=("steady", "transfers")),
        Metric("energy", "joules"),
        Metric("area", "mm2"),
        # 2 if the CPU must take over work. The limit lies halfway, since forecasts of it are not whole.
        Metric("devices", "devices", objective=False, at_most=1.5),
    )
    space: ClassVar[Space] = SPACE
    rules: ResourceMap = _RULES
    block_designs: ClassVar[int] = 64

    def __init__(
        self,
        file: str | os.PathLike[str],
        calls: Iterable[Call],
        *,
        cgra: str | Path = "vector",
        flags: Sequence[str] = (),
        screened: bool = False,
    ) -> None:
        """`cgra` is the reference: a preset's name or an architecture file."""
        self._file, self._calls, self._flags = Path(file).absolute(), tuple(calls), tuple(flags)
        self._array, self._screened = read_architecture(cgra), screened
        if screened:
            self.metrics += (Metric("screened", "screened", objective=False),)
            self.rules = {**self.rules, "screened": {}}
        try:
            self._digest = hashlib.sha256(self._file.read_bytes()).hexdigest()
        except OSError as error:
            raise PglcError(f"cannot read {file}: {error.strerror}") from error
        costs = self._costs(self._array)
        self._reference_cycles, self._reference_joules = _totals(costs)
        if not self._reference_cycles["steady"]:
            notes = dict.fromkeys(note for cost, _ in costs for note in cost.cycles.notes)
            raise PglcError("\n".join(["no loop runs on the reference CGRA at these sizes", *notes]))
        if not sum(self._reference_joules.values()) or not sum(energy.area_mm2(self._array).values()):
            raise PglcError(f"{cgra} gives the reference no energy or no area to compare designs with")

    def __getstate__(self) -> dict[str, Any]:
        """Another process parses the file for itself."""
        return {name: value for name, value in vars(self).items() if name not in ("_loops", "_model")}

    @property
    def reference(self) -> Mapping[str, int]:
        return params_of(self._array)

    def settings(self) -> Mapping[str, Any]:
        return {
            "problem": "cgra",
            "source": self._digest,
            "workload": [asdict(call) for call in self._calls],
            "flags": self._flags,
            "architecture": _described(self._array),
            "screened": self._screened or None,
        }

    def source(self) -> str:
        parts: tuple[Any, ...] = (
            resized, bounds.unit_bounds, energy.energy_terms, energy.area_terms, energy.area_mm2, _totals,
        )  # fmt: skip
        return "\n".join(map(inspect.getsource, parts))

    def evaluate(self, params: Mapping[str, Numbers]) -> Mapping[str, Mapping[str, Numbers]]:
        grid = np.broadcast(*params.values())
        designs = [self._parts(dict(zip(params, map(int, values), strict=True))) for values in grid]
        return {
            metric: {
                name: np.reshape([design[metric][name] for design in designs], grid.shape) for name in parts
            }
            for metric, parts in designs[0].items()
        }

    def _parts(self, params: Mapping[str, int]) -> dict[str, dict[str, float]]:
        array = resized(self._array, params)
        predicted = None
        if array == self._array:
            cycles, joules = self._reference_cycles, self._reference_joules
        else:
            predicted = self._screened_out(array) if self._screened else None
            cycles, joules = _totals(predicted or self._costs(array), self._slowness(array))
        falls_back = cycles["host"] > self._reference_cycles["host"] * (
            _PREDICTED_SLACK if predicted else 1 + 1e-9
        )
        # The CPU's energy is not modelled, so what a design leaves to it must not look like a saving.
        saved = max(0.0, sum(self._reference_joules.values()) - sum(joules.values()))
        return {
            "cycles": cycles,
            "energy": joules | {"host_energy": saved if falls_back else 0.0},
            "area": {f"{name}_area": each for name, each in energy.area_mm2(array).items()},
            "devices": {"devices": 1.0 + falls_back},
            **({"screened": {"screened": 1.0 + bool(predicted)}} if self._screened else {}),
        }

    def _slowness(self, array: Architecture) -> float:
        """The reference's cycles in one of this array's."""
        return self._array.clock_mhz / array.clock_mhz

    @cached_property
    def _model(self) -> TokenModel:
        return TokenModel()

    def _screened_out(self, array: Architecture) -> list[tuple[KernelCost, int]] | None:
        """The predicted costs, if even the low end of some objective is no better than the reference's."""
        with WORKER_LOCK:
            queries = (
                Query(self._file, c.function, c.values, cgra=array, flags=self._flags) for c in self._calls
            )
            costs = [(self._model.predict(q), c.times) for q, c in zip(queries, self._calls, strict=True)]
        may_win = (
            self._slowness(array) * sum(times * _least(cost.cycles) for cost, times in costs)
            < sum(self._reference_cycles.values())
            and sum(times * _least(cost.energy) for cost, times in costs)
            < sum(self._reference_joules.values())
            and sum(energy.area_mm2(array).values()) < sum(energy.area_mm2(self._array).values())
        )
        return None if may_win else costs

    @cached_property
    def _loops(self) -> dict[str, list[SourceLoop]]:
        functions = dict.fromkeys(call.function for call in self._calls)
        return {name: loops_of(self._file, name, self._flags) for name in functions}

    def _costs(self, array: Architecture) -> list[tuple[KernelCost, int]]:
        with WORKER_LOCK:
            mapped = {name: MappedFunction(loops, array) for name, loops in self._loops.items()}
            return [(mapped[call.function].cost(call.values), call.times) for call in self._calls]


def _described(array: Architecture) -> dict[str, Any]:
    """Without the clock, energies and areas that it leaves to the model."""
    own, defaults = asdict(array), asdict(Architecture(array.grid))
    if not own.pop("gives_clock"):
        del own["clock_mhz"]
    for name, section in own.items():
        for key in (
            [each for each in section if "_pj" in each or "area" in each] if type(section) is dict else ()
        ):
            if section[key] == defaults[name][key]:
                del section[key]
    return own | {"bits": None if array.bits == 32 else array.bits}


def _least(estimate: Estimate | None) -> float:
    return estimate.interval[0] if estimate and estimate.interval else 0.0


def _totals(
    costs: Sequence[tuple[KernelCost, int]], slowness: float = 1
) -> tuple[dict[str, float], dict[str, float]]:
    """Cycles of the reference's clock, and joules, by resource.

    `steady` is II cycles for each vector of `lanes` iterations, and `drain` is the pipeline's emptying.
    `transfers` is the wait for DMA, `stalls` are bank conflicts, and `host` is the loops on the CPU.
    """
    cycles = {
        name: slowness * sum(times * cost.cycles.breakdown.get(name, 0.0) for cost, times in costs)
        for name in (*PARTS, "host")
    }
    joules = {
        f"{name}_energy": sum(
            times * cost.energy.breakdown.get(name, 0.0) for cost, times in costs if cost.energy
        )
        for name in _ENERGIES
    }
    return cycles, joules
