"""Cuts a work-item's function at its barriers, so that loops over a group's work-items can run the pieces.

The function starts at the piece that `resume` names, and returns the next one's number, or 0 at its end. What
it needs from one piece to the next waits in memory: once for the group if all work-items agree on it, and
else in an array with an element for each.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import llvmlite.binding as llvm

from pglc.toolchain import llvm_passes
from pglc.toolchain.llvm_passes import run_passes

IDS = 16  # three each of local id, group id, local size, groups and offset; then the dimensions
UNIFORM_SLOT_BYTES = 128
_NAME = r'%(?:[-\w.$]+|"[^"]*")'
_PURE = frozenset("add sub mul shl lshr ashr and or xor trunc zext sext icmp select getelementptr".split())
_BARRIER = "@__pglc_barrier("

Blocks = dict[str, list[str]]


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


def _span(module: str, name: str) -> tuple[int, int]:
    header = re.search(rf"^define .*@{name}\(.*{{\n", module, re.MULTILINE)
    assert header
    return header.end(), module.index("\n}", header.end())


def _blocks(module: str, name: str) -> Blocks:
    blocks: Blocks = {}
    start, end = _span(module, name)
    for line in filter(None, module[start:end].splitlines()):
        if line[0] != " ":
            lines = blocks["%" + line.partition(":")[0]] = []
        elif "@llvm.lifetime." not in line:
            lines.append(re.sub(r", !\w.*", "", line.strip()))
    return blocks


def _with_blocks(module: str, name: str, blocks: Blocks) -> str:
    start, end = _span(module, name)
    body = (
        line
        for label, lines in blocks.items()
        for line in (f"{label[1:]}:", *(f"  {each}" for each in lines))
    )
    return module[:start] + "\n".join(body) + module[end:]


def _parts(line: str) -> tuple[str, str, list[str]]:
    """An instruction's result, its opcode, and the names that it uses."""
    result, rest = found.groups() if (found := re.match(rf"({_NAME}) = (.*)", line)) else ("", line)
    return result, rest.split()[0], re.findall(_NAME, rest)


def _successors(blocks: Blocks) -> dict[str, list[str]]:
    return {label: re.findall(rf"label ({_NAME})", lines[-1]) for label, lines in blocks.items()}


def _reached(starts: Iterable[str], successors: dict[str, list[str]], stops: Iterable[str] = ()) -> set[str]:
    found, pending, ends = set[str](), list(starts), set(stops)
    while pending:
        if (label := pending.pop()) not in found and label not in ends:
            found.add(label)
            pending += successors[label]
    return found


def _until_settled(step: Callable[[], int]) -> None:
    before = -1
    while before != (before := step()):
        pass


def _with_preamble(blocks: Blocks) -> Blocks:
    """Whatever follows from the arguments and the ids alone goes first, for each piece to compute anew."""
    defined = {_parts(line)[0] for lines in blocks.values() for line in lines}
    preamble: list[str] = []

    def hoist() -> int:
        for lines in blocks.values():
            for line in list(lines):
                result, opcode, used = _parts(line)
                number = re.search(r"@__pglc_id\(i32 (?:noundef )?(\d+)", line)
                if number or opcode == "alloca" or (opcode in _PURE and defined.isdisjoint(used)):
                    lines.remove(line)
                    preamble.append(f"{result} = add i64 %__id{number[1]}, 0" if number else line)
                    defined.discard(result)
        return len(preamble)

    _until_settled(hoist)
    return {"%__preamble": [*preamble, f"br label {next(iter(blocks))}"], **blocks}


class _Variation:
    """Which values may differ between work-items, in a function whose variables are all in memory."""

    def __init__(self, blocks: Blocks, variables: set[str]) -> None:
        self.blocks, self.variables, self.successors = blocks, variables, _successors(blocks)
        self.instructions = [
            (label, line, *_parts(line)) for label, lines in blocks.items() for line in lines
        ]
        arrays = {result for _, _, result, opcode, _ in self.instructions if opcode == "alloca"} - variables
        self.values = {"%__id0", "%__id1", "%__id2", *arrays}
        self.divergent: set[str] = set()  # blocks that only some work-items may run
        self.after = {label: set(blocks) for label in blocks}
        _until_settled(self._post_dominate)
        _until_settled(self._spread)

    def _post_dominate(self) -> int:
        for label, following in reversed(self.successors.items()):
            self.after[label] = {label}.union(
                set.intersection(*(self.after[e] for e in following)) if following else ()
            )
        return sum(map(len, self.after.values()))

    def _flow(self, tainted: set[str]) -> None:
        for _, _, result, opcode, used in self.instructions:
            if opcode == "store" and used and used[-1] in self.variables and tainted.intersection(used[:-1]):
                tainted.add(used[-1])
            elif result and tainted.intersection(used):
                tainted.add(result)

    def _spread(self) -> int:
        self._flow(self.values)
        for label, line, result, opcode, used in self.instructions:
            if opcode == "br" and self.values.intersection(used):
                self.divergent |= _reached(
                    self.successors[label], self.successors, self.after[label] - {label}
                )
            elif opcode == "store" and label in self.divergent and used and used[-1] in self.variables:
                self.values.add(used[-1])
            elif result and (
                opcode in ("atomicrmw", "cmpxchg") or " volatile " in line or " atomic " in line
            ):
                self.values.add(result)
        return len(self.values) + len(self.divergent)

    def loops(self) -> dict[str, set[str]]:
        """Each loop's header, and its blocks."""
        entry, found = next(iter(self.blocks)), {}
        predecessors = {a: [b for b in self.blocks if a in self.successors[b]] for a in self.blocks}
        for header, sources in predecessors.items():
            if len(sources) > 1 and (latches := set(sources) - _reached([entry], self.successors, [header])):
                found[header] = {header} | _reached(latches, predecessors, [header])
        return found

    def lockstep_loops(self) -> list[str]:
        """The loops that all work-items take alike, and in which neighbours read neighbouring memory.

        A barrier in such a loop puts the loop over work-items inside it, where SIMD lanes can be used.
        """
        along, scattered = {"%__id0"}, set[str]()

        def spread() -> int:
            self._flow(along)
            self._flow(scattered)
            for _, line, result, opcode, used in self.instructions:
                is_read = opcode == "load" and self.variables.isdisjoint(used)
                scales = opcode == "mul" or (opcode == "shl" and not line.endswith(" 32"))
                if (is_read or scales) and along.intersection(used):
                    scattered.add(result)
            return len(along) + len(scattered)

        _until_settled(spread)
        unfit = {
            label
            for label, line, _, opcode, used in self.instructions
            if (opcode in ("load", "store") and used and used[-1] in scattered - self.variables)
            or (opcode == "call" and "@llvm." not in line)
            or re.search(r"<\d+ x ", line)
        }
        return [header for header, body in self.loops().items() if body.isdisjoint(self.divergent | unfit)]


def _cut(blocks: Blocks, more: list[str]) -> Blocks:
    """Each barrier ends a block, which goes on to `__pieceN`."""
    result: Blocks = {}
    count = 0
    for label, lines in blocks.items():
        current = result[label] = []
        for line in [_BARRIER] * (label in more) + lines:
            if _BARRIER in line:
                count += 1
                current.append(f"br label %__piece{count}")
                current = result[f"%__piece{count}"] = []
            else:
                current.append(line)
    return result


def _live(blocks: Blocks, variables: set[str]) -> dict[str, set[str]]:
    successors, live = _successors(blocks), {label: set[str]() for label in blocks}
    instructions = {label: [_parts(line) for line in reversed(lines)] for label, lines in blocks.items()}

    def step() -> int:
        for label in reversed(blocks):
            live[label] = now = set[str]().union(*(live[each] for each in successors[label]))
            for _, opcode, used in instructions[label]:
                if used and used[-1] in variables:
                    (now.discard if opcode == "store" else now.add)(used[-1])
        return sum(map(len, live.values()))

    _until_settled(step)
    return live


def _allocations(blocks: Blocks) -> dict[str, str]:
    found = (
        re.fullmatch(rf"({_NAME}) = alloca (.*), align \d+", line) for line in next(iter(blocks.values()))
    )
    return {each[1]: each[2] for each in found if each}


def _sizes(module: str, types: Iterable[str]) -> dict[str, int]:
    numbered = list(dict.fromkeys(types))
    lines = [
        line for line in module.splitlines() if line.startswith("target datalayout") or " = type " in line
    ]
    parsed = llvm_passes.parsed(
        "\n".join([*lines, *(f"@g{at} = external global {t}" for at, t in enumerate(numbered))])
    )
    data = llvm.create_target_data(parsed.data_layout)
    return {
        type: data.get_abi_size(each.global_value_type)
        for type, each in zip(numbered, parsed.global_variables, strict=True)
    }


def cut_at_barriers(module: str, name: str) -> tuple[str, Pieces]:
    """The function has everything inlined, and the parameters that `launchers.ITEM_PARAMETERS` lists."""

    # Passes run on this function alone, which has no metadata.
    alone = re.sub(rf"(?ms)^define (?![^\n]*@{name}\().*?^}}\n", "", module)
    alone = re.sub(r"(?m)^!.*\n|,? !\w+ !\d+", "", alone)

    def demoted(blocks: Blocks) -> Blocks:
        passed = run_passes("register_to_memory instruction_namer", _with_blocks(alone, name, blocks))
        return _blocks(re.sub(r"(?m)^(  .*\)) #\d+$", r"\1", passed), name)  # their numbers have changed

    plain = _with_preamble(_blocks(module, name))
    arrays = _allocations(plain)
    blocks = demoted(plain)
    variation = _Variation(blocks, _allocations(blocks).keys() - arrays.keys())
    blocks = _cut(blocks, [] if arrays else variation.lockstep_loops())
    pieces = [label for label in blocks if label.startswith("%__piece")]
    in_turn = any(re.search(r"\b(volatile|atomic\w*|cmpxchg) ", line) for e in plain.values() for line in e)
    if not pieces:
        return _with_blocks(module, name, plain), Pieces(1, 0, 0, not (arrays or in_turn))

    blocks = demoted(blocks)
    types = _allocations(blocks)
    variables = types.keys() - arrays.keys()
    variation, live = _Variation(blocks, variables), _live(blocks, variables)
    varying, may_part = variation.values, not variation.divergent.isdisjoint(pieces)
    preamble, *others = blocks.values()
    changed = {
        used[-1] for lines in others for _, opcode, used in map(_parts, lines) if opcode == "store" and used
    }
    kept = [each for each in types if each in changed and any(each in live[piece] for piece in pieces)]
    sizes = _sizes(module, types.values())
    uniform = [each for each in kept if each not in varying and sizes[types[each]] <= UNIFORM_SLOT_BYTES]

    # An array holds a multiple of 128 elements, and so leaves the next one aligned.
    places: list[str] = []
    item_bytes = 0
    homes: dict[str, tuple[str, str]] = {}
    for at, each in enumerate([*arrays, *kept]):
        own = each if each in arrays else f"%__home{at}"
        homes[each] = (own, f"{own}.next" if each in uniform else own)
        if each in uniform:
            offset = uniform.index(each) * UNIFORM_SLOT_BYTES
            places += [
                f"{home} = getelementptr i8, ptr %__{side}, i64 {offset}"
                for home, side in zip(homes[each], ("before", "after"), strict=True)
            ]
            continue
        places += [
            f"%__offset{at} = mul i64 %__items, {item_bytes}",
            f"%__array{at} = getelementptr inbounds i8, ptr %__state, i64 %__offset{at}",
            f"{own} = getelementptr inbounds {types[each]}, ptr %__array{at}, i64 %__item",
        ]
        item_bytes += sizes[types[each]]

    def copies(label: str, pairs: Iterable[tuple[str, str, str]]) -> Iterable[str]:
        for at, (type, source, target) in enumerate(pairs):
            yield f"{label}.{at} = load {type}, ptr {source}"
            yield f"store {type} {label}.{at}, ptr {target}"

    start = preamble.pop().removeprefix("br ")
    cases = " ".join(f"i32 {number}, label %__resume{number}" for number in range(1, len(pieces) + 1))
    preamble[:] = [
        *places,
        *(e for e in preamble if _parts(e)[0] not in arrays),
        f"switch i32 %__resume, {start} [{cases}]",
    ]
    for number, piece in enumerate(pieces, 1):
        needed = [each for each in kept if each in live[piece]]
        (source,) = (lines for lines in blocks.values() if lines[-1] == f"br label {piece}")
        source[-1:] = [
            *copies(f"%__save{number}", ((types[e], e, homes[e][1]) for e in needed)),
            f"ret i32 {number}",
        ]
        restores = copies(f"%__restore{number}", ((types[e], homes[e][0], e) for e in needed))
        blocks[f"%__resume{number}"] = [*restores, f"br label {piece}"]
    return _with_blocks(module, name, blocks), Pieces(
        len(pieces) + 1, item_bytes, len(uniform), not in_turn, may_part
    )
