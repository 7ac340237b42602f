"""The execution graph of a region alone, from unrolling its statements at reduced sizes.

Only subscripts, bounds and tests are worked out, so nothing is compiled or run. Where one depends on data,
the graph takes the static dependences: both arms of the branch, or the whole of the array.
"""

from collections.abc import Sequence
from functools import cache

from pglc.costmodels.cpu.sizes import guess_for
from pglc.ir.build import FALSE, TRUE, with_args
from pglc.ir.expr import Const, Element, Expr, Load, Op, Var, const, nodes
from pglc.ir.graph import ExecutionGraph, Operation
from pglc.ir.interpreter import Interpreter
from pglc.ir.poly import base_and_offset
from pglc.ir.region import Region
from pglc.ir.remarks import Location
from pglc.ir.stmt import Assign, Block, Call, For, If, Invoke, Local, Stmt, Store, While
from pglc.ir.types import BOOL
from pglc.passes.graph.recorder import CONTROL, DATA, MEMORY, NOBODY, Recorder, operation
from pglc.passes.graph.replay import SMALLEST_WINDOW

_WIDEST_WINDOW = 64
_MARGIN = 2  # so that a loop over the interior of a reduced array still fills its window


def unrolled(region: Region, statements: Block, most_nodes: int) -> tuple[ExecutionGraph, list[int]]:
    """The graph, and the first node of each statement. It is larger only if a window of two needs more."""
    terms = _size_terms(statements, 0)
    windows = range(_WIDEST_WINDOW, SMALLEST_WINDOW, -1)
    fitting = (each for each in windows if sum(size * each**depth for size, depth in terms) <= most_nodes)
    unroller, starts = _Unroller(region, next(fitting, SMALLEST_WINDOW)), []
    for stmt in statements:
        starts.append(unroller.recorder.latest + 1)
        unroller.run((stmt,))
    notes = [
        f"{what} depend on data, so their static dependences are shown" for what in sorted(unroller.unknown)
    ]
    basis = "static" if notes else "traced"
    graph = unroller.recorder.graph(basis, unroller.operations, unroller.loops, unroller.window, notes)  # type: ignore[arg-type]
    return graph, starts


def _size_terms(block: Block, depth: int) -> list[tuple[int, int]]:
    terms = []
    for stmt in block:
        inside = depth + isinstance(stmt, For | While)
        terms.append((1 + sum(bool(each.args) for each in nodes(*stmt.values)), inside))
        terms += [term for inner in stmt.blocks for term in _size_terms(inner, inside)]
    return terms


class _Unroller(Interpreter):
    """Adds a node for all that it runs. A value that is data is left as the expression that computes it."""

    def __init__(self, region: Region, window: int) -> None:
        likely = guess_for(region).likely
        super().__init__({name: const(min(likely[name], window + _MARGIN), name.type) for name in likely})
        self.window, self.location = window, region.location
        self.recorder = Recorder()
        self.operations: list[Operation] = []
        self.loops: list[Location] = []
        self.numbers: dict[object, int] = {}
        self.folded = cache(with_args)  # most iterations repeat the arithmetic of others
        self.unknown: set[str] = set()
        self.sources: dict[Expr, int] = {}  # the node that last computed each expression or set each variable
        self.writers: dict[Expr, dict[object, int]] = {}  # by array and element; None is any element
        self.latest_writer: dict[Expr, int] = {}
        self.controller = NOBODY

    def _node(self, key: object, opcode: str, size_bytes: int, sources: Sequence[int]) -> int:
        if (number := self.numbers.get(key)) is None:
            number = self.numbers[key] = len(self.operations)
            self.operations.append(operation(opcode, size_bytes, self.location))
        node = self.recorder.node(number)
        for source in sorted(set(sources)):
            self.recorder.edge(source, DATA)
        if max(sources, default=NOBODY) < self.controller:
            self.recorder.edge(self.controller, CONTROL)
        return node

    def _sources(self, values: Sequence[Expr]) -> list[int]:
        for each in values:
            self.value(each)
        return [self.sources.get(each, NOBODY) for each in values]

    def apply(self, node: Expr, operands: list[Expr]) -> Expr:
        if isinstance(node, Var) and node.type.kind == "int":
            # An index of a loop around the statements is past its first iteration.
            return TRUE if node.type == BOOL else const(self.window, node.type)
        if not operands:
            return node
        kind = node.opcode if isinstance(node, Op) else "load" if isinstance(node, Load) else "getelementptr"
        place = self._place(node.address) if isinstance(node, Load) else None
        self.sources[node] = self._node(node, kind, node.type.bytes, self._sources(node.args))
        if place:
            self._read(*place, node.type.bytes)
        is_known = all(isinstance(each, Const) for each in operands[: 1 if kind == "select" else None])
        return self.folded(node, tuple(operands)) if is_known else node

    def assign(self, stmt: Assign) -> None:
        super().assign(stmt)
        self.sources[stmt.target] = self.sources.get(stmt.value, NOBODY)

    def effect(self, stmt: Stmt) -> None:
        if isinstance(stmt, Store):
            sources = self._sources(stmt.values)
            base, element = self._place(stmt.address)
            node = self._node(stmt, "store", stmt.value.type.bytes, sources)
            self.writers.setdefault(base, {})[element] = self.latest_writer[base] = node
        elif isinstance(stmt, Call | Invoke):
            opcode = stmt.function if isinstance(stmt, Call) else "library"
            size_bytes = sum(each.type.bytes for each in stmt.targets)
            node = self._node(stmt, opcode, size_bytes, self._sources(stmt.args))
            self.sources |= dict.fromkeys(stmt.targets, node)
            self.known |= {each: each for each in stmt.targets}
        elif isinstance(stmt, Local):
            self.writers.pop(stmt.target, None)

    def _place(self, address: Expr) -> tuple[Expr, object]:
        """The array, and the element if that is known."""
        if isinstance(address, Element):
            base, subscripts = address.args[0], address.subscripts
        else:
            base, offset = base_and_offset(address)
            subscripts = (offset.expr(),)
        element = tuple(map(self.value, subscripts))
        if all(isinstance(each, Const) for each in element):
            return base, element
        self.unknown.add("addresses")
        return base, None

    def _read(self, base: Expr, element: object, size_bytes: int) -> None:
        if writers := self.writers.get(base):
            known = max(writers.get(element, NOBODY), writers.get(None, NOBODY))
            self.recorder.edge(self.latest_writer[base] if element is None else known, MEMORY, size_bytes)

    def branch(self, stmt: If) -> None:
        outer, self.controller = self.controller, self._node(stmt, "br", 0, self._sources(stmt.values))
        super().branch(stmt)
        self.controller = outer

    def undecided(self, stmt: Stmt) -> None:
        self.run(tuple(stmt.children))
        self.known |= {each: each for each in stmt.assigns & self.known.keys()}

    def loop(self, stmt: For | While) -> None:
        if (number := self.numbers.get((stmt,))) is None:
            number = self.numbers[stmt,] = len(self.loops)
            self.loops.append(stmt.location or self.location)
        location, controller, self.location = self.location, self.controller, self.loops[number]
        bounds = self._sources(stmt.values) if isinstance(stmt, For) else []
        tests = self.tests(stmt)
        self.recorder.enter(number)
        for trip in range(self.window):
            if trip:
                self.recorder.repeat()
            test = next(tests)
            if isinstance(stmt, For):
                node = self.sources[stmt.index] = self._node(stmt, "phi", 8, bounds)
            else:
                node = self._node(stmt, "br", 0, self._sources(stmt.values))
            if test is FALSE:
                break
            if test is not TRUE:
                self.unknown.add("trip counts")
            self.controller = node
            self.run(stmt.blocks[-1])
            self.controller = controller
        self.recorder.leave()
        self.location = location
