"""`python -m benchmarks.gpu_check FOLDER` builds a GPU check that runs on a machine without pglc."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.programs import at_test_size, examples, load

_HERE = Path(__file__).parent


def _compile(source: Path | str, output: Path, *flags: str) -> None:
    command = [sys.executable, "-m", "pglc", str(source), *flags, "-s", "-lm", "-o", str(output)]
    if subprocess.run(command).returncode:
        raise click.ClickException(f"{source} did not compile")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("sources", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--march", default="native", show_default=True, help="The CPU of the machine with the GPU.")
def command(folder: Path, sources: tuple[Path, ...], march: str) -> None:
    """Build every example, or else SOURCES, into the new FOLDER. Run FOLDER/run.py where there is a GPU."""
    if folder.exists():
        raise click.ClickException(f"{folder} exists already")
    programs = [program for source in sources for program in load(source)] or examples()
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".pglc-") as scratch:
        draft = Path(scratch) / "check"
        draft.mkdir()
        for program in programs:
            click.echo(f"building {program.name}", err=True)
            _compile(program.sources[0], draft / program.name, f"-march={march}", "--target=gpu")
            _compile(program.sources[0], draft / f"{program.name}.reference", f"-march={march}", "-fno-pglc")
        _compile(_HERE / "gpu_check_sgemm.c", draft / "sgemm", f"-march={march}")
        (draft / "programs.json").write_text(json.dumps({e.name: at_test_size(e).args for e in programs}))
        shutil.copy(_HERE / "gpu_check_run.py", draft / "run.py")
        (draft / "run.py").chmod(0o755)
        draft.rename(folder)
    click.echo(folder / "run.py")


if __name__ == "__main__":
    command()
