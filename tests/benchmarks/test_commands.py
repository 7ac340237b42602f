"""The commands, with the real compilers, and the suite files that they read."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from benchmarks import run
from benchmarks.programs import EXAMPLES, load
from benchmarks.results import load as load_results
from pglc.errors import PglcError

SUITE = """\
version = 1
flags = "-DBASE=4"
time_pattern = '^seconds (\\S+)'

[[program]]
name = "two files"
sources = ["the main.c", "helper.c"]
flags = ["-DEXTRA=1"]
args = "'one word'"
"""
MAIN = """\
#include <stdio.h>
int helper(void);
int main(int argc, char **argv) { printf("%s\\nseconds %d\\n", argv[1], BASE + EXTRA + helper()); }
"""


def test_a_suite_is_built_and_run_from_its_own_directory(tmp_path):
    (tmp_path / "suite.toml").write_text(SUITE, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "the main.c").write_text(MAIN)
    (tmp_path / "helper.c").write_text("int helper(void) { return 2; }\n")
    arguments = [tmp_path / "suite.toml", "--only", "pglc", "--repeat", 2, "--json", tmp_path / "out.json"]
    done = CliRunner().invoke(run.command, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert "| two files" in done.stdout
    (row,) = load_results(tmp_path / "out.json").rows
    assert {name: (each.seconds, each.agrees) for name, each in row.measurements.items()} == {
        "clang": ((7, 7), True),
        "pglc": ((7, 7), True),
    }


def test_a_program_that_does_not_build_fails_the_run(tmp_path):
    (tmp_path / "broken.c").write_text("int main(void) { return missing; }\n")
    done = CliRunner().invoke(run.command, [str(tmp_path), "--only", "clang"], catch_exceptions=False)
    assert done.exit_code == 1
    assert "undeclared identifier" in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version = 2", "version 1"),
        ("flags = '-g'", r"\[\[program\]\]"),
        ("[[program]]\nname = 'a'", "needs `sources`"),
        ("[[program]]\nsources = 'a.c'\nflag = '-g'", "unknown key 'flag'"),
        ("[[program]]\nsources = 'a.c'\nargs = 3", "args: expected a string"),
        ("[[program]]\nsources = 'a.c'\ntime_pattern = 'x'", "one group"),
        ("[[program]]\nsources = 'a.c'\nignore_pattern = '('", "ignore_pattern"),
        ("[[program]]\nsources = a.c", "line 2"),
    ],
)
def test_a_bad_suite_names_the_cause(text, cause, tmp_path):
    (tmp_path / "suite.toml").write_text(text)
    with pytest.raises(PglcError, match=cause):
        load(tmp_path / "suite.toml")


def test_blas_comparison_checks_the_product_and_reports():
    command = [sys.executable, "-m", "benchmarks.blas", "--size", "41", "--repeat", "1", "--threads", "1"]
    done = subprocess.run(command, cwd=EXAMPLES.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "% of OpenBLAS" in done.stdout
