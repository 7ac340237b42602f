"""What `pglc graph` and `pglc partition` share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pglc.driver.profiles import warn
from pglc.driver.profiling.graphs import FEWEST_NODES, MOST_NODES, NODES, graph_and_profile
from pglc.ir.graph import ExecutionGraph
from pglc.ir.profile import Profile

EPILOG = """\b
--profile[="ARGS"]        Run the program once, with these arguments, and trace that run.
--profile-limit=SECONDS   Stop it after this long.  [default: 30]
--profile-save=FILE       Also save the profile, for a build with --profile-use=FILE.

Without --profile nothing runs: the code is followed with its loops cut short."""


def _output(flag: str, suffixes: tuple[str, ...], help: str) -> Callable[[Any], Any]:
    def checked(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"{path} must end in {' or '.join(suffixes)}")
        if path and not path.parent.is_dir():
            raise click.BadParameter(f"there is no directory {path.parent}")
        return path

    return click.option(flag, type=Path, metavar="OUT", callback=checked, help=help)


def graph_command(function: Callable[..., None]) -> click.Command:
    """With no short options of its own, such a command hands every compiler flag on untouched."""
    nodes = click.IntRange(FEWEST_NODES, MOST_NODES)
    for decorator in (
        _output("--picture", (".png", ".svg", ".pdf"), "Draw the graph, as PNG, SVG or PDF."),
        _output("--graphml", (".graphml", ".xml"), "Write every node and edge as GraphML."),
        click.option("--json", "as_json", is_flag=True, help="Print JSON."),
        click.option(
            "--nodes", type=nodes, default=NODES, show_default=True, help="The most nodes to sample."
        ),
        click.option("--function", metavar="NAME", help="Start from this function or kernel, not from main."),
        click.argument(
            "arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="FILE... [cc flags]"
        ),
    ):
        function = decorator(function)
    return click.command(context_settings={"ignore_unknown_options": True}, epilog=EPILOG)(function)


def traced(
    arguments: tuple[str, ...], function: str | None, nodes: int
) -> tuple[ExecutionGraph, Profile | None]:
    graph, profile = graph_and_profile(arguments, function, nodes)
    for note in graph.notes:
        if profile:
            warn(f"the profile is partial: {note}")
        else:
            click.echo(f"pglc: note: {note}", err=True)
    return graph, profile
