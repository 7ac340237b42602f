"""Programs that pass pointers from member to member by every route that C has, and then compute through them.

Each case notes in `same` which of its members have come to be equal, for a points-to analysis to be held to.

    python -m tests.generator.pointers FIRST_SEED COUNT
"""

import random
import sys
import tempfile
from itertools import combinations
from pathlib import Path

from tests.support import check_program

_PRELUDE = r"""
#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KEEP static __attribute__((noinline))
enum { N = 3000 };
typedef struct { double *first; long size; double *second, *many[3]; } Holder;
typedef struct { double *one, *other; } Two;
static volatile int one = 1, same;
static int by_value(const void *a, const void *b) { return **(double **)a < **(double **)b ? -1 : 1; }
"""
# Each case has its own copies, so that what escapes in one does not blur the others.
_HELPERS = """
static double fresh_$ = 9;
KEEP double *array_$(void)
{
    double *made = malloc(8 * N + 8);
    for (volatile int k = 0; k <= N; k++) made[k] = fresh_$ -= 1e-4;
    return made;
}
KEEP void build_$(Holder *h)
{
    h->first = array_$(), h->size = N, h->second = array_$();
    h->many[0] = h->many[2] = 0, h->many[1] = array_$();
}
KEEP void put_$(double **to, double *value) { *to = value; }
KEEP void put_last_$(double **to, ...)
{
    va_list rest;
    va_start(rest, to), *to = va_arg(rest, double *), va_end(rest);
}
KEEP Two pair_$(double *value) { return (Two){ 0, value }; }
KEEP double *second_of_$(Holder copy) { return copy.second; }
KEEP double *deep_$(double *value, int depth) { return depth ? deep_$(value, depth - 1) : value; }
KEEP void set_around_$(long *size, double *value)
{
    ((Holder *)((char *)size - offsetof(Holder, size)))->second = value;
}
KEEP void sweep_$(Holder *to, Holder *from, int n)
{
    for (int i = 0; i < n; i++) to->TARGET[i + 1] = from->SOURCE[i] * 0.5 + from->size;
}
KEEP double heavy_$(double x) { for (int k = 0; k < 3 + (x > 1); k++) x = sin(x) + k; return x; }
KEEP void step_$(Holder *to, Holder *from, int i) { to->TARGET[i] += heavy_$(from->SOURCE[i * 37 % N]); }
KEEP void walk_$(Holder *to, Holder *from) { for (int i = 0; i < N; i++) step_$(to, from, i); }
"""
_HOLDERS = ("(&a)", "b", "(&c[one])", "(&kept)")
_MEMBERS = ("first", "second", "many[1]")
MOVES = (
    "TO = FROM;",
    "if (one) TO = FROM + one - 1;",
    "*(one ? &TO : &a.many[0]) = FROM;",
    "put_$(&TO, FROM);",
    "(one ? put_$ : 0)(&TO, FROM);",
    "put_last_$(&TO, FROM);",
    "TO = pair_$(FROM).other;",
    "TO = deep_$(FROM, one);",
    "{ Holder by = { .second = FROM }; TO = second_of_$(by); }",
    "{ Holder by = { 0 }; set_around_$(&by.size, FROM); TO = by.second; }",
    "{ Holder by = { .many[2] = FROM }, copy[2]; copy[one] = by; TO = copy[1].many[2]; }",
    "memmove(&TO, &FROM, 8);",
    "memmove(&TO, &FROM, 8 * one);",
    "{ double *row[4] = { FROM }; for (int k = 3 * one; k--;) memmove(row + 1, row, 24); TO = row[3]; }",
    "for (int k = 0; k < 8 * one; k++) ((char *)&TO)[k] = ((char *)&FROM)[k];",
    "{ union { double *to; uint32_t half[2]; } u = { FROM }, v; "
    "v.half[0] = u.half[0], v.half[one] = u.half[one], TO = v.to; }",
    "TO = (double *)((uintptr_t)FROM * one);",
    '{ char text[32]; sprintf(text, "%p", (void *)FROM); sscanf(text, "%p", (void **)&TO); }',
    "{ double **table = malloc(8); *table = FROM; table = realloc(table, 8000); TO = *table; }",
    "{ double zero = 0, *table[2] = { FROM, &zero }; qsort(table, 2, 8, by_value); TO = table[1]; }",
    "__atomic_exchange_n(&TO, FROM, 5);",
    "{ static double *parked, **way = &parked; *way = FROM; TO = parked; }",
    "{ typedef long Lanes __attribute__((vector_size(16), aligned(8), may_alias)); "
    "Two in = { 0, FROM }, out; *(Lanes *)&out = *(Lanes *)&in * one; TO = out.other; }",
    '{ double *moved; __asm__("" : "=r"(moved) : "0"(FROM)); TO = moved; }',
)


def _case(number, rng, computes):
    places = rng.sample([(holder, member) for holder in _HOLDERS for member in _MEMBERS], 4)
    names = [f"{holder}->{member}" for holder, member in places]
    # Every route is taken in turn, from the array that is read to the one that is written.
    moves = [(MOVES[number % len(MOVES)], *names[:2])] * (number % 7 != 6)
    moves += [(rng.choice(MOVES), *rng.sample(names, 2)) for _ in range(rng.randrange(2))]
    (to, target), (source, member) = places[:2]
    lines = [
        "static Holder kept;",
        "Holder a, *b = malloc(sizeof *b), c[2];",
        *(f"build_$({each});" for each in _HOLDERS),
        *(move.replace("TO", new).replace("FROM", old) for move, new, old in moves),
        *(f'same = {p} == {q}; printf("%d", same);' for p, q in combinations(names, 2)),
        *([f"sweep_$({to}, {source}, N * one);", f"walk_$({to}, {source});"] * computes),
        "double sum = 0;",
        f"for (volatile int k = 0; k < N; k++) sum = sum * 0.999 + {names[0]}[k];",
        'printf(" %a\\n", sum);',
    ]
    text = _HELPERS.replace("TARGET", target).replace("SOURCE", member)
    return (text + "KEEP void case_$(void)\n{\n    " + "\n    ".join(lines) + "\n}\n").replace(
        "$", str(number)
    )


def program(seed, cases, computes=True):
    rng, numbers = random.Random(seed), range(seed * cases, (seed + 1) * cases)
    calls = "".join(f"    case_{each}();\n" for each in numbers)
    return (
        _PRELUDE
        + "".join(_case(each, rng, computes) for each in numbers)
        + f"int main(void)\n{{\n{calls}}}\n"
    )


def check(seed, cases, directory):
    """Returns the functions that ran on threads."""
    return check_program(
        directory, program(seed, cases), ["--target=cpu", "-march=native", "-w"]
    ).functions_on("cpu")


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as directory:
            print(seed, len(check(seed, 12, Path(directory))), "loops ran on threads", flush=True)
