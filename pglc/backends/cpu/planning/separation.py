"""Rewrites a loop's body so that its independent work stands in statements of its own, for decoupling.

if (c) { x = search(i); out[k++] = f(x); }
->   taken = c;  if (taken) x = search(i);  term = f(x);  if (taken) out[k++] = term;
"""

from collections.abc import Set
from itertools import takewhile

from pglc.ir.build import Rewriter, both, op, real, substitution, with_args
from pglc.ir.dataflow import inputs
from pglc.ir.expr import Array, Element, Expr, Load, Op, Var, const, is_op, nodes, ordered, twin, var
from pglc.ir.stmt import (
    Assign,
    Block,
    Call,
    If,
    Invoke,
    Local,
    Stmt,
    assigned,
    rewrite,
    transform,
    used,
    walk,
    when,
)
from pglc.ir.types import BOOL, integer

_FEW_OPERATIONS = 6
# By the opcode, and the place of the sum among its operands.
_ZEROS = {
    ("fadd", 0): {1: -0.0},
    ("fadd", 1): {0: -0.0},
    ("fsub", 0): {1: 0.0},
    ("fma", 2): {0: -0.0, 1: 0.0},
}


def separated(body: Block, crossing: Set[Var], ordered_arrays: Set[Array]) -> tuple[Block, Expr]:
    """The variables in `crossing` and the `ordered_arrays` are those that cross iterations.

    No other variable that the body sets may be wanted after the loop. The condition must hold before it.
    """
    separator = _Separator(crossing, ordered_arrays)
    body = separator.opened(_with_generators_first(body, crossing))
    body = separator.with_terms_early(tuple(new for stmt in body for new in separator.isolated(stmt)))
    cleared = (Assign(each, const(0, each.type)) for each in ordered(separator.handed_on))
    return (*cleared, *body), both(*map(_is_not_subnormal, ordered(separator.padded)))


def _is_not_subnormal(value: Var) -> Expr:
    """Adding zero to one that is would change it, in a program that has them flushed."""
    type, digits = integer(value.type.bits), 23 if value.type.bits == 32 else 52
    magnitude = op("shl", op("bitcast", value, type=type), const(1, type))
    return op("uge", op("sub", magnitude, const(1, type)), const((2 << digits) - 1, type))


def written_arrays(block: Block) -> set[Array]:
    return {each.address.array for stmt in block for each in stmt.stores if isinstance(each.address, Element)}


def _is_heavy(branch: If) -> bool:
    """Whether there is enough under it, or in its test, to be worth lanes of their own."""
    values = (value for each in walk([branch]) for value in each.values)
    return (
        sum(isinstance(each, Op) and each.type.kind == "float" for each in nodes(*values)) > _FEW_OPERATIONS
    )


def _is_index_from_a_list(node: Expr) -> bool:
    """Which is as quick to read from there as from a buffer."""
    node = node.args[0] if is_op(node, "sext", "zext") else node
    return isinstance(node, Load) and node.invariant and node.type.kind == "int" and not node.address.loads


def _must_precede(earlier: Stmt, later: Assign) -> bool:
    """A loop or a call may never end, or end the program, so nothing is moved ahead of one."""
    is_opaque = any(each.has_loops or isinstance(each, Call | Invoke) for each in walk([earlier]))
    is_needed = not earlier.assigns.isdisjoint((later.target, *later.reads))
    return is_needed or later.target in earlier.reads or (is_opaque and bool(later.loads))


def _with_generators_first(body: Block, crossing: Set[Var]) -> Block:
    """A variable that only depends on itself, such as a random seed, is advanced before its users run."""
    last = body[-1]
    if not isinstance(last, Assign) or last.target not in crossing & used(body[:-1]) - assigned(body[:-1]):
        return body
    if last.value.traps or last.value.variables & assigned(body) != {last.target}:
        return body
    earlier = twin(last.target)
    return (Assign(earlier, last.target), last, *rewrite(body[:-1], substitution({last.target: earlier})))


class _Separator:
    def __init__(self, crossing: Set[Var], ordered_arrays: Set[Array]) -> None:
        self.crossing = crossing
        self.ordered_arrays = ordered_arrays
        self.handed_on: set[Var] = set()  # from one half of a branch to the other
        self.padded: set[Var] = set()  # sums that get a zero where they had no term

    def _is_bound(self, node: Expr) -> bool:
        arrays = {
            each.address.array
            for each in node.loads
            if isinstance(each.address, Element) and not each.invariant
        }
        return bool(node.variables & self.crossing or arrays & self.ordered_arrays)

    def _is_free(self, stmt: Stmt) -> bool:
        values = (value for each in walk([stmt]) for value in each.values)
        writes = stmt.assigns & self.crossing or written_arrays((stmt,)) & self.ordered_arrays
        return not writes and not any(map(self._is_bound, values))

    def opened(self, block: Block) -> Block:
        """A branch that starts with long, independent work becomes two branches."""
        return tuple(new for stmt in block for new in self._halves(stmt))

    def _halves(self, stmt: Stmt) -> Block:
        if not isinstance(stmt, If) or self._is_free(stmt) or self._is_bound(stmt.condition):
            return (stmt,)
        if all(map(self._only_sums, stmt.children)) and _is_heavy(stmt):
            return self._with_sums_outside(stmt)
        branches = [self.opened(each) for each in stmt.blocks]
        heads = [tuple(takewhile(self._is_free, each)) for each in branches]
        work = list(walk(sum(heads, ())))
        is_long = any(each.has_loops or isinstance(each, Call | Invoke) for each in work)
        if not is_long or any(isinstance(each, Local) for each in work):
            return (stmt,)
        tails = [branch[len(head) :] for branch, head in zip(branches, heads, strict=True)]
        self.handed_on |= (inputs(tails[0]) | inputs(tails[1])) & assigned(sum(heads, ()))
        taken = var("taken", BOOL)
        return (Assign(taken, stmt.condition), *when(taken, *heads), *when(taken, *tails))

    def _zeros(self, stmt: Stmt) -> dict[int, float] | None:
        """For a floating-point sum of independent terms, the operands that would leave it as it is."""
        if not isinstance(stmt, Assign) or stmt.target not in self.crossing or not isinstance(stmt.value, Op):
            return None
        own = [at for at, each in enumerate(stmt.value.args) if self._is_bound(each)]
        is_sum = len(own) == 1 and stmt.value.args[own[0]] is stmt.target
        return _ZEROS.get((stmt.value.opcode, own[0])) if is_sum else None

    def _only_sums(self, stmt: Stmt) -> bool:
        if isinstance(stmt, If) and not self._is_bound(stmt.condition):
            return all(map(self._only_sums, stmt.children))
        return (self._is_free(stmt) and not isinstance(stmt, Local)) or self._zeros(stmt) is not None

    def _with_sums_outside(self, branch: If) -> Block:
        """The ordered part then has no branch to mispredict.

        if (c) s += f(x);   ->   term = -0.0;  if (c) term = f(x);  s += term;
        """
        cleared: list[Stmt] = []
        sums: list[Stmt] = []

        def taken_out(stmt: Stmt) -> Block:
            if not isinstance(stmt, Assign) or (zeros := self._zeros(stmt)) is None:
                return (stmt,)
            args = stmt.value.args
            terms = {at: var("term", stmt.target.type) for at in zeros}
            cleared.extend(Assign(terms[at], real(zero, stmt.target.type)) for at, zero in zeros.items())
            value = with_args(stmt.value, [terms.get(at, each) for at, each in enumerate(args)])
            sums.append(Assign(stmt.target, value))
            self.padded.add(stmt.target)
            return tuple(Assign(term, args[at]) for at, term in terms.items())

        rest = transform((branch,), taken_out)
        return (*cleared, *rest, *sums)

    def with_terms_early(self, body: Block) -> Block:
        """Independent values pass the ordered statements that they do not need, which then stand together."""
        placed: list[Stmt] = []
        free: list[bool] = []
        for stmt in body:
            at, is_free = len(placed), self._is_free(stmt)
            if is_free and isinstance(stmt, Assign) and all(each.invariant for each in stmt.loads):
                needed = (after for after, each in enumerate(placed, 1) if _must_precede(each, stmt))
                at = max(needed, default=0)
                at += sum(1 for _ in takewhile(bool, free[at:]))
            placed.insert(at, stmt)
            free.insert(at, is_free)
        return tuple(placed)

    def isolated(self, stmt: Stmt) -> Block:
        """Compute first, into variables, whatever a statement that must stay in order takes from outside."""
        if stmt.has_loops or not (
            any(self._is_bound(v) or v.variables & stmt.assigns for each in walk([stmt]) for v in each.values)
            or written_arrays((stmt,)) & self.ordered_arrays
        ):
            return (stmt,)
        evaluated = set(nodes(*stmt.values))
        names: dict[Expr, Var] = {}

        def lift(node: Expr) -> Expr | None:
            if (
                not isinstance(node, Op | Load)
                or is_op(node, "fneg")
                or _is_index_from_a_list(node)
                or self._is_bound(node)
                or node.variables & stmt.assigns
                or not (node.loads or node.type.kind == "float" or sum(1 for _ in nodes(node)) > 8)
            ):
                return None
            is_safe = all(
                each in evaluated
                for each in nodes(node)
                if isinstance(each, Load) or (isinstance(each, Op) and each.may_divide_by_zero)
            )
            is_fixed = all(each.invariant for each in node.loads)
            if not is_safe or (stmt.blocks and not is_fixed):
                return None
            return names.setdefault(node, var("term", node.type))

        rest = rewrite((stmt,), Rewriter(before=lift))
        return (*(Assign(name, node) for node, name in names.items()), *rest)
