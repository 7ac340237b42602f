"""Exception flags, rounding modes and NaNs are as in the plain build, wherever the program looks at them."""

import platform
import subprocess
from pathlib import Path

import pytest

from tests.driver.tools import has_tool
from tests.support import build_pair, differences, pglc, run_program

HERE = Path(__file__).parent
FLAGS = ["--target=cpu", "-march=native"]
READING = "-DFLAGS=fetestexcept(FE_ALL_EXCEPT)"
CLEARING = "feclearexcept(FE_ALL_EXCEPT)"
KERNELS = {"masked", "padded", "speculated", "rounded", "product", "moved", "whole"}


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """The kernels as the plain build has them, and with regions."""
    directory = tmp_path_factory.mktemp("floats")
    for name, flags in (("plain.o", ["-fno-pglc"]), ("regions.o", [])):
        pglc(*FLAGS, *flags, "-c", "-fPIC", HERE / "kernels.c", "-o", directory / name)
    return directory / "plain.o", directory / "regions.o"


def functions_that_ran(objects, directory, reading, linking, before="0"):
    """`linking` gives what to link for an object. The output must be the plain build's."""
    runs = []
    for each in objects:
        program = directory / each.stem
        pglc("-O0", reading, f"-DBEFORE={before}", HERE / "caller.c", *linking(each), "-lm", "-o", program)
        runs.append(run_program(program, device="cpu", threads=3))
    assert (runs[0].status, differences(*runs)) == (0, [])
    return runs[1].functions_on("cpu")


def library_of(source, directory, *libraries):
    library = directory / f"lib{source.stem}.so"
    pglc("-shared", "-fPIC", source, *libraries, "-lm", "-o", library)
    return library


def test_regions_run_and_round_rightly_in_a_program_that_never_reads_the_flags(objects, tmp_path):
    """A computed NaN is a NaN in both builds, and a copied one keeps every bit."""
    assert functions_that_ran(objects, tmp_path, "-DFLAGS=0", lambda kernels: [kernels]) == KERNELS


@pytest.mark.parametrize("flags", [[], ["-static"], ["-Wl,--hash-style=sysv"]], ids=str)
def test_flags_read_in_another_file(objects, tmp_path, flags):
    assert functions_that_ran(objects, tmp_path, READING, lambda kernels: [kernels, *flags]) == {"whole"}


@pytest.mark.parametrize(
    ("reading", "before", "ran"),
    [
        ('OPENED("libm.so.6", fetestexcept)(FE_ALL_EXCEPT)', "0", {"whole"}),
        ("OPENED(PLUGIN, taken)(0)", "OPENED(PLUGIN, taken)(0)", {"whole"}),
        ("OPENED(PLUGIN, taken)(0)", CLEARING, {"whole"}),
        ('OPENED("libc.so.6", abs)(0)', "0", KERNELS),
    ],
    ids=["dlsym", "opened before the loop", "opened after it", "no reader"],
)
def test_flags_read_by_a_function_that_is_looked_up(objects, tmp_path, reading, before, ran):
    (tmp_path / "plugin.c").write_text(
        f"#include <fenv.h>\nint taken(int _) {{ int all = fetestexcept(-1); return {CLEARING}, all; }}"
    )
    plugin = f'-DPLUGIN="{library_of(tmp_path / "plugin.c", tmp_path)}"'
    linking = lambda kernels: [kernels, plugin, "-ldl"]  # noqa: E731
    assert functions_that_ran(objects, tmp_path, f"-DFLAGS={reading}", linking, before) == ran


def test_flags_read_by_the_caller_of_a_library(objects, tmp_path):
    ran = functions_that_ran(objects, tmp_path, READING, lambda kernels: [library_of(kernels, tmp_path)])
    assert ran == {"whole"}


@pytest.mark.skipif(not has_tool("gcc"), reason="it needs a program that pglc has not linked")
def test_flags_read_by_a_program_that_opens_a_library(objects, tmp_path):
    runs = []
    for kernels in objects:
        library = f'-DLIBRARY="{library_of(kernels, tmp_path)}"'
        command = [
            "gcc",
            READING,
            "-DBEFORE=0",
            library,
            HERE / "caller.c",
            "-lm",
            "-ldl",
            "-o",
            tmp_path / "caller",
        ]
        subprocess.run(command, check=True)
        runs.append(run_program(tmp_path / "caller", device="cpu", threads=3))
    assert (runs[0].status, differences(*runs), runs[1].functions_on("cpu")) == (0, [], {"whole"})


def test_a_library_may_read_the_flags_for_the_program_but_not_from_afar(objects, tmp_path):
    reader, middle = tmp_path / "reader.c", tmp_path / "middle.c"
    reader.write_text("#include <fenv.h>\nint flags_by_helper(void) { return fetestexcept(FE_ALL_EXCEPT); }")
    middle.write_text("int flags_by_helper(void);\nint own_use(void) { return flags_by_helper(); }")
    helper = library_of(reader, tmp_path)
    ran = functions_that_ran(
        objects, tmp_path, "-DFLAGS=flags_by_helper()", lambda kernels: [kernels, helper]
    )
    assert ran == {"whole"}
    between = library_of(middle, tmp_path, helper)
    linking = lambda kernels: [kernels, "-Wl,--no-as-needed", between]  # noqa: E731
    assert functions_that_ran(objects, tmp_path, "-DFLAGS=0", linking) == KERNELS


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it uses SSE's status register")
@pytest.mark.parametrize(
    ("ending", "ran"),
    [
        ("return _MM_GET_EXCEPTION_STATE() & _MM_EXCEPT_DIV_ZERO;", set()),
        ('unsigned state; __asm__ volatile("stmxcsr %0" : "=m"(state)); return state & 4;', set()),
        ('__asm__ volatile(""); _mm_setcsr(saved); return _MM_GET_FLUSH_ZERO_MODE();', {"main"}),
    ],
    ids=["intrinsic", "assembly", "modes only"],
)
def test_flags_read_without_a_call(tmp_path, ending, ran):
    source = f"""#include <xmmintrin.h>
    double x[500], y[500];
    int main(void) {{
        unsigned saved = _mm_getcsr();
        _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
        for (volatile int i = 0; i < 500; i++) x[i] = i;
        for (int i = 0; i < 500; i++)
            for (int j = 0; j < 500; j++)
                if (j != i) y[i] += 1 / (x[i] - x[j]);
        {ending}
    }}"""
    assert build_pair(tmp_path, source, FLAGS).check(device="cpu").functions_on("cpu") == ran


HELPER = """#include <xmmintrin.h>
int flags_by_helper(void) { return _MM_GET_EXCEPTION_STATE(); }"""
FLUSHER = """#include <xmmintrin.h>
int flags_by_helper(void) {
    unsigned saved = _mm_getcsr();
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    _mm_setcsr(saved);
    return 0;
}"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it uses SSE's status register")
@pytest.mark.parametrize(
    ("source", "flags", "ran"),
    [
        (HELPER, ["-c"], {"whole"}),
        (HELPER, ["-c", "-fno-pglc", "-mavx"], {"whole"}),
        (HELPER, ["-shared", "-Wl,--gc-sections"], {"whole"}),
        (FLUSHER, ["-c"], KERNELS),
    ],
    ids=["object", "another compiler's object", "library", "modes only"],
)
def test_flags_read_without_a_call_in_another_file(objects, tmp_path, source, flags, ran):
    (tmp_path / "helper.c").write_text(source)
    helper = tmp_path / ("helper.o" if "-c" in flags else "libhelper.so")
    pglc(*flags, "-fPIC", tmp_path / "helper.c", "-o", helper)
    linking = lambda kernels: [kernels, helper]  # noqa: E731
    assert functions_that_ran(objects, tmp_path, "-DFLAGS=flags_by_helper()", linking) == ran


@pytest.mark.skipif(platform.machine() != "x86_64" or not has_tool("gcc"), reason="it needs gcc and SSE")
@pytest.mark.parametrize("kind", ["a", "so"])
def test_another_compilers_library_counts_if_its_reader_is_called(objects, tmp_path, kind):
    (tmp_path / "helper.c").write_text(HELPER)
    making = {
        "a": "gcc -c helper.c && ar rc libhelper.a helper.o",
        "so": "gcc -shared helper.c -o libhelper.so",
    }
    subprocess.run(making[kind], shell=True, cwd=tmp_path, check=True)
    linking = lambda kernels: [kernels, tmp_path / f"libhelper.{kind}"]  # noqa: E731
    assert functions_that_ran(objects, tmp_path, "-DFLAGS=flags_by_helper()", linking) == {"whole"}
    assert functions_that_ran(objects, tmp_path, "-DFLAGS=0", linking) == KERNELS


def test_rounding_functions_that_the_plain_build_calls_and_a_region_inlines(tmp_path):
    source = """#include <fenv.h>
    #include <math.h>
    #include <stdio.h>
    double x[9000], y[9000], z[9000];
    int main(void) {
        const int modes[] = { FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO };
        for (volatile int i = 0; i < 9000; i++) x[i] = (i - 4000) * 0.25;
        for (volatile int mode = 0; mode < 4; mode++) {
            fesetround(modes[mode]);
            for (int i = 0; i < 9000; i++) {
                y[i] = round(x[i]) + roundf(x[i]) * 8192;
                z[i] = nearbyint(x[i]) + (double)(unsigned long)fabs(x[i]) * 8192;
            }
            for (int i = 0; i < 9000; i += 7) printf("%a %a\\n", y[i], z[i]);
        }
    }"""
    assert build_pair(tmp_path, source, ["--target=cpu"]).check(device="cpu").functions_on("cpu")
