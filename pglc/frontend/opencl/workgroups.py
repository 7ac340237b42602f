"""Cuts a work-item's function at its barriers, so that loops over a group's work-items can run the pieces.

The function starts at the piece that `resume` names, and returns the next one's number, or 0 at its end. What
it needs from one piece to the next waits in memory: once for the group if all work-items agree on it, and
else in an array with an element for each.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pglc.ir.llvm.cfg import Flow
from pglc.ir.llvm.editing import without_call_attributes, without_metadata
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.layout import Layout, number_types
from pglc.ir.llvm.module import Function, Module, function_text
from pglc.ir.llvm.writer import Blocks, Writer, i32, i64, jump
from pglc.support.reachability import reachable
from pglc.toolchain.llvm_passes import run_passes

IDS = 16  # three each of local id, group id, local size, groups and offset; then the dimensions
UNIFORM_SLOT_BYTES = 128
_PURE = frozenset("add sub mul shl lshr ashr and or xor trunc zext sext icmp select getelementptr".split())


@dataclass(frozen=True)
class Pieces:
    """Work-items may share SIMD lanes only if they `vectorise`.

    If they `may_part`, some may end while others wait at a barrier.
    """

    count: int
    item_bytes: int
    uniform_slots: int
    vectorise: bool
    may_part: bool = False


def _until_settled(step: Callable[[], int]) -> None:
    before = -1
    while before != (before := step()):
        pass


def _is_ordered(it: Instruction) -> bool:
    return it.opcode in ("atomicrmw", "cmpxchg") or bool(it.flags & {"volatile", "atomic"})


def _with_preamble(function: Function) -> Blocks:
    """Whatever follows from the arguments and the ids alone goes first, for each piece to compute anew."""
    preamble: dict[str, str] = {}
    writer = Writer("__own")

    def hoist() -> int:
        for name, it in function.definitions.items():
            is_ready = all(each in preamble or each not in function.definitions for each in it.mentions)
            if it.callee == "@__pglc_id":
                writer.binary("add", f"%__id{it.values[0]}", 0, name=name)
                preamble[name] = writer.lines.pop()
            elif it.opcode == "alloca" or (it.opcode in _PURE and is_ready):
                preamble[name] = it.text
        return len(preamble)

    _until_settled(hoist)
    blocks = {"__preamble": [*preamble.values(), jump(next(iter(function.blocks)))]}
    for it in function.instructions:
        if it.name not in preamble and not it.callee.startswith("@llvm.lifetime."):
            blocks.setdefault(it.block.label, []).append(it.text)
    return blocks


class _Variation:
    """Which values may differ between work-items, in a function whose variables are all in memory."""

    def __init__(self, function: Function, arrays: Iterable[str]) -> None:
        self.function, self.instructions = function, list(function.instructions)
        self.variables = _allocations(function).keys() - arrays
        self.successors = {label: set(block.successors) for label, block in function.blocks.items()}
        self.values = {"%__id0", "%__id1", "%__id2", *arrays}
        self.divergent: set[str] = set()  # blocks that only some work-items may run
        self.after = {label: set(function.blocks) for label in function.blocks}
        _until_settled(self._post_dominate)
        _until_settled(self._spread)

    def _post_dominate(self) -> int:
        for label, following in reversed(self.successors.items()):
            self.after[label] = {label}.union(
                set.intersection(*(self.after[e] for e in following)) if following else ()
            )
        return sum(map(len, self.after.values()))

    def variable(self, it: Instruction, opcode: str) -> str | None:
        """The one that an instruction accesses, if it is a `load` or a `store`, as asked."""
        return it.address.value if it.opcode == opcode and it.address.value in self.variables else None

    def _flow(self, tainted: set[str]) -> None:
        for it in self.instructions:
            if (result := it.name or self.variable(it, "store")) and tainted.intersection(it.mentions):
                tainted.add(result)

    def _sides(self, branch: str) -> set[str]:
        """The blocks between a branch and where its ways have surely met."""
        joins = self.after[branch] - {branch}
        return set(reachable(self.successors[branch] - joins, lambda each: self.successors[each] - joins))

    def _spread(self) -> int:
        self._flow(self.values)
        for it in self.instructions:
            label = it.block.label
            if it.opcode == "br" and self.values.intersection(it.mentions):
                self.divergent |= self._sides(label)
            elif label in self.divergent and (variable := self.variable(it, "store")):
                self.values.add(variable)
            elif it.name and _is_ordered(it):
                self.values.add(it.name)
        return len(self.values) + len(self.divergent)

    def lockstep_loops(self) -> list[str]:
        """The loops that all work-items take alike, and in which neighbours read neighbouring memory.

        A barrier in such a loop puts the loop over work-items inside it, where SIMD lanes can be used.
        """
        along, scattered = {"%__id0"}, set[str]()

        def spread() -> int:
            self._flow(along)
            self._flow(scattered)
            for name, it in self.function.definitions.items():
                is_read = it.opcode == "load" and not self.variable(it, "load")
                scales = it.opcode == "mul" or (it.opcode == "shl" and it.values[1] != "32")
                if (is_read or scales) and along.intersection(it.mentions):
                    scattered.add(name)
            return len(along) + len(scattered)

        _until_settled(spread)
        unfit = self.divergent | {
            it.block.label
            for it in self.instructions
            if (
                it.opcode in ("load", "store") and (scattered - self.variables).intersection(it.mentions[-1:])
            )
            or (it.callee and not it.callee.startswith("@llvm."))
            or any(type.lanes > 1 for type in number_types(it.text))
        }
        return [loop.header for loop in Flow(self.function).all_loops if loop.blocks.isdisjoint(unfit)]

    def live(self) -> dict[str, set[str]]:
        """The variables that are needed at the start of each block."""
        live = {label: set[str]() for label in self.successors}

        def step() -> int:
            for label, block in reversed(self.function.blocks.items()):
                live[label] = now = set[str]().union(*(live[each] for each in block.successors))
                for it in reversed(block.instructions):
                    if variable := self.variable(it, "store") or self.variable(it, "load"):
                        (now.discard if it.opcode == "store" else now.add)(variable)
            return sum(map(len, live.values()))

        _until_settled(step)
        return live


def _cut(function: Function, more: list[str]) -> Blocks:
    """Each barrier ends a block, which goes on to `__pieceN`. The blocks in `more` get one at their start."""
    result: Blocks = {}
    count = 0
    for label, block in function.blocks.items():
        current = result[label] = []
        for it in [*[None] * (label in more), *block.instructions]:
            if it is None or it.callee == "@__pglc_barrier":
                count += 1
                current.append(jump(f"__piece{count}"))
                current = result[f"__piece{count}"] = []
            else:
                current.append(it.text)
    return result


def _allocations(function: Function) -> dict[str, str]:
    return {name: it.element_type for name, it in function.definitions.items() if it.opcode == "alloca"}


def cut_at_barriers(text: str, name: str) -> tuple[str, Pieces]:
    """The function has everything inlined, and the parameters that `launchers.ITEM_PARAMETERS` lists."""
    module = Module(text)
    original = module.functions[f"@{name}"]
    # Passes run on this function alone, which has no metadata.
    others = {each: "" for each in module.functions.values() if each is not original}
    alone = Module(without_metadata(module.edited(others)))
    (bare,) = alone.functions.values()

    def demoted(blocks: Blocks) -> Function:
        passed = run_passes(
            "register_to_memory instruction_namer", alone.edited({bare: function_text(bare, blocks)})
        )
        return Module(without_call_attributes(passed)).functions[bare.name]  # their numbers have changed

    plain, arrays = _with_preamble(bare), _allocations(bare)
    function = demoted(plain)
    blocks = _cut(function, [] if arrays else _Variation(function, arrays).lockstep_loops())
    pieces = [label for label in blocks if label.startswith("__piece")]
    is_serial = any(map(_is_ordered, bare.instructions))
    if not pieces:
        return module.edited({original: function_text(original, plain)}), Pieces(
            1, 0, 0, not (arrays or is_serial)
        )

    function = demoted(blocks)
    types, variation = _allocations(function), _Variation(function, arrays)
    varying, live, may_part = variation.values, variation.live(), not variation.divergent.isdisjoint(pieces)
    preamble = function.blocks["__preamble"]
    changed = {variation.variable(it, "store") for it in function.instructions if it.block is not preamble}
    kept = [each for each in types if each in changed and any(each in live[piece] for piece in pieces)]
    sizes = {type: Layout(alone).size(type) for type in (types[each] for each in (*arrays, *kept))}
    uniform = [each for each in kept if each not in varying and sizes[types[each]] <= UNIFORM_SLOT_BYTES]

    # An array holds a multiple of 128 elements, and so leaves the next one aligned.
    blocks = {label: list(block.lines) for label, block in function.blocks.items()}
    writer, item_bytes = Writer("__own", blocks), 0
    blocks[preamble.label] = writer.lines
    homes: dict[str, tuple[str, str]] = {}
    for at, each in enumerate([*arrays, *kept]):
        own = each if each in arrays else f"%__home{at}"
        homes[each] = (own, f"{own}.next" if each in uniform else own)
        if each in uniform:
            offset = uniform.index(each) * UNIFORM_SLOT_BYTES
            for home, side in zip(homes[each], ("%__before", "%__after"), strict=True):
                writer.at(side, offset, name=home)
            continue
        array = writer.element("i8", "%__state", i64(writer.binary("mul", "%__items", item_bytes)))
        writer.element(types[each], array, i64("%__item"), name=own)
        item_bytes += sizes[types[each]]
    writer.lines += (it.text for it in preamble.instructions[:-1] if it.name not in arrays)
    resumes = [(number, f"__resume{number}") for number in range(1, len(pieces) + 1)]
    writer.switch(i32("%__resume"), preamble.successors[0], resumes)
    for (number, resume), piece in zip(resumes, pieces, strict=True):
        needed = [each for each in kept if each in live[piece]]
        (source,) = (label for label, following in variation.successors.items() if following == {piece})
        writer.start(source)
        writer.lines.pop()
        for each in needed:
            writer.store(types[each], writer.load(types[each], each), homes[each][1])
        writer.ret(i32(number))
        writer.start(resume)
        for each in needed:
            writer.store(types[each], writer.load(types[each], homes[each][0]), each)
        writer.go(piece)
    return module.edited({original: function_text(original, blocks)}), Pieces(
        len(pieces) + 1, item_bytes, len(uniform), not is_serial, may_part
    )
