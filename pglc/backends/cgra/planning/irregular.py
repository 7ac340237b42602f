"""Makes a chain of counted loops from any nest, at the price of iterations that do nothing.

A loop whose count follows the counters runs for its longest, and a condition moves into the loop under it:

for (i...) if (c[i]) for (j = 0; j < i; j++) S;
->  for (i...) for (j = 0; j < n - 1; j++) if (c[i] && j < i) S;

Any other loops are merged into one. Each has a flag, which says that it goes round in the next iteration:

while (a) { S; while (b) T; }   ->   do { if (!inner && (outer = outer && a)) S; ... } while (outer || inner);
"""

from collections.abc import Set
from dataclasses import replace

from pglc.backends.cgra.planning.graph import fits
from pglc.backends.cgra.planning.nest import CounterChain, nest_of, promoted
from pglc.ir.build import FALSE, TRUE, both, either, extend, index, negate, op, substitution
from pglc.ir.cgra import MOST_LEVELS, Repeat
from pglc.ir.dataflow import inputs, live_after_each, live_before
from pglc.ir.expr import Const, Expr, Op, Var, const, is_op, new_index, ordered, var
from pglc.ir.poly import Poly, at_most, less, poly
from pglc.ir.stmt import Assign, Block, For, If, Stmt, While, assigned, rewrite, walk, when
from pglc.ir.types import BOOL, I32, I64

_ENDLESS = index((1 << 40) + 1)


def undefined(name: Var) -> Assign:
    """Says that nothing reads this value, so that a choice between it and another needs no select."""
    return Assign(name, op("freeze", const(0, name.type)))


def is_undefined(value: Expr) -> bool:
    return is_op(value, "freeze") and isinstance(value.args[0], Const)


def irregular_nest(loop: For | While, live: Set[Var], bits: int) -> CounterChain:
    chain = _Chain(loop, bits)
    if isinstance(loop, While):
        entry, repeat = chain.merged((loop,), TRUE, live)
        return nest_of(repeat, entry, chain.conditions)
    return nest_of(chain.level(loop, loop.body, TRUE, live, 1), (), chain.conditions)


def _with_loops(block: Block) -> list[int]:
    return [at for at, stmt in enumerate(block) if stmt.has_loops]


def _live_before(block: Block, live: Set[Var]) -> frozenset[Var]:
    return live_before(block[0], live_after_each(block, live)[0]) if block else frozenset(live)


def _live_at_heads(block: Block, live: Set[Var]) -> set[Var]:
    """The variables that are live where one of the block's loops starts an iteration."""
    found: set[Var] = set()
    for stmt, after in zip(block, live_after_each(block, live), strict=True):
        if isinstance(stmt, While):
            around = live_before(stmt, after)
            at_test = after | stmt.condition.variables | _live_before(stmt.tail, around)
            found |= around | _live_at_heads(stmt.head, at_test) | _live_at_heads(stmt.tail, around)
        else:
            found.update(*(_live_at_heads(each, after) for each in stmt.blocks))
    return found


def _held(condition: Expr, predicate: Expr) -> tuple[Block, Var]:
    """Both together, as they are now. The condition is worked out only under the predicate."""
    flag = var("taken", BOOL)
    return (Assign(flag, FALSE), *when(predicate, [Assign(flag, condition)])), flag


class _Chain:
    """`ranges` are the least and the most of each counter, where the host can work those out."""

    def __init__(self, nest: For | While, bits: int) -> None:
        self.nest, self.bits = nest, bits
        self.ranges: dict[Expr, tuple[Poly, Poly]] = {}
        self.conditions: list[Expr] = []

    def is_fixed(self, value: Expr) -> bool:
        return self.nest.assigns.isdisjoint(value.variables) and not value.traps

    def extreme(self, value: Poly, most: bool) -> Poly | None:
        total = value.part(lambda atom: not self.is_fixed(atom))
        result = value - total
        for (atom, *others), factor in total.terms.items():
            if others or (end := self._extreme_of(atom, most == (factor > 0))) is None:
                return None
            result += end * factor
        return result

    def _extreme_of(self, atom: Expr, most: bool) -> Poly | None:
        if atom in self.ranges:
            return self.ranges[atom][most]
        is_rising = is_op(atom, "smin", "smax") or (
            is_op(atom, "floordiv") and isinstance(atom.args[1], Const)
        )
        if not is_rising or not isinstance(atom, Op):
            return None
        ends = [end.expr() for each in atom.args if (end := self.extreme(poly(each), most)) is not None]
        return poly(op(atom.opcode, *ends)) if len(ends) == 2 else None

    def _note_range(self, loop: For) -> None:
        least, end = self.extreme(poly(loop.lower), False), self.extreme(poly(loop.upper), True)
        if least is not None and end is not None:
            self.ranges[loop.index] = least, end - 1

    def level(self, loop: For, body: Block, predicate: Expr, live: Set[Var], depth: int) -> For:
        """The loop, with this body under the predicate."""
        self._note_range(loop)
        around = live | (inputs(body) - {loop.index})
        dead = (
            assigned(body) - _live_before(body, around) - {s.index for s in walk(body) if isinstance(s, For)}
        )
        return replace(
            loop, body=(*map(undefined, ordered(dead)), *self._block(body, predicate, around, depth))
        )

    def _block(self, block: Block, predicate: Expr, live: Set[Var], depth: int) -> Block:
        if not (places := _with_loops(block)):
            return when(predicate, block)
        first, last = places[0], places[-1]
        after = live_after_each(block, live)[last]
        middle = self._counted(block[first], predicate, after, depth) if first == last else None
        if middle is None:
            entry, repeat = self.merged(block[first : last + 1], predicate, after)
            middle = (*entry, repeat)
        return (*when(predicate, block[:first]), *middle, *when(predicate, block[last + 1 :]))

    def _counted(self, stmt: Stmt, predicate: Expr, live: Set[Var], depth: int) -> Block | None:
        """None if no counter can run its loop."""
        if isinstance(stmt, If):
            if all(map(_with_loops, stmt.blocks)):
                return None
            if not _with_loops(stmt.then):
                stmt = If(negate(stmt.condition), stmt.otherwise, stmt.then)
            test, taken = _held(stmt.condition, predicate)
            otherwise = when(both(predicate, negate(taken)), stmt.otherwise)
            return (*test, *otherwise, *self._block(stmt.then, taken, live, depth))
        if not isinstance(stmt, For) or stmt.lower.traps:
            return None
        trips = poly(stmt.upper) - stmt.lower
        longest = self.extreme(trips, True)
        if longest is None or (depth == MOST_LEVELS - 1 and _with_loops(stmt.body)):
            return None
        start, loop, end = promoted(stmt)
        runs = inside = predicate
        if not self.is_fixed(trips.expr()):
            runs = both(predicate, less(loop.lower, loop.upper))
            least = self.extreme(poly(loop.lower), False) if self.is_fixed(loop.upper) else None
            if least is None:
                inside = both(predicate, less(loop.index, loop.upper))
                loop = replace(loop, upper=(longest + loop.lower).expr())
            else:
                inside = both(predicate, at_most(loop.lower, loop.index))
                loop = replace(loop, lower=least.expr())
        counted = self.level(loop, loop.body, inside, live | inputs(end), depth + 1)
        return (*map(undefined, ordered(assigned(start))), *when(runs, start), counted, *when(runs, end))

    def merged(self, block: Block, predicate: Expr, live: Set[Var]) -> tuple[Block, Repeat]:
        """What to run first, and the one loop."""
        uncounted = self._uncounted(block)
        first = _with_loops(uncounted)[0]
        opening, loops = uncounted[:first], uncounted[first:]
        kept = _live_at_heads(loops, live) | _live_before(loops, live) | live
        flags = {each: var("resumes", BOOL) for each in walk(loops) if isinstance(each, While)}
        entering = flags[loops[0]] if isinstance(loops[0], While) else var("enters", BOOL)
        body, _ = _resumable(loops, FALSE if isinstance(loops[0], While) else entering, flags)
        body = (*map(undefined, ordered(assigned(loops) - kept)), *body)
        if entering not in flags.values():
            body += (Assign(entering, FALSE),)
        unset = (assigned(uncounted) - _live_before(uncounted, live)) & (kept | assigned(opening))
        starts = dict.fromkeys(flags.values(), FALSE) | {entering: predicate}
        entry = (
            *map(undefined, ordered(unset)),
            *when(predicate, opening),
            *map(Assign, starts, starts.values()),
        )
        location = next(iter(flags)).location
        goes_on = either(*flags.values())
        return entry, Repeat(
            new_index("round"), index(0), _ENDLESS, body, location, goes_on=goes_on, merged=block
        )

    def _uncounted(self, block: Block) -> Block:
        """Each For as a While, whose index is a variable."""
        result: list[Stmt] = []
        for stmt in block:
            if not isinstance(stmt, For):
                result.append(stmt.map_blocks(self._uncounted))
                continue
            self._note_range(stmt)
            type = I32 if self.bits == 32 and self._fits(stmt.lower) and self._fits(stmt.upper) else I64
            position, end = var(stmt.index.name, type), op("trunc", stmt.upper, type=type)
            result.append(Assign(position, op("trunc", stmt.lower, type=type)))
            if not self.is_fixed(end):
                result.append(Assign(limit := var("end", type), end))
                end = limit
            body = rewrite(self._uncounted(stmt.body), substitution({stmt.index: extend(position, True)}))
            step = Assign(position, op("add", position, const(1, type)))
            result.append(While((), op("slt", position, end), (*body, step), stmt.location))
        return tuple(result)

    def _fits(self, bound: Expr) -> bool:
        """In 32 bits, if need be under conditions that the host checks."""
        if fits(bound):
            return True
        least, most = (self.extreme(poly(bound), each) for each in (False, True))
        if least is None or most is None:
            return False
        self.conditions += [at_most(-1 << 31, least), less(most, 1 << 31)]
        return True


def _resumable(block: Block, active: Expr, flags: dict[While, Var]) -> tuple[Block, Expr]:
    """The block without loops, to be entered if `active` or at a loop that resumes, and whether it ends."""
    result: list[Stmt] = []
    straight: list[Stmt] = []
    for stmt in block:
        if not stmt.has_loops:
            straight.append(stmt)
            continue
        result += when(active, straight)
        straight = []
        if isinstance(stmt, If):
            test, taken = _held(stmt.condition, active)
            then, after_then = _resumable(stmt.then, taken, flags)
            otherwise, after_otherwise = _resumable(stmt.otherwise, both(active, negate(taken)), flags)
            result += (*test, *then, *otherwise)
            active = either(after_then, after_otherwise)
        else:
            assert isinstance(stmt, While)
            started = var("started", BOOL)
            head, tested = _resumable(stmt.head, started, flags)
            test, taken = _held(stmt.condition, tested)
            tail, repeats = _resumable(stmt.tail, taken, flags)
            result += (
                Assign(started, either(active, flags[stmt])),
                *head,
                *test,
                *tail,
                Assign(flags[stmt], repeats),
            )
            active = both(tested, negate(taken))
    return (*result, *when(active, straight)), active
