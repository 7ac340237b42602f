"""The record that an object carries for the link: its module, a summary, and how to compile it again.

In ELF it is a section that linkers leave out and that `strip` takes for debug information. In bitcode it is a
block that readers skip. Either way it ends the file, with a digest of the whole file, so it is found without
parsing, and is void once any tool has edited the object.
"""

import hashlib
import json
import re
import struct
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pglc.toolchain.clang import Job, zig

SECTION = ".debug.pglc"
MAGIC = b"pglc.ir2"
BITCODE = b"BC\xc0\xde"
_SIZES = struct.Struct("<QQ?3x")  # of the notes and the module, and whether the link has anything to do
_TAIL = _SIZES.size + hashlib.sha256().digest_size + len(MAGIC)
_HEADER = struct.Struct("<40xQ12xHH")  # where the section headers are, how many, and which has the names
_SECTION = struct.Struct("<IIQQQQIIQQ")
_PROGBITS, _EXCLUDED, _MOST_SECTIONS = 1, 0x8000_0000, 0xFF00
_OWN_BLOCK = struct.pack("<I", 1 | 100 << 2 | 2 << 10)  # enters block 100, which LLVM does not use

# What only the front end reads, or what only a message shows. Those that name files are among them.
_WITH_VALUE = re.compile(
    r"-([IDUoF]|M[TQ]|i[a-z-]+|internal-[a-z-]+|c-isystem|cxx-isystem|resource-dir|dumpdir|ferror-limit"
    r"|dwarf-debug-flags|record-command-line|main-file-name|opt-record-\w+|working-directory)"
)
_ALONE = re.compile(
    r"-[WRI].*|-M[PVG]|-sys-header-deps|-f[\w-]+-(prefix-map|compilation-dir)=.*|-object-file-name=.*"
    r"|-f(color-diagnostics|message-length=.*|diagnostics-.*)"
)


def portable_flags(job: Job) -> list[str] | None:
    """The flags that compile a job's module anywhere. None if it needs or writes some other file."""
    flags, words = [], iter(job.quiet().words[2:-3])
    for word in words:
        if _WITH_VALUE.fullmatch(word):
            next(words, None)
        elif not _ALONE.fullmatch(word):
            flags.append(word)
    return flags if _are_portable(flags) else None


def _are_portable(flags: list[str]) -> bool:
    """Linking an object must not load a plugin or write a file of that object's choosing."""
    return not any(re.search(r"/|^@|^-+(load|fpass-plugin|split-dwarf)", each) for each in flags)


def packed(notes: dict[str, Any], llvm: str, waits: bool) -> bytes:
    parts = [zlib.compress(each.encode(), 3) for each in (json.dumps(notes), llvm)]
    padding = bytes(-sum(map(len, parts)) % 4)
    return b"".join([padding, *parts, _SIZES.pack(*map(len, parts), waits)])


def attached(image: bytes, record: bytes) -> bytes:
    size = len(record) + _TAIL - _SIZES.size
    if image.startswith(BITCODE):
        return _sealed(image + _OWN_BLOCK + struct.pack("<I", size // 4) + record)
    start = _with_section(image, size)
    return _sealed(start + record) if start else image


def _sealed(content: bytes) -> bytes:
    return content + hashlib.sha256(content).digest() + MAGIC


def _with_section(image: bytes, size: int) -> bytes | None:
    """An object up to the contents of a new last section."""
    table, count, names_at = _HEADER.unpack_from(image)
    if not 0 < count < _MOST_SECTIONS - 1:
        return None
    sections = [list(each) for each in _SECTION.iter_unpack(image[table : table + count * _SECTION.size])]
    start, length = sections[names_at][4:6]
    names = image[start : start + length] + SECTION.encode() + b"\0"
    if table + count * _SECTION.size == len(image):
        image = image[:table]
    sections[names_at][4:6] = len(image), len(names)
    edited = bytearray(image + names)
    edited += bytes(-len(edited) % 8)
    struct.pack_into("<Q", edited, 40, len(edited))
    struct.pack_into("<H", edited, 60, count + 1)
    contents = len(edited) + (count + 1) * _SECTION.size
    sections.append([length, _PROGBITS, _EXCLUDED, 0, contents, size, 0, 0, 1, 0])
    return bytes(edited) + b"".join(_SECTION.pack(*each) for each in sections)


@dataclass(frozen=True, eq=False)
class Record:
    """`image` is the whole object."""

    image: memoryview

    @classmethod
    def of(cls, image: memoryview) -> "Record | None":
        return cls(image) if len(image) > _TAIL and image[-len(MAGIC) :] == MAGIC else None

    @classmethod
    def alone(cls, record: bytes) -> "Record":
        """Of a module that has no object."""
        return cls(memoryview(_sealed(record)))

    @property
    def waits(self) -> bool:
        return bool(_SIZES.unpack_from(self.image[-_TAIL:])[2])

    @property
    def digest(self) -> bytes:
        return bytes(self.image[_SIZES.size - _TAIL : -len(MAGIC)])

    @property
    def is_intact(self) -> bool:
        content = self.image[: _SIZES.size - _TAIL]
        return hashlib.sha256(content).digest() == self.digest and _are_portable(self.notes["flags"])

    @cached_property
    def notes(self) -> dict[str, Any]:
        notes, module, _ = _SIZES.unpack_from(self.image[-_TAIL:])
        return dict(json.loads(zlib.decompress(self.image[-_TAIL - module - notes : -_TAIL - module])))

    @property
    def llvm(self) -> str:
        _, module, _ = _SIZES.unpack_from(self.image[-_TAIL:])
        return zlib.decompress(self.image[-_TAIL - module : -_TAIL]).decode()

    @property
    def job(self) -> Job:
        return Job((str(zig()), "-cc1", *self.notes["flags"], "-o", "-", "-x", "ir", "-"))
