"""What the timing model knows of a GPU, real or imagined. Every figure may be an array of many GPUs'."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.gpu.devices import Device

Numbers: TypeAlias = float | NDArray[np.float64]

NVLINK_BYTES_PER_S = 25e9
_PCIE_BYTES_PER_S = 16e9
# The A100's L2 delivers 5,120 bytes a cycle to 108 cores. Every GPU is given the same for each core.
_PORT_BYTES_PER_CYCLE = 5120 / 108


@dataclass(frozen=True)
class Hardware:
    """A core (an SM) has `sublanes` schedulers, each with a systolic array and a share of the fp32 lanes."""

    cores: Numbers
    sublanes: Numbers
    fp32_lanes_per_core: Numbers
    array_rows: Numbers
    array_columns: Numbers
    sram_bytes: Numbers
    l2_bytes: Numbers
    dram_bytes: Numbers
    dram_bytes_per_s: Numbers
    link_bytes_per_s: Numbers
    clock_hz: float
    array_clock_hz: float
    base_clock_hz: float
    has_arrays: bool
    hbm: bool
    compute_capability: float

    @classmethod
    def of(cls, device: Device) -> "Hardware":
        return cls(
            cores=device.sms,
            sublanes=4,
            fp32_lanes_per_core=device.fp32_lanes_per_sm,
            array_rows=16,
            array_columns=device.tensor_macs_per_sm / (4 * 16),
            sram_bytes=device.sram_kb_per_sm * 2**10,
            l2_bytes=device.l2_mb * 2**20,
            dram_bytes=device.memory_gb * 2**30,
            dram_bytes_per_s=device.memory_gb_per_s * 1e9,
            link_bytes_per_s=device.links * NVLINK_BYTES_PER_S or _PCIE_BYTES_PER_S,
            clock_hz=device.clock_mhz * 1e6,
            array_clock_hz=device.clock_mhz * device.tensor_clock_share * 1e6,
            base_clock_hz=device.base_clock_mhz * 1e6,
            has_arrays=device.tensor_macs_per_sm > 0,
            hbm=device.hbm,
            compute_capability=device.compute_capability,
        )

    @property
    def port_bytes_per_s(self) -> float:
        """What one core can draw from the L2."""
        return _PORT_BYTES_PER_CYCLE * self.clock_hz
