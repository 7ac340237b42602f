"""Whole programs in which the runtime's threads or statistics once showed."""

import json
import os
import resource
import subprocess
from pathlib import Path

import pytest

from tests.support import build_pair, pglc, run_program

PROGRAMS = Path(__file__).parent / "programs"
FLAGS = ["--target=cpu", "-march=native"]


@pytest.mark.parametrize("name", ["alarm_longjmp", "alarm_setcontext", "unshare_after_region"])
def test_program_does_not_notice_the_workers(tmp_path, name):
    pair = build_pair(tmp_path, PROGRAMS / f"{name}.c", [*FLAGS, "-Rpass=pglc"])
    assert "threads" in pair.diagnostics
    pair.check(threads=3)


def test_large_frame_in_a_callee(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_STACK)
    if limits[1] != resource.RLIM_INFINITY:
        pytest.skip("the stack limit cannot be lifted")
    pair = build_pair(tmp_path, PROGRAMS / "big_local_in_callee.c", FLAGS)
    resource.setrlimit(resource.RLIMIT_STACK, (limits[1], limits[1]))
    try:
        run = pair.check(device="cpu", threads=3)
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, limits)
    assert max(stat.threads for stat in run.stats) == 3


@pytest.fixture(scope="module")
def scaling(tmp_path_factory):
    program = tmp_path_factory.mktemp("scaling") / "scaling"
    pglc(*FLAGS, PROGRAMS / "stats_redirected.c", "-o", program)
    return program


@pytest.mark.parametrize(
    ("name", "redirections"),
    [
        ("/dev/stdout", ">log"),
        ("/dev/stdout", "|cat >log"),
        ("/dev/fd/7", ">log 7>&1"),
        ("/proc/self/fd/2", ">log 2>&1"),
        ("log", ">log"),
    ],
)
def test_stats_follow_what_a_redirected_stream_holds(scaling, tmp_path, name, redirections):
    script = f'{{ echo before; "$0"; echo after; }} {redirections}'
    subprocess.run(
        ["sh", "-c", script, scaling], cwd=tmp_path, env=os.environ | {"PGLC_STATS": name}, check=True
    )
    before, result, line, after = (tmp_path / "log").read_text().splitlines()
    assert (before, result, json.loads(line)["function"], after) == ("before", "7", "scale", "after")


def test_stats_keep_what_a_script_wrote_to_a_descriptor(scaling, tmp_path):
    script = '{ echo before >&7; "$0"; echo after >&7; } 7>log'
    variables = os.environ | {"PGLC_STATS": "/dev/fd/7"}
    subprocess.run(["sh", "-c", script, scaling], cwd=tmp_path, env=variables, check=True)
    before, line, after = (tmp_path / "log").read_text().splitlines()
    assert (before, json.loads(line)["function"], after) == ("before", "scale", "after")


def test_stats_count_small_calls_without_reading_the_clock(tmp_path):
    pglc(*FLAGS, PROGRAMS / "small_calls.c", "-o", tmp_path / "small_calls")
    run = run_program(tmp_path / "small_calls")
    assert [(stat.device, stat.calls) for stat in run.stats] == [("original", 1_000_000)]
    assert 0 < int(run.stdout) < 50_000
    assert run.stats[0].seconds == pytest.approx(1e-3, rel=0.05)
