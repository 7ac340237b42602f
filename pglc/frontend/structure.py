"""Turns the control-flow graph of a loop into nested statements.

The blocks are written out along the dominator tree. A block with several ways in follows the block that
dominates it, behind a flag unless it is always reached. Phis become assignments on the edges.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from pglc.frontend.instructions import Translator
from pglc.ir.build import FALSE, TRUE, either, index, negate, op
from pglc.ir.dataflow import in_sequence
from pglc.ir.expr import Expr, Var, const, var
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.metadata import loop_location, source_position
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Assign, Assume, Stmt, While, when
from pglc.ir.types import BOOL
from pglc.support.reachability import reachable

_MOST_CASES = 32


@dataclass(frozen=True, eq=False)
class _Test(Stmt):
    """Marks where a loop with one exit decides to go on."""

    condition: Expr


def fatal_blocks(flow: Flow, loop: Loop) -> set[str]:
    """The ways out of a loop that end the program, such as a failed assert."""
    ends = {
        b for _, b in flow.exits(loop) if flow.function.blocks[b].instructions[-1].opcode == "unreachable"
    }
    return ends - {b for a in (loop.header, *loop.latches) for b in flow.successors(a)}


class Structurer:
    def __init__(self, flow: Flow, outermost: Loop, translator: Translator) -> None:
        self.flow = flow
        self.translator = translator
        self.fatal = fatal_blocks(flow, outermost)
        self.flags: dict[str, Var] = {}
        self.defaults: dict[Var, Expr] = {}

    def exits(self, loop: Loop) -> list[tuple[str, str]]:
        return [edge for edge in self.flow.exits(loop) if edge[1] not in self.fatal]

    def only_exit(self, loop: Loop) -> tuple[str, str] | None:
        """The loop's exit, if it has just one and every iteration tests it."""
        exits = self.exits(loop)
        if len(exits) != 1 or self.flow.innermost[exits[0][0]] is not loop:
            return None
        exiting = exits[0][0]
        tested = self.flow.dominates(exiting, loop.latches[0]) and len(self._successors(exiting)) == 2
        return exits[0] if tested else None

    def preheader(self, loop: Loop) -> str:
        entries = [label for label in self.flow.predecessors[loop.header] if label not in loop.blocks]
        if len(entries) != 1 or len(loop.latches) != 1 or len(self.flow.successors(entries[0])) != 1:
            raise Refusal(Obstacle.CONTROL_FLOW, "it is entered by a computed jump")
        return entries[0]

    def loop(self, loop: Loop) -> list[Stmt]:
        """The loop, and the assignments on its way in and, if it has only one, its way out."""
        location = loop_location(self.translator.module, self.flow, loop)
        entry = in_sequence(self._moves(self.preheader(loop), loop.header))
        exit = self.only_exit(loop)
        if exit is None:
            again = self.flags[loop.header] = var("again", BOOL)
            return [
                *entry,
                While((Assign(again, FALSE), *self._node(loop, loop.header)), again, (), location),
            ]
        body = self._node(loop, loop.header)
        at, test = next((at, stmt) for at, stmt in enumerate(body) if isinstance(stmt, _Test))
        head, tail, leaving = body[:at], body[at + 1 :], self._moves(*exit)
        if exit[0] not in loop.latches:
            return [*entry, While(tuple(head), test.condition, tuple(tail), location), *in_sequence(leaving)]
        # A do-while also makes its last updates, so that a sum leaves in the variable that carried it.
        again = var("again", BOOL)
        updated = {value: target for target, value in self._moves(exit[0], loop.header).items()}
        early = {target: value for target, value in leaving.items() if value not in updated}
        late: dict[Var, Expr] = {
            target: updated[value] for target, value in leaving.items() if value in updated
        }
        head += [Assign(again, test.condition), *in_sequence(early), *tail]
        return [*entry, While(tuple(head), again, (), location), *in_sequence(late)]

    def _successors(self, label: str) -> list[str]:
        return [each for each in self.flow.successors(label) if each not in self.fatal]

    def _moves(self, source: str, target: str) -> dict[Var, Expr]:
        return self._assigned((phi, phi.incoming[source]) for phi in self.flow.function.blocks[target].phis)

    def _assigned(self, phis: Iterable[tuple[Instruction, Operand]]) -> dict[Var, Expr]:
        moves: dict[Var, Expr] = {}
        for phi, operand in phis:
            variables = self.translator.variables(phi.name or "", operand.type)
            moves.update(zip(variables, self.translator.value(operand), strict=True))
        return moves

    def _phi_variables(self, label: str) -> list[Var]:
        phis = self.flow.function.blocks[label].phis
        return [each for phi in phis for each in self.translator.variables(phi.name or "", phi.type)]

    def _inner_loop(self, level: Loop, label: str) -> Loop | None:
        return next((child for child in level.children if label in child.blocks), None)

    def _owner(self, level: Loop, label: str) -> str:
        """Within a loop, an inner loop is one node, named by its header."""
        inner = self._inner_loop(level, label)
        return inner.header if inner else label

    def _targets(self, level: Loop, node: str) -> list[str]:
        inner = self._inner_loop(level, node)
        return [target for _, target in self.exits(inner)] if inner else self._successors(node)

    def _is_deferred(self, level: Loop, label: str) -> bool:
        sources = [each for each in self.flow.predecessors[label] if not self.flow.dominates(label, each)]
        if any(self.flow.order[each] >= self.flow.order[label] for each in sources):
            raise Refusal(Obstacle.CONTROL_FLOW, "a goto jumps into a loop inside it")
        inner = self._inner_loop(level, sources[0])
        return len(sources) > 1 or (inner is not None and self.only_exit(inner) is None)

    def _always_reaches(self, level: Loop, node: str, goal: str) -> bool:
        for label in reachable([node], lambda each: set(self._targets(level, each)) - {goal}):
            targets = self._targets(level, label)
            if not targets or any(each == level.header or each not in level.blocks for each in targets):
                return False
        return True

    def _node(self, level: Loop, node: str) -> list[Stmt]:
        joins = [
            label
            for label in self.flow.blocks_of(level)[1:]
            if self._owner(level, label) == label
            and self._owner(level, self.flow.dominator[label]) == node
            and self._is_deferred(level, label)
        ]
        flags = {
            label: var("reached", BOOL) for label in joins if not self._always_reaches(level, node, label)
        }
        self.flags.update(flags)
        result: list[Stmt] = [Assign(flag, FALSE) for flag in flags.values()]
        # Clearing the phis shows that they carry nothing from one iteration to the next.
        for label in joins:
            self.defaults |= self._unchanged(level, label)
            result += [Assign(v, self.defaults.get(v, const(0, v.type))) for v in self._phi_variables(label)]
        if inner := self._inner_loop(level, node):
            result += self.loop(inner)
            if exit := self.only_exit(inner):
                result += self._arrive(level, exit[1])
        else:
            result += self._block(level, node)
        for label in joins:
            kept = in_sequence(self._kept(inner, label)) if inner and not self.only_exit(inner) else []
            result += when(flags.get(label, TRUE), [*kept, *self._node(level, label)])
        return result

    def _unchanged(self, level: Loop, join: str) -> dict[Var, Expr]:
        """The phis that get one of the loop's own variables on several ways in. Those ways need no move."""
        own = {phi.name for phi in self.flow.function.blocks[level.header].phis}
        phis = self.flow.function.blocks[join].phis
        ways = ((phi, [each for each in phi.operands if each.value in own]) for phi in phis)
        return self._assigned((phi, some[0]) for phi, some in ways if len(some) > 1 and len(set(some)) == 1)

    def _kept(self, loop: Loop, exit: str) -> dict[Var, Expr]:
        """The phis that get the same variable of a loop at every exit. Said once, sums stay easy to see."""
        own = {phi.name for phi in self.flow.function.blocks[loop.header].phis}
        alike = (phi for phi in self.flow.function.blocks[exit].phis if len(set(phi.values)) == 1)
        return self._assigned((phi, phi.operands[0]) for phi in alike if phi.values[0] in own)

    def _arrive(self, level: Loop, target: str) -> list[Stmt]:
        if target in level.blocks and target != level.header and not self._is_deferred(level, target):
            return self._node(level, target)
        return [Assign(self.flags[target], TRUE)] if target in self.flags else []

    def _edge(self, level: Loop, source: str, target: str) -> list[Stmt]:
        enters_loop = target != level.header and any(target == child.header for child in level.children)
        moves = {} if enters_loop else self._moves(source, target)
        needed = {name: value for name, value in moves.items() if self.defaults.get(name) is not value}
        return in_sequence(needed) + self._arrive(level, target)

    def _block(self, level: Loop, label: str) -> list[Stmt]:
        instructions = self.flow.function.blocks[label].instructions[:-1]
        result = [
            stmt for each in instructions if each.opcode != "phi" for stmt in self.translator.translate(each)
        ]
        ways = self._ways_out(label)
        for target in sorted(self.fatal & ways.keys()):
            taken = ways.pop(target)
            if calls := [each for each in self.flow.function.blocks[target].instructions if each.callee]:
                position = source_position(self.translator.module, calls[-1])
                result += when(taken, [Assume(index(1), 0, 0, position=position)])
        if (exit := self.only_exit(level)) and exit[0] == label:
            stay = next(target for target in ways if target != exit[1])
            return [*result, _Test(ways[stay]), *self._edge(level, label, stay)]
        branches = [(condition, self._edge(level, label, target)) for target, condition in ways.items()]
        chain = tuple(branches.pop()[1]) if branches else ()
        for condition, statements in reversed(branches):
            chain = when(condition, statements, chain)
        return [*result, *chain]

    def _ways_out(self, label: str) -> dict[str, Expr]:
        """The condition for going to each successor."""
        terminator = self.flow.function.blocks[label].instructions[-1]
        targets = self.flow.successors(label)
        if terminator.opcode not in ("br", "switch") or len(terminator.cases) >= _MOST_CASES:
            raise Refusal(
                Obstacle.CONTROL_FLOW, f"it has a computed jump, or a switch of over {_MOST_CASES} cases"
            )
        if len(targets) == 1:
            return {targets[0]: TRUE}
        tested = self.translator.scalar(terminator.operands[0])
        if terminator.opcode == "br":
            return {targets[0]: tested, targets[1]: negate(tested)}
        ways: dict[str, Expr] = {}
        for case, target in terminator.cases:
            if target != targets[0]:
                matches = op("eq", tested, self.translator.scalar(case))
                ways[target] = either(ways.get(target, FALSE), matches)
        return {**ways, targets[0]: negate(either(*ways.values()))}
