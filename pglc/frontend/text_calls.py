"""The calls that parse or measure a string, such as a line of input.

How much of it they read cannot be seen, so an iteration gives them a copy of its own, and makes their stores.
"""

from pglc.frontend.input_calls import conversions
from pglc.ir.llvm.editing import rewritten
from pglc.ir.llvm.excerpt import string_in, type_of
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.module import Module
from pglc.ir.llvm.stand_ins import COPY_STRING, LONGEST_STRING, PRESENT
from pglc.ir.llvm.writer import UNALIGNED, Writer, array_type, ptr

_VERSIONS = ("", "__isoc99_", "__isoc23_")
_SSCANF = frozenset(f"@{each}sscanf" for each in _VERSIONS)
_TYPES = {
    "@strlen": "i64 ptr",
    "@strchr": "ptr ptr i32",
    "@atoi": "i32 ptr",
    "@atol": "i64 ptr",
    "@atof": "double ptr",
    "@strtod": "double ptr ptr",
    "@strtof": "float ptr ptr",
    **dict.fromkeys(("@strspn", "@strcspn"), "i64 ptr ptr"),
    **{f"@{each}strto{form}": "i64 ptr ptr i32" for each in _VERSIONS for form in ("l", "ul", "ll", "ull")},
}
SCANNERS = frozenset(each[1:] for each in (*_SSCANF, *_TYPES))


def scans_text(module: Module, call: Instruction) -> bool:
    if call.callee in _SSCANF:
        return bool(conversions(module, call, 1))
    is_known = "nobuiltin" not in module.attributes_of(call.call) and _TYPES.get(call.callee) == " ".join(
        type_of(call.call)
    )
    return is_known and ("spn" not in call.callee or string_in(module, call.values[1]) is not None)


def with_text_copied(module: Module) -> str:
    """A call stops unless its string fits the copy, and an sscanf unless it makes every conversion."""
    writer, lines = Writer("pglc.text"), dict[Instruction, str]()
    for function in module.functions.values():
        variables = list[str]()
        for call in (each for each in function.instructions if each.callee in module.declarations):
            if scans_text(module, call) and not _is_own(module, call):
                own = writer.aside()
                _write_call(writer, module, call, variables)
                lines[call] = "\n".join(own)
        if variables:
            first = next(function.instructions)
            lines[first] = "\n".join([*variables, lines.get(first, first.text)])
    return rewritten(module, lines)


def _is_own(module: Module, call: Instruction) -> bool:
    function = module.functions[call.block.function]
    return len(call.values) == 1 and bool(function.defined_by(call.values[0], "alloca"))


def _write_call(writer: Writer, module: Module, call: Instruction, variables: list[str]) -> None:
    def variable(type: str) -> str:
        here, writer.lines = writer.lines, variables
        name, writer.lines = writer.alloca(type, 16), here
        return name

    (text, *others), copy = call.operands, variable(array_type(LONGEST_STRING, "i8"))
    writer.call("void", COPY_STRING, ptr(copy), text)
    if call.callee in _SSCANF:
        places = {variable(each): each for each in conversions(module, call, 1)}
        made = writer.call("i32 (ptr, ptr, ...)", call.callee, ptr(copy), others[0], *map(ptr, places))
        writer.call(
            "ptr",
            PRESENT,
            ptr(writer.select(writer.compare("eq", made, len(places), "i32"), call.callee, "null", "ptr")),
        )
        for (place, type), target in zip(places.items(), others[1:], strict=True):
            writer.store(type, writer.load(type, place), target.value, how=UNALIGNED)
        writer.binary("add", len(places), 0, "i32", call.name)
    elif "strto" in call.callee and others[0].value != "null":
        writer.call(
            call.type, call.callee, ptr(copy), ptr(end := variable("ptr")), *others[1:], name=call.name
        )
        length = writer.binary("sub", writer.integer(writer.load("ptr", end)), writer.integer(copy))
        writer.store("ptr", writer.at(text.value, length), writer.call("ptr", PRESENT, others[0]))
    elif call.callee == "@strchr":
        found = writer.call("ptr", call.callee, ptr(copy), *others)
        place = writer.at(text.value, writer.binary("sub", writer.integer(found), writer.integer(copy)))
        writer.select(writer.compare("eq", found, "null", "ptr"), "null", place, "ptr", call.name)
    else:
        writer.call(call.type, call.callee, ptr(copy), *others, name=call.name)
