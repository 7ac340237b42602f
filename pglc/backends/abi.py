"""The layouts and names that compiled code shares with the runtime. They mirror runtime/pglc_rt.h."""

from collections.abc import Mapping
from dataclasses import dataclass

from pglc.ir.expr import Var
from pglc.ir.llvm.instruction import Operand
from pglc.ir.llvm.module import SequenceSite, Site
from pglc.ir.llvm.writer import address_of, array, double, i32, i64, struct
from pglc.ir.machine import Isa
from pglc.ir.region import Region, Schedule
from pglc.ir.stmt import Call, Invoke, walk

ABI_VERSION = 1
CALL_SLOTS = 32
STAMP_LENGTH = 16
EXTENT_FIELDS = 8
COUNTERS, SAMPLING_PERIOD = 61, 251
PINNED, SETS_ERRNO, FLOATS, INTEGERS, COUNTS, JOINS = 1, 2, 8, 16, 32, 64
RUN_ORIGINAL, RUN_ORIGINAL_TIMED, DONE = 0, 1, 2


def region_fields(
    flags: int,
    name: str,
    line: int,
    cycles: str | None = None,
    speedup: float = 0,
    versions: Mapping[Isa, str] = {},
) -> Operand:
    """A `pglc_region`. Its `name`, its `cycles` and its `versions` are given by their symbols."""
    null, table = address_of(None), array([address_of(versions.get(isa)) for isa in Isa])
    head = i32(ABI_VERSION), i32(flags), address_of(name), i64(line), null, address_of(cycles)
    return struct(*head, double(speedup), table, i64(0), null)


REGION_TYPE = region_fields(0, "", 0).type


@dataclass(frozen=True)
class Compiled:
    """A scheduled region, its place in the host, and the prefix of its symbols."""

    symbol: str
    region: Region
    schedule: Schedule
    site: Site

    @property
    def frame(self) -> tuple[Var, ...]:
        """One 8-byte slot for each."""
        return self.region.parameters + self.region.results

    @property
    def flags(self) -> int:
        sets_errno = any(
            isinstance(stmt, Call | Invoke) and stmt.sets_errno for stmt in walk(self.region.body)
        )
        arithmetic = FLOATS if self.region.has_floats else INTEGERS
        joins = JOINS * isinstance(self.site, SequenceSite)
        return PINNED * self.region.reassociates | SETS_ERRNO * sets_errno | arithmetic | COUNTS | joins

    def version_symbol(self, isa: Isa) -> str:
        return f"{self.symbol}.{isa.name.lower()}"

    @property
    def cycles_symbol(self) -> str:
        return f"{self.symbol}.cycles"

    @property
    def gate_symbol(self) -> str:
        return f"{self.symbol}.gate"
