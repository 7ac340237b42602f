"""The host module: LLVM's own printing of a module, read no further than each question needs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pglc.ir.expr import Var

NAME = r'(?:[-\w.$]+|"[^"]*")'
_TOKEN = re.compile(r'"[^"]*"|[(\[{<]|[)\]}>]|, | ')
_FUNCTION = re.compile(r"^define [^\n]*\{\n.*?^\}\n", re.MULTILINE | re.DOTALL)
_LABEL = re.compile(rf"({NAME}):")
_INSTRUCTION = re.compile(
    rf"  (?:(%{NAME}) = )?(?:(?:no|must)?tail )?(\w+) ?(.*?)((?:, ![\w.]+ !\d+)*)$", re.DOTALL
)
_CONSTANT_EXPRESSIONS = frozenset("getelementptr inttoptr ptrtoint splat add sub xor trunc bitcast".split())


def split(text: str, separator: str) -> list[str]:
    """Split at ", " or " ", but not inside brackets or quotes."""
    return list(pieces(text, separator))


def pieces(text: str, separator: str) -> Iterator[str]:
    """Like `split`, for a text that is not worth reading to its end."""
    depth, start = 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] in "([{<":
            depth += 1
        elif token[0] in ")]}>":
            depth -= 1
        elif depth == 0 and token[0] == separator:
            yield text[start : token.start()]
            start = token.end()
    if text:
        yield text[start:]


class Operand(NamedTuple):
    type: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Operand":
        """From a type, any attributes, and a value."""
        words = split(text, " ")
        start = next((at for at, word in enumerate(words) if word in _CONSTANT_EXPRESSIONS), -1)
        return cls(words[0], " ".join(words[start:]))


class CallSite(NamedTuple):
    """`prefix` has the flags, attributes and return type; `suffix` the function attributes.

    `texts` are the arguments as written, with their attributes.
    """

    prefix: tuple[str, ...]
    callee: str
    args: tuple[Operand, ...]
    suffix: str
    texts: tuple[str, ...] = ()


class Instruction:
    def __init__(self, text: str, block: "BasicBlock | None" = None) -> None:
        parsed = _INSTRUCTION.match(text)
        assert parsed, text
        self.text = text
        self.block = block or BasicBlock("")
        self.name: str | None = parsed[1]
        self.opcode: str = parsed[2]
        self.rest: str = parsed[3]
        self.attachments: str = parsed[4]

    def metadata(self, kind: str) -> str | None:
        found = re.search(rf"!{kind} (!\d+)", self.attachments)
        return found[1] if found else None

    @cached_property
    def parts(self) -> list[str]:
        return split(self.rest, ", ")

    @cached_property
    def call(self) -> CallSite:
        words = split(self.rest, " ")
        at = next((at for at, word in enumerate(words) if word[0] in "@%" and word.endswith(")")), None)
        if at is None:
            return CallSite((), "asm", (), "")
        target = re.match(rf"([@%]{NAME})\((.*)\)$", words[at])
        assert target, self.text
        texts = tuple(split(target[2], ", "))
        args = tuple(map(Operand.parse, texts))
        return CallSite(tuple(words[:at]), target[1], args, " ".join(words[at + 1 :]), texts)

    @cached_property
    def incoming(self) -> dict[str, Operand]:
        """A phi's value for each predecessor."""
        *_, type, first = split(self.parts[0], " ")
        pairs = (split(pair[2:-2], ", ") for pair in (first, *self.parts[1:]))
        return {label[1:]: Operand(type, value) for value, label in pairs}

    @property
    def mentions(self) -> list[str]:
        """The local names, of values or of blocks, among the operands."""
        return re.findall(rf"%{NAME}", self.rest)


class BasicBlock:
    def __init__(self, label: str) -> None:
        self.label = label
        self.lines: list[str] = []

    @cached_property
    def instructions(self) -> list[Instruction]:
        return [Instruction(line, self) for line in self.lines if not line.startswith("    #dbg_")]

    @property
    def phis(self) -> list[Instruction]:
        return [instruction for instruction in self.instructions if instruction.opcode == "phi"]

    @cached_property
    def successors(self) -> list[str]:
        return list(dict.fromkeys(re.findall(rf"label %({NAME})", self.lines[-1])))


class Function:
    """A definition whose blocks all have names."""

    def __init__(self, text: str, span: tuple[int, int]) -> None:
        self.text = text
        self.span = span
        self.header = text[: text.index("\n")]
        self.signature = Instruction(f"  call {self.header.removeprefix('define ')}").call
        self.name = self.signature.callee

    @property
    def is_internal(self) -> bool:
        return self.signature.prefix[0] in ("internal", "private")

    @property
    def is_replaceable(self) -> bool:
        """Whether the linker may choose another definition."""
        return self.signature.prefix[0] in ("weak", "linkonce", "extern_weak", "common")

    @cached_property
    def blocks(self) -> dict[str, BasicBlock]:
        blocks: dict[str, BasicBlock] = {}
        lines: list[str] = []
        for line in self.text.split("\n")[1:-2]:
            if label := _LABEL.match(line):
                blocks[label[1]] = BasicBlock(label[1])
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


class Module:
    def __init__(self, text: str) -> None:
        self.text = text
        functions = (Function(found[0], found.span()) for found in _FUNCTION.finditer(text))
        self.functions = {function.name: function for function in functions}

    def _table(self, pattern: str) -> dict[str, str]:
        return dict(re.findall(pattern, self.text, re.MULTILINE))

    @cached_property
    def triple(self) -> str:
        return self._table(r'^target (triple) = "(.*)"').get("triple", "")

    @cached_property
    def metadata(self) -> dict[str, str]:
        return self._table(r"^(!\d+) = (?:distinct )?(.*)")

    @cached_property
    def structs(self) -> dict[str, str]:
        return self._table(rf"^(%{NAME}) = type (.*)")

    @cached_property
    def globals(self) -> dict[str, str]:
        return self._table(rf"^(@{NAME}) = (.*)")

    @cached_property
    def declarations(self) -> dict[str, str]:
        return self._table(rf"^declare [^@\n]*(@{NAME})(.*)")

    @cached_property
    def _attribute_groups(self) -> dict[str, str]:
        return self._table(r"^attributes (#\d+) = \{(.*)\}")

    @cached_property
    def calls(self) -> dict[str, list[tuple[Function, Instruction]]]:
        """The direct calls of each function that the module defines."""
        calls: dict[str, list[tuple[Function, Instruction]]] = {}
        for function in self.functions.values():
            if not self.functions.keys().isdisjoint(re.findall(rf"(@{NAME})\(", function.text)[1:]):
                for each in function.instructions:
                    if each.opcode == "call" and each.call.callee in self.functions:
                        calls.setdefault(each.call.callee, []).append((function, each))
        return calls

    def attributes(self, text: str) -> str:
        """The text, with its attribute groups spelled out."""
        return re.sub(r"#\d+", lambda group: self._attribute_groups.get(group[0], ""), text)

    def edited(self, bodies: dict[Function, str]) -> str:
        """The module's text, with other text in the place of some functions."""
        parts, done = [], 0
        for function in sorted(bodies, key=lambda function: function.span):
            parts += [self.text[done : function.span[0]], bodies[function]]
            done = function.span[1]
        return "".join([*parts, self.text[done:]])


def function_text(function: Function, blocks: dict[str, list[str]]) -> str:
    lines = [line for label, body in blocks.items() for line in (f"{label}:", *body)]
    return "\n".join([function.header, *lines, "}\n"])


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
