"""Runs a region's statements, as far as their values are known."""

from collections.abc import Iterator, Mapping

from pglc.ir.build import index, op, with_args
from pglc.ir.expr import Const, Expr
from pglc.ir.stmt import Assign, Block, For, If, Stmt, While


class Interpreter:
    """A value is a Const where it is known, and otherwise an expression in what is not.

    By itself it folds integers and follows the control flow that they decide. A subclass adds memory and
    other arithmetic in `apply` and `effect`, and says in `undecided` what to do at a test that is not known.
    """

    def __init__(self, known: Mapping[Expr, Expr]) -> None:
        self.known = dict(known)
        self._values: dict[Expr, Expr] = {}  # within one statement, which sees one state of memory

    def run(self, block: Block) -> None:
        for stmt in block:
            self._values = {}
            self.execute(stmt)

    def execute(self, stmt: Stmt) -> None:
        if isinstance(stmt, Assign):
            self.assign(stmt)
        elif isinstance(stmt, If):
            self.branch(stmt)
        elif isinstance(stmt, For | While):
            self.loop(stmt)
        else:
            self.effect(stmt)

    def value(self, expr: Expr) -> Expr:
        if not expr.args:
            return self.known.get(expr) or self.apply(expr, [])
        if expr not in self._values:
            self._values[expr] = self.apply(expr, [self.value(each) for each in expr.args])
        return self._values[expr]

    def apply(self, node: Expr, operands: list[Expr]) -> Expr:
        """The value of an operation, a load or an address, or of a constant or a variable that is not set."""
        return with_args(node, operands)

    def assign(self, stmt: Assign) -> None:
        self.known[stmt.target] = self.value(stmt.value)

    def branch(self, stmt: If) -> None:
        if isinstance(test := self.value(stmt.condition), Const):
            self.run(stmt.then if test.value else stmt.otherwise)
        else:
            self.undecided(stmt)

    def loop(self, stmt: For | While) -> None:
        for test in self.tests(stmt):
            if not isinstance(test, Const):
                self.undecided(stmt)
            if not isinstance(test, Const) or not test.value:
                return
            self.run(stmt.blocks[-1])

    def tests(self, loop: For | While) -> Iterator[Expr]:
        """Before each iteration, sets the index or runs the head, and gives whether the loop goes on."""
        while isinstance(loop, While):
            self.run(loop.head)
            self._values = {}
            yield self.value(loop.condition)
        at, upper = self.value(loop.lower), self.value(loop.upper)
        while True:
            self.known[loop.index] = at
            yield op("slt", at, upper)
            at = op("add", at, index(loop.step))

    def effect(self, stmt: Stmt) -> None:
        """Any statement but an Assign, an If or a loop. What it sets is no longer known."""
        self.forget(stmt)

    def undecided(self, stmt: If | For | While) -> None:
        self.forget(stmt)

    def forget(self, stmt: Stmt) -> None:
        for name in stmt.assigns:
            self.known.pop(name, None)
