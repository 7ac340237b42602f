"""`pglc opt`, and the plugin that calls it from another clang."""

import shlex
from pathlib import Path

import pytest

from pglc.toolchain.clang import SYSTEM_LLVM, source_to_llvm
from tests.driver.tools import OUTPUT, PGLC, assert_threaded, attempt, needs, refusal, run


@pytest.fixture(scope="module")
def plugin():
    if not (SYSTEM_LLVM / "include" / "llvm").exists():
        pytest.skip("needs llvm-22-dev")
    return run(PGLC, "plugin").stdout.strip()


def libs():
    return shlex.split(run(PGLC, "--libs").stdout)


def test_opt_reads_text_as_windows_saves_it_and_writes_bitcode():
    Path("in.ll").write_text(source_to_llvm("kernel.c"), encoding="utf-8-sig", newline="\r\n")
    assert (
        "kernel.c:2:5: remark: loop optimised"
        in run(PGLC, "opt", "in.ll", "-o", "out.bc", "-Rpass=pglc").stderr
    )
    assert Path("out.bc").read_bytes().startswith(b"BC")
    run(PGLC, "-fno-pglc", "out.bc", "main.c")
    assert_threaded("a.out")


def test_opt_reads_bitcode_without_names_or_locations():
    run(PGLC, "-fno-pglc", "-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "kernel.c")
    Path("out.ll").write_text(run(PGLC, "opt", "kernel.bc").stdout)
    run(PGLC, "-fno-pglc", "out.ll", "main.c")
    assert_threaded("a.out")


@pytest.mark.parametrize("content", [b"int main() {}", b"BC\xc0\xde junk", "; text".encode("utf-16")])
def test_opt_refuses_what_is_no_module_and_keeps_the_old_output(content):
    Path("in.ll").write_bytes(content)
    Path("out.ll").write_text("old")
    assert "in.ll is not a valid module" in refusal("opt", "in.ll", "-o", "out.ll")
    assert Path("out.ll").read_text() == "old"


def test_opt_leaves_another_targets_module_alone():
    Path("in.ll").write_text(source_to_llvm("kernel.c", ["--target=riscv64-linux-gnu"]))
    done = run(PGLC, "opt", "in.ll", "-Rpass-missed=pglc")
    assert "not riscv64" in done.stderr
    assert "pglc_enter" not in done.stdout


@needs("clang-22")
def test_plugin_on_c(plugin):
    done = run(
        "clang-22", "-O2", "-g", f"-fpass-plugin={plugin}", "-Rpass=pglc", "kernel.c", "main.c", *libs()
    )
    assert "kernel.c:2:5: remark: loop optimised" in done.stderr
    assert_threaded("a.out")


@needs("clang++-22")
def test_plugin_on_a_loop_over_std_vector(plugin):
    Path("vector.cpp").write_text(r"""
        #include <cstdio>
        #include <vector>
        void blend(std::vector<double> &out, const std::vector<double> &in) {
            for (std::size_t i = 0; i < in.size(); i++)
                out[i] = in[i] / (i + 3) + 1;
        }
        int main() {
            std::vector<double> in(1 << 20), out(in.size());
            in[5] = 4, in.back() = in.size() + 2;
            blend(out, in);
            try {
                out.at(in.size());
            } catch (...) {
                std::printf("%g %g %g\n", out[0], out[5], out.back());
            }
        }""")
    run("clang++-22", "-O2", "-Wno-unused-result", f"-fpass-plugin={plugin}", "vector.cpp", *libs())
    assert_threaded("a.out", output=OUTPUT)


@needs("clang-15", "clang-22")
def test_another_clang_is_told_that_the_plugin_is_not_for_it(plugin):
    done = attempt("clang-15", "-O2", f"-fpass-plugin={plugin}", "-c", "kernel.c")
    assert done.returncode
    assert "this plugin needs LLVM 22" in done.stderr


def test_the_plugin_is_not_built_for_another_version():
    Path("old-clang").write_text("#!/bin/sh\necho clang version 18.1.3\n")
    Path("old-clang").chmod(0o755)
    assert "needs LLVM 22" in refusal("plugin", "--clang", "./old-clang")
    assert "not on PATH" in refusal("plugin", PATH="")
