"""OpenCL C's built-ins and divisions on special and extreme values, against PoCL and the specification."""

import itertools
import os
import subprocess
from math import inf, nan, sqrt

import numpy as np
import pytest

from pglc.frontend.opencl import builtins
from tests.support import pglc, read_stats, sampled

UNARY = """acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi degrees erf erfc exp
exp2 exp10 expm1 fabs floor ilogb isfinite isinf isnan isnormal length lgamma log log2 log10 log1p logb
normalize radians rint round rsqrt sign signbit sin sinh sinpi sqrt tan tanh tgamma trunc""".split()
BINARY = """atan2 atan2pi copysign distance dot fdim fmax fmin fmod hypot isequal isgreater isgreaterequal
isless islessequal islessgreater isnotequal isordered isunordered maxmag minmag nextafter pow powr remainder
step""".split()
INTEGERS = list(builtins.INTEGER_BITS)
ON_FLOATS = [
    *(f"{name}(a)" for name in UNARY),
    *(f"{name}(a, b)" for name in BINARY),
    *("fma(a, b, c)", "bitselect(a, b, c)", "ldexp(a, n)", "pown(a, n)", "clamp(a, fmin(b, c), fmax(b, c))"),
    *("frexp(a, &n)", "(frexp(a, &n), n)"),
    *(form.format(name) for name in ("fract", "modf", "sincos") for form in ("{}(a, &c)", "({}(a, &c), c)")),
    *("length((T2)(a, b))", "length((T4)(a, b, c, c))", "distance((T3)(a, b, 0), (T3)(0, 0, c))"),
    *("normalize((T2)(a, b)).x", "normalize((T3)(a, b, c)).z", "isless((T2)(a, b), (T2)(c)).y"),
]
ON_INTEGERS = [
    *(f"{name}(a)" for name in ("abs", "clz", "popcount")),
    *(f"{name}(a, b)" for name in "abs_diff add_sat hadd max min mul_hi rhadd rotate sub_sat".split()),
    *("mad_hi(a, b, c)", "bitselect(a, b, c)", "select(a, b, c)", "clamp(a, min(b, c), max(b, c))"),
    *(f"convert_{each}_sat(a)" for each in INTEGERS),
    "as_uint(convert_float(a))",
]
DIVISIONS = ["(T)(a / b)", "(T)(a % b)", "((T3)(a, c, a) / (T3)(b)).z", "((T4)(a) % (T4)(b)).w"]
ROUNDED = [f"convert_{each}_sat{mode}(a)" for each in INTEGERS for mode in ("", "_rte", "_rtp", "_rtn")]
CASTS = [f"({each})a" for each in INTEGERS]
# From sections 6.12 and 7.5 of OpenCL C 1.2: the first operands, and then the result.
SPECIFIED = {
    "powr(a, b)": [
        (-1, 2, nan), (0, 0, nan), (inf, 0, nan), (1, inf, nan), (1, nan, nan), (nan, 0, nan), (2, 0, 1),
        (-0.0, -1, inf), (-0.0, 3, 0), (0, -inf, inf),
    ],
    "pown(a, n)": [(nan, 0, 1), (-0.0, -3, -inf), (-0.0, 3, -0.0)],
    "ilogb(a)": [(0, -(2**31)), (nan, 2**31 - 1), (inf, 2**31 - 1)],
    "sinpi(a)": [(-0.0, -0.0), (1, 0), (-1, -0.0), (2, 0), (-2, -0.0), (inf, nan)],
    "cospi(a)": [(0.5, 0), (-1.5, 0), (inf, nan)],
    "atanpi(a)": [(-0.0, -0.0), (-inf, -0.5)],
    "fract(a, &c)": [(-0.0, -0.0), (inf, 0), (-inf, -0.0), (-1, 0), (nan, nan)],
    "length((T2)(a, b))": [(1e25, 1e25, sqrt(2) * 1e25), (1e-25, -1e-25, sqrt(2) * 1e-25), (-inf, 1, inf)],
    "normalize(a)": [(nan, nan), (-inf, -1), (-0.0, -0.0), (1e-25, 1)],
    "normalize((T2)(a, b)).x": [(inf, -inf, sqrt(0.5)), (-3, inf, -0.0), (1, nan, nan), (1e25, 0, 1)],
}  # fmt: skip

# By a kernel's name, the type of its operands, the type that holds its results, and its expressions.
KERNELS = {
    **{f"math_{each}": (each, "double", ON_FLOATS) for each in ("float", "double")},
    **{f"round_{each}": (each, "long", ROUNDED) for each in ("float", "double")},
    **{f"cast_{each}": (each, "long", CASTS) for each in ("float", "double")},
    **{f"bits_{each}": (each, "long", ON_INTEGERS) for each in INTEGERS},
    **{f"divide_{each}": (each, "long", DIVISIONS) for each in INTEGERS},
}
FEW = {
    "math_float": ("float", "double", list(SPECIFIED)),
    "cast_double": KERNELS["cast_double"],
    **{f"divide_{each}": KERNELS[f"divide_{each}"] for each in ("char", "int", "ulong")},
}
HOST = """#include "values.cl.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static _Alignas(128) char in[1 << 20], out[1 << 25];
int main(int argc, char **argv) {
    for (; argv[1]; argv += 3) {
        size_t items = atoi(argv[2]), bytes = 8 * items * atoi(argv[3]);
        size_t given = fread(in, 1, sizeof in, fopen(argv[1], "r"));
#define X(name) if (!strcmp(argv[1], #name) && \\
    launch_##name(&(pglc_ndrange){ 1, { items } }, (void *)in, given, (void *)out, bytes)) return 1;
        KERNELS
        fwrite(out, 1, bytes, stdout);
    }
}"""


def operands(type):
    """Every triple of a type's awkward values, with fewer in the third place."""
    if type in INTEGERS:
        own = np.dtype(f"{'u' * (type[0] == 'u')}int{builtins.INTEGER_BITS[type]}")
        least, most = np.iinfo(own).min, np.iinfo(own).max
        values = [0, least or most // 2 + 1, most, 1, 2, 7, 100, least + 1, most - 1, *[-1, -7] * (least < 0)]
    else:
        own = np.dtype(np.float32 if type == "float" else np.float64)
        limits = np.finfo(own)
        sizes = [0.0, inf, 1, limits.max, limits.smallest_subnormal, limits.tiny, 0.5, 1.5, 2, 3, 1e-25, 1e25]
        values = [nan, *(sign * each for each in [*sizes, 2.0**31, 2.0**63] for sign in (1, -1))]
    return np.array(list(itertools.product(values, values, values[:8])), own)


def kernel(name, type, result, expressions):
    start = f"{type} a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2]; int n = convert_int_sat(b);"
    lines = [
        f"{{ {start} out[i * {len(expressions)} + {at}] = {each.replace('T', type)}; }}"
        for at, each in enumerate(expressions)
    ]
    head = f"kernel void {name}(global const {type} *in, global {result} *out) {{"
    return "\n".join([head, "size_t i = get_global_id(0);", *lines, "}\n"])


@pytest.fixture(scope="module", params=sampled(["few", "all"], lambda each: each == "few"))
def run(request, tmp_path_factory):
    """`run(device, *kinds)` gives each such kernel's results by expression, for the rows of `operands`."""
    folder, kernels = tmp_path_factory.mktemp("builtins"), FEW if request.param == "few" else KERNELS
    (folder / "values.cl").write_text("".join(kernel(name, *each) for name, each in kernels.items()))
    (folder / "host.c").write_text(HOST.replace("KERNELS", "".join(f"X({name})" for name in kernels)))
    pglc("-c", "-march=native", folder / "values.cl", "-o", folder / "values.o")
    pglc("-fno-pglc", folder / "host.c", folder / "values.o", "-lm", "-o", folder / "host")

    def results(device, *kinds):
        names, arguments = [name for name in kernels if name.startswith(kinds)], []
        for name in names:
            (rows := operands(kernels[name][0])).tofile(folder / name)
            arguments += [name, str(len(rows)), str(len(kernels[name][2]))]
        (stats := folder / "stats").unlink(missing_ok=True)
        settings = os.environ | {"PGLC_DEVICE": device, "PGLC_STATS": str(stats)}
        output = subprocess.check_output([folder / "host", *arguments], cwd=folder, env=settings)
        assert {each.function for each in read_stats(stats) if each.device == device} == set(names)
        found, words = {}, np.frombuffer(output, np.int64)
        for name in names:
            type, result, expressions = kernels[name]
            own, words = np.split(words, [len(operands(type)) * len(expressions)])
            columns = own.view(np.float64 if result == "double" else np.int64).reshape(-1, len(expressions)).T
            found[name] = dict(zip(expressions, columns, strict=True))
        return found

    return results


def agree(ours, theirs, type, signed_zeros=True):
    """Within OpenCL's widest tolerance, 16 units in the last place."""
    if ours.dtype == np.int64:
        return ours == theirs
    limits = np.finfo(operands(type).dtype)
    with np.errstate(all="ignore"):
        close = np.isclose(ours, theirs, 16 * limits.eps, 2 * limits.smallest_subnormal, equal_nan=True)
    return close & (
        (ours != 0) | (theirs != 0) | (np.signbit(ours) == np.signbit(theirs)) | (not signed_zeros)
    )


def test_built_ins_agree_with_pocl(run, opencl):
    """Where PoCL 3.1 departs from the specification, SPECIFIED has the case."""
    other_zeros = ("atanpi", "cospi", "sinpi", "fract", "fmin", "fmax", "minmag", "maxmag", "clamp")
    ours, theirs = (run(device, "math", "round", "bits") for device in ("cpu", opencl))
    wrong = []
    for name, results in ours.items():
        rows = operands(type := KERNELS[name][0])
        for text, own in results.items():
            same = agree(own, other := theirs[name][text], type, not text.startswith(other_zeros))
            same |= np.isnan(rows[:, 0]) & (text == "normalize(a)")
            wrong += [
                f"{name}: {text} of {rows[at]}: {own[at]}, {other[at]}" for at in np.where(~same)[0][:2]
            ]
    assert not wrong, "\n".join(wrong)


def test_special_values_are_the_specified_ones(run):
    for name, results in run("cpu", "math").items():
        rows = operands(type := KERNELS[name][0])
        for text, cases in SPECIFIED.items():
            for *given, expected in cases:
                wanted = np.array(given, rows.dtype).tobytes()
                at = next(at for at, row in enumerate(rows) if row.tobytes().startswith(wanted))
                assert agree(results[text][at], expected, type), (name, text, given, results[text][at])


def test_no_division_traps(run):
    for name, results in run("cpu", "divide").items():
        rows = operands(KERNELS[name][0])
        for at, (a, b, _) in enumerate(rows.tolist()):
            quotient = b and abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
            if b and quotient <= np.iinfo(rows.dtype).max:  # any other result is unspecified
                found = [int(results[text][at].astype(rows.dtype)) for text in DIVISIONS]
                assert found == [quotient, a - quotient * b] * 2, (name, a, b)


def test_cuda_divides_and_converts_as_the_cpu_does(run, cuda):
    np.testing.assert_equal(*(run(device, "divide", "cast", "round", "bits") for device in (cuda, "cpu")))
