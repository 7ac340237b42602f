"""The code that runs on the host, from MLIR to optimised LLVM IR and object files."""

from collections.abc import Callable
from functools import cache

import llvmlite.binding as llvm

from pglc.backends.builder import Builder
from pglc.toolchain.llvm_passes import optimised_by_clang, parsed
from pglc.toolchain.mlir import to_llvm

Functions = Callable[[Builder], None]
Edit = Callable[[str], str]  # of the LLVM IR, before it is optimised


def _module(functions: Functions) -> Builder:
    builder = Builder()
    functions(builder)
    builder.module.operation.verify()
    return builder


@cache
def _target_machine(triple: str) -> llvm.TargetMachine:
    """Each function names its own CPU."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(triple).create_target_machine(opt=2, reloc="pic", codemodel="small")


def _optimised(builder: Builder, triple: str, edit: Edit) -> str:
    machine = _target_machine(triple)
    header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{triple}"\n'
    # llvmlite's LLVM is built with assertions, and one in its vectoriser aborts on valid code.
    return optimised_by_clang(header + edit(to_llvm(builder.module)), f"--target={triple}")


def mlir_text(functions: Functions) -> str:
    return str(_module(functions).module.operation.get_asm(enable_debug_info=True))


def object_file(functions: Functions, triple: str, edit: Edit = str) -> bytes:
    return bytes(_target_machine(triple).emit_object(parsed(_optimised(_module(functions), triple, edit))))


def linked(host: str, functions: Functions, triple: str, edit: Edit) -> str:
    module = parsed(host)
    module.link_in(parsed(_optimised(_module(functions), triple, edit), beside=module))
    return str(module)
