"""What a module's metadata and attributes say: source locations, C types of accesses, and the CPU."""

import os
import re
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path

from pglc.ir.expr import Tag
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.mangling import demangled
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.syntax import attachment, items, unescape
from pglc.ir.machine import Machine
from pglc.ir.remarks import Location, Note

_ANNOTATION = re.compile(r'"at (\w*) (\d+) (\d+) (\w*)"')


def _field(node: str, name: str) -> str:
    found = re.search(rf'\b{name}: ("[^"]*"|[^,)]*)', node)
    return found[1].strip('"') if found else ""


def _path(node: str) -> str:
    """Clang moves as much of an absolute path as the working directory shares to `directory`."""
    return _path_from(node, os.getcwd())  # noqa: PTH109


@lru_cache(64)
def _path_from(node: str, here: str) -> str:
    directory, name = Path(unescape(_field(node, "directory"))), unescape(_field(node, "filename"))
    return name if directory == Path(here) else str(directory / name)


def position(module: Module, reference: str | None) -> Location | None:
    node = module.metadata.get(reference or "", "")
    if not node.startswith("!DILocation") or _field(node, "line") == "0":
        return None
    scope = module.metadata[_field(node, "scope")]
    file = _path(module.metadata.get(_field(scope, "file"), ""))
    while not scope.startswith("!DISubprogram"):
        scope = module.metadata[_field(scope, "scope")]
    column = int(_field(node, "column") or 0)
    return Location(file, int(_field(node, "line")), column, unescape(_field(scope, "name")))


def source_position(module: Module, instruction: Instruction) -> Location | None:
    if reference := instruction.metadata("dbg"):
        return position(module, reference)
    if not (found := _ANNOTATION.search(module.metadata.get(instruction.metadata("annotation") or "", ""))):
        return None
    file, function = (bytes.fromhex(found[at]).decode(errors="surrogateescape") for at in (1, 4))
    return Location(file, int(found[2]), int(found[3]), function)


def annotated(module: Module, text: str) -> str:
    """With each instruction's position as an annotation, which needs no other node and which passes keep."""

    @cache
    def annotation(reference: str) -> str:
        if not (at := position(module, reference)):
            return ""
        file, function = (each.encode(errors="surrogateescape").hex() for each in (at.file, at.function))
        return f', !annotation !{{!"at {file} {at.line} {at.column} {function}"}}'

    return re.sub(r", !dbg (!\d+)", lambda found: annotation(found[1]), text)


def notes_at(module: Module, instruction: Instruction, text: str) -> list[Note]:
    """One, if the instruction's place is known."""
    return [Note(place, text)] if (place := source_position(module, instruction)) else []


def line_of(module: Module, instruction: Instruction) -> str:
    """ " on line N", for a remark, or nothing if the line is not known."""
    location = source_position(module, instruction)
    return f" on line {location.line}" if location else ""


def loop_properties(module: Module, flow: Flow, loop: Loop) -> list[str]:
    nodes = (flow.function.blocks[latch].instructions[-1].metadata("llvm.loop") for latch in loop.latches)
    return [each for node in nodes if node for each in re.findall(r"!\d+", module.metadata[node])]


def loop_marks(module: Module, flow: Flow, loop: Loop) -> list[Location]:
    """Where the loop's text starts and ends, if clang has said."""
    return [place for each in loop_properties(module, flow, loop) if (place := position(module, each))]


def loop_location(module: Module, flow: Flow, loop: Loop) -> Location:
    header = (source_position(module, each) for each in flow.function.blocks[loop.header].instructions[::-1])
    found = next(filter(None, chain(loop_marks(module, flow, loop), header)), None)
    return found or Location("", 0, 0, demangled(unescape(flow.function.name[1:].strip('"'))))


def first_line(module: Module, function: Function) -> int:
    return int(_field(module.metadata.get(attachment(function.header, "dbg") or "", ""), "line") or 0)


def notes_on(module: Module, function: Function, kind: str) -> list[str]:
    """The strings or numbers that are attached to a function, as OpenCL's argument names are."""
    node = module.metadata.get(attachment(function.header, kind) or "", "!{}")
    return [each[2:-1] if each[0] == "!" else each.split()[1] for each in items(node[1:])]


def access_tag(module: Module, instruction: Instruction) -> Tag | None:
    return _tag(module, reference) if (reference := instruction.metadata("tbaa")) else None


@lru_cache(maxsize=256)
def _tag(module: Module, reference: str) -> Tag | None:
    struct, scalar, offset, *_ = items(module.metadata[reference][1:])
    member = (struct, int(offset.split()[1])) if struct != scalar else None
    types = []
    while (node := items(module.metadata[scalar][1:]))[0] != '!"omnipotent char"':
        if len(node) < 2 or not node[0].startswith('!"'):
            return None
        types.append(scalar)
        scalar = node[1]
    return Tag(tuple(types), member)


def may_be_int(module: Module, tag: Tag) -> bool:
    """Whether an access may be to an `int`, signed or not, that is no member of a struct."""
    is_int = any(module.metadata[each].startswith('!{!"int"') for each in tag.types)
    return not tag.member and (is_int or not tag.types)


def machine_of(module: Module, function: Function) -> Machine:
    return _machine(module.triple, frozenset(module.attributes_of(function.signature)))


@lru_cache(256)
def _machine(triple: str, words: frozenset[str]) -> Machine:
    attributes = dict(each[1:-1].partition('"="')[::2] for each in words)
    default = "x86-64" if triple.startswith("x86_64") else "generic"
    features = frozenset(filter(None, attributes.get("target-features", "").split(",")))
    return Machine(triple, attributes.get("target-cpu", default), features)
