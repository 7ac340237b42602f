"""The exact values of a program's integers, of any width, as isl's piecewise affine functions."""

from collections.abc import Callable

import islpy as isl

from pglc.ir.build import INTEGER_COMPARISONS, NEGATED, TRUE, both, either, negate
from pglc.ir.expr import Const, Expr, Op, is_op
from pglc.passes.legality.formulas import name

_BINARY = {"add": isl.PwAff.add, "sub": isl.PwAff.sub, "smin": isl.PwAff.min, "smax": isl.PwAff.max}
_RELATIONS: dict[str, Callable[[isl.PwAff, isl.PwAff], isl.Set]] = {
    each: getattr(isl.PwAff, f"{each}_set") for each in ("eq", "ne", "lt", "le", "gt", "ge")
}


def _is_number(value: Expr) -> bool:
    return value.type.kind == "int" and value.type.bits > 1


class Integers:
    """Each answer is right within the set of `states` that it was asked for.

    A value that is not affine, or that may wrap there, is a parameter. So is each of the `opaque` ones.
    """

    def __init__(self, context: isl.Context) -> None:
        self.context = context
        self.everywhere = isl.Set("{ : }", context)
        self.opaque: set[Expr] = set()
        self._symbols: dict[Expr, isl.PwAff] = {}

    def number(self, value: int) -> isl.PwAff:
        return isl.PwAff(f"{{ [({value})] }}", self.context)

    def _symbol(self, value: Expr) -> isl.PwAff:
        if value not in self._symbols:
            it, half = name(value), 1 << value.type.bits - 1
            self._symbols[value] = isl.PwAff(
                f"[{it}] -> {{ [({it})] : {-half} <= {it} < {half} }}", self.context
            )
        return self._symbols[value]

    def is_ordered(self, least: isl.PwAff, most: isl.PwAff, states: isl.Set) -> bool:
        return bool(least.gt_set(most).intersect(states).is_empty())

    def _is_natural(self, value: isl.PwAff, states: isl.Set) -> bool:
        return self.is_ordered(self.number(0), value, states)

    def value(self, value: Expr, states: isl.Set) -> isl.PwAff:
        """As a signed number."""
        if isinstance(value, Const):
            return self.number(value.value)
        if not isinstance(value, Op) or value in self.opaque:
            return self._symbol(value)
        if value.opcode == "select":
            test, *arms = value.args
            parts = (self.where(test, holds, states) for holds in (True, False))
            yes, no = (
                self.value(arm, part).intersect_domain(part) for arm, part in zip(arms, parts, strict=True)
            )
            return yes.union_add(no)
        exact, half = self._unwrapped(value, states), 1 << value.type.bits - 1
        if exact is None or not (
            self.is_ordered(self.number(-half), exact, states)
            and self.is_ordered(exact, self.number(half - 1), states)
        ):
            return self._symbol(value)
        return exact

    def _unwrapped(self, value: Op, states: isl.Set) -> isl.PwAff | None:
        if not all(map(_is_number, value.args)):
            return None
        match value.opcode, value.args:
            case "sext" | "trunc" | "zext", (a,):
                inner = self.value(a, states)
                return inner if value.opcode != "zext" or self._is_natural(inner, states) else None
            case opcode, (a, b) if opcode in _BINARY:
                return _BINARY[value.opcode](self.value(a, states), self.value(b, states))
            case "xor", (a, Const(value=-1)):
                return self.number(-1).sub(self.value(a, states))
            case "mul", (a, Const() as b):
                return self.value(a, states).mul(self.number(b.value))
            case "shl", (a, Const() as b) if 0 <= b.value < a.type.bits:
                return self.value(a, states).mul(self.number(1 << b.value))
            case "sdiv" | "udiv", (a, Const() as b) if b.value > 0:
                inner = self.value(a, states)
                if self._is_natural(inner, states):
                    return inner.div(self.number(b.value)).floor()
                return inner.tdiv_q(self.number(b.value)) if value.opcode == "sdiv" else None
            case "ashr" | "lshr", (a, Const() as b) if 0 <= b.value < a.type.bits:
                inner = self.value(a, states)
                if value.opcode == "ashr" or self._is_natural(inner, states):
                    return inner.div(self.number(1 << b.value)).floor()
        return None

    def where(self, condition: Expr, holds: bool, states: isl.Set) -> isl.Set:
        """Those of the `states` in which a condition equals `holds`."""
        if isinstance(condition, Const):
            return states if bool(condition.value) == holds else states.subtract(states)
        if is_op(condition, "xor") and condition.args[1] is TRUE:
            return self.where(condition.args[0], not holds, states)
        if is_op(condition, "select"):
            test, yes, no = condition.args
            return self.where(either(both(test, yes), both(negate(test), no)), holds, states)
        if is_op(condition, "and", "or"):
            first, second = condition.args
            decides = is_op(condition, "or")
            rest = self.where(second, holds, self.where(first, not decides, states))
            return rest.union(self.where(first, decides, states)).coalesce() if holds == decides else rest
        are_numbers = all(map(_is_number, condition.args))
        if isinstance(condition, Op) and condition.opcode in INTEGER_COMPARISONS and are_numbers:
            opcode = condition.opcode if holds else NEGATED[condition.opcode]
            a, b = (self.value(each, states) for each in condition.args)
            if opcode[0] != "u" or (self._is_natural(a, states) and self._is_natural(b, states)):
                return _RELATIONS[opcode[-2:]](a, b).intersect(states)
        return self._symbol(condition).eq_set(self.number(-holds)).intersect(states)
