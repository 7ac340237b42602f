"""Splits a command line into pglc's own options and clang's."""

import codecs
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pglc.driver.targets import TARGETS
from pglc.errors import PglcError
from pglc.pipeline.options import CGRA_MODELS, LOG_VARIABLE, TUNING_METHODS, Options
from pglc.support.extras import check_extra
from pglc.support.files import config_directory

if TYPE_CHECKING:
    from pglc.driver.profiles import Profiling

FORMS = ("llvm", "mlir", "ptx", "opencl", "cgra")
_WITH_A_VALUE = ("--target", "--emit", "--cgra", "--cgra-model", "--mapper", "--ranker", "--print-after")
_PROFILE_FLAGS = ("--profile", "--profile-save", "--profile-use", "--profile-limit")
_SHOW_REFUSALS = ("-Rpass-missed", "-Reverything", "-fsave-optimization-record", "-foptimization-record")
_DEEPEST_RESPONSE_FILES = 32


@dataclass(frozen=True)
class Request:
    """`arguments` are clang's. If it is not `cached`, its compiles and its link may still share a `shelf`."""

    arguments: tuple[str, ...]
    options: Options
    emit: str | None = None
    print_passes: bool = False
    enabled: bool = True
    cached: bool = True
    shelf: Path | None = None
    profiling: "Profiling | None" = None


def parse(command_line: Sequence[str]) -> Request:
    request = Request((), Options(strict=os.environ.get("PGLC_STRICT", "0") not in ("", "0")))
    arguments: list[str] = []
    words = expanded(command_line)
    cgra = ranker = None
    mlir_inputs: list[int] = []
    for word in words:
        if word in _WITH_A_VALUE:
            word = f"{word}={next(words, '')}"
        name, _, value = word.partition("=")
        if name in _PROFILE_FLAGS:
            from pglc.driver.profiles import Profiling

            request = replace(request, profiling=(request.profiling or Profiling()).given(name, value))
        elif name == "--target" and value in TARGETS:
            request = replace(request, options=replace(request.options, target=value))
        elif name == "--emit":
            if value not in FORMS:
                raise PglcError(f"--emit takes one of {', '.join(FORMS)}, not '{value}'")
            request = replace(request, emit=value)
        elif word == "--print-passes":
            request = replace(request, print_passes=True)
        elif name == "--print-after":
            request = replace(request, cached=False, options=replace(request.options, print_after=value))
        elif name == "--cgra":
            cgra = value
        elif name == "--cgra-model":
            if value not in CGRA_MODELS:
                raise PglcError(f"--cgra-model takes {' or '.join(CGRA_MODELS)}, not '{value}'")
            request = replace(request, options=replace(request.options, cgra_model=value))
        elif name == "--mapper":
            request = replace(request, options=replace(request.options, mapper=_mapper(value)))
        elif name == "--ranker":
            ranker = value
        elif word == "--cgra-exact":
            check_extra("cgra", "ortools")
            request = replace(request, options=replace(request.options, cgra_exact=True))
        elif word in ("-fpglc", "-fno-pglc"):
            request = replace(request, enabled=word == "-fpglc")
        elif word in ("-fpglc-graph", "-fno-pglc-graph"):
            request = replace(request, options=replace(request.options, graph=word == "-fpglc-graph"))
        elif word == "-fno-pglc-cache":
            request = replace(request, cached=False, options=replace(request.options, tune_afresh=True))
        elif name == "--tune":
            if (method := "time" if word == name else value) not in TUNING_METHODS:
                raise PglcError(f"--tune takes {' or '.join(TUNING_METHODS)}, not '{value}'")
            check_extra("block", *["iced_x86"] * (method == "blocks"))
            request = replace(request, options=replace(request.options, tune=method))
        elif word.endswith(".mlir") and not word.startswith("-") and arguments[-1:] != ["-o"]:
            mlir_inputs.append(len(arguments))
            arguments.append(word)
        else:
            arguments.append(word)
    request = replace(request, options=replace(request.options, ranker=_ranker(ranker)))
    if LOG_VARIABLE in os.environ or any(word.startswith(_SHOW_REFUSALS) for word in arguments):
        request = replace(request, options=replace(request.options, explains=True))
    if request.emit in ("ptx", "opencl"):
        request = replace(request, options=replace(request.options, target="gpu"))
    if cgra is not None or "cgra" in (request.options.target, request.emit):
        request = replace(request, options=_with_cgra(request, "vector" if cgra is None else cgra))
    return replace(request, arguments=tuple(_lowered(arguments, mlir_inputs) if mlir_inputs else arguments))


def _lowered(arguments: list[str], inputs: list[int]) -> list[str]:
    from pglc.frontend.mlir_input import lowered_file, under_flags

    plain = [str(lowered_file(word)) if at in inputs else word for at, word in enumerate(arguments)]
    return [str(under_flags(word, plain)) if at in inputs else word for at, word in enumerate(plain)]


def _mapper(value: str) -> bytes | str:
    if value in ("shipped", "none"):
        return value
    if not value:
        raise PglcError("--mapper takes shipped, none, or a file that `pglc train mapper` wrote")
    from pglc.costmodels.mapper.model import checked_file

    return checked_file(Path(value))


def calibrated_ranker_path() -> Path:
    return config_directory() / "ranker.json"


def _ranker(value: str | None) -> bytes | str:
    """With no flag, it is the one from `pglc calibrate`, if there is one."""
    if value is None:
        calibrated = calibrated_ranker_path()
        value = str(calibrated) if os.access(calibrated, os.R_OK) else "shipped"
    if value in ("shipped", "none"):
        return value
    if not value:
        raise PglcError("--ranker takes shipped, none, or a file that `pglc train ranker` wrote")
    from pglc.costmodels.ranker.model import checked_file

    return checked_file(Path(value))


def _with_cgra(request: Request, source: str) -> Options:
    from pglc.costmodels.cgra.description import read_architecture

    target = "cgra" if request.emit == "cgra" else request.options.target
    if target == "cpu":
        raise PglcError(f"--cgra needs --target=cgra or --target=hetero, not --target={target}")
    if not source:
        raise PglcError("--cgra needs a preset or a file")
    return replace(request.options, target=target, cgra=read_architecture(source))


def expanded(words: Sequence[str], depth: int = 0) -> Iterator[str]:
    """Replace each @FILE by its words. As in clang, a name that is no file stays as it is."""
    for word in words:
        if not word.startswith("@") or not os.path.exists(word[1:]):  # noqa: PTH110, as it may be overlong
            yield word
            continue
        if depth == _DEEPEST_RESPONSE_FILES:
            raise PglcError(f"{word[1:]}: response files include each other without end")
        try:
            inner = shlex.split(os.fsdecode(Path(word[1:]).read_bytes().removeprefix(codecs.BOM_UTF8)))
        except ValueError as error:
            raise PglcError(f"{word[1:]}: {error}") from error
        if any("\0" in item for item in inner):
            raise PglcError(f"{word[1:]}: a response file must be UTF-8 text")
        yield from expanded(inner, depth + 1)
