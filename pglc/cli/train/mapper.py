"""`pglc train mapper`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pglc.cli.progress import report
from pglc.support.extras import needs_extra
from pglc.support.files import cache_directory, check_writable
from pglc.support.pool import cpu_count

if TYPE_CHECKING:
    from pglc.costmodels.mapper.model import Machine
    from pglc.training.mapper.labels import Labelled

KINDS = ("gcn", "gat", "ggnn")
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option("-o", "--out", type=_FILE, required=True, help="The mapper to write, for --mapper=FILE.")
@click.option("--csv", type=_FILE, help="Learn from these OpenCL kernels and their times, and generate none.")
@click.option(
    "--model", type=click.Choice(KINDS), help="Default: as shipped. With --csv, start from scratch."
)
@click.option("--compare", is_flag=True, help="Score all three networks.")
@click.option("--epochs", type=click.IntRange(min=1), help="Passes over the kernels.")
@click.option("--threads", type=click.IntRange(1, 1024), help="The CPU times' threads. Default: all CPUs.")
@click.option("--kernels", type=click.IntRange(1, 10**6), help="How many to generate.  [default: 2250]")
@click.option(
    "--gpu",
    type=click.Choice(["cuda", "opencl", "model"]),
    help="Where GPU times come from. Default: CUDA's first GPU, or else the model.",
)
@click.option(
    "--enough-ms",
    type=click.FloatRange(0, 10_000, min_open=True),
    help="A kernel's sizes rise until a call takes this long on the CPU.  [default: 8]",
)
@click.option(
    "--labels",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the labels in this folder, and reuse those in it. Default: one in pglc's cache.",
)
def command(
    out: Path,
    csv: Path | None,
    model: str | None,
    compare: bool,
    epochs: int | None,
    threads: int | None,
    kernels: int | None,
    gpu: str | None,
    enough_ms: float | None,
    labels: Path | None,
) -> None:
    """Train the mapper that picks CPU or GPU, and print its scores on held-out families of kernels."""
    if csv and (kernels or gpu or enough_ms or labels):
        raise click.UsageError("--kernels, --gpu, --enough-ms and --labels do not go with --csv")
    check_writable(out)
    threads = threads or cpu_count()
    if csv:
        from pglc.training.mapper.measurements import read_measurements

        machine, labelled = read_measurements(csv, threads, report)
    with needs_extra("train"):
        from pglc.training.mapper import recipes
    if not csv:
        machine, labelled = _generated(kernels or 2250, gpu, threads, (enough_ms or 8) / 1000, labels)
    source = "measured" if machine.is_gpu_measured else f"modelled ({machine.gpu})"
    report(f"training on {len(labelled)} kernels, whose GPU times are {source}")
    kind = model or (None if csv else recipes.SHIPPED_KIND)
    for line in recipes.train(labelled, machine, kind, ("sizes", *KINDS * compare), epochs, out):
        click.echo(line)
    report(f"wrote {out}: build with --mapper={out}")


def _generated(
    count: int, gpu: str | None, threads: int, enough_seconds: float, folder: Path | None
) -> "tuple[Machine, list[Labelled]]":
    from pglc.training.mapper.building import batches
    from pglc.training.mapper.labelling import labelled, this_machine

    machine = this_machine(gpu, threads)
    name = f"{machine.cpu}-{threads}-{machine.gpu}-{enough_seconds * 1000:g}ms"
    folder = folder or cache_directory() / "mapper-labels" / name
    check_writable(folder / "labels")
    report(f"the labels are kept in {folder}; after a stop, the same command resumes")
    return machine, labelled(list(batches(count)), folder, machine, enough_seconds, report)
