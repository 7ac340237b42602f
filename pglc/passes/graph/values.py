"""The integers and addresses that following a program's code can work out. None is a value that is data."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pglc.ir.build import INTEGER_COMPARISONS, SIGNED_FOLDS, UNSIGNED_FOLDS
from pglc.ir.llvm.instruction import Instruction, integer_of
from pglc.ir.llvm.layout import Layout
from pglc.ir.llvm.module import Module
from pglc.ir.remarks import Refusal

Value = Any  # an integer or an address, a dictionary of a struct's members, or None
_OBJECT_BYTES = 1 << 40


class Size(int):
    """A value that was chosen for lack of the real one, or that follows from such a value."""


def folding(opcode: str, bits: int) -> Callable[[Value, Value], Value] | None:
    """An operation on operands of so many bits. Values are signed, so true is -1."""
    fold = SIGNED_FOLDS.get(opcode) or UNSIGNED_FOLDS.get(opcode)
    if fold is None:
        return None
    mask = (1 << bits) - 1 if opcode in UNSIGNED_FOLDS else -1
    half, divides, compares = (
        1 << bits - 1,
        opcode.endswith(("div", "rem", "mod")),
        opcode in INTEGER_COMPARISONS,
    )

    def folded(a: Value, b: Value) -> Value:
        if a is None or b is None or (divides and not b):
            return None
        result = fold(a & mask, b & mask)
        result = -result if compares else (result + half) % (2 * half) - half
        return result if type(a) is type(b) is int else Size(result)

    return folded


def converting(opcode: str, source_bits: int, bits: int) -> Callable[[Value], Value]:
    mask, half = (1 << source_bits) - 1 if opcode == "zext" else -1, 1 << bits - 1
    return lambda a: None if a is None else type(a)(((a & mask) + half) % (2 * half) - half)


def bits_of(type: str) -> int:
    """Zero for a type whose values are not followed."""
    return 64 if type == "ptr" else int(type[1:]) if type[1:].isdigit() else 0


class Memory:
    """The known `cells`, by address. Objects lie far apart, so that none needs a size.

    Without a `main`, a global that starts as zero is taken to be one that the caller sets.
    """

    def __init__(self, has_main: bool) -> None:
        self.has_main = has_main
        self.cells: dict[int, Value] = {}
        self.symbols: dict[int, tuple[Module, str]] = {}
        self.addresses: dict[tuple[Module | None, str], int] = {}
        self.objects = 0

    def allocate(self) -> int:
        self.objects += 1
        return self.objects * _OBJECT_BYTES

    def constant(self, module: Module, text: str) -> Value:
        if text.startswith("@"):
            return self._symbol(module, text)
        if address := Instruction.of_constant(text):
            offset = sum((integer_of(at.value) or 0) * size for at, size in Layout(module).strides(address))
            return None if (start := self.constant(module, address.values[0])) is None else start + offset
        return {"true": -1, "false": 0, "null": 0}.get(text, integer_of(text))

    def _symbol(self, module: Module, name: str) -> int:
        variable = module.variables.get(name)
        symbol = variable or module.functions.get(name)
        key = (module if symbol and symbol.is_internal else None, name)
        if key not in self.addresses:
            address = self.addresses[key] = self.allocate()
            self.symbols[address] = module, name
            if variable and (initial := variable.initial()).value != "undef":
                with suppress(Refusal):
                    for at, (type, text) in Layout(module).cells(initial, address):
                        known = self.constant(module, text) if bits_of(type) else None
                        if known or (bits_of(type) and (variable.is_constant or self.has_main)):
                            self.cells[at] = known
        return self.addresses[key]
