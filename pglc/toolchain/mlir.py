"""The one place that imports the MLIR bindings, and the way from MLIR to the LLVM that llvmlite has."""

import re
import struct
from typing import Any

from torch_mlir import ir
from torch_mlir._mlir_libs._mlirDialectsLLVM import translate_module_to_llvmir
from torch_mlir.passmanager import PassManager

__all__ = ["PassManager", "Value", "ir", "respelled", "to_llvm", "translate_module_to_llvmir"]

Value = Any  # the bindings ship no types

_LOWERING = (
    "builtin.module(convert-scf-to-cf, convert-vector-to-llvm, convert-arith-to-llvm, convert-ub-to-llvm, "
    "convert-cf-to-llvm, reconcile-unrealized-casts)"
)
_LITERAL = re.compile(
    r'"[^"]*"|(?<![\w.%@!])(?:f0x[0-9A-F]+|[-+]?\d+\.\d+e[-+]\d+|[-+](?:inf|qnan|s?nan\(0x[0-9A-Fa-f]+\)))|\b(?:float|double)\b'
)


def to_llvm(module: Any) -> str:
    """Lowers the module in place."""
    PassManager.parse(_LOWERING, module.context).run(module.operation)
    return respelled(translate_module_to_llvmir(module.operation))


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
