"""`pglc cost gpu-inference`."""

import json
from pathlib import Path

import click

from pglc.cli.workload_options import workload_options
from pglc.costmodels.gpu.constants import read_constants
from pglc.costmodels.gpu.devices import PRESET_LIST, PRESETS, find_device, read_devices
from pglc.costmodels.gpu.inference import estimate_inference
from pglc.costmodels.gpu.workload import Workload


@click.command(epilog=f"The presets are {PRESET_LIST}.")
@click.option("--gpu", default="a100", show_default=True, help="A preset, or a GPU from --devices.")
@click.option("--devices", type=Path, metavar="FILE.csv", help="The specifications of other GPUs.")
@click.option("--constants", type=Path, metavar="FILE", help="Constants from `pglc train gpu`.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@workload_options
def command(
    gpu: str, devices: Path | None, constants: Path | None, as_json: bool, workload: Workload
) -> None:
    """Predict a transformer's time to first token and time per output token, by resource."""
    device = find_device(gpu, read_devices(devices) if devices else PRESETS)
    inference = estimate_inference(device, workload, read_constants(constants) if constants else None)
    estimates = {"ttft": inference.ttft, "tpot": inference.tpot}
    if as_json:
        parts = {name: estimate.breakdown for name, estimate in estimates.items()}
        click.echo(json.dumps({name: each.value for name, each in estimates.items()} | {"breakdown": parts}))
        return
    for name, estimate in estimates.items():
        shares = ", ".join(
            f"{resource} {part / estimate.value:.0%}" for resource, part in estimate.breakdown.items()
        )
        click.echo(f"{name} {estimate.value:.4g} s: {shares}")
