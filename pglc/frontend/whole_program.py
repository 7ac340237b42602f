"""Finds the modules whose arithmetic link-time optimisation may round otherwise than their own compile would.

A module's sites are judged within that module. Under LTO, constants also come from other files, and from a
second run of the passes. So the sites are probed through the linker's own pipeline. The modules that hold one
which fares otherwise there, or lead to one, must reach the linker as they are.
"""

from collections.abc import Collection, Mapping, Sequence

from pglc.frontend.canonical import before_inlining
from pglc.frontend.folding import Arithmetic, Copy
from pglc.ir.llvm.module import Module
from pglc.ir.llvm.syntax import unescape
from pglc.support.reachability import reachable
from pglc.toolchain.llvm_passes import RESUMED, SCALAR, optimised_together

_Name = tuple[int | None, str]  # with its module, if it is internal


def unsettled(modules: Mapping[int, tuple[str, Sequence[str]]], is_whole: bool, level: str) -> set[int]:
    """Of modules with their optimiser's flags. Unless they are the whole of LTO, any constant may arrive."""
    own: dict[int, Arithmetic] = {}
    count = 0
    for at, (text, flags) in modules.items():
        flags = [each for each in flags if not each.startswith("-flto")]
        own[at] = Arithmetic(before_inlining(text, flags), flags, count)
        count += len(own[at].sites)
    if not count or not is_whole:
        return set(modules) if count else set()

    def named(at: int, name: str) -> _Name:
        function = own[at].module.functions.get(name)
        return at if function and function.is_internal else None, name

    functions = [(at, each) for at in own for each in own[at].module.functions.values()]
    callers: dict[_Name, set[_Name]] = {}
    for at, function in functions:
        for callee in function.callees:
            callers.setdefault(named(at, callee), set()).add(named(at, function.name))
    uncalled = {it.name for _, it in functions if not it.is_internal and (None, it.name) not in callers}

    def copies_among(chosen: Collection[int]) -> dict[int, list[Copy]]:
        used = (name for at in own if at not in chosen for name in own[at].module.mentions)
        roots = sorted(unescape(each[1:].strip('"')) for each in uncalled.union(used))
        probed = ((own[at].with_probes(), (*modules[at][1], *RESUMED, *SCALAR)) for at in sorted(chosen))
        optimised = list(map(Module, optimised_together(probed, roots, level)))
        return {number: each for at in chosen for number, each in own[at].copies_in(optimised).items()}

    copies = copies_among(own)
    sites = ((at, number) for at in own for number in own[at].sites if copies[number])
    changed = [(at, number) for at, number in sites if not own[at].is_treated_alike(number, copies[number])]
    holders = (named(at, own[at].sites[number].function.name) for at, number in changed)
    leading = set(reachable(holders, lambda name: callers.get(name, ())))
    barred = {at for at, function in functions if named(at, function.name) in leading}
    if not barred or len(barred) == len(own):
        return barred
    # The constants may pass through the other modules too, where a dispatch would stand in their way.
    alone = copies_among(barred)
    are_alike = (own[at].foldings(it, alone[it]) == own[at].foldings(it, copies[it]) for at, it in changed)
    return barred if all(are_alike) else set(modules)
