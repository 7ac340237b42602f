"""One instruction and its operands. Each part is read when it is first asked for."""

import re
import struct
from functools import cached_property, lru_cache
from typing import NamedTuple

from pglc.ir.llvm.syntax import NAME, attachment, items, names_in, split

_FAST_MATH = frozenset("reassoc nnan ninf nsz arcp contract afn".split())
_FLAGS = "fast|nsw|nuw|nusw|inbounds|exact|disjoint|nneg|samesign|volatile|atomic|weak"
_FLAG_LIST = rf"(?:(?:{_FLAGS}|{'|'.join(_FAST_MATH)}) )*"
_HEAD = re.compile(rf"  (?:(%{NAME}) = )?((?:no|must)?tail )?(\w+) ?({_FLAG_LIST})")
_ATTACHMENTS = re.compile(r", ![\w.]+ !\d+(?:, ![\w.]+ !\d+)*$")
_ORDER = r"( syncscope\(.*\))?( (unordered|monotonic|acquire|release|acq_rel|seq_cst))*, align .*"
_CONSTANT_EXPRESSIONS = frozenset("getelementptr inttoptr ptrtoint splat add sub xor trunc bitcast".split())
_CAST = re.compile(r"(fp)?trunc|(z|s|fp)ext|fpto[su]i|[su]itofp|ptrto\w+|inttoptr|\w+cast")
_ONE_TYPE = re.compile(r"f?(add|sub|mul)|[usf](div|rem)|shl|[la]shr|and|x?or|[if]cmp")
_ADDRESS_OPERAND = {"load": 0, "store": 1, "atomicrmw": 0, "cmpxchg": 0}


def integer_of(value: str) -> int | None:
    return int(value) if value.removeprefix("-").isdigit() else None


class Operand(NamedTuple):
    """A `value` is a local name (`%i`), a global one (`@table`), or a constant."""

    type: str
    value: str

    def __str__(self) -> str:
        return f"{self.type} {self.value}"

    @classmethod
    @lru_cache(1 << 14)
    def parse(cls, text: str) -> "Operand":
        """From a type, any attributes, and a value."""
        words = split(text, " ")
        start = next((at for at, word in enumerate(words) if word in _CONSTANT_EXPRESSIONS), -1)
        return cls(" ".join(words[: 1 + text.startswith("ptr addrspace(")]), " ".join(words[start:]))

    @property
    def real(self) -> float:
        """Of a `float` or `double` constant, which is in decimal or has the bits of a double."""
        bits = self.value.partition("0x")[2]
        return struct.unpack(">d", bytes.fromhex(bits.zfill(16)))[0] if bits else float(self.value)

    @property
    def elements(self) -> list["Operand"]:
        """Of a constant that lists them."""
        if self.value.startswith("splat "):
            return [Operand.parse(self.value[7:-1])] * int(self.type[1:].split()[0])
        return list(map(Operand.parse, items(self.value))) if self.value[0] in "<[{" else []


class CallSite(NamedTuple):
    """A call, or a function's signature. `prefix` has the linkage, flags, attributes and return type.

    `suffix` has the function attributes, and `texts` are the arguments with their own.
    """

    prefix: tuple[str, ...]
    callee: str
    args: tuple[Operand, ...]
    suffix: str
    texts: tuple[str, ...] = ()

    @classmethod
    @lru_cache(1 << 14)  # a module is read again after each pass, and most of its lines stay the same
    def parse(cls, text: str) -> "CallSite":
        words = split(text.partition("\n")[0], " ")  # an invoke's labels have a line of their own
        at = next((at for at, word in enumerate(words) if word[0] in "@%" and word.endswith(")")), None)
        if at is None:
            return cls((), "asm", (), "")
        target = re.match(rf"([@%]{NAME})\((.*)\)$", words[at])
        assert target, text
        texts = tuple(split(target[2], ", "))
        return cls(
            tuple(words[:at]), target[1], tuple(map(Operand.parse, texts)), " ".join(words[at + 1 :]), texts
        )

    def attribute(self, number: int, name: str) -> str | None:
        """Of an argument: what it has in brackets, such as the type of `byval`, or else its name."""
        words = (word.partition("(") for text in self.texts[number : number + 1] for word in split(text, " "))
        return next((inner[:-1] or name for head, _, inner in words if head == name), None)


class Instruction:
    def __init__(self, text: str, block: "BasicBlock | None" = None) -> None:
        head, tail = _HEAD.match(text), _ATTACHMENTS.search(text)
        assert head, text
        self.text, self._head = text, head
        self.block = block or BasicBlock("")
        self.name: str | None = head[1]
        self.opcode: str = head[3]
        self.attachments = tail[0] if tail else ""
        self._rest = text[head.end() : len(text) - len(self.attachments)]

    @classmethod
    def of_constant(cls, value: str) -> "Instruction | None":
        """A constant address, as the getelementptr that would compute it."""
        return cls(f"  getelementptr {split(value, ' ')[-1][1:-1]}") if value.startswith("getelem") else None

    def metadata(self, kind: str) -> str | None:
        return attachment(self.attachments, kind)

    @cached_property
    def flags(self) -> frozenset[str]:
        """Such as `nsw`, `volatile` and `musttail`. `fast` brings all that it stands for."""
        flags = frozenset(f"{self._head[2] or ''}{self._head[4]}".split())
        return flags | _FAST_MATH if "fast" in flags else flags

    @property
    def has_fast_math(self) -> bool:
        return not _FAST_MATH.isdisjoint(self.flags)

    @property
    def predicate(self) -> str:
        """Of a comparison, or the operation of an atomicrmw."""
        has_one = self.opcode in ("icmp", "fcmp", "atomicrmw")
        return self._rest.partition(" ")[0] if has_one else ""

    @cached_property
    def _fields(self) -> list[str]:
        text = self._rest.removeprefix(f"{self.predicate} ")
        return split(re.sub(_ORDER, "", text) if self.opcode in (*_ADDRESS_OPERAND, "alloca") else text, ", ")

    @cached_property
    def operands(self) -> list[Operand]:
        """The values that it uses, without blocks. A call's are its arguments."""
        opcode, fields = self.opcode, self._fields
        if opcode in ("call", "invoke", "phi"):
            return list(self.incoming.values() if opcode == "phi" else self.call.args)
        if _CAST.fullmatch(opcode):
            return [Operand.parse(fields[0].rpartition(" to ")[0])]
        if _ONE_TYPE.fullmatch(opcode):
            return [first := Operand.parse(fields[0]), Operand(first.type, fields[1])]
        fields = fields[opcode in ("load", "getelementptr", "alloca") :]
        return [Operand.parse(each) for each in fields if each != "void" and not each.startswith("label ")]

    @property
    def values(self) -> list[str]:
        return [each.value for each in self.operands]

    @property
    def type(self) -> str:
        """Of its result. For a store, a terminator, an atomic or an extraction, of the value it takes."""
        if self.opcode in ("icmp", "fcmp", "getelementptr", "alloca"):
            return "i1" if self.predicate else "ptr"
        if self.opcode in ("call", "invoke"):
            return next((word for word in self.call.prefix[::-1] if not word.endswith(")")), "void")
        if _CAST.fullmatch(self.opcode) or self.opcode == "load":
            return self._fields[0].rpartition(" to ")[2]
        operands = self.operands[self.opcode in ("select", "atomicrmw", "cmpxchg") :]
        return operands[0].type if operands else "void"

    @property
    def element_type(self) -> str:
        """What an alloca holds, or what a getelementptr steps over."""
        return self._fields[0]

    @property
    def address(self) -> Operand:
        """Of a load, a store or an atomic update."""
        return self.operands[_ADDRESS_OPERAND[self.opcode]]

    @property
    def align(self) -> int:
        """In bytes. For a call, the least that an argument states."""
        return min(map(int, re.findall(r" align (\d+)", self._rest)), default=1)

    @cached_property
    def call(self) -> CallSite:
        return CallSite.parse(self._head[4] + self._rest)

    @property
    def callee(self) -> str:
        """Empty unless it is a call."""
        return self.call.callee if self.opcode == "call" else ""

    @cached_property
    def incoming(self) -> dict[str, Operand]:
        """A phi's value for each predecessor."""
        *type, first = split(self._fields[0], " ")
        pairs = map(items, (first, *self._fields[1:]))
        return {label[1:]: Operand(" ".join(type), value) for value, label in pairs}

    @cached_property
    def cases(self) -> list[tuple[Operand, str]]:
        """Of a switch, without its default."""
        found = re.findall(rf"\n +(\S+) (\S+), label %({NAME})", self._rest)
        return [(Operand(type, value), label) for type, value, label in found]

    @cached_property
    def mentions(self) -> list[str]:
        """The local names, of values or of blocks, among the operands."""
        return names_in(self._rest, "%")

    @property
    def names(self) -> set[str]:
        """Those, and the global ones."""
        return set(names_in(self._rest))


class BasicBlock:
    def __init__(self, label: str, function: str = "") -> None:
        self.label, self.function = label, function
        self.lines: list[str] = []

    @cached_property
    def instructions(self) -> list[Instruction]:
        return [Instruction(line, self) for line in self.lines if not line.startswith("    #dbg_")]

    def line_number(self, instruction: Instruction) -> int:
        """Two lines may read the same, so it is found by identity."""
        return next(at for at, line in enumerate(self.lines) if line is instruction.text)

    @property
    def phis(self) -> list[Instruction]:
        return [instruction for instruction in self.instructions if instruction.opcode == "phi"]

    @cached_property
    def successors(self) -> list[str]:
        return list(dict.fromkeys(targets(self.lines)))

    @property
    def callees(self) -> list[str]:
        """Of its direct calls."""
        return re.findall(rf"(@{NAME})\(", "\n".join(self.lines))


def targets(lines: list[str]) -> list[str]:
    """Where a block goes, once for each edge."""
    return re.findall(rf"label %({NAME})", lines[-1])
