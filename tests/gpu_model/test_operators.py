import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from pglc.cli.cost.gpu_op import command
from pglc.cli.train.gpu import command as train
from pglc.costmodels.gpu.constants import read_constants, shipped_constants
from pglc.costmodels.gpu.devices import PRESETS, read_devices
from pglc.costmodels.gpu.operators import Operator, estimate_operators, read_operators
from pglc.errors import PglcError
from pglc.training.gpu import roofline_seconds

A100 = PRESETS["a100"]
HEADER = "gpu,op,dtype,batch,m,n,k\n"
ROWS = "t4,matmul,fp32,8,512,256,64\na100,softmax,fp16,1,4096,2048,1\n"
DEVICE_HEADER = "gpu,sms,fp32_lanes_per_sm,clock_mhz,memory_gb_per_s,memory_gb,l2_mb"


def seconds(*fields):
    return estimate_operators([Operator(*fields)])[0].value


def random_operators(count, gpus, dtypes=("fp32", "fp16")):
    random = np.random.default_rng(0)
    ops = ["matmul", "linear", "add", "gelu", "softmax", "layernorm"]
    return [
        Operator(
            PRESETS[random.choice(gpus)],
            str(random.choice(ops)),
            str(random.choice(dtypes)),
            *(int(2**power) for power in random.uniform(0, [5, 14, 14, 14])),
        )
        for _ in range(count)
    ]


def test_no_operator_beats_the_roofline():
    operators = random_operators(500, list(PRESETS))
    for operator, estimate in zip(operators, estimate_operators(operators), strict=True):
        assert roofline_seconds(operator) < estimate.value < np.inf
        assert min(estimate.breakdown.values()) >= 0


def test_timing_together_equals_timing_alone():
    operators = random_operators(60, ["t4", "h100"])
    alone = [estimate_operators([operator])[0].value for operator in operators]
    assert [each.value for each in estimate_operators(operators)] == pytest.approx(alone)


@pytest.mark.parametrize(
    ("operator", "bottleneck"),
    [
        (("matmul", "fp16", 1, 8192, 8192, 8192), "tensor"),
        (("matmul", "fp32", 1, 8192, 8192, 8192), "vector"),
        (("matmul", "fp16", 1, 8, 16384, 16384), "dram"),
        (("add", "fp32", 1, 8192, 8192), "dram"),
        (("gelu", "fp16", 1, 1, 64), "launch"),
    ],
)
def test_bottlenecks(operator, bottleneck):
    assert estimate_operators([Operator(A100, *operator)])[0].bottleneck == bottleneck


def test_one_tile_more_than_a_wave_costs_far_more_than_its_share():
    full, over = (seconds(A100, "matmul", "fp32", tiles, 128, 128, 8192) for tiles in (108, 109))
    assert over > 1.3 * full


def test_a_t4_sustains_about_half_of_its_peak():
    t4 = PRESETS["t4"]
    share = 2 * 8192**3 / seconds(t4, "linear", "fp32", 1, 8192, 8192, 8192) / (t4.fp32_gflops * 1e9)
    assert 0.4 < share < 0.6


def test_linear_shares_its_weights_across_the_batch():
    assert seconds(A100, "linear", "fp32", 16, 8, 4096, 4096) == seconds(
        A100, "linear", "fp32", 1, 128, 4096, 4096
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n"),
        (HEADER + ROWS).upper().replace(",", ";"),
        "Operators\n\n" + HEADER.replace(",", ", ") + ",,,,,,\n" + ROWS.replace("512", "512.0") + "\n",
        "k,n,m,batch,dtype,op,gpu,seconds\n64,256,512,8,fp32,matmul,t4,1\n,2048,4096,1,fp16,softmax,a100,1",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (path := tmp_path / "my ops.csv").write_bytes(text.encode())
    assert read_operators(path) == [
        Operator(PRESETS["t4"], "matmul", "fp32", 8, 512, 256, 64),
        Operator(A100, "softmax", "fp16", 1, 4096, 2048),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ROWS + "b200,add,fp32,1,1,1,1", r"csv:4: unknown GPU 'b200'; choose from a100"),
        (HEADER + "t4,conv,fp32,1,1,1,1", "unknown operator 'conv'"),
        (HEADER + "t4,add,int4,1,1,1,1", "unknown dtype 'int4'"),
        (HEADER + "t4,add,fp32,1,0,1,1", "m must be a positive number"),
        (HEADER + "t4,add,fp32,1,nan,1,1", "m must be a positive number"),
        (HEADER + "t4,add,fp32,1,1.000,1,1", "without separators"),
        (HEADER + "t4,matmul,fp32,1,4,096,1,1", "8 cells under 7 columns"),
        (HEADER + "t4,matmul,fp32,1,1,1", "k is empty"),
        ("gpu,op,dtype,m,n,k\n", "lacks the columns batch"),
    ],
)
def test_bad_rows(tmp_path, text, message):
    (path := tmp_path / "ops.csv").write_text(text)
    with pytest.raises(PglcError, match=message):
        read_operators(path)


def test_command_prints_a_line_for_each_row_and_warns_of_memory(tmp_path):
    (path := tmp_path / "ops.csv").write_text(HEADER + ROWS + "p4,add,fp32,1,65536,65536,1\n")
    result = CliRunner().invoke(command, [str(path)])
    expected = [each.value for each in estimate_operators(read_operators(path))]
    assert [float(line) for line in result.stdout.splitlines()] == pytest.approx(expected, rel=1e-5)
    assert "row 3: the operands take 48.0 GB" in result.stderr
    first = json.loads(CliRunner().invoke(command, [str(path), "--json"]).stdout.splitlines()[0])
    assert sum(first["breakdown"].values()) == pytest.approx(expected[0])


@pytest.mark.parametrize(
    ("name", "card", "gb_per_s", "fp32_tflops", "fp16_tensor_tflops"),
    [
        ("a100", "A100 SXM4 80 GB", 2039, 19.5, 312),
        ("a100-pcie-40gb", "A100 PCIe 40 GB", 1555, 19.5, 312),
        ("a100-pcie-80gb", "A100 PCIe 80 GB", 1935, 19.5, 312),
        ("h100", "H100 SXM5 80 GB", 3350, 67, 989),
        ("l4", "L4 PCIe 24 GB", 300, 30.3, 121),
        ("p100", "P100 PCIe 16 GB", 732, 9.3, 0),
        ("p4", "P4 PCIe 8 GB", 192, 5.5, 0),
        ("t4", "T4 PCIe 16 GB", 320, 8.1, 65),
        ("v100", "V100 PCIe 32 GB", 900, 14, 112),
    ],
)
def test_presets_agree_with_the_data_sheets(name, card, gb_per_s, fp32_tflops, fp16_tensor_tflops):
    gpu = PRESETS[name]
    assert (gpu.memory_gb_per_s, gpu.memory_gb) == (gb_per_s, int(card.split()[-2]))
    assert gpu.fp32_gflops / 1e3 == pytest.approx(fp32_tflops, rel=0.011)
    assert gpu.tensor_gflops / 1e3 == pytest.approx(fp16_tensor_tflops, rel=0.005)
    peak = (fp16_tensor_tflops or fp32_tflops) * 1e12
    assert 2 * 16384**3 / seconds(gpu, "matmul", "fp16", 1, 16384, 16384, 16384) < 0.96 * peak
    assert f"{name}({card})".replace(" ", "") in "".join(
        CliRunner().invoke(command, ["--help"]).stdout.split()
    )


def test_a_gpu_from_its_specification(tmp_path):
    (path := tmp_path / "gpus.csv").write_text(
        f"{DEVICE_HEADER},power_w,memory_type\n"
        "Cool,80,128,1700,600,24,6,300,GDDR6\nHot,80,128,1700,600,24,6,150,GDDR6\nt4,40,64,1590,640,16,4,,\n"
    )
    devices = read_devices(path)
    assert devices["t4"] == replace(PRESETS["t4"], memory_gb_per_s=640)
    cool, hot = (seconds(devices[name], "matmul", "fp32", 1, 4096, 4096, 4096) for name in ("cool", "hot"))
    assert hot > 1.3 * cool


def test_a_clock_in_gigahertz_is_refused(tmp_path):
    (path := tmp_path / "gpus.csv").write_text(f"{DEVICE_HEADER}\nmine,80,128,1.700,600,24,6\n")
    with pytest.raises(PglcError, match=r"clock_mhz is 1\.7; check its unit"):
        read_devices(path)


def test_training_recovers_the_constants_behind_its_data(tmp_path):
    truth = replace(shipped_constants(), gddr_efficiency=0.6, lane_efficiency=0.7, launch_seconds=8e-6)
    operators = random_operators(200, ["t4"], ["fp32"])
    rows = [
        f"t4,{each.op},fp32,{each.batch},{each.m},{each.n},{each.k},{estimate.value}\n"
        for each, estimate in zip(operators, estimate_operators(operators, truth), strict=True)
    ]
    (tmp_path / "operators.csv").write_text(HEADER.strip() + ",seconds\n" + "".join(rows))
    result = CliRunner().invoke(train, ["--data", str(tmp_path), "-o", str(tmp_path / "fit.json")])
    assert "t4: 200 rows" in result.stdout
    fitted = read_constants(tmp_path / "fit.json")
    assert (fitted.gddr_efficiency, fitted.launch_seconds) == pytest.approx((0.6, 8e-6), rel=0.03)
    assert fitted.fp16_array_efficiency == shipped_constants().fp16_array_efficiency


def test_constants_of_version_1_open_and_later_ones_are_refused(tmp_path):
    stored = Path(__file__).with_name("constants-v1.json")
    assert read_constants(stored).hbm_efficiency == 0.9144
    (later := tmp_path / "later.json").write_text(stored.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(PglcError, match="has version 2"):
        read_constants(later)
