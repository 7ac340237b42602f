"""Programs whose loops work through a context struct and helpers, as those of applications do.

Every pointer of the context leads into one of two arenas. Each kernel runs with the arrays apart, and then
with some of them laid over others, so that the inspector, the windows and the undo log all have work to do.
By its seed, a program is one file of C, has its helpers in a second file, or is C++.

    python -m tests.generator.call_trees FIRST_SEED COUNT
"""

import random
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.support import build_pair, differences, run_program

_HELPERS = """
#include <math.h>
#define KEEP __attribute__((noinline))
unsigned next(unsigned *state) { return (*state = *state * 1664525u + 1013904223u) >> 8; }
KEEP double uniform(unsigned *state) { return next(state) / 16777216.0; }
KEEP void work(double x, double *result)
{
    double sum = x;
    for (int k = 0; k < 3 + (x > 0.5) * 4; k++) sum = sum * 0.5 + sin(sum + k);
    *result = sum;
}
KEEP void fill(double *to, int count, double x) { for (int k = 0; k < count; k++) to[k] = cos(x + k); }
KEEP double fold(const double *from, int count)
{
    double sum = 0;
    for (int k = 0; k < count; k++) sum = sum * 0.25 + from[k];
    return sum;
}
KEEP void add_to(double *sum, double x) { *sum += x; }
KEEP int around(int place, int *found)
{
    int count = 0;
    for (int step = -1; step <= 1; step++)
        if ((place + step) % 5) found[count++] = (place + step) & 255;
    return count;
}
"""
_PRELUDE = r"""
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KEEP __attribute__((noinline))
#ifdef __cplusplus
#define CATCHING(statement) try { statement; } catch (const std::out_of_range &) {}
#else
#define CATCHING(statement) statement
#endif
enum { N = 256, WIDTH = 8, ROOM = N * WIDTH + 64, REALS = 9, WORDS = 5 };
typedef struct Box { double *cells; unsigned size; struct Box *next; } Box;
typedef struct {
    double *in, *out, *other, *grid, *scratch, *total, *rows;
    unsigned *keys, *counts, *counter, *seed, *marks;
    Box *boxes;
    FILE *input;
    double limit, (*shape)(double);
} Context;
static double reals[REALS * ROOM], global_sum, global_scratch[WIDTH];
static unsigned words[WORDS * ROOM], global_seed, global_count, noise_state;
static Box boxes[N];
static int column_store[ROOM], *volatile column_table = column_store;
static FILE *input;

unsigned next(unsigned *state);
double uniform(unsigned *state), fold(const double *from, int count);
void work(double x, double *result), fill(double *to, int count, double x), add_to(double *sum, double x);
int around(int place, int *found);
static double descend(const double *from, int depth, double *least)
{
    double own[2] = { *from, *least };
    if (depth) own[1] = descend(from + 1, depth - 1, own) * 0.5 + descend(from, depth / 2, least);
    if (own[0] < *least) *least = own[0];
    return own[1] * 0.25 + own[depth % 2];
}
static double squared(double x) { return x * x; }
static double noted(double x) { global_count += x > 0.9; return -x; }

KEEP static void lay_out(Context *c, unsigned layout)
{
    volatile unsigned *state = &noise_state;
    unsigned seed = *state = layout * 7919u + 1;
    for (volatile int k = 0; k < REALS * ROOM; k++) reals[k] = (next(&seed) & 1023) / 1024.0;
    for (volatile int k = 0; k < WORDS * ROOM; k++) words[k] = next(&seed);
    double *cells;
    double **real[] = { &c->in, &c->out, &c->other, &c->grid, &c->scratch, &c->total, &c->rows, &cells };
    unsigned **word[] = { &c->keys, &c->counts, &c->counter, &c->seed, &c->marks };
    for (volatile int k = 0; k < 8; k++) *real[k] = reals + k * ROOM;
    for (volatile int k = 0; k < 5; k++) *word[k] = words + k * ROOM;
    for (volatile int k = 0; k < N && layout % 4 != 3; k++) c->keys[k] = k * 37 + 5;
    for (unsigned moves = layout < 2 ? 0 : 1 + next(&seed) % 3; moves--;) {
        unsigned shift = (unsigned[]){ 0, 0, 1, 7, 40, 150, N - 1, N }[next(&seed) % 8];
        if (next(&seed) % 3) *real[next(&seed) % 8] = reals + next(&seed) % 8 * ROOM + shift;
        else *word[next(&seed) % 5] = words + next(&seed) % 4 * ROOM + shift;
    }
    for (volatile int k = 0; k < N; k++) {
        int place = layout % 8 == 5 && k == 200 ? 20 : layout % 2 ? k * 37 % N : k;
        boxes[k] = (Box){ cells + place * WIDTH, 1 + next(&seed) % WIDTH, k + 1 < N ? &boxes[k + 1] : NULL };
    }
    for (volatile int k = 0; k < ROOM; k++)
        column_table[k] = k * 7 % N + (layout % 9 == 8 && k == 99) * ROOM;
    c->boxes = boxes;
    fseek(c->input = input, layout % 6 == 4 ? -500 : 0, layout % 6 == 4 ? SEEK_END : SEEK_SET);
    c->shape = (double (*[])(double)){ squared, noted, squared, cbrt, squared }[layout % 5];
    c->limit = (double[]){ 9, 0.995, 0.97, -9, 0.9 }[layout % 5];
    global_sum = global_count = 0;
    global_seed = seed;
    memset(global_scratch, 0, sizeof global_scratch);
}

KEEP static unsigned long hashed(unsigned long hash, const void *data, size_t bytes)
{
    for (const volatile unsigned *each = (const unsigned *)data; bytes; bytes -= 4)
        hash = hash * 1000003 + *each++;
    return hash;
}

KEEP static void run(const char *name, double kernel(Context *, int), unsigned first)
{
    for (unsigned layout = 0; layout < 40; layout++) {
        Context c;
        lay_out(&c, layout < 2 ? layout : first + layout);
        double result = -1;
        CATCHING(result = kernel(&c, layout % 7 == 6 ? layout / 7 : N - layout % 3));
        unsigned long hash = hashed(hashed(0, reals, sizeof reals), words, sizeof words);
        hash = hashed(hash, global_scratch, sizeof global_scratch);
        printf("\n%s %u %a %lx", name, layout, result, hash);
        printf(" %a %u %u %d\n", global_sum, global_seed, global_count, rand());
        printf("%ld %ld %d\n", lrand48(), ftell(input), feof(input));
    }
}
"""

_LOOPS = [
    *["for (int i = 0; i < n; i++) { Box *box = &c->boxes[i];"] * 4,
    "for (int i = n - 1; i >= 0; i--) { Box *box = &c->boxes[i];",
    "for (unsigned i = 1; i < (unsigned)n; i += 3) { Box *box = &c->boxes[i];",
    "int i = 0; for (Box *box = c->boxes; box; box = box->next, i++) {",
    "for (Box *box = c->boxes; box != c->boxes + n; box++) { long i = box - c->boxes;",
]
_SOURCES = [
    "x += c->in[i];",
    "x += c->in[i + 1] - c->other[i];",
    "x += c->in[c->keys[i] % N];",
    "x += c->other[(unsigned)(fabs(sin(x)) * N)];",
    "x += uniform(&seed);",
    "x += uniform(c->seed);",
    "x += uniform(&global_seed);",
    "x += rand() / (double)RAND_MAX;",
    "while (random() % 3 == 0) x += 0.25;",
    "if (next(&seed) % 4 == 0) x += uniform(&seed);",
    "x += fold(box->cells, box->size);",
    "x += fold(c->rows + i * WIDTH, WIDTH);",
    "for (unsigned k = 0; k < box->size; k++) x += c->in[c->keys[i + k] % N];",
    "x += c->out[i];",
    "x += drand48();",
    "x += rand_r(c->seed) % 64 * 0.01 + mrand48() * 1e-10;",
    "{ unsigned char three[3] = { 0 }; if (fread(three, 3, 1, c->input) != 1) break; x += three[1] * 0.01; }",
    "{ char line[90]; if (!fgets(line, 90, c->input)) break; x += strlen(line) * 0.01 + atoi(line); }",
    "x += getc(c->input) * 0.01;",
    "for (unsigned k = 0; k < box->size; k++) x += c->rows[i * WIDTH + k] * c->in[columns[i + k]];",
    "{ double least = 1; x += descend(c->in + i, box->size / 2, &least); x += least; }",
    "x += descend(box->cells, 2, c->keys[i] % 64 ? &x : c->total);",
    "x += c->shape(c->other[i]);",
    "x += c->grid[3];",
    "x += *c->total * 1e-3;",
]
_MIDDLES = [
    "fill(c->scratch, WIDTH, y); y += fold(c->scratch, WIDTH);",
    "fill(c->scratch, box->size, y); y += fold(c->scratch, box->size);",
    "fill(c->scratch, box->size, y); y += fold(c->scratch, 2);",
    "fill(global_scratch, WIDTH, y); y += fold(global_scratch, 5);",
    "{ double own[WIDTH]; fill(own, WIDTH, y); y += own[c->keys[i] % WIDTH]; }",
    "{ double *own = (double *)malloc(8 * box->size); "
    "fill(own, box->size, y); y += fold(own, box->size); free(own); }",
    "fill(outer, WIDTH, y); y += fold(outer, WIDTH);",
    "if (c->limit < -1) return -c->in[i];",
    "while (fabs(y) > 0.3) y *= 0.7;",
    "work(y + c->other[i], &y);",
    "if (c->in[i] > 0.5) y += rand() % 10;",
    "if (c->in[i] > c->limit) break;",
    "if (sin(y) > c->limit) break;",
    "if (sin(y * 3) > c->limit) return sum - y;",
    "if (c->keys[i] % 5 == 0) continue;",
    'if (y > 1e300) { fputs("too large", stderr); exit(1); }',
    "if (sin(y * 5) > c->limit) hook(c);",
]
_SINKS = [
    *["c->out[i] = y;"] * 2,
    "c->other[i] += y;",
    "c->out[c->keys[i] % N] = y;",
    "if (y > 0.8) c->out[N - i] = x;",
    "c->grid[c->keys[i] % 16] += y;",
    "add_to(&c->grid[c->keys[i + 1] % N], y);",
    "c->grid[i / 4] -= y;",
    "{ int near[3]; for (int k = around((int)i, near); k--;) c->grid[near[k]] += y; }",
    "c->counts[c->keys[i] % 32]++;",
    "c->marks[i] = (unsigned)(fabs(sin(y)) * 1000);",
    "fill(box->cells, box->size, y);",
    "for (unsigned k = 0; k < box->size; k++) box->cells[k] += y;",
    "fill(c->rows + i * WIDTH, WIDTH, y);",
    "memmove(c->rows + i * WIDTH, c->in + i, 3 * sizeof(double));",
    "memset(c->marks + 2 * i, (int)i, 2 * sizeof(unsigned));",
    "global_scratch[(unsigned)(fabs(sin(y)) * 7)] += y;",
    "{ char pair[2] = { 'a' + (y > 1), 'a' + i % 26 }; if (i % 9 == 0) fwrite(pair, 1, 2, stdout); }",
    "sum += y;",
    "sum = sum * 0.5 + y;",
    "for (int k = 0; k < 3; k++) sum += y * k;",
    "add_to(c->total, y);",
    "global_sum += y;",
    "if (y > best) { best = y; where = (int)i; }",
    "if (y > 0.7) last = y;",
    "last = y;",
    "count += y > 0.6;",
    "*c->counter += box->size;",
    "global_count ^= (unsigned)(fabs(sin(y)) * 1e6);",
    'if (i % 50 == 0) printf("%d %a ", (int)i, y);',
    "if (y > 1.1) putchar('a' + i % 26);",
]
_CXX_MIDDLES = [
    "{ std::vector<double> own(box->size); fill(own.data(), box->size, y); for (double it : own) y += it; }",
    "{ double *own = new double[WIDTH]; fill(own, WIDTH, y); y += own[box->size - 1]; delete[] own; }",
    "{ auto twice = [&](double it) { work(it + x, &y); return 2 * y; }; y = twice(y) + 1; }",
    "y += std::accumulate(box->cells, box->cells + box->size, 0.0);",
    "y += table.at(c->keys[i] % (c->limit == 0.9 ? 1001 : 16) / 1000 * 99);",
    "y = Damper{ c->in[i] }(y);",
]
_CXX = """#include <numeric>
#include <stdexcept>
#include <vector>
static std::vector<double> table(16, 0.25);
struct Damper { double by; double operator()(double x) const { return x / (1 + by * by); } };
"""
_SPLITS = [
    ("low, middle", "middle, high"),
    ("middle, high", "low, middle"),
    ("low, middle - 1", "middle + 1, high"),
    ("low, middle + (depth == 3)", "middle, high"),
]
_AROUND_CALLS = [
    "",
    "for (int k = low; k < high; k++) a[k] = a[k] * 0.5 + b[k];",
    "for (int k = low + 1; k < high; k++) b[k] = a[k - 1] - a[k] * in[k];",
    "a[middle] += a[low] + in[depth];",
    "if (low == 64) a[low] += a[low - 1];",
    "memmove(a + low, a + low + 1, 16);",
]
_RETURNS = ["first + second * 0.5", "first > second ? first : second + in[low]"]
_TALLIES = ["", "++*count;", "if (in[low] > *most) *most = in[low];", "global_count += low;"]
_HOOK = """static void halve(Context *c) { c->in[N / 2] *= 0.5; ++*c->counter; }
static void (*volatile hook)(Context *) = halve;
"""


def _recursion(name, rng):
    """Half of them write arrays, and the others only search."""
    divides, (first, second) = rng.random() < 0.5, rng.choice(_SPLITS)
    leaf, before, after = (rng.choice(_AROUND_CALLS if divides else _TALLIES) for _ in range(3))
    leaf = "for (int k = low; k < high; k++) work(a[k] + in[k], &a[k]);" if divides else leaf
    passed = "a, b, in, count, most, depth + 1"
    return f"""static double {name}_part(double *a, double *b, const double *in, unsigned *count,
    double *most, int depth, int low, int high)
{{
    if (high - low < 5) {{ {leaf} return in[low]; }}
    int middle = (low + high) / 2;
    {before}
    double first = {name}_part({passed}, {first}), second = {name}_part({passed}, {second});
    {after}
    return {rng.choice(_RETURNS)};
}}
KEEP static double {name}(Context *c, int n)
{{
    return {name}_part(c->out, c->other, c->in, c->counter, c->total, 0, 0, n);
}}
"""


_PRUNINGS = [
    "",
    "if (sum > *most + 2) return 0;",
    "if (*count % 64 == 63) return 0;",
    "if (global_seed == 7) return 0;",
]
_MARKS = [
    ("marks[k] = 0;", "marks[k] = 1;"),
    ("marks[k] = 0; path[depth] = in[k];", "marks[k] = 1;"),
    ("marks[k] = 0; global_scratch[depth] = sum; path[k] += 1;", "marks[k] = 1; path[k] -= 1;"),
    ("marks[k] = 0;", "marks[k] = 1 + (sum > 2.9);"),
]
_AT_THE_END = [
    "++*count;",
    "global_count += 3;",
    "if (sum < *most) { *most = sum; memmove(path + 8, path, 40); }",
    "if (sum > global_sum) global_sum = sum;",
    "if (path[1] + path[3] > 1.7 + in[9]) global_seed = 7;",
    "sum += path[depth - 1] + global_scratch[2];",
]
_OUTCOMES = ["total += found;", "if (found > 3.4 + in[7]) return found;", "if (found > total) total = found;"]


def _backtracking(name, rng):
    mark, undo = rng.choice(_MARKS)
    return f"""static double {name}_part(unsigned *marks, double *path, const double *in, unsigned *count,
    double *most, int depth, int width, double sum)
{{
    {rng.choice(_PRUNINGS)}
    if (depth == 5) {{ {" ".join(rng.sample(_AT_THE_END, 2))} return sum; }}
    double total = 0;
    for (int k = 0; k < width; k++) {{
        if (!marks[k]) continue;
        {mark}
        double found = {name}_part(marks, path, in, count, most, depth + 1, width, sum + in[k * 5 + depth]);
        {undo}
        {rng.choice(_OUTCOMES)}
    }}
    return total;
}}
KEEP static double {name}(Context *c, int n)
{{
    return {name}_part(c->marks, c->out, c->in, c->counter, c->total, 0, n < 7 ? n : 7, 0);
}}
"""


def _kernel(name, rng, is_cxx):
    def some(choices, least, most):
        return rng.sample(choices, rng.randint(least, most))

    later = [*some(_CXX_MIDDLES, is_cxx, is_cxx), *some(_MIDDLES, 0, 2), *some(_SINKS, 1, 3)]
    if rng.random() < 0.3:
        rng.shuffle(later)
    lines = [
        "double sum = 0, best = -9, last = 0, outer[WIDTH] = { 0 };",
        "const int *columns = column_table;",
        "unsigned seed = n, count = 0; int where = 0;",
        rng.choice(_LOOPS),
        "double x = 0, y;",
        *some(_SOURCES, 1, 3),
        "work(x, &y);",
        *later,
        "}",
        "return sum + best + 3 * last + outer[2] + seed + 7.0 * count + 11.0 * where;",
    ]
    return f"KEEP static double {name}(Context *c, int n)\n{{\n    " + "\n    ".join(lines) + "\n}\n"


def program(seed, kernels, is_cxx):
    """Without its helpers."""
    rng, names = random.Random(seed), [f"kernel{each}" for each in range(kernels)]
    writers = [*[partial(_kernel, is_cxx=is_cxx)] * 4, _backtracking, _recursion]
    texts = [writers[at % 6](each, rng) for at, each in enumerate(names)]
    calls = "".join(f'    run("{each}", {each}, {rng.randrange(10**6)});\n' for each in names)
    main = f'int main(void)\n{{\n    input = fopen(__FILE__, "r");\n{calls}}}\n'
    return "".join([_CXX * is_cxx, _PRELUDE, _HOOK, *texts, main])


def check(seed, kernels, directory):
    """Returns what differs from the plain build, and the kernels that ran on threads."""
    has_two_files, is_cxx = seed % 3 == 1, seed % 3 == 2
    source, helpers = directory / ("program.cpp" if is_cxx else "program.c"), directory / "helpers.c"
    source.write_text(program(seed, kernels, is_cxx) + _HELPERS * (not has_two_files))
    helpers.write_text(_HELPERS)
    flags = ["--target=cpu", f"-march={random.Random(seed).choice(['x86-64', 'native'])}", "-w"]
    flags += [helpers] * has_two_files + ["-Wno-c++11-narrowing", "-lstdc++"] * is_cxx
    pair = build_pair(directory, source, flags)
    expected, faults, ran = pair.expected(), [], set()
    assert expected.status == 0
    for settings in ({"threads": 2}, *({"device": "cpu", "threads": each} for each in (1, 2, 5))):
        run = run_program(pair.transformed, timeout_seconds=60, **settings)
        faults += (f"{settings}: {each}" for each in differences(expected, run))
        ran |= {each.function for each in run.stats if each.threads > 1 and re.match("kernel", each.function)}
    return faults, ran


def main(first, count):
    failed = False
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as directory:
            faults, ran = check(seed, 30, Path(directory))
        print(f"seed {seed}: {len(ran)} of 30 kernels ran on threads", *faults, sep="\n", flush=True)
        failed |= bool(faults)
    return failed


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
