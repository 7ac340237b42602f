"""`pglc check`."""

import signal
import sys
from pathlib import Path

import click

from pglc.cli.explain import CompilerCommand, database_option, html_option, json_option
from pglc.cli.progress import report
from pglc.driver.check.check import Conditions, check
from pglc.driver.compile import deliver
from pglc.report.findings import dump_findings
from pglc.report.summary import summary


class _Command(CompilerCommand):
    """Click would drop the `--` that the program's arguments follow."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["program_arguments"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


@click.command(cls=_Command, no_args_is_help=True)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="FILE... [cc flags] [-- ARGS]")
@database_option
@json_option
@html_option
@click.option(
    "--compare",
    multiple=True,
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Also compare this file, which the program writes. May be repeated.",
)
@click.option(
    "--runs", type=click.IntRange(1, 1000), help="Time each build this often. The default is 3 to 15."
)
@click.option("--no-advice", is_flag=True, help="Do not try changes on copies of the source.")
@click.pass_context
def command(
    context: click.Context,
    arguments: tuple[str, ...],
    database: Path | None,
    as_json: bool,
    html: str | None,
    compare: tuple[Path, ...],
    runs: int | None,
    no_advice: bool,
) -> None:
    """Build a program plainly and with pglc, and run both several times with ARGS.

    Says whether the outputs agree, how much faster it is, which loops take the time, and what would unlock
    those that pglc left. No source file is changed. The exit status is 1 if the outputs differ.
    """
    # Unwinding stops the program and puts its output files back.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    stdin = None if not sys.stdin or sys.stdin.isatty() else sys.stdin.fileno()
    conditions = Conditions(context.meta["program_arguments"], stdin, compare, runs, not no_advice)
    findings = check(arguments, conditions, database, report)
    click.echo(dump_findings(findings) if as_json else summary(findings))
    if html:
        from pglc.report.page import render_findings

        deliver(render_findings(findings).encode(errors="replace"), html)
    context.exit(0 if findings.identical else 1)
