"""`pglc train gpu`."""

from pathlib import Path

import click

from pglc.costmodels.gpu.constants import shipped_constants, write_constants
from pglc.costmodels.gpu.devices import PRESETS, read_devices
from pglc.support.extras import needs_extra


@click.command()
@click.option("--data", type=Path, required=True, metavar="DIR", help="A folder of operators*.csv.")
@click.option("--devices", type=Path, metavar="FILE.csv", help="The specifications of other GPUs.")
@click.option(
    "-o", "--output", type=Path, required=True, metavar="FILE", help="Where to write the constants."
)
@click.option(
    "--from-scratch", is_flag=True, help="Start from first guesses, not from the shipped constants."
)
def command(data: Path, devices: Path | None, output: Path, from_scratch: bool) -> None:
    """Fit the GPU operator model to measured times, and print its error on them."""
    with needs_extra("train"):
        from pglc.training.gpu import fit_constants, mean_error, read_measurements, roofline_error

    measurements = read_measurements(data, read_devices(devices) if devices else PRESETS)
    constants = fit_constants(measurements, None if from_scratch else shipped_constants())
    write_constants(constants, output)
    for name in sorted({each.operator.gpu.name for each in measurements}):
        rows = [each for each in measurements if each.operator.gpu.name == name]
        click.echo(
            f"{name}: {len(rows)} rows, mean error {mean_error(rows, constants):.1%} in the fit, "
            f"roofline {roofline_error(rows):.1%}"
        )
