"""A loop that pglc cannot or should not take is left as it was, and the others are still transformed."""

import gc
import weakref

import pytest

from pglc.backends.cpu.target import Cpu
from pglc.ir.build import real
from pglc.ir.remarks import Obstacle
from pglc.passes.legality import facts
from pglc.pipeline import deadline
from pglc.pipeline.analysis import analyse
from pglc.pipeline.options import Options
from pglc.report.wording import remarks_on
from pglc.toolchain.clang import source_to_llvm
from pglc.toolchain.llvm_passes import parsed

SCALE = "void scale(int n, double *a, const double *b) { for (int i = 0; i < n; i++) a[i] = b[i] / 3; }\n"


def remarks(tmp_path, source, flags=(), strict=True, cpu=None):
    (tmp_path / "loops.c").write_text(source)
    analysis = analyse(
        source_to_llvm(tmp_path / "loops.c", flags), Options(strict=strict), lambda: [cpu or Cpu()]
    )
    return [(each.location.function, each.obstacle) for each in remarks_on(analysis.outcomes)]


@pytest.mark.parametrize(
    ("loop", "obstacle"),
    [
        ("for (int i = 0; i < n; i++) a[i] = outside(a[i]);", Obstacle.CALL),
        ("for (int i = 0; i < n; i++) { if (a[i] < 0) break; a[i] /= 3; }", Obstacle.UNCOUNTED),
        ("for (int i = 1; i < n; i++) a[i] = a[i - 1] / 3;", Obstacle.DEPENDENCE),
        ("for (int i = 0; i < n; i++) ((volatile double *)a)[i] /= 3;", Obstacle.OPERATION),
        ("for (int i = 0; i < n; i++) a[i] = a[i] / 3.1L;", Obstacle.OPERATION),
        ("for (int i = 0; i < 20; i++) a[i] /= n;", Obstacle.UNPROFITABLE),
        ("for (int i = 0; i < n; i++) {" + "a[0] = a[0] / 3 + a[i + 1];" * 1200 + "}", Obstacle.BUDGET),
    ],
    ids=lambda each: each.value if isinstance(each, Obstacle) else "",
)
def test_a_refusal_is_typed_and_local(tmp_path, loop, obstacle):
    source = f"double outside(double);\nvoid odd(int n, double *a) {{ {loop} }}\n{SCALE}"
    assert remarks(tmp_path, source) == [("odd", obstacle), ("scale", None)]


def test_contraction_that_cannot_be_reproduced_is_refused(tmp_path):
    assert remarks(tmp_path, SCALE, ["-freciprocal-math"]) == [("scale", Obstacle.OPERATION)]


def test_analysis_past_the_budget_leaves_the_loop(tmp_path, monkeypatch):
    monkeypatch.setattr(facts, "MOST_OPERATIONS", 50)
    assert remarks(tmp_path, SCALE) == [("scale", Obstacle.BUDGET)]


@pytest.mark.parametrize("limit", ["LOOP_STEPS", "FILE_STEPS"])
def test_analysis_that_never_ends_leaves_the_loop(limit, tmp_path, monkeypatch):
    def spin(*_):
        while True:
            real(0)

    monkeypatch.setattr(deadline, limit, 5000)
    assert remarks(tmp_path, SCALE, cpu=Cpu(spin)) == [("scale", Obstacle.BUDGET)]


def test_a_module_in_a_garbage_cycle_is_freed_before_its_context():
    cycle = [parsed("define void @f() { ret void }")]
    cycle.append(cycle)
    context = weakref.ref(cycle[0]._context)
    order = []
    context()._dispose = lambda: order.append("context")
    cycle[0]._dispose = lambda: order.append("module")
    del cycle
    gc.collect()
    assert order == ["module", "context"]


def test_an_internal_error_is_a_remark_unless_strict(tmp_path):
    broken = Cpu(lambda *_: 1 / 0)
    assert remarks(tmp_path, SCALE, strict=False, cpu=broken) == [("scale", Obstacle.INTERNAL)]
    with pytest.raises(ZeroDivisionError):
        remarks(tmp_path, SCALE, cpu=broken)
