"""`pglc train encoder`."""

import shlex
from pathlib import Path

import click

from pglc.errors import PglcError
from pglc.support.extras import needs_extra

_NODES = 40_000
_HELD_OUT_EVERY = 5


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False))
@click.option(
    "-o", "--output", type=Path, required=True, metavar="FILE.onnx", help="Where to write the encoder."
)
@click.option("--flags", default="", help="Compiler flags for every file.")
@click.option("--epochs", type=click.IntRange(1), default=60, show_default=True)
@click.option("--seed", type=click.IntRange(0, 1 << 31), default=1, show_default=True)
@click.option("--from-scratch", is_flag=True, help="Start from random weights, not from the shipped encoder.")
def command(
    files: tuple[str, ...], output: Path, flags: str, epochs: int, seed: int, from_scratch: bool
) -> None:
    """Train the graph autoencoder on FILES, each a program or a kernel file. None of them is run.

    Every fifth is held out and scored. Give the result to `pglc partition --encoder`.
    """
    if output.suffix != ".onnx" or not output.parent.is_dir():
        raise PglcError(f"{output}: the output must be an .onnx file in a directory that exists")
    with needs_extra("train"):
        from pglc.training import encoder as training
    from pglc.costmodels.encoder.model import SHIPPED
    from pglc.driver.profiling.graphs import execution_graph

    graphs = (execution_graph(each, flags=shlex.split(flags), most_nodes=_NODES) for each in files)
    programs = [examples for graph in graphs if (examples := training.examples_of(graph))]
    if not programs:
        raise PglcError("these programs' graphs are too small to train on")
    held_out = programs[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    examples = [each for program in programs if program not in held_out for each in program]
    encoder = training.trained(
        examples, epochs, seed, None if from_scratch else training.read_encoder(SHIPPED)
    )
    summary = f"{len(programs) - len(held_out)} programs, {epochs} epochs"
    if held_out:
        scores = training.scores(encoder, [each for program in held_out for each in program])
        summary += (
            f"; AUC for hidden edges on {len(held_out)} others: {scores.encoder:.3f}, "
            f"and {scores.features_alone:.3f} from the features alone"
        )
    training.write_encoder(encoder, examples[0], summary, output)
    click.echo(summary)
