"""What leaves MLIR: exact constants, and modules that upstream's verifier accepts."""

import ctypes
import random
import re
import struct
from pathlib import Path

import llvmlite.binding as llvm
import pytest

from pglc.backends.builder import Builder
from pglc.ir.expr import const
from pglc.ir.types import F32, F64, PTR
from pglc.toolchain.mlir import ir, to_llvm
from tests.support import pglc


def patterns(type):
    rng = random.Random(type.bits)
    fraction, pack = (23, "<f") if type == F32 else (52, "<d")
    infinity = (1 << type.bits - 1) - (1 << fraction)
    special = [0, 1, infinity, infinity + 1, infinity | 1 << fraction - 1, infinity | 1 << fraction - 1 | 5]
    decimals = [int.from_bytes(struct.pack(pack, each), "little") for each in (1.1, 0.1, 1 / 3, 1e10, 3.0)]
    positive = special + decimals + [rng.getrandbits(type.bits - 1) for _ in range(150)]
    return positive + [each | 1 << type.bits - 1 for each in positive]


@pytest.mark.parametrize("type", [F32, F64, F32.vector(2), F64.vector(2)], ids=str)
def test_every_float_reaches_llvm_with_its_bits(type):
    wanted = patterns(type.scalar)
    builder = Builder()
    entry = builder.block(builder.function("f", None, [PTR]), 0, [PTR])
    with builder.inside(entry):
        for bits in wanted:
            builder.store(builder.constant(const(bits, type)), entry.arguments[0])
        builder.operation("llvm.return")
    stores = re.findall(r"store (.*), ptr", to_llvm(builder.module))
    globals = "".join(f"@g{at} = global {value}\n" for at, value in enumerate(stores))

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(globals), machine)
    engine.finalize_object()
    read = (
        ctypes.string_at(engine.get_global_value_address(f"g{at}"), type.bytes) for at in range(len(stores))
    )
    assert [int.from_bytes(each, "little") for each in read] == wanted


def test_emitted_regions_verify_and_carry_their_lines(tmp_path):
    source = Path(__file__).parents[2] / "examples" / "kernels" / "matmul.c"
    pglc(source, "--emit=mlir", "-o", tmp_path / "out.mlir")
    text = (tmp_path / "out.mlir").read_text()
    assert ir.Module.parse(text, ir.Context()).operation.verify()
    assert "scf.for" in text
    assert re.search(r'matmul\.c":10:', text)
