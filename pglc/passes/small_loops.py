"""Unrolls the loops over a few coordinates that stand between a loop and its test.

    for (k = 0; k < 3; k++) r += d[k] * d[k];   ->   r += d[0] * d[0]; r += d[1] * d[1]; r += d[2] * d[2];

Clang does so too, but only after pglc has had its turn.
"""

from collections.abc import Iterable

from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.editing import renamed
from pglc.ir.llvm.instruction import targets
from pglc.ir.llvm.module import Module, function_text
from pglc.ir.llvm.writer import Blocks, Writer
from pglc.toolchain.llvm_passes import run_passes

_MOST_TRIPS, _MOST_INSTRUCTIONS = 4, 80
_TIDY = (
    "simplify_cfg instruction_combine sroa instruction_combine simplify_cfg loop_simplify instruction_namer"
)


def small_loops(flow: Flow, outer: Loop) -> dict[Loop, int]:
    """With their trips, if all the loops inside are small. Unrolling could change an fmuladd's folding."""
    found = {each: trips for each in outer.children if (trips := _trips(flow, each))}
    has_branch = any(
        len(flow.successors(it)) > 1 for it in outer.blocks - {outer.header} if flow.innermost[it] is outer
    )
    is_pinned = not any(each.startswith("@llvm.fmuladd") for each in flow.function.callees)
    return found if len(found) == len(outer.children) and has_branch and is_pinned else {}


def _trips(flow: Flow, loop: Loop) -> int:
    function, (latch, *others) = flow.function, loop.latches
    end, body = function.blocks[loop.header].instructions[-1], flow.instructions_of(loop)
    is_simple = (
        not (others or loop.children) and len(flow.predecessors[loop.header]) == 2 and latch != loop.header
    )
    if not is_simple or len(body) > _MOST_INSTRUCTIONS or [it for it, _ in flow.exits(loop)] != [loop.header]:
        return 0
    test = function.defined_by(end.values[0], "icmp") if end.opcode == "br" else None
    counter = function.defined_by(test.values[0], "phi") if test else None
    if not (
        test and counter and counter.block.label == loop.header and targets([end.text])[0] in loop.blocks
    ):
        return 0
    step = function.defined_by(counter.incoming[latch].value, "add")
    is_counted = step and step.values == [counter.name, "1"] and "0" in counter.values
    is_short = (
        test.predicate in ("slt", "ult") and test.values[1].isdigit() and int(test.values[1]) <= _MOST_TRIPS
    )
    has_names = all('"' not in each for each in (*loop.blocks, *(it.name or "" for it in body)))
    return int(test.values[1]) if is_counted and is_short and has_names else 0


def with_small_loops_unrolled(module: Module, loops: Iterable[tuple[Flow, Loop]]) -> Module:
    """Those inside some `loops`, whose headers keep their labels."""
    edits: dict[str, Blocks] = {}
    for flow, outer in loops:
        for each, trips in small_loops(flow, outer).items():
            own = {label: list(block.lines) for label, block in flow.function.blocks.items()}
            _unroll(flow, each, trips, edits.setdefault(flow.function.name, own))
    texts = {module.functions[name]: function_text(module.functions[name], it) for name, it in edits.items()}
    return Module(run_passes(_TIDY, module.edited(texts))) if edits else module


def _unroll(flow: Flow, loop: Loop, trips: int, blocks: Blocks) -> None:
    """The header itself comes after the copies, so that what follows the loop keeps its names."""
    header, (latch,), writer = loop.header, loop.latches, Writer("pglc.unrolled", blocks)
    own = [*loop.blocks, *(each.name[1:] for each in flow.instructions_of(loop) if each.name)]
    (first,) = (each for each in flow.predecessors[header] if each != latch)
    phis, (inside, outside) = flow.function.blocks[header].phis, targets(blocks[header])
    originals = {label: blocks.pop(label) for label in flow.blocks_of(loop)}
    copies = [{each: f"pglc.trip{trip}.{each}" for each in own} for trip in range(trips)] + [{}]
    blocks[first][-1] = renamed(blocks[first][-1], {header: copies[0][header]})
    for trip, names in enumerate(copies):
        writer.start(names.get(header, header))
        before = copies[trip - 1] if trip else {}
        for each in phis:
            way = latch if trip else first
            incoming = renamed(each.incoming[way].value, before), before.get(way, way)
            writer.phi(each.type, incoming, name=renamed(each.name or "", names))
        writer.lines += (renamed(each, names) for each in originals[header][len(phis) : -1])
        writer.go(names.get(inside, outside))
        for label in (each for each in originals if each != header and names):
            *lines, last = originals[label]
            onwards = names | {header: copies[trip + 1].get(header, header)}
            blocks[names[label]] = [*(renamed(each, names) for each in lines), renamed(last, onwards)]
