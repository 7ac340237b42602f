"""Labels generated kernels on this machine. All are compiled first, so that the timing runs alone."""

import math
import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pglc.costmodels.block.cpus import host_cpu
from pglc.costmodels.mapper.model import Machine
from pglc.driver import calibration
from pglc.errors import PglcError
from pglc.report.stats import read_stats
from pglc.support.pool import cpu_count, process_pool
from pglc.toolchain.cache import built_once, file_parts
from pglc.training.mapper.building import Batch, built, link
from pglc.training.mapper.labels import Labelled, read_labels, write_labels

MODELLED_GPU = "a100"
_HARNESS = Path(__file__).with_name("harness.c")

Report = Callable[[str], None]


def this_machine(gpu: str | None, threads: int) -> Machine:
    """`gpu` is cuda, opencl or model. None is for CUDA if it works, and else for the model."""
    device = None
    if gpu != "model":
        found = calibration.measure([gpu or "cuda"])
        if gpu and not found.device:
            raise PglcError(f"cannot measure {found.absences[0]}")
        device = found.device
    return Machine(host_cpu(), threads, device or MODELLED_GPU, device is not None)


def labelled(
    batches: Sequence[Batch], folder: Path, machine: Machine, enough_seconds: float, report: Report
) -> list[Labelled]:
    """A kernel's sizes rise until one call takes `enough_seconds`. What the folder holds is reused."""
    compile_batches(batches, folder, machine, cpu_count(), report)
    kernels = []
    for number, batch in enumerate(batches, 1):
        kernels += time_batch(batch, folder, machine, enough_seconds)
        report(f"timed {number} of {len(batches)} batches")
    return kernels


def compile_batches(
    batches: Sequence[Batch], folder: Path, machine: Machine, jobs: int, report: Report
) -> None:
    for path in sorted(folder.glob("*.json"))[:1]:
        _read(path, machine)
    pending = [each for each in batches if not (folder / f"{each.name}.json").exists()]
    with process_pool(jobs) as mapped:
        for number, _ in enumerate(mapped(partial(_compile, folder, machine), pending), 1):
            report(f"compiled {number} of {len(pending)} batches")


def _compile(folder: Path, machine: Machine, batch: Batch) -> None:
    kernels = built(batch, folder / f"{batch.name}.so", machine.is_gpu_measured)
    write_labels(folder / f"{batch.name}.json", machine, kernels)


def _read(path: Path, machine: Machine) -> list[Labelled]:
    stored, kernels = read_labels(path)
    if stored != machine:
        raise PglcError(
            f"{path.parent} holds labels for {stored}, and these are for {machine}: use another folder"
        )
    return kernels


def time_batch(batch: Batch, folder: Path, machine: Machine, enough_seconds: float) -> list[Labelled]:
    path, library = folder / f"{batch.name}.json", folder.absolute() / f"{batch.name}.so"
    kernels = _read(path, machine)
    if not any(each.jobs for each in kernels):
        return kernels
    kernels.sort(key=lambda each: each.jobs[0].split()[1])  # the harness fills its arrays once for each type
    on_cpu = _seconds(library, kernels, "cpu", machine.threads, enough_seconds)
    kernels = [replace(each, jobs=each.jobs[: len(on_cpu[each.name])]) for each in kernels]
    again = _seconds(library, kernels, "cpu", machine.threads, math.inf)  # a slow spell only adds time
    on_cpu = {name: tuple(map(min, seconds, again[name])) for name, seconds in on_cpu.items()}
    on_gpu = {each.name: tuple(sizes.gpu_seconds for sizes in each.ladder) for each in kernels}
    if machine.is_gpu_measured:
        on_gpu = _seconds(library, kernels, machine.gpu, machine.threads, 100 * enough_seconds)
    done = [
        Labelled(e.name, e.family, e.graph, e.ladder[:count], on_cpu[e.name][:count], on_gpu[e.name][:count])
        for e in kernels
        if (count := min(len(on_cpu[e.name]), len(on_gpu.get(e.name, ()))))
    ]
    write_labels(path, machine, done)
    library.unlink()
    return done


def _seconds(
    library: Path, kernels: Sequence[Labelled], device: str, threads: int, enough_seconds: float
) -> dict[str, tuple[float, ...]]:
    """A kernel is left out if any call of it that was meant for a GPU ran elsewhere."""
    stats = library.with_suffix(".stats")
    stats.unlink(missing_ok=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PGLC_")}
    environment |= {"PGLC_DEVICE": device, "PGLC_THREADS": str(threads)}
    done = subprocess.run(
        [_harness(), library, str(enough_seconds)],
        input="\n".join(job for each in kernels for job in each.jobs),
        env=environment | ({} if device == "cpu" else {"PGLC_STATS": str(stats)}),
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise PglcError(
            f"timing {library} on {device} ended with status {done.returncode}: {done.stderr.strip()}"
        )
    times = map(float, done.stdout.split())
    found = {each.name: tuple(filter(None, [next(times) for _ in each.jobs])) for each in kernels}
    if device == "cpu":
        return found
    calls = read_stats(stats) if stats.exists() else []
    stats.unlink(missing_ok=True)
    kept = {each.function for each in calls if each.device == device}
    kept -= {each.function for each in calls if each.device != device}
    return {name: seconds for name, seconds in found.items() if name in kept}


def _harness() -> Path:
    def build(directory: Path) -> None:
        link("-fno-pglc", "-O2", _HARNESS, "-o", directory / "harness")

    return built_once("mapper-harness", file_parts([_HARNESS]), build) / "harness"
