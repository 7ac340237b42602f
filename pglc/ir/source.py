"""The user's source text: its lines, the expression at a position, and a caret under that."""

import re
from functools import lru_cache
from pathlib import Path

from pglc.ir.remarks import Location

_BRACKETS = r"\[(?:[^][]|\[(?:[^][]|\[[^][]*\])*\])*\]"
_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_SUFFIXES = re.compile(rf"(?:{_BRACKETS}|{_PARENTHESES}|(?:\.|->|::)\w+)*")
_OPERAND = re.compile(rf"(?:(?<![\w)\]])\*+(?! ))?(?:\b[^\W\d]\w*|{_PARENTHESES}){_SUFFIXES.pattern}")
_ASSIGNMENT = re.compile(r"(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDEST = 100


def lines_of(file: str) -> list[str]:
    """As clang counts them. Empty if the file cannot be read."""
    path = Path(file).absolute()
    try:
        return _read(path, path.stat().st_mtime_ns) if path.is_file() else []
    except OSError:
        return []


@lru_cache(32)
def _read(path: Path, _modified: int) -> list[str]:
    return [each.decode(errors="surrogateescape") for each in path.read_bytes().splitlines()]


def index_of(column: int, line: str) -> int:
    """Clang counts columns in bytes, from 1."""
    return len(line.encode(errors="surrogateescape")[: max(0, column - 1)].decode(errors="surrogateescape"))


def printable(text: str) -> str:
    """So that a file or a program's output cannot steer the terminal."""
    return _CONTROL.sub("\ufffd", text)


def _span(location: Location) -> tuple[str, int, int] | None:
    """The line, and the operand that the position is in. Clang places a store at its operator."""
    lines = lines_of(location.file)
    if not 0 < location.line <= len(lines):
        return None
    line = lines[location.line - 1]
    at = index_of(location.column, line)
    if keyword := re.compile(r"(for|while|do|break|return|goto)\b").match(line, at):
        return line, *keyword.span()
    starts = range(max(0, at - _WIDEST), at + 3)
    operands = [found.span() for start in starts if (found := _OPERAND.match(line, start))]
    if operator := _ASSIGNMENT.match(line, at):
        left = len(line[:at].rstrip())
        spans = [it for it in operands if it[1] == left] or [it for it in operands if it[0] == operator.end()]
        spans = [it for it in spans if not line[it[0] :].startswith(("if(", "for("))]
    else:
        member = re.compile(r"\w*").match(line, at)
        assert member
        is_member = line[:at].endswith((".", "->"))
        whole = (
            (start, member.end()) for start, _ in operands if _OPERAND.fullmatch(line, start, member.end())
        )
        spans = list(whole) if is_member else [it for it in operands if it[0] == at]
    return line, *(spans[0] if spans else (at, at + 1))


def written_at(location: Location) -> str | None:
    """Such as `a[i - 1]` or `grid->cells[k].mass`."""
    span = _span(location)
    text = span and span[0][span[1] : span[2]]
    return printable(text) if text and re.search(r"\w", text) and len(text) < _WIDEST else None


def pointer_at(location: Location) -> str | None:
    """Clang places the load of a pointer that is indexed at the start of the whole access."""
    span, text = _span(location), written_at(location)
    is_start = span and span[1] == index_of(location.column, span[0])
    return re.sub(rf"{_BRACKETS}[^][]*$", "", text, count=1) if text and is_start else text


def with_caret(location: Location) -> list[str]:
    """Two lines in clang's style, or none."""
    if not (span := _span(location)):
        return []
    line, start, end = span
    before, marked, after = (
        printable(each).replace("\t", " ") for each in (line[:start], line[start:end], line[end:])
    )
    before = before.lstrip(" \ufeff")
    before = before if len(before) < _WIDEST * 0.7 else "..." + before[-_WIDEST // 2 :]
    text = before + marked + after
    shown = text if len(text) <= _WIDEST else text[:_WIDEST] + "..."
    marks = (" " * len(before) + "^" + "~" * (len(marked) - 1))[:_WIDEST]
    return [f"{location.line:>5} | {shown.rstrip()}", f"      | {marks}"]
