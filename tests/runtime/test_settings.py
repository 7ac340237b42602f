"""The PGLC_* variables, and what the runtime does without them."""

import json
import os
import platform
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import read_stats, run_program

PINNED, COUNTS = 1, 32
DEEP = "/".join(["slice" * 40] * 12)


@pytest.fixture
def probe(harness, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def call(cycles=1e9, speedup=2, calls=1, guard_holds=True, flags=0, **settings):
        run = run_program(harness("probe"), [cycles, speedup, calls, int(guard_holds), flags], **settings)
        assert run.status == 0, run.stderr
        return SimpleNamespace(**json.loads(run.stdout), stats=run.stats, stderr=run.stderr)

    return call


@pytest.mark.parametrize(
    ("cycles", "speedup", "flags", "done"),
    [(3999, 9, 0, 0), (4000, 1.5, 0, 1), (4000, 1.4, 0, 0), (4000, 1, PINNED, 1), (1e5, 1, 0, 1)],
)
def test_first_call_follows_the_model(probe, cycles, speedup, flags, done):
    result = probe(cycles, speedup, flags=flags, threads=2)
    assert (result.done, result.live_threads) == (done, done)


def test_one_thread_needs_a_serial_gain(probe):
    assert probe(speedup=1, threads=1).done == 0


def test_team_grows_with_the_work(probe):
    sizes = [probe(cycles, calls=2, threads=40).stats[0].threads for cycles in (2e4, 7e6, 1e9)]
    assert sizes[0] == 1
    assert 3 <= sizes[1] <= sizes[2] == 40


def test_forced_devices(probe):
    forced = probe(cycles=1, speedup=0.1, device="cpu", threads=5)
    assert (forced.done, forced.live_threads, forced.stats[0].threads) == (1, 5, 5)
    original = probe(device="original")
    assert (original.guard_calls, [stat.device for stat in original.stats]) == (0, ["original"])


def test_small_loops_enter_only_when_asked(probe):
    assert not probe(stats=None).always
    assert not probe(stats=None, device="original").always
    assert probe().always
    assert probe(stats=None, device="cpu").always


def test_default_threads(probe, monkeypatch):
    allowed = os.sched_getaffinity(0)
    assert 1 <= probe().threads <= len(allowed)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert probe().threads == 1
    finally:
        os.sched_setaffinity(0, allowed)
    monkeypatch.setenv("OMP_NUM_THREADS", "7,2")
    assert (probe().threads, probe(threads="").threads, probe(threads=3).threads) == (7, 7, 3)


def test_case_and_blanks_are_ignored(probe):
    result = probe(cycles=1, device=" CPU\r", threads=" 3 ", isa="Plain")
    assert (result.threads, result.version, result.stderr) == (3, "plain", "")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("threads", value) for value in ("0", "-2", "2x", "2.5", "1025", "9" * 999, "a\nb")),
        *(("device", value) for value in ("gpu", "cpux", "cuda", "opencl", "cgra")),
        ("isa", "sse9"),
        ("stats", "missing/stats"),
    ],
    ids=lambda text: text[:12],
)
def test_unusable_value_gets_one_line_and_the_default(probe, name, value):
    result, default = probe(calls=2, **{name: value}), probe(calls=2)
    (line,) = result.stderr.splitlines()
    assert line.startswith("pglc: ")
    assert f"PGLC_{name.upper()}={value[:1]}" in line
    assert (result.done, result.threads, result.version) == (2, default.threads, default.version)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86 has the only wider versions")
def test_isa_is_the_widest_under_the_cap(probe):
    features = set(Path("/proc/cpuinfo").read_text().split())
    names = ["plain", "avx2", "avx512"]
    widest = 2 if "avx512vl" in features else 1 if "avx2" in features else 0
    assert probe().version == names[widest]
    for cap, name in enumerate(names):
        result = probe(isa=name)
        assert result.version == result.stats[0].isa == names[min(cap, widest)]


def test_stats_merge_copies_of_a_loop(probe):
    (stat,) = probe(calls=7, device="cpu").stats
    assert (stat.function, stat.line, stat.device, stat.calls) == ('na"me\\\n', 12, "cpu", 7)
    assert stat.seconds > 0


def test_stats_replace_an_earlier_run_in_the_starting_directory(probe, harness):
    for calls in (5, 3):
        probe(calls=calls, device="cpu", stats="my stats")
    assert [stat.calls for stat in read_stats(harness("probe").with_name("my stats"))] == [3]


def calls_in(path):
    return sorted(stat.calls for stat in read_stats(path))


def test_stats_of_processes_that_overlap_are_all_kept(probe, harness, tmp_path):
    stats = tmp_path / "stats"
    variables = os.environ | {"PGLC_STATS": str(stats)}
    probe(calls=9, stats=stats, device="cpu")
    command, pipe = [harness("probe"), "wait", "1"], subprocess.PIPE
    with subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe) as longest:
        longest.stdout.read(1)
        for calls in (2, 3):
            probe(calls=calls, stats=stats, device="cpu")
    assert calls_in(stats) == [1, 2, 3]


def test_stats_of_forked_children_count_each_call_once(harness):
    run = run_program(harness("probe"), ["fork", 5])
    assert sorted(stat.calls for stat in run.stats) == [1, 1, 1, 5]


def test_a_rerun_replaces_only_its_own_programs_stats(harness, tmp_path):
    stats, other = tmp_path / "stats", Path(shutil.copy(harness("probe"), tmp_path))
    stats.write_text('{"function": "of an older release", "process": "1-1"}\n')
    for program, calls in (harness("probe"), 1), (other, 2), (harness("probe"), 3):
        run_program(program, [1e9, 2, calls, 1, 0], stats=stats, device="cpu")
    assert calls_in(stats) == [2, 3]


def test_stats_count_brief_calls_that_they_do_not_time(probe):
    (stat,) = probe(cycles=100, calls=50_000).stats
    assert (stat.device, stat.calls) == ("original", 50_000)


def test_stats_do_not_take_every_offer_for_a_sample_of_the_hosts(harness):
    """On this clock each call takes a nanosecond."""
    (stat,) = run_program(harness("probe", "-DTICKS"), [100, 2, 50_000, 1, COUNTS]).stats
    assert (stat.calls, stat.seconds) == (50_000, pytest.approx(50e-6, rel=0.05))


def test_stats_can_go_to_a_stream(probe):
    assert json.loads(probe(stats="/dev/stderr").stderr)["calls"] == 1


def test_failing_guard_counts_as_original_and_is_soon_skipped(probe):
    result = probe(cycles=1e4, calls=400, guard_holds=False)
    assert [(stat.device, stat.calls) for stat in result.stats] == [("original", 400)]
    assert result.guard_calls < 40


@pytest.mark.parametrize("insistence", [{"device": "cpu"}, {"flags": PINNED}])
def test_guard_is_always_asked_when_the_choice_is_fixed(probe, insistence):
    assert probe(cycles=1e4, calls=40, guard_holds=False, **insistence).guard_calls == 40


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        ("0::/\n", {"cpu.max": "max 100000\n"}, 1024),
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/a/b\n", {"a/cpu.max": "300000 100000\n", "a/b/cpu.max": "800000 100000\n"}, 3),
        ("0::/hidden/by/container\n", {"cpu.max": "10000 100000\n"}, 1),
        ("3:cpu,cpuacct:/x\n", {"cpu/x/cpu.cfs_quota_us": "400\n", "cpu/x/cpu.cfs_period_us": "100\n"}, 4),
        ("3:cpuset:/x\n", {"cpu/x/cpu.cfs_quota_us": "400\n", "cpu/x/cpu.cfs_period_us": "100\n"}, 1024),
        pytest.param(
            f"9:memory:/{'m' * 70000}\n3:cpu:/{DEEP}\n",
            {f"cpu/{DEEP}/cpu.cfs_quota_us": "400\n", f"cpu/{DEEP}/cpu.cfs_period_us": "100\n"},
            4,
            id="long",
        ),
        ("1:cpu:/\nnonsense\n", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100\n"}, 1024),
    ],
)
def test_cgroup_quota(harness, tmp_path, membership, files, cpus):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert int(run_program(harness("probe"), [tmp_path / "membership", tmp_path]).stdout) == cpus
