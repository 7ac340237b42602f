"""The classes of operations that cost models count, and what they all assume of work that they cannot see."""

from collections.abc import Iterable
from enum import Enum
from functools import reduce

from pglc.ir.build import FLOAT_COMPARISONS, INTEGER_COMPARISONS, op, real
from pglc.ir.expr import DIVISIONS, Expr
from pglc.ir.stmt import Stmt, invokes

UNKNOWN_TRIPS = 20  # of a loop whose count depends on data
GPU_SECTOR_BYTES = 32  # the least that an access moves
GPU_LONG_OPERATIONS, GPU_CALL_OPERATIONS = 12, 30  # the additions that would take as long

# What the runtime computes in AVX2, as runtime/math_lanes.h lists it, with the cycles for each lane.
LANE_FUNCTIONS = {
    "expf": 3, "logf": 3, "powf": 8, "sinf": 3, "cosf": 3, "tanhf": 4,
    "exp": 6, "log": 9, "pow": 15, "sin": 15, "cos": 15, "tanh": 8,
}  # fmt: skip
LANE_FUNCTION_BYTES = 32  # of arguments, at least


class OpClass(Enum):
    """Each has its opcodes, in a region and in LLVM, as its value. Each device weighs them in its own way."""

    ADD = ("add", "sub", "ptrdiff")
    ADDRESS = ("ptradd",)
    MULTIPLY = ("mul",)
    DIVIDE = tuple(DIVISIONS)
    FLOOR_DIVIDE = ("floordiv", "floormod")
    EXTREME = ("smin", "smax", "umin", "umax")
    COMPARE = ("icmp", *INTEGER_COMPARISONS)
    SELECT = ("select",)
    COPY = ("trunc", "zext", "sext", "bitcast", "ptrtoint", "inttoptr", "freeze")
    CONVERT = ("fptrunc", "fpext", "fptosi", "fptoui", "sitofp", "uitofp")
    SIGN = ("fneg", "fabs")
    FLOAT_ADD = ("fadd", "fsub")
    FLOAT_MULTIPLY = ("fmul",)
    MULTIPLY_ADD = ("fma", "fmuladd")
    FLOAT_DIVIDE = ("fdiv",)
    FLOAT_REMAINDER = ("frem",)
    ROOT = ("sqrt",)
    FLOAT_EXTREME = ("minnum", "maxnum")
    FLOAT_COMPARE = ("fcmp", *FLOAT_COMPARISONS)
    OTHER = ()

    @property
    def is_long(self) -> bool:
        """Whether it occupies a divider."""
        return self in (OpClass.DIVIDE, OpClass.FLOAT_DIVIDE, OpClass.ROOT)


_CLASSES = {opcode: each for each in OpClass for opcode in each.value}


def class_of(opcode: str) -> OpClass:
    return _CLASSES.get(opcode, OpClass.OTHER)


def opcodes_of(*classes: OpClass) -> list[str]:
    return [opcode for each in classes for opcode in each.value]


def are_seldom_invoked(block: Iterable[Stmt]) -> bool:
    """Whether it calls no function of the program but those that redo a complex product which gave NaN."""
    return all(each.name in ("__mulsc3", "__muldc3") and not each.writes for each in invokes(block))


def total(counts: Iterable[Expr]) -> Expr:
    """Counts are formulas in doubles, since the sizes are known only at run time."""
    terms = list(counts)
    return reduce(lambda a, b: op("fadd", a, b), terms) if terms else real(0)
