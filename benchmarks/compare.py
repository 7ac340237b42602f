"""Shows whether two commits emit the same code: `python -m benchmarks.compare BASE [OTHER] [FILE...]`."""

import difflib
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import click

from benchmarks.command import main
from benchmarks.emitted import without_names
from pglc.errors import PglcError
from pglc.toolchain.cache import digest, file_parts

ROOT = Path(__file__).parents[1]
_SOURCES = """examples/*/*.c examples/*/*.cl tests/transforms/*.c tests/traps/*.c tests/graph/*.c
    tests/gpu/kernels.c tests/gpu/faults.c tests/gpu/*.cl tests/mapper/kernels.*
    tests/cgra/kernels.* tests/coarse/*.c""".split()
_NEEDS_HEADER = ROOT / "examples/opencl/main.c"  # which compiling its kernel writes


@dataclass(frozen=True)
class Case:
    name: str
    arguments: tuple[str, ...]
    key: str


def case_of(source: Path, flags: Sequence[str]) -> Case:
    name = os.path.relpath(source, ROOT)
    stated = re.search(r"^// flags:(.*)$", source.read_text(errors="replace"), re.MULTILINE)
    arguments = (
        *(["-S", "-emit-llvm"] if source.suffix == ".cl" else ["--emit=llvm"]),
        *(["--target=cgra"] if source.parent.name == "cgra" else []),
        *(stated[1].split() if stated else []),
        *(*flags, "-w", "-Rpass=pglc", "-Rpass-missed=pglc", name),
    )
    return Case(name, arguments, digest([*arguments, *file_parts([source, *source.parent.glob("*.h")])]))


def _git(*arguments: str, **variables: str) -> str:
    done = subprocess.run(
        ["git", *arguments], cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        raise PglcError(f"git {' '.join(arguments)}: {done.stderr.strip()}")
    return done.stdout.strip()


def snapshot(commit: str | None, store: Path) -> Path:
    """A directory with the commit's `pglc/`, or the working tree's. It is named for what that holds."""
    store.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store) as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        if commit:
            _git("read-tree", "--prefix=pglc/", f"{commit}:pglc", **index)
        else:
            _git("add", "pglc", **index)
        directory = store / _git("write-tree", **index)
        if not directory.exists():
            _git("checkout-index", "--all", f"--prefix={scratch}/copy/", **index)
            Path(scratch, "copy").rename(directory)
    return directory


def compile_missing(directory: Path, cases: Sequence[Case], jobs: int) -> None:
    """Leaves KEY.remarks for each case, and KEY.ll unless its compile failed."""
    missing = [case for case in cases if not (directory / f"{case.key}.ll").exists()]

    def work(share: Sequence[Case]) -> None:
        subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("compare_worker.py")],
            input=json.dumps({str(directory / case.key): case.arguments for case in share}).encode(),
            env=os.environ | {"PYTHONPATH": str(directory), "PGLC_STRICT": "1"},
            cwd=ROOT,
            check=True,
        )

    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(work, filter(None, (missing[first::jobs] for first in range(jobs)))))


def _diff(name: str, texts: Sequence[str], context: int) -> str:
    before, after = (text.splitlines(keepends=True) for text in texts)
    return "".join(difflib.unified_diff(before, after, name, name, n=context))


@click.command(help=__doc__)
@click.argument("base")
@click.argument("others", nargs=-1, metavar="[OTHER] [FILE...]")
@click.option("--diff", is_flag=True, help="Print how the code differs.")
@click.option("--sample", type=click.IntRange(1), help="Compare only this many of the files.")
@click.option("--seed", default=0, help="Chooses the sample.")
@click.option("--flags", default="", help="More flags for every compile, such as --flags=--target=cpu.")
@click.option("--jobs", type=click.IntRange(1), default=1, help="Compiles to run at once.")
@click.option("--store", type=Path, default=ROOT / "build" / "compare", help="Keeps each commit's outputs.")
def command(
    base: str,
    others: tuple[str, ...],
    diff: bool,
    sample: int | None,
    seed: int,
    flags: str,
    jobs: int,
    store: Path,
) -> None:
    other, *files = others if others and not Path(others[0]).is_file() else ("", *others)
    sources = [Path(file).absolute() for file in files]
    sources = sources or sorted(
        {path for pattern in _SOURCES for path in ROOT.glob(pattern)} - {_NEEDS_HEADER}
    )
    if sample:
        sources = sorted(random.Random(seed).sample(sources, min(sample, len(sources))))
    cases = [case_of(source, flags.split()) for source in sources]
    sides = [snapshot(commit, store.absolute()) for commit in (base, other)]
    for side in sides:
        compile_missing(side, cases, jobs)

    same, reworded = 0, ""
    for case in cases:
        outputs = [side / f"{case.key}.ll" for side in sides]
        remarks = [output.with_suffix(".remarks").read_text(errors="replace") for output in outputs]
        if failures := [said for output, said in zip(outputs, remarks, strict=True) if not output.exists()]:
            print(f"FAILED    {case.name}\n{failures[-1][-2000:]}")
            continue
        before, after = (without_names(output.read_text(errors="replace")) for output in outputs)
        same += before == after
        print(f"{'same' if before == after else 'DIFFERENT':9} {case.name}")
        print(_diff(case.name, (before, after), 3) if diff else "", end="")
        reworded += _diff(case.name, remarks, 0)
    print(f"\nRemarks that changed:\n{reworded}" if reworded else "\nNo remark changed.")
    print(f"The code is the same for {same} of {len(cases)} files.")
    sys.exit(int(same != len(cases)))


if __name__ == "__main__":
    main(command)
