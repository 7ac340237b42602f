"""Loops that call other files: what the link imports, and all that must stop it."""

import os
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from pglc.backends.cpu.planning.phases import scheduled
from pglc.backends.cpu.target import Cpu
from pglc.driver.explanation import explain
from pglc.frontend.canonical import pinned_module
from pglc.frontend.imports import Donor
from pglc.ir.llvm.module import Module
from pglc.passes.program.screen import screen_of
from pglc.passes.program.summaries import summarise
from pglc.passes.program.waiting import CallGraph, optimistic
from pglc.pipeline.analysis import analyse
from pglc.pipeline.options import Options
from pglc.toolchain.clang import source_to_llvm, zig
from pglc.toolchain.records import MAGIC
from tests.driver.tools import PGLC, needs, run
from tests.support import differences, run_program

ACROSS = Path(__file__).with_name("across")
QUICKLY = ("--target=cpu", "-march=native")
SOURCES = {
    "loop": """#include <stdio.h>
double scale(double);
static double in[4096], out[4096];
void apply(int n) {
    for (int i = 0; i < n; i++) out[i] = scale(in[i] + i);
}
void report(void) { volatile int n = 4096; apply(n); printf("%g\\n", out[9]); }
""",
    "start": "void report(void);\nint main(void) { report(); }\n",
    "halve": "double scale(double x) { return x / 2; }\n",
    "third": "double scale(double x) { return x / 3; }\n",
    "weak": "__attribute__((weak)) double scale(double x) { return x / 9; }\n",
    "wrapper": "double __real_scale(double);\ndouble __wrap_scale(double x) { return -__real_scale(x); }\n",
    "negate": "double negate(double x) { return -x; }\n",
    "relay": "double inner(double);\ndouble scale(double x) { return inner(x) / 2; }\n",
    "first": "double inner(double x) { return x + 1; }\n",
    "second": "double inner(double x) { return x + 3; }\n",
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    for name, text in SOURCES.items():
        (folder / f"{name}.c").write_text(text)
    run("sh", "-c", 'cd "$0" && "$@"', folder, PGLC, *QUICKLY, "-fPIC", "-c", *(f"{it}.c" for it in SOURCES))
    return folder


@pytest.fixture
def objects(compiled):
    shutil.copytree(compiled, Path.cwd(), dirs_exist_ok=True)


def archive(name, *members, kind="rcs"):
    run(zig(), "ar", kind, name, *members)


def outcome(*arguments):
    """What the program prints, and whether its loop ran as a region."""
    run(PGLC, "start.o", *arguments, "-L.", "-Wl,-rpath,$ORIGIN")
    result = run_program(Path("a.out").absolute(), device="cpu", threads=2)
    return result.stdout.strip(), "apply" in result.functions_on("cpu")


@pytest.mark.parametrize(
    ("flags", "others"),
    [
        (
            ["-march=native", "-g"],
            ["-march=x86-64" * (os.uname().machine == "x86_64"), "-fno-strict-aliasing"],
        ),
        pytest.param([], ["-march=native", "-ffp-contract=fast", "-g"], marks=pytest.mark.thorough),
        (["-march=native"], ["-march=native", "-ffp-contract=off"]),
    ],
)
def test_imports_compute_what_their_own_files_do(flags, others):
    for name, switch in (("plain", "-fno-pglc"), ("ours", "--target=cpu")):
        run(PGLC, switch, *filter(None, others), "-c", ACROSS / "others.c")
        run(PGLC, switch, *flags, ACROSS / "loops.c", ACROSS / "callees.c", "others.o", "-lm", "-o", name)
    expected = run_program(Path("plain").absolute())
    for device in ("original", "cpu"):
        result = run_program(Path("ours").absolute(), device=device, threads=3)
        assert not differences(expected, result)
    assert set(re.findall(r"taken_\w+", expected.stdout)) <= result.functions_on("cpu")


@pytest.mark.parametrize("linker", [[], ["-fuse-ld=lld"]])
def test_the_definition_is_the_one_that_the_linker_chooses(objects, linker):
    archive("libloop.a", "loop.o")
    archive("libhalve.a", "halve.o", "negate.o")
    archive("libthird.a", "third.o")
    assert outcome("-lloop", "-lhalve", "-lthird", *linker) == ("4.5", True)
    assert outcome("-lloop", "-lthird", "-lhalve", *linker) == ("3", True)
    assert outcome("loop.o", "weak.o", "halve.o", *linker) == ("4.5", True)
    assert outcome("loop.o", "weak.o", "-lhalve", *linker) == ("1", True)
    assert outcome("loop.o", "third.o", "halve.o", "-Wl,-z,muldefs", *linker)[0] == "3"


def test_a_link_is_reproducible_and_leaves_its_inputs_as_they_were(objects):
    archive("liball.a", "loop.o", "halve.o", kind="rcsT")
    before = {path: path.read_bytes() for path in Path().glob("*.[ao]")}
    assert outcome("-lall", "-Wl,--dependency-file=link.d") == ("4.5", True)
    assert all(Path(each.rstrip(":")).exists() for each in Path("link.d").read_text().split() if each != "\\")
    program = Path("a.out").read_bytes()
    run(PGLC, "start.o", "-lall", "-L.", "-Wl,-rpath,$ORIGIN", "-fno-pglc-cache")
    assert Path("a.out").read_bytes() == program
    assert before == {path: path.read_bytes() for path in before}
    assert MAGIC in before[Path("loop.o")] and MAGIC not in Path("a.out").read_bytes()


def test_a_callee_that_an_option_or_a_script_redirects_is_left_alone(objects):
    Path("scale").touch()
    Path("more.ld").write_text("scale = negate;")
    assert outcome("loop.o", "halve.o", "wrapper.o", "-Wl,--wrap,scale") == ("-4.5", False)
    assert outcome("loop.o", "halve.o", "negate.o", "-Wl,--defsym=scale=negate") == ("-9", False)
    assert outcome("loop.o", "halve.o", "negate.o", "more.ld") == ("-9", False)
    Path("options").write_text("--wrap=scale")
    assert outcome("loop.o", "halve.o", "wrapper.o", "-Wl,@options") == ("-4.5", False)


def test_inlining_does_not_change_which_member_an_archive_gives(objects):
    """With the relay inlined, the loop's object could ask the first archive for what the last one gave."""
    Path("second.c").write_text(f"__attribute__((noinline)) {SOURCES['second']}")
    run(PGLC, *QUICKLY, "-fPIC", "-c", "second.c")
    for name in ("first", "relay", "second"):
        archive(f"lib{name}.a", f"{name}.o")
    order = ("loop.o", "-lfirst", "-lrelay", "-lsecond")
    assert outcome(*order)[0] == outcome(*order, "-fno-pglc")[0]


def test_a_shared_library_imports_only_what_no_loader_can_interpose(objects):
    run(PGLC, "-shared", "loop.o", "halve.o", "-o", "libloop.so")
    assert outcome("third.o", "-lloop") == ("3", False)
    run(PGLC, "-shared", "loop.o", "halve.o", "-Wl,-Bsymbolic", "-o", "libloop.so")
    assert outcome("third.o", "-lloop") == ("4.5", True)
    run(PGLC, *QUICKLY, "-shared", "-fPIC", "-fvisibility=hidden", "loop.o", "halve.c", "-o", "libloop.so")
    assert outcome("third.o", "-lloop") == ("4.5", True)
    assert MAGIC not in Path("libloop.so").read_bytes()


@needs("gcc", "objcopy", "strip")
def test_objects_that_other_tools_made_or_edited(objects):
    run("gcc", "start.o", "loop.o", "halve.o")
    assert run("./a.out").stdout == "4.5\n" and MAGIC not in Path("a.out").read_bytes()
    run("gcc", "-c", "third.c")
    assert outcome("loop.o", "weak.o", "third.o") == ("3", False)
    run("objcopy", "--redefine-sym=scale=negate", "loop.o", "edited.o")
    assert outcome("edited.o", "halve.o", "negate.o") == ("-9", False)
    archive("libhalve.a", "halve.o")
    run("strip", "--strip-debug", "libhalve.a")
    assert MAGIC not in Path("libhalve.a").read_bytes()
    assert outcome("loop.o", "-lhalve") == ("4.5", False)


def test_a_stale_or_damaged_object_means_what_its_code_means(objects):
    shutil.copy("third.c", "halve.c")
    Path("loop.c").unlink()
    assert outcome("loop.o", "halve.o") == ("4.5", True)
    image = Path("halve.o").read_bytes()
    half, quarter = (bytes.fromhex(each) for each in ("000000000000e03f", "000000000000d03f"))
    if half in image:  # where it is no immediate
        Path("halve.o").write_bytes(image.replace(half, quarter))
        assert outcome("loop.o", "halve.o") == ("2.25", False)
    Path("halve.o").write_bytes(image[:-400] + bytes(392) + MAGIC)
    assert outcome("loop.o", "halve.o") == ("4.5", False)


def test_an_object_does_not_depend_on_where_it_was_built(objects):
    run(PGLC, *QUICKLY, "-fPIC", "-MD", f"-I{Path.cwd()}", "-c", "loop.c", "-o", "again.o")
    assert Path("again.o").read_bytes() == Path("loop.o").read_bytes()


def test_remarks_say_what_the_link_did(objects):
    flags = (*QUICKLY, "-fPIC", "-Rpass=pglc", "-Rpass-missed=pglc")
    for files in (("loop.c", "halve.o"), ("loop.o", "halve.o")):
        (line,) = run(PGLC, *flags, "start.o", *files).stderr.splitlines()
        assert line.startswith("loop.c:5:5: remark: loop optimised for cpu")
    assert [each.devices for each in explain("loop.c", "halve.c", flags=flags)] == [("cpu",)]
    assert [each.devices for each in explain("loop.c", "halve.c", flags=[*flags, "-shared"])] == [()]


def test_only_plausibly_hot_loops_wait():
    nest = "for (int j = 0; j < n; j++)" * 4 + "a[j] /= 3;"
    bodies = {
        "numerical": "a[i] = root(a[i])",
        "with_an_error_path": "{ if (a[i] < 0) unknown(); a[i] = root(a[i]); }",
        "with_output": 'printf("%g", root(sin(a[i])))',
        "with_scratch": "{ double *p = malloc(8); *p = root(a[i]); a[i] = *p; free(p); }",
        "with_a_pure_lookup": "a[i] = a[same(i)]",
        "never_clerical": "note(i)",
        "never_leaving_early": "if (root(a[i]) > 1) return",
        "never_unknown": "{ unknown(); a[i] = root(a[i]); }",
        "never_reading": '{ scanf("%lf", a + i); a[i] = root(a[i]); }',
        "never_tearing_down": "free(a + same(i))",
        "never_around_a_deep_nest": "sweep(n, a + i)",
        "never_a_stub": "a[i] = a[nothing(i)]",
        "never_around_a_region": f"{{ *a = same(i); {nest} }}",
        "computing_around_a_region": f"{{ *a = root(*a); {nest} }}",
        "never_allocating": "{ a = malloc(8); *a = root(i); }",
    }
    head = "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
    head += "double root(double);\nint same(int), nothing(int);\n"
    head += "void unknown(void), note(int), sweep(int, double *);\n"
    loops = (
        f"void {name}(int n, double *a) {{ for (int i = 0; i < n; i++) {it}; }}"
        for name, it in bodies.items()
    )
    Path("loops.c").write_text(head + "\n".join(loops))
    Path("callees.c").write_text(
        "double root(double x) { return x / 3; }\nint nothing(int i) { return 0; }\n"
        "int same(int i) { return (i * 7 + 3 ^ i >> 2) % 5 + 1; }\n"
        "int last;\nvoid note(int i) { last = i; }\n"
        f"void sweep(int n, double *a) {{ {'for (int i = 0; i < n; i++)' * 4} a[i] /= 3; }}"
    )
    texts = [source_to_llvm(each) for each in ("loops.c", "callees.c")]
    modules = [summarise(each, taken=screen_of(each).loops) for each in texts]
    waiting = {loop.function for loop, _ in CallGraph(modules, optimistic(modules)).waiting(0)}
    assert waiting == {name for name in bodies if not name.startswith("never")}


def test_a_link_keeps_a_modules_flags_and_plans_only_the_loops_that_waited():
    """LLVM's linker would turn branch protection and position independence off."""
    flags = ["-fcf-protection=full", "-fPIC", "-march=x86-64-v3"]
    Path("loops.c").write_text(
        "double third(double);\n"
        "void own(int n, double *a) { for (int i = 0; i < n; i++) a[i] /= 5; }\n"
        "void waits(int n, double *a) { for (int i = 0; i < n; i++) a[i] = third(a[i]); }"
    )
    Path("callees.c").write_text("double third(double x) { return x / 3; }")
    host, entries = source_to_llvm("loops.c", flags), {}
    loan = Donor(Module(pinned_module(source_to_llvm("callees.c", flags), ())), (), ".1").lent(
        ["@third"], host, ()
    )
    store = SimpleNamespace(get=entries.get, put=entries.__setitem__)
    before = analyse(host, Options(strict=True), lambda: [Cpu()], store)
    planned = []
    cpu = Cpu(lambda region, *rest: planned.append(region.location.function) or scheduled(region, *rest))
    after = analyse(host, Options(strict=True, imports=(loan,)), lambda: [cpu], store)
    assert (len(before.regions), len(after.regions), planned) == (1, 2, ["waits"])
    assert '"cf-protection-branch", i32 1' in after.module.text
    assert '"PIC Level", i32 2' in after.module.text


@pytest.mark.parametrize("kind", ["-flto", "-flto=thin"])
def test_link_time_optimisation_gets_regions(objects, kind):
    run(PGLC, *QUICKLY, kind, "-c", "loop.c", "halve.c", "start.c")
    archive("libloop.a", "loop.o", "halve.o")
    assert outcome(kind, "-lloop") == ("4.5", True)
    assert outcome(kind, "-lloop", "-fno-pglc") == ("4.5", False)


def test_link_time_optimisation_keeps_its_own_rounding():
    """It folds the product, which a compile of either file alone would fuse."""
    Path("shift.c").write_text(
        "void shift(int n, double *a, double x, double y) { for (int i = 0; i < n; i++) a[i] += x * y; }"
    )
    Path("blender.c").write_text(
        "void blend(int, double *restrict, const double *restrict), shift(int, double *, double, double);\n"
        "int printf(const char *, ...);\ndouble a[4096], b[4096];\n"
        "int main(int n, char **v) { for (int i = 0; i < 4096; i++) a[i] = -n;\n"
        'shift(4096 - n, a, 0.1, 10); blend(4096 - n, b, a); printf("%a %a\\n", a[n], b[n]); }'
    )
    for name, switch in (("plain", "-fno-pglc"), ("ours", "--target=cpu")):
        run(PGLC, switch, "-march=native", "-flto", "blender.c", "shift.c", "kernel.c", "-o", name)
    result = run_program(Path("ours").absolute(), device="cpu")
    assert not differences(run_program(Path("plain").absolute()), result)
    assert result.functions_on("cpu") == {"blend"}


@needs("g++")
def test_cxx_methods_are_imported_with_their_inline_functions():
    header = "#include <vector>\nstruct Table { std::vector<double> cells; double at(double x) const; };\n"
    Path("table.cpp").write_text(
        f"{header}template <class T> T mix(T a, T b, T t) {{ return a + (b - a) * t; }}\n"
        "double Table::at(double x) const { return mix(cells[0], cells[1], x) / 3; }"
    )
    Path("user.cpp").write_text(
        f"{header}#include <cstdio>\nstatic double out[4096];\n"
        "int main(int n, char **) { Table table{{0.1 * n, 0.7}};\n"
        'for (int i = n; i < 4096; i++) out[i] = table.at(i);\nstd::printf("%a\\n", out[77 * n]); }'
    )
    for name, switch in (("plain", "-fno-pglc"), ("ours", "--target=cpu")):
        run(PGLC, switch, "-march=native", "user.cpp", "table.cpp", "-o", name)
    result = run_program(Path("ours").absolute(), device="cpu")
    assert not differences(run_program(Path("plain").absolute()), result)
    assert result.functions_on("cpu") == {"main"}
