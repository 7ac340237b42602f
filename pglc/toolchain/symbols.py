"""The symbols that an object shares with others, and two edits to them that the bundled tools cannot make."""

from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection


class Symbol(NamedTuple):
    name: str
    is_defined: bool
    is_weak: bool
    is_function: bool


def symbols(image: bytes) -> set[Symbol]:
    return {symbol for symbol, _, _ in _entries(ELFFile(BytesIO(image)))}


def weakened(image: bytes, undefine: Callable[[str], bool] = lambda _: False) -> bytes:
    """The object with its definitions weak, and with those that `undefine` picks turned into references."""
    elf, edited = ELFFile(BytesIO(image)), BytesIO(image)
    for symbol, entry, offset in _entries(elf):
        if symbol.is_defined:
            entry.st_info.bind = "STB_WEAK"
            if undefine(symbol.name):
                entry.st_shndx, entry.st_value, entry.st_size = "SHN_UNDEF", 0, 0
                entry.st_info.type, entry.st_other.visibility = "STT_NOTYPE", "STV_DEFAULT"
            edited.seek(offset)
            edited.write(elf.structs.Elf_Sym.build(entry))
    return edited.getvalue()


def _entries(elf: ELFFile) -> Iterator[tuple[Symbol, Any, int]]:
    """Each symbol that is not local, with its entry in the table and that entry's place in the file."""
    table = elf.get_section_by_name(".symtab")
    if not isinstance(table, SymbolTableSection):
        return
    for number in range(table["sh_info"], table.num_symbols()):
        found = table.get_symbol(number)
        info = found["st_info"]
        symbol = Symbol(
            found.name, found["st_shndx"] != "SHN_UNDEF", info.bind == "STB_WEAK", info.type == "STT_FUNC"
        )
        yield symbol, found.entry, table["sh_offset"] + number * table["sh_entsize"]
