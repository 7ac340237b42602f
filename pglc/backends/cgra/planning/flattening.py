"""Turns a nest into one loop without branches.

for (i...) { s = 0; for (j...) s += a[i][j]; y[i] = s; }
->  for (i, j...) { s = (j is first ? 0 : s) + a[i][j]; if (j is last) y[i] = s; }
"""

from collections.abc import Set
from dataclasses import dataclass, replace

from pglc.backends.cgra.planning.functions import APPROXIMATIONS
from pglc.backends.cgra.planning.graph import Arithmetic, Graph, check_type
from pglc.backends.cgra.planning.memory import ON_ARRAY, Conflicts, Layout, Use, linear, varies
from pglc.backends.cgra.planning.nest import CounterChain, unmappable
from pglc.ir.build import TRUE, Rewriter, both, negate, never_negative, op, select, with_args
from pglc.ir.cgra import Carried, Dataflow, Edge, Gate, Node, Operand, Port, Restart, Source, State, Wire
from pglc.ir.dataflow import inputs
from pglc.ir.expr import Expr, Load, Var, const, new_index, ordered, var
from pglc.ir.poly import Poly, base_and_offset, poly
from pglc.ir.remarks import Location
from pglc.ir.stmt import Assign, Block, Call, If, Store
from pglc.ir.types import BOOL, F32, I32, Type

_Values = dict[Var, Expr]


@dataclass(frozen=True)
class Flat:
    """A kernel on one lane. `results` are the live variables' states. The host runs `prologue` first."""

    kernel: Dataflow
    prologue: Block
    results: dict[Var, int]
    has_tangled_arrays: bool


@dataclass(frozen=True)
class _Pending:
    """An access, which becomes a node only if something needs it."""

    use: Use
    predicate: Expr
    value: Expr | None


def flattened(
    nest: CounterChain, conflicts: Conflicts, live: Set[Var], location: Location, arithmetic: Arithmetic
) -> Flat:
    flattener = _Flattener(nest, conflicts, arithmetic)
    return flattener.flat(ordered(nest.loop.assigns & live), location)


class _Flattener(Graph):
    """Runs the nest symbolically. Nodes are made afterwards, from the stores and the results backwards."""

    def __init__(self, nest: CounterChain, conflicts: Conflicts, arithmetic: Arithmetic) -> None:
        super().__init__([new_index(each.loop.index.name) for each in nest.levels], arithmetic)
        self.nest, self.conflicts = nest, conflicts
        self.accesses: dict[Var, _Pending] = {}
        self.loaded: dict[tuple[Expr, Type, Expr], Var] = {}
        self.restarts: dict[Expr, tuple[int, Expr, Expr]] = {}
        self.ends: dict[Expr, int] = {}
        self.host_reads: dict[Expr, Var] = {}
        self.steady: set[Var] = set()
        self.states: list[Var] = []
        self.access_nodes: dict[Var, int] = {}
        self.depth, self.gate = 0, Gate.ALWAYS
        self.previous = {name: self._unknown(name.type) for name in ordered(nest.loop.assigns)}
        self.owners: dict[Expr, Var] = {value: name for name, value in self.previous.items()}
        self.final = self._level(0, dict(self.previous))

    def _unknown(self, type: Type) -> Var:
        return var(ON_ARRAY, type)

    def _level(self, at: int, values: _Values) -> _Values:
        level, inner = self.nest.levels[at], self.nest.levels[at + 1 :]
        lower = self._value(level.loop.lower, values, TRUE) if at else level.loop.lower
        if not at and (lower.traps or not self.nest.loop.assigns.isdisjoint(lower.variables)):
            lower = self.host_reads.setdefault(lower, var("first", lower.type))
        values = values | {level.loop.index: (poly(lower) + self.counters[at]).expr()}
        self._enter(at + 1, Gate.FIRST if inner else Gate.ALWAYS)
        started = self._block(level.before, values, TRUE)
        if not inner:
            return started
        for name, value in started.items():
            if value is not values[name]:
                is_steady = all(each in self.steady or each.name != ON_ARRAY for each in value.variables)
                if not is_steady or name in inner[0].loop.assigns:
                    started[name] = self._unknown(name.type)
                    self.restarts[started[name]] = (at + 1, value, values[name])
        values = self._level(at + 1, started)
        self._enter(at + 1, Gate.LAST)
        ended = self._block(level.after, values, TRUE)
        is_last = self._unknown(BOOL)
        self.ends[is_last] = at + 1
        return {name: select(is_last, value, values[name]) for name, value in ended.items()}

    def _enter(self, depth: int, gate: Gate) -> None:
        self.depth, self.gate = depth, gate
        self.loaded.clear()

    def _block(self, block: Block, values: _Values, predicate: Expr) -> _Values:
        values = dict(values)
        for stmt in block:
            if isinstance(stmt, Assign):
                values[stmt.target] = self._value(stmt.value, values, predicate)
            elif isinstance(stmt, Store):
                check_type(stmt.value.type)
                stored = self._value(stmt.value, values, predicate)
                self._access(
                    stmt.address,
                    self._address(stmt.address, values, predicate),
                    stored.type,
                    predicate,
                    stored,
                )
                self.loaded = {key: name for key, name in self.loaded.items() if name in self.steady}
            elif isinstance(stmt, If):
                test = self._value(stmt.condition, values, predicate)
                yes = self._block(stmt.then, values, both(predicate, test))
                no = self._block(stmt.otherwise, values, both(predicate, negate(test)))
                values = {name: select(test, yes[name], no[name]) for name in values}
            elif isinstance(stmt, Call):
                args = [self._value(each, values, predicate) for each in stmt.args]
                values[stmt.target] = self._called(stmt, args)
            else:
                raise unmappable("it declares a local array, which has no place in the scratchpad")
        return values

    def _called(self, call: Call, args: list[Expr]) -> Expr:
        name = call.function
        if name != "sqrtf" and name not in APPROXIMATIONS:
            raise unmappable(f"it calls {name}(), and no unit has the math library")
        if name != "sqrtf" and not self.arithmetic.approximates:
            raise unmappable(f"it calls {name}(), which needs -fapprox-func")
        if call.sets_errno and name != "tanhf" and not (name == "sqrtf" and never_negative(args[0])):
            raise unmappable(f"its {name}() may set errno, which -fno-math-errno would waive")
        return op("sqrt", *args, type=F32) if name == "sqrtf" else APPROXIMATIONS[name](*args)

    def _value(self, value: Expr, values: _Values, predicate: Expr) -> Expr:
        def leaf(node: Expr) -> Expr | None:
            if isinstance(node, Var):
                return values.get(node, node)
            if not isinstance(node, Load):
                return None
            address = self._address(node.address, values, predicate)
            if node.invariant and predicate is TRUE and not varies(address, self.counters):
                read = with_args(node, [address])
                return self.host_reads.setdefault(read, var("read", node.type))
            found = self.loaded.get((address, node.type, TRUE)) or self.loaded.get(
                (address, node.type, predicate)
            )
            if not found:
                found = self._access(node.address, address, node.type, predicate, None)
                self.loaded[address, node.type, predicate] = found
            return found

        return Rewriter(before=leaf)(value)

    def _address(self, address: Expr, values: _Values, predicate: Expr) -> Expr:
        if isinstance(address, Var | Load):
            return self._value(address, values, predicate)
        return with_args(address, [self._value(each, values, predicate) for each in address.args])

    def _access(self, source: Expr, address: Expr, type: Type, predicate: Expr, value: Expr | None) -> Var:
        use = Use(source, address, type.bytes, value is not None, self.depth, self.gate, predicate is TRUE)
        name = self._unknown(type)
        is_regular = linear(base_and_offset(address)[1], self.counters) is not None
        if value is None and is_regular and predicate is TRUE and source not in self.conflicts.addresses:
            self.steady.add(name)
            use = replace(use, gate=Gate.ALWAYS)
        self.accesses[name] = _Pending(use, predicate, value)
        return name

    def _computed(self, value: Expr) -> Operand:
        if value in self.owners:
            return Carried(self._state(self.owners[value]))
        if value in self.ends:
            return self.add(Node("last", mode=self.ends[value]))
        if value in self.restarts:
            level, first, later = self.restarts[value]
            return Restart(level, self._source(first), self._source(later))
        if isinstance(value, Var):
            return self._access_node(value)
        return super()._computed(value)

    def _source(self, value: Expr) -> Source:
        operand = self.operand(value)
        return self.add(Node("move", (operand,))) if isinstance(operand, Restart) else operand

    def _state(self, name: Var) -> int:
        if name not in self.states:
            self.states.append(name)
        return self.states.index(name)

    def _access_node(self, name: Var) -> Wire:
        pending, port = self.accesses[name], self.ports[name]
        # The scratchpad holds every element that a load could name, so it needs no predicate.
        predicate = TRUE if port.buffer is not None and not pending.use.written else pending.predicate
        node = Node("store" if pending.use.written else "load", bits=name.type.bits, port=port)
        subscript: Expr = const(0, I32)
        if port.buffer is None:
            node, subscript = self._external(node, port, pending.use.address)
        operands = [predicate, subscript, *([pending.value] if pending.value else [])]
        wire = self.add(replace(node, operands=tuple(map(self.operand, operands))))
        self.access_nodes[name] = wire.node
        return wire

    def _external(self, node: Node, port: Port, address: Expr) -> tuple[Node, Expr]:
        base, offset = base_and_offset(address)
        irregular = [
            a for a in offset.atoms if a not in self.counters and (varies(a, self.counters) or a.traps)
        ]
        if varies(base, self.counters) or (base.traps and not port.sure):
            raise unmappable("it computes with pointers, and the datapath is 32 bits wide")
        scaled = offset.part(irregular.__contains__)
        form = self.affine(offset - scaled)
        scale = Poly((tuple(a for a in m if a not in irregular), c) for m, c in scaled.terms.items()).expr()
        if (
            form is None
            or len(irregular) > 1
            or varies(scale, self.counters)
            or (irregular and scaled != poly(scale) * irregular[0])
        ):
            raise unmappable("an address has more irregular terms than the one that a load-store unit takes")
        subscript, mode = self.narrow_index(irregular[0]) if irregular else (const(0, I32), 0)
        affine = (op("ptradd", base, form[0]), *form[1:])
        return replace(node, mode=mode, affines=(affine,), port=replace(port, scale=scale)), subscript

    def flat(self, results: list[Var], location: Location) -> Flat:
        names = list(self.accesses)
        layout = Layout([self.accesses[each].use for each in names], self.conflicts, self.counters)
        self.ports = dict(zip(names, layout.ports, strict=True))
        for name in names:
            if self.accesses[name].use.written:
                self.operand(name)
        slots = {name: self._state(name) for name in results}
        entering = inputs((self.nest.loop,)) | set(results)
        states = []
        for name in self.states:  # which grows meanwhile
            operand = self.operand(self.final[name])
            wire = operand if isinstance(operand, Wire) else self.add(Node("move", (operand,)))
            start = name if name in entering else const(0, I32)
            states.append(State(wire.node, start, start))
        if not self.nodes:
            raise unmappable("it computes nothing")
        numbers = [self.access_nodes.get(each) for each in names]
        orders = tuple(
            Edge(source, target, each.distance, False)
            for each in layout.orders()
            if (source := numbers[each.source]) is not None and (target := numbers[each.target]) is not None
        )
        drained = max((at + 1 for at in self.conflicts.levels if at < len(self.counters) - 1), default=0)
        trips = tuple(each.trips for each in self.nest.levels)
        kernel = Dataflow(
            location, trips, None, drained, tuple(self.nodes), tuple(states), tuple(layout.buffers), orders
        )
        prologue = tuple(Assign(name, read) for read, name in self.host_reads.items())
        return Flat(kernel, prologue, slots, layout.has_tangled_arrays)
