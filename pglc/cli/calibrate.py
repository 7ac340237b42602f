"""`pglc calibrate`."""

import click

from pglc.driver.calibration import calibration_path, measure
from pglc.errors import PglcError
from pglc.support.files import replacing


@click.command()
@click.option(
    "--device",
    type=click.Choice(["cuda", "opencl"]),
    help="Measure this device, or fail. The default is CUDA's first GPU, if there is one.",
)
def command(device: str | None) -> None:
    """Measure this machine, so that compiled programs choose well between its CPU and its GPU."""
    calibration = measure([device or "cuda"])
    if device and not calibration.device:
        raise PglcError(f"cannot measure {calibration.absences[0]}")
    for absence in calibration.absences:
        click.echo(f"not measured: {absence}", err=True)
    path = calibration_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_text(calibration.text)
    click.echo(calibration.text, nl=False)
    click.echo(f"written to {path}", err=True)
