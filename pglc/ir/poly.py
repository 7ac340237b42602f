"""64-bit index arithmetic as polynomials, so that equal sums are equal however they were written."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce

from pglc.ir.build import index, op, split_address
from pglc.ir.expr import Const, Element, Expr, Op, Var, load, ordered
from pglc.ir.types import I64, PTR

Monomial = tuple[Expr, ...]

_MOST_TERMS = 48
_HIGHEST_DEGREE = 6


class Poly:
    """A sum of products of atoms, modulo 2**64. An atom is any expression that is not such a sum."""

    __slots__ = ("_expr", "terms")

    def __init__(self, terms: Iterable[tuple[Monomial, int]] = ()) -> None:
        self._add({}, terms, 1)

    def _add(self, total: dict[Monomial, int], terms: Iterable[tuple[Monomial, int]], sign: int) -> None:
        for monomial, coefficient in terms:
            coefficient = sign * coefficient + total.get(monomial, 0)
            total[monomial] = (
                coefficient if -(2**29) < coefficient < 2**29 else (coefficient + 2**63) % 2**64 - 2**63
            )
        self.terms: Mapping[Monomial, int] = (
            total if all(total.values()) else {m: c for m, c in total.items() if c}
        )
        self._expr: Expr | None = None

    def __add__(self, other: "Operand") -> "Poly":
        return self._plus(other, 1)

    def __sub__(self, other: "Operand") -> "Poly":
        return self._plus(other, -1)

    def _plus(self, other: "Operand", sign: int) -> "Poly":
        terms = (((), other),) if isinstance(other, int) else poly(other).terms.items()
        total = Poly.__new__(Poly)
        total._add(dict(self.terms), terms, sign)
        return total

    def __neg__(self) -> "Poly":
        return self * -1

    def __mul__(self, other: "Operand") -> "Poly":
        factors = poly(other).terms.items()
        return Poly(
            (tuple(ordered(m + n)) if m and n else m + n, c * d)
            for m, c in self.terms.items()
            for n, d in factors
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __bool__(self) -> bool:
        return bool(self.terms)

    @property
    def offset(self) -> int:
        """The constant term."""
        return self.terms.get((), 0)

    @property
    def constant(self) -> int | None:
        """The value, if there is no other term."""
        return None if any(self.terms) else self.offset

    @property
    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    @property
    def atoms(self) -> list[Expr]:
        return ordered({atom for monomial in self.terms for atom in monomial})

    def part(self, wanted: Callable[[Expr], bool]) -> "Poly":
        """The terms that have a wanted atom."""
        return Poly(term for term in self.terms.items() if any(map(wanted, term[0])))

    def slope(self, variable: Var) -> "Poly | None":
        """The change for each step of `variable`, or None if that is not always the same."""
        terms = []
        for monomial, coefficient in self.terms.items():
            varying = [atom for atom in monomial if variable in atom.variables]
            if varying == [variable]:
                terms.append((tuple(atom for atom in monomial if atom is not variable), coefficient))
            elif varying:
                return None
        return Poly(terms)

    def divided(self, divisor: int) -> "Poly | None":
        """The quotient, if every coefficient is a multiple of `divisor`."""
        if any(coefficient % divisor for coefficient in self.terms.values()):
            return None
        return Poly((monomial, coefficient // divisor) for monomial, coefficient in self.terms.items())

    def expr(self) -> Expr:
        """The one expression for this value. Older atoms come first, and the constant last."""
        if self._expr is None:
            parts = []
            for monomial in sorted(filter(None, self.terms), key=lambda m: [a.serial for a in reversed(m)]):
                product, factor = reduce(partial(op, "mul"), monomial), self.terms[monomial]
                parts.append(product if factor == 1 else op("mul", product, index(factor)))
            if self.offset or not parts:
                parts.append(index(self.offset))
            self._expr = reduce(partial(op, "add"), parts)
        return self._expr


Operand = Poly | Expr | int


def poly(value: Operand) -> Poly:
    if isinstance(value, Poly):
        return value
    if isinstance(value, int):
        return Poly([((), value)])
    known: Poly | None = value.__dict__.get("poly")
    if known is None:
        assert value.type == I64, value.type
        known = _expand(value)
        if known is None or len(known.terms) > _MOST_TERMS or known.degree > _HIGHEST_DEGREE:
            known = Poly([((value,), 1)])
        value.__dict__["poly"] = known
    return known


def _expand(value: Expr) -> Poly | None:
    match value:
        case Const():
            return poly(value.value)
        case Op(opcode="add", args=(a, b)):
            return poly(a) + b
        case Op(opcode="sub", args=(a, b)):
            return poly(a) - b
        case Op(opcode="mul", args=(a, b)):
            return poly(a) * b
        case Op(opcode="shl", args=(a, Const() as b)) if 0 <= b.value < 64:
            return poly(a) * (1 << b.value)
        case Op(opcode="xor", args=(a, Const(value=-1))):
            return -poly(a) - 1
    return None


def canonical(value: Operand) -> Expr:
    return poly(value).expr()


def floordiv(value: Operand, divisor: int) -> Poly:
    """Division by a positive constant, rounding down."""
    value = poly(value)
    if (whole := (value - value.offset).divided(divisor)) is not None:
        return whole + value.offset // divisor
    return poly(op("floordiv", value.expr(), index(divisor)))


def ceildiv(value: Operand, divisor: int) -> Poly:
    return floordiv(poly(value) + (divisor - 1), divisor)


def _extreme(opcode: str, pick: Callable[[int, int], int], values: Iterable[Operand]) -> Expr:
    offsets: dict[Poly, int] = {}
    for value in map(poly, values):
        shape = value - value.offset
        offsets[shape] = pick(offsets.get(shape, value.offset), value.offset)
    return reduce(lambda a, b: op(opcode, a, b), (canonical(shape + at) for shape, at in offsets.items()))


def smallest(*values: Operand) -> Expr:
    """The minimum of values that are too small to wrap, as loop bounds are."""
    return _extreme("smin", min, values)


def largest(*values: Operand) -> Expr:
    return _extreme("smax", max, values)


def less(a: Operand, b: Operand) -> Expr:
    """`a < b`, for values that are too small to wrap."""
    gap = (poly(b) - a).constant
    return op("slt", canonical(a), canonical(b)) if gap is None else op("slt", index(0), index(gap))


def at_most(a: Operand, b: Operand) -> Expr:
    return less(a, poly(b) + 1)


def byte_offset(address: Element) -> Poly:
    """The distance from the array's base or, with row pointers, from the row."""
    known: Poly | None = address.__dict__.get("offset")
    if known is None:
        skipped = address.array.row_pointers
        pairs = zip(address.subscripts[skipped:], address.array.strides[skipped:], strict=True)
        known = address.__dict__["offset"] = sum((poly(each) * stride for each, stride in pairs), Poly())
    return known


def base_and_offset(address: Expr) -> tuple[Expr, Poly]:
    """Any scalar address as a pointer and a distance in bytes."""
    if not isinstance(address, Element):
        base, offset = split_address(address)
        if isinstance(base, Element):
            base, start = base_and_offset(base)
            return base, start + offset
        return base, poly(offset)
    base = address.args[0]
    for level in range(address.array.row_pointers):
        entry = poly(address.subscripts[level]) * address.array.strides[level]
        entry += 0 if level else address.array.table_offset
        base = load(PTR, op("ptradd", base, canonical(entry)), 1, invariant=True)
    return base, byte_offset(address)
