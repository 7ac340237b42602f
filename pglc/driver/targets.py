"""The targets that each value of --target stands for, in the order in which they are asked about a loop.

Each is imported only when a file has a loop to offer it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from pglc.pipeline.options import Options

if TYPE_CHECKING:
    from pglc.backends.target import Target


def _cpu(options: Options) -> Target[Any]:
    from pglc.backends.cpu.planning.phases import scheduled
    from pglc.backends.cpu.target import Cpu
    from pglc.costmodels.ranker.model import ranker_for

    ranker = ranker_for(options.ranker)
    if not options.tune:
        return Cpu(partial(scheduled, ranker=ranker))
    from pglc.tuning.search import tuned

    return Cpu(partial(tuned, method=options.tune, cached=not options.tune_afresh, ranker=ranker))


def _gpu(options: Options) -> Target[Any]:
    from pglc.backends.gpu.target import Gpu
    from pglc.costmodels.mapper.tables import Tables

    is_asked = options.target == "gpu"
    return Gpu(Tables(options.mapper, options.strict), always=is_asked, shares=is_asked)


def _cgra(options: Options) -> Target[Any] | None:
    if not options.cgra:
        return None
    from pglc.backends.cgra.planning.loop import strategy_for
    from pglc.backends.cgra.target import Cgra

    strategy = strategy_for(options.cgra, options.cgra_exact, options.cgra_model)
    return Cgra(strategy, always=options.target == "cgra")


TARGETS: dict[str, tuple[Callable[[Options], Target[Any] | None], ...]] = {
    "hetero": (_cgra, _cpu, _gpu),
    "cpu": (_cpu,),
    "gpu": (_cgra, _cpu, _gpu),
    "cgra": (_cgra, _cpu),
}


def builds_gpu_versions(options: Options) -> bool:
    return _gpu in TARGETS[options.target]


def targets_for(options: Options) -> list[Target[Any]]:
    return [target for make in TARGETS[options.target] if (target := make(options))]
