"""Libraries, other linkers and compilers, and machines that lack parts of a toolchain."""

import re
import shlex
from pathlib import Path

import pytest

from pglc.toolchain.clang import SYSTEM_RESOURCES, zig
from tests.driver.tools import KERNEL, MAIN, OUTPUT, PGLC, assert_threaded, attempt, needs, refusal, run
from tests.support import run_program


def test_a_static_library_with_ordinary_linker_flags():
    run(PGLC, "-c", "kernel.c")
    run(zig(), "ar", "rcs", "libkernel.a", "kernel.o")
    run(PGLC, "main.c", "-L.", "-lkernel", "-Wl,-Map=map,--defsym=answer=42,--gc-sections,-z,now")
    assert "kernel.o" in Path("map").read_text()
    assert_threaded("a.out")


@needs("gcc")
@pytest.mark.parametrize("flag", ["-static", "-no-pie", "-fuse-ld=lld", "-nodefaultlibs -lc"])
def test_other_kinds_of_link(flag):
    run(PGLC, "kernel.c", "main.c", *flag.split())
    assert_threaded("a.out")


@pytest.mark.parametrize(
    "flag", [pytest.param("-Wl,--default-symver,--hash-size=31", marks=needs("ld.bfd")), "-fuse-ld=lld"]
)
def test_gnu_ld_options_and_a_version_script_that_names_too_much(flag):
    Path("v.map").write_text("{ global: blend; gone; local: *; };")
    run(PGLC, "-fPIC", "-shared", "kernel.c", "-Wl,--version-script=v.map", flag, "-o", "libk.so")
    run(PGLC, "main.c", "-L.", "-lk", "-Wl,-rpath,$ORIGIN")
    assert_threaded("a.out")


@pytest.mark.parametrize("flags", [[], ["-fuse-ld=lld"], ["-flto"]])
def test_the_linker_that_is_named_is_the_one_that_is_used(flags):
    named = run(PGLC, *flags, "-print-prog-name=ld").stdout.strip()
    assert run(named, "--version").stdout == run(PGLC, *flags, "-Wl,--version").stdout


@pytest.mark.parametrize("linker", [[], ["-fuse-ld=lld"]])
def test_links_without_the_c_library(linker):
    Path("start.c").write_text("""
        void blend(int n, double *restrict out, const double *restrict in);
        static double in[1 << 20], out[1 << 20];
        __attribute__((force_align_arg_pointer)) void _start(void) {
            in[5] = 48;
            blend(1 << 20, out, in);
            __asm__ volatile("syscall" : : "a"(60), "D"((int)out[5]));
        }""")
    run(PGLC, "-c", "-fPIC", "kernel.c")
    assert b"pglc_enter" in Path("kernel.o").read_bytes()
    for kernel in ("kernel.c", "kernel.o"):
        run(PGLC, *linker, "-nostdlib", "-static", "start.c", kernel)
        assert attempt("./a.out").returncode == 7
    for flag in ("-nodefaultlibs", "-nostartfiles"):
        run(PGLC, *linker, flag, "-shared", "-Wl,-z,defs", "kernel.o", "-o", "libk.so")


def test_the_runtime_is_linked_only_when_it_is_used():
    run(PGLC, "-fno-pglc", "kernel.c", "main.c")
    assert b"pglc_" not in Path("a.out").read_bytes()


def test_one_file_may_be_linked_twice():
    Path("plugin.c").write_text(
        f"static {KERNEL}static double data[2][9];\n"
        "__attribute__((constructor)) static void start(void) { blend(9, data[0], data[1]); }\n"
        "__attribute__((used)) static void (*keep)(int, double *, const double *) = blend;\n"
    )
    run(PGLC, "plugin.c", "plugin.c", "kernel.c", "main.c")
    assert_threaded("a.out")


@needs("gcc")
def test_another_compiler_links_with_libs():
    run(PGLC, "-c", "kernel.c")
    done = run("gcc", "main.c", "kernel.o", *shlex.split(run(PGLC, "--libs").stdout))
    assert done.stderr == ""  # no executable stack, no text relocation
    assert_threaded("a.out")


def test_a_program_and_its_libraries_share_one_thread_pool():
    for name in ("linked", "opened"):
        Path(f"{name}.c").write_text(KERNEL.replace("blend", name))
        run(PGLC, "-fPIC", "-shared", f"-Wl,-soname,lib{name}.so,-z,defs", f"{name}.c", "-o", f"lib{name}.so")
    Path("main.c").write_text(r"""
        #include <dlfcn.h>
        #include <glob.h>
        #include <stdio.h>
        typedef void kernel(int, double *, const double *);
        kernel blend, linked;
        static double in[1 << 20], out[1 << 20];
        int main(void) {
            blend(1 << 20, out, in);
        #ifdef LINKED
            linked(1 << 20, out, in);
        #endif
            ((kernel *)dlsym(dlopen("./libopened.so", RTLD_NOW), "opened"))(1 << 20, out, in);
            glob_t threads;
            glob("/proc/self/task/*", 0, NULL, &threads);
            printf("%zu threads\n", threads.gl_pathc);
        }""")
    for flags in ([], ["-DLINKED", "-L.", "-llinked", "-Wl,-rpath,$ORIGIN"]):
        run(PGLC, "main.c", "kernel.c", "-ldl", *flags)
        result = run_program(Path("a.out").absolute(), device="cpu", threads=3)
        assert [stat.threads for stat in result.stats] == [3] * (3 if flags else 2)
        assert result.stdout == "3 threads\n"


@pytest.mark.skipif(not (SYSTEM_RESOURCES / "include" / "omp.h").exists(), reason="needs libomp-22-dev")
def test_openmp_code_keeps_working_beside_a_region():
    team = (
        "atomic_int sum = 0;\n#pragma omp parallel num_threads(3)\nsum += omp_get_thread_num();\n"
        'printf("%d\\n", sum);\n    in[5]'
    )
    Path("main.c").write_text("#include <omp.h>\n#include <stdatomic.h>\n" + MAIN.replace("in[5]", team))
    run(PGLC, "-fopenmp", "main.c", "kernel.c")
    assert_threaded("a.out", output="3\n" + OUTPUT)


@pytest.mark.skipif(not (SYSTEM_RESOURCES / "lib").exists(), reason="needs libclang-rt-22-dev")
def test_sanitizers_use_the_systems_libraries():
    Path("overflow.c").write_text("int main(int argc, char **argv) { volatile int x = argc + 0x7fffffff; }")
    run(PGLC, "-fsanitize=undefined", "overflow.c")
    assert "signed integer overflow" in run("./a.out").stderr


def test_a_machine_with_no_compiler_and_no_c_library_files(project):
    (project / "bare").mkdir()
    bare = ("--sysroot=bare", "--gcc-toolchain=bare", "-Wno-unused-command-line-argument")
    extras = (
        "volatile __int128 wide = 91; volatile double minus = -1; double root = sqrt(minus);"
        'printf("%d %d %d\\n", (int)(wide / (wide - 84)), root != root, errno == EDOM); in[5]'
    )
    Path("main.c").write_text("#include <errno.h>\n#include <math.h>\n" + MAIN.replace("in[5]", extras))
    commands = run(PGLC, *bare, "-v", "main.c", "kernel.c", "-lm", "-pthread", PATH="").stderr
    assert not re.search(
        r'"(-L)?/(usr/)?(include|lib)\b[^"]*(gcc|include|crt)', commands.replace(str(zig().parent), "zig")
    )
    assert_threaded("a.out", output="13 1 1\n" + OUTPUT)
    run(PGLC, *bare, "-shared", "-nostartfiles", "-fPIC", "--target=cpu", "kernel.c", "-o", "libk.so")
    assert "install libc6-dev" in refusal(*bare, "-static", "main.c", "kernel.c", "-lm")
