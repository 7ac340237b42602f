"""The functions of a region: one entry for each machine, its body, its tasks, and its cost formulas."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pglc.backends.abi import Compiled
from pglc.backends.builder import Builder
from pglc.backends.cpu.statements import FunctionWriter
from pglc.ir.dataflow import inputs, surely_assigned
from pglc.ir.expr import Array, Element, Var, new_index, nodes, ordered
from pglc.ir.machine import Machine
from pglc.ir.region import Version
from pglc.ir.stmt import Block, For, Parallel, Wavefront, assigned, walk
from pglc.ir.types import I32, I64, PTR, Type
from pglc.toolchain.mlir import Value

_MOST_SCOPES = 32
INTERNAL = {"linkage": "#llvm.linkage<internal>"}
# Weak, since two files with the same contents have the same symbols.
EXPORTED = {"linkage": "#llvm.linkage<weak_odr>", "visibility_": "1 : i64"}


@contextmanager
def function_body(
    builder: Builder, name: str, result: Type | None, parameters: Sequence[Type], **attributes: str
) -> Iterator[Any]:
    entry = builder.block(builder.function(name, result, parameters, **attributes), 0, parameters)
    with builder.inside(entry):
        yield entry


def target_attributes(machine: Machine) -> dict[str, str]:
    features = sorted(machine.features, reverse=True)
    settings = {
        "target-cpu": machine.cpu,
        "target-features": ",".join(features),
        "no-trapping-math": "true",
        "probe-stack": "inline-asm",  # so that no frame can step over a thread's guard page
    }
    if machine.is_x86:
        # On most x86 CPUs these are slower than an access for each lane, which LLVM's costs do not show.
        settings["target-features"] = ",".join([*features, "+prefer-no-gather", "+prefer-no-scatter"])
        settings |= dict.fromkeys(
            ("min-legal-vector-width", "prefer-vector-width"), str(8 * machine.vector_bytes)
        )
    pairs = ", ".join(f'["{key}", "{value}"]' for key, value in settings.items())
    return {"passthrough": f"[{pairs}]", "no_unwind": "unit", "uwtable_kind": "#llvm.uwtableKind<async>"}


def load_parameters(writer: FunctionWriter, compiled: Compiled, frame: Value) -> None:
    for at, parameter in enumerate(compiled.region.parameters):
        writer.bind(parameter, writer.builder.load(parameter.type, writer.builder.slot(frame, at), 8))


def _from_outside(body: Block) -> set[Var]:
    """A vector that is first assigned under a mask only seems to come from outside."""
    return {each for each in inputs(body) if each.type.lanes == 1}


def _alias_scopes(arrays: Sequence[Array]) -> Mapping[Array, Mapping[str, str]]:
    """Tells LLVM that arrays are apart even where no parameter is their base: rows, and private copies."""
    if len(arrays) > _MOST_SCOPES:
        return {}
    names = {
        each: f'#llvm.alias_scope<id = "a{at}", domain = <id = "arrays">>' for at, each in enumerate(arrays)
    }
    return {
        each: {
            "alias_scopes": f"[{name}]",
            "noalias_scopes": f"[{', '.join(other for other in names.values() if other != name)}]",
        }
        for each, name in names.items()
    }


class VersionWriter:
    def __init__(self, builder: Builder, compiled: Compiled, version: Version) -> None:
        self.builder = builder
        self.compiled = compiled
        self.version = version
        self.symbol = compiled.version_symbol(version.machine.isa)
        self.target = target_attributes(version.machine)
        self.count = 0
        addresses = nodes(*(value for stmt in walk(compiled.region.body) for value in stmt.values))
        arrays = list(dict.fromkeys(each.array for each in addresses if isinstance(each, Element)))
        self.arrays = {each.base for each in arrays}
        self.scopes = _alias_scopes(arrays)

    def write(self) -> None:
        builder, region = self.builder, self.compiled.region
        with (
            builder.at(region.location),
            function_body(builder, self.symbol, I32, [PTR, PTR], **EXPORTED, **self.target) as entry,
        ):
            frame, call = entry.arguments
            writer = FunctionWriter(builder, entry, self, call, builder.integer(0))
            load_parameters(writer, self.compiled, frame)
            status = writer.record([builder.integer(0)])

            def store_results(inner: FunctionWriter, frame: Value) -> None:
                for at, result in enumerate(region.results, len(region.parameters)):
                    builder.store(inner.value(result), builder.slot(frame, at), 8)

            def run() -> None:
                self._call_body(writer, self.version.body, frame, store_results, region.results)
                builder.store(builder.integer(1, I32), status, 8)

            writer.guarded((*region.prologue, *self.version.whole_guard(region)), run)
            builder.operation("llvm.return", [builder.load(I32, status, 8)])

    def _call_body(
        self,
        caller: FunctionWriter,
        body: Block,
        extra: Value,
        finish: Callable[[FunctionWriter, Value], None] = lambda *_: None,
        live_after: Sequence[Var] = (),
    ) -> None:
        """Run a block in a function of its own, whose parameters tell LLVM what the guard has shown."""
        self.count += 1
        name = f"{self.symbol}.body{self.count}"
        needed = ordered(_from_outside(body) | (set(live_after) - surely_assigned(body)))
        types = [PTR, I64, PTR, *(each.type for each in needed)]
        notes = ["{}"] * 3 + ["{llvm.noalias}" if each in self.arrays else "{}" for each in needed]
        with function_body(
            self.builder,
            name,
            None,
            types,
            arg_attrs=f"[{', '.join(notes)}]",
            no_inline="unit",
            **INTERNAL,
            **self.target,
        ) as entry:
            call, worker, passed, *arguments = entry.arguments
            writer = FunctionWriter(self.builder, entry, self, call, worker)
            for each, value in zip(needed, arguments, strict=True):
                (writer.assign if each in assigned(body) else writer.bind)(each, value)
            writer.block(body)
            finish(writer, passed)
            self.builder.operation("llvm.return")
        values = [caller.call, caller.worker, extra, *map(caller.value, needed)]
        self.builder.call(name, None, list(zip(types, values, strict=True)))

    def task(self, stmt: Parallel | Wavefront) -> tuple[str, list[Var]]:
        position: tuple[Var, ...]
        if isinstance(stmt, Parallel):
            position = (new_index("begin"), new_index("end"))
            body: Block = (
                For(
                    stmt.index,
                    position[0],
                    position[1],
                    stmt.body,
                    final=any(each.has_loops for each in stmt.body),
                ),
            )
        else:
            position, body = (stmt.row, stmt.column), stmt.body
        captured = ordered(_from_outside(body) - set(position))
        self.count += 1
        name, builder = f"{self.symbol}.task{self.count}", self.builder
        with function_body(builder, name, None, [PTR, I64, I64, I64], **INTERNAL, **self.target) as entry:
            context, *where, worker = entry.arguments
            writer = FunctionWriter(builder, entry, self, builder.load(PTR, context, 8), worker)
            for at, each in enumerate(captured, 1):
                writer.bind(each, builder.load(each.type, builder.slot(context, at), 8))
            for each, value in zip(position, where, strict=True):
                writer.bind(each, value)
            self._call_body(writer, body, context)
            builder.operation("llvm.return")
        return name, captured
