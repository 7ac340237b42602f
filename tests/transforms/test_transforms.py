"""Each transformation is applied where it should be, runs, and leaves the plain build's results.

A loop's line says what its remark must hold (`expect:`), must not hold (`expect-not:`), or why it is left
as it was (`refuse:`). `always:` is `expect:` for a loop whose guard never fails, and `host:` for one
whose version needs no region.
"""

import re
from pathlib import Path

import pytest

from tests.support import build_pair, sampled

PROGRAMS = sorted(Path(__file__).parent.glob("*.c*"))


def expectations(program):
    for number, line in enumerate(program.read_text().splitlines(), 1):
        if found := re.search(r"// (always|host|expect|expect-not|refuse): (.*)", line):
            yield number, found[1], found[2].split(", ")


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_every_version_is_transformed_and_right(program, tmp_path):
    pair = build_pair(tmp_path, program, ["--target=cpu", "-Rpass=pglc", "-Rpass-missed=pglc"])
    pair.check(stats=None)
    pair.check(device="cpu", threads=1, isa="plain")
    pair.check(device="cpu", threads=2, isa="avx2")
    stats = [each for each in pair.check(device="cpu", threads=5).stats if each.calls]
    ran, fell_back = ({stat.line for stat in stats if stat.device == each} for each in ("cpu", "original"))

    remarks = dict(re.findall(rf"{program.name}:(\d+):\d+: remark: (.*)", pair.diagnostics.replace("`", "")))
    unmet = []
    for line, kind, phrases in expectations(program):
        remark = remarks[str(line)]
        is_said = all((phrase in remark) == (kind != "expect-not") for phrase in phrases)
        if kind == "always" and line in fell_back:
            unmet.append(f"line {line} (its guard failed): {remark}")
        elif not is_said or (kind != "expect-not" and (line in ran) == (kind in ("refuse", "host"))):
            unmet.append(f"line {line} ({'ran' if line in ran else 'did not run'}): {remark}")
    assert not unmet, "\n".join(unmet)


@pytest.mark.parametrize(
    "program", sampled(PROGRAMS, lambda each: each.stem == "ordered"), ids=lambda program: program.stem
)
def test_fused_arithmetic_is_right(program, tmp_path):
    pair = build_pair(tmp_path, program, ["-march=native"])
    assert pair.check(device="cpu", threads=3).functions_on("cpu")
