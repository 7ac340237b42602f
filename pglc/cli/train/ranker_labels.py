"""`pglc train ranker-labels`."""

from pathlib import Path

import click

from pglc.cli.progress import report
from pglc.support.extras import check_extra
from pglc.support.files import check_writable


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.option("--generated", type=click.IntRange(0, 10**5), default=0, help="Also time so many new kernels.")
@click.option("--program", metavar="NAME", help="The files are one program. Default: each is its own.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="For kernels and sizes.")
def command(out: Path, arguments: tuple[str, ...], generated: int, program: str | None, seed: int) -> None:
    """Time the schedules of the C files and flags in ARGUMENTS on this idle machine, and add them to OUT."""
    check_extra("graph", "scipy")
    check_extra("block", "iced_x86")
    from pglc.training.ranker.labelling import jobs_for, labelled
    from pglc.training.ranker.labels import read_cases, write_cases

    if not (jobs := jobs_for(arguments, program, generated, seed)):
        raise click.UsageError("give C files, or --generated N")
    check_writable(out)
    cases = list(read_cases(out)) if out.exists() else []
    for found in labelled(jobs, seed, True, report):
        cases += found
        write_cases(out, cases)
        report(f"{out} has {len(cases):,} cases")
