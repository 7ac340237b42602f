"""The runtime library, compiled from its sources on first use."""

from pathlib import Path

from pglc.toolchain.cache import PACKAGE, built_once, file_parts
from pglc.toolchain.clang import HOST_TRIPLE, compile_jobs, glibc_version, run_tool, zig
from pglc.toolchain.elf import weakened

_SOURCES = PACKAGE / "runtime"
_FLAGS = ("-c", "-O2", "-fPIC", "-std=gnu11", "-ffunction-sections", f"-ffile-prefix-map={_SOURCES}=pglc")
_ARCHIVE = "libpglc_rt.a"
_EMBEDDED = "embedded.o"
_EMBEDDED_WITH_GPU = "embedded-gpu.o"


def runtime_archive() -> Path:
    key = [HOST_TRIPLE, str(glibc_version()), *file_parts([Path(__file__), *_SOURCES.glob("*.[ch]")])]
    return built_once("runtime", key, _build) / _ARCHIVE


def embeddable_runtime(with_gpu: bool = False) -> Path:
    """The runtime as one object of weak symbols. Of its copies in a link, the first one serves all."""
    return runtime_archive().with_name(_EMBEDDED_WITH_GPU if with_gpu else _EMBEDDED)


def runtime_libraries() -> list[str]:
    """What a link needs for the runtime. An archive costs nothing unless it is referenced."""
    separate_libraries = ["-lpthread", "-ldl"] if glibc_version() < (2, 34) else []
    return [str(runtime_archive()), *separate_libraries]


def _build(directory: Path) -> None:
    objects = []
    for source in sorted(_SOURCES.glob("*.c")):
        objects.append(str(directory / f"{source.stem}.o"))
        run_tool(compile_jobs([*_FLAGS, str(source), "-o", objects[-1]])[0].words)
    run_tool([str(zig()), "ar", "rcsD", str(directory / _ARCHIVE), *objects])
    without_gpu = [each for each in objects if not Path(each).name.startswith("gpu_")]
    for name, parts in ((_EMBEDDED, without_gpu), (_EMBEDDED_WITH_GPU, objects)):
        run_tool([str(zig()), "ld.lld", "-r", "-o", str(directory / name), *parts])
        (directory / name).write_bytes(weakened((directory / name).read_bytes()))
