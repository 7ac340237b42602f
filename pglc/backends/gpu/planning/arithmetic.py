"""Keeps a kernel's arithmetic the same as the host's, bit for bit.

IEEE 754 leaves the bits of a new NaN open, and a device has no errno. A kernel that would let either show
abandons the call, which then runs on the CPU. So does one that uses a conversion or a shift that is out of
range: C leaves its result undefined, and even on one CPU it depends on whether clang vectorised the loop.
"""

from pglc.backends.gpu.planning.memory import status_slot
from pglc.ir.build import FALSE, Rewriter, either, in_order_of_ties, index, op, real, select, split_address
from pglc.ir.expr import Const, Element, Expr, Load, Op, const, is_op, nodes, ordered, var
from pglc.ir.gpu import ABANDONED, Shared
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Assign, Block, Call, If, Local, Stmt, Store, While, rewrite, transform, walk
from pglc.ir.types import BOOL, I32

_ROOTS = ("sqrt", "sqrtf")
_NO_DEVICE_FUNCTION = ("lrint", "llrint", "lround", "llround", "scalbn")
_MOST_PRIVATE_BYTES = 8192


def device_refusal(block: Block, approximates: bool) -> Refusal | None:
    """Why a block cannot be part of a kernel. `approximates` is -fapprox-func."""
    for stmt in walk(block):
        if isinstance(stmt, Call) and stmt.function not in _ROOTS:
            if stmt.function.removesuffix("f") in _NO_DEVICE_FUNCTION:
                return Refusal(Obstacle.CALL, f"a GPU has no version of `{stmt.function}()`")
            if stmt.sets_errno or not approximates:
                reason = f"there `{stmt.function}()` may give other results, and does not set errno"
                return Refusal(Obstacle.CALL, reason, "compile with -fapprox-func -fno-math-errno")
        if isinstance(stmt, Local) and stmt.bytes > _MOST_PRIVATE_BYTES:
            return Refusal(
                Obstacle.OPERATION, f"`{stmt.target.name}` is too large for each thread to have its own"
            )
        for node in nodes(*stmt.values):
            if node.type.bits > 64:
                return Refusal(Obstacle.OPERATION, f"it computes with {node.type.bits}-bit integers")
            if isinstance(node, Load) and not isinstance(node.address, Element):
                return Refusal(Obstacle.ALIASING, "it follows pointers, which mean nothing on a GPU")
    return None


def _as_on_host(node: Expr) -> Expr:
    if isinstance(node, Op) and node.opcode in ("minnum", "maxnum"):
        a, b = in_order_of_ties(node)
        is_better = op("folt" if node.opcode == "minnum" else "fogt", b, a)
        return select(either(is_better, op("funo", a, a)), b, a)
    return node


def _may_be_new_nan(value: Expr) -> bool:
    if is_op(value, "select"):
        return any(map(_may_be_new_nan, value.args[1:]))
    is_copied = isinstance(value, Const | Load) or is_op(value, "sitofp", "uitofp", "bitcast")
    return value.type.kind == "float" and not is_copied


def _out_of_range(node: Expr) -> Expr:
    if is_op(node, "shl", "lshr", "ashr"):
        return op("uge", node.args[1], const(node.type.bits, node.type))
    if not is_op(node, "fptosi", "fptoui"):
        return FALSE
    (value,), is_signed = node.args, is_op(node, "fptosi")
    end = 2 ** (node.type.bits - is_signed)
    least = real(-end * is_signed, value.type)
    below = real(-end * is_signed - 1, value.type)  # which may round to the least
    too_low = op("fult", value, least) if below is least else op("fule", value, below)
    return either(too_low, op("foge", value, real(end, value.type)))


def _undefined(values: tuple[Expr, ...]) -> Expr:
    """Whether any of the values depends on such a result. What a select passes over does not count."""
    found: dict[Expr, Expr] = {}
    for node in ordered(nodes(*values)):
        causes = [found[each] for each in node.args]
        if is_op(node, "select"):
            causes[1:] = [select(node.args[0], *causes[1:])]
        found[node] = either(*causes, _out_of_range(node))
    return either(*(found[each] for each in values))


def with_host_arithmetic(body: Block, is_exact: bool) -> Block:
    """Unless it `is_exact`, the user's flags allow other results."""
    doubt, undefined = var("doubt", BOOL), var("undefined", BOOL)
    shared = {stmt.target for stmt in walk(body) if isinstance(stmt, Shared)}

    def visit(stmt: Stmt) -> Block:
        if isinstance(stmt, Call) and stmt.function in _ROOTS:  # it is reached only to set errno
            return (Assign(doubt, const(1, BOOL)),)
        shown = [each.args[-1] for each in nodes(*stmt.values) if is_op(each, "bitcast", "copysign")]
        if isinstance(stmt, Store) and split_address(stmt.address)[0] not in shared:
            shown.append(stmt.value)
        tests = [op("funo", each, each) for each in shown if is_exact and _may_be_new_nan(each)]
        causes = {doubt: either(*tests), undefined: _undefined(stmt.values)}
        notes = [Assign(flag, either(flag, cause)) for flag, cause in causes.items() if cause is not FALSE]
        if notes and isinstance(stmt, While):
            return (While((*stmt.head, *notes), stmt.condition, stmt.tail, stmt.location),)
        return *notes, stmt

    body = transform(rewrite(body, Rewriter(after=_as_on_host)), visit)
    for flag, offset in ((doubt, 0), (undefined, 4)):
        if any(flag in stmt.assigns for stmt in body):
            report = Store(op("ptradd", status_slot(ABANDONED), index(offset)), const(1, I32), 4)
            body = Assign(flag, FALSE), *body, If(flag, (report,))
    return body
