"""Compiles a batch of generated kernels into one library, as a build would, and finds their graphs."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from pglc.backends.cpu.target import Cpu
from pglc.backends.gpu.target import Gpu
from pglc.costmodels.cpu.sizes import Guess, completed
from pglc.costmodels.mapper.graph import GraphBuilder
from pglc.costmodels.mapper.ladder import rungs
from pglc.costmodels.mapper.regions import kernel_of
from pglc.costmodels.mapper.tables import Tables
from pglc.driver.build import build
from pglc.driver.opencl.compile import kernels_in
from pglc.driver.opencl.graph import opencl_kernel
from pglc.driver.opencl.launch import launch_sizes
from pglc.driver.request import parse
from pglc.errors import PglcError
from pglc.frontend.kernel_source import Settings
from pglc.frontend.loops import outermost_loops
from pglc.frontend.opencl.launchers import Analysed
from pglc.ir.expr import Expr, Var
from pglc.ir.region import Region
from pglc.pipeline.analysis import Analysis, analyse
from pglc.pipeline.emission import Emission
from pglc.pipeline.options import Options
from pglc.support.files import replacing
from pglc.toolchain.clang import MACHINE, compile_jobs, run_tool, unoptimised_llvm
from pglc.training.mapper.families import FAMILIES
from pglc.training.mapper.kernels import TYPE_BYTES, Generated
from pglc.training.mapper.labels import Labelled

_MOST_ARRAY_BYTES = 1 << 25  # as in the harness
_BATCH_KERNELS = {False: 50, True: 16}  # in C, and in OpenCL
_NATIVE = "-march=native" if MACHINE == "x86_64" else "-mcpu=native"

# A kernel, and the values of its variables given those of n, m and k.
_Costed = tuple[GraphBuilder, Callable[[Mapping[str, int]], Guess]]


@dataclass(frozen=True)
class Batch:
    family: str
    is_opencl: bool
    numbers: range

    @property
    def name(self) -> str:
        return f"{self.family}-{'cl' if self.is_opencl else 'c'}-{self.numbers.start}-{self.numbers.stop}"

    @property
    def kernels(self) -> list[Generated]:
        return [FAMILIES[self.family].kernel(number, self.is_opencl) for number in self.numbers]


def batches(kernels: int) -> Iterator[Batch]:
    """The families get equal parts. A kernel's text depends only on its family, language and number."""
    for at, (name, family) in enumerate(FAMILIES.items()):
        own = len(range(at, kernels, len(FAMILIES)))
        in_opencl = round(own * family.opencl_share)
        for is_opencl, count in ((False, own - in_opencl), (True, in_opencl)):
            for first in range(0, count, _BATCH_KERNELS[is_opencl]):
                yield Batch(name, is_opencl, range(first, min(first + _BATCH_KERNELS[is_opencl], count)))


def link(*arguments: str | Path) -> None:
    if build(parse([*map(str, arguments), "-lm", "-ldl"])):
        raise PglcError("the generated kernels did not build: run pglc doctor")


def built(batch: Batch, library: Path, with_gpu: bool) -> list[Labelled]:
    """The kernels that a GPU can run whole, ready to be timed. The others leave nothing to choose."""
    kernels = batch.kernels
    flags = [_NATIVE, "-fPIC", "-w"]
    flags += ["-fapprox-func", "-fno-math-errno"] * FAMILIES[batch.family].calls_library
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch, replacing(library) as draft:
        source = Path(scratch) / ("kernels.cl" if batch.is_opencl else "kernels.c")
        source.write_text("#include <math.h>\n" * (not batch.is_opencl) + "".join(e.text for e in kernels))
        costed = (_from_opencl if batch.is_opencl else _from_c)(source, flags, draft, with_gpu)
    found = (_untimed(each, batch.family, costed[each.name]) for each in kernels if each.name in costed)
    return [each for each in found if each.ladder]


def _from_c(source: Path, flags: Sequence[str], library: Path, with_gpu: bool) -> dict[str, _Costed]:
    (job,) = compile_jobs([*flags, "-c", str(source)])
    gpu = Gpu(Tables("none", strict=False), always=True, shares=False)
    analysis = analyse(unoptimised_llvm(job), Options(), lambda: [Cpu(), gpu])
    costed = dict(_regions(analysis))
    if not with_gpu:
        on_cpu = (
            replace(each, plans=dict(islice(each.plans.items(), 1)))
            for each in analysis.regions
            if each.takes_nest
        )
        analysis = replace(analysis, regions=tuple(on_cpu))
    objects, emission = [source.with_suffix(".o")], Emission(analysis.module, analysis.regions)
    host = emission.host_llvm()
    run_tool(job.quiet().reading("ir", "-").with_value("-o", str(objects[0])).words, host.encode())
    for number, code in enumerate(emission.region_objects()):
        objects.append(source.with_name(f"regions{number}.o"))
        objects[-1].write_bytes(code)
    link("-shared", *objects, "-o", library)
    return costed


def _regions(analysis: Analysis) -> Iterator[tuple[str, _Costed]]:
    by_place = {
        (each.compiled.site.function.name, each.compiled.site.header): each for each in analysis.plans("gpu")
    }
    for loop in outermost_loops(analysis.module):
        name = loop.flow.function.name
        if len(loop.flow.loops) == 1 and (own := by_place.get((name, loop.loop.header))):
            guess = partial(
                _region_guess, own.offload.region, Settings(loop, {}).parameters(own.compiled.site)
            )
            yield name[1:], (kernel_of(own.offload, own.compiled.schedule), guess)


def _region_guess(region: Region, parameters: Mapping[Expr, Expr], sizes: Mapping[str, int]) -> Guess:
    names = {each for value in parameters.values() for each in value.variables}
    given = Guess(None, {each: sizes[each.name] for each in names if each.name in sizes})
    values = ((name, given.value(value)) for name, value in parameters.items())
    known = {name: size for name, size in values if isinstance(name, Var) and size is not None}
    return Guess(None, completed(region, known))


def _from_opencl(source: Path, flags: Sequence[str], library: Path, with_gpu: bool) -> dict[str, _Costed]:
    link(
        f"--target={'gpu' if with_gpu else 'cpu'}", "--mapper=none", *flags, "-shared", source, "-o", library
    )
    library.with_name(f"{source.name}.h").unlink(missing_ok=True)
    kernels = kernels_in(compile_jobs([*flags, "-c", str(source)])[0])
    return {each.kernel.name: (opencl_kernel(each), partial(_launch_guess, each)) for each in kernels}


def _launch_guess(analysed: Analysed, sizes: Mapping[str, int]) -> Guess:
    return Guess(None, launch_sizes(analysed, sizes)[0])


def _untimed(generated: Generated, family: str, costed: _Costed) -> Labelled:
    kernel, guess = costed
    element_bytes = TYPE_BYTES[generated.type]
    symbol = "launch_" * generated.is_opencl + generated.name
    type = f"{'u' if 'unsigned' in generated.type else 'f'}{element_bytes}"

    def guess_at(scale: float) -> Guess:
        sizes = generated.sizes_at(scale)
        return guess(sizes | {f"global{at}": each for at, each in enumerate(generated.global_size(sizes))})

    ladder, jobs = [], []
    for scale, rung in rungs(kernel, guess_at):
        sizes = generated.sizes_at(scale)
        lengths, items = generated.lengths(sizes), generated.global_size(sizes)
        if max(lengths) * element_bytes > _MOST_ARRAY_BYTES:
            break
        numbers = [*sizes.values(), *lengths, len(items), *(*items, 0, 0, 0)[:3]]
        ladder.append(rung)
        jobs.append(" ".join([symbol, type, *map(str, numbers)]))
    return Labelled(generated.name, family, kernel.graph, tuple(ladder), jobs=tuple(jobs))
