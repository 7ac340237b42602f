"""Expressions in isl's notation, and isl's expressions back again."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import islpy as isl

from pglc.ir.build import both, either, extend, index, op, select
from pglc.ir.expr import Const, Expr, Index, Op, Var, is_op, ordered
from pglc.ir.poly import Poly, canonical, floordiv, largest, poly, smallest
from pglc.ir.types import BOOL, I64

_RELATIONS = {"eq": "=", "ne": "!=", "slt": "<", "sle": "<=", "sgt": ">", "sge": ">="}
_LARGEST_COEFFICIENT = 1 << 21  # with symbols below 2**40, no sum can wrap
_WIDEST_USEFUL_RANGE = 1 << 24
# In one formula. With more, the numbers in isl grow until a single step of its budget can take minutes.
MOST_DIVISIONS = 6


@dataclass(frozen=True)
class Formula:
    """Text over `symbols`, the parts that isl cannot see into. `choices` define the selects in it."""

    text: str
    symbols: frozenset[Expr] = frozenset()
    choices: frozenset[Expr] = frozenset()

    @property
    def divisions(self) -> int:
        return self.text.count("floor(") + self.text.count(" mod ")


def name(symbol: Expr) -> str:
    return f"v{symbol.number}"


def names(symbols: Iterable[Expr]) -> str:
    return ", ".join(map(name, symbols))


def joined(template: str, *parts: Formula) -> Formula:
    return Formula(
        template.format(*(part.text for part in parts)),
        frozenset[Expr]().union(*(part.symbols for part in parts)),
        frozenset[Expr]().union(*(part.choices for part in parts)),
    )


def known_range(value: Expr) -> tuple[int, int] | None:
    """The signed bounds that the operations alone put on a value, if they are close together."""
    found = None
    match value:
        case Const():
            found = (value.value, value.value)
        case Op(opcode="zext", args=(inner,)):
            found = known_range(inner)
            if found is None or found[0] < 0:
                found = (0, (1 << inner.type.bits) - 1)
        case Op(opcode="sext", args=(inner,)) if inner.type.bits > 1:
            found = known_range(inner) or (-(1 << inner.type.bits - 1), (1 << inner.type.bits - 1) - 1)
        case Op(opcode="trunc", args=(inner,)):
            found = known_range(inner)
        case Op(opcode="and", args=(a, b)):
            limits = [each[1] for each in map(known_range, (a, b)) if each and each[0] >= 0]
            found = (0, min(limits)) if limits else None
        case Op(opcode="urem" | "umin", args=(_, Const() as b)) if b.value > 0:
            found = (0, b.value - is_op(value, "urem"))
        case Op(opcode="lshr" | "udiv", args=(a, Const() as b)) if 0 < b.value < 1 << 40:
            inner_range = known_range(a)
            most = inner_range[1] if inner_range and inner_range[0] >= 0 else (1 << a.type.bits) - 1
            found = (0, most >> b.value if is_op(value, "lshr") else most // b.value)
        case Op(opcode="smin", args=(Op(opcode="smax", args=(_, Const() as least)), Const() as most)):
            found = (min(least.value, most.value), most.value)
        case Op(opcode="smax", args=(Op(opcode="smin", args=(_, Const() as most)), Const() as least)):
            found = (least.value, max(least.value, most.value))
    if found is None or value.type.bits == 1 or found[1] - found[0] > _WIDEST_USEFUL_RANGE:
        return None
    half = 1 << (value.type.bits - 1)
    return found if -half <= found[0] and found[1] < half else None


class Notation:
    """Writes the expressions of one region. Whatever depends only on its `constants` may be one symbol."""

    def __init__(self, constants: Iterable[Var]) -> None:
        self.constants = set(constants)
        self.symbols: dict[str, Expr] = {}
        self._values: dict[Expr, Formula] = {}
        self._conditions: dict[Expr, Formula | None] = {}

    def is_constant(self, value: Expr) -> bool:
        return not value.traps and value.variables <= self.constants

    def symbol(self, value: Expr) -> Formula:
        self.symbols[name(value)] = value
        return Formula(name(value), frozenset({value}))

    def value(self, value: Expr) -> Formula:
        if value not in self._values:
            total = poly(value)
            parts = [(m, c) for m, c in total.terms.items() if m]
            factors = [
                self._atom(m[0]) if len(m) == 1 else self.symbol(Poly([(m, 1)]).expr()) for m, _ in parts
            ]
            if sum(each.divisions for each in factors) > MOST_DIVISIONS:
                factors = [self.symbol(Poly([(m, 1)]).expr()) for m, _ in parts]
            template = " + ".join([*(f"{c} * {{}}" for _, c in parts), str(total.offset)])
            self._values[value] = joined(template, *factors)
        return self._values[value]

    def _atom(self, atom: Expr) -> Formula:
        if not isinstance(atom, Op) or self.is_constant(atom) or not all(map(self.is_tame, atom.args[-2:])):
            return self.symbol(atom)
        if atom.opcode in ("smin", "smax"):
            return joined(f"{atom.opcode[1:]}({{}}, {{}})", *map(self.value, atom.args))
        if atom.opcode in ("floordiv", "floormod") and isinstance(divisor := atom.args[1], Const):
            template = "floor(({})/%d)" if atom.opcode == "floordiv" else "(({}) mod %d)"
            return joined(template % divisor.value, self.value(atom.args[0]))
        if atom.opcode == "select" and (test := self.condition(atom.args[0])):
            inner = joined("", test, *map(self.value, atom.args[1:]))
            return Formula(name(atom), inner.symbols, inner.choices | {atom})
        return self.symbol(atom)

    def is_tame(self, value: Expr) -> bool:
        """Whether computing a value in 64 bits gives its mathematical result.

        That needs every symbol to be small: an index, an extension, or a constant that the guard bounds.
        """
        if value.type != I64 or any(abs(c) > _LARGEST_COEFFICIENT for m, c in poly(value).terms.items() if m):
            return False
        return abs(poly(value).offset) <= 1 << 60 and all(
            self.is_constant(each) or is_op(each, "sext", "zext") or isinstance(each, Index)
            for each in self.value(value).symbols
        )

    def condition(self, condition: Expr) -> Formula | None:
        if condition not in self._conditions:
            self._conditions[condition] = self._condition(condition)
        return self._conditions[condition]

    def _condition(self, condition: Expr) -> Formula | None:
        if isinstance(condition, Const):
            return Formula("0 = 0" if condition.value else "0 = 1")
        if (
            isinstance(condition, Op)
            and condition.opcode in _RELATIONS
            and all(map(self.is_tame, condition.args))
        ):
            return joined(f"{{}} {_RELATIONS[condition.opcode]} {{}}", *map(self.value, condition.args))
        if isinstance(condition, Op) and condition.opcode in ("and", "or", "xor") and condition.type == BOOL:
            a, b = map(self.condition, condition.args)
            if a and b and condition.opcode != "xor":
                return joined(f"(({{}}) {condition.opcode} ({{}}))", a, b)
            if a and isinstance(condition.args[1], Const):
                return joined("(not ({}))", a)
        if self.is_constant(condition):
            return joined("{} >= 1", self.symbol(extend(condition, signed=False)))
        return None

    def closed(self, parts: Iterable[Formula], is_free: Callable[[Expr], bool]) -> Formula:
        """The conjunction of some formulas, for some values of the symbols that are not free."""
        parts = list(parts)
        whole = joined(" and ".join(["({})"] * len(parts)) or "0 = 0", *parts)
        clauses = [whole.text]
        for choice in ordered(whole.choices):
            test, (yes, no) = self.condition(choice.args[0]), map(self.value, choice.args[1:])
            assert test
            taken = f"({test.text}) and {name(choice)} = {yes.text}"
            clauses.append(f"(({taken}) or ((not ({test.text})) and {name(choice)} = {no.text}))")
        bound = [each for each in ordered(whole.symbols) if not is_free(each)]
        clauses += [
            f"{known[0]} <= {name(each)} <= {known[1]}" for each in bound if (known := known_range(each))
        ]
        hidden = names([*bound, *ordered(whole.choices)])
        text = " and ".join(clauses)
        return Formula(f"exists ({hidden} : {text})" if hidden else text, whole.symbols - set(bound))

    def read(self, node: isl.AstExpr, iterators: Mapping[str, Expr] | None = None) -> Expr:
        """An expression that isl has generated."""
        if kind_of(node.get_type()) == "int":
            return index(node.get_val().to_python())
        if kind_of(node.get_type()) == "id":
            label = node.get_id().get_name()
            return iterators[label] if iterators and label in iterators else self.symbols[label]
        args = [self.read(node.get_op_arg(at), iterators) for at in range(node.get_op_n_arg())]
        return _OPERATIONS[kind_of(node.get_op_type())](*args)


def kind_of(member: Any) -> str:
    """isl's own name for a member of one of its enumerations."""
    return str(member.name).rstrip("_")


def as_condition(value: Expr) -> Expr:
    """isl writes true and false as integers."""
    return value if value.type == BOOL else op("ne", value, index(0))


def _divided(value: Expr, divisor: Expr) -> Expr:
    assert isinstance(divisor, Const)
    return floordiv(value, divisor.value).expr()


def _comparing(predicate: str) -> Callable[..., Expr]:
    return lambda a, b: op(predicate, a, b)


_OPERATIONS: dict[str, Callable[..., Expr]] = {
    "add": lambda a, b: canonical(poly(a) + b),
    "sub": lambda a, b: canonical(poly(a) - b),
    "mul": lambda a, b: canonical(poly(a) * b),
    "minus": lambda a: canonical(-poly(a)),
    "min": smallest,
    "max": largest,
    **dict.fromkeys(("div", "fdiv_q", "pdiv_q"), _divided),
    **dict.fromkeys(("pdiv_r", "zdiv_r"), lambda a, b: op("floormod", a, b)),
    **dict.fromkeys(("cond", "select"), lambda test, a, b: select(as_condition(test), a, b)),
    **dict.fromkeys(("and", "and_then"), lambda *args: both(*map(as_condition, args))),
    **dict.fromkeys(("or", "or_else"), lambda *args: either(*map(as_condition, args))),
    "eq": _comparing("eq"),
    **{relation: _comparing(f"s{relation}") for relation in ("lt", "le", "gt", "ge")},
}
