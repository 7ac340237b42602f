"""The LSTM's input: Ithemal's canonical tokens, which keep registers and drop constants."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import iced_x86 as iced
import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.block.decoding import Block, Form, names
from pglc.costmodels.block.features import Inputs


@lru_cache(maxsize=1 << 15)
def canonical_tokens(form: Form) -> tuple[str, ...]:
    """`add rbx, [rax+8]` is `add <S> rbx <M> rax CONST </M> <D> rbx <E>`."""
    found = iced.Decoder(64, form.code).decode()
    info = iced.InstructionInfoFactory().info(found)
    registers = names(iced.Register)
    sources, destinations = [], []
    for position, operand in enumerate(form.operands):
        if operand.kind == "i":
            words = ["CONST"]
        elif operand.kind == "m":
            address = [registers[r] for r in (found.memory_base, found.memory_index) if r]
            words = ["<M>", *address, *["CONST"] * bool(found.memory_displ_size), "</M>"]
        else:
            words = [registers[found.op_register(position)]]
        access = names(iced.OpAccess)[info.op_access(position)]
        if access != "write":
            sources += words
        if "write" in access:
            destinations += words
    return ("lock " * found.has_lock_prefix + form.mnemonic, "<S>", *sources, "<D>", *destinations, "<E>")


class TokenEncoder:
    """Turns blocks into the LSTM's arrays. Words outside `vocabulary` become 0."""

    def __init__(self, vocabulary: Mapping[str, int]) -> None:
        self._vocabulary = vocabulary

    @staticmethod
    def words(block: Block) -> set[str]:
        return {word for instruction in block for word in canonical_tokens(instruction.form)}

    def encode(self, block: Block) -> list[tuple[str, ...]]:
        return [canonical_tokens(instruction.form) for instruction in block]

    def collate(self, blocks: Sequence[list[tuple[str, ...]]], alias: bool = True) -> Inputs:
        """Each distinct instruction is embedded once, shortest first. Tokens hold no addresses to alias."""
        distinct = sorted({words for block in blocks for words in block}, key=lambda w: (len(w), w))
        row_of = {words: row for row, words in enumerate(distinct)}
        arrays: dict[str, NDArray[np.generic]] = {
            "tokens": _padded([[self._vocabulary.get(word, 0) for word in words] for words in distinct]),
            "token_counts": np.array([len(words) for words in distinct]),
            "instructions": _padded([[row_of[words] for words in block] for block in blocks]),
            "instruction_counts": np.array([len(block) for block in blocks]),
        }
        return Inputs(arrays, [False] * len(blocks))


def _padded(rows: list[list[int]]) -> NDArray[np.int64]:
    width = max(map(len, rows))
    return np.array([row + [0] * (width - len(row)) for row in rows], np.int64)
