"""Expressions as short, C-like text, for remarks. `listing.py` prints regions in full."""

from pglc.ir.build import CASTS, float_value
from pglc.ir.expr import Const, Element, Expr, Load, Op, Var

_INFIX = {
    "add": "+", "fadd": "+", "ptradd": "+", "sub": "-", "fsub": "-", "mul": "*", "fmul": "*", "fdiv": "/",
    "sdiv": "/", "udiv": "/", "srem": "%", "urem": "%", "and": "&", "or": "|", "xor": "^", "shl": "<<",
    "eq": "==", "ne": "!=", "slt": "<", "sle": "<=", "sgt": ">", "sge": ">=",
}  # fmt: skip
_DEEPEST = 9


def show(node: Expr, depth: int = 0) -> str:
    """Parts that are nested very deeply are left out."""
    if isinstance(node, Const):
        return str(float_value(node) if node.type.kind == "float" else node.value)
    if isinstance(node, Var):
        return node.name
    if depth > _DEEPEST:
        return "..."
    if isinstance(node, Element):
        return "&" + node.array.base.name + "".join(f"[{show(part)}]" for part in node.subscripts)
    if isinstance(node, Load):
        return pointee(node.address, depth)
    assert isinstance(node, Op)
    if node.opcode in CASTS:
        return show(node.args[0], depth)
    args = [show(arg, depth + 1) for arg in node.args]
    if node.opcode not in _INFIX:
        return f"{node.opcode}({', '.join(args)})"
    text = f" {_INFIX[node.opcode]} ".join(args).replace("+ -", "- ")
    return f"({text})" if depth else text


def pointee(address: Expr, depth: int = 0) -> str:
    text = show(address, depth + 1)
    return text[1:] if text.startswith("&") else f"*{text}"
