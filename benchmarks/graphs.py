"""The graphs' figures: `python -m benchmarks.graphs table|laws|scale`. Cycles are simulated."""

import re
import resource
import shlex
import tempfile
import time
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from scipy.stats import gmean, linregress

from benchmarks.programs import EXAMPLES, at_test_size, examples, from_source, load
from pglc.driver.profiling.graphs import NODES, execution_graph
from pglc.passes.graph.multifractal import graph_spectrum
from pglc.passes.graph.partition import METHODS, Partitioner
from tests.generator.program import generate

TESTS = Path(__file__).parents[1] / "tests"
SUITES = click.argument("suites", nargs=-1, type=click.Path(exists=True, path_type=Path))
REFINED_METIS = "metis+refinement"
# Its graph grows with the window for as long as is asked, and all its loops exchange data.
SCALED = EXAMPLES / "kernels" / "jacobi2d.c"


@click.group(help=__doc__)
def main():
    pass


def profiled(program, nodes):
    sources = (program.directory / each for each in program.sources)
    flags = [*program.flags, f"--profile={shlex.join(program.args)}"]
    with chdir(program.directory):
        return execution_graph(*sources, flags=flags, most_nodes=nodes)


def simulated_cycles(partitioner, method):
    if method == REFINED_METIS:
        return partitioner.partition("metis", refine=True).simulation.cycles.value
    return partitioner.partition(method).simulation.cycles.value


@main.command()
@SUITES
@click.option("--nodes", default=NODES)
@click.option("--methods", default=",".join([*METHODS, REFINED_METIS]))
def table(suites, nodes, methods):
    """Each method's time over the first one's, on the applications, the held-out examples and any suites."""
    methods = methods.split(",")
    groups = {name: map(at_test_size, load(EXAMPLES / name)) for name in ("applications", "held_out")}
    groups |= {suite.stem: load(suite) for suite in suites}
    print(f"| Program | Cycles | {' | '.join(methods[1:])} |\n|{'---|' * (1 + len(methods))}")
    everything = []
    for name, programs in groups.items():
        rows = []
        for program in programs:
            partitioner = Partitioner(profiled(program, nodes))
            rows.append([simulated_cycles(partitioner, method) for method in methods])
            print_row(program.name, rows[-1])
        print_row(f"**{name}** ({len(rows)})", gmean(rows))
        everything += rows
    print_row(f"**all** ({len(everything)})", gmean(everything))


def print_row(name, cycles):
    ratios = " | ".join(f"{each / cycles[0]:.2f}" for each in cycles[1:])
    print(f"| {name} | {cycles[0]:,.0f} | {ratios} |", flush=True)


def with_stated_flags(program):
    stated = re.search(r"^// flags:(.*)$", Path(program.sources[0]).read_text(), re.MULTILINE)
    return replace(program, flags=tuple(stated[1].split())) if stated else program


@main.command()
@SUITES
@click.option("--nodes", default=40_000)
@click.option("--generated", default=10, help="How many random programs to add.")
def laws(suites, nodes, generated):
    """Fits y = a x^b between spectra and behaviour, on the examples, the tests' programs and any suites."""
    programs = [at_test_size(each) for each in examples()] + [each for it in suites for each in load(it)]
    tests = [*load(TESTS / "traps"), *load(TESTS / "transforms")]
    programs += [
        with_stated_flags(each) for each in tests if "dlclose" not in each.name
    ]  # it needs a library
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(generated):
            Path(scratch, f"seed{seed}.c").write_text(generate(seed).text())
        rows = [measures(profiled(each, nodes)) for each in (*programs, *load(Path(scratch)))]
    names = list(rows[0])
    print(f"{len(rows)} programs\n| | {' | '.join(names[4:])} |\n|{'---|' * (len(names) - 3)}")
    for x in names[:4]:
        fits = (linregress(*np.log([(row[x], row[y]) for row in rows]).T) for y in names[4:])
        print(f"| {x} | {' | '.join(f'b = {fit.slope:.2f}, R² = {fit.rvalue**2:.2f}' for fit in fits)} |")


def measures(graph):
    spectrum, run = graph_spectrum(graph), Partitioner(graph).partition("gae").simulation
    return {
        "D(0)": spectrum.dimension(0),
        "Dominant alpha": spectrum.dominant_alpha,
        "Width": spectrum.width,
        "Height": spectrum.height,
        "Parallelism": graph.parallelism,
        "Speed-up on the mesh": graph.cycles.sum() / run.system.cpu.overlap / run.cycles.value,
        "Cut bytes for each node": (1 + run.cut_bytes) / len(graph),
    }


@main.command()
@click.argument("nodes", type=int)
def scale(nodes):
    """CPU seconds and peak memory for one graph of at most NODES, with the compiler's and the program's."""

    def seconds():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    marks = [seconds()]
    graph = profiled(replace(from_source(SCALED), args=("150",)), nodes)
    marks.append(seconds())
    graph_spectrum(graph)
    partitioner = Partitioner(graph)
    assert len(partitioner.features)
    marks.append(seconds())
    partitioner.partition("gae")
    marks.append(seconds())
    parts = ", ".join(
        f"{a} {b:.1f}" for a, b in zip(("trace", "features", "partition"), np.diff(marks), strict=True)
    )
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{len(graph):,} nodes: {marks[-1] - marks[0]:.1f} CPU s ({parts}), {peak_mb:,.0f} MB")


if __name__ == "__main__":
    main()
