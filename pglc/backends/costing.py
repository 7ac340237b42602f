"""What the devices share in costing the loops of one function, at the sizes that a user gives."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from pglc.costmodels.cgra.launches import Trace
from pglc.errors import PglcError
from pglc.frontend.kernel_source import Settings
from pglc.frontend.loops import SourceLoop
from pglc.ir.build import split_address
from pglc.ir.expr import Const, Load, Var, allow_deep_walks
from pglc.ir.llvm.module import Site
from pglc.ir.region import Provenance, Region
from pglc.ir.remarks import Refusal
from pglc.ir.stmt import Assign
from pglc.passes.legality.facts import MOST_OPERATIONS, Facts, isl_budget
from pglc.passes.normalise.phases import normalised


@contextmanager
def costing(loop: SourceLoop) -> Iterator[None]:
    allow_deep_walks()
    try:
        yield
    except Refusal as refusal:
        raise PglcError(
            f"{loop.location.file}:{loop.location.line}: cannot cost this loop: {refusal.reason}"
        ) from None


def traced(loop: SourceLoop, region: Region, site: Site, settings: Settings) -> Trace:
    """At the start of the region's body."""
    trace = Trace(loop.machine, settings.parameters(site), region.constants)
    for stmt in region.prologue:
        trace.run((stmt,))
        if isinstance(stmt, Assign) and isinstance(stmt.value, Load) and stmt.target.type.kind == "int":
            base, offset = split_address(stmt.value.address)
            if isinstance(base, Var) and isinstance(offset, Const) and not offset.value:
                trace.known[stmt.target] = settings.named(base.name, stmt.target.type)
    return trace


def check_names(settings: Settings) -> None:
    if unknown := sorted(settings.values.keys() - settings.used):
        names = ", ".join(sorted(settings.used))
        raise PglcError(
            f"{settings.function.name[1:]}() has nothing called {unknown[0]}; it has {names or 'no sizes'}"
        )


class SizedLoop(NamedTuple):
    """The `region` has the `sizes` as its likely values, and the `trace` has run it on the CPU."""

    region: Region
    facts: Facts
    site: Site
    sizes: dict[Var, int]
    trace: Trace


@contextmanager
def sized(loop: SourceLoop, settings: Settings) -> Iterator[SizedLoop]:
    """The block may plan the region."""
    with costing(loop), isl_budget(MOST_OPERATIONS) as context:
        raised, site = loop.raised()
        region, facts = normalised(raised, loop.machine, context)
        trace = traced(loop, region, site, settings)
        sizes, provenance = trace.integers, dict(region.provenance)
        for name, size in sizes.items():
            provenance[name] = replace(provenance.get(name, Provenance()), likely=size)
        trace.run(region.body)
        yield SizedLoop(replace(region, provenance=provenance), facts, site, sizes, trace)
