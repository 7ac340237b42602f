"""One file's way through the pipeline: forms, fallbacks, debug information and the cache."""

import os
import re
import sys
from pathlib import Path

import pytest

from pglc.driver import region_cache
from pglc.driver.region_cache import Products
from pglc.toolchain.clang import compile_jobs, run_tool, unoptimised_llvm
from tests.driver.tools import KERNEL, PGLC, assert_threaded, attempt, needs, run


def sabotaged(fault, *arguments, **variables):
    """Runs pglc with `fault`, a Python expression, in place of the pipeline."""
    program = (
        f"import os, pglc.pipeline.analysis; pglc.pipeline.analysis.analyse = lambda *_: {fault}\n"
        "from pglc.cli.main import main; main()"
    )
    return attempt(sys.executable, "-c", program, *arguments, **variables)


@pytest.mark.parametrize(
    ("fault", "cause"), [("1 / 0", "ZeroDivisionError"), ("os.kill(os.getpid(), 9)", "signal")]
)
def test_a_fault_in_the_pipeline_gives_the_plain_object_unless_strict(fault, cause):
    arguments = ("-c", "kernel.c", "-fno-pglc-cache", "-Rpass-missed=pglc")
    strict = sabotaged(fault, *arguments)
    assert strict.returncode == 1
    assert cause in strict.stderr
    assert not Path("kernel.o").exists()

    lenient = sabotaged(fault, *arguments, PGLC_STRICT="0")
    assert lenient.returncode == 0
    assert re.fullmatch(rf"kernel.c: remark: .*internal error: .*{cause}.*\n", lenient.stderr)
    run(PGLC, "-fno-pglc", "-c", "kernel.c", "-o", "plain.o")
    assert Path("kernel.o").read_bytes() == Path("plain.o").read_bytes()


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("-O0", "-O0"),
        ("-fsanitize=address", "sanitizers"),
        ("--coverage", "coverage"),
        ("-flto", "only pglc's link"),
        ("--target=riscv64-linux-gnu", "not riscv64"),
    ],
)
def test_flags_that_turn_regions_off(flag, reason):
    assert reason in run(PGLC, flag, "-c", "kernel.c", "-Rpass-missed=pglc").stderr
    assert b"pglc_enter" not in Path("kernel.o").read_bytes()


@pytest.mark.parametrize(
    "flags",
    [
        "-Os -g -fPIC -fvisibility=hidden -ffunction-sections",
        "-march=native -ffp-contract=fast -fno-builtin",
        "-O2 -ffast-math -fstack-protector-all -fno-vectorize -fcommon",
    ],
)
def test_a_module_compiles_to_the_same_bytes_as_its_source(flags):
    Path("mixed.c").write_text(
        KERNEL + "int shared; _Thread_local int own;\n"
        "__attribute__((constructor)) static void early(void) { own = shared; }\n"
        "double fused(double a, double b, double c) { double p = a * b; return p + c; }\n"
    )
    (job,) = compile_jobs([*flags.split(), "-c", "mixed.c", "-o", "-"])
    assert run_tool(job.quiet().reading("ir", "-").words, unoptimised_llvm(job).encode()) == run_tool(
        job.words
    )


def test_emitted_llvm_is_a_whole_module_that_pglc_does_not_transform_twice():
    run(PGLC, "--emit=llvm", "kernel.c", "-o", "kernel.ll")
    assert "already" in run(PGLC, "kernel.ll", "main.c", "-Rpass-missed=pglc").stderr
    assert_threaded("a.out")


def test_llvm_input_gets_regions():
    run(PGLC, "-fno-pglc", "--emit=llvm", "kernel.c", "-o", "plain.ll")
    assert "pglc_enter" not in Path("plain.ll").read_text()
    run(PGLC, "plain.ll", "main.c")
    assert_threaded("a.out")


def test_emitted_mlir_goes_to_standard_output():
    assert "arith.divf" in run(PGLC, "--emit=mlir", "kernel.c").stdout
    assert run(PGLC, "--emit=mlir", "main.c").stdout.split() == ["module", "{", "}"]


def test_a_file_with_regions_gets_each_end_of_clangs_warnings_and_its_dependencies():
    Path("kernel.c").write_text(f"#include <stddef.h>\n{KERNEL}")
    run(PGLC, "-fno-pglc", "-MD", "-MP", "-MF", "plain.d", "-c", "kernel.c")
    assert not run(PGLC, "-Wall", "-Werror", "-MD", "-MP", "-c", "kernel.c").stderr
    assert Path("kernel.d").read_text() == Path("plain.d").read_text()
    late = '__attribute__((warning("late"))) void old(void);\nvoid f(void) { old(); }\n'
    for addition in (late, "#warning early\n"):
        Path("kernel.c").write_text(KERNEL + addition)
        said = run(PGLC, "-c", "kernel.c").stderr
        assert b"pglc_enter" in Path("kernel.o").read_bytes()
        assert "warning" in said and said == run(PGLC, "-fno-pglc", "-c", "kernel.c").stderr
        assert attempt(PGLC, "-Werror", "-c", "kernel.c").returncode == 1
    Path("kernel.c").write_text(KERNEL + "void g(int n) { int unwanted[n]; }")
    assert attempt(PGLC, "-Werror=vla", "-c", "kernel.c").returncode == 1


def test_saved_intermediate_files():
    run(PGLC, "-save-temps", "kernel.c", "main.c")
    assert Path("kernel.i").exists()
    assert_threaded("a.out")


@needs("objdump")
def test_line_tables_survive_and_appear_only_on_request():
    run(PGLC, "-g", "-gsplit-dwarf", "kernel.c", "main.c")
    assert_threaded("a.out")
    assert re.search(r"kernel\.c +3 +0x", run("objdump", "--dwarf=decodedline", "a.out").stdout)
    assert b"blend" in Path("a-kernel.dwo").read_bytes()
    run(PGLC, "-c", "kernel.c")
    assert ".debug_" not in run("objdump", "-h", "kernel.o").stdout


def test_builds_are_reproducible_in_another_directory(project, monkeypatch):
    images = []
    for seed, name in enumerate(("one", "another")):
        (project / name).mkdir()
        monkeypatch.chdir(project / name)
        Path("kernel.c").write_text(KERNEL)
        flags = ["-g", f"-ffile-prefix-map={Path.cwd()}=.", "-fno-pglc-cache", "-shared", "-fPIC"]
        run(PGLC, *flags, "kernel.c", "-o", "k.so", PYTHONHASHSEED=str(seed))
        images.append(Path("k.so").read_bytes())
    assert b"pglc_enter" in images[0]
    assert images[0] == images[1]


def test_the_cache_answers_for_the_same_module_only(project):
    cache = {"PGLC_CACHE_DIR": str(project / "cache")}
    Path("kernel.c").write_text('#include "scale.h"\n' + KERNEL.replace("3", "SCALE"))
    Path("scale.h").write_text("#define SCALE 3\n")
    arguments = ("-c", "kernel.c", "-Rpass=pglc")
    first = run(PGLC, *arguments, "-o", "first.o", **cache)

    recalled = sabotaged("1 / 0", *arguments, **cache)
    assert (recalled.returncode, recalled.stderr) == (0, first.stderr)
    assert Path("kernel.o").read_bytes() == Path("first.o").read_bytes()

    assert sabotaged("1 / 0", *arguments, "-fno-pglc-cache", **cache).returncode
    assert sabotaged("1 / 0", *arguments, "-ffast-math", **cache).returncode
    Path("scale.h").write_text("#define SCALE 4\n")
    assert sabotaged("1 / 0", *arguments, **cache).returncode


def test_a_damaged_cache_entry_is_never_believed(project):
    entry, products = project / "entry.zip", Products((), "host module", (b"first", b"second"))
    region_cache.store(entry, products)
    whole = entry.read_bytes()
    assert region_cache.load(entry) == products
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            entry.write_bytes(damaged)
            assert region_cache.load(entry) in (None, products)


def test_the_cache_forgets_what_was_used_longest_ago(project):
    for age, name in enumerate("abc"):
        region_cache.store(project / f"{name}.zip", Products((), "host", (os.urandom(800_000),)))
        os.utime(project / f"{name}.zip", (age, age))
        region_cache.load(project / "a.zip")
    assert sorted(path.stem for path in project.glob("*.zip")) == ["a", "c"]
