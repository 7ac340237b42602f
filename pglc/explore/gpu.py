"""GPU designs for transformer inference, as a problem for the search engine."""

import inspect
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

from pglc.costmodels.gpu import timing
from pglc.costmodels.gpu.constants import Constants, shipped_constants
from pglc.costmodels.gpu.design import Design
from pglc.costmodels.gpu.inference import memory_bytes, phase_seconds, require_memory
from pglc.costmodels.gpu.workload import Workload
from pglc.explore.problem import Metric, Numbers, ResourceMap
from pglc.explore.space import Space

_ON_CHIP = ("tensor", "vector", "l2", "dram")


@dataclass(frozen=True)
class GpuProblem:
    """The eight parameters and three objectives of LUMINA, against an A100."""

    workload: Workload = field(default_factory=Workload)
    constants: Constants = field(default_factory=shipped_constants)

    metrics: ClassVar[tuple[Metric, ...]] = (
        Metric("ttft", "seconds", overlapping=_ON_CHIP),
        Metric("tpot", "seconds", overlapping=_ON_CHIP),
        Metric("area", "mm2"),
        Metric("memory_use", "of capacity", objective=False, at_most=1),
    )
    space: ClassVar[Space] = Space(
        {
            "links": (6, 12, 18, 24),
            "cores": (1, 2, 4, 8, 16, 32, 64, 96, 108, 128, 132, 136, 140, 256),
            "sublanes": (1, 2, 4, 8),
            "systolic_array": (4, 8, 16, 32, 64, 128),
            "vector_width": (4, 8, 16, 32, 64, 128),
            "sram_kb": (32, 64, 128, 192, 256, 512, 1024),
            "global_buffer_mb": (32, 64, 128, 256, 320, 512, 1024),
            "memory_channels": tuple(range(1, 13)),
        }
    )
    reference: ClassVar[Mapping[str, int]] = asdict(Design())
    rules: ClassVar[ResourceMap] = {
        "tensor": {"cores": -1, "sublanes": -1, "systolic_array": -2},
        "vector": {"cores": -1, "sublanes": -1, "vector_width": -1},
        "l2": {"cores": -1, "sram_kb": -0.5, "sublanes": -0.25, "vector_width": -0.25},
        "dram": {"memory_channels": -1},
        "interconnect": {"links": -1},
        "launch": {},
        "arrays": {"cores": 1, "sublanes": 1, "systolic_array": 2},
        "vector_units": {"cores": 1, "sublanes": 1, "vector_width": 1},
        "sram": {"cores": 1, "sram_kb": 1},
        "crossbar": {"cores": 1},
        "global_buffer": {"global_buffer_mb": 1},
        "memory_interface": {"memory_channels": 1},
        "link_interface": {"links": 1},
        "other": {},
        "memory_use": {"memory_channels": -1},
    }

    def __post_init__(self) -> None:
        require_memory(self.workload, float(Design().hardware().dram_bytes), "the reference A100")

    def settings(self) -> Mapping[str, Any]:
        workload = asdict(self.workload)
        # A study resumes only with the settings that it stored, and these are optional there.
        for name in ("full_share", "dense_share", "dense_ffn_width", "shared_ffn_width"):
            if not workload["model"][name]:
                del workload["model"][name]
        return {"problem": "gpu", "workload": workload}

    def source(self) -> str:
        parts: tuple[Any, ...] = (
            Design, timing.matmul_seconds, timing.array_cycles, timing.tile_fits, timing.vector_seconds,
            timing.transfer_seconds, GpuProblem.evaluate,
        )  # fmt: skip
        return "\n".join(inspect.getsource(part) for part in parts)

    def evaluate(self, params: Mapping[str, Numbers]) -> Mapping[str, Mapping[str, Numbers]]:
        candidate = Design(**params)
        gpu = candidate.hardware()
        return {
            "ttft": phase_seconds(gpu, self.workload, self.constants, prefill=True),
            "tpot": phase_seconds(gpu, self.workload, self.constants, prefill=False),
            "area": candidate.area_mm2(),
            "memory_use": {"memory_use": memory_bytes(self.workload) / gpu.dram_bytes},
        }
