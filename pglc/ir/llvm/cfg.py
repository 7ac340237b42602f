"""Dominators and natural loops of one function."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.module import Function
from pglc.support.reachability import reachable


@dataclass(eq=False)
class Loop:
    header: str
    latches: list[str]
    blocks: set[str]
    children: list["Loop"] = field(default_factory=list)

    def nested(self) -> Iterator["Loop"]:
        """This loop and all inside it."""
        yield self
        for child in self.children:
            yield from child.nested()


class Flow:
    """The control flow of the blocks that can be reached. `order` numbers them in reverse postorder."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.order = {label: number for number, label in enumerate(self._postorder()[::-1])}
        self.predecessors: dict[str, list[str]] = {label: [] for label in self.order}
        for label in self.order:
            for successor in self.successors(label):
                self.predecessors[successor].append(label)
        self.dominator = self._immediate_dominators()
        self.innermost: dict[str, Loop] = {}
        self.loops: list[Loop] = []
        self._find_loops()
        self.all_loops = [loop for outermost in self.loops for loop in outermost.nested()]

    def successors(self, label: str) -> list[str]:
        return self.function.blocks[label].successors

    def dominates(self, above: str, below: str) -> bool:
        while self.order[below] > self.order[above]:
            below = self.dominator[below]
        return below == above

    def leading_to(self, labels: Iterable[str]) -> set[str]:
        """Those blocks, and all from which one of them can be reached."""
        return set(reachable(labels, self.predecessors.__getitem__))

    def blocks_of(self, loop: Loop) -> list[str]:
        return sorted(loop.blocks, key=self.order.__getitem__)

    def instructions_of(self, loop: Loop | None = None) -> list[Instruction]:
        labels = self.blocks_of(loop) if loop else self.order
        return [each for label in labels for each in self.function.blocks[label].instructions]

    def sources(self, loop: Loop, last: Instruction) -> list[Instruction]:
        """An instruction, and those of the loop that its operands come from, as far back as any phi."""

        def operands(user: Instruction) -> Iterator[Instruction]:
            found = (self.function.definitions.get(each) for each in user.values if user.opcode != "phi")
            return (each for each in found if each and each.block.label in loop.blocks)

        return list(reachable([last], operands))

    def users(self, loop: Loop, first: Instruction) -> Iterable[Instruction]:
        """An instruction, and those of the loop that its result leads to."""
        inside = self.instructions_of(loop)
        return reachable([first], lambda source: (each for each in inside if source.name in each.names))

    def exits(self, loop: Loop) -> list[tuple[str, str]]:
        return [(a, b) for a in self.blocks_of(loop) for b in self.successors(a) if b not in loop.blocks]

    def _postorder(self) -> list[str]:
        entry = next(iter(self.function.blocks))
        order, seen = [], {entry}
        stack = [(entry, reversed(self.successors(entry)))]
        while stack:
            label, pending = stack[-1]
            successor = next((each for each in pending if each not in seen), None)
            if successor is None:
                order.append(label)
                stack.pop()
            else:
                seen.add(successor)
                stack.append((successor, reversed(self.successors(successor))))
        return order

    def _immediate_dominators(self) -> dict[str, str]:
        """Cooper, Harvey and Kennedy's iteration."""
        entry, *others = self.order
        dominator = {entry: entry}
        changed = True
        while changed:
            changed = False
            for label in others:
                common, *rest = (each for each in self.predecessors[label] if each in dominator)
                for other in rest:
                    while common != other:
                        if self.order[common] > self.order[other]:
                            common = dominator[common]
                        else:
                            other = dominator[other]
                changed |= dominator.get(label) != common
                dominator[label] = common
        return dominator

    def _body(self, header: str, latches: list[str]) -> set[str]:
        return set(reachable(latches, lambda each: () if each == header else self.predecessors[each]))

    def _find_loops(self) -> None:
        for header in self.order:
            latches = [each for each in self.predecessors[header] if self.dominates(header, each)]
            if not latches:
                continue
            loop = Loop(header, latches, self._body(header, latches))
            parent = self.innermost.get(header)
            (parent.children if parent else self.loops).append(loop)
            self.innermost.update(dict.fromkeys(loop.blocks, loop))
