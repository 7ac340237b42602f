"""Extreme programs under a memory cap, and compiles that are killed or run out of disk."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.driver.tools import KERNEL, MAIN, PGLC, assert_threaded
from tests.hardening import csmith, extremes
from tests.support import TIMEOUT_SECONDS, Pair, pglc

_MEMORY_CAP_BYTES = 1 << 30


def limited(kind, most, *arguments, **variables):
    return subprocess.run(
        [PGLC, *arguments],
        preexec_fn=lambda: resource.setrlimit(kind, (most, most)),
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )


@pytest.mark.parametrize(
    ("program", "size", "remark"),
    [
        (extremes.deep_nest, 40, "after an inspection of its addresses"),
        (extremes.deep_nest_in_recursion, 9, "limit of 3000 instructions or 7 levels"),
        (extremes.long_chain, 300, "optimised for cpu"),
        (extremes.long_chain, 1600, "limit of 3000 instructions"),
        (extremes.shared_terms, 60, "loop "),
        (extremes.many_branches, 300, "limit of 3000 instructions"),
        (extremes.nested_branches, 60, "optimised for cpu"),
        (extremes.many_cases, 33, "over 32 cases"),
        (extremes.many_pointers, 60, "1,000 pairs"),
        (extremes.many_accesses, 100, "passed the budget"),
        (extremes.many_inner_loops, 20, "optimised for cpu"),
        (extremes.divided_subscripts, 8, "its sums applied in order"),
        (extremes.doubling_helpers, 40, "loop "),
        (extremes.large_table, 50_000, "optimised for cpu"),
    ],
    ids=lambda each: getattr(each, "__name__", str(each)[:4]),
)
def test_an_extreme_program_is_right_under_a_memory_cap(tmp_path, program, size, remark):
    (source := tmp_path / "extreme.c").write_text(program(size))
    pair = Pair(tmp_path / "own", tmp_path / "plain", "")
    pglc("-O0", source, "-o", pair.reference)
    flags = ["-march=native", "-Rpass=pglc", "-Rpass-missed=pglc", "-o", pair.transformed]
    done = limited(resource.RLIMIT_DATA, _MEMORY_CAP_BYTES, source, *flags)
    assert done.returncode == 0 and remark in done.stderr and "CPU seconds" not in done.stderr, done.stderr
    pair.check(device="cpu", threads=3)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A cache of its own, and the object that an undisturbed compile makes."""
    monkeypatch.chdir(tmp_path)
    Path("kernel.c").write_text(KERNEL)
    Path("main.c").write_text(MAIN)
    pglc("-c", "kernel.c", "-fno-pglc-cache")
    whole = Path("kernel.o").read_bytes()
    Path("kernel.o").write_text("earlier")
    monkeypatch.setenv("PGLC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return whole


def assert_recovers(whole):
    pglc("-c", "kernel.c")
    assert Path("kernel.o").read_bytes() == whole
    pglc("kernel.o", "main.c")
    assert_threaded("a.out")


def test_a_kill_leaves_whole_files(project):
    for command, delay in ((["-c"], 0.1), (["-c"], 0.5), (["-c"], 0.9), (["main.c"], 2)):
        process = subprocess.Popen([PGLC, "kernel.c", *command], start_new_session=True)
        time.sleep(delay)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        assert Path("kernel.o").read_bytes() in (b"earlier", project)
    assert_recovers(project)


def test_a_full_disk_leaves_whole_files(project):
    for most_bytes in (0, 500, 4000, len(project) - 1):
        done = limited(resource.RLIMIT_FSIZE, most_bytes, "-c", "kernel.c")
        assert done.returncode and Path("kernel.o").read_bytes() == b"earlier"
    done = limited(resource.RLIMIT_FSIZE, 20_000, "kernel.c", "main.c", PGLC_STRICT="0")
    assert done.returncode and "Traceback" not in done.stderr and not Path("a.out").exists()
    assert_recovers(project)


def test_a_file_whose_analysis_never_ends_is_compiled_plainly(project):
    spin = "deadline.FILE_SECONDS = 0.3; analysis.analyse = lambda *_: sum(range(1 << 60))"
    script = f"from pglc.pipeline import analysis, deadline; {spin}; from pglc.cli.main import main; main()"
    command = [sys.executable, "-c", script, "-c", "kernel.c"]
    done = subprocess.run(command, env=os.environ | {"PGLC_STRICT": "0"}, capture_output=True, text=True)
    assert done.returncode == 0 and "limit of 0.3 CPU seconds" in done.stderr
    pglc("-fno-pglc", "-c", "kernel.c", "-o", "plain.o")
    assert Path("kernel.o").read_bytes() == Path("plain.o").read_bytes()


@pytest.mark.skipif(
    not (shutil.which("csmith") and csmith.HEADERS.exists()), reason="needs csmith and its headers"
)
def test_csmith_programs_match_clang_and_run_regions():
    assert {"cpu"} <= set().union(*(csmith.check(csmith.generate(seed), seed) for seed in (1, 2, 3)))
