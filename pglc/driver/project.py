"""A program's source files, each with its own flags, from a command line or a compile_commands.json."""

import json
import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

from pglc.driver.request import expanded, parse
from pglc.errors import PglcError
from pglc.ir.remarks import Location, Remark
from pglc.toolchain import clang

SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".i", ".ii", ".cl", ".ll", ".mlir", ".s", ".S")
# These choose what is written, or write beside the user's own files.
_OUTPUT_WITH_VALUE = ("-o", "--output", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics")
_OUTPUT = re.compile(
    r"-[cSE]$|-M|-o(?!bj)|--output=|-Wp,-M|--?save-temps|-emit-llvm|-ftime-trace|-f\w+-optimization-record"
    r"|-foptimization-record"
)


@dataclass(frozen=True)
class Unit:
    """One compile. `source` and the paths in `flags` are relative to `directory`."""

    directory: Path
    source: str
    flags: tuple[str, ...]

    @property
    def path(self) -> Path:
        return (self.directory / self.source).resolve()

    def seen_from_here(self, remark: Remark) -> Remark:
        """With file names that can be opened from the working directory."""
        return remark.with_files(self.moved)

    def moved(self, location: Location) -> Location:
        if self.directory == Path.cwd() or not location.file:
            return location
        path = self.directory / location.file
        short = Path(os.path.normpath(path))  # a link keeps its name, which is the one that clang opens
        path = short if short.resolve() == path.resolve() else path
        return replace(location, file=os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path))


@dataclass(frozen=True)
class Project:
    """`link` is a command line on which each unit stands for its object.

    A database may hold several programs. `named` are the files that the user picked from it.
    """

    units: tuple[Unit, ...]
    link: tuple[str | Unit, ...]
    named: tuple[Unit, ...] = ()
    is_database: bool = False


def read_project(command_line: Sequence[str], database: Path | None = None) -> Project:
    words = _without_outputs(list(expanded(command_line)))
    sources = _sources(words)
    if database is None:
        if not sources:
            raise PglcError("no file to compile was given")
        units = {at: Unit(Path.cwd(), words[at], _flags_for(at, words, sources)) for at in sources}
        return Project(tuple(units.values()), tuple(units.get(at, word) for at, word in enumerate(words)))
    flags = [word for at, word in enumerate(words) if at not in sources]
    listed: dict[Path, Unit] = {}
    for unit in _entries(database / "compile_commands.json" if database.is_dir() else database):
        listed.setdefault(unit.path, replace(unit, flags=(*unit.flags, *flags)))
    paths = {Path(words[at]).resolve(): words[at] for at in sources}
    if absent := [name for path, name in paths.items() if path not in listed]:
        raise PglcError(f"{absent[0]} is not in {database}")
    everything = tuple(listed.values())
    return Project(everything, (*everything, *flags), tuple(listed[each] for each in paths), is_database=True)


def one_for_each_loop(remarks: Iterable[Remark]) -> list[Remark]:
    """Several files may include a loop, and a link may look at it again. The best stands, or the last."""
    best: dict[object, Remark] = {}
    for remark in remarks:
        at = remark.location
        key = (os.path.realpath(at.file), at.line, at.column, at.function)
        best[key] = max(remark, best.get(key, remark), key=lambda it: len(it.devices))
    return list(best.values())


def _sources(words: Sequence[str]) -> list[int]:
    """The positions of the words that clang's driver would compile or assemble."""
    if not words:
        return []
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        plan = clang.plan(["-Qunused-arguments", *parse(words).arguments, "-lm"], Path(scratch))
    if plan.status:
        raise PglcError(plan.diagnostics.removeprefix("pglc: error: ").rstrip())
    names = {job.source for job in plan.jobs if not job.is_link}
    if "-" in names:
        raise PglcError("a source on standard input cannot be read twice")
    return [at for at, word in enumerate(words) if word in names or word.endswith(".mlir")]


def _flags_for(source: int, words: Sequence[str], sources: Sequence[int]) -> tuple[str, ...]:
    """Only a language that is named before a file applies to it."""
    before = ("", *words)
    return tuple(
        word
        for at, word in enumerate(words)
        if at not in sources and not (at > source and (word.startswith("-x") or before[at] == "-x"))
    )


def _without_outputs(words: Sequence[str]) -> list[str]:
    return [
        word
        for before, word in zip(("", *words), words, strict=False)
        if before not in _OUTPUT_WITH_VALUE and word not in _OUTPUT_WITH_VALUE
        if before.startswith(("-X", "-mllvm")) or not _OUTPUT.match(word)
    ]


def _entries(database: Path) -> Iterator[Unit]:
    if not database.is_file():
        raise PglcError(
            f"there is no {database}: configure with cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON, or run bear"
        )
    try:
        units = [_entry(each, database.parent) for each in json.loads(database.read_bytes())]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise PglcError(
            f"{database}: expected a JSON list of objects with directory, file, and arguments or command"
        ) from error
    if not (known := [each for each in units if each.source.endswith(SUFFIXES)]):
        raise PglcError(f"{database} lists no C or C++ file")
    for unit in known:
        if not unit.path.is_file() or not unit.directory.is_dir():
            raise PglcError(f"{database} lists {unit.source} in {unit.directory}, which is not there")
        yield unit


def _entry(entry: dict[str, str], folder: Path) -> Unit:
    directory = (folder / entry["directory"]).resolve()
    words = list(entry["arguments"]) if "arguments" in entry else shlex.split(entry["command"])
    path = os.path.realpath(directory / entry["file"])

    def is_source(word: str) -> bool:
        return not word.startswith("-") and os.path.realpath(directory / word) == path

    # The compiler may stand behind a launcher, such as ccache.
    arguments = list(dropwhile(lambda word: not word.startswith(("-", "@")) and not is_source(word), words))
    is_cxx = any("++" in Path(word).name for word in words[: len(words) - len(arguments)])
    files = [f"@{directory / word[1:]}" if word.startswith("@") else word for word in arguments]
    flags = [word for word in _without_outputs(list(expanded(files))) if word != "--" and not is_source(word)]
    source = next(filter(is_source, arguments), entry["file"])
    return Unit(directory, source, (*["--driver-mode=g++"] * is_cxx, *flags))
