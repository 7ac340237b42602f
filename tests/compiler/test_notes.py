"""A loop that is left gets a note, in the source's own words, at each thing that stands in its way."""

import pytest

import pglc
from pglc.report.remarks import note_lines
from tests.remark_names import names_in

SOURCE = """\
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
struct atoms { double *r; int *next; };
struct sim { struct atoms *atoms; int n; };
static int calls;
static double draw(void) { return rand(); }
static double noisy(double x) { return x + draw(); }
__attribute__((noinline)) static double counted(double x) { calls++; return x * x; }
void effects(int n, double *a, const char *s, volatile int *flag) {
    for (int i = 0; i < n; i++) { // effects
        a[i] = noisy(a[i]) + isalpha(s[i]);
        if (a[i] < 0) break;
        printf("still going\\n");
        *flag = i;
    }
    for (int i = 0; i < n; i++) // counted
        a[i] = counted(a[i]);
}
double dependences(int n, double *restrict a, double *restrict b, double x) {
    for (int i = 2; i < n; i++) { // dependences
\t/* é */ a[i] = a[i - 1] / b[i - 2];
        b[i] = (x = x / a[i]);
    }
    return x;
}
void members(struct sim *s) {
    for (int i = 1; i < s->n; i++) // members
        s->atoms->r[i] = 1 / s->atoms->r[i - 1];
}
void parameters(int n, int *out, const int *next) {
    for (int i = 0; i < n; i++) { // parameters
        int k = next[next[next[i]]];
        k = next[k] / n;
        out[i] = k;
    }
}
void through_members(int n, struct atoms *from, struct atoms *to) {
    for (int i = 0; i < n; i++) { // through members
        int k = from->next[from->next[i]];
        k = from->next[k] / n;
        to->next[i] = k;
    }
}
void checks(int n, double *a) {
    for (int i = 0; i < n; i++) { // checks
        if (a[i] < 0) abort();
        a[i] = 1 / a[i];
    }
}
int read_calls(void) { return calls; }
double step(double);
double everything(int n, double *restrict a, double *restrict b, double x) {
    for (int i = 1; i < n; i++) { // everything
        a[i] = step(a[i - 1]);
        if (a[i] < 0) break;
        x = x / b[i];
    }
    while (x > 1e-9) { // uncounted
        b[n] = b[n - 1] * x;
        x = x / 2 + b[n++];
    }
    return x;
}
__attribute__((noinline)) static int nearest(struct atoms *s, int i) {
    int count = 0;
    for (int j = 0; j < 100; j++)
        if (s->r[i] - s->r[j] < 1) s->next[count++] = j;
    return count;
}
__attribute__((noinline)) static void push(struct atoms *s, double *f, int i, int count) {
    for (int k = 0; k < count; k++)
        f[s->next[k]] = s->r[i] / k;
}
void forces(struct atoms *s, double *f, int n) {
    for (int i = 0; i < n; i++) // coarse
        push(s, f, i, nearest(s, i));
}
"""


@pytest.fixture(scope="module")
def remarks(tmp_path_factory):
    (path := tmp_path_factory.mktemp("notes") / "notes.c").write_text(SOURCE, newline="\r\n")
    lines = SOURCE.splitlines()
    found = pglc.explain(path, flags=["--target=cpu", "-march=native"])
    return {lines[each.location.line - 1].partition("// ")[2]: each for each in found}


def notes(remark):
    return [(each.location.line, each.text) for each in remark.notes]


def test_every_call_and_exit_is_named_with_the_line_that_has_the_effect(remarks):
    assert notes(remarks["effects"]) == [
        (12, "it calls `noisy()`"),
        (7, "within that, `draw()` calls `rand()`"),
        (12, "it calls `isalpha()`"),
        (14, "it calls `printf()`"),
        (15, "it has a volatile access to `*flag`"),
        (13, "it can stop here"),
    ]
    assert notes(remarks["counted"]) == [(18, "it calls `counted()`"), (9, "within that, it writes `calls`")]
    assert notes(remarks["checks"]) == [(47, "it may end the program")]


def test_every_dependence_is_shown_as_it_is_written(remarks):
    assert notes(remarks["dependences"]) == [
        (23, "each iteration needs the value of `x` from the one before"),
        (22, "one iteration writes `a[i]`"),
        (22, "another reads `a[i - 1]`, which may be the same"),
        (23, "one iteration writes `b[i]`"),
        (22, "another reads `b[i - 2]`, which may be the same"),
    ]
    assert note_lines(remarks["dependences"].notes[2])[1:] == [
        "   22 | /* é */ a[i] = a[i - 1] / b[i - 2];",
        "      |                ^~~~~~~~",
    ]
    assert "an element of `s->atoms->r` that" in remarks["members"].reason


def test_dependences_are_listed_with_the_calls_and_exits(remarks):
    assert notes(remarks["everything"]) == [
        (55, "it calls `step()`"),
        (56, "it can stop here"),
        (57, "each iteration needs the value of `x` from the one before"),
        (55, "one iteration writes `a[i]`"),
        (55, "another reads `a[i - 1]`, which may be the same"),
    ]
    assert [line for line, _ in notes(remarks["uncounted"])] == [61, 60, 60]


def test_dependences_are_found_through_helpers_in_a_file_that_gets_no_region(tmp_path):
    (path := tmp_path / "helpers.c").write_text(
        "#include <stdio.h>\n"
        "static void advance(double *a, int i) { a[i] = 1 / a[i - 1]; }\n"
        'void f(double *a, int n) { for (int i = 1; i < n; i++) advance(a, i), puts("."); }\n'
        'void g(int n) { for (int i = 0; i < n; i++) g(i), puts("."); }\n'
    )
    remark, _ = pglc.explain(path, flags=["--target=cpu"])
    assert notes(remark) == [
        (3, "it calls `puts()`"),
        (2, "one iteration writes `a[i]`"),
        (2, "another reads `a[i - 1]`, which may be the same"),
    ]


def test_what_keeps_a_whole_call_tree_from_threads_comes_first(remarks):
    assert remarks["coarse"].reason.startswith("where it writes depends on what the iteration computes; ")
    assert notes(remarks["coarse"])[0] == (73, "it writes `f[s->next[k]]`")


def test_accesses_that_have_no_type_are_shown_too(remarks):
    found = pglc.explain(remarks["dependences"].location.file, flags=["--target=cpu", "-fno-strict-aliasing"])
    same = next(each for each in found if each.location == remarks["dependences"].location)
    assert same.notes == remarks["dependences"].notes


def test_restrict_is_advised_only_where_it_counts(remarks, tmp_path):
    assert remarks["parameters"].hint == "declare the function's pointer parameters restrict"
    assert "move the loop to a noinline function" in remarks["through members"].hint
    (tmp_path / "fixed.c").write_text(
        SOURCE.replace("int *out, const int *", "int *restrict out, const int *")
    )
    fixed = pglc.explain(tmp_path / "fixed.c", flags=["--target=cpu", "-march=native"])
    assert next(each for each in fixed if each.location.function == "parameters").devices


def test_the_check_of_names_sees_those_of_the_ir():
    text = "8 SIMD lanes across add, `atoms->r` and i10 do not overlap, it calls _Z7mytimerv() and `@`"
    assert names_in(text) == {"add", "atoms", "r", "i10", "_Z7mytimerv", "@"}
