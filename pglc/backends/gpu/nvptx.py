"""From LLVM IR to PTX."""

from importlib import metadata
from pathlib import Path

from pglc.toolchain.clang import run_tool, zig

# The driver compiles PTX for whichever later GPU it finds.
_TARGET = ("-triple", "nvptx64-nvidia-cuda", "-target-cpu", "sm_60", "-target-feature", "+ptx63")
_LIBDEVICE = ("nvidia-cuda-nvcc-cu12", "nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc")


def libdevice() -> Path | None:
    """NVIDIA's math library, which the extra [cuda] installs."""
    try:
        return Path(str(metadata.distribution(_LIBDEVICE[0]).locate_file(_LIBDEVICE[1])))
    except metadata.PackageNotFoundError:
        return None


def compiler() -> list[str]:
    """Without clang's driver, which would adapt to any CUDA toolkit on this machine."""
    return [str(zig()), "-cc1", *_TARGET, "-O3", "-w", "-o", "-"]


def assembly(module: str) -> str:
    library = libdevice() if "@__nv_" in module else None
    linked = ["-mlink-builtin-bitcode", str(library)] if library else []
    flags = ["-S", "-fno-verbose-asm", "-ffp-contract=off", "-funroll-loops", "-vectorize-slp", *linked]
    return run_tool([*compiler(), *flags, "-x", "ir", "-"], module.encode()).decode()
