"""The bundled clang: where it is, what its driver would run, and the IR that it gives the pipeline.

pglc does not interpret compiler flags. It asks clang's driver for its jobs (`-###`) and runs those, so every
flag, default and diagnostic is clang's own.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from pglc.errors import PglcError
from pglc.support.files import is_stream

LLVM_MAJOR = 22
MACHINE = os.uname().machine
HOST_TRIPLE = f"{MACHINE}-unknown-linux-gnu"
# Where Debian's packages put what the bundled clang lacks: OpenMP, and the sanitizers' libraries.
SYSTEM_LLVM = Path(f"/usr/lib/llvm-{LLVM_MAJOR}")
SYSTEM_RESOURCES = SYSTEM_LLVM / "lib" / "clang" / str(LLVM_MAJOR)

_EMULATIONS = {"elf_x86_64": "x86_64", "aarch64linux": "aarch64"}  # the linker's names for the machines
CODE_ACTIONS = ("-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)
_JOB = re.compile(rf"^(?: {_QUOTED.pattern})+\n", re.DOTALL | re.MULTILINE)
_BANNER = re.compile(r"^(clang version |Target: |Thread model: |InstalledDir: | \(in-process\)).*\n", re.M)
# Files that a compile writes besides its output. Only one of a source's compiles may write them.
_SIDE_FILES = (
    "-dependency-file",
    "-dependency-dot",
    "-serialize-diagnostic-file",
    "-stack-usage-file",
    "-opt-record-file",
)
_SIDE_FLAGS = (
    *_SIDE_FILES[1:],
    *("-R", "-mllvm", "-ftime-", "-print-", "-stats", "-fdebug-pass", "-fdump-", "-H", "-header-include"),
    *("-diagnostic-log", "-module-dependency", "-show-", "--show-", "-fmodule", "-load", "-fpass-plugin"),
)
_LONGEST_COMMAND_BYTES = 100_000


@cache
def zig() -> Path:
    """The one executable that holds clang, lld and ar."""
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise PglcError("the ziglang package, which holds pglc's clang, is missing: install pglc again")
    return Path(package.origin).with_name("zig")


def bundled_library() -> Path:
    """Clang's resource directory, which also holds the bundled C library's headers."""
    return zig().with_name("lib")


def glibc_version() -> tuple[int, int]:
    major, minor, *_ = re.findall(r"\d+", os.confstr("CS_GNU_LIBC_VERSION") or "")
    return int(major), int(minor)


def machine_in(triple: str) -> str | None:
    """The processor, if the triple is one that regions and the runtime are made for."""
    found = re.fullmatch(rf"({'|'.join(_EMULATIONS.values())})(-\w+)?-linux(-gnu)?", triple)
    return found[1] if found else None


def triple_for(arguments: Sequence[str]) -> str:
    """The one that clang's arguments ask for."""
    line = Job(tuple(arguments))
    return line.joined("--target=") or line.value("-target") or HOST_TRIPLE


def clang_command(arguments: Sequence[str]) -> list[str]:
    """Clang's driver, with its usual defaults for this machine except that no -O means -O3."""
    defaults = [f"--target={HOST_TRIPLE}", f"-resource-dir={bundled_library()}", "-O3"]
    if _links_with_lld(arguments):
        defaults += ["-fuse-ld=lld", f"--ld-path={zig()}"]
    return [
        str(zig()),
        "clang",
        "--start-no-unused-arguments",
        *defaults,
        "--end-no-unused-arguments",
        *arguments,
    ]


def _links_with_lld(arguments: Sequence[str]) -> bool:
    """The system's linker is the default, as in clang. The bundled one does what that cannot."""
    line = Job(tuple(arguments))
    if line.joined("--ld-path=") is not None:
        return False
    if chosen := line.joined("-fuse-ld="):
        return chosen == "lld"
    triple = triple_for(arguments)
    linker = "ld" if machine_in(triple) == MACHINE else f"{triple}-ld"
    return line.joined("-flto") is not None or not shutil.which(linker)


@contextmanager
def within_limits(command: Sequence[str], start: int = 1) -> Iterator[Sequence[str]]:
    """The command, with its arguments from `start` on in a response file if they might be too long."""
    if sum(map(len, command)) < _LONGEST_COMMAND_BYTES:
        yield command
        return
    start += command[0] == str(zig())
    with tempfile.NamedTemporaryFile(suffix=".rsp") as file:
        file.write(os.fsencode(quoted(command[start:])))
        file.flush()
        yield [*command[:start], f"@{file.name}"]


def quoted(words: Sequence[str]) -> str:
    """As clang prints a command, and as response files spell one."""
    return " ".join('"' + re.sub(r'(["\\$])', r"\\\1", word) + '"' for word in words)


def run(command: Sequence[str], start: int = 1, **streams: Any) -> subprocess.CompletedProcess[bytes]:
    """A tool inherits this process's descriptors, since its arguments may name them as /dev/fd/N."""
    with within_limits(command, start) as words:
        return subprocess.run(words, close_fds=False, **streams)


def run_tool(command: Sequence[str], stdin: bytes | None = None) -> bytes:
    """The output of a command that is expected to succeed. Its diagnostics are the error if it does not."""
    return run_heard(command, stdin)[0]


def run_heard(command: Sequence[str], stdin: bytes | None = None) -> tuple[bytes, bytes]:
    """As `run_tool`, with any warnings."""
    result = run(command, input=stdin, capture_output=True)
    if result.returncode:
        name = command[1].lstrip("-") if command[0] == str(zig()) else command[0]
        name = "clang" if name == "cc1" else name
        raise PglcError(f"{name} failed:\n{result.stderr.decode(errors='replace').rstrip()}")
    return result.stdout, result.stderr


@dataclass(frozen=True)
class Job:
    """One command of clang's driver. A compile's last three words are `-x LANGUAGE SOURCE`."""

    words: tuple[str, ...]

    @property
    def is_compile(self) -> bool:
        return self.words[1:2] == ("-cc1",)

    @property
    def is_link(self) -> bool:
        return "--eh-frame-hdr" in self.words or self.is_bundled_link

    @property
    def is_bundled_link(self) -> bool:
        return self.words[1:2] == ("ld.lld",)

    @property
    def action(self) -> str | None:
        """The form of code that a compile writes, if it writes code."""
        actions = [word for word in self.words if word in CODE_ACTIONS]
        return actions[-1] if self.is_compile and actions else None

    @property
    def is_for_lto(self) -> bool:
        return self.action == "-emit-llvm-bc" and self.joined("-flto=") is not None

    @property
    def language(self) -> str:
        return self.words[-2]

    @property
    def source(self) -> str:
        return self.words[-1]

    @property
    def machine(self) -> str | None:
        """As `machine_in`."""
        if self.is_link:
            return _EMULATIONS.get(self.value("-m") or "")
        return machine_in(self.value("-triple") or "")

    @property
    def is_native(self) -> bool:
        return self.machine == MACHINE

    def values(self, flag: str) -> list[str]:
        return [value for word, value in zip(self.words, self.words[1:], strict=False) if word == flag]

    def value(self, flag: str) -> str | None:
        return next(reversed(self.values(flag)), None)

    def joined(self, prefix: str) -> str | None:
        """What follows `prefix` in the last word that starts with it."""
        return next((word[len(prefix) :] for word in reversed(self.words) if word.startswith(prefix)), None)

    @property
    def optimiser_flags(self) -> tuple[str, ...]:
        """What makes clang's driver run this compile's passes on a module. Its attributes hold the rest."""
        switches = {"-vectorize-loops": "vectorize", "-vectorize-slp": "slp-vectorize"}
        return (
            f"-O{self.joined('-O') or 3}",
            *(f"-f{'no-' * (word not in self.words)}{name}" for word, name in switches.items()),
            *(word for word in self.words if word.endswith("unroll-loops") or word.startswith("-fveclib=")),
            *(word for value in self.values("-mllvm") for word in ("-mllvm", value)),
        )

    def with_value(self, flag: str, value: str) -> "Job":
        before = ("", *self.words)
        return Job(tuple(value if before[at] == flag else word for at, word in enumerate(self.words)))

    def with_flags(self, *flags: str) -> "Job":
        return Job((*self.words[:-3], *flags, *self.words[-3:]))

    def reading(self, language: str, source: str) -> "Job":
        return Job((*self.words[:-2], language, source))

    def quiet(self) -> "Job":
        """A compile that writes nothing but its output and its errors, and that keeps the names of values."""
        dropped = (*_SIDE_FILES, "-discard-value-names", "-v", "-H")
        before = ("", *self.words)
        kept = (
            word
            for at, word in enumerate(self.words)
            if word not in dropped and before[at] not in _SIDE_FILES and not word.startswith("-ftime-")
        )
        return Job(tuple(kept)).with_flags("-w")

    def heard(self) -> "Job":
        """As `quiet`, but it gives the user's warnings, none of which makes it fail."""
        kept = (it for it in self.quiet().words if it != "-Werror" and (it != "-w" or it in self.words))
        return Job(tuple(re.sub("^-Werror[=-]", "-W", each) for each in kept))

    @property
    def has_side_outputs(self) -> bool:
        """Whether it writes more than code, warnings and a dependency file."""
        flags = (each for each in self.words if not each.endswith("=pglc"))
        return any(each == "-v" or each.startswith(_SIDE_FLAGS) for each in flags)


@dataclass(frozen=True)
class Plan:
    """What clang's driver would run, and what it has to say about the command line."""

    jobs: tuple[Job, ...]
    diagnostics: str
    status: int


def plan(arguments: Sequence[str], scratch: Path) -> Plan:
    """The jobs of a command line, with their intermediate files in `scratch`."""
    environment = {**os.environ, "TMPDIR": str(scratch)}
    result = run(clang_command(["-###", *arguments]), capture_output=True, env=environment)
    text = os.fsdecode(result.stderr)
    jobs = tuple(_completed(_parse_job(match[0])) for match in _JOB.finditer(text))
    diagnostics = _JOB.sub("", text)
    if "-v" not in arguments and "-###" not in arguments:
        diagnostics = _BANNER.sub("", diagnostics)
    return Plan(jobs, under_own_name(diagnostics), result.returncode)


def under_own_name(diagnostics: str) -> str:
    return re.sub(r"^((?:\x1b\[\d*m)*)zig: ", r"\1pglc: ", diagnostics, flags=re.MULTILINE)


def _parse_job(line: str) -> Job:
    words = [re.sub(r"\\(.)", r"\1", word, flags=re.DOTALL) for word in _QUOTED.findall(line)]
    if words[1:2] in (["-cc1"], ["-cc1as"]):
        words[0] = str(zig())
    elif words[0] == str(zig()):
        words.insert(1, "ld.lld")
    return Job(tuple(words))


def _completed(job: Job) -> Job:
    """Give a compile the headers that clang's driver takes for granted."""
    if not job.is_compile or not job.is_native:
        return job
    searched = job.values("-internal-externc-isystem")
    if searched and not any(Path(directory, "stdio.h").exists() for directory in searched):
        job = job.with_flags(*bundled_libc_flags(MACHINE))
    # Sequential programs include omp.h too, for its clock.
    if "-fopenmp" in job.words or (searched and (SYSTEM_RESOURCES / "include" / "omp.h").exists()):
        job = job.with_flags("-internal-externc-isystem", str(Path(__file__).with_name("openmp")))
    return job


def bundled_libc_flags(machine: str) -> list[str]:
    family = "x86" if machine == "x86_64" else machine
    flags = [f"-D__GLIBC_MINOR__={glibc_version()[1]}"]
    for name in (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any"):
        flags += ["-internal-externc-isystem", str(bundled_library() / "libc" / "include" / name)]
    return flags


def unoptimised_llvm(job: Job, stdin: bytes | None = None) -> str:
    """The pipeline's input: a compile's module before LLVM's passes, with names, locations and pragmas."""
    return _read(job, job.quiet(), stdin, with_system_headers=False)[0]


def front_end(job: Job, stdin: bytes | None = None) -> tuple[str, bool]:
    """As `unoptimised_llvm`, with the job's dependency file. Also whether clang had nothing to say."""
    listing = job.value("-dependency-file")
    if not listing or is_stream(Path(listing)) or listing == "-":
        llvm, is_silent = _read(job, job.heard(), stdin, with_system_headers=False)
        return llvm, is_silent and not listing
    return _read(job, job.heard().with_flags("-dependency-file", listing), stdin, with_system_headers=True)


def _read(job: Job, form: Job, stdin: bytes | None, with_system_headers: bool) -> tuple[str, bool]:
    # Asking for remarks makes clang track locations without emitting DWARF. The last action wins.
    dropped = (*CODE_ACTIONS, *["-sys-header-deps"] * (not with_system_headers))
    kept = (word for word in form.words if word not in dropped and not word.startswith("-flto="))
    reader = Job(tuple(kept)).with_value("-o", "-")
    stdin = (stdin or b"") if job.source == "-" else None
    with tempfile.NamedTemporaryFile(prefix="pglc-") as headers:
        listing = ("-header-include-file", headers.name)
        text, said = run_heard(
            reader.with_flags("-emit-llvm", "-disable-llvm-passes", "-Rpass=pglc", *listing).words, stdin
        )
        files = [
            job.source,
            *(re.sub(r"\\(.)", r"\1", os.fsdecode(it)) for it in headers.read().splitlines()),
        ]
    llvm = text.decode(errors="replace")  # LLVM escapes everything but the file name in its first comment
    texts = {each: Path(each).read_bytes() for each in files if job.language != "ir" and Path(each).is_file()}
    has_orders = job.language != "ir" and _may_have_orders(job, [stdin or b"", *texts.values()])
    if not has_orders and not any(b"pragma omp" in each for each in texts.values()):
        return llvm, not said
    from pglc.toolchain.pragmas import with_pragmas

    preprocessed = run_tool(reader.with_flags("-E").words, stdin) if has_orders else b""
    return with_pragmas(llvm, preprocessed, texts), not said


def _may_have_orders(job: Job, texts: Sequence[bytes]) -> bool:
    """A look at the text spares most files a run of the preprocessor for `#pragma pglc`."""
    macros = map(os.fsencode, job.values("-D"))
    return "-ivfsoverlay" in job.words or any(b"pglc" in each for each in chain(macros, texts))


def compile_jobs(arguments: Sequence[str]) -> list[Job]:
    """The compile of each source on a command line, for reading its IR. What would be linked is ignored."""
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        planned = plan(["-Qunused-arguments", *arguments], Path(scratch))
    if planned.status:
        raise PglcError(re.sub(r"\Apglc: error: ", "", planned.diagnostics.rstrip()))
    jobs = [job for job in planned.jobs if job.action]
    if not jobs:
        raise PglcError("no C, C++ or LLVM IR file to compile was given")
    return jobs


def source_job(source: Path | str, flags: Sequence[str] = ()) -> Job:
    # Clang takes minutes to suggest a spelling for a very long name.
    return compile_jobs(["-fno-spell-checking", *flags, str(source)])[0]


def source_to_llvm(source: Path | str, flags: Sequence[str] = ()) -> str:
    """The pipeline's input for one file, under a C compiler's flags."""
    return unoptimised_llvm(source_job(source, flags))
