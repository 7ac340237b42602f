import json
import random
from pathlib import Path

import pytest
from click.testing import CliRunner

from pglc.cli.cost.hls import command
from pglc.cli.train.hls import command as train
from pglc.costmodels.hls.model import HlsModel
from pglc.errors import PglcError
from pglc.frontend.hls.tree import read_loop_tree

KERNELS = Path(__file__).with_name("kernels.c")


def run(function, *arguments, file=KERNELS):
    words = [str(file), "--function", function, "--json", *map(str, arguments)]
    return json.loads(CliRunner().invoke(command, words, catch_exceptions=False).stdout)


@pytest.fixture(scope="module")
def product():
    return read_loop_tree(KERNELS, "product", {}, [])


def test_loops_have_their_counts_dependences_and_pragmas(product):
    _, rows, triangle, backwards, chase = read_loop_tree(KERNELS, "shapes", {}, []).nested()
    assert (rows.trips, triangle.trips, triangle.mean_trips, backwards.trips) == (32, 32, 16.5, 15)
    assert (rows.is_carried, triangle.is_carried, backwards.is_carried) == (False, False, True)
    assert (chase.trips, chase.is_counted) == (500, True)
    _, outer, middle, inner = product.nested()
    assert [[each.name for each in loop.pragmas] for loop in (outer, middle, inner)] == [
        ["accel pipeline"],
        [],
        ["accel parallel"],
    ]
    assert inner.is_reduction and not middle.is_carried


def test_counted_loops_take_the_trips_that_c_gives_them(tmp_path):
    rng, loops, expected = random.Random(0), [], []
    for _ in range(60):
        start, step, length = rng.randint(-50, 50), rng.choice([1, 2, 3, 7, -1, -4]), rng.randint(20, 300)
        end, is_inclusive = start + (length if step > 0 else -length), rng.random() < 0.5
        test = ("<" if step > 0 else ">") + "=" * is_inclusive
        loops.append(f"for (int i = {start}; i {test} {end}; i += {step}) x[i] += i;")
        expected.append(len(range(start, end + is_inclusive * (1 if step > 0 else -1), step)))
    (source := tmp_path / "loops.c").write_text("void f(int *x) {\n" + "\n".join(loops) + "\n}")
    found = sorted(read_loop_tree(source, "f", {}, []).children, key=lambda each: each.line)
    assert [each.trips for each in found] == expected


def test_a_pipeline_takes_its_interval_for_each_trip_and_says_when_it_does_not_know(tmp_path):
    source = tmp_path / "a kernel.c"
    source.write_text(KERNELS.read_text(), encoding="utf-8-sig", newline="\r\n")
    known, unknown = run("scale", "--set", "n=1000", file=source), run("scale")
    assert known["tool"] == "vitis" and known["cycles"]["value"] == pytest.approx(3000, abs=10)
    assert known["cycles"]["interval"][0] < 3000 < known["cycles"]["interval"][1]
    assert known["notes"] == ["line 21: the pragma `hls dependence` is not modelled"]
    assert unknown["cycles"]["interval"] is None and "not known" in unknown["notes"][-1]


def test_lanes_trade_resources_for_cycles(product):
    model = HlsModel(product)
    narrow, wide = (model.predict({"LANES": each}) for each in (1, 16))
    assert wide["cycles"].value < narrow["cycles"].value / 2 and wide["dsps"].value > narrow["dsps"].value
    for each in wide.values():
        assert each.interval[0] <= each.value <= each.interval[1]
        assert sum(each.breakdown.values()) == pytest.approx(each.value)


def test_reports_teach_it_what_the_schedule_missed(product, tmp_path):
    plain, path = HlsModel(product), tmp_path / "my reports.csv"

    def reported(lanes, pipe):
        return round(
            plain.predict({"LANES": lanes, "PIPE": pipe})["cycles"].value * (5 if pipe == "cg" else 2)
        )

    rows = [f"{n};{pipe};{reported(n, pipe)}" for n in (1, 2, 4, 10, 16, 20) for pipe in ("cg", "off")]
    path.write_text("\n".join(["Lanes;PIPE;Cycles", *rows]), encoding="utf-8-sig", newline="\r\n")
    cost = run("product", "--reports", path, "--pragma", "LANES=8", "--pragma", "PIPE=cg")
    assert cost["cycles"]["value"] == pytest.approx(reported(8, "cg"), rel=0.05)
    path.write_text("lanes,pipe,cycles\n0,off,100")
    with pytest.raises(PglcError, match=r"reports.csv:2: .*positive whole number"):
        run("product", "--reports", path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["product", "--pragma", "LANE=2"], "there is LANES, PIPE"),
        (["product", "--pragma", "PIPE=on"], "cg, flatten or off"),
        (["product", "--set", "n=2"], "no argument called n"),
        (["product", "--weights", KERNELS], "not a model"),
        (["factorial"], "recursion"),
        (["missing"], "it has product"),
    ],
)
def test_bad_questions_get_a_clear_error(arguments, message):
    with pytest.raises(PglcError, match=message):
        run(*arguments)


def test_training_learns_a_tool_s_resources(tmp_path):
    text = "void f(int *x) {{ for (int i = 0; i < {}; i++) x[i] *= x[i]; }}"
    designs = [
        {
            "algo_name": f"kernel{n}",
            "top_function_name": "f",
            "source_code": [{"file_name": "f.c", "file_content": text.format(n)}],
            **{"Worst-caseLatency": n + 3, "LUT": 600, "FF": 40, "DSP": 3, "BRAM_18K": 0},
        }
        for n in range(100, 700, 100)
    ]
    (data := tmp_path / "designs.json").write_text(json.dumps(designs))
    arguments = ["--forgehls", str(data), "--steps", "60", "-o", str(out := tmp_path / "hls.onnx")]
    assert "6 designs of 6 kernels" in CliRunner().invoke(train, arguments, catch_exceptions=False).stdout
    (source := tmp_path / "f.c").write_text(text.format(250))
    cost = run("f", "--weights", out, file=source)
    assert [cost[each]["value"] for each in ("luts", "flip_flops")] == pytest.approx([600, 40], rel=0.15)
    data.write_text("[1]")
    with pytest.raises(PglcError, match="cannot be read as ForgeHLS"):
        CliRunner().invoke(train, arguments, catch_exceptions=False)
