"""Regions and the runtime keep the conventions that distributions' flags ask for."""

import platform
import re
import signal
from pathlib import Path

import pytest

from tests.driver.tools import KERNEL, PGLC, assert_threaded, attempt, needs, run

pytestmark = [needs("objdump", "readelf"), pytest.mark.skipif(platform.machine() != "x86_64", reason="x86")]

FLAGS = (
    "-O2 -fPIC -fcf-protection=full -fstack-protector-all -fstack-clash-protection -D_FORTIFY_SOURCE=3 "
    "-fno-plt -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -ftrivial-auto-var-init=zero -fexceptions "
    "-fzero-call-used-regs=all-gpr -mretpoline -mharden-sls=all -fno-delete-null-pointer-checks"
).split()
CALLS = """
#include <math.h>
__attribute__((noinline)) static double chain(double x, int n) { return n ? sin(chain(x, n - 1)) : x; }
void deep(int n, double *restrict out, const double *restrict in) {
    for (int i = 0; i < n; i++) out[i] = chain(in[i], 40) + cos(in[i]);
}
"""


def functions(path):
    listing = run("objdump", "-dr", "--no-show-raw-insn", path).stdout
    found = re.findall(r"^\w+ <(.*)>:\n((?:.+\n)+)", listing, re.MULTILINE)
    return {name: code for name, code in found if "retpoline" not in name}


def test_every_function_of_regions_and_runtime_is_hardened():
    Path("kernel.c").write_text(KERNEL + CALLS)
    run(PGLC, *FLAGS, "-c", "kernel.c")
    assert "IBT, SHSTK" in run("readelf", "-n", "kernel.o").stdout
    own = functions("kernel.o")
    assert all(any(kind in name for name in own) for kind in (".avx2", ".task", "__pglc.call"))
    runtime = run(PGLC, "--libs", *FLAGS).stdout.split()[0]
    for name, code in (*own.items(), *functions(runtime).items()):
        assert "\tret" not in code or ("push   %rbp" in code and "%fs:0x28" in code), name
        assert not re.search(r"(call|jmp) +\*%|PLT32\s+(sin|cos|mem)", code), name
        for before, after in re.findall(r"((?:.*\n){1,3}).*\tret *\n(.*)", code):
            assert "xor " in before and "int3" in after, name
    assert all("endbr64" in code.partition("\n")[0] for name, code in own.items() if ".task" in name)
    run(PGLC, *FLAGS, "kernel.o", "main.c", "-lm", "-Wl,-z,now,-z,text")
    assert re.search(r"GNU_STACK.* RW ", run("readelf", "-lW", "a.out").stdout)
    assert_threaded("a.out")


def test_a_link_keeps_the_control_flow_marks_without_being_asked():
    Path("kernel.cl").write_text("kernel void twice(global float *a) { a[get_global_id(0)] *= 2; }")
    Path("kernel.mlir").write_text("func.func @same(%x: f32) -> f32 { return %x : f32 }")
    objects = [f"{language}.o" for language in ("c", "cl", "mlir")]
    for name in objects:
        run(PGLC, "-O2", "-fcf-protection=full", "-fPIC", "-c", f"kernel.{Path(name).stem}", "-o", name)
    run(PGLC, "-shared", "-nostartfiles", "-Wl,-z,cet-report=error", *objects, "-o", "k.so")
    assert "IBT, SHSTK" in run("readelf", "-n", "k.so").stdout


def test_return_thunks():
    run(PGLC, "-mfunction-return=thunk-extern", "--target=cpu", "-c", "kernel.c")
    own = functions("kernel.o")
    assert len(own) > 3
    assert not [name for name, code in own.items() if "\tret" in code]


def test_a_fortified_call_in_a_loop_still_stops_an_overflow():
    Path("rows.c").write_text("""
        #include <string.h>
        double rows[4096][8], out[4096];
        int main(int argc, char **argv) {
            for (int i = 0; i < 4096; i++) {
                double row[4];
                memcpy(row, rows[i], 40 * argc);
                out[i] = row[0] / row[1] + row[2] / row[3];
            }
        }""")
    run(PGLC, "-O2", "-D_FORTIFY_SOURCE=2", "--target=cpu", "rows.c")
    assert attempt("./a.out", PGLC_DEVICE="cpu").returncode == -signal.SIGABRT
