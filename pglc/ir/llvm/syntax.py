"""The words of LLVM's text: names, strings, and lists that nest."""

import re
from collections.abc import Iterator

NAME = r'(?:[-\w.$]+|"[^"]*")'
_TOKEN = re.compile(r'"[^"]*"|[(\[{<]|[)\]}>]|, | ')
_NESTING = {", ": re.compile(r'["(\[{<]|^$'), " ": re.compile(r'["(\[{<,]|^$')}


def split(text: str, separator: str) -> list[str]:
    """Split at ", " or " ", but not inside brackets or quotes."""
    return list(pieces(text, separator)) if _NESTING[separator].search(text) else text.split(separator)


def pieces(text: str, separator: str) -> Iterator[str]:
    """Like `split`, for a text that is not worth reading to its end."""
    depth, start = 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] in "([{<":
            depth += 1
        elif token[0] in ")]}>":
            depth -= 1
        elif depth == 0 and token[0] == separator:
            yield text[start : token.start()]
            start = token.end()
    if text:
        yield text[start:]


def items(aggregate: str) -> list[str]:
    """Of a struct, array or vector in its brackets."""
    return split((aggregate[2:-2] if aggregate.startswith("<{") else aggregate[1:-1]).strip(), ", ")


def names_in(text: str, sigils: str = "%@") -> list[str]:
    return re.findall(rf"[{sigils}]{NAME}", text)


def attachment(text: str, kind: str) -> str | None:
    found = re.search(rf"!{kind} (!\d+)", text)
    return found[1] if found else None


def escape(data: bytes) -> str:
    return re.sub(rb"[^ !#-[\]-~]", lambda found: b"\\%02X" % found[0][0], data).decode()


def string_constant(name: str, text: str) -> str:
    """The definition of a C string."""
    data = text.encode() + b"\0"
    return f'@{name} = private unnamed_addr constant [{len(data)} x i8] c"{escape(data)}"'


def unescape(text: str) -> str:
    """LLVM writes a backslash twice, and other awkward bytes in hexadecimal."""
    data = re.sub(
        rb"\\(\\|\w\w)", lambda m: m[1] if len(m[1]) == 1 else bytes([int(m[1], 16)]), text.encode()
    )
    return data.decode(errors="replace")
