"""`#pragma pglc` as a property of a loop's metadata, which follows the loop wherever it is inlined."""

import re
from collections.abc import Callable, Iterable
from enum import Enum

from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.metadata import loop_properties, position
from pglc.ir.llvm.module import Module
from pglc.ir.remarks import Location

_LOOP_NODE = re.compile(r"^((!\d+) = distinct !\{\2, (!\d+).*)\}$", re.MULTILINE)


class Pragma(Enum):
    OFF = "off"
    REORDER = "reorder"
    HINT = "openmp"  # the author runs it on threads, which proves nothing but makes it worth a look

    @property
    def node(self) -> str:
        return f'!{{!"pglc.{self.value}"}}'


ORDERS = (Pragma.OFF, Pragma.REORDER)  # what `#pragma pglc` may say


def with_loops_marked(llvm: str, pragmas_at: Callable[[Location], Iterable[Pragma]]) -> str:
    module = Module(llvm)
    first = 1 + max((int(each[1:]) for each in module.metadata), default=0)
    numbers = {pragma: f"!{number}" for number, pragma in enumerate(Pragma, first)}

    def marked(node: re.Match[str]) -> str:
        start = position(module, node[3])
        return ", ".join([node[1], *(numbers[each] for each in (pragmas_at(start) if start else ()))]) + "}"

    return "".join([_LOOP_NODE.sub(marked, llvm), *(f"{it} = {each.node}\n" for each, it in numbers.items())])


def has_pragmas(module: Module) -> bool:
    return any(each.node in module.text for each in Pragma)


def is_hinted(module: Module, flow: Flow, loop: Loop) -> bool:
    return any(module.metadata[each] == Pragma.HINT.node for each in loop_properties(module, flow, loop))


def marked_loops(module: Module, flow: Flow, pragma: Pragma) -> list[Loop]:
    return [
        loop
        for loop in flow.all_loops
        if any(module.metadata[each] == pragma.node for each in loop_properties(module, flow, loop))
    ]
