"""Follows values back through the module: pointers to their allocations, and integers to likely values."""

from functools import cached_property
from math import prod

from pglc.frontend.callees import ALLOCATORS
from pglc.ir.expr import Const, const
from pglc.ir.llvm.instruction import Instruction, integer_of
from pglc.ir.llvm.layout import Layout, value_type
from pglc.ir.llvm.metadata import access_tag
from pglc.ir.llvm.module import Function, Module
from pglc.ir.region import Provenance
from pglc.support.reachability import reachable

_Objects = frozenset[tuple[str, ...]]
_DEEPEST = 8
_ARITHMETIC = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__}
_LARGEST_TABLE_BYTES = 512


class ProvenanceAnalysis:
    def __init__(self, module: Module) -> None:
        self.module, self.layout = module, Layout(module)
        self.known_objects: dict[tuple[str, str], _Objects | None] = {}
        self.known_values: dict[tuple[str, str], int | None] = {}

    def of_pointer(self, function: Function, value: str) -> Provenance:
        roots = self.roots(function, value)
        arguments = [arg.value for arg in function.signature.args]
        restricted = {
            name for at, name in enumerate(arguments) if function.signature.attribute(at, "noalias")
        }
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
        size, variable = self._size(function, value), self.module.variables.get(value)
        if not (variable and variable.is_constant and 0 < size <= _LARGEST_TABLE_BYTES):
            return ()
        type = variable.type
        while element := self.layout.element(type):
            type = element
        is_fixed = variable.is_internal or variable.flags[0] == "dso_local"
        if not is_fixed or variable.type[0] != "[" or type not in ("i16", "i32", "i64"):
            return ()
        numbers = (integer_of(each.value) for _, each in self.layout.cells(variable.initial()))
        entries = tuple(const(each, value_type(type)) for each in numbers if each is not None)
        return entries if len(entries) * self.layout.size(type) == size else ()

    def _size(self, function: Function, value: str) -> int:
        """The size of the variable whose address this is, or 0."""
        if (local := function.defined_by(value, "alloca")) and not local.operands:
            return self.layout.size(local.element_type)
        variable = self.module.variables.get(value)
        if variable and variable.is_defined and variable.flags[0] not in ("weak", "common"):
            return self.layout.size(variable.type)
        return 0

    def _largest(self, function: Function, value: str, depth: int) -> int:
        """The size of the largest object that a pointer may be the start of, or 0 if that is not known."""
        definition = function.definitions.get(value)
        if definition and definition.callee in ALLOCATORS:
            is_known = definition.callee in self.module.declarations and all(
                map(str.isdigit, definition.values)
            )
            return prod(map(int, definition.values)) if is_known else 0
        if definition or value[0] != "%":
            return self._size(function, value)
        sources = (
            self._passed(function, value) if self._has_known_callers(function) and depth < _DEEPEST else []
        )
        sizes = [self._largest(*source, depth + 1) for source in sources]
        return max(sizes) if sizes and all(sizes) else 0

    def _has_known_callers(self, function: Function) -> bool:
        return function.is_internal and not self.module.is_address_taken(function)

    def of_integer(self, function: Function, value: str) -> Provenance:
        return Provenance(likely=self._likely(function, value, 0))

    @cached_property
    def likely_members(self) -> dict[tuple[str, int], int]:
        """The largest likely value that the module stores in each integer member of a struct."""
        result: dict[tuple[str, int], int] = {}
        for function in self.module.functions.values():
            for store in (each for each in function.instructions if each.opcode == "store"):
                tag = access_tag(self.module, store)
                if (
                    tag
                    and tag.member
                    and store.type[0] == "i"
                    and (value := self._likely(function, store.values[0], 0))
                ):
                    result[tag.member] = max(value, result.get(tag.member, value))
        return result

    def _passed(self, function: Function, name: str) -> list[tuple[Function, str]]:
        """What the direct calls in this module pass for an argument."""
        at = [arg.value for arg in function.signature.args].index(name)
        calls = self.module.calls.get(function.name, [])
        return [(caller, call.call.args[at].value) for caller, call in calls if at < len(call.call.args)]

    def _stored(self, name: str) -> tuple[list[tuple[Function, str]], bool]:
        """What is stored in a global, and whether loads and those stores are all that can reach it."""
        accesses = [
            (function, each)
            for function in self.module.functions.values()
            if name in function.symbols
            for each in function.instructions
            if each.opcode in ("load", "store") and each.address.value == name and "atomic" not in each.flags
        ]
        stored = [(function, each.values[0]) for function, each in accesses if each.opcode == "store"]
        is_private = name in self.module.variables and self.module.variables[name].is_internal
        return stored, is_private and len(accesses) + 1 == self.module.mentions[name]

    def roots(self, function: Function, value: str) -> set[str]:
        """The values that a pointer is an offset from."""

        def bases(value: str) -> list[str]:
            if step := function.defined_by(value, "getelementptr") or Instruction.of_constant(value):
                return step.values[:1]
            choice = function.defined_by(value, "select", "phi")
            return choice.values[choice.opcode == "select" :] if choice else []

        return {each for each in reachable([value], bases) if not bases(each)} - {"null", "undef", "poison"}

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
            name = definition.address.value
            sources, complete = self._stored(name) if name[0] == "@" else ([], False)
            complete = complete and self.module.variables[name].initial().value == "null"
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
        returned = [value for each in callee.instructions if each.opcode == "ret" for value in each.values]
        roots = sorted(root for value in returned for root in self.roots(callee, value))
        fresh = _union([self._object(callee, root, depth + 1) if root[0] == "%" else None for root in roots])
        return None if fresh is None else frozenset((*chain, site) for chain in fresh)

    def _likely(self, function: Function, value: str, depth: int) -> int | None:
        if (number := integer_of(value)) is not None:
            return number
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
        elif definition.opcode in _ARITHMETIC:
            a, b = (self._likely(function, each, depth) for each in definition.values)
            return None if a is None or b is None else _ARITHMETIC[definition.opcode](a, b)
        elif definition.opcode == "phi" and function.is_carried(definition):
            return None
        elif definition.opcode in ("sext", "zext", "trunc", "phi"):
            sources = [(function, each) for each in definition.values]
        elif definition.opcode == "load" and (name := definition.address.value) in self.module.variables:
            initial = self.module.variables[name].initial().value
            sources = self._stored(name)[0] + [(function, initial)] * initial.isdigit()
        else:
            return None
        guesses = (self._likely(*source, depth) for source in sources)
        return max((guess for guess in guesses if guess), default=None)


def _union(parts: list[_Objects | None]) -> _Objects | None:
    known = [part for part in parts if part is not None]
    return frozenset[tuple[str, ...]]().union(*known) if len(known) == len(parts) else None
