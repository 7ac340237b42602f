"""The options that describe transformer inference."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from pglc.costmodels.gpu.configuration import read_transformer
from pglc.costmodels.gpu.workload import GPT3_LAYER, Workload

_SIZES = {
    "batch": "Sequences served at once.",
    "prompt_tokens": "The length of each prompt.",
    "output_tokens": "Tokens generated; the last is the one timed.",
    "tensor_parallel": "GPUs that share each layer.",
    "pipeline_parallel": "Stages that share the layers.",
}


def workload_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the argument `workload`."""

    @functools.wraps(command)
    def with_workload(config: Path | None, layers: int | None, **options: Any) -> None:
        model = read_transformer(config) if config else GPT3_LAYER
        if layers:
            model = replace(model, layers=layers, vocabulary=0)
        workload = Workload(model, **{name: options.pop(name) for name in _SIZES})
        command(workload=workload, **options)

    decorated: Callable[..., None] = with_workload
    for name, text in reversed(_SIZES.items()):
        flag = f"--{name.replace('_', '-')}"
        decorated = click.option(flag, default=getattr(Workload, name), show_default=True, help=text)(
            decorated
        )
    decorated = click.option(
        "--layers",
        type=click.IntRange(1, 2**31),
        metavar="N",
        help="Model this many layers, and no output head.",
    )(decorated)
    return click.option(
        "--config",
        type=Path,
        metavar="FILE",
        help="A Hugging Face config.json.  [default: one GPT-3 175B layer]",
    )(decorated)
