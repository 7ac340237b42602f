"""The driver's one way into the pipeline."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from pglc.driver.screening import are_vague, settled_remarks, with_reasons
from pglc.driver.targets import targets_for
from pglc.ir.remarks import Remark
from pglc.pipeline.options import Options
from pglc.report.remarks import internal_error

if TYPE_CHECKING:
    from pglc.pipeline.analysis import Analysis
    from pglc.pipeline.answers import Store
    from pglc.pipeline.emission import Emission

Form = TypeVar("Form")


def decide(
    name: str, llvm: str, options: Options, render: Callable[["Analysis"], Form], store: "Store | None" = None
) -> tuple[tuple[Remark, ...], Form | None]:
    """The remarks on a module, and what `render` makes of its regions. None means that it has none."""
    if (settled := settled_remarks(name, llvm, options)) is None:
        return _analysed(name, llvm, options, render, store)
    if are_vague(settled):
        settled = with_reasons(settled, _analysed(name, llvm, options, lambda _: None)[0])
    return settled, None


def _analysed(
    name: str, llvm: str, options: Options, render: Callable[["Analysis"], Form], store: "Store | None" = None
) -> tuple[tuple[Remark, ...], Form | None]:
    try:
        from pglc.pipeline.analysis import analyse
        from pglc.report.wording import remarks_on

        analysis = analyse(llvm, for_module(options, name, llvm), partial(targets_for, options), store)
        return remarks_on(analysis.outcomes), render(analysis) if analysis.changes_code else None
    except Exception as error:
        if options.strict:
            raise
        return (internal_error(name, f"{error!r:.300}"),), None


def emitted(analysis: "Analysis") -> "Emission":
    from pglc.pipeline.emission import Emission  # which loads MLIR

    return Emission(
        analysis.module, analysis.regions, analysis.coarse, analysis.searches, analysis.tasks, analysis.sizes
    )


def for_module(options: Options, name: str, llvm: str) -> Options:
    """Without their profile, unless it was taken from this very code."""
    if options.profile is None:
        return options
    from pglc.driver.profiles import covers

    return options if covers(options.profile, name, llvm) else replace(options, profile=None)
