"""`pglc partition`."""

import json
from pathlib import Path

import click

from pglc.cli.graph_options import graph_command, traced
from pglc.costmodels.mesh.system import System, read_system
from pglc.passes.graph.multifractal import graph_spectrum
from pglc.passes.graph.partition import METHODS, MOST_VERTICES, Partitioner
from pglc.report.graph_reports import partition_summary, write_graphml

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@graph_command
@click.option(
    "--method",
    type=click.Choice(METHODS, case_sensitive=False),
    help="[default: spectral, or gae with --encoder]",
)
@click.option(
    "--refine/--no-refine", default=None, help="By default, only the first three methods are refined."
)
@click.option(
    "--clusters",
    type=click.IntRange(1, MOST_VERTICES),
    help="How many to seek, before they are cut to be acyclic.  [default: one for each device]",
)
@click.option("--system", type=_FILE, metavar="FILE.toml", help="Changes to the mesh of 32 CPUs and 32 GPUs.")
@click.option("--encoder", type=_FILE, metavar="FILE.onnx", help="One from `pglc train encoder`.")
def command(
    arguments: tuple[str, ...],
    function: str | None,
    nodes: int,
    as_json: bool,
    graphml: Path | None,
    picture: Path | None,
    method: str | None,
    refine: bool | None,
    clusters: int | None,
    system: Path | None,
    encoder: Path | None,
) -> None:
    """Cut an execution graph into acyclic clusters, and simulate them on a mesh of CPUs and GPUs."""
    mesh = read_system(system) if system else System()
    graph, _ = traced(arguments, function, nodes)
    method = method or ("gae" if encoder else "spectral")
    partition = Partitioner(graph, encoder).partition(method, mesh, clusters, refine)
    if graphml:
        write_graphml(graph, partition, graphml)
    if picture:
        from pglc.report.graph_pictures import draw

        draw(graph, graph_spectrum(graph), partition, picture)
    found = partition_summary(graph, partition)
    text = (
        "{method}: {clusters:,} clusters of {nodes:,} nodes ({basis})\n"
        "  devices        {cpus_used} CPUs, {gpus_used} GPUs\n"
        "  cut            {cut_bytes:,} bytes\n"
        "  simulated      {cycles:,} cycles\n"
        "  computation    {computation_cycles:,} cycles\n"
        "  communication  {communication_cycles:,} cycles"
    )
    click.echo(json.dumps(found, indent=2) if as_json else text.format(**found))
