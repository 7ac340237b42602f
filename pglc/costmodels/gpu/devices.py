"""GPUs as their public specifications describe them. Nothing here is fitted or measured."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType

from pglc.errors import PglcError
from pglc.support.tables import Row, read_rows


@dataclass(frozen=True)
class Device:
    """One GPU. `base_clock_mhz` is the clock that the vendor guarantees within the power limit."""

    name: str
    sms: int
    fp32_lanes_per_sm: int
    clock_mhz: float
    base_clock_mhz: float
    memory_gb_per_s: float
    memory_gb: float
    l2_mb: float
    sram_kb_per_sm: float
    tensor_macs_per_sm: int
    """Dense fp16 multiply-adds a cycle; 0 without tensor cores."""
    hbm: bool
    compute_capability: float
    links: int = 0
    """NVLinks. Without any, GPUs talk over PCIe."""
    tensor_clock_share: float = 1
    """Of `clock_mhz`, where the tensor cores have a lower boost clock."""

    @property
    def fp32_gflops(self) -> float:
        return 2 * self.sms * self.fp32_lanes_per_sm * self.clock_mhz / 1e3

    @property
    def tensor_gflops(self) -> float:
        return 2 * self.sms * self.tensor_macs_per_sm * self.clock_mhz * self.tensor_clock_share / 1e3


_A100 = Device("a100", 108, 64, 1410, 1275, 2039, 80, 40, 192, 1024, True, 8.0, links=12)
_PCIE = replace(_A100, links=0)
_H100 = Device("h100", 132, 128, 1980, 1590, 3350, 80, 50, 256, 2048, True, 9.0, links=18)

# The clocks are those at which NVIDIA's data sheets rate each card.
_CARDS = {
    "A100 SXM4 80 GB": _A100,
    "A100 PCIe 40 GB": replace(
        _PCIE, name="a100-pcie-40gb", base_clock_mhz=765, memory_gb_per_s=1555, memory_gb=40
    ),
    "A100 PCIe 80 GB": replace(_PCIE, name="a100-pcie-80gb", base_clock_mhz=1065, memory_gb_per_s=1935),
    "H100 SXM5 80 GB": replace(_H100, tensor_clock_share=1830 / 1980),
    "L4 PCIe 24 GB": Device("l4", 58, 128, 2040, 795, 300, 24, 48, 128, 512, False, 8.9),
    "P100 PCIe 16 GB": Device("p100", 56, 64, 1303, 1190, 732, 16, 4, 88, 0, True, 6.0),
    "P4 PCIe 8 GB": Device("p4", 20, 128, 1063, 886, 192, 8, 2, 144, 0, False, 6.1),
    "T4 PCIe 16 GB": Device("t4", 40, 64, 1590, 585, 320, 16, 4, 96, 512, False, 7.5),
    "V100 PCIe 32 GB": Device("v100", 80, 64, 1370, 1230, 900, 32, 6, 128, 512, True, 7.0),
}
PRESETS: Mapping[str, Device] = MappingProxyType({device.name: device for device in _CARDS.values()})
PRESET_LIST = ", ".join(f"{device.name} ({card})" for card, device in _CARDS.items())

# The presets' base clocks rise with the power that each SM may draw, at about this rate.
_BASE_MHZ_PER_WATT_PER_SM = 370
_COLUMNS = ("gpu", "sms", "fp32_lanes_per_sm", "clock_mhz", "memory_gb_per_s", "memory_gb", "l2_mb")


def find_device(name: str, known: Mapping[str, Device] = PRESETS) -> Device:
    try:
        return known[name.strip().lower()]
    except KeyError:
        choices = ", ".join([PRESET_LIST, *(each for each in known if each not in PRESETS)])
        raise PglcError(
            f"unknown GPU {name!r}; choose from {choices}, or describe it with --devices"
        ) from None


def read_devices(path: Path) -> Mapping[str, Device]:
    """The presets and the GPUs of a CSV file. A row that names a preset overrides its figures."""
    devices: dict[str, Device] = {}
    for row in read_rows(path, _COLUMNS):
        if row.word("gpu") in devices:
            raise PglcError(f"{row.place}: {row.word('gpu')} is described twice")
        devices[row.word("gpu")] = _device(row)
    return {**PRESETS, **devices}


def _device(row: Row) -> Device:
    name, sms, clock_mhz = row.word("gpu"), row.count("sms"), row.number("clock_mhz")
    typical = Device(name, 0, 0, 0, clock_mhz, 0, 0, 0, 128, 0, hbm=False, compute_capability=8.0)
    device = replace(
        PRESETS.get(name, typical),
        sms=sms,
        fp32_lanes_per_sm=row.count("fp32_lanes_per_sm"),
        clock_mhz=clock_mhz,
        memory_gb_per_s=row.number("memory_gb_per_s"),
        memory_gb=row.number("memory_gb"),
        l2_mb=row.number("l2_mb"),
    )
    given = {column for column, text in row.cells.items() if text}
    if "power_w" in given:
        device = replace(device, base_clock_mhz=_BASE_MHZ_PER_WATT_PER_SM * row.number("power_w") / sms)
    if "memory_type" in given:
        if not row.word("memory_type").startswith(("hbm", "gddr")):
            raise PglcError(f"{row.place}: memory_type must be HBM or GDDR, not {row.word('memory_type')!r}")
        device = replace(device, hbm=row.word("memory_type").startswith("hbm"))

    def figure(column: str, *, may_be_zero: bool = False) -> float:
        return row.number(column, may_be_zero=may_be_zero) if column in given else getattr(device, column)

    for column in ("clock_mhz", "base_clock_mhz", "memory_gb_per_s"):
        if figure(column) < 10:
            raise PglcError(f"{row.place}: {column} is {figure(column):g}; check its unit and separators")
    return replace(
        device,
        base_clock_mhz=min(figure("base_clock_mhz"), clock_mhz),
        sram_kb_per_sm=figure("sram_kb_per_sm"),
        compute_capability=figure("compute_capability"),
        tensor_macs_per_sm=int(figure("tensor_macs_per_sm", may_be_zero=True)),
        links=int(figure("links", may_be_zero=True)),
    )
