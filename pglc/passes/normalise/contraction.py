"""Decides each `a * b + c` as the plain build does: with one rounding or with two."""

from pglc.ir.build import Rewriter, op
from pglc.ir.expr import Expr, Op
from pglc.ir.stmt import Block, rewrite


def with_contractions_decided(block: Block, fuses: bool) -> Block:
    """LLVM fuses if the CPU can. The front end has dealt with those that it works out while compiling."""

    def decide(node: Expr) -> Expr:
        if not isinstance(node, Op) or node.opcode != "fmuladd":
            return node
        a, b, c = node.args
        if fuses:
            return op("fma", a, b, c, promise=node.promise)
        return op("fadd", op("fmul", a, b, promise=node.promise), c, promise=node.promise)

    return rewrite(block, Rewriter(after=decide))
