"""Blocks in ELF files."""

import io
from collections import defaultdict
from dataclasses import dataclass

import iced_x86 as iced
from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_x64
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from pglc.costmodels.block.splitting import Located, first_branch, split_blocks
from pglc.errors import PglcError

_RELOCATIONS = {number: name.removeprefix("R_X86_64_") for name, number in ENUM_RELOC_TYPE_x64.items()}
_ABSOLUTE = ("32", "32S", "64", "TPOFF32", "TPOFF64", "DTPOFF32", "DTPOFF64", "GOTOFF64", "PLTOFF64")
_RELATIVE = ("PC32", "PC64", "PLT32")
_THROUGH_TABLE = ("GOTPCREL", "GOTPCRELX", "REX_GOTPCRELX", "GOTTPOFF", "GOT32", "GOT64")
# An odd number of cache lines, since the model takes equal offsets in different pages for one address.
_SYMBOL_SPACING_BYTES = 0x10140


@dataclass(frozen=True)
class Symbol:
    """A name for `offset` in a section of code. Labels have no size."""

    name: str
    section: int
    offset: int
    size_bytes: int


@dataclass(frozen=True)
class ObjectCode:
    """The executable sections of an ELF file, by number, and the symbols in them."""

    sections: dict[int, bytes]
    symbols: list[Symbol]
    relocations: set[tuple[int, int]]  # by section and offset

    def functions(self) -> list[Symbol]:
        """The sized symbols, or else the whole sections."""
        sized = {(s.section, s.offset): s for s in self.symbols if s.size_bytes}
        whole = [Symbol("code", number, 0, len(code)) for number, code in self.sections.items() if code]
        return [sized[start] for start in sorted(sized)] or whole

    def code_of(self, function: Symbol) -> bytes:
        return self.sections[function.section][function.offset : function.offset + function.size_bytes]

    def names_symbol(self, section: int, start: int, end: int) -> bool:
        """Without a relocation, a symbol shows as an address that is relative to the instruction pointer."""
        decoded = iced.Decoder(64, self.sections[section][start:end])
        is_relocated = any((section, at) in self.relocations for at in range(start, end))
        return is_relocated or any(each.is_ip_rel_memory_operand for each in decoded)


def _relocated(elf: ELFFile, sections: dict[int, bytes]) -> tuple[dict[int, bytes], set[tuple[int, int]]]:
    """As if linked: each section, undefined symbol and entry of the offset table has its own address."""
    places: dict[object, int] = defaultdict(lambda: (len(places) + 1) * _SYMBOL_SPACING_BYTES)
    code, edited = {number: bytearray(each) for number, each in sections.items()}, set()
    for table in elf.iter_sections("SHT_RELA"):
        symbols, own = elf.get_section(table["sh_link"]), table["sh_info"]
        if own not in code or not isinstance(table, RelocationSection):
            continue
        if not isinstance(symbols, SymbolTableSection):
            raise ELFError(f"{table.name} has no symbol table")
        for entry in table.iter_relocations():
            kind, at, number = _RELOCATIONS.get(entry["r_info_type"]), entry["r_offset"], entry["r_info_sym"]
            symbol = symbols.get_symbol(number)
            if kind in _THROUGH_TABLE:
                value = places["entry", number]
            elif kind not in _ABSOLUTE + _RELATIVE:
                continue
            elif isinstance(symbol["st_shndx"], int):
                value = places[symbol["st_shndx"]] + symbol["st_value"]
            else:
                value = places["symbol", number]
            value += entry["r_addend"] - (0 if kind in (*_ABSOLUTE, "GOT32", "GOT64") else places[own] + at)
            size = 8 if kind.endswith("64") else 4
            code[own][at : at + size] = (value % 256**size).to_bytes(size, "little")
            edited.add((own, at))
    return {number: bytes(each) for number, each in code.items()}, edited


def read_object(name: str, contents: bytes) -> ObjectCode:
    try:
        elf = ELFFile(io.BytesIO(contents))
        if elf["e_machine"] != "EM_X86_64":
            raise PglcError(
                f"{name} holds {elf.get_machine_arch()} code, and the block models are for x86-64"
            )
        headers = list(elf.iter_sections())
        sections = {n: s.data() for n, s in enumerate(headers) if s["sh_flags"] & SH_FLAGS.SHF_EXECINSTR}
        sections, relocations = _relocated(elf, sections) if elf["e_type"] == "ET_REL" else (sections, set())
        symbols = [
            Symbol(symbol.name, number, symbol["st_value"] - headers[number]["sh_addr"], symbol["st_size"])
            for table in headers
            if isinstance(table, SymbolTableSection)
            for symbol in table.iter_symbols()
            if (number := symbol["st_shndx"]) in sections and symbol.name
        ]
    except (ELFError, OverflowError, ValueError) as error:
        raise PglcError(f"{name} is a damaged ELF file: {error}") from None
    return ObjectCode(sections, symbols, relocations)


def object_blocks(name: str, contents: bytes, function: str | None) -> list[Located]:
    """Every loop that is one basic block, and the body of every function that has no branch."""
    code = read_object(name, contents)
    functions = code.functions() if function is None else [s for s in code.symbols if s.name == function][:1]
    if not functions:
        raise PglcError(f"{name} has no {'code' if function is None else f'function named {function}'}")
    blocks, refusals = [], []
    for symbol in functions:
        body = code.code_of(symbol)
        place = f"{name}:{symbol.name}"
        branch = first_branch(body)
        returns = branch is not None and branch.flow_control == iced.FlowControl.RETURN
        if branch is None or (returns and branch.next_ip == len(body) and branch.ip):
            body = body if branch is None else body[: branch.ip]
            apart = code.names_symbol(symbol.section, symbol.offset, symbol.offset + len(body))
            blocks.append(Located(place, body, apart=apart))
            continue
        blocks += [
            Located(f"{place}+{span.start:#x}", span.code, apart=True)
            for span in split_blocks(body)
            if span.loops
        ]
        what = "the bytes do not decode" if branch.is_invalid else f"`{branch}` is a branch"
        refusals.append(f"{place}+{branch.ip:#x}: {what}, and no loop here is a single basic block")
    if not blocks:
        raise PglcError(refusals[0])
    return blocks
