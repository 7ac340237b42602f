"""A fixed sample of generated programs, against plain clang. `python -m tests.generator` runs more."""

import shutil
import subprocess

import pytest

from tests.generator import campaign
from tests.generator.hazards import HAZARDS
from tests.generator.lanes import LANE_NESTS
from tests.generator.program import generate, program_of, write_kernel
from tests.gpu.tools import assemble, pocl
from tests.support import Run, differences, run_program, sampled


@pytest.mark.parametrize("seed", sampled(range(10), lambda seed: seed == 0))
def test_programs_match_clang_and_most_run_regions(seed, tmp_path_factory, subtests):
    program = generate(seed, count=12, full_share=0.25)

    def on_gpu(pair):
        with subtests.test("opencl"), pocl(tmp_path_factory) as device:
            run = run_program(pair.transformed, device=device)
            expected = pair.expected()
            if program.may_reorder_sums:  # a GPU has its own order, which is the same in every run
                expected = run_program(pair.transformed, device=device, threads=5)
            assert (run.status, differences(expected, run)) == (0, [])
            assert run.functions_on(device)
        with subtests.test("ptxas"):
            assemble(pair.transformed)

    reads_flags = "-DREADS_FLAGS" in program.flags
    outcome = campaign.check(program, None if reads_flags else on_gpu)
    assert not outcome.fault
    assert reads_flags or len(outcome.transformed) > 0.4 * len(program.kernels)


def test_a_seed_always_gives_the_same_program():
    assert generate(3).text() == generate(3).text() != generate(4).text()


def _one_of_each(nests, seed, flags=()):
    kinds = enumerate(dict.fromkeys(nests))
    return program_of(seed, flags, [write_kernel(seed, number, True, kind) for number, kind in kinds])


@pytest.mark.parametrize("nests", [HAZARDS, LANE_NESTS], ids=["hazards", "lanes"])
def test_each_kind_matches_clang(nests):
    outcome = campaign.check(_one_of_each(nests, 1, ("-march=native",)))
    assert not outcome.fault
    assert outcome.transformed


@pytest.mark.thorough
@pytest.mark.parametrize("seed", [13, 63])
def test_programs_do_little_more_work_than_clangs(seed):
    assert not campaign.check(generate(seed, 10)).fault


@pytest.mark.parametrize(
    "program",
    [generate(0, 40, full_share=0.5), _one_of_each(HAZARDS + LANE_NESTS, 0)],
    ids=["nests", "hazards"],
)
def test_programs_are_well_defined(program, tmp_path):
    sanitize = ["gcc", "-w", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]

    def build_and_run(text):
        (tmp_path / "program.c").write_text(text)
        built = subprocess.run([*sanitize, "program.c", "-lm"], cwd=tmp_path, capture_output=True, text=True)
        if built.returncode:
            return built
        return subprocess.run(["./a.out"], cwd=tmp_path, capture_output=True, text=True)

    if not shutil.which("gcc") or build_and_run("int main(void) { return 0; }").returncode:
        pytest.skip("gcc's sanitizers do not work here")
    run = build_and_run(program.text())
    assert (run.returncode, run.stderr) == (0, "")
    assert len(run.stdout.splitlines()) == len(program.kernels)


def test_a_failure_is_cut_down_to_one_nest(monkeypatch):
    program = generate(0)
    kernel = max(program.kernels, key=lambda kernel: len(kernel.nests))
    assert len(kernel.nests) > 1

    def fails_with_last_nest(candidate):
        kept = dict(candidate.parts).get(kernel, ())
        return campaign.Outcome("wrong" if len(kernel.nests) - 1 in kept else "")

    monkeypatch.setattr(campaign, "check", fails_with_last_nest)
    smallest, _ = campaign.cut_down(program, campaign.Outcome("wrong"))
    assert smallest.parts == ((kernel, (len(kernel.nests) - 1,)),)


@pytest.mark.parametrize(("stdout", "status"), [("a\nc\n", 0), ("a\n", 0), ("a\nb", 0), ("a\nb\n", -11)])
def test_any_change_in_output_is_a_difference(stdout, status):
    assert differences(Run("a\nb\n", "", 0, ()), Run(stdout, "", status, ()))
