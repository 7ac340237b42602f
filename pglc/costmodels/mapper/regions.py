"""The graph of a region, and its sizes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pglc.costmodels.cpu.sizes import Guess, completed, guess_for
from pglc.costmodels.gpu.kernel import BlockCounts, evaluated
from pglc.costmodels.mapper.graph import RATES, GraphBuilder, Loop, kind_of, kind_of_call
from pglc.ir.build import real
from pglc.ir.counting import OperationCount
from pglc.ir.dataflow import carried
from pglc.ir.expr import Const, Element, Expr, Load, Op, Var
from pglc.ir.gpu import Offload
from pglc.ir.operations import UNKNOWN_TRIPS, OpClass, class_of
from pglc.ir.poly import Poly, base_and_offset
from pglc.ir.region import Schedule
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

    @property
    def indices(self) -> set[Var]:
        return {stmt.index for stmt in self.statements if isinstance(stmt, For)}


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


def region_at_scales(offload: Offload, schedule: Schedule) -> tuple[GraphBuilder, Callable[[float], Guess]]:
    """The sizes grow together, from those that the program hints at or that the scheduler guessed."""
    region, likely = offload.region, guess_for(offload.region).likely
    return kernel_of(offload, schedule), lambda scale: Guess(None, completed(region, _scaled(likely, scale)))


class _Reader(OperationCount[_Scope, int]):
    """What it makes of a value is the number of its node."""

    def __init__(self, kernel: GraphBuilder, body: Block, constants: frozenset[Var]) -> None:
        self.kernel = kernel
        self.trips = BlockCounts(body, (), constants).trips
        self.assignments = Counter(target for stmt in walk(body) for target in stmt.targets)
        self.locals = {stmt.target for stmt in walk(body) if isinstance(stmt, Local)}
        self.variables: dict[Expr, int | None] = {}
        self.values: defaultdict[tuple[int, ...], dict[Expr, int | None]] = defaultdict(dict)

    def counted(self, scope: _Scope) -> dict[Expr, int | None]:
        return self.values[scope.loops]

    def value(self, node: Expr, scope: _Scope) -> int | None:
        """It is computed in the innermost loop that can change it."""
        if not isinstance(node, Op | Load):
            return self.variables.get(node)
        if isinstance(node, Op) and class_of(node.opcode) is OpClass.COPY:
            return self.value(node.args[0], scope)
        depth = len(scope.loops)
        while depth and all(each.invariant for each in node.loads):
            if not node.variables.isdisjoint(scope.statements[depth - 1].assigns):
                break
            depth -= 1
        scope = _Scope(scope.statements[:depth], scope.loops[:depth], None, scope.is_conditional)
        return super().value(node, scope) if depth or isinstance(node, Load) else None

    def operands(self, user: Stmt | Expr, scope: _Scope) -> Iterable[Expr]:
        """Affine subscripts get no nodes, since they cost next to nothing."""
        if isinstance(user, Load | Store):
            irregular = (each for each in base_and_offset(user.address)[1].atoms if each not in scope.indices)
            return (user.value, *irregular) if isinstance(user, Store) else irregular
        if isinstance(user, Op | Call):
            return user.args
        return user.values if isinstance(user, Assign | If) else ()

    def operation(self, node: Expr, operands: Sequence[int | None], scope: _Scope) -> int:
        if isinstance(node, Load):
            return self._access("load", node.type, node.address, scope, operands)
        assert isinstance(node, Op)
        kind = kind_of(node.opcode, isinstance(node.args[-1], Const))
        return self._node(kind, node.args[0].type if kind == "compare" else node.type, scope, operands)

    def statement(
        self, stmt: Stmt, operands: Sequence[int | None], scope: _Scope
    ) -> Iterator[tuple[Block, _Scope]]:
        if isinstance(stmt, For | While):
            node, inside = self._loop(stmt, scope)
            yield tuple(stmt.children), inside
            if isinstance(stmt, While):
                self.kernel.connect(node, [self.value(stmt.condition, inside)])
        elif isinstance(stmt, If):
            branch = self._node("branch", BOOL, scope, operands)
            yield tuple(stmt.children), replace(scope, control=branch, is_conditional=True)
        elif isinstance(stmt, Store):
            self._access("store", stmt.value.type, stmt.address, scope, operands)
        elif isinstance(stmt, Call):
            kind = kind_of_call(stmt.function)
            self._assign(stmt.target, self._node(kind, stmt.target.type, scope, operands), scope)
        elif isinstance(stmt, Assign):
            self._assign(stmt.target, operands[0], scope)

    def _loop(self, stmt: For | While, scope: _Scope) -> tuple[int, _Scope]:
        if isinstance(stmt, For):
            shared = (each.address for each in stmt.stores if self.locals.isdisjoint(each.address.variables))
            is_parallel = not carried(stmt) and all(stmt.index in each.variables for each in shared)
            number = self.kernel.add_loop(Loop(True, is_parallel), self.trips[stmt.index])
        else:
            number = self.kernel.add_loop(Loop(False, False), real(UNKNOWN_TRIPS))
        scope = replace(scope, statements=(*scope.statements, stmt), loops=(*scope.loops, number))
        node = self._node("loop", I64, scope, ())
        inside = replace(scope, control=node)
        # What passes between iterations gets a node in this loop, as a phi would.
        for name in (target for each in walk(stmt.children) for target in each.targets):
            if self.assignments[name] > 1 and name in self.variables and name in stmt.reads:
                self._merge(name, inside)
        return node, inside

    def _merge(self, name: Var, scope: _Scope) -> int:
        earlier = self.variables.get(name)
        node = self.kernel.nodes[earlier] if earlier is not None else None
        if earlier is not None and node and node.kind == "variable" and node.loops == scope.loops:
            return earlier
        merged = self.variables[name] = self._node("variable", name.type, scope, [earlier])
        return merged

    def _assign(self, name: Var, value: int | None, scope: _Scope) -> None:
        if self.assignments[name] > 1 and (name in self.variables or scope.is_conditional):
            self.kernel.connect(self._merge(name, scope), [value])
        else:
            self.variables[name] = value

    def _node(self, kind: str, type: Type, scope: _Scope, operands: Sequence[int | None]) -> int:
        node = self.kernel.add(kind, type, scope.loops, scope.is_conditional)
        is_effect = kind in ("store", "variable", "branch", "loop")
        self.kernel.connect(node, [*operands, scope.control if is_effect else None])
        return node

    def _access(
        self, kind: str, type: Type, address: Expr, scope: _Scope, operands: Sequence[int | None]
    ) -> int:
        (base, offset), node = base_and_offset(address), self._node(kind, type, scope, operands)
        array = address.array.base if isinstance(address, Element) else base
        slopes = [_slope(base, offset, each, scope.indices) for each in scope.statements]
        self.kernel.place(node, None if array in self.locals else array, slopes)
        return node


def _slope(base: Expr, offset: Poly, loop: Stmt, indices: set[Var]) -> Poly | None:
    if any(each not in indices and each.variables & loop.assigns for each in (base, *offset.atoms)):
        return None
    return offset.slope(loop.index) if isinstance(loop, For) else Poly()
