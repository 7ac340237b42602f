"""`python -m benchmarks.gpu_check FOLDER` builds a GPU check that runs on a machine without pglc.

With `--run`, it also runs the check here, and labels kernels for the mapper, all within a time limit.
"""

import json
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from benchmarks.command import main
from benchmarks.processes import execute, usable_cpus
from benchmarks.programs import Program, at_test_size, examples, load
from pglc.errors import PglcError

_HERE = Path(__file__).parent
# The shares of the time limit at which each step ends.
_BUILT, _CHECKED, _LABELLED = 0.25, 0.7, 0.98


def _compile(source: Path | str, output: Path, *flags: str) -> None:
    command = [sys.executable, "-m", "pglc", str(source), *flags, "-s", "-lm", "-o", str(output)]
    if subprocess.run(command).returncode:
        raise click.ClickException(f"{source} did not compile")


def _build(folder: Path, programs: Sequence[Program], march: str, deadline: float) -> None:
    """A program is left out if its turn comes after the deadline."""

    def is_built(program: Program) -> bool:
        if time.monotonic() > deadline:
            click.echo(f"no time to build {program.name}", err=True)
            return False
        click.echo(f"building {program.name}", err=True)
        _compile(program.sources[0], draft / program.name, f"-march={march}", "--target=gpu")
        _compile(program.sources[0], draft / f"{program.name}.reference", f"-march={march}", "-fno-pglc")
        return True

    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".pglc-") as scratch:
        draft = Path(scratch) / "check"
        draft.mkdir()
        _compile(_HERE / "gpu_check_sgemm.c", draft / "sgemm", f"-march={march}")
        with ThreadPoolExecutor(usable_cpus()) as pool:
            built = [each for each, done in zip(programs, pool.map(is_built, programs), strict=True) if done]
        (draft / "programs.json").write_text(json.dumps({e.name: at_test_size(e).args for e in built}))
        shutil.copy(_HERE / "gpu_check_run.py", draft / "run.py")
        (draft / "run.py").chmod(0o755)
        draft.rename(folder)


def _label(folder: Path, gpu: str, kernels: int, deadline: float) -> None:
    from pglc.training.mapper.labels import read_labels

    command = [sys.executable, "-m", "benchmarks.gpu_labels", folder, gpu, str(kernels)]
    try:
        execute(command, timeout_seconds=max(deadline - time.monotonic(), 0.1), threads=usable_cpus())
    except PglcError:
        if time.monotonic() < deadline:
            raise
    count = sum(not each.jobs for path in folder.glob("*.json") for each in read_labels(path)[1])
    click.echo(f"{count} kernels have measured labels. This finishes them, and trains a mapper:")
    click.echo(f"pglc train mapper --gpu {gpu} --kernels {kernels} --labels {folder} -o mapper.onnx")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("sources", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--march", default="native", show_default=True, help="The CPU of the machine with the GPU.")
@click.option("--run", is_flag=True, help="Run the check here, and then label kernels for the mapper.")
@click.option("--minutes", type=click.FloatRange(0.1, 1440), default=10, show_default=True, help="For --run.")
@click.option("--kernels", type=click.IntRange(1), default=450, show_default=True, help="The most to label.")
@click.option("--quick", is_flag=True, help="With --run: only small sizes, which check the outputs.")
@click.option("--device", type=click.Choice(["cuda", "opencl"]), help="With --run. Default: all that work.")
def command(
    folder: Path,
    sources: tuple[Path, ...],
    march: str,
    run: bool,
    minutes: float,
    kernels: int,
    quick: bool,
    device: str | None,
) -> None:
    """Build every example, or else SOURCES, into the new FOLDER. Run FOLDER/run.py where there is a GPU."""
    if folder.exists():
        raise click.ClickException(f"{folder} exists already")
    built, checked, labelled = (time.monotonic() + 60 * minutes * e for e in (_BUILT, _CHECKED, _LABELLED))
    programs = [program for source in sources for program in load(source)] or examples()
    _build(folder, programs, march, built if run else math.inf)
    if not run:
        click.echo(folder / "run.py")
        return
    options = [f"--seconds={checked - time.monotonic()}", *["--quick"] * quick]
    check = subprocess.run(
        [sys.executable, folder / "run.py", *options, *[f"--device={device}"] * bool(device)]
    )
    if check.returncode:
        raise click.ClickException(f"the check failed, so no labels were recorded: see {folder}/results.json")
    gpus = json.loads((folder / "results.json").read_text())["summary"]["offloaded"]
    _label(folder / "labels", next(iter(gpus)), kernels, labelled)


if __name__ == "__main__":
    main(command)
