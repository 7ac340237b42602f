"""LLVM instructions as the expressions and statements of a region.

Arithmetic becomes expressions that later uses share. Whatever reads memory or can trap is assigned to a
variable where it stood. A short vector is a tuple of scalars.
"""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial, reduce

from pglc.frontend.callees import ALLOCATORS, EXACT_INTRINSICS, IGNORED_INTRINSICS, intrinsic_name
from pglc.frontend.outside import INDEX_ARITHMETIC, is_part_of_an_array
from pglc.ir.build import CASTS, extend, index, never_negative, op, real, select
from pglc.ir.expr import DIVISIONS, Const, Expr, Promise, Tag, Var, const, is_op, load, new_index, var
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.layout import Layout, value_type
from pglc.ir.llvm.mangling import demangled
from pglc.ir.llvm.metadata import access_tag, line_of, machine_of, notes_at, source_position
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.naming import is_anonymous
from pglc.ir.llvm.syntax import unescape
from pglc.ir.poly import Poly, poly
from pglc.ir.region import Object
from pglc.ir.remarks import Location, Obstacle, Refusal
from pglc.ir.source import pointer_at, written_at
from pglc.ir.stmt import Assign, Assume, Call, For, If, Local, Stmt, Store
from pglc.ir.types import BOOL, F32, I8, PTR, Type, integer
from pglc.support.reachability import reachable

Value = tuple[Expr, ...]

_INTEGER = frozenset("add sub mul shl lshr ashr and or xor".split())
_FLOAT = frozenset("fadd fsub fmul fdiv fneg".split())
_SUMS = frozenset("fadd fsub fmuladd fma".split())
_WRITTEN_OUT = ("load", "call", "getelementptr")  # whose places clang gives at an operand, not an operator
_LARGEST_UNROLLED_COPY = 128  # bytes
_LARGEST_LOCAL = 1 << 16  # bytes


def source_name(name: str) -> str:
    """`%sum.0` and `@f.sum` are both `sum`."""
    words = [word for word in unescape(name[1:].strip('"')).split(".") if word and not word.isdigit()]
    return demangled(words[-1] if name[0] == "@" else words[0]) if words else "t"


class Translator:
    """Translates the instructions of one loop. What they use from outside becomes a parameter."""

    def __init__(self, module: Module, function: Function, blocks: set[str], typed: bool = True) -> None:
        self.module = module
        self.function = function
        self.blocks = blocks
        self.typed = typed
        self.layout = Layout(module)
        self.fuses = machine_of(module, function).fuses
        self.values: dict[str, Value] = {}
        self.arguments: dict[Var, str] = {}
        self.thread_locals: set[Var] = set()
        self.locals: dict[Var, str] = {}
        self.heap: dict[Expr, bool] = {}  # whether each allocation is freed
        self.reassociates = self.approximates = False
        self.reordered: Container[str] = ()  # the blocks whose sums a pragma lets be reordered
        self.objects_of: Callable[[str], frozenset[Object] | None] = lambda _: None  # a loaded pointer
        self.temporaries: Mapping[Instruction, Sequence[str]] = {}  # that start with an instruction
        self.special: Mapping[Instruction, Callable[[Translator, Instruction], tuple[list[Stmt], Value]]] = {}

    def variables(self, name: str, type_text: str) -> tuple[Var, ...]:
        """The variables that hold a phi."""
        type = value_type(type_text)
        if name not in self.values:
            place = self._update_of(name)
            self.values[name] = tuple(var(source_name(name), type.scalar, place) for _ in range(type.lanes))
        return tuple(each for each in self.values[name] if isinstance(each, Var))

    def _update_of(self, name: str) -> Location | None:
        def inputs(value: str) -> list[str]:
            phi = self.function.defined_by(value, "phi")
            return [it.value for label, it in phi.incoming.items() if label in self.blocks] if phi else []

        definitions = filter(None, map(self.function.definitions.get, reachable([name], inputs)))
        steps = (each for each in definitions if each.opcode != "phi" and each.block.label in self.blocks)
        return next(filter(None, (source_position(self.module, each) for each in steps)), None)

    def value(self, operand: Operand) -> Value:
        type, text = value_type(operand.type), operand.value
        if text[0] in "%@":
            if text not in self.values:
                self.values[text] = self._outside(operand, type)
            return self.values[text]
        if text in ("undef", "poison", "null", "zeroinitializer", "false", "true"):
            return (const(text == "true", type.scalar),) * type.lanes
        if elements := operand.elements:
            return tuple(map(self.scalar, elements))
        if address := Instruction.of_constant(text):
            return self._on_getelementptr(address)
        if text.endswith(")"):
            return (self._parameter("constant", text, type),)
        return (const(int(text), type) if type.kind == "int" else real(operand.real, type),)

    def scalar(self, operand: Operand) -> Expr:
        first, *others = self.value(operand)
        if others:
            raise Refusal(Obstacle.OPERATION, "it already computes with vectors")
        return first

    def object_size(self, pointer: str) -> Expr | None:
        """The bytes that malloc or calloc gave a pointer, if the parameters so far are enough to say."""
        call = self.function.definitions.get(pointer)
        if not call or call.callee not in ALLOCATORS or call.callee not in self.module.declarations:
            return None
        trial = copy(self)
        trial.arguments, trial.values = dict(self.arguments), dict(self.values)
        size = reduce(partial(op, "mul"), map(trial.scalar, call.call.args))
        return size if size.variables <= self.arguments.keys() else None

    def _parameter(self, name: str, text: str, type: Type) -> Var:
        if type.lanes > 1:
            raise Refusal(Obstacle.OPERATION, "it uses a vector that is computed before it")
        parameter = var(name, type)
        self.arguments[parameter] = text
        return parameter

    def _outside(self, operand: Operand, type: Type) -> Value:
        """Index arithmetic is followed out of the loop, so that `k * n` is still known to be rows."""
        definition = self.function.definitions.get(operand.value)
        assert definition is None or definition.block.label not in self.blocks, definition.text
        step = self.function.defined_by(operand.value, *INDEX_ARITHMETIC)
        if step and type.bits >= 32 and step.operands[0].type in ("i32", "i64") and len(self.values) < 2000:
            return self._arithmetic(step)
        if definition and is_part_of_an_array(self.function, self.blocks, definition):
            return self._on_getelementptr(definition)
        name = source_name(operand.value)
        if definition and definition.opcode != "alloca" and is_anonymous(operand.value):
            place = source_position(self.module, definition) if definition.opcode in _WRITTEN_OUT else None
            name = (place and (pointer_at if type == PTR else written_at)(place)) or "unnamed"
        return (self._parameter(name, operand.value, type),)

    def translate(self, instruction: Instruction) -> list[Stmt]:
        self.statements: list[Stmt] = []
        for name in self.temporaries.get(instruction, ()):
            self._declare(instruction, name)
        if instruction in self.special:
            statements, result = self.special[instruction](self, instruction)
            self.statements += statements
        else:
            result = getattr(self, f"_on_{instruction.opcode}", self._arithmetic)(instruction)
        if instruction.name:
            self.values[instruction.name] = result
        return self.statements

    def _refuse(self, instruction: Instruction, what: str, hint: str | None = None) -> Refusal:
        notes = (
            notes_at(self.module, instruction, what) if instruction.opcode not in ("load", "store") else ()
        )
        return Refusal(Obstacle.OPERATION, f"{what}{line_of(self.module, instruction)}", hint, notes=notes)

    def _held(self, instruction: Instruction, value: Expr) -> Var:
        target = var(source_name(instruction.name or "%t"), value.type)
        self.statements.append(Assign(target, value))
        return target

    def _promise(self, instruction: Instruction) -> Promise:
        flags = instruction.flags
        if flags & {"reassoc", "afn"}:
            self.reassociates = self.approximates = True
        elif flags & {"nsz", "arcp"} or ("contract" in flags and self.fuses):
            raise self._refuse(
                instruction,
                "the flags leave the rounding to the optimiser, so pglc cannot reproduce it",
                "use -ffp-contract=on for identical results, or -ffast-math to allow different ones",
            )
        is_sum = (intrinsic_name(instruction.callee) or instruction.opcode) in _SUMS
        if is_sum and instruction.block.label in self.reordered:
            self.reassociates, flags = True, flags | {"reassoc"}
        promises = {"nsw": Promise.NO_SIGNED_WRAP, "nuw": Promise.NO_UNSIGNED_WRAP}
        promises |= {"reassoc": Promise.REASSOCIATE, "nnan": Promise.NO_NANS}
        return reduce(Promise.__or__, (promises[flag] for flag in flags & promises.keys()), Promise.NONE)

    def _arithmetic(self, instruction: Instruction) -> Value:
        opcode = instruction.opcode
        if opcode not in _INTEGER | _FLOAT | DIVISIONS | CASTS | {"icmp", "fcmp", "frem"}:
            raise self._refuse(instruction, "it has an operation that regions lack")
        flags, promise = instruction.flags, self._promise(instruction)
        if opcode in CASTS:
            return self._cast(
                instruction, "sext" if "nneg" in flags and opcode == "zext" else opcode, promise
            )
        if predicate := instruction.predicate:
            if "samesign" in flags and predicate[0] == "u":
                predicate = "s" + predicate[1:]
            opcode = predicate if opcode == "icmp" else f"f{predicate}"
        elif "disjoint" in flags:
            opcode, promise = "add", Promise.NO_SIGNED_WRAP | Promise.NO_UNSIGNED_WRAP
        lanes = zip(*map(self.value, instruction.operands), strict=True)
        return tuple(self._apply(instruction, opcode, args, promise, "contract" in flags) for args in lanes)

    def _apply(
        self, instruction: Instruction, opcode: str, args: Value, promise: Promise, contracts: bool
    ) -> Expr:
        if opcode in ("eq", "ne") and args[0] in self.heap and isinstance(args[1], Const):
            return const(opcode == "ne", BOOL)
        if opcode == "frem":
            return self._math(
                instruction, "fmodf" if args[0].type == F32 else "fmod", args, args[0].type, False
            )
        if contracts and self.fuses and opcode in ("fadd", "fsub"):
            a, b = args
            if is_op(b, "fmul"):
                factor = b.args[0] if opcode == "fadd" else op("fneg", b.args[0])
                return op("fma", factor, b.args[1], a, promise=promise)
            if is_op(a, "fmul"):
                return op("fma", *a.args, b if opcode == "fadd" else op("fneg", b), promise=promise)
        result = op(opcode, *args, promise=promise)
        return self._held(instruction, result) if result.traps else result

    def _cast(self, instruction: Instruction, opcode: str, promise: Promise) -> Value:
        values, type = self.value(*instruction.operands), value_type(instruction.type)
        if len(values) != type.lanes:
            raise self._refuse(instruction, "it reinterprets a vector")
        if opcode == "inttoptr":
            raise self._refuse(instruction, "it makes a pointer from an integer")
        return tuple(op(opcode, value, type=type.scalar, promise=promise) for value in values)

    def _on_freeze(self, instruction: Instruction) -> Value:
        return self.value(*instruction.operands)

    def _on_select(self, instruction: Instruction) -> Value:
        condition, yes, no = map(self.value, instruction.operands)
        return tuple(map(select, condition * (len(yes) // len(condition)), yes, no))

    def _lane(self, instruction: Instruction, operand: Operand) -> int:
        lane = self.scalar(operand)
        if not isinstance(lane, Const):
            raise self._refuse(instruction, "it indexes a vector by a variable")
        return lane.value

    def _on_extractelement(self, instruction: Instruction) -> Value:
        vector, lane = instruction.operands
        return (self.value(vector)[self._lane(instruction, lane)],)

    def _on_extractvalue(self, instruction: Instruction) -> Value:
        """Of a struct that a call returns in registers."""
        struct, (_, position), *deeper = instruction.operands
        if struct.value not in self.values or deeper:
            raise self._refuse(instruction, "it has an operation that regions lack")
        lanes = [value_type(type).lanes for _, type in self.layout.members(struct.type)[0]]
        return self.values[struct.value][sum(lanes[: int(position)]) :][: lanes[int(position)]]

    def _on_insertelement(self, instruction: Instruction) -> Value:
        vector, item, lane = instruction.operands
        lanes = list(self.value(vector))
        lanes[self._lane(instruction, lane)] = self.scalar(item)
        return tuple(lanes)

    def _on_shufflevector(self, instruction: Instruction) -> Value:
        first, second, choice = map(self.value, instruction.operands)
        return tuple((first + second)[lane.value] for lane in choice if isinstance(lane, Const))

    def _on_getelementptr(self, instruction: Instruction) -> Value:
        pointer, offset = self.scalar(instruction.operands[0]), poly(0)
        for subscript, stride in self.layout.strides(instruction):
            offset += poly(extend(self.scalar(subscript), signed=True)) * stride
        return (op("ptradd", pointer, offset.expr()),)

    def _pieces(self, instruction: Instruction, type: Type) -> Iterator[tuple[Expr, int]]:
        """The address and alignment of each scalar that a load or store moves."""
        if flags := instruction.flags:
            raise self._refuse(
                instruction, f"it has {'an atomic' if 'atomic' in flags else 'a volatile'} access"
            )
        if type.bits == 1 and type.lanes > 1:
            raise self._refuse(instruction, "it accesses a vector of bits")
        address, align = self.scalar(instruction.address), min(instruction.align, type.bytes)
        return ((op("ptradd", address, index(lane * type.bytes)), align) for lane in range(type.lanes))

    def _tag(self, instruction: Instruction) -> Tag | None:
        """An access that has no type is like one through `char`."""
        tag = (access_tag(self.module, instruction) or Tag(())) if self.typed else None
        return tag and replace(tag, position=source_position(self.module, instruction))

    def _member_name(self, access: Instruction) -> str | None:
        """Clang names the address of a member for it. That of a first member is gone by now."""
        address = self.function.defined_by(access.address.value, "getelementptr")
        is_member = address and all(each[0] != "%" for each in address.values[1:])
        return source_name(address.name) if address and address.name and is_member else None

    def _on_load(self, instruction: Instruction) -> Value:
        type = value_type(instruction.type)
        tag = self._tag(instruction)
        if tag and tag.member and (member := self._member_name(instruction)):
            tag = replace(tag, name=member)
        if tag and type == PTR and instruction.name:
            tag = replace(tag, objects=self.objects_of(instruction.name))
        stored = integer(8) if type.bits == 1 else type.scalar
        values = [
            self._held(instruction, load(stored, *piece, tag)) for piece in self._pieces(instruction, type)
        ]
        return tuple(op("trunc", value, type=type.scalar) if type.bits == 1 else value for value in values)

    def _on_store(self, instruction: Instruction) -> Value:
        operand = instruction.operands[0]
        pieces = self._pieces(instruction, value_type(operand.type))
        for (address, align), value in zip(pieces, self.value(operand), strict=True):
            stored = extend(value, False, integer(8)) if value.type.bits == 1 else value
            self.statements.append(Store(address, stored, align, self._tag(instruction)))
        return ()

    def _on_call(self, instruction: Instruction) -> Value:
        call = instruction.call
        name = intrinsic_name(call.callee)
        if call.callee in (*ALLOCATORS, "@free"):
            return self._temporary(instruction)
        if name == "stacksave":
            return (const(0, PTR),)
        if name in IGNORED_INTRINSICS:
            return ()
        if name == "lifetime.start":
            return self._declare(instruction, call.args[-1].value)
        if name in ("memcpy", "memset"):
            return self._fill(instruction)
        if name == "threadlocal.address":
            key = f"thread_local {call.args[0].value}"
            if key not in self.values:
                parameter = self._parameter(source_name(call.args[0].value), call.args[0].value, PTR)
                self.thread_locals.add(parameter)
                self.values[key] = (parameter,)
            return self.values[key]
        promise = self._promise(instruction)
        type = value_type(instruction.type).scalar
        operands = call.args[:1] if name in ("abs", "ctlz", "cttz", "expect") else call.args
        lanes = zip(*map(self.value, operands), strict=True)
        return tuple(self._function(instruction, name, args, type, promise) for args in lanes)

    def _function(
        self, instruction: Instruction, name: str | None, args: Value, type: Type, promise: Promise
    ) -> Expr:
        if name == "expect":
            return args[0]
        if name in EXACT_INTRINSICS:
            return op(EXACT_INTRINSICS[name], *args, promise=promise)
        if name:
            return self._math(instruction, name + "f" * (args[0].type == F32), args, type, False)
        call = instruction.call
        attributes = self.module.attributes_of(call, self.module.declared(call.callee))
        return self._math(instruction, call.callee[1:], args, type, "memory(none)" not in attributes)

    def _math(
        self, instruction: Instruction, function: str, args: Value, type: Type, sets_errno: bool
    ) -> Expr:
        target = var(function, type)
        call = Call(target, function, args, sets_errno)
        if function not in ("sqrt", "sqrtf"):
            self.statements.append(call)
            return target
        if sets_errno and not never_negative(args[0]):
            self.statements.append(If(op("folt", args[0], real(0, type)), (call,)))
        return op("sqrt", args[0])

    def _declare(self, instruction: Instruction, name: str) -> Value:
        allocation = self.function.defined_by(name, "alloca")
        if not allocation or name in self.values:
            raise self._refuse(instruction, "it reuses a local array")
        size = self.layout.size(allocation.element_type)
        if size > _LARGEST_LOCAL or allocation.operands or allocation.align > 64:
            raise self._refuse(instruction, f"it declares a local array of over {_LARGEST_LOCAL} bytes")
        pointer = var(source_name(name), PTR)
        self.values[name] = (pointer,)
        self.locals[pointer] = name
        self.statements.append(Local(pointer, size))
        return ()

    def _sized(self, instruction: Instruction, factors: Sequence[Expr]) -> Var:
        """An array whose size is only known at run time is a local one, if the guard finds it small."""
        pointer, size = var(source_name(instruction.name or "%t"), PTR), poly(1)
        for factor in factors:
            size *= extend(factor, signed=False)
        limits = (
            Assume(extend(each, signed=False), 0, _LARGEST_LOCAL, is_size=True)
            for each in (*factors, size.expr())
        )
        self.statements += [
            *limits,
            Local(pointer, _LARGEST_LOCAL if size.constant is None else min(size.constant, _LARGEST_LOCAL)),
        ]
        self.locals[pointer] = instruction.name or ""
        return pointer

    def _on_alloca(self, instruction: Instruction) -> Value:
        if not any(each.startswith("@llvm.stacksave") for each in instruction.block.callees):
            raise self._refuse(instruction, "it calls alloca()")
        # It has no count if that has turned out to be constant.
        count = self.scalar(*instruction.operands) if instruction.operands else index(1)
        return (self._sized(instruction, [count, index(self.layout.size(instruction.element_type))]),)

    def _temporary(self, instruction: Instruction) -> Value:
        """malloc, calloc or free."""
        args = [self.scalar(each) for each in instruction.call.args]
        if instruction.call.callee == "@free":
            if args[0] not in self.heap:
                raise Refusal(Obstacle.CALL, f"it calls free(){line_of(self.module, instruction)}")
            self.heap[args[0]] = True
            return ()
        pointer = self._sized(instruction, args)
        self.heap[pointer] = False
        if instruction.call.callee == "@calloc":
            self._move(pointer, const(0, I8), poly(args[0]) * args[1], 8)
        return (pointer,)

    def _fill(self, instruction: Instruction) -> Value:
        target, source, size, volatile = map(self.scalar, instruction.call.args)
        if volatile is not const(0, volatile.type):
            raise self._refuse(instruction, "it has a volatile access")
        self._move(target, source, poly(extend(size, signed=False)), instruction.align)
        return ()

    def _move(self, target: Expr, source: Expr, size_bytes: Poly, align: int) -> None:
        """A memcpy from a pointer or a memset to a byte, in the widest units that fit."""
        copies = source.type == PTR
        unit = next(u for u in (8, 4, 2, 1) if u <= align and size_bytes.divided(u) is not None)
        count, type = size_bytes.divided(unit), integer(8 * unit)
        assert count is not None

        def move(position: Expr) -> list[Stmt]:
            offset = (poly(position) * unit).expr()
            if not copies:
                pattern = op("mul", extend(source, False, type), const(int("01" * unit, 16), type))
                return [Store(op("ptradd", target, offset), pattern, 1)]
            item = var("item", type)
            return [
                Assign(item, load(type, op("ptradd", source, offset), 1)),
                Store(op("ptradd", target, offset), item, 1),
            ]

        if count.constant is not None and 0 <= count.constant * unit <= _LARGEST_UNROLLED_COPY:
            self.statements += [stmt for position in range(count.constant) for stmt in move(index(position))]
        else:
            position = new_index("item")
            self.statements.append(For(position, index(0), count.expr(), tuple(move(position))))
