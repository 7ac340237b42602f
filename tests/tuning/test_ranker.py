"""The learned ranker: in builds, in training and in `pglc calibrate`. Only one test times anything."""

import json
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from pglc import explain
from pglc.cli import calibrate
from pglc.cli.train import ranker as train
from pglc.costmodels.ranker.model import LANES, TREES, checked_file, ranker_for
from pglc.driver.calibration import Calibration
from pglc.driver.request import calibrated_ranker_path
from pglc.errors import PglcError
from pglc.training.ranker import adapting, fitting, labelling
from pglc.training.ranker.labels import Timed, read_cases, shipped_cases, write_cases
from pglc.training.ranker.scoring import fold_of, held_out_picks, pick, score
from tests.support import check_program

HERE = Path(__file__).parent
RANKER, LABELS = HERE / "ranker-v1.json", HERE / "labels-v1.jsonl"
PRODUCT = """
#include <stdio.h>
__attribute__((noinline)) void product(int n, const double *a, const double *b, double *c)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}
double a[67 * 67], b[67 * 67], c[67 * 67];
int main(int argc, char **argv)
{
    for (int i = 0; i < 67 * 67; i++)
        a[i] = 1.0 / (i + 1), b[i] = 0.1 * argc - i;
    product(66 + argc, a, b, c);
    for (int i = 0; i < 67 * 67; i++)
        printf("%a\\n", c[i]);
}
"""


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "a config"))


@pytest.fixture
def remark(tmp_path):
    (tmp_path / "product.c").write_text(PRODUCT)
    return lambda *flags: explain(tmp_path / "product.c", flags=["-march=x86-64-v3", *flags])[0].reason


def made_up(count, best_rows, seed=0):
    """Cases in which one number of rows wins, and the analytical choice is at random."""
    rng, (template,) = random.Random(seed), read_cases(LABELS)

    def timed(rows):
        seconds = (1 + 0.1 * abs(rows - best_rows)) * rng.uniform(1, 1.01)
        return Timed(f"{rows} rows", {"schedule.rows": rows}, seconds, seconds, seconds)

    return [
        replace(template, program=f"p{at}", schedules=tuple(map(timed, rng.sample((1, 2, 4, 8), 4))))
        for at in range(count)
    ]


def test_the_ranker_decides_and_the_results_stay(remark, tmp_path):
    assert "packed" not in remark(f"--ranker={RANKER}") and "packed" in remark("--ranker", "none")
    assert check_program(tmp_path, PRODUCT, [f"--ranker={RANKER}"]).stats


def test_a_calibrated_ranker_is_the_default(remark):
    shipped = remark()
    calibrated_ranker_path().parent.mkdir(parents=True)
    calibrated_ranker_path().write_bytes(b"\xef\xbb\xbf" + RANKER.read_bytes().replace(b"\n", b"\r\n"))
    assert remark() == remark(f"--ranker={RANKER}") != shipped == remark("--ranker=shipped")


def test_it_keeps_to_the_instruction_sets_that_it_has_learned(remark, tmp_path):
    (tmp_path / "wide.json").write_text(RANKER.read_text().replace("[32, 64]", "[64]"))
    assert remark(f"--ranker={tmp_path}/wide.json") == remark("--ranker=none")


def test_it_needs_a_margin_and_keeps_simd_lanes():
    ranker, four, two = ranker_for(checked_file(RANKER)), {"schedule.rows": 4}, {"schedule.rows": 2}
    assert ranker.best({}, [four, two]) == 1
    assert replace(ranker, margin=0.5).best({}, [four, two]) == 0
    assert ranker.best({}, [four | {LANES: 1}, two]) == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"pglc_ranker": 1', '"pglc_ranker": 2', "upgrade pglc"),
        ("[1, 0, 0, 0.1]", "[2, 0, 0, 0.1]", "not a ranker"),
        ("0.03", "NaN", "not a ranker"),
        ("{", "", "not a ranker"),
    ],
)
def test_a_bad_ranker_is_refused(remark, tmp_path, old, new, message):
    (tmp_path / "bad.json").write_text(RANKER.read_text().replace(old, new))
    with pytest.raises(PglcError, match=f"bad.json.*{message}"):
        remark(f"--ranker={tmp_path}/bad.json")


def test_it_loads_no_library():
    code = f"import sys, {ranker_for.__module__} as m; m.ranker_for('shipped'); print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_labels_open_as_people_save_them(tmp_path):
    (case,) = read_cases(LABELS)
    assert (case.program, case.cpu, len(case.schedules)) == ("generated/polynomial", "znver5", 2)
    (tmp_path / "saved.jsonl").write_bytes(
        b"\xef\xbb\xbf" + LABELS.read_bytes().replace(b"\n", b"\r\n\r\n") * 2
    )
    write_cases(tmp_path / "again.jsonl.xz", read_cases(tmp_path / "saved.jsonl"))
    assert list(read_cases(tmp_path / "again.jsonl.xz")) == [case, case]
    (tmp_path / "bad.jsonl").write_text(case.line + replace(case, original=-1.0).line)
    with pytest.raises(PglcError, match=r"bad\.jsonl:2"):
        list(read_cases(tmp_path / "bad.jsonl"))


def test_no_case_is_judged_by_a_ranker_that_has_seen_its_program():
    cases, unseen = made_up(40, 4), []

    def fit(learned):
        unseen.extend({each.program for each in cases} - {each.program for each in learned})
        return fitting.fitted(learned)

    assert score(cases, held_out_picks(cases, fit)).loss < 0.01 < 0.1 < score(cases, [0] * 40).loss
    assert sorted(unseen) == sorted(each.program for each in cases)


def test_luck_does_not_count():
    (case,) = read_cases(LABELS)
    case = replace(case, schedules=(Timed("steady", {}, 2, 2, 2), Timed("lucky", {}, 1, 1, 2)))
    assert score([case], [0]).loss == pytest.approx(0)


def test_the_shipped_labels_teach_more_than_the_analytical_model_knows():
    cases = [each for each in shipped_cases() if len(each.schedules) > 1]
    held, learned = ([each for each in cases if (fold_of(each) < 2) == side] for side in (True, False))
    ranker = fitting.fitted(learned)
    assert score(held, [pick(ranker, each) for each in held]).loss < score(held, [0] * len(held)).loss


def test_the_command_trains_and_scores(tmp_path):
    write_cases(labels := tmp_path / "my labels.jsonl", made_up(20, 2))
    done = CliRunner().invoke(train.command, [str(labels), "--no-shipped", "-o", str(tmp_path / "r.json")])
    assert "without schedule" in done.output and "a learned size" in done.output
    case = made_up(1, 2, seed=5)[0]
    assert case.schedules[pick(ranker_for(checked_file(tmp_path / "r.json")), case)].schedule == "2 rows"
    assert "overwritten" in CliRunner().invoke(train.command, [str(labels), "-o", str(labels)]).output


def test_adapting_follows_a_machine_that_differs():
    ranker, cases = fitting.fitted(made_up(40, 1)), made_up(200, 8)
    better, scores = adapting.calibrated(ranker, cases)
    assert next(iter(scores)) == adapting.ADAPTED and better.weights[TREES] < 1
    assert {each.schedules[pick(better, each)].schedule for each in cases} == {"8 rows"}
    assert adapting.calibrated(ranker, made_up(20, 1))[0] is ranker


def test_calibrate_stores_a_ranker_only_while_it_beats_the_shipped_one(monkeypatch):
    monkeypatch.setattr(calibrate, "measure", lambda _: Calibration(None, {}, ()))
    monkeypatch.setattr("pglc.costmodels.ranker.model.ranker_for", lambda _: fitting.fitted(made_up(40, 1)))
    for best_rows in (8, 1):
        monkeypatch.setattr(labelling, "labelled", lambda *_, rows=best_rows: [made_up(200, rows)])
        assert CliRunner().invoke(calibrate.command).exit_code == 0
        assert calibrated_ranker_path().exists() == (best_rows == 8)
        assert (
            best_rows == 1
            or "adapted to 200" in json.loads(checked_file(calibrated_ranker_path()))["training"]
        )


def test_labelling_runs_the_original_and_each_schedule(tmp_path, monkeypatch):
    """It drops a case whose versions give different results."""
    monkeypatch.setattr(labelling, "_CYCLES", ((1e5, 2e5),))
    monkeypatch.setattr(labelling, "_SMALLER_CYCLES", (9000,))
    monkeypatch.setattr(labelling, "shortlist", lambda _: [0, 1])
    (tmp_path / "product.c").write_text(PRODUCT.partition("double a[")[0])
    jobs = labelling.jobs_for(["-march=native", str(tmp_path / "product.c")], None, 0, 0)
    ((case,),) = labelling.labelled(jobs, 0, True, pytest.fail)
    assert (case.program, len(case.schedules), len(case.smaller)) == ("product", 2, 1)
    assert {name.partition(".")[0] for name in case.compared[0]} >= {*fitting.CHEAP, "pgl", "embedding"}
    assert set(case.compared[0]) & set(ranker_for("shipped").names) >= {
        "schedule.rows.relative",
        "graph.float",
    }
