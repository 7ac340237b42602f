"""Which variables carry values into, around and out of statements."""

from collections.abc import Iterable, Set
from dataclasses import replace

from pglc.ir.build import substitution
from pglc.ir.expr import Expr, Var, ordered, twin, var
from pglc.ir.stmt import Assign, Block, For, If, Invoke, Stmt, While, assigned, rewrite, transform


def surely_assigned(block: Block) -> frozenset[Var]:
    """The variables that every run of the block sets."""
    result: set[Var] = set()
    for stmt in block:
        if isinstance(stmt, If):
            result |= surely_assigned(stmt.then) & surely_assigned(stmt.otherwise)
        elif isinstance(stmt, While):
            result |= surely_assigned(stmt.head)
        elif not stmt.blocks:
            result.update(stmt.targets)
    return frozenset(result)


def inputs(block: Block) -> frozenset[Var]:
    """The variables whose values from before the block may be read in it."""
    result: frozenset[Var] = frozenset()
    for stmt in reversed(block):
        result = live_before(stmt, result)
    return result


def live_before(stmt: Stmt, live_after: Set[Var]) -> frozenset[Var]:
    summary: tuple[frozenset[Var], frozenset[Var]] | None = stmt.__dict__.get("flow")
    if summary is None:
        summary = stmt.__dict__["flow"] = (_exposed(stmt), surely_assigned((stmt,)))
    exposed, killed = summary
    return exposed | (live_after - killed)


def _exposed(stmt: Stmt) -> frozenset[Var]:
    own = frozenset[Var]().union(*(value.variables for value in stmt.values))
    if isinstance(stmt, While):
        return inputs(stmt.head) | ((own | inputs(stmt.tail)) - surely_assigned(stmt.head))
    return own.union(*(inputs(block) - set(stmt.targets) for block in stmt.blocks))


def live_after_each(block: Block, live_after: Set[Var]) -> list[frozenset[Var]]:
    """For each statement, the variables that may be read after it before they are set."""
    live = frozenset(live_after)
    result = []
    for stmt in reversed(block):
        result.append(live)
        live = live_before(stmt, live)
    return result[::-1]


def carried(loop: For) -> frozenset[Var]:
    """The variables that pass a value from one iteration to a later one."""
    return (inputs(loop.body) & assigned(loop.body)) - {loop.index}


def final_values(block: Block) -> dict[Var, Expr]:
    """What each assigned variable holds after the block, in terms of the values before it.

    What cannot be written that way becomes a new variable, which is itself a key of the result.
    """
    values: dict[Var, Expr] = {}
    for stmt in block:
        if isinstance(stmt, Assign) and all(load.invariant for load in stmt.value.loads):
            values[stmt.target] = substitution(values)(stmt.value)
        else:
            for target in ordered(stmt.assigns):
                unknown = var(target.name, target.type)
                values[target] = values[unknown] = unknown
    return values


def renamed(block: Block, names: dict[Var, Var]) -> Block:
    """The block with other variables in the place of some, where they are set as well as read."""

    def retarget(stmt: Stmt) -> Block:
        if isinstance(stmt, Invoke):
            return (replace(stmt, results=tuple(names.get(each, each) for each in stmt.results)),)
        changes = {field: names[old] for field in stmt.TARGETS if (old := getattr(stmt, field)) in names}
        return (replace(stmt, **changes) if changes else stmt,)

    return transform(rewrite(block, substitution(names)), retarget)


def fresh_copy(block: Block, shared: Set[Var] = frozenset()) -> Block:
    """A copy whose assigned variables are new, except for its inputs and those in `shared`."""
    own = ordered(assigned(block) - inputs(block) - shared)
    return renamed(block, {old: twin(old) for old in own})


def in_sequence(moves: dict[Var, Expr]) -> list[Stmt]:
    """Assignments that have the effect of making all the moves at once."""
    moves = {target: value for target, value in moves.items() if target is not value}
    result: list[Stmt] = []
    while moves:
        unread = (
            t for t in moves if not any(t in v.variables for other, v in moves.items() if other is not t)
        )
        if target := next(unread, None):
            result.append(Assign(target, moves.pop(target)))
        else:
            target = next(iter(moves))
            saved = var(target.name, target.type)
            result.append(Assign(saved, target))
            moves = {each: substitution({target: saved})(value) for each, value in moves.items()}
    return result


def influenced(block: Block, seeds: Iterable[Var]) -> frozenset[Var]:
    """The seeds, and the variables whose values may depend on them, through data or through control."""
    found = set(seeds)

    def visit(body: Block) -> None:
        for stmt in body:
            if any(not found.isdisjoint(value.variables) for value in stmt.values):
                found.update(stmt.assigns)
            for inner in stmt.blocks:
                visit(inner)

    size = -1
    while size != len(found):
        size = len(found)
        visit(block)
    return frozenset(found)


def glued(block: Block, ignored: Set[Var] = frozenset()) -> list[Block]:
    """The shortest runs of statements that share no variable which the block assigns."""
    changing = assigned(block) - ignored
    last_mention = {
        name: at for at, stmt in enumerate(block) for name in (stmt.reads | stmt.assigns) & changing
    }
    pieces, start, end = [], 0, 0
    for at, stmt in enumerate(block):
        end = max([end, at, *(last_mention[name] for name in (stmt.reads | stmt.assigns) & changing)])
        if end == at:
            pieces.append(block[start : at + 1])
            start = at + 1
    return pieces
