"""`pglc cost gpu-op`."""

import json
from pathlib import Path

import click

from pglc.costmodels.gpu.constants import read_constants
from pglc.costmodels.gpu.devices import PRESET_LIST, PRESETS, read_devices
from pglc.costmodels.gpu.operators import estimate_operators, read_operators


@click.command(epilog=f"The presets are {PRESET_LIST}.")
@click.argument("file", type=Path)
@click.option("--devices", type=Path, metavar="FILE.csv", help="The specifications of other GPUs.")
@click.option("--constants", type=Path, metavar="FILE", help="Constants from `pglc train gpu`.")
@click.option(
    "--json", "as_json", is_flag=True, help="Print an object for each row, with the time by resource."
)
def command(file: Path, devices: Path | None, constants: Path | None, as_json: bool) -> None:
    """Predict the seconds of each GPU operator in FILE.

    FILE is CSV with the columns gpu, op, dtype, batch, m, n and k.
    """
    operators = read_operators(file, read_devices(devices) if devices else PRESETS)
    estimates = estimate_operators(operators, read_constants(constants) if constants else None)
    for number, estimate in enumerate(estimates, start=1):
        for note in estimate.notes:
            click.echo(f"pglc: warning: row {number}: {note}", err=True)
        if as_json:
            click.echo(json.dumps({"seconds": estimate.value, "breakdown": estimate.breakdown}))
        else:
            click.echo(f"{estimate.value:.6g}")
