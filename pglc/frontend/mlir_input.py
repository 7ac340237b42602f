"""Lowers a .mlir file to LLVM IR, from which it is compiled like any other .ll file."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pglc.errors import PglcError
from pglc.ir.llvm import newer
from pglc.ir.llvm.conventions import with_conventions
from pglc.ir.llvm.module import Module
from pglc.toolchain.cache import built_once, file_parts
from pglc.toolchain.clang import HOST_TRIPLE, plan, unoptimised_llvm

_TO_MEMREFS = (
    "builtin.module(convert-elementwise-to-linalg, "
    "one-shot-bufferize{buffer-alignment=0 bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map})"
)
_TO_LLVM = (
    "builtin.module(func.func(convert-linalg-to-loops), fold-memref-alias-ops, expand-strided-metadata, "
    "lower-affine, convert-scf-to-cf, convert-math-to-llvm, convert-math-to-libm, arith-expand, "
    "convert-vector-to-llvm, finalize-memref-to-llvm, convert-func-to-llvm, convert-arith-to-llvm, "
    "convert-index-to-llvm, convert-cf-to-llvm, convert-ub-to-llvm, reconcile-unrealized-casts, "
    "ensure-debug-info-scope-on-llvm-func{emission-kind=LineTablesOnly})"
)


def lowered_file(name: str) -> Path:
    """A file in the cache with the same stem, so that `-c` names its output as it should."""
    try:
        text = Path(name).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise PglcError(f"{name}: {error.strerror}") from error
    result = f"{Path(name).stem}.ll"

    def build(directory: Path) -> None:
        (directory / result).write_text(_llvm(text, name), encoding="utf-8")

    key = [name, text, *file_parts([Path(__file__), Path(newer.__file__)])]
    return built_once("mlir", key, build) / result


def under_flags(lowered: str, arguments: Sequence[str]) -> Path:
    """A lowered file with the hardening that a command line would give to C. Clang gives none to LLVM IR."""
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        jobs = plan(arguments, Path(scratch)).jobs
    job = next((each for each in jobs if each.action and each.source == lowered), None)
    if not job:
        return Path(lowered)
    model = Module(unoptimised_llvm(job.reading("c", "-"), b"void model(void) {}"))
    text = with_conventions(
        Path(lowered).read_text(encoding="utf-8"), model, lambda _: model.functions["@model"]
    )
    name = Path(lowered).name

    def build(directory: Path) -> None:
        (directory / name).write_text(text, encoding="utf-8")

    return built_once("mlir", [name, text], build) / name


def _llvm(text: str, name: str) -> str:
    from pglc.toolchain.mlir import PassManager, ir, translate_module_to_llvmir

    with ir.Context() as context:
        context.enable_multithreading(False)
        try:
            module = ir.Module.parse(text)
            if "tensor<" in text:
                PassManager.parse(_TO_MEMREFS).run(module.operation)
            for function in (each for each in module.body if each.operation.name == "func.func"):
                # Where every shape is static, a memref is passed as C passes an array.
                type = str(function.attributes["function_type"])
                if not any(each in type for each in ("?", "*", "strided", "affine_map")):
                    function.attributes["llvm.bareptr"] = ir.UnitAttr.get()
            PassManager.parse(_TO_LLVM).run(module.operation)
            llvm = translate_module_to_llvmir(module.operation)
        except (ir.MLIRError, ValueError, RuntimeError) as error:
            raise PglcError(f"{name}: {error}".replace('"-":', f"{name}:")) from None
    return newer.as_source(llvm, os.fsencode(name), HOST_TRIPLE)
