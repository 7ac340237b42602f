"""Runs each scenario of the C harnesses. A scenario checks itself, and one that hangs has failed."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from pglc.toolchain.runtime import runtime_archive
from tests.support import run_program

SKIPPED = 77


def scenarios(*names):
    texts = {name: (Path(__file__).parent / f"{name}.c").read_text() for name in names}
    return [(name, found) for name in names for found in re.findall(r"SCENARIO\((\w+)\)", texts[name])]


def assert_passes(executable, args, **settings):
    run = run_program(executable, args, timeout_seconds=120, **settings)
    if run.status == SKIPPED:
        pytest.skip("this machine does not allow it")
    assert (run.status, run.stderr) == (0, "")
    return run


@pytest.fixture(scope="module")
def libraries(harness):
    first = harness("library", "-shared", "-fPIC")
    return [first, shutil.copy(first, first.with_name("second"))]


@pytest.mark.parametrize("threads", [1, 2, 5, 19])
@pytest.mark.parametrize(("name", "scenario"), scenarios("threads"))
def test_threads(harness, name, scenario, threads):
    assert_passes(harness(name), [scenario], device="cpu", threads=threads, stats=None)


@pytest.mark.parametrize(("name", "scenario"), scenarios("lifetime", "loader", "memory", "leaving", "stacks"))
def test_process(harness, libraries, name, scenario):
    assert_passes(harness(name), [scenario, *libraries], device="cpu", threads=3, stats=None)


@pytest.mark.parametrize(("name", "scenario"), scenarios("leaving", "stacks"))
def test_static_process(harness, name, scenario):
    assert_passes(harness(name, "-static"), [scenario], device="cpu", threads=3, stats=None)


@pytest.mark.parametrize(
    "flags",
    [
        ["-DONLY_THREAD=unshare(CLONE_VM)"],
        ["-DONLY_THREAD=unshare(CLONE_VM)", "-static"],
        ["-DONLY_THREAD=unshare(CLONE_VM)", "-DWITH_LIBRARY", "-fno-plt"],
        ["-DONLY_THREAD=syscall(SYS_unshare, CLONE_VM)"],
        ["-DONLY_THREAD=(setns(-1, 0), live_threads() - 1)"],
    ],
    ids=" ".join,
)
def test_one_thread_straight_after_every_region(harness, libraries, flags):
    assert_passes(harness("alone", *flags), libraries[:1], device="cpu", threads=3, stats=None)


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
@pytest.mark.parametrize(
    ("name", "scenario"), [("memory", "readable_finds_holes"), ("lifetime", "a_lone_region_leaves_no_thread")]
)
def test_valgrind_is_silent(harness, tmp_path, name, scenario):
    script = tmp_path / "checked"
    script.write_text('#!/bin/sh\nexec valgrind -q --leak-check=full "$@"\n')
    script.chmod(0o755)
    assert_passes(script, [harness(name), scenario], device="cpu", threads=3)


@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
@pytest.mark.parametrize(("name", "scenario"), scenarios("threads", "memory"))
def test_sanitized(sanitized_harness, name, scenario, sanitizer):
    assert_passes(sanitized_harness(name, sanitizer), [scenario], device="cpu", threads=5)


@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
@pytest.mark.parametrize("scenario", ["every_index_once", "several_callers"])
def test_sanitized_with_the_policy_choosing(sanitized_harness, scenario, sanitizer):
    assert_passes(sanitized_harness("threads", sanitizer), [scenario], threads=3)


def test_every_library_adds_its_stats(harness, libraries):
    run = assert_passes(harness("loader"), ["libraries_share_a_pool", *libraries], device="cpu", threads=3)
    assert sorted(stat.calls for stat in run.stats) == [3, 4]


@pytest.mark.skipif(not shutil.which("nm"), reason="needs nm")
def test_a_library_exports_only_the_pool(libraries):
    symbols = subprocess.run(["nm", "-D", libraries[0]], capture_output=True, text=True, check=True).stdout
    assert re.findall(r"pglc\w*", symbols) == ["pglc_shared_pool_v2"]


@pytest.mark.skipif(not shutil.which("nm"), reason="needs nm")
def test_no_jump_of_the_runtime_is_taken_for_the_programs():
    """Else a program with a crash reporter would run its regions on one thread."""
    symbols = subprocess.run(
        ["nm", "-u", runtime_archive()], capture_output=True, text=True, check=True
    ).stdout
    assert set(re.findall(r"\w*longjmp\w*", symbols)) == {"_longjmp"}
