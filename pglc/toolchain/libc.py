"""Stand-ins for the start-up files and libraries of libc6-dev and libgcc-dev, for machines without them.

`zig cc` can build all of them, but takes seconds and refuses many linker flags. So it runs once, and what
it built is kept under the names that clang's link line uses.
"""

import ctypes
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from pglc.errors import PglcError
from pglc.toolchain.cache import built_once, file_parts
from pglc.toolchain.clang import MACHINE, compile_jobs, glibc_version, run_tool, zig
from pglc.toolchain.runtime import hardening
from pglc.toolchain.symbols import weakened

# What libraries need of crtbegin.o: their exit handlers must run when they are unloaded.
_CRTBEGIN = b"""
__attribute__((visibility("hidden"))) void *__dso_handle = &__dso_handle;
extern void __cxa_finalize(void *) __attribute__((weak));
__attribute__((destructor)) static void finalize(void) { if (__cxa_finalize) __cxa_finalize(__dso_handle); }
"""
_ALIASES = {
    "crt1.o": "Scrt1.o",
    "crtbeginS.o": "crtbegin.o",
    "crtbeginT.o": "crtbegin.o",
    **dict.fromkeys(("crti.o", "crtn.o", "crtend.o", "crtendS.o"), "empty.o"),
}


def stand_ins() -> Path:
    target = "{}-linux-gnu.{}.{}".format(MACHINE, *glibc_version())
    return built_once("libc", [target, *file_parts([Path(__file__)])], lambda into: _build(target, into))


def _build(target: str, into: Path) -> None:
    with tempfile.TemporaryDirectory(dir=into) as scratch:
        Path(scratch, "main.c").write_text("int main(void) { return 0; }\n")
        result = subprocess.run(
            [zig(), "cc", "-target", target, "-O2", "-s", "-fPIE", "-pie", "main.c"],
            cwd=scratch,
            env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": scratch, "ZIG_LOCAL_CACHE_DIR": scratch},
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise PglcError(f"cannot build the C start-up files; install libc6-dev and gcc:\n{result.stderr}")
        for pattern in ("Scrt1.o", "lib*.so.*", "libc_nonshared.a", "compiler_rt*.o"):
            for path in Path(scratch).glob(f"o/*/{pattern}"):
                shutil.copy(path, into)
    _name_libraries(into)
    _make_libgcc(into)
    for name, source in (("crtbegin.o", _CRTBEGIN), ("empty.o", b"")):
        flags = ["-c", "-fPIC", *hardening(MACHINE), "-x", "c", "-", "-o", str(into / name)]
        run_tool(compile_jobs(flags)[0].words, source)
    for alias, name in _ALIASES.items():
        (into / alias).symlink_to(name)


def _name_libraries(into: Path) -> None:
    for name in ("m", "pthread", "dl", "rt", "util", "resolv", "gcc_s", "gcc_eh"):
        stubs = " ".join(path.name for path in into.glob(f"lib{name}.so.*"))
        (into / f"lib{name}.so").write_text(
            f"INPUT({stubs})\n" if stubs else "/* part of another library */\n"
        )
    (loader,) = into.glob("libld.so.*")
    (into / "libc.so").write_text(f"GROUP(libc.so.6 libc_nonshared.a AS_NEEDED({loader.name}))\n")


def _make_libgcc(into: Path) -> None:
    # zig's builtins include a memcpy, a sin and so on of their own, which would displace glibc's.
    glibc = ctypes.CDLL("libm.so.6")
    (builtins,) = into.glob("compiler_rt*.o")
    builtins.write_bytes(weakened(builtins.read_bytes(), lambda name: hasattr(glibc, name)))
    run_tool([str(zig()), "ar", "rcsD", str(into / "libgcc.a"), str(builtins)])
