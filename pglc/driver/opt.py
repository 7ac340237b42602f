"""pglc as one pass over an LLVM module."""

from dataclasses import dataclass

import llvmlite.binding as llvm

from pglc.driver.decisions import decide, emitted
from pglc.errors import PglcError
from pglc.ir.remarks import Remark
from pglc.pipeline.options import Options
from pglc.toolchain.clang import LLVM_MAJOR
from pglc.toolchain.llvm_passes import parsed

_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


@dataclass(frozen=True)
class Transformed:
    module: bytes
    remarks: tuple[Remark, ...]


def transform(content: bytes, name: str, options: Options, bitcode: bool = False) -> Transformed:
    """Give the loops of a module, which is text or bitcode, their regions."""
    try:
        module = _parse(content)
    except (RuntimeError, UnicodeDecodeError) as error:  # LLVM's message may quote half a character
        raise PglcError(
            f"{name} is not a valid module for LLVM {LLVM_MAJOR}: {str(error).strip()}"
        ) from error
    remarks, linked = decide(
        name, str(module), options, lambda it: _parse(emitted(it).linked_llvm().encode())
    )
    if linked is not None:
        module = linked
    return Transformed(module.as_bitcode() if bitcode else str(module).encode(), remarks)


def _parse(content: bytes) -> llvm.ModuleRef:
    if content.startswith(_BITCODE_MAGIC):
        module = parsed(content)
    elif b"\0" in content:  # the parser would stop there, and see an empty module
        raise RuntimeError("it is neither bitcode nor UTF-8 text")
    else:
        module = parsed(content.decode("utf-8-sig", errors="replace"))
    module.verify()
    return module
