"""C++ symbols, as their source names them."""

import ctypes
import re
from functools import cache

_OPERATOR = re.compile(r"\boperator(\(\)|\[\]|[^\w\s(]+)")
_BRACKETED = re.compile(r"<[^<>()]*>|\([^<>()]*\)|\[abi:\w+\]")
_QUALIFIERS = re.compile(r" (const|volatile|&&?)(?=$| |::)")


@cache
def demangled(symbol: str) -> str:
    """`std::vector::push_back`, without types or parameters. Any other symbol is returned as it is."""
    if not symbol.startswith("_Z"):
        return symbol
    library = ctypes.CDLL("libstdc++.so.6")  # which LLVM has loaded already
    demangle = library["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    address = demangle(symbol.encode(), None, None, None)
    if not address:
        return symbol
    name = ctypes.string_at(address).decode(errors="replace")
    library.free(ctypes.c_void_p(address))
    operators = _OPERATOR.findall(name)
    name, found = _OPERATOR.sub("operator@", name).replace("(anonymous namespace)::", ""), 1
    while found:
        name, found = _BRACKETED.subn("", name)
    # What comes before the last name is a template's return type.
    last = re.split(r"(?<!operator) ", _QUALIFIERS.sub("", name).strip())[-1]
    return last.replace("@", operators[-1]) if operators else last
