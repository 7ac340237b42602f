"""The host module: LLVM's own printing of a module, read no further than each question needs."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pglc.ir.expr import Var
from pglc.ir.llvm.instruction import BasicBlock, CallSite, Instruction, Operand
from pglc.ir.llvm.scans import triple_of
from pglc.ir.llvm.syntax import NAME, names_in, pieces, split
from pglc.ir.llvm.writer import Blocks, definition

_HEADER = re.compile(r"\ndefine [^\n]*\{(?=\n)")
_LABEL = re.compile(rf"({NAME}):")
_INTERNAL = ("internal", "private")
_REPLACEABLE = ("weak", "linkonce", "extern_weak", "common")


class Variable:
    """A global one. Its `flags` run from any linkage to `global`, `constant`, `alias` or `ifunc`."""

    def __init__(self, text: str) -> None:
        self.text = text
        head = re.match(r"(?:\S+ )*?(?:global|constant|alias|ifunc) ", text)
        assert head, text
        self.flags, self._start = head[0].split(), head.end()
        self.is_internal, self.is_constant = self.flags[0] in _INTERNAL, self.flags[-1] == "constant"
        self.is_defined = self.flags[-1] in ("global", "constant") and not self.flags[0].startswith("extern")

    @cached_property
    def type(self) -> str:
        return split(next(pieces(self.text[self._start :], " ")), ", ")[0]

    def initial(self, most_characters: int = 20_000) -> Operand:
        """`undef` if it has none, or a longer one."""
        is_read = self.is_defined and len(self.text) < most_characters
        return Operand.parse(split(self.text[self._start :], ", ")[0] if is_read else f"{self.type} undef")


class Function:
    """A definition whose blocks all have names."""

    def __init__(self, text: str, span: tuple[int, int]) -> None:
        self.text = text
        self.span = span
        self.header = text[: text.index("\n")]
        self.signature = CallSite.parse(self.header.removeprefix("define "))
        self.name = self.signature.callee
        self.is_internal = self.signature.prefix[0] in _INTERNAL
        self.is_replaceable = self.signature.prefix[0] in _REPLACEABLE  # by the linker
        self.is_imported = self.signature.prefix[0] == "available_externally"  # another file emits it

    @cached_property
    def blocks(self) -> dict[str, BasicBlock]:
        blocks: dict[str, BasicBlock] = {}
        lines: list[str] = []
        for line in self.text.split("\n")[1:-2]:
            if label := _LABEL.match(line):
                blocks[label[1]] = BasicBlock(label[1], self.name)
                lines = blocks[label[1]].lines
            elif line.startswith(("    ", "  ]")) and not line.startswith("    #dbg_"):
                lines[-1] += "\n" + line
            elif line:
                lines.append(line)
        return blocks

    @property
    def instructions(self) -> Iterator[Instruction]:
        return (instruction for block in self.blocks.values() for instruction in block.instructions)

    @cached_property
    def definitions(self) -> dict[str, Instruction]:
        return {instruction.name: instruction for instruction in self.instructions if instruction.name}

    def defined_by(self, value: str, *opcodes: str) -> Instruction | None:
        """A value's definition, if it has one of these opcodes."""
        definition = self.definitions.get(value)
        return definition if definition and definition.opcode in opcodes else None

    def is_carried(self, phi: Instruction) -> bool:
        """Whether it has a value from its own block or a later one, as at the head of a loop."""
        labels = list(self.blocks)
        return not phi.incoming.keys().isdisjoint(labels[labels.index(phi.block.label) :])

    @property
    def marked_loops(self) -> int:
        """How many of its branches close a loop of the source."""
        return self.text.count("!llvm.loop")

    @cached_property
    def symbols(self) -> set[str]:
        """The global names that it mentions."""
        return set(names_in(self.text, "@"))

    @cached_property
    def callees(self) -> set[str]:
        """Of its direct calls."""
        return set(re.findall(rf"(@{NAME})\(", self.text)[1:])


def _definitions(text: str) -> Iterator[tuple[int, int]]:
    text, end = f"\n{text}", 0
    while (header := _HEADER.search(text, end)) and (end := text.find("\n}\n", header.end()) + 2) > 1:
        yield header.start(), end


class Module:
    lends_positions = False  # to its excerpts, for remarks

    def __init__(self, text: str) -> None:
        self.text, self.triple = text, triple_of(text)
        functions = (Function(text[start:end], (start, end)) for start, end in _definitions(text))
        self.functions = {function.name: function for function in functions}

    def _table(self, pattern: str) -> dict[str, str]:
        """`pattern` starts a line. A search for the newline is far quicker than one for `^`."""
        return dict(re.findall(f"\n{pattern}", f"\n{self.text}"))

    @cached_property
    def metadata(self) -> dict[str, str]:
        return self._table(r"(!\d+) = (?:distinct )?(.*)")

    @property
    def next_node(self) -> int:
        """The first number that new metadata may have."""
        return 1 + max((int(name[1:]) for name in self.metadata), default=0)

    @cached_property
    def structs(self) -> dict[str, str]:
        return self._table(rf"(%{NAME}) = type (.*)")

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return {name: Variable(text) for name, text in self._table(rf"(@{NAME}) = (.*)").items()}

    @cached_property
    def declarations(self) -> dict[str, str]:
        return self._table(rf"declare [^@\n]*(@{NAME})(.*)")

    def declared(self, name: str) -> CallSite:
        """The signature of a function that is only declared. That of any other name is empty."""
        return CallSite.parse(f"@f{self.declarations.get(name, '()')}")

    @cached_property
    def _attribute_groups(self) -> dict[str, list[str]]:
        groups = self._table(r"attributes (#\d+) = \{ (.*) \}")
        return {name: split(text, " ") for name, text in groups.items()}

    def attributes_of(self, *sites: CallSite) -> set[str]:
        """The function attributes of some calls and signatures, such as `nobuiltin` and `memory(none)`."""
        words = (word for site in sites for word in site.suffix.split())
        return {each for word in words for each in self._attribute_groups.get(word, ())}

    @cached_property
    def outer_symbols(self) -> set[str]:
        """The global names that are used outside every function, as in an initialiser."""
        outside = self.edited(dict.fromkeys(self.functions.values(), ""))
        return set(names_in(re.sub(rf"\n@{NAME} = ", "\n", outside), "@"))

    @cached_property
    def mentions(self) -> Counter[str]:
        """Of each global name, counting its definition."""
        return Counter(names_in(self.text, "@"))

    def is_called_once(self, function: Function) -> bool:
        """Clang inlines such a function whatever its size."""
        return function.is_internal and len(self.calls.get(function.name, ())) == 1

    def is_address_taken(self, function: Function) -> bool:
        return self.mentions[function.name] > len(self.calls.get(function.name, ())) + 1

    @cached_property
    def calls(self) -> dict[str, list[tuple[Function, Instruction]]]:
        """The direct calls of each function that the module defines."""
        calls: dict[str, list[tuple[Function, Instruction]]] = {}
        for function in self.functions.values():
            if not self.functions.keys().isdisjoint(function.callees):
                for each in function.instructions:
                    if each.callee in self.functions:
                        calls.setdefault(each.callee, []).append((function, each))
        return calls

    @cached_property
    def in_recursion(self) -> set[str]:
        """The functions that a cycle of direct calls leads to."""
        left = set(self.functions)
        while outside := left.difference(*(self.functions[name].callees for name in left)):
            left -= outside
        return left

    def edited(self, bodies: dict[Function, str]) -> str:
        """The module's text, with other text in the place of some functions."""
        parts, done = [], 0
        for function in sorted(bodies, key=lambda function: function.span):
            parts += [self.text[done : function.span[0]], bodies[function]]
            done = function.span[1]
        return "".join([*parts, self.text[done:]])


def function_text(function: Function, blocks: Blocks) -> str:
    return definition(function.header, blocks)


@dataclass(frozen=True)
class Site:
    """Where a region's loop stands in the host, and the host's names for its parameters and results.

    Each result is a phi of the `exit` block. `thunks` define functions that some of the arguments name.
    """

    function: Function
    preheader: str
    header: str
    exiting: str
    exit: str
    arguments: dict[Var, str]
    thread_locals: frozenset[Var]
    results: dict[Var, str]
    thunks: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SequenceSite(Site):
    """The site of several loops or calls: `size` instructions, from `start` up to but without `sequel`.

    It has no labels or phis of its own until the host is edited.
    """

    start: Instruction
    sequel: Instruction
    size: int
