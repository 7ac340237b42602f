"""Runs a campaign of generated programs. Exits with 1 if any of them fails."""

import itertools
import os
import sys
import time
from collections import Counter
from pathlib import Path

import click

from tests.generator.campaign import check, cut_down
from tests.generator.program import generate

_KERNELS_PER_PROGRAM = 100


@click.command(help=__doc__)
@click.option("--seed", default=0, help="The first program's seed.")
@click.option("--kernels", type=click.IntRange(1), help="Stop after this many kernels.  [default: 1000]")
@click.option("--count", type=click.IntRange(1), help="Stop after this many programs.")
@click.option("--full", default=0.01, show_default=True, help="The share of kernels with several long nests.")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), help="Stop after this long.")
@click.option("--keep", type=Path, default=Path("build/generated"), show_default=True, help="For failures.")
@click.option("--show", is_flag=True, help="Print the program of --seed, and stop.")
def main(seed, kernels, count, full, minutes, keep, show):
    programs = (generate(each, _KERNELS_PER_PROGRAM, full) for each in itertools.count(seed))
    if show:
        click.echo(next(programs).text())
        return
    os.environ.setdefault("PGLC_STRICT", "1")
    deadline = time.monotonic() + 60 * (minutes or float("inf"))
    totals, written, transformed = Counter(), Counter(), Counter()
    kernels = kernels or (float("inf") if count or minutes else 1000)
    for program in itertools.islice(programs, count):
        if totals["passed"] + totals["failed"] >= kernels or time.monotonic() > deadline:
            break
        outcome = check(program)
        totals["failed" if outcome.fault else "passed"] += len(program.kernels)
        if outcome.fault:
            smallest, outcome = cut_down(program, outcome)
            keep.mkdir(parents=True, exist_ok=True)
            path = keep / f"seed{program.seed}.c"
            path.write_text(smallest.text())
            path.with_suffix(".txt").write_text(outcome.fault + "\n")
            click.echo(f"{path}: {outcome.fault.splitlines()[0]}")
        else:
            totals["transformed"] += len(outcome.transformed)
            for kernel in program.kernels:
                written.update(kernel.features)
                transformed.update(kernel.features if kernel.name in outcome.transformed else ())
        click.echo(f"seed {program.seed}: {_summary(totals)}", err=True)
    for feature in sorted(written):
        click.echo(f"{feature:24}{transformed[feature]:6} of {written[feature]} kernels ran a region")
    click.echo(_summary(totals))
    sys.exit(bool(totals["failed"]))


def _summary(totals):
    return (
        f"{totals['passed']} kernels passed, of which {totals['transformed']} ran a region; "
        f"{totals['failed']} were in programs that failed; {sum(os.times()[:4]):.0f} CPU seconds"
    )


main()
