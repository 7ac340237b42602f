"""Separates the interior of a loop from its borders, where clamps and tests on indices matter.

b[x] = a[max(x - 1, 0)];   ->   b[x] = a[x - 1], for a strip of x in which x - 1 >= 0 throughout

Within a strip, `a[x % 64]` and `a[x / 2]` likewise become plain runs of elements.
"""

from pglc.costmodels.cpu.sizes import Guess
from pglc.ir.build import FALSE, TRUE, Rewriter, both, op, substitution
from pglc.ir.expr import Const, Expr, Index, Op, Var
from pglc.ir.poly import Poly, at_most, base_and_offset, canonical, floordiv, less, poly
from pglc.ir.stmt import Block, For, assigned, loaded, rewrite, walk
from pglc.ir.strides import piecewise_slope
from pglc.ir.types import I64
from pglc.passes.legality.formulas import Notation

_DECIDED = frozenset("smin smax eq ne sge sgt sle slt".split())


def interior(
    body: Block, index: Var, first: Expr, lanes: int, guess: Guess, notation: Notation
) -> tuple[Expr, Block]:
    """A test on a strip of iterations, and the simpler body that serves when it holds.

    The interior is wherever the tests come out as they do in the middle of the loops' ranges.
    """
    changing = assigned(body) | {index}
    inner = [stmt for stmt in walk(body) if isinstance(stmt, For)]
    tests: list[Expr] = []
    addressing = {atom for each in loaded(body) for atom in base_and_offset(each.address)[1].atoms}

    def is_small(atom: Expr) -> bool:
        return isinstance(atom, Index) or notation.is_constant(atom)

    def least(value: Poly, start: Expr) -> Poly | None:
        ranges = [(loop.index, (poly(loop.lower), poly(loop.upper) - 1)) for loop in reversed(inner)]
        for name, (low, high) in (*ranges, (index, (poly(start), poly(start) + lanes - 1))):
            slope = value.slope(name)
            if slope is None or slope.constant is None or not all(map(is_small, value.atoms)):
                return None
            value += ((low if slope.constant > 0 else high) - name) * slope
        return value

    def settles(value: Poly) -> bool:
        """Whether `value >= 0` holds in the middle; if so, the strip will be tested for it."""
        in_middle, here = least(value, index), least(value, first)
        if in_middle is None or here is None or not changing.isdisjoint(here.expr().variables):
            return False
        if (margin := guess.value(in_middle.expr())) is None or margin < -lanes // 2:
            return False
        if (guess.value(value.expr()) or 0) < 0:
            return False
        tests.append(at_most(0, here))
        return True

    def unwrapped(node: Op, slope: int) -> Expr:
        dividend, divisor = node.args
        assert isinstance(divisor, Const)
        start, lane = substitution({index: first})(dividend), poly(index) - first
        remainder = op("floormod", canonical(start), divisor)
        if node.opcode == "floormod" and divisor.value >= slope * lanes:
            tests.append(less(poly(remainder) + slope * (lanes - 1), divisor))
            return canonical(lane * slope + remainder)
        if node.opcode == "floordiv" and divisor.value < lanes:
            tests.append(at_most(remainder, 0))
            return canonical(floordiv(start, divisor.value) + floordiv(lane, divisor.value))
        return node

    def decide(node: Expr) -> Expr:
        is_plain = node in addressing and node.variables & changing == {index} and not node.traps
        if is_plain and isinstance(node, Op) and (slope := piecewise_slope(node, index)):
            return unwrapped(node, slope)
        if (
            not isinstance(node, Op)
            or len(node.args) != 2
            or node.args[0].type != I64
            or index not in node.variables
        ):
            return node
        a, b = node.args
        if node.opcode not in _DECIDED or not (notation.is_tame(a) and notation.is_tame(b)):
            return node
        gap = poly(a) - b
        if node.opcode in ("smin", "smax"):
            smaller, larger = (b, a) if settles(gap) else (a, b) if settles(-gap) else (node, node)
            return smaller if node.opcode == "smin" else larger
        if node.opcode in ("eq", "ne"):
            return (FALSE if node.opcode == "eq" else TRUE) if settles(gap - 1) or settles(-gap - 1) else node
        margins = {"sge": gap, "sgt": gap - 1, "sle": -gap, "slt": -gap - 1}
        margin = margins[node.opcode]
        return TRUE if settles(margin) else FALSE if settles(-margin - 1) else node

    simpler = rewrite(body, Rewriter(after=decide))
    return both(*tests), simpler
