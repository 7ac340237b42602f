"""The forms that follow from an analysis which has regions. Only this part of the pipeline loads MLIR."""

from collections.abc import Callable, Mapping, Sequence, Set
from functools import partial
from itertools import chain
from typing import cast

from pglc.backends import codegen
from pglc.backends.builder import Builder
from pglc.backends.descriptor import write_cycles
from pglc.backends.target import Candidate, Coarse, Redirection
from pglc.ir.llvm.conventions import with_conventions
from pglc.ir.llvm.editing import without_vectorising
from pglc.ir.llvm.module import Function, Module
from pglc.passes.peeling import Header
from pglc.passes.skipping import has_search, with_skipping
from pglc.passes.specialising import with_size_versions
from pglc.pipeline.answers import Store
from pglc.pipeline.dispatch import Dispatch, with_dispatch
from pglc.pipeline.vectoriser_faults import misvectorised_loops
from pglc.support.cores import side_by_side
from pglc.toolchain.llvm_passes import run_passes

_TO_SSA = "sroa instruction_combine jump_threading simplify_cfg loop_simplify instruction_namer"


def _dispatch(region: Candidate) -> Dispatch:
    assert region.main
    compiled = region.main.compiled
    codes = tuple(target.emit(plan, compiled) for target, plan in region.plans.items())
    return Dispatch(compiled, codes, (region.takes_nest, region.region.side, tuple(region.plans)))


def _write(dispatches: Sequence[Dispatch], builder: Builder) -> None:
    for each in dispatches:
        write_cycles(builder, each.compiled)
        for code in each.codes:
            code.functions(builder)


class Emission:
    def __init__(
        self,
        module: Module,
        regions: Sequence[Candidate],
        coarse: Sequence[Coarse] = (),
        searches: Set[Header] = frozenset(),
        tasks: Sequence[Redirection] = (),
        sizes: Mapping[Header, Mapping[str, int]] = {},
    ) -> None:
        self.module, self.coarse, self.searches, self.tasks = module, coarse, searches, tasks
        self.sizes = sizes
        self.dispatches = list(map(_dispatch, regions))
        self.functions = partial(_write, self.dispatches)

    def host_llvm(self) -> str:
        """The unoptimised module with a dispatch before each region's loop, for clang to compile."""
        host = with_dispatch(self.module, self.dispatches, self.coarse, self.tasks)
        host = without_vectorising(host, misvectorised_loops(self.module))
        host = with_size_versions(host, self.sizes) if self.sizes else host
        return with_skipping(host, self.searches) if self.searches or self.coarse else host

    def region_objects(self, store: Store | None = None, *beside: Callable[[], object]) -> list[bytes]:
        """Position-independent objects that define the hidden symbols which the host module needs.

        Each host function has one. The tasks `beside` share the idle cores with their compiles.
        """
        by_function: dict[Function, list[Dispatch]] = {}
        for each in self.dispatches:
            by_function.setdefault(each.compiled.site.function, []).append(each)
        groups = {
            repr([(it.compiled.symbol, len(it.codes)) for it in own]): own for own in by_function.values()
        }
        objects = {key: (store and store.get(key)) or b"" for key in groups}
        missing = [key for key in groups if not objects[key]]
        tasks = (
            codegen.compiling(
                partial(_write, groups[key]), self.module.triple, partial(self._like_host, groups[key])
            )
            for key in missing
        )
        images = side_by_side(chain(beside, tasks), len(beside) + len(missing))[len(beside) :]
        for key, image in zip(missing, cast(list[bytes], images), strict=True):
            objects[key] = image
            if store:
                store.put(key, image)
        return list(objects.values())

    def linked_llvm(self) -> str:
        """The host module and the regions as one module, which needs only the runtime."""
        if not self.dispatches:
            return self.host_llvm()
        return codegen.linked(
            self.host_llvm(), self.functions, self.module.triple, partial(self._like_host, self.dispatches)
        )

    def mlir(self) -> str:
        """The scheduled regions, in upstream dialects."""
        return codegen.mlir_text(self.functions)

    def _like_host(self, dispatches: Sequence[Dispatch], llvm: str) -> str:
        hosts = {f"@{each.compiled.symbol}.": each.compiled.site.function for each in dispatches}

        def host_of(name: str) -> Function:
            return hosts[max(filter(name.startswith, hosts), key=len, default=next(iter(hosts)))]

        llvm = with_conventions(llvm, self.module, host_of)
        may_search = any(has_search(it) for each in dispatches for it in each.compiled.schedule.versions)
        return with_skipping(run_passes(_TO_SSA, llvm), ()) if may_search else llvm
