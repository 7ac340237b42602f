"""Spells instructions on vectors of one length. A `type` is that of a lane."""

from collections.abc import Iterable, Sequence

from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.writer import UNALIGNED, Blocks, Writer, ptr

_CASTS = ("sext", "zext", "trunc", "fpext", "fptrunc", "sitofp")


class VectorWriter(Writer):
    def __init__(self, prefix: str, blocks: Blocks, lanes: int) -> None:
        super().__init__(prefix, blocks)
        self.lanes = lanes
        self.mask = self.vector("i1")

    def vector(self, type: str, lanes: int | None = None) -> str:
        return f"<{lanes or self.lanes} x {type}>"

    def shuffle(self, vector: Operand, order: Iterable[int]) -> str:
        indices = ", ".join(f"i32 {each}" for each in order)
        return self.op(f"shufflevector {vector}, {vector.type} poison, {self.vector('i32')} <{indices}>")

    def splat(self, scalar: Operand) -> str:
        type = self.vector(scalar.type)
        return self.shuffle(
            Operand(type, self.op(f"insertelement {type} poison, {scalar}, i64 0")), [0] * self.lanes
        )

    def choose(self, mask: str, yes: str, no: str, type: str) -> str:
        return self.op(f"select {self.mask} {mask}, {self.vector(type)} {yes}, {self.vector(type)} {no}")

    def inverse(self, mask: str) -> str:
        return self.binary("xor", mask, "splat (i1 true)", self.mask)

    def lanewise(self, scalar: Instruction, operands: Sequence[str]) -> str:
        """The same operation without its flags, whose promises a lane past the exit may break."""
        typed = [
            Operand(self.vector(old.type), new) for old, new in zip(scalar.operands, operands, strict=True)
        ]
        if scalar.opcode == "call":
            name, _, suffix = scalar.callee.rpartition(".")
            arguments = [typed[0], Operand("i1", "false")] if name == "@llvm.abs" else typed
            return self.call(self.vector(scalar.type), f"{name}.v{self.lanes}{suffix}", *arguments)
        if scalar.opcode in _CASTS:
            return self.cast(scalar.opcode, typed[0], self.vector(scalar.type))
        listed = map(str, typed) if scalar.opcode == "select" else (str(typed[0]), *operands[1:])
        return self.op(f"{scalar.opcode} {scalar.predicate} {', '.join(listed)}")

    def load_beyond(self, type: str, address: str) -> Operand:
        """Mapped memory that may lie outside any object, and be unset. LLVM must not see where it is."""
        hidden = self.op(f'call ptr asm "", "=r,0"({ptr(address)}) nounwind willreturn memory(none)')
        return Operand(type, self.freeze(Operand(type, self.load(type, hidden, how=UNALIGNED))))
