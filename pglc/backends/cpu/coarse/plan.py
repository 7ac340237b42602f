"""From loops of the host to the code that runs their iterations on threads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pglc.backends import abi as region_abi
from pglc.backends.cpu.coarse import abi
from pglc.backends.cpu.coarse.callees import checked_callees
from pglc.backends.cpu.coarse.commit import Committer
from pglc.backends.cpu.coarse.executor import Executor, large_locals
from pglc.backends.cpu.coarse.host import insert_offers
from pglc.backends.cpu.coarse.inspector import Inspector, prepare
from pglc.backends.target import Coarse
from pglc.frontend.loops import SourceLoop
from pglc.frontend.outline import Outline, Summary, Use, copy_settings, distinct_variables
from pglc.ir.decisions import Applied, Decision, Technique, decided
from pglc.ir.llvm.excerpt import transplanted
from pglc.ir.llvm.instruction import Operand
from pglc.ir.llvm.pragmas import is_hinted
from pglc.ir.llvm.stand_ins import DRAWN, INPUT_READ
from pglc.ir.llvm.syntax import names_in, string_constant
from pglc.ir.llvm.writer import Blocks, address_of, array, function_header, global_variable, i64, struct
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.coarse.body import Body
from pglc.passes.coarse.checks import Checks
from pglc.passes.coarse.flattening import Promotion, flattened
from pglc.passes.coarse.memory import Kind
from pglc.passes.coarse.pointees import Pointees

# Guessed cycles of an iteration. A loop that runs once must be heavier, as most such loops only set up.
_LEAST_CYCLES, _LEAST_CYCLES_ONCE = 60, 600
_SET_UP_CYCLES = 2e7  # of a whole loop, at most
_DRAW_CYCLES = 60
_ALLOCATORS = ("@malloc", "@calloc", "@_Znwm", "@_Znam")


@dataclass(frozen=True)
class CoarseLoop:
    loop: SourceLoop
    applied: Applied
    symbol: str
    outline: Outline
    iteration: Body
    functions: str
    descriptor: str

    def definitions(self, first_node: int) -> Iterator[str]:
        host = self.loop.module
        yield from transplanted(self.functions, self.iteration.module, host, self.symbol, first_node)
        yield from (line for name, line in abi.DECLARATIONS.items() if name not in host.declarations)
        yield self.descriptor

    def insert(self, blocks: Blocks) -> tuple[str, list[str]]:
        return insert_offers(blocks, self.outline, self.symbol)

    def listing(self) -> str:
        return f"{self.functions}\n"


def coarse_loops(loops: Sequence[tuple[SourceLoop, Summary, str]]) -> Iterator[Coarse | Refusal]:
    """Each loop comes with its summary and its symbol."""
    module = loops[0][0].module
    outlines = [
        Outline(module, each.flow, each.loop, f"@{symbol}", list(summary.inlined), summary.pointed_to)
        for each, summary, symbol in loops
    ]
    for (loop, summary, symbol), outline, flat in zip(
        loops, outlines, flattened(module, outlines), strict=True
    ):
        try:
            yield flat if isinstance(flat, Refusal) else _planned(loop, summary, symbol, outline, *flat)
        except Refusal as refusal:
            yield refusal


def _planned(
    loop: SourceLoop, summary: Summary, symbol: str, outline: Outline, promotion: Promotion, body: Body
) -> CoarseLoop:
    if len(body.state) > abi.MOST_STATE or len(body.state) + len(body.fixed) > abi.MOST_VALUES:
        raise Refusal(
            Obstacle.BUDGET, "it uses too many variables from outside it or from earlier iterations"
        )
    runs_once = loop.program.effort.runs_once(loop.flow.function, loop.flow.dominator[loop.loop.header])
    runs_once &= not is_hinted(loop.module, loop.flow, loop.loop)
    runs_once &= (
        loop.program.effort.trips(loop.flow.function, loop.loop) * body.cost(body.instructions)
        < _SET_UP_CYCLES
    )
    only_reads = not any(each.opcode == "store" for each in body.instructions)
    runs_once &= not (only_reads and len(loop.flow.exits(loop.loop)) > 1)  # a search sets nothing up
    draws = [each.parameter for each in promotion.cells if each.base == DRAWN]
    saved_cycles = _DRAW_CYCLES * (Use.DRAW in summary.uses)
    # A loop that draws random numbers and stores nothing is no set-up, however light it is.
    is_light = saved_cycles and only_reads
    least = 0 if is_light else _LEAST_CYCLES_ONCE if runs_once and not saved_cycles else _LEAST_CYCLES
    # Threads that store nothing have only to agree on where the loop ends, and on its sums.
    least //= 2 if only_reads else 1
    if body.cost(body.instructions) + saved_cycles * (not runs_once) < least:
        raise Refusal(Obstacle.UNPROFITABLE, "its iterations do too little work")
    variables, objects = _objects(outline, promotion.before.body)
    cell_roots = {root for each in promotion.cells for root in promotion.before.body.roots(each.base)}
    pointees = Pointees(loop.program.provenance.points_to, outline, promotion, body)
    checks = Checks(body, objects, pointees, cell_roots, variables, saved_cycles)
    if not set(draws) <= set(checks.carried.producers):
        raise Refusal(Obstacle.UNPROFITABLE, "drawing random numbers is nearly all that it does")
    if not {each.parameter for each in promotion.cells if each.base == INPUT_READ} <= checks.slice.state:
        raise Refusal(Obstacle.UNPROFITABLE, "reading input is nearly all that it does")
    local_bytes = large_locals(checks)[1]
    if local_bytes > abi.MOST_LOCAL_BYTES:
        raise Refusal(Obstacle.BUDGET, "its iterations have very large variables")
    settings = copy_settings(loop.module, loop.flow.function)

    def header(type: str, name: str, parameters: Sequence[Operand]) -> str:
        return function_header(f"internal {type}", f"@{symbol}.{name}", parameters, settings)

    versions = [checks.events, *filter(None, [checks.deferring])]
    functions = [
        prepare(checks, promotion, variables.keys(), Use.ALLOCATE in summary.uses, header),
        inspector := Inspector(checks).function(header),
        *(
            Executor(checks, each, at * len(checks.events.events), symbol).function(header, f"execute{at}")
            for at, each in enumerate(versions)
        ),
        Committer(checks, versions).function(header),
        *checked_callees(body, symbol, local_bytes, settings),
    ]
    flags = (
        abi.MAY_STOP * checks.may_stop
        | abi.SETS_ERRNO * checks.sets_errno
        | abi.LOGS_EVENTS * bool(checks.events.events)
        | abi.READS_INPUT * (Use.INPUT in summary.uses)
        | abi.DRAWS * bool(draws)
        | abi.STEADY_SCRATCH * checks.has_steady_scratch
    )
    arithmetic = region_abi.FLOATS if summary.has_floats else region_abi.INTEGERS
    fields = struct(
        *map(
            i64,
            (0, 1, flags, len(outline.phis), len(body.state), len(body.state) + len(body.fixed), local_bytes),
        ),
        address_of(f"{symbol}.roles"),
        *(address_of(f"{symbol}.{each}") for each in ("prepare", "inspect", "execute0")),
        address_of(f"{symbol}.execute1" if checks.deferring else None),
        address_of(f"{symbol}.commit"),
        address_of(None),
        region_abi.region_fields(arithmetic, f"{symbol}.name", loop.location.line),
    )
    descriptor = "\n".join([
        string_constant(f"{symbol}.name", loop.location.function),
        global_variable(f"{symbol}.roles", "private constant", _roles(checks, inspector)),
        global_variable(symbol, "internal global", fields),
    ])  # fmt: skip
    guards = ("no iteration touches what another writes",)
    applied = Applied(tuple(_decisions(checks, summary, bool(draws))), guards, suspects=checks.suspects)
    return CoarseLoop(loop, applied, symbol, outline, body, "\n".join(functions), descriptor)


def _roles(checks: Checks, inspector: str) -> Operand:
    """The field of that name in a pglc_loop. An inspector mentions each value once, in loading it."""
    body, mentions = checks.body, Counter(names_in(inspector, "%"))
    inspected = checks.slice.state | {each.value for each in body.fixed if mentions[each.value] > 1}
    steering = checks.steady.steering(checks.memory.of_kind(Kind.PRIVATE))
    roles = (
        abi.INSPECTED * (name in inspected) | abi.STEERS_SCRATCH * (name in steering)
        for _, name in (*body.state, *body.fixed)
    )
    return array([Operand("i8", str(each)) for each in roles])


def _objects(outline: Outline, flat: Body) -> tuple[dict[str, int], set[str]]:
    """The sizes of the program's variables, and all pointers to whole objects, by the iteration's names."""
    host, module = outline.flow.function, flat.module
    variables = {
        name: _size(flat, module.variables[name].type) for name in distinct_variables(module, outline.module)
    }
    others = set()
    numbers = {each.value: at for at, each in enumerate(host.signature.args)}
    for given, own in zip(outline.inputs, flat.fixed, strict=True):
        source = host.definitions.get(given.value)
        if source and source.opcode == "alloca" and not source.operands:
            variables[own.value] = _size(flat, source.element_type)
        elif (source and source.callee in _ALLOCATORS and source.callee in outline.module.declarations) or (
            given.value in numbers and host.signature.attribute(numbers[given.value], "noalias")
        ):
            others.add(own.value)
    return variables, variables.keys() | others


def _size(flat: Body, type: str) -> int:
    """0 if it has no layout here."""
    try:
        return flat.layout.size(type)
    except Refusal:
        return 0


def _decisions(checks: Checks, summary: Summary, draws: bool) -> Iterator[Decision]:
    carried, whole = checks.carried, checks.body.whole
    yield decided(Technique.COARSE_THREADS if summary.inlined else Technique.INSPECTED_THREADS)
    if Use.INPUT in summary.uses:
        yield decided(Technique.INPUT_AHEAD)
    elif draws or not all(checks.memory.evolution.is_induction(each, whole) for each in carried.producers):
        yield decided(Technique.GENERATOR)
    if checks.privates:
        yield decided(Technique.PRIVATE_SCRATCH)
    if carried.ordered or checks.deferring:
        yield decided(Technique.ORDERED_SUMS)
    if carried.outputs:
        yield decided(Technique.ORDERED_OUTPUT)
    if checks.has_stops:
        yield decided(Technique.SPECULATION)
