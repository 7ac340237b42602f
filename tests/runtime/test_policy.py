"""The no-harm policy, on injected times. A call is its nanoseconds as (original, serial, threaded)."""

import itertools
import random
import subprocess

import pytest

MS = 1_000_000


@pytest.fixture
def simulate(harness):
    def run(calls, speedup=2, threads=2, pinned=False, guard_ns=None, cycles=None):
        """Returns a letter for each call (see simulate.c), and the nanoseconds of them all."""
        guard_ns = guard_ns or [0] * len(calls)
        rows = [(*map(int, call), guard) for call, guard in zip(calls, guard_ns, strict=True)]
        arguments = [cycles or 3 * rows[-1][0], speedup, threads, int(pinned)]
        text = "".join("{} {} {} {}\n".format(*row) for row in rows)
        command = [harness("simulate"), *map(str, arguments)]
        letters = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
        times = (
            row[0] + row[3] if letter == "g" else row["ost".index(letter)]
            for letter, row in zip(letters.lower(), rows, strict=True)
        )
        return letters, sum(times)

    return run


@pytest.mark.parametrize(
    ("call", "count", "state"),
    [
        ((1000, 1500, 3000), 100_000, "settled"),
        ((1000, 1500, 3000), 5000, "open"),
        ((1000, 800, 3000), 100_000, "open"),
        ((9000, 15000, 30000), 30_000, "open"),
    ],
)
def test_only_a_short_original_that_keeps_winning_is_settled(harness, call, count, state):
    command = [harness("simulate"), str(5 * call[0]), "1", "1", "0"]
    text = "{} {} {} 0\n".format(*call) * count
    assert subprocess.run(command, input=text, capture_output=True, text=True, check=True).stderr == state


@pytest.mark.parametrize(
    ("ns", "count", "state"), [(9 * MS, 1, "expecting"), (9 * MS, 3, "open"), (MS, 1, "open")]
)
def test_a_long_original_holds_off_a_coarse_loop_until_threads_are_tried(harness, ns, count, state):
    command = [harness("simulate"), str(5 * ns), "0.8", "2", "0"]
    text = f"{ns} {2 * ns} {2 * ns} 0\n" * count
    assert subprocess.run(command, input=text, capture_output=True, text=True, check=True).stderr == state


def share(letters, letter):
    return letters.lower().count(letter) / len(letters)


@pytest.mark.parametrize(("unit_ns", "count"), [(3000, 60000), (100_000, 6000), (20 * MS, 6000)])
@pytest.mark.parametrize("ratios", list(itertools.permutations([1, 1.4, 3])))
def test_settles_on_the_fastest_despite_noise(simulate, ratios, unit_ns, count):
    rng = random.Random(1)
    noise = [rng.uniform(1, 1.1) * (3 if rng.random() < 0.01 else 1) for _ in range(count)]
    letters, total_ns = simulate([[unit_ns * ratio * factor for ratio in ratios] for factor in noise])
    assert share(letters[count // 2 :], "ost"[ratios.index(1)]) > 0.95
    assert total_ns < 1.15 * unit_ns * sum(noise)


@pytest.mark.parametrize("count", [1, 2, 10, 50, 70, 200, 1000, 5000])
@pytest.mark.parametrize("unit_ns", [5000, 10 * MS])
def test_trials_cost_little_whenever_the_program_ends(simulate, count, unit_ns):
    _, total_ns = simulate([(8 * unit_ns, 2 * unit_ns, unit_ns)] * count, speedup=4)
    assert total_ns <= 1.032 * unit_ns * count


@pytest.mark.parametrize(("speedup", "threads"), [(1.5, 1), (1, 2), (1.5, 2), (50, 16)])
@pytest.mark.parametrize("unit_ns", [2 * MS, 500 * MS])
def test_a_loser_is_dropped_after_one_warm_call(simulate, speedup, threads, unit_ns):
    letters, _ = simulate([(unit_ns, 2 * unit_ns, 2 * unit_ns)] * 40, speedup=speedup, threads=threads)
    assert set(letters[2:]) == {"O"}


@pytest.mark.parametrize(("speedup", "threads", "losing_calls"), [(1.5, 1, 4), (1, 2, 3), (50, 16, 13)])
def test_a_loser_that_an_overrated_original_hides_is_checked_early(simulate, speedup, threads, losing_calls):
    letters, _ = simulate([(4 * MS, 6 * MS, 6 * MS)] * 30, speedup=speedup, threads=threads, cycles=30 * MS)
    assert set(letters[losing_calls:]) == {"O"}


@pytest.mark.parametrize(("speedup", "threads", "letter"), [(1.2, 1, "S"), (0.6, 2, "T"), (0.5, 16, "T")])
def test_an_uncertain_gain_waits_until_the_original_has_been_timed(simulate, speedup, threads, letter):
    for factor, rest in ((2, "O"), (0.5, letter)):
        calls = [(20 * MS, factor * 20 * MS, factor * 20 * MS)] * 9
        assert simulate(calls, speedup=speedup, threads=threads)[0] == "OO" + letter + 6 * rest


def test_a_short_loser_is_dropped_within_a_millisecond(simulate):
    letters, total_ns = simulate([(5000, 100_000, 0)] * 1000, speedup=1.5, threads=1)
    assert letters[0] == "S"
    assert total_ns < 5000 * 1000 + MS


def test_a_very_short_loser_makes_no_untimed_calls_before_its_trial(simulate):
    letters, _ = simulate([(500, 2000, 0)] * 4000, speedup=1.5, threads=1, cycles=4000)
    assert letters[0] == "S"
    assert letters.lower().count("s") * 2000 < MS / 2


@pytest.mark.parametrize(("speedup", "threads"), [(10, 1), (5, 2), (1, 10)])
@pytest.mark.parametrize(("modelled_ns", "trials"), [(MS, 1), (100 * MS, 0)])
def test_a_large_gain_pays_for_one_trial_at_most(simulate, speedup, threads, modelled_ns, trials):
    calls = [(100 * MS, 100 * MS / speedup, 10 * MS)] * 150
    letters, _ = simulate(calls, speedup=speedup, threads=threads, cycles=3 * modelled_ns)
    assert letters.count("O") == trials


def test_a_gain_that_shows_gets_no_early_trial(simulate):
    letters, _ = simulate([(30 * MS, 20 * MS, 10 * MS)] * 60, speedup=1.5)
    assert set(letters) == {"T"}


def test_a_modest_winner_pays_for_one_early_trial(simulate):
    letters, _ = simulate([(20 * MS, 20 * MS, 11 * MS)] * 60, speedup=1)
    assert letters.replace("T", "") == "O"


def test_a_favourite_that_starts_to_lose_is_dropped_at_once(simulate):
    letters, _ = simulate([(4 * MS, 3 * MS, 2 * MS)] * 5000 + [(4 * MS, 3 * MS, 9 * MS)] * 100)
    assert letters[5000:].count("T") <= 3


@pytest.mark.parametrize("threads", [2, 16])
def test_a_busy_machine_soon_gets_one_thread(simulate, threads):
    """Every other call waits a time slice for a worker that has lost its CPU."""
    calls = [(MS, MS / 2, MS / 2 / threads + 4 * MS * (call % 2)) for call in range(300)]
    _, total_ns = simulate(calls, threads=threads)
    assert total_ns < 0.75 * MS * len(calls)


def test_a_lucky_trial_is_soon_undone(simulate):
    letters, _ = simulate(
        [(5 * MS if call == 3 else 12 * MS, 20 * MS, 10 * MS) for call in range(40)], speedup=1
    )
    assert letters[:20] == "TTTOOOO" + "T" * 13


def test_one_stall_does_not_cost_a_team_its_place(simulate):
    letters, _ = simulate([(10 * MS, 8 * MS, 40 * MS if call == 1 else MS) for call in range(100)], threads=8)
    assert set(letters) == {"T"}


def test_rechecks_become_rare(simulate):
    letters, _ = simulate([(4 * MS, 3 * MS, 2 * MS)] * 20000)
    assert 0.998 < share(letters[10000:], "t") < 1


def test_cold_first_calls_are_discounted(simulate):
    letters, _ = simulate([(500 * MS,) * 3] + [(30 * MS, 15 * MS, 10 * MS)] * 300)
    assert share(letters, "t") > 0.96


def test_follows_a_change_in_the_machine(simulate):
    letters, _ = simulate([(4 * MS, 3 * MS, 2 * MS)] * 500 + [(4 * MS, 3 * MS, 9 * MS)] * 1500)
    assert share(letters[1000:], "s") > 0.95


def test_leaves_a_team_that_often_stalls(simulate):
    calls = [(200_000, 100_000, 4 * MS if call % 25 == 0 else 55_000) for call in range(30000)]
    letters, _ = simulate(calls)
    assert share(letters, "s") > 0.9


def test_tries_a_region_that_the_model_underrates(simulate):
    letters, _ = simulate([(MS, MS / 2, 0)] * 1000, speedup=1, threads=1)
    assert letters[0] == "O"
    assert share(letters, "s") > 0.9
    assert share(letters, "t") == 0


def test_pinned_region_never_runs_the_original(simulate):
    letters, _ = simulate([(MS, 5 * MS, 9 * MS)] * 2000, speedup=1, pinned=True)
    assert share(letters, "o") == 0
    assert share(letters, "s") > 0.9


def test_short_calls_are_seldom_timed(simulate):
    letters, _ = simulate([(4000, 2000, 0)] * 50000, threads=1)
    assert sum(map(str.isupper, letters)) < 0.1 * len(letters)


def test_expensive_failing_guard_is_seldom_asked_until_it_holds(simulate):
    letters, _ = simulate([(MS, MS / 2, MS / 4)] * 3000, guard_ns=[MS] * 2000 + [0] * 1000)
    assert share(letters[:2000], "g") < 0.025
    assert share(letters[2100:], "t") > 0.95


@pytest.mark.parametrize("guard_ns", [[50] * 30 + [0] * 5, [MS, 0] * 10])
def test_cheap_or_occasional_failures_lose_no_calls(simulate, guard_ns):
    letters, _ = simulate([(MS, MS / 2, MS / 4)] * len(guard_ns), guard_ns=guard_ns)
    assert letters.lower() == "".join("g" if ns else "t" for ns in guard_ns)


@pytest.mark.parametrize(("cycles", "unit_ns"), [(4000, 10**13), (2**44 - 1, 10**5), (2**44 - 1, 10**13)])
def test_extreme_sizes_do_not_overflow(simulate, cycles, unit_ns):
    letters, _ = simulate([(2 * unit_ns, unit_ns, unit_ns / 2)] * 500, speedup=1e300, cycles=cycles)
    assert share(letters, "t") > 0.9
