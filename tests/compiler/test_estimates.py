"""Every cost model answers with an Estimate."""

import math

import numpy as np
import pytest

from pglc.costmodels import BlockModel, Estimate
from pglc.costmodels.gpu.devices import PRESETS
from pglc.costmodels.gpu.operators import Operator, estimate_operators
from pglc.costmodels.mapper.features import inputs_for
from pglc.costmodels.mapper.graph import KernelGraph, Loop, Node, Sizes
from pglc.costmodels.mapper.model import SHIPPED, Mapper
from pglc.costmodels.mesh.simulator import Tasks, run
from pglc.costmodels.mesh.system import System
from pglc.driver.kernel_cost import estimate_kernel

SOURCE = "void scale(int n, float *restrict a, float *b) { for (int i = 0; i < n; i++) a[i] = 2 * b[i]; }"


def kernel(device, model="analytic"):
    return lambda file, n: estimate_kernel(file, "scale", {"n": n}, device=device, model=model).cycles


def block(_, n):
    return BlockModel("skylake").predict("480fafc3" * round(math.log2(n) - 10))


def gpu_operator(_, n):
    return estimate_operators([Operator(PRESETS["a100"], "add", "fp32", 1, 64, n)])[0]


def mapper(_, n):
    graph = KernelGraph((Node("multiply", True, 4, (0,), False),), (Loop(True, True),), False, 1.0)
    inputs = inputs_for(graph, [Sizes((n,), (), n, 1e-5)], threads=1)
    return Mapper(SHIPPED.read_bytes(), "shipped").predict(inputs)[0][0]


def mesh(_, n):
    tasks = Tasks(np.full((2, 2), float(n)), np.array([0]), np.array([1]), np.array([8.0]))
    return run(tasks, np.array([0, 1]), System()).cycles


MODELS = {
    "cpu": (kernel("cpu"), "cycles"),
    "gpu": (kernel("gpu"), "cycles"),
    "cgra": (kernel("cgra"), "cycles"),
    "token": (kernel("cgra", "token"), "cycles"),
    "block": (block, "cycles"),
    "gpu operator": (gpu_operator, "seconds"),
    "mapper": (mapper, "seconds"),
    "mesh": (mesh, "cycles"),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_answers_with_an_estimate_that_grows_with_the_work(tmp_path, name):
    predict, unit = MODELS[name]
    (tmp_path / "scale.c").write_text(SOURCE)
    small, large = (predict(tmp_path / "scale.c", n) for n in (1 << 12, 1 << 20))
    assert type(small) is Estimate and small.unit == unit
    assert 0 < small.value < large.value < math.inf
    low, high = small.interval or (0, math.inf)
    assert low <= small.value <= high
    if small.breakdown and name != "block":  # whose parts are bounds, and overlap
        assert sum(small.breakdown.values()) == pytest.approx(small.value)
