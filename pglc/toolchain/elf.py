"""Two edits to the symbols of a little-endian ELF64 object, for which the bundled tools have no command."""

import struct
from collections.abc import Callable, Iterator

_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_SHT_SYMTAB = 2
_WEAK = 2 << 4


def weakened(image: bytes) -> bytes:
    """The object with all its definitions weak, so that a link may hold several copies of it."""
    edited = bytearray(image)
    for offset, _ in _definitions(image):
        edited[offset + 4] = _WEAK | edited[offset + 4] & 0xF
    return bytes(edited)


def without_definitions(image: bytes, unwanted: Callable[[str], bool]) -> bytes:
    """The object with some of its definitions turned into weak references."""
    edited = bytearray(image)
    for offset, name in _definitions(image):
        if unwanted(name):
            _SYMBOL.pack_into(edited, offset, _SYMBOL.unpack_from(image, offset)[0], _WEAK, 0, 0, 0, 0)
    return bytes(edited)


def _definitions(image: bytes) -> Iterator[tuple[int, str]]:
    """The offset and name of each symbol that the object defines for others."""
    (table,) = struct.unpack_from("<Q", image, 0x28)
    (count,) = struct.unpack_from("<H", image, 0x3C)
    sections = [_SECTION.unpack_from(image, table + index * _SECTION.size) for index in range(count)]
    for _, kind, _, _, start, size, strings, first_global, _, _ in sections:
        if kind != _SHT_SYMTAB:
            continue
        for offset in range(start + first_global * _SYMBOL.size, start + size, _SYMBOL.size):
            name, _, _, section, _, _ = _SYMBOL.unpack_from(image, offset)
            if section:
                begin = sections[strings][4] + name
                yield offset, image[begin : image.index(0, begin)].decode()
