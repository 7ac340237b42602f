"""Checks generated programs against plain clang, and cuts down the ones that fail."""

import random
import re
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from tests.support import CompileError, build_pair, differences, pglc, run_program
from tests.work.comparison import excess_work

_RUN_SECONDS = 120


@dataclass(frozen=True)
class Outcome:
    """`transformed` names the kernels that ran a region, and `suspects` the first whose line was wrong."""

    fault: str = ""
    transformed: frozenset[str] = frozenset()
    suspects: frozenset[str] = frozenset()


def settings_for(program):
    """The default choice, and then regions forced for each instruction set."""
    if program.counts_work:  # a thread that is started inherits the trap flag
        return [{"device": "cpu", "threads": 1, "stats": None}]
    if program.may_reorder_sums:
        return [{"device": "cpu", "threads": threads} for threads in (1, 2, 5)]
    rng = random.Random(program.seed)
    isas = (
        [None, None] if any(flag.startswith("-m") for flag in program.flags) else ["plain", "avx2", "avx512"]
    )
    forced = zip(rng.sample([1, 2, rng.choice([3, 5])], len(isas)), isas, strict=True)
    return [
        {"threads": 2, "stats": None},
        *({"device": "cpu", "threads": n, "isa": isa} for n, isa in forced),
    ]


def check(program, on_gpu=None):
    """`on_gpu` asks for GPU versions, and is given the executables of a program that has passed."""
    flags = [*program.flags, "-w", "-fno-pglc-cache", "--target=gpu" if on_gpu else "--target=cpu"]
    flags += ["-Rpass=pglc"] * program.counts_work
    with tempfile.TemporaryDirectory(prefix="pglc-generated-") as directory:
        try:
            pair = build_pair(Path(directory), program.text(), flags)
        except (CompileError, subprocess.TimeoutExpired) as error:
            return Outcome(f"does not compile: {str(error).strip().splitlines()[-1]}\n{error}")
        if run_program(pair.reference).status < 0:  # see pipeline/vectoriser_faults.py
            source = Path(directory, "program.c")
            pglc("-fno-pglc", source, *flags, "-fno-vectorize", "-lm", "-lpthread", "-o", pair.reference)
        expected, ran = pair.expected(), set()
        for settings in settings_for(program):
            shown = " ".join(f"PGLC_{name.upper()}={value}" for name, value in settings.items() if value)
            try:
                run = run_program(pair.transformed, timeout_seconds=_RUN_SECONDS, **settings)
            except subprocess.TimeoutExpired:
                return Outcome(f"hangs with {shown}")
            if program.may_reorder_sums and settings["threads"] == 1:
                expected = replace(run, status=0)  # it need only agree with itself at every thread count
            if found := differences(expected, run):
                suspects = frozenset(re.findall(r"got '(kernel\d+)", "".join(found))[:1])
                return Outcome(f"differs with {shown}: " + "\n".join(found), suspects=suspects)
            if program.counts_work and (
                found := excess_work(expected, run, _with_coarse_loops(program, pair))
            ):
                return Outcome(
                    "works too hard: " + "\n".join(found), suspects=frozenset(found[0].split()[:1])
                )
            ran |= run.functions_on("cpu")
        if on_gpu:
            on_gpu(pair)
        return Outcome(transformed=frozenset(ran & {kernel.name for kernel in program.kernels}))


def _with_coarse_loops(program, pair):
    lines = program.text().splitlines()
    found = re.findall(
        r":(\d+):\d+: remark: .*(?:all that it calls|inspection of its addresses)", pair.diagnostics
    )
    return {
        re.findall(r"void (kernel\d+)\(", "\n".join(["void kernel0(", *lines[: int(each)]]))[-1]
        for each in found
    }


def cut_down(program, outcome):
    """The smallest part of a failing program that still fails, and how it does."""
    suspected = [program.with_only(outcome.suspects)] if outcome.suspects and len(program.parts) > 1 else []
    for candidate in [*suspected, *program.smaller()]:
        if (result := check(candidate)).fault:
            return cut_down(candidate, result)
    return program, outcome
