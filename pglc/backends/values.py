"""Expressions as MLIR operations. Nothing here is particular to one device."""

from pglc.backends.builder import Builder
from pglc.ir.build import FLOAT_COMPARISONS, INTEGER_COMPARISONS
from pglc.ir.expr import Const, Expr, Load, Op, const, is_op
from pglc.ir.stmt import Atomic, Store
from pglc.ir.types import BOOL, Type
from pglc.toolchain.mlir import Value

_OPERATIONS = {
    "add": "arith.addi", "sub": "arith.subi", "mul": "arith.muli", "sdiv": "arith.divsi",
    "srem": "arith.remsi", "urem": "arith.remui", "and": "arith.andi", "or": "arith.ori", "xor": "arith.xori",
    "shl": "arith.shli", "lshr": "arith.shrui", "ashr": "arith.shrsi", "smin": "arith.minsi",
    "smax": "arith.maxsi", "umin": "arith.minui", "umax": "arith.maxui", "fadd": "arith.addf",
    "fsub": "arith.subf", "fmul": "arith.mulf", "fdiv": "arith.divf", "fneg": "arith.negf",
    "trunc": "arith.trunci", "sext": "arith.extsi", "zext": "arith.extui", "fptrunc": "arith.truncf",
    "fpext": "arith.extf", "fptosi": "arith.fptosi", "fptoui": "arith.fptoui", "sitofp": "arith.sitofp",
    "uitofp": "arith.uitofp", "bitcast": "arith.bitcast", "select": "arith.select",
    "broadcast": "vector.broadcast", "elements": "vector.from_elements", "extract": "llvm.extractelement",
    "udiv": "arith.divui", "ptrtoint": "llvm.ptrtoint", "freeze": "llvm.freeze", "bits": "llvm.bitcast",
}  # fmt: skip
_INTRINSICS = {
    "ftrunc": "trunc",
    "any": "vector.reduce.or",
    "reduce.add": "vector.reduce.add",
    "reduce.smin": "vector.reduce.smin",
    "reduce.smax": "vector.reduce.smax",
}
_INTEGER_PREDICATES = "eq ne slt sle sgt sge ult ule ugt uge".split()
_FLOAT_PREDICATES = "false foeq fogt foge folt fole fone ford fueq fugt fuge fult fule fune funo".split()
_ATOMICS = {"add": 1, "and": 3, "or": 5, "xor": 6, "smax": 7, "smin": 8, "umax": 9, "umin": 10}
_MONOTONIC = 2


def _constant(value: Expr) -> int | None:
    scalar = value.args[0] if is_op(value, "broadcast") else value
    return scalar.value if isinstance(scalar, Const) else None


def operation(builder: Builder, node: Op, args: list[Value]) -> Value:
    opcode, type = node.opcode, node.type
    if opcode in INTEGER_COMPARISONS:
        name = "llvm.icmp" if node.args[0].type.kind == "ptr" else "arith.cmpi"
        return builder.value(name, type, *args, predicate=f"{_INTEGER_PREDICATES.index(opcode)} : i64")
    if opcode in FLOAT_COMPARISONS:
        return builder.value("arith.cmpf", type, *args, predicate=f"{_FLOAT_PREDICATES.index(opcode)} : i64")
    if opcode in _OPERATIONS:
        result = builder.value(_OPERATIONS[opcode], type, *args)
        # An inactive lane or a speculated value may be out of range, and must not poison the rest.
        may_poison = opcode in ("fptosi", "fptoui") or (
            opcode in ("shl", "lshr", "ashr") and _constant(node.args[1]) is None
        )
        return builder.value("llvm.freeze", type, result) if may_poison else result
    if opcode == "ptradd":
        return builder.offset(args[0], args[1], type)
    if opcode == "ptrdiff":
        return builder.value(
            "arith.subi", type, *(builder.value("llvm.ptrtoint", type, each) for each in args)
        )
    if opcode == "join":
        order = ", ".join(map(str, range(type.lanes)))
        return builder.value("llvm.shufflevector", type, *args, mask=f"array<i32: {order}>")
    if opcode == "iota":
        return builder.value(
            "arith.constant", type, value=f"dense<{list(range(type.lanes))}> : {builder.type(type)}"
        )
    if opcode in ("floordiv", "floormod"):
        return _floor_division(builder, node, *args)
    if opcode in ("abs", "ctlz", "cttz"):
        args = [*args, builder.integer(0, BOOL)]
    return builder.intrinsic(_INTRINSICS.get(opcode, opcode), type, *args)


def shuffle(builder: Builder, node: Op, vector: Value) -> Value:
    order = ", ".join(str(_constant(each)) for each in node.args[1:])
    return builder.value("llvm.shufflevector", node.type, vector, vector, mask=f"array<i32: {order}>")


def _floor_division(builder: Builder, node: Op, dividend: Value, divisor: Value) -> Value:
    type, size = node.type, _constant(node.args[1])
    assert size and size > 0

    def number(value: int) -> Value:
        return builder.constant(const(value, type))

    if size.bit_count() == 1:
        name, operand = (
            ("arith.shrsi", size.bit_length() - 1) if node.opcode == "floordiv" else ("arith.andi", size - 1)
        )
        return builder.value(name, type, dividend, number(operand))
    bias = builder.value(
        "arith.andi",
        type,
        builder.value("arith.shrsi", type, dividend, number(type.bits - 1)),
        number(size - 1),
    )
    quotient = builder.value("arith.divsi", type, builder.value("arith.subi", type, dividend, bias), divisor)
    if node.opcode == "floordiv":
        return quotient
    return builder.value("arith.subi", type, dividend, builder.value("arith.muli", type, quotient, divisor))


def _all_lanes(builder: Builder, type: Type) -> Value:
    return builder.constant(const(1, BOOL.vector(type.lanes)))


def load(builder: Builder, node: Load, address: Value, mask: Value | None = None, **scopes: str) -> Value:
    is_gather = node.address.type.lanes > 1
    if mask is None and not is_gather:
        return builder.load(node.type, address, node.align, **scopes)
    name = "llvm.intr.masked.gather" if is_gather else "llvm.intr.masked.load"
    operands = (
        address,
        _all_lanes(builder, node.type) if mask is None else mask,
        builder.constant(const(0, node.type)),
    )
    return builder.value(name, node.type, *operands, alignment=f"{node.align} : i32")


def store(
    builder: Builder, stmt: Store, address: Value, value: Value, mask: Value | None = None, **scopes: str
) -> None:
    is_scatter = stmt.address.type.lanes > 1
    if mask is None and not is_scatter:
        builder.store(value, address, stmt.align, **scopes)
        return
    name = "llvm.intr.masked.scatter" if is_scatter else "llvm.intr.masked.store"
    operands = value, address, _all_lanes(builder, stmt.value.type) if mask is None else mask
    builder.operation(name, operands, alignment=f"{stmt.align} : i32")


def atomic(builder: Builder, stmt: Atomic, address: Value, value: Value, **attributes: str) -> None:
    kind, ordering = f"{_ATOMICS[stmt.opcode]} : i64", f"{_MONOTONIC} : i64"
    builder.value(
        "llvm.atomicrmw", stmt.value.type, address, value, bin_op=kind, ordering=ordering, **attributes
    )
