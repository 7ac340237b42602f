"""`pglc cost kernel` for OpenCL C: the formulas that a launch function evaluates."""

from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path

from pglc.backends.gpu.cost import DEVICE
from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.cpu.sizes import Guess
from pglc.costmodels.estimate import Estimate, KernelCost
from pglc.costmodels.gpu.kernel import evaluated, rates_of
from pglc.driver.opencl.compile import kernels_in
from pglc.driver.opencl.launch import launch_seconds, launch_sizes
from pglc.errors import PglcError
from pglc.frontend.opencl.workload import GLOBAL_SIZES
from pglc.toolchain.clang import compile_jobs


def opencl_cost(
    file: Path, name: str, values: Mapping[str, int], device: str, model: str, flags: Sequence[str]
) -> KernelCost:
    """One launch, on one CPU thread or with its copies on the GPU."""
    if device not in ("cpu", "gpu") or model != "analytic":
        raise PglcError(f"{file}: OpenCL C has only the analytic model, for the cpu and the gpu")
    kernels = {each.kernel.name: each for each in kernels_in(compile_jobs([*flags, "-c", str(file)])[0])}
    if name not in kernels:
        raise PglcError(f"{file} has no kernel called {name}; it has {', '.join(kernels)}")
    workload = kernels[name].workload
    sizes, notes = launch_sizes(kernels[name], values)
    guess, rates = Guess(None, sizes), rates_of(DEVICE)
    items = prod(sizes[each] for each in GLOBAL_SIZES)
    if device == "cpu":
        cycles = items * evaluated(kernels[name].cycles, guess, rates)
        return KernelCost(Estimate.sum_of({"work-items": cycles}, "cycles", notes), cycles / CPU_HZ)
    seconds = launch_seconds(workload, guess)
    parts = {part: each * DEVICE.clock_mhz * 1e6 for part, each in seconds.items()}
    return KernelCost(Estimate.sum_of(parts, "cycles", notes), sum(seconds.values()))
