"""Blocks in assembly: marked regions, and the loops that a C compiler made of a source line.

The assembler does all the parsing. Labels added to the text say where each line's code went.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path

import iced_x86 as iced

from pglc.costmodels.block.decoding import names
from pglc.costmodels.block.objects import ObjectCode, read_object
from pglc.costmodels.block.splitting import Located, first_branch, split_blocks, whole_loop
from pglc.errors import PglcError

Assembler = Callable[[str], bytes]

_LABEL = "pglc_line_"
_MARKER = re.compile(r"(?:#|;|//)\s*LLVM-MCA-(BEGIN|END)\b[ \t]*(.*)", re.IGNORECASE)
_REPEAT = re.compile(r"\s*\.(?:(macro|rept|irpc?)|endm|endmacro|endr)\b", re.IGNORECASE)
_FILE = re.compile(r'\s*\.file\s+(\d+)\s+(?:"((?:[^"\\]|\\.)*)"\s+)?"((?:[^"\\]|\\.)*)"')
_LOC = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)")


@dataclass(frozen=True)
class Region:
    """The lines from `first` up to `end`, counted from 0."""

    name: str
    first: int
    end: int


def has_markers(text: str) -> bool:
    return _MARKER.search(text) is not None


def is_intel_syntax(text: str) -> bool:
    """For text with no directive that says: AT&T marks its registers and immediates, and Intel does not."""
    code = re.sub(r'"[^"\n]*"|(#|//).*', "", text)
    return not re.search(r"%[a-zA-Z]|\$[-\d]|\.att_syntax", code)


def marked_blocks(name: str, text: str, assemble: Assembler) -> list[Located]:
    """The regions between LLVM-MCA-BEGIN and -END, or the whole text if it has none."""
    lines = [*text.split("\n"), ""]
    regions = _regions(name, lines)
    lines = [_MARKER.sub("", line) for line in lines]
    wanted = {number for region in regions for number in range(region.first, region.end + 1)}
    code, starts = _assembled(name, lines, wanted, assemble)
    return [_region_block(name, region, code, starts) for region in regions]


def _regions(name: str, lines: list[str]) -> list[Region]:
    regions, opened = [], dict[str, int]()
    for number, line in enumerate(lines):
        if not (marker := _MARKER.search(line)):
            continue
        title = marker[2].strip()
        if marker[1].upper() == "BEGIN":
            if title in opened:
                raise PglcError(f"{name}:{number + 1}: the region from line {opened[title]} is still open")
            opened[title] = number + 1
            continue
        if not title and len(opened) == 1:
            title = next(iter(opened))
        if title not in opened:
            raise PglcError(f"{name}:{number + 1}: LLVM-MCA-END matches no LLVM-MCA-BEGIN")
        regions.append(Region(title, opened.pop(title), number + 1))
    regions += [Region(title, first, len(lines) - 1) for title, first in opened.items()]
    return sorted(regions, key=lambda region: region.first) or [Region("", 0, len(lines) - 1)]


def _region_block(name: str, region: Region, code: ObjectCode, starts: dict[int, tuple[int, int]]) -> Located:
    place = f"{name}:{region.first}" if region.first else name
    place += f" ({region.name})" if region.name else ""
    inside = {number: starts[number] for number in range(region.first, region.end + 1) if number in starts}
    # The region's code is in the first section that grows within it.
    extents: dict[int, list[int]] = {}
    for section, offset in inside.values():
        extents.setdefault(section, []).append(offset)
    grown = [
        (section, offsets[0], offsets[-1]) for section, offsets in extents.items() if offsets[-1] > offsets[0]
    ]
    if len(grown) != 1:
        return Located(
            place, b"", "the code is in several sections" if grown else "there are no instructions"
        )
    section, start, end = grown[0]
    body = code.sections[section][start:end]
    branch = first_branch(body)
    if branch is None:
        return Located(place, body, apart=code.names_symbol(section, start, end))
    if loop := whole_loop(body):
        return Located(place, loop, apart=True)
    line = 1 + max(number for number, at in inside.items() if at[0] == section and at[1] <= start + branch.ip)
    if branch.is_invalid:
        return Located(f"{name}:{line}", b"", "the bytes do not decode as an x86-64 instruction")
    mnemonic = names(iced.Mnemonic)[branch.mnemonic]
    hint = "put `# LLVM-MCA-BEGIN` and `# LLVM-MCA-END` around straight-line code or one loop"
    return Located(f"{name}:{line}", b"", f"`{mnemonic}` is a branch inside the block: {hint}")


def source_loops(source: Path, line: int | None, text: str, assemble: Assembler) -> list[Located]:
    """The single-block loops of `line`, or of every line, longest first. `text` has line directives."""
    lines = text.split("\n")
    own = {found[1] for entry in lines if (found := _FILE.match(entry)) and _names(found[3], source)}
    located = {
        n: int(loc[2]) * (loc[1] in own) for n, entry in enumerate(lines) if (loc := _LOC.match(entry))
    }
    code, starts = _assembled(str(source), lines, located, assemble)
    table = sorted((start, number) for number, start in starts.items())

    def line_at(section: int, offset: int) -> int:
        return located[table[bisect_right(table, ((section, offset), len(lines))) - 1][1]] if table else 0

    loops = []
    for function in code.functions():
        for span in split_blocks(code.code_of(function)):
            if span.loops:
                offsets = [found.ip for found in span.instructions] + [span.start + len(span.code)]
                *body, closing = (line_at(function.section, function.offset + at) for at in offsets)
                place = f"{source}:{closing or max(body)} ({function.name}+{span.start:#x})"
                loops.append((closing or max(body), body, Located(place, span.code, apart=True)))
    # The closing branch carries the line of the loop statement. Failing that, the line may be in a body.
    chosen = [loop for loop in loops if loop[0] and line in (None, loop[0])]
    chosen = chosen or [loop for loop in loops if line in loop[1]]
    if not chosen:
        others = ", ".join(map(str, sorted({loop[0] for loop in loops} - {0})))
        raise PglcError(
            f"{source}{f':{line}' if line else ''}: no loop here compiles to a single basic block (a "
            "branch, a call or an inner loop splits it, and the optimiser removes some loops)"
            + (f"; these lines have one: {others}" if others else "")
        )
    return [loop[2] for loop in sorted(chosen, key=lambda loop: (loop[0], -len(loop[1])))]


def _names(quoted: str, source: Path) -> bool:
    unescaped = quoted.encode().decode("unicode_escape").encode("latin-1")
    return Path(unescaped.decode(errors="surrogateescape")).name == source.name


def _assembled(
    name: str, lines: list[str], wanted: Container[int], assemble: Assembler
) -> tuple[ObjectCode, dict[int, tuple[int, int]]]:
    """The code, and the section and offset at which each wanted line starts."""
    labelled, depth = [], 0
    for number, line in enumerate(lines):
        # A label inside a macro or a repeat would be defined more than once.
        labelled.append(f"{_LABEL}{number}: {line}" if number in wanted and not depth else line)
        if repeat := _REPEAT.match(line):
            depth += 1 if repeat[1] else -1
    try:
        contents = assemble("\n".join(labelled) + "\n")
    except PglcError:
        assemble("\n".join(lines) + "\n")  # for diagnostics that quote the user's own text
        raise
    code = read_object(name, contents)
    labels = (symbol for symbol in code.symbols if symbol.name.startswith(_LABEL))
    return code, {int(label.name.removeprefix(_LABEL)): (label.section, label.offset) for label in labels}
