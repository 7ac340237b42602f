"""Reads the architecture description language."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from pglc.costmodels.cgra.clock import clocked
from pglc.errors import PglcError
from pglc.ir.cgra_architecture import MOST_LANES, UNITS, Architecture

PRESETS = ("scalar", "vector", "large")  # each contains the one before
NAMES = (*PRESETS, "wide")
_VERSION = 1
_MOST_BYTES = 1 << 16
_LONGEST_SIDE = 16
_GRAMMAR = r"""
start: "cgra"i NUMBER (setting | section | grid)*
setting: NAME "=" NUMBER
section: NAME "{" setting* "}"
grid: "grid"i "{" row+ "}"
row: "[" NAME+ "]"
NAME: /[a-z_][a-z_0-9]*/i
%import common.SIGNED_NUMBER -> NUMBER
%ignore /#[^\n]*/
%ignore /[\s,;]+/
"""
_SPELLINGS = {"NAME": "a name", "NUMBER": "a number", "LBRACE": "'{'", "RBRACE": "'}'", "LSQB": "'['"}
_SPELLINGS |= {"RSQB": "']'", "EQUAL": "'='", "CGRA": "'cgra 1'", "GRID": "'grid'", "$END": "the end"}
_UNIT = ("latency", "registers", "energy_pj", "area_um2")
_KEYS = {
    "": ("clock_mhz", "lanes", "contexts", "bits"),
    "alu": _UNIT,
    "mul": (*_UNIT, "long_latency", "long_energy_pj"),
    "fpu": (*_UNIT, "long_latency", "long_energy_pj", "multiply_energy_pj"),
    "lsu": _UNIT,
    "rf": ("registers", "area_um2"),
    "mesh": ("tracks", "energy_pj", "area_um2"),
    "scratchpad": ("kib", "banks", "energy_pj", "area_um2_per_kib"),
    "dma": ("bytes_per_cycle", "burst_bytes"),
    "external": ("latency", "energy_pj_per_byte"),
}
_RANGES = {
    "clock_mhz": (1, 100_000), "lanes": (1, MOST_LANES), "contexts": (1, 256), "latency": (1, 31),
    "long_latency": (1, 31), "registers": (0, 64), "tracks": (1, 8), "kib": (1, 16384), "banks": (1, 64),
    "bytes_per_cycle": (1, 4096), "burst_bytes": (1, 4096), "external latency": (0, 100_000),
    "bits": (32, 64),
}  # fmt: skip


class _Fault(Exception):
    def __init__(self, where: Any, message: str) -> None:
        super().__init__(message)
        self.line, self.column = where.line, where.column


def read_architecture(source: str | Path) -> Architecture:
    """A preset, given its name as a string, or else the description in a file."""
    path = Path(__file__).with_name("presets") / f"{source}.cgra" if source in NAMES else Path(source)
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise PglcError(f"{source}: {error.strerror}; the presets are {', '.join(NAMES)}") from error
    return parse_architecture(text, str(source))


def parse_architecture(text: str, name: str = "<text>") -> Architecture:
    if len(text) > _MOST_BYTES:
        raise PglcError(f"{name}: a description is at most {_MOST_BYTES} characters long")
    try:
        return _architecture(_parser().parse(text))
    except UnexpectedToken as error:
        wanted = " or ".join(sorted(_SPELLINGS.get(each, each) for each in error.accepts or error.expected))
        found = f"'{error.token}'" if error.token else "the end"
        fault = _Fault(error, f"expected {wanted}, but found {found}")
    except UnexpectedCharacters as error:
        fault = _Fault(error, f"{error.char!r} has no meaning here")
    except _Fault as error:
        fault = error
    line = text.split("\n")[fault.line - 1].rstrip().replace("\t", " ")
    raise PglcError(f"{name}:{fault.line}:{fault.column}: {fault}\n  {line}\n  {'^':>{fault.column}}")


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", propagate_positions=True)


def _architecture(tree: Tree[Any]) -> Architecture:
    items: list[Any]
    version, *items = tree.children
    if version != str(_VERSION):
        raise _Fault(version, f"this release reads version {_VERSION} of the language, not {version}")
    grids = [each for each in items if each.data == "grid"]
    if len(grids) != 1:
        raise _Fault(grids[1].meta if grids else version, "a description needs exactly one grid")
    result = _with_settings(Architecture(_grid(grids[0])), "", [s for s in items if s.data == "setting"])
    seen = set()
    for token, *settings in (each.children for each in items if each.data == "section"):
        name = token.lower()
        if name not in _KEYS:
            raise _Fault(token, f"'{token}' is not a section; those are {', '.join(filter(None, _KEYS))}")
        if name in seen:
            raise _Fault(token, f"'{token}' is described twice")
        seen.add(name)
        result = replace(result, **{name: _with_settings(getattr(result, name), name, settings)})
    return clocked(replace(result, gives_clock=bool(result.clock_mhz)))


def _grid(tree: Any) -> tuple[tuple[str, ...], ...]:
    width = len(tree.children[0].children)
    for row in tree.children:
        for tile in row.children:
            if tile.lower() not in UNITS:
                raise _Fault(tile, f"'{tile}' is not a kind of tile; those are {', '.join(UNITS)}")
        if len(row.children) != width:
            raise _Fault(row.meta, f"this row has {len(row.children)} tiles, but the first has {width}")
    grid = tuple(tuple(tile.lower() for tile in row.children) for row in tree.children)
    if max(width, len(grid)) > _LONGEST_SIDE:
        raise _Fault(tree.meta, f"a grid is at most {_LONGEST_SIDE} tiles on a side")
    if not any("lsu" in row for row in grid):
        raise _Fault(tree.meta, "the grid has no lsu tile, so no data could reach it")
    return grid


def _with_settings(defaults: Any, section: str, settings: list[Any]) -> Any:
    values: dict[str, float] = {}
    for token, number in (each.children for each in settings):
        key = token.lower()
        if key not in _KEYS[section]:
            raise _Fault(token, f"'{token}' is not a setting here; those are {', '.join(_KEYS[section])}")
        if key in values:
            raise _Fault(token, f"'{token}' is set twice")
        values[key] = _number(section, key, number)
    return replace(defaults, **values)


def _number(section: str, key: str, token: Token) -> float:
    value = float(token)
    if key not in _RANGES:
        if not 0 <= value <= 1e12:
            raise _Fault(token, f"{key} must be from 0 to 1e12")
        return value
    least, most = _RANGES.get(f"{section} {key}", _RANGES[key])
    if not (least <= value <= most and value.is_integer()):
        raise _Fault(token, f"{key} must be a whole number from {least} to {most}")
    if key in ("lanes", "banks", "bits") and int(value).bit_count() != 1:
        raise _Fault(token, f"{key} must be a power of two")
    return int(value)
