"""Expressions as operations of the datapath."""

from collections.abc import Sequence
from typing import NamedTuple

from pglc.backends.cgra.planning.composed import COMPOSED
from pglc.backends.cgra.planning.memory import ON_ARRAY, linear, varies
from pglc.backends.cgra.planning.nest import unmappable
from pglc.ir.build import FLOAT_COMPARISONS, INTEGER_COMPARISONS, in_order_of_ties, op
from pglc.ir.cgra import EQUAL, GREATER, LESS, UNIT_OF, UNORDERED, UNSIGNED, WIDE, Affine, Node, Operand, Wire
from pglc.ir.expr import Const, Expr, Op, Var, const, is_op, var
from pglc.ir.poly import Poly, poly
from pglc.ir.types import I32, I64, Type, integer

_OUTCOMES = {"eq": EQUAL, "ne": LESS | GREATER, "lt": LESS, "le": LESS | EQUAL, "gt": GREATER}
_OUTCOMES |= {"ge": GREATER | EQUAL, "rd": LESS | EQUAL | GREATER, "no": 0}
_KEEP_LOW_BITS = ("add", "sub", "mul", "and", "or", "xor")
_SIGN = -(1 << 31)
_SAME_BITS = ("sext", "bitcast", "ptrtoint", "freeze")
_ON_POINTERS = {"ptradd": "add", "ptrdiff": "sub"}
NARROW = "and the array does not have bits = 64"


class Arithmetic(NamedTuple):
    """What the build's flags allow, and the width of the array."""

    fuses: bool
    approximates: bool
    bits: int = 32

    def check(self, type: Type) -> None:
        if type.bits > 64 or type.lanes > 1:
            raise unmappable(f"it computes with {type.bits * type.lanes}-bit values")
        if type.bits > self.bits:
            kinds = {"float": "in double precision", "ptr": "with pointers"}
            raise unmappable(
                f"it computes {kinds.get(type.kind, f'with {type.bits}-bit integers')}, {NARROW}"
            )


class Graph:
    """Nodes, made on demand. In expressions, a value that is on the array is a `placeholder` variable."""

    def __init__(self, counters: Sequence[Var], arithmetic: Arithmetic) -> None:
        self.counters = counters
        self.arithmetic = arithmetic
        self.nodes: list[Node] = []
        self.known: dict[Expr, Operand] = {}
        self._numbers: dict[Node, int] = {}

    def placeholder(self, operand: Operand, type: Type) -> Var:
        name = var(ON_ARRAY, type)
        self.known[name] = operand
        return name

    def add(self, node: Node) -> Wire:
        if node.port or node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return Wire(self._numbers[node])

    def affine(self, value: Poly) -> Affine | None:
        form = linear(value, self.counters)
        parts = tuple(each.expr() for each in (form[0], *form[1])) if form else None
        return None if parts is None or any(each.traps for each in parts) else parts

    def operand(self, value: Expr) -> Operand:
        if value not in self.known:
            self.arithmetic.check(value.type)
            is_fixed = not varies(value, self.counters) and not value.traps
            self.known[value] = value if is_fixed else self._counted(value) or self._computed(value)
        return self.known[value]

    def _node(self, opcode: str, *args: Expr, bits: int = 32, mode: int = 0) -> Wire:
        mode |= WIDE * (args[-1].type.bits > 32)
        return self.add(Node(opcode, tuple(map(self.operand, args)), bits, mode))

    def _computed(self, value: Expr) -> Operand:
        assert isinstance(value, Op), value
        opcode, args, bits = value.opcode, value.args, value.type.bits
        if opcode in INTEGER_COMPARISONS:
            return self._comparison(opcode, *args)
        if opcode in FLOAT_COMPARISONS:
            return self._node("fcmp", *args, mode=_OUTCOMES[opcode[2:]] | UNORDERED * (opcode[1] == "u"))
        if opcode == "trunc":
            return self._truncated(args[0], bits)
        if opcode in _SAME_BITS:
            return self.operand(args[0])
        if opcode == "zext":
            mask = const((1 << args[0].type.bits) - 1, _register(value.type))
            return self._node("and", args[0], mask, bits=mask.type.bits)
        if opcode in COMPOSED:
            self.arithmetic.check(value.type)
            return self.operand(COMPOSED[opcode](*args))
        if opcode == "sitofp" and args[0].type.bits > self.arithmetic.bits and fits(args[0]):
            return self._node(opcode, self.low_half(args[0]))
        if opcode in ("lshr", "udiv", "urem", "uitofp"):
            args = tuple(op("zext", each, type=_register(each.type)) for each in args)
        if opcode in ("minnum", "maxnum"):
            args = in_order_of_ties(value)
        opcode = _ON_POINTERS.get(opcode, opcode)
        if opcode not in UNIT_OF or (opcode == "fma" and not self.arithmetic.fuses):
            raise unmappable(f"no unit has the operation {opcode}")
        return self._node(opcode, *args, bits=bits)

    def _truncated(self, value: Expr, bits: int) -> Operand:
        if value.type == I64 and bits <= 32 and (self.arithmetic.bits == 32 or self.affine(poly(value))):
            value = self.low_half(value)
        return self.operand(value) if bits == value.type.bits else self._node("move", value, bits=bits)

    def _counted(self, value: Expr) -> Wire | None:
        """A 64-bit value that the counters give."""
        form = self.affine(poly(value)) if value.type == I64 else None
        return self.add(Node("index", bits=64, affines=(form,))) if form else None

    def _comparison(self, predicate: str, a: Expr, b: Expr) -> Wire:
        mode = _OUTCOMES[predicate[-2:]] | UNSIGNED * (predicate[0] == "u")
        if a.type == I64:
            left, right = self.affine(poly(a)), self.affine(poly(b))
            if left and right:
                return self.add(Node("compare", mode=mode, affines=(left, right)))
            if fits(a) and fits(b):
                a, b = self.low_half(a), self.low_half(b)
        return self._node("icmp", a, b, mode=mode)

    def low_half(self, value: Expr) -> Expr:
        """The low 32 bits of a 64-bit value, in 32-bit operations."""
        if not varies(value, self.counters) and not value.traps:
            return op("trunc", value, type=I32)
        if form := self.affine(poly(value)):
            return self.placeholder(self.add(Node("index", affines=(form,))), I32)
        if is_op(value, "sext", "zext"):
            return op("trunc", value, type=I32)
        if isinstance(value, Op):
            is_small_shift = isinstance(by := value.args[-1], Const) and 0 <= by.value < 32
            if value.opcode in _KEEP_LOW_BITS or (value.opcode == "shl" and is_small_shift):
                return op(value.opcode, *map(self.low_half, value.args))
            if _is_low_bits(value):
                return COMPOSED[value.opcode](*map(self.low_half, value.args))
            if value.opcode == "select":
                return op("select", value.args[0], *map(self.low_half, value.args[1:]))
            if value.opcode in ("smin", "smax") and fits(value):
                return op(value.opcode, *map(self.low_half, value.args))
        self.arithmetic.check(value.type)
        return self.placeholder(self._node("move", value), I32)

    def subscript(self, value: Expr) -> tuple[Expr, int]:
        """A 64-bit subscript as a load-store unit takes it, and how that extends it."""
        if fits(value) or (is_op(value, "zext") and value.args[0].type == I32):
            return self.low_half(value), 0 if fits(value) else UNSIGNED
        if self.arithmetic.bits == 32:
            raise unmappable(f"a subscript needs 64-bit arithmetic, {NARROW}")
        return value, WIDE


def _register(type: Type) -> Type:
    return integer(32 if type.bits <= 32 else 64)


def _is_low_bits(value: Expr) -> bool:
    """As `i & 1` is written once `i` has 64 bits."""
    divisor = value.args[1] if is_op(value, "floormod") else None
    return isinstance(divisor, Const) and divisor.value.bit_count() == 1 and 0 < divisor.value < -_SIGN


def fits(value: Expr) -> bool:
    """Whether a 64-bit value is the sign extension of its low half."""
    if isinstance(value, Const):
        return _SIGN <= value.value < -_SIGN
    if is_op(value, "sext", "zext"):
        return value.args[0].type.bits <= 32 - is_op(value, "zext")
    if _is_low_bits(value):
        return True
    if is_op(value, "and"):
        return isinstance(mask := value.args[1], Const) and 0 <= mask.value < -_SIGN
    return is_op(value, "smin", "smax", "select") and all(map(fits, value.args[-2:]))
