"""The forms that follow from an analysis which has regions. Only this part of the pipeline loads MLIR."""

from collections.abc import Sequence
from functools import partial

from pglc.backends import codegen
from pglc.backends.builder import Builder
from pglc.backends.descriptor import write_cycles
from pglc.backends.target import Candidate, Coarse
from pglc.ir.llvm.conventions import with_conventions
from pglc.ir.llvm.module import Function, Module
from pglc.pipeline.dispatch import Dispatch, with_dispatch


def _dispatch(region: Candidate) -> Dispatch:
    assert region.main
    compiled = region.main.compiled
    codes = tuple(target.emit(plan, compiled) for target, plan in region.plans.items())
    return Dispatch(compiled, codes, (region.takes_nest, *region.plans))


def _write(dispatches: Sequence[Dispatch], builder: Builder) -> None:
    for each in dispatches:
        write_cycles(builder, each.compiled)
        for code in each.codes:
            code.functions(builder)


class Emission:
    def __init__(self, module: Module, regions: Sequence[Candidate], coarse: Sequence[Coarse] = ()) -> None:
        self.module, self.coarse = module, coarse
        self.dispatches = list(map(_dispatch, regions))
        self.functions = partial(_write, self.dispatches)

    def host_llvm(self) -> str:
        """The unoptimised module with a dispatch before each region's loop, for clang to compile."""
        return with_dispatch(self.module, self.dispatches, self.coarse)

    def region_objects(self) -> list[bytes]:
        """Position-independent objects that define the hidden symbols which the host module needs."""
        return (
            [codegen.object_file(self.functions, self.module.triple, self._like_host)]
            if self.dispatches
            else []
        )

    def linked_llvm(self) -> str:
        """The host module and the regions as one module, which needs only the runtime."""
        if not self.dispatches:
            return self.host_llvm()
        return codegen.linked(self.host_llvm(), self.functions, self.module.triple, self._like_host)

    def mlir(self) -> str:
        """The scheduled regions, in upstream dialects."""
        return codegen.mlir_text(self.functions)

    def _like_host(self, llvm: str) -> str:
        hosts = {f"@{each.compiled.symbol}.": each.compiled.site.function for each in self.dispatches}

        def host_of(name: str) -> Function:
            return hosts[max(filter(name.startswith, hosts), key=len, default=next(iter(hosts)))]

        return with_conventions(llvm, self.module, host_of)
