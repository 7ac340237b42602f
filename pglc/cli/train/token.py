"""`pglc train token`."""

from pathlib import Path

import click

from pglc.cli.progress import progress_bar, report
from pglc.errors import PglcError
from pglc.support.extras import check_extra


@click.command()
@click.option(
    "--data", type=click.Path(exists=True, dir_okay=False, path_type=Path), multiple=True,
    help="Labels, as JSON Lines. Repeatable.  [default: those of the shipped model]",
)  # fmt: skip
@click.option(
    "-o", "--out", type=click.Path(dir_okay=False, path_type=Path),
    help="The model file.  [default: token.onnx, or token.safetensors for a pre-trained backbone]",
)  # fmt: skip
@click.option("--backbone", metavar="NAME", help="A pre-trained causal LM or its folder, to train with LoRA.")
@click.option(
    "--start", metavar="FILE|shipped|random",
    help="The weights to go on from.  [default: shipped with --data, and otherwise random]",
)  # fmt: skip
@click.option(
    "--minutes", type=click.FloatRange(0, 100_000, min_open=True), default=5.0, show_default=True,
    help="CPU time for training, summed over threads.",
)  # fmt: skip
@click.option("--seed", default=0, show_default=True)
def command(
    data: tuple[Path, ...],
    out: Path | None,
    backbone: str | None,
    start: str | None,
    minutes: float,
    seed: int,
) -> None:
    """Train the token cost model, and print its score on the test split."""
    if backbone and start:
        raise click.UsageError("--start does not go with --backbone: a stored model names its own")
    is_compact = not backbone and not (start or "").endswith(".safetensors")
    check_extra("train", "torch", "onnx", "transformers", *["peft"] * (not is_compact))

    import torch

    from pglc.costmodels.token.storage import SHIPPED
    from pglc.training.token import recipes
    from pglc.training.token.rows import STORED_LABELS, examples_of, read_rows

    out = out or Path("token.onnx" if is_compact else f"token{recipes.ADAPTER_SUFFIX}")
    if any(out.resolve() == each.resolve() for each in data):
        raise PglcError(f"{out} holds the labels, and would be overwritten")
    recipes.check_output(out, is_compact)
    if is_compact:
        torch.set_num_threads(1)  # its matrices are too small to share
    rows = [row for path in data or STORED_LABELS for row in read_rows(path)]
    start = start or ("shipped" if data and is_compact else "random")
    resumed = (
        None if start == "random" else recipes.read_network(SHIPPED if start == "shipped" else Path(start))[0]
    )
    with progress_bar("Reading programs") as progress:
        examples = examples_of(rows, progress)
    network = resumed or recipes.new_network(backbone, examples, seed)
    score = recipes.train(network, examples, out, minutes, report, seed)
    report(f"wrote {out}")
    click.echo(score or "no row is in the test split")
