"""Whether a file reads the floating-point exception flags. The runtime looks for readers in other files."""

from pglc.ir.llvm.instruction import Instruction, integer_of
from pglc.ir.llvm.module import Function, Module

_FUNCTIONS = ("fetestexcept", "fegetexceptflag", "fegetenv", "feholdexcept", "feupdateenv")
_MNEMONICS = ("stmxcsr", "stsw", "stenv", "fxsave", " fpsr", ",fpsr")  # x86 assembly all clobbers `{fpsr}`
_READ_STATUS, _WRITE_STATUS = "@llvm.x86.sse.stmxcsr", "@llvm.x86.sse.ldmxcsr"
_FLAG_BITS = 0x3F


def flag_reader(module: Module) -> str | None:
    """What the module reads them with, if it does."""
    if name := next((each for each in _FUNCTIONS if _is_used(module, each)), None):
        return f"{name}()"
    for function in module.functions.values():
        may_read = any(each in function.text.lower() for each in _MNEMONICS)
        for call in function.instructions if may_read else ():
            if call.callee == "asm" and any(each in call.text.lower() for each in _MNEMONICS):
                return "inline assembly"
            if call.callee == _READ_STATUS and _uses_flags(function, call.values[0]):
                return "_mm_getcsr()"
    return None


def _is_used(module: Module, name: str) -> bool:
    """By a call, or in a string for dlsym."""
    return f"@{name}" in module.declarations or f'c"{name}\\00"' in module.text


def _uses_flags(function: Function, slot: str) -> bool:
    """The register also holds modes, and most programs read it only to change and restore those."""
    written_back = {each.values[0] for each in function.instructions if each.callee == _WRITE_STATUS}
    holders = [each.name for each in function.instructions if each.opcode == "load" and each.values == [slot]]
    for holder in holders:
        for user in (each for each in function.instructions if holder in each.mentions):
            if _drops_flags(user) or (user.opcode == "store" and user.values[1] in written_back):
                continue
            if user.opcode not in ("and", "or"):
                return True
            holders.append(user.name)
    return False


def _drops_flags(user: Instruction) -> bool:
    mask = integer_of(user.values[1]) if user.opcode == "and" else None
    return mask is not None and not mask & _FLAG_BITS
