import random

import numpy as np
import pytest

from pglc.costmodels.block.decoding import ADDRESS, DATA, FLAGS, MEMORY, MERGE, decode, parse_hex
from pglc.costmodels.block.features import BoundEncoder
from pglc.costmodels.block.splitting import split_blocks
from pglc.costmodels.block.tokens import canonical_tokens
from pglc.errors import PglcError


def slowest(text, alias=True):
    """The slowest cycle, as its iterations and its (consumer, edge kind) steps."""
    encoder = BoundEncoder({})
    shares = encoder.collate([encoder.encode(decode(bytes.fromhex(text)))], alias).arrays["chains"][:, 0]
    return (round(1 / shares.max()), list(map(tuple, np.argwhere(shares).tolist()))) if shares.any() else None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("4801d8", (1, [(0, DATA)]), id="add rax,rbx"),
        pytest.param("4889d8", None, id="mov rax,rbx"),
        pytest.param("31c0 4801d8", None, id="a zero idiom breaks the chain"),
        pytest.param("488b00", (1, [(0, ADDRESS)]), id="pointer chase"),
        pytest.param("88d8", (1, [(0, MERGE)]), id="a byte write merges"),
        pytest.param("f5", (1, [(0, FLAGS)]), id="cmc"),
        pytest.param("50 53", None, id="the stack engine hides rsp"),
        pytest.param("48830701", (1, [(0, MEMORY)]), id="add to memory"),
        pytest.param("48830701 4883c708", (1, [(1, DATA)]), id="add to moving memory"),
        pytest.param("50 58", (1, [(0, DATA), (1, MEMORY)]), id="push then pop"),
        pytest.param("488b07 48894708 4883c708", (1, [(0, MEMORY), (1, DATA)]), id="a[i+1] = a[i]"),
        pytest.param("488b07 48894710 4883c708", (2, [(0, MEMORY), (1, DATA)]), id="a[i+2] = a[i]"),
        pytest.param("488b03 8807 48ffc7", (1, [(2, DATA)]), id="a store that only passes a load"),
        pytest.param("488b07 48894708", None, id="neighbouring words"),
        pytest.param("4889c1 4889d8 4889cb", (2, [(0, DATA), (1, DATA), (2, DATA)]), id="a swap"),
    ],
)
def test_slowest_cycle(text, expected):
    assert slowest(text) == expected


def test_different_pointers_meet_only_under_alias():
    copy = "488b07 488906"  # mov rax,[rdi]; mov [rsi],rax
    assert slowest(copy) == (1, [(0, MEMORY), (1, DATA)])
    assert slowest(copy, alias=False) is None
    assert slowest("4889fe" + copy, alias=False) == (1, [(1, MEMORY), (2, DATA)])  # after mov rsi,rdi


def test_canonical_tokens_keep_registers_and_drop_constants():
    first, second = decode(bytes.fromhex("48035808 48035810"))
    assert " ".join(canonical_tokens(first.form)) == "add <S> rbx <M> rax CONST </M> <D> rbx <E>"
    assert canonical_tokens(second.form) == canonical_tokens(first.form)
    assert (first.displacement, second.displacement) == (8, 16)


@pytest.mark.parametrize("text", ["4801d8", " 48 01 D8\r", "0x4801d8", "0x48, 0x01,0XD8,", r"\x48\x01\xd8"])
def test_hex_spellings(text):
    assert parse_hex(text) == b"\x48\x01\xd8"


@pytest.mark.parametrize("text", ["4801d", "4801d8,90", "0x4801d8,90", "900x90", "add"])
def test_doubtful_hex_is_refused(text):
    with pytest.raises(PglcError, match="hex digit"):
        parse_hex(text)


def test_blocks_end_at_branches_and_their_targets():
    code = bytes.fromhex("31c0 01d8 ffc9 75fa 90 c3")  # xor; again: add; dec; jne again; nop; ret
    found = [(span.start, span.code.hex(), span.loops) for span in split_blocks(code)]
    assert found == [(0, "31c0", False), (2, "01d8ffc9", True), (8, "90", False)]


def test_any_code_that_decodes_gets_a_finite_answer(load):
    noise = random.Random(1).randbytes(30_000)
    blocks = [span.code for span in split_blocks(noise)]
    assert len(blocks) > 1000
    for alias in (True, False):
        for estimate in load("skylake").predict_batch(blocks, alias=alias):
            low, high = estimate.interval
            assert 0 < low <= estimate.value <= high < 1e6
