"""Programs that an over-eager paralleliser gets wrong. The first line of each names its trap.

A `// args:` line gives arguments to run it with as well as without, and `// flags:` gives compiler flags.
A trap that tests `LIBRARY` is also built with that macro as a shared library, for its program to load.
"""

import re
from pathlib import Path

import pytest

from tests.gpu.tools import assemble, pocl
from tests.remark_names import names_checked
from tests.support import build_pair, pglc

TRAPS = sorted((Path(__file__).parent / "traps").glob("*.c"))


def directive(text, name):
    found = re.search(rf"^// {name}:(.*)$", text, re.MULTILINE)
    return found[1].split() if found else []


@pytest.mark.parametrize("trap", TRAPS, ids=lambda trap: trap.stem)
def test_trap_matches_clang(trap, tmp_path, tmp_path_factory, subtests):
    text = trap.read_text()
    flags, args = directive(text, "flags"), directive(text, "args")
    with names_checked(tmp_path, subtests):
        pair = build_pair(tmp_path, trap, ["--target=gpu", *flags])
    if "#ifdef LIBRARY" in text:
        library = [trap, *flags, "-DLIBRARY", "-shared", "-fPIC", "-o"]
        pglc(*library, f"{pair.transformed}.so")
        pglc("-fno-pglc", *library, f"{pair.reference}.so")

    runs = [[], args] if args else [[]]
    for arguments in runs:
        expected = pair.expected(arguments)
        assert expected.status == 0
        assert expected.stdout
        for threads in (1, 2, 5):
            # PGLC_STATS makes the host enter even the smallest loops, which a default run does not.
            pair.check(arguments, threads=threads, stats=None)
            pair.check(arguments, threads=threads, device="cpu")
    with subtests.test("opencl"), pocl(tmp_path_factory) as device:
        for arguments in runs:
            pair.check(arguments, device=device)
    with subtests.test("ptxas"):
        assemble(pair.transformed)
