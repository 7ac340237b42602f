"""`pglc cost hls`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pglc.cli.cost.kernel import whole_values
from pglc.costmodels.hls.directives import TOOLS, placeholders
from pglc.errors import PglcError
from pglc.support.tables import read_rows

if TYPE_CHECKING:
    from pglc.costmodels.estimate import Estimate
    from pglc.costmodels.hls.model import HlsModel

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("file", type=_FILE)
@click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[cc flags]")
@click.option("--function", required=True, help="The top function.")
@click.option(
    "--tool", type=click.Choice(list(TOOLS)), help="[default: vitis, or merlin-vitis for ACCEL pragmas]"
)
@click.option("--set", "values", multiple=True, metavar="NAME=NUMBER", help="An integer argument's value.")
@click.option("--pragma", "pragmas", multiple=True, metavar="NAME=VALUE", help="The value of auto{NAME}.")
@click.option("--reports", type=_FILE, help="A CSV file of this function's designs, with their cycles.")
@click.option("--weights", type=_FILE, help="A model from `pglc train hls`.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    file: Path,
    flags: tuple[str, ...],
    function: str,
    tool: str | None,
    values: tuple[str, ...],
    pragmas: tuple[str, ...],
    reports: Path | None,
    weights: Path | None,
    as_json: bool,
) -> None:
    """Predict the cycles and FPGA resources that high-level synthesis would report of a function in FILE."""
    from pglc.costmodels.hls.model import HlsModel
    from pglc.frontend.hls.tree import read_loop_tree

    if wrong := [each for each in pragmas if "=" not in each]:
        raise click.UsageError(f"--pragma takes NAME=VALUE, not '{wrong[0]}'")
    model = HlsModel(read_loop_tree(file, function, whole_values(values), flags), tool, weights)
    if reports:
        _observe(model, reports)
    costs = model.predict({name.strip(): value for name, _, value in (it.partition("=") for it in pragmas)})
    if as_json:
        own = {
            name: {"value": e.value, "interval": e.interval, "breakdown": e.breakdown}
            for name, e in costs.items()
        }
        click.echo(json.dumps({"tool": model.tool, **own, "notes": costs["cycles"].notes}))
    else:
        click.echo("\n".join([*costs["cycles"].notes, *map(_line, costs.values())]))


def _observe(model: "HlsModel", path: Path) -> None:
    columns = {name.lower(): name for name in placeholders(model.body)}
    if not (rows := list(read_rows(path, ["cycles", *sorted(columns)]))):
        raise PglcError(f"{path} holds no reports")
    for row in rows:
        cycles = row.count("cycles")
        try:
            model.observe({name: row.cells[column] for column, name in columns.items()}, cycles)
        except PglcError as error:
            raise PglcError(f"{row.place}: {error}") from None


def _line(cost: "Estimate") -> str:
    ends = "   90% interval {:,.0f} to {:,.0f}".format(*cost.interval) if cost.interval else ""
    return f"{cost.unit:<10} {cost.value:>15,.0f}{ends}"
