"""Operations that no unit has, written exactly in those that the units do have."""

from collections.abc import Callable
from functools import partial

from pglc.backends.cgra.planning.nest import unmappable
from pglc.ir.build import extend, op, real, select
from pglc.ir.expr import Const, Expr, const
from pglc.ir.types import I32, integer


def _on(opcode: str, a: Expr, b: Expr | int) -> Expr:
    return op(opcode, a, b if isinstance(b, Expr) else const(b, a.type))


def _saturated(opcode: str, a: Expr, b: Expr) -> Expr:
    """Narrow integers have room to overflow. Others limit `b` to what `a` leaves room for."""
    least, most = const(1 << a.type.bits - 1, a.type), const((1 << a.type.bits - 1) - 1, a.type)
    if a.type.bits < 32:
        exact = op(opcode, extend(a, True, I32), extend(b, True, I32))
        return op("trunc", _on("smax", _on("smin", exact, most.value), least.value), type=a.type)
    if opcode == "add":
        low, high = op("sub", least, _on("smin", a, 0)), op("sub", most, _on("smax", a, 0))
    else:
        low, high = op("sub", _on("smax", a, -1), most), op("sub", _on("smin", a, -1), least)
    return op(opcode, a, op("smax", op("smin", b, high), low))


def _funnel(leftwards: bool, high: Expr, low: Expr, places: Expr) -> Expr:
    """One half is shifted in two steps, since a shift by the whole width is not defined."""
    bits = high.type.bits
    places = _on("and", places, bits - 1) if bits.bit_count() == 1 else _on("urem", places, bits)
    near, far = ("shl", "lshr") if leftwards else ("lshr", "shl")
    own, other = (high, low) if leftwards else (low, high)
    if isinstance(places, Const):
        return op("or", op(near, own, places), _on(far, other, bits - places.value)) if places.value else own
    rest = op("sub", const(bits - 1, places.type), places)
    return op("or", op(near, own, places), op(far, _on(far, other, 1), rest))


def _widths(value: Expr, least: int = 1) -> list[int]:
    if value.type.bits.bit_count() != 1:
        raise unmappable(f"it rearranges the bits of a {value.type.bits}-bit integer")
    return [each for each in (1, 2, 4, 8, 16, 32) if least <= each < value.type.bits]


def _low_halves(width: int) -> int:
    """Ones in every other field of this width."""
    return ((1 << 64) - 1) // ((1 << width) + 1)


def _reversed(least: int, value: Expr) -> Expr:
    for width in _widths(value, least):
        low, high = (_on("and", each, _low_halves(width)) for each in (value, _on("lshr", value, width)))
        value = op("or", _on("shl", low, width), high)
    return value


def _ones(value: Expr) -> Expr:
    """From bytes on, no sum can spill into the next field."""
    for width in _widths(value):
        parts = value, _on("lshr", value, width)
        value = op("add", *(_on("and", each, _low_halves(width)) if width < 8 else each for each in parts))
    return _on("and", value, 127) if value.type.bits > 8 else value


def _leading_zeros(value: Expr) -> Expr:
    for width in _widths(value):
        value = op("or", value, _on("lshr", value, width))
    return _ones(_on("xor", value, -1))


def _floor_remainder(a: Expr, b: Expr) -> Expr:
    """The divisor is positive."""
    if isinstance(b, Const) and b.value.bit_count() == 1:
        return _on("and", a, b.value - 1)
    rest = op("srem", a, b)
    return select(_on("slt", rest, 0), op("add", rest, b), rest)


def _floor_quotient(a: Expr, b: Expr) -> Expr:
    if isinstance(b, Const) and b.value.bit_count() == 1:
        return _on("ashr", a, b.value.bit_length() - 1)
    sign = _on("ashr", a, a.type.bits - 1)
    return op("xor", op("sdiv", op("xor", a, sign), b), sign)


def _bits(value: Expr) -> Expr:
    return op("bitcast", value, type=integer(value.type.bits))


def _sign(value: Expr) -> int:
    return 1 << value.type.bits - 1


def _with_sign(size: Expr, sign: Expr) -> Expr:
    """Of a `size` that has none."""
    return op("bitcast", op("or", _bits(size), _on("and", _bits(sign), _sign(sign))), type=sign.type)


def _nearest_size(x: Expr) -> Expr:
    """A sum with this much has no room for a fraction."""
    size, large = op("fabs", x), real(2.0 ** (23 if x.type.bits == 32 else 52), x.type)
    return select(op("folt", size, large), op("fsub", op("fadd", size, large), large), size)


def _whole_size(x: Expr) -> Expr:
    nearest = _nearest_size(x)
    return select(op("fogt", nearest, op("fabs", x)), op("fsub", nearest, real(1, x.type)), nearest)


def _rounded(goes_out: Callable[[Expr, Expr], Expr], x: Expr) -> Expr:
    """`goes_out` says, from a value and the size of its whole part, whether it rounds away from zero."""
    whole = _whole_size(x)
    return _with_sign(select(goes_out(x, whole), op("fadd", whole, real(1, x.type)), whole), x)


COMPOSED: dict[str, Callable[..., Expr]] = {
    "sadd.sat": partial(_saturated, "add"),
    "ssub.sat": partial(_saturated, "sub"),
    "uadd.sat": lambda a, b: op("add", a, op("umin", b, _on("xor", a, -1))),
    "usub.sat": lambda a, b: op("sub", op("umax", a, b), b),
    "fshl": partial(_funnel, True),
    "fshr": partial(_funnel, False),
    "bswap": partial(_reversed, 8),
    "bitreverse": partial(_reversed, 1),
    "ctpop": _ones,
    "ctlz": _leading_zeros,
    "cttz": lambda a: _ones(op("and", _on("sub", a, 1), _on("xor", a, -1))),
    "floordiv": _floor_quotient,
    "floormod": _floor_remainder,
    "fneg": lambda x: op("bitcast", _on("xor", _bits(x), _sign(x)), type=x.type),
    "fabs": lambda x: op("bitcast", _on("and", _bits(x), ~_sign(x)), type=x.type),
    "copysign": lambda x, sign: _with_sign(op("fabs", x), sign),
    **dict.fromkeys(("rint", "nearbyint", "roundeven"), lambda x: _with_sign(_nearest_size(x), x)),
    "ftrunc": lambda x: _with_sign(_whole_size(x), x),
    "floor": partial(_rounded, lambda x, whole: op("folt", x, op("fneg", whole))),
    "ceil": partial(_rounded, lambda x, whole: op("fogt", x, whole)),
    "round": partial(
        _rounded, lambda x, whole: op("foge", op("fsub", op("fabs", x), whole), real(0.5, x.type))
    ),
}
