"""Crosses programs with arrays, mapping choices and sizes, and labels them on the cycle simulator."""

import json
import random
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pglc.backends.cgra.cost import MappedFunction
from pglc.backends.cgra.planning.choices import MappingChoice
from pglc.backends.cgra.planning.loop import strategy_for
from pglc.costmodels.cgra.description import parse_architecture
from pglc.costmodels.cgra.launches import Assumptions
from pglc.driver.token_prompts import Prompter, Query
from pglc.errors import PglcError
from pglc.frontend.loops import SourceLoop
from pglc.support.pool import WORKER_LOCK, process_pool
from pglc.training.token.arrays import random_choice, random_description
from pglc.training.token.mutations import mutated
from pglc.training.token.programs import FAMILIES, FUNCTION, INPUT_DEPENDENT, Program, generated
from pglc.training.token.rewrites import is_sound, rewrites
from pglc.training.token.rows import VERSION, Row, prompts_of, read_rows

MOST_CYCLES = 1_000_000
_ARRAYS_PER_PROGRAM, _SIZES_PER_MAPPING = 9, 2
_LEAST_ITERATIONS, _MOST_ITERATIONS = 100, 30_000
_VALIDATION_SHARE = 0.1
_TASKS_IN_HAND = 96  # so that a kill loses few rewrites
_ROW_START = re.compile(rb'{"version": 1, "group": "-?\d+\.\d\.\d+", "stage"')


@dataclass(frozen=True)
class Task:
    """One program, which the three numbers decide. In the third stage, `rewrite` takes its place."""

    seed: int
    stage: int
    number: int
    rewrite: str | None = None

    @property
    def group(self) -> str:
        return f"{self.seed}.{self.stage}.{self.number}"

    def program(self) -> Program:
        rng, names = random.Random(self.group), list(FAMILIES)
        if self.stage == 3:
            names = [name for name in names if not FAMILIES[name].is_held_out and name not in INPUT_DEPENDENT]
        program = generated(rng, names[self.number % len(names)])
        return mutated(rng, program) if self.stage == 2 else program


def _costs(
    program: Program, function: MappedFunction, rng: random.Random
) -> tuple[dict[str, float], dict[str, float]] | None:
    """Where a count depends on data, the input is one that makes each such loop take `trips`."""
    trips = round(2 ** rng.uniform(1, 7)) if program.family in INPUT_DEPENDENT else 0
    iterations = _LEAST_ITERATIONS * (_MOST_ITERATIONS / _LEAST_ITERATIONS) ** rng.random()
    iterations *= function.architecture.lanes**0.5 / (trips or 1)
    sizes = program.sizes(rng, min(iterations, 200) if program.family == "triangle" else iterations)
    inputs: dict[str, dict[str, float]] = {
        "sparse": {"entries": trips * sizes["n"]},
        "early_exit": {"stops_after": trips},
        "convergence": {"tolerance": 0.5**trips},
    }
    assumptions = Assumptions(trips, samples=1) if trips else None
    if (trips and not function.mappings) or not 0 < function.cost(
        sizes, "analytic", assumptions
    ).cycles.value < MOST_CYCLES:
        return None
    cost = function.cost(sizes, "simulate", assumptions)
    assert cost.energy and cost.area
    modelled = {"energy_joules": cost.energy.value, "area_mm2": cost.area.value}
    costs = {"cycles": max(1, round(cost.cycles.value))} | {
        k: float(f"{v:.4g}") for k, v in modelled.items() if v
    }
    return {**sizes, **inputs.get(program.family, {})}, costs


def _crossed(program: Program, loops: Sequence[SourceLoop], rng: random.Random) -> Iterator[dict[str, Any]]:
    for _ in range(_ARRAYS_PER_PROGRAM):
        description = random_description(rng, may_use_presets=not FAMILIES[program.family].is_held_out)
        choice = random_choice(rng)
        try:
            array = parse_architecture(description)
            function = MappedFunction(loops, replace(strategy_for(array), choice=MappingChoice(**choice)))
            labels = [_costs(program, function, rng) for _ in range(_SIZES_PER_MAPPING)]
        except PglcError:  # a loop that pglc cannot cost
            continue
        for values, costs in filter(None, labels):
            yield {"cgra_source": description, "mapping": choice, "values": values, **costs}


def labelled(task: Task) -> list[dict[str, Any]]:
    """Its prompts are made too, while the program is at hand, so that training finds them in the cache."""
    program, rng = task.program(), random.Random(f"labels {task.group}")
    source = task.rewrite or program.source()
    split = "validation" if rng.random() < _VALIDATION_SHARE else "train"
    split = "test" if FAMILIES[program.family].is_held_out else split
    common = {"version": VERSION, "group": task.group, "stage": task.stage, "split": split}
    with WORKER_LOCK, tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        file, prompter = Path(scratch, "source.c"), Prompter()
        file.write_text(source)
        if task.rewrite and (source.split() == program.source().split() or not is_sound(source)):
            return []
        try:
            crossed = _crossed(program, prompter.loops(Query(file, FUNCTION)), rng)
            rows = [{**common, "source": source, "function": FUNCTION, **each} for each in crossed]
            prompts_of([Row(file, 0, each) for each in rows], file, prompter)
        except PglcError:  # clang made the loop a library call, or removed it
            return []
    return rows


def _finished(out: Path) -> set[str]:
    """The programs in the file. If a kill cut the last one short, it is removed."""
    content = out.read_bytes() if out.exists() else b""
    whole, _, torn = content.rpartition(b"\n\n")
    *lines, last = torn.split(b"\n")
    starts = {found and found[0] for found in map(_ROW_START.match, lines or [last])}
    if torn and ((len(starts) == 1 and None not in starts) or (whole and not lines)):
        with out.open("r+b") as file:
            file.truncate(len(whole) + 2 * bool(whole))
    elif torn:
        raise PglcError(f"{out} was not written by `pglc train token-labels`, and was left as it is")
    return {each.fields.get("group", "") for each in read_rows(out)} if whole else set()


def label(
    out: Path,
    programs: int,
    *,
    seed: int = 0,
    llm: str | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> int:
    """Adds the programs that `out` lacks, each followed by a blank line, and returns how many it then has.

    They are of the first two stages in turn, or with an `llm`, of the third.
    """
    done = _finished(out)
    tasks = [Task(seed, 3, at) if llm else Task(seed, 1 + at % 2, at // 2) for at in range(programs)]
    # They are written in order, so one that is absent before the last gave no rows.
    start = max((at + 1 for at, each in enumerate(tasks) if each.group in done), default=0)
    todo: Iterable[Task] = tasks[start:]
    if llm and todo:
        written = rewrites(llm, [each.program().source() for each in todo], seed)
        todo = (replace(each, rewrite=text) for each, text in zip(todo, written, strict=True))
    with process_pool(jobs, scheduler) as mapped, out.open("ab", buffering=0) as file:
        waiting = iter(todo)
        results = (mapped(labelled, some) for some in iter(lambda: list(islice(waiting, _TASKS_IN_HAND)), []))
        for count, rows in enumerate(chain.from_iterable(results), start=start + 1):
            if rows:
                file.write("".join(f"{json.dumps(each)}\n" for each in rows).encode() + b"\n")
                done.add(rows[0]["group"])
            if progress:
                progress(count, programs)
    return len(done)
