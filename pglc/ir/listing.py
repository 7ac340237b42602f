"""A region as text, with nothing left out: two regions that differ print differently."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from enum import Flag
from typing import Any

from pglc.ir.build import CASTS, COMPARISONS, float_value
from pglc.ir.expr import Array, Const, Element, Expr, Index, Load, Op, Promise, Tag, Var, nodes
from pglc.ir.region import Provenance, Region, Require
from pglc.ir.remarks import Location
from pglc.ir.stmt import Assign, Block, For, If, Stmt, Store, While
from pglc.ir.types import I64

_NOTHING: tuple[object, ...] = (None, 0, (), {}, Promise.NONE)
_PROMISES: dict[Flag, str] = {Promise.NO_SIGNED_WRAP: "nsw", Promise.NO_UNSIGNED_WRAP: "nuw"}
_LONGEST_REPEATED = 60  # characters. A longer value that a statement uses twice gets a name.


def listing(region: Region) -> str:
    return "\n".join(_Printer().region(region)) + "\n"


class _Printer:
    def __init__(self) -> None:
        self.names: dict[object, str] = {}
        self.counts = Counter[str]()
        self.arrays: list[str] = []
        self.shared: set[Expr] = set()
        self.texts: dict[Expr, str] = {}
        self.lets: list[str] = []

    def region(self, region: Region) -> list[str]:
        head = [f"region at {self.field(region.location)} in {region.location.function}"]
        for each in region.parameters:
            known = self.record(region.provenance.get(each, Provenance()))
            head.append(f"  parameter {self.declared(each)}{known}")
        parts = ((title, getattr(region, title)) for title in ("prologue", "guard", "body"))
        lines = [line for title, block in parts if block for line in (f"{title}:", *self.block(block, "  "))]
        head += [f"  result {self.declared(each)}" for each in region.results]
        printed = ("location", "parameters", "provenance", "results", "prologue", "guard", "body")
        head[0] += self.record(region, *printed)
        return [*head, *self.arrays, *lines]

    def name(self, thing: object, wanted: str) -> str:
        if thing not in self.names:
            self.names[thing] = f"{wanted}.{self.counts[wanted]}" if self.counts[wanted] else wanted
            self.counts[wanted] += 1
        return self.names[thing]

    def declared(self, name: Var) -> str:
        return f"{self.value(name)}: {'index' if isinstance(name, Index) else name.type}"

    def block(self, block: Block, indent: str) -> Iterator[str]:
        for stmt in block:
            if isinstance(stmt, While):
                yield f"{indent}loop{self.record(stmt, 'head', 'condition', 'tail')}"
                yield from self.block(stmt.head, indent + "  ")
            uses = Counter(arg for node in nodes(*stmt.values) for arg in node.args) + Counter(stmt.values)
            self.shared, self.texts, self.lets = {node for node, count in uses.items() if count > 1}, {}, []
            line = self.statement(stmt)
            yield from [indent + each for each in (*self.lets, line)]
            for at, inner in enumerate((stmt.tail,) if isinstance(stmt, While) else stmt.blocks):
                if at and inner:
                    yield f"{indent}else"
                yield from self.block(inner, indent + "  ")

    def statement(self, stmt: Stmt) -> str:
        kind = type(stmt).__name__.lower()
        match stmt:
            case Assign():
                return f"{self.declared(stmt.target)} = {self.value(stmt.value)}"
            case Store():
                rest = self.record(stmt, "address", "value")
                return f"{kind} {self.value(stmt.address)}{rest} = {self.value(stmt.value)}"
            case If() | While():
                return f"{kind} {self.value(stmt.condition)}"
            case Require():
                return f"{kind} that {stmt.reason}: {self.value(stmt.condition)}"
            case For():
                rest = self.record(stmt, "index", "lower", "upper", "body")
                return f"{kind} {self.value(stmt.index)} in {' .. '.join(map(self.value, stmt.values))}{rest}"
        targets = ", ".join(map(self.declared, stmt.targets))
        return f"{targets} = " * bool(targets) + kind + self.record(stmt, *stmt.TARGETS, *stmt.BLOCKS)

    def record(self, thing: Any, *printed: str) -> str:
        """The fields of a dataclass that are not yet `printed`, and are neither empty nor defaults."""
        values = ((each, getattr(thing, each.name)) for each in fields(thing) if each.init and each.repr)
        said = [
            each.name if value is True else f"{each.name}={self.field(value)}"
            for each, value in values
            if each.name not in printed
            and value != each.default
            and (value not in _NOTHING or each.default is not MISSING)
        ]
        return f" {{{', '.join(said)}}}" if said else ""

    def field(self, value: Any) -> str:
        match value:
            case Expr():
                return self.value(value)
            case Location():
                return f"{value.file}:{value.line}:{value.column}"
            case Tag():
                member = "" if value.member is None else " of {}+{}".format(*value.member)
                objects = "" if value.objects is None else f" into {self.field(value.objects)}"
                return "/".join(value.types) + member + objects
            case Flag():
                return "|".join(_PROMISES.get(each, str(each.name).lower()) for each in value)
            case tuple():
                return f"[{', '.join(map(self.field, value))}]"
            case frozenset():
                return f"[{', '.join(sorted(map(self.field, value)))}]"
            case dict():
                return self.field(tuple(value.items()))
        if is_dataclass(value):  # a device's own code, which its target prints apart
            return self.name(id(value), type(value).__name__.lower())
        return repr(value)

    def value(self, node: Expr) -> str:
        if node not in self.texts:
            text = self._spelled(node)
            if node in self.shared and len(text) > _LONGEST_REPEATED:
                self.lets.append(f"let ${len(self.lets)} = {text}")
                text = f"${len(self.lets) - 1}"
            self.texts[node] = text
        return self.texts[node]

    def _spelled(self, node: Expr) -> str:
        if isinstance(node, Var):
            return self.name(node, node.name)
        if isinstance(node, Const):
            number = float_value(node) if node.type.kind == "float" else node.value
            return (f"{number}" if number == number else f"nan({node.unsigned:#x})") + f":{node.type}" * (
                node.type != I64
            )
        args = [self.value(each) for each in node.args]
        if isinstance(node, Element):
            base = "" if node.args[0] is node.array.base else f"@{args[0]}"
            return f"&{self.array(node.array)}{base}{''.join(f'[{each}]' for each in args[1:])}"
        assert isinstance(node, Load | Op)
        head = node.opcode if isinstance(node, Op) else "load"
        is_implied = head not in (*CASTS, "load") and node.args and node.args[-1].type == node.type
        typed = head if is_implied or (head in COMPARISONS) else f"{head}.{node.type}"
        return f"{typed}({', '.join(args)}){self.record(node, 'type', 'args', 'opcode')}"

    def array(self, array: Array) -> str:
        if array not in self.names:
            name = self.name(array, f"%{array.base.name}")
            self.arrays.append(f"  array {name}{self.record(array)}")
        return self.names[array]
