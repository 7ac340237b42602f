"""Recursions leave the plain build's results, whether their checks hold or fail."""

import re
from pathlib import Path

import pytest

from tests.support import build_pair

PROGRAMS = sorted(Path(__file__).parent.glob("*.c"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_the_marked_functions_run_as_tasks_and_are_right(program, tmp_path):
    pair = build_pair(tmp_path, program, ["--target=cpu", "-march=x86-64-v2", "-w"])
    pair.check(stats=None, threads=2)
    runs = [pair.check(device="cpu", threads=threads) for threads in (1, 2, 3, 7)]
    ran = {each.line for run in runs for each in run.stats if each.threads > 1}
    lines = list(enumerate(program.read_text().splitlines(), 1))
    marked = {at: found[1] for at, text in lines if (found := re.search(r"// (tasks|left)$", text))}
    assert {at: "tasks" if at in ran else "left" for at in marked} == marked


def test_a_file_needs_no_loop_to_get_tasks(tmp_path):
    source = """static long ways(int n) { return n < 2 ? 1 : ways(n - 1) + ways(n - 2) * 3 % 1001; }
    int main(int count, char **) { return ways(20 + count) % 100; }"""
    assert (
        build_pair(tmp_path, source, ["--target=cpu", "-w"])
        .check(device="cpu", threads=2)
        .functions_on("cpu")
    )
