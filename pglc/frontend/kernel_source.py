"""One function of a C file, and the values that a user gives to its sizes."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from pglc.errors import PglcError
from pglc.frontend.canonical import canonical_module, counted_module
from pglc.frontend.instructions import Translator, source_name
from pglc.frontend.loops import SourceLoop, outermost_loops
from pglc.frontend.mlir_input import lowered_file
from pglc.ir.build import Rewriter
from pglc.ir.expr import Expr, Var, const
from pglc.ir.llvm.editing import exported
from pglc.ir.llvm.module import Module, Site
from pglc.ir.remarks import Location, Refusal
from pglc.ir.types import Type
from pglc.support.reachability import reachable
from pglc.toolchain.clang import source_job, unoptimised_llvm


@lru_cache(maxsize=1)
def _loops(llvm: str, flags: tuple[str, ...], opens_leaves: bool) -> tuple[SourceLoop, ...]:
    return tuple(outermost_loops(canonical_module(llvm, flags, opens_leaves)))


def _exporting(file: Path, function: str, flags: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """The module, and the flags for its passes. A static function is exported, to outlive inlining."""
    if file.suffix == ".cl":
        raise PglcError(f"{file}: OpenCL C has only the analytic model, for the cpu and the gpu")
    source = lowered_file(str(file)) if file.suffix == ".mlir" else file
    job = source_job(source, ["-femit-all-decls", *flags])
    module = Module(unoptimised_llvm(job))
    names = [name[1:] for name in module.functions]
    if function not in names:
        raise PglcError(
            f"{file} does not define {function}(); it has {', '.join(names[:40]) or 'no functions'}"
        )
    return exported(module, module.functions[f"@{function}"]), job.optimiser_flags


def loop_lengths(file: Path, function: str, flags: Sequence[str]) -> dict[Location, int]:
    """The instructions in each of its loops, as the token model counts them."""
    outermost = outermost_loops(counted_module(_exporting(file, function, flags)[0]))
    own = (each for each in outermost if each.flow.function.name == f"@{function}")
    loops = reachable(own, lambda loop: loop.children)
    return {each.location: len(each.flow.instructions_of(each.loop)) for each in loops}


def loops_of(file: Path, function: str, flags: Sequence[str], for_cgra: bool = True) -> list[SourceLoop]:
    """Its outermost loops, as a build for that device or else for any other would see them."""
    everything = _loops(*_exporting(file, function, flags), for_cgra)
    loops = [each for each in everything if each.flow.function.name == f"@{function}"]
    if not loops:
        raise PglcError(f"{function}() has no loop")
    return loops


class Settings:
    """Integer arguments and globals, by their names in the source. `used` are those that were looked up."""

    def __init__(self, loop: SourceLoop, values: Mapping[str, int]) -> None:
        self.module, self.function, self.values = loop.module, loop.flow.function, values
        self.used = {source_name(each.value) for each in self.function.signature.args}

    def parameters(self, site: Site) -> dict[Expr, Expr]:
        """The region's integer parameters, in terms of any names that have no value."""
        return {
            name: self._value(text, name.type)
            for name, text in site.arguments.items()
            if name.type.kind == "int"
        }

    def named(self, name: str, type: Type) -> Expr:
        self.used.add(name)
        if name not in self.values:
            return Var(type, (), name)
        if not -(1 << type.bits - 1) <= self.values[name] < 1 << type.bits - (type.bits > 8):
            raise PglcError(f"{name}={self.values[name]} does not fit its {type.bits} bits")
        return const(self.values[name], type)

    def _value(self, text: str, type: Type) -> Expr:
        definition = self.function.definitions.get(text)
        if definition and definition.opcode == "phi" and len(definition.incoming) == 1:
            return self._value(definition.values[0], type)
        load = self.function.defined_by(text, "load")
        if load and (names := load.names & self.module.variables.keys()):
            return self.named(source_name(min(names)), type)
        if definition and definition.opcode not in ("phi", "load"):
            translator = Translator(self.module, self.function, set())
            is_translated = not definition.callee or definition.callee.startswith("@llvm.")
            try:
                statements = translator.translate(definition) if is_translated else None
            except Refusal:
                statements = None
            if statements == []:
                operands: dict[Expr, Expr] = {
                    v: self._value(t, v.type) for v, t in translator.arguments.items() if v.type.kind == "int"
                }
                return Rewriter(before=operands.get)(translator.values[text][0])
        return self.named(source_name(text), type)
