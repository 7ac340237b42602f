"""Coarse loops leave the plain build's results, whether their rounds succeed, conflict or stop.

A loop's line says what its remark must hold, and that it must have run on threads (`runs:`), or that it must
be left as it was (`left`).
"""

import re
from pathlib import Path

import pytest

from tests.generator import call_trees
from tests.support import build_pair

PROGRAMS = sorted(Path(__file__).parent.glob("*.c*"))


@pytest.mark.parametrize("march", ["x86-64-v2", pytest.param("native", marks=pytest.mark.thorough)])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_every_loop_is_taken_and_right(program, march, tmp_path):
    pair = build_pair(tmp_path, program, ["--target=cpu", f"-march={march}", "-Rpass=pglc", "-w"])
    pair.check(stats=None, threads=2)
    pair.check(device="cpu", threads=1)
    ran = {
        each.line
        for threads in (2, 3, 7)
        for each in pair.check(device="cpu", threads=threads).stats
        if each.threads > 1
    }
    remarks = dict(re.findall(rf"{program.name}:(\d+):\d+: remark: (.*)", pair.diagnostics))
    unmet = []
    for line, text in enumerate(program.read_text().splitlines(), 1):
        remark = remarks.get(str(line), "")
        if found := re.search(r"// runs: (.*)", text):
            if line not in ran or not all(each in remark for each in found[1].split(", ")):
                unmet.append(f"line {line} ({'ran' if line in ran else 'did not run'}): {remark}")
        elif text.endswith("// left") and "all that it calls" in remark:
            unmet.append(f"line {line}: {remark}")
    assert not unmet, "\n".join(unmet)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_generated_loops_are_right_however_their_arrays_overlap(seed, tmp_path):
    faults, ran = call_trees.check(seed, 6, tmp_path)
    assert not faults
    assert len(ran) >= 3
