"""Finds the objects of a link that have an instruction to read the floating-point status register."""

import re
from collections.abc import Iterable, Iterator
from io import BytesIO

from pglc.toolchain.inputs import Input, Member
from pglc.toolchain.records import BITCODE, Record

# The first is stmxcsr or vstmxcsr, and the second `mrs x, fpsr`. Each starts with a literal, for speed.
_INSTRUCTIONS = {
    "x86_64": re.compile(rb"\xae(?<=[\x0f\xf8]\xae)[\x18-\x1f\x58-\x5f\x98-\x9f]"),
    "aarch64": re.compile(rb"\x44\x3b\xd5(?<=[\x20-\x3f]\x44\x3b\xd5)"),
}
_RUNTIME = re.compile(rb"pglc_get_settings")  # of which a launcher's object has a copy
_OBJECT = re.compile(rb"(?s)\x7fELF.{12}\x01\x00")
_EXECUTABLE_SECTION = 4


def with_status_reads(files: Iterable[Input], machine: str) -> Iterator[Member]:
    """Others' archives, such as libgcc or a BLAS, read it for their own arithmetic, and may not be used."""
    for file in (each for each in files if not each.path.name.startswith("crt")):
        own = (each for each in file.members() if not file.is_archive or Record.of(each.image))
        yield from (each for each in own if _reads(each.image, _INSTRUCTIONS[machine]))


def _reads(image: memoryview, instruction: re.Pattern[bytes]) -> bool:
    if image[: len(BITCODE)] == BITCODE:
        return re.search(rb"llvm\.x86\.sse\.stmxcsr", image) is not None
    if not _OBJECT.match(image) or not instruction.search(image):
        return False
    if _RUNTIME.search(image):
        return False
    from elftools.common.exceptions import ELFError  # which most links never need
    from elftools.elf.elffile import ELFFile

    try:
        sections = list(ELFFile(BytesIO(image)).iter_sections())
    except ELFError:  # the linker will say so
        return False
    code = (each for each in sections if each["sh_flags"] & _EXECUTABLE_SECTION)
    return any(instruction.search(each.data()) for each in code)
