"""C++ as an input, and pglc++."""

import sys
import tomllib
from pathlib import Path

import pytest

from tests.driver.tools import PGLC, assert_threaded, needs, run
from tests.support import run_program

pytestmark = needs("g++")  # for its library

HEADER = """
#include <cmath>
#include <vector>
using Vector = std::vector<double>;
struct Wave {
    double phase;
    double at(double x) const { return std::sin(x + phase); }
    void apply(Vector &values) const { for (double &each : values) each = at(each); }
};
template <class F> __attribute__((noinline)) void each(Vector &values, F f) {
    for (std::size_t i = 0; i < values.size(); i++) values[i] = f(values[i], i);
}
inline void shake(Vector &values, double by) {
    each(values, [by](double x, int i) { return std::cos(x) * by + i; });
}
"""
OTHER = '#include "wave.h"\nvoid other(Vector &values) { shake(values, 2); }\n'
MAIN = r"""
#include "wave.h"
#include <cstdio>
void other(Vector &);
namespace log_ { __attribute__((noinline)) void show(double x) { std::printf("%a\n", x); } }
int main() {
    Vector values(1 << 18, 0.5);
    shake(values, 3), other(values), Wave{0.25}.apply(values);
    try {
        for (std::size_t i = 0;; i += 9999) log_::show(values.at(i));
    } catch (const std::exception &) {
        std::puts("end");
    }
}
"""
QUICKLY = ("--target=cpu", "-march=native")


@pytest.fixture
def cxx(project):
    """What pip makes of the entry point."""
    scripts = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["scripts"]
    module, function = scripts["pglc++"].split(":")
    path = project / "pglc++"
    path.write_text(f"#!{sys.executable}\nfrom {module} import {function}\n{function}()\n")
    path.chmod(0o755)
    return path


def test_regions_in_inline_functions_that_several_objects_have(cxx):
    for name, text in (("wave.h", HEADER), ("other.cpp", OTHER), ("main.cpp", MAIN)):
        Path(name).write_text(text)
    run(cxx, "-fno-pglc", *QUICKLY, "main.cpp", "other.cpp", "-o", "plain")
    expected = run("./plain").stdout
    remarks = run(cxx, "-c", "-g", *QUICKLY, "main.cpp", "other.cpp", "-Rpass-missed=pglc").stderr
    assert "calls `std::vector::at()`" in remarks
    assert "_Z" not in remarks
    assert b"pglc_enter" in Path("other.o").read_bytes()
    for linker, objects in (("bfd", "main.o other.o"), ("lld", "other.o main.o")):
        run(cxx, f"-fuse-ld={linker}", "-Wl,--gc-sections", *objects.split())
        assert_threaded("a.out", "apply", expected)
        stats = run_program(Path("a.out").absolute(), device="cpu").stats
        assert [(each.device, each.calls) for each in stats if "each" in each.function] == [("cpu", 2)]


def test_pglc_itself_links_a_cxx_source():
    Path("kernel.cpp").write_text(
        '#include <vector>\nextern "C" void blend(int n, double *out, const double *in) {\n'
        "std::vector<double> copy(in, in + n); for (int i = 0; i < n; i++) out[i] = copy[i] / (i + 3) + 1; }"
    )
    run(PGLC, *QUICKLY, "kernel.cpp", "main.c")
    assert_threaded("a.out")


@needs("cmake", "make")
def test_cmake_and_make(cxx):
    Path("kernel.cpp").write_text(Path("kernel.c").read_text().replace("restrict", "__restrict"))
    Path("main.cpp").write_text(Path("main.c").read_text().replace("restrict", "__restrict"))
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(demo CXX)\nadd_executable(demo main.cpp kernel.cpp)\n"
    )
    assert "identification is Clang 22" in run("cmake", "-B", "build", CXX=str(cxx)).stdout
    run("cmake", "--build", "build")
    assert_threaded("build/demo")
    Path("Makefile").write_text("demo: main.cpp kernel.cpp\n\t$(CXX) $^ -o $@\n")
    run("make", f"CXX={cxx}")
    assert_threaded("demo")
