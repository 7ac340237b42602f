"""The policy that chooses between rounds and the original loop, on a simulated clock."""

import subprocess
from pathlib import Path

import pytest

from tests.support import pglc

HERE = Path(__file__).parent
RUNTIME = HERE.parents[1] / "pglc" / "runtime"
SIZES = [(10_000_000, 100), (10_000, 100_000), (1000, 2_000_000)]  # iterations, and the nanoseconds of each


@pytest.fixture(scope="module")
def paced(tmp_path_factory):
    program = tmp_path_factory.mktemp("pace") / "simulate"
    pglc("-fno-pglc", f"-I{RUNTIME}", HERE / "pace" / "simulate.c", RUNTIME / "coarse_pace.c", "-o", program)

    def run(size, round_percent, busy_percent=0, loops=1, cold_ns=0):
        numbers = (*size, round_percent, busy_percent, loops, cold_ns)
        words = subprocess.check_output([program, *map(str, numbers)]).split()
        return float(words[0]), int(words[1])

    return run


@pytest.mark.parametrize("size", SIZES)
def test_rounds_that_win_take_nearly_all_of_the_loop(paced, size):
    assert paced(size, 50)[0] < 0.53


@pytest.mark.parametrize("percent", [110, 300])
@pytest.mark.parametrize("size", SIZES)
def test_rounds_that_lose_cost_little(paced, size, percent):
    share, rounds = paced(size, percent)
    assert rounds and share < 1.03


@pytest.mark.parametrize("size", SIZES)
def test_a_loop_whose_regions_keep_the_threads_busy_gets_no_round(paced, size):
    assert paced(size, 1000, busy_percent=90)[1] == 0


def test_a_short_loop_starts_no_thread(paced):
    assert paced((5000, 100), 50)[1] == 0


def test_many_loops_that_each_lose_cost_little_together(paced):
    share, rounds = paced((50_000, 100), 200, loops=100)
    assert rounds and share < 1.01


def test_a_slow_first_round_does_not_hide_a_gain(paced):
    assert paced((1_000_000, 100), 50, cold_ns=2_000_000)[0] < 0.6
