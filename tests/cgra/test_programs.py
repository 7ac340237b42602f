"""Programs built with --target=cgra, against the same programs built plainly."""

import json
import platform
import re
import struct
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.cgra import KERNELS, functions_in
from pglc.backends.cgra.configuration import MOVE_WORDS
from tests.cgra.nests import program
from tests.support import CompileError, Pair, pglc, run_program

SMALL = Path(__file__).with_name("architecture-v1.cgra")
IRREGULAR = Path(__file__).with_name("irregular.c")
# Naming a CPU spares the compiler its other CPU versions.
ONE_CPU = ["-march=x86-64-v2"] if platform.machine() == "x86_64" else []
POLYNOMIAL = """
#include <stdio.h>
#include <stdlib.h>
float a[1 << 16], c[1 << 16];
__attribute__((noinline)) void horner(int n)
{
    for (int i = 0; i < n; i++) c[i] = ((a[i] * 0.5f + 2) * a[i] - 3) * a[i] + 1;
}
int main(int argc, char **argv)
{
    for (int i = 0; i < 64; i++) a[i] = rand() % 100 + 1;
    horner(argc << 15);
    for (int i = 0; i < 64; i++) printf("%a\\n", c[i]);
}
"""


def built(directory, source, *own, flags=ONE_CPU):
    if isinstance(source, str):
        (directory / "program.c").write_text(source)
        source = directory / "program.c"
    common = [source, *flags, "-w", "-lm"]
    pglc("-fno-pglc", *common, "-o", directory / "plain")
    remarks = pglc(*common, *own, "-Rpass=pglc", "-Rpass-missed=pglc", "-o", directory / "mapped")
    return Pair(directory / "mapped", directory / "plain", remarks)


@pytest.mark.parametrize("preset", ["scalar", "vector", "large"])
def test_every_kernel_gives_the_plain_results(tmp_path, preset):
    pair = built(tmp_path, KERNELS, "--target=cgra", "--cgra", preset)
    for sizes in ((0, 0), (1, 1), (17, 8)):
        pair.check(sizes)
    run = pair.check((2003, 101))
    assert run.functions_on("cgra") == set(functions_in(KERNELS))
    assert len(run.functions_on("cgra")) >= 30
    assert "multiply" in run.functions_on("original"), "the call with overlapping arrays"
    bounds = re.findall(
        r"II (\d+) \(bounds: compute (\d+), memory ports (\d+), recurrence (\d+)", pair.diagnostics
    )
    assert sum(int(ii) == max(map(int, others)) for ii, *others in bounds) >= 0.8 * len(bounds) > 0


@pytest.mark.parametrize(("preset", "flags"), [("vector", []), ("wide", ["-DWIDE"])])
def test_irregular_nests_and_composed_operations(tmp_path, preset, flags):
    pair = built(tmp_path, IRREGULAR, "--target=cgra", "--cgra", preset, flags=[*ONE_CPU, *flags])
    for sizes in ((0, 0), (1, 1), (17, 9)):
        pair.check(sizes)
    run = pair.check((1003, 61))
    assert run.functions_on("cgra") >= {line.split()[0] for line in run.stdout.splitlines()}
    for name in ("lower", "upper", "chosen_rows", "escape", "euclid"):
        line = next(each.line for each in run.stats if each.function == name)
        assert f"cgra: part of the nest on line {line} " in pair.diagnostics, f"{name} is one launch"


def test_random_nests_on_a_tiny_scratchpad(tmp_path):
    pair = built(
        tmp_path, program(seed=4, kernels=12), "--target=cgra", "--cgra", SMALL, flags=["-march=native"]
    )
    assert len(pair.check().functions_on("cgra")) >= 9


def test_random_irregular_nests(tmp_path):
    pair = built(tmp_path, program(seed=1, kernels=6, is_irregular=True), "--target=cgra", "--cgra", SMALL)
    assert len(pair.check().functions_on("cgra")) >= 4


def test_conversions_and_shifts_out_of_range_give_the_plain_builds_results(tmp_path):
    pair = built(tmp_path, Path(__file__).with_name("out_of_range.c"), "--target=cgra")
    inside = pair.check()
    assert inside.functions_on("cgra") == {line.split()[0] for line in inside.stdout.splitlines()}
    assert pair.check(["outside"]).functions_on("cgra") == {"clamped", "nested"}, "which discard such results"


def test_fmax_of_two_zeros_gives_the_plain_builds_choice(tmp_path):
    source = """#include <math.h>
    #include <stdio.h>
    float x[5000], y[5000], z[5000], w[5000];
    int main(int argc, char **argv) {
        for (volatile int i = 0; i < 5000; i++) x[i] = i & 1 ? 0.f : -0.f, y[i] = i & 2 ? 0.f : -0.f;
        for (int i = 0; i < argc * 5000; i++) z[i] = fmaxf(x[i], 0), w[i] = fminf(x[i], y[i]);
        for (int i = 0; i < 4; i++) printf("%g %g\\n", z[i], w[i]);
    }"""
    assert built(tmp_path, source, "--target=cgra").check().functions_on("cgra") == {"main"}


def test_corrupting_any_route_changes_the_output(tmp_path):
    pair = built(tmp_path, POLYNOMIAL, "--target=cgra")
    pglc(tmp_path / "program.c", *ONE_CPU, "--emit=cgra", "-o", tmp_path / "configuration.json")
    (kernel,) = json.loads((tmp_path / "configuration.json").read_text())["kernels"]
    words, image = kernel["words"], pair.transformed.read_bytes()
    moves, packed = words[18], struct.pack(f"{len(words)}i", *words)
    assert moves > 3 and image.count(packed) == 1
    assert pair.check().functions_on("cgra") == {"horner"}
    assert json.loads((tmp_path / "mapped.stats").read_text())["cycles"] > (1 << 15) / 8
    for move in range(1, moves + 1):
        broken = list(words)
        broken[-MOVE_WORDS * move + 2] += 1  # the switch box takes its value from the next port
        corrupt = tmp_path / f"corrupt{move}"
        corrupt.write_bytes(image.replace(packed, struct.pack(f"{len(words)}i", *broken)))
        corrupt.chmod(0o755)
        with pytest.raises(AssertionError, match="expected '"):
            replace(pair, transformed=corrupt).check()


@pytest.mark.parametrize(("clock_mhz", "wins"), [(1, False), (100_000, True)])
def test_hetero_weighs_the_array_in_simulated_time(tmp_path, clock_mhz, wins):
    grid = "grid { [lsu fpu fpu fpu] [lsu fpu fpu fpu] }"
    (tmp_path / "a.cgra").write_text(
        f"cgra 1 clock_mhz = {clock_mhz} lanes = 32 {grid} dma {{ bytes_per_cycle = 512 }}"
    )
    pair = built(tmp_path, POLYNOMIAL, "--cgra", tmp_path / "a.cgra")
    assert bool(pair.check(threads=2).functions_on("cgra")) == wins
    assert pair.check(device="cgra").functions_on("cgra") == {"horner"}
    assert not pair.check(device="cpu").functions_on("cgra")


def test_a_box_that_passes_the_end_of_an_array_touches_nothing_there(tmp_path):
    source = """
    #include <stdio.h>
    #include <sys/mman.h>
    __attribute__((noinline)) void edges(int n, const int *a, int *restrict c)
    {
        for (int i = 0; i < n; i++) c[i] = (i > 0 ? a[i - 1] : 0) + (i < n - 1 ? a[i + 1] : 0);
    }
    int main(int argc, char **argv)
    {
        char *pages = mmap(0, 3 << 16, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        int *a = (int *)(pages + (1 << 16)), n = argc << 14, c[1 << 14];
        mprotect(a, 1 << 16, PROT_READ | PROT_WRITE);
        a[0] = 3, a[1] = 4, a[n - 2] = 5, a[n - 1] = 6;
        edges(n, a, c);
        printf("%d %d %d %d\\n", c[0], c[1], c[n - 2], c[n - 1]);
    }
    """
    assert built(tmp_path, source, "--target=cgra").check().functions_on("cgra") == {"edges"}


def test_a_loop_that_cannot_map_stays_on_the_cpu_and_says_why(tmp_path):
    taps = " + ".join(f"p[{40 * at} + i]" for at in range(5))
    source = f"""
    #include <math.h>
    #define LOOP(name, body) void name(int n, double *d, float *f, int *p, int *restrict q) \\
        {{ for (int i = 0; i < n; i++) body; }}
    LOOP(doubles, d[i] += 1)
    LOOP(library, f[i] = expf(f[i]))
    LOOP(floats, f[i] += 1)
    LOOP(many, q[i] = {taps})
    LOOP(slow, q[i + 1] = 1000 / q[i])
    LOOP(wide, q[i] = p[i] + p[i + 16] + p[i + 32])
    int main(void) {{}}
    """
    (tmp_path / "a.cgra").write_text("cgra 1 contexts = 4 grid { [lsu alu] [alu mul] }")
    pair = built(tmp_path, source, "--target=cgra", "--cgra", tmp_path / "a.cgra")
    for cause in (
        "double precision",
        "calls expf()",
        "no FP32 unit",
        "load-store units would need II 6",
        "a recurrence would need II 11",
    ):
        assert re.search(f"not on the CGRA, since .*{re.escape(cause)}", pair.diagnostics), pair.diagnostics
    assert run_program(pair.transformed).status == 0


def test_an_array_needs_a_target_that_uses_it():
    with pytest.raises(CompileError, match="--cgra needs --target=cgra or --target=hetero"):
        pglc(KERNELS, "--target=cpu", "--cgra=large")


def test_approximate_functions_run_on_the_array(tmp_path):
    (tmp_path / "p.c").write_text("""
    #include <math.h>
    #include <stdio.h>
    #define EACH for (int i = 0; i < 2000; i++)
    #define EDGES 0, -0.f, INFINITY, -INFINITY, NAN, 1, 88.7f, -100
    float xf[2000] = { EDGES, 1e-44f, 3e38f }, yf[2000];
    double x[2000] = { EDGES, 1e-320, 1e308, 709.7, -740 }, y[2000];
    #define TRY(f, s) __attribute__((noinline)) void on_##f##s(void) { EACH y##s[i] = f##s(x##s[i]); }
    #define SHOW(f, s) on_##f##s(); EACH printf("%s %.17g %.17g\\n", #f #s, x##s[i], y##s[i]);
    #define ALL(DO, s) DO(exp, s) DO(log, s) DO(tanh, s) DO(sin, s) DO(cos, s)
    ALL(TRY, f) ALL(TRY, )
    int main(void)
    {
        EACH if (i > 11) xf[i] = x[i] = ldexp(i * 7919 % 2001 - 1000, i % 25 - 22) / 1.1;
        ALL(SHOW, f) ALL(SHOW, )
    }
    """)
    flags = ["-fapprox-func", "-fno-math-errno"]
    pair = built(tmp_path, tmp_path / "p.c", "--target=cgra", "--cgra=wide", flags=flags)
    run = run_program(pair.transformed)
    expected, found = ([line.split() for line in each.stdout.splitlines()] for each in (pair.expected(), run))
    assert run.functions_on("cgra") == {f"on_{name}" for name, _, _ in expected}
    for (name, x, true), (_, _, own) in zip(expected, found, strict=True):
        error, tiniest = (1e-6, 2e-45) if name.endswith("f") else (4e-15, 5e-324)
        floor = tiniest if name[:3] not in ("sin", "cos") else 2 if abs(float(x)) > 1e5 else error / 1e3
        assert float(own) == pytest.approx(float(true), rel=error, abs=floor, nan_ok=True), (name, x)
