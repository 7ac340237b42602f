"""Gives divisions and conversions a result for every operand, the same on each device."""

import re
from collections.abc import Callable, Iterator
from itertools import count

from pglc.ir.llvm.instruction import Instruction, integer_of
from pglc.ir.llvm.module import Module

_PARTIAL = re.compile(r"^  %\S+ = (?:[su]div|[su]rem|fpto[su]i) .*", re.MULTILINE)


def _lanes(type: str, element: str) -> str:
    return f"{type.rpartition(' ')[0]} {element}>" if type[0] == "<" else element


def _element(type: str) -> str:
    return type.rpartition(" ")[2].removesuffix(">")


def _constant(type: str, value: object) -> str:
    return f"splat ({_element(type)} {value})" if type[0] == "<" else str(value)


def _division(it: Instruction, t: str) -> Iterator[str]:
    """x / 0 and x % 0 are 0, and the least integer over -1 is itself."""
    type, truth, (a, b) = it.type, _lanes(it.type, "i1"), it.values
    one, is_signed = _constant(type, 1), it.opcode[0] == "s"
    yield f"{t}.b = freeze {type} {b}"
    yield f"{t}.c = add {type} {t}.b, {_constant(type, int(is_signed))}"
    yield f"{t}.odd = icmp ule {type} {t}.c, {_constant(type, int(is_signed))}"
    yield f"{t}.d = select {truth} {t}.odd, {type} {one}, {type} {t}.b"
    if it.opcode.endswith("rem"):
        yield f"{it.name} = {it.opcode} {type} {a}, {t}.d"
    else:
        yield f"{t}.q = {it.opcode} {type} {a}, {t}.d"
        yield f"{t}.p = mul {type} {a}, {t}.b"
        yield f"{it.name} = select {truth} {t}.odd, {type} {t}.p, {type} {t}.q"


def _conversion(it: Instruction, t: str) -> Iterator[str]:
    """As x86 converts to a signed integer of 32 or 64 bits: what does not fit gives the least one."""
    (source, x), bits = it.operands[0], int(_element(it.type)[1:])
    wide, truth = _lanes(it.type, f"i{max(bits, 32)}"), _lanes(it.type, "i1")
    half = 2 ** (max(bits, 32) - 1)
    ranges = [("fptosi", -half, half), *[("fptoui", 0, 2 * half)] * (it.opcode == "fptoui" and bits >= 32)]
    result = _constant(wide, -half)
    for opcode, above, below in ranges:
        own = f"{t}.{opcode}"
        yield f"{own}.a = fcmp ogt {source} {x}, {_constant(source, f'{above}.0')}"
        yield f"{own}.b = fcmp olt {source} {x}, {_constant(source, f'{below}.0')}"
        yield f"{own}.fits = and {truth} {own}.a, {own}.b"
        yield f"{own}.c = {opcode} {source} {x} to {wide}"
        yield f"{own} = select {truth} {own}.fits, {wide} {own}.c, {wide} {result}"
        result = own
    yield f"{it.name} = {'trunc' if bits < 32 else 'bitcast'} {wide} {result} to {it.type}"


def with_total_arithmetic(text: str, is_checked: Callable[[str], bool]) -> str:
    """For a module that has not been optimised, since LLVM takes a division by 0 to be unreachable.

    `is_checked` knows the names of the functions that test their own operands.
    """
    module, numbers = Module(text), count()

    def total(found: re.Match[str]) -> str:
        it = Instruction(found[0])
        is_conversion = it.opcode.startswith("fp")
        if not is_conversion and integer_of(it.values[1]) not in (None, 0, -1):
            return found[0]
        lines = (_conversion if is_conversion else _division)(it, f"%__total{next(numbers)}")
        return "\n".join(f"  {line}" for line in lines)

    functions = (each for name, each in module.functions.items() if not is_checked(name))
    return module.edited({each: _PARTIAL.sub(total, each.text) for each in functions})
