"""`pglc check`: its verdict on the outputs, its ranking, and the changes that it tries."""

import json
import math
import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.programs import EXAMPLES
from pglc.driver.check.callees import unoptimised
from pglc.driver.check.check import Conditions, check
from pglc.driver.check.outputs import Comparison
from pglc.driver.check.ranking import ranked
from pglc.driver.check.remedies import remedies
from pglc.driver.check.runs import Run, Runner
from pglc.driver.check.sampling import Samples
from pglc.driver.check.timing import speedup
from pglc.driver.project import Unit, read_project
from pglc.errors import PglcError
from pglc.ir.llvm.extents import loop_extents
from pglc.ir.remarks import Location, Obstacle, Remark
from pglc.report.findings import Findings, Loop, Speedup
from pglc.report.stats import Measurement
from pglc.report.summary import summary
from pglc.toolchain.dwarf import Position
from tests.driver.tools import KERNEL, MAIN, PGLC, attempt, needs, refusal, run

QUICK = ("--target=cpu", "-march=native", "--runs", "1")
ARGUMENTS = ["$(touch ran); `x`", "--json", ""]

WALK = """\
#include "walk.h"
unsigned walk(unsigned x, long steps) { void srand(unsigned); srand(x);
    for (long i = 0; i < steps; i++)
        x = step(x);
    return x;
}
void never_called(int n, double *restrict a) {
    for (int i = 0; i < n; i++) a[i] = a[i] / (i + 1);
}
"""
DRIVER = r"""#include <stdio.h>
#include <time.h>
#include <unistd.h>
unsigned walk(unsigned, long);
int main(int argc, char **argv) {
    unsigned x;
    clock_t start = clock();
    if (scanf("%u", &x) != 1) return 3;
    for (int round = 0; round < 4; round++)
        printf("%u\n", x = walk(x, STEPS));
    for (long i = 0; i < STEPS; i++)
        x = (x ^ x >> 7) * 2654435761u + 1;
    printf("%s: %u after %.0f s\npid %d\n", argv[0], x, (clock() - start) / 1e6, getpid());
    FILE *log = fopen("the log", "a");
    for (int i = 1; i < argc; i++) fprintf(log, "[%s]", argv[i]);
}
"""


def test_a_database_is_built_run_and_ranked():
    Path("my src/inc").mkdir(parents=True)
    Path("build").mkdir()
    Path("my src/inc/walk.h").write_text(
        "static inline unsigned step(unsigned x) { return (x ^ x >> 7) * 2654435761u + 1; }\n"
    )
    Path("my src/$(walk).c").write_text(WALK, newline="\r\n")
    Path("my src/driver.c").write_text(DRIVER)
    Path("the log").write_text("earlier ")
    walk = "ccache gcc '-I../my src/inc' -Wlogical-op -Werror -MD -MF w.d -o w.o -c '../my src/$(walk).c'"
    entries = [
        {"file": "../my src/$(walk).c", "command": walk},
        {"file": "../my src/driver.c", "arguments": ["cc", "-DSTEPS=40000000", "-c", "../my src/driver.c"]},
        {"file": "../main.c", "command": "cc -c ../main.c"},
    ]
    database = json.dumps([each | {"directory": str(Path("build").absolute())} for each in entries])
    Path("build/compile_commands.json").write_text(database, encoding="utf-8-sig")
    before = sorted(Path().rglob("*"))

    command = [
        "check",
        "-p",
        "build",
        "my src/driver.c",
        "-pthread",
        *QUICK,
        "--compare",
        "the log",
        "--json",
    ]
    done = run(PGLC, *command, "--", *ARGUMENTS, stdin="7\n")
    assert "runs the program several times" in done.stderr.splitlines()[0]
    found = json.loads(done.stdout)
    assert found["identical"] is True and found["speedup"] > 0
    assert [(each["output"], each["line"]) for each in found["uncompared"]] == [("standard output", 6)]
    assert {each["line"] for each in found["varying"]} == {5, 6}
    loops = [(each["file"], each["line"]) for each in found["loops"]]
    assert loops[:3] == [("my src/driver.c", 9), ("my src/$(walk).c", 3), ("my src/driver.c", 11)]
    shares = [each["share"] for each in found["loops"]]
    assert shares == sorted(shares, reverse=True) and shares[0] + shares[2] <= 1
    notes = [(each["file"], each["line"], each["text"]) for each in found["loops"][0]["notes"]]
    assert ("my src/$(walk).c", 2, "within that, `walk()` calls `srand()`") in notes
    unused = found["loops"][loops.index(("my src/$(walk).c", 8))]
    assert (unused["devices"], unused["ran"], unused["share"]) == (["cpu"], False, 0)
    assert Path("the log").read_text() == "earlier " + "".join(f"[{each}]" for each in ARGUMENTS)
    assert sorted(Path().rglob("*")) == before

    listed = json.loads(run(PGLC, "explain", "-p", "build", *QUICK[:2], "--json").stdout)["loops"]
    assert sorted((each["file"], each["line"]) for each in listed) == sorted(loops)


REORDERED = r"""#include <stdio.h>
#include <time.h>
enum { N = 1 << 20 };
static float a[N];
int main(int argc, char **argv) {
    for (int i = 0; i < N; i++) a[i] = 1.0f / (i + argc);
    float sum = 0;
#pragma pglc reorder
    for (int i = 0; i < N; i++) sum += a[i];
    printf("sum %a at %ld\n", sum, (long)clock());
}
"""


def test_a_result_on_a_line_with_a_time_is_compared_and_its_region_is_found():
    Path("target.c").write_text(REORDERED)
    Path("sum.c").symlink_to("target.c")
    done = attempt(PGLC, "check", "sum.c", *QUICK, stdin="")
    assert done.returncode == 1, done.stderr
    assert "DIFFERENT, in 1 line" in done.stdout
    assert "The region at sum.c:9 in main is at fault" in done.stdout


@needs("patch")
def test_advice_is_tried_on_a_copy_and_its_patch_applies():
    Path("echo.c").write_bytes(original := (EXAMPLES / "tutorial" / "echo.c").read_bytes())
    done = run(PGLC, "check", "echo.c", *QUICK, "--json", "--html", "page.html", "--", "1", stdin="")
    (advice,) = json.loads(done.stdout)["advice"]
    assert (advice["line"], advice["unlocks"], advice["identical"]) == (13, True, True)
    assert "+        #pragma pglc reorder\n" in advice["patch"]
    assert Path("echo.c").read_bytes() == original
    assert "Tried on a copy" in Path("page.html").read_text()
    run("patch", "-p0", stdin=advice["patch"])
    assert (
        "echo.c:14:9: remark: loop optimised" in run(PGLC, "-c", "echo.c", *QUICK[:2], "-Rpass=pglc").stderr
    )


UNLOCKED = r"""#include <math.h>
#include <stdio.h>
enum { N = 4000, M = 64 };
int next[N], found[N];
double in[N], out[N];
__attribute__((noinline)) void follow(int n, int *to, const int *from) {
    for (int i = 0; i < n; i++) {
        int k = from[from[from[i]]];
        to[i] = from[k] / n + from[from[k] / (i + 1)];
    }
}
__attribute__((noinline)) void smooth(int n, int m) {
    static double terms[M];
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < m; k++)
            terms[(k + i) % M] = in[i] / (k + 1);
        out[i] = terms[i % M] / terms[(i + 1) % M];
    }
}
int main(int argc, char **argv) {
    for (volatile int i = 0; i < N; i++) next[i] = (i * 7 + 1) % N, in[i] = i + 1;
    for (volatile int t = 0; t < 2000; t++) follow(N, found, next);
    for (volatile int t = 0; t < 150; t++) smooth(N, 2 + argc * 30);
    printf("%d %a\n", found[77], out[77]);
}
"""


def test_restrict_and_a_moved_declaration_are_tried_and_unlock_their_loops():
    Path("a.c").write_text(UNLOCKED)
    found = json.loads(run(PGLC, "check", "a.c", *QUICK, "--json", stdin="").stdout)
    advice = {each["line"]: each for each in found["advice"] if each["unlocks"] and each["identical"]}
    assert "+__attribute__((noinline)) void follow(int n, int *restrict to, " in advice[7]["patch"]
    assert "+        double terms[M];\n" in advice[14]["patch"]


HINTED = r"""#include <assert.h>
#include <math.h>
#include <stdio.h>
enum { N = 40000 };
double x[N], y[N];
struct { double rate, step; } settings;
__attribute__((noinline)) void checked(int n) {
    for (int i = 0; i < n; i++) {
        y[i] = y[i] / (2 + x[i]) / (3 + x[i]);
        assert(y[i] >= 0);
    }
}
void scale(int n) {
    for (int i = 0; i < n; i++) y[i] = x[i] / (2 + x[i] * x[i]) / (3 + x[i]);
}
__attribute__((noinline)) double step(int n) {
    settings.rate = -2.9, settings.step = 0.1;
    scale(n);
    return settings.step * settings.rate + 0.3;
}
int main(int argc, char **argv) {
    for (volatile int i = 0; i < N; i++) x[i] = i * 1e-5;
    for (volatile int t = 0; t < 1000; t++) x[0] = step(N - argc), checked(N - argc);
    printf("%a %a\n", y[77], x[0]);
}
"""


def test_ndebug_and_noinline_are_tried_and_unlock_their_loops():
    Path("a.c").write_text(HINTED)
    found = json.loads(run(PGLC, "check", "a.c", *QUICK, "--json", stdin="").stdout)
    advice = {each["line"]: each for each in found["advice"] if each["unlocks"]}
    assert (advice[8]["flags"], advice[8]["identical"]) == (["-DNDEBUG"], True)
    assert "+void __attribute__((noinline)) scale(int n) {" in advice[14]["patch"]


INSTANCES = r"""#include <cmath>
#include <cstdio>
#define WALK for (int i = 0; i < steps; i++) x = (x ^ x >> 7) * 2654435761u + 1; return x;
#define BOTH unsigned busy(unsigned x, int steps) { WALK } unsigned idle(unsigned x, int steps) { WALK }
BOTH
template <int K> unsigned walk(unsigned x, int steps) { WALK }
template unsigned walk<3>(unsigned, int);
static inline unsigned inlined(unsigned x, int steps) { WALK }
int main(int argc, char **) {
    int n = argc * 30000000;
    double v = argc;
    for (int i = 0; i < n / 10; i++) v = std::tgamma(v / 8 + 2.5);
    std::printf("%u %a\n", inlined(walk<1>(walk<2>(busy(inlined(argc, n), n), n), 2 * n), n), v);
}
"""


def test_time_goes_to_the_instances_and_the_library_calls_that_ran():
    Path("a.cpp").write_text(INSTANCES)
    found = check(["a.cpp", *QUICK[:2]], Conditions(runs=1, advises=False))
    shares = {each.remark.location.function: each.share for each in found.loops}
    assert {name for name, share in shares.items() if share} == {
        "busy",
        "walk<1>",
        "walk<2>",
        "inlined",
        "main",
    }
    assert {"idle", "walk<3>"} < shares.keys() and sum(shares.values()) <= 1 + 1e-9
    call = found.library_calls[0]
    assert (call.function, call.loop.line) == ("tgamma", 12)
    text = summary(found)
    assert "of the time is in `tgamma()`, called from the loop at a.cpp:12" in text
    both = f"{shares['walk<1>'] + shares['walk<2>']:.0%} of the time, in 2 instances"
    assert re.findall(r"(?m)^a.cpp:6:\d+: (.*);", text) == [both]


OVERLAPPING = r"""#include <math.h>
#include <stdio.h>
enum { N = 2000 };
double a[N + 1];
__attribute__((noinline)) void relax(double *to, const double *from, int i) {
    double x = from[i];
    for (int k = 0; k < 50; k++) x = sin(x + k);
    to[i] = x;
}
__attribute__((noinline)) void sweep(double *to, const double *from, int n) {
    for (int i = 0; i < n; i++) relax(to, from, i);
}
__attribute__((noinline)) void scale(double *to, const double *from, int n) {
    for (int i = 0; i < n; i++) to[i] = cos(from[i]) / 3;
}
int main(int argc, char **argv) {
    for (volatile int t = 0; t < 100; t++) sweep(a + argc, a, N), scale(a + argc, a, N);
    printf("%a\n", a[N]);
}
"""


def test_a_region_whose_checks_always_fail_shows_its_obstacle(monkeypatch):
    Path("a.c").write_text(OVERLAPPING)
    monkeypatch.setenv("PGLC_THREADS", "2")
    monkeypatch.setenv("PGLC_DEVICE", "cpu")
    found = json.loads(run(PGLC, "check", "a.c", *QUICK, "--no-advice", "--json", stdin="").stdout)
    sweep, scale = (next(it for it in found["loops"] if it["line"] == line) for line in (11, 14))
    assert (sweep["devices"], sweep["reason"]) == (
        ["cpu"],
        "in this run its iterations used what others wrote",
    )
    assert [(each["line"], each["text"].split(",")[0]) for each in sweep["notes"]] == [
        (8, "it writes `to[i]`"),
        (6, "it reads `from[i]`"),
    ]
    assert (scale["ran"], scale["reason"]) == (False, "in this run its guard failed")
    assert scale["notes"][0]["text"] == "it checks that `from` and `to` do not overlap"


def test_loops_are_found_past_a_function_that_clang_writes_itself():
    Path("a.cpp").write_text(
        "void g();\ntemplate <int N> void loop() { for (int i = 0; i < N; i++) g(); }\n"
        "void f() noexcept { g(); }\nvoid h() { loop<9>(); }\n"
    )
    extents = loop_extents(unoptimised(Unit(Path.cwd(), "a.cpp", ())))
    assert [start.line for start, _ in extents] == [2]


def test_what_cannot_be_checked_is_an_error_that_names_the_cause():
    Path("crash.c").write_text(
        '#include <stdio.h>\nint main(void) { fputs("why", stderr); __builtin_trap(); }'
    )
    assert "killed (Illegal instruction), so there is nothing to compare\n  why" in refusal(
        "check", "crash.c", stdin=""
    ).replace("Trace/breakpoint trap", "Illegal instruction")
    assert "which main.c is not" in refusal("check", "main.c", "--compare", "main.c")
    assert "cannot run here" in refusal("check", "main.c", "--target=riscv64-linux-gnu")
    assert "no such file or directory: 'absent.c'" in refusal("check", "absent.c")
    assert (Path("main.c").read_text(), Path("kernel.c").read_text()) == (MAIN, KERNEL)
    for text, message in [
        ("{", "expected a JSON list"),
        ('[{"file": 1}]', "expected a JSON list"),
        ("[]", "lists no C"),
        ('[{"file": "gone.c", "directory": ".", "command": "cc gone.c"}]', "gone.c in .* is not there"),
    ]:
        Path("compile_commands.json").write_text(text)
        with pytest.raises(PglcError, match=message):
            read_project([], Path())


def test_flags_that_write_files_are_dropped():
    flags = ["-o", "a", "-MMD", "-MF", "b", "-save-temps", "-O2", "-Xlinker", "-S", "-ob"]
    project = read_project(["main.c", *flags, "kernel.c"])
    assert [(each.source, each.flags) for each in project.units] == [
        (name, ("-O2", "-Xlinker", "-S")) for name in ("main.c", "kernel.c")
    ]


def test_each_run_gets_the_same_input_from_a_pipe_that_never_ends(project):
    Path("echo").write_text('#!/bin/sh\nread line; echo "$line"\n')
    Path("echo").chmod(0o755)
    theirs, ours = os.pipe()
    os.write(ours, b"first\n")
    runner = Runner("echo", [], theirs, [], project)
    assert [runner.run(project / "echo").outputs["standard output"] for _ in range(3)] == [b"first\n"] * 3
    os.close(ours)


def test_gains_and_bounds_agree_with_the_whole_programs_saving():
    """Of ten seconds, a nest takes four down to one, and the program saves five."""
    places = [Position(Path("a.c").resolve(), "f", line, 1) for line in (1, 2, 3)]
    samples = Samples(Counter({(places[0],): 40, (places[1],): 40, (places[2],): 20}), frozenset(), [])
    remarks = [
        Remark(Location("a.c", 1, 1, "f"), ("cpu",), ""),
        Remark(Location("a.c", 2, 1, "f"), ("cpu",), "", is_coarse=True),
        Remark(Location("a.c", 3, 1, "f"), (), ""),
    ]
    rows = [Measurement("f", 1, "cpu", 1, 1.0), Measurement("f", 2, "cpu", 1, 0.01)]
    nest, coarse, left = ranked(remarks, samples, rows, plain_seconds=10, saved_seconds=5)
    assert (nest.gain, coarse.gain, left.most_gain) == pytest.approx((4, 2, 5 / 3))


def test_details_go_to_the_inner_loop_of_a_driver_and_a_slower_region_is_named():
    def loop(line, parent, share, own, obstacle, gain=None):
        at, around = (Location("a.c", each, 1, "f") for each in (line, parent))
        remark = Remark(at, () if obstacle else ("cpu",), "why", obstacle)
        rows = [Measurement("f", line, "cpu", 1, 1.0)] * (not obstacle)
        return Loop(remark, share, own, around if parent else None, False, rows, gain, 2)

    loops = [
        loop(1, 0, 0.6, 0, Obstacle.CALL),
        loop(2, 1, 0.5, 0.1, Obstacle.DEPENDENCE),
        loop(3, 2, 0.4, 0.4, Obstacle.DEPENDENCE),
        loop(9, 0, 0.4, 0.4, None, gain=0.5),
    ]
    text = summary(Findings(Speedup(0.7, 1, 1.4, 0.6, 0.8, 0.94, 5), loops, 400, 1, [], [], []))
    assert re.findall(r"a.c:(\d):1: \d+% of the time", text) == ["2"]
    assert "The region at a.c:9 seems to lose the most" in text


def printed(lines):
    return Run(0, 0, 0, {"out": "".join(f"{each}\n" for each in lines).encode()})


def test_only_the_lines_that_vary_between_plain_runs_are_excused():
    seeded = random.Random(1)
    for _ in range(200):
        stable = [f"result {at}" for at in range(seeded.randrange(2, 12))]
        cut = seeded.randrange(len(stable))

        def noisy(lines, count, cut=cut):
            return printed([*lines[:cut], *(seeded.random() for _ in range(count)), *lines[cut:]])

        comparison = Comparison(noisy(stable, 1), noisy(stable, 3))
        assert not comparison.differences(noisy(stable, seeded.randrange(4)))
        wrong = stable.copy()
        wrong[seeded.randrange(len(wrong))] += "!"
        assert comparison.differences(noisy(wrong, seeded.randrange(4)))
    assert Comparison(printed(["a"])).differences(Run(0, 0, 0, {"out": b"a"}), Run(0, 0, 0, {}))[1].line == 0


def test_the_interval_holds_the_true_ratio_as_often_as_it_says():
    seeded = random.Random(2)
    for count in (3, 5, 15):
        found = [
            speedup(*([mean * math.exp(seeded.expovariate(5)) for _ in range(count)] for mean in (3, 1)))
            for _ in range(2000)
        ]
        held = sum(each.low <= 3 <= each.high for each in found) / len(found)
        assert held == pytest.approx(found[0].confidence, abs=0.03)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "void f(int n, char *s, T * const b) {\r\n  int k, t[2] = {0, 1};\r\n  for (;;) {\r\n    g();}}",
            [
                "void f(int n, char *restrict s, T * const restrict b) {\r\n  int k, t[2] = {0, 1};\r\n"
                "  for (;;) {\r\n    g();}}",
                "void f(int n, char *s, T * const b) {\r\n  int k;\r\n  for (;;) {\r\n"
                "    int t[2] = {0, 1};\r\n    g();}}",
            ],
        ),
        (
            "static float t[N]; // f(int *p) {\nvoid f(void) {\n  for (;;) { g(); } }",
            [" // f(int *p) {\nvoid f(void) {\n  for (;;) { float t[N]; g(); } }"],
        ),
    ],
)
def test_edits(before, after):
    remark = Remark(Location("a.c", 3, 3, "f"), (), "`t`", Obstacle.ALIASING, "restrict")
    assert [each.text for each in remedies(remark, before)] == after


def test_a_hint_to_mark_a_function_finds_its_definition():
    text = "int *f(void);\nint *f(void) {\n  for (;;) f();\n}"
    remark = Remark(Location("a.c", 3, 3, "f"), (), "", Obstacle.OPERATION, "that is marked noinline")
    (remedy,) = remedies(remark, text)
    assert remedy.text == text.replace("f(void) {", "__attribute__((noinline)) f(void) {")
