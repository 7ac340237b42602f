"""What synthesis and the gate-level simulation need of a cell library in Liberty's format."""

import gzip
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from lark import Lark, LarkError, Tree

from pglc.errors import PglcError
from pglc.toolchain.cache import built_once

MOST_INPUTS = 6
_COLUMNS = [sum(1 << row for row in range(64) if row >> at & 1) for at in range(MOST_INPUTS)]
_STATEMENT = re.compile(r'(\w+)\s*(?::\s*("[^"]*"|[^;\n]*)|\(((?:"[^"]*"|[^)])*)\)\s*(\{)?)|(\})')
_POWER_GROUPS = re.compile(r"\b(?:internal|leakage)_power\s*\([^)]*\)\s*\{(?:[^{}]|\{[^{}]*\})*+\}")
_NUMBER = re.compile(r"-?[\d.]+(?:[eE][-+]?\d+)?")
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_FUNCTIONS = r"""
?any: all | any ("|" | "+") all
?all: odd | all ("&" | "*")? odd
?odd: term | odd "^" term
?term: NAME -> pin | "!" term -> negated | term "'" -> negated | "(" any ")"
NAME: /\w+/
%ignore " "
"""


class Output(NamedTuple):
    """`table` has a bit for each value of the cell's inputs. A change costs the cell energy by its load."""

    table: int
    pj: float
    pj_per_pf: float


class Cell(NamedTuple):
    """`inputs` have their picofarads, and the picojoules of a change.

    A flip-flop has its `clock` and `data` pins, and its outputs are functions of its state alone.
    Paths end at flip-flops and at the cells that gate clocks, which are both `is_clocked`.
    """

    area_um2: float
    leakage_watts: float
    inputs: dict[str, tuple[float, float]]
    outputs: dict[str, Output]
    clock: str | None
    data: str | None
    is_clocked: bool


class Library(NamedTuple):
    """`trimmed` is the file without its power tables, which the tools read much faster."""

    name: str
    trimmed: Path
    volts: float
    wire_pf: float  # for each pin that a net drives
    nanoseconds: float  # in its unit of time
    cells: dict[str, Cell]

    @property
    def buffer(self) -> str:
        """The smallest."""
        buffers = (
            (cell.area_um2, name)
            for name, cell in self.cells.items()
            if len(cell.inputs) == 1 and [each.table for each in cell.outputs.values()] == [_COLUMNS[0]]
        )
        if not (found := min(buffers, default=None)):
            raise PglcError(f"the library {self.name} has no buffer")
        return found[1]


@dataclass
class _Group:
    kind: str
    name: str
    values: dict[str, str] = field(default_factory=dict)
    groups: list["_Group"] = field(default_factory=list)

    def of(self, *kinds: str) -> list["_Group"]:
        return [each for each in self.groups if each.kind in kinds]

    def numbers(self, key: str) -> list[float]:
        return list(map(float, _NUMBER.findall(self.values.get(key, "0"))))


def _parsed(text: str) -> _Group:
    stack = [_Group("", "")]
    for key, simple, listed, opens, closes in _STATEMENT.findall(text):
        if closes:
            stack.pop()
        elif opens:
            stack[-1].groups.append(_Group(key, listed.strip('" ')))
            stack.append(stack[-1].groups[-1])
        else:
            stack[-1].values.setdefault(key, (simple or listed).strip('" \t'))
    return stack[0].of("library")[0]


@cache
def _function_parser() -> Lark:
    return Lark(_FUNCTIONS, start="any", parser="lalr")


def _table(function: Tree[Any], pins: dict[str, int]) -> int:
    """Each pin's value is its own column of the truth table."""
    if function.data == "pin":
        return (pins | {"0": 0, "1": -1})[str(function.children[0])]
    a, *rest = (_table(each, pins) for each in function.children)
    return ~a if not rest else {"any": a | rest[0], "all": a & rest[0], "odd": a ^ rest[0]}[function.data]


def _energies(pin: _Group, turned: set[str]) -> Iterator[tuple[float, float]]:
    """Of each table, as a line in the load, at the second fastest slope of the input."""
    for table in (each for power in pin.of("internal_power") for each in power.groups):
        values, columns = table.numbers("values"), table.numbers("index_2")
        if "index_2" not in table.values:
            yield values[min(1, len(values) - 1)], 0.0
            continue
        is_turned = table.name in turned
        columns = table.numbers("index_1") if is_turned else columns
        row = values[1 :: len(values) // len(columns)] if is_turned else values[len(columns) :]
        slope = (row[2] - row[0]) / (columns[2] - columns[0])
        yield row[0] - slope * columns[0], slope


def _cell(group: _Group, turned: set[str], pf: float, watts: float) -> Cell:
    pins = {way: [p for p in group.of("pin") if p.values["direction"] == way] for way in ("input", "output")}
    lines = {p.name: list(_energies(p, turned)) or [(0.0, 0.0)] for each in pins.values() for p in each}
    means = {name: [fmean(column) for column in zip(*each, strict=True)] for name, each in lines.items()}
    variables = dict(zip((each.name for each in pins["input"]), _COLUMNS[: len(pins["input"])], strict=True))
    flop = next(iter(group.of("ff")), None)
    if flop:
        variables = dict(zip(re.findall(r"\w+", flop.name), (_COLUMNS[0], ~_COLUMNS[0]), strict=True))
    # A gated clock is followed as whether it ticks, which it does if the clock does and it is enabled.
    gating = [
        p.name for p in pins["input"] if {"clock_gate_clock_pin", "clock_gate_enable_pin"} & {*p.values}
    ]
    outputs = {
        p.name: Output(
            _table(_function_parser().parse("&".join(gating) or p.values["function"]), variables) % (1 << 64),
            means[p.name][0] * pf,
            means[p.name][1],
        )
        for p in pins["output"]
    }
    return Cell(
        group.numbers("area")[0],
        group.numbers("cell_leakage_power")[0] * watts,
        {p.name: (p.numbers("capacitance")[0] * pf, means[p.name][0] * pf) for p in pins["input"]},
        outputs,
        flop.values["clocked_on"].strip("()") if flop else None,
        flop.values["next_state"].strip("()") if flop else None,
        bool(flop or gating),
    )


def _unit(text: str, base: str) -> float:
    found = re.fullmatch(rf'([\d.]+)[\s,"]*(\w?){base}', text, re.IGNORECASE)
    if not found:
        raise ValueError(text)
    return float(found[1]) * _PREFIXES[found[2].lower()]


def _summary(library: _Group) -> dict[str, Any]:
    pf = _unit(library.values["capacitive_load_unit"], "f") * 1e12
    watts = _unit(library.values.get("leakage_power_unit", "1nW"), "w")
    templates = library.of("power_lut_template")
    turned = {t.name for t in templates if "capacitance" in t.values["variable_1"]}
    cells = {}
    for each in library.of("cell"):
        with suppress(KeyError, ValueError, IndexError, LarkError):  # a latch or the like, which is not used
            cells[each.name] = _cell(each, turned, pf, watts)
    wires = [each for each in library.of("wire_load") if each.name == library.values.get("default_wire_load")]
    return {
        "name": library.name,
        "volts": library.numbers("nom_voltage")[0],
        "wire_pf": sum(w.numbers("capacitance")[0] * w.numbers("fanout_length")[-1] * pf for w in wires),
        "nanoseconds": _unit(library.values.get("time_unit", "1ns"), "s") * 1e9,
        "cells": cells,
    }


@cache
def read_library(path: Path) -> Library:
    def build(directory: Path) -> None:
        plain = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        text = plain.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\\\n", "")
        text = re.sub(r"[ \t]+", " ", re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL))
        (directory / "summary.json").write_text(json.dumps(_summary(_parsed(text))))
        (directory / "cells.lib").write_text(_POWER_GROUPS.sub("", text))

    try:
        content = path.read_bytes()
        directory = built_once("cells", [content, Path(__file__).read_text()], build)
    except (OSError, EOFError) as error:
        raise PglcError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    except (KeyError, ValueError, IndexError):
        raise PglcError(f"{path} is not a cell library in Liberty's format, with units and cells") from None
    summary = json.loads((directory / "summary.json").read_text())
    cells = {
        name: Cell(area, watts, inputs, {pin: Output(*each) for pin, each in outputs.items()}, *rest)
        for name, (area, watts, inputs, outputs, *rest) in summary.pop("cells").items()
    }
    return Library(trimmed=directory / "cells.lib", cells=cells, **summary)
