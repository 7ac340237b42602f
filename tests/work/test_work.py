"""No version runs more than a small multiple of the instructions that clang's loop does."""

import platform
from pathlib import Path

import pytest

from tests.support import build_pair, run_program
from tests.work.comparison import excess_work

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="counting needs x86's trap flag")


def test_loops_that_could_make_needless_work(tmp_path):
    flags = ["--target=cpu", "-march=native", "-Rpass-missed=pglc"]
    pair = build_pair(tmp_path, Path(__file__).with_name("little_work.c"), flags)
    plain, forced = pair.expected(), run_program(pair.transformed, device="cpu", threads=1, stats=None)
    assert (forced.status, forced.stdout) == (0, plain.stdout)
    assert plain.stderr
    assert not excess_work(plain, forced)
    assert "clang finds the result of the loop on line" in pair.diagnostics
    assert pair.diagnostics.count("clang moves the call of") == 3
