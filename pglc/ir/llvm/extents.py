"""The source text that each loop of a module spans."""

from collections.abc import Iterator

from pglc.ir.llvm.cfg import Flow
from pglc.ir.llvm.metadata import loop_marks, source_position
from pglc.ir.llvm.module import Module
from pglc.ir.remarks import Location


def loop_extents(module: Module) -> Iterator[tuple[Location, Location]]:
    """Before any inlining. Clang marks both ends of a loop, unless it is made of goto."""
    # A helper that clang writes itself, such as the one that calls std::terminate, has no named block.
    for flow in [Flow(each) for each in module.functions.values() if each.blocks]:
        for loop in flow.all_loops:
            places = loop_marks(module, flow, loop) or [
                place for each in flow.instructions_of(loop) if (place := source_position(module, each))
            ]
            if places := [each for each in places if each.file == places[0].file]:
                yield min(places), max(places)
