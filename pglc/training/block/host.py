"""A data set for this machine's CPU, split by program."""

import csv
import hashlib
import math
import random
import statistics
import sysconfig
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import track

from pglc.costmodels.block.cpus import host_cpu
from pglc.costmodels.block.decoding import decode
from pglc.errors import PglcError
from pglc.support.files import replacing
from pglc.support.tables import read_rows
from pglc.training.block.data import Dataset, Sample, parse_row
from pglc.training.block.gathering import find_programs, gather
from pglc.training.block.generated import generated_loops
from pglc.training.block.profiler import CROWDED, TOLERANCE, UNSTABLE, Dropped, Profiler, profiler

ORDINARY_BLOCKS = 32_000
MAX_BLOCKS = 64_000
GENERATED_PROGRAMS = 50
ATTEMPTS = 6
SYSTEM_ROOTS = (Path("/usr/bin"), Path("/usr/lib"), Path("/usr/lib64"), Path(sysconfig.get_path("platlib")))
_COLUMNS = ("format", "cpu", "program", "split", "hex", "cycles", "repeat_cycles")
_FORMAT = "1"

Item = TypeVar("Item")


@dataclass(frozen=True)
class Measurement:
    """`repeat_cycles` comes from a later run that had no say in `cycles`. It is NaN if that run failed."""

    program: str
    split: str
    code: bytes
    cycles: float
    repeat_cycles: float


def host_dataset(roots: Sequence[Path], kept_in: Path | None, report: Callable[[str], None]) -> Dataset:
    """Measure blocks from the programs under `roots`, unless `kept_in` already holds measurements.

    With no `roots`, they come from the system's programs and from generated ones.
    """
    if kept_in and kept_in.exists():
        cpu, measurements = read_measurements(kept_in)
        report(f"reusing the {len(measurements)} measurements in {kept_in}")
    else:
        sources = _gather(roots, report) if roots else _generated() | _gather(SYSTEM_ROOTS, report)
        cpu, measurements = host_cpu(), measured(sources, report)
        if kept_in:
            write_measurements(kept_in, cpu, measurements)
    if changes := repeat_errors(measurements):
        mean, median = statistics.mean(changes), statistics.median(changes)
        report(f"measured again, {len(changes)} blocks differ by {mean:.2%} on average (median {median:.2%})")
    splits: dict[str, list[Sample]] = {"train": [], "validation": [], "test": []}
    for each in measurements:
        splits[each.split].append(Sample(each.code, decode(each.code), (each.cycles,)))
    return Dataset((cpu,), **splits)


def repeat_errors(measurements: Iterable[Measurement]) -> list[float]:
    return [abs(m.repeat_cycles / m.cycles - 1) for m in measurements if not math.isnan(m.repeat_cycles)]


def split_programs(names: Iterable[str]) -> dict[str, str]:
    """Each program's split, 80:10:10, with the training programs first."""
    shuffled = sorted(names, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
    if len(shuffled) < 3:
        raise PglcError(f"found {len(shuffled)} compiled programs, and holding some out takes at least 3")
    held_out = max(1, len(shuffled) // 10)
    splits = ["train"] * (len(shuffled) - 2 * held_out) + ["validation"] * held_out + ["test"] * held_out
    return dict(zip(shuffled, splits, strict=True))


def _gather(roots: Sequence[Path], report: Callable[[str], None]) -> dict[bytes, tuple[str, str]]:
    """Each block's program and split. A block that programs share goes to the earliest split only."""
    programs = find_programs(roots)
    sources: dict[bytes, tuple[str, str]] = {}
    for name, split in _progress(split_programs(programs).items(), "Gathering"):
        found = gather(programs[name], -(-ORDINARY_BLOCKS // len(programs)), sources)
        sources.update(dict.fromkeys(found, (name, split)))
    chosen = random.Random(0).sample(list(sources.items()), min(len(sources), MAX_BLOCKS))
    report(f"gathered {len(chosen)} blocks from {len(programs)} programs")
    return dict(chosen)


def _generated() -> dict[bytes, tuple[str, str]]:
    seeds = {f"generated-{seed}": seed for seed in range(GENERATED_PROGRAMS)}
    sources: dict[bytes, tuple[str, str]] = {}
    for name, split in _progress(split_programs(seeds).items(), "Generating"):
        sources = dict.fromkeys(generated_loops(seeds[name]), (name, split)) | sources
    return sources


def measured(sources: dict[bytes, tuple[str, str]], report: Callable[[str], None]) -> list[Measurement]:
    """A block is kept if two passes, well apart in time, agree. Test blocks are then measured once more."""
    with profiler() as timer:
        first = _pass(timer, sources, "Measuring")
        good = {code: cycles for code, cycles in first.items() if not isinstance(cycles, Dropped)}
        dropped = Counter(result.reason for result in first.values() if isinstance(result, Dropped))
        kept = {}
        for code, again in _pass(timer, good, "Confirming").items():
            if isinstance(again, Dropped):
                dropped[again.reason] += 1
            elif abs(again / good[code] - 1) > TOLERANCE:
                dropped[UNSTABLE] += 1
            else:
                kept[code] = (good[code] + again) / 2
        repeats = _pass(timer, [code for code in kept if sources[code][1] == "test"], "Repeating")
    for reason, count in dropped.most_common():
        report(f"dropped {count}: the block {reason}")
    report(f"kept {len(kept)} blocks")
    repeated = {code: cycles for code, cycles in repeats.items() if not isinstance(cycles, Dropped)}
    return [
        Measurement(*sources[code], code, cycles, repeated.get(code, math.nan))
        for code, cycles in kept.items()
    ]


def _pass(timer: Profiler, codes: Iterable[bytes], description: str) -> dict[bytes, float | Dropped]:
    """Measure each block. In a virtual machine the core is shared in spells, so come back to those it hit."""
    results: dict[bytes, float | Dropped] = dict.fromkeys(codes, Dropped(CROWDED))
    for _ in range(ATTEMPTS):
        waiting = [code for code, result in results.items() if result == Dropped(CROWDED)]
        for code in _progress(waiting, description):
            results[code] = timer.measure(code)
    return results


def _progress(items: Iterable[Item], description: str) -> Iterable[Item]:
    console = Console(stderr=True)
    return track(list(items), description, console=console, transient=True, disable=not console.is_terminal)


def write_measurements(path: Path, cpu: str, measurements: Iterable[Measurement]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_COLUMNS)
        for m in measurements:
            # The prefix keeps a spreadsheet from reading a file's name as a formula, or hex as a number.
            code, times = f"0x{m.code.hex()}", (f"{m.cycles:.4f}", f"{m.repeat_cycles:.4f}")
            writer.writerow((_FORMAT, cpu, f"./{m.program}", m.split, code, *times))


def read_measurements(path: Path) -> tuple[str, list[Measurement]]:
    """The CPU's name and its measurements."""
    measurements, cpu = [], None
    for row in read_rows(path, _COLUMNS):
        place = row.place
        version, cpu, program, split, text, cycles, repeat = (row.cells[each] for each in _COLUMNS)
        if version != _FORMAT:
            raise PglcError(f"{place}: format {version} is not one that this pglc reads: upgrade pglc")
        if split not in ("train", "validation", "test"):
            raise PglcError(f"{place}: the split must be train, validation or test, not {split!r}")
        first = parse_row(place, text, cycles)
        again = math.nan if repeat in ("", "nan") else parse_row(place, text, repeat).cycles[0]
        measurements.append(
            Measurement(program.removeprefix("./"), split, first.code, first.cycles[0], again)
        )
    if cpu is None:
        raise PglcError(f"{path} holds no measurements: delete it to measure again")
    return cpu, measurements
