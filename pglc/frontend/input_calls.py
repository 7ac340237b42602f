"""The calls of scanf, fscanf and fread that the runtime can make ahead of the iterations that they are in."""

import re
from typing import NamedTuple

from pglc.ir.llvm.editing import rewritten
from pglc.ir.llvm.excerpt import string_in, type_of
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.module import Module
from pglc.ir.llvm.stand_ins import INPUT_READ, READ_AHEAD, READ_WHOLE
from pglc.ir.llvm.writer import UNALIGNED, Writer, i32, i64, ptr

_SCANF, _FSCANF, _FREAD = range(3)  # see runtime/coarse_input.h
_HEADER_BYTES, _MOST_CONVERSIONS = 16, 8
_KINDS = {"@fread": _FREAD} | {
    f"@{prefix}{name}": kind
    for prefix in ("", "__isoc99_", "__isoc23_")
    for name, kind in (("scanf", _SCANF), ("fscanf", _FSCANF))
}
READERS = frozenset(each[1:] for each in _KINDS)
_TYPES = {
    "f": "float",
    "lf": "double",
    "hhd": "i8",
    "hd": "i16",
    "d": "i32",
    "ld": "i64",
    "lld": "i64",
    "zd": "i64",
}
_CONVERSION = re.compile(r"%%|%(\*?)\d*([hlz]*)(.?)")


class Input(NamedTuple):
    """`types` are those of a format's conversions."""

    kind: int
    types: tuple[str, ...] = ()


def input_of(module: Module, call: Instruction) -> Input | None:
    kind = _KINDS.get(call.callee)
    if kind == _FREAD:
        return Input(kind) if type_of(call.call) == ("i64", "ptr", "i64", "i64", "ptr") else None
    if kind is None or call.type != "i32" or len(call.values) <= kind + 1:
        return None
    found = (
        each for each in _CONVERSION.finditer(string_in(module, call.values[kind]) or "") if each[0] != "%%"
    )
    letters = str.maketrans("iuxXoeEgG", "dddddffff")
    types = tuple(_TYPES.get(each[2] + each[3].translate(letters), "") for each in found if not each[1])
    is_whole = len(types) == len(call.values) - kind - 1 and all(each.type == "ptr" for each in call.operands)
    return Input(kind, types) if all(types) and is_whole and len(types) <= _MOST_CONVERSIONS else None


def with_input_read_ahead(module: Module) -> str:
    """Each such call takes its values from the runtime's table, and stops unless it got them all."""
    writer, lines = Writer("pglc.input"), {}
    for call in (each for function in module.functions.values() for each in function.instructions):
        if call.callee in module.declarations and (found := input_of(module, call)):
            own = writer.aside()
            _write_call(writer, call, found)
            lines[call] = "\n".join(own)
    return rewritten(module, lines)


def _write_call(writer: Writer, call: Instruction, found: Input) -> None:
    values, kind = call.values, found.kind
    if kind == _FREAD:
        count = writer.binary("mul", values[1], values[2])
        stream, format, result = (
            values[3],
            "null",
            writer.select(writer.compare("eq", count, 0), 0, values[2]),
        )
    else:
        stream, format = values[0] if kind == _FSCANF else "null", values[kind]
        count = result = str(len(found.types))
    arguments = (
        i64(writer.load("i64", INPUT_READ)),
        ptr(call.callee),
        i32(kind),
        ptr(stream),
        ptr(format),
        i64(count),
    )
    record = ptr(writer.call("ptr", READ_AHEAD, *arguments))
    data = writer.at(writer.call("ptr", READ_WHOLE, record), _HEADER_BYTES)
    for at, type in enumerate(found.types):
        writer.store(type, writer.load(type, data, 8 * at), values[kind + 1 + at], how=UNALIGNED)
    if kind == _FREAD:
        writer.call(
            "void", "@llvm.memcpy.p0.p0.i64", ptr(values[0]), ptr(data), i64(count), Operand("i1", "false")
        )
    if call.name:
        writer.binary("add", result, 0, call.type, call.name)
