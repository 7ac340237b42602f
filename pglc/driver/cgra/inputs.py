"""The arguments and globals of one call: as the user gives them, or else seeded."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pglc.errors import PglcError
from pglc.frontend.instructions import source_name
from pglc.frontend.loops import Program
from pglc.ir.llvm.layout import Layout, value_type
from pglc.ir.llvm.module import Function
from pglc.ir.remarks import Refusal
from pglc.ir.types import I32, PTR, Type
from pglc.support.reachability import reachable

Inputs = Mapping[str, ArrayLike | Path]
_TEXT = (".txt", ".csv", ".tsv")
_MOST_BYTES = 1 << 30


class Kind(IntEnum):
    """As in harness.c. A global that is kept has the contents that the source gives it."""

    SCALAR = 0
    SEEDED = 1
    GIVEN = 2
    KEPT = 3


class Object(NamedTuple):
    """An argument or a global. `type` is that of its elements, and `bytes` is 0 where there is no size."""

    value: str
    kind: Kind
    type: Type
    data: bytes = b""
    bytes: int = 0

    @property
    def name(self) -> str:
        return source_name(self.value)


def dtype_of(type: Type) -> np.dtype[Any]:
    return np.dtype(f"<{'f' if type.kind == 'float' else 'i'}{type.bytes}")


def called_from(program: Program, function: Function) -> list[Function]:
    functions = program.module.functions
    return list(
        reachable([function], lambda each: [functions[n] for n in sorted(functions.keys() & each.symbols)])
    )


def _element_types(
    program: Program, function: Function, callers: tuple[Function, ...] = ()
) -> dict[str, Type]:
    """The first type as which each argument or global is read or written."""
    found: dict[str, Type] = {}

    def note(pointer: str, type: Type) -> None:
        for root in program.provenance.roots(function, pointer):
            found.setdefault(root, type)

    for each in function.instructions:
        if each.opcode in ("load", "store"):
            with suppress(Refusal):
                note(
                    each.address.value,
                    value_type(each.operands[0].type if each.opcode == "store" else each.type).scalar,
                )
        elif (callee := program.module.functions.get(each.callee)) and callee not in callers:
            inner = _element_types(program, callee, (*callers, function))
            found = {name: type for name, type in inner.items() if name in program.module.variables} | found
            for given, own in zip(each.call.args, callee.signature.args, strict=False):
                if own.value in inner:
                    note(given.value, inner[own.value])
    return found


def _read(path: Path) -> NDArray[Any] | bytes:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise PglcError(f"{path} is larger than the limit of 1 GiB")
        if path.suffix.lower() == ".npy":
            return np.asarray(np.load(path, allow_pickle=False))
        if path.suffix.lower() not in _TEXT:
            return path.read_bytes()
        words = re.findall(r"[^\s,;]+", path.read_text(encoding="utf-8-sig"))
        return np.array([int(w) if w.lstrip("+-").isdigit() else float(w) for w in words], dtype=object)
    except OSError as error:
        raise PglcError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, EOFError) as error:
        raise PglcError(f"{path} does not hold an array of numbers: {error}") from None


def _encoded(name: str, given: ArrayLike | Path, type: Type) -> bytes:
    """Numbers take the type that the function uses. A raw file or a record array is taken as it is."""
    array = _read(given) if isinstance(given, Path) else np.asarray(given)
    if isinstance(array, bytes) or array.dtype.names:
        return array if isinstance(array, bytes) else array.tobytes()
    if array.dtype.kind not in "biufO" or type == PTR:
        raise PglcError(f"{name} must be an array of numbers")
    if type.kind == "float":
        return array.astype(dtype_of(type)).tobytes()
    numbers = array.ravel().tolist()
    for each in numbers:
        if not (-(1 << type.bits - 1) <= each < 1 << type.bits and each == int(each)):
            raise PglcError(f"{name} takes integers of {type.bits} bits, and {each} is not one")
    return np.array([int(each) % (1 << 64) for each in numbers], np.uint64).astype(dtype_of(type)).tobytes()


def objects_of(
    program: Program, function: Function, values: Mapping[str, float], inputs: Inputs
) -> list[Object]:
    """Its arguments, and then the globals that it may change. A number that is not given is 1."""
    objects = list(_objects(program, function, values, inputs))
    names = {each.name for each in objects}
    if unknown := sorted((inputs.keys() | values.keys()) - names):
        raise PglcError(
            f"{function.name[1:]}() has nothing called {unknown[0]}; it has {', '.join(sorted(names))}"
        )
    return objects


def _objects(
    program: Program, function: Function, values: Mapping[str, float], inputs: Inputs
) -> Iterator[Object]:
    types, layout = _element_types(program, function), Layout(program.module)
    for argument in function.signature.args:
        name = source_name(argument.value)
        try:
            type = value_type(argument.type)
        except Refusal as refusal:
            raise PglcError(f"{name} cannot be given a value, since {refusal.reason}") from None
        if (type == PTR and name in values) or (type != PTR and name in inputs):
            raise PglcError(f"give {name} with {'--input' if type == PTR else '--set'}")
        if type != PTR:
            yield Object(argument.value, Kind.SCALAR, type, _encoded(name, values.get(name, 1), type.scalar))
        elif (type := types.get(argument.value, I32)) and name in inputs:
            data = _encoded(name, inputs[name], type)
            yield Object(argument.value, Kind.GIVEN, type, data, len(data))
        else:
            yield Object(argument.value, Kind.SEEDED, type)
    used = {name for each in called_from(program, function) for name in each.symbols}
    for value, variable in program.module.variables.items():
        is_plain = variable.is_defined and not any(each.startswith("thread_local") for each in variable.flags)
        if value not in used or variable.is_constant or not is_plain:
            continue
        name, type, size = source_name(value), types.get(value, I32), layout.size(variable.type)
        if name in inputs or name in values:
            data = _encoded(name, inputs[name] if name in inputs else values[name], type)
            if len(data) > size:
                raise PglcError(f"{name} has {size} bytes, and {len(data)} were given")
            yield Object(value, Kind.GIVEN, type, data.ljust(size, b"\0"), size)
        else:
            is_empty = layout.element(variable.type) and variable.initial().value == "zeroinitializer"
            yield Object(value, Kind.SEEDED if is_empty and type != PTR else Kind.KEPT, type, b"", size)
