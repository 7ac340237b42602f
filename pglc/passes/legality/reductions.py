"""Variables that cross iterations, but whose parts can be computed apart and then combined."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from math import inf, nan

from pglc.ir.build import FALSE, TRUE, both, mirrored, negate, never_negative, op, real, select
from pglc.ir.dataflow import carried, surely_assigned
from pglc.ir.expr import Expr, Op, Promise, Var, const, is_op, ordered, var
from pglc.ir.stmt import Assign, Block, For, Stmt, transform, walk, when
from pglc.ir.types import BOOL

_IDENTITIES = {"add": 0, "mul": 1, "and": -1, "or": 0, "xor": 0}
_FAMILIES = {name: name for name in (*_IDENTITIES, *"smin smax umin umax minnum maxnum fadd fmul".split())}
_FAMILIES |= {"sub": "add", "fsub": "fadd", "fma": "fadd"}
_ORDERINGS = frozenset(f"{kind}{test}" for kind in ("s", "u", "fo") for test in ("lt", "le", "gt", "ge"))


@dataclass(frozen=True)
class Fold:
    """`total = total (opcode) x`. An opcode that is a comparison keeps `x` if `x (opcode) total`.

    A fold that `commutes` may take its terms in any order. One that `rounds` may do so only because the
    user's flags allow it, and its grouping must not depend on the number of threads.
    """

    total: Var
    opcode: str
    commutes: bool

    @property
    def rounds(self) -> bool:
        return self.opcode in ("fadd", "fmul")

    @property
    def starts(self) -> dict[Var, Expr]:
        """What a part begins with. An integer minimum or maximum may as well count its first value twice."""
        if self.total.type.kind == "float":
            extreme = inf if self.opcode[-2] == "l" else -inf
            identities = {"fadd": -0.0, "fmul": 1.0, "minnum": nan, "maxnum": nan}
            return {self.total: real(identities.get(self.opcode, extreme), self.total.type)}
        if self.opcode in _IDENTITIES:
            return {self.total: const(_IDENTITIES[self.opcode], self.total.type)}
        return {self.total: self.total}

    def merged(self, part: dict[Var, Expr]) -> dict[Var, Expr]:
        value = part[self.total]
        if self.opcode in _ORDERINGS:
            return {self.total: select(op(self.opcode, value, self.total), value, self.total)}
        return {self.total: op(self.opcode, self.total, value)}


@dataclass(frozen=True)
class Choice:
    """The `values` of the last part that set them, as `flag` records.

    With a `key`, a part wins only if its key compares to the one so far by `predicate`: an argmin.
    """

    values: tuple[Var, ...]
    flag: Var
    key: Var | None = None
    predicate: str = ""
    commutes = False
    rounds = False

    @property
    def starts(self) -> dict[Var, Expr]:
        return {self.flag: FALSE, **{each: each if self.key else const(0, each.type) for each in self.values}}

    def merged(self, part: dict[Var, Expr]) -> dict[Var, Expr]:
        wins = (
            both(part[self.flag], op(self.predicate, part[self.key], self.key))
            if self.key
            else part[self.flag]
        )
        return {each: select(wins, part[each], each) for each in self.values}


Reduction = Fold | Choice


@dataclass(frozen=True)
class Scalars:
    """`body` is the loop's, with the flags of choices set. An `obstacle` is carried and is no reduction.

    `unreduced` are all such variables that it reads.
    """

    body: Block
    reductions: tuple[Reduction, ...] = ()
    obstacle: Var | None = None
    unreduced: tuple[Var, ...] = ()


def scalars_of(loop: For, live_after: Set[Var]) -> Scalars:
    crossing = carried(loop)
    pending = ordered(crossing | (loop.assigns & live_after) - {loop.index})
    body, found = loop.body, list[Reduction]()
    for name in list(pending):
        if name in crossing and (fold := _fold(name, body)):
            found.append(fold)
            pending.remove(name)
    for name in list(pending):
        if name in pending and name in crossing and (best := _best(name, body)):
            found.append(best[0])
            body = best[1]
            pending = [each for each in pending if each not in best[0].values]
    for name in pending:
        choice = Choice((name,), var("set", BOOL))
        body = transform(body, lambda stmt, choice=choice: _flagged(stmt, choice))  # type: ignore[misc]
        if name in carried(For(loop.index, loop.lower, loop.upper, body)):
            return Scalars(loop.body, (), name, tuple(it for it in pending if it in crossing & loop.reads))
        found.append(choice)
    return Scalars(body, tuple(found))


def last_values(loop: For, live_after: Set[Var], is_constant: Callable[[Expr], bool]) -> frozenset[Var]:
    """The variables wanted after a loop that its last iteration sets afresh, if any iteration does."""
    doubtful = {
        name
        for stmt in walk(loop.body)
        if stmt.blocks and not (isinstance(stmt, For) and all(map(is_constant, stmt.values)))
        for name in stmt.assigns
    }
    return (
        (loop.assigns & live_after) - {loop.index} - carried(loop) - (doubtful - surely_assigned(loop.body))
    )


def _updates(name: Var, body: Block) -> list[Assign]:
    return [stmt for stmt in walk(body) if isinstance(stmt, Assign) and stmt.target is name]


def _readers(name: Var, body: Block) -> list[Stmt]:
    return [
        stmt
        for stmt in walk(body)
        if name in stmt.targets or any(name in each.variables for each in stmt.values)
    ]


def is_added_to(name: Var, body: Block) -> bool:
    """Whether it would be a reduction if sums could be reordered."""

    def adds(value: Expr) -> bool:
        holders = [each for each in value.args if name in each.variables]
        is_step = is_op(value, "fadd", "fsub", "fma") and len(holders) == 1
        is_scaled = is_op(value, "fma") and name not in value.args[2].variables
        return value is name or (
            (is_step or is_op(value, "select")) and not is_scaled and all(map(adds, holders))
        )

    updates = _updates(name, body)
    return _readers(name, body) == updates and all(adds(each.value) for each in updates)


def _kept_if(value: Expr, name: Var) -> tuple[Expr, Expr] | None:
    """For `name = test ? new : name`, the test and the new value."""
    if is_op(value, "select") and name in value.args[1:]:
        test, yes, no = value.args
        return (test, yes) if no is name else (negate(test), no)
    return None


def _compared(test: Expr, name: Var) -> tuple[str, Expr] | None:
    """For `x < name` or the like, the predicate and x."""
    if not isinstance(test, Op) or test.opcode not in _ORDERINGS or name not in test.args:
        return None
    predicate, other = (
        (test.opcode, test.args[0]) if test.args[1] is name else (mirrored(test.opcode), test.args[1])
    )
    return None if name in other.variables else (predicate, other)


def _steps(value: Expr, name: Var) -> set[tuple[str, bool]] | None:
    """How a value accumulates onto `name`: each opcode, and whether that step commutes."""
    if value is name:
        return set()
    if not isinstance(value, Op):
        return None
    if value.opcode == "select":
        test, yes, no = value.args
        if name not in test.variables:
            arms = _steps(yes, name), _steps(no, name)
            return None if arms[0] is None or arms[1] is None else arms[0] | arms[1]
        if not isinstance(test, Op) or test.opcode not in _ORDERINGS or {yes, no} != set(test.args):
            return None
        if name in yes.variables:  # `total > x ? total : x` takes a NaN, and then forgets it
            if value.type.kind == "float" and Promise.NO_NANS not in test.promise:
                return None
            yes, no = no, yes
            predicate = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}[test.opcode[-2:]]
            predicate = test.opcode[:-2] + predicate
        else:
            predicate = test.opcode
        predicate = predicate if test.args[0] is yes else mirrored(predicate)
        earlier = None if name in yes.variables else _steps(no, name)
        return None if earlier is None else earlier | {(predicate, _ties_are_equal(yes, test))}
    family = _FAMILIES.get(value.opcode)
    holders = [at for at, arg in enumerate(value.args) if name in arg.variables]
    allowed = {"sub": [0], "fsub": [0], "fma": [2]}.get(value.opcode, [0, 1])
    if family is None or len(holders) != 1 or holders[0] not in allowed:
        return None
    if family in ("fadd", "fmul") and Promise.REASSOCIATE not in value.promise:
        return None
    earlier = _steps(value.args[holders[0]], name)
    commutes = family not in ("minnum", "maxnum") or _ties_are_equal(value.args[1 - holders[0]], value)
    return None if earlier is None else earlier | {(family, commutes)}


def _ties_are_equal(term: Expr, operation: Op) -> bool:
    """-0.0 ties with 0.0, so which one a maximum keeps depends on the order."""
    return term.type.kind == "int" or never_negative(term) or Promise.REASSOCIATE in operation.promise


def accumulation(value: Expr, name: Var) -> Fold | None:
    steps = _steps(value, name)
    opcodes = {opcode for opcode, _ in steps or ()}
    return (
        Fold(name, opcodes.pop(), all(commutes for _, commutes in steps))
        if steps and len(opcodes) == 1
        else None
    )


def _fold(name: Var, body: Block) -> Fold | None:
    updates = _updates(name, body)
    folds = [accumulation(each.value, name) for each in updates if each.value is not name]
    if (
        _readers(name, body) != updates
        or len({fold and fold.opcode for fold in folds}) != 1
        or folds[0] is None
    ):
        return None
    return Fold(name, folds[0].opcode, all(fold and fold.commutes for fold in folds))


def _best(key: Var, body: Block) -> tuple[Choice, Block] | None:
    """`if (x < key) { key = x; where = i; }`, as selects that stand together with the key's last."""
    readers = _readers(key, body)
    run = next(
        (b[at : at + len(readers)] for b in _blocks(body) for at, s in enumerate(b) if s is readers[0]), ()
    )
    assignments = [each for each in readers if isinstance(each, Assign)]
    if len(assignments) < 2 or list(run) != assignments or _updates(key, body) != assignments[-1:]:
        return None
    *followers, leader = assignments
    kept = [_kept_if(each.value, each.target) for each in followers]
    if kept[0] is None or not (compared := _compared(kept[0][0], key)):
        return None
    test, (predicate, candidate) = kept[0][0], compared
    names = {each.target for each in assignments}
    for follower, pair in zip(followers, kept, strict=True):
        if (
            pair is None
            or pair[0] is not test
            or names & pair[1].variables
            or _readers(follower.target, body) != [follower]
        ):
            return None
    extreme = predicate[0] + ("min" if predicate[-2] == "l" else "max")
    is_extreme = is_op(leader.value, extreme) and set(leader.value.args) == {key, candidate}
    if names & candidate.variables or not (is_extreme or _kept_if(leader.value, key) == (test, candidate)):
        return None
    choice = Choice(tuple(each.target for each in assignments), var("set", BOOL), key, predicate)
    note = Assign(choice.flag, select(test, TRUE, choice.flag))
    return choice, transform(body, lambda stmt: (note, stmt) if stmt is leader else (stmt,))


def _blocks(body: Block) -> list[Block]:
    return [body, *(inner for stmt in walk(body) for inner in stmt.blocks)]


def _flagged(stmt: Stmt, choice: Choice) -> Block:
    if choice.values[0] not in stmt.targets:
        return (stmt,)
    if isinstance(stmt, Assign) and (kept := _kept_if(stmt.value, stmt.target)):
        return when(kept[0], [Assign(stmt.target, kept[1]), Assign(choice.flag, TRUE)])
    return stmt, Assign(choice.flag, TRUE)
