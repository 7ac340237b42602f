"""Math functions in the array's own operations, for builds that allow approximations."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial, reduce
from math import factorial, inf, log, nan, pi, sqrt
from typing import NamedTuple

from pglc.ir.build import op, real, select
from pglc.ir.expr import Expr, const
from pglc.ir.types import integer

_PI, _LN2 = Decimal("3.14159265358979323846264338327950288"), Decimal(2).ln()
_TANH = (1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835, -1382 / 155925, 21844 / 6081075, -929569 / 638512875)


class _Format(NamedTuple):
    """A float's layout, the terms that each series needs to fill it, and how far that of tanh reaches."""

    fraction_bits: int
    bias: int
    exp_terms: int
    log_terms: int
    sin_terms: int
    tanh_terms: int
    tanh_reach: float

    @property
    def rounder(self) -> float:
        """A sum with this holds the other term, rounded, in its low bits."""
        return 1.5 * (1 << self.fraction_bits)


_FORMATS = {32: _Format(23, 127, 7, 5, 7, 5, 0.3), 64: _Format(52, 1023, 13, 10, 11, 8, 0.17)}


def _on(opcode: str, *args: Expr | float) -> Expr:
    """Numbers take the type of the last expression."""
    type = next(each.type for each in reversed(args) if isinstance(each, Expr))
    number = real if type.kind == "float" else lambda value, type: const(int(value), type)
    return op(opcode, *(each if isinstance(each, Expr) else number(each, type) for each in args))


def _bits(x: Expr) -> Expr:
    return op("bitcast", x, type=integer(x.type.bits))


def _series(x: Expr, coefficients: Sequence[float]) -> Expr:
    highest: Expr = real(coefficients[-1], x.type)
    return reduce(lambda total, each: _on("fadd", _on("fmul", total, x), each), coefficients[-2::-1], highest)


def _odd_series(x: Expr, coefficients: Sequence[float]) -> Expr:
    return _on("fmul", x, _series(_on("fmul", x, x), coefficients))


def _clamped(x: Expr, least: float, most: float) -> Expr:
    """A NaN stays one."""
    return _on("select", _on("folt", x, least), least, _on("select", _on("fogt", x, most), most, x))


def _reduced(x: Expr, k: Expr, period: Decimal, parts: int) -> Expr:
    """x - k period. All but the last of the period's parts are short, so that their products are exact."""
    short = _FORMATS[x.type.bits].fraction_bits // 3
    for at in range(1, parts):
        part = int(period * (1 << at * short)) / (1 << at * short)
        x, period = _on("fsub", x, _on("fmul", k, part)), period - Decimal(part)
    return _on("fsub", x, _on("fmul", k, float(period)))


def _exp(x: Expr) -> Expr:
    """2^k e^r. The power comes in two factors, so that overflow and underflow happen by themselves."""
    own = _FORMATS[x.type.bits]
    x = _clamped(x, -(own.bias + own.fraction_bits + 1) * log(2), (own.bias + 2) * log(2))
    shifted = _on("fadd", _on("fmul", x, 1 / log(2)), own.rounder)
    r = _reduced(x, _on("fsub", shifted, own.rounder), _LN2, 2)
    exponents = _on("sub", _bits(shifted), real(own.rounder, x.type).value - 2 * own.bias)
    half = _on("ashr", exponents, 1)
    result = _series(r, [1 / factorial(n) for n in range(own.exp_terms)])
    for each in (half, _on("sub", exponents, half)):
        result = _on("fmul", result, op("bitcast", _on("shl", each, own.fraction_bits), type=x.type))
    return result


def _log(x: Expr) -> Expr:
    """x = 2^e m with m near 1, and log m = 2 artanh((m - 1) / (m + 1))."""
    own = _FORMATS[x.type.bits]
    is_tiny, places = _on("folt", x, 2.0 ** (1 - own.bias)), own.fraction_bits
    bits = _bits(select(is_tiny, _on("fmul", x, 2.0**places), x))
    exponent = _on("ashr", _on("sub", bits, real(sqrt(0.5), x.type).value), places)
    m = op("bitcast", _on("sub", bits, _on("shl", exponent, places)), type=x.type)
    e = op("sitofp", _on("sub", exponent, _on("select", is_tiny, const(places, bits.type), 0)), type=x.type)
    s = _on("fdiv", _on("fsub", m, 1), _on("fadd", m, 1))
    rest = _odd_series(s, [2 / (2 * n + 1) for n in range(own.log_terms)])
    finite = select(_on("folt", x, inf), _on("fadd", _on("fmul", e, log(2)), rest), x)
    return select(_on("fogt", x, 0), finite, _on("select", _on("foeq", x, 0), real(-inf, x.type), nan))


def _tanh(x: Expr) -> Expr:
    own, size = _FORMATS[x.type.bits], _on("fabs", x)
    far = _on("fsub", 1, _on("fdiv", 2, _on("fadd", _exp(_on("fadd", size, size)), 1)))
    near = _odd_series(x, _TANH[: own.tanh_terms])
    return select(_on("folt", size, own.tanh_reach), near, _on("copysign", far, x))


def _sin(lead: float, x: Expr) -> Expr:
    """Of x + lead pi, which is k pi + r. Where x is too large to give r, the result is still from -1 to 1."""
    own = _FORMATS[x.type.bits]
    turns = _on("fmul", x, 1 / pi)
    shifted = _on("fadd", _on("fadd", turns, lead) if lead else turns, own.rounder)
    k = _on("fsub", shifted, own.rounder)
    r = _clamped(_reduced(x, _on("fsub", k, lead) if lead else k, _PI, 4), -2, 2)
    size = _odd_series(r, [(-1) ** n / factorial(2 * n + 1) for n in range(own.sin_terms)])
    sign = _on("shl", _bits(shifted), x.type.bits - 1)
    return op("bitcast", _on("xor", _bits(_clamped(size, -1, 1)), sign), type=x.type)


_FUNCTIONS: dict[str, Callable[[Expr], Expr]] = {
    "exp": _exp,
    "log": _log,
    "tanh": _tanh,
    "sin": partial(_sin, 0),
    "cos": partial(_sin, 0.5),
}
APPROXIMATIONS = {name + suffix: each for name, each in _FUNCTIONS.items() for suffix in ("", "f")}
