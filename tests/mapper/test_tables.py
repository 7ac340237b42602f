"""From a mapper's predictions to the device of a compiled program's first call."""

import subprocess
from dataclasses import astuple, replace

import numpy as np
import pytest

from pglc.costmodels.mapper import tables
from pglc.costmodels.mapper.features import inputs_for
from pglc.costmodels.mapper.graph import RATES
from pglc.costmodels.mapper.model import SHIPPED, Mapper
from pglc.driver.request import parse
from pglc.errors import PglcError
from pglc.ir.crossovers import Crossovers, Row
from pglc.ir.decisions import worded
from tests.gpu.tools import RUNTIME
from tests.mapper.tools import HERE, regions_in, sized_region
from tests.support import build_pair, pglc, run_program

PROGRAM = """#include <stdio.h>
static double x[1 << 16];
%s
int main(int argc, char **argv) { %s; printf("%%a\\n", x[77]); }"""
STEPS = "double v = i; for (int step = 0; step < steps; step++) v = v / 3 + step; x[i] = v;"


@pytest.fixture(scope="module")
def regions():
    return regions_in(HERE / "kernels.c", "shipped")


def test_the_shipped_mapper_sends_only_large_products_to_the_gpu(regions):
    product, scale = (regions[name].offload.crossovers for name in ("product", "scale"))
    sides = [row.on_gpu for row in product.rows]
    assert not sides[0] and sides[-1] and sides == sorted(sides)
    assert worded(product.decisions).startswith("the mapper prefers the CPU, the GPU from ")
    assert worded(scale.decisions) == "the mapper prefers the CPU"
    # Its GPU times were modelled, so it leaves the GPU's formula to the rates of the device at hand.
    assert {row.gpu_factor for row in product.rows} == {1} and not product.cpu_cycles_per_s


def test_a_row_starts_where_the_predicted_times_cross(regions, monkeypatch):
    graph, sizes = sized_region(regions["scale"], n=1000)
    ladder = [replace(sizes, cycles=2.0**power) for power in (20, 24, 28, 32)]
    mapper = Mapper(SHIPPED.read_bytes(), "shipped")
    seconds = np.array([[1e-5, 8e-5], [2e-4, 1e-4], [4e-4, 1e-4], [1e3, 1e4]])
    monkeypatch.setattr(mapper, "log_seconds", lambda _: np.log(seconds))
    rows = mapper.crossovers(graph, ladder).rows
    assert [(row.from_cycles, row.on_gpu) for row in rows] == [(0, False), (2**23, True), (2**26, True)]
    formulas = np.exp(inputs_for(graph, ladder, mapper.card.machine.threads).formulas[:3, :2])
    assert formulas * [(row.cpu_factor, row.gpu_factor) for row in rows] == pytest.approx(
        seconds[:3], rel=0.03
    )


def test_kernels_past_the_limit_get_no_table(monkeypatch):
    monkeypatch.setattr(tables, "MOST_NODES", 2 * tables.NODES_FOR_A_KERNEL)
    found = regions_in(HERE / "kernels.c", "shipped")
    assert [name for name, each in found.items() if each.offload.crossovers] == ["product"]


def test_the_table_picks_the_first_side_and_measurements_the_later_ones(tmp_path):
    table = Crossovers(
        (Row(0, 0.5, 1, False), Row(1e6, 3, 1, True), Row(1e9, 1, 2, False)), astuple(RATES), 0
    )
    sources = HERE / "first_calls.c", RUNTIME / "gpu_choice.c"
    numbers = ",".join(map(str, table.numbers))
    pglc("-fno-pglc", f"-I{RUNTIME}", f"-DTABLE={numbers}", *sources, "-o", tmp_path / "calls")
    for cycles, first in ((5e5, "c"), (1e6, "g"), (9e8, "g"), (1e12, "c")):
        for seconds, best in (((1, 4), "c"), ((4, 1), "g")):
            sides = subprocess.check_output([tmp_path / "calls", *map(str, (cycles, *seconds))], text=True)
            assert sides[0] == first
            assert sides[-100:].count(best) >= 98


@pytest.fixture
def eager_gpu(cuda, tmp_path):
    """It starts at once, and its formula loses to the CPU's."""
    path = tmp_path / "config" / "pglc" / "calibration"
    path.parent.mkdir(parents=True)
    path.write_text("pglc_calibration 1\ndevice cuda\nstart_ns 1\nbuild_ns 1\nlink_bytes_per_s 1000000\n")


def test_a_stored_mapper_of_format_1_steers_a_build(tmp_path, eager_gpu):
    """The fixture learned from measured times, by which the GPU always wins."""
    function = (
        f"__attribute__((noinline)) void f(int n, int steps) {{ for (int i = 0; i < n; i++) {{ {STEPS} }} }}"
    )
    source = PROGRAM % (function, "f(argc << 16, argc + 30)")
    own = build_pair(
        tmp_path, source, ["-march=x86-64-v3", "--mapper", HERE / "mapper-v1.onnx", "-Rpass=pglc"]
    )
    assert "the mapper prefers the GPU" in own.diagnostics
    assert own.check(threads=2).functions_on("cuda") == {"f"}
    for mapper in ("none", "shipped"):  # which also shows that the cache tells them apart
        pglc(tmp_path / "program.c", "-march=x86-64-v3", f"--mapper={mapper}", "-o", own.transformed)
        assert not own.check(threads=2).functions_on("cuda")


@pytest.mark.parametrize(("mapper", "on_gpu"), [(HERE / "mapper-v1.onnx", {"f"}), ("none", set())])
def test_it_steers_opencl_kernels_too(tmp_path, eager_gpu, mapper, on_gpu):
    kernel = f"kernel void f(int steps, global double *x) {{ int i = get_global_id(0); {STEPS} }}"
    (tmp_path / "f.cl").write_text(kernel)
    launch = "launch_f(&(pglc_ndrange){ 1, { 1 << 16 } }, 31, x, sizeof x)"
    (tmp_path / "main.c").write_text(PROGRAM % ('#include "f.cl.h"', launch))
    pglc("-c", tmp_path / "f.cl", f"--mapper={mapper}", "-o", tmp_path / "f.o")
    pglc("-fno-pglc", tmp_path / "main.c", tmp_path / "f.o", "-o", tmp_path / "main")
    run = run_program(tmp_path / "main", threads=2)
    assert (run.status, run.functions_on("cuda")) == (0, on_gpu)


def test_a_file_that_is_no_mapper_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes(SHIPPED.read_bytes()[:5000])
    (tmp_path / "new").write_bytes(SHIPPED.read_bytes().replace(b'{"format": 1', b'{"format": 9'))
    for value, message in [
        ("", "--mapper takes shipped, none, or a file"),
        (tmp_path / "absent", "cannot read the model .*absent"),
        (tmp_path / "cut", "not a model written by `pglc train mapper`"),
        (SHIPPED.parents[2] / "block" / "weights" / "bounds.onnx", "not a model written by"),
        (tmp_path / "new", "format 9.*upgrade pglc"),
    ]:
        with pytest.raises(PglcError, match=message):
            parse([f"--mapper={value}", "a.c"])
