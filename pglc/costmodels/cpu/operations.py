"""What single operations cost on a recent out-of-order core, in round figures."""

from typing import NamedTuple

from pglc.ir.build import substitution
from pglc.ir.expr import Const, Expr, Load, Op, Var, is_op, nodes
from pglc.ir.operations import OpClass, class_of
from pglc.ir.poly import base_and_offset, canonical, poly
from pglc.ir.stmt import Assign, Block, Call, Store, loaded, walk

CPU_HZ = 3e9  # as the runtime assumes; it turns these cycles into time
CALL_CYCLES = 30.0
MISPREDICTION_CYCLES = 4.0  # the mean for a branch on data
ISSUE_WIDTH = 5.0
_STORE_TO_LOAD_CYCLES = 1.0  # LLVM mostly keeps the value in a register
_OTHER_OPERANDS = {"fma": 2, "select": 1}  # which come before those that a sum can pass through
_FLOAT_LATENCIES = {OpClass.SELECT: 1, OpClass.SIGN: 1, OpClass.FLOAT_ADD: 3}


class Cost(NamedTuple):
    """`port` names the units that an operation occupies for `cycles`. Without `vector`, lanes run singly.

    `function` is that of the math library, for a call.
    """

    port: str
    cycles: float
    latency: float
    vector: bool = True
    function: str = ""


def cost_of(node: Op) -> Cost:
    kind, is_double = class_of(node.opcode), node.type.bits == 64
    if kind in (OpClass.FLOAT_DIVIDE, OpClass.ROOT):
        cycles, latency = (5, 14) if is_double else (3, 11)
        return Cost("divider", cycles * (1.6 if kind is OpClass.ROOT else 1), latency)
    if kind in (OpClass.DIVIDE, OpClass.FLOOR_DIVIDE):
        if isinstance(node.args[1], Const):
            return Cost("integer", 2, 7, vector=not is_double or node.args[1].value.bit_count() == 1)
        return Cost("divider", 7, 14, vector=False)
    if node.type.kind == "float" or kind in (OpClass.FLOAT_COMPARE, OpClass.CONVERT):
        return Cost("float", 0.5, _FLOAT_LATENCIES.get(kind, 4))
    return Cost("integer", 0.5, 3) if kind is OpClass.MULTIPLY else Cost("integer", 0.25, 1)


def is_only_summed(total: Var, body: Block) -> bool:
    """Whether a body reads a variable only to add floating-point terms to it."""
    readers = [each for each in walk(body) if any(total in value.variables for value in each.values)]
    return all(isinstance(each, Assign) and each.target is total for each in readers) and all(
        is_op(node, "fadd", "fsub", "fma", "select")
        and all(total not in each.variables for each in node.args[: _OTHER_OPERANDS.get(node.opcode, 0)])
        for node in nodes(*(value for each in readers for value in each.values))
        if isinstance(node, Op) and total in node.variables
    )


def recurrence_cycles(body: Block, index: Var | None, crossing: frozenset[Var]) -> float:
    """The longest chain from one iteration into the next, through `crossing` variables or through memory."""
    stores = [store for stmt in body for store in stmt.stores]
    earlier = substitution({index: canonical(poly(index) - 1)} if index else {})
    written_before = {
        base_and_offset(earlier(store.address)): index in store.address.variables for store in stores
    }
    ready: dict[Expr, float] = dict.fromkeys(crossing, 0.0)
    read = {base_and_offset(each.address) for each in loaded(body) if not each.invariant}
    longest = 0.0
    for stmt in walk(body):
        depth = dict(ready)

        def chain(node: Expr, depth: dict[Expr, float] = depth) -> float:
            if node not in depth:
                if (
                    isinstance(node, Load)
                    and not node.invariant
                    and (moves := written_before.get(base_and_offset(node.address))) is not None
                ):
                    depth[node] = _STORE_TO_LOAD_CYCLES if moves else 0.0
                else:
                    latency = cost_of(node).latency if isinstance(node, Op) else 5 * isinstance(node, Load)
                    depth[node] = max(map(chain, node.args), default=float("-inf")) + latency
            return depth[node]

        if isinstance(stmt, Assign | Call):
            ready[stmt.target] = max(
                map(chain, stmt.values), default=float("-inf")
            ) + 2 * CALL_CYCLES * isinstance(stmt, Call)
        if isinstance(stmt, Store) and base_and_offset(earlier(stmt.address)) in read:
            longest = max(longest, chain(stmt.value))
    return max([longest, *(ready[each] for each in crossing)])
