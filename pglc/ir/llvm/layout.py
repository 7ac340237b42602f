"""LLVM's types: their sizes on the 64-bit Linux targets, and which of them a region can hold."""

import re

from pglc.ir.llvm.module import Module, split
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.types import BOOL, F32, F64, I128, PTR, Type, integer

_SCALARS = {str(type): type for type in (BOOL, *map(integer, (8, 16, 32, 64)), F32, F64, PTR)}
_OTHER_SIZES = {"half": 2, "bfloat": 2, "x86_fp80": 16, "fp128": 16, str(I128): 16}
_SEQUENCE = re.compile(r"([\[<])(\d+) x (.*)[\]>]$")
_MOST_LANES = 4


def value_type(text: str) -> Type:
    """Short vectors are included, since the calling convention packs small structs into them."""
    if text in _SCALARS:
        return _SCALARS[text]
    vector = _SEQUENCE.match(text)
    if vector and vector[1] == "<" and 1 < int(vector[2]) <= _MOST_LANES and vector[3] in _SCALARS:
        return _SCALARS[vector[3]].vector(int(vector[2]))
    name = {"x86_fp80": "long double", "fp128": "128-bit floating-point"}.get(text, text)
    raise Refusal(Obstacle.OPERATION, f"it computes with {name} values")


class Layout:
    def __init__(self, module: Module) -> None:
        self.module = module

    def size(self, type: str) -> int:
        return self.size_and_alignment(type)[0]

    def element(self, type: str) -> str | None:
        """The element type of an array or vector; None for a struct."""
        sequence = _SEQUENCE.match(type)
        return sequence[3] if sequence else None

    def members(self, struct: str) -> tuple[list[tuple[int, str]], int, int]:
        """Each member's offset and type, then the struct's size and alignment."""
        text = self.module.structs.get(struct, struct)
        packed = text.startswith("<")
        members, end, widest = [], 0, 1
        for member in split(text[2:-2].strip() if packed else text[1:-1].strip(), ", "):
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
        if sequence := _SEQUENCE.match(type):
            size, alignment = self.size_and_alignment(sequence[3])
            size *= int(sequence[2])
            if sequence[1] == "<":
                size = alignment = 1 << (size - 1).bit_length()
            return size, alignment
        if not self.module.structs.get(type, type).startswith(("{", "<{")):
            raise Refusal(Obstacle.OPERATION, f"it addresses memory of type {type}")
        return self.members(type)[1:]
