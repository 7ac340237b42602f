"""Loops that visit a polyhedron's instances in a given order, from isl's code generator."""

import islpy as isl

from pglc.ir.build import index, substitution
from pglc.ir.dataflow import fresh_copy, renamed
from pglc.ir.expr import Expr, Var, new_index
from pglc.ir.poly import canonical, ceildiv, poly
from pglc.ir.stmt import Block, For, rewrite, when
from pglc.passes.legality.formulas import as_condition, kind_of
from pglc.passes.legality.polyhedral import Polyhedron


def scanned(polyhedron: Polyhedron, order: isl.UnionMap, known: isl.Set) -> Block:
    """`order` maps the instances to visit to their times. `known` holds of the parameters."""
    if order.is_empty():
        return ()
    context = polyhedron.facts.context
    context.set_ast_build_atomic_upper_bound(1)
    context.set_ast_build_detect_min_max(1)
    return _Reader(polyhedron).node(isl.AstBuild.from_context(known).node_from_schedule_map(order), {})


class _Reader:
    def __init__(self, polyhedron: Polyhedron) -> None:
        self.read = polyhedron.facts.notation.read
        self.names: dict[Expr, str] = {}  # so that remarks name the user's loops
        self.units = {unit.name: unit for unit in polyhedron.units}

    def node(self, node: isl.AstNode, iterators: dict[str, Expr]) -> Block:
        kind = kind_of(node.get_type())
        if kind == "block":
            children = node.block_get_children()
            return tuple(
                stmt
                for at in range(children.n_ast_node())
                for stmt in self.node(children.get_at(at), iterators)
            )
        if kind == "if":
            otherwise = self.node(node.if_get_else_node(), iterators) if node.if_has_else_node() else ()
            return when(
                as_condition(self.read(node.if_get_cond(), iterators)),
                self.node(node.if_get_then_node(), iterators),
                otherwise,
            )
        if kind == "for":
            return self._loop(node, iterators)
        call = node.user_get_expr()
        unit = self.units[call.get_op_arg(0).get_id().get_name()]
        values: dict[Var, Expr] = {
            name: self.read(call.get_op_arg(at), iterators) for at, name in enumerate(unit.place.indices, 1)
        }
        self.names |= {value: name.name for name, value in values.items()}
        return rewrite(fresh_copy(unit.body), substitution(values))

    def _loop(self, node: isl.AstNode, iterators: dict[str, Expr]) -> Block:
        label, first = node.for_get_iterator().get_id().get_name(), self.read(node.for_get_init(), iterators)
        if node.for_is_degenerate():
            return self.node(node.for_get_body(), {**iterators, label: first})
        test, step = node.for_get_cond(), node.for_get_inc().get_val().to_python()
        end = poly(self.read(test.get_op_arg(1), iterators)) + (kind_of(test.get_op_type()) == "le")
        counter = new_index("diagonal")
        value = counter if step == 1 else canonical(poly(counter) * step + first)
        body = self.node(node.for_get_body(), {**iterators, label: value})
        lower, upper = (first, end) if step == 1 else (index(0), ceildiv(end - first, step))
        loop = For(counter, lower, upper.expr(), body)
        return renamed((loop,), {counter: new_index(self.names.get(counter, counter.name))})
