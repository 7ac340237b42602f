"""The graph of a region, and its sizes."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from pglc.costmodels.cpu.sizes import Guess, guess_for
from pglc.costmodels.gpu.kernel import BlockCounts, evaluated
from pglc.costmodels.mapper.graph import RATES, GraphBuilder, Loop, kind_of, kind_of_call
from pglc.ir.build import real
from pglc.ir.dataflow import carried, final_values
from pglc.ir.expr import Const, Element, Expr, Load, Op, Var
from pglc.ir.gpu import Offload
from pglc.ir.operations import UNKNOWN_TRIPS, OpClass, class_of
from pglc.ir.poly import Poly, base_and_offset
from pglc.ir.region import Region, Schedule
from pglc.ir.stmt import Assign, Block, Call, For, If, Local, Stmt, Store, While, walk
from pglc.ir.types import BOOL, I64, Type

_WIDEST_WINDOW = 32  # a size up to this is a margin, a window or a count of channels, and does not grow


@dataclass(frozen=True)
class _Scope:
    """`control` is the node of the nearest loop or branch."""

    statements: tuple[Stmt, ...] = ()
    loops: tuple[int, ...] = ()
    control: int | None = None
    is_conditional: bool = False


def kernel_of(offload: Offload, schedule: Schedule) -> GraphBuilder:
    cycles, seconds = (partial(evaluated, each, rates=RATES) for each in (schedule.cycles, offload.seconds))
    kernel = GraphBuilder(cycles, seconds, max(schedule.serial_speedup, 1), is_opencl=False)
    _Reader(kernel, offload.region.body, offload.region.constants).block(offload.region.body, _Scope())
    return kernel


def _scaled(likely: Mapping[Var, int], scale: float) -> dict[Var, int]:
    return {
        name: min(max(round(value * scale), 2), 1 << name.type.bits - 2) if value > _WIDEST_WINDOW else value
        for name, value in likely.items()
    }


def guesser(region: Region) -> Callable[[Mapping[Var, int]], Guess]:
    """Completes a region's sizes with those that its prologue computes from them."""
    derived = {
        name: value
        for name, value in final_values(region.prologue).items()
        if name.type.kind == "int" and not value.loads and value is not name
    }

    def completed(likely: Mapping[Var, int]) -> Guess:
        given = Guess(None, likely)
        found = {name: value for name, each in derived.items() if (value := given.value(each)) is not None}
        return Guess(None, {**likely, **found})

    return completed


def region_at_scales(offload: Offload, schedule: Schedule) -> tuple[GraphBuilder, Callable[[float], Guess]]:
    """The sizes grow together, from those that the program hints at or that the scheduler guessed."""
    likely, completed = guess_for(offload.region).likely, guesser(offload.region)
    return kernel_of(offload, schedule), lambda scale: completed(_scaled(likely, scale))


class _Reader:
    def __init__(self, kernel: GraphBuilder, body: Block, constants: frozenset[Var]) -> None:
        self.kernel = kernel
        self.trips = BlockCounts(body, (), constants).trips
        self.assignments = Counter(target for stmt in walk(body) for target in stmt.targets)
        self.locals = {stmt.target for stmt in walk(body) if isinstance(stmt, Local)}
        self.variables: dict[Expr, int | None] = {}
        self.values: dict[tuple[Expr, tuple[int, ...]], int | None] = {}

    def block(self, block: Block, scope: _Scope) -> None:
        for stmt in block:
            if isinstance(stmt, For | While):
                self._loop(stmt, scope)
            elif isinstance(stmt, If):
                branch = self._node("branch", BOOL, scope, stmt.values)
                for each in stmt.blocks:
                    self.block(each, _Scope(scope.statements, scope.loops, branch, True))
            elif isinstance(stmt, Store):
                self._access("store", stmt.value.type, stmt.address, scope, stmt.value)
            elif isinstance(stmt, Call):
                kind = kind_of_call(stmt.function)
                self._assign(stmt.target, self._node(kind, stmt.target.type, scope, stmt.args), scope)
            elif isinstance(stmt, Assign):
                self._assign(stmt.target, self._value(stmt.value, scope), scope)

    def _loop(self, stmt: For | While, scope: _Scope) -> None:
        if isinstance(stmt, For):
            shared = (each.address for each in stmt.stores if self.locals.isdisjoint(each.address.variables))
            is_parallel = not carried(stmt) and all(stmt.index in each.variables for each in shared)
            number = self.kernel.add_loop(Loop(True, is_parallel), self.trips[stmt.index])
        else:
            number = self.kernel.add_loop(Loop(False, False), real(UNKNOWN_TRIPS))
        statements, loops = (*scope.statements, stmt), (*scope.loops, number)
        node = self._node("loop", I64, _Scope(statements, loops, scope.control, scope.is_conditional), ())
        inside = _Scope(statements, loops, node, scope.is_conditional)
        # What passes between iterations gets a node in this loop, as a phi would.
        for name in (target for each in walk(stmt.children) for target in each.targets):
            if self.assignments[name] > 1 and name in self.variables and name in stmt.reads:
                self._merge(name, inside)
        for each in stmt.blocks:
            self.block(each, inside)
        if isinstance(stmt, While):
            self.kernel.connect(node, [self._value(stmt.condition, inside)])

    def _merge(self, name: Var, scope: _Scope) -> int:
        earlier = self.variables.get(name)
        node = self.kernel.nodes[earlier] if earlier is not None else None
        if earlier is not None and node and node.kind == "variable" and node.loops == scope.loops:
            return earlier
        merged = self.variables[name] = self._node("variable", name.type, scope, (name,))
        return merged

    def _assign(self, name: Var, value: int | None, scope: _Scope) -> None:
        if self.assignments[name] > 1 and (name in self.variables or scope.is_conditional):
            self.kernel.connect(self._merge(name, scope), [value])
        else:
            self.variables[name] = value

    def _node(self, kind: str, type: Type, scope: _Scope, operands: tuple[Expr, ...]) -> int:
        sources = [self._value(each, scope) for each in operands]
        node = self.kernel.add(kind, type, scope.loops, scope.is_conditional)
        is_effect = kind in ("store", "variable", "branch", "loop")
        self.kernel.connect(node, [*sources, scope.control if is_effect else None])
        return node

    def _value(self, value: Expr, scope: _Scope) -> int | None:
        """It is computed in the innermost loop that can change it."""
        if not isinstance(value, Op | Load):
            return self.variables.get(value)
        if isinstance(value, Op) and class_of(value.opcode) is OpClass.COPY:
            return self._value(value.args[0], scope)
        depth = len(scope.loops)
        while depth and all(each.invariant for each in value.loads):
            if not value.variables.isdisjoint(scope.statements[depth - 1].assigns):
                break
            depth -= 1
        scope = _Scope(scope.statements[:depth], scope.loops[:depth], None, scope.is_conditional)
        if (key := (value, scope.loops)) not in self.values:
            if isinstance(value, Load):
                self.values[key] = self._access("load", value.type, value.address, scope)
            else:
                kind = kind_of(value.opcode, isinstance(value.args[-1], Const))
                type = value.args[0].type if kind == "compare" else value.type
                self.values[key] = self._node(kind, type, scope, value.args) if depth else None
        return self.values[key]

    def _access(self, kind: str, type: Type, address: Expr, scope: _Scope, *stored: Expr) -> int:
        """Affine subscripts get no nodes, since they cost next to nothing."""
        base, offset = base_and_offset(address)
        indices = {stmt.index for stmt in scope.statements if isinstance(stmt, For)}
        node = self._node(kind, type, scope, (*stored, *(e for e in offset.atoms if e not in indices)))
        array = address.array.base if isinstance(address, Element) else base
        slopes = [_slope(base, offset, each, indices) for each in scope.statements]
        self.kernel.place(node, None if array in self.locals else array, slopes)
        return node


def _slope(base: Expr, offset: Poly, loop: Stmt, indices: set[Var]) -> Poly | None:
    if any(each not in indices and each.variables & loop.assigns for each in (base, *offset.atoms)):
        return None
    return offset.slope(loop.index) if isinstance(loop, For) else Poly()
