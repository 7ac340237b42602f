"""The code that runs on the host, from MLIR to optimised LLVM IR and object files."""

from collections.abc import Callable
from functools import partial

from pglc.backends.builder import Builder
from pglc.toolchain.clang import clang_command, run_tool
from pglc.toolchain.llvm_passes import optimised_by_clang, parsed
from pglc.toolchain.mlir import to_llvm

Functions = Callable[[Builder], None]
Edit = Callable[[str], str]  # of the LLVM IR, before it is optimised


def _module(functions: Functions) -> Builder:
    builder = Builder()
    functions(builder)
    builder.module.operation.verify()
    return builder


def _llvm(functions: Functions, triple: str, edit: Edit) -> str:
    """For clang. llvmlite's LLVM has assertions, which slow it, and one of them fails on valid code."""
    return f'target triple = "{triple}"\n{edit(to_llvm(_module(functions).module))}'


def mlir_text(functions: Functions) -> str:
    return str(_module(functions).module.operation.get_asm(enable_debug_info=True))


def object_file(functions: Functions, triple: str, edit: Edit = str) -> bytes:
    return compiling(functions, triple, edit)()


def compiling(functions: Functions, triple: str, edit: Edit) -> Callable[[], bytes]:
    """Writes the functions, each of which names its own CPU. Any thread may then have clang compile them."""
    flags = ["-x", "ir", "-", "-c", "-o", "-", "-w", "-fPIC", "-fno-addrsig", f"--target={triple}"]
    return partial(run_tool, clang_command(flags), _llvm(functions, triple, edit).encode())


def linked(host: str, functions: Functions, triple: str, edit: Edit) -> str:
    module = parsed(host)
    regions = optimised_by_clang(_llvm(functions, triple, edit), f"--target={triple}")
    module.link_in(parsed(regions, beside=module))
    return str(module)
