"""The bound model's input: words for each instruction, its neighbours in the graph, and the chains.

Stored models depend on these arrays. A change to them needs a new storage format.
"""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.block.addresses import Access, trace_accesses
from pglc.costmodels.block.chains import CHAINS, dependences, rough_latencies, slowest_chains
from pglc.costmodels.block.decoding import (
    ADDRESS,
    EDGE_KINDS,
    MEMORY,
    STACK_POINTER,
    Block,
    Form,
    Instruction,
)

WORDS = 8
# An instruction's facts are the bits of one integer. Two fields have a bit for each kind of edge.
WAITS, WAITS_ON_EARLIER_ITERATION = 0, EDGE_KINDS
(
    STACK_SYNC,
    FORWARD_NARROWER,
    FORWARD_FAILS,
    FORWARD_OTHER_PAGE,
    FORWARD_OTHER_BASE,
    FORWARD_FAR,
    FORWARDED,
    STRIDES,
    STRIDES_LINES,
    UNALIGNED,
    SPLITS_LINE,
    SAME_ADDRESS,
    SAME_LINE,
    SAME_BANK,
    SAME_OFFSET_OTHER_PAGE,
    RESULT_USED,
) = (1 << bit for bit in range(2 * EDGE_KINDS, 2 * EDGE_KINDS + 16))
FACTS = 2 * EDGE_KINDS + 16
# The columns of `amounts`. The rough latencies follow.
LENGTH, LOADS, STORES, LATENCIES = range(4)
# The previous and next instructions, and the producers of a value, an address and a stored word.
NEIGHBOURS = 5
_ROW = struct.Struct(f"{WORDS + LATENCIES + EDGE_KINDS}f")


class Encoded(NamedTuple):
    """One block. `links` has the facts and three producers of each instruction, -1 for none."""

    block: Block
    links: list[int]
    chain_steps: list[tuple[int, float]]
    assumes_alias: bool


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


class BoundEncoder:
    """Turns blocks into the bound model's arrays. Words outside `vocabulary` become 0."""

    def __init__(self, vocabulary: Mapping[str, int]) -> None:
        self._vocabulary = vocabulary
        form_row = lru_cache(maxsize=1 << 16)(self._new_row)
        self._row = lru_cache(maxsize=1 << 17)(lambda each: form_row(each.form, _constant_word(each)))

    @staticmethod
    def words(block: Block) -> set[str]:
        return {word for each in block for word in (*_form_words(each.form), _constant_word(each))}

    def encode(self, block: Block, alias: bool = True) -> Encoded:
        accesses = trace_accesses(block, alias)
        graph = dependences(block, accesses)
        links = [0, -1, -1, -1] * len(block)
        for position, edges in enumerate(graph):
            row = 4 * position
            for producer, kind, distance in edges:
                links[row] |= 1 << kind + (WAITS_ON_EARLIER_ITERATION if distance else WAITS)
                links[4 * producer] |= FORWARDED if kind == MEMORY else RESULT_USED
                slot = row + (3 if kind == MEMORY else 2 if kind == ADDRESS else 1)
                if links[slot] < 0 or not distance:
                    links[slot] = producer
        if accesses:
            _add_memory_facts(block, accesses, links)
        chains = slowest_chains(block, graph)
        steps = [
            ((step // EDGE_KINDS * CHAINS + rank) * EDGE_KINDS + step % EDGE_KINDS, 1 / found.iterations)
            for rank, found in enumerate(chains)
            for step in found.steps
        ]
        assumes_alias = alias and any(
            step % EDGE_KINDS == MEMORY and links[step // EDGE_KINDS * 4] & FORWARD_OTHER_BASE
            for step in (chains[0].steps if chains else ())
        )
        return Encoded(block, links, steps, assumes_alias)

    def collate(self, blocks: Sequence[Encoded]) -> dict[str, NDArray[np.generic]]:
        """All the blocks' instructions end to end. Row 0 of a neighbour stands for none."""
        counts = np.array([len(encoded.block) for encoded in blocks])
        owner = np.repeat(np.arange(len(blocks)), counts)
        starts = counts.cumsum() - counts
        first, count = starts[owner], counts[owner]
        packed = b"".join(map(self._row, chain.from_iterable(encoded.block for encoded in blocks)))
        rows = np.frombuffer(packed, np.float32).reshape(len(owner), -1)
        links = np.fromiter(chain.from_iterable(e.links for e in blocks), np.int64).reshape(-1, 4)
        fact_bytes = links[:, :1].astype("<u4").view(np.uint8)
        position = np.arange(len(owner)) - first
        local = np.column_stack([(position - 1) % count, (position + 1) % count, links[:, 1:]])
        chains = np.zeros(len(owner) * CHAINS * EDGE_KINDS, np.float32)
        if steps := [step for encoded in blocks for step in encoded.chain_steps]:
            offsets, shares = zip(*steps, strict=True)
            firsts = np.repeat(starts * CHAINS * EDGE_KINDS, [len(e.chain_steps) for e in blocks])
            np.add.at(chains, firsts + offsets, shares)
        return {
            "words": rows[:, :WORDS].astype(np.int64),
            "amounts": rows[:, WORDS:].copy(),
            "facts": np.unpackbits(fact_bytes, 1, FACTS, bitorder="little").astype(np.float32),
            "neighbours": np.where(local < 0, 0, local + first[:, None] + 1),
            "chains": chains.reshape(-1, CHAINS, EDGE_KINDS),
            "owner": owner,
            "counts": counts.astype(np.float32),
        }

    def _new_row(self, form: Form, constant: str) -> bytes:
        numbers = [self._vocabulary.get(word, 0) for word in (*_form_words(form), constant)]
        return _ROW.pack(*numbers, len(form.code), form.loads, form.stores, *rough_latencies(form))


def _add_memory_facts(block: Block, accesses: Mapping[int, Access], links: list[int]) -> None:
    # Each load is compared with the load before it, and each store with the store before it.
    previous = {block[position].form.stores: a.address - a.stride_bytes for position, a in accesses.items()}
    uses_stack_engine = False
    for position, (address, stride, source, distance) in accesses.items():
        form = block[position].form
        size, facts = form.access_bytes, 0
        uses_stack_engine |= form.stack_step_bytes != 0
        if stride:
            facts |= STRIDES if -64 < stride < 64 else STRIDES_LINES
        if address % size:
            facts |= SPLITS_LINE if (address & 63) + size > 64 else UNALIGNED
        differing = address ^ previous[form.stores]
        previous[form.stores] = address
        if 0 <= differing < 64:
            facts |= SAME_LINE if differing else SAME_ADDRESS
        elif not differing & 0xFC0:
            facts |= SAME_OFFSET_OTHER_PAGE
        elif not differing & 0x38:
            facts |= SAME_BANK
        if source:
            offset = (address & 63) - (source.address & 63)
            if offset < 0 or offset + size > source.size_bytes:
                facts |= FORWARD_FAILS
            elif size < source.size_bytes:
                facts |= FORWARD_NARROWER
            facts |= FORWARD_OTHER_PAGE * (address >> 12 != source.address >> 12)
            facts |= FORWARD_OTHER_BASE * (form.base != block[source.position].form.base)
            facts |= FORWARD_FAR * (distance > 1)
        links[4 * position] |= facts
    if uses_stack_engine:
        _mark_stack_syncs(block, links)


def _mark_stack_syncs(block: Block, links: list[int]) -> None:
    """Naming the stack pointer after a push or pop costs an operation, to apply the pending steps."""
    users = [
        (position, bool(instruction.form.stack_step_bytes))
        for position, instruction in enumerate(block)
        if instruction.form.base == STACK_POINTER or "rsp" in instruction.form.quirks
    ]
    for index, (position, implicit) in enumerate(users):
        if not implicit and users[index - 1][1]:
            links[4 * position] |= STACK_SYNC
