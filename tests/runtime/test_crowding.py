"""Teams shrink while other programs want the CPUs, on injected waits."""

import subprocess

import pytest


@pytest.fixture
def sizes(harness):
    def run(cpus, others):
        command, text = [harness("crowded"), str(cpus)], "".join(f"{each}\n" for each in others)
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
        return list(map(int, done.stdout.split()))

    return run


@pytest.mark.parametrize("cpus", [2, 16])
def test_brief_work_of_others_changes_nothing(sizes, cpus):
    assert set(sizes(cpus, [cpus, cpus, *[0] * 8] * 50)) == {cpus}


@pytest.mark.parametrize("cpus", [2, 16])
def test_beside_a_team_for_each_cpu_there_is_soon_one_thread(sizes, cpus):
    found = sizes(cpus, [cpus * (cpus - 1)] * 1000)
    assert found[3] == 1
    assert found.count(1) > 990


def test_waits_that_come_in_lumps_add_up(sizes):
    assert 1 in sizes(2, [2, 0] * 5)


def test_a_few_busy_cpus_cost_only_a_few_threads(sizes):
    assert min(sizes(16, [3] * 1000)) == 13


@pytest.mark.parametrize(("busy", "within"), [(3, 30), (1000, 420)])
def test_the_whole_team_returns_once_the_machine_is_idle(sizes, busy, within):
    found = sizes(8, [56] * busy + [0] * 500)
    assert found[busy] < 8
    assert set(found[busy + within :]) == {8}
