"""The options and the output that every `pglc dse` command shares."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from pglc.cli.progress import progress_bar
from pglc.errors import PglcError
from pglc.explore import export
from pglc.explore.llm.choices import LanguageModel
from pglc.explore.llm.endpoint import EndpointModel
from pglc.explore.llm.local import LocalModel
from pglc.explore.problem import Problem
from pglc.explore.run import SEARCHERS, search, sweep
from pglc.explore.space import read_space
from pglc.support.extras import needs_extra

Command = Callable[..., None]


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


llm_options = _options(
    click.option("--llm", metavar="NAME", help="A Hugging Face model or folder, or a model at --llm-url."),
    click.option("--llm-url", metavar="URL", help="An OpenAI-compatible base URL. Key: PGLC_LLM_API_KEY."),
    click.option(
        "--llm-timeout", type=click.FloatRange(0.001, 3600), default=60.0, show_default=True,
        metavar="SECONDS", help="How long to wait for each reply.",
    ),
)  # fmt: skip

study_options = _options(
    click.option("--budget", default=20, show_default=True, help="Designs to evaluate, probes included."),
    click.option("--seed", default=0, show_default=True),
    click.option("--searcher", type=click.Choice(SEARCHERS), default=SEARCHERS[0], show_default=True),
    llm_options,
    click.option(
        "--sweep", "exhaustive", is_flag=True, help="Evaluate every design, and give the true front."
    ),
    click.option(
        "--jobs", type=click.IntRange(1), metavar="N", help="A sweep's processes.  [default: all CPUs]"
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Sweep on this Dask cluster."),
    click.option("--space", type=Path, metavar="FILE", help="JSON with other values for some parameters."),
    click.option("--constraint", "constraints", multiple=True, help="Such as 'area<=600' or 'area<=0.9x'."),
    click.option("--study", type=Path, metavar="FILE", help="Store progress here, and resume from it."),
    click.option("--csv", type=Path, metavar="FILE", help="Write the designs."),
    click.option("--plot", type=Path, metavar="FILE", help="Draw the Pareto front, as PNG, SVG or PDF."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
)


def language_model(llm: str | None, llm_url: str | None, llm_timeout: float) -> LanguageModel | None:
    if llm_url and not llm:
        raise PglcError("--llm-url needs the model's name in --llm")
    if not llm:
        return None
    return EndpointModel(llm, llm_url, llm_timeout) if llm_url else LocalModel(llm)


def run_study(
    problem: Problem,
    *,
    exhaustive: bool,
    space: Path | None,
    csv: Path | None,
    plot: Path | None,
    as_json: bool,
    inputs: tuple[Path, ...] = (),
    **options: Any,
) -> None:
    of_search = {
        name: options.pop(name) for name in ("budget", "seed", "searcher", "llm", "llm_url", "llm_timeout")
    }
    of_sweep = {name: options.pop(name) for name in ("jobs", "scheduler")}
    for name in of_search if exhaustive else of_sweep:
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise PglcError(
                f"--{name.replace('_', '-')} {'does not go with' if exhaustive else 'needs'} --sweep"
            )
    _check_outputs(csv, plot, [options["study"], space, *inputs])
    options["space"] = read_space(space, problem.space) if space else None
    with progress_bar() as progress:
        if exhaustive:
            result = sweep(problem, progress=progress, **of_sweep, **options)
        else:
            llm = language_model(*(of_search.pop(name) for name in ("llm", "llm_url", "llm_timeout")))
            result = search(problem, llm=llm, progress=progress, **of_search, **options)
    report = export.as_json(result)
    click.echo(json.dumps(report) if as_json else export.as_text(result))
    if not any(design["feasible"] for design in report["designs"]):
        click.echo("pglc: warning: no design that was evaluated meets the constraints", err=True)
    if csv:
        export.write_csv(result, csv)
    if plot:
        export.write_plot(result, plot)


def _check_outputs(csv: Path | None, plot: Path | None, inputs: list[Path | None]) -> None:
    """Before the work, not after it."""
    named = [path.resolve() for path in (csv, plot, *inputs) if path]
    for path in filter(None, (csv, plot)):
        if not path.parent.is_dir():
            raise PglcError(f"cannot write {path}: there is no folder {path.parent}")
        if named.count(path.resolve()) > 1:
            raise PglcError(f"{path} is named twice, and would be overwritten")
    if plot:
        if plot.suffix.lower() not in export.PLOT_SUFFIXES:
            raise PglcError(f"the plot's name must end in one of {', '.join(export.PLOT_SUFFIXES)}")
        with needs_extra("explore"):
            import matplotlib  # noqa: F401
