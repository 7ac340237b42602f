"""No version runs more than a small multiple of the instructions that clang's loop does."""

import platform
from dataclasses import replace
from pathlib import Path

import pytest

from pglc.costmodels.ranker.model import ranker_for
from tests.support import build_pair, run_program
from tests.work.comparison import excess_work

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="counting needs x86's trap flag")


@pytest.mark.parametrize("weights", [None, {"schedule.depth": -1}], ids=["shipped ranker", "deep tiles"])
def test_loops_that_could_make_needless_work(tmp_path, weights):
    flags = ["--target=cpu", "-march=native", "-Rpass-missed=pglc"]
    if weights:
        (tmp_path / "ranker.json").write_text(replace(ranker_for("shipped"), weights=weights).text)
        flags.append(f"--ranker={tmp_path}/ranker.json")
    pair = build_pair(tmp_path, Path(__file__).with_name("little_work.c"), flags)
    plain, forced = pair.expected(), run_program(pair.transformed, device="cpu", threads=1, stats=None)
    assert (forced.status, forced.stdout) == (0, plain.stdout)
    assert plain.stderr
    assert not excess_work(plain, forced)
    assert "clang finds the result of the loop on line" in pair.diagnostics
    assert pair.diagnostics.count("clang moves the call of") == 3
