"""The harness's verdicts. Shell scripts stand in for programs, so each build can misbehave on demand."""

import pytest

from benchmarks.compilers import Compiler, available
from benchmarks.measure import Conditions, measure
from benchmarks.processes import execute
from benchmarks.programs import Program, configured
from benchmarks.report import markdown
from benchmarks.results import Results
from pglc.errors import PglcError

# Writes its first argument as a script, in which $FLAGS holds the rest of the command line.
WRITE_SCRIPT = """
body=$0; for output; do :; done
printf '#!/bin/sh\nFLAGS="%s"\n%s\n' "$*" "$body" > "$output" && chmod +x "$output"
"""


@pytest.fixture
def run(tmp_path):
    def measured(settings=None, **scripts):
        compilers = [Compiler(name, ("sh", "-c", WRITE_SCRIPT, body)) for name, body in scripts.items()]
        program = configured(Program("example", (), tmp_path), settings or {})
        return measure(program, compilers, Conditions(threads=2, repeat=2))

    return measured


def verdicts(row):
    return {name: measured.agrees for name, measured in row.measurements.items()}


@pytest.mark.parametrize(
    "wrong", ["echo 2", "true", "echo 1; echo 1 >&2", "test -e ran && echo 2 || echo 1; touch ran"]
)
def test_pglc_differing_is_a_failure(run, wrong):
    row = run(clang="echo 1", gcc="echo 1", pglc=wrong)
    assert verdicts(row) == {"clang": True, "gcc": True, "pglc": False}
    assert row.failed


def test_a_peer_differing_or_crashing_is_only_marked(run):
    row = run(clang="echo 1", polly="exit 3", gcc="echo 2", pglc="echo 1")
    assert verdicts(row) == {"clang": True, "polly": None, "gcc": False, "pglc": True}
    assert row.measurements["polly"].error == "status 3"
    assert not row.failed


def test_the_right_output_with_a_bad_status_is_a_failure(run):
    assert run(clang="echo 1", pglc="echo 1; exit 1").failed


def test_builds_are_timed_alternately(run, tmp_path):
    run(clang="echo c >> order", pglc="echo p >> order")
    assert (tmp_path / "order").read_text().split() == ["p", "c", "c", "p"]


def test_printed_times_are_summed_and_not_compared(run):
    row = run(
        {"time_pattern": r"^took (\S+)\n"},
        clang="echo took 4; echo 1; echo took 2",
        pglc="echo 1; echo took 1.5 >&2",
    )
    assert verdicts(row) == {"clang": True, "pglc": True}
    assert row.speedup("pglc") == 4


@pytest.mark.parametrize("printed", ["nothing", "took 0.000", "took long"])
def test_a_missing_time_is_an_error(run, printed):
    row = run({"time_pattern": r"took (\S+)"}, clang="echo took 1", pglc=f"echo {printed}")
    assert "time" in row.measurements["pglc"].error


def test_silence_is_not_agreement(run):
    row = run({"time_pattern": r"(\d+)"}, clang="echo 2", pglc="echo 1")
    assert verdicts(row) == {"clang": None, "pglc": None}
    assert "Not checked" in markdown(Results("", 2, {"clang": "", "pglc": ""}, (row,)))


@pytest.mark.parametrize(("dump", "agrees"), [("A", True), ("B", False)])
def test_a_separate_build_is_checked(run, dump, agrees):
    script = "case $FLAGS in *-DDUMP*) echo {} >&2;; *-DTIME*) echo {};; esac"
    settings = {"check_flags": "-DDUMP", "timed_flags": "-DTIME", "time_pattern": r"(\d+)"}
    row = run(settings, clang=script.format("A", 6), pglc=script.format(dump, 2))
    assert row.measurements["pglc"].agrees is agrees
    assert row.measurements["pglc"].seconds == (2, 2)


def test_output_that_varies_must_be_masked(run):
    script = "echo result 1; echo process $$"
    assert "varies" in run(clang=script, pglc=script).measurements["clang"].error
    assert run({"ignore_pattern": "^process.*"}, clang=script, pglc=script).measurements["pglc"].agrees


def test_a_hung_program_is_stopped():
    with pytest.raises(PglcError, match="timed out"):
        execute(["sleep", "600"], timeout_seconds=0.05, threads=1)


def test_a_missing_peer_is_skipped_with_a_note(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [compiler.name for compiler in available(["gcc"], 2)] == ["clang"]
    assert "skipping gcc" in capsys.readouterr().err
