"""Building expressions, with the folding that keeps every bit of the result."""

import operator
import struct
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, reduce

from pglc.ir.expr import Const, Element, Expr, Load, Op, Promise, Var, const, intern, is_op
from pglc.ir.types import BOOL, F64, I64, PTR, Type

TRUE = const(1, BOOL)
FALSE = const(0, BOOL)

NEGATED = {"eq": "ne", "slt": "sge", "sle": "sgt", "ult": "uge", "ule": "ugt"}
NEGATED |= {after: before for before, after in NEGATED.items()}
INTEGER_COMPARISONS = frozenset(NEGATED)
FLOAT_COMPARISONS = frozenset(
    f"f{name}" for name in "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno".split()
)
COMPARISONS = INTEGER_COMPARISONS | FLOAT_COMPARISONS
_ORDERED_OPPOSITES = {"fult": "foge", "fule": "fogt", "fugt": "fole", "fuge": "folt"}
CASTS = frozenset(
    "trunc zext sext fptrunc fpext fptosi fptoui sitofp uitofp bitcast ptrtoint inttoptr".split()
)


def mirrored(predicate: str) -> str:
    """The comparison that gives the same answer with its operands swapped."""
    tail = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}.get(predicate[-2:], predicate[-2:])
    return predicate[:-2] + tail


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_Fold = Callable[[int, int], int]
SIGNED_FOLDS: dict[str, _Fold] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "and": operator.and_, "or": operator.or_,
    "xor": operator.xor, "smin": min, "smax": max, "eq": operator.eq, "ne": operator.ne, "slt": operator.lt,
    "sle": operator.le, "sgt": operator.gt, "sge": operator.ge, "floordiv": operator.floordiv,
    "floormod": operator.mod,
    "sdiv": _quotient, "srem": lambda a, b: a - b * _quotient(a, b), "ashr": lambda a, b: a >> (b & 127),
}  # fmt: skip
UNSIGNED_FOLDS: dict[str, _Fold] = {
    "umin": min, "umax": max, "ult": operator.lt, "ule": operator.le, "ugt": operator.gt, "uge": operator.ge,
    "udiv": operator.floordiv, "urem": operator.mod, "shl": lambda a, b: a << (b & 127),
    "lshr": lambda a, b: a >> (b & 127),
}  # fmt: skip
_COMMUTATIVE = frozenset("add mul and or xor smin smax umin umax eq ne".split())
_RIGHT_IDENTITY = {
    "add": 0, "sub": 0, "or": 0, "xor": 0, "shl": 0, "lshr": 0, "ashr": 0, "ptradd": 0,
    "mul": 1, "sdiv": 1, "udiv": 1, "floordiv": 1,
}  # fmt: skip


def _signed(constant: Const) -> int:
    return -constant.value if constant.type.bits == 1 else constant.value


def _fold_binary(opcode: str, type: Type, a: Expr, b: Expr) -> Expr | None:
    if isinstance(a, Const) and isinstance(b, Const) and a.type.kind == "int":
        if b.value == 0 and opcode.endswith(("div", "rem")):
            return None
        if opcode in SIGNED_FOLDS:
            return const(int(SIGNED_FOLDS[opcode](_signed(a), _signed(b))), type)
        if opcode in UNSIGNED_FOLDS:
            return const(int(UNSIGNED_FOLDS[opcode](a.unsigned, b.unsigned)), type)
    if isinstance(b, Const):
        if _RIGHT_IDENTITY.get(opcode) == b.value:
            return a
        if opcode in ("mul", "and") and b.value == 0:
            return b
        if opcode in ("and", "or") and _signed(b) == -1:
            return a if opcode == "and" else b
        if opcode == "xor" and b is TRUE and isinstance(a, Op):
            if a.opcode in NEGATED:
                return op(NEGATED[a.opcode], *a.args)
            if a.opcode == "xor" and a.args[1] is TRUE:
                return a.args[0]
    if a is b and opcode in ("and", "or", "smin", "smax", "umin", "umax"):
        return a
    if a is b and opcode in INTEGER_COMPARISONS:
        return const(opcode == "eq" or opcode.endswith(("le", "ge")), type)
    if opcode == "ptradd" and is_op(a, "ptradd") and a.type == type and a.args[1].type == b.type:
        return op("ptradd", a.args[0], op("add", a.args[1], b))
    if opcode == "ptrdiff" and split_address(a)[0] is split_address(b)[0]:
        return op("sub", split_address(a)[1], split_address(b)[1])
    return None


def _fold_select(condition: Expr, yes: Expr, no: Expr) -> Expr | None:
    if isinstance(condition, Const):
        return yes if condition.value else no
    if yes is no:
        return yes
    if is_op(condition, "xor") and condition.args[1] is TRUE:
        return select(condition.args[0], no, yes)
    if isinstance(condition, Op) and condition.opcode in _ORDERED_OPPOSITES:
        ordered = op(_ORDERED_OPPOSITES[condition.opcode], *condition.args, promise=condition.promise)
        return select(ordered, no, yes)
    if yes.type == BOOL and isinstance(no, Const):
        return either(negate(condition), yes) if no.value else both(condition, yes)
    if yes.type == BOOL and isinstance(yes, Const):
        return either(condition, no) if yes.value else both(negate(condition), no)
    return None


def _fold_cast(opcode: str, type: Type, value: Expr) -> Expr | None:
    if value.type == type:
        return value
    if isinstance(value, Const) and opcode in ("trunc", "sext", "zext", "bitcast"):
        return const(value.unsigned if opcode == "zext" else _signed(value), type)
    if isinstance(value, Op) and value.opcode in ("sext", "zext"):
        inner = value.args[0]
        if opcode == "trunc" and type.bits >= inner.type.bits:
            return op(value.opcode, inner, type=type)
        if opcode == "sext" or opcode == value.opcode:
            return op(value.opcode, inner, type=type)
    return None


def _fold_choice_of_constants(opcode: str, type: Type, a: Expr, b: Expr) -> Expr | None:
    """`(c ? 1 : 2) == 2` is `!c`. Clang routes `break` and `continue` out of a scope through such tests."""
    if opcode in INTEGER_COMPARISONS and isinstance(b, Const) and is_op(a, "select") and type == BOOL:
        condition, yes, no = a.args
        if isinstance(yes, Const) and isinstance(no, Const):
            return select(condition, op(opcode, yes, b), op(opcode, no, b))
    return None


def op(opcode: str, *args: Expr, type: Type | None = None, promise: Promise = Promise.NONE) -> Expr:
    """Apply an operation. Only casts and vector operations need their `type` stated."""
    if type is None:
        if opcode in COMPARISONS:
            type = BOOL.vector(args[0].type.lanes)
        elif opcode == "ptradd":
            type = PTR.vector(max(arg.type.lanes for arg in args))
        elif opcode == "ptrdiff":
            type = I64.vector(args[0].type.lanes)
        else:
            type = args[-1].type
    folded = None
    if opcode == "select":
        folded = _fold_select(*args)
    elif opcode in CASTS:
        folded = _fold_cast(opcode, type, *args)
    elif len(args) == 2:
        if opcode in _COMMUTATIVE and isinstance(args[0], Const):
            args = args[::-1]
        if isinstance(args[1], Const) or args[0] is args[1] or opcode in ("ptradd", "ptrdiff"):
            folded = _fold_binary(opcode, type, *args) or _fold_choice_of_constants(opcode, type, *args)
    return folded or intern(Op, type, args, opcode, promise)


@lru_cache(1024)
def index(value: int) -> Const:
    return const(value, I64)


def real(value: float, type: Type = F64) -> Const:
    return const(int.from_bytes(struct.pack("<d" if type.bits == 64 else "<f", value), "little"), type)


def float_value(constant: Const) -> float:
    data = constant.unsigned.to_bytes(constant.type.bytes, "little")
    return float(struct.unpack("<d" if constant.type.bits == 64 else "<f", data)[0])


def select(condition: Expr, yes: Expr, no: Expr) -> Expr:
    """Both values are always evaluated."""
    return op("select", condition, yes, no)


def negate(condition: Expr) -> Expr:
    return op("xor", condition, const(1, condition.type))


def both(*conditions: Expr) -> Expr:
    return reduce(lambda a, b: op("and", a, b), dict.fromkeys(conditions)) if conditions else TRUE


def either(*conditions: Expr) -> Expr:
    return reduce(lambda a, b: op("or", a, b), dict.fromkeys(conditions)) if conditions else FALSE


def conjuncts(condition: Expr, holds: bool = True) -> list[Expr]:
    """Simple conditions that are all true exactly when `condition` equals `holds`."""
    if is_op(condition, "and" if holds else "or"):
        return [part for arg in condition.args for part in conjuncts(arg, holds)]
    if is_op(condition, "xor") and condition.args[1] is TRUE:
        return conjuncts(condition.args[0], not holds)
    return [condition if holds else negate(condition)]


def extend(value: Expr, signed: bool, type: Type = I64) -> Expr:
    return op("sext" if signed else "zext", value, type=type)


def never_negative(value: Expr) -> bool:
    """True of a float that is NaN or has no sign, as magnitudes and sums of squares are."""
    if isinstance(value, Const):
        return value.value >= 0
    if is_op(value, "fmul", "fma", "fmuladd"):
        a, b, *addend = value.args
        return (a is b or (never_negative(a) and never_negative(b))) and all(map(never_negative, addend))
    if is_op(value, "fadd", "sqrt", "fpext", "fptrunc"):
        return all(map(never_negative, value.args))
    return is_op(value, "fabs", "uitofp")


def in_order_of_ties(extreme: Expr) -> tuple[Expr, ...]:
    """Of 0.0 and -0.0, x86's fmin and fmax give the first operand, unless the second cannot be NaN."""

    def is_number(value: Expr) -> bool:
        if is_op(value, "minnum", "maxnum"):
            return any(map(is_number, value.args))
        return isinstance(value, Const) or is_op(value, "sitofp", "uitofp")

    return extreme.args[::-1] if is_number(extreme.args[1]) else extreme.args


def split_address(address: Expr) -> tuple[Expr, Expr]:
    """A pointer's base, and its offset from there in bytes."""
    return (address.args[0], address.args[1]) if is_op(address, "ptradd") else (address, index(0))


def with_args(node: Expr, args: Iterable[Expr]) -> Expr:
    """The same operation on other operands of the same types."""
    args = tuple(args)
    if args == node.args:
        return node
    if isinstance(node, Op):
        return op(node.opcode, *args, type=node.type, promise=node.promise)
    if isinstance(node, Load):
        return intern(Load, node.type, args, node.align, node.tag, node.invariant)
    assert isinstance(node, Element)
    return intern(Element, node.type, args, node.array)


class Rewriter:
    """Rebuilds expressions bottom up, once for each shared node.

    `before` may replace a whole node, whose operands are then left alone. `after` sees each rebuilt node.
    """

    def __init__(
        self,
        before: Callable[[Expr], Expr | None] | None = None,
        after: Callable[[Expr], Expr] | None = None,
    ) -> None:
        self.before = before
        self.after = after
        self.done: dict[Expr, Expr] = {}

    def __call__(self, node: Expr) -> Expr:
        result = self.done.get(node)
        if result is None:
            result = self.before(node) if self.before else None
            if result is None:
                result = with_args(node, [self(arg) for arg in node.args])
                if self.after:
                    result = self.after(result)
            self.done[node] = result
        return result


def substitution(values: Mapping[Var, Expr]) -> Rewriter:
    """Replaces variables, all at once."""
    names = values.keys()

    def replace(node: Expr) -> Expr | None:
        if isinstance(node, Var):
            return values.get(node, node)
        return node if names.isdisjoint(node.variables) else None

    return Rewriter(before=replace)
