"""Keeps array elements in variables: one that a loop updates again and again, or that it reads among stores.

for (k...) c[i] += a[k];   ->   if (any k) { t = c[i]; for (k...) t += a[k]; c[i] = t; }
"""

from dataclasses import replace

from pglc.ir.build import TRUE, Rewriter, both
from pglc.ir.expr import Array, Element, Expr, Load, Var, load, ordered, var
from pglc.ir.places import Place
from pglc.ir.poly import base_and_offset, less
from pglc.ir.stmt import Assign, Block, For, Stmt, Store, assigned, loaded, rewrite, transform, when
from pglc.passes.legality.dependences import Dependences, array_of
from pglc.passes.legality.facts import Facts
from pglc.passes.transform.speculation import is_plain


def with_registers(block: Block, facts: Facts, place: Place) -> Block:
    result: list[Stmt] = []
    for stmt in block:
        if isinstance(stmt, For):
            result += _promoted(stmt, result, facts, place)
        elif stmt.has_loops:
            inner = zip(stmt.BLOCKS, stmt.blocks, place.inside(stmt), strict=True)
            result.append(
                replace(stmt, **{name: with_registers(body, facts, here) for name, body, here in inner})
            )
        else:
            result.append(stmt)
    return tuple(result)


def with_early_loads(block: Block) -> Block:
    """p[i].x = f(p[i].m); p[i].y = g(p[i].m);   ->   t = p[i].m; p[i].x = f(t); p[i].y = g(t);

    LLVM cannot tell that stores leave invariant elements of their own array alone. It would read those again,
    and compute again all that follows from them. The block must lie within the nest that froze them.
    """
    result = [stmt.map_blocks(with_early_loads) for stmt in block]
    for each in ordered({each for stmt in block for value in stmt.values for each in value.loads}):
        if not (is_plain(each) and isinstance(each.address, Element)):
            continue
        start = max((at + 1 for at, s in enumerate(result) if s.assigns & each.variables), default=0)
        writers = (at for at, s in enumerate(result) if at >= start and _writes(s, each.address.array))
        at = next(writers, len(result))
        if any(each in value.loads for stmt in result[at:] for value in stmt.values) and each in loaded(
            result[at + 1 :]
        ):
            names: dict[Expr, Expr] = {each: (name := var("early", each.type))}
            result[at:] = [Assign(name, each), *rewrite(tuple(result[at:]), Rewriter(before=names.get))]
    return tuple(result)


def _writes(stmt: Stmt, array: Array) -> bool:
    return not stmt.has_loops and any(
        isinstance(each.address, Element) and each.address.array is array for each in stmt.stores
    )


def _same(a: Expr, b: Expr) -> bool:
    return a is b or base_and_offset(a) == base_and_offset(b)


def _runs_if(loop: For, store: Store, outermost: For) -> Expr | None:
    """The condition under which a loop makes a store at least once, if it can be tested beforehand."""
    if loop is not outermost and any(
        each.traps or each.variables & outermost.assigns for each in loop.values
    ):
        return None
    inner = (_runs_if(each, store, outermost) for each in loop.body if isinstance(each, For))
    condition = TRUE if store in loop.body else next(filter(None, inner), None)
    return condition and both(less(loop.lower, loop.upper), condition)


def _is_perfect(loop: For) -> bool:
    """Whether the loop does nothing when its innermost loop does not run."""
    inner = [each for each in loop.body if each.has_loops]
    return not inner or (len(loop.body) == 1 and isinstance(inner[0], For) and _is_perfect(inner[0]))


def _promoted(loop: For, preceding: list[Stmt], facts: Facts, place: Place) -> Block:
    fixed = [
        s
        for s in loop.stores
        if loop.assigns.isdisjoint(s.address.variables) and all(each.invariant for each in s.address.loads)
    ]
    dependences = Dependences(facts, loop, place) if fixed else None
    homes: list[tuple[Store, Var, Expr]] = []
    for store in fixed:
        assert dependences
        if any(_same(store.address, other.address) for other, _, _ in homes):
            continue
        mine = [each for each in dependences.accesses if _same(each.address, store.address)]
        others = [
            each for each in dependences.accesses if each not in mine and array_of(each) is array_of(mine[0])
        ]
        types = {each.type for each in loop.loads if _same(each.address, store.address)}
        types |= {each.value.type for each in loop.stores if _same(each.address, store.address)}
        anywhere = mine[0]._replace(written=True, place=dependences.inside)
        if len(types) > 1 or any(dependences.conflict(anywhere, other) is not None for other in others):
            continue
        was_stored = not store.address.loads and any(
            isinstance(each, Store)
            and _same(each.address, store.address)
            and assigned(preceding[at:]).isdisjoint(store.address.variables)
            for at, each in enumerate(preceding)
        )
        if condition := TRUE if was_stored else _runs_if(loop, store, loop):
            homes.append((store, var(array_of(mine[0]).base.name, store.value.type), condition))
    conditions = {condition for _, _, condition in homes}
    if len(conditions) > 1 or (
        homes and not conditions <= {TRUE, less(loop.lower, loop.upper)} and not _is_perfect(loop)
    ):
        homes = [each for each in homes if each[2] is TRUE]

    def home_of(address: Expr) -> Var | None:
        return next((name for store, name, _ in homes if _same(store.address, address)), None)

    def write(stmt: Stmt) -> Block:
        return (
            (Assign(name, stmt.value),)
            if isinstance(stmt, Store) and (name := home_of(stmt.address))
            else (stmt,)
        )

    reads = Rewriter(after=lambda node: (home_of(node.address) if isinstance(node, Load) else None) or node)
    body = transform(rewrite(loop.body, reads), write) if homes else loop.body
    loop = replace(loop, body=with_registers(body, facts, place.within(loop)))
    before = [Assign(name, load(name.type, store.address, store.align)) for store, name, _ in homes]
    after = [replace(store, value=name) for store, name, _ in homes]
    return when(homes[0][2] if homes else TRUE, (*before, loop, *after))
