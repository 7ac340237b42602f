"""Builds a project in a temporary folder, with the same commands that a user's own build would run."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from pglc.driver.project import Project, Unit, one_for_each_loop
from pglc.errors import PglcError
from pglc.ir.remarks import Location, Remark
from pglc.pipeline.options import LOG_VARIABLE
from pglc.report.remarks import read_log
from pglc.support.pool import cpu_count
from pglc.toolchain.clang import compile_jobs, run_tool, within_limits, zig
from pglc.toolchain.symbols import symbols

# Line tables and unwind tables change no instruction, and let a sample be traced to its loops.
PLAIN = (
    *("-fno-pglc", "-gdwarf-4", "-gline-tables-only", "-gcolumn-info", "-gdwarf-aranges"),
    *("-gno-split-dwarf", "-fdebug-info-for-profiling", "-fasynchronous-unwind-tables"),
)
_HIDES_SOURCE = re.compile(r"-s$|-Wl,(-s|-S|--strip-\w+)$|-fdebug-(prefix-map|compilation-dir)=")
_CODE_FLAG = re.compile(r"-[fO]|-m(?!llvm)|-pthread|-stdlib=|--(target|sysroot)=")
_CXX = (".cc", ".cpp", ".cxx", ".c++", ".C", ".ii")


class BuildError(PglcError):
    pass


@dataclass(frozen=True)
class Variant:
    """More `flags` for every file, and the `texts` that the compiler is to see in place of some files."""

    flags: tuple[str, ...] = ()
    texts: Mapping[Path, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Compiled:
    object: Path
    remarks: Sequence[Remark]

    @cached_property
    def functions(self) -> set[str]:
        """Those that it defines for other files. An object for link-time optimisation does not say."""
        image = self.object.read_bytes()
        found = symbols(image) if image.startswith(b"\x7fELF") else ()
        return {each.name for each in found if each.is_defined and each.is_function}


@dataclass(frozen=True)
class Build:
    """`remarks` have one entry for each loop, though several files may include it."""

    program: Path
    remarks: Sequence[Remark]
    units: Mapping[Unit, Compiled]
    flags: tuple[str, ...]


def usable(flags: Sequence[str]) -> list[str]:
    """Without those that would hide where the code came from."""
    kept = (word for word in flags if not _HIDES_SOURCE.match(word))
    return [re.sub("^-ffile-prefix-map=", "-fmacro-prefix-map=", word) for word in kept]


class Builder:
    def __init__(self, project: Project, scratch: Path) -> None:
        self.project, self.scratch = project, scratch

    def build(self, variant: Variant, earlier: Build | None = None) -> Build:
        """After an `earlier` build, the variant applies only to the files that see its texts."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        flags = (*variant.flags, *_overlay(variant.texts, folder))
        units = self._compiled(
            flags, folder, earlier.units if earlier else {}, {it.resolve() for it in variant.texts}
        )
        linked = _pglc([*self._link_line(units, folder), *flags], folder / "program", Path.cwd())
        return Build(folder / "program", _merged(units, linked), units, variant.flags)

    def remarks(self) -> list[Remark]:
        """A link has its say if there is a program, even one that lacks its libraries."""
        units, output = self._compiled((), self.scratch, {}, set()), self.scratch / "program"
        (log := _log_of(output)).touch()
        with suppress(PglcError):
            _pglc(self._link_line(units, self.scratch), output, Path.cwd())
        return _merged(units, read_log(log))

    def _compiled(
        self, flags: Sequence[str], folder: Path, earlier: Mapping[Unit, Compiled], changed: Set[Path]
    ) -> dict[Unit, Compiled]:
        def is_stale(unit: Unit) -> bool:
            files = {Path(each.location.file).resolve() for each in earlier[unit].remarks}
            return bool(changed & {unit.path, *files})

        stale = [each for each in self.project.units if each not in earlier or is_stale(each)]
        pool = ThreadPoolExecutor(cpu_count())
        try:
            return {
                **earlier,
                **dict(zip(stale, pool.map(partial(_compile, flags, folder), stale), strict=True)),
            }
        finally:
            pool.shutdown(cancel_futures=True)

    def with_probe(self, build: Build, source: str, *defines: str) -> Path:
        """The same program, linked with one of the C files of this folder."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        probe, path = str(folder / "probe.o"), str(Path(__file__).with_name(source))
        run_tool(compile_jobs(["-c", "-O2", "-fPIC", *defines, path, "-o", probe])[0].words)
        line = [probe, *self._link_line(build.units, folder), "-lrt", *build.flags]
        _pglc(line, folder / "program", Path.cwd())
        return folder / "program"

    def _link_line(self, units: Mapping[Unit, Compiled], folder: Path) -> list[str]:
        project = self.project
        is_cxx = any(it.source.endswith(_CXX) or "--driver-mode=g++" in it.flags for it in project.units)
        words = self._program_of_database(units, folder) if project.is_database else project.link
        line = [word if isinstance(word, str) else str(units[word].object) for word in words]
        before = ("", *line)
        line = [word for at, word in enumerate(line) if not word.startswith("-x") and before[at] != "-x"]
        return [*["--driver-mode=g++"] * is_cxx, *usable(line), "-lm", "-lpthread"]

    def _program_of_database(self, units: Mapping[Unit, Compiled], folder: Path) -> Sequence[str | Unit]:
        """A database records no link. If it has several programs, what the chosen one needs is taken."""
        project = self.project
        mains = [each for each in project.units if "main" in units[each].functions]
        chosen = [each for each in mains if each in project.named] or mains
        if len(chosen) != 1:
            names = "".join(f"\n  {each.path}" for each in chosen)
            raise PglcError(
                f"name one of the files that have a `main`:{names}"
                if chosen
                else "no file has a `main`, or -flto hides it: add -fno-lto"
            )
        flags = [word for word in chosen[0].flags if _CODE_FLAG.match(word)]
        if len(mains) == 1:
            return [*flags, *project.link]
        named = dict.fromkeys([*chosen, *project.named])
        others = [
            str(units[each].object) for each in project.units if each not in mains and each not in named
        ]
        run_tool([str(zig()), "ar", "qcs", str(folder / "others.a"), *others])
        return [*flags, *named, str(folder / "others.a"), *(it for it in project.link if isinstance(it, str))]


def explained(project: Project) -> list[Remark]:
    """What a build of the project says, or of the files that were named in it."""
    if project.named:
        link = (each for each in project.link if isinstance(each, str) or each in project.named)
        project = replace(project, units=project.named, link=tuple(link))
    with tempfile.TemporaryDirectory(prefix="pglc-", ignore_cleanup_errors=True) as scratch:
        return Builder(project, Path(scratch)).remarks()


def _merged(units: Mapping[Unit, Compiled], linked: Sequence[Remark]) -> list[Remark]:
    """Objects keep no directories, so the link knows a file by the end of its path."""
    compiled = [remark for each in units.values() for remark in each.remarks]

    def short(location: Location) -> Location:
        return replace(location, file=Path(location.file).name)

    loops = {short(each.location): each.location for each in compiled}
    files = {Path(each.location.file).name: each.location.file for each in compiled}

    def whole(at: Location) -> Location:
        return loops.get(short(at)) or replace(at, file=files.get(short(at).file, at.file))

    return one_for_each_loop([*compiled, *(each.with_files(whole) for each in linked)])


def _overlay(texts: Mapping[Path, str], folder: Path) -> list[str]:
    """Clang reads a copy under the file's own name, so that includes and `__FILE__` are what they were."""
    roots: list[dict[str, str]] = []
    for number, (path, text) in enumerate(texts.items()):
        (copy := folder / f"copy-{number}").write_bytes(os.fsencode(text))
        names = {os.path.normpath(path.absolute()), str(path.resolve())}
        roots += ({"type": "file", "name": each, "external-contents": str(copy)} for each in sorted(names))
    overlay = {"version": 0, "use-external-names": False, "roots": roots}
    (folder / "overlay.json").write_bytes(os.fsencode(json.dumps(overlay, ensure_ascii=False)))
    return ["-ivfsoverlay", str(folder / "overlay.json")] if texts else []


def _compile(flags: Sequence[str], folder: Path, unit: Unit) -> Compiled:
    output = Path(tempfile.mkdtemp(dir=folder), "unit.o")
    remarks = _pglc([*usable(unit.flags), *flags, "-c", unit.source], output, unit.directory)
    return Compiled(output, [unit.seen_from_here(each) for each in remarks])


def _log_of(output: Path) -> Path:
    return output.with_suffix(".remarks")


def _pglc(arguments: Sequence[str], output: Path, directory: Path) -> list[Remark]:
    (log := _log_of(output)).touch()
    # A database may be gcc's, with warnings that clang does not know or would make errors of.
    command = [sys.executable, "-P", "-m", "pglc", "-Qunused-arguments", "-w", *arguments, "-o", str(output)]
    with within_limits(command, start=4) as words:
        done = subprocess.run(
            words,
            cwd=directory,
            env={**os.environ, LOG_VARIABLE: str(log), "PWD": str(directory)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    diagnostics = done.stderr.decode(errors="replace").rstrip()
    if "there is no `main`" in diagnostics:
        raise PglcError("there is no `main` to run: add the file that has it, or use `pglc explain`")
    if done.returncode:
        raise BuildError(f"the program does not build:\n{diagnostics}")
    return read_log(log)
