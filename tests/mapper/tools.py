from pathlib import Path

from pglc.backends.cpu.target import Cpu
from pglc.backends.gpu.target import Gpu
from pglc.costmodels.cpu.sizes import Guess
from pglc.costmodels.mapper.regions import kernel_of
from pglc.costmodels.mapper.tables import Tables
from pglc.driver.opencl.compile import kernels_in
from pglc.driver.opencl.graph import opencl_kernel
from pglc.driver.opencl.launch import launch_sizes
from pglc.pipeline.analysis import analyse
from pglc.pipeline.options import Options
from pglc.toolchain.clang import compile_jobs, source_to_llvm

HERE = Path(__file__).parent


def regions_in(path, mapper="none"):
    """Each has a GPU version of its whole loop, whether or not that could win."""
    targets = [Cpu(), Gpu(Tables(mapper, True), always=True, shares=False)]
    analysis = analyse(source_to_llvm(path, ["-march=x86-64-v3"]), Options(strict=True), lambda: targets)
    return {each.offload.region.location.function: each for each in analysis.plans("gpu")}


def sized_region(plan, **sizes):
    kernel = kernel_of(plan.offload, plan.compiled.schedule)
    likely = {each: sizes[each.name] for each in plan.offload.region.constants if each.name in sizes}
    return kernel.graph, kernel.sizes_at(Guess(None, likely))


def opencl_in(path):
    return {each.kernel.name: each for each in kernels_in(compile_jobs(["-c", str(path)])[0])}


def sized_opencl(analysed, **sizes):
    kernel = opencl_kernel(analysed)
    return kernel.graph, kernel.sizes_at(Guess(None, launch_sizes(analysed, sizes)[0]))
