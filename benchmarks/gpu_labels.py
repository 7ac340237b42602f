"""Measured labels for the mapper, a few batches at a time, so that a stopped run keeps most of them."""

from pathlib import Path

import click

from benchmarks.command import main
from pglc.support.pool import cpu_count
from pglc.training.mapper.building import batches
from pglc.training.mapper.labelling import labelled, this_machine

_ENOUGH_SECONDS = 0.008  # as in `pglc train mapper`


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("gpu", type=click.Choice(["cuda", "opencl"]))
@click.argument("kernels", type=click.IntRange(1))
def command(folder: Path, gpu: str, kernels: int) -> None:
    folder.mkdir(exist_ok=True)
    machine, pending = this_machine(gpu, cpu_count()), list(batches(kernels))
    for start in range(0, len(pending), cpu_count()):
        labelled(pending[start : start + cpu_count()], folder, machine, _ENOUGH_SECONDS, click.echo)


if __name__ == "__main__":
    main(command)
