"""CPU names, as clang's -march spells them, and the model that answers for each."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from pglc.errors import PglcError
from pglc.support.files import cache_directory

WEIGHTS = Path(__file__).with_name("weights")
BHIVE_CPUS = ("haswell", "ivybridge", "skylake")
PROFILED_CPUS = ("znver4", "znver5")

_SPELLINGS = {"hsw": "haswell", "ivb": "ivybridge", "skl": "skylake", "host": "native"}
_SPELLINGS |= {"zen4": "znver4", "zen5": "znver5"}
_RELATIVES = {
    "ivybridge": "sandybridge nehalem westmere core2 penryn bdver1 bdver2 bdver3 bdver4 btver2 "
    "x86-64 x86-64-v2",
    "haswell": "broadwell x86-64-v3",
    "skylake": "skylake-avx512 cascadelake cooperlake cannonlake icelake-client icelake-server tigerlake "
    "rocketlake alderlake raptorlake meteorlake arrowlake arrowlake-s lunarlake pantherlake sapphirerapids "
    "emeraldrapids graniterapids graniterapids-d diamondrapids silvermont goldmont goldmont-plus tremont "
    "gracemont sierraforest grandridge clearwaterforest znver1 znver2 x86-64-v4",
    "znver4": "znver3",
    "znver5": "znver6",
}
_NEAREST = {name: model for model, names in _RELATIVES.items() for name in (model, *names.split())}


def host_cpu() -> str:
    from llvmlite import binding

    return str(binding.get_host_cpu_name())


def is_known(cpu: str) -> bool:
    return cpu in _NEAREST


def profiled_model_path() -> Path:
    """Where `pglc train block --host` writes by default, and where the CPU `native` is looked for first."""
    return cache_directory() / "models" / f"block-{host_cpu()}.onnx"


def shipped_bounds(cpu: str) -> Path:
    """The bound model that answers for `cpu`. Any CPU that is not known gets BHive's."""
    relative = _NEAREST.get(cpu)
    return WEIGHTS / (f"bounds-{relative}.onnx" if relative in PROFILED_CPUS else "bounds.onnx")


def canonical(cpu: str) -> str:
    """`Ivy Bridge` is `ivybridge`. A name that is not known comes back as it is."""
    squeezed = _squeezed(cpu)
    spellings = {**_SPELLINGS, "native": "native", **{_squeezed(name): name for name in _NEAREST}}
    return spellings.get(squeezed, cpu)


def nearest(cpu: str, available: Sequence[str]) -> str:
    """The one of `available` that answers for `cpu`: itself, a relative, or else the last and newest."""
    if cpu in available:
        return cpu
    if cpu not in _NEAREST and cpu != host_cpu():
        close = difflib.get_close_matches(cpu.lower(), _NEAREST, 1)
        raise PglcError(
            f"unknown CPU {cpu!r}{f' (did you mean {close[0]}?)' if close else ''}: there are models of "
            f"{', '.join(available)}; `native` and clang's -march names get the nearest of them"
        )
    relative = _NEAREST.get(cpu, "skylake")
    return relative if relative in available else available[-1]


def _squeezed(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
