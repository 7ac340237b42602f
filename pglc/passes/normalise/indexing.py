"""Rewrites bounds, addresses and tests on indices as 64-bit affine arithmetic.

a[(uint32_t)(y * w + x)]   ->   a[y * w + x], if the guard shows that this never wraps
"""

from dataclasses import replace

from pglc.ir.build import (
    INTEGER_COMPARISONS,
    TRUE,
    Rewriter,
    both,
    either,
    extend,
    index,
    mirrored,
    negate,
    op,
    select,
    split_address,
    substitution,
    with_args,
)  # fmt: skip
from pglc.ir.expr import Const, Expr, Index, Load, Op, Promise, const, is_op
from pglc.ir.places import Place
from pglc.ir.poly import Poly, at_most, canonical, floordiv, largest, less, poly, smallest
from pglc.ir.remarks import Location, Note, Obstacle, Refusal
from pglc.ir.stmt import Assume, Block, For, Stmt, Store, Touch, rewrite
from pglc.ir.types import I32, I64
from pglc.passes.legality.facts import Facts, wide
from pglc.passes.normalise.widening import Widener, value_range

NO_WRAP = "no index arithmetic wraps around"
_EQUALLY_LONG = "its inner loops are equally long"
_LARGEST_FACTOR = 1 << 17  # a larger one is taken for part of a hash, which is meant to wrap


class UncheckableCount(Exception):
    """The count of a loop relies on something that the guard cannot check."""

    def __init__(self, loop: Location) -> None:
        self.loop = loop


def with_affine_indices(block: Block, facts: Facts) -> Block:
    """Also moves each Assume into the guard."""
    return _Indexer(facts, Place()).block(block)


def widened(value: Expr, facts: Facts, place: Place) -> Poly:
    """An integer, extended with its sign. The guard may have to show that nothing in it wraps."""
    return _Indexer(facts, place).widener.widen(value, signed=True)


class _Indexer:
    """Rewrites the expressions that are evaluated at one place."""

    def __init__(self, facts: Facts, place: Place) -> None:
        self.facts = facts
        self.place = place
        self.widener = Widener(self._fits, self._leaf)
        self.value = Rewriter(before=self._special)

    def block(self, block: Block) -> Block:
        return tuple(new for stmt in block for new in self._statement(stmt))

    def _statement(self, stmt: Stmt) -> Block:
        if isinstance(stmt, Assume):
            self._discharge(stmt)
            return ()
        if isinstance(stmt, For):
            stmt = self._from_zero(stmt.map_values(self._affine))
        elif isinstance(stmt, Store):
            stmt = replace(stmt, address=self._address(stmt.address), value=self.value(stmt.value))
        else:
            stmt = stmt.map_values(self._address if isinstance(stmt, Touch) else self.value)
        inner = zip(stmt.BLOCKS, stmt.blocks, self.place.inside(stmt), strict=True)
        return (
            replace(stmt, **{field: _Indexer(self.facts, place).block(body) for field, body, place in inner}),
        )

    def _from_zero(self, loop: For) -> For:
        """`for (j = b * size; j < b * size + n; j++)` has bounds that isl cannot use."""
        start, length = poly(loop.lower), poly(loop.upper) - loop.lower
        products = Poly(term for term in start.terms.items() if len(term[0]) > 1).expr()
        if (
            self.facts.is_constant(products)
            or not self._is_indexlike(loop.lower)
            or loop.lower.traps
            or not self.facts.is_constant(length.expr())
        ):
            return loop
        body = rewrite(loop.body, substitution({loop.index: canonical(start + loop.index)}))
        return replace(loop, lower=index(0), upper=length.expr(), body=body)

    def _discharge(self, stmt: Assume) -> None:
        check = self.facts.in_range(poly(self._affine(stmt.value)), self.place, stmt.least, stmt.most)
        reason = (
            NO_WRAP
            if stmt.loop
            else "its temporary arrays are small"
            if stmt.is_size
            else "no assertion fails"
        )
        if self.facts.require(check, reason):
            return
        if stmt.is_size:
            raise Refusal(Obstacle.BUDGET, f"it makes a temporary array that may be over {stmt.most} bytes")
        if stmt.loop:
            raise UncheckableCount(stmt.loop)
        raise Refusal(
            Obstacle.CONTROL_FLOW,
            "it may end the program, depending on its data",
            "check the data in a loop of its own, or compile assertions out with -DNDEBUG",
            notes=[Note(stmt.position, "it may end the program")] if stmt.position else (),
        )

    def _affine(self, value: Expr) -> Expr:
        return self.widener.widen(value, signed=True).expr()

    def _address(self, address: Expr) -> Expr:
        base, offset = split_address(address)
        return op("ptradd", self.value(base), self._affine(offset))

    def _is_indexlike(self, value: Expr) -> bool:
        constants = self.facts.notation.constants
        return not value.loads and all(
            isinstance(each, Index) or each in constants for each in value.variables
        )

    def _special(self, node: Expr) -> Expr | None:
        if isinstance(node, Load):
            return with_args(node, [self._address(node.address)])
        if tests := _sign_tests(node):
            return self.value(tests)
        if isinstance(node, Op) and node.opcode in INTEGER_COMPARISONS and node.args[0].type.kind == "int":
            return self._comparison(node.opcode, *node.args) if self._is_indexlike(node) else None
        return None

    def _comparison(self, predicate: str, a: Expr, b: Expr) -> Expr | None:
        if a.type.bits == 1 or (self.facts.is_constant(a) and self.facts.is_constant(b)):
            return None
        if predicate in ("ugt", "ule"):
            predicate, a, b = mirrored(predicate), b, a
        signed = predicate[0] != "u" and not (predicate in ("eq", "ne") and _is_unsigned(a, b))
        before = dict(self.facts.required)
        if not signed and predicate[0] == "u" and (window := self._window(a, b)):
            result: Expr | None = window if predicate == "ult" else negate(window)
        else:
            left, right = self.widener.widen(a, signed), self.widener.widen(b, signed)
            is_exact = (
                predicate[0] != "u"
                or a.type != I64
                or (self._fits(left, 64, False) and self._fits(right, 64, False))
            )
            result = op(predicate.replace("u", "s"), left.expr(), right.expr()) if is_exact else None
        formula = result and self.facts.notation.condition(result)
        if result and formula and all(map(self._is_linear, formula.symbols)):
            return result
        if result and not formula and all(self._is_linear(each) for each in result.args if each.type == I64):
            return result
        self.facts.required = before
        self.widener.known.clear()
        self.value.done.clear()
        return None

    def _is_linear(self, value: Expr) -> bool:
        """Whether a value is a sum of indices, each times something that is constant in the region."""
        varying = [
            [atom for atom in monomial if not self.facts.is_constant(atom)] for monomial in poly(value).terms
        ]
        return all(len(atoms) <= 1 and all(isinstance(atom, Index) for atom in atoms) for atoms in varying)

    def _window(self, value: Expr, size: Expr) -> Expr | None:
        """LLVM writes `lo <= x && x < hi` as one unsigned comparison."""
        if isinstance(size, Const) and size.value > 0:
            end: Expr | None = index(size.value)
        else:
            end = self._window_size(value, size)
        if end is None:
            return None
        shifted = self.widener.widen(value, signed=True).expr()
        return both(op("sge", shifted, index(0)), op("slt", shifted, end))

    def _window_size(self, value: Expr, size: Expr) -> Expr | None:
        """Programmers write it too, with a size that is not negative and a value that may be."""
        if isinstance(size, Const) or not self.facts.is_constant(size) or size.type.bits < 32:
            return None
        if self.facts.proves(at_most(0, self.widener.congruent(value, True)), self.place):
            return None
        is_signed = extend(size, signed=True) in self.facts.notation.symbols.values()
        is_sure = self.facts.require(op("sge", size, const(0, size.type)), NO_WRAP)
        return self.widener.widen(size, is_signed).expr() if is_sure else None

    def _fits(self, value: Poly, bits: int, signed: bool) -> bool:
        check = self.facts.in_range(value, self.place, *value_range(bits, signed))
        is_index = bits >= 32 and all(abs(c) <= _LARGEST_FACTOR for m, c in value.terms.items() if m)
        return check is TRUE or (is_index and self.facts.require(check, NO_WRAP))

    def _leaf(self, value: Expr, signed: bool) -> Poly:
        lifted = None
        if isinstance(value, Op) and value.type.bits > 1:
            lifted = self._extension(value)
            if lifted is None and self._is_indexlike(value) and not self.facts.is_constant(value):
                lifted = self._piecewise(value, signed)
            if lifted is None and value.type == I64 and value.opcode in ("smin", "smax", "select"):
                first, *others = value.args
                tested = self.value(first) if value.opcode == "select" else self._affine(first)
                lifted = poly(with_args(value, [tested, *map(self._affine, others)]))
            if lifted is None and value.type == I64 and value.opcode in ("floordiv", "sdiv"):
                lifted = self._trips(value) if self._is_indexlike(value) else None
        return poly(extend(self.value(value), signed)) if lifted is None else lifted

    def _trips(self, count: Op) -> Poly | None:
        """Of a loop that starts at an outer index, and has a step other than one."""
        if self.facts.is_constant(count) or not self.facts.is_constant(count.args[1]):
            return None
        distance, step = map(self._affine, count.args)
        if count.opcode == "floordiv":
            return floordiv(distance, poly(step).offset)
        start = poly(distance).part(lambda atom: not self.facts.is_constant(atom))
        if is_op(step, "smax") and (span := self.facts.span(start, self.place)):
            # `for (i = k; i < n; i += step)`, with k in the lower half of a step, is a butterfly's loop.
            # There the step divides n, so that each k has the same count.
            spread = op("mul", op("sub", span.most, span.least), wide(2))
            is_low = self.facts.is_plausible(op("slt", spread, wide(step)), every_size=True)
            ends = (poly(distance) - start + op("trunc", each, type=I64) for each in (span.least, span.most))
            fewest, most = (op("sdiv", each.expr(), step) for each in ends)
            is_even = either(negate(span.reached), op("eq", fewest, most))
            if is_low and spread.variables == step.variables and self.facts.require(is_even, _EQUALLY_LONG):
                return poly(most)
        return poly(op("sdiv", distance, step))

    def _extension(self, value: Op) -> Poly | None:
        """LLVM's other spellings of a truncation that is extended again."""
        match value:
            case Op(
                opcode="ashr", args=(Op(opcode="shl", args=(inner, Const(value=32))), Const(value=32))
            ) if value.type == I64:
                return self.widener.widen(op("trunc", inner, type=I32), signed=True)
            case Op(opcode="and", args=(inner, Const(value=0xFFFFFFFF))) if value.type == I64:
                return self.widener.widen(op("trunc", inner, type=I32), signed=False)
        return None

    def _natural(self, value: Expr, signed: bool) -> Poly | None:
        """The value, if it is or can be assumed to be at least zero."""
        result = self.widener.widen(value, signed)
        is_natural = (not signed and value.type != I64) or self.facts.proves(at_most(0, result), self.place)
        return result if is_natural or self._fits(result, 64, False) else None

    def _piecewise(self, value: Op, signed: bool) -> Poly | None:
        """Clamps, choices, and division by constants, in forms that isl can see into."""
        widen, opcode, args = self.widener.widen, value.opcode, value.args
        divisor = args[-1].value if isinstance(args[-1], Const) else 0
        if opcode == "select":
            test = self.value(args[0])
            arms = (_Indexer(self.facts, self.place.given(test, holds)).widener for holds in (True, False))
            return poly(
                select(
                    test, *(each.widen(arm, signed).expr() for each, arm in zip(arms, args[1:], strict=True))
                )
            )
        if opcode in ("smin", "smax"):
            result = poly(op(opcode, *(widen(arg, True).expr() for arg in args)))
            return result if signed or self._fits(result, value.type.bits, False) else None
        if opcode in ("umin", "umax", "usub.sat"):
            a, b = (self._natural(arg, False) for arg in args)
            if a is None or b is None:
                return None
            result = poly(
                largest(a - b, 0)
                if opcode == "usub.sat"
                else (smallest if opcode == "umin" else largest)(a, b)
            )
            return result if not signed or self._fits(result, value.type.bits, True) else None
        if opcode == "and" and (masked := self._masked(args[0], args[1], signed)):
            return masked
        if opcode == "ashr" and 0 < divisor < 31 and signed:
            return floordiv(widen(args[0], True), 1 << divisor)
        if opcode == "lshr" and 0 < divisor < 31:
            opcode, divisor = "udiv", 1 << divisor
        if opcode not in ("sdiv", "udiv", "srem", "urem") or not self.facts.is_constant(args[1]):
            return None
        dividend = self._natural(args[0], opcode[0] == "s")
        if (
            dividend is not None
            and opcode.endswith("rem")
            and (wrapped := self._wrapped(dividend, widen(args[1], opcode[0] == "s")))
        ):
            return (
                wrapped
                if opcode == "srem" or not signed or self._fits(wrapped, value.type.bits, True)
                else None
            )
        if dividend is None or divisor < 2:
            return None
        return (
            floordiv(dividend, divisor)
            if opcode.endswith("div")
            else poly(op("floormod", dividend.expr(), index(divisor)))
        )

    def _masked(self, value: Expr, mask: Expr, signed: bool) -> Poly | None:
        """`value & mask` as a remainder. LLVM clears the mask's low bits where the value has none."""
        if isinstance(mask, Const):
            unit = mask.value & -mask.value
            if mask.value <= 0 or (period := mask.value + unit).bit_count() != 1:
                return None
            whole = self.widener.congruent(value, signed)
            return poly(op("floormod", whole.expr(), index(period))) if whole.divided(unit) else None
        if not (self.facts.is_constant(mask) and is_op(mask, "add") and mask.args[1] is const(-1, mask.type)):
            return None
        size, whole = self.widener.widen(mask.args[0], signed), self.widener.congruent(value, signed)
        shifted = (each for each in (whole, whole + size) if self.facts.proves(at_most(0, each), self.place))
        wrapped = next((self._wrapped(each, size) for each in shifted), None)
        if wrapped:
            is_power = op("eq", op("and", mask, mask.args[0]), const(0, mask.type))
            is_size = both(is_power, op("sgt", mask.args[0], const(0, mask.type)))
            self.facts.insist(is_size, "the size that it wraps around at is a power of two")
        return wrapped

    def _wrapped(self, value: Poly, period: Poly) -> Poly | None:
        """A periodic boundary, `(i + 1) % n`, as the subtraction of at most two periods."""
        large = self.place.given(at_most(64, period))
        periods = next(
            (each for each in (2, 3) if self.facts.proves(less(value, period * each), large)), None
        )
        if periods is None or (period.constant or 64) < 64:
            return None
        if not self.facts.require(
            self.facts.in_range(period * periods - value, self.place, 1, 1 << 62), NO_WRAP
        ):
            return None
        result = value.expr()
        for at in range(1, periods):
            result = select(at_most(period * at, value), canonical(value - period * at), result)
        return poly(result)


def _sign_tests(node: Expr) -> Expr | None:
    """LLVM writes `x < 0 || y < 0` as `(x | y) < 0`."""
    match node:
        case Op(args=(Op(opcode="or" | "and") as bits, Const() as limit)) if bits.type.bits > 1:
            is_negative = (node.opcode, limit.value) in (("slt", 0), ("sle", -1))
            if is_negative or (node.opcode, limit.value) in (("sge", 0), ("sgt", -1)):
                join = either if (bits.opcode == "or") == is_negative else both
                return None if node.loads else join(*(op(node.opcode, each, limit) for each in bits.args))
    return None


def _is_unsigned(*values: Expr) -> bool:
    """Whether the operands of an equality come from unsigned counters."""
    return any(isinstance(each, Op) and each.promise == Promise.NO_UNSIGNED_WRAP for each in values)
