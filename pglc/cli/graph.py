"""`pglc graph`."""

import json
from pathlib import Path
from typing import Any

import click

from pglc.cli.graph_options import graph_command, traced
from pglc.passes.graph.multifractal import graph_spectrum
from pglc.report.graph_reports import graph_summary, write_graphml

_BASES = {
    "profiled": "from a run of the program",
    "traced": "traced alone at reduced sizes",
    "static": "static: traced alone at reduced sizes, with guesses where data decides",
}
_LISTED_LOOPS = 12


@graph_command
def command(
    arguments: tuple[str, ...],
    function: str | None,
    nodes: int,
    as_json: bool,
    graphml: Path | None,
    picture: Path | None,
) -> None:
    """Summarise the execution graph of a program or a kernel file, with its multifractal spectrum."""
    graph, profile = traced(arguments, function, nodes)
    spectrum = graph_spectrum(graph)
    if graphml:
        write_graphml(graph, None, graphml)
    if picture:
        from pglc.report.graph_pictures import draw

        draw(graph, spectrum, None, picture)
    summary = graph_summary(graph, spectrum, profile)
    click.echo(json.dumps(summary, indent=2) if as_json else "\n".join(_text(summary)))


def _text(summary: dict[str, Any]) -> list[str]:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in summary["edges_by_kind"].items())
    executed = f" of {summary['instructions']:,} executed instructions" if summary["instructions"] else ""
    lines = [
        f"Execution graph, {_BASES[summary['basis']]}",
        f"  nodes          {summary['nodes']:,}{executed}, in a window of {summary['window']:,} iterations",
        f"  edges          {summary['edges']:,} ({kinds}), carrying {summary['bytes']:,} bytes",
        f"  work           {summary['work_cycles']:,} cycles",
        f"  critical path  {summary['critical_path_cycles']:,} cycles",
        f"  parallelism    {summary['parallelism']:,.1f}",
    ]
    largest = sorted(summary["loops"], key=lambda loop: -loop.get("instructions", loop["nodes"]))[
        :_LISTED_LOOPS
    ]
    lines += ["", "Largest loops"] * bool(largest)
    for loop in largest:
        facts = [f"{loop['nodes']:,} nodes", *["carries a dependence"] * loop["carries_dependence"]]
        if "trips" in loop:
            share = loop["instructions"] / summary["instructions"]
            facts[:0] = [f"{share:.1%} of the run", f"{loop['trips']:,} trips in {loop['entries']:,} entries"]
        lines.append(f"  {loop['file']}:{loop['line']} in {loop['function']}: {', '.join(facts)}")
    spectrum = summary["spectrum"]
    shape = f"width {spectrum['width']:.3f}, height {spectrum['height']:.3f}, alpha0 {spectrum['alpha0']:.3f}"
    lines += ["", f"Multifractal spectrum: {shape}", "      q   tau(q)     D(q)    alpha f(alpha)"]
    for q, *row in list(
        zip(*(spectrum[key] for key in ("q", "tau", "dimensions", "alpha", "f")), strict=True)
    )[::2]:
        lines.append(f"{q:7g}" + "".join(f"{each:9.3f}" for each in row))
    return lines
