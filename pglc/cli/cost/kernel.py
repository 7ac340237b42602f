"""`pglc cost kernel`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pglc.errors import PglcError
from pglc.support.extras import check_extra

if TYPE_CHECKING:
    from pglc.costmodels.estimate import KernelCost
    from pglc.driver.token_cost import TokenModel


def _numbers(settings: tuple[str, ...], option: str = "--set") -> dict[str, float]:
    numbers = {}
    for setting in (part for each in settings for part in each.split(",")):
        name, _, text = setting.partition("=")
        try:
            numbers[name.strip()] = float(text)
        except ValueError:
            raise click.UsageError(f"{option} takes NAME=NUMBER, not '{setting}'") from None
    return numbers


def whole_values(settings: tuple[str, ...]) -> dict[str, int]:
    """Any other number is a floating-point argument, which only the token model reads."""
    return {name: int(number) for name, number in _numbers(settings).items() if number.is_integer()}


def _files(inputs: tuple[str, ...]) -> dict[str, Path]:
    if wrong := [each for each in inputs if not each.partition("=")[2]]:
        raise click.UsageError(f"--input takes NAME=FILE, not '{wrong[0]}'")
    return {name.strip(): Path(file) for name, _, file in (each.partition("=") for each in inputs)}


def _token_model(weights: Path | None) -> "TokenModel":
    if weights and weights.suffix == ".safetensors":
        check_extra("train", "torch", "onnx", "transformers", "peft")
        from pglc.training.token.calibration import TorchTokenModel

        return TorchTokenModel(weights)
    from pglc.driver.token_cost import TokenModel

    return TokenModel(weights)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[cc flags]")
@click.option("--function", required=True, help="The function whose loops are costed.")
@click.option(
    "--device",
    type=click.Choice(["cpu", "gpu", "cgra"]),
    help="[default: cpu, or cgra for --model token and rtl]",
)
@click.option(
    "--model",
    type=click.Choice(["analytic", "token", "simulate", "rtl"]),
    default="analytic",
    show_default=True,
)
@click.option(
    "--set", "settings", multiple=True, metavar="NAME=NUMBER", help="An argument's or a global's value."
)
@click.option(
    "--input", "inputs", multiple=True, metavar="NAME=FILE", help="Run the call with this in an array."
)
@click.option("--profile-use", type=Path, metavar="FILE", help="Take counts that are data from a profile.")
@click.option("--library", type=Path, metavar="FILE", help="With --model rtl: run it in these Liberty cells.")
@click.option(
    "--cgra", metavar="FILE", help="An architecture file, or scalar, vector (the default), large or wide."
)
@click.option("--cgra-exact", is_flag=True, help="Try CP-SAT where the II is above its bounds.")
@click.option(
    "--picture", type=Path, metavar="OUT", help="Draw the hottest CGRA loop, as .png, .svg or .pdf."
)
@click.option("--unroll", type=int, metavar="N", help="Jam N iterations of each CGRA nest's outer loop.")
@click.option("--lane-loop", type=int, metavar="N", help="The loop across the lanes: 1 is outermost, 0 none.")
@click.option("--tile-kib", type=int, metavar="N", help="The part of the scratchpad that tiles may fill.")
@click.option("--weights", type=Path, metavar="FILE", help="A trained or calibrated token model.")
@click.option(
    "--hardware", multiple=True, metavar="NAME=NUMBER", help="A parameter of what --weights was trained for."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    file: Path,
    flags: tuple[str, ...],
    function: str,
    device: str | None,
    model: str,
    settings: tuple[str, ...],
    inputs: tuple[str, ...],
    profile_use: Path | None,
    library: Path | None,
    cgra: str | None,
    cgra_exact: bool,
    picture: Path | None,
    weights: Path | None,
    hardware: tuple[str, ...],
    as_json: bool,
    **choices: int | None,
) -> None:
    """Predict the time of one call of a C function in FILE."""
    from pglc.backends.cgra.planning.choices import MappingChoice
    from pglc.driver.kernel_cost import estimate_kernel, on_array

    device, mapping = device or ("cgra" if model in ("token", "rtl") else "cpu"), MappingChoice(**choices)
    if device != "cgra" and mapping != MappingChoice():
        raise click.UsageError("--unroll, --lane-loop and --tile-kib need --device cgra")
    if (weights or hardware) and (model, device) != ("token", "cgra"):
        raise click.UsageError("--weights and --hardware need --model token")
    if hardware and (cgra or not weights):
        raise click.UsageError("--hardware needs --weights, and takes the place of --cgra")
    if device != "cgra" and (cgra or cgra_exact or picture):
        raise click.UsageError("--cgra, --cgra-exact and --picture need --device cgra")
    if picture and picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise PglcError(f"{picture}: a picture's name must end in .png, .svg or .pdf")
    if (model, device) == ("token", "cgra") and not (
        cgra_exact or picture or inputs or profile_use or library
    ):
        from pglc.driver.token_cost import Query

        own = _numbers(hardware, "--hardware") or None
        query = Query(
            file,
            function,
            _numbers(settings),
            cgra=cgra or "vector",
            hardware=own,
            mapping=mapping,
            flags=flags,
        )
        cost = on_array(_token_model(weights).predict(query))
    else:
        cost = estimate_kernel(
            file,
            function,
            _numbers(settings),
            device=device,
            model=model,
            cgra=cgra or "vector",
            exact=cgra_exact,
            flags=flags,
            picture=picture,
            mapping=mapping,
            inputs=_files(inputs),
            profile=profile_use,
            library=library,
        )
    click.echo(json.dumps(_record(cost)) if as_json else _report(cost))


def _record(cost: "KernelCost") -> dict[str, object]:
    seconds = None if math.isnan(cost.seconds) else cost.seconds
    record: dict[str, object] = {"seconds": seconds, "cycles": round(cost.cycles.value)}
    if cost.ii is not None:
        record |= {"ii": cost.ii, "min_ii": cost.min_ii}
    estimates = {"energy_joules": cost.energy, "area_mm2": cost.area}
    record |= {name: each.value for name, each in estimates.items() if each}
    if cost.confidence is not None:
        record |= {"interval": cost.cycles.interval, "confidence": cost.confidence}
    return record | {"breakdown": cost.cycles.breakdown, "notes": cost.cycles.notes}


def _report(cost: "KernelCost") -> str:
    seconds = "" if math.isnan(cost.seconds) else f", {cost.seconds:.4g} s"
    lines = [*cost.cycles.notes, f"{cost.cycles.value:,.0f} cycles{seconds}"]
    if cost.cycles.interval and cost.confidence is not None:
        low, high = cost.cycles.interval
        lines.append(f"90% interval {low:,.0f} to {high:,.0f}; {cost.confidence:.0%} sure to be within 10%")
    lines += [f"  {name:<10} {cycles:>15,.0f}" for name, cycles in cost.cycles.breakdown.items()]
    for estimate, unit in ((cost.energy, "J"), (cost.area, "mm2")):
        if estimate and estimate.value:
            parts = ", ".join(f"{name} {value:.3g}" for name, value in estimate.breakdown.items())
            lines.append(f"{estimate.value:.3g} {unit}" + f" ({parts})" * bool(parts))
    return "\n".join(lines)
