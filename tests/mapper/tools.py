from pathlib import Path

from pglc.costmodels.cpu.sizes import Guess
from pglc.costmodels.mapper.regions import kernel_of
from pglc.driver.opencl.compile import kernels_in
from pglc.driver.opencl.graph import opencl_kernel
from pglc.driver.opencl.launch import launch_sizes
from pglc.pipeline.analysis import Options, analyse
from pglc.toolchain.clang import compile_jobs, source_to_llvm

HERE = Path(__file__).parent


def regions_in(path, mapper="none"):
    analysis = analyse(source_to_llvm(path, ["-march=x86-64-v3"]), Options(strict=True, mapper=mapper))
    return {each.region.location.function: each for each in analysis.regions if each.offload}


def sized_region(compiled, **sizes):
    kernel = kernel_of(compiled.offload, compiled.schedule)
    likely = {each: sizes[each.name] for each in compiled.offload.region.constants if each.name in sizes}
    return kernel.graph, kernel.sizes_at(Guess(None, likely))


def opencl_in(path):
    return {each.kernel.name: each for each in kernels_in(compile_jobs(["-c", str(path)])[0])}


def sized_opencl(analysed, **sizes):
    kernel = opencl_kernel(analysed)
    return kernel.graph, kernel.sizes_at(Guess(None, launch_sizes(analysed, sizes)[0]))
