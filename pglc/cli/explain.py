"""`pglc explain`."""

from pathlib import Path

import click

from pglc.driver.compile import deliver
from pglc.driver.explanation import explain
from pglc.driver.project import SUFFIXES, read_project
from pglc.ir.remarks import Remark
from pglc.ir.source import printable
from pglc.report import remarks as reporting
from pglc.report.stats import read_stats
from pglc.support.files import check_writable


class CompilerCommand(click.Command):
    """With no short options of its own, it hands every compiler flag on untouched, -pthread included."""

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, ["--database" if word == "-p" else word for word in args])


def _page_name(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    if name and name.endswith((*SUFFIXES, ".h", ".hpp", ".o", ".a", "compile_commands.json")):
        raise click.UsageError(f"--html takes the name of the page to write, and would overwrite {name}")
    if name and name != "-":
        check_writable(Path(name))
    return name


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
html_option = click.option(
    "--html",
    metavar="OUT",
    callback=_page_name,
    help="Write a page that shows the source with each loop marked.",
)
database_option = click.option(
    "--database",
    metavar="DIR",
    type=click.Path(exists=True, path_type=Path),
    help="Or -p DIR. Take the files and their flags from the compile_commands.json there.",
)


@click.command(cls=CompilerCommand, no_args_is_help=True)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="FILE... [cc flags]")
@database_option
@json_option
@html_option
@click.option(
    "--stats",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Add to the page the times in this file, which a run with PGLC_STATS wrote.",
)
def command(
    arguments: tuple[str, ...], database: Path | None, as_json: bool, html: str | None, stats: Path | None
) -> None:
    """Say what pglc does with each loop, or why it does nothing and what would unlock the loop."""
    if stats and not html:
        raise click.UsageError("--stats needs --html")
    measurements = read_stats(stats) if stats else []
    illustrations = None
    if database:
        from pglc.driver.check.builds import explained

        remarks = explained(read_project(arguments, database))
    elif html:
        from pglc.driver.illustrations import illustrated

        remarks, illustrations = illustrated(arguments)
    else:
        remarks = explain(flags=arguments)
    if html:
        from pglc.report.page import render

        deliver(render(remarks, measurements, illustrations).encode(errors="replace"), html)
    if as_json:
        click.echo(reporting.dump_remarks(remarks))
    elif not html:
        _print(remarks)


def _print(remarks: list[Remark]) -> None:
    for remark in remarks:
        function = f" in {remark.location.function}:" if remark.location.function else ""
        verdict = click.style(reporting.verdict(remark), fg="green" if remark.devices else "yellow")
        where = click.style(printable(reporting.place(remark.location)), bold=True)
        click.echo(f"{where}:{function} {verdict}")
        lines = [*reporting.clauses(remark), *(f"guard: {guard}" for guard in remark.guards)]
        lines += (line for note in remark.notes for line in reporting.note_lines(note))
        for line in lines + [f"hint: {remark.hint}"] * bool(remark.hint):
            click.echo(f"    {printable(line)}")
    loops = [remark for remark in remarks if remark.location.function]
    click.echo(f"{sum(bool(loop.devices) for loop in loops)} of {len(loops)} loops optimised")
