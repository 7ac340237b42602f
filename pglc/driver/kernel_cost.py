"""What the loops of one C function cost on a device."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from pglc.backends.cgra.cost import MappedFunction, total_cost
from pglc.backends.cgra.hardware.gates import ENERGIES, gate_level
from pglc.backends.cgra.hardware.liberty import read_library
from pglc.backends.cgra.hardware.synthesis import Synthesised
from pglc.backends.cgra.hardware.verilator import verilated
from pglc.backends.cgra.picture import draw
from pglc.backends.cgra.planning.choices import MappingChoice, Strategy
from pglc.backends.cgra.planning.loop import strategy_for
from pglc.backends.cpu.cost import cpu_cost
from pglc.backends.gpu.cost import gpu_cost
from pglc.costmodels.cgra.description import read_architecture
from pglc.costmodels.cgra.launches import GUESSED_ON_CPU, Assumptions
from pglc.costmodels.estimate import Estimate, KernelCost
from pglc.driver.cgra.inputs import Inputs, Kind, objects_of
from pglc.driver.profiles import covers, read_profile
from pglc.errors import PglcError
from pglc.frontend.instructions import source_name
from pglc.frontend.kernel_source import loops_of
from pglc.frontend.loops import SourceLoop
from pglc.ir import cgra as ir
from pglc.ir.operations import UNKNOWN_TRIPS
from pglc.toolchain.clang import source_to_llvm


class NotOnArray(PglcError):
    """No loop of the function runs on the CGRA."""

    def __init__(self, notes: Iterable[str]) -> None:
        super().__init__("\n".join(["no loop runs on the CGRA: use --device cpu for its cost", *notes]))


def on_array(cost: KernelCost) -> KernelCost:
    """The host's cycles alone must not pass for the array's."""
    if cost.cycles.breakdown.get("host") and not cost.cycles.breakdown["steady"]:
        raise NotOnArray(cost.cycles.notes)
    return cost


def estimate_kernel(
    file: str | os.PathLike[str],
    function: str,
    values: Mapping[str, float] | None = None,
    *,
    device: str = "cgra",
    model: str = "analytic",
    cgra: str | Path = "vector",
    exact: bool = False,
    flags: Sequence[str] = (),
    picture: Path | None = None,
    mapping: MappingChoice | None = None,
    inputs: Inputs | None = None,
    profile: Path | None = None,
    library: Path | None = None,
) -> KernelCost:
    """The cost of one call, given the `values` of the arguments and globals that it depends on.

    With `inputs`, which are the contents of arrays, the call is run. A saved `profile` gives mean counts.
    With a cell `library`, the model `rtl` takes energy and area from synthesis.
    """
    values, mapping = values or {}, mapping or MappingChoice()
    whole = {name: int(each) for name, each in values.items() if isinstance(each, int) or each.is_integer()}
    is_run = bool(inputs) or model == "rtl"
    if inputs and (device != "cgra" or model not in ("simulate", "rtl")):
        raise PglcError("--input needs --device cgra, and --model simulate or rtl")
    if library and (device, model) != ("cgra", "rtl"):
        raise PglcError("--library needs --model rtl")
    if profile and (device != "cgra" or is_run or model == "token"):
        raise PglcError("--profile-use needs --device cgra and --model analytic or simulate, and no --input")
    if Path(file).suffix == ".cl":
        from pglc.driver.opencl.cost import opencl_cost  # which loads MLIR

        return opencl_cost(Path(file), function, whole, device, model, flags)
    if device == "cgra" and model == "token":
        from pglc.driver.token_cost import Query, TokenModel  # which loads onnxruntime

        if exact or picture:
            raise PglcError("the token model maps nothing, so it has no exact mapping and no picture")
        return on_array(
            TokenModel().predict(Query(file, function, values, cgra=cgra, mapping=mapping, flags=flags))
        )
    if device == "cgra":
        strategy = replace(strategy_for(read_architecture(cgra), exact), choice=mapping)
        strategy = replace(strategy, mapper=cache(strategy.mapper))  # since a run plans the loops again
        loops = loops_of(Path(file), function, flags)
        mapped = MappedFunction(loops, strategy)
        if not mapped.mappings:
            raise NotOnArray(mapped.notes)
        if is_run:
            cost, hottest = _run(mapped, strategy, values, whole, inputs or {}, model, library)
        else:
            assumptions = _profiled(Path(file), flags, loops[0], profile) if profile else None
            cost, hottest = mapped.cost_and_hottest(whole, model, assumptions)
        if picture and not hottest:
            raise PglcError(
                "\n".join(["no loop runs on the CGRA, so there is nothing to draw", *cost.cycles.notes])
            )
        if picture and hottest:
            draw(hottest, cost.cycles.breakdown, picture)
        return on_array(cost)
    if device not in ("cpu", "gpu"):
        raise PglcError(f"there is no device called {device}: use cpu, gpu or cgra")
    if model != "analytic":
        raise PglcError(f"the model {model} is not available for the {device.upper()}: use analytic")
    return (gpu_cost if device == "gpu" else cpu_cost)(
        loops_of(Path(file), function, flags, for_cgra=False), whole
    )


def _guessing(loop: SourceLoop) -> Assumptions:
    """What is data may be guessed, but the arguments must be given."""
    return Assumptions(
        UNKNOWN_TRIPS, frozenset(source_name(a.value) for a in loop.flow.function.signature.args)
    )


def _profiled(file: Path, flags: Sequence[str], loop: SourceLoop, saved: Path) -> Assumptions:
    profile = read_profile(saved)
    if not covers(profile, str(file), source_to_llvm(file, flags)):
        raise PglcError(f"{saved} is not a profile of {file} as it is now, under these flags")
    return _guessing(loop)._replace(profile=profile)


def _run(
    mapped: MappedFunction,
    strategy: Strategy,
    values: Mapping[str, float],
    whole: Mapping[str, int],
    inputs: Inputs,
    model: str,
    library: Path | None,
) -> tuple[KernelCost, ir.Mapping | None]:
    """The array's cycles are counted. Those of any loops on the host are still modelled."""
    from pglc.driver.cgra.execution import executed  # which loads MLIR

    loop = mapped.parts[0].loop
    objects = objects_of(loop.program, loop.flow.function, values, inputs)
    traces = mapped.traces(whole, _guessing(loop), checks_names=False)
    array = strategy.architecture
    design = Synthesised(array, read_library(library)) if library else None
    hardware = gate_level(design) if design else verilated(array) if model == "rtl" else None
    launches, picojoules = executed(loop.program, loop.flow.function, strategy, objects, hardware)
    cpu_cycles, notes = sum(each.cpu_cycles for each in traces), mapped.verdicts
    if cpu_cycles and any(each.notes for each in traces):
        notes.append(GUESSED_ON_CPU)
    if seeded := [each.name for each in objects if each.kind is Kind.SEEDED]:
        notes.append(f"seeded data is in {', '.join(seeded)}")
    if not launches:
        raise NotOnArray([*notes, "with these inputs, its loops do not run or their guards fail"])
    notes.append("the results are the CPU's")
    if design:
        notes.append(f"energy and area are from the cells of {design.library.name}, but for the memories")
    cost, hottest = total_cost(array, launches, cpu_cycles, notes)
    if not design or not cost.energy:
        return cost, hottest
    joules = {name: each * 1e-12 for name, each in zip(ENERGIES, picojoules, strict=True)}
    joules |= {"leakage": design.leakage_watts * cost.seconds, "external": cost.energy.breakdown["external"]}
    area = Estimate.sum_of(design.area_mm2 | design.memory_mm2, "mm2")
    return replace(cost, energy=Estimate.sum_of(joules, "joules"), area=area), hottest
