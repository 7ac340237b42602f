"""The interpreter of regions, against NumPy."""

import numpy as np
import pytest

from pglc.frontend.kernel_source import loops_of
from pglc.ir.build import index, op
from pglc.ir.expr import new_index, var
from pglc.ir.interpreter import Interpreter
from pglc.ir.stmt import Assign, For, If
from pglc.ir.types import BOOL, I64
from pglc.passes.legality.facts import MOST_OPERATIONS, isl_budget
from pglc.passes.normalise.phases import normalised
from tests.execution import executed

SOURCE = """
double halve(long n, double *a, const double *limit) {
    double total = 0;
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) {
            double x = a[i * n + j];
            while (x > limit[j]) x /= 2;
            if (j != i) a[i * n + j] = x;
            total += x;
        }
    return total;
}
"""


@pytest.mark.parametrize("is_normalised", [False, True])
def test_a_whole_region_runs_on_a_memory(tmp_path, is_normalised):
    (tmp_path / "halve.c").write_text(SOURCE)
    (loop,) = loops_of(tmp_path / "halve.c", "halve", [])
    region, _ = loop.raised()
    if is_normalised:
        with isl_budget(MOST_OPERATIONS) as context:
            region, _ = normalised(region, loop.machine, context)
    a, limit = np.random.default_rng(1).uniform(0, 40, (4, 4)), np.arange(1.0, 5.0)
    memory = bytearray(a.tobytes() + limit.tobytes())

    results = executed(region, {"n": 4, "a": 0, "limit": a.nbytes, "total": 0.0}, memory)

    halved = a / 2 ** np.maximum(np.ceil(np.log2(a / limit)), 0)
    assert results == [np.cumsum(halved)[-1]]
    assert memory == np.where(np.eye(4), a, halved).tobytes() + limit.tobytes()


def test_what_an_unknown_test_decides_is_forgotten_and_the_rest_is_kept():
    i, total, other, flag, n = new_index("i"), var("total", I64), var("b", I64), var("c", BOOL), var("n", I64)
    interpreter = Interpreter({total: index(0), other: index(1)})
    interpreter.run(
        (
            For(i, index(0), index(10), (Assign(total, op("add", total, i)),), step=3),
            If(flag, (Assign(other, index(2)),)),
            Assign(total, op("add", n, total)),
        )
    )
    assert interpreter.known[total] is op("add", n, index(0 + 3 + 6 + 9))
    assert other not in interpreter.known
