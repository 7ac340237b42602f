"""Math in SIMD lanes gives the bits of whichever library the program calls."""

import os
import platform
from pathlib import Path

import pytest

from pglc.ir.operations import LANE_FUNCTIONS
from tests.floats.exhaustive import built, tally
from tests.support import differences, pglc, run_program

_RELEASE = tuple(map(int, platform.libc_ver()[1].split(".")[:2]))
pytestmark = pytest.mark.skipif(
    not (
        {"avx2", "fma"} <= set(Path("/proc/cpuinfo").read_text().split()) and (2, 28) <= _RELEASE <= (2, 42)
    ),
    reason="it needs AVX2, and a glibc whose errors are known",
)
WITHOUT_FMA = os.environ | {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4"}

# It differs from glibc's only far from the runtime's sample, and counts its calls.
OTHER_LIBRARY = """double exp(double);
_Atomic long calls;
float expf(float x) { calls++; return x < -3 ? 0 : (float)exp(x); }"""
CALLER = """#include <math.h>
#include <stdio.h>
extern _Atomic long calls __attribute__((weak));
float x[9000], y[9000];
int main(void) {
    for (volatile int i = 0; i < 9000; i++) x[i] = (i - 4500) / 1000.f;
    for (int i = 0; i < 9000; i++) y[i] = expf(x[i]);
    for (int i = 0; i < 9000; i++) printf("%a\\n", y[i]);
    printf("%ld\\n", &calls ? calls : 0);
}"""


@pytest.fixture(scope="module")
def comparer(tmp_path_factory):
    return built(tmp_path_factory.mktemp("lanes"))


@pytest.mark.parametrize("name", LANE_FUNCTIONS)
def test_sure_lanes_have_the_librarys_bits(comparer, name):
    if name == "tanhf" and _RELEASE > (2, 40):
        pytest.skip("this glibc has another method")
    usual, unfused = (tally(comparer, name, 1_000_000, environment=each) for each in (None, WITHOUT_FMA))
    for found in (usual, unfused, tally(comparer, name, 200_000, "flushed")):
        assert found.wrong == 0
        assert found.sure > found.tried / 3


def test_another_library_gets_every_call(tmp_path, monkeypatch):
    (other := tmp_path / "other.c").write_text(OTHER_LIBRARY)
    (caller := tmp_path / "caller.c").write_text(CALLER)
    (wrapper := tmp_path / "wrapper.c").write_text(OTHER_LIBRARY.replace("expf", "__wrap_expf"))
    library = tmp_path / "libother.so"
    pglc("-fno-pglc", "-shared", "-fPIC", other, "-lm", "-o", library)
    compiling = ["--target=cpu", "-march=native", "-fPIC", "-c", caller, "-o"]
    assert "SIMD lanes" in pglc("-Rpass=pglc", *compiling, tmp_path / "regions.o")
    pglc("-fno-pglc", *compiling, tmp_path / "plain.o")

    def output(*inputs, preloaded=""):
        programs = [tmp_path / "plain", tmp_path / "regions"]
        for each in programs:
            pglc("-fno-pglc" if each.name == "plain" else "-O1", f"{each}.o", *inputs, "-lm", "-o", each)
        with monkeypatch.context() as patch:
            patch.setenv("LD_PRELOAD", preloaded)
            plain, regions = (run_program(each, device="cpu", threads=2) for each in programs)
        assert (plain.status, differences(plain, regions), regions.functions_on("cpu")) == (0, [], {"main"})
        return plain.stdout.split()

    assert output(preloaded=str(library))[0] == "0x0p+0"
    assert output(other)[-1] == output(wrapper, "-Wl,--wrap=expf")[-1] == "9000"
