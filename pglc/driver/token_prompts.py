"""From a question about a function in a file to the token model's prompt."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from functools import lru_cache, partial
from numbers import Real
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from pglc.backends.cgra.cost import MappedFunction
from pglc.backends.cgra.planning.choices import MappingChoice, Strategy
from pglc.costmodels.cgra.bounds import least_mapping
from pglc.costmodels.cgra.description import read_architecture
from pglc.costmodels.cgra.launches import GUESSED_COUNT, GUESSED_ON_CPU, TAKEN_BRANCH, Assumptions
from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.token.cgra_prompt import Work, cgra_prompt, program_tokens
from pglc.costmodels.token.text_prompt import Text, read_text, text_prompt
from pglc.costmodels.token.tokens import ASSUMED, GUESSED, MOST_PROGRAM_TOKENS, Prompt, input_numbers
from pglc.errors import PglcError
from pglc.frontend.instructions import source_name
from pglc.frontend.kernel_source import loop_lengths, loops_of
from pglc.frontend.loops import SourceLoop
from pglc.ir.cgra import Mapping as CgraMapping
from pglc.ir.cgra_architecture import Architecture
from pglc.ir.decisions import worded
from pglc.ir.operations import UNKNOWN_TRIPS
from pglc.ir.remarks import Location, Refusal
from pglc.toolchain.clang import clang_command, run_tool

_SAMPLED_TRIPS = 6
_CACHED_FUNCTIONS = 64
# What nine in ten loops are taken to do, where the data decides it.
_LIKELY_TRIPS = (2, 200)
_LEAST_TAKEN = 0.25
_REDUCED = f"the function is over the limit of {MOST_PROGRAM_TOKENS} tokens, so only its loop nest was read"
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*(?:<.*>|"(.*?)").*', re.MULTILINE)


@dataclass(frozen=True)
class Query:
    """One call of a function. `values` are numbers or arrays, for its arguments and globals.

    It runs on `cgra`, unless `hardware` has the parameters of some other accelerator.
    """

    file: str | os.PathLike[str]
    function: str
    values: Mapping[str, ArrayLike] = field(default_factory=dict)
    _: KW_ONLY
    cgra: str | Path | Architecture = "vector"
    hardware: Mapping[str, float] | None = None
    mapping: MappingChoice = field(default_factory=MappingChoice)
    flags: Sequence[str] = ()


@dataclass(frozen=True)
class Reading:
    """A prompt, the parts of its baselines, and what a user should know of it.

    Where the cycles depend on data, `spread` has the likely least and most, as multiples of their baseline.
    """

    prompt: Prompt
    hertz: float | None
    notes: tuple[str, ...]
    cycles: Mapping[str, float] = field(default_factory=dict)
    joules: Mapping[str, float] = field(default_factory=dict)
    spread: Callable[[], tuple[float, float]] | None = None


def whole_numbers(values: Mapping[str, Any]) -> dict[str, int]:
    return {name: int(v) for name, v in values.items() if isinstance(v, Real) and float(v).is_integer()}  # type: ignore[call-overload]


def _names(loop: SourceLoop) -> dict[str, bool]:
    """The arguments and then the globals, and whether each is an integer."""
    names = {source_name(each.value): each.type[0] == "i" for each in loop.flow.function.signature.args}
    for name, variable in loop.module.variables.items():
        names.setdefault(source_name(name), variable.type[0] == "i" and not variable.is_constant)
    return names


def _loops(path: Path, _content: bytes, function: str, flags: tuple[str, ...]) -> list[SourceLoop]:
    return loops_of(path, function, flags)


def _lengths(path: Path, _content: bytes, function: str, flags: tuple[str, ...]) -> dict[Location, int]:
    return loop_lengths(path, function, flags)


def _text(path: Path, content: bytes, function: str, flags: tuple[str, ...]) -> Text:
    """Headers are read only if they are beside the file, since a vendor's tools may not be installed."""
    source = _INCLUDE.sub(
        lambda found: found[0] if found[1] and (path.parent / os.fsdecode(found[1])).is_file() else b"",
        content.removeprefix(b"\xef\xbb\xbf"),
    )
    command = clang_command(["-E", "-P", "-w", f"-I{path.parent}", *flags, "-x", "c", "-"])
    return read_text(run_tool(command, source).decode(errors="replace"), function)


class Prompter:
    """Keeps each function's analysis until its file changes."""

    def __init__(self) -> None:
        self._loops = lru_cache(maxsize=_CACHED_FUNCTIONS)(_loops)
        self._lengths = lru_cache(maxsize=_CACHED_FUNCTIONS)(_lengths)
        self._text = lru_cache(maxsize=_CACHED_FUNCTIONS)(_text)

    def _source(self, query: Query) -> tuple[Path, bytes, str, tuple[str, ...]]:
        path = Path(query.file)
        try:
            return path, path.read_bytes(), query.function, tuple(query.flags)
        except OSError as error:
            raise PglcError(f"cannot read {path}: {error.strerror}") from None

    def loops(self, query: Query) -> list[SourceLoop]:
        return self._loops(*self._source(query))

    def _length(self, query: Query, loop: SourceLoop) -> int:
        """A stored model reads its every digit, so it must stay what it was in training."""
        lengths = self._lengths(*self._source(query))
        return lengths.get(loop.location) or len(loop.flow.instructions_of(loop.loop))

    def read(self, query: Query) -> Reading:
        inputs = {name: input_numbers(name, value) for name, value in query.values.items()}
        if query.hardware is None:
            return self._for_cgra(query, inputs)
        chosen = {name: value for name, value in asdict(query.mapping).items() if value is not None}
        settings = {name: input_numbers(name, value)[0] for name, value in query.hardware.items()} | chosen
        text = self._text(*self._source(query))
        notes = ("pglc has no model of this hardware, so the answer rests on training or calibration for it",)
        hertz = settings.get("clock_mhz", 0) * 1e6 or None
        return Reading(text_prompt(text, settings, inputs), hertz, notes + (_REDUCED,) * text.is_reduced)

    def _for_cgra(self, query: Query, inputs: dict[str, list[float]]) -> Reading:
        array = query.cgra if isinstance(query.cgra, Architecture) else read_architecture(query.cgra)
        loops, values = self.loops(query), whole_numbers(query.values)
        function, names = (
            MappedFunction(loops, Strategy(array, least_mapping, query.mapping)),
            _names(loops[0]),
        )
        missing = frozenset(name for name, is_integer in names.items() if is_integer and name not in values)
        assumptions = Assumptions(UNKNOWN_TRIPS, missing, _SAMPLED_TRIPS)
        traces = function.traces(values, assumptions)
        guesses = tuple(dict.fromkeys(note for each in traces for note in each.notes))
        program, is_reduced = program_tokens(
            [
                body if analysed else self._length(query, loop)
                for (loop, _, analysed), body in zip(function.parts, function.bodies, strict=True)
            ]
        )
        hertz = array.clock_mhz * 1e6
        order = [*(name for name in names if name in inputs), *sorted(inputs.keys() - names.keys())]
        on_cpu = function.on_cpu().traces(
            {name: values[name] for name in values if name in names}, assumptions
        )
        prompt, cycles, joules = cgra_prompt(
            program,
            array,
            [Work(s.launch.mapping, s.values, n) for each in traces for s, n in each.launches.items() if n],
            (each for name in order for each in inputs[name]),
            sum(each.cpu_cycles for each in traces) / CPU_HZ * hertz,
            sum(each.cpu_cycles for each in on_cpu) / CPU_HZ * hertz,
            GUESSED if GUESSED_COUNT in guesses else ASSUMED if guesses else None,
        )
        notes = [f"line {at.line}: {_expected(each)}" for at, each in function.outcomes]
        is_data = prompt.baselines[0] and {GUESSED_COUNT, GUESSED_ON_CPU, TAKEN_BRANCH}.intersection(guesses)
        spread = partial(_spread, function, values, assumptions, prompt.baselines[0]) if is_data else None
        return Reading(prompt, hertz, (*notes, *guesses, *[_REDUCED] * is_reduced), cycles, joules, spread)


def _spread(
    function: MappedFunction, values: Mapping[str, int], assumptions: Assumptions, baseline: float
) -> tuple[float, float]:
    ends = []
    for trips in _LIKELY_TRIPS:
        cost = function.cost(values, "analytic", assumptions._replace(trips=trips)).cycles
        guessed_on_cpu = cost.breakdown.get("host", 0) * (GUESSED_ON_CPU in cost.notes)
        ends.append((cost.value + guessed_on_cpu * (trips / UNKNOWN_TRIPS - 1)) / baseline)
    return min(*ends, 1) * (_LEAST_TAKEN if TAKEN_BRANCH in cost.notes else 1), max(*ends, 1)


def _expected(outcome: CgraMapping | Refusal) -> str:
    if isinstance(outcome, Refusal):
        return f"stays on the CPU, since {outcome.reason}"
    return f"not mapped, but at best {worded(outcome.decisions)}"
