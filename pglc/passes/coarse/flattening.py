"""Brings outlined iterations to the form that is analysed: flat, and with their variables out of memory.

    s->seed = s->seed * 5 + 1; out[i] = s->scale * s->seed;   ->   seed = seed * 5 + 1; out[i] = scale * seed;

What is written at a fixed address joins the iteration's state. What is only read there is a parameter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pglc.frontend.outline import (
    NEXT,
    SLOT_TYPES,
    STOPPING,
    WRITE_WORD,
    Outline,
    iterations_module,
    needs_host,
)
from pglc.ir.llvm.editing import rewritten
from pglc.ir.llvm.excerpt import string_in, substituted, with_address, with_targets_tried
from pglc.ir.llvm.instruction import Instruction, integer_of
from pglc.ir.llvm.module import Module, function_text
from pglc.ir.remarks import Refusal
from pglc.passes.coarse.body import Body
from pglc.passes.coarse.memory import Access, Kind, Memory, can_be_delayed_or_done
from pglc.toolchain.llvm_passes import Stage, at_stage, run_passes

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
    text = run_passes("lower_invoke simplify_cfg", iterations_module(host, outlines))
    if names := sorted({name for each in outlines for name in each.pointed_to}):
        text = with_targets_tried(module := Module(text), (module.functions[each] for each in names))
    text = _with_stops(Module(text), only_declared=True)
    module = Module(run_passes("instruction_namer", at_stage(Stage.BEFORE_VECTORISING, text, ())))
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
    for function in (each for each in module.functions.values() if "@fwrite" in each.callees):
        used = {name for each in function.instructions for name in each.mentions}
        for call in (each for each in function.instructions if each.callee == "@fwrite"):
            if len(call.values) != 4 or call.name in used or needs_host(module, call):
                continue
            data, size, count, stream = call.values
            if data[0] != "%" and string_in(module, data) is not None:
                continue
            if 0 < (bits := 8 * (integer_of(size) or 0) * (integer_of(count) or 0)) <= 64:
                own = f"%pglc.word{len(lines)}"
                lines[call] = (
                    f"  {own} = load i{bits}, ptr {data}, align 1\n"
                    f"  {own}.whole = {'zext' if bits < 64 else 'bitcast'} i{bits} {own} to i64\n"
                    f"  call void {WRITE_WORD}(i64 {own}.whole, i64 {size}, i64 {count}, ptr {stream})"
                )
    declaration = f"\ndeclare hidden void {WRITE_WORD}(i64, i64, i64, ptr) nounwind\n"
    return (
        Module(run_passes("instruction_namer", rewritten(module, lines) + declaration)) if lines else module
    )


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
    entry, leaving = _cells(promotion, lines)
    cells = [f"{each.type} {each.parameter}" for each in promotion.cells]
    nexts = [*body.marker.call.texts, *(f"{each}.next" for each in cells)]
    lines[body.marker] = [*leaving, f"  call void (...) {NEXT}({', '.join(nexts)})"]
    blocks = {
        label: [line for each in block.instructions for line in lines.get(each, [each.text])]
        for label, block in body.function.blocks.items()
    }
    blocks[body.labels[0]][:0] = entry
    state, inputs = ([" ".join(each) for each in part] for part in (body.state, body.fixed))
    parameters = [*state, *cells, *inputs, *(f"{each.type} {each.parameter}" for each in promotion.fixed)]
    text = function_text(body.function, blocks).removeprefix(body.function.header)
    return f"define void {body.function.name}({', '.join(parameters)}) {{{substituted(text, values)}"


def _cells(promotion: Promotion, lines: dict[Instruction, list[str]]) -> tuple[list[str], list[str]]:
    """Points the accesses at copies on the stack. Returns what fills those, and what reads them last."""
    memory, entry, leaving = promotion.before, list[str](), list[str]()
    moved: dict[Instruction, Instruction] = {}
    for number, group in enumerate(_overlapping(memory)):
        cuts = sorted({end for _, *ends in group.values() for end in ends if isinstance(end, int)})
        base, start, copy = next(iter(group.values()))[0], cuts[0], f"%pglc.cell{number}"
        types = {
            place[1:]: each.instruction.type for each, place in group.items() if not each.instruction.callee
        }
        entry.append(f"  {copy} = alloca [{cuts[-1] - start} x i8], align 64")
        for first, end in (piece for cut in pairwise(cuts) for piece in _words(*cut)):
            type = types.get((first, end), "")
            type = type if type in SLOT_TYPES - {"i1"} else f"i{8 * (end - first)}"
            name, address = f"{copy}.{first - start}", f"{copy}.at{first - start}"
            promotion.cells.append(Fetched(name, type, base, first, end - first))
            entry += [
                f"  {address} = getelementptr i8, ptr {copy}, i64 {first - start}",
                f"  store {type} {name}, ptr {address}, align 1",
            ]
            leaving.append(f"  {name}.next = load {type}, ptr {address}, align 1")
        for access, (_, first, _) in group.items():
            old = access.instruction
            moved[old] = with_address(moved.get(old, old), f"{copy}.at{first - start}", access.number)
            lines[old] = [moved[old].text]
    return entry, leaving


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
