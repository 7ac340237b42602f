"""CSV files, as people and spreadsheets save them."""

import csv
import lzma
import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pglc.errors import PglcError

LARGEST_NUMBER = 2.0**53


@dataclass(frozen=True)
class Row:
    """One line's cells by lower-case column name. `place` starts each message about it."""

    place: str
    cells: Mapping[str, str]

    def word(self, column: str) -> str:
        if not self.cells.get(column):
            raise PglcError(f"{self.place}: {column} is empty")
        return self.cells[column].lower()

    def number(self, column: str, *, may_be_zero: bool = False) -> float:
        text = self.word(column)
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not (0 < value <= LARGEST_NUMBER or (may_be_zero and value == 0)):
            raise PglcError(
                f"{self.place}: {column} must be a positive number up to 2^53, written like 4096 or 1.5, "
                f"not {text!r}"
            )
        return value

    def count(self, column: str, *, may_be_zero: bool = False) -> int:
        value = self.number(column, may_be_zero=may_be_zero)
        # 1.000 is a thousand in half the world's spreadsheets.
        if not value.is_integer() or re.fullmatch(r"\d{1,3}\.\d{3}", self.cells[column]):
            raise PglcError(
                f"{self.place}: {column} must be a whole number without separators, "
                f"not {self.cells[column]!r}"
            )
        return int(value)


def read_rows(path: Path, required: Collection[str], has_comments: bool = True) -> Iterator[Row]:
    """The rows below the first line that names every required column, split by comma, semicolon or tab."""
    try:
        opener = lzma.open if path.suffix == ".xz" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            lines = file.readlines()
        start, delimiter, header = _find_header(path, lines, required)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            place = f"{path}:{start + reader.line_num}"
            if any(cells[len(header) :]):
                raise PglcError(f"{place}: {len(cells)} cells under {len(header)} columns")
            if any(cells) and not (has_comments and cells[0].startswith("#")):
                yield Row(place, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False)))
    except (OSError, EOFError, UnicodeDecodeError, csv.Error, lzma.LZMAError) as error:
        raise PglcError(f"cannot read {path} as UTF-8 CSV: {error}") from error


def _find_header(path: Path, lines: list[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    missing = list(required)
    for number, line in enumerate(lines[:20], start=1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            header = [re.sub(r"[ -]", "_", cell.strip().lower()) for cell in cells]
            missing = min(missing, [name for name in required if name not in header], key=len)
            if not missing:
                if repeated := [name for name in header if name and header.count(name) > 1]:
                    raise PglcError(f"{path}:{number}: the column {repeated[0]} appears twice")
                return number, delimiter, header
    raise PglcError(f"{path}: the header lacks the columns {', '.join(missing)}")
