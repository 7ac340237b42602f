"""Where an executable's instructions stand in the source, from its DWARF 4 line tables."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile

_Place = tuple[int, int, int]  # the numbers of a file, a line and a column


class Position(NamedTuple):
    """Templates, macros and included files give one line to several functions."""

    path: Path
    function: str
    line: int
    column: int


class Origin(NamedTuple):
    """`positions` are the calls that were inlined, outermost first, and then the instruction's own."""

    source: Path
    positions: tuple[Position, ...]


def origins(executable: Path, addresses: Iterable[int]) -> dict[int, Origin]:
    """Of the addresses that have one."""
    with executable.open("rb") as file:
        dwarf: Any = ELFFile(file).get_dwarf_info()
        ranges = dwarf.get_aranges()
        by_unit: dict[int, list[int]] = {}
        for address in addresses:
            if ranges and (offset := ranges.cu_offset_at_addr(address)) is not None:
                by_unit.setdefault(offset, []).append(address)
        units = ((dwarf.get_CU_at(offset), own) for offset, own in by_unit.items())
        tables = ((_Table(dwarf, unit), own) for unit, own in units if unit["version"] == 4)
        return {address: table.origin(address) for table, own in tables for address in own}


class _Table:
    def __init__(self, dwarf: Any, unit: Any) -> None:
        self.dwarf, self.unit = dwarf, unit
        top, program = unit.get_top_DIE(), dwarf.line_program_for_CU(unit)
        directory = Path(os.fsdecode(_value(top, "comp_dir") or b""))
        self.source = (directory / os.fsdecode(_value(top, "name") or b"")).resolve()
        folders = [directory, *(directory / os.fsdecode(each) for each in program["include_directory"])]
        paths = (folders[each.dir_index] / os.fsdecode(each.name) for each in program["file_entry"])
        self.paths = [Path(), *(each.resolve() for each in paths)]
        self.rows = sorted(self._rows(program), key=lambda row: row[0])
        self.scopes = [
            (start, end, entry)
            for entry in unit.iter_DIEs()
            if entry.tag in ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
            for start, end in self._ranges(entry)
        ]

    def origin(self, address: int) -> Origin:
        scopes = [entry for start, end, entry in self.scopes if start <= address < end]
        after = bisect_right(self.rows, address, key=lambda row: row[0])
        places = [*map(_call_site, scopes[1:]), *(place for _, place in self.rows[after - 1 : after])]
        pairs = zip(map(_name, scopes), places, strict=False)
        return Origin(self.source, tuple(Position(self.paths[at[0]], name, *at[1:]) for name, at in pairs))

    def _rows(self, program: Any) -> Iterator[tuple[int, _Place]]:
        """Code with no line of its own goes with what precedes it. A discarded function is put at 0."""
        start = None
        for state in (each.state for each in program.get_entries() if each.state):
            start = state.address if start is None else start
            if state.end_sequence:
                start = None
            elif state.line and start:
                yield state.address, (state.file, state.line, state.column)

    def _ranges(self, entry: Any) -> Iterator[tuple[int, int]]:
        if "DW_AT_ranges" not in entry.attributes:
            if start := _value(entry, "low_pc"):
                yield start, start + _value(entry, "high_pc")
            return
        base = _value(self.unit.get_top_DIE(), "low_pc")
        for each in self.dwarf.range_lists().get_range_list_at_offset(_value(entry, "ranges"), self.unit):
            if isinstance(each, BaseAddressEntry):
                base = each.base_address
            else:
                yield base + each.begin_offset, base + each.end_offset


def _call_site(entry: Any) -> _Place:
    return _value(entry, "call_file"), _value(entry, "call_line"), _value(entry, "call_column")


def _name(entry: Any) -> str:
    if _value(entry, "abstract_origin"):
        entry = entry.get_DIE_from_attribute("DW_AT_abstract_origin")
    return os.fsdecode(_value(entry, "name") or b"")


def _value(entry: Any, name: str) -> Any:
    attribute = entry.attributes.get(f"DW_AT_{name}")
    return attribute.value if attribute else 0
