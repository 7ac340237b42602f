"""Hands pointers to the runtime through memory, without LLVM taking their objects to have escaped.

While a local array, a fresh allocation or a `restrict` parameter has not escaped, LLVM knows that no pointer
loaded from memory reaches it. The original loops need that to be vectorised as in the plain build. So each
pointer passes through empty assembly, which may read and write its object, before the call and after it.
"""

from pglc.ir.llvm.instruction import Operand
from pglc.ir.llvm.writer import Writer


class Loan:
    """Unless it `is_returned` whole, a pointer into one of the objects may be left in memory or a result."""

    def __init__(self, writer: Writer, is_returned: bool) -> None:
        self._writer, self._is_returned = writer, is_returned
        self._pointers: list[str] = []

    def of(self, operand: Operand) -> Operand:
        """What to store for the runtime."""
        if not self._is_returned or operand.type != "ptr" or operand.value[0] != "%":
            return operand
        self._pointers.append(pointer := f"ptr captures(address) {operand.value}")
        return Operand("ptr", self._call("ptr", "=r,0", pointer))

    def end(self) -> None:
        """Wherever the runtime may have changed the objects."""
        for pointer in self._pointers:
            self._call("void", "r", pointer)

    def _call(self, type: str, constraints: str, pointer: str) -> str:
        assembly = f'asm sideeffect "", "{constraints},~{{memory}}"'
        return self._writer.call(type, assembly, pointer, suffix="nounwind")
