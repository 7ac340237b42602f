import itertools
import shutil
import statistics
from pathlib import Path
from typing import ClassVar

import pytest

from pglc.errors import PglcError
from pglc.explore.export import as_json
from pglc.explore.goal import Goal
from pglc.explore.gpu import GpuProblem
from pglc.explore.journal import open_journal
from pglc.explore.run import SEARCHERS, search, sweep
from pglc.explore.space import read_space
from tests.explore.toy import RULES, Toy
from tests.support import sampled


def params_of(result):
    return [tuple(trial.params.values()) for trial in result.designs]


@pytest.mark.parametrize("searcher", SEARCHERS)
def test_the_model_is_called_only_for_the_designs_reported(searcher):
    toy = Toy()
    result = search(toy, budget=30, seed=3, searcher=searcher)
    assert len(set(params_of(result))) == len(result.designs) == 30
    # The reference is evaluated once for the goal and once to check a stored study against it.
    assert [tuple(call.values()) for call in toy.calls] == [(3, 9, 4)] * 2 + params_of(result)
    assert params_of(search(Toy(), budget=30, seed=4, searcher=searcher)) != params_of(result)


@pytest.mark.parametrize("searcher", SEARCHERS)
def test_a_space_smaller_than_the_budget_is_exhausted(searcher):
    space = Toy.space.with_values({"tiles": [2, 4, 6], "banks": [3, 5], "depth": 2})
    result = search(Toy(), budget=50, searcher=searcher, space=space)
    assert sorted(params_of(result)) == list(itertools.product([2, 4, 6], [3, 5], [2]))


@pytest.mark.parametrize("searcher", sampled(SEARCHERS, lambda name: name in SEARCHERS[:2]))
def test_a_study_cut_in_mid_line_resumes_to_the_same_end(tmp_path, searcher):
    study = tmp_path / "my study.jsonl"
    whole = search(Toy(), budget=25, searcher=searcher, study=study)
    lines = study.read_bytes().splitlines(keepends=True)
    study.write_bytes(b"".join(lines[:16]) + lines[16][:40])
    toy = Toy()
    assert as_json(search(toy, budget=25, searcher=searcher, study=study)) == as_json(whole)
    assert len(toy.calls) == 2 + 25 - 14
    assert study.read_bytes() == b"".join(lines)


def test_twenty_evaluations_beat_the_a100_ten_times_and_every_baseline():
    runs = [search(GpuProblem(), seed=seed) for seed in range(3)]
    assert statistics.median(run.better for run in runs) >= 10
    for searcher in SEARCHERS[1:]:
        assert search(GpuProblem(), searcher=searcher).hypervolume < min(run.hypervolume for run in runs)
    reasons = [trial.reason for run in runs for trial in run.designs]
    assert any("to measure the sensitivity" in reason for reason in reasons)
    assert sum(" takes " in reason for reason in reasons) > len(reasons) / 2


def test_a_hundred_evaluations_come_close_to_the_true_front():
    # Small cores and large buffers are never better than the A100, and would only slow the sweep.
    truth = sweep(GpuProblem(), constraints=["cores>=32", "global_buffer_mb<=32"], jobs=1).hypervolume
    shares = [search(GpuProblem(), budget=100, seed=seed).hypervolume / truth for seed in range(3)]
    assert 0.92 < statistics.median(shares) <= max(shares) <= 1


def test_the_trajectory_corrects_a_wrong_map():
    result = search(Toy(rules=RULES | {"compute": {"tiles": 1}}), budget=40)
    assert result.resource_map["compute"] == {"tiles": -1}
    assert result.resource_map["memory"]["depth"] < 0  # which the rules leave out
    assert result.sensitivities["cycles"]["tiles"] < -0.3
    assert result.hypervolume > 0.9 * sweep(Toy(), jobs=1).hypervolume


def test_the_trajectory_fills_an_empty_map():
    class Unmapped(GpuProblem):
        rules: ClassVar = {resource: {} for resource in GpuProblem.rules}

    result = search(Unmapped(), budget=30)
    assert result.resource_map["arrays"] == {"cores": 1, "sublanes": 1, "systolic_array": 2}
    assert result.resource_map["dram"]["memory_channels"] < 0
    assert result.better >= 10


def test_constraints_steer_the_search_and_decide_the_score():
    constraints = ["Area <= 0.8x", "banks<5"]
    result = search(Toy(), budget=25, constraints=constraints)
    designs = as_json(result)["designs"]
    assert all(design["params"]["banks"] < 5 for design in designs)
    assert all(design["feasible"] == (design["area"] <= 0.8 * 27) for design in designs)
    assert result.hypervolume == pytest.approx(sweep(Toy(), constraints=constraints, jobs=1).hypervolume)
    assert 0 < result.hypervolume < sweep(Toy(), jobs=1).hypervolume


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ("power<3", "names none of tiles"),
        ("area~3", "invalid constraint"),
        ("tiles>12", "no value for tiles"),
    ],
)
def test_bad_constraints(constraint, message):
    with pytest.raises(PglcError, match=message):
        Goal.of(Toy(), constraints=[constraint])


def test_a_users_space(tmp_path):
    (path := tmp_path / "space.json").write_text('\ufeff{"version": 1, "Tiles": [8, 2.0, 8], "depth": 3}\r\n')
    assert read_space(path, Toy.space).ladders == {
        "tiles": (2, 8),
        "banks": tuple(range(1, 13)),
        "depth": (3,),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"tile": [1]}', "unknown parameter 'tile'"),
        ('{"tiles": []}', "tiles needs from 1"),
        ('{"tiles": [0]}', "whole numbers from 1"),
        ('{"tiles": [true]}', "not True"),
        ('{"tiles": [NaN]}', "not nan"),
        ('{"tiles": [1], "tiles": [2]}', "appears twice"),
        ('{"version": 2}', "has version 2"),
        ("[1]", "expected an object"),
        ("tiles: 1", "invalid space"),
    ],
)
def test_invalid_spaces(tmp_path, text, message):
    (path := tmp_path / "space.json").write_text(text)
    with pytest.raises(PglcError, match=message):
        read_space(path, Toy.space)


def test_a_study_is_never_mixed_with_another(tmp_path):
    study = tmp_path / "study.jsonl"
    first = search(Toy(), budget=5, study=study)
    before = study.read_bytes()
    with pytest.raises(PglcError, match="started with another seed, 0"):
        search(Toy(), budget=9, seed=1, study=study)
    with pytest.raises(PglcError, match="the model has changed"):
        search(Toy(work=50), budget=9, study=study)
    assert as_json(search(Toy(work=50), budget=5, study=study)) == as_json(first)
    with open_journal(study, {}), pytest.raises(PglcError, match="in use"):
        search(Toy(), budget=9, study=study)
    assert study.read_bytes() == before


@pytest.mark.parametrize("text", ["notes", "notes\n", '{"a": 1}\n', "\n"])
def test_another_kind_of_file_is_left_alone(tmp_path, text):
    (path := tmp_path / "notes.txt").write_text(text)
    with pytest.raises(PglcError, match="not a study"):
        search(Toy(), study=path)
    assert path.read_text() == text


def test_studies_of_version_1_open(tmp_path):
    for name in ("search-v1.jsonl", "sweep-v1.jsonl"):
        shutil.copy(Path(__file__).with_name(name), tmp_path)
    searched = search(GpuProblem(), budget=3, seed=1, study=tmp_path / "search-v1.jsonl")
    assert searched.designs[1].metrics["area"].value == pytest.approx(596, abs=1)
    constraints = [
        "cores=96",
        "links=24",
        "memory_channels=8",
        "global_buffer_mb=32",
        "sublanes=4",
        "sram_kb=256",
    ]
    assert sweep(GpuProblem(), constraints=constraints, study=tmp_path / "sweep-v1.jsonl").better == 3
