"""The integers and addresses that following a program's code can work out. None is a value that is data."""

import re
from collections.abc import Callable
from typing import Any

from pglc.ir.build import INTEGER_COMPARISONS, SIGNED_FOLDS, UNSIGNED_FOLDS
from pglc.ir.llvm.layout import Layout
from pglc.ir.llvm.module import Module, Operand, split
from pglc.ir.remarks import Refusal
from pglc.passes.graph.code import size_of

Value = Any  # an integer or an address, a dictionary of a struct's members, or None
_OBJECT_BYTES = 1 << 40
_LONGEST_INITIALISER = 20_000  # characters
_SEQUENCE = re.compile(r"\[\d+ x ")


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


def offsets(layout: Layout, parts: list[str]) -> tuple[str, int, list[tuple[str, int]]]:
    """A getelementptr's base, its constant offset, and each other index with its stride."""
    type, constant, scaled = split(parts[0], " ")[-1], 0, []
    for at, index in enumerate(Operand.parse(part).value for part in parts[2:]):
        element = layout.element(type) if at else type
        if element is None:
            try:
                offset, type = layout.members(type)[0][int(index)]
            except (Refusal, ValueError):
                break
            constant += offset
        elif index.lstrip("-").isdigit():
            constant += int(index) * size_of(layout, type := element)
        else:
            scaled.append((index, size_of(layout, type := element)))
    return Operand.parse(parts[1]).value, constant, scaled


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
        if text.lstrip("-").isdigit():
            return int(text)
        if text.startswith("@"):
            return self._symbol(module, text)
        if text.startswith("getelementptr") and text.endswith(")"):
            base, offset, _ = offsets(Layout(module), split(text[text.index(" (") + 2 : -1], ", "))
            return None if (start := self.constant(module, base)) is None else start + offset
        return {"true": -1, "false": 0, "null": 0}.get(text)

    def _symbol(self, module: Module, name: str) -> int:
        definition, function = module.globals.get(name, ""), module.functions.get(name)
        is_own = definition.startswith(("internal", "private")) or (function and function.is_internal)
        key = (module if is_own else None, name)
        if key not in self.addresses:
            self.addresses[key] = self.allocate()
            self.symbols[self.addresses[key]] = module, name
            found = re.search(r"\b(global|constant) (.*)", definition)
            if found and len(definition) < _LONGEST_INITIALISER and not definition.startswith("extern"):
                self._initialise(
                    module, self.addresses[key], split(found[2], ", ")[0], found[1] == "constant"
                )
        return self.addresses[key]

    def _initialise(self, module: Module, address: int, text: str, is_fixed: bool) -> None:
        type, *words = split(text, " ")
        value, layout = " ".join(words), Layout(module)
        if bits_of(type):
            if (known := self.constant(module, value)) or is_fixed or self.has_main:
                self.cells[address] = known
        elif value.startswith(("[", "{", "<{")):
            items = split(value[2:-2].strip() if value[0] == "<" else value[1:-1].strip(), ", ")
            try:
                if _SEQUENCE.match(type):
                    starts = [at * layout.size(layout.element(type) or "") for at in range(len(items))]
                else:
                    starts = [offset for offset, _ in layout.members(type)[0]]
            except Refusal:
                return
            for start, item in zip(starts, items, strict=False):
                self._initialise(module, address + start, item, is_fixed)
