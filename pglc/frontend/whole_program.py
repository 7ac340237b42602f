"""Finds the modules whose arithmetic link-time optimisation may round otherwise than their own compile would.

A module's sites are judged within that module. Under LTO, constants also come from other files. The modules
that hold such a site, or lead to one, must reach the linker as they are.
"""

from collections.abc import Mapping, Sequence

from pglc.frontend.canonical import before_inlining
from pglc.frontend.folding import Arithmetic, leading_to
from pglc.ir.llvm.arithmetic import with_attributes
from pglc.ir.llvm.editing import rewritten, with_function_attributes
from pglc.ir.llvm.module import Module
from pglc.toolchain.llvm_passes import parsed


class _Joined(Arithmetic):
    resumed = ()  # constants have not yet been propagated between the files


def unsettled(modules: Mapping[int, tuple[str, Sequence[str]]], is_whole: bool) -> set[int]:
    """Of modules with their optimiser's flags. Unless they are the whole of LTO, any constant may arrive."""
    own = {at: Arithmetic(before_inlining(text, flags), flags) for at, (text, flags) in modules.items()}
    labels = {_label(at, number): (at, number) for at in own for number in own[at].sites}
    if not labels or not is_whole:
        return set(modules) if labels else set()
    first, *others = (_labelled(at, each) for at, each in own.items())
    linked = parsed(first)
    for each in others:
        linked.link_in(parsed(each, beside=linked))
    called = Module(str(linked)).calls
    for value in (*linked.functions, *linked.global_variables):
        is_used = f"@{value.name}" in called or not (value.is_function or value.name.startswith("llvm."))
        if is_used and not value.is_declaration:
            value.linkage = "internal"
    module = Module(str(linked))
    joined, holders = _Joined(module, ("-O3",)), set()
    for number, site in joined.sites.items():
        for at, own_number in map(labels.__getitem__, labels.keys() & module.attributes_of(site.call.call)):
            if (foldings := joined.foldings(number)) and foldings != own[at].foldings(own_number):
                holders.add(site.function.name)
    marks = module.attributes_of(*(module.functions[name].signature for name in leading_to(module, holders)))
    return {at for at in modules if _mark(at) in marks}


def _mark(at: int) -> str:
    return f'"pglc-module"="{at}"'


def _label(at: int, number: int) -> str:
    return f'"pglc-site"="{at}.{number}"'


def _labelled(at: int, own: Arithmetic) -> str:
    lines = {
        site.call: with_attributes(own.module, site.call, _label(at, number))
        for number, site in own.sites.items()
    }
    module = Module(rewritten(own.module, lines))
    functions = module.functions.values()
    return module.edited({each: with_function_attributes(each.text, _mark(at)) for each in functions})
