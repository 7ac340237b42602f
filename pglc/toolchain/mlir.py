"""The one place that imports the MLIR bindings, and the way from MLIR to the LLVM that llvmlite has."""

from typing import Any

from torch_mlir import ir
from torch_mlir._mlir_libs import _mlir
from torch_mlir._mlir_libs._mlirDialectsLLVM import translate_module_to_llvmir
from torch_mlir.passmanager import PassManager

from pglc.ir.llvm.newer import respelled

__all__ = ["PassManager", "Value", "ir", "to_llvm", "translate_module_to_llvmir"]

Value = Any  # the bindings ship no types

# Operations are made by name. Each dialect's Python classes would be imported on first use, in 0.2 s.
_mlir.globals.dialect_search_modules = []

_LOWERING = (
    "builtin.module(convert-scf-to-cf, convert-vector-to-llvm, convert-arith-to-llvm, convert-ub-to-llvm, "
    "convert-cf-to-llvm, reconcile-unrealized-casts)"
)


def to_llvm(module: Any) -> str:
    """Lowers the module in place."""
    PassManager.parse(_LOWERING, module.context).run(module.operation)
    return respelled(translate_module_to_llvmir(module.operation))
