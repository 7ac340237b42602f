"""Peels the inner loops that stand between a loop and its test, so that it can be a sieve.

    for (k = 0; k < 3; k++) r += d[k] * d[k];   ->   r += d[0] * d[0]; r += d[1] * d[1]; r += d[2] * d[2];
    for (j = 0; text[i + j] == word[j]; j++);   ->   if (text[i] == word[0]) for (j = 1; ...

A loop over a few coordinates is peeled whole, and a search loses its first trip.
"""

from collections.abc import Collection

from pglc.frontend.searches import search_in
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.editing import renamed, with_incoming
from pglc.ir.llvm.instruction import Instruction, targets
from pglc.ir.llvm.layout import Layout
from pglc.ir.llvm.module import Module, function_text
from pglc.ir.llvm.writer import Blocks, Writer
from pglc.toolchain.llvm_passes import run_passes

Header = tuple[str, str]  # a function's name, and a loop's first label

_MOST_TRIPS, _MOST_INSTRUCTIONS = 4, 80
_TIDY = (
    "sccp simplify_cfg instruction_combine sroa instruction_combine simplify_cfg loop_simplify "
    "instruction_namer"
)


def trips_to_peel(flow: Flow, outer: Loop, layout: Layout) -> dict[Loop, int]:
    """Of the loops inside it. Peeling could change how an fmuladd is folded."""
    if not outer.children or any(each.startswith("@llvm.fmuladd") for each in flow.function.callees):
        return {}
    first, *others = outer.children
    search = None if others else search_in(flow, first, layout, may_be_short=True)
    if search and any(each.block.label == outer.header for each in _carried_into(flow, first, outer)):
        return {first: 1}
    found = {each: trips for each in outer.children if (trips := _few_trips(flow, each))}
    own = (each for each in outer.blocks - {outer.header} if flow.innermost[each] is outer)
    has_branch = any(len(flow.successors(each)) > 1 for each in own)
    return found if has_branch and len(found) == len(outer.children) else {}


def _carried_into(flow: Flow, search: Loop, outer: Loop) -> list[Instruction]:
    """The phis that a search's addresses follow from, where the loop around it has no load on the way."""
    loads = (each for each in flow.instructions_of(search) if each.opcode == "load")
    ways = (flow.sources(outer, each) for each in loads)
    direct = (way for way in ways if all(each.opcode not in ("load", "mul") for each in way[1:]))
    return [each for way in direct for each in way if each.opcode == "phi"]


def _few_trips(flow: Flow, loop: Loop) -> int:
    function, (latch, *others) = flow.function, loop.latches
    end = function.blocks[loop.header].instructions[-1]
    is_simple = not (others or loop.children) and [it for it, _ in flow.exits(loop)] == [loop.header]
    test = function.defined_by(end.values[0], "icmp") if is_simple and end.opcode == "br" else None
    counter = function.defined_by(test.values[0], "phi") if test else None
    if not (
        test and counter and counter.block.label == loop.header and targets([end.text])[0] in loop.blocks
    ):
        return 0
    step = function.defined_by(counter.incoming[latch].value, "add")
    is_counted = step and step.values == [counter.name, "1"] and "0" in counter.values
    trips = (
        int(test.values[1])
        if is_counted and test.predicate in ("slt", "ult") and test.values[1].isdigit()
        else 0
    )
    return trips if trips <= _MOST_TRIPS and len(flow.instructions_of(loop)) <= _MOST_INSTRUCTIONS else 0


def with_inner_loops_peeled(module: Module, outers: Collection[Header]) -> Module:
    """The headers of the loops that stay keep their labels."""

    def chosen(module: Module) -> list[tuple[Flow, Loop, int]]:
        flows, layout = (
            (Flow(module.functions[it]) for it in sorted({it for it, _ in outers})),
            Layout(module),
        )
        loops = (
            (flow, it) for flow in flows for it in flow.all_loops if (flow.function.name, it.header) in outers
        )
        return [(flow, *each) for flow, outer in loops for each in trips_to_peel(flow, outer, layout).items()]

    if not chosen(module):
        return module
    module, edits = (
        Module(run_passes("loop_simplify lcssa instruction_namer", module.text)),
        dict[str, Blocks](),
    )
    for number, (flow, loop, trips) in enumerate(chosen(module)):
        own = {label: list(block.lines) for label, block in flow.function.blocks.items()}
        _peel(Writer(f"pglc.peeled{number}", edits.setdefault(flow.function.name, own)), flow, loop, trips)
    texts = {module.functions[name]: function_text(module.functions[name], it) for name, it in edits.items()}
    return Module(run_passes(_TIDY, module.edited(texts)))


def _peel(writer: Writer, flow: Flow, loop: Loop, trips: int) -> None:
    blocks, header, (latch,) = writer.blocks, loop.header, loop.latches
    before, phis = flow.dominator[header], flow.function.blocks[header].phis
    copies = [copy_loop(blocks, flow, loop, writer.fresh()) for _ in range(trips)]
    way, old, values = before, header, [each.incoming[before].value for each in phis]
    for names in (*copies, {}):
        blocks[way][-1] = renamed(blocks[way][-1], {old: (old := names.get(header, header))})
        lines = writer.aside()
        for each, value in zip(phis, values, strict=True):
            again = [] if names else [(each.incoming[latch].value, latch)]
            writer.phi(each.type, (value, way), *again, name=renamed(each.name or "", names))
        blocks[old][: len(phis)] = lines
        way, values = names.get(latch, latch), [renamed(each.incoming[latch].value, names) for each in phis]


def copy_loop(blocks: Blocks, flow: Flow, nest: Loop, prefix: str) -> dict[str, str]:
    """The loop must be in LCSSA form. Returns the copy's name for each block and value."""
    labels = flow.blocks_of(nest)
    own = [*labels, *(each.name[1:] for each in flow.instructions_of(nest) if each.name)]
    names = {name: f"{prefix}.copy{at}" for at, name in enumerate(own)}
    for label in labels:
        blocks[names[label]] = [renamed(line, names) for line in blocks[label]]
        for target in (each for each in targets(blocks[label]) if each not in nest.blocks):
            phis = flow.function.blocks[target].phis
            values = {each.name or "": renamed(each.incoming[label].value, names) for each in phis}
            blocks[target] = with_incoming(blocks[target], names[label], values)
    return names
