"""Follows a hot loop's calls into the program's other files, to the line that has an effect."""

from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from functools import cache
from pathlib import Path

from pglc.driver.check.builds import usable
from pglc.driver.project import Unit
from pglc.driver.request import parse
from pglc.frontend.loops import Program
from pglc.ir.llvm.metadata import source_position
from pglc.ir.llvm.module import Module
from pglc.ir.remarks import Location, Note, Obstacle, Remark
from pglc.ir.terms import Terms
from pglc.support.reachability import reachable
from pglc.toolchain.clang import compile_jobs, unoptimised_llvm
from pglc.toolchain.llvm_passes import run_passes

_Definition = tuple[Unit, str]


def unoptimised(unit: Unit) -> Module:
    """Empty unless it is C or C++. The working directory must be the unit's."""
    if unit.source.endswith((".s", ".S", ".cl", ".ll", ".bc", ".mlir")):
        return Module("")
    return Module(
        unoptimised_llvm(compile_jobs(parse([*usable(unit.flags), "-c", unit.source]).arguments)[0])
    )


class Callees:
    """`owners` are the files that define each global function."""

    def __init__(self, owners: dict[str, Unit]) -> None:
        self.owners = owners
        self._program = cache(self._read)
        self._calls = cache(self._calls_in)
        self._effect = cache(self._first_effect)

    def traced(self, remark: Remark, unit: Unit) -> Remark:
        """With one more note for each call of another file, and without the advice to define it."""
        if remark.obstacle is not Obstacle.CALL:
            return remark
        notes: list[Note] = []
        for note in remark.notes:
            callee = self._calls(unit).get(_key(note.location))
            notes += [note, *(self._effect((self.owners[callee], callee)) if callee else ())]
        is_linked = remark.notes and _key(remark.notes[0].location) in self._calls(unit)
        return replace(remark, notes=tuple(notes), hint=None if is_linked else remark.hint)

    def _read(self, unit: Unit) -> Program:
        with chdir(unit.directory):
            return Program(Module(run_passes("sroa instruction_namer", unoptimised(unit).text)))

    def _calls_in(self, unit: Unit) -> dict[tuple[str, int, int], str]:
        module, calls = self._program(unit).module, dict[tuple[str, int, int], str]()
        outside = self.owners.keys() - module.functions.keys()
        for function in (each for each in module.functions.values() if each.callees & outside):
            for each in (it for it in function.instructions if it.opcode in ("call", "invoke")):
                if each.call.callee in outside and (place := source_position(module, each)):
                    calls[_key(place)] = each.call.callee
        return calls

    def _called_by(self, caller: _Definition) -> Iterator[_Definition]:
        unit, name = caller
        functions = self._program(unit).module.functions
        for callee in sorted(functions[name].callees) if name in functions else ():
            if owner := unit if callee in functions else self.owners.get(callee):
                yield owner, callee

    def _first_effect(self, start: _Definition) -> list[Note]:
        for unit, name in reachable([start], self._called_by):
            program = self._program(unit)
            with chdir(unit.directory):
                function = program.module.functions.get(name)
                note = function and program.obstacles.effect_in(function, self.owners, counts_stores=True)
                note = note and Terms([note.location.file]).note(note)
            if note:
                return [Note(unit.moved(note.location), note.text)]
        return []


def _key(place: Location) -> tuple[str, int, int]:
    return Path(place.file).name, place.line, place.column
