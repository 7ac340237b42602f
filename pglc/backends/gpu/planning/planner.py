"""Decides which loops become kernels and which stay on the host around them, by modelled time.

The arrays stay on the device throughout, so the host runs only what reads nothing that the region writes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from pglc.backends.gpu.planning.arithmetic import device_refusal
from pglc.backends.gpu.planning.kernels import MOST_PARTS, KernelMaker
from pglc.backends.gpu.planning.mapping import Mapping, mappings, points
from pglc.backends.gpu.planning.memory import Memory
from pglc.backends.gpu.planning.stencils import Stencil, in_rows
from pglc.backends.gpu.planning.tiling import Contraction
from pglc.costmodels.cpu.sizes import guess_for
from pglc.costmodels.gpu.kernel import BlockCounts, evaluated, kernel_seconds, product, rates_of
from pglc.ir.build import op, real
from pglc.ir.dataflow import inputs, live_after_each, live_before
from pglc.ir.decisions import Decision, Technique, decided
from pglc.ir.expr import Element, Expr, Var, ordered, var
from pglc.ir.operations import total
from pglc.ir.places import Place, accesses
from pglc.ir.poly import canonical, poly
from pglc.ir.region import Region
from pglc.ir.remarks import Refusal
from pglc.ir.stmt import Assign, Block, Call, For, If, Local, Stmt, Store, While, assigned, walk
from pglc.passes.legality.facts import Facts
from pglc.passes.transform.distribution import split
from pglc.passes.transform.registers import with_registers

_HOST_OPERATION_SECONDS = 0.3e-9
_ATOMIC_SLOWDOWN = 4
_SHARED_SPEEDUP = 2  # of shared memory over the cache
_WORTH_A_CHANGE = 0.9
_LEAST_TILED_TRIPS = 24


@dataclass(frozen=True)
class Plan:
    """Both times cover every run of the block. `serial_seconds` is the part that runs loops on one thread."""

    seconds: Expr
    serial_seconds: Expr
    build: Callable[[], Block]
    decisions: tuple[Decision, ...] = ()


@dataclass(frozen=True)
class Scope:
    """Where a block stands on the host, and the variables that are read after it."""

    live: frozenset[Var]
    place: Place = field(default_factory=Place)
    loops: tuple[For, ...] = ()


def _in_series(plans: Sequence[Plan]) -> Plan:
    return Plan(
        total(each.seconds for each in plans),
        total(each.serial_seconds for each in plans),
        lambda: tuple(stmt for each in plans for stmt in each.build()),
        tuple(dict.fromkeys(decision for each in plans for decision in each.decisions)),
    )


def _is_for_host(stmt: Stmt) -> bool:
    declares = any(isinstance(each, Local) for each in walk([stmt]))
    return not stmt.stores and not declares and all(each.invariant for each in stmt.loads)


class Planner:
    def __init__(self, region: Region, facts: Facts, approximates: bool) -> None:
        self.facts = facts
        self.constants = region.constants
        self.approximates = approximates
        self.guess = guess_for(region)
        self.memory = Memory(region, facts)
        self.maker = KernelMaker(self.memory, is_exact=not region.approximates)
        self.obstacle: Refusal | None = None  # the last operation that kept a loop from being a kernel

    def guessed(self, formula: Expr) -> float:
        return evaluated(formula, self.guess, rates_of())

    def _nest(self, block: Block, scope: Scope) -> tuple[BlockCounts, Expr]:
        """The counts of one run of a block, and the number of runs."""
        nest = BlockCounts(block, scope.loops, self.constants)
        return nest, nest.count(scope.place.indices, scope.place.in_while)

    def block(self, block: Block, scope: Scope, may_split: bool = True) -> Plan:
        plans: list[Plan] = []
        run: Block = ()  # neighbouring statements share one kernel
        before = scope
        for stmt, live in zip(block, live_after_each(block, scope.live), strict=True):
            here = replace(scope, live=live)
            calls = any(isinstance(each, Call) for each in walk([stmt]))
            if isinstance(stmt, Local):
                continue
            if not stmt.has_loops and (not _is_for_host(stmt) or (run and not calls)):
                run, before = (*run, stmt), here
                continue
            if run:
                plans.append(self._serial(run, before))
                run = ()
            plans.append(self._best(stmt, here, may_split) if stmt.has_loops else self._on_host(stmt, here))
        return _in_series([*plans, self._serial(run, before)] if run else plans)

    def _on_host(self, stmt: Stmt, scope: Scope) -> Plan:
        nest, runs = self._nest((stmt,), scope)
        seconds = product(nest.operations()[0], runs, _HOST_OPERATION_SECONDS)
        return Plan(seconds, seconds if stmt.has_loops else real(0), lambda: (stmt,))

    def _serial(self, block: Block, scope: Scope) -> Plan:
        if refusal := device_refusal(block, self.approximates):
            raise refusal
        results = ordered(assigned(block) & scope.live)
        nest, runs = self._nest(block, scope)
        seconds = product(kernel_seconds(nest, real(1), None, waits=bool(results)), runs)
        has_loops = any(stmt.has_loops for stmt in block)
        return Plan(seconds, seconds if has_loops else real(0), lambda: self.maker.serial(block, results))

    def _best(self, stmt: Stmt, scope: Scope, may_split: bool) -> Plan:
        """A later way must be clearly better than an earlier one."""
        names = {value: var("bound", value.type) for value in stmt.values if value.traps}
        if names and not isinstance(stmt, While):
            fetched = (Assign(name, value) for value, name in names.items())
            return self.block(
                (*fetched, stmt.map_values(lambda value: names.get(value, value))), scope, False
            )
        best, refusal = None, None
        for way in self._ways(stmt, scope, may_split):
            self.facts.context.reset_operations()
            try:
                plan = way()
            except Refusal as error:
                refusal = refusal or error
                continue
            if best is None or self.guessed(plan.seconds) < _WORTH_A_CHANGE * self.guessed(best.seconds):
                best = plan
        if best is None:
            assert refusal
            raise refusal
        return best

    def _ways(self, stmt: Stmt, scope: Scope, may_split: bool) -> Iterator[Callable[[], Plan]]:
        most_threads = 0.0
        if isinstance(stmt, For):
            self.guess.learn((stmt,))
            if refusal := device_refusal((stmt,), self.approximates):
                self.obstacle = refusal
            else:
                for mapping in mappings(stmt, self.facts, scope.place, scope.live):
                    if not mapping.histograms:
                        nest = self._nest((mapping.nest,), scope)[0]
                        most_threads = max(
                            most_threads, self.guessed(nest.count(e.index for e in mapping.axes))
                        )
                    yield lambda mapping=mapping: self._kernel(mapping, scope)  # type: ignore[misc]
            if may_split and any(each.has_loops for each in stmt.body):
                pieces = split(stmt, self.facts, scope.place, deep=True)
                if len(pieces) > 1:
                    yield lambda: self.block(pieces, scope, may_split=False)
        if most_threads < 256 and any(each.has_loops for each in stmt.children):
            yield lambda: self._around(stmt, scope, may_split)
        if not most_threads:
            yield lambda: self._on_host(stmt, scope) if _is_for_host(stmt) else self._serial((stmt,), scope)

    def _around(self, stmt: Stmt, scope: Scope, may_split: bool) -> Plan:
        """The host runs the statement itself, around the plans for what is inside it."""
        inside = scope
        if isinstance(stmt, While):
            goes_on = var("continues", stmt.condition.type)
            stmt = replace(stmt, head=(*stmt.head, Assign(goes_on, stmt.condition)), condition=goes_on)
            inside = replace(
                scope, live=scope.live | live_before(stmt, scope.live) | inputs(stmt.tail) | {goes_on}
            )
        elif isinstance(stmt, For):
            inside = Scope(scope.live | live_before(stmt, scope.live), loops=(*scope.loops, stmt))
        plans = [
            self.block(body, replace(inside, place=place), may_split)
            for body, place in zip(stmt.blocks, scope.place.inside(stmt), strict=True)
        ]
        whole = _in_series(plans)
        return replace(
            whole,
            build=lambda: (
                replace(stmt, **{name: plan.build() for name, plan in zip(stmt.BLOCKS, plans, strict=True)}),
            ),
            decisions=whole.decisions
            if isinstance(stmt, If) or not whole.decisions
            else (*whole.decisions, decided(Technique.RESIDENT_ARRAYS)),
        )

    def _kernel(self, mapping: Mapping, scope: Scope) -> Plan:
        axes, body, maker = mapping.axes, mapping.body, self.maker
        nest, runs = self._nest((mapping.nest,), scope)
        threads, lane = nest.count(each.index for each in axes), axes[-1].index
        decisions = [
            decided(Technique.THREADS),
            *(decided(Technique.SHARED_BINS, each.base.name) for each in mapping.histograms),
        ]
        arrays = {each.address.array for each in accesses(body) if isinstance(each.address, Element)}
        if not mapping.histograms:
            body = with_registers(body, self.facts, mapping.place(scope.place))
        is_plain = not (mapping.reductions or mapping.histograms or any(map(self.memory.is_checked, arrays)))
        reuse = 1 / _ATOMIC_SLOWDOWN if mapping.histograms else 1.0
        contraction = Contraction.of(axes, body) if is_plain else None
        if contraction and any(
            self.guessed(nest.trips[each.index]) < _LEAST_TILED_TRIPS
            for each in (contraction.row, contraction.column, contraction.loop)
        ):
            contraction = None
        is_wide = all(self.guessed(nest.trips[each.index]) >= _LEAST_TILED_TRIPS for each in axes[-2:])
        stencil = Stencil.of(axes, body) if is_plain and is_wide else None
        rows = in_rows(axes, body) if is_plain and not stencil else None
        if mapping.reductions:
            threads = op("minnum", threads, real(MOST_PARTS))
            decisions.append(decided(Technique.DEVICE_REDUCTION))
        elif contraction:
            reuse = contraction.share
            decisions.append(decided(Technique.SHARED_TILES))
        elif stencil:
            reuse = _SHARED_SPEEDUP
            decisions.append(decided(Technique.SHARED_STENCIL))
        elif rows:
            decisions.append(decided(Technique.THREAD_COARSENING))

        def build() -> Block:
            if mapping.reductions:
                return maker.reducing(mapping, body)
            if mapping.histograms:
                return maker.counting(axes, body)
            if scope.place == Place():
                self._note_filled(mapping)
            if contraction:
                return (maker.launch(*contraction.tiled()),)
            if stencil:
                return (maker.launch(*stencil.tiled(self.memory)),)
            return maker.parallel(*(rows or (axes, body)))

        seconds = kernel_seconds(nest, threads, lane, reuse, waits=bool(mapping.reductions))
        return Plan(product(seconds, runs), real(0), build, tuple(decisions))

    def _note_filled(self, mapping: Mapping) -> None:
        """A store that every thread makes has an element to itself, since the threads are independent."""
        count, memory = points(mapping.axes), self.memory
        for at, stmt in enumerate(mapping.body if count.variables <= self.constants else ()):
            if not isinstance(stmt, Store) or not isinstance(stmt.address, Element):
                continue
            array = stmt.address.array
            memory.filled_bytes[array] = canonical(poly(count) * stmt.value.type.bytes)
            reads_old_values = any(
                isinstance(each.address, Element)
                and each.address.array is array
                and (position <= at or each.address is not stmt.address or each.type != stmt.value.type)
                for position, other in enumerate(mapping.body)
                for each in other.loads
            )
            if array not in memory.placed and not reads_old_values:  # so no earlier kernel has used it
                memory.fresh_bytes[array] = memory.filled_bytes[array]
