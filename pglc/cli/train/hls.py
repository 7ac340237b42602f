"""`pglc train hls`."""

from pathlib import Path

import click

from pglc.cli.progress import progress_bar, report
from pglc.support.extras import check_extra
from pglc.support.files import check_writable

_INPUT = click.Path(exists=True, path_type=Path)


@click.command()
@click.option("--hlsyn", type=_INPUT, help="HLSyn_data.tar.gz, or the folder that it unpacks to.")
@click.option("--forgehls", type=_INPUT, help="ForgeHLS-benchmark's data_of_designs_kernels.json.")
@click.option("-o", "--out", type=click.Path(dir_okay=False, path_type=Path), required=True)
@click.option("--steps", type=click.IntRange(1, 100_000), default=400, show_default=True)
def command(hlsyn: Path | None, forgehls: Path | None, out: Path, steps: int) -> None:
    """Train the HLS model on published reports, and print its scores on kernels that are left out in turn."""
    if not (inputs := [each.resolve() for each in (hlsyn, forgehls) if each]):
        raise click.UsageError("give --hlsyn, --forgehls or both")
    if out.resolve() in inputs:
        raise click.UsageError(f"{out} holds the reports, and would be overwritten")
    check_extra("train", "torch", "onnx", "scipy")
    check_writable(out)

    from pglc.training.hls.recipes import train
    from pglc.training.hls.reports import read_forgehls, read_hlsyn

    with progress_bar("Reading kernels") as progress:
        reports = read_hlsyn(hlsyn, progress) if hlsyn else []
        reports += read_forgehls(forgehls, progress) if forgehls else []
    scores = train(reports, out, steps)
    report(f"wrote {out}")
    click.echo("\n".join(scores))
