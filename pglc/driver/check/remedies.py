"""Small edits of C source that may unlock a loop. Each is only a guess, until a build has tried it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from pglc.ir.remarks import Location, Obstacle, Remark
from pglc.ir.source import index_of

_INERT = re.compile(r"""//[^\r\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_FLAG = re.compile(r"(?<!\S)-(?:DNDEBUG|fno-math-errno|ffp-contract=on)\b")
_DECLARATION = re.compile(
    r"^[ \t]*(?:static\s+)?(?!(?:return|typedef|extern|else|goto)\b)(?P<type>(?:\w+[ \t]+)+)"
    r"(?P<declarators>\w+[^;(){}=]*(?:=\s*\{[^;{}]*\})?);[ \t]*(?P<newline>\r?\n)?",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Remedy:
    """A new `text` for the loop's file, or a `flag`. The user must be sure of the `condition`."""

    change: str
    condition: str
    text: str | None = None
    flag: str | None = None


def split_lines(text: str) -> list[str]:
    return _LINE.findall(text)


def remedies(remark: Remark, text: str) -> Iterator[Remedy]:
    """For a loop that was left, in a file that holds this `text`."""
    said = " ".join([remark.reason, *(each.text for each in remark.notes)])
    hint, names = remark.hint or "", list(dict.fromkeys(re.findall(r"`(\w+)", said)))
    source = _Source(text, remark.location)
    if "restrict" in hint and not hint.startswith("move"):
        yield from source.restricted(is_c=remark.location.file.endswith(".c"))
    if remark.obstacle in (Obstacle.DEPENDENCE, Obstacle.ALIASING):
        yield from (remedy for name in names for remedy in source.declared_inside(name))
    if "#pragma pglc reorder" in hint:
        condition = "A reordered sum may round differently with other data."
        yield Remedy("let its sums be reordered", condition, with_pragma(text, remark.location, "reorder"))
    if "marked noinline" in hint:
        yield from source.not_inlined()
    for flag in _FLAG.findall(hint):
        yield Remedy(f"compile this file with {flag}", f"{flag} applies to the whole file.", flag=flag)


def with_pragma(text: str, loop: Location, word: str, keeps_lines: bool = False) -> str:
    start, at = _offsets(text, loop)
    if (indent := text[start:at]).strip() or keeps_lines:
        return f'{text[:at]}_Pragma("pglc {word}") {text[at:]}'
    return f"{text[:start]}{indent}#pragma pglc {word}{_newline(text)}{text[start:]}"


def _offsets(text: str, location: Location) -> tuple[int, int]:
    """Of the start of its line, and of itself."""
    lines = split_lines(text)[: location.line] or [""]
    start = sum(map(len, lines[:-1]))
    return start, start + index_of(location.column, lines[-1])


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


class _Source:
    """`code` is the text with its comments and strings blanked, so that both have the same offsets."""

    def __init__(self, text: str, loop: Location) -> None:
        self.text, self.function = text, re.split(r"[<(]", loop.function)[0]
        self.code = _INERT.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]), text)
        self.line_start, self.start = _offsets(text, loop)

    def _closing(self, opening: int) -> int:
        """The offset after the bracket that matches the one at `opening`."""
        depths = accumulate((each in "([{") - (each in ")]}") for each in self.code[opening:])
        return next((at + 1 for at, depth in enumerate(depths, opening) if not depth), len(self.code))

    def _body(self, header: re.Match[str]) -> tuple[int, int] | None:
        """The braces that follow the parenthesis that the `header` ends with."""
        brace = re.compile(r"[\w\s]*?\{").match(self.code, self._closing(header.end() - 1))
        return brace and (brace.end() - 1, self._closing(brace.end() - 1))

    def _header(self) -> re.Match[str] | None:
        """The name of the loop's function where it is defined, and the parenthesis after that."""
        headers = re.compile(rf"\b{re.escape(self.function)}\s*\(").finditer(self.code, 0, self.start)
        return next(
            (it for it in headers if (body := self._body(it)) and body[0] < self.start < body[1]), None
        )

    def not_inlined(self) -> Iterator[Remedy]:
        if header := self._header():
            text = f"{self.text[: header.start()]}__attribute__((noinline)) {self.text[header.start() :]}"
            yield Remedy(f"mark `{self.function}` noinline", "", text)

    def restricted(self, is_c: bool) -> Iterator[Remedy]:
        """Clang heeds `restrict` only on a function's parameters."""
        if not (header := self._header()):
            return
        pointer = re.compile(r"\*\s*(?:const\s+)?(?!(?:__)?restrict)(\w+)(?=\s*[,)])")
        found = list(pointer.finditer(self.code, header.end(), self._closing(header.end() - 1)))
        text = self.text
        for each in reversed(found):
            text = f"{text[: each.start(1)]}{'restrict' if is_c else '__restrict'} {text[each.start(1) :]}"
        if names := ", ".join(f"`{each[1]}`" for each in found):
            condition = "Only you can promise that no call passes arrays that overlap where one is written."
            yield Remedy(f"declare {names} restrict", condition, text)

    def declared_inside(self, name: str) -> Iterator[Remedy]:
        header = re.compile(r"(?:for|while)\s*\(").match(self.code, self.start)
        if not (body := header and self._body(header)):
            return
        own = re.compile(rf"\s*{name}\s*\[.*", re.DOTALL)  # where a scalar is declared makes no difference
        for found in reversed(list(_DECLARATION.finditer(self.code, 0, self.line_start))):
            declarators = re.split(r",(?![^{]*\})", self.text[slice(*found.span("declarators"))])
            if not (moved := next(filter(own.fullmatch, declarators), None)):
                continue
            others = ",".join(each for each in declarators if each != moved).strip()
            start, end = found.span("declarators") if others else found.span()
            if not others and "/" in self.text[found.end("declarators") : end]:  # a comment, which stays
                start, end = start + len(found[0]) - len(found[0].lstrip()), found.end("declarators") + 1
            first = re.compile(r"[ \t]*(\r?\n)\s*?([ \t]*)(?=\S)").match(self.code, body[0] + 1)
            at, gap = (first.start(1), first[1] + first[2]) if first else (body[0] + 1, " ")
            declaration = f"{gap}{found['type']}{moved.strip()};"
            text = self.text[:start] + others + self.text[end:at] + declaration + self.text[at:]
            condition = f"That is right only if no iteration reads what an earlier one left in `{name}`."
            yield Remedy(f"declare `{name}` inside the loop", condition, text)
            return
