"""Turns a nest into one loop without branches.

for (i...) { s = 0; for (j...) s += a[i][j]; y[i] = s; }
->  for (i, j...) { s = (j is first ? 0 : s) + a[i][j]; if (j is last) y[i] = s; }
"""

from collections.abc import Set
from dataclasses import dataclass, replace
from math import gcd

from pglc.backends.cgra.planning.functions import APPROXIMATIONS
from pglc.backends.cgra.planning.graph import NARROW, Arithmetic, Graph
from pglc.backends.cgra.planning.irregular import is_undefined
from pglc.backends.cgra.planning.memory import ON_ARRAY, Conflicts, Layout, Use, linear, varies
from pglc.backends.cgra.planning.nest import CounterChain, unmappable
from pglc.ir.build import (
    TRUE,
    Rewriter,
    both,
    conjuncts,
    index,
    negate,
    never_negative,
    op,
    select,
    with_args,
)
from pglc.ir.cgra import (
    Carried,
    Dataflow,
    Edge,
    Gate,
    Node,
    Operand,
    Port,
    Repeat,
    Restart,
    Source,
    State,
    Wire,
)
from pglc.ir.dataflow import inputs
from pglc.ir.expr import Element, Expr, Load, Var, const, new_index, ordered, var
from pglc.ir.poly import Poly, base_and_offset, poly
from pglc.ir.remarks import Location
from pglc.ir.stmt import Assign, Block, Call, If, Store
from pglc.ir.types import BOOL, I32, I64, PTR, Type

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


def _chosen(test: Expr, yes: Expr, no: Expr) -> Expr:
    return yes if is_undefined(no) else no if is_undefined(yes) else select(test, yes, no)


class _Flattener(Graph):
    """Runs the nest symbolically. Nodes are made afterwards, from the stores and the results backwards."""

    def __init__(self, nest: CounterChain, conflicts: Conflicts, arithmetic: Arithmetic) -> None:
        super().__init__([new_index(each.loop.index.name) for each in nest.levels], arithmetic)
        self.nest, self.conflicts = nest, conflicts
        self.accesses: dict[Var, _Pending] = {}
        self.loaded: dict[tuple[Expr, Type], list[Var]] = {}
        self.restarts: dict[Expr, tuple[int, Expr, Expr]] = {}
        self.ends: dict[Expr, int] = {}
        self.host_reads: dict[Expr, Var] = {}
        self.steady: set[Var] = set()
        self.states: list[Var] = []
        self.access_nodes: dict[Var, int] = {}
        self.depth, self.gate = 0, Gate.ALWAYS
        self.previous = {name: self._unknown(name.type) for name in ordered(nest.loop.assigns)}
        self.owners: dict[Expr, Var] = {value: name for name, value in self.previous.items()}
        self.goes_on: Expr | None = None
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
        if isinstance(level.loop, Repeat):
            self.goes_on = self._value(level.loop.goes_on, started, TRUE)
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
        return {name: _chosen(is_last, value, values[name]) for name, value in ended.items()}

    def _enter(self, depth: int, gate: Gate) -> None:
        self.depth, self.gate = depth, gate
        self.loaded.clear()

    def _block(self, block: Block, values: _Values, predicate: Expr) -> _Values:
        values = dict(values)
        for stmt in block:
            if isinstance(stmt, Assign):
                values[stmt.target] = self._value(stmt.value, values, predicate)
            elif isinstance(stmt, Store):
                self.arithmetic.check(stmt.value.type)
                stored = self._value(stmt.value, values, predicate)
                self._access(
                    stmt.address,
                    self._address(stmt.address, values, predicate),
                    stored.type,
                    predicate,
                    stored,
                )
                self.loaded = {
                    key: [each for each in own if each in self.steady] for key, own in self.loaded.items()
                }
            elif isinstance(stmt, If):
                test = self._value(stmt.condition, values, predicate)
                yes = self._block(stmt.then, values, both(predicate, test))
                no = self._block(stmt.otherwise, values, both(predicate, negate(test)))
                values = {name: _chosen(test, yes[name], no[name]) for name in values}
            elif isinstance(stmt, Call):
                args = [self._value(each, values, predicate) for each in stmt.args]
                values[stmt.target] = self._called(stmt, args)
            else:
                raise unmappable("it declares a local array, which has no place in the scratchpad")
        return values

    def _called(self, call: Call, args: list[Expr]) -> Expr:
        name = call.function
        is_root = name in ("sqrt", "sqrtf")
        if not is_root and name not in APPROXIMATIONS:
            raise unmappable(f"it calls {name}(), and no unit has the math library")
        if not is_root and not self.arithmetic.approximates:
            raise unmappable(f"it calls {name}(), which needs -fapprox-func")
        if call.sets_errno and not name.startswith("tanh") and not (is_root and never_negative(args[0])):
            raise unmappable(f"its {name}() may set errno, which -fno-math-errno would waive")
        return op("sqrt", *args) if is_root else APPROXIMATIONS[name](*args)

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
            earlier = self.loaded.setdefault((address, node.type), [])
            holding = {TRUE, *conjuncts(predicate)}
            for each in earlier:
                if holding.issuperset(conjuncts(self.accesses[each].predicate)):
                    return each
            earlier.append(self._access(node.address, address, node.type, predicate, None))
            return earlier[-1]

        return Rewriter(before=leaf)(value)

    def _address(self, address: Expr, values: _Values, predicate: Expr) -> Expr:
        if isinstance(address, Var | Load):
            return self._value(address, values, predicate)
        found = with_args(address, [self._value(each, values, predicate) for each in address.args])
        # With loops around it, the host does better to pick the row, which DMA can then fetch.
        is_alone = len(self.counters) == 1 and self.arithmetic.bits == 64
        if is_alone and isinstance(found, Element) and varies(base_and_offset(found)[0], self.counters):
            row, offset = base_and_offset(address)
            return op("ptradd", *(self._value(each, values, predicate) for each in (row, offset.expr())))
        return found

    def _access(self, source: Expr, address: Expr, type: Type, predicate: Expr, value: Expr | None) -> Var:
        use = Use(source, address, type.bytes, value is not None, self.depth, self.gate, predicate is TRUE)
        name = self._unknown(type)
        is_regular = linear(base_and_offset(address)[1], self.counters) is not None
        if value is None and is_regular and predicate is TRUE and source not in self.conflicts.addresses:
            self.steady.add(name)
            use = replace(use, gate=Gate.ALWAYS)
        self.accesses[name] = _Pending(use, predicate, value)
        return name

    def operand(self, value: Expr) -> Operand:
        return const(0, I32) if is_undefined(value) else super().operand(value)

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
        return (
            self.add(Node("move", (operand,), max(32, value.type.bits)))
            if isinstance(operand, Restart)
            else operand
        )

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
        scaled = offset.part(irregular.__contains__)
        form, scale = self.affine(offset - scaled), self._scale(scaled, irregular)
        is_moving = varies(base, self.counters) or (base.traps and not port.sure)
        if is_moving and (base.loads or self.arithmetic.bits == 32):
            raise unmappable(
                "it picks a row by a pointer" if base.loads else f"it computes with pointers, {NARROW}"
            )
        if form and scale and not is_moving:
            term = irregular[0] if irregular else index(0)
        elif self.arithmetic.bits == 32:
            raise unmappable("an address has more irregular terms than the one that a load-store unit takes")
        else:
            if form is None:
                scaled, form = offset, (index(0),) * (1 + len(self.counters))
            unit = 1 if is_moving else gcd(*scaled.terms.values())
            scale, term = index(unit), (scaled.divided(unit) or scaled).expr()
            if is_moving:
                base, term = const(0, PTR), op("add", op("ptrtoint", base, type=I64), term)
        subscript, mode = self.subscript(term)
        affine = (op("ptradd", base, form[0]), *form[1:])
        return replace(node, mode=mode, affines=(affine,), port=replace(port, scale=scale)), subscript

    def _scale(self, scaled: Poly, irregular: list[Expr]) -> Expr | None:
        """The constant of the launch by which the only irregular term is multiplied, if there is one."""
        scale = Poly((tuple(a for a in m if a not in irregular), c) for m, c in scaled.terms.items()).expr()
        is_multiple = not irregular or (len(irregular) == 1 and scaled == poly(scale) * irregular[0])
        return scale if is_multiple and not varies(scale, self.counters) else None

    def flat(self, results: list[Var], location: Location) -> Flat:
        names = list(self.accesses)
        layout = Layout([self.accesses[each].use for each in names], self.conflicts, self.counters)
        self.ports = dict(zip(names, layout.ports, strict=True))
        for name in names:
            if self.accesses[name].use.written:
                self.operand(name)
        if self.goes_on:
            self.add(Node("halt", (self.operand(self.goes_on),)))
        slots = {name: self._state(name) for name in results}
        entering = inputs((self.nest.loop,)) | set(results)
        states: list[State] = []
        for name in self.states:  # which grows meanwhile
            operand = self.operand(self.final[name])
            if not isinstance(operand, Wire) or any(each.node == operand.node for each in states):
                # A tile keeps one state for each instruction, so this is shared with no other.
                self.nodes.append(Node("move", (operand,), max(32, name.type.bits)))
                operand = Wire(len(self.nodes) - 1)
            start = name if name in entering else const(0, I32)
            states.append(State(operand.node, start, start))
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
        kernel = replace(kernel, loops=tuple(each.loop for each in self.nest.levels))
        prologue = tuple(Assign(name, read) for read, name in self.host_reads.items())
        return Flat(kernel, prologue, slots, layout.has_tangled_arrays)
