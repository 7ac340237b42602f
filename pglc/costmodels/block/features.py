"""The bound model's input: words for each instruction, its neighbours in the graph, and the chains.

Stored models depend on these arrays. A change to them needs a new storage format.
"""

import ctypes
import struct
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from iced_x86 import Register
from numpy.typing import NDArray

from pglc.costmodels.block.decoding import (
    ADDRESS,
    EDGE_KINDS,
    MAX_INSTRUCTIONS,
    MEMORY,
    Block,
    Form,
    Instruction,
    Operand,
)
from pglc.toolchain.cache import built_once, file_parts
from pglc.toolchain.clang import clang_command, run_tool, zig

WORDS, CHAINS = 8, 3
FACTS, STALL_COLUMN = 2 * EDGE_KINDS + 16, 2 * EDGE_KINDS + 2
# The columns of `amounts`. The rough latencies follow.
LENGTH, LOADS, STORES, LATENCIES = range(4)
# The previous and next instructions, and the producers of a value, an address and a stored word.
NEIGHBOURS = 5
# What registers and memory hold when a block is measured.
INITIAL_STATE = {
    "INITIAL_VALUE": 0x2324000,
    "INITIAL_FRAME_POINTER": 0x2324000 + 2048,
    "INITIAL_STACK_POINTER": 0x2324000 + 2048 + 16,
}

_SOURCES = Path(__file__).with_name("analysis")
_SHARED = {
    **INITIAL_STATE,
    **{"WORDS": WORDS, "CHAINS": CHAINS, "FACTS": FACTS, "STALL_COLUMN": STALL_COLUMN},
    **{"LATENCIES": LATENCIES, "NEIGHBOURS": NEIGHBOURS, "MAX_INSTRUCTIONS": MAX_INSTRUCTIONS},
    **{"EDGE_KINDS": EDGE_KINDS, "ADDRESS": ADDRESS, "MEMORY": MEMORY},
    **{name: getattr(Register, name) for name in ("RAX", "RSP", "RBP", "R15", "RIP")},
}
# These three follow `instruction` and `enum operation` in analysis.h.
_CONSTANTS = struct.Struct("3q")
_FORM = struct.Struct(f"{EDGE_KINDS}d{WORDS}i23h")
_OPERATIONS = {
    **{name: at for at, name in enumerate("lea add sub and or xor imul inc dec neg not shl shr".split(), 1)},
    "sar": 13,
}


class Inputs(NamedTuple):
    """A network's named arrays, and for each block, whether its answer rests on two pointers being equal."""

    arrays: dict[str, NDArray[np.generic]]
    assumes_alias: list[bool]


@cache
def _analysis() -> ctypes.CDLL:
    flags = ["-c", "-O2", "-fPIC", "-ffreestanding"]
    flags += [f"-D{name}={value}" for name, value in _SHARED.items()]

    def build(into: Path) -> None:
        objects = {str(into / f"{each.stem}.o"): str(each) for each in sorted(_SOURCES.glob("*.c"))}
        for output, source in objects.items():
            run_tool(clang_command([*flags, source, "-o", output]))
        run_tool([str(zig()), "ld.lld", "-shared", "-Bsymbolic", *objects, "-o", str(into / "analysis.so")])

    key = [*flags, *file_parts(_SOURCES.glob("*.[ch]"))]
    library = ctypes.CDLL(str(built_once("block-analysis", key, build) / "analysis.so"))
    pointer = ctypes.c_void_p
    library.analyse.argtypes = [pointer, pointer, ctypes.c_int64, pointer, ctypes.c_bool, *[pointer] * 6]
    return library


@cache
def _rough_latencies(mnemonic: str, loads: bool) -> tuple[float, ...]:
    """Cycles by edge kind. They only pick the candidate chains and start the learned latencies off."""
    name = mnemonic.removeprefix("v")
    if "div" in name or "sqrt" in name:
        cycles = 20.0
    elif name.startswith(("mov", "push", "pop")) and name != "popcnt":
        cycles = 0.4
    elif "mul" in name or name.startswith(("cvt", "fm", "fnm", "adds", "addp", "subs", "subp", "min", "max")):
        cycles = 3.5
    else:
        cycles = 1.0
    latencies = [cycles] * EDGE_KINDS
    latencies[MEMORY] += 4.5
    latencies[ADDRESS] += 4.5 * loads
    return tuple(latencies)


def _form_words(form: Form) -> tuple[str, ...]:
    shape = ",".join([f"{operand.kind}{operand.size_bytes}" for operand in form.operands])
    access = "l" * form.loads + "s" * form.stores
    kinds = "".join([operand.kind for operand in form.operands])
    return (
        f"opcode {form.opcode} {access}",
        f"mnemonic {form.mnemonic}",
        f"family {form.mnemonic.removeprefix('v')[:4]} {kinds}",
        f"shape {shape} {access}",
        f"addressing {form.addressing} {access}",
        f"quirks {form.quirks} {form.mnemonic if form.quirks == 'same' else ''}",
        f"length {len(form.code)}",
    )


def _constant_word(instruction: Instruction) -> str:
    value = instruction.immediate
    if value is None:
        value = instruction.displacement
        return "offset 0" if value == 0 else "offset small" if 0 < value < 2048 else "offset other"
    if -1 <= value <= 1:
        return f"immediate {value}"
    return "immediate small" if -128 <= value < 128 else "immediate large"


@lru_cache(maxsize=1 << 15)
def _operand_fields(operands: tuple[Operand, ...]) -> tuple[int, ...]:
    """Of the first operand, the left one of the arithmetic, and the last."""
    chosen = (operands[0], operands[len(operands) == 3], operands[-1]) if operands else ()
    return tuple(it for each in chosen for it in (ord(each.kind), each.size_bytes, each.register)) or (0,) * 9


class BoundEncoder:
    """Turns blocks into the bound model's arrays. Words outside `vocabulary` become 0."""

    def __init__(self, vocabulary: Mapping[str, int]) -> None:
        self._vocabulary = vocabulary
        self._form_record = lru_cache(maxsize=1 << 16)(self._new_form_record)
        self._record = lru_cache(maxsize=1 << 17)(self._new_record)

    @staticmethod
    def words(block: Block) -> set[str]:
        return {word for each in block for word in (*_form_words(each.form), _constant_word(each))}

    def encode(self, block: Block) -> list[bytes]:
        return list(map(self._record, block))

    def collate(self, blocks: Sequence[list[bytes]], alias: bool = True) -> Inputs:
        """All the blocks' instructions end to end."""
        library, counts = _analysis(), np.fromiter(map(len, blocks), np.int64, len(blocks))
        rows, assumes_alias = counts.sum(), np.zeros(len(blocks), bool)
        arrays: dict[str, NDArray[np.generic]] = {
            "words": np.zeros((rows, WORDS), np.int64),
            "amounts": np.zeros((rows, LATENCIES + EDGE_KINDS), np.float32),
            "facts": np.zeros((rows, FACTS), np.float32),
            "neighbours": np.zeros((rows, NEIGHBOURS), np.int64),
            "chains": np.zeros((rows, CHAINS, EDGE_KINDS), np.float32),
        }
        workspace = np.empty(ctypes.c_int64.in_dll(library, "workspace_bytes").value, np.uint8)
        records = b"".join(chain.from_iterable(blocks))
        outputs = (each.ctypes.data for each in (assumes_alias, *arrays.values()))
        library.analyse(workspace.ctypes.data, records, len(blocks), counts.ctypes.data, alias, *outputs)
        arrays |= {"owner": np.repeat(np.arange(len(blocks)), counts), "counts": counts.astype(np.float32)}
        return Inputs(arrays, assumes_alias.tolist())

    def _new_record(self, each: Instruction) -> bytes:
        word = self._vocabulary.get(_constant_word(each), 0)
        return _CONSTANTS.pack(each.displacement, each.immediate or 0, word) + self._form_record(each.form)

    def _new_form_record(self, form: Form) -> bytes:
        lists = [*chain.from_iterable(form.inputs), *form.outputs]
        lists += [0] * (-(_FORM.size // 2 + len(lists)) % 4)  # so that the next record is aligned
        first = form.operands[0] if form.operands else None
        head = _FORM.pack(
            *_rough_latencies(form.mnemonic, form.loads),
            *[self._vocabulary.get(word, 0) for word in _form_words(form)],
            _CONSTANTS.size + _FORM.size + 2 * len(lists),
            *(len(form.code), form.loads, form.stores, form.access_bytes),
            *(form.base, form.index, form.scale, form.stack_step_bytes),
            *(bool(form.addressing), "rsp" in form.quirks, _OPERATIONS.get(form.mnemonic, 0)),
            first is not None and first.kind == "r" and first.register in form.outputs,
            *(len(form.inputs), len(form.outputs), *_operand_fields(form.operands)),
        )
        return head + struct.pack(f"{len(lists)}h", *lists)
