"""One function of region code: statements as MLIR's structured control flow, and calls of the runtime."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from pglc.backends import values
from pglc.backends.abi import EXTENT_FIELDS, STAMP_LENGTH
from pglc.backends.builder import Builder
from pglc.ir.build import index, op
from pglc.ir.expr import Array, Const, Element, Expr, Load, Op, Var, const
from pglc.ir.poly import base_and_offset
from pglc.ir.region import Require
from pglc.ir.stmt import (
    Assign,
    Atomic,
    Block,
    Call,
    For,
    If,
    Invoke,
    Local,
    Parallel,
    Stmt,
    Store,
    Wavefront,
    While,
)
from pglc.ir.types import BOOL, F64, I32, I64, PTR, Type
from pglc.toolchain.mlir import Value

_FINAL_LOOP = "#llvm.loop_annotation<vectorize = <disable = true>, unroll = <disable = true>>"


class Outliner(Protocol):
    scopes: Mapping[Array, Mapping[str, str]]

    def task(self, stmt: Parallel | Wavefront) -> tuple[str, list[Var]]:
        """The function that runs a task, and the variables that its context must hold after the call."""


class FunctionWriter:
    """Variables live on the stack, for LLVM to put in registers. A value is computed once while it is valid.

    `call` and `worker` are what the runtime calls this execution and this thread.
    """

    def __init__(
        self,
        builder: Builder,
        entry: Any,
        outliner: Outliner | None = None,
        call: Value = None,
        worker: Value = None,
    ) -> None:
        self.builder = builder
        self.entry = entry
        self.outliner = outliner
        self.call = call
        self.worker = worker
        self.homes: dict[Var, Value] = {}
        self.known: dict[Expr, Value] = {}
        self.mentioned: set[Var] = set()
        self.errno: Value = None

    def stack(self, size_bytes: int, align: int = 64) -> Value:
        with self.builder.inside(self.entry, at_start=True):
            size = self.builder.integer(max(size_bytes, 1))
            return self.builder.value("llvm.alloca", PTR, size, elem_type="i8", alignment=f"{align} : i64")

    def _home(self, name: Var) -> Value:
        if name not in self.homes:
            builder = self.builder
            with builder.inside(self.entry, at_start=True):
                self.homes[name] = builder.value(
                    "llvm.alloca", PTR, builder.integer(1), elem_type=str(builder.type(name.type))
                )
                builder.operation("llvm.store", [builder.constant(const(0, name.type)), self.homes[name]])
        return self.homes[name]

    def assign(self, name: Var, value: Value) -> None:
        self.builder.operation("llvm.store", [value, self._home(name)])
        self.bind(name, value)

    def bind(self, name: Var, value: Value) -> None:
        """For a variable that nothing else sets while it is in use."""
        self._forget({name}, memory=False)
        self.known[name] = value
        self.mentioned.add(name)

    def _forget(self, changed: Set[Var], memory: bool) -> None:
        if memory or not self.mentioned.isdisjoint(changed):
            self.known = {
                n: v
                for n, v in self.known.items()
                if changed.isdisjoint(n.variables) and not (memory and n.loads)
            }

    @contextmanager
    def _scope(self, block: Any, end: str | None = "scf.yield") -> Iterator[None]:
        outer = self.known
        self.known = dict(outer)
        with self.builder.inside(block):
            yield
            if end:
                self.builder.operation(end)
        self.known = outer

    @contextmanager
    def _if(self, condition: Value) -> Iterator[Any]:
        operation = self.builder.operation("scf.if", [condition], None, 2)
        with self._scope(self.builder.block(operation, 0)):
            yield operation

    def value(self, node: Expr) -> Value:
        if node not in self.known:
            result = self._computed(node)
            self.known[node] = result
        return self.known[node]

    def _computed(self, node: Expr) -> Value:
        builder = self.builder
        if isinstance(node, Const):
            return builder.constant(node)
        if isinstance(node, Var):
            self.mentioned.add(node)
            return builder.value("llvm.load", node.type, self._home(node))
        if isinstance(node, Element):
            base, offset = base_and_offset(node)
            return self.value(op("ptradd", base, offset.expr()))
        if isinstance(node, Load):
            return values.load(builder, node, *map(self.value, node.args), **self._scopes(node.address))
        assert isinstance(node, Op)
        if node.opcode == "shuffle":
            return values.shuffle(builder, node, self.value(node.args[0]))
        args = [self.value(each) for each in node.args]
        match node.opcode:
            case "worker":
                return self.worker
            case "threads":
                with builder.inside(self.entry, at_start=True):  # LLVM could not hoist it past the stores
                    return builder.load(I64, self.call, 8)
            case "errno":
                return builder.call("__errno_location", PTR, [])
            case "workspace":
                return builder.call("pglc_workspace", PTR, [(PTR, self.call), (I64, args[0])])
            case "readable":
                return self._asks("pglc_readable", args[0], args[1])
            case "disjoint":
                return self._asks(
                    "pglc_disjoint", self.record(args), builder.integer(len(args) // EXTENT_FIELDS)
                )
        return values.operation(builder, node, args)

    def _scopes(self, address: Expr) -> Mapping[str, str]:
        return (
            self.outliner.scopes.get(address.array, {})
            if self.outliner and isinstance(address, Element)
            else {}
        )

    def _asks(self, function: str, pointer: Value, number: Value) -> Value:
        return self._is_set(self.builder.call(function, I32, [(PTR, pointer), (I64, number)]))

    def _is_set(self, number: Value) -> Value:
        return self.builder.value(
            "arith.cmpi", BOOL, number, self.builder.integer(0, I32), predicate="1 : i64"
        )

    def record(self, fields: Sequence[Value]) -> Value:
        """Stack memory with one slot for each value."""
        memory = self.stack(8 * len(fields), align=8)
        for at, field in enumerate(fields):
            self.builder.store(field, self.builder.slot(memory, at), 8)
        return memory

    def guarded(self, guard: Block, write: Callable[[], None]) -> None:
        """What follows a Require runs only if it holds."""
        with ExitStack() as passed:
            for stmt in guard:
                if isinstance(stmt, Require):
                    passed.enter_context(self._if(self.value(stmt.condition)))
                else:
                    self._statement(stmt)
            write()

    def block(self, block: Block) -> None:
        for stmt in block:
            self._statement(stmt)

    def _statement(self, stmt: Stmt) -> None:
        if isinstance(stmt, Assign):
            self.assign(stmt.target, self.value(stmt.value))
        elif isinstance(stmt, Local):
            self.assign(stmt.target, self.stack(stmt.bytes))
        elif isinstance(stmt, Atomic):
            values.atomic(self.builder, stmt, *map(self.value, stmt.values))
            self._forget(set(), memory=True)
        elif isinstance(stmt, Store):
            values.store(self.builder, stmt, *map(self.value, stmt.values), **self._scopes(stmt.address))
            self._forget(set(), memory=True)
        elif isinstance(stmt, Call):
            self._math(stmt)
        elif isinstance(stmt, Invoke):
            self._invoke(stmt)
        elif isinstance(stmt, If):
            with self._if(self.value(stmt.condition)) as operation:
                self.block(stmt.then)
            if stmt.otherwise:
                with self._scope(self.builder.block(operation, 1)):
                    self.block(stmt.otherwise)
            self._forget(stmt.assigns, bool(stmt.stores))
        elif isinstance(stmt, For):
            self._for(stmt)
        elif isinstance(stmt, While):
            self._while(stmt)
        else:
            assert isinstance(stmt, Parallel | Wavefront), stmt
            self._launch(stmt)

    def _for(self, loop: For) -> None:
        bounds = [self.value(each) for each in (loop.lower, loop.upper, index(loop.step))]
        self._forget(loop.assigns, bool(loop.stores))
        with self.builder.at(loop.location):
            attributes = {"loop_annotation": _FINAL_LOOP} if loop.final else {}
            body = self.builder.block(
                self.builder.operation("scf.for", bounds, None, 1, **attributes), 0, [I64]
            )
            with self._scope(body):
                self.bind(loop.index, body.arguments[0])
                self.block(loop.body)

    def _while(self, loop: While) -> None:
        self._forget(loop.assigns, bool(loop.stores))
        with self.builder.at(loop.location):
            operation = self.builder.operation("scf.while", (), None, 2)
            with self._scope(self.builder.block(operation, 0), end=None):
                self.block(loop.head)
                self.builder.operation("scf.condition", [self.value(loop.condition)])
            with self._scope(self.builder.block(operation, 1)):
                self.block(loop.tail)

    def _math(self, call: Call) -> None:
        builder = self.builder
        arguments = [(each.type, self.value(each)) for each in call.args]
        # Unrolling may show LLVM a constant that the plain build never saw.
        result = builder.call(call.function, call.target.type, arguments, nobuiltin="unit")
        self._note_errno(call)
        self.assign(call.target, result)

    def _invoke(self, call: Invoke) -> None:
        builder, record = self.builder, self.stack(call.bytes)
        places = [builder.offset(record, builder.integer(offset)) for offset in call.offsets]
        for argument, place in zip(call.args, places, strict=False):
            builder.store(self.value(argument), place)
        builder.call_through(self.value(call.thunk), record)
        self._note_errno(call)
        for result, place in zip(call.results, places[len(call.args) :], strict=True):
            self.assign(result, builder.load(result.type, place))

    def _note_errno(self, call: Call | Invoke) -> None:
        builder = self.builder
        if call.sets_errno:
            if self.errno is None:
                with builder.inside(self.entry, at_start=True):
                    self.errno = builder.call("__errno_location", PTR, [])
            code = builder.load(I32, self.errno, 4)
            with self._if(self._is_set(code)):
                stamp = self.record(
                    [self.value(each) for each in (*call.stamp, *[index(0)] * STAMP_LENGTH)[:STAMP_LENGTH]]
                )
                builder.call(
                    "pglc_math_error", None, [(PTR, self.call), (I64, self.worker), (I32, code), (PTR, stamp)]
                )
                builder.store(builder.integer(0, I32), self.errno, 4)

    def _launch(self, stmt: Parallel | Wavefront) -> None:
        assert self.outliner
        name, captured = self.outliner.task(stmt)
        task = self.builder.value("llvm.mlir.addressof", PTR, global_name=f'@"{name}"')
        context = self.record([self.call, *map(self.value, captured)])
        *counts, cycles = map(self.value, stmt.values)
        arguments: list[tuple[Type, Value]] = [
            (PTR, self.call),
            (PTR, task),
            (PTR, context),
            *((I64, each) for each in counts),
            (F64, cycles),
        ]
        self.builder.call(
            "pglc_parallel" if isinstance(stmt, Parallel) else "pglc_wavefront", None, arguments
        )
        self._forget(set(), memory=True)
