"""A GPU made of the A100's parts in other quantities: its hardware and its die area at 7 nm."""

from dataclasses import dataclass, replace

from pglc.costmodels.gpu.devices import PRESETS
from pglc.costmodels.gpu.hardware import NVLINK_BYTES_PER_S, Hardware, Numbers

# LLMCompass's channel, at a round 3.2 Gb/s for each pin. The A100's own run 0.4% slower.
_CHANNEL_BYTES_PER_S = 1024 * 3.2e9 / 8
_CHANNEL_BYTES = 16 * 2**30

# Each is a part of the A100's die, as LLMCompass gives it, over the number of its units. A core's 3.72 mm2
# is divided by LLMCompass's transistor and bit-cell figures; registers and control go with the vector lanes.
_MM2_PER_MAC = 0.000275
_MM2_PER_VECTOR_LANE = 0.0229
_MM2_PER_SRAM_KB = 0.00265
_MM2_PER_CROSSBAR_PORT = 0.597
_MM2_PER_BUFFER_MB = 2.49
_MM2_PER_CHANNEL = 14.96
_MM2_PER_LINK = 1.75
_MM2_FIXED = 40.0


@dataclass(frozen=True)
class Design:
    """The defaults are the enabled parts of an A100. Any figure may be an array."""

    links: Numbers = 12
    cores: Numbers = 108
    sublanes: Numbers = 4
    systolic_array: Numbers = 16
    vector_width: Numbers = 32
    sram_kb: Numbers = 192
    global_buffer_mb: Numbers = 40
    memory_channels: Numbers = 5

    def hardware(self) -> Hardware:
        return replace(
            Hardware.of(PRESETS["a100"]),
            cores=self.cores,
            sublanes=self.sublanes,
            # The width counts fp16 lanes, two to each fp32 lane.
            fp32_lanes_per_core=self.sublanes * self.vector_width / 2,
            array_rows=self.systolic_array,
            array_columns=self.systolic_array,
            sram_bytes=self.sram_kb * 2**10,
            l2_bytes=self.global_buffer_mb * 2**20,
            dram_bytes=self.memory_channels * _CHANNEL_BYTES,
            dram_bytes_per_s=self.memory_channels * _CHANNEL_BYTES_PER_S,
            link_bytes_per_s=self.links * NVLINK_BYTES_PER_S,
        )

    def area_mm2(self) -> dict[str, Numbers]:
        """By part. The parts add up to the die."""
        sublanes = self.cores * self.sublanes
        return {
            "arrays": sublanes * self.systolic_array**2 * _MM2_PER_MAC,
            "vector_units": sublanes * self.vector_width * _MM2_PER_VECTOR_LANE,
            "sram": self.cores * self.sram_kb * _MM2_PER_SRAM_KB,
            "crossbar": self.cores * _MM2_PER_CROSSBAR_PORT,
            "global_buffer": self.global_buffer_mb * _MM2_PER_BUFFER_MB,
            "memory_interface": self.memory_channels * _MM2_PER_CHANNEL,
            "link_interface": self.links * _MM2_PER_LINK,
            "other": _MM2_FIXED,
        }
