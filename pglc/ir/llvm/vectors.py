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

    def ramp(self, first: Operand, step: int) -> str:
        type, bits = self.vector(first.type), int(first.type[1:])
        steps = ", ".join(
            f"{first.type} {lane * step % (1 << bits - 1) - (lane * step & 1 << bits - 1)}"
            for lane in range(self.lanes)
        )
        return self.binary("add", self.splat(first), f"<{steps}>", type)

    def bits(self, mask: str) -> str:
        """As an i64."""
        type = f"i{self.lanes}"
        return self.cast("zext", Operand(type, self.cast("bitcast", Operand(self.mask, mask), type)), "i64")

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
            name = scalar.callee.rpartition(".")[0] or "@llvm.sqrt"  # the one function of libm with lanes
            suffix = {"float": "f32", "double": "f64"}.get(scalar.type, scalar.type)
            arguments = [typed[0], Operand("i1", "false")] if name == "@llvm.abs" else typed
            return self.call(self.vector(scalar.type), f"{name}.v{self.lanes}{suffix}", *arguments)
        if scalar.opcode in _CASTS:
            return self.cast(scalar.opcode, typed[0], self.vector(scalar.type))
        listed = map(str, typed) if scalar.opcode == "select" else (str(typed[0]), *operands[1:])
        return self.op(f"{scalar.opcode} {scalar.predicate} {', '.join(listed)}")

    def hidden(self, value: Operand) -> str:
        """The same integer or pointer, of which LLVM then knows nothing."""
        return self.op(f'call {value.type} asm "", "=r,0"({value}) nounwind willreturn memory(none)')

    def load_beyond(self, type: str, address: str) -> Operand:
        """Mapped memory that may lie outside any object, and be unset. LLVM must not see where it is."""
        hidden = self.hidden(ptr(address))
        return Operand(type, self.freeze(Operand(type, self.load(type, hidden, how=UNALIGNED))))
