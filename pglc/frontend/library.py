"""The functions of the C library that any thread may call, since they have no state of their own."""

from ctypes import CDLL
from typing import NamedTuple

from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.module import Module


class LibraryFunction(NamedTuple):
    """`uses` has `r` or `w` for each of its leading arguments, which it reads or writes through."""

    uses: str
    cycles: float
    sets_errno: bool = False


ERRNO_LOCATION = "@__errno_location"
_COMPLEX = "cabs carg cexp clog cpow csqrt csin ccos ctan csinh ccosh ctanh".split()
_FUNCTIONS = {
    **dict.fromkeys(("memcpy", "memmove"), LibraryFunction("wr", 20)),
    "memset": LibraryFunction("w", 20),
    **dict.fromkeys(("memcmp", "bcmp", "strcmp", "strncmp"), LibraryFunction("rr", 10)),
    "strlen": LibraryFunction("r", 10),
    "qsort": LibraryFunction("w", 600, sets_errno=True),
    **dict.fromkeys(("__muldc3", "__mulsc3", "__divdc3", "__divsc3"), LibraryFunction("", 20)),
    **{name + suffix: LibraryFunction("", 50, sets_errno=True) for name in _COMPLEX for suffix in ("", "f")},
}


def library_function(module: Module, call: Instruction) -> LibraryFunction | None:
    callee = call.call.callee
    if callee not in module.declarations or "nobuiltin" in module.attributes_of(call.call):
        return None
    if callee.startswith("@llvm.mem"):
        is_volatile = call.call.args[-1].value != "false"
        return None if is_volatile else _FUNCTIONS.get(callee.split(".")[1])
    return _FUNCTIONS.get(callee[1:])


def is_in_c_library(name: str) -> bool:
    return name.startswith("__") or hasattr(CDLL("libm.so.6"), name)  # which brings libc with it


def comparison_of(call: Instruction) -> str | None:
    """The function that `qsort` calls back, with pointers into its first argument."""
    return call.call.args[3].value if call.call.callee == "@qsort" and len(call.call.args) == 4 else None
