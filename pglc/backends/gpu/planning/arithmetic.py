"""Keeps a kernel's arithmetic the same as the host's, bit for bit.

IEEE 754 leaves the bits of a new NaN open, and a device has no errno. A kernel that would let either show
abandons the call, which then runs on the CPU.
"""

from pglc.backends.gpu.planning.memory import status_slot
from pglc.ir.build import FALSE, Rewriter, either, index, op, select, split_address
from pglc.ir.expr import Const, Element, Expr, Load, Op, const, is_op, nodes, var
from pglc.ir.gpu import ABANDONED, Shared
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Assign, Block, Call, If, Local, Stmt, Store, While, rewrite, transform, walk
from pglc.ir.types import BOOL

_ROOTS = ("sqrt", "sqrtf")
_NO_DEVICE_FUNCTION = ("lrint", "llrint", "lround", "llround", "scalbn")
_MOST_PRIVATE_BYTES = 8192


def device_refusal(block: Block, approximates: bool) -> Refusal | None:
    """Why a block cannot be part of a kernel. `approximates` is -fapprox-func."""
    for stmt in walk(block):
        if isinstance(stmt, Call) and stmt.function not in _ROOTS:
            if stmt.function.removesuffix("f") in _NO_DEVICE_FUNCTION:
                return Refusal(Obstacle.CALL, f"a GPU has no {stmt.function}()")
            if stmt.sets_errno or not approximates:
                reason = f"a GPU's {stmt.function}() may give other results, and does not set errno"
                return Refusal(Obstacle.CALL, reason, "compile with -fapprox-func -fno-math-errno")
        if isinstance(stmt, Local) and stmt.bytes > _MOST_PRIVATE_BYTES:
            return Refusal(
                Obstacle.OPERATION, f"{stmt.target.name} is too large for each thread to have its own"
            )
        for node in nodes(*stmt.values):
            if node.type.bits > 64:
                return Refusal(Obstacle.OPERATION, f"it computes with {node.type.bits}-bit integers")
            if isinstance(node, Load) and not isinstance(node.address, Element):
                return Refusal(Obstacle.ALIASING, "it follows pointers, which mean nothing on a GPU")
    return None


def _as_on_host(node: Expr) -> Expr:
    """Of 0.0 and -0.0, x86's fmin and fmax give the first."""
    if isinstance(node, Op) and node.opcode in ("minnum", "maxnum"):
        a, b = node.args
        is_better = op("folt" if node.opcode == "minnum" else "fogt", b, a)
        return select(either(is_better, op("funo", a, a)), b, a)
    return node


def _may_be_new_nan(value: Expr) -> bool:
    if is_op(value, "select"):
        return any(map(_may_be_new_nan, value.args[1:]))
    is_copied = isinstance(value, Const | Load) or is_op(value, "sitofp", "uitofp", "bitcast")
    return value.type.kind == "float" and not is_copied


def with_host_arithmetic(body: Block, is_exact: bool) -> Block:
    """Unless it `is_exact`, the user's flags allow other results."""
    doubt = var("doubt", BOOL)
    shared = {stmt.target for stmt in walk(body) if isinstance(stmt, Shared)}

    def visit(stmt: Stmt) -> Block:
        if isinstance(stmt, Call) and stmt.function in _ROOTS:  # it is reached only to set errno
            return (Assign(doubt, const(1, BOOL)),)
        shown = [each.args[-1] for each in nodes(*stmt.values) if is_op(each, "bitcast", "copysign")]
        if isinstance(stmt, Store) and split_address(stmt.address)[0] not in shared:
            shown.append(stmt.value)
        tests = [op("funo", each, each) for each in shown if is_exact and _may_be_new_nan(each)]
        if not tests:
            return (stmt,)
        note = Assign(doubt, either(doubt, *tests))
        if isinstance(stmt, While):
            return (While((*stmt.head, note), stmt.condition, stmt.tail, stmt.location),)
        return note, stmt

    body = transform(rewrite(body, Rewriter(after=_as_on_host)), visit)
    if not any(doubt in stmt.assigns for stmt in body):
        return body
    return Assign(doubt, FALSE), *body, If(doubt, (Store(status_slot(ABANDONED), index(1), 8),))
