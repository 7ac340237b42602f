"""The block models on the inner loops of pglc's own regions, as measured on this machine.

python -m benchmarks.block_regions FILE.csv [OBJECT...]
python benchmarks/block_accuracy.py --measurements FILE.csv

The first command writes them all to the test split. By default, the objects are those of the examples.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.command import main
from benchmarks.programs import examples
from pglc.costmodels.block.cpus import host_cpu
from pglc.costmodels.block.decoding import MAX_INSTRUCTIONS
from pglc.costmodels.block.objects import read_object
from pglc.costmodels.block.splitting import split_blocks
from pglc.training.block.host import measured, write_measurements
from pglc.training.block.screening import objection


def region_loops(path: Path) -> list[bytes]:
    code = read_object(path.name, path.read_bytes())
    own = (each for each in code.functions() if each.name.startswith("__pglc."))
    spans = (span for each in own for span in split_blocks(code.code_of(each)))
    loops = (each.code for each in spans if each.loops and len(each.instructions) <= MAX_INSTRUCTIONS)
    return [each for each in loops if objection(each) is None]


def _compiled(source: str, folder: str) -> Path:
    path = Path(folder, Path(source).stem + ".o")
    flags = ["-O3", "-march=native", "--target=cpu", "-c"]
    subprocess.run([sys.executable, "-m", "pglc", *flags, source, "-o", path], check=True)
    return path


@click.command(help=__doc__)
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("objects", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(out: Path, objects: tuple[Path, ...]) -> None:
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        paths = objects or (_compiled(each.sources[0], scratch) for each in examples())
        sources = {code: (path.stem, "test") for path in paths for code in region_loops(path)}
    write_measurements(out, host_cpu(), measured(sources, click.echo))


if __name__ == "__main__":
    main(command)
