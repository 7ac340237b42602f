"""The calls that read a file, where the runtime can make them ahead of the iterations that they are in."""

import re
from typing import NamedTuple

from pglc.ir.llvm.editing import rewritten
from pglc.ir.llvm.excerpt import string_in, type_of
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.module import Module
from pglc.ir.llvm.stand_ins import INPUT_READ, PRESENT, READ_AHEAD, READ_WHOLE
from pglc.ir.llvm.writer import UNALIGNED, Writer, i32, i64, ptr

_SCANF, _FSCANF, _FREAD, _GETC, _GETCHAR, _FGETS, _GETLINE = range(7)  # see runtime/coarse_input.h
_HEADER_BYTES, _MOST_CONVERSIONS = 16, 8
_NEWLINE = "10"
_OTHERS = {
    "@fread": (_FREAD, "i64 ptr i64 i64 ptr"),
    **dict.fromkeys(("@getc", "@fgetc"), (_GETC, "i32 ptr")),
    "@getchar": (_GETCHAR, "i32"),
    "@fgets": (_FGETS, "ptr ptr i32 ptr"),
    "@getline": (_GETLINE, "i64 ptr ptr ptr"),
    **dict.fromkeys(("@getdelim", "@__getdelim"), (_GETLINE, "i64 ptr ptr i32 ptr")),
}
_KINDS = {
    f"@{prefix}{name}": kind
    for prefix in ("", "__isoc99_", "__isoc23_")
    for name, kind in (("scanf", _SCANF), ("fscanf", _FSCANF))
}
READERS = frozenset(each[1:] for each in (*_KINDS, *_OTHERS))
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
    if call.callee in _OTHERS:
        own, types = _OTHERS[call.callee]
        is_known = " ".join(type_of(call.call)) == types and (
            "delim" not in call.callee or call.values[2] == _NEWLINE
        )
        return Input(own) if is_known else None
    kind = _KINDS.get(call.callee)
    return Input(kind, found) if kind is not None and (found := conversions(module, call, kind)) else None


def conversions(module: Module, call: Instruction, at: int) -> tuple[str, ...]:
    """The types of the numbers that a call stores by the format in one of its arguments, if that is all."""
    if call.type != "i32" or len(call.values) <= at + 1:
        return ()
    found = (
        each for each in _CONVERSION.finditer(string_in(module, call.values[at]) or "") if each[0] != "%%"
    )
    letters = str.maketrans("iuxXoeEgG", "dddddffff")
    types = tuple(_TYPES.get(each[2] + each[3].translate(letters), "") for each in found if not each[1])
    is_whole = len(types) == len(call.values) - at - 1 and all(each.type == "ptr" for each in call.operands)
    return types if all(types) and is_whole and len(types) <= _MOST_CONVERSIONS else ()


def reads_a_character(read_ahead: Instruction) -> bool:
    return read_ahead.values[2] in (str(_GETC), str(_GETCHAR))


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
    stream, format, buffer = values[-1] if values else "null", "null", values[0] if values else ""
    count = result = str(len(found.types))
    if kind in (_SCANF, _FSCANF):
        stream, format = values[0] if kind == _FSCANF else "null", values[kind]
    elif kind == _FREAD:
        count = writer.binary("mul", values[1], values[2])
        result = writer.select(writer.compare("eq", count, 0), 0, values[2])
    elif kind == _FGETS:
        count = writer.cast("sext", call.operands[1], "i64")
    elif kind == _GETLINE:
        buffer = writer.load("ptr", values[0])
        count = writer.select(writer.compare("eq", buffer, "null", "ptr"), 0, writer.load("i64", values[1]))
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
    if kind in (_GETC, _GETCHAR):
        result = writer.load("i32", data)
    elif kind in (_FGETS, _GETLINE):
        result, data = writer.load("i64", data), writer.at(data, 8)
        count = writer.binary("add", result, 1)
    if kind in (_FREAD, _FGETS, _GETLINE):
        writer.call(
            "void", "@llvm.memcpy.p0.p0.i64", ptr(buffer), ptr(data), i64(count), Operand("i1", "false")
        )
    if call.name and kind == _FGETS:
        writer.at(writer.call("ptr", PRESENT, ptr(buffer)), 0, name=call.name)
    elif call.name:
        writer.binary("add", result, 0, call.type, call.name)
