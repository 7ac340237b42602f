"""Clean-ups that keep a block's meaning: propagation, if-conversion, dead code and copies."""

from collections.abc import Iterator, Set
from dataclasses import replace

from pglc.ir.build import FALSE, TRUE, both, conjuncts, negate, select, substitution
from pglc.ir.dataflow import in_sequence, inputs, live_after_each, live_before, renamed
from pglc.ir.expr import Const, Expr, Load, Op, Var, nodes, var
from pglc.ir.poly import poly
from pglc.ir.stmt import (
    Assign,
    Assume,
    Block,
    Call,
    For,
    If,
    Invoke,
    Local,
    Stmt,
    Store,
    Touch,
    While,
    assigned,
    transform,
    used,
    walk,
    when,
)  # fmt: skip

_MOST_SPECULATED = 10  # operations that a branch may hold and still become a select


def simplified(block: Block, results: Set[Var]) -> Block:
    for _ in range(8):
        before = block
        block = _without_branches(without_dead_code(_propagated(block, {}), results), set())
        if block == before:
            break
    return block


def with_stores_forwarded(block: Block) -> Block:
    """a[i] = x; y = a[i];   ->   t = x; a[i] = t; y = t;"""
    result: list[Stmt] = []
    last: tuple[int, Store] | None = None
    for stmt in block:
        stmt = stmt.map_blocks(with_stores_forwarded)
        if last and isinstance(stmt, Assign) and isinstance(read := stmt.value, Load):
            at, store = last
            if read.address is store.address and read.type == store.value.type:
                held = var(stmt.target.name, read.type)
                last = (at + 1, replace(store, value=held))
                result[at : at + 1] = [Assign(held, store.value), last[1]]
                stmt = Assign(stmt.target, held)
        if isinstance(stmt, Store) and not stmt.address.loads:
            last = (len(result), stmt)
        elif stmt.stores or (last and stmt.assigns & last[1].address.variables):
            last = None
        result.append(stmt)
    return tuple(result)


def _forget(known: dict[Var, Expr], stmt: Stmt) -> None:
    """Drop what running `stmt` may make untrue."""
    changed, stores = stmt.assigns, bool(stmt.stores)
    for name, value in list(known.items()):
        is_stale = name in changed or not changed.isdisjoint(value.variables)
        if is_stale or (stores and not all(load.invariant for load in value.loads)):
            del known[name]


def _always_read(block: Block) -> Iterator[Var]:
    for stmt in block:
        yield from (each for value in stmt.values for each in value.variables)
        if isinstance(stmt, For):
            yield from _always_read(stmt.body)


def _for_body(known: dict[Var, Expr], body: Block) -> dict[Var, Expr]:
    """A load may follow its uses into a loop only if it can be hoisted out again."""
    always = set(_always_read(body))
    return {v: value for v, value in known.items() if not value.traps or v in always or v.type.kind == "ptr"}


def _propagated(block: Block, known: dict[Var, Expr]) -> Block:
    """Replace variables by the expressions that they still equal. `known` is updated to the block's end."""
    result: list[Stmt] = []
    for stmt in block:
        if isinstance(stmt, While):
            _forget(known, stmt)
            inside = _for_body(known, stmt.head)
            head = _propagated(stmt.head, inside)
            condition = substitution(inside)(stmt.condition)
            tail = _propagated(stmt.tail, inside)
            same = (head, condition, tail) == (stmt.head, stmt.condition, stmt.tail)
            result.append(stmt if same else While(head, condition, tail, stmt.location))
            continue
        if isinstance(stmt, For):  # whose bounds must stay the same while it runs
            _forget(known, stmt)
        stmt = stmt.map_values(substitution(known))
        if isinstance(stmt, If):
            if isinstance(stmt.condition, Const):
                result += _propagated(when(stmt.condition, stmt.then, stmt.otherwise), known)
                continue
            stmt = stmt.map_blocks(lambda branch: _propagated(branch, dict(known)))
        elif isinstance(stmt, Assign) and stmt.value is stmt.target:
            continue
        _forget(known, stmt)
        if isinstance(stmt, Assign) and stmt.target not in stmt.value.variables:
            known[stmt.target] = stmt.value
        elif not isinstance(stmt, If):
            stmt = stmt.map_blocks(lambda body: _propagated(body, _for_body(known, body)))
        result.append(stmt)
    return tuple(result)


def without_dead_code(block: Block, live_after: Set[Var]) -> Block:
    """Also removes variables that only feed themselves around a loop."""
    result: list[Stmt] = []
    live = frozenset(live_after)
    for stmt in reversed(block):
        for kept in reversed(_pruned(stmt, live)):
            result.append(kept)
            live = live_before(kept, live)
    return tuple(reversed(result))


def _pruned(stmt: Stmt, live: frozenset[Var]) -> Block:
    if isinstance(stmt, Assign | Local) or (isinstance(stmt, Call) and not stmt.sets_errno):
        return (stmt,) if stmt.target in live else ()
    if isinstance(stmt, Invoke):
        return (stmt,) if stmt.writes or stmt.sets_errno or live.intersection(stmt.results) else ()
    if isinstance(stmt, If):
        pruned = stmt.map_blocks(lambda branch: without_dead_code(branch, live))
        return (pruned,) if pruned.then else when(pruned.condition, (), pruned.otherwise)
    if isinstance(stmt, For):
        if (trips := (poly(stmt.upper) - stmt.lower).constant) is not None and trips <= 0:
            return ()
    elif not stmt.blocks:
        return (stmt,)
    around = live
    while True:
        if isinstance(stmt, While):
            tail = without_dead_code(stmt.tail, around)
            head = without_dead_code(stmt.head, around | inputs(tail) | stmt.condition.variables)
            loop: Stmt = stmt if (head, tail) == stmt.blocks else replace(stmt, head=head, tail=tail)
        else:
            loop = stmt.map_blocks(lambda body, around=around: without_dead_code(body, around))  # type: ignore[misc]
        needed = live_before(loop, frozenset()) & stmt.assigns
        if needed <= around:
            return (loop,) if isinstance(loop, While) or any(loop.blocks) else ()
        around |= needed


def _is_note(stmt: Stmt) -> bool:
    return all(isinstance(each, Touch | Assume | If) for each in walk([stmt]))


def _as_moves(branch: Block) -> tuple[dict[Var, Expr], list[Stmt]] | None:
    """What a branch without effects assigns, and its notes for the guard, in terms of earlier values."""
    moves: dict[Var, Expr] = {}
    notes: list[Stmt] = []
    for stmt in branch:
        if isinstance(stmt, Assign):
            moves[stmt.target] = substitution(moves)(stmt.value)
        elif _is_note(stmt):
            notes += transform((stmt,), lambda note: [note.map_values(substitution(moves))])
        else:
            return None
    return moves, notes


def _as_selects(stmt: If, evaluated: set[Expr]) -> Block | None:
    then, otherwise = _as_moves(stmt.then), _as_moves(stmt.otherwise)
    if then is None or otherwise is None or not (then[0] or otherwise[0]):
        return None
    extra = [node for node in nodes(*then[0].values(), *otherwise[0].values()) if node not in evaluated]
    operations = [node for node in extra if isinstance(node, Op)]
    if any(isinstance(node, Load) for node in extra) or any(node.may_divide_by_zero for node in operations):
        return None
    if sum(6 if node.opcode in ("fdiv", "sqrt") else 1 for node in operations) > _MOST_SPECULATED:
        return None
    moves = {
        target: select(stmt.condition, then[0].get(target, target), otherwise[0].get(target, target))
        for target in {**then[0], **otherwise[0]}
    }
    return (*when(stmt.condition, then[1], otherwise[1]), *in_sequence(moves))


def _decided(branch: Block, condition: Expr, holds: bool) -> Block:
    """Drop a test that only repeats the one around it."""
    if not branch or not isinstance(first := branch[0], If):
        return branch
    facts = conjuncts(condition, holds)
    if first.condition in facts or negate(first.condition) in facts:
        return (first.then if first.condition in facts else first.otherwise) + branch[1:]
    return branch


def _with_tests_joined(stmt: Stmt) -> Stmt:
    """Undo the branches that clang makes of `a && b`, in an `if` and at the head of a loop."""
    match stmt:
        case If(condition=outer, then=(If(condition=inner, then=body, otherwise=()),), otherwise=()):
            if not inner.traps and sum(isinstance(each, Op) for each in nodes(inner)) <= 2 * _MOST_SPECULATED:
                return If(both(outer, inner), body, ())
        case While(head=(Assign() as stop, If(then=(*rest, Assign() as go), otherwise=()) as test), tail=()):
            is_flag = stop.target is go.target is stmt.condition and (stop.value, go.value) == (FALSE, TRUE)
            if is_flag and stop.target not in used((test,)):
                return replace(stmt, head=(), condition=test.condition, tail=tuple(rest))
    return stmt


def _without_branches(block: Block, evaluated: set[Expr]) -> Block:
    """`evaluated` holds what has already been computed with the same operands, and so cannot trap."""
    result: list[Stmt] = []
    last_branch = max((at for at, stmt in enumerate(block) if isinstance(stmt, If)), default=-1)
    for at, stmt in enumerate(block):
        if stmt.blocks and not isinstance(stmt, If):
            stmt = stmt.map_blocks(lambda body: _without_branches(body, set()))
        elif at <= last_branch:
            evaluated.update(nodes(*stmt.values))
        converted = None
        if isinstance(stmt, If):
            then, otherwise = (
                _decided(stmt.then, stmt.condition, True),
                _decided(stmt.otherwise, stmt.condition, False),
            )
            stmt = stmt if (then, otherwise) == stmt.blocks else If(stmt.condition, then, otherwise)
            stmt = stmt.map_blocks(lambda branch: _without_branches(branch, set(evaluated)))
            converted = _as_selects(stmt, evaluated)
        result += (_with_tests_joined(stmt),) if converted is None else converted
        if changed := stmt.assigns:
            evaluated.difference_update(
                [each for each in evaluated if not changed.isdisjoint(each.variables)]
            )
        if stmt.stores:
            evaluated.difference_update([each for each in evaluated if each.loads and _follows_a_store(each)])
    return tuple(result)


def _follows_a_store(node: Expr) -> bool:
    return any(not load.invariant for arg in node.args for load in arg.loads)


def coalesced(block: Block, results: Set[Var]) -> Block:
    """Give one name to variables that are only copies of each other, as the phis of a loop nest are."""
    clashes: dict[Var, set[Var]] = {}

    def note_clashes(body: Block, live_after: frozenset[Var]) -> None:
        for stmt, live in zip(body, live_after_each(body, live_after), strict=True):
            source = {stmt.value} if isinstance(stmt, Assign) else set()
            for target in stmt.targets:
                clashes.setdefault(target, set()).update(live - source)
            repeats = stmt.blocks and not isinstance(stmt, If)
            inside = live | live_before(stmt, live) if repeats else live
            if isinstance(stmt, While):
                note_clashes(stmt.head, inside | inputs(stmt.tail) | stmt.condition.variables)
                note_clashes(stmt.tail, inside)
            else:
                for inner in stmt.blocks:
                    note_clashes(inner, inside)

    note_clashes(block, frozenset(results))
    fixed = {target for stmt in walk(block) if not isinstance(stmt, Assign) for target in stmt.targets}
    movable = assigned(block) - fixed - inputs(block) - results
    groups = {each: [each] for each in movable}
    for stmt in walk(block):
        if isinstance(stmt, Assign) and isinstance(stmt.value, Var) and {stmt.target, stmt.value} <= movable:
            first, second = groups[stmt.value], groups[stmt.target]
            if first is not second and not any(
                a in clashes[b] or b in clashes[a] for a in first for b in second
            ):
                first += second
                groups.update(dict.fromkeys(second, first))
    names = {each: group[0] for each, group in groups.items() if each is not group[0]}
    return renamed(block, names) if names else block
