"""Follows values back through the module: pointers to their allocations, and integers to likely values."""

from functools import cached_property
from math import prod

from pglc.frontend.callees import ALLOCATORS
from pglc.frontend.points_to import OUTSIDE, PointsTo, site_of
from pglc.ir.expr import Const, const
from pglc.ir.llvm.instruction import Instruction, integer_of
from pglc.ir.llvm.layout import Layout, value_type
from pglc.ir.llvm.metadata import access_tag
from pglc.ir.llvm.module import Function, Module
from pglc.ir.region import Object, Provenance
from pglc.support.reachability import reachable

_DEEPEST = 8
_ARITHMETIC = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__}
_LARGEST_TABLE_BYTES = 512


class ProvenanceAnalysis:
    def __init__(self, module: Module) -> None:
        self.module, self.layout = module, Layout(module)
        self.points_to = PointsTo(module)
        self.known_values: dict[tuple[str, str], int | None] = {}

    def of_pointer(self, function: Function, value: str) -> Provenance:
        roots = self.roots(function, value)
        arguments = [arg.value for arg in function.signature.args]
        restricted = {
            name for at, name in enumerate(arguments) if function.signature.attribute(at, "noalias")
        }
        identified = all(root in arguments or self._is_own(function, root) for root in roots)
        return Provenance(
            objects=self.objects(function, value),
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

    def _stored(self, name: str) -> list[tuple[Function, str]]:
        """What is stored in a global."""
        return [
            (function, each.values[0])
            for function in self.module.functions.values()
            if name in function.symbols
            for each in function.instructions
            if each.opcode == "store" and each.address.value == name
        ]

    def roots(self, function: Function, value: str) -> set[str]:
        """The values that a pointer is an offset from."""

        def bases(value: str) -> list[str]:
            if step := function.defined_by(value, "getelementptr") or Instruction.of_constant(value):
                return step.values[:1]
            choice = function.defined_by(value, "select", "phi")
            return choice.values[choice.opcode == "select" :] if choice else []

        return {each for each in reachable([value], bases) if not bases(each)} - {"null", "undef", "poison"}

    def objects(self, function: Function, value: str) -> frozenset[Object] | None:
        """Most pointers are plainly variables or new memory, and those need no analysis of the module."""
        own = [self._object(function, root) for root in self.roots(function, value)]
        found = frozenset(own if all(own) else self.points_to.targets(function, value))
        return None if OUTSIDE in found else found

    def _object(self, function: Function, root: str) -> Object:
        """The allocation that a value itself is, if it is one."""
        if root[0] == "@":
            return (root,) if self._size(function, root) else OUTSIDE
        source = function.definitions.get(root)
        is_new = source and source.callee in self.module.declarations and "noalias" in source.call.prefix
        return (site_of(function, source),) if source and (is_new or source.opcode == "alloca") else OUTSIDE

    def _is_own(self, function: Function, root: str) -> bool:
        """Whether it is a variable, or memory that one of the function's calls allocates."""
        if self._object(function, root):
            return True
        call = function.defined_by(root, "call")
        objects = call and self.objects(function, root)
        return bool(call and objects and all(site_of(function, call) in each for each in objects))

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
            sources = self._stored(name) + [(function, initial)] * initial.isdigit()
        else:
            return None
        guesses = (self._likely(*source, depth) for source in sources)
        return max((guess for guess in guesses if guess), default=None)
