"""The walk by which every cost model counts a region's operations."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from pglc.ir.expr import Expr
from pglc.ir.stmt import Block, Stmt

Scope = TypeVar("Scope")
Result = TypeVar("Result")


class OperationCount(ABC, Generic[Scope, Result]):
    """Meets operands before their users, and a statement before those inside it.

    A *scope* is what a model knows of a place, such as how often it runs. A value that is used twice is
    counted once, wherever `counted` says that the first is still at hand. Variables and constants are free.
    """

    def block(self, block: Block, scope: Scope) -> None:
        for stmt in block:
            for inner, inside in self.statement(stmt, self._results(stmt, scope), scope):
                self.block(inner, inside)

    def value(self, node: Expr, scope: Scope) -> Result | None:
        if not node.args:
            return None
        counted = self.counted(scope)
        if node not in counted:
            counted[node] = self.operation(node, self._results(node, scope), scope)
        return counted[node]

    def _results(self, user: Stmt | Expr, scope: Scope) -> list[Result | None]:
        return [self.value(each, scope) for each in self.operands(user, scope)]

    def operands(self, user: Stmt | Expr, scope: Scope) -> Iterable[Expr]:
        """Those that take work. A model may leave out what a compiler would make free, such as subscripts."""
        return user.values if isinstance(user, Stmt) else user.args

    @abstractmethod
    def counted(self, scope: Scope) -> dict[Expr, Result | None]:
        """The values that are at hand in a scope. The walk adds to them."""

    @abstractmethod
    def operation(self, node: Expr, operands: Sequence[Result | None], scope: Scope) -> Result | None:
        """Counts an operation, a load or an address."""

    @abstractmethod
    def statement(
        self, stmt: Stmt, operands: Sequence[Result | None], scope: Scope
    ) -> Iterable[tuple[Block, Scope]]:
        """Counts a statement's own work, and gives each block of it that is to be counted, with its scope."""
