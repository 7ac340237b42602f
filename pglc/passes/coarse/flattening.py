"""Brings outlined iterations to the form that is analysed: flat, and with their variables out of memory.

    s->seed = s->seed * 5 + 1; out[i] = s->scale * s->seed;   ->   seed = seed * 5 + 1; out[i] = scale * seed;

What is written at a fixed address joins the iteration's state. What is only read there is a parameter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import NamedTuple

from pglc.frontend.input_calls import READERS, with_input_read_ahead
from pglc.frontend.outline import (
    NEXT,
    SLOT_TYPES,
    STOPPING,
    WRITE_WORD,
    Outline,
    iterations_module,
    needs_host,
)
from pglc.frontend.text_calls import SCANNERS, with_text_copied
from pglc.ir.llvm.editing import rewritten
from pglc.ir.llvm.excerpt import string_in, substituted, with_address, with_targets_tried
from pglc.ir.llvm.instruction import Instruction, Operand, integer_of
from pglc.ir.llvm.module import Module
from pglc.ir.llvm.writer import (
    UNALIGNED,
    Writer,
    array_type,
    declaration,
    definition,
    function_header,
    i64,
    ptr,
)
from pglc.ir.remarks import Refusal
from pglc.passes.coarse.body import Body
from pglc.passes.coarse.memory import Access, Kind, Memory, can_be_delayed_or_done
from pglc.toolchain.llvm_passes import Stage, at_stage, run_passes

# Each copy of a loop would need checks of its own. The chunks' code is unswitched later, with the host's.
_ONE_COPY = ("-mllvm", "-unswitch-threshold=0")
_PRUNE = "simplify_cfg aggressive_dce loop_simplify instruction_namer"
_TIDY = (
    "sroa instruction_combine simplify_cfg aggressive_dce loop_simplify break_critical_edges "
    "instruction_namer"
)


class Fetched(NamedTuple):
    """A value in memory, at an offset from a `base` that is fixed, and the parameter that stands for it."""

    parameter: str
    type: str
    base: str
    offset: int
    bytes: int


@dataclass
class Promotion:
    """`before` is the iteration in which the bases are computed. `loads` has its name for each of `fixed`."""

    before: Memory
    cells: list[Fetched] = field(default_factory=list)
    fixed: list[Fetched] = field(default_factory=list)
    loads: dict[str, str] = field(default_factory=dict)


def flattened(host: Module, outlines: Sequence[Outline]) -> Iterator[tuple[Promotion, Body] | Refusal]:
    """LLVM runs on all of them at once, since starting it takes longer than most of them do."""
    text = run_passes("lower_invoke simplify_cfg instruction_namer", iterations_module(host, outlines))
    if any(f"@{each}" in host.declarations for each in READERS):
        text = run_passes("instruction_namer", with_input_read_ahead(Module(text)))
    if any(f"@{each}" in host.declarations for each in SCANNERS):
        text = run_passes("instruction_namer", with_text_copied(Module(text)))
    if names := sorted({name for each in outlines for name in each.pointed_to}):
        text = with_targets_tried(module := Module(text), (module.functions[each] for each in names))
    text = _with_stops(Module(text), only_declared=True)
    module = Module(run_passes("instruction_namer", at_stage(Stage.BEFORE_VECTORISING, text, _ONE_COPY)))
    module = Module(run_passes(_PRUNE, _with_stops(_with_words_written(module), only_declared=False)))
    promotions: list[Promotion | Refusal] = []
    texts = {}
    for outline in outlines:
        function = module.functions[outline.name]
        try:
            promotions.append(promotion := Promotion(Memory(Body(module, function), promotes=True)))
            texts[function] = _promoted(promotion)
        except Refusal as refusal:
            promotions.append(refusal)
    module = Module(run_passes(_TIDY, module.edited(texts))) if texts else module
    for outline, each in zip(outlines, promotions, strict=True):
        try:
            yield each if isinstance(each, Refusal) else (each, Body(module, module.functions[outline.name]))
        except Refusal as refusal:
            yield refusal


def _with_words_written(module: Module) -> Module:
    """Output is replayed after its buffer has changed, so an `fwrite` of a few bytes takes them along."""
    lines: dict[Instruction, str] = {}
    writer = Writer("pglc.word")
    for function in (each for each in module.functions.values() if "@fwrite" in each.callees):
        used = {name for each in function.instructions for name in each.mentions}
        for call in (each for each in function.instructions if each.callee == "@fwrite"):
            if len(call.values) != 4 or call.name in used or needs_host(module, call):
                continue
            data, size, count, stream = call.values
            if data[0] != "%" and string_in(module, data) is not None:
                continue
            if 0 < (bits := 8 * (integer_of(size) or 0) * (integer_of(count) or 0)) <= 64:
                own = writer.aside()
                word = Operand(f"i{bits}", writer.load(f"i{bits}", data, how=UNALIGNED))
                numbers = map(i64, (writer.cast("zext", word, "i64"), size, count))
                writer.call("void", WRITE_WORD, *numbers, ptr(stream))
                lines[call] = "\n".join(own)
    if not lines:
        return module
    declared = declaration("hidden void", WRITE_WORD[1:], "i64", "i64", "i64", "ptr", attributes="nounwind")
    return Module(run_passes("instruction_namer", f"{rewritten(module, lines)}\n{declared}\n"))


def _with_stops(module: Module, only_declared: bool) -> str:
    """Calls through pointers may yet turn out to be known, so at first only the others are stopped."""
    unfit: set[Instruction] = set()
    for function in () if only_declared else module.functions.values():
        try:
            body = Body(module, function)
        except Refusal:
            continue
        unfit.update(
            each for each in body.instructions if body.use(each) and not can_be_delayed_or_done(body, each)
        )

    instructions = (each for function in module.functions.values() for each in function.instructions)
    judged = (each for each in instructions if not only_declared or each.callee in module.declarations)
    unfit.update(each for each in judged if needs_host(module, each))
    return rewritten(module, {each: f"{STOPPING}\n{each.text}" for each in unfit})


def _promoted(promotion: Promotion) -> str:
    memory, body = promotion.before, promotion.before.body
    lines: dict[Instruction, list[str]] = {}
    values: dict[str, str] = {}
    for access in memory.of_kind(Kind.FIXED):
        name, place = access.instruction.name or "", memory.place(access)
        first = memory.fixed(name)
        assert place and first
        if first not in promotion.loads:
            promotion.loads[first] = f"%pglc.fixed{len(promotion.fixed)}"
            base, start, end = place
            promotion.fixed.append(
                Fetched(promotion.loads[first], access.instruction.type, base, start, end - start)
            )
        values[name], lines[access.instruction] = promotion.loads[first], []
    entry, leaving = Writer("pglc.entry"), Writer("pglc.leaving")
    nexts = _cells(promotion, lines, entry, leaving)
    leaving.call("void (...)", NEXT, *body.marker.call.texts, *nexts)
    lines[body.marker] = leaving.lines
    blocks = {
        label: [line for each in block.instructions for line in lines.get(each, [each.text])]
        for label, block in body.function.blocks.items()
    }
    blocks[body.labels[0]][:0] = entry.lines
    cells, fixed = (
        [Operand(each.type, each.parameter) for each in part] for part in (promotion.cells, promotion.fixed)
    )
    header = function_header("void", body.function.name, [*body.state, *cells, *body.fixed, *fixed])
    return substituted(definition(header, blocks), values)


def _cells(
    promotion: Promotion, lines: dict[Instruction, list[str]], entry: Writer, leaving: Writer
) -> list[Operand]:
    """Points the accesses at copies on the stack, which `entry` fills. Returns what `leaving` reads there."""
    memory, nexts = promotion.before, []
    moved: dict[Instruction, Instruction] = {}
    for number, group in enumerate(_overlapping(memory)):
        cuts = sorted({end for _, *ends in group.values() for end in ends if isinstance(end, int)})
        base, start, copy = next(iter(group.values()))[0], cuts[0], f"%pglc.cell{number}"
        types = {
            place[1:]: each.instruction.type for each, place in group.items() if not each.instruction.callee
        }
        entry.alloca(array_type(cuts[-1] - start, "i8"), 64, copy)
        pieces = ([cut] if types.get(cut) == "i48" else _words(*cut) for cut in pairwise(cuts))
        for first, end in chain.from_iterable(pieces):
            type = types.get((first, end), "")
            type = type if type in SLOT_TYPES - {"i1"} else f"i{8 * (end - first)}"
            name, address = f"{copy}.{first - start}", f"{copy}.at{first - start}"
            promotion.cells.append(Fetched(name, type, base, first, end - first))
            entry.store(type, name, entry.at(copy, first - start, name=address), how=UNALIGNED)
            nexts.append(Operand(type, leaving.load(type, address, name=f"{name}.next", how=UNALIGNED)))
        for access, (_, first, _) in group.items():
            old = access.instruction
            moved[old] = with_address(moved.get(old, old), f"{copy}.at{first - start}", access.number)
            lines[old] = [moved[old].text]
    return nexts


def _overlapping(memory: Memory) -> Iterator[dict[Access, tuple[str, int, int]]]:
    places = {each: place for each in memory.of_kind(Kind.CELL) if (place := memory.place(each))}
    group: dict[Access, tuple[str, int, int]] = {}
    for access, (base, first, end) in sorted(places.items(), key=lambda item: item[1]):
        if group and not any(other == base and first < last for other, _, last in group.values()):
            yield group
            group = {}
        group[access] = base, first, end
    yield from [group] * bool(group)


def _words(first: int, end: int) -> Iterator[tuple[int, int]]:
    while first < end:
        size = next(each for each in (8, 4, 2, 1) if each <= end - first)
        yield first, (first := first + size)
