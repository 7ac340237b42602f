"""Arithmetic on made-up numbers. What is equal for them, or differs by a little, does so for all inputs."""

import operator
import zlib
from collections.abc import Sequence

from pglc.ir.llvm.instruction import Instruction, integer_of

MODULUS = 2**64
_SAME = frozenset("sext zext trunc freeze ptrtoint inttoptr".split())
_RING = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_WITH_CONSTANTS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor, "shl": operator.lshift}
_EXTREMES = {"@llvm.smax": max, "@llvm.umax": max, "@llvm.smin": min, "@llvm.umin": min}


def arbitrary(*what: object) -> int:
    return zlib.crc32(repr(what).encode()) ** 2 >> 8 | 1


def result_of(instruction: Instruction, operands: Sequence[int]) -> int:
    """What cannot be worked out is an arbitrary function of the operands."""
    opcode = "add" if "disjoint" in instruction.flags else instruction.opcode
    extreme = _EXTREMES.get(instruction.callee.rpartition(".")[0])
    if opcode in _SAME:
        return operands[0]
    if opcode in _RING:
        return int(_RING[opcode](*operands))
    if opcode in _WITH_CONSTANTS and integer_of(instruction.values[1]) is not None:
        return int(_WITH_CONSTANTS[opcode](*operands))
    if extreme and max(operands) - min(operands) < 1 << 16:
        return extreme(operands)
    return arbitrary(opcode, instruction.callee, instruction.predicate, *operands)
