"""Editing one function compiles that function's regions again, and gives the bytes of a cold build."""

import importlib
import os
import pkgutil
from dataclasses import is_dataclass
from functools import partial

import pytest

import pglc
from pglc.backends import codegen
from pglc.driver.targets import targets_for
from pglc.ir.expr import STANDING, Expr, var
from pglc.ir.remarks import Location
from pglc.ir.storage import Question, Unstorable
from pglc.ir.types import I64
from pglc.passes.normalise import phases
from pglc.pipeline.analysis import analyse
from pglc.pipeline.emission import Emission
from pglc.pipeline.options import Options
from pglc.report.wording import remarks_on
from pglc.support.cores import side_by_side, spare_cores
from pglc.toolchain.clang import source_to_llvm

SOURCE = """
struct grid { int n; float *cells; };
void first(long n, float *y, const float *x) { for (long i = 0; i < n; i++) y[i] += 2 * x[i]; }
void product(int n, float c[restrict n][n], float a[n][n], float *restrict sums) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) c[i][j] += a[i][k] * a[k][j];
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) sums[i] += c[i][j];
}
void chained(struct grid *g) { for (int i = 1; i < g->n; i++) g->cells[i] /= g->cells[i - 1]; }
static void scale(long n, double *a, double *b) { for (long i = 0; i < n; i++) a[i] = b[i] / 3; }
double p[1 << 20], q[1 << 20];
void caller(long n) { scale(n, p, q); }
"""


class Memory:
    def __init__(self):
        entries = {}
        self.get, self.put = entries.get, entries.__setitem__


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Returns a build's products, the functions whose loops it normalised, and how many objects it made."""
    normalised, compiled, normalise, compiling = set(), [], phases.normalised, codegen.compiling
    monkeypatch.setattr(
        phases, "normalised", lambda it, *rest: normalised.add(it.location.function) or normalise(it, *rest)
    )
    monkeypatch.setattr(codegen, "compiling", lambda *all: compiled.append(1) or compiling(*all))

    def built(source, store, *flags, target="hetero"):
        normalised.clear(), compiled.clear()
        (tmp_path / "file.c").write_text(source)
        llvm, options = (
            source_to_llvm(tmp_path / "file.c", ["-march=x86-64-v3", *flags]),
            Options(target, True),
        )
        found = analyse(llvm, options, partial(targets_for, options), store)
        emission = Emission(found.module, found.regions, found.coarse)
        products = remarks_on(found.outcomes), emission.host_llvm(), emission.region_objects(store)
        return products, set(normalised), len(compiled)

    return built


def test_an_edit_compiles_one_function_again_with_a_cold_builds_bytes(build):
    store = Memory()
    _, everything, objects = build(SOURCE, store)
    assert (everything, objects) == ({"first", "product", "chained", "scale"}, 3)
    # It moves every later line, and renumbers the metadata.
    edited = SOURCE.replace("y[i] += 2 * x[i];", "\n\n y[i] += ((short *)x)[i];")
    warm, again, objects = build(edited, store)
    assert (again, objects) == ({"first"}, 1)
    assert any("gpu" in each.devices for each in warm[0])
    assert warm == build(edited, None)[0]


def test_what_a_region_takes_from_outside_its_function_is_part_of_its_key(build):
    source, store = SOURCE[SOURCE.index("static void scale") :], Memory()
    build(source, store, target="cpu")
    assert build(source, store, target="cpu")[1:] == (set(), 0)
    assert build(source.replace("p, q)", "p, p + 1)"), store, target="cpu")[1] == {"scale"}
    assert build(source, store, "-fcf-protection=full", target="cpu")[1:] == ({"scale"}, 1)


def test_an_answer_that_could_not_be_read_back_is_not_stored():
    older, question = var("older", I64), Question(Location("a.c", 1, 1, "f"))
    for answer in (older, Location("a.c", 2, 1, "f"), "!7", lambda: 0):
        with pytest.raises(Unstorable):
            question.dumps([answer])


def test_every_variable_that_a_planner_shares_between_regions_is_standing():
    """A stored plan would come back with a copy of any other."""

    def variables(value):
        if isinstance(value, Expr):
            return set(value.variables)
        is_record = is_dataclass(value) and not isinstance(value, type)
        parts = vars(value).values() if is_record else value if isinstance(value, tuple | list) else ()
        return set().union(*map(variables, parts))

    folders = ("ir", "passes/normalise", "passes/legality", "passes/transform", "costmodels/cpu")
    folders += ("costmodels/gpu", "backends/cpu/planning", "backends/gpu/planning")
    found = set()
    for folder in folders:
        for each in pkgutil.iter_modules([f"{pglc.__path__[0]}/{folder}"]):
            module = importlib.import_module(f"pglc.{folder.replace('/', '.')}.{each.name}")
            found |= variables(list(vars(module).values()))
    assert found == set(STANDING.values())


@pytest.mark.parametrize("is_named", [False, True])
def test_cores_come_from_makes_jobserver_and_go_back(is_named, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    os.mkfifo(tmp_path / "jobs")
    with (tmp_path / "jobs").open("r+b", buffering=0) as pipe:
        server = f"fifo:{pipe.name}" if is_named else f"{pipe.fileno()},{pipe.fileno()}"
        monkeypatch.setenv("MAKEFLAGS", f" -j4 --jobserver-auth={server}")
        pipe.write(b"abc")
        with spare_cores(2) as two, spare_cores(5) as one, spare_cores(5) as none:
            assert (two, one, none) == (2, 1, 0)
        assert side_by_side((partial(pow, 2, each) for each in range(9)), 9) == [1 << it for it in range(9)]
        assert sorted(pipe.read(9)) == list(b"abc")
    monkeypatch.setenv("MAKEFLAGS", "-j4 --jobserver-auth=900,901")
    with spare_cores(5) as spare:
        assert spare == 0
    monkeypatch.delenv("MAKEFLAGS")
    with spare_cores(20) as spare:
        assert spare == 7
