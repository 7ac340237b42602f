"""Remarks as the user meets them: clang-style lines, JSON, and optimization records."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pglc.ir.remarks import Location, Note, Obstacle, Remark
from pglc.ir.source import with_caret
from pglc.pipeline.options import LOG_VARIABLE


def whole_file(source: str, obstacle: Obstacle, reason: str, hint: str | None = None) -> Remark:
    """Why every loop of a file was left as it was."""
    return Remark(Location(source, 0, 0, ""), (), reason, obstacle, hint)


def internal_error(source: str, cause: str) -> Remark:
    return whole_file(source, Obstacle.INTERNAL, f"internal error: {cause}")


def place(location: Location) -> str:
    return f"{location.file}:{location.line}:{location.column}" if location.line else location.file


def verdict(remark: Remark) -> str:
    if remark.devices:
        return f"loop optimised for {', '.join(remark.devices)}"
    return "loop left as it was" if remark.location.function else "loops left as they were"


def clauses(remark: Remark) -> list[str]:
    """The first says what matters most. The others are about other devices, and about neighbours."""
    return remark.reason.split("; ")


def note_lines(note: Note) -> list[str]:
    return [f"{place(note.location)}: note: {note.text}", *with_caret(note.location)]


def requested(flags: Sequence[str], remarks: Iterable[Remark]) -> str:
    """The lines that a compile's -Rpass and -Rpass-missed ask for."""
    lines = []
    for remark in remarks:
        flag = "-Rpass" if remark.devices else "-Rpass-missed"
        if not _names_pglc(flags, flag):
            continue
        where = place(remark.location)
        lines.append(f"{where}: remark: {verdict(remark)}: {remark.reason} [{flag}=pglc]\n")
        lines += (f"{line}\n" for note in remark.notes for line in note_lines(note))
        if remark.hint:
            lines.append(f"{where}: note: {remark.hint}\n")
    return "".join(lines)


def _names_pglc(flags: Sequence[str], flag: str) -> bool:
    patterns = [word.partition("=")[2] for word in flags if word.partition("=")[0] in (flag, "-Reverything")]
    if not patterns:
        return False
    pattern = patterns[-1]
    try:
        return re.search(pattern, "pglc") is not None
    except re.error:  # clang has accepted it, as a POSIX pattern
        return "pglc" in pattern


def dump_remarks(remarks: Iterable[Remark]) -> str:
    """The JSON of `pglc explain --json`."""
    return json.dumps({"loops": [to_json(remark) for remark in remarks]}, indent=2)


def load_remarks(text: str) -> tuple[Remark, ...]:
    return tuple(map(_from_json, json.loads(text)["loops"]))


def log(remarks: Iterable[Remark]) -> None:
    """Add a line of JSON for each to the file that PGLC_REMARKS names, which a whole build may share."""
    if name := os.environ.get(LOG_VARIABLE):
        with Path(name).open("ab", buffering=0) as file:
            file.write("".join(f"{json.dumps(to_json(each))}\n" for each in remarks).encode())


def read_log(path: Path) -> list[Remark]:
    return [_from_json(json.loads(line)) for line in path.read_bytes().splitlines()]


def to_json(remark: Remark) -> dict[str, Any]:
    return {
        **asdict(remark.location),
        "devices": list(remark.devices),
        "reason": remark.reason,
        "obstacle": remark.obstacle.value if remark.obstacle else None,
        "hint": remark.hint,
        "guards": list(remark.guards),
        "notes": [{**asdict(each.location), "text": each.text} for each in remark.notes],
        "joined_at": remark.joined_at,
        "is_coarse": remark.is_coarse,
        "fallbacks": list(map(to_json, remark.fallbacks)),
    }


def _from_json(loop: dict[str, Any]) -> Remark:
    def location(entry: dict[str, Any]) -> Location:
        return Location(entry["file"], entry["line"], entry["column"], entry["function"])

    return Remark(
        location(loop),
        tuple(loop["devices"]),
        loop["reason"],
        Obstacle(loop["obstacle"]) if loop["obstacle"] else None,
        loop["hint"],
        tuple(loop["guards"]),
        tuple(Note(location(each), each["text"]) for each in loop["notes"]),
        loop["joined_at"],
        loop["is_coarse"],
        tuple(map(_from_json, loop["fallbacks"])),
    )


def optimization_record(remark: Remark) -> str:
    """One document of LLVM's YAML remark format."""

    def text(value: str) -> str:  # a JSON string is a YAML scalar
        return json.dumps(value, ensure_ascii=False)

    at = remark.location
    arguments = [("String", f"{verdict(remark)}: "), ("Reason", remark.reason)]
    arguments += [("Guard", f" Guard: {guard}") for guard in remark.guards]
    arguments += [("Hint", f" Hint: {remark.hint}")] if remark.hint else []
    lines = [
        f"--- !{'Passed' if remark.devices else 'Missed'}",
        "Pass:            pglc",
        f"Name:            {remark.obstacle.value if remark.obstacle else 'region'}",
        f"DebugLoc:        {{ File: {text(at.file)}, Line: {at.line}, Column: {at.column} }}",
        f"Function:        {text(at.function or '(whole file)')}",
        "Args:",
        *(f"  - {key}: {text(value)}" for key, value in arguments),
        "...",
    ]
    return "\n".join(lines) + "\n"
