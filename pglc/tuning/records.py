"""What timing found for a region, kept so that the next compile need not time it again."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pglc.ir.printer import pointee, show
from pglc.ir.stmt import Assign, Block, Call, For, If, Store, While
from pglc.support.files import cache_directory, replacing

VERSION = 1


@dataclass(frozen=True)
class Record:
    """`winner` has the label of a plan for each choice. The seconds are of one call, on one thread."""

    winner: tuple[str, ...]
    timed: int
    model_seconds: float
    winner_seconds: float


def path_for(key: Iterable[str]) -> Path:
    name = hashlib.sha256(json.dumps(list(key)).encode()).hexdigest()[:32]
    return cache_directory() / "tuning" / f"{name}.json"


def load(path: Path) -> Record | None:
    """None if the record is absent, damaged or from a later release."""
    try:
        stored = json.loads(path.read_bytes())
        record = Record(
            tuple(map(str, stored["winner"])),
            int(stored["timed"]),
            float(stored["model_seconds"]),
            float(stored["winner_seconds"]),
        )
    except (OSError, ValueError, TypeError, KeyError, OverflowError):
        return None
    is_sound = 0 < record.winner_seconds <= record.model_seconds < math.inf
    return record if stored.get("version") == VERSION and is_sound else None


def store(path: Path, record: Record) -> None:
    """A cache that is full or read-only costs time and nothing else."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_text(json.dumps({"version": VERSION, **vars(record)}, indent=1) + "\n")


def outline(block: Block) -> str:
    """A region as it stands in a record's key. Any change here would lose the records that users have."""
    return "\n".join(_lines(block, ""))


def _lines(block: Block, indent: str) -> Iterator[str]:
    for stmt in block:
        match stmt:
            case Assign():
                line = f"{stmt.target.name} = {show(stmt.value)}"
            case Store():
                line = f"{pointee(stmt.address)} = {show(stmt.value)}"
            case Call():
                line = f"{stmt.target.name} = {stmt.function}({', '.join(map(show, stmt.args))})"
            case If():
                line = f"if {show(stmt.condition)}"
            case For():
                line = f"for {stmt.index.name} in {show(stmt.lower)} .. {show(stmt.upper)} step {stmt.step}"
            case While():
                line = "loop"
            case _:
                line = " ".join([type(stmt).__name__.lower(), *map(show, stmt.targets + stmt.values)])
        yield indent + line
        for number, inner in enumerate(stmt.blocks):
            if number and isinstance(stmt, While):
                yield f"{indent}while {show(stmt.condition)}"
            elif number and inner:
                yield f"{indent}else"
            yield from _lines(inner, indent + "  ")
