"""`pglc explain`."""

from pathlib import Path

import click

from pglc.driver.compile import deliver
from pglc.driver.explanation import explain
from pglc.ir.remarks import Remark
from pglc.report import remarks as reporting
from pglc.report.stats import read_stats


# With no short options of its own, the command hands every compiler flag on untouched.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="FILE... [cc flags]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "--html", metavar="OUT", help="Write a page that shows the source with each loop marked, and its graph."
)
@click.option(
    "--stats",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Add to the page the times in this file, which a run with PGLC_STATS wrote.",
)
def command(arguments: tuple[str, ...], as_json: bool, html: str | None, stats: Path | None) -> None:
    """Say what pglc does with each loop, or why it does nothing and what would unlock the loop."""
    if stats and not html:
        raise click.UsageError("--stats needs --html")
    if html and html.endswith((".c", ".h", ".ll")):
        raise click.UsageError(f"--html takes the name of the page to write, and would overwrite {html}")
    measurements = read_stats(stats) if stats else []
    if html:
        from pglc.driver.illustrations import illustrated
        from pglc.report.page import render

        remarks, illustrations = illustrated(arguments)
        deliver(render(remarks, measurements, illustrations).encode(errors="replace"), html)
    else:
        remarks = explain(flags=arguments)
    if as_json:
        click.echo(reporting.dump_remarks(remarks))
    elif not html:
        _print(remarks)


def _print(remarks: list[Remark]) -> None:
    for remark in remarks:
        function = f" in {remark.location.function}:" if remark.location.function else ""
        verdict = click.style(reporting.verdict(remark), fg="green" if remark.devices else "yellow")
        click.echo(f"{click.style(reporting.place(remark.location), bold=True)}:{function} {verdict}")
        click.echo(f"    {remark.reason}")
        for guard in remark.guards:
            click.echo(f"    guard: {guard}")
        if remark.hint:
            click.echo(f"    hint: {remark.hint}")
    loops = [remark for remark in remarks if remark.location.function]
    click.echo(f"{sum(bool(loop.devices) for loop in loops)} of {len(loops)} loops optimised")
