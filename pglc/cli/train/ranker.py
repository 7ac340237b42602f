"""`pglc train ranker`."""

from pathlib import Path

import click

from pglc.cli.progress import report
from pglc.errors import PglcError
from pglc.support.extras import check_extra
from pglc.support.files import check_writable, replacing

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("labels", nargs=-1, type=_FILE)
@click.option("-o", "--out", type=_FILE, required=True, help="The ranker to write, for --ranker=FILE.")
@click.option("--shipped/--no-shipped", default=True, help="Whether to learn from pglc's own labels too.")
def command(labels: tuple[Path, ...], out: Path, shipped: bool) -> None:
    """Train the ranker that picks schedules, and print its scores on programs that are left out in turn."""
    if out.resolve() in map(Path.resolve, labels):
        raise click.UsageError(f"{out} holds labels, and would be overwritten")
    check_extra("graph", "sklearn")
    check_writable(out)
    from pglc.training.ranker.fitting import ablation, crossover_losses, fitted
    from pglc.training.ranker.labels import read_cases, shipped_cases
    from pglc.training.ranker.scoring import fold_of

    everything = [*(shipped_cases() if shipped else ()), *(case for it in labels for case in read_cases(it))]
    cases = [each for each in everything if len(each.schedules) > 1]
    if len(set(map(fold_of, cases))) < 2:
        raise PglcError("the labels are of too few programs to leave some out: add more")
    ranker = fitted(cases)
    with replacing(out) as draft:
        draft.write_text(ranker.text)
    report(f"wrote {out}, from {ranker.training}")
    for name, score in ablation(cases):
        click.echo(f"{name}: {score}")
    for name, loss in crossover_losses(everything).items():
        click.echo(f"small calls, by {name}: {loss:.1%} slower than the best")
