"""A field-sensitive points-to analysis of one module, over allocation sites.

It solves Andersen's constraints, with Wilson and Lam's location sets for the offsets, so it needs no types.
A function that allocates is analysed once for each chain of calls, which tells apart what one constructor
builds for two callers. Whatever the analysis does not follow makes an object *escape*: the object may then
hold any pointer, and a pointer from OUTSIDE may lead to it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache, cached_property, partial
from math import gcd
from typing import NamedTuple

from pglc.frontend.library import library_function
from pglc.ir.llvm.excerpt import type_of
from pglc.ir.llvm.instruction import Instruction, Operand, integer_of
from pglc.ir.llvm.layout import Layout
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.syntax import names_in
from pglc.ir.region import Object, may_be_same
from pglc.ir.remarks import Refusal
from pglc.support.reachability import reachable

OUTSIDE: Object = ()

_MOST_STEPS = 1_000_000  # past which nothing is known
_MOST_COPIED_INSTRUCTIONS, _DEEPEST_CONTEXT = 20_000, 5
_MOST_SLOTS = 256  # of one object. Later ones may lie anywhere in it.
_ALLOCATORS = frozenset("@malloc @calloc @aligned_alloc @_Znwm @_Znam".split())
_HARMLESS = frozenset("@free @_ZdlPv @_ZdaPv @_ZdlPvm @_ZdaPvm".split())
_HARMLESS_INTRINSICS = ("@llvm.lifetime", "@llvm.memset", "@llvm.prefetch", "@llvm.assume")
_ZEROS = frozenset("0 0.000000e+00 null zeroinitializer undef poison".split())
_FIXED = frozenset("internal private dso_local hidden linkonce_odr".split())  # in meaning, once it is loaded


class Place(NamedTuple):
    """The offset, plus any multiple of the stride."""

    offset: int = 0
    stride: int = 0

    def plus(self, offset: int, stride: int = 0) -> "Place":
        stride, offset = gcd(self.stride, stride), self.offset + offset
        return Place(offset % stride if stride else offset, stride)


class _Slot(NamedTuple):
    place: Place
    bytes: int

    def meets(self, other: "_Slot") -> bool:
        gap = other.place.plus(other.bytes - 1 - self.place.offset, self.place.stride).offset
        return 0 <= gap < self.bytes + other.bytes - 1


Targets = Mapping[Object, Place]
UNKNOWN: Targets = {OUTSIDE: Place(0, 1)}
_ANYWHERE = _Slot(Place(0, 1), 1)


class _Frame(NamedTuple):
    """A function as some chain of `calls` reaches it, from the innermost outwards."""

    function: Function
    calls: tuple[str, ...]


class _GaveUp(Exception):
    pass


def site_of(function: Function, instruction: Instruction) -> str:
    block = instruction.block
    return f"{function.name}:{instruction.name or f'%{block.label}#{block.line_number(instruction)}'}"


def joined(*parts: Targets) -> dict[Object, Place]:
    found: dict[Object, Place] = {}
    for part in parts:
        for target, place in part.items():
            old = found.get(target, place)
            found[target] = old.plus(0, gcd(place.stride, place.offset - old.offset))
    return found


def moved(targets: Targets, layout: Layout, address: Instruction) -> Targets:
    """By a getelementptr."""
    offset = stride = 0
    for index, size in layout.strides(address):
        if (number := integer_of(index.value)) is None:
            stride = gcd(stride, size)
        else:
            offset += number * size
    return {target: place.plus(offset, stride) for target, place in targets.items()}


class PointsTo:
    def __init__(self, module: Module) -> None:
        self.module = module

    @cached_property
    def _solved(self) -> "_Solver | None":
        try:
            return _Solver(self.module)
        except (_GaveUp, Refusal):
            return None

    def targets(self, function: Function, pointer: str) -> Targets:
        solved = self._solved
        found = (solved.targets(each, pointer) for each in solved.frames[function]) if solved else ()
        return joined(*found) or UNKNOWN

    def loaded(self, address: Targets) -> Targets:
        """What a pointer may lead to, if it is read at some address."""
        return (self._solved and self._solved.loaded(address, 8)) or UNKNOWN

    def may_meet(self, first: Targets, second: Targets) -> bool:
        def is_shared(targets: Targets) -> bool:
            return not self._solved or not self._solved.escaped.isdisjoint(targets)

        if (OUTSIDE in first and is_shared(second)) or (OUTSIDE in second and is_shared(first)):
            return True
        return any(may_be_same(a, b) for a in first if a for b in second if b)


class _Solver:
    """A *rule* is run again whenever a cell that it has read changes."""

    def __init__(self, module: Module) -> None:
        self.module, self.layout = module, Layout(module)
        self.frames: dict[Function, dict[_Frame, None]] = defaultdict(dict)
        self.escaped: set[Object] = {OUTSIDE}
        self._cells: dict[Hashable, Targets] = {}  # by frame and value, or by object and slot
        self._slots: dict[Hashable, list[_Slot]] = defaultdict(list)
        self._readers: dict[Hashable, dict[Callable[[], object], None]] = defaultdict(dict)
        self._pending: dict[Callable[[], object], None] = {}
        self._rule: Callable[[], object] | None = None
        self._open: set[Function] = set()
        self._copied = self._steps = 0
        self._variable = cache(self._new_variable)
        for name, function in module.functions.items():
            if not function.is_internal or name in module.outer_symbols:
                self._open_to_outside(function)
        while self._pending:
            rules, self._pending = self._pending, {}
            for self._rule in rules:
                self._pending.pop(self._rule, None)
                self._rule()
                if self._steps > _MOST_STEPS:
                    raise _GaveUp
        self._rule = None

    def _read(self, key: Hashable) -> Targets:
        if self._rule:
            self._readers[key][self._rule] = None
        found = self._cells.get(key, {})
        self._steps += 1 + len(found) + len(self._slots.get(key, ()))
        return found

    def _add(self, key: Hashable, targets: Targets) -> bool:
        old = self._cells.get(key, {})
        if (new := joined(old, targets)) == old:
            return False
        self._cells[key] = new
        self._pending |= self._readers.get(key, {})
        return True

    def targets(self, frame: _Frame, value: str) -> Targets:
        if value[0] == "@":
            if function := self.module.functions.get(value):
                self._open_to_outside(function)
            return self._variable(value)
        address = frame.function.defined_by(value, "getelementptr") or Instruction.of_constant(value)
        if address and address.operands[0].type == "ptr" and address.values[0] not in _ZEROS:
            return moved(self.targets(frame, address.values[0]), self.layout, address)
        if value[0] == "%" and not address:
            return self._read((frame, value))
        self._lose(frame, names_in(value, "@"))
        return {} if value in _ZEROS else UNKNOWN

    def _new_variable(self, name: str) -> Targets:
        variable = self.module.variables.get(name)
        if not variable or not variable.is_defined or variable.flags[0] in ("weak", "common"):
            return UNKNOWN
        found: Targets = {(name,): Place()}
        if not variable.is_internal or name in self.module.outer_symbols or " section " in variable.text:
            self._escape(found)
        elif len(variable.text) > 1000 or variable.initial().value not in _ZEROS:
            self._store({(name,): _ANYWHERE.place}, 1, UNKNOWN)
        return found

    def _contents(self, target: Object) -> Iterator[tuple[_Slot, Targets]]:
        self._read(target)
        yield from ((slot, self._cells[target, slot]) for slot in list(self._slots[target]))
        if target in self.escaped:
            yield _ANYWHERE, UNKNOWN

    def loaded(self, address: Targets, bytes: int) -> Targets:
        read = ((_Slot(place, bytes), self._contents(target)) for target, place in address.items())
        return joined(*(held for own, contents in read for slot, held in contents if slot.meets(own)))

    def _store(self, address: Targets, bytes: int, held: Targets) -> None:
        for target, place in address.items() if held else ():
            if target in self.escaped:
                self._escape(held)
                continue
            slot, slots = _Slot(place, bytes), self._slots[target]
            slot = slot if len(slots) < _MOST_SLOTS or (target, slot) in self._cells else _ANYWHERE
            slots += [slot] * ((target, slot) not in self._cells)
            if self._add((target, slot), held):
                self._pending |= self._readers.get(target, {})

    def _escape(self, targets: Targets) -> None:
        def held(target: Object) -> Iterator[Object]:
            slots = () if target in self.escaped else self._slots[target]
            return (each for slot in slots for each in self._cells[target, slot])

        for each in [it for it in reachable(targets, held) if it not in self.escaped]:
            self.escaped.add(each)
            self._pending |= self._readers.get(each, {})

    def _lose(self, frame: _Frame, names: list[str] | set[str]) -> None:
        for name in sorted(names):
            self._escape(self.targets(frame, name))

    def _open_to_outside(self, function: Function) -> None:
        if function not in self._open:
            self._open.add(function)
            frame = self._entered(_Frame(function, ()))
            for each in function.signature.args:
                self._add((frame, each.value), UNKNOWN)
            self._pending[lambda: self._escape(self._read(frame))] = None

    def _entered(self, frame: _Frame) -> _Frame:
        if frame not in self.frames[frame.function]:
            self.frames[frame.function][frame] = None
            rules = filter(_may_move_pointers, frame.function.instructions)
            self._pending |= dict.fromkeys(partial(self._follow, frame, each) for each in rules)
        return frame

    def _follow(self, frame: _Frame, each: Instruction) -> None:
        result, opcode = (frame, each.name), each.opcode
        if opcode == "alloca":
            self._add(result, {(site_of(frame.function, each), *frame.calls): Place()})
        elif opcode in ("call", "invoke"):
            self._call(frame, each)
        elif opcode == "load" and each.address.type == "ptr":
            held = self.loaded(self.targets(frame, each.address.value), self.layout.stored_size(each.type))
            self._add(result, held) if each.type == "ptr" else self._escape(held)
        elif opcode == "store" and each.address.type == "ptr":
            address, held = (self._held(frame, it) for it in (each.address, each.operands[0]))
            self._store(address, self.layout.stored_size(each.type), held)
        elif opcode in ("phi", "select", "freeze", "ret") and each.type == "ptr":
            choices = each.values[opcode == "select" :]
            self._add(result if each.name else frame, joined(*(self.targets(frame, it) for it in choices)))
        elif opcode != "getelementptr" or not all(map(_is_number, each.operands[1:])):
            self._lose(frame, each.names)
            self._add(result, UNKNOWN)

    def _held(self, frame: _Frame, operand: Operand) -> Targets:
        """A value of another type may hold the bytes of any pointer that has escaped."""
        if operand.type == "ptr":
            return self.targets(frame, operand.value)
        self._lose(frame, names_in(operand.value, "@"))
        return {} if operand.value in _ZEROS else UNKNOWN

    def _call(self, frame: _Frame, each: Instruction) -> None:
        module, name, result = self.module, each.call.callee, (frame, each.name)
        callee, is_declared = module.functions.get(name), name in module.declarations
        if callee and _is_sure_to_run(callee) and type_of(callee.signature) == type_of(each.call):
            inner = self._entered(_Frame(callee, self._context(frame, each, callee)))
            for own, given in zip(callee.signature.args, each.operands, strict=True):
                self._add((inner, own.value), self._held(frame, given))
            self._add(result, self._read(inner))
        elif name.startswith(("@llvm.memcpy", "@llvm.memmove")) and library_function(module, each):
            destination, source = (self.targets(frame, it) for it in each.values[:2])
            self._copy(destination, source, integer_of(each.values[2]))
        elif not (name.startswith(_HARMLESS_INTRINSICS) or (is_declared and name in _HARMLESS)):
            self._lose(frame, each.names)
            fresh = {(site_of(frame.function, each), *frame.calls): Place()}
            self._add(result, fresh if "noalias" in each.call.prefix else UNKNOWN)
            self._escape({} if is_declared and name in _ALLOCATORS else self._cells[result])

    def _copy(self, destination: Targets, source: Targets, bytes: int | None) -> None:
        for origin, start in source.items():
            for slot, held in self._contents(origin):
                if bytes is not None and not slot.meets(_Slot(start, bytes)):
                    continue
                offset, stride = slot.place.plus(-start.offset, start.stride)
                for target, place in destination.items():
                    shift = place.offset - start.offset if target == origin else 0  # again and again
                    self._store({target: place.plus(offset, gcd(stride, shift))}, slot.bytes, held)

    def _context(self, frame: _Frame, call: Instruction, callee: Function) -> tuple[str, ...]:
        calls = (site_of(frame.function, call), *frame.calls)
        if _Frame(callee, calls) in self.frames[callee]:
            return calls
        is_wanted = callee.name in self._constructors and callee.name not in self.module.in_recursion
        if not is_wanted or len(calls) > _DEEPEST_CONTEXT or self._copied > _MOST_COPIED_INSTRUCTIONS:
            return ()
        self._copied += callee.text.count("\n")
        return calls

    @cached_property
    def _constructors(self) -> set[str]:
        """The functions that lead to an allocation."""
        callers: dict[str, list[str]] = defaultdict(list)
        for name, function in self.module.functions.items():
            for callee in function.callees:
                callers[callee].append(name)
        return set(reachable(_ALLOCATORS, callers.__getitem__))


def _may_move_pointers(each: Instruction) -> bool:
    is_untyped = each.opcode in ("alloca", "extractvalue")  # whose text does not give the result's type
    return each.opcode != "icmp" and (is_untyped or "ptr" in each.text or "@" in each.text)


def _is_number(index: Operand) -> bool:
    return index.type[0] == "i" and "@" not in index.value


def _is_sure_to_run(function: Function) -> bool:
    return not function.is_replaceable and not _FIXED.isdisjoint(function.signature.prefix)
