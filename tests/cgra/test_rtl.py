"""The array's Verilog under Verilator, against the CPU's results and the simulator's cycles."""

import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks.cgra import KERNELS
from benchmarks.cgra_rtl import pglc, three_runs
from pglc.cli.rtl import command
from pglc.costmodels.cgra.description import read_architecture
from pglc.driver import kernel_cost
from pglc.driver.cgra.rtl import synthesise
from pglc.driver.kernel_cost import estimate_kernel
from pglc.errors import PglcError

SMALL, PROGRAM = Path(__file__).with_name("small.cgra"), Path(__file__).with_name("hardware.c")
LIBRARY = os.environ.get("PGLC_TEST_LIBERTY")
needs_verilator = pytest.mark.skipif(
    not all(map(shutil.which, ("verilator", "make", "g++"))), reason="Verilator is not installed"
)


@needs_verilator
@pytest.mark.parametrize("bits", [32, pytest.param(64, marks=pytest.mark.thorough)])
def test_a_program_has_the_same_results_and_cycles_on_the_rtl(tmp_path, bits):
    (cgra := tmp_path / "a.cgra").write_text(f"{SMALL.read_text()}bits = {bits}")
    flags = ["-march=native", *["-DWIDE"] * (bits == 64)]
    plain, simulated, rtl = three_runs(PROGRAM, cgra, tmp_path, ["501"], flags)
    assert rtl[0] == plain[0] and rtl[1] == simulated[1]
    assert {name for name, _ in rtl[1]} >= {line.split()[0] for line in plain[0].decode().splitlines()}


@needs_verilator
def test_a_query_runs_on_the_rtl_and_checks_its_results(monkeypatch, tmp_path):
    cost = estimate_kernel(KERNELS, "matvec", {"n": 21}, model="rtl", cgra=SMALL)
    assert cost.cycles.value == pytest.approx(
        estimate_kernel(KERNELS, "matvec", {"n": 21}, cgra=SMALL).cycles.value, rel=0.009
    )
    (tmp_path / "idle.c").write_text("long pglc_cgra_hardware(void *port, void *command) { return 0; }")
    pglc("-shared", tmp_path / "idle.c", "-o", tmp_path / "idle.so")
    monkeypatch.setattr(kernel_cost, "verilated", lambda _: tmp_path / "idle.so")
    with pytest.raises(PglcError, match="the RTL and the CPU differ in c"):
        estimate_kernel(KERNELS, "matvec", {"n": 21}, model="rtl", cgra=SMALL)


def test_the_command_writes_the_files_and_overwrites_only_its_own(tmp_path):
    for _ in range(2):
        CliRunner().invoke(command, ["large", "-o", str(tmp_path / "my rtl")], catch_exceptions=False)
    listed = (tmp_path / "my rtl" / "files.f").read_text().split()
    assert "cgra.sv" in listed and all((tmp_path / "my rtl" / each).exists() for each in listed)
    assert "CGRA_LANES = 16;" in (tmp_path / "my rtl" / "sizes.sv").read_text()
    (tmp_path / "Makefile").write_text("mine")
    with pytest.raises(PglcError, match="already has a Makefile"):
        CliRunner().invoke(command, ["large", "-o", str(tmp_path)], catch_exceptions=False)


@pytest.mark.thorough
@pytest.mark.skipif(not LIBRARY, reason="PGLC_TEST_LIBERTY does not name Nangate's 45 nm library")
def test_the_gates_give_the_results_and_the_model_is_near_them():
    library, values = Path(LIBRARY), {"n": 200}
    modelled = estimate_kernel(KERNELS, "saxpy", values, cgra=SMALL)
    gates = estimate_kernel(KERNELS, "saxpy", values, model="rtl", cgra=SMALL, library=library)
    report = synthesise(SMALL, library)
    assert report.area_mm2 == pytest.approx(modelled.area.value, rel=0.1)
    assert report.clock_mhz == pytest.approx(read_architecture(SMALL).clock_mhz, rel=0.1)
    on_chip = (each.energy.value - each.energy.breakdown["external"] for each in (modelled, gates))
    assert next(on_chip) == pytest.approx(next(on_chip), rel=0.2)
