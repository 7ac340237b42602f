"""`pglc train token-labels`."""

from pathlib import Path

import click

from pglc.cli.progress import progress_bar
from pglc.errors import PglcError
from pglc.support.extras import check_extra
from pglc.support.pool import cpu_count


@click.command()
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--programs", type=click.IntRange(1, 10**7), default=1000, show_default=True, help="How many to try."
)
@click.option("--seed", default=0, show_default=True)
@click.option("--llm", metavar="NAME", help="Label this chat model's rewrites of programs instead.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Local processes.  [default: all CPUs]")
@click.option("--scheduler", metavar="ADDRESS", help="Label on this Dask cluster.")
def command(
    out: Path, programs: int, seed: int, llm: str | None, jobs: int | None, scheduler: str | None
) -> None:
    """Generate programs, label them on the CGRA's simulator, and add them to OUT. A rerun resumes."""
    from pglc.training.token.labelling import label

    if llm:
        check_extra("train", "torch", "onnx", "transformers")
    jobs = jobs or cpu_count()
    with progress_bar("Labelling") as progress:
        try:
            count = label(
                out, programs, seed=seed, llm=llm, jobs=jobs, scheduler=scheduler, progress=progress
            )
        except OSError as error:
            raise PglcError(f"cannot write {out}: {error.strerror}") from None
    click.echo(f"{out} has {count:,} programs")
