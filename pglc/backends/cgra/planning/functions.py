"""Math functions in the array's own operations, for builds that allow approximations."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import factorial, inf, log, nan

from pglc.ir.build import op, real, select
from pglc.ir.expr import Expr, const
from pglc.ir.types import F32, I32

_ROUNDER = 1.5 * 2**23  # a sum with this holds the other term, rounded, in its low bits
_LN2_HIGH = 355 / 512  # short, so that its products with exponents are exact
_ROOT_HALF_BITS = 0x3F3504F3


def _real(opcode: str, *args: Expr | float) -> Expr:
    return op(opcode, *(each if isinstance(each, Expr) else real(each, F32) for each in args))


def _whole(opcode: str, *args: Expr | int) -> Expr:
    return op(opcode, *(each if isinstance(each, Expr) else const(each, I32) for each in args))


def _series(x: Expr, coefficients: Sequence[float]) -> Expr:
    highest: Expr = real(coefficients[-1], F32)
    return reduce(
        lambda total, each: _real("fadd", _real("fmul", total, x), each), coefficients[-2::-1], highest
    )


def _exp(x: Expr) -> Expr:
    """2^k e^r. The power comes in two factors, so that overflow and underflow happen by themselves."""
    x = _real("select", _real("folt", x, -105), -105, _real("select", _real("fogt", x, 89), 89, x))
    shifted = _real("fadd", _real("fmul", x, 1 / log(2)), _ROUNDER)
    k = _real("fsub", shifted, _ROUNDER)
    r = _real("fsub", _real("fsub", x, _real("fmul", k, _LN2_HIGH)), _real("fmul", k, log(2) - _LN2_HIGH))
    exponents = _whole("sub", op("bitcast", shifted, type=I32), real(_ROUNDER, F32).value - 2 * 127)
    half = _whole("ashr", exponents, 1)
    result = _series(r, [1 / factorial(n) for n in range(7)])
    for each in (half, _whole("sub", exponents, half)):
        result = _real("fmul", result, op("bitcast", _whole("shl", each, 23), type=F32))
    return result


def _log(x: Expr) -> Expr:
    """x = 2^e m with m near 1, and log m = 2 artanh((m - 1) / (m + 1))."""
    is_tiny = _real("folt", x, 2.0**-126)
    bits = op("bitcast", select(is_tiny, _real("fmul", x, 2.0**23), x), type=I32)
    exponent = _whole("ashr", _whole("sub", bits, _ROOT_HALF_BITS), 23)
    m = op("bitcast", _whole("sub", bits, _whole("shl", exponent, 23)), type=F32)
    e = op("sitofp", _whole("sub", exponent, _whole("select", is_tiny, 23, 0)), type=F32)
    s = _real("fdiv", _real("fsub", m, 1), _real("fadd", m, 1))
    rest = _real("fmul", s, _series(_real("fmul", s, s), [2 / n for n in (1, 3, 5, 7, 9)]))
    finite = select(_real("folt", x, inf), _real("fadd", _real("fmul", e, log(2)), rest), x)
    return select(_real("fogt", x, 0), finite, _real("select", _real("foeq", x, 0), -inf, nan))


def _tanh(x: Expr) -> Expr:
    size = _real("fabs", x)
    far = _real("fsub", 1, _real("fdiv", 2, _real("fadd", _exp(_real("fadd", size, size)), 1)))
    near = _real("fmul", x, _series(_real("fmul", x, x), [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835]))
    return select(_real("folt", size, 0.3), near, _real("copysign", far, x))


APPROXIMATIONS: dict[str, Callable[[Expr], Expr]] = {"expf": _exp, "logf": _log, "tanhf": _tanh}
