"""The CPUs that region code is built for."""

from dataclasses import dataclass
from enum import IntEnum

_BASELINE = {"+cmov", "+cx8", "+fxsr", "+mmx", "+sse", "+sse2", "+x87"}


class Isa(IntEnum):
    """The slots of a region's version table, as in the runtime's `pglc_isa`."""

    PLAIN = 0
    AVX2 = 1
    AVX512 = 2


@dataclass(frozen=True)
class Machine:
    """A triple, CPU and features as LLVM names them. The user's flags give the PLAIN one."""

    triple: str
    cpu: str
    features: frozenset[str]
    isa: Isa = Isa.PLAIN

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def fuses(self) -> bool:
        """Whether clang turns `a * b + c` into one operation with one rounding."""
        return not self.is_x86 or bool({"+fma", "+fma4", "+avx512f"} & self.features)

    @property
    def vector_bytes(self) -> int:
        return 64 if "+avx512vl" in self.features else 32 if "+avx2" in self.features else 16

    @property
    def vector_registers(self) -> int:
        return 32 if self.vector_bytes == 64 or not self.is_x86 else 16

    @property
    def has_lane_functions(self) -> bool:
        """Whether its code may call the runtime's SIMD math, which is in AVX2."""
        return self.vector_bytes >= 32

    def masks(self, element_bytes: int) -> bool:
        """Whether one instruction can load or store chosen lanes of this size."""
        return self.vector_bytes == 64 or (self.vector_bytes == 32 and element_bytes >= 4)

    def versions(self) -> tuple["Machine", ...]:
        """This machine and, unless the user named a CPU, the wider ones that a program may meet."""
        if self.cpu != "x86-64" or self.vector_bytes > 16 or "-avx" in self.features:
            return (self,)
        # Some features, such as retpolines, are not instructions but ways to generate code.
        asked = {each for each in self.features if each.startswith("+")} - _BASELINE
        avx2 = frozenset({"+avx2", "+fma", *asked})
        return (
            self,
            Machine(self.triple, "x86-64-v3", avx2, Isa.AVX2),
            Machine(self.triple, "x86-64-v4", avx2 | {"+avx512f", "+avx512vl"}, Isa.AVX512),
        )
