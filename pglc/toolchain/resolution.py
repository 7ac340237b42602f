"""Asks the linker which definitions it chooses, and reads its options for what could overrule that."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pglc.toolchain.clang import Job, run

_TRACED = re.compile(
    r"^(?:.*: )?(.+?)(?:\(([^()]*)\))?: (reference to|(?:common )?definition of) (\S+)$", re.M
)
_OPAQUE = re.compile(
    r"@.*|-d?T(?!text|data|bss|rodata).*|--?(default-)?script\b.*|--?just-symbols.*|-[ri]|--?relocatable"
)
_NAMES_NO_SYMBOL = ("-o", "-m", "-z", "-L", "-soname", "-h", "-rpath", "-dynamic-linker", "-u", "-e")


class Place(NamedTuple):
    """An object's file, and its name if that is an archive."""

    path: Path
    member: str


@dataclass(frozen=True)
class Trace:
    definitions: dict[str, set[Place]]
    references: dict[str, set[Place]]


def traced(link: Job, names: Iterable[str], scratch: Path, originals: Mapping[Path, Path]) -> Trace | None:
    """Links into `scratch`. None if that fails. Files that stand for `originals` are reported as those."""
    output = scratch / "trial"
    words = [*link.with_value("-o", str(output)).words, "--no-demangle"]
    if link.is_bundled_link:
        words += ["--lto-O0", "--lto-emit-llvm"]  # which stops before generating code
    words += [f"--trace-symbol={name}" for name in sorted(names)]
    result = run(words, capture_output=True, env={**os.environ, "LC_ALL": "C"})
    if result.returncode:
        return None

    @cache
    def place(file: str, member: str) -> Place:
        path = Path(file).resolve()
        return Place(originals.get(path, path), Path(member).name)

    trace = Trace({}, {})
    for file, member, kind, name in _TRACED.findall(os.fsdecode(result.stdout + result.stderr)):
        if not file.startswith(str(output)):
            table = trace.references if kind == "reference to" else trace.definitions
            table.setdefault(name, set()).add(place(file, member))
    return trace


def without_dependency_file(link: Job) -> Job:
    pairs = pairwise(("", *link.words))
    option = re.compile("--?dependency-file(=.*)?")
    return Job(
        tuple(it for before, it in pairs if not (option.fullmatch(it) or before.endswith("-dependency-file")))
    )


def is_opaque(link: Job) -> bool:
    """Whether a link is partial, or takes orders from a file that may redefine anything."""
    return any(map(_OPAQUE.fullmatch, link.words[1:])) or len(link.values("-o")) != 1


def mentioned(link: Job, scripts: Sequence[str]) -> set[str]:
    """The names in the values of options, such as --wrap and --defsym, and in scripts among the inputs."""
    values = (
        word.partition("=")[2] if word.startswith("-") else word
        for before, word in pairwise(link.words)
        if before not in _NAMES_NO_SYMBOL and ("/" not in word or "=" in word)
    )
    uncommented = (re.sub(r"(?s)/\*.*?\*/", "", each) for each in scripts)
    return {name for text in (*values, *uncommented) for name in re.findall(r"(?<![\w.$/])[\w.$]+", text)}


def allows_duplicates(link: Job) -> bool:
    return any(re.search("muldefs|allow-multiple-def", word) for word in link.words)


def allows_interposition(link: Job) -> bool:
    """Whether a loader may give calls of an exported function to another library's definition."""
    options = [word.lstrip("-").partition("=")[0] for word in link.words if word.startswith("-")]
    binding = [each for each in options if re.match("B(no-)?symbolic", each)]
    has_exceptions = any(each.startswith(("dynamic-list", "export-dynamic-symbol")) for each in options)
    is_symbolic = binding[-1:] in (["Bsymbolic"], ["Bsymbolic-functions"]) and not has_exceptions
    return not {"shared", "Bshareable", "G"}.isdisjoint(options) and not is_symbolic
