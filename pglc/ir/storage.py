"""Regions and plans as JSON, so that one compile can use what another worked out.

A *question* is everything that some analysis reads. Its digest leaves out source positions and the numbers of
metadata, which change whenever the code above it does. An *answer* refers to the question's own parts by
number, and so is read back in terms of a later question with the same digest.

Only pglc's dataclasses, named tuples, enumerations and refusals are stored, and none of their own code runs.
"""

import hashlib
import importlib
import json
import re
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from typing import Any

from pglc.ir.expr import OWN_FIELDS, STANDING, Expr, Var, intern, var
from pglc.ir.remarks import Location, Refusal
from pglc.ir.types import BOOL, Type

_METADATA = re.compile(r"!\d+")
_SEQUENCES: dict[str, Any] = {each.__name__: each for each in (tuple, list, frozenset)}


class Unstorable(Exception):
    """A value holds something that could not be read back."""


class Question:
    """An answer may also mention the `surroundings`, whose contents must not bear on it."""

    def __init__(self, value: object, surroundings: Iterable[object] = ()) -> None:
        self._parts = parts = _Table(None)
        root = parts.number(value)
        places = [each for each in parts.objects if isinstance(each, Location)]
        order = [parts.number(each) for each in sorted(places)]
        text = json.dumps([root, parts.rows, parts.expressions(), order])
        self.digest = hashlib.sha256(text.encode()).hexdigest()
        for each in surroundings:
            parts.add(id(each), each, [])
        self._newest = var("newest", BOOL).number

    def dumps(self, answer: object) -> bytes:
        table = _Table(self._parts, self._newest)
        root = table.number(answer)
        return json.dumps([root, table.rows, table.expressions()], separators=(",", ":")).encode()

    def loads(self, data: bytes) -> Any:
        root, rows, expressions = json.loads(data)
        first = len(self._parts.objects)
        objects = dict(enumerate(self._parts.objects))

        def value(entry: Any) -> Any:
            if type(entry) is not int:
                return entry[0] if type(entry) is list else entry
            if entry not in objects:
                kind, *entries = rows[entry - first]
                objects[entry] = _built(kind, [value(each) for each in entries])
            return objects[entry]

        for each in expressions:  # in their own order, which the code that is made of them follows
            value(each)
        return value(root)


class _Table:
    """A row for each object: its kind, and then an entry for each field.

    An entry is the number of a row, an integer in a list, or any other scalar as it is.
    """

    def __init__(self, question: "_Table | None", newest: int = 0) -> None:
        self.question, self.newest = question, newest
        self.numbers: dict[object, int] = dict(question.numbers) if question else {}
        self.first = len(question.objects) if question else 0
        self.objects: list[object] = []
        self.rows: list[list[object]] = []

    def add(self, key: object, value: object, row: list[object]) -> int:
        self.numbers[key] = number = self.first + len(self.objects)
        self.objects.append(value)
        self.rows.append(row)
        return number

    def expressions(self) -> list[int]:
        found = ((it.serial, at) for at, it in enumerate(self.objects, self.first) if isinstance(it, Expr))
        return [at for _, at in sorted(found)]

    def number(self, value: Any) -> Any:
        if (known := self.numbers.get(id(value))) is not None:
            return known
        kind = type(value)
        if kind is int:
            return [value]
        if kind in (bool, float) or value is None or (kind is str and not _METADATA.fullmatch(value)):
            return value
        is_opaque = kind in (str, Location)
        key = value if is_opaque or kind is Type or value == () else id(value)
        if key in self.numbers:
            return self.numbers[key]
        if is_opaque and self.question:
            raise Unstorable(f"{value} is not in the question")
        name, parts = (kind.__name__, ()) if is_opaque else self._taken_apart(value)
        return self.add(key, value, [name, *[self.number(each) for each in parts]])

    def _taken_apart(self, value: Any) -> tuple[str, Iterable[object]]:
        kind: Any = type(value)
        if kind is frozenset:
            return "frozenset", sorted(value, key=lambda it: it.serial if isinstance(it, Expr) else repr(it))
        if kind in (tuple, list):
            return kind.__name__, value
        if kind is dict:
            return "dict", [each for item in value.items() for each in item]
        if isinstance(value, Var) and STANDING.get(value.name) is value:
            return "standing", [value.name]
        if isinstance(value, Var) and value.number < self.newest:
            raise Unstorable(f"the variable {value.name} is older than the question")
        name, names = _layout(kind)
        if isinstance(value, Refusal):
            return name, [dict(vars(value))]
        return name, value if isinstance(value, tuple) else [getattr(value, each) for each in names]


@cache
def _layout(kind: Any) -> tuple[str, tuple[str, ...]]:
    name = f"{kind.__module__}:{kind.__qualname__}"
    if name.startswith("pglc.") and is_dataclass(kind):
        return name, tuple(each.name for each in fields(kind) if each.init or not issubclass(kind, Expr))  # type: ignore[arg-type]
    if name.startswith("pglc.") and issubclass(kind, Enum | Refusal | tuple):
        return name, ("value",) if issubclass(kind, Enum) else ()
    raise Unstorable(name)


@cache
def _named(name: str) -> Any:
    module, _, own = name.partition(":")
    kind = getattr(importlib.import_module(module), own, None) if module.startswith("pglc.") else None
    if not isinstance(kind, type) or _layout(kind)[0] != name:
        raise Unstorable(name)
    return kind


def _built(name: str, parts: list[Any]) -> object:
    if name in _SEQUENCES:
        return _SEQUENCES[name](parts)
    if name == "dict":
        return dict(zip(parts[::2], parts[1::2], strict=True))
    if name == "standing":
        return STANDING[parts[0]]
    kind = _named(name)
    if kind in OWN_FIELDS:
        return intern(kind, *parts)
    if issubclass(kind, Var | Enum):
        return kind(*parts)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, parts)
    if issubclass(kind, Refusal):
        refusal = Exception.__new__(kind, parts[0]["reason"])
        vars(refusal).update(parts[0])
        return refusal
    value = object.__new__(kind)
    vars(value).update(zip(_layout(kind)[1], parts, strict=True))
    return value
