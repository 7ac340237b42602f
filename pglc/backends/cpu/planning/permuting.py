"""Keeps a strip's lanes in the order in which AVX2 can most cheaply take pairs apart.

Splitting {r0 i0 r1 i1} {r2 i2 r3 i3} into {r0 r1 r2 r3} moves data between the halves of a register, which is
slow. {r0 r2 r1 r3} does not, and arithmetic is the same in any order of lanes.
"""

from functools import cache

from pglc.ir.build import index, op, with_args
from pglc.ir.expr import Expr, Op, Var, is_op
from pglc.ir.machine import Machine
from pglc.ir.poly import poly
from pglc.ir.stmt import Assign, Block, Stmt, loaded, transform

_HALF_BYTES = 16
_ACROSS_LANES = ("shuffle", "join", "elements", "iota")


def shuffled(vector: Expr, order: list[int]) -> Expr:
    if is_op(vector, "shuffle"):
        vector, order = vector.args[0], [poly(vector.args[1 + at]).offset for at in order]
    return op("shuffle", vector, *map(index, order), type=vector.type.vector(len(order)))


def with_lanes_permuted(block: Block, lanes: int, machine: Machine) -> Block:
    """Where most of a block's vectors in memory are of pairs. Its variables then hold permuted lanes."""
    stores = [each for stmt in block for each in stmt.stores]
    types = [each.type for each in loaded(block) if not each.mask] + [
        it.value.type for it in stores if not it.mask
    ]
    sizes = [each.bytes for each in types if each.lanes == 2 * lanes]
    is_worth_it = 2 * len(sizes) > len(types) - sum(each.lanes == 1 for each in types)
    if not is_worth_it or machine.vector_bytes != 2 * _HALF_BYTES or set(sizes) not in ({4}, {8}):
        return block
    run = _HALF_BYTES // (2 * sizes[0])  # the pairs in half a register
    if lanes % (4 * run):
        return block
    order = [at + run * (0, 1, -1, 0)[at // run % 4] for at in range(lanes)]  # which is its own inverse

    def is_lanewise(node: Expr) -> bool:
        return node.type.lanes == lanes and isinstance(node, Op | Var) and not is_op(node, *_ACROSS_LANES)

    @cache
    def permuted(node: Expr) -> Expr:
        if not is_lanewise(node):
            return shuffled(natural(node), order)
        return with_args(
            node, ((permuted if each.type.lanes == lanes else natural)(each) for each in node.args)
        )

    @cache
    def natural(node: Expr) -> Expr:
        if is_op(node, "any") and node.args[0].type.lanes == lanes:
            return with_args(node, map(permuted, node.args))
        if is_op(node, "join") and all(map(is_lanewise, node.args)):
            return shuffled(
                with_args(node, map(permuted, node.args)), [*order, *(at + lanes for at in order)]
            )
        if is_op(node, "shuffle"):
            return shuffled(natural(node.args[0]), [poly(each).offset for each in node.args[1:]])
        return (
            shuffled(permuted(node), order) if is_lanewise(node) else with_args(node, map(natural, node.args))
        )

    def visit(stmt: Stmt) -> Block:
        return (
            stmt.map_values(
                permuted if isinstance(stmt, Assign) and stmt.target.type.lanes == lanes else natural
            ),
        )

    return transform(block, visit)
