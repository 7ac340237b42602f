"""Region code from MLIR to optimised LLVM IR and object files."""

from collections.abc import Sequence
from functools import cache

import llvmlite.binding as llvm

from pglc.backends.abi import Compiled
from pglc.backends.builder import Builder
from pglc.backends.cpu.functions import VersionWriter, write_cycles
from pglc.ir.machine import Isa
from pglc.toolchain.llvm_passes import optimised_by_clang, parsed
from pglc.toolchain.mlir import to_llvm


def _module(regions: Sequence[Compiled], isas: Sequence[Isa] = tuple(Isa)) -> Builder:
    """The versions for some instruction sets. The cost formulas go with the plain one."""
    builder = Builder()
    for compiled in (each for whole in regions for each in (whole, *whole.parts)):
        if Isa.PLAIN in isas:
            write_cycles(builder, compiled)
        if Isa.PLAIN in isas and compiled.offload:
            from pglc.backends.gpu.host import write_functions

            write_functions(builder, compiled)
        for version in compiled.schedule.versions:
            if version.machine.isa in isas:
                VersionWriter(builder, compiled, version).write()
    builder.module.operation.verify()
    return builder


@cache
def _target_machine(triple: str) -> llvm.TargetMachine:
    """Each function names its own CPU."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(triple).create_target_machine(opt=2, reloc="pic", codemodel="small")


def _optimised(builder: Builder, triple: str) -> str:
    machine = _target_machine(triple)
    header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{triple}"\n'
    # llvmlite's LLVM is built with assertions, and one in its vectoriser aborts on valid code.
    return optimised_by_clang(header + to_llvm(builder.module), f"--target={triple}")


def mlir_text(regions: Sequence[Compiled]) -> str:
    return str(_module(regions).module.operation.get_asm(enable_debug_info=True))


def object_files(regions: Sequence[Compiled], triple: str) -> list[bytes]:
    return [bytes(_target_machine(triple).emit_object(parsed(_optimised(_module(regions), triple))))]


def linked(host: str, regions: Sequence[Compiled], triple: str) -> str:
    module = parsed(host)
    module.link_in(parsed(_optimised(_module(regions), triple), beside=module))
    return str(module)
