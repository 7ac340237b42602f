"""What the loops of one C function cost on a device."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pglc.backends.cgra.cost import MappedFunction
from pglc.backends.cgra.picture import draw
from pglc.backends.cgra.planning.choices import MappingChoice
from pglc.backends.cgra.planning.loop import strategy_for
from pglc.backends.cpu.cost import cpu_cost
from pglc.backends.gpu.cost import gpu_cost
from pglc.costmodels.cgra.description import read_architecture
from pglc.costmodels.estimate import KernelCost
from pglc.errors import PglcError
from pglc.frontend.kernel_source import loops_of


def estimate_kernel(
    file: str | os.PathLike[str],
    function: str,
    values: Mapping[str, int] | None = None,
    *,
    device: str = "cgra",
    model: str = "analytic",
    cgra: str | Path = "vector",
    exact: bool = False,
    flags: Sequence[str] = (),
    picture: Path | None = None,
    mapping: MappingChoice | None = None,
) -> KernelCost:
    """The cost of one call, given the `values` of the integer arguments and globals that it depends on."""
    if Path(file).suffix == ".cl":
        from pglc.driver.opencl.cost import opencl_cost  # which loads MLIR

        return opencl_cost(Path(file), function, values or {}, device, model, flags)
    mapping = mapping or MappingChoice()
    if device == "cgra" and model == "token":
        from pglc.driver.token_cost import Query, TokenModel  # which loads onnxruntime

        if exact or picture:
            raise PglcError("the token model maps nothing, so it has no exact mapping and no picture")
        return TokenModel().predict(
            Query(file, function, values or {}, cgra=cgra, mapping=mapping, flags=flags)
        )
    if device == "cgra":
        strategy = replace(strategy_for(read_architecture(cgra), exact), choice=mapping)
        mapped = MappedFunction(loops_of(Path(file), function, flags), strategy)
        cost, hottest = mapped.cost_and_hottest(values or {}, model)
        if picture and not hottest:
            raise PglcError(
                "\n".join(["no loop runs on the CGRA, so there is nothing to draw", *cost.cycles.notes])
            )
        if picture and hottest:
            draw(hottest, cost.cycles.breakdown, picture)
        return cost
    if device not in ("cpu", "gpu"):
        raise PglcError(f"there is no device called {device}: use cpu, gpu or cgra")
    if model != "analytic":
        raise PglcError(f"the model {model} is not available for the {device.upper()}: use analytic")
    return (gpu_cost if device == "gpu" else cpu_cost)(loops_of(Path(file), function, flags), values or {})
