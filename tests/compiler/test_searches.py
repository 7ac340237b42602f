"""The guard knows which part of a table a search can reach, and a sieve skips only what does nothing."""

import random
import re
from pathlib import Path

import pytest

from tests.support import build_pair, pglc

FLAGS = ["--target=cpu", "-march=native"]
K, N = 500, 4000
KERNELS = {"interpolated", "unsigned_bound", "exact_match", "halved_length", "forwards", "backwards"}


def test_an_output_may_lie_beside_the_table_but_not_on_it(tmp_path):
    pair = build_pair(tmp_path, Path(__file__).with_name("searches.c"), FLAGS)
    for start, expected in {0: KERNELS, 1: set(), N + K - 1: set(), N + K: KERNELS}.items():
        assert pair.check([start], device="cpu", threads=3).functions_on("cpu") == expected, start


@pytest.mark.parametrize("march", ["native", pytest.param("x86-64", marks=pytest.mark.thorough)])
def test_sieves_skip_only_iterations_that_do_nothing(march, tmp_path):
    source = Path(__file__).with_name("sieves.c")
    pair = build_pair(tmp_path, source, ["--target=cpu", f"-march={march}"])
    for threads in (1, 3):
        pair.check(stats=None, threads=threads)
    pair.check(device="cpu", threads=2)
    pglc("--target=cpu", f"-march={march}", "--emit=llvm", source, "-o", module := tmp_path / "host.ll")
    functions = re.findall(r"(?ms)^define [^@]*@(\w+)(.*?)^}", module.read_text())
    sifted = {name for name, body in functions if "pglc.skip" in body}
    assert sifted == set(re.findall(r"SIEVE \w+ (\w+)\(", source.read_text()))


# A twin of each kernel notes the first and the last entry that it reads. The output then covers one of them.
PROGRAM = """\
#include <stdio.h>
#include <stdlib.h>
enum { N = 600, ROOM = 2000 };
static int memory[2 * ROOM], *const table = memory + ROOM;
static volatile long least, most;
static long noted(long at) { least = at < least ? at : least, most = at > most ? at : most; return at; }
#define LOOP(...) (int n, int a, int k, const int *e, int *out) \\
    { for (int p = 0; p < n; p++) { int x = p - 300; __VA_ARGS__ } }
typedef void kernel(int, int, int, const int *, int *);
static void run(kernel *twin, kernel *real, char **argv) {
    static int apart[N];
    int a = atoi(argv[2]), k = atoi(argv[3]);
    for (volatile int i = 0; i < 2 * ROOM; i++) memory[i] = i - ROOM;
    least = ROOM, most = -ROOM;
    twin(N, a, k, table, apart);
    int *out = *argv[1] == 'f' ? table + least - N + 1 : *argv[1] == 'l' ? table + most : apart;
    if (least <= most) real(N, a, k, table, out);
    for (volatile int i = 0; least <= most && i < N; i += 7) printf("%d\\n", out[i]);
}
"""


def random_search(rng):
    """It ends whatever the table holds, but may step past where it started."""
    low, high, up, down, peek = rng.choices([-2, -1, 0, 1, 2], [1, 4, 8, 4, 1], k=5)
    step = rng.choice([1, 1, 1, 2, 3])
    start = rng.choice(["0", "a", "a + p / 256"])
    middle = rng.choice(["(lo + hi) / 2", "(lo + hi) >> 1", "lo + (hi - lo) / 2", "(lo + hi + 1) / 2"])
    loop = rng.choice(
        [
            f"while (hi - lo > {rng.randint(2, 3)}) {{ int m = {middle}; "
            f"if (e[AT(m + {peek})] < x) lo = m + {abs(up)}; else hi = m - {abs(down)}; }}",
            f"while (lo {rng.choice(['<', '<='])} hi) {{ int m = lo + (hi - lo) / 2; "
            f"if (e[AT(m)] < x) lo = m + {step}; else hi = m - 1; }}",
            f"while (lo < hi && e[AT(lo + {peek})] < x) lo += {step};",
            f"while (hi >= lo && e[AT(hi)] > x) hi -= {step};",
        ]
    )
    result = rng.choice(["lo + hi", "e[AT(lo)]", "e[AT(hi)]", "e[AT(lo + 1)]", "lo > 0 ? e[AT(lo - 1)] : 0"])
    return f"int lo = {start} + {low}; int hi = k + {high}; {loop} out[p] = {result};"


def test_no_search_reads_beyond_what_the_guard_has_checked(tmp_path, seed=0, count=10):
    rng = random.Random(seed)
    searches = [random_search(rng) for _ in range(count)]
    kernels = (
        f"#define AT noted\nstatic void twin{at} LOOP({each})\n#undef AT\n"
        f"#define AT\n__attribute__((noinline)) void real{at} LOOP({each})\n#undef AT\n"
        for at, each in enumerate(searches)
    )
    calls = "".join(f"run(twin{at}, real{at}, argv);" for at in range(count))
    main = f"int main(int argc, char **argv) {{ {calls} }}\n"
    pair = build_pair(tmp_path, PROGRAM + "".join(kernels) + main, [*FLAGS, "-Rpass=pglc"])
    # A coarse loop has no such guard, and may rightly run on threads as far as its inspector allows.
    coarse = set(map(int, re.findall(r":(\d+):\d+: remark: .*after an inspection", pair.diagnostics)))

    def in_regions(*args):
        stats = (each for each in pair.check(args, device="cpu").stats if each.line not in coarse)
        return {each.function for each in stats if each.device == "cpu" and "real" in each.function}

    assert len(in_regions("apart", 3, 100)) >= count // 3
    for sizes in [(3, 100), (0, 101), (5, 5), (4, 6), (9, 2), (-40, 7), (-9, -2)]:
        assert not in_regions("first", *sizes) | in_regions("last", *sizes), sizes
