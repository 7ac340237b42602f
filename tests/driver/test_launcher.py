"""In front of gcc, pglc adds regions where it can, and otherwise changes nothing."""

from pathlib import Path

import pytest

from tests.driver.tools import KERNEL, PGLC, assert_threaded, attempt, needs, run

pytestmark = needs("gcc")


@pytest.mark.parametrize(
    "command",
    [
        "gcc -Werror -Wlogical-op -Wno-maybe-uninitialized -MMD",
        "env LANG=C gcc -g -fcf-protection",
        pytest.param("ccache gcc", marks=needs("ccache")),
    ],
)
def test_an_object_with_regions_needs_no_change_to_the_link(command, project):
    run(PGLC, *command.split(), "-O2", "-c", "kernel.c", CCACHE_DIR=str(project / "ccache"))
    run("gcc", "main.c", "kernel.o")
    assert_threaded("a.out")


@pytest.mark.parametrize(
    ("flags", "addition"),
    [
        ("-fipa-pta", ""),
        ("-fopenmp", ""),
        ("-fsanitize=address", ""),
        ("-ffreestanding", ""),
        ("-Wa,-adhln=listing", ""),
        ("", "int outer(int x) { int inner(int y) { return x + y; } return inner(2); }"),
        ("", 'struct __attribute__((scalar_storage_order("big-endian"))) word { int w; } big = {1};'),
        ("", "#ifndef __clang__\nint only_for_gcc;\n#endif"),
        (
            "",
            "#ifdef __clang__\nint g(void);\n#else\n#define g() 1\n#endif\nint f() { return g(); }",
        ),
        ("", "double down(double x) { return __builtin_floor(x); }"),  # only clang's code needs -lm
    ],
)
def test_what_clang_would_do_otherwise_stays_gccs(flags, addition):
    Path("kernel.c").write_text(f"{KERNEL}{addition}\n")
    command = ["gcc", "-O2", *flags.split(), "-c", "kernel.c"]
    assert "remark" in run(PGLC, *command, "--target=cpu", "-march=x86-64", "-Rpass-missed=pglc").stderr
    run(*command, "-march=x86-64", "-o", "theirs.o")
    assert Path("kernel.o").read_bytes() == Path("theirs.o").read_bytes()


@pytest.mark.parametrize("flag", ["--coverage", "-fprofile-generate", "-fprofile-arcs"])
def test_coverage_and_profiles_are_written(flag):
    run(PGLC, "gcc", "-O2", flag, "-c", "kernel.c")
    run("gcc", flag, "main.c", "kernel.o")
    run("./a.out")
    assert Path("kernel.gcda").exists()
    run(PGLC, "gcc", "-O2", "-fprofile-use", "-Werror=missing-profile", "-c", "kernel.c")


def test_diagnostics_and_status_are_gccs():
    Path("kernel.c").write_text(KERNEL + "int always(int x) { return x > 1 || x > 1; }\n")
    command = ("gcc", "-O2", "-Werror=logical-op", "-c", "kernel.c")
    ours, theirs = attempt(PGLC, *command), attempt(*command)
    assert (ours.returncode, ours.stderr) == (theirs.returncode, theirs.stderr)
    assert ours.returncode


def test_a_compiler_for_another_machine_is_not_replaced(project):
    wrapper = project / "x32-cc"
    wrapper.write_text('#!/bin/sh\nexec gcc -m32 "$@"\n')
    wrapper.chmod(0o755)
    run(PGLC, wrapper, "-O2", "-c", "kernel.c")
    assert Path("kernel.o").read_bytes()[4] == 1  # ELFCLASS32
