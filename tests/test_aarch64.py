"""Programs that are built for AArch64 and run under qemu-user, against the same build by plain clang."""

import shlex
from pathlib import Path

import pytest

from benchmarks.programs import EXAMPLES
from tests.driver.tools import needs
from tests.support import build_pair, pglc, sampled
from tests.test_traps import TRAPS, directive

ROOT = Path("/usr/aarch64-linux-gnu")
TARGET = "--target=aarch64-linux-gnu"
USUAL = ("dlclose_after_loop",)
# qemu-user 7.2 aborts when the child of a threaded program starts a thread.
EMULABLE = [each for each in TRAPS if each.stem != "fork_after_loop"]

pytestmark = [
    needs("qemu-aarch64"),
    pytest.mark.skipif(
        not (ROOT / "lib" / "libc.so").exists() or not any(Path("/usr/lib/gcc-cross").glob("aarch64*")),
        reason="needs libc6-dev-arm64-cross and libgcc-12-dev-arm64-cross",
    ),
]


def emulated(directory, source, flags):
    pair = build_pair(directory, source, [TARGET, *flags])
    for program in (pair.transformed, pair.reference):
        image = program.rename(f"{program}.aarch64")
        program.write_text(f'#!/bin/sh\nexec qemu-aarch64 -L {ROOT} -0 "$0" {shlex.quote(str(image))} "$@"\n')
        program.chmod(0o755)
    return pair


def test_a_product_runs_on_threads_and_neon(tmp_path):
    pair = emulated(tmp_path, EXAMPLES / "kernels" / "matmul.c", ["-Rpass=pglc", "--mapper=none"])
    assert "SIMD lanes" in pair.diagnostics
    run = pair.check(["150"], device="cpu", threads=2)
    assert [each.threads for each in run.stats if each.function == "matmul"] == [2]


@pytest.mark.parametrize("trap", sampled(EMULABLE, lambda trap: trap.stem in USUAL), ids=lambda it: it.stem)
def test_trap_matches_clang(trap, tmp_path):
    text = trap.read_text()
    flags = [each for each in directive(text, "flags") if not each.startswith("-m")]
    pair = emulated(tmp_path, trap, flags)
    if "#ifdef LIBRARY" in text:
        library = [trap, TARGET, *flags, "-DLIBRARY", "-shared", "-fPIC", "-o"]
        pglc(*library, f"{pair.transformed}.so")
        pglc("-fno-pglc", *library, f"{pair.reference}.so")
    pair.check(directive(text, "args"), device="cpu", threads=3)
