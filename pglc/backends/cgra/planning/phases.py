"""From a normalised region to host code that launches its nests on the array."""

from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf

from pglc.backends.cgra.planning.choices import Form, Option, Strategy, unrolled
from pglc.backends.cgra.planning.flattening import Flat, flattened
from pglc.backends.cgra.planning.graph import Arithmetic
from pglc.backends.cgra.planning.irregular import irregular_nest
from pglc.backends.cgra.planning.memory import Conflicts
from pglc.backends.cgra.planning.nest import Irregular, nest_of
from pglc.costmodels.cgra.bounds import least_mapping
from pglc.costmodels.cgra.host import guessed_cycles, guessed_seconds
from pglc.costmodels.cpu.nest import NestModel
from pglc.costmodels.cpu.sizes import guess_for
from pglc.ir.build import both, index, op
from pglc.ir.cgra import Launch, Mapping
from pglc.ir.cgra_architecture import MOST_LANES
from pglc.ir.dataflow import inputs, live_after_each
from pglc.ir.expr import Expr, Var, load, var
from pglc.ir.machine import Machine
from pglc.ir.places import Place
from pglc.ir.region import Region
from pglc.ir.remarks import Location, Obstacle, Refusal
from pglc.ir.stmt import Assign, Block, For, If, Stmt, While, walk, when
from pglc.ir.types import PTR
from pglc.passes.legality.facts import Facts
from pglc.passes.legality.reductions import Fold

_RANKED_UNROLLS = (2, 4)
_LEAST_GROUPS = 8  # so that the iterations left over by unrolling need no price
_PREDICTED_OPTIONS = 2  # of each unrolling, by their bounds
_HOST_MARGIN = 1.25  # for the host's own work between launches, which no model counts


class Forms:
    """A region's loops as kernels. Each is analysed when it is first wanted, for any array of one width.

    Without `facts` the region has no guard, and any two of its pointers may overlap.
    """

    def __init__(self, region: Region, facts: Facts | None, machine: Machine, arithmetic: Arithmetic) -> None:
        self.region, self.facts, self.arithmetic = region, facts, arithmetic
        self.guess = guess_for(region)
        self.host = NestModel(machine, self.guess)
        self._known: dict[tuple[For | While, int], Form | Refusal] = {}

    def of(self, loop: For | While, place: Place, live: Set[Var], unroll: int = 1) -> Form:
        if (loop, unroll) not in self._known:
            try:
                self._known[loop, unroll] = self._analysed(loop, place, live, unroll)
            except Refusal as refusal:
                self._known[loop, unroll] = refusal
        if isinstance(form := self._known[loop, unroll], Refusal):
            raise form.with_traceback(None)
        return form

    def _analysed(self, loop: For | While, place: Place, live: Set[Var], unroll: int) -> Form:
        # The nest has its sums in variables, and stands for the loop while its conditions hold.
        loop, rest = unrolled(self.of(loop, place, live).nest.loop, unroll) if unroll > 1 else (loop, None)
        regular = None
        with suppress(Irregular):
            regular = nest_of(loop) if isinstance(loop, For) else None
        nest = regular or irregular_nest(loop, live, self.arithmetic.bits)
        live = live | inputs(nest.after)
        conflicts = (
            Conflicts.between_arrays(nest, self.facts, place)
            if self.facts
            else Conflicts.between_pointers(nest, self.region.provenance)
        )
        flat = flattened(nest, conflicts, live, loop.location or self.region.location, self.arithmetic)
        if flat.has_tangled_arrays and len(nest.levels) > 1 + flat.kernel.is_open:
            raise Refusal(
                Obstacle.DEPENDENCE, "accesses that conflict would need different scratchpad buffers"
            )
        flat = replace(flat, kernel=replace(flat.kernel, unroll=unroll))
        return Form(loop, nest, conflicts, flat, live, rest, regular is not None)


@dataclass
class Offloader:
    """Maps the outermost nests that it can. `outcomes` say what became of each loop that was tried."""

    forms: Forms
    strategy: Strategy
    outcomes: dict[Location, Mapping | Refusal] = field(default_factory=dict)

    def body(self) -> Block:
        return self._block(self.forms.region.body, Place(), set(self.forms.region.results))

    def _block(self, block: Block, place: Place, live: Set[Var]) -> Block:
        pairs = zip(block, live_after_each(block, live), strict=True)
        return tuple(new for stmt, after in pairs for new in self._statement(stmt, place, after))

    def _statement(self, stmt: Stmt, place: Place, live: Set[Var]) -> Block:
        if not stmt.has_loops:
            return (stmt,)
        if isinstance(stmt, If):
            branches = (self._block(b, p, live) for b, p in zip(stmt.blocks, place.inside(stmt), strict=True))
            return (If(stmt.condition, *branches),)
        assert isinstance(stmt, For | While)
        location = stmt.location or self.forms.region.location
        try:
            form = self.forms.of(stmt, place, live)
            if form.is_regular:
                return self._launched(stmt, location, place, live)
        except Refusal as refusal:
            self.outcomes.setdefault(location, refusal)
            return self._on_host(stmt, place, live)
        inside = Offloader(self.forms, self.strategy)
        parts = inside._on_host(stmt, place, live)
        try:
            return self._if_faster(form, location, parts)
        except Refusal as refusal:
            self.outcomes.setdefault(location, refusal)
        self.outcomes |= inside.outcomes
        return parts

    def _on_host(self, loop: For | While, place: Place, live: Set[Var]) -> Block:
        around = live | (inputs(loop.body) if isinstance(loop, For) else loop.reads)
        return (loop.map_blocks(lambda block: self._block(block, place.inside(loop)[0], around)),)

    def _if_faster(self, form: Form, location: Location, parts: Block) -> Block:
        """A nest with idle iterations competes with its `parts`, if the array runs any of those."""
        array, rival = self.strategy.architecture, inf
        if any(isinstance(each, Launch) for each in walk(parts)):
            rival = guessed_seconds(parts, self.forms.host) * array.clock_mhz * 1e6 * _HOST_MARGIN
        best = self._options(form, least_mapping(form.flat.kernel, array))[0]
        if self._cycles(best) >= rival or self._cycles(option := self._placed(form)) >= rival:
            raise Refusal(Obstacle.UNPROFITABLE, "the loops inside it are faster when launched by themselves")
        self.outcomes[location] = option.mapping
        return _launch(form, option)

    def _launched(self, loop: For | While, location: Location, place: Place, live: Set[Var]) -> Block:
        forms = [self.forms.of(loop, place, live)]
        for unroll in self._unrolls(forms[0]):
            with suppress(Refusal):
                forms.append(self.forms.of(loop, place, live, unroll))
        if self.strategy.choice.unroll:
            form, option = self._first_that_maps(forms[::-1])
        else:
            form, option = self._best_predicted(forms) if self.strategy.predictor else self._best(forms)
        self.outcomes[location] = option.mapping
        if form is forms[0]:
            return _launch(form, option)
        rest: Block = ()
        if form.rest:
            rest = (form.rest,)
            with suppress(Refusal):
                rest = _launch(*self._best([self.forms.of(form.rest, place, live)]))
        return when(both(*forms[0].nest.conditions), (*_launch(form, option), *rest), (loop,))

    def _unrolls(self, form: Form) -> list[int]:
        if chosen := self.strategy.choice.unroll:
            return [chosen] if chosen > 1 and form.can_unroll else []
        if not self.strategy.ranks or not form.can_unroll:
            return []
        trips = self.forms.guess.span(form.nest.loop) or 0
        return [each for each in _RANKED_UNROLLS if trips >= each * _LEAST_GROUPS]

    def _cycles(self, option: Option) -> float:
        return guessed_cycles(option.mapping, self.forms.guess)

    def _options(self, form: Form, scalar: Mapping) -> list[Option]:
        """The cheapest first."""
        options = form.options(scalar, self.strategy)
        return sorted(options, key=self._cycles) if len(options) > 1 else options

    def _placed(self, form: Form) -> Option:
        return self._options(form, self.strategy.mapper(form.flat.kernel, self.strategy.architecture))[0]

    def _first_that_maps(self, forms: list[Form]) -> tuple[Form, Option]:
        for form in forms[:-1]:
            with suppress(Refusal):
                return form, self._placed(form)
        return forms[-1], self._placed(forms[-1])

    def _best(self, forms: list[Form]) -> tuple[Form, Option]:
        found = [(forms[0], self._placed(forms[0]))]
        for form in forms[1:]:
            with suppress(Refusal):
                found.append((form, self._placed(form)))
        return min(found, key=lambda each: self._cycles(each[1])) if len(found) > 1 else found[0]

    def _best_predicted(self, forms: list[Form]) -> tuple[Form, Option]:
        """Only the winner is placed and routed, unless that fails."""
        predictor, prices = self.strategy.predictor, dict[Form, float]()
        assert predictor
        for form in forms if len(forms) > 1 else ():
            with suppress(Refusal):
                options = self._options(form, least_mapping(form.flat.kernel, self.strategy.architecture))
                prices[form] = min(
                    predictor(o.mapping, self.forms.guess) for o in options[:_PREDICTED_OPTIONS]
                )
        ranked = [*sorted(prices, key=prices.__getitem__), forms[0]]
        return self._first_that_maps(ranked[: ranked.index(forms[0]) + 1])


def _launch(form: Form, option: Option) -> Block:
    nest, mapping, states = form.nest, option.mapping, var("states", PTR)
    launch = Launch(mapping, mapping.kernel.parameters, states)
    results = _results(form.flat, option.folds, states, mapping.architecture.lanes)
    conditions = tuple(dict.fromkeys(nest.conditions))
    return when(
        both(*conditions), (*nest.before, *form.flat.prologue, launch, *results, *nest.after), (form.loop,)
    )


def _results(flat: Flat, folds: tuple[Fold, ...], states: Var, lanes: int) -> Iterator[Stmt]:
    def value(name: Var, lane: int) -> Expr:
        address = op("ptradd", states, index(8 * (flat.results[name] * MOST_LANES + lane)))
        if name.type.bits == 1:
            return op("trunc", load(name.type._replace(bits=8), address, 8), type=name.type)
        return load(name.type, address, 8)

    yield from (Assign(name, value(name, 0)) for name in flat.results)
    for fold in folds:
        for lane in range(1, lanes):
            yield Assign(fold.total, fold.merged({fold.total: value(fold.total, lane)})[fold.total])
