"""`pglc train block`."""

from pathlib import Path

import click

from pglc.cli.progress import report
from pglc.costmodels.block import cpus
from pglc.support.extras import check_extra
from pglc.support.files import check_writable


@click.command()
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Train on the BHive measurements in this directory.",
)
@click.option("--host", is_flag=True, help="Measure blocks on this machine and fine-tune on them.")
@click.option("--model", type=click.Choice(["bounds", "lstm"]), default="bounds", show_default=True)
@click.option(
    "-o",
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The model file. With --host, the default is where `--cpu native` looks.",
)
@click.option("--epochs", type=click.IntRange(min=1), help="Passes over the training blocks.")
@click.option(
    "--programs",
    type=click.Path(exists=True, path_type=Path),
    multiple=True,
    help="With --host: a compiled file or a directory of them, in place of the system's. Repeatable.",
)
@click.option(
    "--measurements",
    type=click.Path(dir_okay=False, path_type=Path),
    help="With --host: keep the measurements in this CSV file, or reuse them if it exists.",
)
def command(
    data: Path | None,
    host: bool,
    model: str,
    out: Path | None,
    epochs: int | None,
    programs: tuple[Path, ...],
    measurements: Path | None,
) -> None:
    """Train a basic-block throughput model, and print its scores on the test split."""
    if host == (data is not None):
        raise click.UsageError("give either --data DIR or --host")
    if host and model != "bounds":
        raise click.UsageError("--host fine-tunes the bounds model only")
    if not host and (programs or measurements):
        raise click.UsageError("--programs and --measurements go with --host")
    if not host and out is None:
        raise click.UsageError("give the file to write with --out")
    check_extra("train", "torch", "onnx", "scipy")
    out = out or cpus.profiled_model_path()
    for path in filter(None, (out, measurements)):
        check_writable(path)

    from pglc.costmodels.block.model import BlockModel
    from pglc.training.block import host as profiling
    from pglc.training.block import recipes, scoring
    from pglc.training.block.data import read_bhive

    if data is not None:
        dataset = read_bhive(data)
        recipes.train(model, dataset, out, epochs, report)
    else:
        dataset = profiling.host_dataset(programs, measurements, report)
        recipes.fine_tune(dataset, out, epochs, report)
    report(f"wrote {out}")
    for column, cpu in enumerate(dataset.cpus):
        click.echo(f"{cpu}: {scoring.score_model(BlockModel(cpu, out), dataset.test, column)}")
