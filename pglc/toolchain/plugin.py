"""Builds the pass plugin against the headers of the user's own clang."""

import os
import re
import shutil
import sys
from pathlib import Path

from pglc.errors import PglcError
from pglc.toolchain.cache import built_once, file_parts
from pglc.toolchain.clang import LLVM_MAJOR, run_tool

_SOURCES = Path(__file__).with_name("plugin_sources")
_FLAGS = ("--driver-mode=g++", "-std=c++17", "-shared", "-fPIC", "-fno-rtti", "-fno-exceptions")
_LOADER, _PASS = "pglc-plugin.so", "pglc-pass.so"


def plugin_library(clang: str | None = None) -> Path:
    """The file to give to `clang`'s -fpass-plugin. By default, that is the clang on PATH."""
    names = [clang] if clang else [f"clang-{LLVM_MAJOR}", "clang"]
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        raise PglcError(f"{names[0]} is not on PATH: install clang-{LLVM_MAJOR} and llvm-{LLVM_MAJOR}-dev")
    banner = os.fsdecode(run_tool([found, "--version"]))
    version = re.search(r"clang version (\d+)", banner)
    if not version or int(version[1]) != LLVM_MAJOR:
        raise PglcError(
            f"the plugin needs LLVM {LLVM_MAJOR}, whose IR pglc reads and writes, but {found} is "
            f"{f'clang {version[1]}' if version else 'not clang'}. Name another with --clang, "
            "or compile with pglc itself."
        )
    resources = Path(os.fsdecode(run_tool([found, "-print-resource-dir"])).strip())
    headers = resources.parents[2] / "include"  # PREFIX/lib/clang/22 and PREFIX/include
    if not (headers / "llvm" / "Passes" / "PassBuilder.h").exists():
        raise PglcError(f"{headers} lacks LLVM's headers: install llvm-{LLVM_MAJOR}-dev or llvm-devel")

    def build(into: Path) -> None:
        python = "".join(f"\\{byte:03o}" for byte in os.fsencode(sys.executable))
        (into / "config.h").write_text(
            f'#define PGLC_PYTHON "{python}"\n'
            f'#define PGLC_PASS_LIBRARY "{_PASS}"\n'
            f"#define PGLC_LLVM_MAJOR {LLVM_MAJOR}\n"
            "#define LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING 1\n"
        )
        for source, library in (("pass.cpp", _PASS), ("loader.cpp", _LOADER)):
            flags = [*_FLAGS, "-DNDEBUG", f"-I{headers}", f"-I{into}"]
            run_tool([found, *flags, str(_SOURCES / source), "-o", str(into / library)])

    key = [banner, sys.executable, *file_parts([Path(__file__), *_SOURCES.glob("*.cpp")])]
    return built_once("plugin", key, build) / _LOADER
