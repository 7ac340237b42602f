"""The objects that a link is given, alone or in archives, and the same link with some of them replaced."""

import mmap
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, pairwise
from os.path import isfile
from pathlib import Path
from tempfile import mkdtemp

from pglc.toolchain.clang import Job, run_tool, zig

_ARCHIVE, _THIN = b"!<arch>\n", b"!<thin>\n"
_BINARY = (b"\x7fELF", b"BC\xc0\xde", b"!<ar", b"!<th")
_HEADER_BYTES = 60


@dataclass(frozen=True, eq=False)
class Member:
    """An object. `path` is its own file, which one in an ordinary archive lacks."""

    name: str
    image: memoryview
    path: Path | None


@dataclass(frozen=True, eq=False)
class Input:
    """A file, and the places in the command that may mean it. One that is no archive is its own member."""

    path: Path
    places: list[int]
    content: memoryview

    @property
    def is_archive(self) -> bool:
        return self.content[: len(_ARCHIVE)] in (_ARCHIVE, _THIN)

    @property
    def is_text(self) -> bool:
        return self.content[:4] not in _BINARY

    def members(self) -> Iterator[Member]:
        if not self.is_archive:
            yield Member(self.path.name, self.content, self.path)
            return
        at, long_names = len(_ARCHIVE), b""
        while len(header := bytes(self.content[at : at + _HEADER_BYTES])) == _HEADER_BYTES:
            name, size, at = header[:16].rstrip(), header[48:58].strip(), at + _HEADER_BYTES
            if not size.isdigit():  # the linker will say so
                return
            image, is_index = self.content[at : at + int(size)], name in (b"/", b"//", b"/SYM64/")
            if name == b"//":
                long_names = bytes(image)
            elif name[1:].rstrip(b" /").isdigit() and name[:1] == b"/":
                name = long_names[int(name[1:].rstrip(b" /")) :].partition(b"\n")[0]
            own = Path(os.fsdecode(name.removesuffix(b"/")))
            if not is_index and self.content[: len(_THIN)] == _THIN:
                yield Member(own.name, _mapped(self.path.parent / own), (self.path.parent / own).resolve())
                continue
            if not is_index:
                yield Member(own.name, image, None)
            at += int(size) + int(size) % 2


def _mapped(path: Path) -> memoryview:
    try:
        with path.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except (OSError, ValueError):  # the second is for an empty file
        return memoryview(b"")


def inputs(link: Job) -> list[Input]:
    """Perhaps with some that the linker will pass over. Files that only a script names are missed."""
    folders = [word[2:] or following for word, following in pairwise(link.words) if word.startswith("-L")]

    def searched(*names: str) -> Iterator[str]:
        for name in names:
            yield from islice(filter(isfile, (f"{each}/{name}" for each in folders)), 1)

    places: dict[Path, list[int]] = {}
    for at, (before, word) in enumerate(pairwise(link.words), 1):
        if word.startswith("-l"):
            found = (
                searched(word[3:]) if word[2:3] == ":" else searched(f"lib{word[2:]}.a", f"lib{word[2:]}.so")
            )
        else:
            found = filter(isfile, [word] * (before not in ("-o", "-Map")))
        for each in found:
            places.setdefault(Path(each).resolve(), []).append(at)
    return [Input(path, found, _mapped(path)) for path, found in places.items()]


def replaced(
    link: Job, images: Mapping[Input, Mapping[int, bytes]], scratch: Path
) -> tuple[Job, dict[Path, Path]]:
    """With new images for some members, by their numbers. Also gives what each new file stands for."""
    words, originals = list(link.words), {}

    def fresh(name: str, original: Path | None) -> Path:
        folder = Path(mkdtemp(dir=scratch)).resolve()
        originals[folder / name] = original or folder / name
        return folder / name

    for each, new in images.items():
        paths = []
        for number, member in enumerate(each.members()):
            if member.path and number not in new:
                paths.append(member.path)
            else:
                paths.append(fresh(member.name, member.path))
                paths[-1].write_bytes(new.get(number, member.image))
        path = fresh(each.path.name, each.path) if each.is_archive else paths[0]
        if each.is_archive:
            kind = "qcsDT" if each.content[: len(_THIN)] == _THIN else "qcsD"
            run_tool([str(zig()), "ar", kind, str(path), *map(str, paths)])
        for at in each.places:
            words[at] = str(path)
    return Job(tuple(words)), originals
