"""Tells clang which functions only read, although a dispatch in them now calls the runtime.

Clang makes a repeated call of such a function once. What the runtime writes steers only speed.
"""

from collections.abc import Iterable

from pglc.ir.llvm.module import Function, Module
from pglc.toolchain.llvm_passes import run_passes

_KEPT = ("memory(", "nounwind", "willreturn")


def pure_attributes(module: Module, edited: Iterable[Function]) -> dict[Function, list[str]]:
    """What LLVM infers of each function as it was written, if that is that it writes nothing."""
    wanted = [each for each in edited if each.signature.prefix[-1] != "void" and each.name in module.calls]
    if not wanted:
        return {}
    inferred = Module(run_passes("post_order_function_attributes", module.text))
    found = {each: inferred.attributes_of(inferred.functions[each.name].signature) for each in wanted}
    return {
        function: sorted(each for each in attributes if each.startswith(_KEPT))
        for function, attributes in found.items()
        if any(each.startswith("memory(") and "write" not in each for each in attributes)
    }
