"""Finds the parts of a link that may read the floating-point status without importing a function for it."""

import re
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

from pglc.toolchain.inputs import Input, Member
from pglc.toolchain.records import BITCODE, Record

# The first is stmxcsr or vstmxcsr, and the second `mrs x, fpsr`. Each starts with a literal, for speed.
_INSTRUCTIONS = {
    "x86_64": re.compile(rb"\xae(?<=[\x0f\xf8]\xae)[\x18-\x1f\x58-\x5f\x98-\x9f]"),
    "aarch64": re.compile(rb"\x44\x3b\xd5(?<=[\x20-\x3f]\x44\x3b\xd5)"),
}
_NAME = re.compile(rb"fe(?:testexcept|getexceptflag|getenv|holdexcept|updateenv)\0")  # as dlsym takes it
_RUNTIME = re.compile(rb"pglc_get_settings")  # of which a launcher's object has a copy
_OBJECT, _LIBRARY = (re.compile(rb"(?s)\x7fELF.{12}%b\x00" % kind) for kind in (b"\x01", b"\x03"))
_TOOLCHAINS = re.compile(r"crt|ld-|lib(c|m|mvec|gcc\w*|clang_rt|compiler_rt|(std)?c\+\+|pglc_\w+)[-.]")
_LOADED, _EXECUTABLE = 2, 4  # flags of a section


def with_status_reads(files: Sequence[Input], machine: str) -> Iterator[Member]:
    """Others' libraries, such as a BLAS, read it for their own arithmetic, so only what is called counts."""
    instruction, own, others = _INSTRUCTIONS[machine], list[Member](), list[Member]()
    for file in (each for each in files if not _TOOLCHAINS.match(each.path.name)):
        for each in file.members():
            is_own = Record.of(each.image) if file.is_archive else not _LIBRARY.match(each.image)
            (own if is_own else others).append(each)
    yield from (each for each in own if _reads(each.image, instruction))
    for each in (each for each in others if instruction.search(each.image)):
        names = b"|".join(re.escape(name.encode()) for name in _entries_to(each.image, instruction))
        if names and any(re.search(rb"(?:%b)\0" % names, it.image) for it in own):
            yield each


def _reads(image: memoryview, instruction: re.Pattern[bytes]) -> bool:
    if image[: len(BITCODE)] == BITCODE:  # whose strings are not plain to see
        return bool(
            re.search(rb"llvm\.x86\.sse\.stmxcsr", image) or (re.search(b"dlsym", image) and Record.of(image))
        )
    if not _OBJECT.match(image) or not (instruction.search(image) or _NAME.search(image)):
        return False
    loaded = (each for each in _sections(image) if each["sh_flags"] & _LOADED)
    return not _RUNTIME.search(image) and any(
        (instruction if each["sh_flags"] & _EXECUTABLE else _NAME).search(each.data()) for each in loaded
    )


def _entries_to(image: memoryview, instruction: re.Pattern[bytes]) -> Iterator[str]:
    """A shared library's functions that hold the instruction, or all those of an object that does."""
    is_shared = _LIBRARY.match(image)
    sections = _sections(image) if is_shared or _reads(image, instruction) else []
    for table in (it for it in sections if it["sh_type"] == ("SHT_DYNSYM" if is_shared else "SHT_SYMTAB")):
        for each in map(table.get_symbol, range(table["sh_info"], table.num_symbols())):
            if each["st_info"]["type"] == "STT_FUNC" and isinstance(each["st_shndx"], int):
                code = sections[each["st_shndx"]]
                start = code["sh_offset"] + each["st_value"] - code["sh_addr"]
                if not is_shared or instruction.search(image, start, start + each["st_size"]):
                    yield each.name


def _sections(image: memoryview) -> list[Any]:
    from elftools.common.exceptions import ELFError  # which most links never need
    from elftools.elf.elffile import ELFFile

    try:
        return list(ELFFile(BytesIO(image)).iter_sections())
    except ELFError:  # the linker will say so
        return []
