"""Follows values back through the module: pointers to their allocations, and integers to likely values."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from math import prod

from pglc.frontend.callees import ALLOCATORS
from pglc.ir.expr import Const, const
from pglc.ir.llvm.layout import Layout
from pglc.ir.llvm.metadata import access_tag
from pglc.ir.llvm.module import NAME, Function, Instruction, Module, Operand, pieces, split
from pglc.ir.region import Provenance
from pglc.ir.types import integer

_Objects = frozenset[tuple[str, ...]]
_DEEPEST = 8
_ARITHMETIC = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__}
_LARGEST_TABLE_BYTES = 512
_TABLE = re.compile(
    r"(?:internal|private|dso_local) (?:\w+_addr )?constant (?:\[\d+ x )+i(16|32|64)\]+ (\[.*\]), align"
)


def _last_value(text: str) -> str:
    return Operand.parse(text).value


class ProvenanceAnalysis:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.known_objects: dict[tuple[str, str], _Objects | None] = {}
        self.known_values: dict[tuple[str, str], int | None] = {}

    def of_pointer(self, function: Function, value: str) -> Provenance:
        roots = self.roots(function, value)
        arguments = {arg.value for arg in function.signature.args}
        restricted = set(re.findall(rf"\bnoalias [^,]*(%{NAME})[,)]", function.header))
        identified = all(root in arguments or self._object(function, root, 0) is not None for root in roots)
        return Provenance(
            objects=self._objects(function, value, 0),
            roots=frozenset(roots) if identified else None,
            restrict=bool(roots) and roots <= restricted,
            readable_bytes=self._size(function, value),
            object_bytes=self._largest(function, value, 0),
            table=self._table(function, value),
        )

    def _table(self, function: Function, value: str) -> tuple[Const, ...]:
        size = self._size(function, value)
        found = _TABLE.match(self.module.globals.get(value, "")) if size <= _LARGEST_TABLE_BYTES else None
        if not found:
            return ()
        type = integer(int(found[1]))
        entries = tuple(const(int(each), type) for each in re.findall(rf"\bi{type.bits} (-?\d+)", found[2]))
        return entries if len(entries) * type.bytes == size else ()

    def _size(self, function: Function, value: str) -> int:
        """The size of the variable whose address this is, or 0."""
        definition = function.definitions.get(value)
        if definition and definition.opcode == "alloca" and len(definition.parts) == 2:
            return Layout(self.module).size(definition.parts[0])
        words = pieces(self.module.globals.get(value, ""), " ")
        for word in words:
            if word in ("external", "extern_weak", "weak", "common", "alias", "ifunc"):
                break
            if word in ("global", "constant"):
                return Layout(self.module).size(next(words))
        return 0

    def _largest(self, function: Function, value: str, depth: int) -> int:
        """The size of the largest object that a pointer may be the start of, or 0 if that is not known."""
        definition = function.definitions.get(value)
        if definition and definition.opcode == "call" and definition.call.callee in ALLOCATORS:
            factors = [each.value for each in definition.call.args]
            is_known = definition.call.callee in self.module.declarations and all(map(str.isdigit, factors))
            return prod(map(int, factors)) if is_known else 0
        if definition or value[0] != "%":
            return self._size(function, value)
        sources = (
            self._passed(function, value) if self._has_known_callers(function) and depth < _DEEPEST else []
        )
        sizes = [self._largest(*source, depth + 1) for source in sources]
        return max(sizes) if sizes and all(sizes) else 0

    def _has_known_callers(self, function: Function) -> bool:
        return (
            function.is_internal
            and len(self.module.calls.get(function.name, [])) + 1 == self._mentions[function.name]
        )

    def of_integer(self, function: Function, value: str) -> Provenance:
        return Provenance(likely=self._likely(function, value, 0))

    @cached_property
    def likely_members(self) -> dict[tuple[str, int], int]:
        """The largest likely value that the module stores in each integer member of a struct."""
        result: dict[tuple[str, int], int] = {}
        for function, store in self._instructions("store i"):
            tag = access_tag(self.module, store)
            if tag and tag.member and (value := self._likely(function, _last_value(store.parts[0]), 0)):
                result[tag.member] = max(value, result.get(tag.member, value))
        return result

    def _instructions(self, text: str) -> Iterator[tuple[Function, Instruction]]:
        for function in self.module.functions.values():
            if text in function.text:
                yield from ((function, each) for each in function.instructions if text in each.text)

    @cached_property
    def _mentions(self) -> Counter[str]:
        return Counter(re.findall(rf"@{NAME}", self.module.text))

    def _passed(self, function: Function, name: str) -> list[tuple[Function, str]]:
        """What the direct calls in this module pass for an argument."""
        at = [arg.value for arg in function.signature.args].index(name)
        calls = self.module.calls.get(function.name, [])
        return [(caller, call.call.args[at].value) for caller, call in calls if at < len(call.call.args)]

    def _stored(self, name: str) -> tuple[list[tuple[Function, str]], bool]:
        """What is stored in a global, and whether loads and those stores are all that can reach it."""
        accesses = [
            (function, each)
            for function, each in self._instructions(f", ptr {name},")
            if each.opcode in ("load", "store")
        ]
        stored = [
            (function, _last_value(each.parts[0])) for function, each in accesses if each.opcode == "store"
        ]
        is_private = self.module.globals.get(name, "").startswith("internal ")
        return stored, is_private and len(accesses) + 1 == self._mentions[name]

    def roots(self, function: Function, value: str) -> set[str]:
        """The values that a pointer is an offset from."""
        roots, seen, pending = set(), set(), [value]
        while pending:
            if (value := pending.pop()) in seen or value in ("null", "undef", "poison"):
                continue
            seen.add(value)
            definition = function.definitions.get(value)
            if value.startswith("getelementptr"):
                pending.append(_last_value(split(value[value.index("(") + 1 : -1], ", ")[1]))
            elif definition and definition.opcode == "getelementptr":
                pending.append(_last_value(definition.parts[1]))
            elif definition and definition.opcode == "select":
                pending += map(_last_value, definition.parts[1:])
            elif definition and definition.opcode == "phi":
                pending += (operand.value for operand in definition.incoming.values())
            else:
                roots.add(value)
        return roots

    def _objects(self, function: Function, value: str, depth: int) -> _Objects | None:
        key = (function.name, value)
        if key not in self.known_objects:
            self.known_objects[key] = None  # which a cycle will find
            found = [self._traced(function, root, depth) for root in sorted(self.roots(function, value))]
            self.known_objects[key] = _union(found)
        return self.known_objects[key]

    def _traced(self, function: Function, root: str, depth: int) -> _Objects | None:
        definition = function.definitions.get(root)
        if definition is None and root[0] == "%":
            complete = self._has_known_callers(function)
            sources = self._passed(function, root)
        elif definition and definition.opcode == "load":
            name = _last_value(definition.parts[1])
            sources, complete = self._stored(name) if name[0] == "@" else ([], False)
            complete = complete and " ptr null," in self.module.globals[name]
        else:
            return self._object(function, root, depth)
        if not complete or depth > _DEEPEST:
            return None
        return _union([self._objects(*source, depth + 1) for source in sources])

    def _object(self, function: Function, root: str, depth: int) -> _Objects | None:
        """The allocation that a value itself is, if it is one."""
        if root[0] == "@":
            return frozenset({(root,)}) if self._size(function, root) else None
        definition, site = function.definitions.get(root), f"{function.name}:{root}"
        if definition is None or definition.opcode not in ("alloca", "call"):
            return None
        if definition.opcode == "alloca" or "noalias" in definition.call.prefix:
            return frozenset({(site,)})
        callee = self.module.functions.get(definition.call.callee)
        if callee is None or callee.is_replaceable or depth > 2:
            return None
        returned = [_last_value(each.rest) for each in callee.instructions if each.opcode == "ret"]
        roots = sorted(root for value in returned for root in self.roots(callee, value))
        fresh = _union([self._object(callee, root, depth + 1) if root[0] == "%" else None for root in roots])
        return None if fresh is None else frozenset((*chain, site) for chain in fresh)

    def _likely(self, function: Function, value: str, depth: int) -> int | None:
        if re.fullmatch(r"-?\d+", value):
            return int(value)
        key = (function.name, value)
        if key not in self.known_values and value[0] == "%" and depth <= _DEEPEST:
            self.known_values[key] = None
            self.known_values[key] = self._guess(function, value, depth + 1)
        return self.known_values.get(key)

    def _guess(self, function: Function, value: str, depth: int) -> int | None:
        """`argc > 1 ? atoi(argv[1]) : 500` is likely to be 500; a loop's counter has no likely value."""
        definition = function.definitions.get(value)
        if definition is None:
            sources = self._passed(function, value)
        elif definition.opcode in ("sext", "zext", "trunc"):
            sources = [(function, definition.rest.split()[-3])]
        elif definition.opcode in _ARITHMETIC:
            a, b = (self._likely(function, part.split()[-1], depth) for part in definition.parts)
            return None if a is None or b is None else _ARITHMETIC[definition.opcode](a, b)
        elif definition.opcode == "phi":
            labels = list(function.blocks)
            if any(
                labels.index(each) >= labels.index(definition.block.label) for each in definition.incoming
            ):
                return None
            sources = [(function, operand.value) for operand in definition.incoming.values()]
        elif definition.opcode == "load" and (name := _last_value(definition.parts[1]))[0] == "@":
            initial = re.findall(r"global i\d+ ([1-9]\d*)", self.module.globals.get(name, ""))
            sources = self._stored(name)[0] + [(function, each) for each in initial]
        else:
            return None
        guesses = (self._likely(*source, depth) for source in sources)
        return max((guess for guess in guesses if guess), default=None)


def _union(parts: list[_Objects | None]) -> _Objects | None:
    known = [part for part in parts if part is not None]
    return frozenset[tuple[str, ...]]().union(*known) if len(known) == len(parts) else None
