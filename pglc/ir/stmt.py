"""Statements: the structured control flow and the effects of a region."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

from pglc.ir.build import negate
from pglc.ir.expr import Const, Expr, Load, Tag, Var
from pglc.ir.remarks import Location

Block = tuple["Stmt", ...]


@dataclass(frozen=True, eq=False)
class Stmt:
    """A subclass names its fields by role, so that the walks below need not know it."""

    VALUES: ClassVar[tuple[str, ...]] = ()
    BLOCKS: ClassVar[tuple[str, ...]] = ()
    TARGETS: ClassVar[tuple[str, ...]] = ()

    @cached_property
    def values(self) -> tuple[Expr, ...]:
        """The expressions that this statement evaluates itself."""
        return self._held(self.VALUES)

    @property
    def blocks(self) -> tuple[Block, ...]:
        return tuple([getattr(self, name) for name in self.BLOCKS]) if self.BLOCKS else ()

    @property
    def targets(self) -> tuple[Var, ...]:
        """The variables that this statement sets itself."""
        return self._held(self.TARGETS)

    @property
    def children(self) -> Block:
        return self._held(self.BLOCKS) if self.BLOCKS else ()

    def _held(self, names: tuple[str, ...]) -> tuple[Any, ...]:
        found: tuple[Any, ...] = ()
        for name in names:
            if held := getattr(self, name):
                found += held if isinstance(held, tuple) else (held,)
        return found

    @cached_property
    def reads(self) -> frozenset[Var]:
        """Every variable read here or below."""
        return frozenset().union(*[v.variables for v in self.values], *[s.reads for s in self.children])

    @cached_property
    def assigns(self) -> frozenset[Var]:
        """Every variable set here or below, loop indices included."""
        return frozenset(self.targets).union(*[child.assigns for child in self.children])

    @cached_property
    def loads(self) -> frozenset[Load]:
        return frozenset().union(*[v.loads for v in self.values], *[s.loads for s in self.children])

    @cached_property
    def stores(self) -> tuple["Store", ...]:
        return tuple([store for child in self.children for store in child.stores])

    @cached_property
    def has_loops(self) -> bool:
        return isinstance(self, For | While) or any(child.has_loops for child in self.children)

    def map_values(self, change: Callable[[Expr], Expr]) -> Self:
        changes = {}
        for name in self.VALUES:
            if old := getattr(self, name):
                new = tuple(map(change, old)) if isinstance(old, tuple) else change(old)
                if new != old:
                    changes[name] = new
        return self._changed(changes) if changes else self

    def map_blocks(self, change: Callable[[Block], Block]) -> Self:
        changes = {}
        for name in self.BLOCKS:
            if (new := change(old := getattr(self, name))) != old:
                changes[name] = new
        return self._changed(changes) if changes else self

    def _changed(self, changes: Mapping[str, object]) -> Self:
        """As `dataclasses.replace`, in a third of the time."""
        copy, own = object.__new__(type(self)), vars(self)
        names: tuple[str, ...] = self.__match_args__
        vars(copy).update({name: own[name] for name in names}, **changes)
        return copy


@dataclass(frozen=True, eq=False)
class Assign(Stmt):
    VALUES, TARGETS = ("value",), ("target",)
    target: Var
    value: Expr


@dataclass(frozen=True, eq=False)
class Store(Stmt):
    """Vectors and `mask` are as in a Load. Where lanes share an address, the highest wins."""

    VALUES = ("address", "value", "mask")
    address: Expr
    value: Expr
    align: int
    tag: Tag | None = None
    mask: Expr | None = None

    @cached_property
    def stores(self) -> tuple["Store", ...]:
        return (self,)


@dataclass(frozen=True, eq=False)
class Atomic(Store):
    """`*address = *address (opcode) value`, in one step."""

    opcode: str = "add"


@dataclass(frozen=True, eq=False)
class Call(Stmt):
    """A function of the C math library, on scalars.

    If it `sets_errno`, `stamp` places the call in the original order of execution, wherever it is moved.
    """

    VALUES, TARGETS = ("args", "stamp"), ("target",)
    target: Var
    function: str
    args: tuple[Expr, ...]
    sets_errno: bool
    stamp: tuple[Expr, ...] = ()


@dataclass(frozen=True, eq=False)
class Invoke(Stmt):
    """A call of the program's own function `name`, through a `thunk` in the host module.

    The thunk gets a record of `bytes`, with the arguments and then the results at their `offsets`. The call
    reads nothing that the region's other statements write, and writes nothing that they touch. It has a
    `number`, and `follows` the Invokes whose memory it may share. `stamp` is as in a Call.
    Stores with a tag that it `precedes` may overwrite what it has read as another type.
    """

    VALUES, TARGETS = ("thunk", "args", "stamp"), ("results",)
    results: tuple[Var, ...]
    thunk: Expr
    args: tuple[Expr, ...]
    offsets: tuple[int, ...]
    bytes: int
    name: str
    cycles: float
    sets_errno: bool
    writes: bool
    number: int
    follows: frozenset[int]
    stamp: tuple[Expr, ...] = ()
    precedes: frozenset[Tag | None] = frozenset()


@dataclass(frozen=True, eq=False)
class Local(Stmt):
    """Fresh, uninitialised memory, which lasts to the end of the enclosing block."""

    TARGETS = ("target",)
    target: Var
    bytes: int


@dataclass(frozen=True, eq=False)
class Scratch(Stmt):
    """Like Local, for memory that is large. Its size depends only on the region's constants.

    Each thread has its own, unless it is `shared`. It keeps its contents until the region ends.
    """

    VALUES, TARGETS = ("bytes",), ("target",)
    target: Var
    bytes: Expr
    shared: bool = False


@dataclass(frozen=True, eq=False)
class If(Stmt):
    VALUES, BLOCKS = ("condition",), ("then", "otherwise")
    condition: Expr
    then: Block
    otherwise: Block = ()


@dataclass(frozen=True, eq=False)
class For(Stmt):
    """`for (index = lower; index < upper; index += step)`, on signed 64-bit bounds that it leaves alone.

    Until a loop is scheduled, its step is 1. A `final` loop is one that LLVM must not unroll or vectorise.
    """

    VALUES, BLOCKS, TARGETS = ("lower", "upper"), ("body",), ("index",)
    index: Var
    lower: Expr
    upper: Expr
    body: Block
    location: Location | None = None
    step: int = 1
    final: bool = False


@dataclass(frozen=True, eq=False)
class While(Stmt):
    """`for (;;) { head; if (!condition) break; tail; }`"""

    VALUES, BLOCKS = ("condition",), ("head", "tail")
    head: Block
    condition: Expr
    tail: Block
    location: Location | None = None


@dataclass(frozen=True, eq=False)
class Assume(Stmt):
    """The region is right only if the 64-bit `value` lies in [least, most] whenever control gets here.

    Like Touch, it exists only until the guard has been built. `loop` is the loop whose count relies on it.
    Otherwise it bounds the size of a temporary array, if it `is_size`, or stands for an assertion.
    """

    VALUES = ("value",)
    value: Expr
    least: int
    most: int
    loop: Location | None = None
    is_size: bool = False
    position: Location | None = field(default=None, repr=False)  # of the assertion, for remarks


@dataclass(frozen=True, eq=False)
class Touch(Stmt):
    """The original loop reads or writes here, and the access was moved as if nothing else wrote there."""

    VALUES = ("address",)
    address: Expr
    bytes: int
    tag: Tag | None
    written: bool = False


@dataclass(frozen=True, eq=False)
class Parallel(Stmt):
    """Runs `body` for each `index` in [0, count), on any threads in any order.

    `cycles` is the modelled total, as a double. Variables that the body
    assigns are its own.
    """

    VALUES, BLOCKS, TARGETS = ("count", "cycles"), ("body",), ("index",)
    index: Var
    count: Expr
    cycles: Expr
    body: Block


@dataclass(frozen=True, eq=False)
class Wavefront(Stmt):
    """Like Parallel, over a grid in which a tile follows all others with no greater row and column."""

    VALUES, BLOCKS, TARGETS = ("rows", "columns", "cycles"), ("body",), ("row", "column")
    row: Var
    column: Var
    rows: Expr
    columns: Expr
    cycles: Expr
    body: Block


def when(condition: Expr, then: Iterable[Stmt], otherwise: Iterable[Stmt] = ()) -> Block:
    """An If, or less where that is enough."""
    then, otherwise = tuple(then), tuple(otherwise)
    if isinstance(condition, Const):
        return then if condition.value else otherwise
    if not then:
        return (If(negate(condition), otherwise),) if otherwise else ()
    return (If(condition, then, otherwise),)


def walk(block: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement, each before those inside it."""
    for stmt in block:
        yield stmt
        if stmt.BLOCKS:
            yield from walk(stmt.children)


def transform(block: Block, change: Callable[[Stmt], Iterable[Stmt]]) -> Block:
    """Replace each statement by any number of others, innermost first."""
    result: list[Stmt] = []
    for stmt in block:
        result += change(stmt.map_blocks(lambda inner: transform(inner, change)) if stmt.BLOCKS else stmt)
    return tuple(result)


def rewrite(block: Block, change: Callable[[Expr], Expr]) -> Block:
    """Change every expression, and drop the branches that this decides."""

    def visit(stmt: Stmt) -> Block:
        stmt = stmt.map_values(change)
        if isinstance(stmt, If) and isinstance(stmt.condition, Const):
            return when(stmt.condition, stmt.then, stmt.otherwise)
        return (stmt,)

    return transform(block, visit)


def invokes(block: Iterable[Stmt]) -> list[Invoke]:
    return [stmt for stmt in walk(block) if isinstance(stmt, Invoke)]


def assigned(block: Iterable[Stmt]) -> frozenset[Var]:
    return frozenset().union(*(stmt.assigns for stmt in block))


def used(block: Iterable[Stmt]) -> frozenset[Var]:
    return frozenset().union(*(stmt.reads for stmt in block))


def loaded(block: Iterable[Stmt]) -> frozenset[Load]:
    return frozenset().union(*(stmt.loads for stmt in block))
