"""Measured blocks, and their split into training, validation and test."""

import hashlib
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from pglc.costmodels.block.cpus import BHIVE_CPUS
from pglc.costmodels.block.decoding import Block, decode, parse_hex
from pglc.errors import PglcError
from pglc.support.tables import read_rows


@dataclass(frozen=True)
class Sample:
    """`cycles` has an entry for each CPU of the data set, NaN where the block was not measured."""

    code: bytes
    block: Block
    cycles: tuple[float, ...]


@dataclass(frozen=True)
class Dataset:
    """Choices and calibration use `validation`. Nothing but the final report uses `test`."""

    cpus: tuple[str, ...]
    train: list[Sample]
    validation: list[Sample]
    test: list[Sample]


def split_of(key: bytes) -> str:
    """The split, 80:10:10, of a block. It depends on nothing else in the data."""
    tenth = int.from_bytes(hashlib.sha256(key).digest()[:4]) % 10
    return {0: "test", 1: "validation"}.get(tenth, "train")


def read_bhive(directory: Path) -> Dataset:
    """Read CPU.csv or CPU.csv.xz for the three CPUs. A block is in the same split for all of them."""
    cycles: dict[bytes, list[float]] = defaultdict(lambda: [math.nan] * len(BHIVE_CPUS))
    blocks = {}
    for column, cpu in enumerate(BHIVE_CPUS):
        paths = [path for path in (directory / f"{cpu}.csv", directory / f"{cpu}.csv.xz") if path.is_file()]
        if not paths:
            raise PglcError(f"{directory} has no {cpu}.csv or {cpu}.csv.xz")
        for each in read_rows(paths[0], ("hex", "cycles")):
            row = parse_row(each.place, each.cells["hex"], each.cells["cycles"])
            blocks[row.code], cycles[row.code][column] = row.block, row.cycles[0]
    splits: dict[str, list[Sample]] = {"train": [], "validation": [], "test": []}
    for code in sorted(blocks):
        splits[split_of(code)].append(Sample(code, blocks[code], tuple(cycles[code])))
    return Dataset(BHIVE_CPUS, **splits)


def parse_row(place: str, text: str, cycles: str) -> Sample:
    try:
        code, measured = parse_hex(text), float(cycles)
        if not 0 < measured < math.inf:
            raise ValueError
        return Sample(code, decode(code), (measured,))
    except ValueError:
        raise PglcError(f"{place}: cycles must be a positive number such as 1.25, not {cycles!r}") from None
    except PglcError as error:
        raise PglcError(f"{place}: {error}") from None
