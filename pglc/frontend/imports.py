"""Gives a module the functions of other files that its loops call.

An import computes what its own file's plain build computes, wherever it is inlined. One for which that cannot
be promised still shows what it reads and writes, but is only ever called.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from pglc.frontend.callees import HELD
from pglc.frontend.folding import UNSURE
from pglc.ir.llvm import linkage, tally
from pglc.ir.llvm.conventions import with_flags_restored
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.metadata import machine_of
from pglc.ir.llvm.module import Function, Module, function_text
from pglc.toolchain.llvm_passes import parsed, run_passes

_CALLED_ONLY = '"pglc-called-only"'
_CONTRACTING = ("-ffp-contract=fast", "-ffp-contract=fast-honor-pragmas")
_FLOAT_FLAGS = (
    *("-ffp-contract=fast", "-ffast-math", "-funsafe-math", "-mreassociate", "-menable-no-", "-fapprox-func"),
    *("-fdenormal-fp-math", "-fno-signed-zeros", "-freciprocal-math", "-mrecip", "-mlimit-float-precision"),
)


def _relaxations(flags: Iterable[str]) -> set[str]:
    """The flags that let code generation choose how to round. The other two contractions show in the IR."""
    return {each for each in flags if each.startswith(_FLOAT_FLAGS)}


def contracts_freely(flags: Iterable[str]) -> bool:
    """Whether results depend on what is inlined where, although no flag allows them to vary."""
    relaxations = _relaxations(flags)
    return "-mreassociate" not in relaxations and not relaxations.isdisjoint(_CONTRACTING)


@dataclass(frozen=True)
class Donor:
    """A module with its arithmetic pinned, and its compile's flags. `suffix` sets its local names apart."""

    module: Module
    flags: Sequence[str]
    suffix: str

    def closure(self, entries: Iterable[str]) -> list[str]:
        """With all that clang may inline into them."""
        functions = self.module.functions
        names = [each for each in entries if each in functions]
        for name in names:
            mentioned = sorted(functions[name].symbols & functions.keys())
            names += [each for each in mentioned if each not in names and not functions[each].is_replaceable]
        return names

    def exports(self, entries: Iterable[str]) -> set[str]:
        """The local definitions that these use, and whose copies would not do."""
        functions = [self.module.functions[name] for name in self.closure(entries)]
        uses = ((name, each) for by in functions for each in by.instructions for name in each.names)
        return {name for name, each in uses if name[0] == "@" and self._is_unique(name, each)}

    def may_lend(self, entry: str, may_compile: bool) -> bool:
        """Exports change what clang knows, so it must have nothing left to decide about rounding."""
        exports = self.exports([entry])
        is_settled = HELD not in self.module.text and not contracts_freely(self.flags)
        are_own = all(
            self.module.functions[each].is_internal for each in exports & self.module.functions.keys()
        )
        return not exports or (may_compile and is_settled and are_own)

    def _is_unique(self, name: str, user: Instruction) -> bool:
        if function := self.module.functions.get(name):
            is_called = user.opcode in ("call", "invoke") and name not in user.values
            return linkage.linkage_of(function.signature.prefix) in ("local", "shared") and not is_called
        variable = self.module.variables.get(name)
        if variable is None or not variable.is_internal:
            return False
        if not variable.is_constant or linkage.names_in_initialiser(self.module, name):
            return True
        if variable.flags[0] == "internal":  # LLVM has looked for anything that could tell its address
            return "unnamed_addr" not in variable.flags
        is_read = user.opcode == "load" or user.callee in self.module.declarations
        return not is_read

    def _throws(self, function: Function, known: Collection[str]) -> bool:
        """By itself, or through a function that is not `known`."""
        calls = (each.call for each in function.instructions if each.opcode in ("call", "invoke"))
        return any(
            each.callee not in known
            and "nounwind" not in self.module.attributes_of(each, self.module.declared(each.callee))
            for each in calls
        )

    def lent(self, entries: Collection[str], host: str, host_flags: Sequence[str]) -> str:
        """A module of some functions, for a host that has not been through any pass."""
        rounds_alike = _relaxations(self.flags) == _relaxations(host_flags) and not contracts_freely(
            host_flags
        )
        like = Module(host)
        machines = {machine_of(like, each) for each in like.functions.values()}

        def is_unsure(function: Function) -> bool:
            if any(
                HELD in self.module.attributes_of(each.call) for each in function.instructions if each.callee
            ):
                return True
            is_alike = rounds_alike and machines == {machine_of(self.module, function)}
            return not is_alike and tally.float_arithmetic(function.text) > 0

        names = self.closure(entries)
        unsure = {name for name in names if is_unsure(self.module.functions[name])}
        throwing = {name for name in names if self._throws(self.module.functions[name], names)}
        attributes = {
            name: [_CALLED_ONLY] * bool(unsure & reached) + ["nounwind"] * (not throwing & reached)
            for name, reached in ((name, set(self.closure([name]))) for name in names)
        }
        text = linkage.extracted(self.module, attributes, self.exports(entries), self.suffix)
        if linkage.aliasing_root(host) != linkage.aliasing_root(self.module.text):
            text = linkage.without_access_types(text)
        return text if linkage.has_debug_information(host) else linkage.without_debug_information(text)


def with_imports(text: str, imports: Iterable[str]) -> str:
    joined = parsed(text)
    for each in imports:
        joined.link_in(parsed(each, beside=joined))
    text = linkage.with_imports_external(Module(with_flags_restored(str(joined), Module(text))))
    module = Module(run_passes("simplify_cfg", text))  # a call that cannot throw loses its landing pad
    return _never_inlined(
        module, (each for each in linkage.imported(module) if _is_called_only(module, each))
    )


def sealed(module: Module) -> str:
    """Once pglc has inlined what it wants. Clang is to call the rest, as the plain build does."""
    entries = (each for each in linkage.imported(module) if not each.is_internal)
    return _never_inlined(module, entries)


def marked(module: Module) -> Module:
    """With the UNSURE mark in each import whose copy might round otherwise."""

    def text_of(function: Function) -> str:
        blocks = {label: list(each.lines) for label, each in function.blocks.items()}
        next(iter(blocks.values())).insert(0, f"  {UNSURE}.import = freeze i1 true")
        return function_text(function, blocks)

    unsure = (each for each in linkage.imported(module) if _is_called_only(module, each))
    return Module(module.edited({each: text_of(each) for each in unsure}))


def _is_called_only(module: Module, function: Function) -> bool:
    return _CALLED_ONLY in module.attributes_of(function.signature)


def _never_inlined(module: Module, functions: Iterable[Function]) -> str:
    return module.edited({each: linkage.with_noinline(module, each) for each in functions})
