"""pglc as a C compiler: defaults, probes and bad input."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.driver.tools import KERNEL, OUTPUT, PGLC, assert_threaded, attempt, refusal, run


def macros(*flags):
    lines = run(PGLC, *flags, "-E", "-dM", "-", stdin="").stdout.splitlines()
    return {line.split()[1] for line in lines}


def test_defaults_are_clangs_except_for_optimisation():
    defined = macros()
    assert {"__OPTIMIZE__", "__PIE__", "__gnu_linux__"} <= defined
    assert not {"NDEBUG", "__AVX__", "__FAST_MATH__", "__NO_MATH_ERRNO__"} & defined
    assert "__OPTIMIZE__" not in macros("-O0")
    assert macros("-fno-pglc", "--target=cpu") == defined


def test_assertions_fire_and_constructors_run_beside_a_region(project):
    Path("checked.c").write_text(
        "#include <assert.h>\n#include <stdio.h>\n"
        '__attribute__((constructor)) static void early(void) { fputs("early\\n", stderr); }\n'
        f"{KERNEL}int main(int argc, char **argv) {{ assert(argc == 7); }}\n"
    )
    assert "loop optimised" in run(PGLC, "-O2", "-Rpass=pglc", "checked.c").stderr
    done = attempt("./a.out")
    assert done.returncode < 0
    assert re.match(r"early\n.*argc == 7", done.stderr)


@pytest.mark.parametrize(
    ("probe", "answer"),
    [
        ("--version", r"clang version 22\.\S+ \(pglc "),
        ("-v", r"clang version 22\."),
        ("-dumpmachine", r"\w+-unknown-linux-gnu\n"),
        ("--target=riscv64-linux-gnu -dumpmachine", r"riscv64-unknown-linux-gnu\n"),
        ("-print-sysroot", r"\n"),
        ("--sysroot=/opt/root -print-sysroot", r"/opt/root\n"),
        ("--print-search-dirs", r"programs: .*\nlibraries: "),
        ("-Wl,--version", r".*GNU"),
        ("-fuse-ld=lld -Xlinker --version", r"LLD 22\..*GNU"),
        ("--help", r"Usage: pglc "),
    ],
)
def test_probe(probe, answer):
    done = run(PGLC, *probe.split())
    assert re.match(answer, done.stdout + done.stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "pglc: error: no input files"),
        ("-fno-such-thing kernel.c", "pglc: error: unknown argument: '-fno-such-thing'"),
        ("absent.c", "no such file or directory: 'absent.c'"),
        ("-c kernel.c main.c -o both.o", "cannot specify -o when generating multiple output files"),
        ("-c main.c -o absent/main.o", "unable to open output file 'absent/main.o'"),
        ("main.c -fuse-ld=lld", "undefined symbol: blend"),
        ("kernel.c --emit=pdf", "--emit takes one of llvm, mlir"),
        ("kernel.c --profile-limit=soon", "--profile-limit: could not convert"),
        ("kernel.mlir", "kernel.mlir: No such file"),
    ],
)
def test_a_bad_command_line_names_its_fault_and_writes_nothing(project, arguments, message):
    assert message in refusal(*arguments.split())
    assert sorted(path.name for path in project.iterdir()) == ["kernel.c", "main.c"]


def test_a_kernel_without_main_is_told_two_commands_that_work():
    message = refusal("kernel.c", "--target=hetero")
    assert "no `main`" in message
    for command in re.findall(r"^  pglc (.*)", message, re.MULTILINE):
        run(PGLC, *command.split())
    assert Path("kernel.o").exists()
    assert Path("libkernel.so").exists()


def test_invalid_c_gets_clangs_diagnostic_once_and_leaves_no_files(project):
    Path("bad.c").write_text(KERNEL + "int f(void) { return missing; }\n")
    (project / "tmp").mkdir()
    message = refusal("bad.c", "main.c", TMPDIR=str(project / "tmp"))
    assert message == refusal("-fno-pglc", "bad.c", "main.c")
    assert message.count("bad.c:5:22: error: use of undeclared identifier 'missing'") == 1
    assert sorted(path.name for path in project.rglob("*")) == ["bad.c", "kernel.c", "main.c", "tmp"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_compile_leaves_no_files_and_no_processes(number, project):
    """Both of its clangs wait for a header that is a pipe."""
    os.mkfifo("slow.h")
    (temporary := project / "tmp").mkdir()
    Path("slow.c").write_text('#include "slow.h"\n')
    compiler = subprocess.Popen(
        [PGLC, "-c", "slow.c"],
        env={**os.environ, "TMPDIR": str(temporary)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    with compiler, Path("slow.h").open("wb", buffering=0) as header:
        while len(list(temporary.rglob("pglc-*"))) < 2 and compiler.poll() is None:
            time.sleep(0.01)
        time.sleep(0.1)
        compiler.send_signal(number)
        assert compiler.wait() == 128 + number
        with pytest.raises(BrokenPipeError):
            header.write(b"\n")
    assert not list(temporary.iterdir())


def test_warnings_appear_once_and_werror_stops_the_output():
    Path("warned.c").write_text(KERNEL + "static int unused;\n")
    assert refusal("-Wall", "-Werror", "-c", "warned.c").count("unused variable") == 1
    assert not Path("warned.o").exists()
    assert run(PGLC, "-Wall", "-c", "warned.c").stderr.count("unused variable") == 1


def test_dependency_files_name_the_real_output():
    Path("config.h").write_text("")
    run(PGLC, "-include", "config.h", "-MMD", "-c", "kernel.c", "-o", "k.o", "-MJ", "entry.json")
    assert Path("k.d").read_text().split() == ["k.o:", "kernel.c", "config.h"]
    assert json.loads(Path("entry.json").read_text().rstrip(",\n"))["output"] == "k.o"
    run(PGLC, "-MD", "-MF", "deps", "-MT", "one", "-MQ", "$two", "-c", "kernel.c")
    assert Path("deps").read_text().split() == ["one", "$$two:", "kernel.c"]


def test_response_files_as_windows_saves_them_with_awkward_names():
    name = 'a "b" $c\\d é.c'
    Path("kernel.c").rename(name)
    Path("inner").write_text("--target=hetero\r\n\r\n'" + name + "'\r\n", encoding="utf-8-sig", newline="")
    Path("outer").write_text('@inner main.c -o "my program" \'-DTEXT="x\n y"\'')
    run(PGLC, "@outer")
    assert_threaded("my program")
    Path("inner").write_text("@outer")
    assert "include each other" in refusal("@outer")


def test_a_command_longer_than_the_kernel_allows():
    Path("many").write_text(f"-DLONG={'x' * 200_000} -Wl,-rpath,/{'y' * 200_000} main.c kernel.c")
    run(PGLC, "@many")
    assert run("./a.out").stdout == OUTPUT


def test_source_on_standard_input_and_assembly_on_standard_output():
    Path("kernel.s").write_text(run(PGLC, "-x", "c", "-", "-S", "-o", "-", stdin=KERNEL).stdout)
    run(PGLC, "kernel.s", "main.c")
    assert_threaded("a.out")


def test_inherited_descriptors_as_inputs_and_outputs():
    Path("kernel.c").write_text(KERNEL.replace("3", "THREE"))
    for source in ("<(cat kernel.c)", "/dev/stdin"):
        script = f"""cat kernel.c | "$0" --target=cpu -c -xc {source} -include <(echo '#define THREE 3') \
            -MD -MF /dev/fd/4 -o /dev/fd/3 3>kernel.o 4>deps
            "$0" main.c kernel.o -Wl,--version-script=<(echo '{{ local: *; }};') @<(echo -o program)"""
        run("bash", "-ec", script, PGLC)
        assert "/dev/fd/" in Path("deps").read_text()
        assert_threaded("program")


def test_a_named_pipe_is_read_once():
    os.mkfifo("pipe.c")
    run("bash", "-ec", 'cat kernel.c > pipe.c & "$0" pipe.c main.c', PGLC)
    assert run("./a.out").stdout == OUTPUT


def test_a_home_that_cannot_be_written(project, monkeypatch):
    monkeypatch.delenv("PGLC_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    (project / "tmp").mkdir()
    places = {"HOME": str(project / "main.c" / "home"), "TMPDIR": str(project / "tmp")}
    run(PGLC, "--target=cpu", "kernel.c", "main.c", **places)
    assert_threaded("a.out")

    (cache,) = (project / "tmp").iterdir()
    where = (sys.executable, "-c", "from pglc.support.files import cache_directory as c; print(c(), end='')")
    assert run(*where, **places).stdout == str(cache)
    cache.chmod(0o777)  # so someone else may have put a runtime there
    assert run(*where, **places).stdout != str(cache)
    assert list((project / "tmp").iterdir()) == [cache]


def test_a_compile_leaves_nothing_in_the_home_directory(project, monkeypatch):
    for name in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI"):
        monkeypatch.delenv(name, raising=False)
    (project / "home").mkdir()
    home = {"HOME": str(project / "home")}
    Path("product.c").write_text(
        "void product(int n, float *restrict c, float *a, float *b) { for (int i = 0; i < n; i++)"
        " for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)"
        " c[i * n + j] += a[i * n + k] * b[k * n + j]; }"
    )
    run(PGLC, "-c", "product.c", "-fno-pglc-cache", **home)
    assert not list((project / "home").rglob("*"))
    program = (
        "import pglc, sys; pglc.explain('product.c'); assert 'onnxruntime' in sys.modules\n"
        "from importlib.util import find_spec\n"
        "if find_spec('huggingface_hub'):\n"
        "    from huggingface_hub import constants; assert constants.HF_HUB_DISABLE_TELEMETRY"
    )
    run(sys.executable, "-c", program, **home)
    assert not list((project / "home").rglob("*"))


def test_a_file_name_that_is_not_utf8():
    name = os.fsdecode(b"k\xe9rnel.c")
    Path("kernel.c").rename(name)
    run(PGLC, name, "main.c", "-Rpass=pglc")
    assert_threaded("a.out")


def test_a_file_without_loops_is_clangs_own_object_and_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pglc", "-c", "main.c"], capture_output=True, text=True
    )
    imported = {line.split()[-1].partition(".")[0] for line in done.stderr.splitlines()}
    assert "pglc" in imported
    assert not imported & {"click", "rich", "numpy", "islpy", "llvmlite", "torch_mlir", "torch", "zipfile"}
    run(PGLC, "-fno-pglc", "-c", "main.c", "-o", "plain.o")
    assert Path("main.o").read_bytes() == Path("plain.o").read_bytes()


def test_doctor():
    assert re.search(r"^ok +test program", run(PGLC, "doctor").stdout, re.MULTILINE)
    Path("file").write_text("")
    done = attempt(PGLC, "doctor", PGLC_CACHE_DIR="file/cache")
    assert done.returncode == 1
    assert re.search(r"^FAILED +runtime.*PGLC_CACHE_DIR", done.stdout, re.MULTILINE)
