"""The MLIR bindings have a newer LLVM than clang and llvmlite. This makes their text readable to those."""

import re
import struct

from pglc.ir.llvm.syntax import escape

_LITERAL = re.compile(
    r'"[^"]*"|(?<![\w.%@!])(?:f0x[0-9A-F]+|[-+]?\d+\.\d+e[-+]\d+|[-+](?:inf|qnan|s?nan\(0x[0-9A-Fa-f]+\)))|\b(?:float|double)\b'
)


def as_source(text: str, name: bytes, triple: str) -> str:
    """A module that was made from the file `name`. Its intrinsics lose their attributes, as some are new."""
    text = re.sub(r"(?m)^(declare .* @llvm\..*) #\d+$", r"\1", respelled(text))
    used = set(re.findall(r"(?m)^(?!attributes ).* (#\d+)", text))
    text = re.sub(r"(?m)^attributes (#\d+).*\n", lambda line: line[0] if line[1] in used else "", text)
    return f'target triple = "{triple}"\n' + text.replace('filename: "-"', f'filename: "{escape(name)}"')


def respelled(text: str) -> str:
    """Write a newer LLVM's floating-point literals as the bits of a double, which every LLVM reads.

    A literal has the last floating-point type that was named before it.
    """
    is_double = True

    def spelling(match: re.Match[str]) -> str:
        nonlocal is_double
        token = match[0]
        if token in ("float", "double"):
            is_double = token == "double"
        if token[0] == '"' or token in ("float", "double"):
            return token
        return f"0x{_double_bits(token, is_double):016X}"

    return _LITERAL.sub(spelling, text)


def _double_bits(token: str, is_double: bool) -> int:
    fraction_bits, exponent_bits = (52, 11) if is_double else (23, 8)
    infinity = (token[0] == "-") << (fraction_bits + exponent_bits) | (
        (1 << exponent_bits) - 1
    ) << fraction_bits
    if token.startswith("f0x"):
        bits = int(token[3:], 16)
    elif "nan" in token:
        payload = int(token[token.index("(") + 1 : -1], 16) if "(" in token else 0
        bits = infinity | ("snan" not in token) << (fraction_bits - 1) | payload
    else:
        bits = int.from_bytes(struct.pack(">d" if is_double else ">f", float(token)))
    if is_double:
        return bits
    if bits >> 23 & 0xFF == 0xFF:  # converting a NaN would make it quiet
        return (bits >> 31) << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
    return int.from_bytes(struct.pack(">d", *struct.unpack(">f", bits.to_bytes(4))))
