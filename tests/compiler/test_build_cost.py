"""Build time is spent only where run time can be saved."""

import re
from functools import partial
from pathlib import Path

import pytest

from pglc.driver.targets import targets_for
from pglc.ir.machine import Isa
from pglc.passes.program.screen import Screen
from pglc.pipeline.analysis import analyse
from pglc.pipeline.options import Options
from pglc.toolchain.clang import source_to_llvm
from tests.driver.tools import PGLC, run

KERNELS = """
void stream(long n, float *restrict y, const float *restrict x) {
    for (long i = 0; i < n; i++) y[i] += 2 * x[i];
}
void product(int n, float c[restrict n][n], float a[n][n], float b[n][n]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}
double table[1 << 22];
int main(void) {
    for (int i = 0; i < 1 << 22; i++) table[i] = i / 7.0;
}
"""


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    source = tmp_path_factory.mktemp("kernels") / "kernels.c"
    source.write_text(KERNELS)

    def for_target(target):
        options = Options(target, strict=True, mapper="none")
        regions = analyse(source_to_llvm(source), options, partial(targets_for, options)).regions
        return {
            (each.region.location.function, by.device.name): plan
            for each in regions
            for by, plan in each.plans.items()
        }

    return {target: for_target(target) for target in ("hetero", "gpu")}


def test_a_gpu_version_that_cannot_win_is_made_only_on_request(plans):
    assert plans["gpu"].keys() - plans["hetero"].keys() == {("stream", "gpu"), ("main", "gpu")}
    assert ("product", "gpu") in plans["hetero"]


def test_an_instruction_set_gets_a_version_only_where_it_gains(plans):
    def sets(function):
        return [each.machine.isa for each in plans["hetero"][function, "cpu"].compiled.schedule.versions]

    assert sets("main") == [Isa.PLAIN]
    assert sets("stream") == [Isa.PLAIN, Isa.AVX2]
    assert sets("product") == list(Isa)


SYSTEMS = """
struct node { struct node *next; int key; };
void note(int);
struct node *find(struct node *at, int key) { while (at && at->key != key) at = at->next; return at; }
void thread(struct node *all, int n) { for (int i = 0; i < n; i++) all[i].next = all + i + 1; }
void tell(int n, double *a) { for (int i = 0; i < n; i++) note(a[i] * 2); }
void copy(int n, int *a, int *b) { for (int i = 0; i < n; i++) a[i] = b[i]; }
void small(float *a) { for (int i = 0; i < 3; i++) a[i] *= 2; }
int count(struct node *all, int n) { int sum = 0; while (n--) sum += all[n].key > 3; return sum; }
"""
PROMISING = [
    "void f(int n, int *h, unsigned char *x) { for (int i = 0; i < n; i++) h[x[i]]++; }",
    "void f(int *a, int *b, int *end) { while (a != end) *a++ = *b++ + 1; }",
    "int f(int n, int *a) { int m = 0; while (n--) if (a[n] > m) m = a[n]; return m; }",
    "void f(int n, int **a) { for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) a[i][j] = 0; }",
    "double g(double x) { return x * x; } void f(int n, double *a) { do a[n] = g(a[n]); while (--n); }",
    "void f(int n, double *a) { for (int i = 0; i < n; i++) if ((a[i] /= 3) < 0) note(i); }",
    "int f(int n, int *a, int x) { for (int i = 0; i < n; i++) if (a[i] == x) return i; return -1; }",
    "long f(long n) { for (long i = 2; i < n; i++) { int steps = 0;"
    " for (long x = i; x != 1; steps++) x = x % 2 ? 3 * x + 1 : x / 2;"
    " if (steps > 500) return i; } return 0; }",
    "long f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }",
]


@pytest.mark.parametrize("kernel", ["", *PROMISING])
def test_the_screen_passes_only_files_that_compute(kernel, tmp_path):
    (tmp_path / "file.c").write_text(SYSTEMS + kernel)
    assert Screen(source_to_llvm(tmp_path / "file.c")).passes == bool(kernel)


LARGE = [
    (True, "void f(int n, float *a) { for (int i = 0; i < n; i++) a[i] *= 3; }"),
    (True, "void f(int n, int **a) { for (int i = 0; i < n; i++)"
     " for (int j = 0; j < n; j++) a[i][j] += j; }"),
    (False, "void f(int n, int *h, unsigned char *x) { for (int i = 0; i < n; i++) h[x[i]]++; }"),
    (False, "int f(int n, int *a) { for (int i = 0; i < n; i++) if (a[i] == 7) return i; return -1; }"),
    (True, "int f(int n, int **a) { int sum = 0, most = 0; for (int i = 0; i < n; i++)"
     " for (int j = 0; j < n; j++) { sum += a[i][j]; if (a[i][j] > most) most = a[i][j]; }"
     " return sum + most; }"),
    (True, "void f(int n, int **a, unsigned seed) { for (int i = 0; i < n; i++) { seed = seed * 69069 + 1;"
     " for (int j = 0; j < n; j++) a[i][j] ^= seed; } }"),
    (False, "int f(int n, int **a) { int low = 1, high = 0; for (int i = 0; i < n; i++)"
     " for (int j = 0; j < n; j++) { low = (low + a[i][j]) % 251; high = high * 3 + low; }"
     " return high; }"),
    (False, "struct out { int bits, at, data[1000]; }; void f(int n, int **a, struct out *s) {"
     " for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) {"
     " s->bits = s->bits << 1 | a[i][j]; if (s->bits & 256) s->data[s->at++] = s->bits; } }"),
]  # fmt: skip


@pytest.mark.parametrize(("passes", "kernel"), LARGE)
def test_a_large_file_needs_a_heavier_loop_than_a_small_one(passes, kernel, tmp_path):
    others = "".join(f"int g{at}(int a, int b) {{ return a * {at + 2} + b; }}\n" for at in range(150))
    for rest, expected in (("", True), (others + "int main(void) {}\n", True), (others, passes)):
        (tmp_path / "file.c").write_text(rest + kernel)
        assert Screen(source_to_llvm(tmp_path / "file.c")).passes == expected


def test_a_loop_that_many_paths_of_calls_lead_to_is_weighed_once(tmp_path):
    """There are 2**40 paths here."""
    sweep = "for (int i = 0; i < n; i++) a[i] += f{0}(n, a) * 3;"
    levels = (f"int f{at + 1}(int n, int *a) {{ {sweep.format(at) * 2} return a[0]; }}\n" for at in range(40))
    deep = (
        "int top(int n, int *a) { " + sweep.format(40) + " return 0; }\nint f0(int n, int *a) { return n; }\n"
    )
    (tmp_path / "file.c").write_text("int f40(int, int *);\n" + deep + "".join(levels))
    assert Screen(source_to_llvm(tmp_path / "file.c")).passes


DISMISSED = """
int printf(const char *, ...);
static const int N = 12;
struct cell { double *data; int size; };
void rows(int n, double a[][12], double *x) {
    for (int i = 0; i < n; i++) x[i] /= 3; // short
    for (int i = 0; i < n; i++) { // short
        x[i] /= a[i][i];
        for (int j = 0; j < i; j++) x[j] += x[i]; // short
    }
}
void variable(int n, double a[N][N]) { for (int i = 0; i < n; i++) a[i][i] /= 3; } // short
void cube(int n, double c[][16], double a[][16], double b[][16]) {
    for (int i = 0; i < 16; i++)
        for (int j = 0; j < 16; j++) // short
            for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j]; // short
}
void either(int n, double *x) {
    double few[8];
    if (n <= 8) for (int i = 0; i < n; i++) x[0] += few[i] = x[i] / 3; // short
    else for (int i = 0; i < n; i++) x[i] /= 3;
    for (int i = 0; i < n; i++) x[i] *= i < 8 ? few[i] : 2;
}
void changed(int n, double *x) {
    double few[8];
    for (int i = 0; i < n; i++) few[i] = x[i] / 3; // short
    n *= 1000;
    for (int i = 0; i < n; i++) x[i] *= few[i % 8];
}
int dim;
void global(double a[3][3], double *x) {
    for (int i = 0; i < dim; i++) // short
        for (int j = 0; j < dim; j++) x[i] += a[i][j]; // short
}
void member(struct cell *s, double a[3][3], double *x) {
    for (int i = 0; i < s->size; i++) // short
        for (int j = 0; j < s->size; j++) x[i] += a[i][j]; // short
}
void grown(struct cell *s, double a[3][3], double *x) {
    for (int i = 0; i < s->size; i++) x[i] += a[0][i]; // short
    s->size *= 1000;
    for (int i = 0; i < s->size; i++) x[i] /= 3;
}
void sometimes(double a[3][3], double *x) {
    for (int i = 0; i < dim; i++)
        if (dim < 4) for (int j = 0; j < dim; j++) x[i] += a[i][j]; // short
        else for (int j = 0; j < dim; j++) x[i] += j;
}
void tail(int n, struct { int size; double v[1]; } *s) { for (int i = 0; i < n; i++) s->v[i] /= 3; }
void show(int n, double *a) { for (int i = 0; i < n; i++) printf("%f", a[i]); } // prints
void wire(int n, struct cell **all, double *data) {
    for (int i = 0; i < n; i++) // records
        for (int j = 0; j < n; j++) all[i][j].data = data + i * n + j;
}
"""


def test_loops_that_cannot_matter_are_dismissed_and_their_near_misses_are_not(tmp_path):
    (tmp_path / "file.c").write_text(DISMISSED)
    screen, lines = Screen(source_to_llvm(tmp_path / "file.c", ["-w"])), DISMISSED.splitlines()
    assert len(screen.loops) == DISMISSED.count("for (")
    for each in screen.loops:
        kind = lines[each.line - 1].partition("// ")[2].replace("short", "too little work")
        assert (kind or "kept") in (screen.dismissal(each) or "kept"), each


def test_systems_code_loads_no_library_and_still_gets_its_reasons(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("file.c").write_text(SYSTEMS)
    imports = run(PGLC, "-c", "file.c", "-o", "quick.o", PYTHONPROFILEIMPORTTIME="1").stderr
    assert "screen" in imports
    assert not re.search("llvmlite|islpy|torch_mlir|numpy", imports)
    remarks = run(PGLC, "-c", "file.c", "-o", "explained.o", "-Rpass-missed=pglc").stderr
    assert remarks.count("left as it was") == 6
    assert "note()" in remarks
    assert Path("quick.o").read_bytes() == Path("explained.o").read_bytes()
