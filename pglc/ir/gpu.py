"""A region's GPU version: kernels, the memory that they use, and host code that launches them."""

from dataclasses import dataclass
from enum import IntFlag

from pglc.ir.build import extend, op
from pglc.ir.crossovers import Crossovers
from pglc.ir.decisions import Decision
from pglc.ir.expr import Expr, Var, new_index, standing, var
from pglc.ir.machine import Machine
from pglc.ir.region import Region
from pglc.ir.stmt import Block, For, Local, Stmt, walk
from pglc.ir.types import I64, PTR, Type, integer

GROUP_THREADS = 256
SHARES = 256  # of a loop that the CPU and the GPU divide
GROUP = standing(new_index("group"))
THREAD = standing(new_index("thread"))  # within its group

# Slots of 8 bytes: two flags, and then for each buffer a flag and an offset that lay outside its window.
STATUS = standing(var("status", PTR))
MISSED, ABANDONED = 0, 1
RESULTS = standing(var("results", PTR))  # on the host, what the last launch left in buffer 0


@dataclass(frozen=True, eq=False)
class Barrier(Stmt):
    """Waits for the whole group, and makes its stores to shared memory visible."""


@dataclass(frozen=True, eq=False)
class Exit(Stmt):
    """Ends a thread whose work is in vain. Only the kernel's last Barrier may follow it."""


@dataclass(frozen=True, eq=False)
class Unrolled(For):
    """A loop with constant bounds, which the device's compiler is to unroll."""


@dataclass(frozen=True, eq=False)
class Shared(Local):
    """Memory of which each group has one copy."""


class Use(IntFlag):
    """As the runtime's `pglc_buffer_use`. A buffer that is neither read nor written is the device's alone."""

    NONE = 0
    READ = 1
    WRITTEN = 2
    CHECKED = 4
    FILLED = 8


@dataclass(frozen=True, eq=False)
class Buffer:
    """A kernel's view of a window of host memory: the byte offsets from `first` up to `end`."""

    number: int
    pointer: Var
    first: Var
    end: Var


@dataclass(frozen=True)
class Window:
    """What the host tells the runtime about a buffer, as the fields of `pglc_gpu_window`."""

    base: Expr
    first: Expr
    end: Expr
    rows: Expr
    row_stride: Expr
    unit_bytes: Expr
    use: Expr


@dataclass(frozen=True, eq=False)
class Kernel:
    """Its addresses are offsets from STATUS, a buffer's pointer or a Local."""

    buffers: tuple[Buffer, ...]
    scalars: tuple[Var, ...]
    body: Block

    @property
    def pointers(self) -> tuple[Var, ...]:
        """The first parameters."""
        return (STATUS, *(each.pointer for each in self.buffers))

    @property
    def words(self) -> tuple[Var, ...]:
        """The other parameters, of 64 bits each."""
        return (*(end for each in self.buffers for end in (each.first, each.end)), *self.scalars)


@dataclass(frozen=True, eq=False)
class Launch(Stmt):
    """Runs a kernel over `threads` threads, rounded up to groups, and fetches any RESULTS."""

    VALUES = ("threads", "result_bytes", "arguments")
    kernel: Kernel
    threads: Expr
    result_bytes: Expr
    arguments: tuple[Expr, ...]


@dataclass(frozen=True)
class Offload:
    """Runs the region's prologue, `guard` and `body` on the host, with `windows` copied to the device.

    `seconds` is the modelled time, copies included, in terms of the prologue's values and a device's `rates`.
    """

    region: Region
    machine: Machine
    guard: Block
    windows: tuple[Window, ...]
    body: Block
    seconds: Expr
    rates: tuple[Var, ...]
    decisions: tuple[Decision, ...]
    crossovers: Crossovers | None = None

    @property
    def kernels(self) -> list[Kernel]:
        return list(dict.fromkeys(stmt.kernel for stmt in walk(self.body) if isinstance(stmt, Launch)))


def as_word(value: Expr) -> Expr:
    """Any scalar in 64 bits."""
    if value.type.kind == "ptr":
        return value
    return extend(op("bitcast", value, type=integer(value.type.bits)), signed=False)


def word_type(type: Type) -> Type:
    return type if type.kind == "ptr" else I64


def from_word(word: Expr, type: Type) -> Expr:
    if type.kind == "ptr":
        return word
    return op("bitcast", op("trunc", word, type=integer(type.bits)), type=type)
