"""Builds MLIR operations, in the terms of a region's types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pglc.ir.expr import Const
from pglc.ir.remarks import Location
from pglc.ir.types import I64, PTR, Type
from pglc.toolchain.mlir import Value, ir

_DYNAMIC_INDEX = -(1 << 31)  # llvm.getelementptr's mark for an index that is an operand
_NO_SIGNED_WRAP = 2
_DIALECTS = ("arith", "llvm", "nvvm", "scf", "ub", "vector")


class Builder:
    """One module. Operations go to the end of the block at hand, with the source location at hand."""

    def __init__(self) -> None:
        self.context = ir.Context(load_on_create_dialects=_DIALECTS)
        self.context.enable_multithreading(False)
        self.location = ir.Location.unknown(self.context)
        self.module = ir.Module.create(self.location)
        self.point = ir.InsertionPoint(self.module.body)
        self._types: dict[Type, Any] = {}
        self._attributes: dict[str, Any] = {}
        self._declared: set[str] = set()

    def type(self, type: Type) -> Any:
        if type not in self._types:
            scalar = "!llvm.ptr" if type.kind == "ptr" else f"{type.kind[0]}{type.bits}"
            self._types[type] = ir.Type.parse(
                scalar if type.lanes == 1 else f"vector<{type.lanes}x{scalar}>", self.context
            )
        return self._types[type]

    def attribute(self, text: str) -> Any:
        if text not in self._attributes:
            self._attributes[text] = ir.Attribute.parse(text, self.context)
        return self._attributes[text]

    @contextmanager
    def inside(self, block: Any, at_start: bool = False) -> Iterator[None]:
        outer = self.point
        self.point = ir.InsertionPoint.at_block_begin(block) if at_start else ir.InsertionPoint(block)
        yield
        self.point = outer

    @contextmanager
    def at(self, location: Location | None) -> Iterator[None]:
        outer = self.location
        if location and location.line:
            self.location = ir.Location.file(location.file, location.line, location.column, self.context)
        yield
        self.location = outer

    def operation(
        self,
        name: str,
        operands: Sequence[Value] = (),
        result: Type | None = None,
        regions: int = 0,
        /,
        **attributes: str,
    ) -> Any:
        """Attributes are given in MLIR's notation."""
        parsed = {key: self.attribute(text) for key, text in attributes.items()}
        results = [self.type(result)] if result else []
        return ir.Operation.create(
            name, results, list(operands), parsed, regions=regions, loc=self.location, ip=self.point
        )

    def value(self, name: str, result: Type, *operands: Value, **attributes: str) -> Value:
        return self.operation(name, operands, result, 0, **attributes).result

    def block(self, operation: Any, region: int, arguments: Sequence[Type] = ()) -> Any:
        types = [self.type(each) for each in arguments]
        return ir.Block.create_at_start(operation.regions[region], types, [self.location] * len(types))

    def constant(self, constant: Const) -> Value:
        type = constant.type
        if type.kind == "ptr":
            return self.value("llvm.mlir.zero", type)
        literal = f"0x{constant.unsigned:X}" if type.kind == "float" else str(constant.value)
        return self.value(
            "arith.constant",
            type,
            value=f"{literal if type.lanes == 1 else f'dense<{literal}>'} : {self.type(type)}",
        )

    def integer(self, value: int, type: Type = I64) -> Value:
        return self.value("arith.constant", type, value=f"{value} : i{type.bits}")

    def offset(self, pointer: Value, distance_bytes: Value, result: Type = PTR) -> Value:
        indices, flags = f"array<i32: {_DYNAMIC_INDEX}>", f"{_NO_SIGNED_WRAP} : i32"
        return self.value(
            "llvm.getelementptr",
            result,
            pointer,
            distance_bytes,
            rawConstantIndices=indices,
            elem_type="i8",
            noWrapFlags=flags,
        )

    def slot(self, pointer: Value, number: int) -> Value:
        """Frames and contexts are arrays of 8-byte slots."""
        return self.offset(pointer, self.integer(8 * number))

    def load(self, type: Type, address: Value, align: int = 1, **attributes: str) -> Value:
        return self.value("llvm.load", type, address, alignment=f"{align} : i64", **attributes)

    def store(self, value: Value, address: Value, align: int = 1, **attributes: str) -> None:
        self.operation("llvm.store", [value, address], alignment=f"{align} : i64", **attributes)

    def signature(self, result: Type | None, parameters: Sequence[Type]) -> str:
        types = ", ".join(str(self.type(each)) for each in parameters)
        return f"!llvm.func<{self.type(result) if result else 'void'} ({types})>"

    def function(self, name: str, result: Type | None, parameters: Sequence[Type], **attributes: str) -> Any:
        self._declared.add(name)
        with self.inside(self.module.body):
            return self.operation(
                "llvm.func",
                (),
                None,
                1,
                sym_name=f'"{name}"',
                function_type=self.signature(result, parameters),
                **attributes,
            )

    def call(
        self, name: str, result: Type | None, arguments: Sequence[tuple[Type, Value]], **attributes: str
    ) -> Value:
        """A function that the module does not have yet is declared."""
        if name not in self._declared:
            self.function(name, result, [type for type, _ in arguments], no_unwind="unit")
        return self._invoke(
            "llvm.call", result, [value for _, value in arguments], callee=f'@"{name}"', **attributes
        )

    def call_through(self, pointer: Value, *arguments: Value) -> None:
        self._invoke("llvm.call", None, [pointer, *arguments])

    def intrinsic(self, name: str, result: Type | None, *arguments: Value) -> Value:
        return self._invoke("llvm.call_intrinsic", result, arguments, intrin=f'"llvm.{name}"')

    def _invoke(self, name: str, result: Type | None, arguments: Sequence[Value], **attributes: str) -> Value:
        sizes = {"operandSegmentSizes": f"array<i32: {len(arguments)}, 0>", "op_bundle_sizes": "array<i32>"}
        call = self.operation(name, arguments, result, 0, **sizes, **attributes)
        return call.result if result else None
