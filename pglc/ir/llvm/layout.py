"""LLVM's types: their sizes on the 64-bit Linux targets, and which of them a region can hold."""

import re
from collections.abc import Iterator

from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.module import Module
from pglc.ir.llvm.syntax import items
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.types import BOOL, F32, F64, PTR, Type, integer

_SCALARS = {str(type): type for type in (BOOL, *map(integer, (8, 16, 32, 64)), F32, F64, PTR)}
_OTHER_SIZES = {"half": 2, "bfloat": 2, "x86_fp80": 16, "fp128": 16}
_SEQUENCE = re.compile(r"([\[<])(\d+) x (.*)[\]>]$")
_MOST_LANES = 4


def value_type(text: str) -> Type:
    """Short vectors are included, since the calling convention packs small structs into them."""
    if text in _SCALARS:
        return _SCALARS[text]
    vector = _SEQUENCE.match(text)
    if vector and vector[1] == "<" and 1 < int(vector[2]) <= _MOST_LANES and vector[3] in _SCALARS:
        return _SCALARS[vector[3]].vector(int(vector[2]))
    name = {"x86_fp80": "long double", "fp128": "128-bit floating-point"}.get(text)
    kind = name or ("vector" if text.startswith("<") else "struct" if "{" in text else "unusual")
    raise Refusal(Obstacle.OPERATION, f"it computes with {kind} values")


def number_types(text: str) -> list[Type]:
    """The integer, `float` and `double` types in a type, an instruction or a function, with their lanes."""
    found = re.findall(r"(?:<(\d+) x |(?<![%@.\w]))(i\d+|float|double)\b", text)
    return [(_SCALARS.get(name) or integer(int(name[1:]))).vector(int(lanes or 1)) for lanes, name in found]


class Layout:
    def __init__(self, module: Module) -> None:
        self.module = module

    def size(self, type: str) -> int:
        return self.size_and_alignment(type)[0]

    def stored_size(self, type: str) -> int:
        """The bytes that a load or store touches, without the padding of odd integers and vectors."""
        sequence = _SEQUENCE.match(type)
        if sequence and sequence[1] == "<" and sequence[3] != "i1":
            return int(sequence[2]) * self.size(sequence[3])
        return -(-int(type[1:]) // 8) if type[0] == "i" else self.size(type)

    def element(self, type: str) -> str | None:
        """The element type of an array or vector; None for a struct."""
        sequence = _SEQUENCE.match(type)
        return sequence[3] if sequence else None

    def members(self, struct: str) -> tuple[list[tuple[int, str]], int, int]:
        """Each member's offset and type, then the struct's size and alignment."""
        text = self.module.structs.get(struct, struct)
        packed = text.startswith("<")
        members, end, widest = [], 0, 1
        for member in items(text):
            size, alignment = self.size_and_alignment(member)
            if not packed:
                end += -end % alignment
                widest = max(widest, alignment)
            members.append((end, member))
            end += size
        return members, end + -end % widest, widest

    def size_and_alignment(self, type: str) -> tuple[int, int]:
        if size := _SCALARS[type].bytes if type in _SCALARS else _OTHER_SIZES.get(type):
            return size, size
        if type[1:].isdigit() and type[0] == "i":
            alignment = min(16, 1 << ((int(type[1:]) - 1) // 8).bit_length())
            return -(-int(type[1:]) // (8 * alignment)) * alignment, alignment
        if sequence := _SEQUENCE.match(type):
            size, alignment = self.size_and_alignment(sequence[3])
            size *= int(sequence[2])
            if sequence[1] == "<":
                size = alignment = 1 << (size - 1).bit_length()
            return size, alignment
        if not self.module.structs.get(type, type).startswith(("{", "<{")):
            raise Refusal(Obstacle.OPERATION, "it addresses memory of a type that regions lack")
        return self.members(type)[1:]

    def strides(self, address: Instruction) -> Iterator[tuple[Operand, int]]:
        """A getelementptr adds each of these indices, times so many bytes, to its first operand."""
        type = f"[0 x {address.element_type}]"
        for index in address.operands[1:]:
            if element := self.element(type):
                yield index, self.size(type := element)
            else:
                start, type = self.members(type)[0][int((index.elements or [index])[0].value)]
                yield Operand("i64", "1"), start

    def cells(self, constant: Operand, start: int = 0) -> Iterator[tuple[int, Operand]]:
        """The innermost values that a constant lists, each with its offset."""
        if not (elements := constant.elements):
            yield start, constant
        elif element := self.element(constant.type):
            for at, each in enumerate(elements):
                yield from self.cells(each, start + at * self.size(element))
        else:
            for (offset, _), each in zip(self.members(constant.type)[0], elements, strict=True):
                yield from self.cells(each, start + offset)
