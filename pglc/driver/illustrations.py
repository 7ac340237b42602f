"""What `pglc explain --html` shows beside the remarks: predicted costs, and pictures."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pglc.backends.cgra import picture
from pglc.backends.target import Candidate
from pglc.costmodels.cgra.cycles import launch_cost
from pglc.costmodels.cgra.host import guessed_sizes
from pglc.costmodels.cpu.nest import original_seconds
from pglc.costmodels.cpu.sizes import guess_for
from pglc.driver.explanation import analysed
from pglc.driver.profiles import warn
from pglc.driver.profiling.graphs import alone
from pglc.driver.profiling.runs import profiled_run, with_profile
from pglc.driver.request import Request, parse
from pglc.errors import PglcError
from pglc.ir.graph import ExecutionGraph
from pglc.ir.remarks import Remark
from pglc.passes.graph.multifractal import graph_spectrum
from pglc.passes.graph.partition import Partitioner
from pglc.pipeline.analysis import Analysis
from pglc.report.page import Illustrations, Picture, Prediction
from pglc.tuning.workload import integers

_NODES = 60_000
_MOST_MAPPINGS = 8


def illustrated(command_line: Sequence[str]) -> tuple[list[Remark], Illustrations]:
    request, graph = parse(command_line), None
    if run := profiled_run(request):
        request, graph = replace(request, options=replace(request.options, profile=run.profile)), run.graph
    elif request.profiling and request.profiling.use:
        request = with_profile(request)
    found = list(analysed(request))
    analyses = [analysis for _, analysis in found if analysis]
    predictions = {each.region.location: _prediction(each) for it in analyses for each in it.regions}
    pictures = list(_graph_picture(request, graph))
    try:
        pictures += (each for it in analyses for each in _cgra_pictures(it))
    except PglcError as error:
        warn(f"the page has no picture of the CGRA: {error}")
    remarks = [remark for remarks, _ in found for remark in remarks]
    return remarks, Illustrations(predictions, pictures, request.options.profile)


def _prediction(placed: Candidate) -> Prediction:
    region, guess = placed.region, guess_for(placed.region)
    seconds = {"original": original_seconds(region, placed.source.machine)}
    for target, plan in placed.plans.items():
        cost = target.cost(plan)
        seconds[", ".join((target.device.name, *cost.notes))] = cost.value
    sizes = (f"{name}={guess.value(found[0])}" for name, found in integers(region).items())
    return Prediction(seconds, ", ".join(sizes))


def _drawn(caption: str, draw: Callable[[Path], None]) -> Picture:
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        draw(path := Path(scratch, "picture.png"))
        return Picture(caption, path.read_bytes())


def _graph_picture(request: Request, profiled: ExecutionGraph | None) -> Iterator[Picture]:
    try:
        from pglc.report import graph_pictures  # which needs an extra

        graph = profiled or alone(request.arguments, None, _NODES)
    except PglcError as error:
        warn(f"the page has no execution graph: {error}")
        return
    partition = Partitioner(graph).partition()
    caption = "; ".join(
        ["The execution graph, and its clusters on 32 simulated CPUs and 32 GPUs", *graph.notes]
    )
    yield _drawn(caption, lambda path: graph_pictures.draw(graph, graph_spectrum(graph), partition, path))


def _cgra_pictures(analysis: Analysis) -> Iterator[Picture]:
    versions = [each.offloaded for each in analysis.plans("cgra")]
    for version, mapping in [(it, each) for it in versions for each in it.mappings][:_MOST_MAPPINGS]:
        cycles = launch_cost(mapping, guessed_sizes(mapping.kernel, guess_for(version.region))).cycles
        place = mapping.kernel.location
        caption = f"{place.function}, line {place.line}, on the CGRA: one launch at likely sizes"
        yield _drawn(caption, partial(picture.draw, mapping, cycles))
